//! Finds the files to read.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use hformat_core::{Error, FileSource, MemorySource, Result, Source};

/// A file to read.
#[derive(Debug)]
pub(crate) struct InputFile {
    pub name: Arc<str>,
    pub size: u64,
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
    fn on_disk(path: PathBuf, metadata: &fs::Metadata) -> Self {
        let name = path.display().to_string().into();
        Self { name, size: metadata.len(), place: Place::Disk { path, modified: metadata.modified().ok() } }
    }

    fn spooled(name: &str, mut pipe: impl io::Read) -> Result<Self> {
        let mut spool = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut spool)?;
        spool.rewind()?;
        let source = FileSource::from_file(name.to_owned(), spool)?;
        Ok(Self { name: name.into(), size: source.size(), place: Place::Spooled(source) })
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

fn changed() -> Error {
    Error::from(io::Error::other("the file changed while it was being read"))
        .with_remedy("wait until its writer has finished, then try again")
}

fn visible_files(folder: &Path) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_name().as_encoded_bytes().starts_with(b"_")
        {
            continue;
        }
        let path = entry.path();
        let metadata = fs::metadata(&path).map_err(|error| Error::from(error).in_file(path.display()))?;
        if !metadata.is_file() {
            return Err(Error::unsupported("it is not a file", "name the files inside it").in_file(path.display()));
        }
        files.push(InputFile::on_disk(path, &metadata));
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// The files of one input: itself, a folder's visible files in name order, or what a pipe gives.
pub(crate) fn list(input: &Path) -> Result<Vec<InputFile>> {
    if input == Path::new("-") {
        return Ok(vec![InputFile::spooled("standard input", io::stdin().lock())?]);
    }
    match fs::metadata(input)? {
        metadata if metadata.is_dir() => visible_files(input),
        metadata if metadata.is_file() => Ok(vec![InputFile::on_disk(input.to_owned(), &metadata)]),
        _ => Ok(vec![InputFile::spooled(&input.display().to_string(), File::open(input)?)?]),
    }
}
