//! Dates, timestamps and decimals as Arrow, Parquet and Avro all store them: counts since 1970, and unscaled digits.

use std::{fmt::Display, sync::Arc};

use arrow_array::{
    Array, ArrayRef,
    cast::AsArray,
    types::{Date32Type, IntervalMonthDayNanoType},
};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::{
    Error, Gate, Result, TimeUnit, TimestampStorage, WriteOptions,
    column::TimestampArray,
    literal::{power_of_ten, write_date, write_timestamp},
    time::{Calendar, GREGORIAN_START, Timestamp, Zone, ZoneRules},
};

/// The unit to store a timestamp column in: the one asked for, else its source's, else microseconds.
pub fn timestamp_unit(declared: Option<TimeUnit>, options: &WriteOptions) -> Result<TimeUnit> {
    match options.timestamps {
        Some(TimestampStorage::Unit(unit)) => Ok(unit),
        Some(TimestampStorage::Int96 | TimestampStorage::Exact) => {
            Err(Error::usage("only Parquet has INT96 timestamps", "use --timestamps millis, micros or nanos"))
        }
        None => Ok(declared.unwrap_or(TimeUnit::Microsecond)),
    }
}

/// How a file's dates and wall clocks differ from the ones that it stores. By default, they do not.
#[derive(Clone, Debug)]
pub struct Clock {
    /// The zone whose wall clocks are stored as instants.
    zone: Option<(Zone, ZoneRules)>,
    calendar: Calendar,
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(Calendar::Proleptic)
    }
}

