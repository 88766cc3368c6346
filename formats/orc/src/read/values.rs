//! Turns the integers and bytes of streams into a column's values.

use std::{iter, ops::RangeInclusive, sync::Arc};

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use hformat_core::{
    Error, Gate, HiveType, Result,
    column::{self, MAX_DECIMAL64_PRECISION, TimestampArray},
    literal::{Rescaled, power_of_ten, rescale},
    plain::Clock,
    time::{Calendar, GREGORIAN_START, NANOS_PER_SECOND, Timestamp, Zone},
};
use multiversion::multiversion;

use super::{Input, stripe::StripeData};
use crate::{
    rle::{IntegerReader, varint},
    timestamp,
};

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
fn all_within(values: &[i64], low: i64, high: i64) -> bool {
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

/// A decimal's digits: in 64 bits until one needs more.
enum Digits {
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
}

fn digits(input: &mut Input, count: usize) -> Result<Digits> {
    // Room is cleared a little ahead of the values, so that it is still in cache when they come.
    const STEP: usize = 2048;
    let (mut narrow, mut filled) = (with_room(count), 0);
    while filled < count {
        narrow.resize(count.min(filled + STEP), 0);
        let (bytes, values) = varint::read_short(input.at_hand(), &mut narrow[filled..]);
        input.consume(bytes, |_| ())?;
        filled += values;
        for _ in 0..(narrow.len() - filled).min(16) {
            let value = varint::read_signed(input)?;
            let Ok(value) = value.try_into() else {
                let so_far = narrow[..filled].iter().map(|&value| Ok(value.into())).chain([Ok(value)]);
                let rest = (filled + 1..count).map(|_| varint::read_signed(input));
                return so_far.chain(rest).collect::<Result<_>>().map(Digits::Wide);
            };
            narrow[filled] = value;
            filled += 1;
        }
    }
    Ok(Digits::Narrow(narrow))
}

/// Every value has a scale of its own, and Hive's writer drops trailing zeros.
pub fn decimals(
    input: &mut Input,
    scales: &mut IntegerReader,
    rows: Rows,
    (precision, scale): (u8, u8),
    gate: &mut Gate<'_>,
) -> Result<ArrayRef> {
    let (mut digits, largest) = (digits(input, rows.values)?, power_of_ten(precision.min(MAX_DECIMAL64_PRECISION)) - 1);
    // Values are brought to the column's scale until one cannot be. The scales from there on are kept.
    let (mut scaled, mut other_scales, mut fit) = (0, Vec::new(), true);
    scales.read(rows.values, |mut block| {
        if let (Digits::Narrow(values), true) = (&mut digits, other_scales.is_empty()) {
            let values = &mut values[scaled..][..block.len()];
            let count = scale_up(values, block, scale);
            fit &= all_within(values, -largest as i64, largest as i64);
            (scaled, block) = (scaled + count, &block[count..]);
        }
        other_scales.extend_from_slice(block);
    })?;
    let wide = match digits {
        Digits::Narrow(values) if other_scales.is_empty() && fit => {
            let values = rows.spread(values);
            return Ok(match precision {
                ..=MAX_DECIMAL64_PRECISION => column::decimal64(values.into(), rows.present, precision, scale),
                _ => column::decimal(values.into_iter().map(i128::from).collect(), rows.present, precision, scale),
            });
        }
        Digits::Narrow(values) => values.into_iter().map(i128::from).collect(),
        Digits::Wide(values) => values,
    };
    let stored_scales = iter::repeat_n(scale.into(), scaled).chain(other_scales).collect();
    let (mut values, mut present) = (rows.spread(wide), BooleanBufferBuilder::new(rows.len));
    for (row, (value, from)) in values.iter_mut().zip(rows.spread(stored_scales)).enumerate() {
        let rescaled = rescale(*value, from, precision, scale);
        if !matches!(rescaled, Rescaled::Exact(_)) {
            let fate = if rescaled == Rescaled::Overflow {
                "had too many digits and became NULL"
            } else {
                "were rounded to their scale"
            };
            let cause = || format!("{value}E{} does not fit decimal({precision},{scale})", from.saturating_neg());
            gate.admit(row, fate, || (cause(), "declare a wider decimal with --ddl".to_owned()))?;
        }
        present.append(rescaled != Rescaled::Overflow);
        *value = if let Rescaled::Exact(fitted) | Rescaled::Rounded(fitted) = rescaled { fitted } else { 0 };
    }
    let present = NullBuffer::union(rows.present.as_ref(), Some(&present.finish().into()));
    Ok(column::decimal(values.into(), present.filter(|it| it.null_count() > 0), precision, scale))
}

/// Adds trailing zeros to bring values to `scale`, up to the first that would lose digits or overflow. It gives their number.
fn scale_up(values: &mut [i64], scales: &[i64], scale: u8) -> usize {
    if all_within(scales, scale.into(), scale.into()) {
        return values.len();
    }
    let factors: [i64; 19] = std::array::from_fn(|power| power_of_ten(power as u8) as i64);
    for (index, (value, &from)) in values.iter_mut().zip(scales).enumerate() {
        let factor = usize::try_from(i64::from(scale).wrapping_sub(from)).ok().and_then(|shift| factors.get(shift));
        let Some(product) = factor.and_then(|&factor| value.checked_mul(factor)) else { return index };
        *value = product;
    }
    values.len()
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

#[cfg(test)]
mod tests {
    use hformat_core::{BadValues, ReadOptions};

    use super::*;
    use crate::rle::{Packing, Sign, Version, encode_integers};

    #[test]
    fn a_decimal_of_any_stored_scale_takes_the_columns_wherever_it_is() {
        // The stored digits and scale, the column's precision, and the digits at scale 2.
        let cases = [
            (-7, 0, 9, Some(-700)),
            (7, -3, 9, Some(700_000)),
            (1250, 3, 9, Some(125)),
            (1255, 3, 9, Some(126)),
            (10_000_000, 0, 9, None),
            (1, i64::MIN, 9, None),
            (1 << 62, 0, 18, None),
            (1 << 62, 0, 38, Some(100 << 62)),
            (1 << 70, 1, 38, Some(10 << 70)),
        ];
        let options = ReadOptions { bad_values: BadValues::Hive, ..ReadOptions::default() };
        for ((digits, from, precision, wanted), row) in
            cases.into_iter().flat_map(|it| [0, 1500, 4999].map(|row| (it, row)))
        {
            let mut stored = Vec::from_iter((0..5000).map(|at| (i128::from(at % 90), at % 3)));
            let mut expected = Vec::from_iter(stored.iter().map(|&(it, from)| Some(it * power_of_ten(2 - from as u8))));
            (stored[row], expected[row]) = ((digits, from), wanted);
            let (mut data, mut scales) = (Vec::new(), Vec::new());
            stored.iter().for_each(|&(digits, _)| varint::write_signed(digits, &mut data));
            encode_integers(&Vec::from_iter(stored.iter().map(|it| it.1)), Sign::Signed, Packing::Aligned, &mut scales);
            let mut scales =
                IntegerReader::new(Input::of(&scales), Default::default(), Version::V2, Sign::Signed).unwrap();
            let gate = &mut options.bad_values("d");
            let array = decimals(&mut Input::of(&data), &mut scales, Rows::all(5000), (precision, 2), gate).unwrap();
            let found = column::unscaled(&array)
                .into_iter()
                .enumerate()
                .map(|(row, &it)| array.is_valid(row).then_some(it))
                .collect::<Vec<_>>();
            assert!(found == expected, "{digits} at scale {from} in row {row} gave {:?}", found[row]);
        }
    }
}
