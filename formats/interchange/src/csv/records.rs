//! Splits text into records and cells, by RFC 4180, without copying it.
//!
//! Delimiters and line ends are found ahead with vector compares, and a quoted cell passes over those inside it. Unlike
//! `csv-core`, this keeps blank lines and which cells were quoted, and refuses a quote that is never closed.

use std::borrow::Cow;

use hformat_core::{Error, ErrorKind, Result, literal::quoted, serde::Cell as Place};
use hformat_fast_text::scan::{self, BLOCK, Marks};
use hformat_hadoop::lines::last_line_end;
use memchr::memchr;

/// How much text is searched ahead.
const WINDOW: usize = 8 << 10;

/// What stands between two cells.
#[derive(Clone, Copy)]
pub struct Separator {
    pub delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub is_spaced: bool,
}

impl From<u8> for Separator {
    fn from(delimiter: u8) -> Self {
        Self { delimiter, is_spaced: false }
    }
}

impl Separator {
    /// Whether a cell starts after this text.
    fn ends(self, text: &[u8]) -> bool {
        match text {
            [.., last, b' '] if self.is_spaced => *last == self.delimiter,
            _ => text.last().is_some_and(|last| [self.delimiter, b'\n', b'\r'].contains(last)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Plain,
    /// It holds doubled quotes.
    Escaped,
}

#[derive(Clone)]
pub struct Cell {
    /// Where it is, without its quotes.
    pub place: Place,
    pub quoting: Quoting,
}

impl Cell {
    pub const EMPTY: Self = Self { place: 0..0, quoting: Quoting::None };

    pub fn is_quoted(&self) -> bool {
        self.quoting != Quoting::None
    }

    /// Its text with any quotes still doubled.
    #[inline(always)]
    pub fn raw<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.place.start as usize..self.place.end as usize]
    }

    pub fn unescaped<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let mut rest = self.raw(text);
        if self.quoting != Quoting::Escaped {
            return rest.into();
        }
        let mut plain = Vec::with_capacity(rest.len());
        while let Some(at) = memchr(b'"', rest) {
            plain.extend_from_slice(&rest[..=at]);
            rest = &rest[at + 2..];
        }
        plain.extend_from_slice(rest);
        plain.into()
    }
}

pub struct Records<'a> {
    pub text: &'a [u8],
    /// Where the next record starts.
    pub position: usize,
    separator: Separator,
    /// The offset after each delimiter and line end up to `scanned`, of which `ahead` are not yet passed.
    after: Vec<u32>,
    ahead: std::ops::Range<usize>,
    scanned: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], separator: Separator) -> Self {
        Self { text, position: 0, separator, after: vec![0; WINDOW.min(text.len()) + BLOCK], ahead: 0..0, scanned: 0 }
    }

    /// Searches the next window, from `start` at the earliest. It is false at the end of the text.
    #[inline(never)]
    fn scan(&mut self, start: usize) -> bool {
        let start = start.max(self.scanned);
        self.scanned = self.text.len().min(start + WINDOW);
        let marks = Marks([self.separator.delimiter, b'\n', b'\r']);
        self.ahead = 0..scan::offsets(&self.text[start..self.scanned], start as u32, marks, &mut self.after);
        start < self.text.len()
    }

    /// Where the first delimiter or line end from `start` on is, or else where the text ends.
    #[inline(always)]
    fn next_mark(&mut self, start: usize) -> usize {
        loop {
            match self.ahead.next().map(|index| self.after[index] as usize) {
                Some(after) if after > start => return after - 1,
                None if !self.scan(start) => return self.text.len(),
                _ => (),
            }
        }
    }

    /// Appends the cells of the next record, if there is one. A blank line is a record of one empty cell.
    #[inline]
    pub fn read(&mut self, cells: &mut Vec<Cell>) -> Result<bool> {
        let (text, Separator { delimiter, is_spaced }, mut start) = (self.text, self.separator, self.position);
        if start >= text.len() {
            return Ok(false);
        }
        loop {
            if !is_spaced {
                start = self.read_plain(start, cells);
            }
            let end = if text.get(start) == Some(&b'"') {
                self.read_quoted(start, cells)?
            } else {
                let end = self.next_mark(start);
                cells.push(Cell { place: start as u32..end as u32, quoting: Quoting::None });
                end
            };
            start = end + 1;
            if text.get(end) != Some(&delimiter) {
                self.position = text.len().min(start + usize::from(text[end..].starts_with(b"\r\n")));
                return Ok(true);
            }
            if is_spaced && text.get(start) == Some(&b' ') {
                start += 1;
            }
        }
    }

    /// Appends cells for as long as they are unquoted and end at a delimiter that is found already. Gives where the next starts.
    #[inline(always)]
    fn read_plain(&mut self, mut start: usize, cells: &mut Vec<Cell>) -> usize {
        let (text, delimiter, mut count) = (self.text, self.separator.delimiter, 0);
        for (slot, &after) in cells.spare_capacity_mut().iter_mut().zip(&self.after[self.ahead.clone()]) {
            match text.get(start..after as usize) {
                Some(cell @ [.., last]) if *last == delimiter && cell[0] != b'"' => {
                    slot.write(Cell { place: start as u32..after - 1, quoting: Quoting::None })
                }
                _ => break,
            };
            (start, count) = (after as usize, count + 1);
        }
        // SAFETY: that many spare slots were just written.
        unsafe { cells.set_len(cells.len() + count) };
        self.ahead.start += count;
        start
    }

    /// Gives where the cell ends.
    #[inline]
    fn read_quoted(&mut self, start: usize, cells: &mut Vec<Cell>) -> Result<usize> {
        let (text, mut quoting, mut after) = (self.text, Quoting::Plain, start + 1);
        while let Some(quote) = Marks::<1>(*b"\"").find(&text[after..]) {
            after += quote + 1;
            if text.get(after) == Some(&b'"') {
                (quoting, after) = (Quoting::Escaped, after + 1);
                continue;
            }
            let end = self.next_mark(after);
            if end > after {
                return Err(badly_quoted(&text[start..end]));
            }
            cells.push(Cell { place: start as u32 + 1..end as u32 - 1, quoting });
            return Ok(end);
        }
        Err(badly_quoted(&text[start..]))
    }

    pub fn is_blank(&self, record: &[Cell]) -> bool {
        matches!(record, [cell] if !cell.is_quoted() && cell.raw(self.text).trim_ascii().is_empty())
    }
}

