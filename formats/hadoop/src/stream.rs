//! Codecs as Hadoop's `CompressionCodec` classes frame them, in text files, SequenceFiles and RCFiles.
//!
//! Deflate is zlib. Gzip, bzip2, zstd and xz are their usual streams. Snappy, LZ4 and LZO are not their usual frame
//! formats, but Hadoop's own blocks:
//!
//! ```text
//! ┌────────────┬─────────────┬───────────┬─────┐
//! │ plain size │ stored size │ raw block │ ... │   more raw blocks, until they add up to the plain size
//! │ i32 BE     │ i32 BE      │           │     │
//! └────────────┴─────────────┴───────────┴─────┘
//! ```
//!
//! Hadoop takes a cut-off block for the end of the data. Here it is an error.

use hformat_core::{Codec, Compression, Error, Result};

use crate::{
    Input, block,
    decoder::{Decoder, Kind, cut_off, damaged, too_large},
    encoder, lzo, lzop,
};

/// The classes of the codecs. The first of each is the one written.
const CLASSES: [(&str, Codec); 12] = [
    ("org.apache.hadoop.io.compress.DefaultCodec", Codec::Deflate),
    ("org.apache.hadoop.io.compress.DeflateCodec", Codec::Deflate),
    ("org.apache.hadoop.io.compress.GzipCodec", Codec::Gzip),
    ("org.apache.hadoop.io.compress.BZip2Codec", Codec::Bzip2),
    ("org.apache.hadoop.io.compress.SnappyCodec", Codec::Snappy),
    ("org.apache.hadoop.io.compress.Lz4Codec", Codec::Lz4),
    ("org.apache.hadoop.io.compress.ZStandardCodec", Codec::Zstd),
    ("com.hadoop.compression.lzo.LzoCodec", Codec::Lzo),
    ("org.apache.hadoop.io.compress.LzoCodec", Codec::Lzo),
    ("com.hadoop.compression.lzo.LzopCodec", Codec::Lzop),
    ("org.apache.hadoop.io.compress.LzopCodec", Codec::Lzop),
    ("io.sensesecure.hadoop.xz.XZCodec", Codec::Xz),
];

/// The table property that names the codec to write, as `--compression` does.
pub const CODEC_PROPERTY: &str = "compression";

/// Hadoop reads a snappy or LZ4 block into a buffer of 256 KiB, which must also hold one that grew.
const FRAME_SIZE: usize = 192 << 10;
/// Hadoop's buffer can be configured, but not sensibly past this.
const MAX_RAW_BLOCK: usize = 256 << 20;

/// The Java class of a codec.
pub fn class_name(codec: Codec) -> Option<&'static str> {
    CLASSES.iter().find(|(_, known)| *known == codec).map(|(name, _)| *name)
}

/// The codec that a Java class implements.
pub fn codec_of_class(class: &str) -> Result<Codec> {
    CLASSES.iter().find(|(name, _)| *name == class).map(|(_, codec)| *codec).ok_or_else(|| {
        let cause = format!("unknown codec class `{}`", class.escape_debug());
        Error::unsupported(cause, "rewrite the file in Hadoop with deflate, gzip, bzip2, snappy, LZ4, zstd or LZO")
    })
}

pub(crate) fn stream_kind(codec: Codec) -> Result<Kind> {
    if codec == Codec::Deflate { Ok(Kind::Zlib) } else { block::stream_kind(codec) }
}

/// Appends `input`, compressed as one whole stream.
pub fn compress(compression: Compression, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match compression.codec {
        Codec::Lzop => {
            lzop::write_header(out);
            lzop::write_blocks(input, out)?;
            out.extend_from_slice(lzop::END);
        }
        Codec::Snappy | Codec::Lz4 | Codec::Lzo if input.is_empty() => out.extend_from_slice(&[0; 4]),
        _ => compress_part(compression, input, out)?,
    }
    Ok(())
}

/// Appends `input`, compressed so that other parts may follow it. Only lzop needs anything around the parts.
pub(crate) fn compress_part(compression: Compression, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match compression.codec {
        Codec::None => out.extend_from_slice(input),
        Codec::Lzop => lzop::write_blocks(input, out)?,
        Codec::Snappy | Codec::Lz4 | Codec::Lzo => {
            for plain in input.chunks(if compression.codec == Codec::Lzo { lzo::FRAME_SIZE } else { FRAME_SIZE }) {
                out.extend_from_slice([(plain.len() as u32).to_be_bytes(), [0; 4]].as_flattened());
                let start = out.len();
                block::compress(compression, plain, out)?;
                let stored_size = (out.len() - start) as u32;
                out[start - 4..start].copy_from_slice(&stored_size.to_be_bytes());
            }
        }
        codec => encoder::stream(stream_kind(codec)?, compression.level, input, out)?,
    }
    Ok(())
}

/// Appends `input`, decompressed. It is an error if that is more than `limit` bytes.
pub fn decompress(codec: Codec, mut input: &[u8], out: &mut Vec<u8>, limit: usize) -> Result<()> {
    match codec {
        _ if input.is_empty() => Ok(()),
        Codec::None | Codec::Snappy | Codec::Lz4 | Codec::Lzo | Codec::Lzop => {
            let limit_reached = out.len().saturating_add(limit).saturating_add(1);
            let more = Inflater::new(codec)?.fill(&mut input, out, limit_reached)?;
            if more { Err(too_large(codec, limit)) } else { Ok(()) }
        }
        _ => Decoder::with(stream_kind(codec)?, |decoder| {
            restore_magic(codec, decoder, input)?;
            decoder.decode_all(input, out, limit)
        }),
    }
}

