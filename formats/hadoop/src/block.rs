//! Codecs with no framing around them, as ORC, Parquet and Avro use them.
//!
//! Deflate is raw deflate. Snappy, LZ4 and LZO are raw blocks. Gzip, zstd, bzip2 and xz are their usual streams, and
//! several may follow one another. Brotli is one stream. Each thread reuses its contexts.

use std::io::Read;

use hformat_core::{Codec, Compression, Error, Result};

pub use crate::snappy::{SnappyWindow, compress_integers};
use crate::{
    decoder::{Decoder, Kind, damaged, too_large},
    encoder::{self, append},
    snappy,
};

const BROTLI_LEVEL: i32 = 4;

/// The most bytes in a line, or in a block that ends after its first large record. Nothing says their size until they
/// have been inflated, so it is low enough to reach within 1 GB of memory.
pub const MAX_RECORD: usize = 384 << 20;

pub(crate) fn stream_kind(codec: Codec) -> Result<Kind> {
    Ok(match codec {
        Codec::Deflate => Kind::RawDeflate,
        Codec::Gzip => Kind::Gzip,
        Codec::Bzip2 => Kind::Bzip2,
        Codec::Xz => Kind::Xz,
        Codec::Zstd => Kind::Zstd,
        _ => return Err(Error::unsupported(format!("{codec} is not a codec of this format"), "use another codec")),
    })
}

/// Appends `input`, compressed, to `out`.
pub fn compress(compression: Compression, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match compression.codec {
        Codec::None => out.extend_from_slice(input),
        Codec::Snappy => snappy::compress(input, out)?,
        Codec::Lz4 => encoder::lz4(input, out)?,
        Codec::Lzo => crate::lzo::compress(input, out),
        Codec::Brotli => {
            let quality = compression.level.unwrap_or(BROTLI_LEVEL);
            let params = brotli::enc::BrotliEncoderParams { quality, size_hint: input.len(), ..Default::default() };
            brotli::BrotliCompress(&mut &input[..], out, &params)?;
        }
        codec => encoder::stream(stream_kind(codec)?, compression.level, input, out)?,
    }
    Ok(())
}

/// Decompresses an LZ4 or LZO block, which does not say its size. The error is `None` if `out` is too small.
fn decompress_unsized(codec: Codec, input: &[u8], out: &mut [u8]) -> Result<usize, Option<Error>> {
    if codec == Codec::Lz4 {
        lz4_flex::block::decompress_into(input, out).map_err(|why| {
            (!matches!(why, lz4_flex::block::DecompressError::OutputTooSmall { .. })).then(|| damaged(codec, why))
        })
    } else {
        lzokay::decompress::decompress(input, out)
            .map_err(|why| (why != lzokay::Error::OutputOverrun).then(|| damaged(codec, why)))
    }
}

/// Decompresses `input` to the start of `out`, and gives the length. It is an error if it does not fit.
pub fn decompress_into(codec: Codec, input: &[u8], out: &mut [u8]) -> Result<usize> {
    let limit = out.len();
    match codec {
        Codec::None => {
            out.get_mut(..input.len()).ok_or_else(|| too_large(codec, limit))?.copy_from_slice(input);
            Ok(input.len())
        }
        Codec::Snappy => snappy::decompress_into(input, out),
        Codec::Lz4 | Codec::Lzo => {
            decompress_unsized(codec, input, out).map_err(|error| error.unwrap_or_else(|| too_large(codec, limit)))
        }
        Codec::Brotli => {
            let mut plain = Vec::new();
            decompress(codec, input, &mut plain, limit)?;
            decompress_into(Codec::None, &plain, out)
        }
        _ => Decoder::with(stream_kind(codec)?, |decoder| decoder.decode_into(input, out)),
    }
}

/// Appends `input`, decompressed, to `out`. It is an error if that is more than `limit` bytes.
///
/// Memory grows with what the data really holds, so `limit` may be generous.
pub fn decompress(codec: Codec, input: &[u8], out: &mut Vec<u8>, limit: usize) -> Result<()> {
    match codec {
        Codec::None if input.len() > limit => Err(too_large(codec, limit)),
        Codec::None => {
            out.extend_from_slice(input);
            Ok(())
        }
        Codec::Snappy if snappy::plain_size(input)?.0 > limit => Err(too_large(codec, limit)),
        Codec::Snappy => snappy::decompress(input, out),
        Codec::Lz4 | Codec::Lzo => {
            let mut room = input.len().saturating_mul(8).max(256).min(limit);
            loop {
                match append(out, room, |end| decompress_unsized(codec, input, end)) {
                    Err(None) if room < limit => room = room.saturating_mul(4).min(limit),
                    done => return done.map_err(|error| error.unwrap_or_else(|| too_large(codec, limit))),
                }
            }
        }
        Codec::Brotli => {
            let mut stream = brotli::Decompressor::new(input, 4096).take((limit as u64).saturating_add(1));
            let size = stream.read_to_end(out).map_err(|why| damaged(codec, why))?;
            if size > limit { Err(too_large(codec, limit)) } else { Ok(()) }
        }
        _ => Decoder::with(stream_kind(codec)?, |decoder| decoder.decode_all(input, out, limit)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODECS: [Codec; 9] = [
        Codec::Deflate,
        Codec::Gzip,
        Codec::Bzip2,
        Codec::Snappy,
        Codec::Lz4,
        Codec::Zstd,
        Codec::Lzo,
        Codec::Xz,
        Codec::Brotli,
    ];

    fn samples() -> [Vec<u8>; 4] {
        let noise = (0..20_000_u32).map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 24) as u8);
        [Vec::new(), b"a".to_vec(), vec![7; 70_000], noise.collect()]
    }

    #[test]
    fn blocks_are_appended_and_fit_their_limit_exactly() {
        for codec in CODECS {
            for plain in samples() {
                let mut stored = vec![1];
                compress(codec.into(), &plain, &mut stored).unwrap();
                let (stored, mut out) = (&stored[1..], vec![2]);
                decompress(codec, stored, &mut out, plain.len()).unwrap();
                assert_eq!((out[0], &out[1..]), (2, &plain[..]), "{codec}");
                out.fill(0);
                assert_eq!(decompress_into(codec, stored, &mut out[1..]).unwrap(), plain.len(), "{codec}");
                assert_eq!(out[1..], plain, "{codec}");
                if let Some(short) = plain.len().checked_sub(1) {
                    assert!(decompress(codec, stored, &mut Vec::new(), short).is_err(), "{codec}");
                    assert!(decompress_into(codec, stored, &mut out[..short]).is_err(), "{codec}");
                }
            }
        }
    }

    #[test]
    fn a_cut_block_never_gives_the_whole_and_damage_never_panics() {
        let plain = b"to be or not to be, ".repeat(20);
        for codec in CODECS {
            let mut stored = Vec::new();
            compress(codec.into(), &plain, &mut stored).unwrap();
            for at in 0..stored.len() {
                let mut out = Vec::new();
                let result = decompress(codec, &stored[..at], &mut out, 1 << 20);
                // An LZ4 block has no end mark.
                assert!(result.is_err() || (codec == Codec::Lz4 && out.len() < plain.len()), "{codec} cut at {at}");
                let mut flipped = stored.clone();
                flipped[at] ^= 0xFF;
                out.clear();
                assert!(decompress(codec, &flipped, &mut out, 1000).is_err() || out.len() <= 1000);
            }
        }
    }
}
