//! Prints the plain text of a column's values. Integers and decimals take eight digits at a time.

use std::sync::LazyLock;

use arrow_array::{
    Array, ArrowPrimitiveType,
    cast::AsArray,
    types::{Date32Type, Decimal64Type, Decimal128Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use hformat_core::{
    HiveType, Result,
    column::{self, BytesColumn, MAX_DECIMAL64_PRECISION},
    literal::{Printer, power_of_ten, write_date, write_decimal},
    serde::{Cell, Cells},
};
use multiversion::multiversion;

/// The text that [`Printer::write_text`] gives each value.
pub fn cells<'a>(ty: &HiveType, array: &'a dyn Array) -> Result<Cells<'a>> {
    let cells = match *ty {
        _ if ty.is_text() => return Ok(Cells::borrowed(&BytesColumn::of(array))),
        HiveType::TinyInt => numbers(values::<Int8Type>(array), 0),
        HiveType::SmallInt => numbers(values::<Int16Type>(array), 0),
        HiveType::Int => numbers(values::<Int32Type>(array), 0),
        HiveType::BigInt => numbers(values::<Int64Type>(array), 0),
        HiveType::Decimal { precision: ..=MAX_DECIMAL64_PRECISION, scale } => {
            numbers(values::<Decimal64Type>(array), scale)
        }
        HiveType::Decimal { scale, .. } => numbers(values::<Decimal128Type>(array), scale),
        HiveType::Double if let Some(cells) = short_doubles(values::<Float64Type>(array)) => cells,
        HiveType::Date => dates(values::<Date32Type>(array))?,
        _ => {
            let printer = Printer::new(ty, array);
            return Cells::build(array.len(), column::presence(array).as_ref(), |out, row| {
                printer.write_text(out, row);
                Ok(())
            });
        }
    };
    Ok(cells.with_nulls(array.nulls()))
}

fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
    array.as_primitive::<T>().values()
}

/// Room for a sign, sixteen digits and a point.
const SLOT: usize = 18;
/// Room after the last value, so that it too can be copied as a block.
const SPARE: usize = 64;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number, one a byte, the first in the lowest.
#[inline(always)]
fn digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

/// The text of each value, with `scale` of its digits after a point.
fn numbers<T: Copy + Into<i128>>(values: &[T], scale: u8) -> Cells<'static> {
    let (magnitude, any_negative) = reach(values);
    let room = 8 - u8::from(scale > 0) - u8::from(any_negative);
    if scale < room && magnitude < power_of_ten(room) as u64 {
        return in_words(&Vec::from_iter(values.iter().map(|&value| value.into() as i32)), scale.into());
    }
    in_slots(values, scale)
}

/// The greatest magnitude, or one of at least 64 bits if it has more, and whether any value is negative.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn reach<T: Copy + Into<i128>>(values: &[T]) -> (u64, bool) {
    let (mut least, mut greatest) = (0, 0);
    for &value in values {
        let value = i64::try_from(value.into()).unwrap_or(i64::MIN);
        (least, greatest) = (least.min(value), greatest.max(value));
    }
    (least.unsigned_abs().max(greatest as u64), least < 0)
}

/// For values whose whole text fits eight bytes. The loop is one of vectors.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn in_words(values: &[i32], scale: u32) -> Cells<'static> {
    let (mut data, mut cells) = (vec![0; 8 * values.len() + SPARE], vec![0..0; values.len()]);
    let whole = u64::MAX >> (8 * scale);
    let (shift, point) = if scale > 0 { (8, u64::from(b'.' ^ b'0') << (56 - 8 * scale)) } else { (0, 0) };
    for (row, ((&value, word), cell)) in values.iter().zip(data.as_chunks_mut().0).zip(&mut cells).enumerate() {
        let (magnitude, end) = (value.unsigned_abs(), 8 * row as u32 + 8);
        let more = [10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000].map(|power| u32::from(magnitude >= power));
        let len = more.iter().sum::<u32>().max(scale) + 1 + shift / 8 + u32::from(value < 0);
        let (digits, sign) = (digits(magnitude), if value < 0 { u64::from(b'-' ^ b'0') } else { 0 });
        *word = (((digits & whole) >> shift | point | digits & !whole | sign.wrapping_shl(64 - 8 * len)) ^ ZEROS)
            .to_le_bytes();
        *cell = end - len..end;
    }
    Cells { data: data.into(), cells }
}

/// Values of up to 16 digits get a slot of their own, so that no write waits for the length of the one before.
fn in_slots<T: Copy + Into<i128>>(values: &[T], scale: u8) -> Cells<'static> {
    let (mut data, fraction) = (vec![0; values.len() * SLOT + SPARE], usize::from(scale));
    let cell = |(row, &value): (usize, &T)| -> Cell {
        let (value, base) = (value.into(), row * SLOT);
        if value.unsigned_abs() >= EIGHT_DIGITS.pow(2).into() || scale >= 8 {
            let start = data.len() as u32;
            match i64::try_from(value) {
                Ok(narrow) => write_decimal(&mut data, narrow, scale),
                Err(_) => write_decimal(&mut data, value, scale),
            }
            return start..data.len() as u32;
        }
        let (magnitude, slot) = (value.unsigned_abs() as u64, &mut data[base..base + SLOT + 8]);
        let [high, low] = [magnitude / EIGHT_DIGITS, magnitude % EIGHT_DIGITS].map(|half| digits(half as u32));
        slot[1..9].copy_from_slice(&(high | ZEROS).to_le_bytes());
        slot[9..17].copy_from_slice(&(low | ZEROS).to_le_bytes());
        if fraction > 0 {
            slot[17 - fraction] = b'.';
            slot[SLOT - fraction..][..8].copy_from_slice(&((low | ZEROS) >> (8 * (8 - fraction))).to_le_bytes());
        }
        let sign = ((u128::from(low) << 64 | u128::from(high)).trailing_zeros() as usize / 8).min(15 - fraction);
        slot[sign] = b'-';
        (base + sign + usize::from(value >= 0)) as u32..(base + 17 + usize::from(fraction > 0)) as u32
    };
    let cells = values.iter().enumerate().map(cell).collect();
    Cells { data: data.into(), cells }
}

