//! `YYYY-MM-DD` and `YYYY-MM-DD HH:MM:SS[.fffffffff]`.

use super::write_integer;
use crate::time::{NANOS_PER_SECOND, Timestamp, civil_from_days, days_from_civil, days_in_month};

#[inline]
fn two_digits(text: &[u8], at: usize) -> Option<u32> {
    let (high, low) = (text[at].wrapping_sub(b'0'), text[at + 1].wrapping_sub(b'0'));
    (high < 10 && low < 10).then(|| u32::from(high) * 10 + u32::from(low))
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// Parses exactly `YYYY-MM-DD`, if that day exists.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i32> {
    let text: &[u8; 10] = text.try_into().ok()?;
    let year = (two_digits(text, 0)? * 100 + two_digits(text, 2)?) as i32;
    let (month, day) = (two_digits(text, 5)?, two_digits(text, 8)?);
    let exists = (1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= days_in_month(year, month));
    (text[4] == b'-' && text[7] == b'-' && exists).then(|| days_from_civil(year, month, day))
}

/// Parses exactly `YYYY-MM-DD HH:MM:SS`, with up to nine digits of fraction.
#[inline]
pub fn parse_timestamp(text: &[u8]) -> Option<Timestamp> {
    let (head, fraction) = text.split_first_chunk::<19>()?;
    let (hour, minute, second) = (two_digits(head, 11)?, two_digits(head, 14)?, two_digits(head, 17)?);
    if head[10] != b' ' || head[13] != b':' || head[16] != b':' || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let subsecond = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) => {
            digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')) * 10_i64.pow(9 - digits.len() as u32)
        }
        _ => return None,
    };
    let nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + subsecond;
    Some(Timestamp { day: parse_date(&head[..10])?, nanos })
}

/// Appends a date. A year outside 0 to 9999 has a sign, as in ISO 8601.
#[inline]
pub fn write_date(out: &mut Vec<u8>, date: i32) {
    let (year, month, day) = civil_from_days(date);
    let digits = year.unsigned_abs();
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        if digits > 9999 {
            write_integer(out, digits / 10_000);
        }
    }
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(digits / 100 % 100), pair(digits % 100), pair(month), pair(day));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// Appends a timestamp, with no trailing zeros in its fraction.
#[inline]
pub fn write_timestamp(out: &mut Vec<u8>, timestamp: Timestamp) {
    write_date(out, timestamp.day);
    let seconds = (timestamp.nanos / NANOS_PER_SECOND) as u32;
    let ([a, b], [c, d], [e, f]) = (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[b' ', a, b, b':', c, d, b':', e, f]);
    if timestamp.subsecond() != 0 {
        // A leading 1 keeps the zeros in front, and then gives way to the point.
        let point = out.len();
        write_integer(out, 1_000_000_000 + timestamp.subsecond());
        out[point] = b'.';
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_spellings_print_back_and_others_are_refused() {
        for text in [
            "0001-01-01 00:00:00",
            "1969-12-31 23:59:59.000000001",
            "2000-02-29 01:02:03.5",
            "9999-12-31 23:59:59.999999999",
        ] {
            let mut printed = Vec::new();
            write_timestamp(&mut printed, parse_timestamp(text.as_bytes()).unwrap());
            assert_eq!(printed, text.as_bytes());
        }
        for text in [
            "1900-02-29 00:00:00",
            "2000-13-01 00:00:00",
            "2000-01-01 24:00:00",
            "2000-01-01 00:00:00.",
            "2000-1-1 00:00:00.0",
        ] {
            assert_eq!(parse_timestamp(text.as_bytes()), None, "{text}");
        }
        assert_eq!(parse_date(b"1970-01-02"), Some(1));
    }

    #[test]
    fn far_years_have_a_sign() {
        for (year, text) in [(-1, "-0001-03-04"), (12345, "+12345-03-04")] {
            let mut printed = Vec::new();
            write_date(&mut printed, days_from_civil(year, 3, 4));
            assert_eq!(printed, text.as_bytes());
        }
    }
}
