//! Which statistics and bloom filters can be believed, given the bugs of the writers in use.

use hformat_core::{
    HiveType,
    column::MAX_DECIMAL64_PRECISION,
    literal::{Rescaled, parse_decimal, write_decimal},
    predicate::{Bounds, Value},
    time::{Calendar, GREGORIAN_START, NANOS_PER_DAY},
};

use super::compute::NANOS_PER_MILLI;
use crate::{
    bloom::{BloomFilter, decimal_text, hash_bytes, hash_double, hash_integer},
    identity::{CPP, Identity, version},
    proto::{ColumnEncoding, ColumnStatistics},
    write::pad,
};

const MILLI: i128 = NANOS_PER_MILLI as i128;
const SECOND: i128 = 1000 * MILLI;
const DAY: i128 = NANOS_PER_DAY as i128;

type End = Option<Value<'static>>;

/// The least and greatest value as stored, in the file's calendar.
pub fn stored_range(statistics: &ColumnStatistics, ty: &HiveType) -> [End; 2] {
    let range = || match *ty {
        HiveType::Boolean => {
            let (&trues, all) = (statistics.bucket_statistics.as_ref()?.count.first()?, statistics.number_of_values?);
            Some([trues == all, trues > 0].map(|end| (all > 0).then_some(Value::Integer(end.into()))))
        }
        HiveType::Float | HiveType::Double => {
            statistics.double_statistics.as_ref().map(|it| [it.minimum, it.maximum].map(|end| end.map(Value::Float)))
        }
        HiveType::Date => statistics
            .date_statistics
            .as_ref()
            .map(|it| [it.minimum, it.maximum].map(|end| Some(Value::Integer(end?.into())))),
        HiveType::Decimal { precision, scale } => statistics.decimal_statistics.as_ref().map(|it| {
            [&it.minimum, &it.maximum].map(|end| match parse_decimal(end.as_ref()?, precision, scale)? {
                Rescaled::Exact(value) | Rescaled::Rounded(value) => Some(Value::Integer(value)),
                Rescaled::Overflow => None,
            })
        }),
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => statistics.timestamp_statistics.as_ref().map(|it| {
            [(it.minimum_utc.or(it.minimum), it.minimum_nanos), (it.maximum_utc.or(it.maximum), it.maximum_nanos)].map(
                |(millis, nanos)| {
                    Some(Value::Integer(
                        i128::from(millis?) * MILLI + (i128::from(nanos.unwrap_or(1)) - 1).clamp(0, MILLI - 1),
                    ))
                },
            )
        }),
        _ if ty.is_text() => statistics.string_statistics.as_ref().map(|it| {
            [(&it.minimum, &it.lower_bound), (&it.maximum, &it.upper_bound)]
                .map(|(value, bound)| Some(Value::Bytes(value.clone().or_else(|| bound.clone())?.into())))
        }),
        _ if ty.is_integer() => statistics
            .int_statistics
            .as_ref()
            .map(|it| [it.minimum, it.maximum].map(|end| Some(Value::Integer(end?.into())))),
        _ => None,
    };
    range().unwrap_or_default()
}

fn is_timestamp(ty: &HiveType) -> bool {
    matches!(ty, HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_))
}

/// Judges one file's statistics.
#[derive(Clone, Debug)]
pub struct Trust {
    pub identity: Identity,
    /// The calendar that the file's values are read in.
    pub calendar: Calendar,
}

