//! Settles what a scan reads: its files, the table's columns, the filter and the projection.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use hformat_core::{
    Error, Field, Result, Schema,
    adapt::unify,
    predicate::{Column, Predicate},
};
use hformat_table::{TableDef, bucket::Bucketer, managed};
use rayon::prelude::*;

use super::{InputFile, OpenFile, Opener, Reading};
use crate::{
    Context, Partition, Summary,
    pipeline::Workers,
    storage::{Found, accepted, each},
};

/// How many files stay open after their schemas have been read. Opening a CSV file reads all of it.
const KEPT_OPEN: usize = 64;

pub(crate) struct Plan {
    pub context: Context,
    pub workers: Workers,
    pub inputs: Vec<PathBuf>,
    pub reading: Reading,
    /// What each of them is.
    pub(super) found: HashMap<PathBuf, Found>,
    /// Whether any input is a folder.
    pub reads_folders: bool,
    pub partitions: Vec<Partition>,
    /// The files that are not empty, partition by partition.
    pub files: Vec<Arc<InputFile>>,
    /// The others. They hold no rows, but may stand for buckets.
    pub empty_files: Vec<InputFile>,
    /// How many files were left out for their buckets.
    pub(super) spare_files: usize,
    pub opener: Opener,
    /// By partition, where that has a definition of its own.
    pub(super) own_openers: Vec<Option<Arc<Opener>>>,
    pub(super) opened: Vec<Mutex<Option<OpenFile>>>,
    /// The columns that the files store. Some writers store partition columns too; the folders' values win.
    pub(super) stored: Schema,
    /// Where each of the table's own columns is among the `stored`.
    pub(super) places: Vec<usize>,
    pub table: TableDef,
    /// Indexes into the table's columns followed by its partition columns: those of `schema`, then those that only
    /// the filter or the sample needs.
    pub(super) decoded: Vec<usize>,
    pub(super) decoded_schema: Schema,
    pub schema: Schema,
    /// Over the table's columns followed by its partition columns.
    pub(super) table_filter: Option<Predicate>,
    /// The same over the `decoded` columns.
    pub filter: Option<Predicate>,
    /// Over the `decoded` columns, with the bucket to keep.
    pub(super) sampler: Option<(Bucketer, u32)>,
}

/// The table as given, with the other options laid over it.
pub(super) fn described_table(reading: &Reading) -> Result<TableDef> {
    let mut table = reading.table.clone().unwrap_or_default();
    table.properties.extend(reading.properties.iter());
    if reading.serde.is_some() {
        table.serde.clone_from(&reading.serde);
    }
    managed::check_definition(&table)?;
    // An Avro schema overrides the declared columns, as in Hive, but not their letter case.
    let differs = |columns: &Schema| !columns.to_string().eq_ignore_ascii_case(&table.columns.to_string());
    if let Some(columns) = hformat_avro::table_schema(&table.properties)?.filter(differs) {
        table.columns = columns;
    }
    Ok(table)
}

fn projection(columns: &Schema, names: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(names) = names else { return Ok((0..columns.len()).collect()) };
    let indexes: Vec<usize> = names.iter().map(|name| columns.index_of(name.trim())).collect::<Result<_>>()?;
    match (1..indexes.len()).find(|&at| indexes[..at].contains(&indexes[at])) {
        Some(at) => Err(Error::usage(format!("the column `{}` is asked for twice", names[at]), "name it once")),
        None => Ok(indexes),
    }
}

/// Names such as `_col0` stand for positions in a table that only a DDL can give.
fn unify_files(left: &Schema, right: &Schema) -> Result<Schema> {
    if left.has_made_up_names() != right.has_made_up_names() && !left.is_empty() && !right.is_empty() {
        return Err(Error::schema("some files name their columns, and others only number them", "pass --ddl"));
    }
    unify(left, right)
}

