//! Writes rows. Each column's values become cells, and the cells are then joined, a level at a time.
//!
//! Whatever would not read back as it was written is a loss.

mod nested;
mod primitive;

use arrow_array::RecordBatch;
use hformat_core::{
    Error, Profile, Result, Schema, WriteOptions,
    literal::quoted,
    serde::{Cells, NULL_CELL, Serializer},
};
use hformat_fast_text::join::{Part, join};

use crate::{
    Delimited,
    syntax::{EXTEND_LEVELS, EXTEND_MORE_LEVELS, Syntax},
};

pub(crate) struct RowWriter {
    syntax: Syntax,
    schema: Schema,
    options: WriteOptions,
}

/// Where a column is in its row.
#[derive(Clone)]
struct Place {
    path: String,
    /// The level of its own separator, if it is nested.
    level: usize,
    /// The bytes that would end one of its values early.
    enders: Vec<u8>,
}

impl RowWriter {
    pub(crate) fn new(syntax: Syntax, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let levels = syntax.levels_of(schema)?;
        if levels > syntax.levels {
            let property = if levels > 24 { EXTEND_MORE_LEVELS } else { EXTEND_LEVELS };
            let cause = format!("Hive reads text nested this deeply only if the table has {property}=true");
            if matches!(options.profile, Profile::Hive2 | Profile::Hive3) {
                return Err(Error::usage(cause, format!("pass --out-property {property}=true")));
            }
            options.report.note(cause);
        }
        let mut marks = [&syntax.separators[1..levels], b"\r\n"].concat();
        marks.extend(syntax.delimiter.first().filter(|_| syntax.delimiter.len() == 1));
        let null = syntax.null.as_deref().unwrap_or_default();
        let ambiguous = null.iter().find(|byte| marks.contains(byte)).copied();
        let ambiguous = ambiguous.or(syntax.escape.filter(|escape| null.last() == Some(escape)));
        let ambiguous = ambiguous.or(syntax.delimiter.iter().copied().find(|byte| b"\r\n".contains(byte)));
        marks.extend(syntax.escape);
        let repeated = (1..marks.len()).find(|&at| marks[..at].contains(&marks[at])).map(|at| marks[at]);
        if let Some(byte) = ambiguous.or(repeated) {
            let cause = format!("{} would have two meanings in the text", quoted(&[byte]));
            return Err(Error::usage(cause, "make the delimiters, the escape, the null marker and line ends differ"));
        }
        let typed = options.properties.get("field.delim").filter(|it| it.len() > 1 && it.parse::<i8>().is_err());
        if let Some(typed) = typed.filter(|_| syntax.serde == Delimited::LazySimple) {
            let taken = format!("LazySimpleSerDe takes only one byte of the delimiter {typed:?}");
            options.report.note(taken + "; --out-serde multidelimit takes it all");
        }
        Ok(Self { syntax, schema: schema.clone(), options: options.clone() })
    }

    fn columns<'a>(&self, batch: &'a RecordBatch, line_ends: &[u8]) -> Result<Vec<Cells<'a>>> {
        let syntax = &self.syntax;
        let column = |(index, array): (usize, &'a arrow_array::ArrayRef)| {
            let (field, is_last) = (&self.schema[index], index + 1 == self.schema.len());
            let is_delimited = !(is_last && syntax.last_takes_rest);
            let mut place = Place { path: field.name.clone(), level: 1, enders: line_ends.to_vec() };
            if syntax.serde == Delimited::LazySimple && is_delimited {
                place.enders.push(syntax.delimiter[0]);
            }
            let mut cells = self.encode(&field.ty, array, &place)?;
            if syntax.serde == Delimited::MultiDelimit && is_delimited {
                self.check_long_delimiter(&mut cells, &field.name, is_last)?;
            }
            Ok(cells)
        };
        batch.columns().iter().enumerate().map(column).collect()
    }

    /// A value may neither hold the delimiter nor end so that the delimiter after it is found too early.
    fn check_long_delimiter(&self, cells: &mut Cells<'_>, column: &str, is_last: bool) -> Result<()> {
        let (mut gate, delimiter) = (self.options.losses(column), &self.syntax.delimiter);
        for row in 0..cells.cells.len() {
            let Some(text) = cells.get(row).filter(|text| text.contains(&delimiter[0])) else { continue };
            let followed = [text, if is_last { &[] } else { delimiter }].concat();
            if self.syntax.find_delimiter(&followed).is_some_and(|at| at < text.len()) {
                gate.admit(row, "held the delimiter and became NULL", || {
                    (format!("{} runs into the delimiter {}", quoted(text), quoted(delimiter)), "choose another".into())
                })?;
                cells.cells[row] = NULL_CELL;
            }
        }
        Ok(())
    }

    /// Appends one value or the null marker.
    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>, cells: &Cells<'_>, row: usize) {
        if !cells.append_to(out, row) {
            self.syntax.null.iter().flatten().for_each(|&byte| out.push(byte));
        }
    }

    fn join_rows(&self, batch: &RecordBatch, ending: &[u8], out: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        let (syntax, line_ends) = (&self.syntax, if ending.is_empty() { &b""[..] } else { b"\r\n" });
        let part =
            |(index, cells)| Part { label: if index == 0 { &[] } else { &syntax.delimiter }, cells, wrapping: None };
        let parts: Vec<_> = self.columns(batch, line_ends)?.into_iter().enumerate().map(part).collect();
        let (rows, null) = (batch.num_rows(), syntax.null.as_deref().unwrap_or_default());
        if syntax.charset.is_utf8() {
            join(&parts, rows, null, ending, out, ends);
            return Ok(());
        }
        let (mut text, mut bounds) = (Vec::new(), vec![0]);
        join(&parts, rows, null, b"", &mut text, &mut bounds);
        for row in bounds.windows(2) {
            let start = out.len();
            out.extend_from_slice(&text[row[0]..row[1]]);
            syntax.charset.convert_end(out, start)?;
            out.extend_from_slice(ending);
            ends.push(out.len());
        }
        Ok(())
    }
}

impl Serializer for RowWriter {
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        self.join_rows(batch, b"", data, ends)
    }

    fn serialize_lines(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        self.join_rows(batch, b"\n", out, &mut Vec::with_capacity(batch.num_rows()))
    }
}
