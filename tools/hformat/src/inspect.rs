//! What a scan's files say about themselves.

use hformat_core::{Error, Field, FileReader, ReadRequest, Result, Schema, describe::Description};
use hformat_table::{Bucketing, TableDef};

use crate::Scan;

const HIVE_FORMATS: [&str; 6] = ["text", "sequencefile", "rcfile", "orc", "avro", "parquet"];

/// One file's layout and statistics.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// Its path.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// Its format's name.
    pub format: &'static str,
    /// Its rows.
    pub rows: u64,
    /// Its columns as it holds them.
    pub schema: Schema,
    /// The rest, and what the scan's filter would skip.
    pub description: Description,
}

fn count_rows(reader: std::sync::Arc<dyn FileReader>) -> Result<u64> {
    let of_split = |split: Result<hformat_core::Split>| {
        split?.batches.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()
    };
    reader.splits(&ReadRequest::new([]))?.map(of_split).sum()
}

impl Scan {
    /// Describes each file that is not empty. Only a format that records no row count is read through.
    pub fn inspect(&self) -> impl ExactSizeIterator<Item = Result<Inspection>> {
        self.0.files.iter().enumerate().map(|(index, file)| {
            let inspect = || {
                let scan = self.0.scan_file(index)?;
                let description = scan.reader.describe(scan.pushed_filter.as_deref())?;
                let of_stripes = description.stripes.iter().map(|stripe| stripe.rows).sum::<Option<u64>>();
                let known = scan.reader.rows().or(of_stripes.filter(|_| !description.stripes.is_empty()));
                let (name, schema) = (file.name.to_string(), scan.reader.schema().clone());
                let rows = known.map_or_else(|| count_rows(scan.reader), Ok)?;
                Ok(Inspection { name, bytes: file.size, format: scan.format, rows, schema, description })
            };
            self.0.workers.run(inspect).map_err(|error| error.in_file(&file.name))
        })
    }

    /// The table that was given, or else one that describes the files and how they were read.
    pub fn table(&self) -> Result<TableDef> {
        let is_stored = |field: &&Field| Field::position(&self.0.table.partition_columns, &field.name).is_none();
        let mut table =
            TableDef { columns: self.schema().iter().filter(is_stored).cloned().collect(), ..self.0.table.clone() };
        if table.name.is_empty() {
            let name =
                self.0.inputs.first().and_then(|input| input.file_prefix()).unwrap_or_default().to_string_lossy();
            table.name =
                name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect();
        }
        let Some(first) = self.0.files.first() else { return Ok(table) };
        let format = table.format.get_or_insert(self.0.open(0)?.format.to_owned());
        if !HIVE_FORMATS.contains(&format.as_str()) {
            self.0
                .context
                .report
                .note(format!("{} is {format}: convert it before Hive reads it with this DDL", first.name));
        }
        if table.serde.is_none() && (self.0.opener.options.schema.is_none() || format == "rcfile") {
            // A file does not name its SerDe, but its reader has made a choice.
            let facts = self.0.workers.run(|| self.0.open(0)?.reader.describe(None))?.facts;
            let serde =
                facts.iter().find(|(label, _)| *label == "serde").map(|(_, name)| self.0.context.registry.serde(name));
            table.serde = serde.transpose()?.map(|serde| serde.class_names()[0].to_owned());
        }
        Ok(table)
    }

    /// The statements that register its one folder with Hive: CREATE EXTERNAL TABLE, then ADD PARTITION for each.
    ///
    /// Files do not say how they are bucketed. A `bucketing` that is given is checked against some of their rows.
    pub fn registration(&self, bucketing: Option<Bucketing>) -> Result<Vec<String>> {
        let plan = &self.0;
        let [folder] = &plan.inputs[..] else { return Err(Error::usage("a table has one folder", "name only that")) };
        if let Some(bucketing) = &bucketing {
            bucketing.sorted_by.iter().try_for_each(|key| plan.table.columns.index_of(&key.column).map(drop))?;
            plan.probe_buckets(&(0..plan.files.len()).collect::<Vec<_>>(), bucketing)?;
        }
        let (real, table) = (crate::storage::real(folder)?, self.table()?);
        let root = if table.partition_columns.is_empty() { &real } else { crate::layout::table_root(&real) };
        // Hive reads this as a path, and so does not take `%` for an escape.
        let location =
            |path: &std::path::Path| format!("{}{}", if path.is_absolute() { "file:" } else { "" }, path.display());
        let bucketing = bucketing.or(table.bucketing);
        let table = TableDef { external: true, location: Some(location(root)), bucketing, ..table };
        let add = |it: &crate::Partition| {
            table.add_partition(
                &it.values,
                &location(&crate::commit::under(&real, it.path.strip_prefix(folder).unwrap_or(&it.path))),
            )
        };
        let partitions = plan.partitions.iter().filter(|it| !it.values.is_empty());
        Ok(std::iter::once(table.to_string()).chain(partitions.map(add)).collect())
    }
}
