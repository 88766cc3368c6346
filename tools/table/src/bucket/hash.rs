//! Hive's hash codes, versions 1 and 2, for every type. NULL hashes to 0.

use arrow_array::{Array, cast::AsArray};
use hformat_core::{
    HiveType,
    column::{entries, presence},
    predicate::{Value, ValueReader},
};

use super::murmur::murmur;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

#[inline]
pub(super) fn fold(sum: i32, next: i32) -> i32 {
    sum.wrapping_mul(31).wrapping_add(next)
}

pub(super) fn fold_columns(columns: impl Iterator<Item = Vec<i32>>, rows: usize) -> Vec<i32> {
    let add = |sums: Vec<i32>, column: Vec<i32>| sums.into_iter().zip(column).map(|(a, b)| fold(a, b)).collect();
    columns.reduce(add).unwrap_or_else(|| vec![0; rows])
}

fn halves(bits: i64) -> i32 {
    (bits ^ bits >> 32) as i32
}

/// Java gives every NaN the same bits.
fn float_bits(value: f64) -> i32 {
    if value.is_nan() { 0x7FC0_0000 } else { (value as f32).to_bits() as i32 }
}

fn double_bits(value: f64) -> i64 {
    if value.is_nan() { 0x7FF8 << 48 } else { value.to_bits() as i64 }
}

fn decimal(mut unscaled: i128, mut scale: u8, version: u8) -> i32 {
    while scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    if version == 1 {
        // BigDecimal's: the magnitude's words, the sign, then the scale.
        let magnitude =
            [96, 64, 32, 0].iter().fold(0, |sum, shift| fold(sum, (unscaled.unsigned_abs() >> shift) as i32));
        return fold(magnitude.wrapping_mul(unscaled.signum() as i32), scale.into());
    }
    let sign_bits = (unscaled ^ unscaled >> 127).leading_zeros() as usize;
    murmur(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..])
}

/// Appends Hadoop's variable-length integer.
fn push_vint(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, base) = if value < 0 { (!value, -120) } else { (value, -112) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    out.push((base - bytes.len() as i8) as u8);
    out.extend_from_slice(bytes);
}

fn timestamp(since_1970: i128, version: u8) -> i32 {
    let (seconds, nanos) =
        (since_1970.div_euclid(NANOS_PER_SECOND) as i64, since_1970.rem_euclid(NANOS_PER_SECOND) as i64);
    if version == 1 {
        return halves(seconds << 30 | nanos);
    }
    // The bytes of a TimestampWritable: 31 bits of the seconds, the nanoseconds' digits reversed, the other seconds.
    let (reversed, _) = (0..9).fold((0, nanos), |(reversed, rest), _| (reversed * 10 + rest % 10, rest / 10));
    let (high, goes_on) = (seconds >> 31, seconds >> 31 != 0 || nanos != 0);
    let mut bytes = (seconds as u32 & 0x7FFF_FFFF | u32::from(goes_on) << 31).to_be_bytes().to_vec();
    if goes_on {
        push_vint(&mut bytes, if high == 0 { reversed } else { !reversed });
    }
    if high != 0 {
        push_vint(&mut bytes, high);
    }
    murmur(&bytes)
}

#[inline]
pub(super) fn value(value: &Value<'_>, ty: &HiveType, version: u8) -> i32 {
    use HiveType::*;
    match (value, ty, version) {
        (Value::Bytes(bytes), _, 1) => {
            bytes.iter().fold((*ty != String).into(), |sum, &it| fold(sum, (it as i8).into()))
        }
        (Value::Bytes(bytes), ..) => murmur(bytes),
        (&Value::Float(float), Float, 1) => float_bits(float),
        (&Value::Float(float), _, 1) => halves(double_bits(float)),
        // Hive turns the bits, as an integer, into a float again.
        (&Value::Float(float), Float, _) => murmur(&(float_bits(float) as f32).to_be_bytes()),
        (&Value::Float(float), ..) => murmur(&(double_bits(float) as f64).to_be_bytes()),
        (&Value::Integer(unscaled), &Decimal { scale, .. }, _) => decimal(unscaled, scale, version),
        (&Value::Integer(nanos), Timestamp(_) | TimestampLocalTz(_), _) => timestamp(nanos, version),
        (&Value::Integer(number), BigInt, 1) => halves(number as i64),
        (&Value::Integer(number), BigInt, _) => murmur(&(number as i64).to_be_bytes()),
        (&Value::Integer(number), Boolean | TinyInt, _) | (&Value::Integer(number), _, 1) => number as i32,
        (&Value::Integer(number), SmallInt, _) => murmur(&(number as i16).to_be_bytes()),
        (&Value::Integer(number), ..) => murmur(&(number as i32).to_be_bytes()),
    }
}

/// The hash of each row. A NULL array, map or struct has no children that are not NULL, and so comes to 0.
pub(super) fn column(array: &dyn Array, ty: &HiveType, version: u8) -> Vec<i32> {
    let rows = 0..array.len();
    match ty {
        HiveType::Struct(fields) => {
            let children = array.as_struct().columns().iter().zip(fields);
            fold_columns(children.map(|(child, field)| column(child, &field.ty, version)), array.len())
        }
        HiveType::Array(element) => {
            let (offsets, children) = entries(array);
            let hashes = column(&children[0], element, version);
            rows.map(|row| hashes[offsets[row] as usize..offsets[row + 1] as usize].iter().copied().fold(0, fold))
                .collect()
        }
        HiveType::Map(key, value) => {
            let (offsets, children) = entries(array);
            // Even version 2 hashes the values with version 1.
            let (keys, values) = (column(&children[0], key, version), column(&children[1], value, 1));
            let entry = |at: i32| keys[at as usize] ^ values[at as usize];
            rows.map(|row| (offsets[row]..offsets[row + 1]).map(entry).fold(0, i32::wrapping_add)).collect()
        }
        HiveType::Union(branches) => {
            let union = array.as_union();
            let hashes: Vec<_> = (0..).zip(branches).map(|(tag, ty)| column(union.child(tag), ty, version)).collect();
            rows.map(|row| hashes.get(union.type_id(row) as usize).map_or(0, |branch| branch[row])).collect()
        }
        _ => {
            let (Some(values), present) = (ValueReader::new(ty, array), presence(array)) else {
                return vec![0; array.len()];
            };
            let is_null = |row| present.as_ref().is_some_and(|present| present.is_null(row));
            rows.map(|row| if is_null(row) { 0 } else { value(&values.get(row), ty, version) }).collect()
        }
    }
}
