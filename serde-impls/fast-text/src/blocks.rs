//! Parses short numbers and dates a block of cells at a time. Their text is loaded first, so that the rest is vectors.

use hformat_core::{HiveType, column::ColumnBuilder, literal::power_of_ten, serde::Cell};
use multiversion::multiversion;

use crate::parse::{ONES, POINT, strays, sum_of_digits};

const CELLS: usize = 64;
const ZEROS: u64 = ONES * b'0' as u64;

/// The last eight bytes of some cells, and their lengths or, for dates, their first two bytes.
struct Block {
    words: [u64; CELLS],
    extras: [u64; CELLS],
}

/// Numbers of up to eight characters, with either no point or `scale` digits after it. True if all are, and below `bound`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn numbers(block: &Block, scale: u8, bound: u64, out: &mut [i64]) -> bool {
    let (factor, place) = (power_of_ten(scale) as u32, 8 * u32::from(7 - scale));
    // With no scale, this is a byte that nothing equals.
    let (point, whole, mut faults) = (if scale > 0 { POINT } else { 0x100 }, (1_u64 << place) - 1, 0);
    for ((&word, &len), out) in block.words.iter().zip(&block.extras).zip(out) {
        let is_negative =
            word.wrapping_shr(64_u32.wrapping_sub((len as u32).wrapping_mul(8))) & 0xFF == u64::from(b'-');
        let count = len.wrapping_sub(is_negative.into());
        let word = (word ^ ZEROS) & u64::MAX.wrapping_shl(64_u32.wrapping_sub((count as u32).wrapping_mul(8)));
        let has_point = (word >> place) & 0xFF == point;
        let digits = if has_point { word & !(whole << 8 | 0xFF) | (word & whole) << 8 } else { word };
        let magnitude = u64::from(sum_of_digits(digits) as u32) * u64::from(if has_point { 1 } else { factor });
        faults |= strays(digits) | u64::from((count == 0) | (len.wrapping_sub(1) >= 8) | (magnitude >= bound));
        *out = if is_negative { (magnitude as i64).wrapping_neg() } else { magnitude as i64 };
    }
    faults == 0
}

/// Dates as `YYYY-MM-DD`. True if all are, leaving aside the year 0 and the leap days of whole centuries.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn dates(block: &Block, out: &mut [i64]) -> bool {
    const DASHES: u64 = u64::from_le_bytes([0, 0, 0xFF, 0, 0, 0xFF, 0, 0]);
    /// Two bits a month: its days beyond 28.
    const LONGER: u32 = 0x03BB_EECC;
    let mut faults = 0;
    for ((&word, &century), out) in block.words.iter().zip(&block.extras).zip(out) {
        let (word, century) = (word ^ u64::from_le_bytes(*b"00-00-00"), century ^ 0x3030);
        let pair = |digits: u64| (digits as u32 & 0xF) * 10 + (digits as u32 >> 8 & 0xF);
        let (year, month, day) = (pair(century) * 100 + pair(word), pair(word >> 24), pair(word >> 48));
        let is_leap = (pair(word) % 4 == 0) & (pair(word) != 0);
        let length = 28 + (LONGER.wrapping_shr(2 * month) & 3) + u32::from(is_leap & (month == 2));
        let is_wrong = (month.wrapping_sub(1) >= 12) | (day.wrapping_sub(1) >= length) | (year == 0);
        faults |= strays(word) | strays(century) | word & DASHES | u64::from(is_wrong);
        // Years are counted from March, so that a leap day ends one.
        let (year, month) = if month <= 2 { (year.saturating_sub(1), month + 9) } else { (year, month - 3) };
        let centuries = (year * 5243) >> 19;
        let days = year * 365 + year / 4 - centuries + centuries / 4 + ((979 * month + 15) >> 5) + day;
        *out = i64::from(days as i32 - 719_469);
    }
    faults == 0
}

#[inline(always)]
fn push_with<T>(
    out: &mut Vec<T>,
    mut cells: impl Iterator<Item = Cell>,
    load: impl Fn(usize, usize) -> Option<(u64, u64)>,
    parse: impl Fn(&Block, &mut [i64]) -> bool,
    narrow: impl Fn(i64) -> T,
) -> usize {
    let (mut block, mut values, before) = (Block { words: [0; CELLS], extras: [0; CELLS] }, [0; CELLS], out.len());
    loop {
        let mut count = 0;
        while count < CELLS
            && let Some(loaded) = cells.next().and_then(|cell| load(cell.start as usize, cell.end as usize))
        {
            (block.words[count], block.extras[count]) = loaded;
            count += 1;
        }
        let is_parsed = count > 0 && parse(&block, &mut values[..count]);
        if is_parsed {
            out.extend(values[..count].iter().map(|&value| narrow(value)));
        }
        if !is_parsed || count < CELLS {
            return out.len() - before;
        }
    }
}

