//! Decodes decimals. Every value has a scale of its own, and Hive's writer drops trailing zeros.

use std::iter;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use hformat_core::{
    Gate, Result,
    column::{self, MAX_DECIMAL64_PRECISION},
    literal::{Rescaled, power_of_ten, rescale},
};
use multiversion::multiversion;

use super::{
    Input,
    values::{Rows, all_within, with_room},
};
use crate::rle::{IntegerReader, varint};

/// The digits of a batch's values: in 64 bits, and from the first that needs more, in 128.
struct Digits {
    count: usize,
    /// The first `filled` are read.
    narrow: Vec<i64>,
    filled: usize,
    wide: Vec<i128>,
}

impl Digits {
    /// Reads until there are at least `wanted`, and not many more, so that they are still in cache when they are used.
    fn read(&mut self, input: &mut Input, wanted: usize) -> Result<()> {
        self.narrow.resize(self.count.min(wanted + varint::WINDOW), 0);
        while self.filled + self.wide.len() < wanted {
            if self.wide.is_empty() {
                let (bytes, values) = varint::read_short(input.at_hand(), &mut self.narrow[self.filled..]);
                input.consume(bytes, |_| ())?;
                self.filled += values;
            }
            for _ in 0..wanted.saturating_sub(self.filled + self.wide.len()).min(16) {
                let value = varint::read_signed(input)?;
                match i64::try_from(value) {
                    Ok(value) if self.wide.is_empty() => {
                        self.narrow[self.filled] = value;
                        self.filled += 1;
                    }
                    _ => self.wide.push(value),
                }
            }
        }
        Ok(())
    }
}

pub fn decimals(
    input: &mut Input,
    scales: &mut IntegerReader,
    rows: Rows,
    (precision, scale): (u8, u8),
    gate: &mut Gate<'_>,
) -> Result<ArrayRef> {
    let mut digits = Digits { count: rows.values, narrow: with_room(rows.values), filled: 0, wide: Vec::new() };
    let largest = power_of_ten(precision.min(MAX_DECIMAL64_PRECISION)) as i64 - 1;
    // Values are brought to the column's scale until one cannot be. The scales from there on are kept.
    let (mut scaled, mut other_scales, mut outcome) = (0, Vec::new(), Ok(()));
    scales.read(rows.values, |mut block| {
        let end = scaled + other_scales.len() + block.len();
        if outcome.is_ok() {
            outcome = digits.read(input, end);
        }
        if outcome.is_err() {
            return;
        } else if other_scales.is_empty() && end <= digits.filled {
            let count = scale_up(&mut digits.narrow[scaled..end], block, scale.into(), largest);
            (scaled, block) = (scaled + count, &block[count..]);
        }
        other_scales.extend_from_slice(block);
    })?;
    outcome?;
    if other_scales.is_empty() {
        let values = rows.spread(digits.narrow);
        return Ok(match precision {
            ..=MAX_DECIMAL64_PRECISION => column::decimal64(values.into(), rows.present, precision, scale),
            _ => column::decimal(values.into_iter().map(i128::from).collect(), rows.present, precision, scale),
        });
    }
    let wide = digits.narrow[..digits.filled].iter().map(|&value| value.into()).chain(digits.wide).collect();
    let stored_scales = iter::repeat_n(scale.into(), scaled).chain(other_scales).collect();
    let (mut values, mut present) = (rows.spread(wide), BooleanBufferBuilder::new(rows.len));
    for (row, (value, from)) in values.iter_mut().zip(rows.spread(stored_scales)).enumerate() {
        let rescaled = rescale(*value, from, precision, scale);
        if !matches!(rescaled, Rescaled::Exact(_)) {
            let fate = if rescaled == Rescaled::Overflow {
                "had too many digits and became NULL"
            } else {
                "were rounded to their scale"
            };
            let cause = || format!("{value}E{} does not fit decimal({precision},{scale})", from.saturating_neg());
            gate.admit(row, fate, || (cause(), "declare a wider decimal with --ddl".to_owned()))?;
        }
        present.append(rescaled != Rescaled::Overflow);
        *value = if let Rescaled::Exact(fitted) | Rescaled::Rounded(fitted) = rescaled { fitted } else { 0 };
    }
    let present = NullBuffer::union(rows.present.as_ref(), Some(&present.finish().into()));
    Ok(column::decimal(values.into(), present.filter(|it| it.null_count() > 0), precision, scale))
}

