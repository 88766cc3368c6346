//! Encodes Snappy for 64-bit little-endian integers, several times as fast as a search at every byte.
//!
//! Such values mostly differ in their low bytes. So each becomes a literal of those, and a copy of the rest from the
//! value before it or from the last that had the same upper bytes. Where values come in runs, as sorted keys do,
//! the copy from the value before goes on through the run.

use std::hint::select_unpredictable;

use hformat_core::Result;

use super::{encode::compress_with_snap, plain_size, write_size};
use crate::encoder::append;

const TABLE_BITS: u32 = 12;
/// Upper bytes are matched if they take about this few values, which then recur within the reach of a copy.
const FEW_UPPERS: u64 = 1 << 10;
/// How many values back a copy can start, with two bytes for its distance or with one.
const REACH: usize = 8191;
const SHORT_REACH: usize = 255;
const SAMPLE: usize = 1024;

/// Appends one block of Snappy for `plain`, which ends with `count` integers of 64 bits.
pub fn compress_integers(plain: &[u8], count: usize, out: &mut Vec<u8>) -> Result<()> {
    let (head, values) = plain.split_at(plain.len() - 8 * count);
    let values = values.as_chunks().0;
    let has_runs = 4 * values.windows(2).filter(|pair| pair[0] == pair[1]).count() > count;
    // Runs often grow or shrink through a page, so its middle stands for them best.
    let sample = &values[if has_runs { count / 2 } else { 0 }..][..SAMPLE.min(count / 8)];
    let method = if has_runs { Method::Runs } else { Method::Uppers(low_bits(sample)) };
    let (mut ours, mut general) = (Vec::new(), Vec::new());
    elements(sample, method, &mut ours)?;
    compress_with_snap(sample.as_flattened(), &mut general)?;
    // Repeated sequences are better left to the general search.
    if sample.len() < 64 || ours.len() > general.len() + general.len() / 64 {
        return compress_with_snap(plain, out);
    }
    write_size(plain.len(), out)?;
    general.clear();
    compress_with_snap(head, &mut general)?;
    out.extend_from_slice(plain_size(&general)?.1);
    elements(values, method, out)
}

#[derive(Clone, Copy)]
enum Method {
    Runs,
    /// Earlier values are looked up without this many low bits.
    Uppers(u32),
}

/// How many bits of each value to leave out when looking for an earlier one.
fn low_bits(values: &[[u8; 8]]) -> u32 {
    let values = values.iter().map(|&bytes| i64::from_le_bytes(bytes));
    let span = values.clone().max().zip(values.min()).map_or(0, |(greatest, least)| greatest.abs_diff(least));
    [0, 8, 16, 24].into_iter().find(|bits| span >> bits < FEW_UPPERS).unwrap_or(32)
}

fn elements(values: &[[u8; 8]], method: Method, out: &mut Vec<u8>) -> Result<()> {
    match method {
        Method::Uppers(low_bits) => append(out, 9 * values.len() + 16, |room| Ok(fill(values, low_bits, room))),
        Method::Runs => {
            push_runs(values, out);
            Ok(())
        }
    }
}

/// A copy from the value before, of any length.
#[inline(always)]
fn push_copy(mut left: usize, out: &mut Vec<u8>) {
    while left > 0 {
        let len = left.min(64) as u8;
        let is_short = (4..12).contains(&len);
        let tag = select_unpredictable(is_short, 1 | len.wrapping_sub(4) << 2, 2 | (len - 1) << 2);
        out.extend_from_slice(&[tag, 8, 0]);
        out.truncate(out.len() - usize::from(is_short));
        left -= usize::from(len);
    }
}

