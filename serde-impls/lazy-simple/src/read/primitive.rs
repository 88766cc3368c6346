//! Parses the cells of one primitive column.

use arrow_array::ArrayRef;
use hformat_core::{
    Field, Gate, HiveType, Properties, ReadOptions, Result,
    column::{BytesBuilder, ColumnBuilder, Values},
    literal::{parse_float, parse_integer, parse_timestamp, quoted},
    serde::{Cell, NULL_CELL, append_cell, cell_bytes},
    time::{Timestamp, Zone, ZoneRules},
};
use hformat_fast_text::{blocks, parse};

use super::{
    formats::Formats,
    lenient::{self, Parsed},
};
use crate::{Delimited, syntax::Syntax};

/// Reads columns from the text of their values, as leniently as Hive does.
#[derive(Debug)]
pub struct ColumnReader {
    pub(super) syntax: Syntax,
    pub(super) options: ReadOptions,
    formats: Formats,
    extended_booleans: bool,
    decode_base64: bool,
    /// Whether values are read as by `Integer.valueOf` and `Boolean.valueOf`.
    java_rules: bool,
}

/// One run of cells on its way into a column.
struct Run<'a, I> {
    syntax: &'a Syntax,
    ty: &'a HiveType,
    data: &'a [u8],
    cells: I,
    gate: Gate<'a>,
}

impl ColumnReader {
    pub(super) fn new(syntax: Syntax, options: &ReadOptions) -> Result<Self> {
        let properties = &options.properties;
        let base64 = "hive.serialization.decode.binary.as.base64";
        Ok(Self {
            syntax,
            options: options.clone(),
            formats: Formats::of(properties)?,
            extended_booleans: properties.flag("hive.lazysimple.extended_boolean_literal"),
            decode_base64: properties.get(base64).is_none() || properties.flag(base64),
            java_rules: false,
        })
    }

    /// A reader for values that another SerDe has cut out and unescaped. No text means NULL.
    pub fn plain(options: &ReadOptions) -> Result<Self> {
        Self::new(Syntax { null: None, ..Syntax::new(Delimited::Columnar, &Properties::default())? }, options)
    }

    /// Reads as RegexSerDe does: an integer has no fraction, and any boolean but `true` is false.
    pub fn with_java_rules(self) -> Self {
        Self { java_rules: true, ..self }
    }

    /// A column of the `cells` of `data`.
    pub fn read(&self, field: &Field, data: &[u8], cells: &[Cell]) -> Result<ArrayRef> {
        self.read_level(&field.ty, &field.name, 1, data, cells)
    }

