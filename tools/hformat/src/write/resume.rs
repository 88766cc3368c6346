//! Marks finished partitions, so that a later run can keep them.
//!
//! A mark is a file in the transaction's folder `done`. It holds the number of rows, and is named by a hash of the
//! options, the columns, and the name, size and time of each input file.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use hformat_core::Result;
use xxhash_rust::xxh3::Xxh3;

use super::{TableWrite, units::Unit};
use crate::{
    Writing,
    commit::{Transaction, Workspace, disk, parent, under},
};

const DONE: &str = "done";

pub(super) fn has_progress(transaction: &Path) -> bool {
    transaction.join(DONE).exists()
}

impl TableWrite<'_> {
    fn mark(&self, unit: &Unit) -> PathBuf {
        let (mut hash, writing) = (Xxh3::new(), Writing { resume: false, ..self.writing.clone() });
        let job = (env!("CARGO_PKG_VERSION"), &self.plan.reading, writing, &self.plan.schema, &self.shape.columns);
        let buckets: Vec<_> = unit.named.iter().flatten().map(|(bucket, _)| bucket).collect();
        hash.update(format!("{job:?} {} {:?} {buckets:?}", self.shape.format.name(), unit.folder).as_bytes());
        for file in unit.files.iter().map(|&index| &self.plan.files[index]) {
            hash.update(format!("{:?}", (&file.name, file.size, file.modified())).as_bytes());
        }
        Path::new(DONE).join(format!("{:032x}", hash.digest128()))
    }

    fn path_of(&self, unit: &Unit) -> PathBuf {
        under(self.base, unit.folder.as_deref().unwrap_or(Path::new("")))
    }

    /// Marks a unit as finished, once its files are on the disk.
    pub(super) fn record(&self, unit: &Unit, rows: u64, transaction: &Transaction<'_>) -> Result<()> {
        // A later run could not say what this one left out.
        if unit.files.iter().any(|&index| self.plan.context.report.has_left_out(&self.plan.files[index].name)) {
            return Ok(());
        }
        let staged = transaction.staged(&self.path_of(unit));
        let files = fs::read_dir(&staged)?.map(|entry| Ok(entry?.path()));
        disk::flush_all(&files.chain([Ok(staged)]).collect::<Result<Vec<_>>>()?)?;
        Ok(writeln!(Transaction::create(&transaction.scratch().join(self.mark(unit)))?, "{rows}")?)
    }

    /// Takes over a unit that one of the `earlier` transactions finished, and gives the number of its rows.
    pub(super) fn adopt(&self, unit: &Unit, earlier: &[PathBuf], transaction: &Transaction<'_>) -> Result<Option<u64>> {
        for folder in earlier {
            let (path, mark) = (self.path_of(unit), fs::read_to_string(folder.join(self.mark(unit))));
            let (from, to) = (Transaction::staged_in(folder, &path), transaction.staged(&path));
            if let Some(rows) =
                mark.ok().and_then(|text| text.strip_suffix('\n')?.parse().ok()).filter(|_| from.is_dir())
            {
                disk::make_folders(parent(&to))?;
                disk::rename(&from, &to)?;
                return self.record(unit, rows, transaction).map(|()| Some(rows));
            }
        }
        Ok(None)
    }
}

/// Withdraws the marks, before the staged folders are changed or cleared away piece by piece.
pub(super) fn forget(transaction: &Path) -> Result<()> {
    if has_progress(transaction) { Workspace::remove(&[transaction.join(DONE)]) } else { Ok(()) }
}
