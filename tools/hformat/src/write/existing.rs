//! The table that is already at the output's place, and whether new files would fit in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use hformat_core::{BadValues, Error, Result, Schema};
use hformat_table::{
    TableDef,
    names::{bucket_of, copy_number, could_be_buckets},
};

use super::shape::Shape;
use crate::{
    Context, Partition, Reading, Scan, Writing,
    commit::{Stamp, name_of, under},
    layout::{Layout, check_whole_table, partition_columns, same_names, stamped_files, table_root},
    scan::{InputFile, Opener},
    storage::{Found, each, is_url, look},
};

/// The formats whose files do not say what their columns are.
const SCHEMALESS: [&str; 3] = ["text", "sequencefile", "rcfile"];

pub(super) struct ExistingPartition {
    pub values: Vec<Option<String>>,
    /// Its visible files, as paths from it.
    pub files: Vec<(PathBuf, Stamp)>,
    next_copy: u64,
}

#[derive(Default)]
pub(super) struct ExistingTable {
    target: PathBuf,
    /// Its partition columns, with the types that their values suggest.
    pub keys: Schema,
    /// By their paths from the target.
    pub partitions: BTreeMap<PathBuf, ExistingPartition>,
}

fn misfit(cause: impl std::fmt::Display) -> Error {
    Error::schema(cause, "pass the table's own DDL as --out-ddl, or write to a new folder")
}

impl ExistingTable {
    pub(super) fn read(target: &Path) -> Result<Self> {
        let mut table = Self { target: target.to_owned(), ..Self::default() };
        if table_root(target) != target && look(table_root(target))? != Found::Nothing {
            check_whole_table(table_root(target))?;
        }
        if look(target)? == Found::Nothing {
            return Ok(table);
        }
        let layout = Layout::of(target, true, &Schema::default())?;
        let partitions = layout.partitions(&|_| true, &|_| Ok(()))?;
        table.keys = partition_columns(&layout.keys, &[], &partitions);
        let listed = |Partition { path, values }| {
            let files = stamped_files(&path)?;
            let next_copy = files.iter().map(|(file, _)| copy_number(&name_of(file)) + 1).max().unwrap_or(0);
            Ok((path.strip_prefix(target).unwrap_or(&path).to_owned(), ExistingPartition { values, files, next_copy }))
        };
        table.partitions = each(is_url(target), partitions, listed)?.into_iter().collect();
        Ok(table)
    }

    pub(super) fn files(&self, folder: &Path) -> &[(PathBuf, Stamp)] {
        self.partitions.get(folder).map_or(&[], |partition| &partition.files)
    }

    /// The `_copy_N` of a new file. Numbers only rise, so that no name that a query has listed comes to mean other rows.
    pub(super) fn next_copy(&self, folder: &Path) -> u64 {
        self.partitions.get(folder).map_or(0, |partition| partition.next_copy)
    }

    /// The folders that hold any bytes.
    pub(super) fn filled(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.partitions.keys().filter(|folder| self.files(folder).iter().any(|(_, stamp)| stamp.size > 0))
    }

    /// The partition that was last written to, which shows best what the table is like now.
    fn newest(&self) -> Option<&PathBuf> {
        self.filled().max_by_key(|folder| self.files(folder).iter().map(|(_, stamp)| stamp.modified).max())
    }

