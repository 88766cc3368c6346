//! What one statement will do to the files and the catalog. Nothing that a query sees changes until it is committed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    ops::Deref,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use hformat::{Context, Error, Result};

use super::{TRASH, Warehouse, at, entries, journal::exists, resolve};
use crate::catalog::{Edit, Step};

/// What becomes of files that are removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Removal {
    Trash,
    Purge,
}

pub(crate) struct Change {
    warehouse: Warehouse,
    edits: Vec<Edit>,
    steps: Vec<Step>,
    /// Names its folder in the trash.
    moment: String,
    /// The folders that its steps make or bring.
    made: BTreeSet<PathBuf>,
    reserved: BTreeSet<PathBuf>,
    /// A scratch folder for each device, as files cannot be renamed from one to another.
    scratch: BTreeMap<u64, PathBuf>,
    names_used: u64,
    /// Folders to remove afterwards, if they are empty by then.
    spare: BTreeSet<PathBuf>,
}

impl Deref for Change {
    type Target = Warehouse;

    fn deref(&self) -> &Warehouse {
        &self.warehouse
    }
}

/// The nearest folder that exists at or above a path, and its device.
fn footing(path: &Path) -> Result<(&Path, u64)> {
    let folder = path.ancestors().find(|it| it.is_dir()).unwrap_or(path);
    Ok((folder, at(folder, folder.metadata())?.dev()))
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl Change {
    /// Plans a change with `plan`, and commits it unless that fails.
    pub(crate) fn run(folder: &Path, context: &Context, plan: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let warehouse = Warehouse::write(folder)?;
        let moment = jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S%.6f").to_string();
        let (edits, steps, made, reserved, scratch, spare) = Default::default();
        let mut change = Self { warehouse, edits, steps, moment, made, reserved, scratch, names_used: 0, spare };
        let planned = plan(&mut change).and_then(|()| context.progress.check());
        let Self { mut warehouse, steps, edits, spare, .. } = change;
        let committed = planned
            .and_then(|()| if steps.is_empty() && edits.is_empty() { Ok(()) } else { warehouse.commit(steps, edits) });
        let tidied = warehouse.recover();
        committed?;
        spare.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
        tidied.unwrap_or_else(|error| context.report.note(format!("temporary files were left: {error}")));
        Ok(())
    }

    pub(crate) fn edit(&mut self, edit: Edit) {
        self.edits.push(edit);
    }

    /// An unused path on the same device as a folder. What is left there is deleted when the statement ends.
    pub(crate) fn scratch(&mut self, near: &Path) -> Result<PathBuf> {
        let (footing, device) = footing(near)?;
        if !self.scratch.contains_key(&device) {
            let mut folder = self.own_scratch();
            if self::footing(&folder)?.1 != device {
                folder = footing.join(format!(".hformat-sql-{}", self.moment));
                self.steps.push(Step::Scratch(self.warehouse.stored(&folder)));
                let journal = self.steps.iter().filter(|step| matches!(step, Step::Scratch(_))).cloned().collect();
                self.warehouse.catalog.apply(&[Edit::Journal(journal)])?;
            }
            at(&folder, fs::create_dir(&folder))?;
            self.scratch.insert(device, folder);
        }
        self.names_used += 1;
        Ok(self.scratch[&device].join(self.names_used.to_string()))
    }

    pub(crate) fn make_folder(&mut self, folder: &Path) -> Result<()> {
        if !self.made.contains(folder) && !folder.is_dir() {
            if exists(folder) {
                return Err(Error::usage("it is not a folder", "move it away").in_file(folder.display()));
            }
            self.make_folder(parent(folder))?;
            self.steps.push(Step::MakeFolder(self.warehouse.stored(folder)));
            self.made.insert(folder.to_owned());
        }
        Ok(())
    }

    /// Whether a file or folder can be renamed to a place.
    pub(crate) fn can_move(from: &Path, to: &Path) -> Result<bool> {
        Ok(at(from, from.symlink_metadata())?.dev() == footing(parent(to))?.1)
    }

    /// Moves a file or folder to a path that will be free by then.
    pub(crate) fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.make_folder(parent(to))?;
        let inode = at(from, from.symlink_metadata())?.ino();
        self.steps.push(Step::Move { from: self.warehouse.stored(from), to: self.warehouse.stored(to), inode });
        self.made.insert(to.to_owned());
        Ok(())
    }

    pub(crate) fn copy_file(&mut self, from: &Path, to: &Path) -> Result<()> {
        let copy = self.scratch(parent(to))?;
        at(from, fs::copy(from, &copy))?;
        at(&copy, File::open(&copy).and_then(|file| file.sync_all()))?;
        self.rename(&copy, to)
    }

    /// Moves a file, even to another device. A link is replaced with what it leads to.
    pub(crate) fn move_file(&mut self, from: &Path, to: &Path) -> Result<()> {
        if !from.is_symlink() && Self::can_move(from, to)? {
            return self.rename(from, to);
        }
        self.copy_file(from, to)?;
        self.remove(from, Removal::Purge)
    }

    /// Moves a folder, if it exists, to a place that is free or empty.
    pub(crate) fn move_folder(&mut self, from: &Path, to: &Path) -> Result<()> {
        if fs::read_dir(to).is_ok_and(|mut inside| inside.next().is_none()) {
            self.remove(to, Removal::Purge)?;
        } else if exists(to) {
            return Err(Error::usage("it is in the way", "move it, or choose another name").in_file(to.display()));
        }
        if exists(from) { self.rename(from, to) } else { Ok(()) }
    }

    /// Refuses a folder that this statement writes already: its names were chosen from what is there now.
    pub(crate) fn reserve(&mut self, folder: &Path) -> Result<()> {
        let twice = || Error::usage("the statement writes there twice", "use two statements").in_file(folder.display());
        self.reserved.insert(resolve(folder)?).then_some(()).ok_or_else(twice)
    }

    /// Removes a file or folder, if it exists.
    pub(crate) fn remove(&mut self, path: &Path, removal: Removal) -> Result<()> {
        if !exists(path) {
            return Ok(());
        } else if !path.is_symlink() {
            self.check_removable(path)?;
        }
        let stored = self.warehouse.stored(path);
        let mut to = self.root.join(TRASH).join(&self.moment).join(stored.strip_prefix("/").unwrap_or(&stored));
        if removal == Removal::Purge {
            to = self.scratch(parent(path))?;
        } else if !Self::can_move(path, &to)? {
            to = parent(path).join(TRASH).join(&self.moment).join(path.file_name().unwrap_or_default());
        }
        self.rename(path, &to)
    }

    /// A link may have been laid since the location was checked.
    fn check_removable(&self, path: &Path) -> Result<()> {
        if path.is_dir() && self.is_reserved(&resolve(path)?) {
            return Err(Error::usage("it holds the warehouse's catalog", "use SET LOCATION").in_file(path.display()));
        }
        Ok(())
    }

    /// Removes what a folder holds.
    pub(crate) fn empty(&mut self, folder: &Path, removal: Removal) -> Result<()> {
        self.check_removable(folder)?;
        entries(folder)?.iter().try_for_each(|name| self.remove(&folder.join(name), removal))
    }

    /// Has a folder, and those above it short of `top`, removed afterwards if they are empty.
    pub(crate) fn tidy(&mut self, folder: &Path, top: &Path) {
        self.spare.extend(folder.ancestors().take_while(|it| it.starts_with(top) && *it != top).map(Path::to_owned));
    }
}
