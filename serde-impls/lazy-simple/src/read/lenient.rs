//! Every spelling of a value that Hive accepts, and whether Hive changes the value in reading it.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
    prelude::BASE64_STANDARD,
};
use hformat_core::{
    literal::{JavaFloat, Rescaled, parse_decimal, parse_float, parse_integer},
    time::{Timestamp, days_from_civil, days_in_month},
};

/// What Hive makes of some text. `None` in its place means NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Parsed<T> {
    Exact(T),
    /// With what happened, as it completes "N values ...".
    Changed(T, &'static str),
}

use Parsed::{Changed, Exact};

impl<T> Parsed<T> {
    fn new(value: T, exact: bool, fate: &'static str) -> Self {
        if exact { Exact(value) } else { Changed(value, fate) }
    }

    pub(super) fn try_map<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Option<Parsed<U>> {
        match self {
            Exact(value) => convert(value).map(Exact),
            Changed(value, fate) => convert(value).map(|value| Changed(value, fate)),
        }
    }
}

/// Without what Java's `trim` removes.
pub(super) fn trim(text: &[u8]) -> &[u8] {
    let start = text.iter().position(|&byte| byte > b' ').unwrap_or(text.len());
    &text[start..text.iter().rposition(|&byte| byte > b' ').map_or(start, |last| last + 1)]
}

fn split_once(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    text.iter().position(|&byte| byte == mark).map(|at| (&text[..at], &text[at + 1..]))
}

pub(super) fn boolean(text: &[u8], extended: bool) -> Option<Parsed<bool>> {
    match text {
        _ if text.eq_ignore_ascii_case(b"true") => Some(Exact(true)),
        _ if text.eq_ignore_ascii_case(b"false") => Some(Exact(false)),
        b"1" | b"t" | b"T" if extended => Some(Exact(true)),
        b"0" | b"f" | b"F" if extended => Some(Exact(false)),
        _ => None,
    }
}

pub(super) fn integer(text: &[u8]) -> Option<Parsed<i64>> {
    let Some((whole, fraction)) = split_once(text, b'.') else { return parse_integer(text).map(Exact) };
    let value = if matches!(whole, b"" | b"-" | b"+") && !fraction.is_empty() { 0 } else { parse_integer(whole)? };
    let exact = fraction.iter().all(|&digit| digit == b'0');
    fraction.iter().all(u8::is_ascii_digit).then(|| Parsed::new(value, exact, "lost their fraction"))
}

pub(super) fn float<F: JavaFloat>(text: &[u8]) -> Option<Parsed<F>> {
    let text = trim(text);
    if matches!(text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text), b"NaN" | b"Infinity") {
        return parse_float(text).map(Exact);
    }
    let number = if let [number @ .., b'f' | b'F' | b'd' | b'D'] = text { number } else { text };
    let value: F = parse_float(number).filter(|_| matches!(number.last(), Some(b'0'..=b'9' | b'.')))?;
    Some(Parsed::new(value, value.into().is_finite(), "were too large and became infinite"))
}

pub(super) fn decimal(text: &[u8], precision: u8, scale: u8) -> Option<Parsed<i128>> {
    match parse_decimal(text, precision, scale)? {
        Rescaled::Exact(value) => Some(Exact(value)),
        Rescaled::Rounded(value) => Some(Changed(value, "were rounded to their type's scale")),
        Rescaled::Overflow => None,
    }
}

const ROLLED: &str = "named a day or time that does not exist, and rolled over";

/// As `java.sql.Date.valueOf`.
pub(super) fn date(text: &[u8]) -> Option<Parsed<i32>> {
    let (year, rest) = split_once(text, b'-').filter(|(year, _)| year.len() == 4)?;
    let (month, day) = split_once(rest, b'-').filter(|(month, day)| month.len() <= 2 && day.len() <= 2)?;
    let (year, month, day) = (parse_integer(year)? as i32, parse_integer(month)? as u32, parse_integer(day)? as u32);
    let known = (1..=12).contains(&month) && (1..=31).contains(&day);
    known.then(|| Parsed::new(days_from_civil(year, month, day), day <= days_in_month(year, month), ROLLED))
}

