//! Prints the plain text of a column's values. Integers, decimals and dates take eight digits at a time.

use arrow_array::{
    Array, ArrowPrimitiveType,
    cast::AsArray,
    types::{Date32Type, Decimal64Type, Decimal128Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use hformat_core::{
    HiveType, Result,
    column::{self, BytesColumn, MAX_DECIMAL64_PRECISION},
    literal::{Printer, write_date, write_decimal},
    serde::{Cell, Cells},
    time::civil_from_days,
};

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
        HiveType::Date => dates(values::<Date32Type>(array)),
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

/// Room for a sign, eight digits and a point, or for a date.
const SLOT: usize = 10;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number, one a byte, the first in the lowest.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

/// The text of each value, with `scale` of its digits after a point.
fn numbers<T: Copy + Into<i128>>(values: &[T], scale: u8) -> Cells<'static> {
    let is_short = |&value: &T| value.into().unsigned_abs() < EIGHT_DIGITS.into();
    match values.iter().fold(true, |all, value| all & is_short(value)) {
        true => in_slots::<T, 0>(values, scale),
        false => in_slots::<T, 8>(values, scale),
    }
}

/// Values of up to 8 + `MORE` digits get a slot of their own, so that no write waits for the length of the one before.
fn in_slots<T: Copy + Into<i128>, const MORE: usize>(values: &[T], scale: u8) -> Cells<'static> {
    let (mut data, fraction) = (vec![0; values.len() * (SLOT + MORE) + 8], usize::from(scale));
    let cell = |(row, &value): (usize, &T)| -> Cell {
        let (value, base) = (value.into(), row * (SLOT + MORE));
        if value.unsigned_abs() >= 10_u128.pow(8 + MORE as u32) || scale >= 8 {
            let start = data.len() as u32;
            match i64::try_from(value) {
                Ok(narrow) => write_decimal(&mut data, narrow, scale),
                Err(_) => write_decimal(&mut data, value, scale),
            }
            return start..data.len() as u32;
        }
        let (magnitude, slot) = (value.unsigned_abs() as u64, &mut data[base..base + SLOT + MORE + 8]);
        let (low, zeros) = if MORE == 0 {
            (digits(magnitude), digits(magnitude).trailing_zeros())
        } else {
            let (high, low) = (digits(magnitude / EIGHT_DIGITS), digits(magnitude % EIGHT_DIGITS));
            slot[1..9].copy_from_slice(&(high | ZEROS).to_le_bytes());
            (low, (u128::from(low) << 64 | u128::from(high)).trailing_zeros())
        };
        slot[MORE + 1..][..8].copy_from_slice(&(low | ZEROS).to_le_bytes());
        if fraction > 0 {
            slot[MORE + 9 - fraction] = b'.';
            slot[MORE + SLOT - fraction..][..8].copy_from_slice(&((low | ZEROS) >> (8 * (8 - fraction))).to_le_bytes());
        }
        let sign = (zeros as usize / 8).min(MORE + 7 - fraction);
        slot[sign] = b'-';
        (base + sign + usize::from(value >= 0)) as u32..(base + MORE + 9 + usize::from(fraction > 0)) as u32
    };
    let cells = values.iter().enumerate().map(cell).collect();
    Cells { data: data.into(), cells }
}

/// Days that lie close together share their text.
fn dates(days: &[i32]) -> Cells<'static> {
    let (first, last) = days.iter().fold((i32::MAX, i32::MIN), |(first, last), &day| (first.min(day), last.max(day)));
    if (first.abs_diff(last) as usize) < days.len() / 2 {
        let Cells { data, cells } = each_date(first..=last);
        return Cells { data, cells: days.iter().map(|day| cells[(day - first) as usize].clone()).collect() };
    }
    each_date(days.iter().copied())
}

fn each_date(days: impl Iterator<Item = i32>) -> Cells<'static> {
    let mut data = vec![0; days.size_hint().0 * SLOT];
    let cell = |(row, day): (usize, i32)| -> Cell {
        let (year @ 0..=9999, month, day) = civil_from_days(day) else {
            let start = data.len() as u32;
            write_date(&mut data, day);
            return start..data.len() as u32;
        };
        let [a, b, c, d, e, f, g, h] =
            (digits((year as u32 * 10_000 + month * 100 + day).into()) | ZEROS).to_le_bytes();
        data[row * SLOT..][..SLOT].copy_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
        (row * SLOT) as u32..((row + 1) * SLOT) as u32
    };
    let cells = days.enumerate().map(cell).collect();
    Cells { data: data.into(), cells }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn dates_are_spelt_as_by_the_plain_writer(seeds: Vec<i16>, base in -900_000..3_100_000, shift in 0..16) {
            let days: Vec<i32> = seeds.iter().map(|&seed| base + (i32::from(seed) >> shift)).collect();
            let cells = dates(&days);
            for (row, &day) in days.iter().enumerate() {
                let mut expected = Vec::new();
                write_date(&mut expected, day);
                prop_assert_eq!(cells.get(row), Some(&expected[..]));
            }
        }

        #[test]
        fn numbers_are_spelt_as_by_the_plain_writer(seeds: Vec<(i64, u8)>, least in 0..45_u8, scale in 0..10_u8) {
            let values: Vec<i64> = seeds.iter().map(|(value, shift)| value >> (least + shift % (64 - least))).collect();
            let cells = numbers(&values, scale);
            for (row, &value) in values.iter().enumerate() {
                let mut expected = Vec::new();
                write_decimal(&mut expected, value, scale);
                prop_assert_eq!(cells.get(row), Some(&expected[..]));
            }
        }
    }
}
