//! Stored values as ranges of a buffer: the step between records and columns, in both directions.

use std::{borrow::Cow, ops::Range};

use arrow_buffer::NullBuffer;

use crate::{Error, Result, column::BytesColumn};

/// Where one stored value lies. If it starts after its end, there is no value.
pub type Cell = Range<u32>;

/// The cell of a NULL.
pub const NULL_CELL: Cell = Range { start: u32::MAX, end: 0 };

/// A cell's bytes, if it has a value.
#[inline(always)]
pub fn cell_bytes<'a>(data: &'a [u8], cell: &Cell) -> Option<&'a [u8]> {
    data.get(cell.start as usize..cell.end as usize)
}

/// Appends a cell that has a value.
#[inline(always)]
pub fn append_cell(out: &mut Vec<u8>, data: &[u8], cell: &Cell) {
    // A copy of a fixed size needs no call and no branch on the length.
    const SHORT: usize = 48;
    let (start, end) = (cell.start as usize, cell.end as usize);
    match data.get(start..start + SHORT) {
        Some(padded) if end - start <= SHORT => {
            let length = out.len() + (end - start);
            out.extend_from_slice(padded);
            out.truncate(length);
        }
        _ => out.extend_from_slice(&data[start..end]),
    }
}

/// The stored form of each value of a column.
#[derive(Clone, Debug, Default)]
pub struct Cells<'a> {
    /// The bytes.
    pub data: Cow<'a, [u8]>,
    /// One cell a row.
    pub cells: Vec<Cell>,
}

impl<'a> Cells<'a> {
    /// Strings or binaries as they are, not copied.
    pub fn borrowed(column: &BytesColumn<'a>) -> Self {
        let entry = |range: &[i32]| range[0] as u32..range[1] as u32;
        let of_key = |&key: &i32| column.offsets.get(key as usize..).and_then(|rest| rest.get(..2));
        let cells = match column.keys {
            Some(keys) => keys.iter().map(|key| of_key(key).map_or(NULL_CELL, entry)).collect(),
            None => column.offsets.windows(2).map(entry).collect(),
        };
        Self { data: column.data.into(), cells }.with_nulls(column.nulls)
    }

    /// What `write` appends for each of `rows` rows that is `present`.
    #[inline]
    pub fn build(
        rows: usize,
        present: Option<&NullBuffer>,
        mut write: impl FnMut(&mut Vec<u8>, usize) -> Result<()>,
    ) -> Result<Self> {
        let (mut data, mut cells) = (Vec::with_capacity(rows * 12), vec![NULL_CELL; rows]);
        for (row, cell) in cells.iter_mut().enumerate() {
            if present.is_none_or(|present| present.is_valid(row)) {
                let start = data.len() as u32;
                write(&mut data, row)?;
                *cell = start..data.len() as u32;
            }
        }
        if data.len() > i32::MAX as usize {
            return Err(Error::limit("the stored size of one column in a batch", data.len(), i32::MAX));
        }
        Ok(Self { data: data.into(), cells })
    }

    /// Makes NULL the rows that are not `present`.
    pub fn with_nulls(mut self, present: Option<&NullBuffer>) -> Self {
        if let Some(present) = present {
            (!present.inner()).set_indices().for_each(|row| self.cells[row] = NULL_CELL);
        }
        self
    }

    /// A row's bytes, unless it is NULL.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        cell_bytes(&self.data, &self.cells[row])
    }

    /// Appends a row, and says whether it has a value.
    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>, row: usize) -> bool {
        let cell = &self.cells[row];
        let present = cell.start <= cell.end;
        if present {
            append_cell(out, &self.data, cell);
        }
        present
    }

    /// The length of all the values.
    pub fn value_bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.end.saturating_sub(cell.start) as usize).sum()
    }
}
