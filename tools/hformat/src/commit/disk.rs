//! Every step that changes a disk. The crate's own tests can make each one fail.

use std::{
    fs::{self, File},
    io::{self, Write},
    iter,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use hformat_core::{Error, Result, Sink};
use rustix::{
    fs::{CWD, RenameFlags, XattrFlags, renameat_with},
    io::Errno,
};

use super::durable::DurableFile;

/// Past this many, one flush of the whole file system is quicker than one for each.
#[cfg(target_os = "linux")]
const MOST_FLUSHED_SINGLY: usize = 256;
const MOST_OVERLAPPED: usize = 16;
const LARGEST_ATTRIBUTE: usize = 64 << 10;

fn step<T>(doing: &'static str, path: &Path, act: impl FnOnce() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    let act = || super::faults::before(doing, path).and_then(|()| act());
    act().map_err(|error| Error::from(error).within(doing).in_file(path.display()))
}

/// Makes a folder and those above it, unless they exist.
pub(crate) fn make_folders(path: &Path) -> Result<()> {
    if path.is_dir() { Ok(()) } else { step("making the folder", path, || fs::create_dir_all(path)) }
}

/// Makes a new folder that only its owner can enter.
pub(super) fn make_private_folder(path: &Path) -> Result<()> {
    step("making the folder", path, || fs::DirBuilder::new().mode(0o700).create(path))
}

/// Starts a new file. It is complete only once the sink has been flushed.
pub(crate) fn create(path: &Path) -> Result<Sink> {
    let file = step("creating", path, || File::create_new(path))?;
    Ok(Box::new(NewFile { file: DurableFile::new(file), path: path.to_owned() }))
}

pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    step("copying", from, || fs::copy(from, to).map(drop))
}

pub(super) fn link(from: &Path, to: &Path) -> Result<()> {
    step("linking", from, || fs::hard_link(from, to))
}

/// Renames, replacing any file of that name.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    step("renaming", to, || fs::rename(from, to))
}

/// Renames, unless the name is taken.
pub(super) fn rename_new(from: &Path, to: &Path) -> Result<()> {
    step("renaming", to, || match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Network file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if fs::symlink_metadata(to).is_ok() => {
            Err(Errno::EXIST.into())
        }
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::rename(from, to),
        done => Ok(done?),
    })
}

/// Gives each of two folders the other's name, in one step.
pub(super) fn exchange(staged: &Path, live: &Path) -> Result<()> {
    step("swapping the folder", live, || Ok(renameat_with(CWD, staged, CWD, live, RenameFlags::EXCHANGE)?))
}

pub(crate) fn remove_file(path: &Path) -> Result<()> {
    step("removing", path, || fs::remove_file(path))
}

/// Removes a folder, if it is empty.
pub(super) fn remove_folder(path: &Path) -> Result<()> {
    step("removing the folder", path, || fs::remove_dir(path))
}

/// Removes a folder that holds only what a job made.
pub(super) fn remove_tree(path: &Path) -> Result<()> {
    step("removing the staged files", path, || fs::remove_dir_all(path))
}

/// Waits until a file's bytes, or a folder's names, are on the disk.
pub(crate) fn flush(path: &Path) -> Result<()> {
    step("flushing", path, || File::open(path)?.sync_all())
}

/// The same for many on one file system.
pub(crate) fn flush_all(paths: &[PathBuf]) -> Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_FLUSHED_SINGLY {
        return step("flushing its file system", &paths[0], || Ok(rustix::fs::syncfs(File::open(&paths[0])?)?));
    }
    overlapped(paths, |path| flush(path))
}

/// Takes a step for each item, several at once: each mostly waits for the disk, which can serve them together.
pub(super) fn overlapped<T: Sync>(items: &[T], step: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take_steps = || iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&step);
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, take_steps).ok();
        let others: Vec<_> = (1..items.len().min(MOST_OVERLAPPED)).filter_map(start).collect();
        let join = |other: thread::ScopedJoinHandle<'_, _>| other.join().unwrap_or_else(|it| resume_unwind(it));
        others.into_iter().map(join).fold(take_steps(), Result::and)
    })
}

/// Gives a file or folder the owner, group, permissions and access control lists of another.
pub(crate) fn copy_access(from: &Path, to: &Path) -> Result<()> {
    step("keeping the owner and permissions", to, || {
        let (old, new) = (fs::metadata(from)?, fs::metadata(to)?);
        if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
            std::os::unix::fs::chown(to, Some(old.uid()), Some(old.gid()))?;
        }
        let mut value = vec![0; LARGEST_ATTRIBUTE];
        for name in ["system.posix_acl_access", "system.posix_acl_default"] {
            match rustix::fs::getxattr(from, name, &mut value[..]) {
                Ok(size) => rustix::fs::setxattr(to, name, &value[..size], XattrFlags::empty())?,
                // It may have inherited a list that the old one lacks. Most often neither has one.
                Err(_) => _ = rustix::fs::removexattr(to, name),
            }
        }
        fs::set_permissions(to, old.permissions())
    })
}

struct NewFile {
    file: DurableFile,
    path: PathBuf,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(step("writing", &self.path, || self.file.write(bytes))?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(step("writing", &self.path, || self.file.flush())?)
    }
}
