//! DELTA_BINARY_PACKED. Arithmetic wraps at the width of the column's type.
//!
//! ```text
//! block size │ miniblocks a block │ count │ first value │ blocks: least delta │ a width a miniblock │ miniblocks
//! ```

use hformat_core::{Error, Result};

use super::{bits::unpack, pack, read_varint, unzigzag, width_of, write_varint, zigzag};
use crate::page::cut_off;

/// What every other writer uses, and so what every reader is tested with.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// The most values that a page in this encoding may hold.
const MAX_VALUES: usize = 1 << 26;

/// Decodes the values at the front of `data`, which are at most `entries`, and moves past them.
pub fn decode(data: &mut &[u8], entries: usize) -> Result<Vec<u64>> {
    if data.is_empty() {
        return Ok(Vec::new());
    }
    let (block, miniblocks, count) =
        (read_varint(data)? as usize, read_varint(data)? as usize, read_varint(data)? as usize);
    let mut last = unzigzag(read_varint(data)?) as u64;
    let miniblock = block.checked_div(miniblocks).unwrap_or(0);
    if count > entries || miniblock == 0 || miniblock % 8 != 0 || miniblock > MAX_VALUES {
        return Err(Error::corrupt("a page's delta encoding has an impossible header"));
    }
    if count > MAX_VALUES {
        return Err(Error::limit("the number of values in a delta-encoded page", count, MAX_VALUES));
    }
    let mut values = Vec::with_capacity(count.min(data.len() * 32) + 8);
    values.push(last);
    while values.len() < count {
        let least = unzigzag(read_varint(data)?) as u64;
        for width in data.split_off(..miniblocks).ok_or_else(cut_off)?.iter().map(|&width| usize::from(width)) {
            let (start, wanted) = (values.len(), miniblock.min(count.saturating_sub(values.len())));
            if wanted == 0 {
                break;
            }
            if width > 64 || (wanted * width).div_ceil(8) > data.len() {
                return Err(cut_off());
            }
            values.resize(start + wanted.next_multiple_of(8), 0);
            unpack(data, width, values[start..].as_chunks_mut().0);
            for value in &mut values[start..] {
                last = last.wrapping_add(least.wrapping_add(*value));
                *value = last;
            }
            *data = &data[data.len().min(miniblock / 8 * width)..];
        }
    }
    values.truncate(count);
    Ok(values)
}

/// Appends the values of an INT32 column (`narrow`) or an INT64 one.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub fn encode(values: &[i64], narrow: bool, out: &mut Vec<u8>) {
    let first = zigzag(values.first().copied().unwrap_or(0));
    for number in [BLOCK as u64, (BLOCK / MINIBLOCK) as u64, values.len() as u64, first] {
        write_varint(out, number);
    }
    let unused_bits = if narrow { 32 } else { 0 };
    for (before, block) in values.chunks(BLOCK).zip(values.get(1..).unwrap_or_default().chunks(BLOCK)) {
        let (mut deltas, mut least) = ([0_u64; BLOCK], i64::MAX);
        for ((delta, before), value) in deltas.iter_mut().zip(before).zip(block) {
            let difference = value.wrapping_sub(*before) << unused_bits >> unused_bits;
            (*delta, least) = (difference as u64, least.min(difference));
        }
        for delta in &mut deltas[..block.len()] {
            *delta = delta.wrapping_sub(least as u64);
        }
        write_varint(out, zigzag(least));
        let widths = out.len();
        out.extend_from_slice(&[0; BLOCK / MINIBLOCK]);
        for (index, miniblock) in
            deltas.as_chunks::<MINIBLOCK>().0[..block.len().div_ceil(MINIBLOCK)].iter().enumerate()
        {
            let width = width_of(miniblock.iter().fold(0, |all, delta| all | delta));
            out[widths + index] = width as u8;
            pack(miniblock, width, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_come_back_at_every_length_and_leave_what_follows() {
        for (narrow, low, high) in [(true, i32::MIN.into(), i32::MAX.into()), (false, i64::MIN, i64::MAX)] {
            for len in [0, 1, 2, 33, 129, 130, 300] {
                let values: Vec<i64> = (0..len).map(|at| [low, high, 0, at as i64, -1][at * at % 5]).collect();
                let mut stored = Vec::new();
                encode(&values, narrow, &mut stored);
                stored.push(42);
                let mut rest = &stored[..];
                let back = decode(&mut rest, len).unwrap().into_iter();
                let back: Vec<i64> = back.map(|it| if narrow { (it as i32).into() } else { it as i64 }).collect();
                assert_eq!((back, rest), (values, &[42][..]));
            }
        }
    }
}
