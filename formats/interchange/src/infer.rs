//! Finds the narrowest type that holds every value of a column exactly.

use hformat_core::{HiveType, literal, serde::Cell};
use hformat_fast_text::parse;
use hformat_json::scalar::parse_moment;

const BOOLEAN: u8 = 1;
const NUMBER: u8 = 2;
const DATE: u8 = 4;
const TIMESTAMP: u8 = 8;
const INSTANT: u8 = 16;
const TEXT: u8 = 32;

/// More decimals than this come from floating-point arithmetic, not from money or measures.
const MAX_EXACT_SCALE: usize = 9;

/// What a column's values have been so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Guess {
    kinds: u8,
    /// The most digits before the point, and after it.
    whole: usize,
    scale: usize,
    /// Whether some number is not one of that type.
    not_bigint: bool,
    not_decimal: bool,
    not_double: bool,
    has_nanos: bool,
}

/// Whether a number of these significant digits comes back from a double with the same ones.
fn survives_as_double(text: &[u8], digits: impl Iterator<Item = u8>) -> bool {
    let significant = |digits: Vec<u8>| String::from_utf8_lossy(&digits).trim_matches('0').to_owned();
    let Some(value) = literal::parse_float::<f64>(text) else { return false };
    let shortest = format!("{value:e}");
    let shortest = shortest.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).collect();
    value.is_finite() && significant(shortest) == significant(digits.collect())
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl Guess {
    pub fn is_text(&self) -> bool {
        self.kinds & TEXT != 0
    }

    pub fn is_empty(&self) -> bool {
        self.kinds == 0
    }

    /// Whether a cell of `data` is a date or a short number like those so far, which `add_any` would only confirm.
    #[inline(always)]
    pub fn covers(&self, data: &[u8], cell: &Cell) -> bool {
        if self.kinds != NUMBER {
            return self.kinds == DATE && parse::date(data, cell).is_some();
        }
        let start = cell.start as usize + usize::from(data.get(cell.start as usize) == Some(&b'-'));
        let (len, whole) = ((cell.end as usize).saturating_sub(start), parse::leading_digits(&data[start..]));
        let fraction = len.wrapping_sub(whole + 1);
        let is_whole_known = (1..=self.whole).contains(&whole) && len <= 15 && ((whole == 1) | (data[start] != b'0'));
        is_whole_known
            && (whole == len
                || ((1..=self.scale).contains(&fraction)
                    && data[start + whole] == b'.'
                    && parse::leading_digits(&data[start + whole + 1..]) == fraction))
    }

    pub fn add_text(&mut self) {
        self.kinds |= TEXT;
    }

    /// Adds a value whose spelling alone says what it is. `is_number` if its format has said so already.
    pub fn add_any(&mut self, text: &[u8], is_number: bool) {
        if self.is_text() || self.add_number(text, is_number) {
            return;
        }
        if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") {
            self.kinds |= BOOLEAN;
        } else {
            self.add_string(text);
        }
    }

    /// Adds a string, which may yet be a date or a timestamp. Only one in UTC keeps all that its offset said.
    pub fn add_string(&mut self, text: &[u8]) {
        let is_iso = !self.is_text() && text.len() >= 10 && text[4] == b'-' && text[7] == b'-';
        let moment = is_iso.then(|| parse_moment(text)).flatten();
        self.has_nanos |= moment.is_some_and(|(moment, _)| moment.nanos % 1000 != 0);
        self.kinds |= match moment {
            Some(_) if text.len() == 10 => DATE,
            Some((_, None)) => TIMESTAMP,
            Some((_, Some(0))) => INSTANT,
            _ => TEXT,
        };
    }

    /// `007`, `+1555` and `12E3` are more likely codes than numbers, and would not print back the same.
    fn add_number(&mut self, text: &[u8], is_number: bool) -> bool {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if matches!(unsigned, b"NaN" | b"Infinity" | b"nan" | b"inf") {
            (self.kinds, self.not_decimal) = (self.kinds | NUMBER, true);
            return true;
        }
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] if rest.first().is_some_and(u8::is_ascii_digit) => split_digits(rest),
            _ => (&rest[..0], rest),
        };
        let has_exponent = match rest {
            [] => false,
            [b'e' | b'E', power @ ..]
                if literal::parse_integer(power).is_some()
                    && (is_number || !fraction.is_empty() || !power[0].is_ascii_digit()) =>
            {
                true
            }
            _ => return false,
        };
        if matches!(whole, [] | [b'0', _, ..]) {
            return false;
        }
        let digits = || whole.iter().chain(fraction).copied();
        self.kinds |= NUMBER;
        (self.whole, self.scale) = (self.whole.max(whole.len()), self.scale.max(fraction.len()));
        self.not_bigint |= !fraction.is_empty() || (whole.len() > 18 && literal::parse_integer(text).is_none());
        self.not_decimal |= has_exponent;
        if !self.not_double && (has_exponent || whole.len() + fraction.len() > 15) {
            self.not_double = !survives_as_double(text, digits());
        }
        true
    }

    pub fn merge(&mut self, other: &Self) {
        self.kinds |= other.kinds;
        (self.whole, self.scale) = (self.whole.max(other.whole), self.scale.max(other.scale));
        self.not_bigint |= other.not_bigint;
        self.not_decimal |= other.not_decimal;
        self.not_double |= other.not_double;
        self.has_nanos |= other.has_nanos;
    }

    pub fn hive_type(&self) -> HiveType {
        let (digits, unit) = (self.whole + self.scale, self.has_nanos.then_some(hformat_core::TimeUnit::Nanosecond));
        let is_decimal = !self.not_decimal && digits <= 38;
        match self.kinds {
            BOOLEAN => HiveType::Boolean,
            DATE => HiveType::Date,
            INSTANT => HiveType::TimestampLocalTz(unit),
            kinds if kinds & !DATE == TIMESTAMP => HiveType::Timestamp(unit),
            NUMBER if is_decimal && !self.not_bigint => HiveType::BigInt,
            NUMBER if !self.not_double && (!is_decimal || self.scale > MAX_EXACT_SCALE) => HiveType::Double,
            // The roomiest precision of its size, so that files of one table agree.
            NUMBER if is_decimal => {
                HiveType::Decimal { precision: if digits <= 18 { 18 } else { 38 }, scale: self.scale as u8 }
            }
            _ => HiveType::String,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_covered_cell_changes_nothing(cells in proptest::collection::vec("-?[01]{0,3}[.e]?[01]{0,2}", 1..40)) {
            let mut guess = Guess::default();
            for cell in cells {
                let (before, data) = (guess, format!("{cell},1"));
                guess.add_any(cell.as_bytes(), false);
                proptest::prop_assert!(guess == before || !before.covers(data.as_bytes(), &(0..cell.len() as u32)));
                guess = if guess.is_text() { before } else { guess };
            }
        }
    }

    #[test]
    fn no_value_loses_a_digit() {
        for (values, expected) in [
            ("1|-9223372036854775808", "bigint"),
            ("1|007", "string"),
            ("1|+15550100", "string"),
            ("12E3", "string"),
            ("12345678901234567890", "decimal(38,0)"),
            ("3|19.99|0.5", "decimal(18,2)"),
            ("0.30000000000000004|12", "double"),
            ("0.12345678901234567891", "decimal(38,20)"),
            ("1.5e-7|NaN", "double"),
            ("1.5e-7|9007199254740993", "string"),
            ("1.0e999", "string"),
            ("TRUE|false", "boolean"),
            ("true|1", "string"),
            ("2024-01-31|2024-01-31T10:00:00", "timestamp"),
            ("2024-01-31T10:00:00Z", "timestamp with local time zone"),
            ("2024-01-31T10:00:00+02:00", "string"),
            ("2024-02-30", "string"),
        ] {
            let mut guess = Guess::default();
            values.split('|').for_each(|value| guess.add_any(value.as_bytes(), false));
            assert_eq!(guess.hive_type().to_string(), expected, "{values}");
        }
    }
}
