//! Writes CSV: exact data by default, or cells that a spreadsheet cannot run.

use arrow_array::RecordBatch;
use hformat_core::{HiveType, Output, Profile, Result, Schema, Sink, WriteOptions, literal::Printer};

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

impl Style {
    /// Makes a cell of the text from `start` on.
    #[inline]
    fn finish_cell(&self, out: &mut Vec<u8>, start: usize, is_number: bool) {
        let cell = &out[start..];
        let is_special = |byte: u8| (byte == self.delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        // A spreadsheet may split unquoted text at its own locale's delimiter.
        let guarded = self.spreadsheet && !(is_number && cell.last().is_some_and(u8::is_ascii_digit));
        let is_ambiguous = self.is_lone && cell.iter().any(|byte| DELIMITERS.contains(byte));
        if guarded
            || is_ambiguous
            || cell.is_empty()
            || *cell == self.null
            || cell.iter().fold(false, |found, &byte| found | is_special(byte))
        {
            self.quote(out, start, guarded);
        }
    }

    fn quote(&self, out: &mut Vec<u8>, start: usize, guarded: bool) {
        let opening: &[u8] = if guarded && could_be_formula(&out[start..]) { b"\"'" } else { b"\"" };
        if out[start..].contains(&b'"') {
            for byte in out.split_off(start) {
                out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
            }
        }
        out.splice(start..start, opening.iter().copied());
        out.push(b'"');
    }

    fn header(&self, schema: &Schema, out: &mut Vec<u8>) {
        for (index, field) in schema.iter().enumerate() {
            let start = out.len();
            out.extend_from_slice(field.name.as_bytes());
            // Readers that look for the delimiter must not find another in a name.
            if !self.spreadsheet
                && (field.name.bytes().any(|byte| DELIMITERS.contains(&byte)) || field.name.starts_with(' '))
            {
                self.quote(out, start, false);
            } else {
                self.finish_cell(out, start, false);
            }
            out.push(if index + 1 == schema.len() { b'\n' } else { self.delimiter });
        }
    }

    fn rows(&self, schema: &Schema, batch: &RecordBatch, out: &mut Vec<u8>) {
        let is_number = |ty: &HiveType| {
            ty.is_integer() || matches!(ty, HiveType::Float | HiveType::Double | HiveType::Decimal { .. })
        };
        let is_plain = !self.spreadsheet && self.null.is_empty() && DELIMITERS.contains(&self.delimiter);
        let columns = schema.iter().zip(batch.columns()).map(|(field, array)| {
            let may_need_quotes =
                !is_plain || field.ty.is_text() || field.ty.is_nested() || field.ty == HiveType::Binary;
            (Printer::new(&field.ty, array), may_need_quotes, is_number(&field.ty))
        });
        let columns: Vec<_> = columns.collect();
        for row in 0..batch.num_rows() {
            for (index, (printer, may_need_quotes, is_number)) in columns.iter().enumerate() {
                if index > 0 {
                    out.push(self.delimiter);
                }
                if printer.is_null(row) {
                    out.extend_from_slice(&self.null);
                    continue;
                }
                let start = out.len();
                printer.write_text(out, row);
                if *may_need_quotes {
                    self.finish_cell(out, start, *is_number);
                }
            }
            out.push(b'\n');
        }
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