    fn format_in(&self, context: &Context, folder: &Path) -> Result<Option<&'static str>> {
        let Some((file, stamp)) = self.files(folder).iter().find(|(_, stamp)| stamp.size > 0) else { return Ok(None) };
        let file = InputFile::listed(under(&self.target, folder).join(file), Some(*stamp), 0)?;
        Opener::new(context, &TableDef::default(), &Reading::default())?.format_of(&file).map(Some)
    }

    pub(super) fn format(&self, context: &Context) -> Result<Option<&'static str>> {
        self.newest().map_or(Ok(None), |folder| self.format_in(context, folder))
    }

    /// Reads a little of one partition, apart from the job's own report and progress.
    fn sample(&self, context: &Context, folder: &Path, reading: Reading) -> Result<Scan> {
        let context = Context { report: Default::default(), progress: Default::default(), ..context.clone() };
        context.scan(&[under(&self.target, folder)], &Reading { limit: Some(1), assume_utc: true, ..reading })
    }

    /// Its columns, if its files say.
    pub(super) fn columns(&self, context: &Context) -> Result<Option<Schema>> {
        let (Some(folder), Some(format)) = (self.newest(), self.format(context)?) else { return Ok(None) };
        let columns = || Ok(self.sample(context, folder, Reading::default())?.schema().clone());
        (!SCHEMALESS.contains(&format)).then(columns).transpose()
    }

    pub(super) fn check_keys(&self, names: &[String]) -> Result<()> {
        let has_files = self.partitions.values().any(|partition| !partition.files.is_empty());
        let own: Vec<String> = self.keys.iter().map(|field| field.name.clone()).collect();
        if same_names(&own, names) || !has_files && same_names(&own, names.iter().take(own.len())) {
            return Ok(());
        }
        let (own, names) = (own.join(", "), names.join(", "));
        let cause = format!("the existing table is partitioned by ({own}), and the output by ({names})");
        Err(Error::schema(cause, "give the same columns with --partition or --partition-by, or write to a new folder"))
    }

    /// Checks that a partition's files have the format and the buckets that new ones would.
    pub(super) fn check_partition(
        &self,
        context: &Context,
        shape: &Shape,
        declared: bool,
        folder: &Path,
    ) -> Result<()> {
        let names: Vec<_> = self.files(folder).iter().map(|(file, _)| name_of(file)).collect();
        let is_text = |format: &str| ["text", "csv", "tsv", "jsonl"].contains(&format);
        let (found, wanted) = (self.format_in(context, folder)?, shape.format.name());
        let is_no_bucket = |name: &str| bucket_of(name).is_none_or(|bucket| bucket >= shape.bucket_count());
        let cause = match found {
            Some(found) if found != wanted && !(is_text(found) && is_text(wanted) && declared) => {
                format!("the existing files are {found}, and the output is {wanted}")
            }
            _ if shape.bucketing.is_some() && names.iter().any(|name| is_no_bucket(name)) => {
                format!("the existing files' names do not stand for {} buckets", shape.bucket_count())
            }
            _ if shape.bucketing.is_none() && !declared && could_be_buckets(names.iter().map(AsRef::as_ref)) => {
                "the existing files' names could stand for buckets, and the output is not bucketed".to_owned()
            }
            _ => return Ok(()),
        };
        Err(misfit(cause).in_file(under(&self.target, folder).display()))
    }

    /// Checks that the newest partition reads as the output's table.
    pub(super) fn check(&self, context: &Context, shape: &Shape, writing: &Writing) -> Result<()> {
        let (Some(folder), declared) = (self.newest(), writing.table.is_some()) else { return Ok(()) };
        self.check_partition(context, shape, declared, folder)?;
        let bucketing = shape.bucketing.as_ref().map(|(bucketing, _)| bucketing);
        let (columns, properties) = (shape.columns.clone(), shape.options.properties.clone());
        let reading = Reading {
            table: Some(TableDef {
                columns,
                properties,
                format: Some(shape.format.name().into()),
                ..Default::default()
            }),
            serde: shape.options.serde.as_ref().map(|serde| serde.name().to_owned()),
            // Without a DDL, old text that does not parse as the new columns is the only sign of another table.
            bad_values: if declared { BadValues::Hive } else { BadValues::Stop },
            ..Reading::default()
        };
        let read = || {
            let scan = self.sample(context, folder, reading)?;
            scan.verify()?;
            if let Some(found) = scan.0.context.report.findings().first().filter(|_| !declared) {
                return Err(misfit(format!("it has rows that {}", found.fate)));
            }
            bucketing.map_or(Ok(()), |it| scan.0.probe_buckets(&(0..scan.0.files.len()).collect::<Vec<_>>(), it))
        };
        read().map_err(|error| {
            let cause = format!("the existing table is not like the output, {}: {}", shape.columns, error.cause());
            misfit(cause).in_file(error.file().map_or_else(|| self.target.display().to_string(), str::to_owned))
        })
    }
}
