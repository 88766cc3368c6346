//! With a codec, every stream is a row of chunks: a 3-byte header (length × 2, plus 1 if not compressed), then data.

use hformat_core::{Bytes, Codec, Compression, Error, Result};
use hformat_hadoop::block;

use crate::proto::{self, MAX_MESSAGE_SIZE};

/// The codecs by their number in the postscript.
pub const CODECS: [Codec; 7] =
    [Codec::None, Codec::Deflate, Codec::Snappy, Codec::Lzo, Codec::Lz4, Codec::Zstd, Codec::Brotli];
pub const HEADER_SIZE: usize = 3;
pub const DEFAULT_BLOCK_SIZE: usize = 256 << 10;
/// The most that a header can say.
pub const MAX_BLOCK_SIZE: usize = (1 << 23) - 1;

/// A file's codec, and the most that one chunk holds.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    pub compression: Compression,
    pub block_size: usize,
}

pub fn cut_off() -> Error {
    Error::corrupt("a stream ends before its values do")
}

/// The stored length of the chunk with this header, and whether it is compressed.
pub fn chunk_header(stored: &[u8]) -> Result<(usize, bool)> {
    let &[low, middle, high] = stored.first_chunk().ok_or_else(cut_off)?;
    let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
    Ok((header >> 1, header & 1 == 0))
}

impl Framing {
    pub fn is_compressed(&self) -> bool {
        self.compression.codec != Codec::None
    }

    /// Appends what one compressed chunk holds. Java allows no more than the block size; C++ does.
    pub fn decompress_chunk(&self, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
        block::decompress(self.compression.codec, stored, out, MAX_BLOCK_SIZE + 1)
    }

    /// A whole stream, which an error calls `what`.
    fn decompress(&self, stored: Bytes, what: &str) -> Result<Bytes> {
        let check = |size: usize| {
            if size > MAX_MESSAGE_SIZE {
                Err(Error::limit(format!("the size of {what}"), size, MAX_MESSAGE_SIZE))
            } else {
                Ok(())
            }
        };
        if !self.is_compressed() {
            return check(stored.len()).map(|()| stored);
        }
        let (mut rest, mut plain) = (&stored[..], Vec::new());
        while !rest.is_empty() {
            let mut take_chunk = || {
                let (length, compressed) = chunk_header(rest)?;
                let chunk;
                (chunk, rest) = rest[HEADER_SIZE..].split_at_checked(length).ok_or_else(cut_off)?;
                if compressed {
                    return self.decompress_chunk(chunk, &mut plain);
                }
                plain.extend_from_slice(chunk);
                Ok(())
            };
            take_chunk().map_err(|error| error.within(what))?;
            check(plain.len())?;
        }
        Ok(plain.into())
    }

    /// The message that fills a stream.
    pub fn read_message<M: prost::Message + Default>(&self, stored: Bytes, what: &str) -> Result<M> {
        proto::decode(self.decompress(stored, what)?, what)
    }

    /// The size of the chunks that a stream of `length` bytes is cut into: all alike, so that none is tiny.
    pub fn chunk_size(&self, length: usize) -> usize {
        length.div_ceil(length.div_ceil(self.block_size).max(1)).max(1)
    }

    /// A whole stream as it is stored, and the offset of each chunk and of the end.
    pub fn compress(&self, plain: Vec<u8>) -> Result<(Vec<u8>, Vec<u64>)> {
        if !self.is_compressed() {
            return Ok((plain, Vec::new()));
        }
        let (mut stored, mut offsets) = (Vec::new(), vec![0]);
        for chunk in plain.chunks(self.chunk_size(plain.len())) {
            let body = stored.len() + HEADER_SIZE;
            stored.resize(body, 0);
            block::compress(self.compression, chunk, &mut stored)?;
            let original = stored.len() - body >= chunk.len();
            if original {
                stored.truncate(body);
                stored.extend_from_slice(chunk);
            }
            let header = ((stored.len() - body) << 1 | usize::from(original)).to_le_bytes();
            stored[body - HEADER_SIZE..body].copy_from_slice(&header[..HEADER_SIZE]);
            offsets.push(stored.len() as u64);
        }
        Ok((stored, offsets))
    }

    pub fn compress_message(&self, message: &impl prost::Message) -> Result<Vec<u8>> {
        Ok(self.compress(message.encode_to_vec())?.0)
    }
}
