//! Finds the rows of a batch that match.

use std::{
    cmp::Ordering,
    ops::{Bound, Range, RangeBounds},
};

use arrow_array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType,
    cast::AsArray,
    types::{Date32Type, Decimal64Type, Int32Type, Int64Type},
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use multiversion::multiversion;

use super::{Column, Leaf, Operator, Predicate, Test, Value, ValueReader};
use crate::{HiveType, column::presence, literal::power_of_ten, time::NANOS_PER_DAY};

impl Test {
    /// Whether a value passes.
    #[inline]
    pub fn accepts(&self, value: &Value<'_>) -> bool {
        match self {
            Self::IsNull => false,
            Self::In(values) => values.binary_search_by(|known| (known as &Value<'_>).cmp(value)).is_ok(),
            Self::Range(low, high) => (low.as_ref(), high.as_ref()).contains(value),
            Self::Like(pattern) => matches!(value, Value::Bytes(text) if pattern.matches(text)),
        }
    }

    /// The least and greatest 64-bit integer that pass, if all between them do and no other.
    fn integer_range(&self) -> Option<(i64, i64)> {
        let end = |bound: Bound<&Value<'_>>, inwards: i128, unbounded: i64| match bound {
            Bound::Included(&Value::Integer(value)) => value.try_into().ok(),
            Bound::Excluded(&Value::Integer(value)) => value.saturating_add(inwards).try_into().ok(),
            Bound::Unbounded => Some(unbounded),
            _ => None,
        };
        let (low, high) = match self {
            Self::In(values) if values.len() == 1 => (Bound::Included(&values[0]), Bound::Included(&values[0])),
            Self::Range(low, high) => (low.as_ref(), high.as_ref()),
            _ => return None,
        };
        end(low, 1, i64::MIN).zip(end(high, -1, i64::MAX))
    }
}

impl Column {
    /// This column's array, given that of its top-level column.
    pub fn within<'a>(&self, top: &'a ArrayRef) -> &'a ArrayRef {
        self.path[1..].iter().fold(top, |array, &field| array.as_struct().column(field))
    }
}

/// Which values lie from `low` to `high`, compared in their own width so that more fit a vector.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn within<T: Copy + Ord>(values: &[T], low: T, high: T) -> BooleanBuffer {
    let bit = |place: usize, value: T| u64::from((low <= value) & (value <= high)) << place;
    let ((whole, rest), mut words) = (values.as_chunks::<64>(), vec![0_u64; values.len() / 64 + 1]);
    for (word, values) in words.iter_mut().zip(whole) {
        *word = (0..64).fold(0, |word, place| word | bit(place, values[place])).to_le();
    }
    words[whole.len()] = (0..rest.len()).fold(0, |word, place| word | bit(place, rest[place])).to_le();
    BooleanBuffer::new(words.into(), 0, values.len())
}

fn between<T>(array: &dyn Array, (low, high): (i64, i64)) -> BooleanBuffer
where
    T: ArrowPrimitiveType<Native: Ord + Into<i64> + TryFrom<i64>>,
{
    let (least, greatest): (i64, i64) = (T::Native::MIN_TOTAL_ORDER.into(), T::Native::MAX_TOTAL_ORDER.into());
    match (low.max(least).try_into(), high.min(greatest).try_into()) {
        (Ok(low), Ok(high)) => within(array.as_primitive::<T>().values(), low, high),
        _ => BooleanBuffer::new_unset(array.len()),
    }
}

impl Leaf {
    /// Which values pass the test. What it says of a NULL means nothing.
    fn passing(&self, array: &dyn Array) -> BooleanBuffer {
        match (array.data_type(), self.test.integer_range()) {
            (DataType::Int32, Some(range)) => between::<Int32Type>(array, range),
            (DataType::Int64, Some(range)) => between::<Int64Type>(array, range),
            (DataType::Date32, Some(range)) => between::<Date32Type>(array, range),
            (DataType::Decimal64(..), Some(range)) => between::<Decimal64Type>(array, range),
            _ => {
                if let Some(dictionary) =
                    array.as_dictionary_opt::<Int32Type>().filter(|it| it.values().len() <= it.len())
                {
                    let (entries, keys) = (self.passing(dictionary.values()), dictionary.keys().values());
                    let passes = |key: usize| key < entries.len() && entries.value(key);
                    return BooleanBuffer::collect_bool(keys.len(), |row| passes(keys[row] as usize));
                }
                let Some(values) = ValueReader::new(&self.column.ty, array) else {
                    return BooleanBuffer::new_unset(array.len());
                };
                where_present(array.nulls(), array.len(), |row| self.test.accepts(&values.get(row)))
            }
        }
    }

    fn matching(&self, array: &dyn Array) -> BooleanBuffer {
        let present = presence(array).map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner);
        match (&self.test, self.negated) {
            (Test::IsNull, false) => !&present,
            (Test::IsNull, true) => present,
            (_, false) => &present & &self.passing(array),
            (_, true) => &present & &!&self.passing(array),
        }
    }
}

