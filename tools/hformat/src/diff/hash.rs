//! A 128-bit hash of each row, computed a column at a time. A map's entries count in any order, and all NaNs are one.

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType,
    cast::AsArray,
    types::{
        Date32Type, Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
        IntervalMonthDayNanoType,
    },
};
use arrow_schema::DataType;
use hformat_core::column::{BytesColumn, entries, presence};
use xxhash_rust::xxh3::xxh3_128;

/// It is one-to-one in each argument, so rows that differ in one fixed-width value never collide. The rotation
/// keeps the arguments from cancelling when they are equal, or from counting the same when exchanged.
#[inline]
fn mix(state: u128, value: u128) -> u128 {
    let product = state.rotate_left(37).wrapping_add(value).wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835);
    product ^ product >> 64
}

const START: u128 = 0x243F_6A88_85A3_08D3_1319_8A2E_0370_7344;

/// Beyond every number that a column holds.
const NULL: u128 = 0x6A09_E667_F3BC_C908_B2FB_1366_EA95_7D3E;

/// Mixes each row's value, or its absence, into its hash.
#[inline]
fn add(hashes: &mut [u128], array: &dyn Array, value: impl Fn(usize) -> u128) {
    match presence(array) {
        None => hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = mix(*hash, value(row))),
        Some(present) => hashes.iter_mut().zip(&present).enumerate().for_each(|(row, (hash, present))| {
            *hash = if present { mix(*hash, value(row)) } else { mix(*hash, NULL) };
        }),
    }
}

fn add_each<T: ArrowPrimitiveType>(hashes: &mut [u128], array: &dyn Array, bits: impl Fn(T::Native) -> u128) {
    let values = array.as_primitive::<T>().values();
    add(hashes, array, |row| bits(values[row]));
}

fn float_bits(value: f64) -> u128 {
    if value.is_nan() { u128::MAX } else { value.to_bits().into() }
}

fn add_column(hashes: &mut [u128], array: &dyn Array) {
    match array.data_type() {
        DataType::Null => add(hashes, array, |_| 0),
        DataType::Boolean => add(hashes, array, |row| array.as_boolean().value(row).into()),
        DataType::Int8 => add_each::<Int8Type>(hashes, array, |it| it as u128),
        DataType::Int16 => add_each::<Int16Type>(hashes, array, |it| it as u128),
        DataType::Int32 => add_each::<Int32Type>(hashes, array, |it| it as u128),
        DataType::Int64 => add_each::<Int64Type>(hashes, array, |it| it as u128),
        DataType::Date32 => add_each::<Date32Type>(hashes, array, |it| it as u128),
        DataType::Decimal64(..) => add_each::<Decimal64Type>(hashes, array, |it| it as u128),
        DataType::Decimal128(..) => add_each::<Decimal128Type>(hashes, array, |it| it as u128),
        DataType::Float32 => add_each::<Float32Type>(hashes, array, |it| float_bits(it.into())),
        DataType::Float64 => add_each::<Float64Type>(hashes, array, float_bits),
        DataType::Interval(_) => {
            add_each::<IntervalMonthDayNanoType>(hashes, array, |it| (it.days as u128) << 64 | it.nanoseconds as u128)
        }
        DataType::Struct(_) => {
            let fields = hash_rows(array.as_struct().columns(), array.len());
            add(hashes, array, |row| fields[row]);
        }
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let branches =
                hash_rows(&fields.iter().map(|(tag, _)| union.child(tag).clone()).collect::<Vec<_>>(), array.len());
            add(hashes, array, |row| mix(branches[row], union.type_id(row) as u128));
        }
        DataType::List(_) | DataType::Map(..) => {
            let (offsets, children) = entries(array);
            let items = hash_rows(&children, children[0].len());
            add(hashes, array, |row| {
                let items = items[offsets[row] as usize..offsets[row + 1] as usize].iter().copied();
                if children.len() == 1 { items.fold(START, mix) } else { items.fold(START, u128::wrapping_add) }
            });
        }
        _ => match BytesColumn::of(array) {
            column @ BytesColumn { keys: Some(keys), .. } if column.entry_count() < keys.len() => {
                let known: Vec<u128> = (0..column.entry_count()).map(|index| xxh3_128(column.entry(index))).collect();
                add(hashes, array, |row| known[keys[row] as usize]);
            }
            column => add(hashes, array, |row| xxh3_128(column.value(row))),
        },
    }
}

/// The hashes are well mixed, so their sums can stand for sets of rows.
pub(super) fn hash_rows(columns: &[ArrayRef], rows: usize) -> Vec<u128> {
    let mut hashes = vec![START; rows];
    columns.iter().for_each(|column| add_column(&mut hashes, column));
    hashes.into_iter().map(|hash| mix(mix(hash, START), START)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use hformat_conformance::{Generator, Palette, Shape, json_rows};

    use super::*;

    #[test]
    fn rows_of_a_few_small_values_hash_alike_only_if_they_are_equal() {
        let schemas = [
            "a int, b int, c decimal(30,0), d boolean",
            "a struct<x:int>, b array<int>, c struct<x:int>",
            "a array<array<tinyint>>, b map<int,int>",
            "a uniontype<int,int>, b string, c string",
        ];
        for text in schemas {
            let schema = text.parse().unwrap();
            let batch = Generator::new(1, Palette::default(), Shape::Few, 0.3).batch(&schema, 5000);
            let (mut by_hash, mut by_row) = (HashMap::new(), HashMap::new());
            for (hash, row) in
                hash_rows(batch.columns(), batch.num_rows()).into_iter().zip(json_rows(&schema, &[batch]))
            {
                assert_eq!(*by_hash.entry(hash).or_insert_with(|| row.clone()), row, "{text}");
                assert_eq!(*by_row.entry(row).or_insert(hash), hash, "{text}");
            }
        }
    }
}
