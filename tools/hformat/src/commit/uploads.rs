//! Files on their way to a store, which appear only once all of them have arrived.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hformat_core::{
    Error, Result, Sink,
    store::{Store, Upload},
};

use super::{Stamp, ledger::Ledger, parent};
use crate::{
    Context,
    storage::{Remote, each, remote},
};

/// Between so many files, a commit renews its ledger and looks whether it was cancelled.
pub(super) const AT_ONCE: usize = 256;

type Pending = (PathBuf, Box<dyn Upload>);

/// Dropping it aborts the uploads that were not published.
pub(crate) struct Uploads {
    store: Arc<dyn Store>,
    /// A folder above all the files: their table's, if they have one.
    root: PathBuf,
    files: Mutex<Vec<Pending>>,
}

pub(super) fn url(path: &Path) -> &str {
    path.to_str().unwrap_or_default()
}

impl Uploads {
    /// `None` if the folder is local.
    pub(crate) fn below(root: &Path) -> Result<Option<Self>> {
        Ok(remote(root)?.map(|Remote { store, .. }| Self { store, root: root.to_owned(), files: Mutex::default() }))
    }

    fn files(&self) -> MutexGuard<'_, Vec<Pending>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn create(&self, path: &Path) -> Result<Sink> {
        let (sink, upload) = self.store.create(url(path), url(&self.root))?;
        self.files().push((path.to_owned(), upload));
        Ok(sink)
    }

    /// Plans to move a file of the same store.
    pub(crate) fn adopt(&self, from: &Path, stamp: Stamp, path: &Path) -> Result<()> {
        let upload = self.store.adopt(url(from), stamp.into(), url(path))?;
        self.files().push((path.to_owned(), upload));
        Ok(())
    }

    /// Waits until the store has every byte. It gives the number of files, and their size.
    pub(crate) fn finish(&self) -> Result<(u64, u64)> {
        let sizes: Vec<u64> = self.files().iter_mut().map(|(_, upload)| upload.finish()).collect::<Result<_>>()?;
        Ok((sizes.len() as u64, sizes.iter().sum()))
    }

    fn publish_some(&self, most: usize) -> Result<usize> {
        let mut files = self.files();
        let rest = files.len().saturating_sub(most);
        each(true, files.split_off(rest), |(_, upload)| upload.publish()).map(|done| done.len())
    }

    /// Makes the files appear, each on its own.
    pub(crate) fn publish(&self) -> Result<()> {
        self.finish().and_then(|_| self.publish_some(usize::MAX)).map(drop)
    }

    /// Fails if another job has taken a new file's name, or has changed an old file.
    fn check(&self, new: &[PathBuf], old: &[(PathBuf, Stamp)]) -> Result<()> {
        let folders: BTreeSet<&Path> =
            new.iter().chain(old.iter().map(|(path, _)| path)).map(|it| parent(it)).collect();
        let list = |folder: &Path| {
            Ok(Vec::from_iter(self.store.list(url(folder))?.into_iter().map(|(name, it)| (folder.join(name), it))))
        };
        let found: HashMap<_, _> = each(true, folders, list)?.into_iter().flatten().collect();
        let is_changed = |(path, stamp): &&(PathBuf, Stamp)| {
            found.get(path).copied().flatten().is_none_or(|now| (now.version, now.size) != (stamp.inode, stamp.size))
        };
        match new.iter().find(|path| found.contains_key(*path)).or(old.iter().find(is_changed).map(|(path, _)| path)) {
            Some(path) => {
                let error = Error::from(io::Error::other("another job wrote or removed this file meanwhile"));
                Err(error.with_remedy("this job changed nothing: run it again").in_file(path.display()))
            }
            None => Ok(()),
        }
    }

    /// Puts the files into the table, then removes the `old` ones. After an error, hformat reads the table as it was,
    /// unless the error says otherwise.
    pub(crate) fn commit(&self, context: &Context, old: &[(PathBuf, Stamp)]) -> Result<()> {
        self.finish()?;
        let new: Vec<PathBuf> = self.files().iter().map(|(path, _)| path.clone()).collect();
        let mut ledger = Ledger::take(context, self.store.clone(), &self.root)?;
        let mut add = || {
            self.check(&new, old)?;
            ledger.disown(new.clone())?;
            while context.progress.check().and_then(|()| self.publish_some(AT_ONCE))? > 0 {
                ledger.renew()?;
            }
            Ok(())
        };
        if let Err(error) = add() {
            if let Err(why) = ledger.settle() {
                context.report.note(format!("the next job on this table will clear up after this one: {why}"));
            }
            return Err(error);
        }
        // The one step that decides. If it fails, only the store knows whether it was taken.
        let unsure = "the job may have taken effect: look with inspect. The next job on this table will clear up";
        ledger.disown(old.iter().map(|(path, _)| path.clone()).collect()).map_err(|it| it.with_remedy(unsure))?;
        let done = "the new files are in place, but other engines may read old ones too until the next job clears up";
        ledger.settle().map_err(|error| error.with_remedy(done))
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        _ = each(true, std::mem::take(&mut *self.files()), |file| {
            drop(file);
            Ok(())
        });
    }
}
