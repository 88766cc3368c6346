//! Output appears whole or not at all: it is written under a hidden name, flushed to disk, then renamed.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use hformat_core::{Error, Result, Sink};
use tempfile::TempDir;

/// A file or folder being written. Dropping it removes what was written.
#[derive(Debug)]
pub struct Staged {
    /// A hidden folder beside the target, and so on its file system.
    stage: TempDir,
    target: PathBuf,
    replace: bool,
}

fn exists() -> Error {
    Error::from(io::Error::new(io::ErrorKind::AlreadyExists, "it already exists"))
        .with_remedy("choose another name, or pass --overwrite")
}

/// The target's real place, so that a link is written through and the inputs can be recognised.
fn resolve(target: &Path) -> io::Result<PathBuf> {
    target.canonicalize().or_else(|error| {
        let target = std::path::absolute(target)?;
        let (parent, name) =
            target.parent().zip(target.file_name()).filter(|_| error.kind() == io::ErrorKind::NotFound).ok_or(error)?;
        Ok(parent.canonicalize()?.join(name))
    })
}

impl Staged {
    fn new(target: &Path, is_folder: bool, replace: bool, inputs: &[PathBuf]) -> Result<Self> {
        let target = resolve(target)?;
        let overlaps = |input: PathBuf| input.starts_with(&target) || target.starts_with(&input);
        if let Some(input) = inputs.iter().find(|input| input.canonicalize().is_ok_and(overlaps)) {
            return Err(Error::usage(
                format!("the output overlaps the input {}", input.display()),
                "write somewhere else",
            ));
        }
        match fs::metadata(&target) {
            Ok(found) if if is_folder { !found.is_dir() } else { !found.is_file() } => {
                let wanted = if is_folder { "a folder" } else { "a file" };
                return Err(Error::usage(
                    format!("the output is {wanted}, and this is not one"),
                    "choose another name",
                ));
            }
            Ok(_) if !replace => return Err(exists()),
            _ => {}
        }
        let stage = tempfile::Builder::new().prefix(".hformat-").tempdir_in(target.parent().unwrap_or(&target))?;
        Ok(Self { stage, target, replace })
    }

    /// A hidden folder on the output's disk, for temporary files.
    pub fn scratch(&self) -> &Path {
        self.stage.path()
    }

    fn content(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// Starts a file that must not overlap any of `inputs`.
    pub fn file(target: &Path, replace: bool, inputs: &[PathBuf]) -> Result<(Self, Sink)> {
        let staged = Self::new(target, false, replace, inputs)?;
        let sink = DurableFile::create(&staged.content())?;
        Ok((staged, sink))
    }

    /// Starts a folder that must not overlap any of `inputs`.
    pub fn folder(target: &Path, replace: bool, inputs: &[PathBuf]) -> Result<Self> {
        let staged = Self::new(target, true, replace, inputs)?;
        fs::create_dir(staged.content())?;
        Ok(staged)
    }

    /// Starts a file inside a staged folder.
    pub fn create(&self, name: &Path) -> Result<Sink> {
        DurableFile::create(&self.content().join(name))
    }

    /// Puts the output in place, in one step. What it replaces keeps its permissions.
    pub fn publish(self) -> Result<()> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        let content = self.content();
        if content.is_dir() {
            fs::read_dir(&content)?.try_for_each(|entry| File::open(entry?.path())?.sync_all())?;
        }
        File::open(&content)?.sync_all()?;
        let old = fs::metadata(&self.target).ok();
        match old {
            Some(_) if !self.replace => return Err(exists()),
            Some(old) => {
                fs::set_permissions(&content, old.permissions())?;
                let flags = if old.is_dir() { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
                renameat_with(CWD, &content, CWD, &self.target, flags).map_err(io::Error::from)?;
            }
            None => fs::rename(&content, &self.target)?,
        }
        Ok(File::open(self.target.parent().unwrap_or(&self.target))?.sync_all()?)
    }
}

/// A file whose bytes start on their way to the disk as they are written, so that the last flush is short.
struct DurableFile {
    file: File,
    unflushed: usize,
}

impl DurableFile {
    const FLUSH_EVERY: usize = 4 << 20;

    fn create(path: &Path) -> Result<Sink> {
        Ok(Box::new(Self { file: File::create_new(path)?, unflushed: 0 }))
    }
}

impl Write for DurableFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(&bytes[..bytes.len().min(Self::FLUSH_EVERY)])?;
        self.unflushed += written;
        if self.unflushed >= Self::FLUSH_EVERY {
            self.unflushed = 0;
            #[cfg(target_os = "linux")]
            // SAFETY: the descriptor is open, and the call touches no memory. It is a hint: `publish` reports failures.
            unsafe {
                libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(&self.file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
            }
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
