//! Runs several pipelines at once, such as one for each partition, on the same workers.

use std::{
    sync::{Mutex, PoisonError},
    thread,
};

use hformat_core::Result;

use super::{STACK_SIZE, Workers, guarded};

/// What a pipeline that fills a stripe needs, and about how much more than its stored input a smaller one needs.
const PIPELINE_MEMORY: u64 = 256 << 20;
const EXPANSION: u64 = 8;
/// Each holds a few files open.
const MOST_DRIVERS: usize = 16;

impl Workers {
    /// Runs a driver's pipeline. One that keeps to one thread runs wholly on a worker, and hands nothing over.
    pub(crate) fn pipeline<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.serial { self.run(work) } else { guarded(work) }
    }

    /// Runs `drive` on each item, each with a share of the memory. `largest` is the most stored bytes that one reads.
    ///
    /// A driver waits for workers and for the disk, so it is no worker itself. The first error stops the rest.
    pub(crate) fn drive<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        largest: u64,
        drive: impl Fn(&Self, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let fitting = self.memory as u64 / (largest * EXPANSION).clamp(1, PIPELINE_MEMORY);
        let serial = largest * EXPANSION <= PIPELINE_MEMORY && items.len() >= 4 * self.threads();
        let count = (if serial { 2 * self.threads() } else { 2 * self.threads() - 1 })
            .min(fitting as usize)
            .min(items.len())
            .clamp(1, MOST_DRIVERS);
        let share =
            Self { pool: self.pool.clone(), memory: self.memory / count, serial: serial && count >= self.threads() };
        let waiting = Mutex::new(Some(items.into_iter().enumerate()));
        let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = || {
            let run = |(index, item)| (index, guarded(|| drive(&share, item)).inspect_err(|_| *waiting() = None));
            std::iter::from_fn(|| waiting().as_mut()?.next()).map(run).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            let start = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, driver).ok();
            let others: Vec<_> = (1..count).filter_map(start).collect();
            let join = |other: thread::ScopedJoinHandle<'_, _>| {
                other.join().unwrap_or_else(|it| std::panic::resume_unwind(it))
            };
            driver().into_iter().chain(others.into_iter().flat_map(join)).collect::<Vec<_>>()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
