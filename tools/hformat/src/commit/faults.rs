//! Lets a test watch every step on the disk below one folder, act between two steps, or make a step fail.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

type Hook = Arc<Mutex<dyn FnMut(&'static str, &Path) -> io::Result<()> + Send>>;

static HOOKS: Mutex<Vec<(PathBuf, Hook)>> = Mutex::new(Vec::new());

pub(super) fn before(doing: &'static str, path: &Path) -> io::Result<()> {
    let hook = HOOKS.lock().unwrap().iter().find(|(folder, _)| path.starts_with(folder)).map(|(_, hook)| hook.clone());
    hook.map_or(Ok(()), |hook| hook.lock().unwrap()(doing, path))
}

/// Runs `job`, calling `hook` before each of its steps below `folder`.
pub(crate) fn with_hook<T>(
    folder: &Path,
    hook: impl FnMut(&'static str, &Path) -> io::Result<()> + Send + 'static,
    job: impl FnOnce() -> T,
) -> T {
    HOOKS.lock().unwrap().push((folder.to_owned(), Arc::new(Mutex::new(hook))));
    let result = job();
    HOOKS.lock().unwrap().retain(|(hooked, _)| hooked != folder);
    result
}