/// Hadoop also reads bzip2 that lacks its first two bytes.
pub(crate) fn restore_magic(codec: Codec, decoder: &mut Decoder, head: &[u8]) -> Result<()> {
    if codec == Codec::Bzip2 && head.starts_with(b"h") {
        decoder.step(b"BZ", &mut Vec::with_capacity(1))?;
    }
    Ok(())
}

enum State {
    Plain,
    /// How many plain bytes the current block still owes.
    Blocks(usize),
    /// The header's flags, once it is read.
    Lzop(Option<u32>),
    Streams {
        decoder: Decoder,
        inside: bool,
    },
}

/// Decompresses an input of any size, a part at a time.
pub(crate) struct Inflater {
    codec: Codec,
    state: State,
}

impl Inflater {
    pub(crate) fn new(codec: Codec) -> Result<Self> {
        let state = match codec {
            Codec::None => State::Plain,
            Codec::Snappy | Codec::Lz4 | Codec::Lzo => State::Blocks(0),
            Codec::Lzop => State::Lzop(None),
            _ => State::Streams { decoder: Decoder::new(stream_kind(codec)?)?, inside: false },
        };
        Ok(Self { codec, state })
    }

    /// Appends until `out` holds at least `target` bytes. It is false if the data ended first.
    pub(crate) fn fill(&mut self, input: &mut impl Input, out: &mut Vec<u8>, target: usize) -> Result<bool> {
        while out.len() < target {
            let at_end = input.remaining() == 0;
            match &mut self.state {
                State::Plain | State::Blocks(0) | State::Lzop(None) | State::Streams { inside: false, .. }
                    if at_end =>
                {
                    return Ok(false);
                }
                State::Plain => {
                    let count = input.remaining().min((target - out.len()) as u64) as usize;
                    out.extend_from_slice(input.require(count)?);
                    input.advance(count);
                }
                State::Blocks(owed @ 0) => *owed = input.length()?,
                State::Blocks(owed) => *owed -= read_raw_block(self.codec, input, out, *owed)?,
                State::Lzop(flags @ None) => *flags = Some(lzop::read_header(input)?),
                &mut State::Lzop(Some(flags)) => {
                    self.state = State::Lzop(lzop::read_block(input, flags, out)?.then_some(flags));
                }
                // Tape and block devices pad with zeros, which gzip itself ignores.
                State::Streams { inside: false, .. } if input.peek(1)?[0] == 0 && self.codec == Codec::Gzip => {
                    input.advance(1);
                }
                State::Streams { decoder, inside } => {
                    if !*inside {
                        restore_magic(self.codec, decoder, input.peek(1)?)?;
                    }
                    let before = out.len();
                    crate::decoder::make_room(out, (target - before).min(before.max(64 << 10)));
                    let step = decoder.step(input.peek(1)?, out)?;
                    input.advance(step.consumed);
                    *inside = !step.ended;
                    if step.ended {
                        decoder.reset()?;
                    } else if step.consumed == 0 && out.len() == before {
                        return Err(cut_off(self.codec));
                    }
                }
            }
        }
        Ok(true)
    }
}

/// Appends one raw block of at most `owed` bytes, and gives its size.
fn read_raw_block(codec: Codec, input: &mut impl Input, out: &mut Vec<u8>, owed: usize) -> Result<usize> {
    let (stored_size, start) = (input.length()?, out.len());
    if stored_size > MAX_RAW_BLOCK {
        return Err(damaged(codec, format!("a block claims {stored_size} bytes")));
    }
    block::decompress(codec, input.require(stored_size)?, out, owed.min(MAX_RAW_BLOCK))?;
    input.advance(stored_size);
    Ok(out.len() - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_codec_keeps_its_limit_and_notices_every_cut() {
        let plain = b"to be or not to be, ".repeat(20);
        for (_, codec) in CLASSES {
            let (mut stored, mut out) = (Vec::new(), Vec::new());
            compress(codec.into(), &plain, &mut stored).unwrap();
            decompress(codec, &stored, &mut out, plain.len()).unwrap();
            assert_eq!(out, plain, "{codec}");
            assert!(decompress(codec, &stored, &mut out, plain.len() - 1).is_err(), "{codec}");
            for cut in 1..stored.len() {
                assert!(decompress(codec, &stored[..cut], &mut out, 1 << 20).is_err(), "{codec} cut at {cut}");
                let mut inflater = Inflater::new(codec).unwrap();
                assert!(inflater.fill(&mut &stored[..cut], &mut Vec::new(), 1 << 20).is_err(), "{codec} at {cut}");
            }
        }
    }

    #[test]
    fn bzip2_may_lack_its_magic() {
        let (mut stored, mut out) = (Vec::new(), Vec::new());
        compress(Codec::Bzip2.into(), b"abc", &mut stored).unwrap();
        decompress(Codec::Bzip2, &stored[2..], &mut out, 3).unwrap();
        assert_eq!(out, b"abc");
    }
}
