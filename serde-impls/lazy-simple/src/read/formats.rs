//! `timestamp.formats`: Java's date patterns, as `strptime` formats.

use hformat_core::{
    Error, Properties, Result,
    literal::{Rescaled, parse_decimal},
    time::{Timestamp, Zone, ZoneRules, days_from_civil},
};
use jiff::fmt::strtime;

/// The other spellings of a timestamp that a table accepts.
#[derive(Clone, Debug, Default)]
pub(super) struct Formats {
    millis: bool,
    /// Each with whether it reads instants, not wall clocks.
    formats: Vec<(String, bool)>,
}

/// Stands for an offset, which has several spellings.
const OFFSET: &str = "%z";
const OFFSETS: [&str; 4] = ["%z", "%:z", "Z", "GMT"];

fn directive(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y' | 'Y' | 'u', 2) => "%y",
        ('y' | 'Y' | 'u', _) => "%Y",
        ('M' | 'L', 1 | 2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', _) => "%B",
        ('d', _) => "%d",
        ('D', _) => "%j",
        ('E', ..4) => "%a",
        ('E', _) => "%A",
        ('H', _) => "%H",
        ('h', _) => "%I",
        ('a', _) => "%p",
        ('m', _) => "%M",
        ('s', _) => "%S",
        ('S', _) => "%f",
        ('Z' | 'X' | 'x', _) => OFFSET,
        _ => return None,
    })
}

fn translate(pattern: &str) -> Result<String> {
    let (mut format, mut literal) = (String::new(), false);
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\'' if characters.next_if_eq(&'\'').is_some() => format.push('\''),
            '\'' => literal = !literal,
            '%' => format.push_str("%%"),
            _ if literal || !character.is_ascii_alphabetic() => format.push(character),
            letter => {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                format += directive(letter, count).ok_or_else(|| {
                    let cause = format!("the letter `{letter}` of the timestamp format `{pattern}` is not supported");
                    Error::unsupported(cause, "read the column as a string")
                })?;
            }
        }
    }
    Ok(format)
}

impl Formats {
    pub(super) fn of(properties: &Properties) -> Result<Self> {
        let mut all = Self::default();
        let list = properties.get("timestamp.formats").unwrap_or_default().replace("\\,", "\0");
        for pattern in list.split(',').filter(|pattern| !pattern.is_empty()) {
            let format = match pattern {
                "millis" => {
                    all.millis = true;
                    continue;
                }
                "iso8601" => "%Y-%m-%dT%H:%M:%S%.f%z".to_owned(),
                "rfc1123" => "%a, %d %b %Y %H:%M:%S %z".to_owned(),
                _ => translate(&pattern.replace('\0', ","))?,
            };
            match format.contains(OFFSET) {
                true => all.formats.extend(OFFSETS.map(|offset| (format.replace(OFFSET, offset), true))),
                false => all.formats.push((format, false)),
            }
        }
        Ok(all)
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.millis && self.formats.is_empty()
    }

    /// The wall clock that `text` means. An instant is shown in `zone`, by default UTC.
    pub(super) fn parse(&self, text: &[u8], zone: Option<&Zone>) -> Option<Timestamp> {
        let shown = |instant| zone.map_or(instant, |zone| zone.to_wall_clock(instant, ZoneRules::Iana));
        let formatted = |(format, is_instant): &(String, bool)| {
            let parts = strtime::parse(format, text).ok()?;
            let date = parts.to_date().ok().or_else(|| {
                jiff::civil::Date::new(parts.year()?, parts.month().unwrap_or(1), parts.day().unwrap_or(1)).ok()
            })?;
            let time = if parts.hour().is_some() { parts.to_time().ok()? } else { jiff::civil::Time::MIN };
            let day = days_from_civil(date.year().into(), date.month() as u32, date.day() as u32);
            let wall = Timestamp::new(day.into(), time.duration_since(jiff::civil::Time::MIN).as_nanos() as i64)?;
            let offset = parts.offset().map_or(0, |offset| offset.seconds());
            Some(if *is_instant { shown(wall.shifted(-offset)) } else { wall })
        };
        self.formats.iter().find_map(formatted).or_else(|| {
            match parse_decimal(text, 24, 6).filter(|_| self.millis)? {
                Rescaled::Exact(nanos) => {
                    Timestamp::from_seconds((nanos / 1_000_000_000) as i64, (nanos % 1_000_000_000) as i64).map(shown)
                }
                _ => None,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::literal::parse_timestamp;

    use super::*;

    #[test]
    fn patterns_read_their_own_spelling() {
        let cases = [
            ("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'", "2020-01-02T03:04:05.120Z", "2020-01-02 03:04:05.12"),
            ("yyyyMMddHHmmss", "20200102030405", "2020-01-02 03:04:05"),
            ("dd/MMM/yyyy:HH:mm:ss Z", "02/Jan/2020:03:04:05 -0700", "2020-01-02 19:04:05"),
            ("MMM d\\, yyyy h:mm a", "Jan 2, 2020 3:04 PM", "2020-01-02 15:04:00"),
            ("yyyy-MM", "2020-02", "2020-02-01 00:00:00"),
            ("iso8601", "2020-01-02T03:04:05Z", "2020-01-02 12:04:05"),
            ("millis", "-1", "1970-01-01 08:59:59.999"),
        ];
        let zone = "Asia/Tokyo".parse().unwrap();
        for (pattern, text, expected) in cases {
            let formats = Formats::of(&[("timestamp.formats", pattern)].into_iter().collect()).unwrap();
            assert_eq!(formats.parse(text.as_bytes(), Some(&zone)), parse_timestamp(expected.as_bytes()), "{pattern}");
            assert_eq!(formats.parse(b"never", None), None);
        }
    }
}