    /// Adds cells to a column that will have `rows` rows in the end.
    pub(super) fn append(
        &self,
        out: &mut ColumnBuilder,
        ty: &HiveType,
        path: &str,
        data: &[u8],
        cells: impl ExactSizeIterator<Item = Cell> + Clone,
        rows: usize,
    ) -> Result<()> {
        let first = out.rows();
        let done = if self.syntax.null_has_digits() { 0 } else { blocks::push_short(out, ty, data, cells.clone()) };
        if done == cells.len() {
            return Ok(());
        }
        let mut cells = cells;
        if let Some(last) = done.checked_sub(1) {
            cells.nth(last);
        }
        let run = Run { syntax: &self.syntax, ty, data, cells, gate: self.options.bad_values(path) };
        let (precision, scale) =
            if let &HiveType::Decimal { precision, scale } = ty { (precision, scale) } else { (0, 0) };
        let decimal = |text: &[u8]| lenient::decimal(text, precision, scale);
        let whole = |cell: &Cell| cell_bytes(data, cell);
        match out {
            ColumnBuilder::Boolean(out) => run.fill(out, |_| None, |text| self.boolean(text)),
            ColumnBuilder::TinyInt(out) => run.integers(out, self.java_rules),
            ColumnBuilder::SmallInt(out) => run.integers(out, self.java_rules),
            ColumnBuilder::Int(out) => run.integers(out, self.java_rules),
            ColumnBuilder::BigInt(out) => run.integers(out, self.java_rules),
            ColumnBuilder::Float(out) => run.floats(out),
            ColumnBuilder::Double(out) => run.fill(out, |cell| parse::double(data, cell), lenient::float),
            ColumnBuilder::Decimal64(out) => {
                let fast = parse::Decimal::new(precision, scale);
                run.fill(out, |cell| fast.parse(data, cell), |text| decimal(text)?.try_map(|it| it.try_into().ok()))
            }
            ColumnBuilder::Decimal128(out) => {
                let fast = parse::Decimal::new(precision, scale);
                run.fill(out, |cell| fast.parse(data, cell).map(i128::from), decimal)
            }
            ColumnBuilder::Date(out) => run.fill(out, |cell| parse::date(data, cell), lenient::date),
            ColumnBuilder::Timestamp(out) if matches!(ty, HiveType::TimestampLocalTz(_)) => {
                run.fill(out, |_| None, |text| self.instant(text)?.try_map(|it| Some(it.into())))
            }
            ColumnBuilder::Timestamp(out) => run.fill(
                out,
                |cell| parse_timestamp(whole(cell).filter(|_| self.formats.is_empty())?).map(Into::into),
                |text| self.timestamp(text)?.try_map(|it| Some(it.into())),
            ),
            ColumnBuilder::Bytes(out) if *ty == HiveType::Binary => run.binaries(out, first, self.decode_base64),
            ColumnBuilder::Bytes(out) => {
                let share = rows.div_ceil(run.cells.len().max(1));
                run.strings(out);
                if first == 0 && share > 1 {
                    out.data.reserve((out.data.len() * (share + share / 8)).min(data.len()));
                }
                Ok(())
            }
            other => {
                run.cells.for_each(|_| other.push_null());
                Ok(())
            }
        }
    }

    fn boolean(&self, text: &[u8]) -> Option<Parsed<bool>> {
        let other = self.java_rules.then_some(Parsed::Changed(false, "were no boolean and became false"));
        lenient::boolean(text, self.extended_booleans).or(other)
    }

    fn timestamp(&self, text: &[u8]) -> Option<Parsed<Timestamp>> {
        self.formats.parse(text, self.options.timezone.as_ref()).map(Parsed::Exact).or_else(|| lenient::timestamp(text))
    }