fn where_present(present: Option<&NullBuffer>, rows: usize, test: impl Fn(usize) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows, |row| present.is_none_or(|present| present.is_valid(row)) && test(row))
}

/// How many of a type's [`Value::Integer`] make one: one day for dates and timestamps, else the number 1.
fn unit(ty: &HiveType) -> i128 {
    match *ty {
        HiveType::Decimal { scale, .. } => power_of_ten(scale),
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => NANOS_PER_DAY.into(),
        _ => 1,
    }
}

fn compare(left: &Value<'_>, left_type: &HiveType, right: &Value<'_>, right_type: &HiveType) -> Ordering {
    match (left, right) {
        (&Value::Integer(left), &Value::Integer(right)) => match (unit(left_type), unit(right_type)) {
            (coarse, fine) if coarse <= fine => left.saturating_mul(fine / coarse).cmp(&right),
            (fine, coarse) => left.cmp(&right.saturating_mul(fine / coarse)),
        },
        (Value::Bytes(_), _) => left.cmp(right),
        _ => Value::Float(left.approximate(left_type)).cmp(&Value::Float(right.approximate(right_type))),
    }
}

fn compare_columns(columns: [(&Column, &ArrayRef); 2], operator: Operator, rows: usize) -> BooleanBuffer {
    let [(left, left_array), (right, right_array)] = columns;
    let readers = ValueReader::new(&left.ty, left_array).zip(ValueReader::new(&right.ty, right_array));
    let Some((lefts, rights)) = readers else { return BooleanBuffer::new_unset(rows) };
    let present = NullBuffer::union(left_array.nulls(), right_array.nulls());
    where_present(present.as_ref(), rows, |row| {
        operator.accepts(compare(&lefts.get(row), &left.ty, &rights.get(row), &right.ty))
    })
}

impl Predicate {
    /// Which of `rows` rows match. `top` gives the array of each of [`Self::top_columns`].
    pub fn matching_rows<'a>(&self, rows: usize, top: &impl Fn(usize) -> &'a ArrayRef) -> BooleanBuffer {
        let array = |column: &Column| column.within(top(column.path[0]));
        match self {
            Self::Constant(Some(true)) => BooleanBuffer::new_set(rows),
            Self::Constant(_) => BooleanBuffer::new_unset(rows),
            Self::Leaf(leaf) => leaf.matching(array(&leaf.column)),
            Self::Compare(left, operator, right) => {
                compare_columns([(left, array(left)), (right, array(right))], *operator, rows)
            }
            Self::And(parts) => parts.iter().fold(BooleanBuffer::new_set(rows), |so_far, part| {
                if so_far.count_set_bits() == 0 { so_far } else { &so_far & &part.matching_rows(rows, top) }
            }),
            Self::Or(parts) => parts
                .iter()
                .fold(BooleanBuffer::new_unset(rows), |so_far, part| &so_far | &part.matching_rows(rows, top)),
        }
    }

    /// The rows from the first match to the last, if any matches. A reader need decode its other columns only there.
    pub fn matching_span<'a>(&self, rows: usize, top: &impl Fn(usize) -> &'a ArrayRef) -> Option<Range<usize>> {
        let matches = self.matching_rows(rows, top);
        let (at, word) = matches.bit_chunks().iter_padded().enumerate().filter(|(_, word)| *word != 0).last()?;
        Some(matches.set_indices().next()?..64 * at + word.ilog2() as usize + 1)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;

    use super::*;

    #[test]
    fn a_range_matches_the_same_rows_at_every_length_and_past_the_types_ends() {
        let (least, greatest) = (i64::from(i32::MIN), i64::from(i32::MAX));
        let values = Vec::from_iter([i32::MAX, i32::MIN].into_iter().chain((0..200).map(|it| it * 37 % 101 - 50)));
        let ends = [least - 1, least, -50, 0, 49, greatest, greatest + 1];
        for (low, high) in ends.iter().flat_map(|&low| ends.map(|high| (low, high))) {
            let filter = Predicate::parse(&format!("n BETWEEN {low} AND {high}"), &"n int".parse().unwrap()).unwrap();
            for rows in [0, 1, 63, 64, 65, 128, 202] {
                let array: ArrayRef = Arc::new(Int32Array::from(values[..rows].to_vec()));
                let wanted = Vec::from_iter((0..rows).filter(|&row| (low..=high).contains(&values[row].into())));
                let found = Vec::from_iter(filter.matching_rows(rows, &|_| &array).set_indices());
                assert_eq!(found, wanted, "{low} to {high} in {rows} rows");
                let span = wanted.first().zip(wanted.last()).map(|(&first, &last)| first..last + 1);
                assert_eq!(filter.matching_span(rows, &|_| &array), span, "{low} to {high} in {rows} rows");
            }
        }
    }
}
