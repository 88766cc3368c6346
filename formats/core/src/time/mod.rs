//! Dates, timestamps, calendars and zones. A date is a count of days since 1970-01-01, proleptic Gregorian.

mod calendar;
mod zone;

use arrow_buffer::IntervalMonthDayNano;
pub use calendar::{Calendar, GREGORIAN_START, civil_from_days, days_from_civil, days_in_month};
pub use zone::{Zone, ZoneRules};

use crate::TimeUnit;

/// Nanoseconds in a second.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Seconds in a day.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// Nanoseconds in a day.
pub const NANOS_PER_DAY: i64 = NANOS_PER_SECOND * SECONDS_PER_DAY;

/// How many nanoseconds one `unit` is.
#[inline]
pub const fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// A timestamp of Hive's full range and precision, which no 64-bit unit has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    /// The date.
    pub day: i32,
    /// Nanoseconds since midnight, in `0..NANOS_PER_DAY`.
    pub nanos: i64,
}

impl Timestamp {
    /// From a day and any count of nanoseconds after (or before) its midnight. `None` if the day overflows.
    #[inline]
    pub fn new(day: i64, nanos: i64) -> Option<Self> {
        let day = day.checked_add(nanos.div_euclid(NANOS_PER_DAY))?.try_into().ok()?;
        Some(Self { day, nanos: nanos.rem_euclid(NANOS_PER_DAY) })
    }

    /// From seconds since 1970 and nanoseconds after that second.
    #[inline]
    pub fn from_seconds(seconds: i64, nanos: i64) -> Option<Self> {
        let since_midnight = (seconds.rem_euclid(SECONDS_PER_DAY) * NANOS_PER_SECOND).checked_add(nanos)?;
        Self::new(seconds.div_euclid(SECONDS_PER_DAY), since_midnight)
    }

    /// From a count of units since 1970.
    #[inline]
    pub fn from_unit(count: i64, unit: TimeUnit) -> Option<Self> {
        let per_day = NANOS_PER_DAY / nanos_in(unit);
        Some(Self {
            day: count.div_euclid(per_day).try_into().ok()?,
            nanos: count.rem_euclid(per_day) * nanos_in(unit),
        })
    }

    /// Units since 1970, rounded down, or `None` past 64 bits.
    #[inline]
    pub fn floor_to(self, unit: TimeUnit) -> Option<i64> {
        let midnight = i128::from(self.day) * i128::from(NANOS_PER_DAY / nanos_in(unit));
        (midnight + i128::from(self.nanos / nanos_in(unit))).try_into().ok()
    }

    /// Whether [`Self::floor_to`] drops no digits.
    #[inline]
    pub fn is_whole(self, unit: TimeUnit) -> bool {
        self.nanos % nanos_in(unit) == 0
    }

    /// Seconds since 1970, rounded down.
    #[inline]
    pub fn seconds(self) -> i64 {
        i64::from(self.day) * SECONDS_PER_DAY + self.nanos / NANOS_PER_SECOND
    }

    /// Nanoseconds after [`Self::seconds`].
    #[inline]
    pub fn subsecond(self) -> u32 {
        (self.nanos % NANOS_PER_SECOND) as u32
    }

    /// The same time of day, this many seconds later. The day saturates.
    #[inline]
    pub fn shifted(self, seconds: i32) -> Self {
        Self::new(self.day.into(), self.nanos + i64::from(seconds) * NANOS_PER_SECOND).unwrap_or(self)
    }
}

impl From<IntervalMonthDayNano> for Timestamp {
    #[inline]
    fn from(stored: IntervalMonthDayNano) -> Self {
        Self { day: stored.days, nanos: stored.nanoseconds }
    }
}

impl From<Timestamp> for IntervalMonthDayNano {
    #[inline]
    fn from(timestamp: Timestamp) -> Self {
        Self::new(0, timestamp.day, timestamp.nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_round_down_before_1970_and_reach_both_ends_of_64_bits() {
        let just_before = Timestamp::from_seconds(-1, 999_999_999).unwrap();
        assert_eq!(just_before, Timestamp { day: -1, nanos: NANOS_PER_DAY - 1 });
        assert_eq!(just_before.floor_to(TimeUnit::Millisecond), Some(-1));
        assert_eq!((just_before.seconds(), just_before.subsecond()), (-1, 999_999_999));
        for count in [i64::MIN, i64::MAX] {
            let timestamp = Timestamp::from_unit(count, TimeUnit::Nanosecond).unwrap();
            assert_eq!(timestamp.floor_to(TimeUnit::Nanosecond), Some(count));
        }
        assert_eq!(Timestamp { day: days_from_civil(9999, 12, 31), nanos: 0 }.floor_to(TimeUnit::Nanosecond), None);
    }
}
