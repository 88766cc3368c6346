//! The framing of a container file.
//!
//! ```text
//! "Obj" 1 │ metadata: a map of bytes │ sync (16 bytes) │ blocks: rows │ stored size │ stored rows │ sync
//! ```
//!
//! A snappy block ends with the big-endian CRC-32 of its plain bytes.

use std::{
    hash::{BuildHasher, RandomState},
    io::Write,
    ops::Range,
    sync::Arc,
};

use bytes::{Buf, Bytes};
use hformat_core::{Chunk, Codec, Compression, Error, FileWriter, Result, Sink, Source};
use hformat_hadoop::{Cursor, Input, block};

use crate::binary::{read_array, read_bytes, read_item_count, read_size, write_bytes, write_long};

pub const MAGIC: &[u8; 4] = b"Obj\x01";
pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";
/// Hive's keys, from 3.1.2 and 4.0 on.
pub const ZONE_KEY: &str = "writer.time.zone";
pub const PROLEPTIC_KEY: &str = "writer.proleptic";
pub const LEGACY_ZONE_RULES_KEY: &str = "writer.zone.conversion.legacy";

/// With the default for writing first.
pub const CODECS: [(&str, Codec); 6] = [
    ("snappy", Codec::Snappy),
    ("null", Codec::None),
    ("deflate", Codec::Deflate),
    ("zstandard", Codec::Zstd),
    ("bzip2", Codec::Bzip2),
    ("xz", Codec::Xz),
];

const MAX_HEADER_SIZE: u64 = 64 << 20;
/// The most bytes that a block may hold, compressed or not.
pub const MAX_BLOCK_SIZE: usize = block::MAX_RECORD;
/// How much is fetched at once from a remote store.
const WINDOW: u64 = 8 << 20;

pub type Metadata = Vec<(String, Vec<u8>)>;

pub struct Header {
    pub metadata: Metadata,
    pub codec: Codec,
    sync: [u8; 16],
    size: u64,
}

impl Header {
    pub fn read(source: &dyn Source) -> Result<Self> {
        let mut size = source.size().min(64 << 10);
        let mut header = loop {
            let head = source.read(0..size)?;
            let Some(rest) = head.strip_prefix(MAGIC) else {
                return Err(Error::corrupt("the file does not start as an Avro container does"));
            };
            match Self::parse(rest) {
                Ok(header) => break header,
                Err(_) if size < source.size().min(MAX_HEADER_SIZE) => size = source.size().min(size * 4),
                Err(error) => return Err(error.within("the header").at_byte(size)),
            }
        };
        let name = header.get(CODEC_KEY).unwrap_or("null");
        let unknown = || {
            Error::unsupported(
                format!("unknown Avro codec `{name}`"),
                "rewrite the file with a codec of Avro's specification",
            )
        };
        header.codec = CODECS.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?.1;
        Ok(header)
    }

    fn parse(head: &[u8]) -> Result<Self> {
        let (mut rest, mut metadata) = (head, Vec::new());
        while let count @ 1.. = read_item_count(&mut rest)? {
            for _ in 0..count {
                let key = String::from_utf8_lossy(read_bytes(&mut rest, None)?).into_owned();
                metadata.push((key, read_bytes(&mut rest, None)?.to_vec()));
            }
        }
        let sync = read_array(&mut rest)?;
        Ok(Self { metadata, codec: Codec::None, sync, size: (MAGIC.len() + head.len() - rest.len()) as u64 })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.metadata.iter().find(|(known, _)| known == key).and_then(|(_, value)| str::from_utf8(value).ok())
    }

    pub fn blocks(&self, source: Arc<dyn Source>) -> Blocks {
        Blocks { source, sync: self.sync, position: self.size, window: Bytes::new() }
    }
}

/// Stored rows.
pub struct Block {
    pub rows: u64,
    pub stored: Bytes,
}

impl Block {
    pub fn compress(rows: usize, plain: &[u8], compression: Compression) -> Result<Self> {
        if plain.len() > MAX_BLOCK_SIZE {
            return Err(Error::limit("a block's size", plain.len(), MAX_BLOCK_SIZE));
        }
        let mut stored = Vec::new();
        block::compress(compression, plain, &mut stored)?;
        if compression.codec == Codec::Snappy {
            stored.extend_from_slice(&crc32fast::hash(plain).to_be_bytes());
        }
        Ok(Self { rows: rows as u64, stored: stored.into() })
    }

    /// Replaces the contents of `plain` with this block's rows.
    pub fn decompress(&self, codec: Codec, plain: &mut Vec<u8>) -> Result<()> {
        plain.clear();
        match self.stored.split_last_chunk() {
            Some((stored, crc)) if codec == Codec::Snappy => {
                block::decompress(codec, stored, plain, MAX_BLOCK_SIZE)?;
                if crc32fast::hash(plain) != u32::from_be_bytes(*crc) {
                    return Err(Error::corrupt("a block does not match its checksum"));
                }
                Ok(())
            }
            _ => block::decompress(codec, &self.stored, plain, MAX_BLOCK_SIZE),
        }
    }
}