impl Trust {
    /// Why this writer's bounds for a type are never used.
    fn writer_fault(&self, ty: &HiveType) -> Option<&'static str> {
        let identity = &self.identity;
        Some(match *ty {
            _ if identity.is_java_before(version::HIVE_8732) => "this writer computed wrong bounds (HIVE-8732)",
            _ if is_timestamp(ty) && identity.is_java_before(version::ORC_135) => {
                "bounds are in the writer's zone (ORC-135)"
            }
            HiveType::Decimal { precision: ..=MAX_DECIMAL64_PRECISION, .. }
                if identity.java_version() == Some(version::ORC_135) =>
            {
                "this writer computed wrong decimal bounds (ORC-517)"
            }
            HiveType::TinyInt if identity.writer() == CPP => "C++ on ARM computed wrong tinyint bounds (ORC-1725)",
            _ => return None,
        })
    }

    /// Why these statistics of `rows` rows are not used.
    pub fn fault(&self, statistics: &ColumnStatistics, ty: &HiveType, rows: u64) -> Option<&'static str> {
        let doubles = statistics.double_statistics.iter().flat_map(|it| [it.minimum, it.maximum, it.sum]);
        let replaced =
            |end: &End| matches!(end, Some(Value::Bytes(text)) if String::from_utf8_lossy(text).contains('\u{FFFD}'));
        let in_utc = statistics.timestamp_statistics.iter().all(|it| it.minimum_utc.and(it.maximum_utc).is_some());
        let range = stored_range(statistics, ty);
        self.writer_fault(ty).or_else(|| {
            Some(match (statistics.number_of_values, &range) {
                (None, _) => "there are no statistics",
                (Some(0), _) if rows == 0 || statistics.has_null == Some(true) => return None,
                (Some(0), _) => "the statistics count neither values nor NULLs (HIVE-20604)",
                _ if doubles.flatten().any(f64::is_nan) => "a NaN hides other values from the bounds (ORC-1147)",
                _ if range.iter().any(replaced) => "a bound was changed because it is not UTF-8",
                _ if !in_utc => "there are no bounds in UTC (ORC-135)",
                (_, [Some(min), Some(max)]) if min > max => "the minimum is above the maximum",
                // Hive reads a value that is too large as NULL, which the statistics do not count.
                (_, [None, _] | [_, None]) if matches!(ty, HiveType::Decimal { .. }) => {
                    "a bound is missing or too large"
                }
                _ => return None,
            })
        })
    }

    /// Bounds in the reader's terms.
    fn translate(&self, range: [End; 2], ty: &HiveType) -> [End; 2] {
        match (ty, range) {
            (HiveType::Date, range) => range.map(|end| match end? {
                Value::Integer(day) => Some(Value::Integer(self.calendar.to_proleptic(day as i32).into())),
                _ => None,
            }),
            // Values are compared without their padding, which a control character sorts below.
            (HiveType::Char(_), [Some(Value::Bytes(min)), max]) => {
                [Some(Value::Bytes(min.iter().copied().take_while(|&byte| byte > b' ').collect())), max]
            }
            (_, [Some(Value::Integer(min)), Some(Value::Integer(max))]) if is_timestamp(ty) => {
                // Before 1970 writers and readers disagree by a second. Julian days are not worth translating.
                let margin = |end: i128| if end < SECOND { SECOND } else { 0 };
                let earliest =
                    if self.calendar == Calendar::Hybrid { (i128::from(GREGORIAN_START) + 1) * DAY } else { i128::MIN };
                let (min, max) =
                    (min - min.rem_euclid(MILLI) - margin(min), max - max.rem_euclid(MILLI) + MILLI - 1 + margin(max));
                [(min >= earliest).then_some(Value::Integer(min)), Some(Value::Integer(max.max(earliest)))]
            }
            (_, range) => range,
        }
    }

    /// What the statistics of a column or struct field prove about `rows` rows.
    pub fn bounds(&self, statistics: &ColumnStatistics, ty: &HiveType, rows: u64) -> Bounds {
        if self.fault(statistics, ty, rows).is_some() {
            return Bounds::UNKNOWN;
        }
        let [min, max] = self.translate(stored_range(statistics, ty), ty);
        Bounds {
            min,
            max,
            // A field's `has_null` leaves out the rows in which its struct is NULL.
            may_have_nulls: statistics.has_null != Some(false) || statistics.number_of_values() != rows,
            may_have_values: statistics.number_of_values() > 0,
            may_have_nan: statistics.double_statistics.as_ref().is_none_or(|it| it.sum.is_none()),
        }
    }

    /// Why a column's BLOOM_FILTER_UTF8 stream is not used.
    pub fn bloom_fault(&self, encoding: &ColumnEncoding, ty: &HiveType) -> Option<&'static str> {
        Some(match ty {
            _ if self.identity.has_bad_bloom_filters() => "this writer hashed bloom filters wrongly (ORC-1024)",
            _ if encoding.bloom_encoding() > 1 => "the bloom filters have an unknown encoding",
            _ if is_timestamp(ty) && encoding.bloom_encoding() == 0 => {
                "the bloom filters are in the writer's zone (ORC-135)"
            }
            HiveType::Boolean => "writers leave the bloom filters of booleans empty",
            HiveType::TinyInt => return self.writer_fault(ty),
            _ => return None,
        })
    }

    /// Whether a filter may hold a value, in any spelling that a writer gives it.
    pub fn bloom_may_hold(&self, filter: &BloomFilter, ty: &HiveType, value: &Value<'_>) -> bool {
        let holds = |bytes: &[u8]| filter.may_hold(hash_bytes(bytes));
        match (value, ty) {
            (&Value::Integer(day), HiveType::Date)
                if self.calendar == Calendar::Hybrid && day < GREGORIAN_START.into() =>
            {
                true
            }
            (&Value::Integer(nanos), _) if is_timestamp(ty) => {
                nanos < SECOND || filter.may_hold(hash_integer((nanos / MILLI) as i64))
            }
            (&Value::Integer(unscaled), &HiveType::Decimal { scale, .. }) => {
                let mut padded = Vec::new();
                write_decimal(&mut padded, unscaled, scale);
                holds(&decimal_text(unscaled, scale)) || holds(&padded)
            }
            (&Value::Integer(value), _) => filter.may_hold(hash_integer(value as i64)),
            (&Value::Float(value), _) => filter.may_hold(hash_double(value)),
            (Value::Bytes(text), &HiveType::Char(length)) => {
                let mut padded = Vec::new();
                pad(text, length, &mut padded);
                holds(text) || holds(&padded)
            }
            (Value::Bytes(bytes), _) => holds(bytes),
        }
    }
}

#[cfg(test)]
mod tests;
