//! Parses the usual spellings of numbers and dates eight bytes at a time. `None` leaves a cell to a parser of all spellings.
//!
//! A word is loaded so that it ends where the cell does, and the bytes in front of the cell are masked away.

use hformat_core::{
    literal::{parse_date, parse_float, power_of_ten},
    serde::{Cell, cell_bytes},
};

pub(crate) const ONES: u64 = u64::from_le_bytes([1; 8]);
pub(crate) const POINT: u64 = (b'.' ^ b'0') as u64;

/// The values of the `count` (1 to 8) characters that end at `end`, as digits, with zeros in front.
#[inline(always)]
fn load(data: &[u8], end: usize, count: usize) -> Option<u64> {
    let word = u64::from_le_bytes(*data.get(..end)?.last_chunk()?);
    Some((word ^ (ONES * u64::from(b'0'))) & (u64::MAX << (8 * (8 - count))))
}

/// Has the top bit of the first byte that is no digit, and is zero if there is none.
#[inline(always)]
pub(crate) fn strays(word: u64) -> u64 {
    (word | word.wrapping_add(ONES * 0x76)) & (ONES * 0x80)
}

#[inline(always)]
pub(crate) fn sum_of_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn value(word: u64) -> Option<u64> {
    (strays(word) == 0).then_some(sum_of_digits(word))
}

/// The value of 1 to 16 digits.
#[inline(always)]
fn digits(data: &[u8], end: usize, count: usize) -> Option<u64> {
    match count {
        1..=8 => value(load(data, end, count)?),
        9..=16 => Some(value(load(data, end - 8, count - 8)?)? * 100_000_000 + value(load(data, end, 8)?)?),
        _ => None,
    }
}

/// Whether a cell starts with a minus, where it ends, and how many characters follow the sign.
#[inline(always)]
fn unsigned(data: &[u8], cell: &Cell) -> Option<(bool, usize, usize)> {
    let negative = *data.get(cell.start as usize)? == b'-';
    Some((negative, cell.end as usize, (cell.end as usize).wrapping_sub(cell.start as usize + usize::from(negative))))
}

