//! Makes rows of the cells of columns.

use std::{borrow::Cow, hint::select_unpredictable};

use hformat_core::{
    Error, Result,
    serde::{Cell, Cells},
};
use multiversion::multiversion;

/// Text up to this long is moved as one block, whose excess the next overwrites.
const BLOCK: usize = 64;
const LABEL: usize = 32;
/// The block for columns whose labels and values are all short, as numbers are.
const SHORT: usize = 16;

/// One column of a row.
#[derive(Clone, Debug, Default)]
pub struct Part<'a> {
    /// What comes before it, such as a delimiter or a key.
    pub label: &'a [u8],
    /// Its values.
    pub cells: Cells<'a>,
    /// The quotes or brackets around each value that is not NULL.
    pub wrapping: Option<[u8; 2]>,
}

/// A part, ready for the inner loop.
struct Column<'a> {
    label: *const u8,
    label_len: usize,
    data: &'a [u8],
    cells: &'a [Cell],
    wrapping: Option<[u8; 2]>,
    has_nulls: bool,
    /// Whether its label and each value or NULL can be moved as a [`SHORT`] block, with no wrapping.
    is_short: bool,
}

/// Copies `len` bytes, and gives the end of the copy.
///
/// # Safety
/// `from` has `len` bytes, and `N` if `is_padded`. `to` has room for as many, and the two do not overlap.
#[inline(always)]
unsafe fn put<const N: usize>(from: *const u8, len: usize, is_padded: bool, to: *mut u8) -> *mut u8 {
    // SAFETY: as the caller promises.
    unsafe {
        if len <= N && is_padded {
            to.copy_from_nonoverlapping(from, N)
        } else {
            put_long(from, len, to)
        }
        to.add(len)
    }
}

/// Kept apart, or the compiler would merge both copies into one call.
#[inline(never)]
unsafe fn put_long(from: *const u8, len: usize, to: *mut u8) {
    // SAFETY: as the caller of `put` promises.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// How many rows of this many columns keep their cells and their text in cache.
pub fn rows_at_once(columns: usize) -> usize {
    (16_384 / columns.max(1)).max(64)
}

/// The same for rows that are [`bundled`], of which only a few columns are in cache at a time.
pub fn rows_to_bundle(columns: usize) -> usize {
    rows_at_once(columns).max(512)
}

/// Parts that [`join`] as these do. Of many, each few are joined into one as soon as they are made, because a row that
/// visits them all would find none in cache.
pub fn bundled<'a>(
    mut parts: impl ExactSizeIterator<Item = Result<Part<'a>>>,
    rows: usize,
    null: &[u8],
) -> Result<Vec<Part<'a>>> {
    const FEW: usize = 24;
    if parts.len() <= 2 * FEW {
        return parts.collect();
    }
    let count = parts.len().div_ceil(FEW);
    let bundle = |_| {
        let (mut data, mut ends) = (Vec::new(), vec![0]);
        join(&parts.by_ref().take(FEW).collect::<Result<Vec<_>>>()?, rows, null, b"", &mut data, &mut ends);
        u32::try_from(data.len()).map_err(|_| Error::limit("the size of some rows' text", data.len(), u32::MAX))?;
        let cells = ends.windows(2).map(|pair| pair[0] as u32..pair[1] as u32).collect();
        Ok(Part { cells: Cells { data: data.into(), cells }, ..Part::default() })
    };
    (0..count).map(bundle).collect()
}

