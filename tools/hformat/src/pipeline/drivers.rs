//! Runs several pipelines at once, such as one for each partition, on the same workers.

use hformat_core::Result;

use super::{Workers, guarded};
use crate::storage::side_by_side;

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
        side_by_side(count, items, |item| drive(&share, item))
    }
}
