//! The lzop file format.
//!
//! ```text
//! header   magic, versions, method, level, flags, mode, time, name, checksum
//! block    plain size (i32; 0 ends the file), stored size, checksums that the flags ask for, data
//! ```
//!
//! A block whose sizes are equal is not compressed, and has no checksum of its stored bytes.

use hformat_core::{Codec, Error, Result};
use zlib_rs::{adler32::adler32, crc32::crc32};

use crate::{Input, block, decoder::damaged, lzo};

pub(crate) const MAGIC: &[u8; 9] = b"\x89LZO\0\r\n\x1A\n";
pub(crate) const END: &[u8; 4] = &[0; 4];

const PLAIN_ADLER: u32 = 0x1;
const STORED_ADLER: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const PLAIN_CRC: u32 = 0x100;
const STORED_CRC: u32 = 0x200;
const FILTER: u32 = 0x800;
const HEADER_CRC: u32 = 0x1000;

/// The limit of lzop itself.
const MAX_BLOCK_SIZE: usize = 64 << 20;
/// The header from its versions to the length of its name.
const FIXED_SIZE: usize = 25;

fn checksum(crc: bool, bytes: &[u8]) -> [u8; 4] {
    if crc { crc32(0, bytes) } else { adler32(1, bytes) }.to_be_bytes()
}

/// Reads a header, and gives its flags.
pub(crate) fn read_header(input: &mut impl Input) -> Result<u32> {
    if input.array()? != *MAGIC {
        return Err(damaged(Codec::Lzop, "it does not start with lzop's magic"));
    }
    let size = FIXED_SIZE + usize::from(input.require(FIXED_SIZE)?[FIXED_SIZE - 1]);
    let (header, sum) = input.require(size + 4)?.split_at(size);
    let flags = u32::from_be_bytes([header[8], header[9], header[10], header[11]]);
    if header[..2] < [0x09, 0x40][..] || flags & (FILTER | EXTRA_FIELD) != 0 {
        let cause = "an lzop file older than version 0.94, or with a filter or an extra field";
        return Err(Error::unsupported(cause, "unpack it with `lzop -d` first"));
    }
    if checksum(flags & HEADER_CRC != 0, header) != sum {
        return Err(damaged(Codec::Lzop, "the header's checksum is wrong"));
    }
    input.advance(size + 4);
    Ok(flags)
}

/// Appends the next block. It is false at the end of the file.
pub(crate) fn read_block(input: &mut impl Input, flags: u32, out: &mut Vec<u8>) -> Result<bool> {
    let plain_size = input.length()?;
    if plain_size == 0 {
        return Ok(false);
    }
    let stored_size = input.length()?;
    if plain_size > MAX_BLOCK_SIZE || stored_size > plain_size {
        return Err(damaged(Codec::Lzop, format!("a block of {stored_size} bytes claims to hold {plain_size}")));
    }
    let compressed = stored_size < plain_size;
    let flags = if compressed { flags } else { flags & (PLAIN_ADLER | PLAIN_CRC) };
    let mut sums = Vec::new();
    for flag in [PLAIN_ADLER, PLAIN_CRC, STORED_ADLER, STORED_CRC].into_iter().filter(|flag| flags & flag != 0) {
        sums.push((flag, input.array()?));
    }
    let (stored, start) = (input.require(stored_size)?, out.len());
    block::decompress(if compressed { Codec::Lzo } else { Codec::None }, stored, out, plain_size)?;
    let matches = |&(flag, sum): &(u32, [u8; 4])| {
        let bytes = if flag & (PLAIN_ADLER | PLAIN_CRC) != 0 { &out[start..] } else { stored };
        checksum(flag & (PLAIN_CRC | STORED_CRC) != 0, bytes) == sum
    };
    if out.len() - start != plain_size || !sums.iter().all(matches) {
        return Err(damaged(Codec::Lzop, "a block's size or checksum is wrong"));
    }
    input.advance(stored_size);
    Ok(true)
}

pub(crate) fn write_header(out: &mut Vec<u8>) {
    // lzop 1.01, LZO 2.06, needs lzop 0.94, method LZO1X-1, level 5.
    let mut header = vec![0x10, 0x10, 0x20, 0x60, 0x09, 0x40, 1, 5];
    header.extend(PLAIN_ADLER.to_be_bytes());
    header.extend(0o100_644_u32.to_be_bytes());
    header.resize(FIXED_SIZE, 0);
    out.extend([MAGIC, &header[..], &checksum(false, &header)].concat());
}

pub(crate) fn write_blocks(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut packed = Vec::new();
    for plain in input.chunks(lzo::FRAME_SIZE) {
        packed.clear();
        block::compress(Codec::Lzo.into(), plain, &mut packed)?;
        let stored = if packed.len() < plain.len() { &packed } else { plain };
        out.extend([plain.len(), stored.len()].map(|size| (size as u32).to_be_bytes()).as_flattened());
        out.extend(checksum(false, plain));
        out.extend_from_slice(stored);
    }
    Ok(())
}
