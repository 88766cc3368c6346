//! Merges the small files of each partition, so that its folder holds each row exactly once at every instant.

mod candidate;
mod merge;
mod partition;
mod plan;
mod select;

use std::{
    ops::Add,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use hformat_core::{Error, Properties, Result};
use hformat_table::{TableDef, managed};

use self::{candidate::Examiner, partition::PartitionJob, select::Selected};
use crate::{
    Context,
    commit::{Workspace, already_exists, disk, has_unfinished_job, resolve_output, under},
    layout::table_root,
    pipeline::Workers,
};

/// Which files of a table to merge, and how.
#[derive(Clone, Debug)]
pub struct Concatenation {
    /// The table's definition, which gives its buckets, their order, and its text's header lines.
    pub table: Option<TableDef>,
    /// Properties to add to the table's.
    pub properties: Properties,
    /// Without a definition, whether numbers in the files' names are known not to be buckets.
    pub not_bucketed: bool,
    /// Only partitions with these values. A key that is given several times may have any of its values.
    pub partition: Vec<(String, String)>,
    /// Only partitions that match this condition on the partition columns.
    pub filter: Option<String>,
    /// Only files that have not been written to for this long.
    pub older_than: Option<Duration>,
    /// The most bytes that are merged into one file. A file of more than half this is left alone.
    pub target_size: u64,
    /// A new folder for the result. By default, the table is changed in place.
    pub output: Option<PathBuf>,
    /// Whether to report the plan and change nothing.
    pub dry_run: bool,
}

impl Default for Concatenation {
    fn default() -> Self {
        Self {
            table: None,
            properties: Properties::default(),
            not_bucketed: false,
            partition: Vec::new(),
            filter: None,
            older_than: None,
            target_size: 256 << 20,
            output: None,
            dry_run: false,
        }
    }
}

/// A number of files, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Tally {
    pub files: u64,
    pub bytes: u64,
}

impl Tally {
    pub(crate) fn one(bytes: u64) -> Self {
        Self { files: 1, bytes }
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { files: self.files + other.files, bytes: self.bytes + other.bytes }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}

/// A file that was not merged, though it is small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftFile {
    /// Its path from the partition's folder.
    pub name: PathBuf,
    /// Why.
    pub reason: String,
}

/// What became of one partition, or would.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Concatenated {
    /// Its path from the folder that was named.
    pub partition: PathBuf,
    /// Its visible files before.
    pub before: Tally,
    /// And after. A dry run takes a merged file to be as large as its inputs.
    pub after: Tally,
    /// The old files whose stored bytes were copied.
    pub copied: u64,
    /// Those that were decoded and encoded again.
    pub rewritten: u64,
    /// The small files that stay.
    pub left: Vec<LeftFile>,
}

/// What all the partitions of one run share.
struct Run<'a> {
    context: &'a Context,
    options: &'a Concatenation,
    table: TableDef,
    examiner: Arc<Examiner>,
    started: SystemTime,
}

impl Context {
    /// Merges the small files of a table, or of one of its partitions. Each partition changes in one step.
    ///
    /// If it fails, some partitions may be merged already, and the others are as they were.
    pub fn concatenate(&self, table: impl AsRef<Path>, options: &Concatenation) -> Result<Vec<Concatenated>> {
        let path = table.as_ref();
        Run::new(self, options).and_then(|run| run.run(path)).map_err(|error| error.in_file(path.display()))
    }
}

impl<'a> Run<'a> {
    fn new(context: &'a Context, options: &'a Concatenation) -> Result<Self> {
        let mut table = options.table.clone().unwrap_or_default();
        table.properties.extend(options.properties.iter());
        managed::check_definition(&table)?;
        Ok(Self {
            context,
            options,
            examiner: Examiner::new(context, &table)?.into(),
            table,
            started: SystemTime::now(),
        })
    }

    fn run(&self, path: &Path) -> Result<Vec<Concatenated>> {
        let folder = path.canonicalize()?;
        if !folder.is_dir() {
            return Err(Error::usage("it is not a folder", "name a table's folder, or join files with convert"));
        }
        managed::check_place(&folder)?;
        let (root, workers) = (table_root(&folder), Workers::start(self.context)?);
        let output =
            self.options.output.as_ref().map(|it| resolve_output(it, std::slice::from_ref(&folder))).transpose()?;
        if let Some(output) = output.as_ref().filter(|output| output.exists()) {
            return Err(already_exists("choose another name").in_file(output.display()));
        }
        let each = |work: &(dyn Fn(PartitionJob<'_>) -> Result<Concatenated> + Sync)| {
            let selected: Vec<Selected> = self.select(&folder)?;
            let sizes = || selected.iter().map(|it| it.files.iter().map(|(_, stamp)| stamp.size).sum::<u64>());
            self.context.progress.expect(sizes().sum());
            let largest = sizes().max().unwrap_or(0);
            workers.drive(selected, largest, |workers, selected| {
                work(PartitionJob::new(self, workers, &folder, selected)?)
            })
        };
        if self.options.dry_run {
            if has_unfinished_job(root) {
                self.context.report.note("a job is changing this table, or died: a real run would settle that first");
            }
            return each(&|job| job.estimate());
        }
        let workspace = Workspace::lock(self.context, root, "pass --output to write the merged table to a new folder")?;
        Workspace::remove(&workspace.abandoned()?)?;
        let Some(output) = output else {
            return each(&|job| job.merge_in_place(&workspace).map_err(|error| workspace.explain(error)));
        };
        managed::check_place(&output)?;
        let workspace = Workspace::lock(self.context, table_root(&output), "choose another folder")?;
        Workspace::remove(&workspace.abandoned()?)?;
        let (mut transaction, base) =
            (workspace.begin(false)?, output.strip_prefix(workspace.root()).unwrap_or(&output));
        disk::make_folders(&transaction.staged(base))?;
        let report = each(&|job| job.merge_into(&transaction, base))?;
        let missing = base.ancestors().take_while(|it| !under(workspace.root(), it).exists()).last();
        transaction.add(missing.unwrap_or(base))?;
        transaction.commit().map(|()| report)
    }
}