/// Prints doubles as decimals, if all are ones of few digits that need no exponent, as prices and measures are.
///
/// No two decimals of up to 15 digits are the same double, so one that reads back as the value is its shortest form.
fn short_doubles(values: &[f64]) -> Option<Cells<'static>> {
    let scaled = |scale: u8| {
        let (factor, mut unscaled) = (power_of_ten(scale) as f64, Vec::with_capacity(values.len()));
        for &value in values {
            let whole = (value * factor + 0.5_f64.copysign(value)) as i64;
            let is_plain = (1e-3..1e7).contains(&value.abs()) | (value.to_bits() == 0);
            (is_plain & (whole as f64 / factor == value)).then(|| unscaled.push(whole))?;
        }
        Some((unscaled, scale))
    };
    let (unscaled, scale) = scaled(2).or_else(|| scaled(7))?;
    let mut cells = numbers(&unscaled, scale);
    for cell in &mut cells.cells {
        let mut zeros = 1;
        for digit in cells.data[..cell.end as usize].iter().rev().take(usize::from(scale) - 1) {
            zeros &= u32::from(*digit == b'0');
            cell.end -= zeros;
        }
    }
    Some(cells)
}

/// The days from 1970 on whose text is kept.
const USUAL_DAYS: u32 = 1 << 15;
/// Fewer days than this do not pay for making that text.
const FEW_DAYS: usize = 64;

fn dates(days: &[i32]) -> Result<Cells<'static>> {
    static USUAL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut text = Vec::new();
        (0..USUAL_DAYS as i32).for_each(|day| write_date(&mut text, day));
        text
    });
    if days.len() >= FEW_DAYS && days.iter().fold(0, |bits, &day| bits | day as u32) < USUAL_DAYS {
        let cells = days.iter().map(|&day| day as u32 * 10..day as u32 * 10 + 10).collect();
        return Ok(Cells { data: USUAL.as_slice().into(), cells });
    }
    Cells::build(days.len(), None, |out, row| {
        write_date(out, days[row]);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn doubles_that_need_an_exponent_a_sign_or_many_digits_are_left() {
        for value in [-0.0, 1e7, 0.0009, 0.1 + 0.2, f64::NAN, f64::INFINITY] {
            assert!(short_doubles(&[1.0, value]).is_none(), "{value}");
        }
    }

    proptest! {
        #[test]
        fn short_doubles_are_spelt_as_by_the_plain_writer(seeds: Vec<(i32, u8)>, scale in 3..=7, least in 0..22_u8) {
            let value = |&(seed, shift): &(i32, u8)| f64::from(seed >> (least + shift % 10)) / 10_f64.powi(scale);
            let hundredths = seeds.iter().map(|(seed, _)| f64::from(seed >> (least + 2)) / 100.0).collect();
            for mut values in [Vec::from_iter(seeds.iter().map(value)), hundredths] {
                values.retain(|value| value.abs() >= 1e-3 || *value == 0.0);
                let cells = short_doubles(&values).unwrap();
                for (row, &value) in values.iter().enumerate() {
                    let mut expected = Vec::new();
                    hformat_core::literal::write_float(&mut expected, value);
                    prop_assert_eq!(cells.get(row), Some(&expected[..]));
                }
            }
        }

        #[test]
        fn dates_are_spelt_as_by_the_plain_writer(seeds: Vec<i16>, base in prop_oneof![0..40_000, -900_000..3_100_000], shift in 0..16) {
            let days: Vec<i32> = seeds.iter().map(|&seed| base + (i32::from(seed) >> shift)).collect();
            let cells = dates(&days).unwrap();
            for (row, &day) in days.iter().enumerate() {
                let mut expected = Vec::new();
                write_date(&mut expected, day);
                prop_assert_eq!(cells.get(row), Some(&expected[..]));
            }
        }

        #[test]
        fn numbers_are_spelt_as_by_the_plain_writer(seeds: Vec<(i64, u8)>, least in 0..56_u8, signed: bool, scale in 0..10_u8) {
            let values: Vec<i64> = seeds.iter().map(|(value, shift)| (value & if signed { -1 } else { i64::MAX }) >> (least + shift % (64 - least))).collect();
            let cells = numbers(&values, scale);
            for (row, &value) in values.iter().enumerate() {
                let mut expected = Vec::new();
                write_decimal(&mut expected, value, scale);
                prop_assert_eq!(cells.get(row), Some(&expected[..]));
            }
        }
    }
}
