//! A 128-bit hash of each row, computed a column at a time. A map's entries count in any order, and all NaNs are one.
//!
//! Each value is multiplied by its column's own odd, random-looking factor, and a row is the sum of those, well mixed.
//! So rows that differ in one fixed-width value never collide.

use std::hint::select_unpredictable;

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

/// It is one-to-one in each argument. The rotation keeps the arguments from cancelling when they are equal, or from
/// counting the same when exchanged.
#[inline]
fn mix(state: u128, value: u128) -> u128 {
    let product = state.rotate_left(37).wrapping_add(value).wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835);
    product ^ product >> 64
}

const START: u128 = 0x243F_6A88_85A3_08D3_1319_8A2E_0370_7344;

/// Beyond every number that a column holds.
const NULL: u128 = 0x6A09_E667_F3BC_C908_B2FB_1366_EA95_7D3E;

/// The rows' sums so far, and the factor of the column that is added next.
struct Sums<'a> {
    sums: &'a mut [u128],
    factor: u128,
}

impl Sums<'_> {
    /// Adds each row's term, or that of a NULL. `terms` has a slot for a NULL too.
    #[inline(always)]
    fn add_terms(self, array: &dyn Array, terms: impl Iterator<Item = u128>) {
        let (null, sums) = (NULL.wrapping_mul(self.factor), self.sums.iter_mut().zip(terms));
        match presence(array) {
            None => sums.for_each(|(sum, term)| *sum = sum.wrapping_add(term)),
            Some(present) => sums.zip(&present).for_each(|((sum, term), present)| {
                *sum = sum.wrapping_add(select_unpredictable(present, term, null));
            }),
        }
    }

    #[inline(always)]
    fn add(self, array: &dyn Array, values: impl Iterator<Item = u128>) {
        let factor = self.factor;
        self.add_terms(array, values.map(|value| value.wrapping_mul(factor)));
    }

    fn add_narrow<T: ArrowPrimitiveType>(self, array: &dyn Array, bits: impl Fn(T::Native) -> u64) {
        self.add(array, array.as_primitive::<T>().values().iter().map(|&value| bits(value).into()));
    }

    /// Wide values are mixed first, since a product keeps few traces of their highest bits.
    fn add_wide<T: ArrowPrimitiveType>(self, array: &dyn Array, bits: impl Fn(T::Native) -> u128) {
        self.add(array, array.as_primitive::<T>().values().iter().map(|&value| mix(START, bits(value))));
    }

    fn add_bytes(self, array: &dyn Array) {
        let (column, factor) = (BytesColumn::of(array), self.factor);
        match column.keys {
            Some(keys) if column.entry_count() < keys.len() => {
                let terms =
                    Vec::from_iter((0..column.entry_count()).map(|at| xxh3_128(column.entry(at)).wrapping_mul(factor)));
                self.add_terms(array, keys.iter().map(|&key| terms.get(key as usize).copied().unwrap_or(0)));
            }
            _ => self.add(array, (0..array.len()).map(|row| column.get(row).map_or(0, xxh3_128))),
        }
    }

    fn add_column(self, array: &dyn Array) {
        match array.data_type() {
            DataType::Null => self.add(array, std::iter::repeat(0)),
            DataType::Boolean => self.add(array, array.as_boolean().values().iter().map(u128::from)),
            DataType::Int8 => self.add_narrow::<Int8Type>(array, |it| it as u64),
            DataType::Int16 => self.add_narrow::<Int16Type>(array, |it| it as u64),
            DataType::Int32 => self.add_narrow::<Int32Type>(array, |it| it as u64),
            DataType::Int64 => self.add_narrow::<Int64Type>(array, |it| it as u64),
            DataType::Date32 => self.add_narrow::<Date32Type>(array, |it| it as u64),
            DataType::Decimal64(..) => self.add_narrow::<Decimal64Type>(array, |it| it as u64),
            DataType::Float32 => self.add_narrow::<Float32Type>(array, |it| float_bits(it.into())),
            DataType::Float64 => self.add_narrow::<Float64Type>(array, float_bits),
            DataType::Decimal128(..) => self.add_wide::<Decimal128Type>(array, |it| it as u128),
            DataType::Interval(_) => {
                self.add_wide::<IntervalMonthDayNanoType>(array, |it| (it.days as u128) << 64 | it.nanoseconds as u128)
            }
            DataType::Struct(_) => self.add(array, hash_rows(array.as_struct().columns(), array.len()).into_iter()),
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let branches = Vec::from_iter(fields.iter().map(|(tag, _)| union.child(tag).clone()));
                let tagged = hash_rows(&branches, array.len()).into_iter().zip(union.type_ids());
                self.add(array, tagged.map(|(branch, &tag)| mix(branch, tag as u128)));
            }
            DataType::List(_) | DataType::Map(..) => {
                let (offsets, children) = entries(array);
                let items = hash_rows(&children, children[0].len());
                let hash = |ends: &[i32]| {
                    let items = items[ends[0] as usize..ends[1] as usize].iter().copied();
                    if children.len() == 1 { items.fold(START, mix) } else { items.fold(START, u128::wrapping_add) }
                };
                self.add(array, offsets.windows(2).map(hash));
            }
            _ => self.add_bytes(array),
        }
    }
}

fn float_bits(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { value.to_bits() }
}

/// The hashes are well mixed, so their sums can stand for sets of rows.
pub(super) fn hash_rows(columns: &[ArrayRef], rows: usize) -> Vec<u128> {
    let mut sums = vec![START; rows];
    for (index, column) in columns.iter().enumerate() {
        Sums { sums: &mut sums, factor: xxh3_128(&index.to_le_bytes()) | 1 }.add_column(column);
    }
    sums.into_iter().map(|sum| [START; 3].into_iter().fold(sum, mix)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use hformat_conformance::{Generator, Palette, Shape, json_rows};

    use super::*;

    #[test]
    fn exchanging_values_between_rows_changes_the_sum_of_their_hashes() {
        let mut sums = std::collections::HashSet::new();
        for turn in 0..1000 {
            let [left, right] = [0, turn].map(|turn| Vec::from_iter((0..1000).map(|row| (row + turn) % 1000)));
            let columns = [left, right].map(|values| std::sync::Arc::new(arrow_array::Int64Array::from(values)) as _);
            let sum = hash_rows(&columns, 1000).into_iter().fold(0, u128::wrapping_add);
            assert!(sums.insert(sum as u64) && sums.insert((sum >> 64) as u64), "turn {turn}");
        }
    }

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
