//! Cuts lines into fields as opencsv 2.3 does.

use arrow_array::RecordBatch;
use hformat_core::{
    HiveType, ReadOptions, Result, Schema, column,
    literal::quoted,
    serde::{Cell, Deserializer, NULL_CELL, Records},
};
use hformat_lazy_simple::{ColumnReader, unnamed_columns};

use crate::Dialect;

/// What opencsv does to a line besides unquoting it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    DroppedEscape,
    OpenQuote,
    /// A SequenceFile's record may have several lines, and Hive reads on only inside quotes.
    LineBreak,
}

/// Appends the text of a line's fields to `out`, and replaces `cells` with their places. An empty line has none.
fn split(dialect: Dialect, line: &[u8], out: &mut Vec<u8>, cells: &mut Vec<Cell>) -> Option<Flaw> {
    let Dialect { separator, quote, escape, .. } = dialect;
    let (mut in_quotes, mut in_field, mut flaw) = (false, false, None);
    let (mut start, mut at) = (out.len(), 0);
    cells.clear();
    loop {
        let rest = &line[at..];
        let plain = if in_quotes {
            memchr::memchr2(quote, escape, rest)
        } else {
            rest.iter().position(|byte| [separator, quote, escape, b'\n', b'\r'].contains(byte))
        };
        let plain = plain.unwrap_or(rest.len());
        out.extend_from_slice(&rest[..plain]);
        in_field |= plain > 0;
        at += plain;
        let Some(&byte) = line.get(at) else { break };
        let next = line.get(at + 1).copied();
        let doubles = (in_quotes || in_field) && (next == Some(quote) || (byte == escape && next == Some(escape)));
        if byte == separator {
            cells.push(start as u32..out.len() as u32);
            (start, in_field) = (out.len(), false);
        } else if byte != quote && byte != escape {
            flaw = Some(Flaw::LineBreak);
            break;
        } else if doubles {
            out.extend(next);
            at += 1;
        } else if byte == escape {
            flaw = Some(Flaw::DroppedEscape);
        } else {
            // A quote in the middle of a field is kept, unless it is among a line's first three characters.
            let is_early = at < 10 && String::from_utf8_lossy(&line[..at]).encode_utf16().count() <= 2;
            if !is_early && line[at - 1] != separator && next.is_some_and(|next| next != separator) {
                match out.len() > start && out[start..].iter().all(u8::is_ascii_whitespace) {
                    true => out.truncate(start),
                    false => out.push(quote),
                }
            }
            in_quotes = !in_quotes;
        }
        in_field ^= byte == quote;
        at += 1;
    }
    if in_quotes {
        return Some(Flaw::OpenQuote);
    }
    cells.extend((!line.is_empty()).then_some(start as u32..out.len() as u32));
    flaw
}

pub(crate) fn guess_schema(dialect: Dialect, sample: Records<'_>) -> Result<Schema> {
    let (mut text, mut cells) = (Vec::new(), Vec::new());
    let count = |line| {
        split(dialect, line, &mut text, &mut cells);
        cells.len()
    };
    unnamed_columns(sample.iter().map(count).max().unwrap_or(1), &HiveType::String)
}

pub(crate) struct Reader {
    dialect: Dialect,
    width: usize,
    columns: Vec<usize>,
    schema: Schema,
    values: ColumnReader,
    options: ReadOptions,
}

impl Reader {
    pub(crate) fn new(dialect: Dialect, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Self> {
        let (values, options) = (ColumnReader::plain(options)?, options.clone());
        Ok(Self {
            dialect,
            width: schema.len(),
            columns: columns.into(),
            schema: schema.project(columns),
            values,
            options,
        })
    }

    fn read(&self, records: Records<'_>) -> Result<RecordBatch> {
        let (rows, mut gate) = (records.spans.len(), self.options.bad_values(""));
        let (mut text, mut cells) = (Vec::with_capacity(records.iter().map(<[u8]>::len).sum()), Vec::new());
        let mut columns: Vec<Vec<Cell>> = self.columns.iter().map(|_| Vec::with_capacity(rows)).collect();
        for (row, line) in records.iter().enumerate() {
            let (fate, cause) = match split(self.dialect, line, &mut text, &mut cells) {
                Some(Flaw::OpenQuote) => {
                    ("had a quote that is not closed, and lost the rest", "a quote that is not closed")
                }
                Some(Flaw::LineBreak) => ("had a line break, and lost the rest", "a line break outside quotes"),
                _ if cells.len() > self.width => ("had extra fields, which were dropped", "more fields than the table"),
                Some(Flaw::DroppedEscape) => ("lost an escape character", "an escape character that Hive drops"),
                None => ("", ""),
            };
            if !fate.is_empty() {
                let remedy = "check the schema and the SerDe's characters; for RFC 4180 files, use --from csv";
                gate.admit(row, fate, || (format!("{} has {cause}", quoted(line)), remedy.into()))?;
            }
            for (column, &index) in columns.iter_mut().zip(&self.columns) {
                column.push(cells.get(index).cloned().unwrap_or(NULL_CELL));
            }
        }
        let arrays = self.schema.iter().zip(&columns).map(|(field, cells)| {
            let missing = cells.iter().filter(|&cell| *cell == NULL_CELL).count();
            self.options.report.count(&field.name, "were missing and became NULL", missing as u64);
            self.values.read(field, &text, cells)
        });
        column::batch(&self.schema, arrays.collect::<Result<_>>()?, rows)
    }
}

impl Deserializer for Reader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        self.dialect.charset.with_utf8(records, &self.options, |records| self.read(records))
    }

    fn check_first(&self, records: Records<'_>) -> Result<()> {
        let separator = self.dialect.separator;
        if self.width <= 1 || records.iter().all(<[u8]>::is_empty) || records.iter().any(|it| it.contains(&separator)) {
            return Ok(());
        }
        self.options.bad_values("").admit(0, "began a file in which the field delimiter never occurs", || {
            (format!("the delimiter {} never occurs", quoted(&[separator])), "set the property separatorChar".into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_cut_as_hive_cuts_them() {
        let cases: [(&str, &[&str], _); 9] = [
            (r#"a"b"c,d"#, &[r#"ab"c"#, "d"], None),
            (r#""a"b,"c" ,d"#, &["ab", r#"c" "#, "d"], None),
            (r#" "a", "b",   "c""#, &[" a", "b", "c"], None),
            (r#"\"a,b",c"#, &["a,b", "c"], Some(Flaw::DroppedEscape)),
            (r#""","""","""""""#, &["", r#"""#, r#""""#], None),
            (r#"abc"d,e"f,g"#, &[r#"abc"d,e"f"#, "g"], None),
            (r#"a\\b,\\,"\\""#, &[r"a\b", "", r"\"], Some(Flaw::DroppedEscape)),
            (r#"abc,x"",""x"#, &["abc", r#"x""#, r#""x"#], None),
            (r#"a,"b"#, &["a"], Some(Flaw::OpenQuote)),
        ];
        let dialect = Dialect::of(&Default::default()).unwrap();
        for (line, fields, flaw) in cases {
            let (mut text, mut cells) = (Vec::new(), Vec::new());
            assert_eq!(split(dialect, line.as_bytes(), &mut text, &mut cells), flaw, "{line}");
            let found: Vec<_> = Records { data: &text, spans: &cells }.iter().map(String::from_utf8_lossy).collect();
            assert_eq!(found, fields, "{line}");
        }
    }
}
