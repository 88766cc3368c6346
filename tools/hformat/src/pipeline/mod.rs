//! The one pipeline behind every command.
//!
//! ```text
//! splits ─▶ decode ─▶ gather into chunks ─▶ encode ─▶ append
//!          (workers)                       (workers)  (in order)
//! ```
//!
//! Both parallel stages are an [`ordered`] stream on the same workers.

mod drivers;
mod encode;
mod ordered;
mod rows;

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub(crate) use encode::{Gathered, Gatherer, encode, encode_promptly};
use hformat_core::{Error, ErrorKind, Result};
pub(crate) use ordered::Job;
pub(crate) use rows::{Origin, Rows, batch_weight};

use crate::Context;

/// Items in order. Nothing follows an error.
pub(crate) type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// The threads of one job.
#[derive(Clone, Debug)]
pub(crate) struct Workers {
    pool: Arc<rayon::ThreadPool>,
    memory: usize,
    /// Whether its pipelines keep to one thread each, because others keep the rest busy.
    serial: bool,
}

impl Workers {
    pub(crate) fn start(context: &Context) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(context.threads.get()).stack_size(STACK_SIZE).build();
        let pool = pool.map_err(|why| Error::usage(format!("cannot start threads: {why}"), "lower --threads"))?;
        Ok(Self { pool: Arc::new(pool), memory: context.memory(), serial: false })
    }

    pub(crate) fn threads(&self) -> usize {
        if self.serial { 1 } else { self.pool.current_num_threads() }
    }

    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// Runs `work` on a worker, where rayon's parallel iterators use the other workers.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.pool.install(|| guarded(work))
    }
}

/// Decoders recurse once for each level of nesting.
pub(crate) const STACK_SIZE: usize = 16 << 20;

/// Turns a panic into an error, so that staged output is removed and the message names the file.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let explain = |payload: Box<dyn Any + Send>| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Error::new(ErrorKind::Corrupt, format!("unexpected data: {}", text.unwrap_or("no details")))
            .with_remedy("the file may be damaged; if other tools read it, please report this")
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(explain)?
}
