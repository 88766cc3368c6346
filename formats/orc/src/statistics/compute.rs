//! The statistics of one row group's values, which hold no NULLs. The writer adds their count.

use hformat_core::{literal::power_of_ten, time::Timestamp};
use multiversion::multiversion;

use crate::{
    bloom::decimal_text,
    proto::{
        BinaryStatistics, BucketStatistics, CollectionStatistics, ColumnStatistics, DateStatistics, DecimalStatistics,
        DoubleStatistics, IntegerStatistics, StringStatistics, TimestampStatistics,
    },
};

/// Longer strings are stored as bounds.
const MAX_STRING: usize = 1024;
pub(super) const NANOS_PER_MILLI: i64 = 1_000_000;

/// The least, the greatest and the sum.
#[multiversion(targets("x86_64+avx2"))]
fn survey(values: &[i64]) -> (Option<i64>, Option<i64>, i128) {
    let add =
        |(min, max, sum): (i64, i64, i64), &value: &i64| (min.min(value), max.max(value), sum.wrapping_add(value));
    let (min, max, sum) = values.iter().fold((i64::MAX, i64::MIN, 0), add);
    let small = min.unsigned_abs().max(max.unsigned_abs()).checked_mul(2 * values.len() as u64).is_some();
    let sum = if small { sum.into() } else { values.iter().map(|&value| i128::from(value)).sum() };
    (values.first().and(Some(min)), values.first().and(Some(max)), sum)
}

pub fn booleans(trues: usize) -> ColumnStatistics {
    ColumnStatistics { bucket_statistics: Some(BucketStatistics { count: vec![trues as u64] }), ..Default::default() }
}

pub fn integers(values: &[i64]) -> ColumnStatistics {
    let (minimum, maximum, sum) = survey(values);
    let int_statistics = Some(IntegerStatistics { minimum, maximum, sum: sum.try_into().ok() });
    ColumnStatistics { int_statistics, ..Default::default() }
}

pub fn dates(values: &[i64]) -> ColumnStatistics {
    let (minimum, maximum, _) = survey(values);
    let [minimum, maximum] = [minimum, maximum].map(|day| day.map(|day| day as i32));
    ColumnStatistics { date_statistics: Some(DateStatistics { minimum, maximum }), ..Default::default() }
}

pub fn collections(lengths: &[i64]) -> ColumnStatistics {
    let (min, max, sum) = survey(lengths);
    let [min_children, max_children] = [min, max].map(|length| Some(length.unwrap_or(0) as u64));
    let collection_statistics =
        Some(CollectionStatistics { min_children, max_children, total_children: Some(sum as u64) });
    ColumnStatistics { collection_statistics, ..Default::default() }
}

/// A NaN makes all three NaN, which tells every reader not to skip.
#[multiversion(targets("x86_64+avx2"))]
pub fn doubles(values: &[f64]) -> ColumnStatistics {
    // Flipping the bits of negative numbers orders doubles as integers, and is its own inverse.
    let ordered = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let keys = values.iter().map(|value| ordered(value.to_bits() as i64));
    let (min, max) = keys.fold((i64::MAX, i64::MIN), |(min, max), key| (min.min(key), max.max(key)));
    let (eights, rest) = values.as_chunks::<8>();
    let sums = eights.iter().fold([0.0; 8], |sums, eight| std::array::from_fn(|lane| sums[lane] + eight[lane]));
    let ends = [min, max].map(|key| f64::from_bits(ordered(key) as u64));
    let [minimum, maximum] =
        if ends.iter().any(|end| end.is_nan()) { [f64::NAN; 2] } else { ends }.map(|end| values.first().and(Some(end)));
    let double_statistics = Some(DoubleStatistics { minimum, maximum, sum: Some(sums.iter().chain(rest).sum()) });
    ColumnStatistics { double_statistics, ..Default::default() }
}

pub(super) fn decimal_range(min: Option<i128>, max: Option<i128>, sum: Option<i128>, scale: u8) -> DecimalStatistics {
    let sum = sum.filter(|sum| sum.unsigned_abs() < power_of_ten(38) as u128);
    let [minimum, maximum, sum] = [min, max, sum].map(|value| value.map(|value| decimal_text(value, scale)));
    DecimalStatistics { minimum, maximum, sum }
}

