//! Base-128 integers, low digits first. A decimal's DATA stream is nothing else.

use hformat_core::{Error, Result};
use multiversion::multiversion;
use wide::u8x16;

use super::Sign;
use crate::read::Input;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;
/// [`read_short`] takes this many bytes at once, and needs room for as many values.
pub const WINDOW: usize = 64;

#[inline]
pub fn read(input: &mut Input) -> Result<u128> {
    let mut value = 0;
    for shift in (0..u128::BITS).step_by(7) {
        let byte = input.byte()?;
        value |= u128::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::corrupt("a number has more than 128 bits"))
}

pub fn read_signed(input: &mut Input) -> Result<i128> {
    read(input).map(|stored| (stored >> 1) as i128 ^ -((stored & 1) as i128))
}

/// Decodes signed values of up to 8 bytes while whole windows of `bytes` remain. It gives the bytes and values done.
///
/// All the ends in a window are found at once, so that no value waits for the length of the one before.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn read_short(bytes: &[u8], out: &mut [i64]) -> (usize, usize) {
    let (mut at, mut count) = (0, 0);
    while let Some((window, out)) =
        bytes[at..].first_chunk::<{ WINDOW + 9 }>().zip(out[count..].first_chunk_mut::<WINDOW>())
    {
        let sixteens = window[..WINDOW].as_chunks::<16>().0.iter().rev();
        let mut ends = !sixteens.fold(0, |more, &bytes| more << 16 | u64::from(u8x16::from_array(bytes).to_bitmask()));
        if ends == u64::MAX {
            out.iter_mut().zip(window).for_each(|(slot, &byte)| *slot = Sign::Signed.decode(byte.into()));
            (at, count) = (at + WINDOW, count + WINDOW);
            continue;
        }
        let word_at = |start: usize| window[start..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
        let continued = !ends & !ends >> 1;
        let continued = continued & continued >> 2;
        if continued & continued >> 4 != 0 {
            break;
        }
        let (found, mut start) = (ends.count_ones() as usize, 0);
        at += ends.ilog2() as usize + 1;
        // Whole eights are done, because a loop whose length seldom changes is seldom mispredicted.
        let eights = &mut out.as_chunks_mut::<8>().0[..found.div_ceil(8)];
        for eight in eights.iter_mut() {
            for slot in eight {
                *slot = word_at(start) as i64;
                start = ends.trailing_zeros() as usize + 1;
                ends &= ends.wrapping_sub(1);
            }
        }
        for slot in eights.as_flattened_mut() {
            let stops = !*slot as u64 & HIGH_BITS;
            let digits = *slot as u64 & (stops ^ stops.wrapping_sub(1)) & !HIGH_BITS;
            let digits = digits & 0x007F_007F_007F_007F | (digits & 0x7F00_7F00_7F00_7F00) >> 1;
            let digits = digits & 0x0000_3FFF_0000_3FFF | (digits & 0x3FFF_0000_3FFF_0000) >> 2;
            *slot = Sign::Signed.decode(digits & 0x0FFF_FFFF | (digits >> 32) << 28);
        }
        count += found;
    }
    (at, count)
}

#[inline]
pub fn write(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn write_signed(value: i128, out: &mut Vec<u8>) {
    write((value << 1 ^ value >> 127) as u128, out);
}

/// Appends signed values. Those of up to 8 bytes are spread over a word and stored without a branch.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn write_all(values: &[i64], out: &mut Vec<u8>) {
    const BLOCK: usize = 256;
    let (mut words, mut bytes) = ([0_u64; BLOCK], [0_u8; 8 * BLOCK + 8]);
    for block in values.chunks(BLOCK) {
        if block.iter().fold(0, |all, &value| all | Sign::Signed.encode(value)) >> 56 != 0 {
            block.iter().for_each(|&value| write_signed(value.into(), out));
            continue;
        }
        for (word, &value) in words.iter_mut().zip(block) {
            let digits = Sign::Signed.encode(value);
            let digits = digits & 0x0FFF_FFFF | (digits >> 28) << 32;
            let digits = digits & 0x0000_3FFF_0000_3FFF | (digits & 0x0FFF_C000_0FFF_C000) << 2;
            let digits = digits & 0x007F_007F_007F_007F | (digits & 0x3F80_3F80_3F80_3F80) << 1;
            let above = ((digits + !HIGH_BITS) & HIGH_BITS) >> 8;
            let above = above | above >> 8;
            let above = above | above >> 16;
            *word = digits | above | above >> 32;
        }
        let mut at = 0;
        for word in &words[..block.len()] {
            bytes[at % (8 * BLOCK)..][..8].copy_from_slice(&word.to_le_bytes());
            at += (word & HIGH_BITS).count_ones() as usize + 1;
        }
        out.extend_from_slice(&bytes[..at]);
    }
}
