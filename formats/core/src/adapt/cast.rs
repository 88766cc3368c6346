//! Converts a primitive column to another type. Widening is direct; every other pair goes through its exact text.

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::text;
use crate::{
    Gate, HiveType, Result,
    column::{self, ColumnBuilder, Values},
    literal::{
        JavaFloat, Printer, Rescaled, parse_date, parse_decimal, parse_float, parse_integer, parse_timestamp,
        power_of_ten, quoted, write_float,
    },
    time::Timestamp,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Boolean,
    Number,
    Moment,
    Text,
    Binary,
}

fn family(ty: &HiveType) -> Option<Family> {
    Some(match ty {
        HiveType::Boolean => Family::Boolean,
        HiveType::Date | HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => Family::Moment,
        HiveType::Binary => Family::Binary,
        _ if ty.is_text() => Family::Text,
        _ if ty.is_nested() || *ty == HiveType::Void => return None,
        _ => Family::Number,
    })
}

/// Whether [`cast`] converts between these types: within numbers, within dates and timestamps, and to and from text.
pub fn can_cast(from: &HiveType, to: &HiveType) -> bool {
    family(from).zip(family(to)).is_some_and(|(from, to)| from == to || from == Family::Text || to == Family::Text)
}

/// Converts a column between types that [`can_cast`] accepts. Values that would change go through the gate.
pub fn cast(array: &ArrayRef, from: &HiveType, to: &HiveType, gate: &mut Gate<'_>) -> Result<ArrayRef> {
    use HiveType::{BigInt, Char, Decimal, Double, Float, Int, SmallInt, Timestamp, TimestampLocalTz, TinyInt};
    let holds_bytes = |ty| matches!(family(ty), Some(Family::Text | Family::Binary));
    let widened = |to: DataType| Ok(arrow_cast::cast(array, &to)?);
    match (from, to) {
        (Char(_), _) if holds_bytes(to) => text::fit(&text::trim(array)?, to, gate),
        _ if holds_bytes(from) && holds_bytes(to) => text::fit(array, to, gate),
        _ if from == to => Ok(array.clone()),
        (Timestamp(_) | TimestampLocalTz(_), Timestamp(_) | TimestampLocalTz(_)) => Ok(array.clone()),
        (TinyInt, SmallInt) => widened(DataType::Int16),
        (TinyInt | SmallInt, Int) => widened(DataType::Int32),
        (TinyInt | SmallInt | Int, BigInt) => widened(DataType::Int64),
        (TinyInt | SmallInt | Int | Float, Double) => widened(DataType::Float64),
        (&Decimal { precision: old_precision, scale: old_scale }, &Decimal { precision, scale })
            if scale >= old_scale && precision - scale >= old_precision - old_scale =>
        {
            let factor = power_of_ten(scale - old_scale);
            let values = column::unscaled(array).iter().map(|value| value.wrapping_mul(factor)).collect();
            Ok(column::decimal(values, array.nulls().cloned(), precision, scale))
        }
        _ => text::fit(&through_text(array, from, to, gate)?, to, gate),
    }
}

/// What became of a value.
#[derive(PartialEq, Eq)]
enum Outcome {
    Kept,
    Rounded,
    Lost,
}

fn through_text(array: &ArrayRef, from: &HiveType, to: &HiveType, gate: &mut Gate<'_>) -> Result<ArrayRef> {
    let (printer, mut builder, mut text) = (Printer::new(from, array), ColumnBuilder::new(to, array.len()), Vec::new());
    for row in 0..array.len() {
        if printer.is_null(row) {
            builder.push_null();
            continue;
        }
        text.clear();
        printer.write_text(&mut text, row);
        let fate = match push(&mut builder, text.trim_ascii(), from, to) {
            Outcome::Kept => continue,
            Outcome::Rounded => "did not fit their type exactly and were rounded",
            Outcome::Lost => "did not fit their type and became NULL",
        };
        gate.admit(row, fate, || {
            (format!("{} does not fit {to}", quoted(&text)), format!("declare the column as {from}"))
        })?;
    }
    builder.finish(to)
}

