//! Splits text into records with `csv-core`, and keeps what that drops: blank lines, and which cells were quoted.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use hformat_core::{Error, ErrorKind, Result, literal::quoted};
use hformat_hadoop::lines::last_line_end;
use memchr::{memchr, memchr_iter, memchr3};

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

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a [u8],
    pub is_quoted: bool,
}

pub struct Records<'a> {
    pub rest: &'a [u8],
    parser: csv_core::Reader,
    separator: Separator,
    /// The current record: the line itself if it has no quotes, or else its cells without theirs.
    line: Option<&'a [u8]>,
    text: Vec<u8>,
    /// Where each cell is in that, and whether it was quoted.
    cells: Vec<(Range<usize>, bool)>,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], separator: Separator) -> Self {
        let mut parser = ReaderBuilder::new().delimiter(separator.delimiter).build();
        // The parser drops a byte order mark from the first thing that it reads, but these are not a file's start.
        parser.read_field(b"\n", &mut [0]);
        Self { rest: text, parser, separator, line: None, text: vec![0; 1024], cells: Vec::new() }
    }

    /// Moves to the next record, if there is one. A blank line is a record of one empty cell.
    pub fn advance(&mut self) -> Result<bool> {
        self.cells.clear();
        let before = self.rest;
        if before.is_empty() {
            return Ok(false);
        }
        let end = memchr3(b'\n', b'\r', b'"', before).unwrap_or(before.len());
        self.line = (before.get(end) != Some(&b'"')).then(|| &before[..end]);
        match self.line {
            Some(line) => self.split(line),
            None => while !self.read_cell()? {},
        }
        if before[before.len() - self.rest.len() - 1] == b'\r' {
            self.rest = self.rest.strip_prefix(b"\n").unwrap_or(self.rest);
        }
        Ok(true)
    }

    /// A line with no quotes needs no parser, which visits every byte, and no copy.
    fn split(&mut self, line: &[u8]) {
        let mut start = 0;
        for end in memchr_iter(self.separator.delimiter, line).chain([line.len()]) {
            self.cells.push((start.min(end)..end, false));
            start = end + 1 + usize::from(self.separator.is_spaced && line.get(end + 1) == Some(&b' '));
        }
        self.rest = self.rest.get(line.len() + 1..).unwrap_or_default();
    }

    /// Gives whether the cell ends its record.
    #[inline]
    fn read_cell(&mut self) -> Result<bool> {
        if self.separator.is_spaced && !self.cells.is_empty() {
            self.rest = self.rest.strip_prefix(b" ").unwrap_or(self.rest);
        }
        let (raw, start) = (self.rest, self.cells.last().map_or(0, |(cell, _)| cell.end));
        let mut end = start;
        let (is_last, terminator) = loop {
            let (result, read, written) = self.parser.read_field(self.rest, &mut self.text[end..]);
            (self.rest, end) = (&self.rest[read..], end + written);
            match result {
                ReadFieldResult::Field { record_end } => break (record_end, read.min(1)),
                ReadFieldResult::End => break (true, 0),
                ReadFieldResult::OutputFull => self.text.resize(2 * self.text.len(), 0),
                ReadFieldResult::InputEmpty => (),
            }
        };
        let raw = &raw[..raw.len() - self.rest.len() - terminator];
        let is_quoted = raw.first() == Some(&b'"');
        // The parser accepts anything, and would take the rest of the file for a cell that is never closed.
        if is_quoted
            && !(raw.ends_with(b"\"")
                && raw.len() == end - start + 2 + memchr_iter(b'"', &self.text[start..end]).count())
        {
            let error = Error::new(
                ErrorKind::Corrupt,
                format!("the cell {} opens a quote and does not end with one", quoted(raw)),
            );
            return Err(error.with_remedy(
                "close the quote, and double each quote inside a cell; for text that has no quoting, use --from text",
            ));
        }
        self.cells.push((start..end, is_quoted));
        Ok(is_last)
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn cell(&self, index: usize) -> Option<Cell<'_>> {
        let (place, is_quoted) = self.cells.get(index)?;
        Some(Cell { text: &self.line.unwrap_or(&self.text)[place.clone()], is_quoted: *is_quoted })
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.width()).filter_map(|index| self.cell(index))
    }

    pub fn is_blank(&self) -> bool {
        self.width() == 1 && self.cells().all(|cell| !cell.is_quoted && cell.text.trim_ascii().is_empty())
    }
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