/// Adds trailing zeros to bring values to `scale`, up to the first that would lose digits or pass `largest`. It gives their
/// number.
#[multiversion(targets("x86_64+avx2"))]
fn scale_up(values: &mut [i64], scales: &[i64], scale: i64, largest: i64) -> usize {
    /// 1,000, 100, 10 and 1, which a vector can pick from by shifting.
    const FACTORS: u64 = 0x03E8_0064_000A_0001;
    // These have every bit that any value's has, and so are no less than any.
    let (mut magnitude, mut shift) = (0, 0);
    for (&value, &from) in values.iter().zip(scales) {
        (magnitude, shift) = (magnitude | (value ^ value >> 63), shift | scale.wrapping_sub(from));
    }
    if shift == 0 && (magnitude < largest || all_within(values, -largest, largest)) {
        return values.len();
    }
    if (0..4).contains(&shift) && magnitude < (largest / power_of_ten(shift as u8) as i64).min(1 << 31) {
        for (value, &from) in values.iter_mut().zip(scales) {
            *value = i64::from(*value as i32) * i64::from((FACTORS >> (16 * (scale - from))) as u16);
        }
        return values.len();
    }
    for (at, (value, &from)) in values.iter_mut().zip(scales).enumerate() {
        let shift @ 0..=18 = scale.wrapping_sub(from) else { return at };
        match value.checked_mul(power_of_ten(shift as u8) as i64) {
            Some(product) if product.unsigned_abs() <= largest as u64 => *value = product,
            _ => return at,
        }
    }
    values.len()
}

#[cfg(test)]
mod tests {
    use hformat_core::{BadValues, ReadOptions};

    use super::*;
    use crate::rle::{Packing, Sign, Version, encode_integers};

    #[test]
    fn a_decimal_of_any_stored_scale_takes_the_columns_wherever_it_is() {
        // The stored digits and scale, the column's precision, and the digits at scale 2.
        let cases = [
            (-7, 0, 9, Some(-700)),
            (7, -1, 9, Some(7000)),
            (7, -2, 9, Some(70_000)),
            (-1 << 31, 0, 18, Some(-100 << 31)),
            (1 << 31, 0, 18, Some(100 << 31)),
            (1250, 3, 9, Some(125)),
            (1255, 3, 9, Some(126)),
            (-9_999_999, 0, 9, Some(-999_999_900)),
            (-10_000_000, 0, 9, None),
            (1, i64::MIN, 9, None),
            (1 << 62, 0, 18, None),
            (1 << 62, 0, 38, Some(100 << 62)),
            (1 << 70, 1, 38, Some(10 << 70)),
        ];
        let options = ReadOptions { bad_values: BadValues::Hive, ..ReadOptions::default() };
        for ((digits, from, precision, wanted), row) in
            cases.into_iter().flat_map(|it| [0, 1500, 4999].map(|row| (it, row)))
        {
            let mut stored = Vec::from_iter((0..5000).map(|at| (i128::from(at % 90), at % 3)));
            let mut expected = Vec::from_iter(stored.iter().map(|&(it, from)| Some(it * power_of_ten(2 - from as u8))));
            (stored[row], expected[row]) = ((digits, from), wanted);
            let (mut data, mut scales) = (Vec::new(), Vec::new());
            stored.iter().for_each(|&(digits, _)| varint::write_signed(digits, &mut data));
            encode_integers(&Vec::from_iter(stored.iter().map(|it| it.1)), Sign::Signed, Packing::Aligned, &mut scales);
            let mut scales =
                IntegerReader::new(Input::of(&scales), Default::default(), Version::V2, Sign::Signed).unwrap();
            let gate = &mut options.bad_values("d");
            let array = decimals(&mut Input::of(&data), &mut scales, Rows::all(5000), (precision, 2), gate).unwrap();
            let found = column::unscaled(&array)
                .into_iter()
                .enumerate()
                .map(|(row, &it)| array.is_valid(row).then_some(it))
                .collect::<Vec<_>>();
            assert!(found == expected, "{digits} at scale {from} in row {row} gave {:?}", found[row]);
        }
    }
}
