//! One stream of one stripe, and a cursor over its decompressed bytes.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
};

use hformat_core::{Bytes, Error, Result, Source};

use crate::{
    compression::{Framing, HEADER_SIZE, chunk_header, cut_off},
    layout::Position,
};

/// How much of an uncompressed stream is read when a run goes past the part that was fetched.
const OVERRUN: u64 = 8 << 10;

/// Room for a chunk to grow this much saves moving it as it is decompressed.
const USUAL_RATIO: usize = 32;

/// A chunk's bytes and the offset of the next chunk, once any thread has decompressed it.
#[derive(Default)]
pub struct Chunk(OnceLock<Result<(Bytes, u64)>>);

pub struct Stream {
    source: Arc<dyn Source>,
    framing: Framing,
    /// Where it lies in the file. Other offsets count from its start.
    extent: Range<u64>,
    /// The parts that were read ahead, in order, each with its offset.
    pub fetched: Vec<(u64, Bytes)>,
    chunks: Mutex<HashMap<u64, Weak<Chunk>>>,
}

impl Stream {
    pub fn new(source: Arc<dyn Source>, framing: Framing, extent: Range<u64>) -> Self {
        Self { source, framing, extent, fetched: Vec::new(), chunks: Mutex::default() }
    }

    pub fn len(&self) -> u64 {
        self.extent.end - self.extent.start
    }

    /// The stored bytes from `offset` on: at least `least`, and as many more as are at hand.
    fn stored(&self, offset: u64, least: u64) -> Result<Bytes> {
        let end = offset.checked_add(least).filter(|&end| end <= self.len()).ok_or_else(cut_off)?;
        match self.fetched[..self.fetched.partition_point(|(start, _)| *start <= offset)].last() {
            Some((start, bytes)) if end <= start + bytes.len() as u64 => Ok(bytes.slice((offset - start) as usize..)),
            _ => self.source.read(self.extent.start + offset..self.extent.start + end),
        }
    }

    fn load(&self, offset: u64) -> Result<(Bytes, u64)> {
        if !self.framing.is_compressed() {
            let bytes = self.stored(offset, self.len().saturating_sub(offset).clamp(1, OVERRUN))?;
            return Ok((bytes.clone(), offset + bytes.len() as u64));
        }
        let (length, compressed) = chunk_header(&self.stored(offset, HEADER_SIZE as u64)?)?;
        let body = offset + HEADER_SIZE as u64;
        let mut bytes = self.stored(body, length as u64)?.slice(..length);
        if compressed {
            // The decoder wants a byte to spare.
            let mut plain = Vec::with_capacity(self.framing.block_size.min(length * USUAL_RATIO) + 1);
            self.framing.decompress_chunk(&bytes, &mut plain)?;
            bytes = plain.into();
        }
        Ok((bytes, body + length as u64))
    }

    /// The chunk at an offset, not yet loaded. For as long as anyone holds it, it is decompressed only once.
    pub fn chunk(&self, offset: u64) -> Arc<Chunk> {
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        let known = chunks.entry(offset).or_default();
        known.upgrade().unwrap_or_else(|| {
            let chunk = Arc::default();
            *known = Arc::downgrade(&chunk);
            chunk
        })
    }
}

pub struct Input {
    stream: Arc<Stream>,
    /// Where `bytes` came from.
    chunk: Option<Arc<Chunk>>,
    bytes: Bytes,
    at: usize,
    /// The offset of the chunk after `bytes`.
    next: u64,
    /// Holds a run that spans two chunks.
    joined: Vec<u8>,
}

impl Input {
    pub fn new(stream: Arc<Stream>, position: Position) -> Result<Self> {
        let mut input =
            Self { stream, chunk: None, bytes: Bytes::new(), at: 0, next: position.stored, joined: Vec::new() };
        input.consume(position.bytes as usize, |_| ())?;
        Ok(input)
    }

    #[cfg(test)]
    pub fn of(bytes: &[u8]) -> Self {
        let framing = Framing { compression: hformat_core::Codec::None.into(), block_size: 0 };
        let source = Arc::new(hformat_core::MemorySource::new("", bytes.to_vec()));
        Self::new(Arc::new(Stream::new(source, framing, 0..bytes.len() as u64)), Position::default()).unwrap()
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        while self.at == self.bytes.len() {
            let chunk = self.chunk.insert(self.stream.chunk(self.next));
            let loaded = chunk.0.get_or_init(|| self.stream.load(self.next)).clone();
            let place = self.stream.extent.start + self.next.min(self.stream.len());
            (self.bytes, self.next) = loaded.map_err(|error: Error| error.at_byte(place))?;
            self.at = 0;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        if self.at >= self.bytes.len() {
            self.refill()?;
        }
        self.at += 1;
        Ok(self.bytes[self.at - 1])
    }

    /// What is left of the current chunk.
    #[inline]
    pub fn at_hand(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    /// Gives the next `count` bytes to `take`, in pieces.
    #[inline]
    pub fn consume(&mut self, mut count: usize, mut take: impl FnMut(&[u8])) -> Result<()> {
        while count > 0 {
            if self.at == self.bytes.len() {
                self.refill()?;
            }
            let piece = &self.at_hand()[..count.min(self.at_hand().len())];
            take(piece);
            (count, self.at) = (count - piece.len(), self.at + piece.len());
        }
        Ok(())
    }

    pub fn append_to(&mut self, out: &mut Vec<u8>, count: usize) -> Result<()> {
        self.consume(count, |piece| out.extend_from_slice(piece))
    }

    /// The next `count` bytes, followed by at least `slack` that mean nothing.
    #[inline(always)]
    pub fn take_padded(&mut self, count: usize, slack: usize) -> Result<&[u8]> {
        if self.bytes.len() - self.at < count + slack {
            return self.join(count, slack);
        }
        self.at += count;
        Ok(&self.bytes[self.at - count..])
    }

    #[cold]
    fn join(&mut self, count: usize, slack: usize) -> Result<&[u8]> {
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        self.append_to(&mut joined, count)?;
        joined.resize(count + slack, 0);
        self.joined = joined;
        Ok(&self.joined)
    }

    /// Adds numbers that are equal for two cursors at the same place, however each got there.
    pub fn mark(&self, marks: &mut Vec<u64>) {
        let left = self.at_hand().len() as u64;
        marks.extend(if self.stream.framing.is_compressed() { [self.next, left] } else { [self.next - left, 0] });
    }
}
