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

use std::hash::{BuildHasher, RandomState};

use hformat_core::{Codec, Error, Properties, Result};

use crate::{Cursor, Input, stream, vint};

const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];
const MAX_METADATA_PAIRS: usize = 1 << 20;

/// The most bytes that a record, a block's buffer or a column of a row group may inflate to.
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
