//! What SequenceFile and RCFile share: the end of their headers, and sync markers.
//!
//! ```text
//! ┌──────────────────────────────┬────────────────┬──────────────────────┬──────────┐
//! │ codec class (if compressed)  │ count of pairs │ keys and values      │ sync     │
//! │ vint length, UTF-8           │ i32 BE         │ vint length, UTF-8   │ [u8; 16] │
//! └──────────────────────────────┴────────────────┴──────────────────────┴──────────┘
//! ```
//!
//! Later in the file, -1 as an `i32` and the same 16 bytes mark a place where a reader may start.

use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
};

use bytes::Bytes;
use hformat_core::{
    Chunk, Codec, Error, FileWriter, Properties, Result, Sink, WriteOptions,
    describe::Description,
    serde::{SerDe, Serializer},
};

use crate::{Cursor, Input, stream, vint};

const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];
const MAX_METADATA_PAIRS: usize = 1 << 20;

/// The metadata key under which a file names its SerDe's class. Hive's own files do not.
pub const SERDE_KEY: &str = "serialization.lib";
/// How the properties start that become a new file's metadata.
const METADATA_PREFIX: &str = "metadata.";

/// The most bytes that a stored record may have, or a column of a row group inflate to.
pub const MAX_PLAIN_SIZE: usize = 1 << 30;

/// A file's sync marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyncMarker([u8; 16]);

impl SyncMarker {
    /// The size of a marker with its escape.
    pub const SIZE: usize = 20;

    /// Moves past a marker if one is next, and says whether one was.
    #[inline]
    pub fn skip(&self, input: &mut impl Input) -> Result<bool> {
        if !input.peek(SYNC_ESCAPE.len())?.starts_with(&SYNC_ESCAPE) {
            return Ok(false);
        }
        if input.require(Self::SIZE)?[SYNC_ESCAPE.len()..] != self.0 {
            return Err(Error::corrupt("a sync marker differs from the header's"));
        }
        input.advance(Self::SIZE);
        Ok(true)
    }

    /// Divides the rest of a file into frames, each with the marker before it if it has one, whatever is damaged.
    ///
    /// `read` moves past one frame. It never sees beyond the next marker, so a false length hides no later frame.
    /// If it fails, the bytes up to that marker count as one frame.
    pub fn frames<T>(
        self,
        mut input: Cursor,
        mut read: impl FnMut(&mut Cursor) -> Result<T>,
    ) -> impl Iterator<Item = Result<(Range<u64>, Result<T>)>> {
        let (mut search, mut end) = (input.clone(), input.position());
        let mut next = move || {
            let start = input.position();
            while end <= start && input.remaining() > 0 {
                let marker_size = if search.seek_past(&self.0)? { Self::SIZE as u64 } else { 0 };
                end = search.position() - marker_size;
            }
            if input.remaining() == 0 {
                return Ok(None);
            }
            input.peek(1)?;
            let mut part = input.until(end);
            let frame = read(&mut part);
            input.advance((if frame.is_ok() { part.position() } else { end } - start) as usize);
            Ok(Some((start..input.position(), frame)))
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Appends the marker with its escape.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&SYNC_ESCAPE);
        out.extend_from_slice(&self.0);
    }
}

/// The end of a header.
#[derive(Clone, Debug)]
pub struct Header {
    /// The codec.
    pub codec: Codec,
    /// The metadata.
    pub metadata: Properties,
    /// The sync marker.
    pub sync: SyncMarker,
}

impl Header {
    /// The header of a new file. Its marker is random, so that no value, not even another such file, holds it.
    pub fn new(codec: Codec, metadata: Properties) -> Self {
        let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
        Self { codec, metadata, sync: SyncMarker((high << 64 | low).to_be_bytes()) }
    }