#[cold]
fn badly_quoted(cell: &[u8]) -> Error {
    Error::new(ErrorKind::Corrupt, format!("the cell {} opens a quote and does not end with one", quoted(cell)))
        .with_remedy(
            "close the quote, and double each quote inside a cell; for text that has no quoting, use --from text",
        )
}

/// Where the last whole record ends, in text that starts with one. A quote opens a cell only at the cell's start.
pub fn last_record_end(text: &[u8], separator: Separator) -> Option<usize> {
    let (mut unquoted, mut at) = (Vec::new(), 0);
    let mut start = Some(0);
    while let Some(quote) = memchr(b'"', &text[at..]).map(|found| at + found) {
        at = quote + 1;
        // Straight after a closing quote, another is an escaped one, and the cell goes on.
        if start == Some(quote) || separator.ends(&text[..quote]) {
            unquoted.extend(start.map(|start| start..quote));
            start = memchr(b'"', &text[at..]).map(|found| at + found + 1);
            at = start.unwrap_or(text.len());
        }
    }
    unquoted.extend(start.map(|start| start..text.len()));
    unquoted.into_iter().rev().find_map(|part| Some(part.start + last_line_end(&text[part])?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(text: &[u8]) -> Result<Vec<Vec<Vec<u8>>>> {
        let (mut records, mut cells, mut rows) = (Records::new(text, b','.into()), Vec::new(), Vec::new());
        while records.read(&mut cells)? {
            if !records.is_blank(&cells) {
                rows.push(cells.iter().map(|cell| cell.unescaped(text).to_vec()).collect());
            }
            cells.clear();
        }
        Ok(rows)
    }

    proptest! {
        #[test]
        fn records_are_cut_as_the_csv_crate_cuts_them(
            text in r#"((|a[a"]{0,3}|"(a|,|\n|\r|""){0,4}"|"(a,){0,5000}"|a{0,9000})(,|,|\n|\r|\r\n)){0,9}(a|"a")?"#,
        ) {
            let mut theirs = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
            let rows = theirs.byte_records().map(|row| row.unwrap().iter().map(<[u8]>::to_vec).collect::<Vec<_>>());
            prop_assert!(split(text.as_bytes()).unwrap() == rows.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_quote_must_end_its_cell() {
        for text in ["\"", "a,\"b\nc", "\"a\"\"", "\"a\"b,c", "\"a\" \n"] {
            assert!(split(text.as_bytes()).unwrap_err().cause().contains("opens a quote"), "{text}");
        }
    }
}
