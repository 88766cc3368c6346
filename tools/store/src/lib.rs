//! S3, Google Cloud Storage, Azure and HDFS as hformat's [`Store`]s.
//!
//! The `stores` feature of `hformat` calls [`connect`] for every URL. Requests run on this crate's own threads, so any
//! thread may make one, and no caller needs an async runtime.

mod client;
mod failure;
mod read;
mod runtime;
mod settings;
mod write;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hformat_core::{
    Error, Result,
    store::{Store, split_url},
};
pub use object_store;
use object_store::ObjectStore;

use crate::{client::Client, settings::Settings};

enum Known {
    Registered(Arc<dyn ObjectStore>),
    /// Made from these settings. It is made again if they change.
    Connected(Settings, Client),
}

/// By the start of their URLs, such as `s3://bucket`.
fn known() -> MutexGuard<'static, BTreeMap<String, Known>> {
    static KNOWN: Mutex<BTreeMap<String, Known>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves the URLs below `root` with a client of your own, in the whole process.
///
/// ```
/// use hformat_store::object_store::memory::InMemory;
///
/// hformat_store::register("memory://scratch", std::sync::Arc::new(InMemory::new()));
/// let store = hformat_store::connect("memory://scratch/a/b")?;
/// store.put("memory://scratch/a/b", b"1,2\n".to_vec(), false)?;
/// assert!(store.is_folder("memory://scratch/a")?);
/// # Ok::<(), hformat_core::Error>(())
/// ```
pub fn register(root: &str, client: Arc<dyn ObjectStore>) {
    known().insert(root.trim_end_matches('/').to_owned(), Known::Registered(client));
}

/// The store that holds a URL: a registered one, or else one set up from the environment. It sends no request.
pub fn connect(url: &str) -> Result<Arc<dyn Store>> {
    let (scheme, rest) =
        split_url(url).ok_or_else(|| Error::usage("it is not a URL", "start it with s3:// or the like"))?;
    let root = format!("{scheme}://{}", rest.split('/').next().unwrap_or_default());
    let mut known = known();
    let previous = match known.get(&root) {
        Some(Known::Registered(inner)) => return Ok(Arc::new(Client::new(root, inner.clone(), None)?)),
        Some(Known::Connected(settings, client)) => Some((settings, client)),
        None => None,
    };
    let settings = Settings::read(scheme)?;
    if let Some((_, client)) = previous.filter(|(old, client)| **old == settings && client.runtime.is_running()) {
        return Ok(Arc::new(client.clone()));
    }
    let client = Client::new(root.clone(), settings.build(&root)?, Some(&settings))?;
    // A client that came through a fork would wait for threads that did not.
    if let Some(Known::Connected(_, old)) = known.insert(root, Known::Connected(settings, client.clone()))
        && !old.runtime.is_running()
    {
        std::mem::forget(old);
    }
    Ok(Arc::new(client))
}