/// Adds a value, which is exact or not, or else a NULL.
fn settle<T: Default>(values: &mut Values<T>, value: Option<(T, bool)>) -> Outcome {
    let outcome =
        value.as_ref().map_or(Outcome::Lost, |(_, exact)| if *exact { Outcome::Kept } else { Outcome::Rounded });
    values.push_option(value.map(|(value, _)| value));
    outcome
}

fn decimal<T: TryFrom<i128>>(text: &[u8], precision: u8, scale: u8) -> Option<(T, bool)> {
    match parse_decimal(text, precision, scale)? {
        Rescaled::Exact(value) => Some((value.try_into().ok()?, true)),
        Rescaled::Rounded(value) => Some((value.try_into().ok()?, false)),
        Rescaled::Overflow => None,
    }
}

/// Hive cuts a fraction off.
fn integer<T: TryFrom<i128>>(text: &[u8]) -> Option<(T, bool)> {
    const SCALE: u8 = 19;
    if let Some(value) = parse_integer(text) {
        return Some((i128::from(value).try_into().ok()?, true));
    }
    let (scaled, exact) = decimal::<i128>(text, 38, SCALE)?;
    Some(((scaled / power_of_ten(SCALE)).try_into().ok()?, exact && scaled % power_of_ten(SCALE) == 0))
}

/// A float is exact if it, or its shortest text, is the number it was made from.
fn float<F: JavaFloat>(text: &[u8], from: &HiveType) -> Option<(F, bool)> {
    let value: F = parse_float(text)?;
    let shortest = || {
        let mut shortest = Vec::new();
        write_float(&mut shortest, value);
        shortest
    };
    let exact = match *from {
        HiveType::Double => parse_float::<f64>(text) == Some(value.into()) || shortest() == text,
        HiveType::Decimal { scale, .. } => parse_decimal(&shortest(), 38, scale) == parse_decimal(text, 38, scale),
        _ if from.is_integer() => parse_integer(text).map(i128::from) == Some(value.into() as i128),
        _ => true,
    };
    Some((value, exact))
}

fn moment(text: &[u8]) -> Option<Timestamp> {
    parse_timestamp(text).or_else(|| parse_date(text).map(|day| Timestamp { day, nanos: 0 }))
}

fn push(builder: &mut ColumnBuilder, text: &[u8], from: &HiveType, to: &HiveType) -> Outcome {
    let (precision, scale) = if let &HiveType::Decimal { precision, scale } = to { (precision, scale) } else { (0, 0) };
    match builder {
        ColumnBuilder::Boolean(values) => {
            let value =
                [false, true].into_iter().find(|it| text.eq_ignore_ascii_case(if *it { b"true" } else { b"false" }));
            settle(values, value.map(|value| (value, true)))
        }
        ColumnBuilder::TinyInt(values) => settle(values, integer(text)),
        ColumnBuilder::SmallInt(values) => settle(values, integer(text)),
        ColumnBuilder::Int(values) => settle(values, integer(text)),
        ColumnBuilder::BigInt(values) => settle(values, integer(text)),
        ColumnBuilder::Float(values) => settle(values, float(text, from)),
        ColumnBuilder::Double(values) => settle(values, float(text, from)),
        ColumnBuilder::Decimal64(values) => settle(values, decimal(text, precision, scale)),
        ColumnBuilder::Decimal128(values) => settle(values, decimal(text, precision, scale)),
        ColumnBuilder::Date(values) => settle(values, moment(text).map(|it| (it.day, it.nanos == 0))),
        ColumnBuilder::Timestamp(values) => settle(values, moment(text).map(|it| (it.into(), true))),
        ColumnBuilder::Bytes(values) => {
            values.push(text);
            Outcome::Kept
        }
        other => {
            other.push_null();
            Outcome::Lost
        }
    }
}
