//! Decodes cells into columns.

use arrow_array::{ArrayRef, RecordBatch};
use hformat_core::{
    Error, Gate, HiveType, ReadOptions, Result, Schema,
    column::{self, ColumnBuilder, Values},
    literal::{Rescaled, power_of_ten, quoted, rescale},
    plain::{Clock, big_endian_decimal},
    serde::{Cell, Deserializer, NULL_CELL, Records, append_cell, cell_bytes},
    time::{Calendar, ZoneRules},
};
use hformat_hadoop::vint;

use crate::{EMPTY_STRING, LazyBinary, timestamp};

pub(crate) struct Reader {
    serde: LazyBinary,
    schema: Schema,
    columns: Vec<usize>,
    projected: Schema,
    clock: Clock,
    pub options: ReadOptions,
}

#[cold]
pub(crate) fn malformed(bytes: &[u8], what: impl std::fmt::Display, row: usize) -> Error {
    let error = Error::corrupt(format!("{} is not LazyBinary's form of {what}", quoted(bytes))).at_row(row);
    error.with_remedy("check the schema and the SerDe; if both are right, the file is damaged")
}

/// One column's cells. One that is empty or has no value is NULL.
struct Run<'a> {
    ty: &'a HiveType,
    data: &'a [u8],
    cells: &'a [Cell],
    gate: Gate<'a>,
}

/// Why a cell gives no exact value.
enum Flaw<T> {
    Malformed,
    OutOfRange,
    Rounded(T),
}

impl Run<'_> {
    /// `decode` gets the bytes from a cell's start on, so that it may load whole words, and the cell's length.
    #[inline(never)]
    fn fill<T: Default>(
        mut self,
        out: &mut Values<T>,
        decode: impl Fn(&[u8], usize) -> Result<T, Flaw<T>>,
    ) -> Result<()> {
        for cell in self.cells {
            if cell.is_empty() {
                out.push_null();
                continue;
            }
            match decode(&self.data[cell.start as usize..], cell.len()) {
                Ok(value) => out.push(value),
                Err(flaw) => self.admit(out, flaw)?,
            }
        }
        Ok(())
    }

    #[cold]
    fn admit<T: Default>(&mut self, out: &mut Values<T>, flaw: Flaw<T>) -> Result<()> {
        let (row, ty) = (out.values.len(), self.ty);
        let (value, fate) = match flaw {
            Flaw::Malformed => {
                return Err(malformed(cell_bytes(self.data, &self.cells[row]).unwrap_or_default(), ty, row));
            }
            Flaw::OutOfRange => (None, "did not fit their type and became NULL"),
            Flaw::Rounded(value) => (Some(value), "were rounded to their type's scale"),
        };
        self.gate.admit(row, fate, || (format!("a stored number does not fit in {ty}"), "widen the type".into()))?;
        out.push_option(value);
        Ok(())
    }

    fn fixed<const N: usize, T: Default>(self, out: &mut Values<T>, convert: impl Fn([u8; N]) -> T) -> Result<()> {
        self.fill(out, |bytes, len| bytes[..len].try_into().map(&convert).map_err(|_| Flaw::Malformed))
    }

    fn vints<T: Default + TryFrom<i64>>(self, out: &mut Values<T>, convert: impl Fn(T) -> T) -> Result<()> {
        self.fill(out, |bytes, len| match vint::read(bytes) {
            Some((value, size)) if size == len => T::try_from(value).map(&convert).map_err(|_| Flaw::OutOfRange),
            _ => Err(Flaw::Malformed),
        })
    }

    fn decimals<T: Default>(self, out: &mut Values<T>, narrow: impl Fn(i128) -> T) -> Result<()> {
        let &HiveType::Decimal { precision, scale } = self.ty else { return Ok(()) };
        // By the stored scale: what to multiply by, and what the digits must stay below.
        let step = |shift: u8| (power_of_ten(shift), power_of_ten(precision - shift).min(u64::MAX.into()) as u64);
        let steps: Vec<_> = (0..=scale).rev().map(step).collect();
        self.fill(out, |bytes, len| {
            if let Some([stored_scale, size @ 1..=8, word @ ..]) = bytes.first_chunk::<10>()
                && let Some(&(factor, bound)) = steps.get(usize::from(*stored_scale))
                && len == usize::from(size + 2)
                && let digits = i64::from_be_bytes(*word) >> (64 - 8 * size)
                && digits.unsigned_abs() < bound
            {
                return Ok(narrow(i128::from(digits) * factor));
            }
            let mut rest = &bytes[..len];
            let (stored_scale, size) = vint::take(&mut rest).zip(vint::take(&mut rest)).ok_or(Flaw::Malformed)?;
            match rescale(big_endian_decimal(rest), stored_scale, precision, scale) {
                _ if size != rest.len() as i64 || size == 0 => Err(Flaw::Malformed),
                Rescaled::Exact(value) => Ok(narrow(value)),
                Rescaled::Rounded(value) => Err(Flaw::Rounded(narrow(value))),
                Rescaled::Overflow => Err(Flaw::OutOfRange),
            }
        })
    }
}

