//! Stages one file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use hformat_core::{Error, ErrorKind, Result, Sink};
use tempfile::TempDir;

use super::{already_exists, disk, parent};

const REMEDY: &str = "choose another name, or pass --overwrite";

/// A file being written. Dropping it removes what was written.
#[derive(Debug)]
pub(crate) struct StagedFile {
    /// A hidden folder beside the target, and so on its file system.
    stage: TempDir,
    target: PathBuf,
    replace: bool,
}

impl StagedFile {
    /// The size of the file that would be replaced, or the reason why nothing may be written here.
    pub(crate) fn check(target: &Path, replace: bool) -> Result<Option<u64>> {
        match fs::metadata(target) {
            Ok(found) if !found.is_file() => {
                let remedy = "choose another name, or to load a table pass --append, --partition or --partition-by";
                Err(Error::usage("the output is a file, and this is not one", remedy))
            }
            Ok(_) if !replace => Err(already_exists(REMEDY)),
            found => Ok(found.ok().map(|found| found.len())),
        }
    }

    /// Starts a file at a resolved path, making the folders above it.
    pub(crate) fn start(target: PathBuf, replace: bool) -> Result<(Self, Sink)> {
        Self::check(&target, replace)?;
        disk::make_folders(parent(&target))?;
        let stage = tempfile::Builder::new().prefix(".hformat-").tempdir_in(parent(&target))?;
        let staged = Self { stage, target, replace };
        let sink = disk::create(&staged.content())?;
        Ok((staged, sink))
    }

    /// A hidden folder on the output's disk, for temporary files.
    pub(crate) fn scratch(&self) -> &Path {
        self.stage.path()
    }

    fn content(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// Puts the file in place, in one step. What it replaces keeps its permissions.
    pub(crate) fn publish(self) -> Result<()> {
        let content = self.content();
        disk::flush(&content)?;
        match fs::metadata(&self.target) {
            Ok(old) if self.replace => {
                fs::set_permissions(&content, old.permissions())?;
                disk::rename(&content, &self.target)?;
            }
            _ => disk::rename_new(&content, &self.target).map_err(|error| match error.kind() {
                ErrorKind::Io(io::ErrorKind::AlreadyExists) => already_exists(REMEDY),
                _ => error,
            })?,
        }
        disk::flush(parent(&self.target))
    }
}
