//! Merges the small files of each partition, so that its folder holds each row exactly once at every instant.

mod candidate;
mod merge;
mod partition;
mod plan;
mod run;
mod select;

use std::{
    ops::Add,
    path::{Path, PathBuf},
    time::Duration,
};

use hformat_core::{Properties, Result};
use hformat_table::TableDef;
use serde::{Deserialize, Serialize};

use self::run::Run;
pub(crate) use self::{run::Merged, select::Selected};
use crate::{
    Attempt, Cluster, Context, Task,
    cluster::{Work, of_another_kind},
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftFile {
    /// Its path from the partition's folder.
    pub name: PathBuf,
    /// Why.
    pub reason: String,
}

/// What became of one partition, or would.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

impl Context {
    /// Merges the small files of a table, or of one of its partitions. Each partition changes in one step.
    ///
    /// If it fails, some partitions may be merged already, and the others are as they were.
    pub fn concatenate(&self, table: impl AsRef<Path>, options: &Concatenation) -> Result<Vec<Concatenated>> {
        Run::start(self, table.as_ref(), options, None)
    }

    /// The same with the partitions merged by other processes. They all change together at the end, or none does.
    pub fn concatenate_on(
        &self,
        cluster: &dyn Cluster,
        table: impl AsRef<Path>,
        options: &Concatenation,
    ) -> Result<Vec<Concatenated>> {
        Run::start(self, table.as_ref(), options, Some(cluster))
    }

    /// Makes one attempt at a task of [`Self::concatenate_on`]. Give each attempt a context of its own, for its report.
    pub fn run_concatenation(&self, task: &Task, options: &Concatenation) -> Result<Attempt> {
        let Work::Concatenate { table, partitions } = &task.work else { return Err(of_another_kind()) };
        task.attempt(self, |stage| Run::new(self, table.clone(), options)?.attempt(partitions.clone(), stage))
    }
}
