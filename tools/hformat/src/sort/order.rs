//! A stable radix sort of byte strings of which none starts with another.
//!
//! Keys mostly differ in a few of their bytes. So each pass finds the next bytes that vary, sorts by up to four of
//! them, and leaves the ties to later passes.

use std::ops::Range;

use hformat_core::column::BytesColumn;

/// Fewer keys than this are sorted by comparison.
const FEW: usize = 64;
/// How many bytes of each key a pass looks at.
const WINDOW: usize = 16;
const DIGITS: usize = 4;

/// The bytes of a key from `depth` on, the first in the lowest bits, and zeros past its end.
#[inline(always)]
fn window(keys: &BytesColumn<'_>, row: u32, depth: usize) -> u128 {
    let end = keys.offsets[row as usize + 1] as usize;
    let start = end.min(keys.offsets[row as usize] as usize + depth);
    let bytes = keys.data[start..]
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| keys.data.get(start + at).copied().unwrap_or(0)));
    u128::from_le_bytes(bytes) & !u128::MAX.unbounded_shl(8 * (end - start).min(WINDOW) as u32)
}

/// Sorts by the lowest `digits` bytes of each item's upper half.
fn sort_digits(items: &mut Vec<u64>, spare: &mut Vec<u64>, digits: usize) {
    spare.resize(items.len(), 0);
    for shift in (32..).step_by(8).take(digits) {
        let (digit, mut places) = (|item: u64| usize::from((item >> shift) as u8), [0_u32; 256]);
        items.iter().for_each(|&item| places[digit(item)] += 1);
        places.iter_mut().fold(0, |before, place| before + std::mem::replace(place, before));
        for &item in &*items {
            spare[places[digit(item)] as usize] = item;
            places[digit(item)] += 1;
        }
        std::mem::swap(items, spare);
    }
}

/// The numbers of the `keys`, in their order.
pub(super) fn order(keys: &BytesColumn<'_>) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.rows() as u32).collect();
    let (mut items, mut spare) = (Vec::new(), Vec::new());
    // Parts of `order` whose keys agree up to a depth.
    let mut ties: Vec<(Range<usize>, usize)> = vec![(0..order.len(), 0)];
    while let Some((range, depth)) = ties.pop() {
        let rows = &mut order[range.clone()];
        if rows.len() < FEW {
            rows.sort_by_key(|&row| keys.entry(row as usize));
            continue;
        }
        let (first, mut varying, mut longest) = (window(keys, rows[0], depth), 0, 0);
        for &row in &*rows {
            varying |= window(keys, row, depth) ^ first;
            longest = longest.max(keys.entry(row as usize).len());
        }
        let places = Vec::from_iter((0..WINDOW).filter(|&at| varying.to_le_bytes()[at] != 0));
        let (depth_after, places) =
            (depth + places.get(DIGITS).unwrap_or(&WINDOW), &places[..places.len().min(DIGITS)]);
        items.clear();
        items.extend(rows.iter().map(|&row| {
            let key = keys.entry(row as usize);
            let byte = |at: &usize| u64::from(key.get(depth + at).copied().unwrap_or(0));
            places.iter().fold(0, |digits, at| digits << 8 | byte(at)) << 32 | u64::from(row)
        }));
        sort_digits(&mut items, &mut spare, places.len());
        rows.iter_mut().zip(&items).for_each(|(row, &item)| *row = item as u32);
        if depth_after < longest {
            let mut start = range.start;
            for equal in items.chunk_by(|a, b| a >> 32 == b >> 32) {
                ties.extend((equal.len() > 1).then_some((start..start + equal.len(), depth_after)));
                start += equal.len();
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;

    use super::*;

    #[test]
    fn it_is_the_order_of_a_stable_comparison_sort() {
        let noise = |n: u64| (n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40;
        let shapes: [&dyn Fn(u64) -> String; 5] = [
            &|_| "same".repeat(9),
            &|n| format!("{:09}", noise(n)),
            &|n| format!("{:b}", noise(n) % 3000),
            &|n| format!("{}{}{}", noise(n) % 3, "common".repeat(7), noise(n + 1) % 50),
            &|n| "a".repeat(noise(n) as usize % 70),
        ];
        for (shape, key) in shapes.iter().enumerate() {
            for count in [0, 1, FEW as u64, 5000] {
                let keys = StringArray::from_iter_values((0..count).map(|n| key(n) + "."));
                let mut expected: Vec<u32> = (0..count as u32).collect();
                expected.sort_by_key(|&row| keys.value(row as usize));
                assert!(order(&BytesColumn::of(&keys)) == expected, "shape {shape}, {count} keys");
            }
        }
    }
}