impl Plan {
    /// A plan that has not looked at its inputs.
    pub(super) fn blank(context: &Context, inputs: &[&Path], reading: &Reading) -> Result<Self> {
        let table = described_table(reading)?;
        Ok(Self {
            context: context.clone(),
            workers: Workers::start(context)?,
            inputs: inputs.iter().map(|input| accepted(input)).collect::<Result<_>>()?,
            reading: reading.clone(),
            found: HashMap::new(),
            reads_folders: false,
            partitions: Vec::new(),
            files: Vec::new(),
            empty_files: Vec::new(),
            spare_files: 0,
            opener: Opener::new(context, &table, reading)?,
            own_openers: Vec::new(),
            opened: Vec::new(),
            stored: table.columns.clone(),
            places: Vec::new(),
            table,
            decoded: Vec::new(),
            decoded_schema: Schema::default(),
            schema: Schema::default(),
            table_filter: None,
            filter: None,
            sampler: None,
        })
    }

    /// A plan that knows its files but not yet its columns, and the columns of some file if pruning needed them.
    pub(crate) fn listed(context: &Context, inputs: &[&Path], reading: &Reading) -> Result<(Self, Option<Schema>)> {
        let mut plan = Self::blank(context, inputs, reading)?;
        let example = plan.list_partitions()?;
        plan.list_files().map(|()| (plan, example))
    }

    pub(super) fn new(context: &Context, inputs: &[&Path], reading: &Reading) -> Result<Self> {
        let (plan, example) = Self::listed(context, inputs, reading)?;
        plan.settled(example)
    }

    /// Decides the columns and the filter, once the files are listed.
    pub(super) fn settled(mut self, example: Option<Schema>) -> Result<Self> {
        if self.reading.salvage {
            self.set_damaged_files_aside()?;
        }
        if self.stored.is_empty() {
            self.take_columns_from_files()?;
            // The partitions that are left may hold no file, or none with a column that the filter names.
            let lacks = |text: &String| Predicate::parse(text, &self.with_partition_columns(&self.stored)).is_err();
            if let Some(example) = example.filter(|_| self.files.is_empty() || self.reading.filter.iter().any(lacks)) {
                self.stored = unify(&self.stored, &example)?;
            }
        } else {
            self.take_partition_columns_from_files();
        }
        self.select()?;
        self.prune_buckets()?;
        Ok(self)
    }

    /// A partitioned table that was written as one file stores the columns that its folders held.
    fn take_partition_columns_from_files(&mut self) {
        let declared = self.reading.table.iter().flat_map(|table| table.partition_columns.iter());
        let known = self.with_partition_columns(&self.stored);
        let mut lacking: Vec<Field> = declared.filter(|it| known.index_of(&it.name).is_err()).cloned().collect();
        // A file that does not open says so when it is read.
        let first = self.files.first().filter(|_| !lacking.is_empty()).and_then(|file| self.open_file(file).ok());
        if let Some(OpenFile { reader, .. }) = first {
            lacking.retain(|column| reader.schema().index_of(&column.name).is_ok());
            self.stored = self.stored.iter().cloned().chain(lacking).collect();
        }
    }

    fn own_columns(&self, stored: &Schema) -> Vec<usize> {
        let is_own = |&index: &usize| Field::position(&self.table.partition_columns, &stored[index].name).is_none();
        (0..stored.len()).filter(is_own).collect()
    }

    /// The whole table's columns, if its files store these.
    pub(super) fn with_partition_columns(&self, stored: &Schema) -> Schema {
        stored.project(&self.own_columns(stored)).iter().chain(self.table.partition_columns.iter()).cloned().collect()
    }

    /// Opens many files at once.
    pub(crate) fn map_opened<T: Send>(
        &self,
        files: &[Arc<InputFile>],
        take: impl Fn(Result<OpenFile>) -> T + Sync,
    ) -> Result<Vec<T>> {
        if files.iter().any(|file| file.is_remote()) {
            return each(true, files, |file| self.context.progress.check().map(|()| take(self.open_file(file))));
        }
        self.workers.run(|| Ok(files.par_iter().map(|file| take(self.open_file(file))).collect()))
    }

