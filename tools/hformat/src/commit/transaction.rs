//! Stages files, and puts them all into a table or none.

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

use hformat_core::{Result, Sink};
use hformat_table::names::{checksum_of, is_hidden};

use super::{
    Stamp, Workspace, disk,
    journal::{self, Action, Change, Listed, Role},
    name_of, parent,
    settle::{JOURNAL, Journalled, STAGED},
    stamp::{Tree, inode},
    under,
};

/// Whether a name is one that a writer uses until its file is complete.
pub(crate) fn is_in_flight(name: &str) -> bool {
    ["._COPYING_", ".tmp", ".inprogress"].iter().any(|end| name.ends_with(end))
}

/// Staged changes to one table. Dropping it removes what was staged.
pub(crate) struct Transaction<'a> {
    workspace: &'a Workspace,
    folder: PathBuf,
    changes: Vec<Change>,
    /// Whether the folder outlives this value.
    kept: bool,
}

fn listed(folder: &Path, path: PathBuf, role: Role) -> Result<Option<Listed>> {
    Ok(Stamp::of(&under(folder, &path))?.map(|stamp| Listed { role, stamp, path }))
}

impl<'a> Transaction<'a> {
    pub(super) fn new(workspace: &'a Workspace, folder: PathBuf) -> Self {
        Self { workspace, folder, changes: Vec::new(), kept: false }
    }

    /// A hidden folder on the table's disk, for temporary files.
    pub(crate) fn scratch(&self) -> &Path {
        &self.folder
    }

    /// Where a path of the table is staged in a transaction's folder.
    pub(crate) fn staged_in(folder: &Path, path: &Path) -> PathBuf {
        under(&folder.join(STAGED), path)
    }

    pub(crate) fn staged(&self, path: &Path) -> PathBuf {
        Self::staged_in(&self.folder, path)
    }

    /// Starts a staged file, and the folders above it.
    pub(crate) fn create(staged: &Path) -> Result<Sink> {
        disk::make_folders(parent(staged))?;
        disk::create(staged)
    }

    /// Leaves what is staged for a later run to resume from.
    pub(crate) fn keep(&mut self) {
        self.kept = true;
    }

    fn new_files(&self, path: &Path) -> Result<Vec<Listed>> {
        let staged = self.staged(path);
        let files = if staged.is_dir() { Tree::of(&staged, |_| true)?.files } else { vec![PathBuf::new()] };
        files.into_iter().filter_map(|file| listed(&staged, file, Role::New).transpose()).collect()
    }

    /// Plans to give a staged file or folder its place in the table, where there is nothing yet.
    pub(crate) fn add(&mut self, path: &Path) -> Result<()> {
        let action = Action::Add { new: inode(&self.staged(path))?.unwrap_or_default() };
        self.changes.push(Change { action, path: path.to_owned(), files: self.new_files(path)? });
        Ok(())
    }

    /// Plans to replace the `old` files of a folder with the staged ones, in one step. Its other files stay.
    pub(crate) fn swap(&mut self, path: &Path, old: Vec<(PathBuf, Stamp)>) -> Result<()> {
        let (staged, live) = (self.staged(path), under(self.workspace.root(), path));
        self.workspace.check_swappable(&live)?;
        disk::make_folders(&staged)?;
        let (mut files, tree) = (self.new_files(path)?, Tree::of(&live, |folder| !is_hidden(&name_of(folder)))?);
        let new: HashSet<PathBuf> = files.iter().map(|file| file.path.clone()).collect();
        let replaced: HashSet<&PathBuf> = old.iter().map(|(path, _)| path).collect();
        let staying: Vec<&PathBuf> = tree.files.iter().filter(|file| !replaced.contains(file)).collect();
        let checksums: HashSet<PathBuf> =
            staying.iter().map(|it| it.with_file_name(checksum_of(&name_of(it)))).collect();
        for file in staying {
            let name = name_of(file);
            if name.starts_with('.') && name.ends_with(".crc") && !checksums.contains(file) {
                files.extend(listed(&live, file.clone(), Role::Old)?);
            // The rest are moved over after the swap: a second name for a file that is about to be renamed could
            // come to repeat its rows.
            } else if !is_hidden(&name) && !is_in_flight(&name) && !new.contains(file) {
                disk::make_folders(parent(&staged.join(file)))?;
                match disk::link(&live.join(file), &staged.join(file)) {
                    Err(_) if Stamp::of(&live.join(file))?.is_none() => continue,
                    linked => linked?,
                }
                files.extend(listed(&staged, file.clone(), Role::Link)?);
            }
        }
        for folder in tree.folders.iter().rev().filter(|folder| under(&staged, folder).is_dir()) {
            disk::copy_access(&under(&live, folder), &under(&staged, folder))?;
        }
        files.extend(old.into_iter().map(|(path, stamp)| Listed { role: Role::Old, stamp, path }));
        let action = Action::Swap { old: inode(&live)?.unwrap_or_default(), new: inode(&staged)?.unwrap_or_default() };
        self.changes.push(Change { action, path: path.to_owned(), files });
        Ok(())
    }

    /// How many files the planned changes bring, and their size.
    pub(crate) fn new_files_and_bytes(&self) -> (u64, u64) {
        let new = self.changes.iter().flat_map(|change| &change.files).filter(|file| file.role == Role::New);
        new.fold((0, 0), |(files, bytes), file| (files + 1, bytes + file.stamp.size))
    }

    /// Flushes everything staged, and then the journal.
    fn write_journal(&self) -> Result<()> {
        let (staged, draft) = (self.staged(Path::new("")), self.folder.join("draft"));
        let mut sink = disk::create(&draft)?;
        sink.write_all(journal::print(&self.changes).as_bytes()).and_then(|()| sink.flush())?;
        let new_files = self.changes.iter().flat_map(|change| {
            let files = change.files.iter().filter(|file| file.role == Role::New);
            files.map(|file| under(&self.staged(&change.path), &file.path))
        });
        let folders = Tree::of(&staged, |_| true)?.folders.into_iter().map(|folder| under(&staged, &folder));
        let above = self.folder.ancestors().take(3).map(PathBuf::from);
        disk::flush_all(&new_files.chain(folders).chain(above).chain([draft.clone()]).collect::<Vec<_>>())?;
        disk::rename(&draft, &self.folder.join(JOURNAL))?;
        disk::flush(&self.folder)
    }

    /// Makes the planned changes. After an error the table is as it was, or will be once the next run has started.
    pub(crate) fn commit(mut self) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let (context, journalled) = (self.workspace.context(), self.write_journal());
        // From here on the folder may come to hold the user's files, and only the journal may clear it.
        self.kept |= journalled.is_ok() || !matches!(Stamp::of(&self.folder.join(JOURNAL)), Ok(None));
        let journal = Journalled::new(self.workspace.root(), &self.folder, &self.changes);
        let applied = match journalled {
            Err(error) if !self.kept => return Err(error),
            journalled => journalled.and_then(|()| context.progress.check()).and_then(|()| journal.apply()),
        };
        let settled = if applied.is_ok() { Ok(()) } else { journal.undo() };
        if let Err(error) = settled.and_then(|()| journal.clean(&context.report)) {
            context.report.note(format!("the next job on this table will clear up after this one: {error}"));
        }
        applied
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.kept {
            // The next run removes it if this fails.
            _ = disk::remove_tree(&self.folder);
        }
    }
}
