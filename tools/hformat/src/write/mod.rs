//! Writes a scan's rows as a table: a folder of partitions and buckets, new or existing.

mod elsewhere;
mod existing;
mod fan_out;
mod files;
mod folders;
mod publish;
mod resume;
mod route;
mod shape;
mod spread;
mod units;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat_core::{Error, ErrorKind, Result};

use self::{existing::ExistingTable, files::Files, folders::Folders, route::Router, shape::Shape, units::Unit};
use crate::{
    Cluster, Existing, Scan, Summary, Writing,
    cluster::Attempts,
    commit::{Stage, Transaction, Workspace, already_exists, under},
    layout::table_root,
    scan::Plan,
    storage::{Found, check_places, is_taken, is_url, look},
};

/// A file or partition that a conversion would write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// Where it is.
    pub path: PathBuf,
    /// Whether it exists already.
    pub exists: bool,
    /// The files that would be deleted.
    pub replaced_files: u64,
    /// Their size.
    pub replaced_bytes: u64,
}

/// One conversion into a folder.
pub(crate) struct TableWrite<'a> {
    plan: &'a Arc<Plan>,
    writing: &'a Writing,
    /// The output, resolved.
    target: &'a Path,
    /// The way to it from the table's folder. It is empty unless the output is itself a partition.
    base: &'a Path,
    existing: Arc<ExistingTable>,
    shape: Arc<Shape>,
    folders: Arc<Folders>,
    /// Why the output does not fit the existing table. It does not matter if all of that is replaced.
    misfit: Option<Error>,
}

impl<'a> TableWrite<'a> {
    fn check_target(target: &Path, writing: &Writing) -> Result<()> {
        check_places([target])?;
        match look(target)? {
            Found::File(_) | Found::Special => {
                Err(Error::usage("the output is a folder, and this is not one", "choose another name"))
            }
            Found::Folder if writing.existing == Existing::Refuse && is_taken(target)? => {
                Err(already_exists("choose another name, or pass --append or --overwrite"))
            }
            _ => Ok(()),
        }
    }

    fn new(scan: &'a Scan, target: &'a Path, writing: &'a Writing) -> Result<Self> {
        let (plan, existing) = (&scan.0, ExistingTable::read(target)?);
        let fitted = Shape::new(scan, writing, target, &existing, true)
            .and_then(|shape| existing.check(&plan.context, &shape, writing).map(|()| shape));
        let (shape, misfit) = match fitted {
            Ok(shape) if writing.existing != Existing::Overwrite || !shape.keys.is_empty() => (shape, None),
            Err(error) if writing.existing != Existing::Overwrite => return Err(error),
            fitted => (Shape::new(scan, writing, target, &existing, false)?, fitted.err()),
        };
        let folders = Arc::new(Folders::new(&shape, &existing)?);
        let base = target.strip_prefix(table_root(target)).unwrap_or(Path::new(""));
        Ok(Self { plan, writing, target, base, existing: existing.into(), shape: Arc::new(shape), folders, misfit })
    }

    /// What [`Self::run`] would write and replace.
    pub(crate) fn preview(scan: &Scan, target: &Path, writing: &Writing) -> Result<Vec<Destination>> {
        Self::check_target(target, writing)?;
        let job = TableWrite::new(scan, target, writing)?;
        let mut written = BTreeSet::new();
        for unit in job.units()? {
            let router = Arc::new(Router::new(&job.shape, &job.folders, unit.folder.clone()));
            let mut rows = router.tagged(&job.plan.workers, job.plan, unit.files());
            let has_rows = unit.folder.is_some() && (unit.always || rows.next().transpose()?.is_some());
            if unit.folder.is_none() {
                rows.try_for_each(|rows| rows.map(drop))?;
            }
            written.extend(router.folders().into_iter().filter(|_| has_rows || unit.folder.is_none()));
        }
        job.check_written(&written)?;
        let destination = |folder: &PathBuf| {
            let old = if writing.existing == Existing::Overwrite { job.existing.files(folder) } else { &[] };
            let (path, replaced_bytes) = (under(target, folder), old.iter().map(|(_, stamp)| stamp.size).sum());
            let exists = job.existing.partitions.contains_key(folder);
            Destination { exists, path, replaced_files: old.len() as u64, replaced_bytes }
        };
        Ok(written.iter().map(destination).collect())
    }

