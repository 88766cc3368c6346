//! Reads a column chunk's rows in order, a page at a time.

use std::ops::Range;

use hformat_core::{Error, Result};

use super::{
    chunk::Chunk,
    values::{Decoder, Values},
};
use crate::{
    encoding::{hybrid, width_of},
    page::{Header, PageKind},
};

/// How many levels are decoded ahead to find where rows end, and how many rows are decoded at once to be skipped.
const STEP: usize = 4096;
/// The most values, NULLs and empty lists that one leaf may have in a batch.
const MAX_ENTRIES: usize = 1 << 27;

/// The levels and values of some rows of one leaf.
pub struct Entries {
    pub len: usize,
    /// Empty if the leaf is not repeated.
    pub repetition: Vec<u16>,
    /// Empty if every entry is a value.
    pub definition: Vec<u16>,
    pub values: Values,
}

struct OpenPage {
    /// How many entries are not yet taken.
    left: usize,
    repetition: hybrid::Decoder,
    /// Repetition levels that are decoded, from `ahead_from` on not yet taken.
    ahead: Vec<u16>,
    ahead_from: usize,
    definition: hybrid::Decoder,
    values: Decoder,
}

#[derive(Default)]
pub struct Cursor {
    page: Option<OpenPage>,
    next_page: usize,
    /// How many rows have been started.
    row: usize,
}

fn wrong_rows() -> Error {
    Error::corrupt("a column's pages do not hold the rows that the footer says")
}

impl OpenPage {
    fn new(chunk: &Chunk, index: usize) -> Result<Self> {
        let (leaf, bytes) = (&chunk.leaf, &chunk.pages[index].bytes);
        let header = Header::parse(bytes)?;
        if !matches!(header.kind, PageKind::Data | PageKind::DataV2) {
            return Err(Error::corrupt("the offset index points to something other than a data page"));
        }
        let body = header.body(bytes, chunk.codec, [leaf.max_repetition > 0, leaf.max_definition > 0])?;
        Ok(Self {
            left: header.entries,
            repetition: hybrid::Decoder::new(body.repetition, width_of(leaf.max_repetition.into()))?,
            ahead: Vec::new(),
            ahead_from: 0,
            definition: hybrid::Decoder::new(body.definition, width_of(leaf.max_definition.into()))?,
            values: Decoder::new(body.values, body.encoding, leaf.layout, header.entries)?,
        })
    }

    /// Takes some repetition levels, stopping before they start more than `rows` rows. Gives the rows started.
    fn take_repetition(&mut self, rows: usize, out: &mut Vec<u16>) -> Result<usize> {
        if self.ahead_from == self.ahead.len() {
            self.ahead.clear();
            self.ahead_from = 0;
            self.repetition.read(self.left.min(STEP), &mut self.ahead)?;
        }
        let mut levels = &self.ahead[self.ahead_from..];
        let started = levels.iter().filter(|&&level| level == 0).count();
        if started > rows {
            let mut starts = levels.iter().enumerate().filter(|(_, level)| **level == 0);
            levels = &levels[..starts.nth(rows).map_or(0, |(at, _)| at)];
        }
        out.extend_from_slice(levels);
        self.ahead_from += levels.len();
        Ok(started.min(rows))
    }

    /// Takes the definition levels and the values of `count` entries.
    fn take_values(&mut self, chunk: &Chunk, count: usize, out: &mut Entries) -> Result<()> {
        let max = chunk.leaf.max_definition;
        let mut values = count;
        if max > 0 && !(out.definition.is_empty() && self.definition.skip_run_of(max.into(), count)?) {
            out.definition.resize(out.len, max);
            self.definition.read(count, &mut out.definition)?;
            let levels = &out.definition[out.len..];
            values = levels.iter().map(|&level| u32::from(level == max)).sum::<u32>() as usize;
            if levels.iter().fold(0, |greatest, &level| level.max(greatest)) > max {
                return Err(Error::corrupt("a definition level is deeper than the schema"));
            }
        }
        self.values.make_room(count, self.left, &mut out.values);
        self.left -= count;
        out.len += count;
        self.values.read(values, chunk.leaf.layout, chunk.dictionary()?, &mut out.values)
    }
}

impl Cursor {
    /// Reads `rows`, which start at or after the end of those read before, of a row group that has `total`.
    pub fn read(&mut self, chunk: &Chunk, rows: Range<usize>, total: usize) -> Result<Entries> {
        self.read_checked(chunk, rows, total).map_err(|error| match self.next_page.checked_sub(1) {
            Some(page) => error.at_byte(chunk.pages[page].offset),
            None => error,
        })
    }

    fn read_checked(&mut self, chunk: &Chunk, rows: Range<usize>, total: usize) -> Result<Entries> {
        if let Some(page) = chunk.pages_up_to(rows.start).checked_sub(1).filter(|&page| page >= self.next_page) {
            *self = Self { page: None, next_page: page, row: chunk.pages[page].first_row.unwrap_or(0) };
        }
        while self.row < rows.start {
            self.read_until(chunk, rows.start.min(self.row + STEP))?;
        }
        let entries = self.read_until(chunk, rows.end)?;
        // Where another cursor may take over, this one must have used up exactly the pages before.
        let next_page = if rows.end == total { Some(chunk.pages.len()) } else { chunk.page_at(rows.end) };
        if next_page.is_some_and(|next_page| self.page.is_some() || self.next_page != next_page) {
            return Err(wrong_rows());
        }
        Ok(entries)
    }

    fn read_until(&mut self, chunk: &Chunk, end: usize) -> Result<Entries> {
        let mut out =
            Entries { len: 0, repetition: Vec::new(), definition: Vec::new(), values: Values::new(chunk.leaf.layout) };
        loop {
            let page = match (&mut self.page, chunk.pages.get(self.next_page).map(|page| page.first_row)) {
                (Some(page), _) => page,
                (None, None | Some(Some(_))) if self.row == end => break,
                (None, Some(first_row)) if first_row.is_none_or(|first_row| first_row == self.row) => {
                    self.next_page += 1;
                    self.page.insert(OpenPage::new(chunk, self.next_page - 1)?)
                }
                (None, _) => return Err(wrong_rows()),
            };
            let (rows, count) = match chunk.leaf.max_repetition {
                0 => (page.left.min(end - self.row), page.left.min(end - self.row)),
                _ => (page.take_repetition(end - self.row, &mut out.repetition)?, out.repetition.len() - out.len),
            };
            if out.len + count > MAX_ENTRIES {
                return Err(Error::limit("the number of a column's elements in a batch", out.len + count, MAX_ENTRIES));
            }
            if count > 0 {
                page.take_values(chunk, count, &mut out)?;
            }
            self.row += rows;
            if self.page.take_if(|page| page.left == 0).is_none() && count == 0 {
                break;
            }
        }
        if out.repetition.first().is_some_and(|&level| level != 0) {
            return Err(Error::corrupt("a row starts in the middle of a list"));
        }
        Ok(out)
    }
}
