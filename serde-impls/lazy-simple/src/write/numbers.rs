//! Writes integers and decimals, eight digits at a time.

use hformat_core::{
    literal::write_decimal,
    serde::{Cell, Cells},
};

/// Room for a sign, eight digits and a point.
const SLOT: usize = 10;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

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
///
/// Most values get a slot of their own, so that no write waits for the length of the one before.
pub(super) fn cells<T: Copy + Into<i128>>(values: &[T], scale: u8) -> Cells<'static> {
    let (mut data, fraction) = (vec![0; values.len() * SLOT + 8], usize::from(scale));
    let cell = |(row, &value): (usize, &T)| -> Cell {
        let (value, base) = (value.into(), row * SLOT);
        if value.unsigned_abs() >= 100_000_000 || scale >= 8 {
            let start = data.len() as u32;
            match i64::try_from(value) {
                Ok(narrow) => write_decimal(&mut data, narrow, scale),
                Err(_) => write_decimal(&mut data, value, scale),
            }
            return start..data.len() as u32;
        }
        let (digits, slot) = (digits(value.unsigned_abs() as u64), &mut data[base..base + SLOT + 8]);
        slot[1..9].copy_from_slice(&(digits | ZEROS).to_le_bytes());
        if fraction > 0 {
            slot[9 - fraction] = b'.';
            slot[SLOT - fraction..][..8].copy_from_slice(&((digits | ZEROS) >> (8 * (8 - fraction))).to_le_bytes());
        }
        let sign = (digits.trailing_zeros() as usize / 8).min(7 - fraction);
        slot[sign] = b'-';
        (base + sign + usize::from(value >= 0)) as u32..(base + 9 + usize::from(fraction > 0)) as u32
    };
    let cells = values.iter().enumerate().map(cell).collect();
    Cells { data: data.into(), cells }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn numbers_are_spelt_as_by_the_plain_writer(seeds: Vec<(i64, u8)>, scale in 0..10_u8) {
            let values: Vec<i64> = seeds.iter().map(|(value, shift)| value >> (24 + shift % 40)).collect();
            let cells = cells(&values, scale);
            for (row, &value) in values.iter().enumerate() {
                let mut expected = Vec::new();
                write_decimal(&mut expected, value, scale);
                prop_assert_eq!(cells.get(row), Some(&expected[..]));
            }
        }
    }
}