/// As `java.sql.Timestamp.valueOf`.
pub(super) fn timestamp(text: &[u8]) -> Option<Parsed<Timestamp>> {
    let (day, time) = split_once(trim(text), b' ')?;
    let (time, fraction) = split_once(time, b'.').unwrap_or((time, b"0"));
    let (hour, rest) = split_once(time, b':')?;
    let (minute, second) = split_once(rest, b':')?;
    let number = |text| parse_integer(text).filter(|&number| i32::try_from(number).is_ok());
    let (hour, minute, second) = (number(hour)?, number(minute)?, number(second)?);
    let fraction = Some(fraction).filter(|it| it.len() <= 9 && it.iter().all(u8::is_ascii_digit))?;
    let nanos = parse_integer(fraction)? * 10_i64.pow(9 - fraction.len() as u32);
    let date = date(day)?;
    let (Exact(day) | Changed(day, _)) = date;
    let value = Timestamp::from_seconds(i64::from(day) * 86_400 + hour * 3600 + minute * 60 + second, nanos)?;
    let exists = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..60).contains(&second);
    Some(Parsed::new(value, exists && date == Exact(day), ROLLED))
}

/// Appends a binary value: decoded if the text looks like base64, and otherwise as it is.
///
/// It is false if some of the text was dropped.
pub(super) fn binary(text: &[u8], out: &mut Vec<u8>) -> bool {
    const CARELESS: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let start = out.len();
    if BASE64_STANDARD.decode_vec(text, out).is_ok() {
        return true;
    }
    out.truncate(start);
    let (body, padding) = split_once(text, b'=').unwrap_or((text, b""));
    let standard = |byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b' ' | b'\t' | b'\r' | b'\n' => None,
        &other => Some(other),
    };
    let digits: Vec<u8> = body.iter().filter_map(standard).collect();
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let whole = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
    match CARELESS.decode(whole) {
        Ok(bytes) if !bytes.is_empty() && text.iter().filter_map(standard).all(is_base64) => {
            out.extend_from_slice(&bytes);
            CARELESS.encode(&bytes).as_bytes() == digits && padding.iter().all(|&byte| byte == b'=' || byte <= b' ')
        }
        _ => {
            out.extend_from_slice(text);
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::literal::parse_timestamp;

    use super::*;

    // Each expected value is what Hive 2.3 reads.

    #[test]
    fn numbers_are_read_as_in_hive() {
        let cut = |value| Some(Changed(value, "lost their fraction"));
        for (text, expected) in [("1.", Some(Exact(1))), ("1.00", Some(Exact(1))), ("-.5", cut(0)), ("-1.9", cut(-1))] {
            assert_eq!(integer(text.as_bytes()), expected, "{text}");
        }
        for text in [".", "-.", "1.a", " 1", "1e2", "1.2.3"] {
            assert_eq!(integer(text.as_bytes()), None, "{text}");
        }
        for (text, expected) in [(" 1 ", 1.0), ("1.5D", 1.5), ("1.e1", 10.0), ("+Infinity", f64::INFINITY)] {
            assert_eq!(float(text.as_bytes()), Some(Exact(expected)), "{text}");
        }
        for text in ["nan", "inf", "infinity", "1e", "1 f", ".e1", "."] {
            assert_eq!(float::<f64>(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn timestamps_roll_over_as_in_hive() {
        let at = |text: &str| parse_timestamp(text.as_bytes()).unwrap();
        let cases = [
            (" 2020-1-2 3:4:005.25 ", Some(Exact(at("2020-01-02 03:04:05.25")))),
            ("2020-01-02 25:61:61", Some(Changed(at("2020-01-03 02:02:01"), ROLLED))),
            ("2020-02-30 00:00:00", Some(Changed(at("2020-03-01 00:00:00"), ROLLED))),
            ("2020-02-32 00:00:00", None),
            ("2020-01-02 03:04:05.", None),
            ("2020-01-02 03:04:05.1234567891", None),
            ("2020-01-02  03:04:05", None),
            ("2020-01-02", None),
        ];
        for (text, expected) in cases {
            assert_eq!(timestamp(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn base64_is_decoded_as_in_hive() {
        let cases: [(&str, &[u8], bool); 6] = [
            ("YQ", b"a", true),
            ("YW Jj", b"abc", true),
            ("YQ==YQ==", b"a", false),
            ("hello", b"\x85\xE9\x65", false),
            ("Y", b"Y", true),
            ("no base64!", b"no base64!", true),
        ];
        for (text, bytes, exact) in cases {
            let mut out = Vec::new();
            assert_eq!((binary(text.as_bytes(), &mut out), &out[..]), (exact, bytes), "{text}");
        }
    }
}
