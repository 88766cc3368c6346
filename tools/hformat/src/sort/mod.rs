//! A stable sort of any number of rows within the memory budget.
//!
//! Runs are sorted in parallel, and spilled to unnamed files once they outgrow their share of memory. One thread then
//! merges their keys, and the workers gather the rows that it picks.

mod keys;
mod merge;
mod run;

use std::{iter, path::PathBuf, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{Result, Schema};
use hformat_table::SortKey;

use self::{keys::Keys, merge::merge, run::Run};
use crate::pipeline::{Job, Origin, Rows, Stream, Workers, batch_weight};

/// The most runs that are merged at once. Each holds a batch and its keys.
const FAN_IN: usize = 100;

/// Sorts rows of one schema. NULLs come first, or last if descending, as in Hive.
#[derive(Clone)]
pub(crate) struct Sorter {
    workers: Workers,
    keys: Arc<Keys>,
    /// The folder for spilled runs.
    scratch: PathBuf,
}

impl Sorter {
    pub(crate) fn new(workers: &Workers, schema: &Schema, keys: &[SortKey], scratch: PathBuf) -> Result<Self> {
        Ok(Self { workers: workers.clone(), keys: Arc::new(Keys::new(schema, keys)?), scratch })
    }

    /// The rows in order. Nothing is read until the first are asked for.
    pub(crate) fn sorted(self, rows: Stream<Rows>) -> Stream<Rows> {
        let merged = iter::once_with(move || match self.runs(rows) {
            Ok(runs) => merge(&self.workers, self.keys, runs),
            Err(error) => Box::new(iter::once(Err(error))),
        });
        Box::new(merged.flatten().map(|batch| Ok(Rows { batch: batch?, origin: Origin::default() })))
    }

    /// Jobs that each sort the next part of the input.
    fn jobs(self, mut rows: Stream<Rows>) -> impl Iterator<Item = Result<Job<Run>>> + Send {
        // A run needs twice its size while it is sorted, and each thread may be sorting one.
        let run_weight = self.workers.memory() / (4 * self.workers.threads() + 8);
        let mut total = 0;
        iter::from_fn(move || {
            let (mut batches, mut weight): (Vec<RecordBatch>, _) = (Vec::new(), 0);
            while weight <= run_weight
                && let Some(next) = rows.next()
            {
                match next {
                    Ok(Rows { batch, .. }) => {
                        weight += batch_weight(&batch) + batch.num_rows() * keys::OVERHEAD;
                        batches.push(batch);
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            total += weight;
            let (keys, spill) = (self.keys.clone(), (total > self.workers.memory() / 8).then(|| self.scratch.clone()));
            (!batches.is_empty()).then(|| Ok(Job::single(weight, move || Run::sort(&keys, batches, spill.as_deref()))))
        })
    }

    /// Sorted runs in the input's order, few enough to merge at once.
    fn runs(&self, rows: Stream<Rows>) -> Result<Vec<Run>> {
        // Each run with the number of merges behind it. Merging only equals keeps the work at n log n.
        let mut runs: Vec<(u32, Run)> = Vec::new();
        for run in self.workers.ordered(4, Box::new(self.clone().jobs(rows))) {
            runs.push((0, run?));
            while let Some(start) =
                runs.len().checked_sub(FAN_IN).filter(|&start| runs[start].0 == runs[runs.len() - 1].0)
            {
                let level = runs[start].0 + 1;
                let merged = merge(&self.workers, self.keys.clone(), runs.drain(start..).map(|(_, run)| run).collect());
                runs.push((level, Run::spill(merged, &self.scratch)?));
            }
        }
        Ok(runs.into_iter().map(|(_, run)| run).collect())
    }
}