/// How many digits `text` starts with.
#[inline(always)]
pub fn leading_digits(text: &[u8]) -> usize {
    let mut count = 0;
    while let Some(word) = text[count..].first_chunk() {
        match strays(u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'))) {
            0 => count += 8,
            strays => return count + strays.trailing_zeros() as usize / 8,
        }
    }
    count + text[count..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// An optional minus and up to 16 digits.
#[inline(always)]
pub fn integer(data: &[u8], cell: &Cell) -> Option<i64> {
    let (negative, end, count) = unsigned(data, cell)?;
    let magnitude = digits(data, end, count)? as i64;
    Some(if negative { -magnitude } else { magnitude })
}

/// The digits among 1 to 8 characters, and how many of them follow a point.
#[inline(always)]
fn short_decimal(data: &[u8], end: usize, count: usize) -> Option<(u64, usize)> {
    let word = load(data, end, count)?;
    match strays(word).trailing_zeros() & !7 {
        64 => Some((value(word)?, 0)),
        point if (word >> point) & 0xFF == POINT && count > 1 => {
            let whole = word & ((1 << point) - 1);
            Some((value((word ^ whole ^ (POINT << point)) | whole << 8)?, 7 - point as usize / 8))
        }
        _ => None,
    }
}

/// The nearest double, if it is finite.
#[inline(always)]
pub fn double(data: &[u8], cell: &Cell) -> Option<f64> {
    let (negative, end, count) = unsigned(data, cell)?;
    match (1..=8).contains(&count).then(|| short_decimal(data, end, count)).flatten() {
        // Both numbers are exact as doubles, so their quotient is rounded only once.
        Some((number, fraction)) => {
            let magnitude = number as i64 as f64 / [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7][fraction];
            Some(if negative { -magnitude } else { magnitude })
        }
        None => parse_float::<f64>(cell_bytes(data, cell)?).filter(|it| it.is_finite()),
    }
}

/// A parser of one decimal type.
#[derive(Debug)]
pub struct Decimal {
    /// By the number of digits after the point: what to multiply by, and what the digits must stay below.
    steps: [(u64, u64); 17],
    scale: usize,
}

impl Decimal {
    /// A parser for `decimal(precision,scale)`.
    pub fn new(precision: u8, scale: u8) -> Self {
        // Only values of up to 18 digits are parsed here.
        let step = |fraction: usize| match (scale.checked_sub(fraction as u8), precision.min(18)) {
            (Some(shift), precision) if shift < precision => {
                (power_of_ten(shift) as u64, power_of_ten(precision - shift) as u64)
            }
            _ => (0, 0),
        };
        Self { steps: std::array::from_fn(step), scale: scale.into() }
    }

    /// The unscaled value, if it is exact.
    #[inline(always)]
    pub fn parse(&self, data: &[u8], cell: &Cell) -> Option<i64> {
        let (negative, end, count) = unsigned(data, cell)?;
        let (number, fraction) =
            if (1..=8).contains(&count) { short_decimal(data, end, count) } else { self.parse_long(data, end, count) }?;
        let (factor, bound) = self.steps[fraction];
        let magnitude = number.wrapping_mul(factor) as i64;
        (number < bound).then_some(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// A longer number is expected to have all its digits after the point, as Hive writes it.
    #[inline(always)]
    fn parse_long(&self, data: &[u8], end: usize, count: usize) -> Option<(u64, usize)> {
        let point = end.checked_sub(self.scale + 1)?;
        if !(self.scale + 2..=19).contains(&count) || data[point] != b'.' {
            return Some((digits(data, end, count)?, 0));
        }
        let (whole, fraction) = (digits(data, point, count - self.scale - 1)?, digits(data, end, self.scale)?);
        Some((whole * power_of_ten(self.scale as u8) as u64 + fraction, self.scale))
    }
}

/// Days from March 1 to the start of each month, and the month's length in a year with no leap day.
const MONTHS: [(u32, u32); 13] = [
    (0, 0),
    (306, 31),
    (337, 28),
    (0, 31),
    (31, 30),
    (61, 31),
    (92, 30),
    (122, 31),
    (153, 31),
    (184, 30),
    (214, 31),
    (245, 30),
    (275, 31),
];

/// Exactly `YYYY-MM-DD`, if that day exists.
#[inline(always)]
pub fn date(data: &[u8], cell: &Cell) -> Option<i32> {
    const DASHES: u64 = u64::from_le_bytes([0, 0, 0, 0, 0xFF, 0, 0, 0xFF]);
    let text: &[u8; 10] = cell_bytes(data, cell)?.try_into().ok()?;
    let head = u64::from_le_bytes(*text.first_chunk()?) ^ u64::from_le_bytes(*b"0000-00-");
    let tail = u64::from(u16::from_le_bytes([text[8], text[9]]) ^ 0x3030);
    let word = (head & 0xFFFF_FFFF) | (head >> 40) << 32 | tail << 48;
    let pairs = word.wrapping_mul(10 << 8 | 1) >> 8;
    let pair = |index: u32| (pairs >> (16 * index)) as u32 & 0xFF;
    let (year, month, day) = (pair(0) * 100 + pair(1), pair(2), pair(3));
    let &(before, length) = MONTHS.get(month as usize)?;
    if (strays(word) | head & DASHES) != 0 || day.wrapping_sub(1) >= length || year == 0 {
        return parse_date(text);
    }
    let year = year - u32::from(month <= 2);
    Some((year * 365 + year / 4 - year / 100 + year / 400 + before + day) as i32 - 719_469)
}

#[cfg(test)]
mod tests {
    use hformat_core::literal::{Rescaled, parse_decimal, parse_integer};
    use proptest::prelude::*;

    use super::*;

    fn among_digits(text: &str) -> (Vec<u8>, Cell) {
        (format!("12345678-{text}99").into_bytes(), 9..9 + text.len() as u32)
    }

    #[test]
    fn usual_spellings_take_the_fast_path() {
        for (text, unscaled) in [("17", 1700), ("-0.04", -4), ("1.5", 150), ("1234567890.12", 123_456_789_012)] {
            let (data, cell) = among_digits(text);
            assert_eq!(Decimal::new(15, 2).parse(&data, &cell), Some(unscaled), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn numbers_agree_with_the_exact_parsers(
            text in "-?[0-9]{0,18}[./:é-]?[0-9]{0,4}",
            precision in 1..=38_u8,
            scale in 0..5_u8,
        ) {
            let ((data, cell), scale) = (among_digits(&text), scale.min(precision));
            prop_assert_eq!(leading_digits(text.as_bytes()), text.bytes().take_while(u8::is_ascii_digit).count());
            if text.len() <= 16 {
                prop_assert_eq!(integer(&data, &cell), parse_integer(text.as_bytes()));
            }
            if let Some(fast) = Decimal::new(precision, scale).parse(&data, &cell) {
                prop_assert_eq!(Some(Rescaled::Exact(fast.into())), parse_decimal(text.as_bytes(), precision, scale));
            }
        }

        #[test]
        fn doubles_agree_with_the_standard_library(text in "-?[0-9]{0,6}[.e]?[0-9]{0,5}") {
            let ((data, cell), expected) = (among_digits(&text), text.parse::<f64>().ok().filter(|it| it.is_finite()));
            prop_assert_eq!(double(&data, &cell).map(f64::to_bits), expected.map(f64::to_bits));
        }

        #[test]
        fn dates_agree_with_the_exact_parser(text in "[0-9]{4}[-,][01][0-9:]-[0-3][0-9/]") {
            let (data, cell) = among_digits(&text);
            prop_assert_eq!(date(&data, &cell), parse_date(text.as_bytes()));
        }
    }
}
