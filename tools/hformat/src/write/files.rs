//! Writes one unit's staged files.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hformat_core::{Output, Result, WriteOptions};
use hformat_table::{SortKey, names::file_name};

use super::{
    TableWrite,
    existing::ExistingTable,
    fan_out::fan_out,
    route::{LANE, Router},
    shape::Shape,
    spread::{count_first_lanes, spread},
    units::Unit,
};
use crate::{
    Existing,
    commit::Stage,
    pipeline::{Workers, encode},
    scan::Plan,
    sort::Sorter,
};

/// The stripes of all open files together, unless a memory budget was given. The output must not depend on threads.
const STRIPE_MEMORY: u64 = 160 << 20;
const STRIPE_PROPERTIES: [(&str, &str); 2] = [("orc", "orc.stripe.size"), ("parquet", "parquet.block.size")];
const USUAL_STRIPE: u64 = 64 << 20;
/// Rather than write smaller stripes than these, rows are sorted. Files that will be small anyway need less.
const SMALLEST_STRIPE: u64 = 12 << 20;
const SMALLEST_STRIPE_OF_SMALL_FILES: u64 = 3 << 20;
const SMALL_INPUT: u64 = 1 << 30;
const MOST_OPEN: u64 = 100;
/// The same for each of several units that are written at once.
const MOST_OPEN_IN_COMPANY: u64 = 12;

pub(super) struct Files {
    shape: Arc<Shape>,
    router: Arc<Router>,
    stage: Stage,
    existing: Arc<ExistingTable>,
    /// Whether this is the job's only unit.
    alone: bool,
    appending: bool,
    /// How many files each bucket of each folder has.
    made: Mutex<BTreeMap<PathBuf, BTreeMap<u32, u64>>>,
}

impl Files {
    pub(super) fn new(job: &TableWrite<'_>, stage: &Stage, fixed: Option<PathBuf>, alone: bool) -> Self {
        Self {
            alone,
            shape: job.shape.clone(),
            router: Arc::new(Router::new(&job.shape, &job.folders, fixed)),
            stage: stage.clone(),
            existing: job.existing.clone(),
            appending: job.writing.existing == Existing::Append,
            made: Mutex::default(),
        }
    }

    fn made(&self) -> MutexGuard<'_, BTreeMap<PathBuf, BTreeMap<u32, u64>>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The partitions that have files.
    pub(super) fn folders(&self) -> BTreeSet<PathBuf> {
        self.made().keys().cloned().collect()
    }

    fn create(&self, folder: &Path, bucket: u32, options: &WriteOptions) -> Result<Output> {
        let count =
            *self.made().entry(folder.to_owned()).or_default().entry(bucket).and_modify(|it| *it += 1).or_insert(1);
        // In a store, new files appear beside the old ones even if they replace them.
        let beside_old = self.appending || self.stage.uploads.is_some();
        let first = if beside_old { self.existing.next_copy(folder) } else { 0 };
        let name = file_name(bucket, first + count - 1, &self.shape.format.name_suffix(options));
        let sink = self.stage.create(&folder.join(name))?;
        self.shape.format.create(sink, &self.shape.columns, options)
    }

    /// How many files may be open at once, and the options that keep their stripes within the memory.
    fn share_memory(&self, plan: &Plan, lanes: usize, input_bytes: u64) -> (usize, WriteOptions) {
        let (mut options, memory) =
            (self.shape.options.clone(), plan.context.memory.map_or(STRIPE_MEMORY, |it| it as u64 / 3));
        let memory = if self.alone { memory } else { memory / 2 };
        let property = STRIPE_PROPERTIES.iter().find(|(format, _)| *format == self.shape.format.name());
        let declared = property.and_then(|(_, key)| options.stripe_size.or(options.properties.parsed(key).ok()?));
        let smallest = if input_bytes <= SMALL_INPUT { SMALLEST_STRIPE_OF_SMALL_FILES } else { SMALLEST_STRIPE };
        let most = (memory / declared.unwrap_or(smallest).max(smallest)).min(if self.alone {
            MOST_OPEN
        } else {
            MOST_OPEN_IN_COMPANY
        }) as usize;
        if lanes > most || !self.shape.sort_by.is_empty() {
            return (0, options);
        }
        // There is room for a few lanes that come later.
        let open = (lanes + lanes / 4 + 2).min(most);
        if property.is_some() && declared.is_none() {
            options.stripe_size = Some((memory / open.max(1) as u64).min(USUAL_STRIPE));
        }
        (open, options)
    }

