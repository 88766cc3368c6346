//! Reads files and folders as one table.

mod arrow;
mod buckets;
mod engine;
mod file;
mod former;
mod input;
mod listing;
mod open;
mod plan;
mod portion;
mod salvage;
mod stream;

use std::{path::Path, sync::Arc};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
pub use engine::{Pruning, TablePartition};
pub use former::{FORMER_NAME, FORMER_SERDE};
use hformat_core::{
    BadValues, Error, Properties, Result, Schema, WriteOptions,
    plain::Exporter,
    predicate::Predicate,
    time::{Calendar, Zone},
};
use hformat_table::{TableDef, bucket::Sample};
pub(crate) use input::InputFile;
pub(crate) use open::{OpenFile, Opener};
pub(crate) use plan::Plan;
pub use portion::Portion;

use crate::{Context, Partition, Summary};

/// How to read. The default reads every row and column of files that describe themselves, and stops at a bad value.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The table's definition: its columns, and how its text is laid out.
    pub table: Option<TableDef>,
    /// The format's name. By default, each file's first bytes decide.
    pub format: Option<String>,
    /// A SerDe's short name or Java class, instead of the table's.
    pub serde: Option<String>,
    /// Properties to add to the table's.
    pub properties: Properties,
    /// The columns to read, in this order. By default, all.
    pub columns: Option<Vec<String>>,
    /// A condition in SQL: see [`hformat_core::predicate::Predicate::parse`].
    pub filter: Option<String>,
    /// A further condition, over the `table`'s columns followed by its partition columns.
    pub predicate: Option<Predicate>,
    /// The one bucket of a sample to read.
    pub sample: Option<Sample>,
    /// Whether to test every row, trusting neither statistics nor the buckets' names.
    pub no_skipping: bool,
    /// The most rows to read.
    pub limit: Option<u64>,
    /// The writer's zone, for files that record none.
    pub timezone: Option<Zone>,
    /// Whether such files may be read as UTC, with a note in the report, when no zone is given.
    pub assume_utc: bool,
    /// The writer's calendar, for files that record none.
    pub calendar: Option<Calendar>,
    /// What to do with values that Hive would change or turn into NULL.
    pub bad_values: BadValues,
    /// Whether to read around damage. [`hformat_core::Report::left_out`] then lists what was not read.
    pub salvage: bool,
}

/// Files that are ready to be read as one table. It can be read any number of times.
#[derive(Clone)]
pub struct Scan(pub(crate) Arc<Plan>);

impl Context {
    /// Opens files, folders, URLs, or `-` for standard input.
    pub fn scan(&self, inputs: &[impl AsRef<Path>], reading: &Reading) -> Result<Scan> {
        let inputs: Vec<&Path> = inputs.iter().map(AsRef::as_ref).collect();
        Ok(Scan(Arc::new(Plan::new(self, &inputs, reading)?)))
    }

    /// Verifies each file of a table on its own, and gives the first error of every one that has any.
    pub fn damaged_files(&self, table: impl AsRef<Path>, reading: &Reading) -> Result<Vec<Error>> {
        let whole = Reading { columns: None, filter: None, predicate: None, sample: None, ..reading.clone() };
        let verify = |file: &Arc<InputFile>| {
            self.progress.check()?;
            Ok(self.scan(&[&*file.name], &whole).and_then(|scan| scan.verify()).err())
        };
        let outcomes =
            Plan::listed(self, &[table.as_ref()], reading)?.0.files.iter().map(verify).collect::<Result<Vec<_>>>()?;
        Ok(outcomes.into_iter().flatten().collect())
    }
}

impl Scan {
    /// The columns that it gives.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The partitions that its filter leaves, in name order. An input with no partitions counts as one.
    pub fn partitions(&self) -> &[Partition] {
        &self.0.partitions
    }

    /// The dotted names of the columns that its filter tests.
    pub fn filter_columns(&self) -> Vec<String> {
        self.0.filter.iter().flat_map(|filter| filter.columns()).map(|column| column.name.clone()).collect()
    }

    /// The rows in order, in the form that [`hformat_core::column`] describes.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        self.0.rows().map(|rows| Ok(rows?.batch))
    }

    fn exporter(&self, options: &WriteOptions) -> Result<Exporter> {
        Exporter::new(self.schema(), &WriteOptions { report: self.0.context.report.clone(), ..options.clone() })
    }

    /// The rows in order, in plain Arrow types. Of the `options`, `timestamps` and `allow_loss` apply.
    pub fn to_arrow(&self, options: &WriteOptions) -> Result<impl RecordBatchReader + Send + use<>> {
        let exporter = self.exporter(options)?;
        let schema = exporter.schema().clone();
        let batches = self.0.map_rows(move |batch| exporter.export(&batch));
        let batches =
            batches.map(|rows| rows.map(|rows| rows.batch).map_err(|it| ArrowError::ExternalError(it.into())));
        Ok(RecordBatchIterator::new(batches, schema))
    }

    /// Decodes every value, and fails at the first damage or bad value, or at a row in the wrong bucket.
    pub fn verify(&self) -> Result<Summary> {
        self.0.verify_buckets()?;
        // Dropping the columns on the worker lets it use their memory again while it is still in cache.
        let counts = self.0.map_rows(|batch| Ok(batch.project(&[])?));
        let rows = counts.map(|rows| Ok(rows?.len() as u64)).sum::<Result<u64>>()?;
        Ok(Summary { rows, ..self.0.input_summary() })
    }
}