pub fn narrow_decimals(values: &[i64], scale: u8) -> ColumnStatistics {
    let (min, max, sum) = survey(values);
    let decimal_statistics = Some(decimal_range(min.map(i128::from), max.map(i128::from), Some(sum), scale));
    ColumnStatistics { decimal_statistics, ..Default::default() }
}

pub fn wide_decimals(values: &[i128], scale: u8) -> ColumnStatistics {
    let sum = values.iter().try_fold(0_i128, |sum, &value| sum.checked_add(value));
    let decimal_statistics =
        Some(decimal_range(values.iter().copied().min(), values.iter().copied().max(), sum, scale));
    ColumnStatistics { decimal_statistics, ..Default::default() }
}

/// Milliseconds since 1970, rounded down.
pub fn millis(timestamp: Timestamp) -> i64 {
    i64::from(timestamp.day) * 86_400_000 + timestamp.nanos / NANOS_PER_MILLI
}

/// From wall clocks. The fields for the writer's own zone are left out, as Java leaves them.
pub fn timestamps(values: &[Timestamp]) -> ColumnStatistics {
    let (min, max) = (values.iter().min(), values.iter().max());
    let nanos = |end: &Timestamp| (end.nanos % NANOS_PER_MILLI) as i32 + 1;
    let timestamp_statistics = Some(TimestampStatistics {
        minimum_utc: min.copied().map(millis),
        maximum_utc: max.copied().map(millis),
        minimum_nanos: min.map(nanos),
        maximum_nanos: max.map(nanos),
        ..Default::default()
    });
    ColumnStatistics { timestamp_statistics, ..Default::default() }
}

pub fn binaries(total_length: usize) -> ColumnStatistics {
    ColumnStatistics {
        binary_statistics: Some(BinaryStatistics { sum: Some(total_length as i64) }),
        ..Default::default()
    }
}

/// The longest start of a string that is short enough and ends between two characters.
fn lower_bound(value: &[u8]) -> &str {
    value[..MAX_STRING].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// A short string above every one that starts like this.
fn upper_bound(value: &[u8]) -> Vec<u8> {
    let start = lower_bound(value);
    let raised = start
        .char_indices()
        .rev()
        .find_map(|(at, last)| Some(format!("{}{}", &start[..at], (last..=char::MAX).nth(1)?)));
    raised.map_or_else(|| value.to_vec(), String::into_bytes)
}

/// Bounds also stand in `minimum` and `maximum`: before ORC 1.6, Java took their absence to mean that all is NULL.
pub fn strings<'a>(mut values: impl Iterator<Item = &'a [u8]>, total_length: usize) -> ColumnStatistics {
    // Most values differ from both ends in their first bytes.
    let head = |value: &[u8]| value.first_chunk().map(|&head| u64::from_be_bytes(head));
    let mut statistics = StringStatistics { sum: Some(total_length as i64), ..Default::default() };
    if let Some(first) = values.next() {
        let (mut min, mut max, mut inside) = (first, first, 0..0);
        for value in values {
            if !head(value).is_some_and(|head| inside.contains(&head)) && !(min..=max).contains(&value) {
                (min, max) = (min.min(value), max.max(value));
                let padded =
                    |end: &[u8]| u64::from_be_bytes(std::array::from_fn(|at| end.get(at).copied().unwrap_or(0)));
                inside = padded(min).saturating_add(1)..padded(max);
            }
        }
        statistics.lower_bound = (min.len() > MAX_STRING).then(|| lower_bound(min).into());
        statistics.upper_bound = (max.len() > MAX_STRING).then(|| upper_bound(max));
        statistics.minimum = statistics.lower_bound.clone().or_else(|| Some(min.to_vec()));
        statistics.maximum = statistics.upper_bound.clone().or_else(|| Some(max.to_vec()));
    }
    ColumnStatistics { string_statistics: Some(statistics), ..Default::default() }
}