    fn write_lanes(self: &Arc<Self>, workers: &Workers, plan: &Arc<Plan>, files: Arc<[usize]>) -> Result<u64> {
        let input_bytes = files.iter().map(|&index| plan.files[index].size).sum();
        let (lanes, tagged) = count_first_lanes(self.router.tagged(workers, plan, files))?;
        let (most_open, options) = self.share_memory(plan, lanes, input_bytes);
        let keys = [&[SortKey { column: LANE.to_owned(), descending: false }], &self.shape.sort_by[..]].concat();
        let sorter = Sorter::new(workers, &self.router.tagged_schema, &keys, self.stage.scratch.clone())?;
        let files = self.clone();
        fan_out(workers, spread(workers, tagged, most_open, sorter), move |lane| {
            let (folder, bucket) = files.router.place_of(lane);
            files.create(&folder, bucket, &options)
        })
    }

    /// Writes rows that all go to one file, which is made only if there are any.
    fn write_one(
        &self,
        workers: &Workers,
        plan: &Arc<Plan>,
        files: Arc<[usize]>,
        folder: &Path,
        bucket: u32,
    ) -> Result<u64> {
        let (shape, stored) = (self.shape.clone(), (0..self.shape.columns.len()).collect::<Vec<_>>());
        let mut rows = plan.map_files(workers, files, move |batch| Ok(shape.adapt(&batch)?.project(&stored)?));
        if !self.shape.sort_by.is_empty() {
            rows = Sorter::new(workers, &self.shape.columns, &self.shape.sort_by, self.stage.scratch.clone())?
                .sorted(rows);
        }
        let Some(first) = rows.next().transpose()? else { return Ok(0) };
        let output = self.create(folder, bucket, &self.shape.options)?;
        encode(workers, Box::new(std::iter::once(Ok(first)).chain(rows)), output)
    }

    /// Writes the unit, and gives the number of its rows.
    pub(super) fn write(self: &Arc<Self>, workers: &Workers, plan: &Arc<Plan>, unit: &Unit) -> Result<u64> {
        let rows = match (&unit.folder, &unit.named) {
            (Some(folder), Some(named)) => {
                let write = |(bucket, file): &(u32, Option<usize>)| {
                    self.write_one(workers, plan, file.iter().copied().collect(), folder, *bucket)
                };
                named.iter().map(write).sum::<Result<u64>>()?
            }
            (Some(folder), None) if self.shape.bucketing.is_none() => {
                self.write_one(workers, plan, unit.files(), folder, 0)?
            }
            _ => self.write_lanes(workers, plan, unit.files())?,
        };
        // Older readers find a bucket by its file's position, so one with no rows needs a file too.
        let buckets: Vec<u32> = match &unit.named {
            Some(named) => named.iter().map(|(bucket, _)| *bucket).collect(),
            None => (0..self.shape.bucket_count()).collect(),
        };
        let is_new = |folder: &PathBuf| !self.appending || !self.existing.partitions.contains_key(folder);
        for folder in self.folders().into_iter().chain(unit.folder.clone().filter(|_| unit.always)).filter(is_new) {
            for &bucket in &buckets {
                plan.context.progress.check()?;
                if !self.made().get(&folder).is_some_and(|made| made.contains_key(&bucket)) {
                    self.create(&folder, bucket, &self.shape.options)?.writer.finish()?;
                }
            }
        }
        Ok(rows)
    }
}
