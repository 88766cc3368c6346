//! A stable sort of any number of rows within the memory budget.
//!
//! Runs are sorted in parallel, and spilled to unnamed files once they outgrow their share of memory. Their merge is
//! then cut into ranges of keys, which are sorted in parallel by the same code.

mod gather;
mod keys;
mod merge;
mod order;
mod run;

use std::{
    iter,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use arrow_array::{BinaryArray, RecordBatch};
use hformat_core::{Result, Schema, column::BytesColumn};
use hformat_table::SortKey;

use self::{
    gather::{Form, Picks},
    keys::Keys,
    merge::{Merger, Share},
    run::{Block, Run},
};
use crate::pipeline::{Job, Origin, Rows, Stream, Workers, batch_weight};

/// The most runs that are merged at once.
const FAN_IN: usize = 100;
/// A run's columns are reordered one at a time, and each should fit the cache.
const RUN_WEIGHT: usize = 20 << 20;
/// The sizes of a merge's shares and of a run's segments, and what they need for each column of a wide table.
const SHARE_WEIGHT: [usize; 2] = [4 << 20, 8 << 10];
const SEGMENT_WEIGHT: [usize; 2] = [8 << 10, 32];

/// Sorts rows of one schema. NULLs come first, or last if descending, as in Hive.
#[derive(Clone)]
pub(crate) struct Sorter {
    workers: Workers,
    schema: Schema,
    keys: Arc<Keys>,
    /// The folder for spilled runs.
    scratch: PathBuf,
}

/// A share's rows in order, the keys of all that it had, and which of those are its rows'.
struct Sorted {
    rows: RecordBatch,
    keys: BinaryArray,
    order: Vec<u32>,
}

impl Sorter {
    pub(crate) fn new(workers: &Workers, schema: &Schema, keys: &[SortKey], scratch: PathBuf) -> Result<Self> {
        Ok(Self { workers: workers.clone(), schema: schema.clone(), keys: Arc::new(Keys::new(schema, keys)?), scratch })
    }

    /// The rows in order. Nothing is read until the first are asked for.
    pub(crate) fn sorted(self, rows: Stream<Rows>) -> Stream<Rows> {
        let merged = iter::once_with(move || {
            let finish = |sorter: &Self, share| Ok(sorter.sort(share, Form::Usual)?.rows);
            let merged = self.runs(rows).and_then(|runs| self.merge(runs, finish));
            merged.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
        });
        Box::new(merged.flatten().map(|batch| Ok(Rows { batch: batch?, origin: Origin::default() })))
    }

    /// A size for this schema, but no more than one `part`th of the memory.
    fn size(&self, [least, per_column]: [usize; 2], part: usize) -> usize {
        least.max(per_column * self.schema.len()).min(RUN_WEIGHT).min(self.workers.memory() / part).max(1)
    }

    fn sort(&self, Share { slices, after, through, .. }: Share, form: Form) -> Result<Sorted> {
        let parts = Vec::from_iter(slices.iter().map(|(batch, rows)| batch.slice(rows.start, rows.len())));
        let keys = self.keys.of(&parts)?;
        let mut order = order::order(&BytesColumn::of(&keys));
        let past =
            |bound: Option<u32>| bound.and_then(|bound| order.iter().position(|&row| row == bound)).map(|at| at + 1);
        let (start, end) = (past(after).unwrap_or(0), past(through).unwrap_or(order.len()));
        order.truncate(end);
        order.drain(..start);
        let rows = Picks::new(&parts, order.clone()).batch(&self.schema, 0.., form)?;
        Ok(Sorted { rows, keys, order })
    }

    fn block(&self, share: Share) -> Result<Block> {
        let Sorted { rows, keys, order } = self.sort(share, Form::Packed)?;
        Block::new(rows, |row| keys.value(order[row] as usize), self.size(SEGMENT_WEIGHT, 1024))
    }

    fn merge<T: Send + 'static>(&self, runs: Vec<Run>, finish: fn(&Self, Share) -> Result<T>) -> Result<Stream<T>> {
        let (mut merger, sorter) = (Merger::new(runs, self.size(SHARE_WEIGHT, 16))?, Arc::new(self.clone()));
        let jobs = iter::from_fn(move || merger.next_share().transpose()).map(move |share| {
            let (share, sorter) = (share?, sorter.clone());
            Ok(Job::single(2 * share.weight, move || finish(&sorter, share)))
        });
        Ok(self.workers.ordered(8, Box::new(jobs)))
    }

    /// Jobs that each sort the next part of the input.
    fn jobs(self, mut rows: Stream<Rows>) -> impl Iterator<Item = Result<Job<Run>>> + Send {
        // A run needs twice its size while it is sorted, and each thread may be sorting one.
        let run_weight = RUN_WEIGHT.min(self.workers.memory() / (4 * self.workers.threads() + 8));
        let (sorter, packed) = (Arc::new(self), Arc::new(AtomicUsize::new(0)));
        iter::from_fn(move || {
            let mut share = Share { slices: Vec::new(), after: None, through: None, weight: 0 };
            while share.weight <= run_weight
                && let Some(next) = rows.next()
            {
                match next {
                    Ok(Rows { batch, .. }) => {
                        let count = batch.num_rows();
                        share.weight += batch_weight(&batch) + count * keys::OVERHEAD;
                        share.slices.push((batch.into(), 0..count));
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            let (sorter, packed, weight, is_empty) =
                (sorter.clone(), packed.clone(), share.weight, share.slices.is_empty());
            let sort = move || {
                let block = sorter.block(share)?;
                let fits =
                    packed.fetch_add(block.memory(), Ordering::Relaxed) + block.memory() <= sorter.workers.memory() / 6;
                let blocks = iter::once(Ok(block));
                if fits { Ok(Run(Box::new(blocks))) } else { Run::spill(blocks, &sorter.scratch) }
            };
            (!is_empty).then(|| Ok(Job::single(weight, sort)))
        })
    }

    /// Sorted runs in the input's order, few enough to merge at once.
    fn runs(&self, rows: Stream<Rows>) -> Result<Vec<Run>> {
        // Each run with the number of merges behind it. Merging only equals keeps the work at n log n.
        let mut runs: Vec<(u32, Run)> = Vec::new();
        let rows = rows.filter(|rows| !rows.as_ref().is_ok_and(|rows| rows.len() == 0));
        for run in self.workers.ordered(4, Box::new(self.clone().jobs(Box::new(rows)))) {
            runs.push((0, run?));
            while let Some(start) =
                runs.len().checked_sub(FAN_IN).filter(|&start| runs[start].0 == runs[runs.len() - 1].0)
            {
                let level = runs[start].0 + 1;
                let merged = self.merge(runs.drain(start..).map(|(_, run)| run).collect(), Self::block)?;
                runs.push((level, Run::spill(merged, &self.scratch)?));
            }
        }
        Ok(runs.into_iter().map(|(_, run)| run).collect())
    }
}
