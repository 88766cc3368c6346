//! One file to read: on disk, or spooled from a pipe.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use hformat_core::{Error, FileSource, MemorySource, Result, Source};
use hformat_table::names::bucket_of;

/// A file to read.
#[derive(Debug)]
pub(crate) struct InputFile {
    pub name: Arc<str>,
    pub size: u64,
    /// Its index among the plan's partitions.
    pub partition: usize,
    /// The bucket that its name stands for, if its table is bucketed.
    pub bucket: Option<u32>,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Disk {
        path: PathBuf,
        modified: Option<SystemTime>,
    },
    /// A pipe's bytes, kept in a temporary file because readers seek.
    Spooled(MemorySource),
}

impl InputFile {
    /// A regular file.
    pub(crate) fn on_disk(path: PathBuf, partition: usize) -> Result<Self> {
        let name: Arc<str> = path.display().to_string().into();
        let metadata = fs::metadata(&path).map_err(|error| Error::from(error).in_file(&name))?;
        if !metadata.is_file() {
            return Err(Error::unsupported("it is not a regular file", "move it out of the table").in_file(name));
        }
        let bucket = path.file_name().and_then(|name| bucket_of(name.to_str()?));
        let place = Place::Disk { path, modified: metadata.modified().ok() };
        Ok(Self { name, size: metadata.len(), partition, bucket, place })
    }

    /// A file that the user named, which may be a pipe, or `-` for standard input.
    pub(super) fn named(input: &Path, partition: usize) -> Result<Self> {
        if input == Path::new("-") {
            Self::spooled("standard input", io::stdin().lock(), partition)
        } else if fs::metadata(input)?.is_file() {
            Self::on_disk(input.to_owned(), partition)
        } else {
            Self::spooled(&input.display().to_string(), File::open(input)?, partition)
        }
    }

    /// An input whose format finds its rows elsewhere.
    pub(super) fn stand_in(name: &str) -> Self {
        let place = Place::Spooled(MemorySource::new(name, Vec::new()));
        Self { name: name.into(), size: 0, partition: 0, bucket: None, place }
    }

    /// When it was last written to, unless it is a pipe.
    pub(crate) fn modified(&self) -> Option<SystemTime> {
        if let Place::Disk { modified, .. } = self.place { modified } else { None }
    }

    fn spooled(name: &str, mut pipe: impl io::Read, partition: usize) -> Result<Self> {
        let mut spool = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut spool)?;
        spool.rewind()?;
        let source = FileSource::from_file(name.to_owned(), spool)?;
        Ok(Self { name: name.into(), size: source.size(), partition, bucket: None, place: Place::Spooled(source) })
    }

    pub(crate) fn open(&self) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(match &self.place {
            Place::Disk { path, .. } => FileSource::open(path)?,
            Place::Spooled(source) => source.clone(),
        }))
    }

    /// Fails if the file was written to since it was listed: its rows could then be a mix of old and new.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let Place::Disk { path, modified } = &self.place else { return Ok(()) };
        match fs::metadata(path) {
            Ok(now) if now.len() == self.size && now.modified().ok() == *modified => Ok(()),
            _ => Err(changed().in_file(&self.name)),
        }
    }
}

pub(crate) fn changed() -> Error {
    Error::from(io::Error::other("the file changed while it was being read"))
        .with_remedy("wait until its writer has finished, then try again")
}
