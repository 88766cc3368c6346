//! Turns a plan's files into jobs, and their results into streams of rows.

use std::{
    iter,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use arrow_array::RecordBatch;
use hformat_core::{Error, Result, Split};

use super::{
    Plan,
    file::{FileScan, Taker},
};
use crate::pipeline::{Job, Origin, Rows, Stream, Workers, batch_weight, guarded};

/// A file below this size is not worth splitting: it is opened on a worker, along with its small neighbours.
const SMALL_FILE: u64 = 512 << 10;
const SMALL_FILES_PER_JOB: usize = 64;
/// So many files of a store are asked for before their turn.
const FETCHED_AHEAD: usize = 16;

type Transform = Arc<dyn Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync>;

/// One batch of a file, or the failure to make it.
struct Decoded {
    file: usize,
    /// How many of the file's rows it came from, unless some were skipped.
    rows_read: Option<u64>,
    batch: Result<RecordBatch>,
}

type Items = Stream<(Decoded, usize)>;

fn failure(file: usize, error: Error) -> Items {
    Box::new(iter::once(Ok((Decoded { file, rows_read: Some(0), batch: Err(error) }, 0))))
}

/// What every job of one stream shares.
#[derive(Clone)]
struct Decoder {
    plan: Arc<Plan>,
    /// The indexes of the files to read. A `file` below is an index into these.
    files: Arc<[usize]>,
    transform: Transform,
    taker: Taker,
}

impl Decoder {
    fn decode(&self, file: usize, scan: Arc<FileScan>, split: Split) -> Items {
        let Self { plan, transform, taker, .. } = self.clone();
        let (mut batches, mut stored_bytes) = (split.batches, split.stored_bytes);
        Box::new(iter::from_fn(move || {
            let batch = guarded(|| batches.next().transpose()).transpose();
            plan.context.progress.advance(std::mem::take(&mut stored_bytes));
            let batch = batch?;
            let rows_read = (!scan.may_skip()).then(|| batch.as_ref().map_or(0, |batch| batch.num_rows() as u64));
            let filtered = |error: Error| if plan.drops_rows() { error.without_row() } else { error };
            let batch = batch.and_then(|batch| transform(scan.finish(&plan, &batch, taker)?).map_err(filtered));
            let weight = batch.as_ref().map_or(0, batch_weight);
            Some(Ok((Decoded { file, rows_read, batch }, weight)))
        }))
    }

    /// The items of each split of a file. Nothing is opened until the first is asked for.
    fn splits(self, file: usize) -> impl Iterator<Item = Items> + Send {
        let opened = iter::once_with(move || {
            let mut scan = self.plan.scan_file(self.files[file])?;
            let (splits, scan) = (scan.splits(&self.plan, self.files[file], self.taker)?, Arc::new(scan));
            Ok(splits
                .map(move |split| split.map_or_else(|it| failure(file, it), |it| self.decode(file, scan.clone(), it))))
        });
        opened.flat_map(move |opened| -> Box<dyn Iterator<Item = Items> + Send> {
            match opened {
                Ok(splits) => Box::new(splits),
                Err(error) => Box::new(iter::once(failure(file, error))),
            }
        })
    }

    fn jobs(self, files: Range<usize>) -> Stream<Job<Decoded>> {
        let job = |items| Ok(Job { weight: 0, items });
        let ahead = &self.files[files.start..self.files.len().min(files.end + FETCHED_AHEAD)];
        ahead.iter().for_each(|&file| self.plan.prefetch(file));
        if self.plan.files[self.files[files.start]].size >= SMALL_FILE {
            return Box::new(self.splits(files.start).map(job));
        }
        Box::new(iter::once_with(move || {
            job(Box::new(files.flat_map(move |file| self.clone().splits(file).flatten())))
        }))
    }
}

impl Plan {
    /// The files in runs: one large file, or some small ones.
    fn runs(&self, files: &[usize]) -> Vec<Range<usize>> {
        let (mut runs, mut bytes): (Vec<Range<usize>>, u64) = (Vec::new(), 0);
        for (index, file) in files.iter().map(|&file| &self.files[file]).enumerate() {
            bytes += file.size;
            match runs.last_mut().filter(|run| bytes < SMALL_FILE && run.len() < SMALL_FILES_PER_JOB) {
                Some(run) => run.end += 1,
                None => {
                    bytes = file.size;
                    runs.push(index..index + 1);
                }
            }
        }
        runs
    }

    fn jobs(self: &Arc<Self>, files: Arc<[usize]>, transform: Transform, taker: Taker) -> Stream<Job<Decoded>> {
        let (runs, decoder) = (self.runs(&files), Decoder { plan: self.clone(), files, transform, taker });
        Box::new(runs.into_iter().flat_map(move |files| decoder.clone().jobs(files)))
    }

    /// Streams that take the jobs of some files from one queue, and run them on the threads that ask for rows.
    pub(super) fn shares(self: &Arc<Self>, files: Arc<[usize]>, count: usize) -> Vec<Stream<Rows>> {
        self.context.progress.expect(files.iter().map(|&file| self.files[file].size).sum());
        let queue = Arc::new(Mutex::new(self.jobs(files.clone(), Arc::new(Ok), Taker::Engine)));
        let share = |_| -> Stream<Rows> {
            let (plan, files, queue) = (self.clone(), files.clone(), queue.clone());
            let next = move || guarded(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next().transpose());
            let mut items: Items = Box::new(iter::empty());
            let mut advance = move || loop {
                if let Some((Decoded { file, batch, .. }, _)) = guarded(|| items.next().transpose())? {
                    let file = &plan.files[files[file]];
                    file.check_unchanged().and(plan.context.progress.check())?;
                    let origin = Origin { file: Some(file.name.clone()), row: None };
                    return Ok(Some(Rows { batch: batch.map_err(|error| origin.locate(error))?, origin }));
                }
                let Some(job) = next()? else { return Ok(None) };
                items = job.items;
            };
            Box::new(iter::from_fn(move || advance().transpose()))
        };
        (0..count).map(share).collect()
    }

    /// The scan's rows in order.
    pub(crate) fn rows(self: &Arc<Self>) -> Stream<Rows> {
        self.map_rows(Ok)
    }

    /// The scan's rows in order, after `transform` has run on each batch on its worker. It must keep their number.
    pub(crate) fn map_rows(
        self: &Arc<Self>,
        transform: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Stream<Rows> {
        self.context.progress.expect(self.input_summary().input_bytes);
        self.map_files(&self.workers, (0..self.files.len()).collect(), transform)
    }

    /// The same for some of the files. The caller tells the progress what to expect.
    pub(crate) fn map_files(
        self: &Arc<Self>,
        workers: &Workers,
        files: Arc<[usize]>,
        transform: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Stream<Rows> {
        let decoded = workers.ordered(8, self.jobs(files.clone(), Arc::new(transform), Taker::Pipeline));
        Box::new(Locator {
            plan: self.clone(),
            files,
            decoded: Some(decoded),
            file: 0,
            row: Some(0),
            left: self.reading.limit,
        })
    }
}

/// Counts each file's rows as they pass, to say where a batch or a failure lies.
struct Locator {
    plan: Arc<Plan>,
    files: Arc<[usize]>,
    decoded: Option<Stream<Decoded>>,
    file: usize,
    row: Option<u64>,
    left: Option<u64>,
}

impl Locator {
    fn leave_files_before(&mut self, file: usize) -> Result<()> {
        self.files[self.file..file].iter().try_for_each(|&file| self.plan.files[file].check_unchanged())?;
        if file > self.file {
            (self.file, self.row) = (file, Some(0));
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<Option<Rows>> {
        let Some(stream) = self.decoded.as_mut().filter(|_| self.left != Some(0)) else { return Ok(None) };
        let Some(Decoded { file, rows_read, batch }) = stream.next().transpose()? else {
            return self.leave_files_before(self.files.len()).map(|()| None);
        };
        self.leave_files_before(file)?;
        let file = self.files[file];
        let cancelled = self.plan.context.progress.check();
        if batch.is_err() || cancelled.is_err() {
            self.plan.files[file].check_unchanged()?;
        }
        cancelled?;
        let mut origin = Origin { file: Some(self.plan.files[file].name.clone()), row: rows_read.and(self.row) };
        self.row = self.row.zip(rows_read).map(|(first, rows)| first + rows);
        let mut batch = batch.map_err(|error| origin.locate(error))?;
        origin.row = origin.row.filter(|_| !self.plan.drops_rows());
        if let Some(left) = &mut self.left {
            batch = batch.slice(0, (batch.num_rows() as u64).min(*left) as usize);
            *left -= batch.num_rows() as u64;
        }
        Ok(Some(Rows { batch, origin }))
    }
}

impl Iterator for Locator {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Result<Rows>> {
        loop {
            match self.advance().transpose() {
                Some(Ok(rows)) if rows.len() == 0 => {}
                Some(Ok(rows)) => return Some(Ok(rows)),
                last => {
                    self.decoded = None;
                    return last;
                }
            }
        }
    }
}
