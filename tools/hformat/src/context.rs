//! What jobs share: formats, threads, a memory budget, and a way to watch and stop them.

use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use hformat_core::{Error, ErrorKind, Registry, Report, Result};

/// The memory that a job may use for each thread, unless it is told otherwise.
const MEMORY_PER_THREAD: usize = 128 << 20;
const LEAST_DEFAULT_MEMORY: usize = 512 << 20;

/// The settings of jobs. Clones share their report and progress.
#[derive(Clone, Debug)]
pub struct Context {
    /// The formats and SerDes. Add your own here.
    pub registry: Registry,
    /// How many threads decode and encode. The output does not depend on it.
    pub threads: NonZero<usize>,
    /// About how much memory a job may use. By default, 128 MiB a thread and at least 512 MiB.
    pub memory: Option<usize>,
    /// What jobs changed or assumed.
    pub report: Arc<Report>,
    /// How far jobs have come.
    pub progress: Arc<Progress>,
}

impl Default for Context {
    /// Every built-in format, on every core.
    fn default() -> Self {
        let mut registry = Registry::default();
        let crates = [
            hformat_text::register,
            hformat_sequencefile::register,
            hformat_rcfile::register,
            hformat_orc::register,
            hformat_avro::register,
            hformat_parquet::register,
            hformat_interchange::register,
            hformat_lazy_simple::register,
            hformat_lazy_binary::register,
            hformat_open_csv::register,
            hformat_json::register,
            hformat_regex::register,
        ];
        crates.into_iter().for_each(|register| register(&mut registry));
        let threads = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self { registry, threads, memory: None, report: Arc::default(), progress: Arc::default() }
    }
}

impl Context {
    pub(crate) fn memory(&self) -> usize {
        self.memory.unwrap_or((self.threads.get() * MEMORY_PER_THREAD).max(LEAST_DEFAULT_MEMORY))
    }
}

/// Counters that another thread may watch, and a switch that stops the job.
#[derive(Debug, Default)]
pub struct Progress {
    total_bytes: AtomicU64,
    bytes: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// The stored bytes read so far, and those there are to read.
    pub fn bytes(&self) -> (u64, u64) {
        (self.bytes.load(Ordering::Relaxed), self.total_bytes.load(Ordering::Relaxed))
    }

    /// Makes jobs fail at their next batch, which removes what they have staged. A signal handler may call it.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
    }

    /// Forgets the jobs so far, and that they were cancelled.
    pub fn reset(&self) {
        [&self.bytes, &self.total_bytes].into_iter().for_each(|counter| counter.store(0, Ordering::Relaxed));
        self.cancelled.store(false, Ordering::SeqCst);
    }

    pub(crate) fn expect(&self, bytes: u64) {
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Fails once the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::SeqCst) {
            let error = Error::new(ErrorKind::Io(std::io::ErrorKind::Interrupted), "the job was interrupted");
            return Err(error.with_remedy("run it again"));
        }
        Ok(())
    }
}
