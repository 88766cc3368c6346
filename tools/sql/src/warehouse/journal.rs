//! Changes files and the catalog as one.
//!
//! The steps are written to the journal, then taken, and then one transaction edits the catalog and clears the journal.
//! Whoever finds steps in the journal undoes them, last first. Nothing is deleted before that transaction.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use hformat::Result;

use super::{OWN_FOLDER, TRASH, Warehouse, at};
use crate::catalog::{Edit, Step};

/// Whether a step changes what queries see.
pub(super) fn is_visible(step: &Step) -> bool {
    !matches!(step, Step::Scratch(_))
}

pub(super) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn ignoring<const N: usize>(kinds: [io::ErrorKind; N], outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if kinds.contains(&error.kind()) { Ok(()) } else { Err(error) })
}

impl Warehouse {
    pub(super) fn own_scratch(&self) -> PathBuf {
        self.root.join(OWN_FOLDER).join("scratch")
    }

    fn take(&self, step: &Step) -> Result<()> {
        #[cfg(test)]
        crate::tests::fault()?;
        match step {
            Step::Scratch(_) => Ok(()),
            Step::MakeFolder(folder) => at(&self.path(folder), fs::create_dir(self.path(folder))),
            Step::Move { to, .. } if exists(&self.path(to)) => {
                at(&self.path(to), Err(io::ErrorKind::AlreadyExists.into()))
            }
            Step::Move { from, to, .. } => at(&self.path(from), fs::rename(self.path(from), self.path(to))),
        }
    }

    /// It does nothing for a step that was never taken, or is undone already.
    fn undo(&self, step: &Step) -> Result<()> {
        #[cfg(test)]
        crate::tests::fault()?;
        match step {
            Step::MakeFolder(folder) => {
                use io::ErrorKind::{DirectoryNotEmpty, NotADirectory, NotFound};
                let folder = self.path(folder);
                at(&folder, ignoring([NotFound, NotADirectory, DirectoryNotEmpty], fs::remove_dir(&folder)))
            }
            Step::Move { from, to, .. } if exists(&self.path(to)) && !exists(&self.path(from)) => {
                at(&self.path(to), fs::rename(self.path(to), self.path(from)))
            }
            // It was moved, and another has been put in its old place since.
            Step::Move { to, inode, .. } if self.path(to).symlink_metadata().is_ok_and(|it| it.ino() == *inode) => {
                let trash = self.path(to).with_file_name(TRASH);
                at(
                    &trash,
                    fs::create_dir_all(&trash).and_then(|()| fs::rename(self.path(to), trash.join(inode.to_string()))),
                )
            }
            _ => Ok(()),
        }
    }

    /// Makes the steps, or their undoing, survive a loss of power.
    fn flush(&self, steps: &[Step]) -> Result<()> {
        let paths = steps.iter().flat_map(|step| match step {
            Step::Scratch(_) => vec![],
            Step::MakeFolder(folder) => vec![folder],
            Step::Move { from, to, .. } => vec![from, to],
        });
        let folders: BTreeSet<PathBuf> = paths.filter_map(|path| Some(self.path(path).parent()?.to_owned())).collect();
        let flush = |folder: &PathBuf| File::open(folder).and_then(|folder| folder.sync_all());
        folders
            .iter()
            .try_for_each(|it| at(it, ignoring([io::ErrorKind::NotFound, io::ErrorKind::NotADirectory], flush(it))))
    }

    fn roll_back(&mut self, steps: &[Step]) -> Result<()> {
        steps.iter().rev().try_for_each(|step| self.undo(step))?;
        self.flush(steps)?;
        self.catalog.apply(&[Edit::Journal(steps.iter().filter(|it| !is_visible(it)).cloned().collect())])
    }

    /// Undoes what the journal holds, and removes the scratch folders. Only the writer may call it.
    pub(super) fn recover(&mut self) -> Result<()> {
        let steps = self.catalog.journal()?;
        if steps.iter().any(is_visible) {
            let _alone = self.exclude_readers()?;
            self.roll_back(&steps).map_err(|error| error.within("undoing a statement that did not end"))?;
        }
        let scratch =
            steps.iter().filter_map(|it| if let Step::Scratch(folder) = it { Some(self.path(folder)) } else { None });
        for folder in scratch.chain([self.own_scratch()]) {
            at(&folder, ignoring([io::ErrorKind::NotFound], fs::remove_dir_all(&folder)))?;
        }
        if steps.is_empty() { Ok(()) } else { self.catalog.apply(&[Edit::Journal(Vec::new())]) }
    }

    /// Takes the steps and makes the edits. If it fails, [`Self::recover`] undoes the steps.
    pub(super) fn commit(&mut self, steps: Vec<Step>, mut edits: Vec<Edit>) -> Result<()> {
        let _alone = self.exclude_readers()?;
        if steps.iter().any(is_visible) {
            self.catalog.apply(&[Edit::Journal(steps.clone())])?;
            steps.iter().try_for_each(|step| self.take(step))?;
            self.flush(&steps)?;
            edits.push(Edit::Journal(steps.into_iter().filter(|it| !is_visible(it)).collect()));
        }
        #[cfg(test)]
        crate::tests::fault()?;
        self.catalog.apply(&edits)
    }
}