/// Adds the first of some `cells` of `data` to a column of integers, decimals or dates, and gives how many.
///
/// It stops at or before the first that is NULL, long or unusual, and leaves the rest to [`crate::parse`].
#[inline(always)]
pub fn push_short(column: &mut ColumnBuilder, ty: &HiveType, data: &[u8], cells: impl Iterator<Item = Cell>) -> usize {
    let last_word = |end: usize| Some(u64::from_le_bytes(*data.get(..end)?.last_chunk()?));
    let number = |start: usize, end: usize| {
        Some((last_word(end)?, end.wrapping_sub(start) as u64)).filter(|(_, len)| (1..=8).contains(len))
    };
    let date = |start: usize, end: usize| {
        let text: &[u8; 10] = data.get(start..end)?.try_into().ok()?;
        Some((u64::from_le_bytes(*text.last_chunk()?), u16::from_le_bytes(*text.first_chunk()?).into()))
    };
    let integers = |block: &Block, out: &mut [i64]| numbers(block, 0, u64::MAX, out);
    match (column, ty) {
        (ColumnBuilder::Int(out), _) => push_with(&mut out.values, cells, number, integers, |it| it as i32),
        (ColumnBuilder::BigInt(out), _) => push_with(&mut out.values, cells, number, integers, |it| it),
        (ColumnBuilder::Decimal64(out), &HiveType::Decimal { precision, scale: scale @ ..8 }) => {
            let decimals = |block: &Block, out: &mut [i64]| numbers(block, scale, power_of_ten(precision) as u64, out);
            push_with(&mut out.values, cells, number, decimals, |it| it)
        }
        (ColumnBuilder::Date(out), _) => push_with(&mut out.values, cells, date, dates, |it| it as i32),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::literal::{Rescaled, parse_date, parse_decimal, parse_integer, write_date};
    use proptest::prelude::*;

    use super::*;

    /// What a column of `copies` of the text gets.
    fn parsed(ty: &HiveType, text: &[u8], copies: usize) -> Vec<i64> {
        let (data, mut column) = ([b"1234567-", text, b"99"].concat(), ColumnBuilder::new(ty, 0));
        let count = push_short(&mut column, ty, &data, std::iter::repeat_n(8..8 + text.len() as u32, copies));
        assert_eq!(count, column.rows());
        match column {
            ColumnBuilder::Int(out) | ColumnBuilder::Date(out) => out.values.into_iter().map(i64::from).collect(),
            ColumnBuilder::BigInt(out) | ColumnBuilder::Decimal64(out) => out.values,
            _ => Vec::new(),
        }
    }

    #[test]
    fn usual_spellings_are_taken() {
        for (text, unscaled) in [("17", 1700), ("-0.04", -4), ("12345.67", 1_234_567), ("-1234567", -123_456_700)] {
            let ty = HiveType::Decimal { precision: 15, scale: 2 };
            assert_eq!(parsed(&ty, text.as_bytes(), 2 * CELLS + 1), [unscaled; 2 * CELLS + 1], "{text}");
        }
        for day in (-719_162..2_932_897).step_by(97).chain(11_100..13_000) {
            let mut text = Vec::new();
            write_date(&mut text, day);
            let expected = if text.ends_with(b"00-02-29") { vec![] } else { vec![i64::from(day)] };
            assert_eq!(parsed(&HiveType::Date, &text, 1), expected, "day {day}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn numbers_agree_with_the_exact_parsers(text in "-?[0-9]{0,6}[./:é-]?[0-9]{0,3}", precision in 1..=18_u8, scale in 0..9_u8) {
            let (text, scale) = (text.as_bytes(), scale.min(precision));
            if text.len() <= 8 {
                prop_assert_eq!(parsed(&HiveType::Int, text, 1).pop(), parse_integer(text));
            }
            for value in parsed(&HiveType::Decimal { precision, scale }, text, 9) {
                prop_assert_eq!(Some(Rescaled::Exact(value.into())), parse_decimal(text, precision, scale));
            }
        }

        #[test]
        fn dates_agree_with_the_exact_parser(text in "[0-9:][0-9]{3}[-,][01][0-9:]-[0-3][0-9/]|[0-9]{4}-02-(29|30)") {
            for day in parsed(&HiveType::Date, text.as_bytes(), 9) {
                prop_assert_eq!(Some(day as i32), parse_date(text.as_bytes()));
            }
        }
    }
}
