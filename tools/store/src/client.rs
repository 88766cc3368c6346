//! One store's requests, each of which blocks its caller.

use std::{fmt, sync::Arc};

use futures::TryStreamExt;
use hformat_core::{
    Bytes, Error, Result, Sink, Source,
    store::{Object, Store, Upload},
};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, path::Path};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    failure::Failures,
    read::RemoteFile,
    runtime::Runtime,
    settings::{Service, Settings},
    write,
};

#[derive(Clone)]
pub struct Client {
    root: Arc<str>,
    pub inner: Arc<dyn ObjectStore>,
    pub runtime: Runtime,
    /// Whether it is a file system, where a file is renamed in one step and with no copy.
    pub renames: bool,
    failures: Arc<Failures>,
}

/// A file or folder of one store.
#[derive(Clone)]
pub struct Place {
    pub client: Client,
    pub url: Arc<str>,
    pub path: Path,
}

impl fmt::Debug for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.url)
    }
}

pub fn object(meta: &ObjectMeta) -> Object {
    // Azure quotes a tag in a header, and not in a listing.
    let tag = meta.e_tag.as_deref().unwrap_or_default().trim_matches('"');
    Object { size: meta.size, modified: meta.last_modified.into(), version: xxh3_64(tag.as_bytes()) }
}

fn if_found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Place {
    pub fn explain(&self, error: object_store::Error) -> Error {
        self.client.failures.explain(error).in_file(&self.url)
    }

    pub fn run<T: Send + 'static, F>(&self, request: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (place, request) = (self.clone(), request(self.client.inner.clone(), self.path.clone()));
        self.client.runtime.run(async move { request.await.map_err(|error| place.explain(error)) })
    }

    pub fn delete(&self) -> Result<()> {
        self.run(|store, path| async move { if_found(store.delete(&path).await).map(drop) })
    }
}

impl Client {
    pub fn new(root: String, inner: Arc<dyn ObjectStore>, settings: Option<&Settings>) -> Result<Self> {
        let renames = settings.is_some_and(|it| it.service == Service::Hdfs);
        Ok(Self {
            root: root.into(),
            inner,
            runtime: Runtime::shared()?,
            renames,
            failures: Failures::new(settings).into(),
        })
    }

    pub fn place(&self, url: &str) -> Result<Place> {
        let path = url.strip_prefix(&*self.root).and_then(|key| Path::parse(key).ok()).ok_or_else(|| {
            let remedy = "write it without empty parts, `.`, `..` or control characters";
            Error::usage(format!("it is not a path in {}", self.root), remedy).in_file(url)
        })?;
        Ok(Place { client: self.clone(), url: url.into(), path })
    }
}

impl Store for Client {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        let place = self.place(url)?;
        if place.path.is_root() {
            return Ok(None);
        }
        place.run(|store, path| async move { Ok(if_found(store.head(&path).await)?.as_ref().map(object)) })
    }

    fn is_folder(&self, url: &str) -> Result<bool> {
        self.place(url)?.run(|store, path| async move { Ok(store.list(Some(&path)).try_next().await?.is_some()) })
    }

    fn list(&self, url: &str) -> Result<Vec<(String, Option<Object>)>> {
        self.place(url)?.run(|store, path| async move {
            let listing = store.list_with_delimiter(Some(&path)).await?;
            let files = listing.objects.iter().map(|meta| (&meta.location, Some(object(meta))));
            // Hadoop and consoles mark a folder with an empty object whose key ends in a slash.
            let entries = files.chain(listing.common_prefixes.iter().map(|it| (it, None))).filter(|it| *it.0 != path);
            Ok(entries.filter_map(|(path, object)| Some((path.filename()?.to_owned(), object))).collect())
        })
    }

    fn open(&self, url: &str, object: Object) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(RemoteFile::open(self.place(url)?, object)))
    }

    fn get(&self, url: &str) -> Result<Option<Bytes>> {
        self.place(url)?
            .run(|store, path| async move { if_found(async { store.get(&path).await?.bytes().await }.await) })
    }

    fn put(&self, url: &str, bytes: Vec<u8>, replace: bool) -> Result<bool> {
        let mode = if replace { PutMode::Overwrite } else { PutMode::Create };
        self.place(url)?.run(|store, path| async move {
            match store.put_opts(&path, bytes.into(), mode.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                outcome => outcome.map(|_| true),
            }
        })
    }

    fn create(&self, url: &str, near: &str) -> Result<(Sink, Box<dyn Upload>)> {
        let hidden = || self.place(&format!("{}/.hformat-{:032x}", near.trim_end_matches('/'), rand::random::<u128>()));
        Ok(write::create(self.place(url)?, self.renames.then(hidden).transpose()?))
    }

    fn adopt(&self, from: &str, object: Object, url: &str) -> Result<Box<dyn Upload>> {
        write::adopt(self.place(from)?, object, self.place(url)?)
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.place(url)?.delete()
    }
}
