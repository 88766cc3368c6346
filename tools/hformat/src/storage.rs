//! Tells local paths from URLs, and answers the same questions of both.
//!
//! A URL travels as a [`Path`] whose text starts with its scheme. Joining and taking parents keep that text.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fs, io,
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use hformat_core::{
    Error, ErrorKind, Result,
    store::{Store, split_url, without_secrets},
};
use hformat_table::managed;

use crate::{
    commit::{Stamp, name_of, parent},
    layout::visible_entries,
    pipeline::STACK_SIZE,
};

/// Requests mostly wait, so many more run at once than there are cores.
const REQUESTS_AT_ONCE: usize = 32;

/// A file or folder in a store.
pub(crate) struct Remote<'a> {
    pub store: Arc<dyn Store>,
    pub url: &'a str,
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Folder,
    /// With its stamp if it is in a store, where asking again costs a request.
    File(Option<Stamp>),
    /// A pipe or a device.
    Special,
    Nothing,
}

pub(crate) fn is_url(path: &Path) -> bool {
    path.to_str().and_then(split_url).is_some()
}

#[cfg(feature = "stores")]
use hformat_store::connect;

#[cfg(not(feature = "stores"))]
fn connect(_url: &str) -> Result<Arc<dyn Store>> {
    Err(Error::unsupported("this build reads no URLs", "turn on the `stores` feature of hformat"))
}

pub(crate) fn remote(path: &Path) -> Result<Option<Remote<'_>>> {
    let Some(url) = path.to_str().filter(|_| is_url(path)) else { return Ok(None) };
    Ok(Some(Remote { store: connect(url).map_err(|error| error.in_file(url))?, url }))
}

/// A path as the user gave it, in the one form that the rest expects.
pub(crate) fn accepted(path: &Path) -> Result<PathBuf> {
    let text = path.to_str().unwrap_or_default();
    // As in Hadoop, nothing in these is escaped.
    if let Some(local) =
        ["file://", "file:"].iter().find_map(|it| text.strip_prefix(it).filter(|it| it.starts_with('/')))
    {
        return Ok(local.into());
    }
    let Some((scheme, rest)) = split_url(text) else { return Ok(path.to_owned()) };
    if let Cow::Owned(shown) = without_secrets(text) {
        let remedy = "take it out, and give it in the store's environment variables";
        return Err(Error::usage("the URL holds a password or a signature", remedy).in_file(shown));
    }
    Ok(format!("{}://{}", scheme.to_lowercase(), rest.trim_end_matches('/')).into())
}

pub(crate) fn look(path: &Path) -> Result<Found> {
    let Some(Remote { store, url }) = remote(path)? else {
        return Ok(match fs::metadata(path) {
            Ok(found) if found.is_dir() => Found::Folder,
            Ok(found) if found.is_file() => Found::File(None),
            Ok(_) => Found::Special,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Found::Nothing,
            Err(error) => return Err(Error::from(error).in_file(path.display())),
        });
    };
    Ok(match store.head(url) {
        Ok(Some(object)) if object.size > 0 => Found::File(Some(object.into())),
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::ConnectionAborted) => return Err(error),
        // An empty object may stand for a folder. A refusal has no text, but a refused listing says why.
        _ if store.is_folder(url)? => Found::Folder,
        found => found?.map_or(Found::Nothing, |object| Found::File(Some(object.into()))),
    })
}

/// Whether an output exists. In a store, a folder may be there only for what jobs keep hidden in it, or left empty.
pub(crate) fn is_taken(path: &Path) -> Result<bool> {
    fn holds_a_file(folder: &Path) -> Result<bool> {
        for entry in visible_entries(folder, 0)? {
            if !entry.is_folder || holds_a_file(&folder.join(entry.name))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
    match look(path)? {
        Found::Folder if is_url(path) => holds_a_file(path),
        found => Ok(found != Found::Nothing),
    }
}

pub(crate) fn missing(path: &Path) -> Error {
    Error::from(io::Error::new(io::ErrorKind::NotFound, "there is no such file or folder")).in_file(path.display())
}

/// Whether a path or a URL is a folder. In an object store, a folder is there for as long as it holds a file.
pub fn is_folder(path: impl AsRef<Path>) -> Result<bool> {
    Ok(look(&accepted(path.as_ref())?)? == Found::Folder)
}

/// The text of a small file, such as a DDL, at a path or a URL.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let path = accepted(path.as_ref())?;
    let read = || match remote(&path)? {
        Some(Remote { store, url }) => Ok(io::read_to_string(&*store.get(url)?.ok_or_else(|| missing(&path))?)?),
        None => Ok(fs::read_to_string(&path)?),
    };
    read().map_err(|error: Error| error.in_file(path.display()))
}

/// The path with its links followed. A URL has none.
pub(crate) fn real(path: &Path) -> io::Result<PathBuf> {
    if is_url(path) { Ok(path.to_owned()) } else { path.canonicalize() }
}

/// The names in a folder, hidden ones too, or none if it cannot be listed.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let listed = remote(folder).ok().flatten().and_then(|it| it.store.list(it.url).ok());
    listed.into_iter().flatten().map(|(name, _)| name).collect()
}

/// Refuses real paths that lie in a managed table. Those in a store have their own entries checked when they are listed.
pub(crate) fn check_places<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let mut suspects = BTreeSet::new();
    for folder in folders {
        if !is_url(folder) {
            managed::check_place(folder)?;
            continue;
        }
        suspects.insert(folder.to_owned());
        for above in folder.ancestors().skip(1).take_while(|it| is_url(it)) {
            suspects.extend(managed::MARKERS.iter().map(|marker| above.join(marker)).chain([above.to_owned()]));
        }
    }
    let check = |suspect: PathBuf| {
        // Only a name that would be refused is worth a request. A user who may not look there is not stopped.
        let verdict = managed::check_listed(parent(&suspect), &name_of(&suspect), || true, names_in);
        verdict.or_else(|error| if look(&suspect).is_ok_and(|it| it != Found::Nothing) { Err(error) } else { Ok(()) })
    };
    each(true, suspects, check).map(drop)
}

/// The outcome for each item in order: many at once if they wait for a store, else one by one. An error stops the rest.
pub(crate) fn each<T: Send, R: Send>(
    waits: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Vec::from_iter(items);
    if !waits || items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    side_by_side(items.len().min(REQUESTS_AT_ONCE), items, work)
}

/// The same on so many threads, of which the caller's is one.
pub(crate) fn side_by_side<T: Send, R: Send>(
    threads: usize,
    items: Vec<T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let waiting = Mutex::new(Some(items.into_iter().enumerate()));
    let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let take_items = || {
        let run = |(index, item)| (index, crate::guarded(|| work(item)).inspect_err(|_| *waiting() = None));
        std::iter::from_fn(|| waiting().as_mut()?.next()).map(run).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, take_items).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let join = |other: thread::ScopedJoinHandle<'_, _>| other.join().unwrap_or_else(|it| resume_unwind(it));
        take_items().into_iter().chain(others.into_iter().flat_map(join)).collect::<Vec<_>>()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
