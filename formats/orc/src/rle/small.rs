//! Decodes short runs of values that fit a byte, with no branch on a run's kind.
//!
//! Decimals' scales and the keys of small dictionaries change kind every few values, and the general decoder spends
//! most of its time on such streams in mispredicted branches. Three kinds of run are taken here:
//!
//! ```text
//! SHORT_REPEAT  00 000 count-3 │ value
//! DIRECT        01 00 width-1 0 │ count-1 │ packed values
//! DELTA         11 00000 0      │ count-1 │ value, as a varint of one byte │ 0
//! ```

use std::hint::select_unpredictable;

use super::{DELTA, DIRECT, MIN_REPEAT};

/// The most values in a run that is taken.
pub const LONGEST: usize = 64;
/// The most bytes in such a run, and a word.
const WINDOW: usize = 2 + LONGEST + 8;

/// For each width, masks of four, two and one value in every lane of 64, 32 and 16 bits.
const MASKS: [[u64; 3]; 8] = {
    let (mut masks, mut width) = ([[0; 3]; 8], 1);
    while width <= 8 {
        let (four, two, one) = ((1 << (4 * width)) - 1, (1 << (2 * width)) - 1, (1 << width) - 1);
        masks[width - 1] = [four, two * 0x1_0000_0001, one * 0x1_0001_0001_0001];
        width += 1;
    }
    masks
};

/// The first eight values of `packed`, a byte each.
#[inline(always)]
fn spread(packed: &[u8], width: usize) -> u64 {
    let [four, two, one] = MASKS[(width - 1) % 8];
    let word = packed.first_chunk().map_or(0, |&word| u64::from_be_bytes(word)) >> (64 - 8 * width);
    let word = (word >> (4 * width)) << 32 | word & four;
    let word = (word >> (2 * width) & two) << 16 | word & two;
    (word >> width & one) << 8 | word & one
}

/// Whether a run that starts with this byte may be taken.
#[inline(always)]
pub fn may_start(first: u8) -> bool {
    (first < 8) | (first & 0xF1 == DIRECT << 6) | (first == DELTA << 6)
}

/// Decodes runs, as they are stored, until there are `wanted` values, or the next is of another kind or near the end of
/// `bytes`. It gives the bytes and values done. `out` has room for [`LONGEST`] more than are wanted.
#[inline(always)]
pub fn decode(bytes: &[u8], out: &mut [u8], wanted: usize) -> (usize, usize) {
    let (mut at, mut filled) = (0, 0);
    while filled < wanted
        && let Some(run) = bytes[at..].first_chunk::<WINDOW>()
        && let Some(out) = out[filled..].first_chunk_mut::<LONGEST>()
    {
        let [first, second, third, fourth, ..] = *run;
        let (is_short, is_direct) = (first < 8, first >> 6 == DIRECT);
        let count = select_unpredictable(is_short, usize::from(first) + MIN_REPEAT, usize::from(second) + 1);
        let steps = select_unpredictable(first >= DELTA << 6, third & 0x80 | fourth, 0);
        if !may_start(first) | (count > LONGEST) | (steps != 0) {
            break;
        }
        let (width, value) = (usize::from(first >> 1 & 7) + 1, select_unpredictable(is_short, second, third));
        *out = [value; LONGEST];
        let head = select_unpredictable(is_direct, spread(&run[2..], width), u64::from_ne_bytes([value; 8]));
        out[..8].copy_from_slice(&head.to_be_bytes());
        for eight in 1..select_unpredictable(is_direct, count, 0).div_ceil(8) {
            out[8 * eight..][..8].copy_from_slice(&spread(&run[2 + eight * width..], width).to_be_bytes());
        }
        let repeat_size = select_unpredictable(is_short, 2, 4);
        at += select_unpredictable(is_direct, 2 + ((usize::from(second) + 1) * width).div_ceil(8), repeat_size);
        filled += count;
    }
    (at, filled)
}