    /// The header of a new file whose records come from this SerDe.
    pub fn for_records(codec: Codec, serde: &dyn SerDe, serializer: &dyn Serializer, options: &WriteOptions) -> Self {
        let given = options.properties.iter().filter_map(|(key, it)| Some((key.strip_prefix(METADATA_PREFIX)?, it)));
        let mut metadata: Properties = given.collect();
        metadata.extend(serializer.metadata().iter());
        metadata.extend(serde.class_names().first().map(|&class| (SERDE_KEY, class)));
        Self::new(codec, metadata)
    }

    /// What two files must share to be merged without decoding.
    pub fn copy_key(&self) -> String {
        self.metadata.iter().fold(format!("codec={}", self.codec), |text, (key, it)| format!("{text}; {key}={it:?}"))
    }

    /// The codec and the metadata, after the format's own `facts`.
    pub fn describe(&self, mut facts: Vec<(&'static str, String)>) -> Description {
        facts.push(("codec", self.codec.to_string()));
        let metadata = self.metadata.iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        Description { facts, metadata, ..Default::default() }
    }

    /// Reads it.
    pub fn read(input: &mut Cursor, compressed: bool) -> Result<Self> {
        let codec = if compressed { stream::codec_of_class(&input.text()?)? } else { Codec::None };
        let pairs = input.length()?;
        if pairs > MAX_METADATA_PAIRS {
            return Err(Error::limit("the number of metadata entries", pairs, MAX_METADATA_PAIRS));
        }
        let metadata = (0..pairs).map(|_| Ok((input.text()?, input.text()?))).collect::<Result<_>>()?;
        Ok(Self { codec, metadata, sync: SyncMarker(input.array()?) })
    }

    /// Appends it.
    pub fn write(&self, out: &mut Vec<u8>) {
        if let Some(class) = stream::class_name(self.codec) {
            vint::write_prefixed(out, class.as_bytes());
        }
        out.extend((self.metadata.iter().count() as u32).to_be_bytes());
        for text in self.metadata.iter().flat_map(|(key, value)| [key, value]) {
            vint::write_prefixed(out, text.as_bytes());
        }
        out.extend_from_slice(&self.sync.0);
    }
}

/// Cuts `rows` rows into blocks of about `size` bytes. `end` gives the bytes up to the end of a row.
pub fn blocks(rows: usize, size: usize, end: impl Fn(usize) -> usize) -> impl Iterator<Item = Range<usize>> {
    let mut first = 0_usize;
    std::iter::from_fn(move || {
        let full = first.checked_sub(1).map_or(0, &end).saturating_add(size);
        let (mut low, mut high) = (first, rows.checked_sub(1).filter(|&last| last >= first)?);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if end(middle) < full { (middle + 1, high) } else { (low, middle) };
        }
        Some(std::mem::replace(&mut first, low + 1)..first)
    })
}

/// Appends a length as a big-endian `i32`, if readers would take it.
pub fn write_length(out: &mut Vec<u8>, length: usize) -> Result<()> {
    if length > MAX_PLAIN_SIZE {
        return Err(Error::limit("the size of a record or row group", length, MAX_PLAIN_SIZE));
    }
    out.extend((length as u32).to_be_bytes());
    Ok(())
}

/// Writes runs of stored rows from other files (`Vec<Bytes>`), each after this file's own sync marker.
pub struct Copier {
    sink: Sink,
    sync: SyncMarker,
}

impl Copier {
    /// Starts a file with the `front` of its format's header, and the rest like `model`.
    pub fn start(mut sink: Sink, mut front: Vec<u8>, model: &Header) -> Result<Box<dyn FileWriter>> {
        let header = Header::new(model.codec, model.metadata.clone());
        header.write(&mut front);
        sink.write_all(&front)?;
        Ok(Box::new(Self { sink, sync: header.sync }))
    }
}

impl FileWriter for Copier {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let mut out = Vec::new();
        for run in chunk.into_payload::<Vec<Bytes>>()? {
            self.sync.write(&mut out);
            out.extend_from_slice(&run);
        }
        Ok(self.sink.write_all(&out)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.sink.flush()?)
    }
}
