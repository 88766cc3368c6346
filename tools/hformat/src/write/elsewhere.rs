//! Writes a table in a store, and has a cluster write a table's units.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use hformat_core::{Error, Result};

use super::{TableWrite, units::Unit};
use crate::{
    Attempt, Cluster, Context, Existing, Reading, Scan, Summary, Task, Writing,
    cluster::{Attempts, Work, balanced, of_another_kind},
    commit::{Stage, settle_table, under},
    layout::table_root,
};

impl TableWrite<'_> {
    pub(super) fn run_in_store(
        scan: &Scan,
        target: &Path,
        writing: &Writing,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Summary> {
        if writing.resume {
            return Err(Error::usage("a store keeps nothing of an interrupted job", "leave out --resume"));
        }
        let (context, root) = (&scan.0.context, table_root(target));
        settle_table(context, root)?;
        Self::check_target(target, writing)?;
        let (job, stage) = (TableWrite::new(scan, target, writing)?, Stage::at(target, root)?);
        let attempts = cluster.map(|_| Attempts::beside(&stage)).transpose()?;
        let (rows, written) = match cluster.zip(attempts.as_ref()) {
            Some((cluster, attempts)) => job.stage_on(cluster, attempts, &stage)?,
            None => job.write_all(&stage)?,
        };
        job.check_written(&written)?;
        let old = |folder: &PathBuf| {
            let (files, folder) = (job.existing.files(folder).iter(), under(target, folder));
            files.map(move |(file, stamp)| (folder.join(file), *stamp))
        };
        let old: Vec<_> = written.iter().filter(|_| writing.existing == Existing::Overwrite).flat_map(old).collect();
        let (output_files, output_bytes) = stage.commit(context, &old)?;
        Ok(Summary { rows, output_files, output_bytes, ..scan.0.input_summary() })
    }

    /// It gives the number of rows, and the partitions' folders.
    pub(super) fn stage_on(
        &self,
        cluster: &dyn Cluster,
        attempts: &Attempts,
        stage: &Stage,
    ) -> Result<(u64, BTreeSet<PathBuf>)> {
        let (plan, mut empty) = (self.plan, HashMap::<_, Vec<_>>::new());
        plan.empty_files.iter().for_each(|file| empty.entry(file.partition).or_default().push(file));
        let work = |units: Vec<Unit>| {
            let partitions: BTreeSet<usize> = units.iter().flat_map(|unit| &unit.partitions).copied().collect();
            let files: BTreeSet<usize> = units.iter().flat_map(|unit| &unit.files).copied().collect();
            let empty = partitions.iter().filter_map(|it| empty.get(it)).flatten().copied();
            let files = files.iter().map(|&index| &*plan.files[index]).chain(empty);
            let rows = plan.portion(&Vec::from_iter(partitions.iter().copied()), files)?;
            Ok(Work::Convert { rows, target: self.target.to_owned() })
        };
        let groups = balanced(self.units()?, cluster.most_tasks(), |unit| self.size_of(unit));
        let work: Vec<Work> = groups.into_iter().map(work).collect::<Result<_>>()?;
        let done = attempts.gather(&plan.context, cluster, work, stage)?;
        Ok((done.iter().map(|it| it.rows).sum(), done.iter().flat_map(Attempt::folders).collect()))
    }
}

impl Context {
    /// Makes one attempt at a task of [`Scan::convert_on`]. Give each attempt a context of its own, for its report.
    pub fn run_conversion(&self, task: &Task, reading: &Reading, writing: &Writing) -> Result<Attempt> {
        let Work::Convert { rows, target } = &task.work else { return Err(of_another_kind()) };
        let write = |stage: &Stage| {
            let scan = self.scan_portion(rows, reading)?;
            let (job, mut attempt) = (TableWrite::new(&scan, target, writing)?, Attempt::default());
            attempt.rows = job.write_all(stage)?.0;
            Ok(attempt)
        };
        task.attempt(self, write).map_err(|error| error.in_file(target.display()))
    }
}
