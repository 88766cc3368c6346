//! Adds up statistics: row groups into stripes, and stripes, perhaps another writer's, into files.
//! Whatever one part does not know, the total does not know.

use std::cmp::{max, min};

use hformat_core::{
    HiveType,
    literal::{Rescaled, parse_decimal},
};

use super::compute::decimal_range;
use crate::proto::{
    BinaryStatistics, BucketStatistics, CollectionStatistics, ColumnStatistics, DateStatistics, DecimalStatistics,
    DoubleStatistics, IntegerStatistics, StringStatistics, TimestampStatistics,
};

/// The statistics of all the parts so far.
#[derive(Clone, Debug, Default)]
pub struct Total(Option<ColumnStatistics>);

fn both<T, U>(left: Option<T>, right: Option<T>, join: impl FnOnce(T, T) -> U) -> Option<U> {
    Some(join(left?, right?))
}

fn sum(left: Option<i64>, right: Option<i64>) -> Option<i64> {
    left?.checked_add(right?)
}

fn count(left: Option<u64>, right: Option<u64>) -> Option<u64> {
    left?.checked_add(right?)
}

fn doubles(a: DoubleStatistics, b: DoubleStatistics) -> DoubleStatistics {
    let unless_nan =
        |pick: fn(f64, f64) -> f64| move |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
    DoubleStatistics {
        minimum: both(a.minimum, b.minimum, unless_nan(|a, b| std::cmp::min_by(a, b, f64::total_cmp))),
        maximum: both(a.maximum, b.maximum, unless_nan(|a, b| std::cmp::max_by(a, b, f64::total_cmp))),
        sum: both(a.sum, b.sum, |a, b| a + b),
    }
}

fn strings(a: StringStatistics, b: StringStatistics) -> StringStatistics {
    // Each end is a value and a bound, of which at least one is there.
    let end = |value: Option<Vec<u8>>, bound: Option<Vec<u8>>| Some((value.clone().or(bound.clone())?, value, bound));
    let low = both(end(a.minimum, a.lower_bound), end(b.minimum, b.lower_bound), min).unwrap_or_default();
    let high = both(end(a.maximum, a.upper_bound), end(b.maximum, b.upper_bound), max).unwrap_or_default();
    StringStatistics {
        minimum: low.1,
        lower_bound: low.2,
        maximum: high.1,
        upper_bound: high.2,
        sum: sum(a.sum, b.sum),
    }
}

fn decimals(a: DecimalStatistics, b: DecimalStatistics, scale: u8) -> DecimalStatistics {
    let number = |text: Option<Vec<u8>>| match parse_decimal(&text?, 38, scale)? {
        Rescaled::Exact(value) => Some(value),
        _ => None,
    };
    let low = both(number(a.minimum), number(b.minimum), min);
    let high = both(number(a.maximum), number(b.maximum), max);
    decimal_range(low, high, both(number(a.sum), number(b.sum), i128::checked_add).flatten(), scale)
}

fn timestamps(a: TimestampStatistics, b: TimestampStatistics) -> TimestampStatistics {
    // Absent nanoseconds mean the start of the millisecond for a minimum, and its end for a maximum.
    let low = |it: &TimestampStatistics| Some((it.minimum_utc?, it.minimum_nanos));
    let high = |it: &TimestampStatistics| Some((it.maximum_utc?, it.maximum_nanos.is_none(), it.maximum_nanos));
    let (low, high) = (both(low(&a), low(&b), min), both(high(&a), high(&b), max));
    TimestampStatistics {
        minimum: both(a.minimum, b.minimum, min),
        maximum: both(a.maximum, b.maximum, max),
        minimum_utc: low.map(|low| low.0),
        minimum_nanos: low.and_then(|low| low.1),
        maximum_utc: high.map(|high| high.0),
        maximum_nanos: high.and_then(|high| high.2),
    }
}

/// The typed statistics of two parts that both have values.
fn values(a: ColumnStatistics, b: ColumnStatistics, ty: &HiveType) -> ColumnStatistics {
    let scale = if let HiveType::Decimal { scale, .. } = *ty { scale } else { 0 };
    ColumnStatistics {
        int_statistics: both(a.int_statistics, b.int_statistics, |a, b| IntegerStatistics {
            minimum: both(a.minimum, b.minimum, min),
            maximum: both(a.maximum, b.maximum, max),
            sum: sum(a.sum, b.sum),
        }),
        date_statistics: both(a.date_statistics, b.date_statistics, |a, b| DateStatistics {
            minimum: both(a.minimum, b.minimum, min),
            maximum: both(a.maximum, b.maximum, max),
        }),
        collection_statistics: both(a.collection_statistics, b.collection_statistics, |a, b| CollectionStatistics {
            min_children: both(a.min_children, b.min_children, min),
            max_children: both(a.max_children, b.max_children, max),
            total_children: count(a.total_children, b.total_children),
        }),
        bucket_statistics: both(a.bucket_statistics, b.bucket_statistics, |a, b| BucketStatistics {
            count: count(a.count.first().copied(), b.count.first().copied()).into_iter().collect(),
        }),
        binary_statistics: both(a.binary_statistics, b.binary_statistics, |a, b| BinaryStatistics {
            sum: sum(a.sum, b.sum),
        }),
        double_statistics: both(a.double_statistics, b.double_statistics, doubles),
        string_statistics: both(a.string_statistics, b.string_statistics, strings),
        decimal_statistics: both(a.decimal_statistics, b.decimal_statistics, |a, b| decimals(a, b, scale)),
        timestamp_statistics: both(a.timestamp_statistics, b.timestamp_statistics, timestamps),
        ..Default::default()
    }
}

impl Total {
    pub fn add(&mut self, part: ColumnStatistics, ty: &HiveType) {
        self.0 = Some(match self.0.take() {
            None => part,
            Some(total) => ColumnStatistics {
                number_of_values: count(total.number_of_values, part.number_of_values),
                bytes_on_disk: count(total.bytes_on_disk, part.bytes_on_disk),
                has_null: both(total.has_null, part.has_null, |a, b| a || b),
                ..match (total.number_of_values, part.number_of_values) {
                    (_, Some(0)) => total,
                    (Some(0), _) => part,
                    _ => values(total, part, ty),
                }
            },
        });
    }

    pub fn finish(self) -> ColumnStatistics {
        self.0.unwrap_or(ColumnStatistics { number_of_values: Some(0), has_null: Some(false), ..Default::default() })
    }
}