/// Each run becomes a literal of the bytes that changed, and a copy up to those of the next.
fn push_runs(values: &[[u8; 8]], out: &mut Vec<u8>) {
    let (mut before, mut copied) = (values.first().map_or(0, |&first| !u64::from_le_bytes(first)), 0);
    for run in values.chunk_by(|a, b| a == b) {
        let value = u64::from_le_bytes(run[0]);
        let low = if copied > 0 { (value ^ before).trailing_zeros() as usize / 8 } else { 0 };
        push_copy(copied + low, out);
        let high = (value ^ before).leading_zeros() as usize / 8;
        let high = if high >= 3 || run.len() > 1 { high } else { 0 };
        out.push((7 - low - high) as u8 * 4);
        out.extend_from_slice(&(value >> (8 * low)).to_le_bytes());
        out.truncate(out.len() - low - high);
        (before, copied) = (value, high + 8 * (run.len() - 1));
    }
    push_copy(copied, out);
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn fill(values: &[[u8; 8]], low_bits: u32, out: &mut [u8]) -> usize {
    let (mut last_seen, mut len) = ([0_u32; 1 << TABLE_BITS], 0);
    // The first value has nothing to copy from.
    let mut before = values.first().map_or(0, |&first| !u64::from_le_bytes(first));
    for (at, &bytes) in values.iter().enumerate() {
        let value = u64::from_le_bytes(bytes);
        let slot =
            &mut last_seen[((value >> low_bits).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - TABLE_BITS)) as usize];
        let earlier = std::mem::replace(slot, at as u32) as usize;
        let shared_with = |other: u64| (value ^ other).leading_zeros() / 8;
        let (near, far, back) = (shared_with(before), shared_with(u64::from_le_bytes(values[earlier])), at - earlier);
        let is_far = (far > near + u32::from(back > SHORT_REACH)) & (back.wrapping_sub(1) < REACH);
        let (shared, distance) =
            (select_unpredictable(is_far, far, near), 8 * select_unpredictable(is_far, back as u32, 1));
        let (is_copied, is_short) = (shared >= 4, distance < 2048);
        let literal = select_unpredictable(is_copied, 8 - shared, 8) as usize;
        let (short_tag, long_tag) =
            (1 | shared.wrapping_sub(4) << 2 | distance >> 8 << 5, 2 | shared.wrapping_sub(1) << 2);

        let room = &mut out[len..len + 16];
        room[0] = (literal.wrapping_sub(1) << 2) as u8;
        room[1..9].copy_from_slice(&bytes);
        let (copy_at, tag) = (literal + usize::from(literal > 0), select_unpredictable(is_short, short_tag, long_tag));
        room[copy_at..][..4].copy_from_slice(&(tag & 0xFF | distance << 8).to_le_bytes());
        len += copy_at + select_unpredictable(is_copied, 3 - usize::from(is_short), 0);
        before = value;
    }
    len
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snap_crate_reads_it_and_does_no_better() {
        let noise = |n: i64| {
            let mixed = (n + 1).wrapping_mul(0x2545_F491_4F6C_DD1D);
            (mixed ^ (mixed >> 29)).wrapping_mul(0x5851_F42D_4C95_7F2D)
        };
        let mut chosen = 0;
        for bits in (3..=63).step_by(5) {
            let shapes: [&dyn Fn(i64) -> i64; 5] = [
                &|n| (n * n / 40_000) << (bits / 2),
                &|n| (noise(n) as u64 >> (64 - bits)) as i64,
                &|n| noise(n) >> (64 - bits),
                &|n| (n * 250_000).wrapping_add(noise(n) >> (64 - bits)),
                &|n| noise(n / 5) >> (64 - bits),
            ];
            for ((shape, value), count) in shapes.iter().enumerate().flat_map(|it| [(it, 3), (it, 20_000)]) {
                let plain =
                    Vec::from_iter(b"levels".iter().copied().chain((0..count).flat_map(|n| value(n).to_le_bytes())));
                let (mut ours, theirs) = (Vec::new(), snap::raw::Encoder::new().compress_vec(&plain).unwrap());
                compress_integers(&plain, count as usize, &mut ours).unwrap();
                assert!(snap::raw::Decoder::new().decompress_vec(&ours).unwrap() == plain, "{bits}, {shape}");
                assert!(ours.len() * 100 <= theirs.len() * 103, "{bits}, {shape}: {} > {}", ours.len(), theirs.len());
                chosen += usize::from(ours != theirs);
            }
        }
        assert!(chosen >= 10, "{chosen}");
    }
}
