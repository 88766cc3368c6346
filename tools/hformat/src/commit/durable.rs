//! A file whose bytes start on their way to the disk as they are written, so that the last flush is short.
//!
//! Past its first megabytes, a file goes round the page cache where the system allows that. Filling the cache with
//! bytes that must reach the disk anyway can cost as much as encoding them, and pushes out the input.

use std::{
    fs::File,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
};

const BLOCK: usize = 2 << 20;
/// Direct writes must be aligned in the file and in memory.
const ALIGNMENT: usize = 4096;
/// How much goes through the cache first. Smaller files are not worth a thread.
const CACHED: usize = 2 * BLOCK;
/// The most blocks that one file has in flight, and the most files that have any. Together they bound the memory.
const MOST_BLOCKS: usize = 8;
const MOST_FILES: usize = 4;

static DIRECT_FILES: AtomicUsize = AtomicUsize::new(0);

/// What is written is all in the file after `flush`, which also reports any failure.
pub(crate) struct DurableFile {
    file: Arc<File>,
    written: u64,
    direct: Option<Direct>,
}

/// Bytes that are aligned from `start` on.
struct Block {
    bytes: Vec<u8>,
    start: usize,
}

impl Block {
    fn new() -> Self {
        let mut bytes = Vec::<u8>::with_capacity(BLOCK + ALIGNMENT);
        let start = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        bytes.resize(start, 0);
        Self { bytes, start }
    }

    fn room(&self) -> usize {
        self.start + BLOCK - self.bytes.len()
    }
}

/// A thread that waits for the disk, and the blocks that go to it and come back.
struct Direct {
    filling: Block,
    blocks: usize,
    full: Sender<Block>,
    empty: Receiver<Block>,
    thread: JoinHandle<io::Result<()>>,
}

#[cfg(target_os = "linux")]
fn set_direct(file: &File, on: bool) -> io::Result<()> {
    use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
    let mut flags = fcntl_getfl(file)?;
    flags.set(OFlags::DIRECT, on);
    Ok(fcntl_setfl(file, flags)?)
}

#[cfg(not(target_os = "linux"))]
fn set_direct(_: &File, _: bool) -> io::Result<()> {
    Ok(())
}

/// A hint, whose failures the last flush reports.
fn start_write_back(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(_file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Writes blocks until the last. What the system will not take directly goes through the cache, which reports any
/// real failure.
fn write_blocks(mut file: &File, full: Receiver<Block>, empty: Sender<Block>) -> io::Result<()> {
    let mut is_direct = set_direct(file, true).is_ok();
    for mut block in full {
        let mut rest = &block.bytes[block.start..];
        if is_direct && rest.len() == BLOCK {
            match file.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Interrupted) => (),
                Err(error) => return Err(error),
            }
        }
        if !rest.is_empty() {
            if std::mem::take(&mut is_direct) {
                set_direct(file, false)?;
            }
            file.write_all(rest)?;
            start_write_back(file);
        }
        block.bytes.truncate(block.start);
        _ = empty.send(block);
    }
    if is_direct { set_direct(file, false) } else { Ok(()) }
}

impl Direct {
    fn start(file: Arc<File>) -> Option<Self> {
        let claim = |files: usize| (files < MOST_FILES).then_some(files + 1);
        DIRECT_FILES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?;
        let ((full, to_write), (written, empty)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().spawn(move || write_blocks(&file, to_write, written));
        let thread = thread.inspect_err(|_| _ = DIRECT_FILES.fetch_sub(1, Ordering::Relaxed)).ok()?;
        Some(Self { filling: Block::new(), blocks: 1, full, empty, thread })
    }

    /// How many of `bytes` were taken, or `None` if the thread has failed.
    fn write(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.filling.room() == 0 {
            let next = match self.empty.try_recv() {
                Ok(block) => block,
                Err(_) if self.blocks == MOST_BLOCKS => self.empty.recv().ok()?,
                Err(_) => {
                    self.blocks += 1;
                    Block::new()
                }
            };
            self.full.send(std::mem::replace(&mut self.filling, next)).ok()?;
        }
        let count = bytes.len().min(self.filling.room());
        self.filling.bytes.extend_from_slice(&bytes[..count]);
        Some(count)
    }

    fn finish(self) -> io::Result<()> {
        _ = self.full.send(self.filling);
        drop(self.full);
        let result = self.thread.join();
        DIRECT_FILES.fetch_sub(1, Ordering::Relaxed);
        result.unwrap_or_else(|_| Err(io::Error::other("the thread that writes the file stopped")))
    }
}

impl DurableFile {
    /// `file` is new and empty.
    pub(crate) fn new(file: File) -> Self {
        Self { file: file.into(), written: 0, direct: None }
    }
}

impl Write for DurableFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = match self.direct.as_mut().map(|direct| direct.write(bytes)) {
            Some(Some(count)) => count,
            Some(None) => return self.flush().and(Err(io::ErrorKind::WriteZero.into())),
            None => {
                let room = CACHED - (self.written % CACHED as u64) as usize;
                let count = (&*self.file).write(&bytes[..bytes.len().min(room)])?;
                if count == room {
                    start_write_back(&self.file);
                    self.direct = Direct::start(self.file.clone());
                }
                count
            }
        };
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.direct.take().map_or(Ok(()), Direct::finish)
    }
}

impl Drop for DurableFile {
    fn drop(&mut self) {
        _ = self.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_whatever_the_sizes_and_the_flushes() {
        let data: Vec<u8> = (0..(CACHED + 10 * BLOCK) as u32 / 4).flat_map(u32::to_le_bytes).collect();
        let folder = tempfile::tempdir().unwrap();
        for (len, piece, flush_at) in [
            (0, 1, 0),
            (CACHED, 99_999, 0),
            (CACHED + BLOCK, BLOCK, 0),
            (data.len() - 1, 700_001, 0),
            (data.len(), 700_001, 9),
        ] {
            // More files than may be direct at once.
            let paths = Vec::from_iter((0..=MOST_FILES).map(|file| folder.path().join(file.to_string())));
            let mut files = Vec::from_iter(paths.iter().map(|path| DurableFile::new(File::create(path).unwrap())));
            for (index, piece) in data[..len].chunks(piece).enumerate() {
                files.iter_mut().for_each(|file| file.write_all(piece).unwrap());
                files.iter_mut().filter(|_| index == flush_at).for_each(|file| file.flush().unwrap());
            }
            files.iter_mut().for_each(|file| file.flush().unwrap());
            assert!(paths.iter().all(|path| std::fs::read(path).unwrap() == data[..len]), "{len}, {piece}");
        }
    }

    #[test]
    fn a_failure_in_the_thread_is_reported() {
        let temporary = tempfile::NamedTempFile::new().unwrap();
        let read_only = Arc::new(File::open(temporary.path()).unwrap());
        for len in [1, BLOCK, 20 * BLOCK] {
            let direct = std::iter::repeat_with(|| Direct::start(read_only.clone())).flatten().next();
            let mut file = DurableFile { file: read_only.clone(), written: 0, direct };
            let error = file.write_all(&vec![0; len]).and_then(|()| file.flush()).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::EBADF), "{len}");
        }
    }
}