/// Appends `rows` rows, each of its `parts` and then `ending`, and where in `out` each ends to `ends`.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub fn join(parts: &[Part<'_>], rows: usize, null: &[u8], ending: &[u8], out: &mut Vec<u8>, ends: &mut Vec<usize>) {
    let mut fixed = [null, ending].concat();
    parts.iter().for_each(|part| fixed.extend_from_slice(part.label));
    let (mut size, mut labels) = (rows * (fixed.len() - null.len()), null.len() + ending.len());
    fixed.resize(fixed.len() + BLOCK, 0);
    let mut columns = Vec::with_capacity(parts.len());
    // With room after them, even the last entries of a small dictionary are moved as blocks.
    let is_small = |cells: &Cells<'_>| matches!(cells.data, Cow::Borrowed(data) if data.len() <= SHORT * rows);
    let pad = |part: &Part<'_>| is_small(&part.cells).then(|| [&part.cells.data, &[0; BLOCK][..]].concat());
    let padded = Vec::from_iter(parts.iter().map(pad));
    for (Part { label, cells, wrapping }, padded) in parts.iter().zip(&padded) {
        let (given, data, cells) = (cells.data.len(), padded.as_deref().unwrap_or(&cells.data), &cells.cells[..rows]);
        let (mut bytes, mut nulls, mut furthest, mut longest) = (0, 0, 0, 0);
        for cell in cells {
            bytes += cell.end.saturating_sub(cell.start) as usize;
            nulls += usize::from(cell.start > cell.end);
            (furthest, longest) = (furthest.max(cell.end), longest.max(cell.end.saturating_sub(cell.start)));
        }
        assert!(furthest as usize <= given, "a cell lies outside its data");
        let is_short = wrapping.is_none()
            && label.len().max(null.len()).max(longest as usize) <= SHORT
            && furthest as usize + SHORT <= data.len();
        size += bytes + nulls * null.len() + 2 * rows;
        let (label, label_len) = (fixed[labels..].as_ptr(), label.len());
        columns.push(Column { label, label_len, data, cells, wrapping: *wrapping, has_nulls: nulls > 0, is_short });
        labels += label_len;
    }
    out.reserve(size + BLOCK);
    ends.reserve(rows);
    // SAFETY: `size` counts every label, value, wrapping and ending, and a block more is reserved. Each cell is inside
    // its data, `fixed` has a block to spare, and every byte before `to` has been written.
    unsafe {
        let (base, mut to) = (out.as_mut_ptr(), out.as_mut_ptr().add(out.len()));
        for row in 0..rows {
            for column in &columns {
                let Cell { start, end } = *column.cells.get_unchecked(row);
                let (start, end, data) = (start as usize, end as usize, column.data);
                if column.is_short {
                    let from = select_unpredictable(start <= end, data.as_ptr().wrapping_add(start), fixed.as_ptr());
                    to.copy_from_nonoverlapping(column.label, SHORT);
                    to.add(column.label_len).copy_from_nonoverlapping(from, SHORT);
                    to = to.add(
                        column.label_len + select_unpredictable(start <= end, end.wrapping_sub(start), null.len()),
                    );
                    continue;
                }
                to = put::<LABEL>(column.label, column.label_len, true, to);
                let (from, len, is_padded) = (
                    data.as_ptr().wrapping_add(start),
                    end.wrapping_sub(start),
                    start.saturating_add(BLOCK) <= data.len(),
                );
                if !column.has_nulls && column.wrapping.is_none() {
                    to = put::<BLOCK>(from, len, is_padded, to);
                    continue;
                }
                // NULLs follow no pattern, so nothing here branches on them.
                let (present, [opening, closing]) = (start <= end, column.wrapping.unwrap_or_default());
                let wrapped = usize::from(present & column.wrapping.is_some());
                let (from, len) = select_unpredictable(present, (from, len), (fixed.as_ptr(), null.len()));
                to.write(opening);
                to = put::<BLOCK>(from, len, is_padded | !present, to.add(wrapped));
                to.write(closing);
                to = to.add(wrapped);
            }
            to = put::<LABEL>(fixed.as_ptr().add(null.len()), ending.len(), true, to);
            ends.push(to.offset_from_unsigned(base));
        }
        out.set_len(to.offset_from_unsigned(base));
    }
}

/// Replaces the text of some `rows`, which are ascending and not NULL, with what `write` makes of it.
pub fn rewrite(cells: &mut Cells<'_>, rows: &[usize], mut write: impl FnMut(&mut Vec<u8>, &[u8])) {
    if rows.is_empty() {
        return;
    }
    let (mut data, mut rows) = (Vec::with_capacity(cells.value_bytes() + 4 * rows.len() + 2 * BLOCK), rows);
    for row in 0..cells.cells.len() {
        let start = data.len() as u32;
        if rows.first() == Some(&row) {
            write(&mut data, cells.get(row).unwrap_or_default());
            rows = &rows[1..];
        } else if !cells.append_to(&mut data, row) {
            continue;
        }
        cells.cells[row] = start..data.len() as u32;
    }
    cells.data = data.into();
}

#[cfg(test)]
mod tests {
    use hformat_core::serde::NULL_CELL;
    use proptest::{option, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn rows_are_their_parts_in_order(
            columns in prop::collection::vec((".{0,20}|,", any::<bool>(), [(); 3].map(|()| option::of(".{0,40}|a{0,17}"))), 0..4),
            null in ".{0,20}|N?",
            borrowed: bool,
        ) {
            let (mut parts, mut expected) = (Vec::new(), [""; 3].map(str::to_owned));
            for (label, wrapped, values) in &columns {
                let mut cells = Cells::default();
                for (value, row) in values.iter().zip(&mut expected) {
                    let start = cells.data.len() as u32;
                    cells.data.to_mut().extend(value.iter().flat_map(|it| it.bytes()));
                    cells.cells.push(if value.is_some() { start..cells.data.len() as u32 } else { NULL_CELL });
                    *row += label;
                    *row += &value.as_ref().map_or(null.clone(), |it| if *wrapped { format!("<{it}>") } else { it.clone() });
                }
                parts.push(Part { label: label.as_bytes(), cells, wrapping: wrapped.then_some(*b"<>") });
            }
            let owned = Vec::from_iter(parts.iter().map(|part| part.cells.data.to_vec()));
            parts.iter_mut().zip(&owned).filter(|_| borrowed).for_each(|(part, data)| part.cells.data = data.into());
            let (mut out, mut ends) = (b"old".to_vec(), Vec::new());
            join(&parts, 3, null.as_bytes(), b";", &mut out, &mut ends);
            let (many, mut long) = (Vec::from_iter(parts.iter().cycle().take(70 * parts.len()).cloned()), Vec::new());
            join(&bundled(many.into_iter().map(Ok), 3, null.as_bytes()).unwrap(), 3, null.as_bytes(), b";", &mut long, &mut Vec::new());
            prop_assert!(long == expected.each_ref().map(|row| row.repeat(70) + ";").concat().as_bytes());
            prop_assert_eq!((ends[0], ends[2]), (expected[0].len() + 4, out.len()));
            prop_assert_eq!(String::from_utf8(out).unwrap(), format!("old{};", expected.join(";")));
        }
    }
}
