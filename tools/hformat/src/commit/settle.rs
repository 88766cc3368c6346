//! Makes a journal's changes, undoes them, and clears up after them.
//!
//! A file is deleted only while it is in the staged folder, the journal lists it, and its stamp is unchanged. Every
//! other file found there is moved into the table.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use hformat_core::{Error, ErrorKind, Report, Result};
use hformat_table::names::extension;

use super::{
    Stamp, disk,
    journal::{Action, Change, Listed, Role},
    name_of, parent,
    stamp::{entries, inode},
    under,
};

pub(super) const STAGED: &str = "new";
pub(super) const JOURNAL: &str = "journal";
pub(super) const SETTLED: &str = "settled";

/// How often a folder is emptied again because a writer that had it open has added to it.
const SWEEPS: usize = 100;

/// A change, with the two places between which it moves things.
struct Placed<'a> {
    change: &'a Change,
    staged: PathBuf,
    live: PathBuf,
    by_path: HashMap<&'a Path, Vec<&'a Listed>>,
    /// The folders that lead to the listed files.
    folders: HashSet<&'a Path>,
}

/// Moves a file into the table. If its name has been taken meanwhile, it gets another of the same bucket.
fn move_back(from: &Path, to: &Path) -> Result<()> {
    disk::make_folders(parent(to))?;
    let name = name_of(to);
    let (stem, end) = name.split_at(name.len() - extension(&name).len());
    let (mut to, mut copy) = (to.to_owned(), 0);
    loop {
        match disk::rename_new(from, &to) {
            Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::AlreadyExists) => copy += 1,
            Err(_) if Stamp::of(from)?.is_none() => return Ok(()),
            done => return done,
        }
        to.set_file_name(format!("{stem}_copy_{copy}{end}"));
    }
}

impl<'a> Placed<'a> {
    fn files(&self, role: Role) -> impl Iterator<Item = &'a Listed> {
        self.change.files.iter().filter(move |file| file.role == role)
    }

    /// The first listed file of this role that is not in `folder` as it was.
    fn first_changed(&self, folder: &Path, role: Role) -> Result<Option<PathBuf>> {
        for file in self.files(role) {
            if !file.is(Stamp::of(&under(folder, &file.path))?) {
                return Ok(Some(under(&self.live, &file.path)));
            }
        }
        Ok(None)
    }

    fn require_unchanged(&self, folder: &Path, role: Role) -> Result<()> {
        let Some(path) = self.first_changed(folder, role)? else { return Ok(()) };
        let error = Error::from(io::Error::other("another program changed or removed this file meanwhile"));
        Err(error.with_remedy("its folder is as it was: wait for that program, then try again").in_file(path.display()))
    }

    fn is_swap(&self) -> bool {
        matches!(self.change.action, Action::Swap { .. })
    }

    fn is_applied(&self) -> Result<bool> {
        match (self.change.action, inode(&self.staged)?) {
            (Action::Add { .. }, found) => Ok(found.is_none()),
            (Action::Swap { old, new }, Some(found)) if found == old || found == new => Ok(found == old),
            (Action::Swap { .. }, _) => {
                let cause = "an interrupted job left this folder, which has since been copied or removed";
                let remedy = "it may hold some of the table's files: put those back, then remove the job's folder";
                Err(Error::unsupported(cause, remedy).in_file(self.staged.display()))
            }
        }
    }

    /// Exchanges the folders, then repeats in the table what others did to the folder that has just left it.
    fn exchange(&self) -> Result<()> {
        disk::exchange(&self.staged, &self.live)?;
        self.clear(Path::new(""), None)?;
        for file in self.files(Role::Link) {
            let live = self.live.join(&file.path);
            if Stamp::of(&self.staged.join(&file.path))?.is_none() && file.is(Stamp::of(&live)?) {
                disk::remove_file(&live)?;
            }
        }
        Ok(())
    }

    fn apply(&self) -> Result<()> {
        if !self.is_swap() {
            return disk::rename_new(&self.staged, &self.live);
        }
        self.require_unchanged(&self.live, Role::Old)?;
        self.exchange()?;
        // No path leads to them now, so only a writer that has one open can change it after this.
        self.require_unchanged(&self.staged, Role::Old)
    }

    /// It needs no free space.
    fn undo(&self) -> Result<()> {
        let (Action::Add { new } | Action::Swap { new, .. }) = self.change.action;
        // Once another program has changed the new files, the old ones no longer stand for them.
        if !self.is_applied()?
            || inode(&self.live)? != Some(new)
            || self.first_changed(&self.live, Role::New)?.is_some()
        {
            return Ok(());
        }
        if self.is_swap() { self.exchange() } else { disk::rename_new(&self.live, &self.staged) }
    }

    /// Moves into the table what the journal does not list. With a report, it also deals with what it lists.
    fn clear(&self, inner: &Path, sweeping: Option<&Report>) -> Result<()> {
        let mut listed_files = Vec::new();
        for (path, is_folder) in entries(&self.staged, inner)? {
            let (staged, live) = (self.staged.join(&path), self.live.join(&path));
            match (self.by_path.get(path.as_path()), sweeping) {
                _ if is_folder && (self.folders.contains(path.as_path()) || live.is_dir()) => match sweeping {
                    Some(report) => self.sweep(&path, report)?,
                    None => self.clear(&path, None)?,
                },
                (None, _) => move_back(&staged, &live)?,
                (Some(listed), _) => listed_files.push(listed),
            }
        }
        sweeping.map_or(Ok(()), |report| disk::overlapped(&listed_files, |listed| self.dispose(listed, report)))
    }

    fn dispose(&self, listed: &[&Listed], report: &Report) -> Result<()> {
        let (staged, live) = (&self.staged.join(&listed[0].path), &self.live.join(&listed[0].path));
        let found = Stamp::of(staged)?;
        if listed.iter().any(|file| file.is(found)) {
            return disk::remove_file(staged);
        }
        if listed[0].role != Role::Link {
            report.note(format!(
                "{} changed as it was replaced, and was kept: check it for repeated rows",
                live.display()
            ));
        } else if listed[0].is(Stamp::of(live)?) {
            // Another program replaced the file after it had been linked.
            return disk::rename(staged, live);
        }
        move_back(staged, live)
    }

    /// Empties a staged folder and removes it. The system refuses that while it holds anything.
    fn sweep(&self, inner: &Path, report: &Report) -> Result<()> {
        for left in (0..SWEEPS).rev() {
            self.clear(inner, Some(report))?;
            match disk::remove_folder(&under(&self.staged, inner)) {
                Err(error) if left > 0 && error.kind() == ErrorKind::Io(io::ErrorKind::DirectoryNotEmpty) => {}
                done => return done,
            }
        }
        Ok(())
    }
}

