//! One concatenation: in place or into a new folder, here or on a cluster.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use hformat_core::{Error, Result};
use hformat_table::{TableDef, managed};
use serde::{Deserialize, Serialize};

use super::{Concatenated, Concatenation, Selected, candidate::Examiner, partition::PartitionJob};
use crate::{
    Attempt, Cluster, Context,
    cluster::{Attempts, Work, balanced},
    commit::{
        Stage, Stamp, Transaction, Workspace, already_exists, disk, has_unfinished_job, resolve_output, settle_table,
        under,
    },
    layout::table_root,
    pipeline::Workers,
    storage::{Found, accepted, check_places, is_taken, is_url, look, missing, real},
};

const USE_OUTPUT: &str = "pass --output to write the merged table to a new folder";

/// A partition whose new files are staged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Merged {
    pub(super) report: Concatenated,
    /// The old files that they replace in place, as paths from the partition.
    pub(super) replaced: Vec<(PathBuf, Stamp)>,
}

impl Merged {
    /// `base` is the way from the table's folder to the one that was named.
    pub(super) fn plan_swap(self, transaction: &mut Transaction<'_>, base: &Path) -> Result<Concatenated> {
        if !self.replaced.is_empty() {
            transaction.swap(&under(base, &self.report.partition), self.replaced)?;
        }
        Ok(self.report)
    }
}

/// What all the partitions of one run share.
pub(super) struct Run<'a> {
    pub context: &'a Context,
    pub options: &'a Concatenation,
    pub table: TableDef,
    pub examiner: Arc<Examiner>,
    pub started: SystemTime,
    /// The folder that was named, resolved.
    folder: PathBuf,
    workers: Workers,
}

impl<'a> Run<'a> {
    pub(super) fn new(context: &'a Context, folder: PathBuf, options: &'a Concatenation) -> Result<Self> {
        let mut table = options.table.clone().unwrap_or_default();
        table.properties.extend(options.properties.iter());
        managed::check_definition(&table)?;
        let output = options.output.as_deref().map(accepted).transpose()?;
        let is_local = !is_url(&folder) && !output.is_some_and(|it| is_url(&it));
        let (examiner, workers) = (Examiner::new(context, &table, is_local)?.into(), Workers::start(context)?);
        Ok(Self { context, options, examiner, table, started: SystemTime::now(), folder, workers })
    }

