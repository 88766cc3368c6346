//! Turns the integers and bytes of streams into a column's values.

use std::{ops::RangeInclusive, sync::Arc};

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use hformat_core::{
    Error, HiveType, Result,
    column::TimestampArray,
    plain::Clock,
    time::{Calendar, GREGORIAN_START, NANOS_PER_SECOND, Timestamp, Zone},
};
use multiversion::multiversion;

use super::{Input, stripe::StripeData};
use crate::{rle::IntegerReader, timestamp};

/// Some rows of a column, and which of them have a value in its streams.
#[derive(Clone, Debug)]
pub struct Rows {
    pub len: usize,
    pub values: usize,
    pub present: Option<NullBuffer>,
}

impl Rows {
    pub fn all(len: usize) -> Self {
        Self { len, values: len, present: None }
    }

    pub fn where_set(bits: BooleanBuffer) -> Self {
        let present = NullBuffer::new(bits);
        let (len, nulls) = (present.len(), present.null_count());
        Self { len, values: len - nulls, present: (nulls > 0).then_some(present) }
    }

    /// Puts each value in its row, and zero in the others.
    pub fn spread<T: Copy + Default>(&self, values: Vec<T>) -> Vec<T> {
        let Some(present) = &self.present else { return values };
        let mut spread = vec![T::default(); self.len];
        present.valid_indices().zip(values).for_each(|(row, value)| spread[row] = value);
        spread
    }

    pub fn spread_bits(&self, bits: BooleanBuffer) -> BooleanBuffer {
        let Some(present) = &self.present else { return bits };
        let mut spread = BooleanBufferBuilder::new(self.len);
        spread.append_buffer(present.inner());
        if bits.count_set_bits() < bits.len() {
            present.valid_indices().zip(&bits).filter(|(_, bit)| !bit).for_each(|(row, _)| spread.set_bit(row, false));
        }
        spread.finish()
    }
}

/// Room for a count that a file gave. Past a point, memory is taken only as the values really arrive.
pub fn with_room<T>(count: usize) -> Vec<T> {
    const MOST_BYTES: usize = 16 << 20;
    Vec::with_capacity(count.min(MOST_BYTES / size_of::<T>()))
}

pub fn longs(stream: &mut IntegerReader, rows: &Rows) -> Result<Vec<i64>> {
    let mut values = with_room(rows.values);
    stream.read(rows.values, |block| values.extend_from_slice(block))?;
    Ok(values)
}

/// The ends are less than 2^63 apart.
#[multiversion(targets("x86_64+avx2"))]
pub fn all_within(values: &[i64], low: i64, high: i64) -> bool {
    // Counted from `low`, a value that is outside has its top bit set, or is past a span that has not.
    let span = high.wrapping_sub(low);
    let outside = |value: i64| value.wrapping_sub(low) | span.wrapping_sub(value.wrapping_sub(low));
    values.iter().fold(0, |any, &value| any | outside(value)) >= 0
}

#[multiversion(targets("x86_64+avx2"))]
fn extend_narrowed<T, F: Fn(i64) -> T>(values: &mut Vec<T>, block: &[i64], narrow: &F) {
    values.extend(block.iter().map(|&value| narrow(value)));
}

pub fn narrowed<T>(
    stream: &mut IntegerReader,
    rows: &Rows,
    range: RangeInclusive<i64>,
    narrow: impl Fn(i64) -> T,
) -> Result<Vec<T>> {
    let (mut values, mut sound) = (with_room(rows.values), true);
    stream.read(rows.values, |block| {
        sound &= all_within(block, *range.start(), *range.end());
        extend_narrowed(&mut values, block, &narrow);
    })?;
    let cause = || format!("a stored number is outside {} to {}", range.start(), range.end());
    if sound { Ok(values) } else { Err(Error::corrupt(cause())) }
}

pub fn ints(stream: &mut IntegerReader, rows: &Rows) -> Result<Vec<i32>> {
    narrowed(stream, rows, i32::MIN.into()..=i32::MAX.into(), |value| value as i32)
}

pub fn to_proleptic(days: &mut [i32]) {
    if days.iter().fold(false, |any, &day| any | (day < GREGORIAN_START)) {
        days.iter_mut().for_each(|day| *day = Calendar::Hybrid.to_proleptic(*day));
    }
}

pub fn floats<T, const SIZE: usize>(
    input: &mut Input,
    rows: &Rows,
    from_bytes: impl Fn([u8; SIZE]) -> T,
) -> Result<Vec<T>> {
    let mut values = with_room(rows.values);
    while values.len() < rows.values {
        let count = (input.at_hand().len() / SIZE).clamp(1, rows.values - values.len());
        values
            .extend(input.take_padded(count * SIZE, 0)?.as_chunks().0[..count].iter().map(|&bytes| from_bytes(bytes)));
    }
    Ok(values)
}

/// How one stripe's stored seconds become wall clocks.
pub struct TimestampBase {
    epoch: i64,
    clock: Clock,
}

impl TimestampBase {
    pub fn of(data: &StripeData, ty: &HiveType) -> Result<Self> {
        let (file, recorded) = (&data.file, data.stripe.footer.writer_timezone());
        let zone = match ty {
            HiveType::TimestampLocalTz(_) => Zone::utc(),
            _ if recorded.is_empty() => file.options.unrecorded_zone("timestamps from early ORC writers")?,
            _ => recorded
                .parse()
                .or_else(|_| file.options.unrecorded_zone(&format!("timestamps of the unknown zone {recorded:?}")))?,
        };
        let rules = file.trust.identity.zone_rules();
        Ok(Self { epoch: timestamp::epoch(&zone), clock: Clock::new(file.trust.calendar).in_zone(zone, rules) })
    }

    pub fn read(&self, seconds: &mut IntegerReader, nanos: &mut IntegerReader, rows: Rows) -> Result<ArrayRef> {
        let (seconds, nanos) = (longs(seconds, &rows)?, longs(nanos, &rows)?);
        let mut sound = true;
        let read = |(&seconds, &nanos): (&i64, &i64)| {
            let nanos = timestamp::decode_nanos(nanos);
            let seconds = seconds.saturating_add(self.epoch);
            let stored =
                Timestamp::from_seconds(seconds.saturating_sub(timestamp::is_shifted(seconds, nanos).into()), nanos);
            sound &= stored.is_some() & (nanos.unsigned_abs() < NANOS_PER_SECOND as u64);
            self.clock.read(stored.unwrap_or_default()).into()
        };
        let values = seconds.iter().zip(&nanos).map(read).collect();
        if !sound {
            return Err(Error::corrupt("a stored timestamp is out of range"));
        }
        Ok(Arc::new(TimestampArray::new(rows.spread(values).into(), rows.present)))
    }
}
