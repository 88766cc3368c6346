//! One file to read: on disk, in a store, or spooled from a pipe.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use hformat_core::{Error, FileSource, MemorySource, Result, Source, store::Object};
use hformat_table::names::bucket_of;

use crate::{
    commit::Stamp,
    storage::{is_url, missing, remote},
};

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
    /// A file of a store whose first bytes are on their way, for whoever opens it next.
    early: Mutex<Option<Arc<dyn Source>>>,
}

#[derive(Clone, Debug)]
enum Place {
    Disk {
        path: PathBuf,
        modified: Option<SystemTime>,
    },
    /// At the URL that is its name.
    Store(Stamp),
    /// A pipe's bytes, kept in a temporary file because readers seek.
    Spooled(MemorySource),
}

impl InputFile {
    fn new(name: Arc<str>, size: u64, partition: usize, place: Place) -> Self {
        let bucket = name.rsplit('/').next().and_then(bucket_of).filter(|_| !matches!(place, Place::Spooled(_)));
        Self { name, size, partition, bucket, place, early: Mutex::default() }
    }

    /// A regular file. One in a store comes with the stamp from its listing.
    pub(crate) fn listed(path: PathBuf, stamp: Option<Stamp>, partition: usize) -> Result<Self> {
        let name: Arc<str> = path.display().to_string().into();
        if let Some(stamp) = stamp.filter(|_| is_url(&path)) {
            return Ok(Self::new(name, stamp.size, partition, Place::Store(stamp)));
        }
        let metadata = fs::metadata(&path).map_err(|error| Error::from(error).in_file(&name))?;
        if !metadata.is_file() {
            return Err(Error::unsupported("it is not a regular file", "move it out of the table").in_file(name));
        }
        Ok(Self::new(name, metadata.len(), partition, Place::Disk { path, modified: metadata.modified().ok() }))
    }

    pub(crate) fn in_partition(&self, partition: usize) -> Self {
        Self::new(self.name.clone(), self.size, partition, self.place.clone())
    }

    /// The same file, with other bytes to read.
    pub(super) fn replaced_by(&self, source: MemorySource) -> Self {
        Self { bucket: self.bucket, ..Self::new(self.name.clone(), self.size, self.partition, Place::Spooled(source)) }
    }

    /// What [`Self::listed`] takes, unless it is a pipe.
    pub(super) fn location(&self) -> Option<(&Path, Option<Stamp>)> {
        match &self.place {
            Place::Disk { path, .. } => Some((path, None)),
            Place::Store(stamp) => Some((Path::new(&*self.name), Some(*stamp))),
            Place::Spooled(_) => None,
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.place, Place::Store(_))
    }

    /// A local file that the user named, which may be a pipe, or `-` for standard input.
    pub(super) fn named(input: &Path, partition: usize) -> Result<Self> {
        if input == Path::new("-") {
            Self::spooled("standard input", io::stdin().lock(), partition)
        } else if fs::metadata(input)?.is_file() {
            Self::listed(input.to_owned(), None, partition)
        } else {
            Self::spooled(&input.display().to_string(), File::open(input)?, partition)
        }
    }

    /// An input whose format finds its rows elsewhere.
    pub(super) fn stand_in(name: &str) -> Self {
        Self::new(name.into(), 0, 0, Place::Spooled(MemorySource::new(name, Vec::new())))
    }

    /// When it was last written to, unless it is a pipe.
    pub(crate) fn modified(&self) -> Option<SystemTime> {
        match self.place {
            Place::Disk { modified, .. } => modified,
            Place::Store(stamp) => Some(Object::from(stamp).modified),
            Place::Spooled(_) => None,
        }
    }

    fn spooled(name: &str, mut pipe: impl io::Read, partition: usize) -> Result<Self> {
        let mut spool = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut spool)?;
        spool.rewind()?;
        let source = FileSource::from_file(name.to_owned(), spool)?;
        Ok(Self::new(name.into(), source.size(), partition, Place::Spooled(source)))
    }

    fn early(&self) -> MutexGuard<'_, Option<Arc<dyn Source>>> {
        self.early.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn open(&self) -> Result<Arc<dyn Source>> {
        match &self.place {
            Place::Disk { path, .. } => Ok(Arc::new(FileSource::open(path)?)),
            Place::Spooled(source) => Ok(Arc::new(source.clone())),
            Place::Store(stamp) => self.early().take().map(Ok).unwrap_or_else(|| {
                let path = Path::new(&*self.name);
                remote(path)?.ok_or_else(|| missing(path))?.store.open(&self.name, (*stamp).into())
            }),
        }
    }

    /// Has a store start on what opening it will need, and does not wait.
    pub(crate) fn prefetch(&self) {
        if self.is_remote() {
            let source = self.open().ok();
            *self.early() = source;
        }
    }

    /// Fails if the file was written to since it was listed: its rows could then be a mix of old and new.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let Place::Disk { path, modified } = &self.place else { return Ok(()) };
        match fs::metadata(path) {
            Ok(now) if now.len() == self.size && now.modified().ok() == *modified => Ok(()),
            _ => Err(Error::changed().in_file(&self.name)),
        }
    }
}
