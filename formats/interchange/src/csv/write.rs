//! Writes CSV: exact data by default, or cells that a spreadsheet cannot run.

use arrow_array::{Array, RecordBatch};
use hformat_core::{
    HiveType, Output, Profile, Result, Schema, Sink, WriteOptions,
    serde::{Cell, Cells},
};
use hformat_fast_text::{
    join::{Part, bundled, join, rewrite, rows_to_bundle},
    print,
    scan::{Marks, marked_cells},
};

use super::{DELIMITERS, NULL_KEY, has_header};
use crate::text;

struct Style {
    delimiter: u8,
    null: Vec<u8>,
    spreadsheet: bool,
    /// With one column, nothing shows a reader which delimiter is in use.
    is_lone: bool,
}

/// Spreadsheets ignore white space before a formula's first character, and some take the full-width forms too.
fn could_be_formula(cell: &[u8]) -> bool {
    let starts = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    matches!(cell, [b'\t' | b'\r', ..]) || String::from_utf8_lossy(cell).trim_start().starts_with(starts)
}

fn quote(out: &mut Vec<u8>, text: &[u8], guarded: bool) {
    out.push(b'"');
    if guarded && could_be_formula(text) {
        out.push(b'\'');
    }
    let mut start = 0;
    // Each quote ends one piece and starts the next, and so is doubled.
    for at in memchr::memchr_iter(b'"', text) {
        out.extend_from_slice(&text[std::mem::replace(&mut start, at)..=at]);
    }
    out.extend_from_slice(&text[start..]);
    out.push(b'"');
}

impl Style {
    /// Appends text as a cell.
    fn put_cell(&self, out: &mut Vec<u8>, text: &[u8], is_number: bool) {
        // A spreadsheet may split unquoted text at its own locale's delimiter.
        let guarded = self.spreadsheet && !(is_number && text.last().is_some_and(u8::is_ascii_digit));
        let is_ambiguous = self.is_lone && text.iter().any(|byte| DELIMITERS.contains(byte));
        if guarded || is_ambiguous || text.is_empty() || text == self.null || self.marks().find(text).is_some() {
            quote(out, text, guarded);
        } else {
            out.extend_from_slice(text);
        }
    }

    /// The bytes that only a quoted cell can hold.
    fn marks(&self) -> Marks<4> {
        Marks([self.delimiter, b'"', b'\n', b'\r'])
    }

    fn header(&self, schema: &Schema, out: &mut Vec<u8>) {
        for (index, field) in schema.iter().enumerate() {
            let name = field.name.as_bytes();
            // Readers that look for the delimiter must not find another in a name.
            if !self.spreadsheet && (name.iter().any(|byte| DELIMITERS.contains(byte)) || name.starts_with(b" ")) {
                quote(out, name, false);
            } else {
                self.put_cell(out, name, false);
            }
            out.push(if index + 1 == schema.len() { b'\n' } else { self.delimiter });
        }
    }

    fn column<'a>(&self, ty: &HiveType, array: &'a dyn Array) -> Result<Cells<'a>> {
        let mut cells = print::cells(ty, array)?;
        let is_number = ty.is_integer() || matches!(ty, HiveType::Float | HiveType::Double | HiveType::Decimal { .. });
        let is_usual = !self.spreadsheet && !self.is_lone && DELIMITERS.contains(&self.delimiter);
        if is_usual && self.null.is_empty() && !(ty.is_text() || ty.is_nested() || *ty == HiveType::Binary) {
            return Ok(cells);
        }
        // The rows that may need quotes.
        let mut rows = marked_cells(&cells.data, &cells.cells, self.marks());
        let is_doubtful = |cell: &Cell| {
            let len = cell.end.checked_sub(cell.start);
            len.is_some_and(|len| !is_usual | (len == 0) | (len as usize == self.null.len()))
        };
        if cells.cells.iter().fold(false, |any, cell| any | is_doubtful(cell)) {
            rows.extend((0..array.len()).filter(|&row| is_doubtful(&cells.cells[row])));
            rows.sort();
            rows.dedup();
        }
        rewrite(&mut cells, &rows, |out, text| self.put_cell(out, text, is_number));
        Ok(cells)
    }

    fn rows(&self, schema: &Schema, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let (step, delimiter) = (rows_to_bundle(schema.len()), [self.delimiter]);
        for start in (0..batch.num_rows()).step_by(step) {
            let rows = batch.slice(start, step.min(batch.num_rows() - start));
            let parts = schema.iter().zip(rows.columns()).enumerate().map(|(index, (field, array))| {
                Ok(Part { label: &delimiter[..index.min(1)], cells: self.column(&field.ty, array)?, wrapping: None })
            });
            join(
                &bundled(parts, rows.num_rows(), &self.null)?,
                rows.num_rows(),
                &self.null,
                b"\n",
                out,
                &mut Vec::new(),
            );
        }
        Ok(())
    }
}

pub fn create(sink: Sink, schema: &Schema, delimiter: u8, options: &WriteOptions) -> Result<Output> {
    let null = options.properties.get(NULL_KEY).unwrap_or_default().into();
    let (style, schema) = (
        Style { delimiter, null, spreadsheet: options.profile == Profile::Spreadsheet, is_lone: schema.len() == 1 },
        schema.clone(),
    );
    // Excel takes a file for UTF-8 only by its byte order mark.
    let mut header = if style.spreadsheet { "\u{FEFF}".as_bytes().to_vec() } else { Vec::new() };
    if has_header(&options.properties)? != Some(false) {
        style.header(&schema, &mut header);
    }
    text::create(sink, &header, options, move |batch, out| style.rows(&schema, batch, out))
}
