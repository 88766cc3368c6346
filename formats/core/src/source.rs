//! Where bytes come from.

use std::{
    fmt,
    fs::File,
    io::{Read, Write},
    ops::Range,
    path::Path,
};

use bytes::Bytes;

use crate::{Error, Result};

/// Mapping costs more than copying below this size.
const SMALLEST_MAPPED: u64 = 256 << 10;

/// A file's bytes, read by range from any thread.
pub trait Source: Send + Sync + fmt::Debug {
    /// The path or URL, for messages. Text formats take their codec from its extension.
    fn name(&self) -> &str;

    /// The length in bytes.
    fn size(&self) -> u64;

    /// The bytes of each range, which lies within [`Self::size`]. A remote store may fetch them together.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    /// The bytes of a range that a file's own lengths gave: one past the end means that the file was cut off.
    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            let cause = format!("the file ends at byte {}, but should reach byte {}", self.size(), range.end);
            return Err(Error::corrupt(cause).at_byte(range.start).in_file(self.name()));
        }
        Ok(self.read_ranges(&[range])?.pop().unwrap_or_default())
    }

    /// Writes all its bytes to a sink, a few megabytes at a time, for as long as `go_on` gives no error.
    fn copy_to(&self, sink: &mut dyn Write, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        const WINDOW: u64 = 4 << 20;
        for start in (0..self.size()).step_by(WINDOW as usize) {
            go_on()?;
            sink.write_all(&self.read(start..self.size().min(start + WINDOW))?)?;
        }
        Ok(sink.flush()?)
    }
}

/// Bytes in this process's address space: a buffer or a mapped file.
#[derive(Clone)]
pub struct MemorySource {
    name: String,
    bytes: Bytes,
}

impl MemorySource {
    /// A source over `bytes`.
    pub fn new(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

impl fmt::Debug for MemorySource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({} bytes)", self.name, self.bytes.len())
    }
}

impl Source for MemorySource {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        Ok(ranges.iter().map(|range| self.bytes.slice(range.start as usize..range.end as usize)).collect())
    }
}

/// Opens local files as sources.
///
/// Large files are mapped. If another process cuts one short while it is read, the kernel sends SIGBUS; the
/// `hformat` command turns that into an error message.
#[derive(Debug)]
pub struct FileSource;

impl FileSource {
    /// The file at `path`.
    pub fn open(path: &Path) -> Result<MemorySource> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Error::from(error).in_file(&name))?;
        Self::from_file(name, file)
    }

    /// A regular file that is open at its start.
    pub fn from_file(name: String, file: File) -> Result<MemorySource> {
        match contents(file) {
            Ok(bytes) => Ok(MemorySource { name, bytes }),
            Err(error) => Err(Error::from(error).in_file(name)),
        }
    }
}

fn contents(file: File) -> std::io::Result<Bytes> {
    let size = file.metadata()?.len();
    if size < SMALLEST_MAPPED {
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        return Ok(bytes.into());
    }
    // SAFETY: the map is read-only, and Hive's files are never written in place. `FileSource` states the risk
    // that remains.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_and_copied_files_give_the_bytes_on_disk() {
        for size in [0, 10, SMALLEST_MAPPED * 2] {
            let bytes: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &bytes).unwrap();
            let source = FileSource::open(file.path()).unwrap();
            assert_eq!(source.read(0..size).unwrap(), bytes);
            assert_eq!(source.read(0..size + 1).unwrap_err().kind(), crate::ErrorKind::Corrupt);
        }
    }
}
