//! Day counts and calendar dates.
//!
//! Older Java code counts days in a calendar that is Julian before 1582-10-15. Converting keeps the date as it
//! is written (year, month and day), not the count.

/// 1582-10-15. From this day on, both calendars count alike.
pub const GREGORIAN_START: i32 = -141_427;

/// Days from 0000-03-01 to 1970-01-01. Years that start in March end with their leap day.
const MARCH_EPOCH: i64 = 719_468;
/// The same for 0000-03-01 of the Julian calendar.
const JULIAN_MARCH_EPOCH: i64 = 719_470;
const DAYS_PER_400_YEARS: i64 = 146_097;

/// How a file counts days before 1582-10-15.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    /// Gregorian all the way back: Hive 3.1 and later, Spark 3, Arrow, and hformat itself.
    Proleptic,
    /// Julian before 1582-10-15: `java.util.GregorianCalendar`, Hive 2 and Spark 2.
    Hybrid,
}

impl Calendar {
    /// A stored day count as a date. A Julian leap day that the Gregorian calendar lacks becomes March 1.
    #[inline]
    pub fn to_proleptic(self, stored: i32) -> i32 {
        if self == Self::Proleptic || stored >= GREGORIAN_START {
            return stored;
        }
        let quarters = 4 * (i64::from(stored) + JULIAN_MARCH_EPOCH) + 3;
        let (year, month, day) = from_march(quarters.div_euclid(1461), quarters.rem_euclid(1461) / 4);
        days_from_civil(year, month, day)
    }

    /// A date as this calendar counts it, or `None` for 1582-10-05 to 14, which the hybrid calendar skips.
    #[inline]
    pub fn count_of(self, date: i32) -> Option<i32> {
        if self == Self::Proleptic || date >= GREGORIAN_START {
            return Some(date);
        }
        let (year, month, day) = civil_from_days(date);
        let (year, day_of_year) = to_march(year, month, day);
        let count = year * 365 + year.div_euclid(4) + day_of_year - JULIAN_MARCH_EPOCH;
        count.try_into().ok().filter(|&count| count < GREGORIAN_START)
    }
}

#[inline]
fn to_march(year: i32, month: u32, day: u32) -> (i64, i64) {
    let months_since_march = (month + 9) % 12;
    (i64::from(year) - i64::from(month <= 2), i64::from((153 * months_since_march + 2) / 5) + i64::from(day) - 1)
}

#[inline]
fn from_march(year: i64, day_of_year: i64) -> (i32, u32, u32) {
    let day_of_year = day_of_year as u32;
    let months_since_march = (5 * day_of_year + 2) / 153;
    let month = (months_since_march + 2) % 12 + 1;
    ((year + i64::from(month <= 2)) as i32, month, day_of_year - (153 * months_since_march + 2) / 5 + 1)
}

/// The date of a year, a month (1 to 12) and a day. A day past the month's end rolls over.
#[inline]
pub fn days_from_civil(year: i32, month: u32, day: u32) -> i32 {
    let (year, day_of_year) = to_march(year, month, day);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (year * 365 + leap_days + day_of_year - MARCH_EPOCH).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// The year, month and day of a date. Year 0 precedes year 1.
#[inline]
pub fn civil_from_days(date: i32) -> (i32, u32, u32) {
    let quarters = 4 * (i64::from(date) + MARCH_EPOCH) + 3;
    let century = quarters.div_euclid(DAYS_PER_400_YEARS);
    let quarters = quarters.rem_euclid(DAYS_PER_400_YEARS) as u32 | 3;
    from_march(century * 100 + i64::from(quarters / 1461), (quarters % 1461 / 4).into())
}

/// The length of a month (1 to 12) in the Gregorian calendar.
#[inline]
pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn day_counts_agree_with_jiff() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for days in (-1_000_000..2_932_000).step_by(37) {
            let date = epoch.checked_add(jiff::Span::new().days(days)).unwrap();
            let parts = (date.year().into(), date.month() as u32, date.day() as u32);
            assert_eq!(civil_from_days(days), parts);
            assert_eq!(days_from_civil(parts.0, parts.1, parts.2), days);
            assert_eq!(days_in_month(parts.0, parts.1), date.days_in_month() as u32);
        }
    }

    #[test]
    fn the_hybrid_calendar_keeps_the_written_date() {
        for (stored, (year, month, day)) in
            [(-719_164, (1, 1, 1)), (-141_428, (1582, 10, 4)), (-141_427, (1582, 10, 15))]
        {
            let date = days_from_civil(year, month, day);
            assert_eq!(Calendar::Hybrid.to_proleptic(stored), date);
            assert_eq!(Calendar::Hybrid.count_of(date), Some(stored));
        }
        assert_eq!(Calendar::Hybrid.count_of(days_from_civil(1582, 10, 5)), None);
        assert_eq!(Calendar::Hybrid.count_of(days_from_civil(1582, 10, 14)), None);
    }
}
