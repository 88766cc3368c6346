//! Stages one file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use hformat_core::{Error, ErrorKind, Result, Sink};
use tempfile::TempDir;

use super::{Uploads, already_exists, disk, parent};
use crate::storage::{Found, look};

const REMEDY: &str = "choose another name, or pass --overwrite";

/// A file being written. Dropping it removes what was written.
pub(crate) struct StagedFile {
    /// A hidden folder beside a local target, and so on its file system.
    stage: TempDir,
    upload: Option<Uploads>,
    target: PathBuf,
    replace: bool,
}

impl StagedFile {
    /// The size of the file that would be replaced, or the reason why nothing may be written here.
    pub(crate) fn check(target: &Path, replace: bool) -> Result<Option<u64>> {
        match look(target)? {
            Found::Folder | Found::Special => {
                let remedy = "choose another name, or to load a table pass --append, --partition or --partition-by";
                Err(Error::usage("the output is a file, and this is not one", remedy))
            }
            Found::Nothing => Ok(None),
            Found::File(_) if !replace => Err(already_exists(REMEDY)),
            Found::File(Some(stamp)) => Ok(Some(stamp.size)),
            Found::File(None) => Ok(Some(fs::metadata(target)?.len())),
        }
    }

    /// Starts a file at a resolved path, making the folders above it.
    pub(crate) fn start(target: PathBuf, replace: bool) -> Result<(Self, Sink)> {
        Self::check(&target, replace)?;
        if let Some(upload) = Uploads::below(parent(&target))? {
            let sink = upload.create(&target)?;
            return Ok((Self { stage: tempfile::tempdir()?, upload: Some(upload), target, replace }, sink));
        }
        disk::make_folders(parent(&target))?;
        let stage = tempfile::Builder::new().prefix(".hformat-").tempdir_in(parent(&target))?;
        let staged = Self { stage, upload: None, target, replace };
        let sink = disk::create(&staged.content())?;
        Ok((staged, sink))
    }

    /// A folder for temporary files, on the output's disk if it has one.
    pub(crate) fn scratch(&self) -> &Path {
        self.stage.path()
    }

    fn content(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// Puts the file in place, in one step. What it replaces keeps its permissions.
    pub(crate) fn publish(self) -> Result<()> {
        if let Some(upload) = &self.upload {
            upload.finish()?;
            return Self::check(&self.target, self.replace).and_then(|_| upload.publish());
        }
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
