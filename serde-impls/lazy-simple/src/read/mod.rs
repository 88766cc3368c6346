//! Reads rows. They are cut into fields a few hundred at a time, and each column then parses its fields while they
//! are still in cache.

mod fields;
mod formats;
mod lenient;
mod nested;
mod primitive;

use arrow_array::RecordBatch;
use fields::Fields;
use hformat_core::{
    Error, Field, HiveType, ReadOptions, Result, Schema,
    column::{self, ColumnBuilder},
    literal::quoted,
    serde::{Cell, Deserializer, Records},
};
pub use primitive::ColumnReader;

use crate::{Delimited, syntax::Syntax};

const MISSING: &str = "were missing and became NULL";
const MOST_GUESSED_COLUMNS: usize = 100_000;

/// `count` columns of one type, named as Hive names columns that have no names.
pub fn unnamed_columns(count: usize, ty: &HiveType) -> Result<Schema> {
    if count > MOST_GUESSED_COLUMNS {
        let error = Error::limit("the number of columns", count, MOST_GUESSED_COLUMNS);
        return Err(error.with_remedy("pass --ddl or --schema"));
    }
    Ok((0..count.max(1)).map(|index| Field::new(format!("_c{index}"), ty.clone())).collect())
}

/// As many string columns as the longest record has fields.
pub(crate) fn guess_schema(syntax: &Syntax, sample: Records<'_>, options: &ReadOptions) -> Result<Schema> {
    let count = |record: &[u8]| {
        let next = |&start: &usize| Some(start + syntax.find_delimiter(&record[start..])? + syntax.delimiter.len());
        std::iter::successors(Some(0), next).count()
    };
    let quiet = ReadOptions { report: Default::default(), ..options.clone() };
    let most = syntax.charset.with_utf8(sample, &quiet, |sample| Ok(sample.iter().map(count).max().unwrap_or(1)))?;
    if let Some(hint) = likely_delimiter(sample).filter(|_| most == 1) {
        options.report.note(format!("each line was read as one column; {hint}"));
    }
    unnamed_columns(most, &HiveType::String)
}

/// Advice that names a common delimiter, if the first record has one.
fn likely_delimiter(records: Records<'_>) -> Option<String> {
    let first = records.iter().find(|record| !record.is_empty())?;
    let count = |(byte, _): &(u8, &str)| memchr::memchr_iter(*byte, first).count();
    let common = [(b';', ";"), (b',', ","), (b'|', "|"), (b'\t', "\\t"), (1, "\\001")];
    common.into_iter().max_by_key(count).filter(|it| count(it) > 0).map(|(_, name)| format!("try --delimiter '{name}'"))
}

pub(crate) struct RowReader {
    reader: ColumnReader,
    /// How many fields a row should have.
    width: usize,
    columns: Vec<usize>,
    /// The columns that are read.
    schema: Schema,
}

/// A column being read. Nested ones are parsed at the end, all at once.
enum Pending {
    Primitive(ColumnBuilder),
    Nested(Vec<Cell>),
}

impl RowReader {
    pub(crate) fn new(syntax: Syntax, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Self> {
        syntax.levels_of(schema)?;
        let reader = ColumnReader::new(syntax, options)?;
        Ok(Self { reader, width: schema.len().max(1), columns: columns.into(), schema: schema.project(columns) })
    }

    fn read_rows(&self, records: Records<'_>) -> Result<RecordBatch> {
        let (reader, rows) = (&self.reader, records.spans.len());
        let start = |field: &Field| match field.ty.is_nested() {
            true => Pending::Nested(Vec::with_capacity(rows)),
            false => Pending::Primitive(ColumnBuilder::new(&field.ty, rows)),
        };
        let mut pending: Vec<Pending> = self.schema.iter().map(start).collect();
        let mut fields = Fields::new(&reader.syntax, self.width, records, reader.options.bad_values(""));
        while fields.next_group()? {
            for ((pending, field), &index) in pending.iter_mut().zip(self.schema.iter()).zip(&self.columns) {
                let cells = fields.column(index);
                match pending {
                    Pending::Nested(all) => all.extend(cells),
                    Pending::Primitive(out) => reader.append(out, &field.ty, &field.name, records.data, cells, rows)?,
                }
            }
        }
        let missing = fields.finish(&reader.options.report)?;
        let finish = |((pending, field), &index): ((Pending, &Field), &usize)| {
            reader.options.report.count(&field.name, MISSING, missing[index]);
            match pending {
                Pending::Primitive(builder) => builder.finish(&field.ty),
                Pending::Nested(cells) => reader.read(field, records.data, &cells),
            }
        };
        let columns = pending.into_iter().zip(self.schema.iter()).zip(&self.columns).map(finish);
        column::batch(&self.schema, columns.collect::<Result<_>>()?, rows)
    }

    /// LazySimpleSerDe takes one byte of its delimiter, whatever was typed.
    fn check_delimiter_is_one_byte(&self, records: Records<'_>) -> Result<()> {
        let options = &self.reader.options;
        let typed = options.properties.get("field.delim").filter(|it| it.len() > 1 && it.parse::<i8>().is_err());
        let found = |typed: &&str| records.iter().any(|it| memchr::memmem::find(it, typed.as_bytes()).is_some());
        let Some(typed) = typed.filter(found) else { return Ok(()) };
        options.bad_values("").admit(
            0,
            "began a file whose delimiter is longer than the one byte that Hive takes",
            || {
                (
                    format!("LazySimpleSerDe takes only one byte of the delimiter {typed:?}"),
                    "use --serde multidelimit".into(),
                )
            },
        )
    }
}

impl Deserializer for RowReader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        let reader = &self.reader;
        if reader.syntax.serde == Delimited::Columnar {
            let columns = self.schema.iter().map(|field| reader.read(field, records.data, records.spans));
            return column::batch(&self.schema, columns.collect::<Result<_>>()?, records.spans.len());
        }
        reader.syntax.charset.with_utf8(records, &reader.options, |records| self.read_rows(records))
    }

    fn check_first(&self, records: Records<'_>) -> Result<()> {
        let (syntax, options) = (&self.reader.syntax, &self.reader.options);
        if syntax.serde == Delimited::LazySimple {
            self.check_delimiter_is_one_byte(records)?;
        }
        let found = |record: &[u8]| syntax.find_delimiter(record).is_some();
        let converted = !syntax.charset.is_utf8() && !syntax.delimiter.is_ascii();
        if self.width == 1 || converted || records.iter().all(<[u8]>::is_empty) || records.iter().any(found) {
            return Ok(());
        }
        options.bad_values("").admit(0, "began a file in which the field delimiter never occurs", || {
            let delimiter = quoted(&syntax.delimiter);
            let cause =
                format!("the field delimiter {delimiter} never occurs, though there are {} columns", self.width);
            (cause, likely_delimiter(records).unwrap_or("pass the right --delimiter".into()))
        })
    }
}
