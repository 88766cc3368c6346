//! The threads that talk to stores, and how other threads wait for them.

use std::{
    io, process,
    sync::{Arc, Mutex, PoisonError, mpsc},
};

use hformat_core::Result;
use tokio::{runtime::Handle, sync::Semaphore, task::AbortHandle};

const MOST_THREADS: usize = 8;
/// Of all uploads together. It bounds their memory.
const PARTS_IN_FLIGHT: usize = 12;

/// Started by the first URL, so that local jobs pay nothing, and again in a forked process.
#[derive(Clone)]
pub struct Runtime {
    pub handle: Handle,
    pub parts: Arc<Semaphore>,
    process: u32,
}

/// The outcome of work in the background. Dropping it stops the work.
pub struct Task<T>(mpsc::Receiver<Result<T>>, AbortHandle);

impl Runtime {
    pub fn shared() -> Result<Self> {
        static SHARED: Mutex<Option<Runtime>> = Mutex::new(None);
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(runtime) = shared.as_ref().filter(|it| it.is_running()) {
            return Ok(runtime.clone());
        }
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = Box::leak(Box::new(builder.worker_threads(threads).enable_all().build()?));
        let parts = Arc::new(Semaphore::new(PARTS_IN_FLIGHT));
        Ok(shared.insert(Self { handle: runtime.handle().clone(), parts, process: process::id() }).clone())
    }

    pub fn is_running(&self) -> bool {
        self.process == process::id()
    }

    pub fn start<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        Task(outcome, self.handle.spawn(async move { _ = sender.send(work.await) }).abort_handle())
    }

    pub fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        if !self.is_running() {
            return Err(io::Error::other("it was opened before this process was forked").into());
        }
        self.start(work).wait()
    }
}

impl<T> Task<T> {
    /// Waits on a plain channel, which a thread of the caller's own runtime may do too.
    pub fn wait(self) -> Result<T> {
        self.0.recv().map_err(|_| io::Error::other("the store's client stopped"))?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.1.abort();
    }
}
