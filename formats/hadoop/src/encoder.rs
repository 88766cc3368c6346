//! Compresses whole buffers, with contexts that each thread keeps.

use std::{
    cell::RefCell,
    fmt,
    io::{self, Cursor, Write},
};

use flate2::{Compress, FlushCompress, Status};
use hformat_core::{Error, Result};
use zstd::zstd_safe::{self, CCtx};

use crate::decoder::Kind;

/// Level 3 is 3% smaller on columnar data, and takes nearly twice as long.
const ZSTD_LEVEL: i32 = 1;
const DEFLATE_LEVEL: u32 = 6;
/// For ORC and Avro. On columnar data, level 6 is 4% smaller and takes three times as long.
const RAW_DEFLATE_LEVEL: u32 = 2;
const BZIP2_LEVEL: u32 = 9;
const XZ_LEVEL: u32 = 6;

thread_local! {
    static FLATE: RefCell<Option<(Kind, u32, Compress)>> = const { RefCell::new(None) };
    static ZSTD: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

pub(crate) fn failed(why: impl fmt::Display) -> Error {
    Error::from(io::Error::other(format!("compression failed: {why}"))).with_remedy("choose another codec")
}

/// Appends one whole stream.
pub(crate) fn stream(kind: Kind, level: Option<i32>, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let level_or = |default| level.map_or(default, |level| level.clamp(0, 9) as u32);
    match kind {
        Kind::RawDeflate => flate(kind, level_or(RAW_DEFLATE_LEVEL), input, out)?,
        Kind::Zlib | Kind::Gzip => flate(kind, level_or(DEFLATE_LEVEL), input, out)?,
        Kind::Bzip2 => {
            // The level is the block size in units of 100 kB, and a larger block than the input only costs memory.
            let level = level_or(BZIP2_LEVEL).clamp(1, (input.len() / 50_000 + 1).min(9) as u32);
            let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::new(level));
            encoder.write_all(input)?;
            encoder.finish()?;
        }
        Kind::Xz => {
            let mut encoder = liblzma::write::XzEncoder::new(out, level_or(XZ_LEVEL));
            encoder.write_all(input)?;
            encoder.finish()?;
        }
        Kind::Zstd => {
            out.reserve(zstd_safe::compress_bound(input.len()));
            let mut end = Cursor::new(out);
            end.set_position(end.get_ref().len() as u64);
            ZSTD.with_borrow_mut(|zstd| zstd.compress(&mut end, input, level.unwrap_or(ZSTD_LEVEL)))
                .map_err(|code| failed(zstd_safe::get_error_name(code)))?;
        }
    }
    Ok(())
}

fn flate(kind: Kind, level: u32, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut flate = match FLATE.take() {
        Some((old_kind, old_level, flate)) if (old_kind, old_level) == (kind, level) => flate,
        _ if kind == Kind::Gzip => Compress::new_gzip(flate2::Compression::new(level), 15),
        _ => Compress::new(flate2::Compression::new(level), kind == Kind::Zlib),
    };
    loop {
        let rest = &input[flate.total_in() as usize..];
        out.reserve(rest.len() / 2 + 256);
        if flate.compress_vec(rest, out, FlushCompress::Finish).map_err(failed)? == Status::StreamEnd {
            break;
        }
    }
    flate.reset();
    FLATE.set(Some((kind, level, flate)));
    Ok(())
}

/// Appends what `fill` writes into a slice of `room` bytes.
pub(crate) fn append<E>(
    out: &mut Vec<u8>,
    room: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<usize, E>,
) -> Result<(), E> {
    let start = out.len();
    out.resize(start + room, 0);
    let written = fill(&mut out[start..]);
    out.truncate(start + written.as_ref().unwrap_or(&0));
    written.map(drop)
}

pub(crate) fn lz4(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let room = lz4_flex::block::get_maximum_output_size(input.len());
    append(out, room, |end| lz4_flex::block::compress_into(input, end)).map_err(failed)
}