/// A journal that is on the disk.
pub(super) struct Journalled<'a> {
    /// The transaction's folder.
    folder: &'a Path,
    changes: Vec<Placed<'a>>,
}

impl<'a> Journalled<'a> {
    pub(super) fn new(root: &Path, folder: &'a Path, changes: &'a [Change]) -> Self {
        let place = |change: &'a Change| {
            let mut by_path: HashMap<&Path, Vec<_>> = HashMap::new();
            change.files.iter().for_each(|file| by_path.entry(&file.path).or_default().push(file));
            let folders = change.files.iter().flat_map(|file| file.path.ancestors().skip(1)).collect();
            let (staged, live) = (under(&folder.join(STAGED), &change.path), under(root, &change.path));
            Placed { change, staged, live, by_path, folders }
        };
        Self { folder, changes: changes.iter().map(place).collect() }
    }

    /// Flushes the table's folders whose names have changed.
    fn flush_table(&self) -> Result<()> {
        let parents = self.changes.iter().map(|it| parent(&it.live));
        let folders: BTreeSet<&Path> = parents.chain(self.changes.iter().map(|it| it.live.as_path())).collect();
        disk::flush_all(&folders.into_iter().filter(|it| it.is_dir()).map(PathBuf::from).collect::<Vec<_>>())
    }

    /// Decides the outcome for good.
    fn settle(&self) -> Result<()> {
        self.flush_table()?;
        disk::rename(&self.folder.join(JOURNAL), &self.folder.join(SETTLED))
    }

    pub(super) fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(Placed::apply)?;
        self.settle()
    }

    pub(super) fn undo(&self) -> Result<()> {
        self.changes.iter().try_for_each(Placed::undo)?;
        self.settle()
    }

    /// Finishes an interrupted transaction that had made all its changes, and undoes any other. It says which.
    pub(super) fn resolve(&self) -> Result<&'static str> {
        let applied: Vec<bool> = self.changes.iter().map(Placed::is_applied).collect::<Result<_>>()?;
        let (mut complete, mut reversible) = (!applied.contains(&false), Vec::new());
        for (change, applied) in self.changes.iter().zip(applied) {
            let found =
                |file: &Listed| Stamp::of(&change.staged.join(&file.path)).map(|it| it.map(|it| it == file.stamp));
            let old: Vec<Option<bool>> =
                change.files(Role::Old).filter(|_| applied).map(found).collect::<Result<_>>()?;
            complete &= !old.contains(&Some(false));
            // If something has cleaned old files away since, their rows are now in the new ones alone.
            reversible.extend((!old.contains(&None)).then_some(change));
        }
        if !complete {
            reversible.into_iter().try_for_each(Placed::undo)?;
        }
        self.settle().map(|()| if complete { "finished" } else { "undone" })
    }

    /// Removes a settled transaction.
    pub(super) fn clean(&self, report: &Report) -> Result<()> {
        disk::flush(self.folder)?;
        for change in &self.changes {
            if Stamp::of(&change.staged)?.is_some() && change.staged.metadata()?.is_dir() {
                change.sweep(Path::new(""), report)?;
            }
        }
        // Files that were moved back must be on the disk before the journal that protects them goes.
        self.flush_table()?;
        disk::remove_tree(self.folder)
    }
}
