//! The lock on a table, the hidden folder where its changes are staged, and recovery from interrupted jobs.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use hformat_core::{Error, ErrorKind, Result};

use super::{
    Stamp, Transaction, disk, journal, name_of, parent,
    settle::{JOURNAL, Journalled, SETTLED},
    stamp::{entries, inode},
};
use crate::Context;

/// The two places for a table's work: inside it, or beside it when its own folder is to be made or swapped.
fn work_folders(root: &Path) -> [PathBuf; 2] {
    [root.join(".hformat"), parent(root).join(format!(".{}.hformat", name_of(root)))]
}

fn transactions(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for work in work_folders(root).iter().filter(|work| work.is_dir()) {
        let is_ours = |(name, is_folder): &(PathBuf, bool)| *is_folder && name_of(name).parse::<u64>().is_ok();
        found.extend(entries(work, Path::new(""))?.into_iter().filter(is_ours).map(|(name, _)| work.join(name)));
    }
    Ok(found)
}

/// Whether a job is in the middle of changing a table, or was when it died.
pub(crate) fn has_unfinished_job(root: &Path) -> bool {
    transactions(root).is_ok_and(|all| all.iter().any(|folder| folder.join(JOURNAL).exists()))
}

fn busy() -> Error {
    Error::from(io::Error::new(io::ErrorKind::ResourceBusy, "another hformat job holds the lock on this table"))
        .with_remedy("wait until it has finished, then try again")
}

/// Locks a folder, if it exists. The system drops the lock when the process ends, however that happens.
fn lock(folder: &Path) -> Result<Option<File>> {
    let file = match File::open(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match file.try_lock() {
        Err(TryLockError::Error(error)) => Err(error.into()),
        // The job that held it may have swapped or removed the folder.
        Ok(()) if inode(folder)? == Some(file.metadata()?.ino()) => Ok(Some(file)),
        _ => Err(busy()),
    }
}

#[derive(Default)]
struct State {
    /// On the table's folder, then on the work folder beside it.
    locks: [Option<File>; 2],
    next_number: u64,
}

/// A table that no other job can change.
pub(crate) struct Workspace {
    context: Context,
    root: PathBuf,
    /// What to tell a user whose folder cannot be swapped.
    remedy: &'static str,
    state: Mutex<State>,
}

impl Workspace {
    /// Locks the table at a resolved path, which need not exist, and finishes or undoes interrupted jobs.
    pub(crate) fn lock(context: &Context, root: &Path, remedy: &'static str) -> Result<Self> {
        let ([_, beside], own) = (work_folders(root), lock(root)?);
        if own.is_none() {
            disk::make_folders(&beside)?;
        }
        let locks = [own, lock(&beside)?];
        if locks[0].is_none() && (locks[1].is_none() || root.exists()) {
            return Err(busy());
        }
        let state = Mutex::new(State { locks, next_number: 0 });
        let workspace = Self { context: context.clone(), root: root.to_owned(), remedy, state };
        transactions(root)?.iter().try_for_each(|folder| workspace.recover(folder))?;
        Ok(workspace)
    }

    fn recover(&self, folder: &Path) -> Result<()> {
        for name in [JOURNAL, SETTLED] {
            let path = folder.join(name);
            if Stamp::of(&path)?.is_some() {
                let read = || journal::parse(&fs::read_to_string(&path)?);
                let changes = read().map_err(|error| error.in_file(path.display()))?;
                let journal = Journalled::new(&self.root, folder, &changes);
                let outcome = if name == JOURNAL { journal.resolve()? } else { "cleared up" };
                self.context.report.note(format!("an interrupted job's changes were {outcome}"));
                return journal.clean(&self.context.report);
            }
        }
        Ok(())
    }

    /// The folders of jobs that died before they changed anything.
    pub(crate) fn abandoned(&self) -> Result<Vec<PathBuf>> {
        transactions(&self.root)
    }

    pub(crate) fn remove(abandoned: &[PathBuf]) -> Result<()> {
        abandoned.iter().try_for_each(|folder| disk::remove_tree(folder))
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    /// Gives the way forward if an error means that a folder cannot be swapped here.
    pub(crate) fn explain(&self, error: Error) -> Error {
        use io::ErrorKind::*;
        match error.kind() {
            ErrorKind::Io(
                PermissionDenied | ReadOnlyFilesystem | CrossesDevices | InvalidInput | Unsupported | ResourceBusy,
            ) => error.with_remedy(format!("the folder cannot be replaced in one step: {}", self.remedy)),
            _ => error,
        }
    }

    /// Refuses a folder that is reached through a link or is on another file system than its work folder.
    pub(crate) fn check_swappable(&self, live: &Path) -> Result<()> {
        let holder = if live == self.root { parent(live) } else { &self.root };
        if live.canonicalize()? != live || fs::metadata(live)?.dev() != fs::metadata(holder)?.dev() {
            let error = io::Error::new(io::ErrorKind::CrossesDevices, "it is a mount point, or behind a symbolic link");
            return Err(self.explain(Error::from(error).in_file(live.display())));
        }
        Ok(())
    }

    /// Starts a transaction. One that makes or swaps the table's own folder is staged beside it.
    pub(crate) fn begin(&self, swaps_root: bool) -> Result<Transaction<'_>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let beside = swaps_root || state.locks[0].is_none();
        let work = &work_folders(&self.root)[usize::from(beside)];
        disk::make_folders(work)?;
        if beside && state.locks[1].is_none() {
            state.locks[1] = Some(lock(work)?.ok_or_else(busy)?);
        }
        loop {
            let folder = work.join(state.next_number.to_string());
            state.next_number += 1;
            if Stamp::of(&folder)?.is_none() {
                disk::make_private_folder(&folder)?;
                return Ok(Transaction::new(self, folder));
            }
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // One that is not empty is left for the next run.
        work_folders(&self.root).iter().filter(|work| work.exists()).for_each(|work| _ = disk::remove_folder(work));
    }
}