    fn take_columns_from_files(&mut self) -> Result<()> {
        let mut columns: Option<Schema> = None;
        for files in self.files.chunks(16 * KEPT_OPEN) {
            self.context.progress.check()?;
            for (file, open) in files.iter().zip(self.map_opened(files, |open| open)?) {
                let open = open?;
                let (found, first) = (open.reader.schema(), &self.files[0].name);
                columns = Some(match columns {
                    Some(so_far) => unify_files(&so_far, found).map_err(|error| {
                        let remedy = format!(
                            "pass --ddl to say how to read both\n  from {first} on: {so_far}\n  this file: {found}"
                        );
                        error.with_remedy(remedy).in_file(&file.name)
                    })?,
                    None => found.clone(),
                });
                self.table.format.get_or_insert_with(|| open.format.to_owned());
                if self.opened.len() < KEPT_OPEN {
                    self.opened.push(Mutex::new(Some(open)));
                }
            }
        }
        self.stored = columns.unwrap_or_default();
        Ok(())
    }

    /// The reading's two conditions as one.
    pub(super) fn filter_over(&self, columns: &Schema) -> Result<Option<Predicate>> {
        let is_foreign = |it: &&Column| !it.is_in(columns);
        if let Some(foreign) = self.reading.predicate.iter().flat_map(Predicate::columns).find(is_foreign) {
            let cause = format!("the predicate tests `{foreign}`, which the table does not have in that place");
            return Err(Error::usage(cause, "resolve it among the table's columns followed by its partition columns"));
        }
        let parsed = self.reading.filter.as_ref().map(|text| Predicate::parse(text, columns)).transpose()?;
        Ok(parsed.into_iter().chain(self.reading.predicate.clone()).reduce(|a, b| Predicate::And(vec![a, b])))
    }

    pub(super) fn select(&mut self) -> Result<()> {
        self.places = self.own_columns(&self.stored);
        self.table.columns = self.stored.project(&self.places);
        let columns = self.with_partition_columns(&self.stored);
        self.decoded = projection(&columns, self.reading.columns.as_deref())?;
        self.schema = columns.project(&self.decoded);
        self.table_filter = self.filter_over(&columns)?;
        let sample = self.reading.sample.as_ref();
        let sampling = sample.map(|sample| sample.bucketing(self.table.bucketing.as_ref())).transpose()?;
        let hashed = sampling.iter().flat_map(|it| &it.columns).map(|name| columns.index_of(name));
        for index in self.table_filter.iter().flat_map(Predicate::top_columns).map(Ok).chain(hashed) {
            let index = index?;
            if !self.decoded.contains(&index) {
                self.decoded.push(index);
            }
        }
        self.decoded_schema = columns.project(&self.decoded);
        let bucketer = sampling.map(|sampling| Bucketer::new(&sampling, &self.decoded_schema)).transpose()?;
        self.sampler = bucketer.zip(sample.map(|sample| sample.bucket));
        self.filter = self.table_filter.as_ref().map(|filter| {
            filter.translated(&|column| {
                let mut column = column.clone();
                column.path[0] = self.decoded.iter().position(|&index| index == column.path[0])?;
                Some(column)
            })
        });
        Ok(())
    }

    /// Whether some rows of its files may be left out.
    pub(crate) fn drops_rows(&self) -> bool {
        self.filter.is_some() || self.sampler.is_some()
    }

    pub(super) fn opener_of(&self, file: &InputFile) -> &Opener {
        self.own_openers.get(file.partition).and_then(Option::as_deref).unwrap_or(&self.opener)
    }

    pub(super) fn open_file(&self, file: &InputFile) -> Result<OpenFile> {
        let open = self.opener_of(file).open(file)?;
        if self.reads_folders {
            managed::check_columns(open.reader.schema()).map_err(|error| error.in_file(&file.name))?;
        }
        Ok(open)
    }

    /// Has a store start on one of the files, unless that is still open.
    pub(super) fn prefetch(&self, index: usize) {
        if self.opened.get(index).is_none_or(|kept| kept.lock().is_ok_and(|kept| kept.is_none())) {
            self.files[index].prefetch();
        }
    }

    /// Opens one of the files.
    pub(crate) fn open(&self, index: usize) -> Result<OpenFile> {
        let kept = self.opened.get(index).and_then(|kept| kept.lock().unwrap_or_else(PoisonError::into_inner).take());
        kept.map_or_else(|| self.open_file(&self.files[index]), Ok)
    }

    pub(crate) fn input_summary(&self) -> Summary {
        let input_bytes = self.files.iter().map(|file| file.size).sum();
        Summary { input_files: self.files.len() as u64, input_bytes, ..Summary::default() }
    }
}
