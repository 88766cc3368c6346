//! Decodes short runs of small values, with no branch on a run's kind.
//!
//! Decimals' scales and the keys of small dictionaries change kind every few values, and the general decoder spends
//! most of its time on such streams in mispredicted branches. In these three kinds, any eight values lie in one word, so
//! they differ only in numbers that the first byte can look up:
//!
//! ```text
//! SHORT_REPEAT  00 bytes-1 count-3 │ value
//! DIRECT        01 00 width-1 0    │ count-1 │ packed values
//! DELTA         11 00000 0         │ count-1 │ value, as a varint of one byte │ 0
//! ```

use multiversion::multiversion;

use super::{DELTA, DIRECT, MIN_REPEAT, SHORT_REPEAT};

/// The most values in a run that is taken.
const LONGEST: usize = 256;
/// The most bytes in such a run, and a word.
const WINDOW: usize = 2 + LONGEST + 8;

/// What a run's first byte says. A repeat has a `width` of 0.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Shape {
    /// Where each of eight values ends in its word.
    shifts: [u64; 8],
    mask: u64,
    /// The bits of the run's first four bytes that rule it out.
    refused: u32,
    /// The count is this, plus the second byte under `count_mask`.
    least_count: u8,
    count_mask: u8,
    /// The offset of the first value.
    start: u8,
    width: u8,
    /// The size of the run without its packed values.
    size: u8,
}

impl Shape {
    const fn of(first: u8) -> Self {
        let counted =
            Self { shifts: [0; 8], mask: 0, refused: 0, least_count: 1, count_mask: 0xFF, start: 2, width: 0, size: 2 };
        let (width, bytes) = ((first >> 1 & 31) + 1, (first >> 3 & 7) + 1);
        let (mut shape, bits) = match first >> 6 {
            SHORT_REPEAT => {
                let least_count = (first & 7) + MIN_REPEAT as u8;
                (Self { least_count, count_mask: 0, start: 1, size: 1 + bytes, ..counted }, 8 * bytes)
            }
            DIRECT if width <= 8 && first & 1 == 0 => (Self { width, ..counted }, width),
            DELTA if first == DELTA << 6 => (Self { refused: 0x80FF, size: 4, ..counted }, 8),
            _ => return Self { refused: u32::MAX, ..counted },
        };
        let mut place = 0;
        while place < 8 {
            shape.shifts[place] = 64 - bits as u64 - place as u64 * shape.width as u64;
            place += 1;
        }
        Self { mask: u64::MAX >> (64 - bits), ..shape }
    }
}

static SHAPES: [Shape; 256] = {
    let (mut shapes, mut first) = ([Shape::of(0); 256], 0);
    while first < 256 {
        shapes[first] = Shape::of(first as u8);
        first += 1;
    }
    shapes
};

/// The `[width, bits]` of a run of `(second byte × width + bits) / 8` bytes. The next run waits for that number, and this
/// table is quicker to index than [`SHAPES`].
static SIZES: [[u8; 2]; 256] = {
    let (mut sizes, mut first) = ([[0; 2]; 256], 0);
    while first < 256 {
        let Shape { width, size, .. } = SHAPES[first];
        sizes[first] = [width, 8 * size + width + 7];
        first += 1;
    }
    sizes
};

/// Whether a run that starts with this byte may be taken.
#[inline(always)]
pub fn may_start(first: u8) -> bool {
    SHAPES[usize::from(first)].refused != u32::MAX
}

/// Decodes runs, without undoing their zigzag, until there are `wanted` values, or the next is of another kind or near the
/// end of `bytes` or `out`. It gives the bytes and values done, and may write past those.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+movbe"))]
pub fn decode(bytes: &[u8], out: &mut [i64], wanted: usize) -> (usize, usize) {
    let (end, wanted) = (bytes.len().saturating_sub(WINDOW), wanted.min(out.len().saturating_sub(LONGEST)));
    let (mut at, mut filled) = (0, 0);
    while filled < wanted && at < end {
        let (run, out) = (&bytes[at..][..WINDOW], &mut out[filled..][..LONGEST]);
        let shape = &SHAPES[usize::from(run[0])];
        if u32::from_be_bytes([run[0], run[1], run[2], run[3]]) & shape.refused != 0 {
            break;
        }
        let (count, mut from) = (usize::from(shape.least_count) + usize::from(run[1] & shape.count_mask), shape.start);
        // Few runs have more than sixteen values, so this loop's end is seldom mispredicted.
        let mut done = 0;
        loop {
            for eight in out[done & (LONGEST - 16)..][..16].as_chunks_mut::<8>().0 {
                let word = run[usize::from(from)..].first_chunk().map_or(0, |&word| u64::from_be_bytes(word));
                *eight = shape.shifts.map(|shift| (word >> shift & shape.mask) as i64);
                from = from.wrapping_add(shape.width);
            }
            done += 16;
            if done >= count {
                break;
            }
        }
        let [width, bits] = SIZES[usize::from(run[0])];
        at += (usize::from(run[1]) * usize::from(width) + usize::from(bits)) / 8;
        filled += count;
    }
    (at, filled)
}