    pub(crate) fn run(scan: &Scan, target: &Path, writing: &Writing, cluster: Option<&dyn Cluster>) -> Result<Summary> {
        if is_url(target) {
            return Self::run_in_store(scan, target, writing, cluster);
        }
        Self::check_target(target, writing)?;
        let remedy = "write to a new folder, then point the table at it";
        let workspace = Workspace::lock(&scan.0.context, table_root(target), remedy)?;
        Self::check_target(target, writing)?;
        let job = TableWrite::new(scan, target, writing)?;
        let replaces = writing.existing == Existing::Overwrite && target.exists();
        let swaps_root = replaces && job.shape.keys.is_empty() && target == workspace.root();
        let abandoned = workspace.abandoned()?;
        let mut transaction =
            workspace.begin(swaps_root).map_err(|it| if replaces { workspace.explain(it) } else { it })?;
        let (rows, written) = job.stage(&transaction, &abandoned, cluster).inspect_err(|error| {
            let interrupted = error.kind() == ErrorKind::Io(io::ErrorKind::Interrupted);
            if (interrupted || writing.resume) && resume::has_progress(transaction.scratch()) {
                transaction.keep();
            }
        })?;
        job.check_written(&written)?;
        resume::forget(transaction.scratch())?;
        job.plan_changes(&mut transaction, &written)?;
        let (output_files, output_bytes) = transaction.new_files_and_bytes();
        transaction.commit().map_err(|error| if replaces { workspace.explain(error) } else { error })?;
        Ok(Summary { rows, output_files, output_bytes, ..scan.0.input_summary() })
    }

    /// Writes every file under a hidden name. It gives the number of rows, and the partitions' folders.
    fn stage(
        &self,
        transaction: &Transaction<'_>,
        abandoned: &[PathBuf],
        cluster: Option<&dyn Cluster>,
    ) -> Result<(u64, BTreeSet<PathBuf>)> {
        let (units, mut written) = (self.units()?, BTreeSet::new());
        let (resumable, mut rows, mut left) = (units.len() > 1, 0, Vec::new());
        for unit in units {
            let earlier = if self.writing.resume && resumable { abandoned } else { &[] };
            match self.adopt(&unit, earlier, transaction)? {
                Some(kept) => (rows, _) = (rows + kept, written.insert(unit.folder.unwrap_or_default())),
                None => left.push(unit),
            }
        }
        if self.writing.resume {
            self.plan.context.report.note(format!("partitions kept from the interrupted run: {}", written.len()));
        }
        abandoned.iter().try_for_each(|folder| resume::forget(folder))?;
        Workspace::remove(abandoned)?;
        let stage = Stage::of(transaction, self.base);
        let record = |unit: &Unit, rows| if resumable { self.record(unit, rows, transaction) } else { Ok(()) };
        let (more, folders) = match cluster {
            Some(cluster) => self.stage_on(cluster, &Attempts::beside(&stage)?, &stage)?,
            None => self.write_units(left, !resumable, &stage, &record)?,
        };
        Ok((rows + more, written.into_iter().chain(folders).collect()))
    }

    fn size_of(&self, unit: &Unit) -> u64 {
        unit.files.iter().map(|&it| self.plan.files[it].size).sum()
    }

    /// `finished` is told of each unit that has made files, with its rows.
    fn write_units(
        &self,
        units: Vec<Unit>,
        alone: bool,
        stage: &Stage,
        finished: &(dyn Fn(&Unit, u64) -> Result<()> + Sync),
    ) -> Result<(u64, BTreeSet<PathBuf>)> {
        let sizes: Vec<u64> = units.iter().map(|unit| self.size_of(unit)).collect();
        self.plan.context.progress.expect(sizes.iter().sum());
        let staged = self.plan.workers.drive(units, sizes.into_iter().max().unwrap_or(0), |workers, unit| {
            let files = Arc::new(Files::new(self, stage, unit.folder.clone(), alone));
            let rows = workers.pipeline(|| files.write(workers, self.plan, &unit))?;
            if !files.folders().is_empty() {
                finished(&unit, rows)?;
            }
            Ok((rows, files.folders()))
        })?;
        self.plan.context.progress.check()?;
        Ok((staged.iter().map(|(rows, _)| rows).sum(), staged.into_iter().flat_map(|(_, folders)| folders).collect()))
    }

    /// Writes all its units, and marks none for resuming.
    fn write_all(&self, stage: &Stage) -> Result<(u64, BTreeSet<PathBuf>)> {
        let units = self.units()?;
        let alone = units.len() <= 1;
        self.write_units(units, alone, stage, &|_, _| Ok(()))
    }
}
