//! Time zones, from a bundled database: the machine's own never matters.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use super::{SECONDS_PER_DAY, Timestamp};
use crate::{Error, Result};

static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// `java.time.ZoneId.SHORT_IDS`.
const SHORT_IDS: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// 1900-01-01 00:00 UTC.
const LEGACY_START: i64 = -2_208_988_800;
/// Mid-January and mid-July of 2037: one of them is in standard time.
const LATE_SEASONS: [i64; 2] = [2_115_590_400, 2_131_228_800];

/// Which history of a zone's offsets a writer used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneRules {
    /// The whole database, as `java.time` and C++ read it.
    Iana,
    /// `java.util.TimeZone`, which uses today's standard offset for everything before 1900.
    JavaLegacy,
}

/// A time zone. It parses from an IANA name or alias, a Java short id, or an offset such as `GMT+08:00`.
#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    offsets: TimeZone,
    standard_offset: i32,
}

impl Zone {
    /// UTC.
    pub fn utc() -> Self {
        Self { name: "UTC".into(), offsets: TimeZone::UTC, standard_offset: 0 }
    }

    /// A name that Java reads as this zone.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether wall clocks and instants are always the same here.
    pub fn is_utc(&self) -> bool {
        self.offsets.to_fixed_offset().is_ok_and(|offset| offset.seconds() == 0)
    }

    /// Seconds that the wall clock is ahead of UTC, at an instant given in seconds since 1970.
    pub fn offset_at(&self, seconds: i64, rules: ZoneRules) -> i32 {
        if rules == ZoneRules::JavaLegacy && seconds < LEGACY_START {
            return self.standard_offset;
        }
        offset_at(&self.offsets, seconds)
    }

    /// What clocks here show at an instant.
    pub fn to_wall_clock(&self, instant: Timestamp, rules: ZoneRules) -> Timestamp {
        instant.shifted(self.offset_at(instant.seconds(), rules))
    }

    /// An instant at which clocks here show `wall`, or `None` if they skip it. Of two, each Java API has its choice.
    pub fn to_instant(&self, wall: Timestamp, rules: ZoneRules) -> Option<Timestamp> {
        let seconds = wall.seconds();
        let mut nearby = [-SECONDS_PER_DAY, 0, SECONDS_PER_DAY];
        if rules == ZoneRules::JavaLegacy {
            nearby.reverse();
        }
        let mut offsets = nearby.into_iter().map(|step| self.offset_at(seconds + step, rules));
        let offset = offsets.find(|&offset| self.offset_at(seconds - i64::from(offset), rules) == offset)?;
        Some(wall.shifted(-offset))
    }

    /// Like [`Self::to_instant`], but a skipped wall clock moves forward by the length of the gap, as in Java.
    pub fn to_instant_lenient(&self, wall: Timestamp, rules: ZoneRules) -> Timestamp {
        let before_gap = || wall.shifted(-self.offset_at(wall.seconds() - SECONDS_PER_DAY, rules));
        self.to_instant(wall, rules).unwrap_or_else(before_gap)
    }
}

fn offset_at(zone: &TimeZone, seconds: i64) -> i32 {
    let nearest_end = if seconds < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    zone.to_offset(jiff::Timestamp::from_second(seconds).unwrap_or(nearest_end)).seconds()
}

/// `GMT+8`, `UTC-0330` or `+05:30`, as seconds east of Greenwich.
fn fixed_offset(name: &str) -> Option<i32> {
    let signed = ["GMT", "UTC", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let (sign, digits) =
        signed.strip_prefix('+').map(|rest| (1, rest)).or(signed.strip_prefix('-').map(|rest| (-1, rest)))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (hours < 24 && minutes < 60).then(|| sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60))
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let name = SHORT_IDS.iter().find(|(short, _)| *short == given).map_or(given, |(_, name)| name);
        if ["UTC", "GMT", "Z", "Etc/UTC"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
            return Ok(Self::utc());
        }
        if let Some(offset) = fixed_offset(name).and_then(|seconds| Offset::from_seconds(seconds).ok()) {
            let (sign, minutes) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
            let name = format!("GMT{sign}{:02}:{:02}", minutes / 60, minutes % 60).into();
            return Ok(Self { name, offsets: TimeZone::fixed(offset), standard_offset: offset.seconds() });
        }
        let offsets = DATABASE.get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            Error::usage(format!("unknown time zone `{given}`"), "use a name such as UTC, Europe/Berlin or GMT+08:00")
        })?;
        let standard_offset = offset_at(&offsets, LATE_SEASONS[0]).min(offset_at(&offsets, LATE_SEASONS[1]));
        Ok(Self { name: offsets.iana_name().unwrap_or(name).into(), offsets, standard_offset })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::parse_timestamp;

    fn at(text: &str) -> Timestamp {
        parse_timestamp(text.as_bytes()).unwrap()
    }

    #[test]
    fn aliases_short_ids_and_offsets_are_known() {
        for (name, hours) in [("US/Pacific", -8.0), ("PST", -8.0), ("EST", -5.0), ("GMT+8", 8.0), ("+0530", 5.5)] {
            assert_eq!(
                f64::from(name.parse::<Zone>().unwrap().offset_at(0, ZoneRules::Iana)),
                hours * 3600.0,
                "{name}"
            );
        }
        assert!("Mars/Olympus".parse::<Zone>().is_err());
    }

    #[test]
    fn gaps_overlaps_and_early_years_follow_java() {
        let zone: Zone = "America/Los_Angeles".parse().unwrap();
        assert_eq!(zone.to_instant(at("2021-03-14 02:30:00"), ZoneRules::Iana), None);
        assert_eq!(zone.to_instant_lenient(at("2021-03-14 02:30:00"), ZoneRules::Iana), at("2021-03-14 10:30:00"));
        let twice = at("2021-11-07 01:30:00");
        assert_eq!(zone.to_instant(twice, ZoneRules::Iana), Some(at("2021-11-07 08:30:00")));
        assert_eq!(zone.to_instant(twice, ZoneRules::JavaLegacy), Some(at("2021-11-07 09:30:00")));
        let early = at("1800-01-01 12:00:00");
        assert_eq!(zone.to_wall_clock(early, ZoneRules::Iana), at("1800-01-01 04:07:02"));
        assert_eq!(zone.to_wall_clock(early, ZoneRules::JavaLegacy), at("1800-01-01 04:00:00"));
    }
}
