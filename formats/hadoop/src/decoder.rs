//! One way to drive the codecs whose streams say where they end.

use std::{cell::RefCell, fmt};

use flate2::{Decompress, FlushDecompress};
use hformat_core::{Codec, Error, Result};
use zstd::zstd_safe::{self, DCtx, InBuffer, OutBuffer, ResetDirective};

/// The largest dictionary of `xz -9` is 64 MiB.
const XZ_MEMORY: u64 = 256 << 20;

/// The kinds of stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    RawDeflate,
    Zlib,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Kind {
    pub(crate) fn codec(self) -> Codec {
        match self {
            Self::RawDeflate | Self::Zlib => Codec::Deflate,
            Self::Gzip => Codec::Gzip,
            Self::Bzip2 => Codec::Bzip2,
            Self::Xz => Codec::Xz,
            Self::Zstd => Codec::Zstd,
        }
    }
}

pub(crate) fn damaged(codec: Codec, why: impl fmt::Display) -> Error {
    Error::corrupt(format!("bad {codec} data ({why})"))
}

pub(crate) fn cut_off(codec: Codec) -> Error {
    Error::corrupt(format!("the {codec} data is cut off"))
}

pub(crate) fn too_large(codec: Codec, limit: usize) -> Error {
    if limit == crate::block::MAX_RECORD {
        return Error::limit(format!("the size of a {codec} block, once inflated,"), "more", limit);
    }
    Error::corrupt(format!("the {codec} data holds more than the {limit} bytes that it may"))
}

/// A large buffer grows by no more than is asked, where doubling could take it far past its limit.
pub(crate) fn make_room(out: &mut Vec<u8>, more: usize) {
    if more < 16 << 20 { out.reserve(more) } else { out.reserve_exact(more) }
}

enum State {
    Flate(Decompress),
    Bzip2(bzip2::Decompress),
    Xz(liblzma::stream::Stream),
    Zstd(DCtx<'static>),
}

/// A stream being decoded.
pub(crate) struct Decoder {
    kind: Kind,
    state: State,
}

/// What one call of [`Decoder::step`] did.
pub(crate) struct Step {
    pub consumed: usize,
    /// Whether the stream ended. Another may follow it.
    pub ended: bool,
}

thread_local! {
    static IDLE: RefCell<Option<Decoder>> = const { RefCell::new(None) };
}

impl Decoder {
    pub(crate) fn new(kind: Kind) -> Result<Self> {
        let state = match kind {
            Kind::RawDeflate | Kind::Zlib => State::Flate(Decompress::new(kind == Kind::Zlib)),
            Kind::Gzip => State::Flate(Decompress::new_gzip(15)),
            Kind::Bzip2 => State::Bzip2(bzip2::Decompress::new(false)),
            Kind::Xz => State::Xz(
                liblzma::stream::Stream::new_stream_decoder(XZ_MEMORY, 0).map_err(|why| damaged(Codec::Xz, why))?,
            ),
            Kind::Zstd => State::Zstd(DCtx::create()),
        };
        Ok(Self { kind, state })
    }

    /// Lends this thread's decoder, ready for a new stream.
    pub(crate) fn with<T>(kind: Kind, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut decoder = match IDLE.take().filter(|idle| idle.kind == kind) {
            Some(mut idle) => idle.reset().map(|()| idle)?,
            None => Self::new(kind)?,
        };
        let result = work(&mut decoder);
        IDLE.set(Some(decoder));
        result
    }

    pub(crate) fn reset(&mut self) -> Result<()> {
        match &mut self.state {
            State::Flate(flate) if self.kind != Kind::Gzip => flate.reset(self.kind == Kind::Zlib),
            State::Zstd(zstd) => _ = zstd.reset(ResetDirective::SessionOnly).map_err(zstd_error)?,
            _ => *self = Self::new(self.kind)?,
        }
        Ok(())
    }

    /// Decodes into the spare capacity of `out`, until that or `input` runs out or the stream ends.
    pub(crate) fn step(&mut self, input: &[u8], out: &mut Vec<u8>) -> Result<Step> {
        let codec = self.kind.codec();
        let (consumed, ended) = match &mut self.state {
            State::Flate(flate) => {
                let before = flate.total_in();
                let status = flate.decompress_vec(input, out, FlushDecompress::None).map_err(|e| damaged(codec, e))?;
                (flate.total_in() - before, status == flate2::Status::StreamEnd)
            }
            State::Bzip2(bzip2) => {
                let before = bzip2.total_in();
                let status = bzip2.decompress_vec(input, out).map_err(|why| damaged(codec, why))?;
                (bzip2.total_in() - before, status == bzip2::Status::StreamEnd)
            }
            State::Xz(xz) => {
                let before = xz.total_in();
                let status = xz.process_vec(input, out, liblzma::stream::Action::Run).map_err(|e| damaged(codec, e))?;
                (xz.total_in() - before, status == liblzma::stream::Status::StreamEnd)
            }
            State::Zstd(zstd) => {
                let (mut input, len) = (InBuffer::around(input), out.len());
                let wanted = zstd.decompress_stream(&mut OutBuffer::around_pos(out, len), &mut input);
                (input.pos() as u64, wanted.map_err(zstd_error)? == 0)
            }
        };
        Ok(Step { consumed: consumed as usize, ended })
    }

    /// Appends what every stream in `input` holds, which must be at most `limit` bytes.
    pub(crate) fn decode_all(&mut self, mut input: &[u8], out: &mut Vec<u8>, limit: usize) -> Result<()> {
        let (codec, start) = (self.kind.codec(), out.len());
        let mut room = input.len().saturating_mul(4).max(64);
        // With room for a whole frame, zstd skips its window buffer. A claim is believed only as far as is cheap.
        if let (Kind::Zstd, Ok(Some(size))) = (self.kind, zstd_safe::get_frame_content_size(input)) {
            room = (size as usize).min(room.max(1 << 20));
        }
        loop {
            // The byte past the limit tells a full buffer from an overfull one.
            make_room(out, room.min(limit - (out.len() - start)).saturating_add(1));
            let before = out.len();
            let step = self.step(input, out)?;
            input = &input[step.consumed..];
            room = out.len() - start;
            if room > limit {
                return Err(too_large(codec, limit));
            }
            // Avro's Python writer leaves part of a zlib trailer behind raw deflate.
            if step.ended && (input.is_empty() || self.kind == Kind::RawDeflate) {
                return Ok(());
            } else if step.ended {
                self.reset()?;
            } else if step.consumed == 0 && out.len() == before {
                return Err(cut_off(codec));
            }
        }
    }

    /// Like [`Self::decode_all`], into a slice.
    pub(crate) fn decode_into(&mut self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        match &mut self.state {
            State::Zstd(zstd) => return zstd.decompress(out, input).map_err(zstd_error),
            State::Flate(flate) => {
                let status = flate.decompress(input, out, FlushDecompress::Finish);
                if matches!(status, Ok(flate2::Status::StreamEnd)) && flate.total_in() == input.len() as u64 {
                    return Ok(flate.total_out() as usize);
                }
                self.reset()?;
            }
            _ => (),
        }
        let mut plain = Vec::new();
        self.decode_all(input, &mut plain, out.len())?;
        out[..plain.len()].copy_from_slice(&plain);
        Ok(plain.len())
    }
}

fn zstd_error(code: zstd_safe::ErrorCode) -> Error {
    damaged(Codec::Zstd, zstd_safe::get_error_name(code))
}
