//! Finds bytes in text with vector compares.

use hformat_core::serde::{Cell, cell_bytes};
use multiversion::multiversion;
use wide::u8x32;

/// How many bytes are looked at together.
pub const BLOCK: usize = 64;

/// Some bytes, and perhaps all control characters.
#[derive(Clone, Copy, Debug)]
pub struct Marks<const N: usize, const CONTROLS: bool = false>(pub [u8; N]);

impl<const N: usize, const CONTROLS: bool> Marks<N, CONTROLS> {
    /// A bit for each marked byte.
    #[inline(always)]
    pub fn in_vector(self, text: &[u8; 32]) -> u32 {
        let text = u8x32::from_array(*text);
        let controls = if CONTROLS { text.min(u8x32::splat(b' ' - 1)).simd_eq(text) } else { u8x32::splat(0) };
        self.0.iter().fold(controls, |found, &byte| found | text.simd_eq(u8x32::splat(byte))).to_bitmask()
    }

    /// A bit for each marked byte among the first [`BLOCK`] of `text`, which may be shorter.
    #[inline(always)]
    fn in_block(self, text: &[u8]) -> u64 {
        let whole = |block: &[u8; BLOCK]| {
            let halves = block.as_chunks().0;
            u64::from(self.in_vector(&halves[0])) | u64::from(self.in_vector(&halves[1])) << 32
        };
        if let Some(block) = text.first_chunk() {
            return whole(block);
        }
        let mut padded = [0; BLOCK];
        padded[..text.len()].copy_from_slice(text);
        whole(&padded) & !(u64::MAX << text.len())
    }

    /// Where the first marked byte is.
    #[inline(always)]
    pub fn find(self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(vector) = text[at..].first_chunk() {
            match self.in_vector(vector) {
                0 => at += 32,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
        let found = self.in_block(&text[at..]);
        (found != 0).then(|| at + found.trailing_zeros() as usize)
    }
}

/// Writes to `after` the offset that follows each marked byte in `text`, which starts at `base`. It gives their number.
///
/// `after` must be longer than `text` by a [`BLOCK`].
pub fn offsets<const N: usize>(text: &[u8], base: u32, marks: Marks<N>, after: &mut [u32]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has those features, and the first implies the rest.
        return unsafe { compressed_offsets(text, base, marks, after) };
    }
    offsets_bit_by_bit(text, base, marks, after)
}

/// One instruction moves the places of a block's marks together.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vbmi2,popcnt")]
fn compressed_offsets<const N: usize>(text: &[u8], base: u32, marks: Marks<N>, after: &mut [u32]) -> usize {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    let ((blocks, rest), mut count) = (text.as_chunks::<BLOCK>(), 0);
    let places: __m512i = cast(std::array::from_fn::<u8, BLOCK, _>(|at| at as u8 + 1));
    for (block, start) in blocks.iter().zip((base..).step_by(BLOCK)) {
        let mask = marks
            .0
            .iter()
            .fold(0, |mask, &byte| mask | _mm512_cmpeq_epi8_mask(cast(*block), _mm512_set1_epi8(byte as i8)));
        let (mut found, marked) = (_mm512_maskz_compress_epi8(mask, places), mask.count_ones() as usize);
        for (index, slots) in after[count..count + BLOCK].as_chunks_mut::<16>().0.iter_mut().enumerate() {
            let widened = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(found));
            *slots = cast(_mm512_add_epi32(widened, _mm512_set1_epi32(start as i32)));
            if marked <= 16 * (index + 1) {
                break;
            }
            found = _mm512_alignr_epi32::<4>(found, found);
        }
        count += marked;
    }
    count + offsets_bit_by_bit(rest, base + (text.len() - rest.len()) as u32, marks, &mut after[count..])
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"))]
fn offsets_bit_by_bit<const N: usize>(text: &[u8], base: u32, marks: Marks<N>, after: &mut [u32]) -> usize {
    let mut count = 0;
    for start in (0..text.len()).step_by(BLOCK) {
        let (mut mask, base) = (marks.in_block(&text[start..]), base + start as u32 + 1);
        let found = mask.count_ones() as usize;
        // Writing a fixed number of offsets, real or not, leaves no branch to mispredict.
        for slots in after[count..count + BLOCK].as_chunks_mut::<16>().0 {
            for slot in slots {
                *slot = base.wrapping_add(mask.trailing_zeros());
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
        count += found;
    }
    count
}

/// The indexes of the cells that hold a marked byte.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"))]
pub fn marked_cells<const N: usize, const CONTROLS: bool>(
    data: &[u8],
    cells: &[Cell],
    marks: Marks<N, CONTROLS>,
) -> Vec<usize> {
    // A small dictionary is quicker to search than its rows.
    if data.len() < cells.len() && marks.find(data).is_none() {
        return Vec::new();
    }
    let (mut marked, mut count) = (vec![0; cells.len()], 0);
    for (index, cell) in cells.iter().enumerate() {
        let Some(text) = cell_bytes(data, cell) else { continue };
        marked[count] = index;
        count += usize::from(match text.len() {
            len @ ..BLOCK => marks.in_block(&data[cell.start as usize..]) & !(u64::MAX << len) != 0,
            _ => marks.find(text).is_some(),
        });
    }
    marked.truncate(count);
    marked
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_search_agrees_with_a_plain_one(text in "([a é]{0,90}[,\0\x1F]){0,4}a{0,70}", cuts: Vec<(u8, u8)>) {
            let (text, marks) = (text.as_bytes(), Marks::<1, true>(*b","));
            let is_marked = |byte: &u8| *byte == b',' || *byte < b' ';
            prop_assert_eq!(marks.find(text), text.iter().position(is_marked));

            for bytes in [*b",\0", *b"a "] {
                let expected: Vec<u32> = (6..).zip(text).filter(|(_, it)| bytes.contains(it)).map(|(at, _)| at).collect();
                for search in [offsets, offsets_bit_by_bit] {
                    let mut after = vec![0; text.len() + BLOCK];
                    let count = search(text, 5, Marks(bytes), &mut after);
                    prop_assert_eq!(&after[..count], &expected);
                }
            }

            let cells: Vec<Cell> = cuts.iter().map(|&(start, end)| start.into()..end.into()).collect();
            let holds = |&at: &usize| cell_bytes(text, &cells[at]).is_some_and(|cell| cell.iter().any(is_marked));
            prop_assert_eq!(marked_cells(text, &cells, marks), Vec::from_iter((0..cells.len()).filter(holds)));
        }
    }
}