/// A file's blocks, each with its place in the file.
pub struct Blocks {
    source: Arc<dyn Source>,
    sync: [u8; 16],
    position: u64,
    /// The bytes from `position` on, as far as they have been fetched.
    window: Bytes,
}

impl Blocks {
    fn fetch(&mut self, size: usize) -> Result<()> {
        let left = self.source.size() - self.position;
        if (self.window.len() as u64) < left.min(size as u64) {
            self.window = self.source.read(self.position..self.position + left.min(WINDOW.max(size as u64)))?;
        }
        Ok(())
    }

    fn seek(&mut self, position: u64) {
        let ahead = position.checked_sub(self.position).filter(|&ahead| ahead <= self.window.len() as u64);
        self.window.advance(ahead.map_or(self.window.len(), |ahead| ahead as usize));
        self.position = position;
    }

    /// The next block's number of rows, where they start, and their size.
    fn sizes(&mut self) -> Result<(usize, usize, usize)> {
        self.fetch(20)?;
        let mut rest = &self.window[..];
        let (rows, size) = (read_size(&mut rest)?, read_size(&mut rest)?);
        Ok((rows, self.window.len() - rest.len(), size))
    }

    /// Where the next block says that it ends.
    fn claimed_end(&mut self) -> Result<u64> {
        self.sizes().map(|(_, start, size)| (self.position + start as u64 + 16).saturating_add(size as u64))
    }

    /// The next block, which cannot reach past the next intact marker. It moves on even if the block is damaged.
    fn read_before(&mut self, end: u64) -> Result<Block> {
        let claimed = self.claimed_end().inspect_err(|_| self.seek(end))?;
        let block = match self.read() {
            Ok(_) if claimed > end => Err(Error::corrupt("a block's size reaches past its sync marker")),
            other => other.map(|(_, block)| block),
        };
        // If only the marker is damaged, the next block is where this one says.
        self.seek(claimed.min(end));
        if claimed < end && !self.claimed_end().is_ok_and(|next| next == end) {
            self.seek(end);
        }
        block
    }

    /// Every block, and every stretch between them in which none can be made out.
    pub fn salvaged(mut self) -> impl Iterator<Item = Result<(Range<u64>, Result<Block>)>> {
        let mut search = Cursor::new(self.source.clone());
        search.advance(self.position as usize);
        std::iter::from_fn(move || {
            let start = Some(self.position).filter(|&start| start < self.source.size())?;
            let found = if search.position() > start { Ok(true) } else { search.seek_past(&self.sync) };
            let block = found.map(|_| self.read_before(search.position()));
            Some(block.map(|block| (start..self.position, block)))
        })
    }

    fn read(&mut self) -> Result<(Range<u64>, Block)> {
        let (rows, start, size) = self.sizes()?;
        if size as u64 > self.source.size() || self.position + (start + size + 16) as u64 > self.source.size() {
            return Err(Error::corrupt("the file ends in the middle of a block"));
        }
        if size > MAX_BLOCK_SIZE || rows > i32::MAX as usize {
            return Err(Error::limit("the size of a block", size.max(rows), MAX_BLOCK_SIZE));
        }
        self.fetch(start + size + 16)?;
        if self.window[start + size..][..16] != self.sync {
            return Err(Error::corrupt("a block does not end with the file's sync marker"));
        }
        let (stored, place) =
            (self.window.slice(start..start + size), self.position..self.position + (start + size + 16) as u64);
        self.window.advance(start + size + 16);
        self.position = place.end;
        Ok((place, Block { rows: rows as u64, stored }))
    }
}

impl Iterator for Blocks {
    type Item = Result<(Range<u64>, Block)>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.position < self.source.size()).then(|| {
            self.read().map_err(|error| error.at_byte(std::mem::replace(&mut self.position, self.source.size())))
        })
    }
}

/// Takes chunks that are lists of blocks, encoded here or copied from another file.
pub struct Writer {
    sink: Sink,
    sync: [u8; 16],
    pending: Vec<u8>,
}

impl Writer {
    pub fn start(sink: Sink, metadata: &Metadata) -> Box<dyn FileWriter> {
        // The marker must be unforeseeable, so that no value holds it.
        let halves = [0_u8, 1].map(|half| RandomState::new().hash_one(half).to_le_bytes());
        let (sync, mut pending) = (std::array::from_fn(|at| halves[at / 8][at % 8]), MAGIC.to_vec());
        write_long(&mut pending, metadata.len() as i64);
        for (key, value) in metadata {
            write_bytes(&mut pending, key.as_bytes());
            write_bytes(&mut pending, value);
        }
        pending.push(0);
        pending.extend_from_slice(&sync);
        Box::new(Self { sink, sync, pending })
    }
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        for block in chunk.into_payload::<Vec<Block>>()? {
            write_long(&mut self.pending, block.rows as i64);
            write_bytes(&mut self.pending, &block.stored);
            self.pending.extend_from_slice(&self.sync);
        }
        if self.pending.len() >= 1 << 20 {
            self.sink.write_all(&self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.sink.write_all(&self.pending)?;
        Ok(self.sink.flush()?)
    }
}
