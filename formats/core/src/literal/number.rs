//! Integers, decimals and floating-point numbers.

use std::io::Write;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// 10 to a power of at most 38.
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Parses an optional sign and digits.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    let add_digit = |sum: u64, byte: &u8| {
        let digit = byte.wrapping_sub(b'0');
        sum.checked_mul(10)?.checked_add((digit < 10).then_some(digit)?.into())
    };
    let magnitude = digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty())?;
    if negative { 0_i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// Appends an integer.
#[inline]
pub fn write_integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// A number brought to a decimal type's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rescaled {
    /// The unscaled value.
    Exact(i128),
    /// The unscaled value after rounding half away from zero, as Hive does.
    Rounded(i128),
    /// It has too many digits before the point.
    Overflow,
}

impl Rescaled {
    fn new(magnitude: Option<u128>, negative: bool, exact: bool, precision: u8) -> Self {
        let Some(magnitude) = magnitude.filter(|&it| it < power_of_ten(precision) as u128) else {
            return Self::Overflow;
        };
        let value = if negative { -(magnitude as i128) } else { magnitude as i128 };
        if exact { Self::Exact(value) } else { Self::Rounded(value) }
    }
}

/// Brings `value` × 10^-`from_scale` to `decimal(precision,scale)`.
#[inline]
pub fn rescale(value: i128, from_scale: i64, precision: u8, scale: u8) -> Rescaled {
    let shift = i64::from(scale).saturating_sub(from_scale);
    let factor = POWERS_OF_TEN.get(shift.unsigned_abs() as usize).map(|&power| power as u128);
    let magnitude = value.unsigned_abs();
    let (magnitude, exact) = match factor {
        _ if magnitude == 0 || shift == 0 => (Some(magnitude), true),
        _ if shift > 0 => (factor.and_then(|factor| magnitude.checked_mul(factor)), true),
        Some(factor) => (Some((magnitude + factor / 2) / factor), magnitude.is_multiple_of(factor)),
        None => (Some(0), false),
    };
    Rescaled::new(magnitude, value < 0, exact, precision)
}

/// Parses a number with any count of digits and an optional exponent as `decimal(precision,scale)`.
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<Rescaled> {
    let (negative, text) = split_sign(text);
    let (mantissa, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&text[..at], parse_integer(&text[at + 1..])?),
        None => (text, 0),
    };
    let mut parts = mantissa.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    let digits = whole.iter().chain(fraction);
    let count = (whole.len() + fraction.len()) as i64;
    if count == 0 || !digits.clone().all(u8::is_ascii_digit) {
        return None;
    }
    let kept = exponent.saturating_add(whole.len() as i64 + i64::from(scale));
    let (mut magnitude, mut exact) = (Some(0_u128), true);
    for (place, digit) in (0..).zip(digits.map(|byte| u128::from(byte - b'0'))) {
        if place < kept {
            magnitude = magnitude.and_then(|sum| sum.checked_mul(10)?.checked_add(digit));
        } else {
            exact &= digit == 0;
            magnitude = magnitude.and_then(|sum| sum.checked_add((place == kept && digit >= 5).into()));
        }
    }
    if kept > count && magnitude != Some(0) {
        magnitude = magnitude.and_then(|sum| sum.checked_mul(*POWERS_OF_TEN.get((kept - count) as usize)? as u128));
    }
    Some(Rescaled::new(magnitude, negative, exact, precision))
}

/// Appends a decimal with exactly `scale` digits after the point.
#[inline]
pub fn write_decimal(out: &mut Vec<u8>, unscaled: impl itoa::Integer, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let (negative, digits) = split_sign(buffer.format(unscaled).as_bytes());
    if negative {
        out.push(b'-');
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// `f32` or `f64`.
pub trait JavaFloat: fast_float2::FastFloat + zmij::Float + Into<f64> + Copy {}
impl JavaFloat for f32 {}
impl JavaFloat for f64 {}

/// Parses a number, `NaN` or `Infinity`, to the nearest float.
#[inline]
pub fn parse_float<F: JavaFloat>(text: &[u8]) -> Option<F> {
    fast_float2::parse(text).ok()
}

/// Appends the shortest digits that read back as `value`, laid out as Java's `toString` does: `0.001`, `1.0E7`, `NaN`.
pub fn write_float<F: JavaFloat>(out: &mut Vec<u8>, value: F) {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        let name: &[u8] = if wide.is_nan() {
            b"NaN"
        } else if wide > 0.0 {
            b"Infinity"
        } else {
            b"-Infinity"
        };
        return out.extend_from_slice(name);
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(value);
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return out.extend_from_slice(shortest.as_bytes());
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let is_significant = |c: char| matches!(c, '1'..='9');
    let (first, last) = (mantissa.find(is_significant).unwrap_or(0), mantissa.rfind(is_significant).unwrap_or(0));
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let exponent = exponent.parse::<i32>().unwrap_or(0) + point as i32 - first as i32 - i32::from(first < point);
    _ = write!(out, "{}{}.", if wide < 0.0 { "-" } else { "" }, &mantissa[first..=first]);
    out.extend(mantissa[first + 1..last + 1].bytes().filter(u8::is_ascii_digit));
    _ = write!(out, "{}E{exponent}", if first == last { "0" } else { "" });
}

#[cfg(test)]
mod tests {
    use super::{Rescaled::*, *};

    fn printed(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_reach_both_ends_and_no_further() {
        assert_eq!(parse_integer(b"-9223372036854775808"), Some(i64::MIN));
        assert_eq!(parse_integer(b"+0000000000000000000007"), Some(7));
        for text in ["9223372036854775808", "", "-", "1.0", " 1"] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn decimals_say_whether_they_were_rounded() {
        let cases = [
            ("1.5", Some(Exact(150))),
            ("-.005", Some(Rounded(-1))),
            ("0.00499999999999999999999999999999999999999999999", Some(Rounded(0))),
            ("1.230000000000000000000000000000000000000000000000", Some(Exact(123))),
            ("999.995", Some(Overflow)),
            ("12E1", Some(Exact(12000))),
            ("0e999999999999", Some(Exact(0))),
            ("5e-99", Some(Rounded(0))),
            (".", None),
            ("1e", None),
        ];
        for (text, expected) in cases {
            assert_eq!(parse_decimal(text.as_bytes(), 5, 2), expected, "{text}");
        }
        assert_eq!(
            [rescale(-125, 3, 5, 2), rescale(7, -1, 5, 2), rescale(7, -3, 5, 2)],
            [Rounded(-13), Exact(7000), Overflow]
        );
        assert_eq!(printed(|out| write_decimal(out, -5, 3)), "-0.005");
    }

    #[test]
    fn floats_are_laid_out_as_in_java() {
        let cases = [
            (1e7, "1.0E7"),
            (-12345678.9, "-1.23456789E7"),
            (0.001, "0.001"),
            (0.00012, "1.2E-4"),
            (1e300, "1.0E300"),
            (-0.0, "-0.0"),
            (3.0, "3.0"),
        ];
        for (value, text) in cases {
            assert_eq!(printed(|out| write_float::<f64>(out, value)), text);
        }
        assert_eq!(printed(|out| write_float(out, f32::MAX)), "3.4028235E38");
    }
}