    pub(super) fn start(
        context: &Context,
        table: &Path,
        options: &Concatenation,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Vec<Concatenated>> {
        let run = || Run::new(context, real(&accepted(table)?)?, options)?.run(cluster);
        run().map_err(|error| error.in_file(table.display()))
    }

    fn each<R: Send>(
        &self,
        selected: Vec<Selected>,
        work: impl Fn(PartitionJob<'_>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.context.progress.expect(selected.iter().map(Selected::size).sum());
        let largest = selected.iter().map(Selected::size).max().unwrap_or(0);
        self.workers.drive(selected, largest, |workers, it| work(PartitionJob::new(self, workers, &self.folder, it)?))
    }

    pub(super) fn attempt(&self, selected: Vec<Selected>, stage: &Stage) -> Result<Attempt> {
        let mut attempt = Attempt::default();
        attempt.merged = self.each(selected, |job| match self.options.output {
            Some(_) => job.merge_into(stage).map(|report| Merged { report, replaced: Vec::new() }),
            None => job.merge_beside(stage),
        })?;
        Ok(attempt)
    }

    fn stage_on(
        &self,
        cluster: &dyn Cluster,
        selected: Vec<Selected>,
        attempts: &Attempts,
        stage: &Stage,
    ) -> Result<Vec<Merged>> {
        let work = |partitions| Work::Concatenate { table: self.folder.clone(), partitions };
        let work = balanced(selected, cluster.most_tasks(), Selected::size).into_iter().map(work);
        let done = attempts.gather(self.context, cluster, work, stage)?;
        let mut merged = Vec::from_iter(done.into_iter().flat_map(|attempt| attempt.merged));
        merged.sort_by(|a, b| a.report.partition.cmp(&b.report.partition));
        Ok(merged)
    }

    fn run(&self, cluster: Option<&dyn Cluster>) -> Result<Vec<Concatenated>> {
        let (folder, root) = (&self.folder, table_root(&self.folder));
        match look(folder)? {
            Found::Folder => check_places([&**folder])?,
            Found::Nothing => return Err(missing(folder)),
            _ => return Err(Error::usage("it is not a folder", "name a table's folder, or join files with convert")),
        }
        let output =
            self.options.output.as_ref().map(|it| resolve_output(it, std::slice::from_ref(folder))).transpose()?;
        if let Some(output) = &output {
            if !self.options.dry_run {
                settle_table(self.context, table_root(output))?;
            }
            if is_taken(output)? {
                return Err(already_exists("choose another name").in_file(output.display()));
            }
            check_places([&**output])?;
        }
        if self.options.dry_run {
            if has_unfinished_job(root) {
                self.context.report.note("a job is changing this table, or died: a real run would settle that first");
            }
            return self.each(self.select(folder)?, |job| job.estimate());
        }
        let workspace = (!is_url(root)).then(|| Workspace::lock(self.context, root, USE_OUTPUT)).transpose()?;
        workspace.iter().try_for_each(|workspace| Workspace::remove(&workspace.abandoned()?))?;
        match (output, &workspace) {
            (Some(output), _) => self.merge_into(&output, cluster),
            (None, Some(workspace)) => self.merge_in_place(workspace, cluster),
            (None, None) => Err(Error::usage("a store cannot swap a folder in one step", USE_OUTPUT)),
        }
    }

    fn merge_in_place(&self, workspace: &Workspace, cluster: Option<&dyn Cluster>) -> Result<Vec<Concatenated>> {
        let base = self.folder.strip_prefix(workspace.root()).unwrap_or(&self.folder);
        let (selected, explain) = (self.select(&self.folder)?, |error| workspace.explain(error));
        let Some(cluster) = cluster else {
            return self.each(selected, |job| job.merge_in_place(workspace, base).map_err(explain));
        };
        let swaps_root = selected.iter().any(|it| under(&self.folder, &it.path) == workspace.root());
        let mut transaction = workspace.begin(swaps_root).map_err(explain)?;
        let stage = Stage::of(&transaction, base);
        let merged = self.stage_on(cluster, selected, &Attempts::beside(&stage)?, &stage)?;
        let reports = merged.into_iter().map(|it| it.plan_swap(&mut transaction, base)).collect::<Result<_>>();
        reports.and_then(|reports| transaction.commit().map(|()| reports)).map_err(explain)
    }

    fn merge_into(&self, output: &Path, cluster: Option<&dyn Cluster>) -> Result<Vec<Concatenated>> {
        let selected = self.select(&self.folder)?;
        let fill = |stage: &Stage| match cluster {
            Some(cluster) => {
                let attempts = Attempts::beside(stage)?;
                let merged = self.stage_on(cluster, selected, &attempts, stage)?;
                Ok((merged.into_iter().map(|it| it.report).collect(), Some(attempts)))
            }
            None => self.each(selected, |job| job.merge_into(stage)).map(|reports| (reports, None)),
        };
        if is_url(output) {
            let stage = Stage::at(output, table_root(output))?;
            let (reports, _attempts) = fill(&stage)?;
            return stage.commit(self.context, &[]).map(|_| reports);
        }
        let workspace = Workspace::lock(self.context, table_root(output), "choose another folder")?;
        Workspace::remove(&workspace.abandoned()?)?;
        let (mut transaction, base) =
            (workspace.begin(false)?, output.strip_prefix(workspace.root()).unwrap_or(output));
        let stage = Stage::of(&transaction, base);
        let (reports, _): (Vec<Concatenated>, _) = fill(&stage)?;
        disk::make_folders(&stage.folder)?;
        reports.iter().try_for_each(|it| disk::make_folders(&under(&stage.folder, &it.partition)))?;
        let missing = base.ancestors().take_while(|it| !under(workspace.root(), it).exists()).last();
        transaction.add(missing.unwrap_or(base))?;
        transaction.commit().map(|()| reports)
    }
}