    /// A wall clock and its zone or offset. With neither, it is in the writer's zone.
    fn instant(&self, text: &[u8]) -> Option<Parsed<Timestamp>> {
        let text = lenient::trim(text);
        let time = memchr::memchr(b':', text)?;
        let zone_at = text[time..].iter().position(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'));
        let (wall, zone) = text.split_at(zone_at.map_or(text.len(), |at| time + at));
        let zone: Zone = match str::from_utf8(zone).ok()?.trim() {
            "" => self.options.unrecorded_zone("instants that name no zone").ok()?,
            name => name.parse().ok()?,
        };
        lenient::timestamp(wall)?.try_map(|wall| Some(zone.to_instant_lenient(wall, ZoneRules::Iana)))
    }
}

impl<I: ExactSizeIterator<Item = Cell>> Run<'_, I> {
    /// Tries `fast` on each cell, and then `lenient` on its text unless that means NULL.
    #[inline(always)]
    fn fill<T: Default>(
        mut self,
        out: &mut Values<T>,
        fast: impl Fn(&Cell) -> Option<T>,
        lenient: impl Fn(&[u8]) -> Option<Parsed<T>>,
    ) -> Result<()> {
        let null_is_a_value = self.syntax.null_has_digits();
        for cell in self.cells {
            match fast(&cell) {
                Some(value) if !null_is_a_value => out.push(value),
                _ => match cell_bytes(self.data, &cell).filter(|text| !text.is_empty() && !self.syntax.is_null(text)) {
                    Some(text) => push_parsed(out, lenient(text), text, self.ty, &mut self.gate)?,
                    None => out.push_null(),
                },
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn integers<T: Default + TryFrom<i64>>(self, out: &mut Values<T>, java_rules: bool) -> Result<()> {
        let (data, narrow) = (self.data, |value| T::try_from(value).ok());
        let lenient = |text: &[u8]| match java_rules {
            true => parse_integer(text).and_then(narrow).map(Parsed::Exact),
            false => lenient::integer(text)?.try_map(narrow),
        };
        self.fill(out, |cell| parse::integer(data, cell).and_then(narrow), lenient)
    }

    #[inline(never)]
    fn floats(self, out: &mut Values<f32>) -> Result<()> {
        let data = self.data;
        let fast = |cell: &Cell| parse_float::<f32>(cell_bytes(data, cell)?).filter(|it| it.is_finite());
        self.fill(out, fast, lenient::float)
    }

    #[inline(never)]
    fn strings(self, out: &mut BytesBuilder) {
        let (data, null_len) = (self.data, self.syntax.null.as_ref().map_or(usize::MAX, Vec::len));
        let Some(escape) = self.syntax.escape else {
            let is_null = |cell: &Cell| {
                cell.end.wrapping_sub(cell.start) as usize == null_len
                    && cell_bytes(data, cell).is_some_and(|it| self.syntax.is_null(it))
            };
            return out.extend(self.cells.map(|cell| (data, if is_null(&cell) { NULL_CELL } else { cell })));
        };
        for cell in self.cells {
            let Some(text) = cell_bytes(self.data, &cell).filter(|text| !self.syntax.is_null(text)) else {
                out.push_null();
                continue;
            };
            if text.contains(&escape) {
                unescape(text, escape, &mut out.data);
            } else {
                append_cell(&mut out.data, self.data, &cell);
            }
            out.end_value();
        }
    }

    fn binaries(mut self, out: &mut BytesBuilder, first: usize, decode_base64: bool) -> Result<()> {
        for (row, cell) in (first..).zip(self.cells) {
            match cell_bytes(self.data, &cell).filter(|text| !self.syntax.is_null(text)) {
                None => out.push_null(),
                Some(text) if !decode_base64 => out.push(text),
                Some(text) => {
                    if !lenient::binary(text, &mut out.data) {
                        self.gate.admit(row, "were not quite base64, and lost what did not decode", || {
                            (format!("{} is not valid base64", quoted(text)), "declare the column as string".into())
                        })?;
                    }
                    out.end_value();
                }
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn push_parsed<T: Default>(
    out: &mut Values<T>,
    parsed: Option<Parsed<T>>,
    text: &[u8],
    ty: &HiveType,
    gate: &mut Gate<'_>,
) -> Result<()> {
    let (value, fate, how) = match parsed {
        Some(Parsed::Exact(value)) => (Some(value), None, ""),
        Some(Parsed::Changed(value, fate)) => (Some(value), Some(fate), "an exact"),
        None => (None, Some("could not be read as their type and became NULL"), "a valid"),
    };
    if let Some(fate) = fate {
        let row = out.values.len();
        gate.admit(row, fate, || (format!("{} is not {how} {ty}", quoted(text)), remedy(text, ty, row).to_owned()))?;
    }
    out.push_option(value);
    Ok(())
}

fn remedy(text: &[u8], ty: &HiveType, row: usize) -> &'static str {
    match ty {
        _ if text.eq_ignore_ascii_case(b"null") => "set the property serialization.null.format to this text",
        _ if text.starts_with(b"\"") => "read quoted values with --from csv",
        _ if row == 0 && text[0].is_ascii_alphabetic() => {
            "if this line is a header, set the property skip.header.line.count; else change the column's type"
        }
        HiveType::Timestamp(_) => "name its spelling in the property timestamp.formats",
        HiveType::Date => "write dates as YYYY-MM-DD, or declare the column as string",
        _ => "correct the value or the column's type",
    }
}

fn unescape(text: &[u8], escape: u8, out: &mut Vec<u8>) {
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        out.push(match if byte == escape { bytes.next() } else { None } {
            Some(b'r') => b'\r',
            Some(b'n') => b'\n',
            escaped => escaped.unwrap_or(byte),
        });
    }
}
