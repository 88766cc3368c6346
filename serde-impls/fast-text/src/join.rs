//! Makes rows of the cells of columns.

use std::hint::select_unpredictable;

use hformat_core::serde::{Cell, Cells};

/// Text up to this long is moved as one block, whose excess the next overwrites.
const BLOCK: usize = 32;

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

/// Some bytes at the start of a slice that may go on.
#[derive(Clone, Copy)]
struct Padded<'a> {
    bytes: &'a [u8],
    len: usize,
}

impl Padded<'_> {
    #[inline(always)]
    fn put(self, out: &mut [u8], at: usize) -> usize {
        match self.bytes.first_chunk::<BLOCK>() {
            Some(block) if self.len <= BLOCK => out[at..at + BLOCK].copy_from_slice(block),
            _ => out[at..at + self.len].copy_from_slice(&self.bytes[..self.len]),
        }
        at + self.len
    }
}

fn padded(text: &[u8]) -> Vec<u8> {
    [text, &[0; BLOCK]].concat()
}

fn view(padded: &[u8]) -> Padded<'_> {
    Padded { bytes: padded, len: padded.len() - BLOCK }
}

/// How many rows of this many columns keep their cells and their text in cache.
pub fn rows_at_once(columns: usize) -> usize {
    (16_384 / columns.max(1)).max(64)
}

/// Appends `rows` rows, each of its `parts` and then `ending`. Tells `row_ended` where in `out` each ends.
#[inline]
pub fn join(
    parts: &[Part<'_>],
    rows: usize,
    null: &[u8],
    ending: &[u8],
    out: &mut Vec<u8>,
    mut row_ended: impl FnMut(usize),
) {
    let size = |part: &Part<'_>| {
        let wrapping = if part.wrapping.is_some() { 2 } else { 0 };
        let value =
            |cell: &Cell| if cell.start <= cell.end { (cell.end - cell.start) as usize + wrapping } else { null.len() };
        part.cells.cells[..rows].iter().map(value).sum::<usize>() + rows * part.label.len()
    };
    let (mut at, size) = (out.len(), parts.iter().map(size).sum::<usize>() + rows * ending.len());
    out.resize(at + size + BLOCK + 1, 0);

    let (null, ending) = (padded(null), padded(ending));
    let mut labels = Vec::from_iter(parts.iter().flat_map(|part| part.label).copied());
    labels.resize(labels.len() + BLOCK, 0);
    let mut rest = &labels[..];
    let columns = parts.iter().map(|part| {
        let label = Padded { bytes: rest, len: part.label.len() };
        rest = &rest[label.len..];
        (label, &*part.cells.data, &part.cells.cells[..rows], part.wrapping)
    });
    let (columns, text) = (Vec::from_iter(columns), &mut out[..]);
    for row in 0..rows {
        for &(label, data, cells, wrapping) in &columns {
            at = label.put(text, at);
            // NULLs follow no pattern, so nothing here branches on them.
            let (start, end) = (cells[row].start as usize, cells[row].end as usize);
            let (present, null) = (start <= end, view(&null));
            let value = Padded {
                bytes: select_unpredictable(present, &data[start.min(data.len())..], null.bytes),
                len: select_unpredictable(present, end.wrapping_sub(start), null.len),
            };
            if let Some([opening, closing]) = wrapping {
                text[at] = opening;
                at = value.put(text, at + usize::from(present));
                text[at] = closing;
                at += usize::from(present);
            } else {
                at = value.put(text, at);
            }
        }
        at = view(&ending).put(text, at);
        row_ended(at);
    }
    out.truncate(at);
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
            columns in prop::collection::vec((".{0,20}", any::<bool>(), [(); 3].map(|()| option::of(".{0,20}"))), 0..4),
            null in ".{0,20}",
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
            let (mut out, mut ends) = (b"old".to_vec(), Vec::new());
            join(&parts, 3, null.as_bytes(), b";", &mut out, |end| ends.push(end));
            prop_assert_eq!((ends[0], ends[2]), (expected[0].len() + 4, out.len()));
            prop_assert_eq!(String::from_utf8(out).unwrap(), format!("old{};", expected.join(";")));
        }
    }
}
