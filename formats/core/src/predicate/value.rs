//! One value of any primitive type, in the order that filters use.

use std::{borrow::Cow, cmp::Ordering};

use arrow_array::{
    Array, ArrowPrimitiveType,
    cast::AsArray,
    types::{
        Date32Type, Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
        IntervalMonthDayNanoType,
    },
};
use arrow_schema::DataType;
use base64::Engine;

use crate::{
    HiveType,
    column::{BytesColumn, trim_padding},
    literal::{write_date, write_decimal, write_float, write_integer, write_timestamp},
    time::{NANOS_PER_DAY, Timestamp},
};

/// A value that is not NULL. Its column's type says what it means.
///
/// As in Spark and DuckDB, NaN equals itself and is above every number, and the two zeros are equal.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// An integer, a boolean as 0 or 1, an unscaled decimal, a date in days, or a timestamp in nanoseconds since 1970.
    Integer(i128),
    /// A double, or a float widened.
    Float(f64),
    /// A string's or binary's bytes. A char has no padding.
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Integer(value) => Value::Integer(value),
            Self::Float(value) => Value::Float(value),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }

    /// Its plain text as a value of `ty`, as [`crate::literal::Printer`] prints it.
    pub fn show(&self, ty: &HiveType) -> String {
        let mut out = Vec::new();
        match (self, ty) {
            (&Self::Integer(value), HiveType::Boolean) => return (value != 0).to_string(),
            (&Self::Integer(value), &HiveType::Decimal { scale, .. }) => write_decimal(&mut out, value, scale),
            (&Self::Integer(value), HiveType::Date) => write_date(&mut out, value as i32),
            (&Self::Integer(value), HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_)) => {
                let (day, nanos) = (value.div_euclid(NANOS_PER_DAY.into()), value.rem_euclid(NANOS_PER_DAY.into()));
                write_timestamp(&mut out, Timestamp { day: day as i32, nanos: nanos as i64 });
            }
            (&Self::Integer(value), _) => write_integer(&mut out, value),
            (&Self::Float(value), HiveType::Float) => write_float(&mut out, value as f32),
            (&Self::Float(value), _) => write_float(&mut out, value),
            (Self::Bytes(bytes), HiveType::Binary) => return base64::prelude::BASE64_STANDARD.encode(bytes),
            (Self::Bytes(bytes), _) => out.extend_from_slice(bytes),
        }
        String::from_utf8_lossy(&out).into_owned()
    }

    /// The nearest double to a number of type `ty`, or to the first bytes of a string read as a fraction.
    pub fn approximate(&self, ty: &HiveType) -> f64 {
        match (self, ty) {
            (&Self::Integer(value), &HiveType::Decimal { scale, .. }) => value as f64 / 10_f64.powi(scale.into()),
            (&Self::Integer(value), _) => value as f64,
            (&Self::Float(value), _) => value,
            (Self::Bytes(bytes), _) => bytes.iter().take(8).rfold(0.0, |sum, &byte| (sum + f64::from(byte)) / 256.0),
        }
    }
}

impl From<Timestamp> for Value<'_> {
    fn from(timestamp: Timestamp) -> Self {
        Self::Integer(i128::from(timestamp.day) * i128::from(NANOS_PER_DAY) + i128::from(timestamp.nanos))
    }
}

impl Ord for Value<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            // No column holds two kinds; any fixed order will do.
            (Self::Integer(_), _) | (_, Self::Bytes(_)) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}

impl PartialOrd for Value<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

/// Gives the [`Value`] of any row of a primitive column.
pub struct ValueReader<'a>(Box<dyn Fn(usize) -> Value<'a> + 'a>);

impl<'a> ValueReader<'a> {
    /// A reader of a column of this type, or `None` if it is nested or void.
    pub fn new(ty: &HiveType, array: &'a dyn Array) -> Option<Self> {
        fn each<'a, T: ArrowPrimitiveType>(
            array: &'a dyn Array,
            value: impl Fn(T::Native) -> Value<'a> + 'a,
        ) -> ValueReader<'a> {
            let values = array.as_primitive::<T>().values();
            ValueReader(Box::new(move |row| value(values[row])))
        }
        Some(match array.data_type() {
            DataType::Boolean => Self(Box::new(|row| Value::Integer(array.as_boolean().value(row).into()))),
            DataType::Int8 => each::<Int8Type>(array, |it| Value::Integer(it.into())),
            DataType::Int16 => each::<Int16Type>(array, |it| Value::Integer(it.into())),
            DataType::Int32 => each::<Int32Type>(array, |it| Value::Integer(it.into())),
            DataType::Int64 => each::<Int64Type>(array, |it| Value::Integer(it.into())),
            DataType::Date32 => each::<Date32Type>(array, |it| Value::Integer(it.into())),
            DataType::Decimal64(..) => each::<Decimal64Type>(array, |it| Value::Integer(it.into())),
            DataType::Decimal128(..) => each::<Decimal128Type>(array, Value::Integer),
            DataType::Float32 => each::<Float32Type>(array, |it| Value::Float(it.into())),
            DataType::Float64 => each::<Float64Type>(array, Value::Float),
            DataType::Interval(_) => each::<IntervalMonthDayNanoType>(array, |it| Timestamp::from(it).into()),
            DataType::Utf8 | DataType::Binary | DataType::Dictionary(..) => {
                let (column, padded) = (BytesColumn::of(array), matches!(ty, HiveType::Char(_)));
                Self(Box::new(move |row| {
                    Value::Bytes(if padded { trim_padding(column.value(row)) } else { column.value(row) }.into())
                }))
            }
            _ => return None,
        })
    }

    /// The value of a row that is not NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        self.0(row)
    }
}
