//! Reads a file, or a part of one that is in memory, from front to back.

use std::sync::Arc;

use bytes::Bytes;
use hformat_core::{Error, Result, Source};

use crate::vint;

/// How much to ask a source for at once. It costs nothing for a mapped file.
const WINDOW: usize = 4 << 20;

/// Bytes that are read in order.
pub trait Input {
    /// The next bytes: at least `wanted` of them, unless the input ends sooner.
    fn peek(&mut self, wanted: usize) -> Result<&[u8]>;

    /// Moves past bytes that are known to be there.
    fn advance(&mut self, count: usize);

    /// How many bytes are left.
    fn remaining(&self) -> u64;

    /// The next `count` bytes, without moving past them.
    #[inline]
    fn require(&mut self, count: usize) -> Result<&[u8]> {
        if count as u64 > self.remaining() {
            return Err(cut_off(count, self.remaining()));
        }
        Ok(&self.peek(count)?[..count])
    }

    /// Reads `N` bytes.
    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.require(N)?);
        self.advance(N);
        Ok(bytes)
    }

    /// Reads a length stored as a big-endian `i32`.
    #[inline]
    fn length(&mut self) -> Result<usize> {
        as_length(i32::from_be_bytes(self.array()?).into())
    }

    /// Reads a length stored as a vint.
    #[inline]
    fn vint_length(&mut self) -> Result<usize> {
        let (value, size) = vint::read(self.peek(9)?).ok_or_else(|| Error::corrupt("the data is cut off"))?;
        self.advance(size);
        as_length(value)
    }
}

fn cut_off(wanted: usize, left: u64) -> Error {
    Error::corrupt(format!("the data is cut off: {wanted} more bytes should follow, but only {left} do"))
}

#[inline]
fn as_length(value: i64) -> Result<usize> {
    if !(0..=i32::MAX.into()).contains(&value) {
        return Err(Error::corrupt(format!("a length is {value}")));
    }
    Ok(value as usize)
}

impl Input for &[u8] {
    #[inline]
    fn peek(&mut self, _wanted: usize) -> Result<&[u8]> {
        Ok(self)
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        *self = &self[count..];
    }

    #[inline]
    fn remaining(&self) -> u64 {
        self.len() as u64
    }
}

/// A place in a [`Source`].
#[derive(Clone, Debug)]
pub struct Cursor {
    source: Arc<dyn Source>,
    size: u64,
    position: u64,
    /// The bytes from `position` on that have been fetched.
    window: Bytes,
}

impl Cursor {
    /// The start of a source.
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { size: source.size(), source, position: 0, window: Bytes::new() }
    }

    /// The offset of the next byte.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Reads `count` bytes without copying them.
    pub fn take(&mut self, count: usize) -> Result<Bytes> {
        self.require(count)?;
        self.position += count as u64;
        Ok(self.window.split_to(count))
    }

    /// Moves past `count` bytes without fetching them.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        if count as u64 > self.remaining() {
            return Err(cut_off(count, self.remaining()));
        }
        self.advance(count);
        Ok(())
    }

    /// The same place, in a source that seems to end at `end`.
    pub fn until(&self, end: u64) -> Self {
        let size = end.clamp(self.position, self.size);
        let window = self.window.slice(..(self.window.len() as u64).min(size - self.position) as usize);
        Self { source: self.source.clone(), size, position: self.position, window }
    }

    /// Moves past the next `marker`, and says whether there was one. If not, it moves to the end.
    pub fn seek_past(&mut self, marker: &[u8]) -> Result<bool> {
        while self.remaining() >= marker.len() as u64 {
            let window = self.peek(marker.len())?;
            let (found, searched) = (memchr::memmem::find(window, marker), window.len() + 1 - marker.len());
            self.advance(found.map_or(searched, |at| at + marker.len()));
            if found.is_some() {
                return Ok(true);
            }
        }
        self.advance(self.remaining() as usize);
        Ok(false)
    }

    /// Reads a string after its vint length.
    pub fn text(&mut self) -> Result<String> {
        const LONGEST: usize = 64 << 20;
        match self.vint_length()? {
            length @ ..=LONGEST => Ok(String::from_utf8_lossy(&self.take(length)?).into_owned()),
            length => Err(Error::limit("the length of a string in the header", length, LONGEST)),
        }
    }
}

impl Input for Cursor {
    #[inline]
    fn peek(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.window.len() < wanted && (self.window.len() as u64) < self.remaining() {
            let end = self.position.saturating_add(wanted.max(WINDOW) as u64).min(self.size);
            self.window = self.source.read(self.position..end)?;
        }
        Ok(&self.window)
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.position += count as u64;
        let fetched = count.min(self.window.len());
        bytes::Buf::advance(&mut self.window, fetched);
    }

    #[inline]
    fn remaining(&self) -> u64 {
        self.size - self.position
    }
}