fn shown(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    write(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Runs `$body` with `$unit` as a constant, so that its divisions become multiplications.
macro_rules! for_unit {
    ($unit:ident, $body:expr) => {
        for_unit!($unit, $body, Second, Millisecond, Microsecond, Nanosecond)
    };
    ($unit:ident, $body:expr, $($name:ident),+) => {
        match $unit {
            $(TimeUnit::$name => {
                #[allow(non_upper_case_globals)]
                const $unit: TimeUnit = TimeUnit::$name;
                $body
            })+
        }
    };
}

impl Clock {
    /// Days are counted in `calendar`, and times are stored as they are.
    pub fn new(calendar: Calendar) -> Self {
        Self { zone: None, calendar }
    }

    /// Wall clocks are stored as the instants at which `zone` shows them.
    pub fn in_zone(self, zone: Zone, rules: ZoneRules) -> Self {
        Self { zone: (!zone.is_utc()).then_some((zone, rules)), ..self }
    }

    /// The date that a stored day count means.
    #[inline]
    pub fn read_date(&self, stored: i32) -> i32 {
        self.calendar.to_proleptic(stored)
    }

    /// The timestamp that a stored one means.
    #[inline]
    pub fn read(&self, stored: Timestamp) -> Timestamp {
        let wall = self.zone.as_ref().map_or(stored, |(zone, rules)| zone.to_wall_clock(stored, *rules));
        Timestamp { day: self.read_date(wall.day), ..wall }
    }

    /// A timestamp column from stored counts of `unit`. Counts millions of years away are bad values.
    pub fn read_counts(
        &self,
        counts: &[i64],
        nulls: Option<NullBuffer>,
        unit: TimeUnit,
        gate: &mut Gate<'_>,
    ) -> Result<ArrayRef> {
        for_unit!(unit, {
            let nulls = keep_valid(counts, nulls, "timestamp", gate, |it| Timestamp::from_unit(it, unit).is_some())?;
            let values = counts.iter().map(|&it| self.read(Timestamp::from_unit(it, unit).unwrap_or_default()).into());
            Ok(Arc::new(TimestampArray::new(values.collect(), nulls)))
        })
    }

    #[inline]
    fn store_date(&self, date: i32, row: usize, gate: &mut Gate<'_>) -> Result<i32> {
        self.calendar.count_of(date).map(Ok).unwrap_or_else(|| {
            let cause = || format!("Hive's older calendar has no {}", shown(|out| write_date(out, date)));
            gate.admit(row, "fell on 1582-10-05 to 14 and moved to October 15", || {
                (cause(), "use --profile modern".into())
            })?;
            Ok(GREGORIAN_START)
        })
    }

    /// The day count to store for each slot of a date column.
    pub fn store_dates(&self, array: &dyn Array, gate: &mut Gate<'_>) -> Result<Vec<i32>> {
        let mut days = array.as_primitive::<Date32Type>().values().to_vec();
        if self.calendar == Calendar::Hybrid {
            for (row, day) in
                days.iter_mut().enumerate().filter(|(row, day)| **day < GREGORIAN_START && array.is_valid(*row))
            {
                *day = self.store_date(*day, row, gate)?;
            }
        }
        Ok(days)
    }

    #[inline]
    fn store(&self, value: Timestamp, row: usize, gate: &mut Gate<'_>) -> Result<Timestamp> {
        let wall = Timestamp { day: self.store_date(value.day, row, gate)?, ..value };
        let Some((zone, rules)) = &self.zone else { return Ok(wall) };
        zone.to_instant(wall, *rules).map(Ok).unwrap_or_else(|| {
            let cause = || format!("clocks in {zone} skip {}", shown(|out| write_timestamp(out, value)));
            gate.admit(row, "were skipped by the zone's clocks and moved forward", || {
                (cause(), "use --out-timezone UTC".into())
            })?;
            Ok(zone.to_instant_lenient(wall, *rules))
        })
    }

    /// What `form` makes of the timestamp to store, for each slot of a timestamp column. It also gets the row.
    #[inline]
    pub fn store_timestamps<T: Clone + Default>(
        &self,
        array: &dyn Array,
        gate: &mut Gate<'_>,
        form: impl Fn(Timestamp, usize, &mut Gate<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let array = array.as_primitive::<IntervalMonthDayNanoType>();
        let mut stored = vec![T::default(); array.len()];
        for (row, (slot, &value)) in stored.iter_mut().zip(array.values()).enumerate() {
            if array.is_valid(row) {
                *slot = form(self.store(value.into(), row, gate)?, row, gate)?;
            }
        }
        Ok(stored)
    }

    /// The count of `unit` to store for each slot of a timestamp column. Dropping digits is a loss.
    pub fn store_counts(&self, array: &dyn Array, unit: TimeUnit, gate: &mut Gate<'_>) -> Result<Vec<i64>> {
        for_unit!(
            unit,
            self.store_timestamps(array, gate, |value, row, gate| match value.floor_to(unit) {
                Some(count) if value.is_whole(unit) => Ok(count),
                _ => nearest_count(value, unit, row, gate),
            })
        )
    }
}

#[cold]
fn nearest_count(value: Timestamp, unit: TimeUnit, row: usize, gate: &mut Gate<'_>) -> Result<i64> {
    let count = value.floor_to(unit);
    let problem = || {
        let cause = format!("{} does not fit in 64-bit {unit:?}s", shown(|out| write_timestamp(out, value)));
        let holds = |(_, unit): &(&str, TimeUnit)| value.is_whole(*unit) && value.floor_to(*unit).is_some();
        let remedy = match [("micros", TimeUnit::Microsecond), ("nanos", TimeUnit::Nanosecond)].into_iter().find(holds)
        {
            Some((name, _)) => format!("use --timestamps {name}, or for Parquet int96, which holds every timestamp"),
            None => "write Parquet with --timestamps int96, which holds every timestamp".to_owned(),
        };
        (cause.to_lowercase(), remedy)
    };
    match count {
        Some(_) => gate.admit(row, "lost digits finer than the timestamps' unit", problem)?,
        None => gate.admit(row, "were out of the timestamps' range and became its nearest end", problem)?,
    }
    Ok(count.unwrap_or(if value.day < 0 { i64::MIN } else { i64::MAX }))
}

/// Adds to `nulls` the stored values that are not valid as `ty`, which are bad values.
#[inline]
pub fn keep_valid<T: Copy + Display>(
    values: &[T],
    nulls: Option<NullBuffer>,
    ty: impl Display,
    gate: &mut Gate<'_>,
    is_valid: impl Fn(T) -> bool,
) -> Result<Option<NullBuffer>> {
    if values.iter().fold(true, |all, &value| all & is_valid(value)) {
        return Ok(nulls);
    }
    let valid = BooleanBuffer::collect_bool(values.len(), |row| is_valid(values[row]));
    for row in (!&valid).set_indices().filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
        let problem = || (format!("the stored value {} is no {ty}", values[row]), "correct the data".to_owned());
        gate.admit(row, "did not fit their type and became NULL", problem)?;
    }
    Ok(NullBuffer::union(nulls.as_ref(), Some(&valid.into())))
}

/// Adds to `nulls` the unscaled decimals that have more than `precision` digits, which are bad values.
pub fn within_precision<T: Copy + Display + PartialOrd + TryFrom<i128>>(
    values: &[T],
    nulls: Option<NullBuffer>,
    precision: u8,
    gate: &mut Gate<'_>,
) -> Result<Option<NullBuffer>> {
    let (Ok(low), Ok(high)) = (T::try_from(-power_of_ten(precision)), T::try_from(power_of_ten(precision))) else {
        return Ok(nulls);
    };
    keep_valid(values, nulls, format_args!("decimal of {precision} digits"), gate, |it| (low < it) & (it < high))
}

/// An unscaled decimal from big-endian two's complement. Past 128 bits it is `i128::MAX`, which no precision holds.
#[inline]
pub fn big_endian_decimal(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |&first| first as i8 >> 7);
    if bytes.len() <= 8 {
        return bytes.iter().fold(i64::from(sign), |sum, &byte| sum << 8 | i64::from(byte)).into();
    }
    let (extension, digits) = bytes.split_at(bytes.len().saturating_sub(16));
    let value = digits.iter().fold(i128::from(sign), |sum, &byte| sum << 8 | i128::from(byte));
    if extension.iter().all(|&byte| byte == sign as u8) && (value < 0) == (sign < 0) { value } else { i128::MAX }
}

/// The fewest bytes that hold an unscaled decimal in two's complement.
#[inline]
pub fn decimal_bytes(value: i128) -> usize {
    (128 - (value ^ (value >> 127)).leading_zeros() as usize) / 8 + 1
}

/// The calendar of a file whose metadata (`get`) says that Spark wrote it: hybrid before the version `proleptic_from`,
/// and since then only if the file has `legacy_key`.
pub fn spark_calendar<'a>(
    get: impl Fn(&str) -> Option<&'a str>,
    legacy_key: &str,
    proleptic_from: (u32, u32),
) -> Option<Calendar> {
    let mut version = get("org.apache.spark.version")?.split('.').map(|part| part.parse().unwrap_or(0));
    let is_old = (version.next()?, version.next()?) < proleptic_from;
    Some(if is_old || get(legacy_key).is_some() { Calendar::Hybrid } else { Calendar::Proleptic })
}