impl Reader {
    pub(crate) fn new(serde: LazyBinary, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Self> {
        let projected = schema.project(columns);
        let mut clock = Clock::new(options.calendar.unwrap_or(Calendar::Hybrid));
        if projected.iter().any(|field| field.ty.any(&|ty| matches!(ty, HiveType::Timestamp(_)))) {
            clock = clock.in_zone(options.unrecorded_zone("LazyBinary timestamps")?, ZoneRules::JavaLegacy);
        }
        Ok(Self { serde, schema: schema.clone(), columns: columns.into(), projected, clock, options: options.clone() })
    }

    /// A column of values without their sizes.
    pub(crate) fn column(&self, ty: &HiveType, path: &str, data: &[u8], cells: &[Cell]) -> Result<ArrayRef> {
        if ty.is_nested() {
            return self.nested(ty, path, data, cells).map_err(|error| error.in_column(path));
        }
        let mut builder = ColumnBuilder::new(ty, cells.len());
        let run = Run { ty, data, cells, gate: self.options.bad_values(path) };
        let filled = match &mut builder {
            ColumnBuilder::Boolean(out) => run.fill(out, |bytes, len| match bytes[..len] {
                [byte @ (0 | 1)] => Ok(byte == 1),
                _ => Err(Flaw::Malformed),
            }),
            ColumnBuilder::TinyInt(out) => run.fixed(out, i8::from_be_bytes),
            ColumnBuilder::SmallInt(out) => run.fixed(out, i16::from_be_bytes),
            ColumnBuilder::Float(out) => run.fixed(out, f32::from_be_bytes),
            ColumnBuilder::Double(out) => run.fixed(out, f64::from_be_bytes),
            ColumnBuilder::Int(out) => run.vints(out, |value| value),
            ColumnBuilder::BigInt(out) => run.vints(out, |value| value),
            ColumnBuilder::Date(out) => run.vints(out, |stored| self.clock.read_date(stored)),
            ColumnBuilder::Decimal64(out) => run.decimals(out, |value| value as i64),
            ColumnBuilder::Decimal128(out) => run.decimals(out, |value| value),
            ColumnBuilder::Timestamp(out) => {
                let clock = if matches!(ty, HiveType::Timestamp(_)) { &self.clock } else { &Clock::default() };
                run.fill(out, |bytes, len| {
                    Ok(clock.read(timestamp::read(&bytes[..len]).ok_or(Flaw::Malformed)?).into())
                })
            }
            ColumnBuilder::Bytes(out) => {
                out.data.reserve(cells.iter().map(Cell::len).sum::<usize>() + 64);
                for cell in cells {
                    if cell.start > cell.end {
                        out.push_null();
                    } else {
                        append_cell(&mut out.data, data, cell);
                        out.end_value();
                    }
                }
                Ok(())
            }
            _ => return column::nulls(ty, cells.len()),
        };
        filled.map_err(|error| error.in_column(path))?;
        builder.finish(ty)
    }

    fn cells(&self, ty: &HiveType, path: &str, Records { data, spans }: Records<'_>) -> Result<ArrayRef> {
        if !ty.is_text() && !ty.is_nested() && *ty != HiveType::Binary {
            return self.column(ty, path, data, spans);
        }
        let cell = |span: &Cell| match cell_bytes(data, span) {
            Some([]) => NULL_CELL,
            Some(EMPTY_STRING) if ty.is_text() => span.start..span.start,
            _ => span.clone(),
        };
        self.column(ty, path, data, &spans.iter().map(cell).collect::<Vec<_>>())
    }
}

impl Deserializer for Reader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        let columns = match self.serde {
            LazyBinary::Rows => self.fields(&self.schema, &self.columns, "", records.data, records.spans),
            LazyBinary::Columnar => self.projected.iter().map(|it| self.cells(&it.ty, &it.name, records)).collect(),
        };
        column::batch(&self.projected, columns?, records.spans.len())
    }
}
