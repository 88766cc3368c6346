//! The Arrow form that columns take between a reader and a writer.
//!
//! | Hive | Arrow |
//! |---|---|
//! | void, boolean, integers, float, double | Null, Boolean, Int8 to Int64, Float32, Float64 |
//! | decimal | Decimal64 up to 18 digits, else Decimal128 |
//! | string, varchar, char, binary | Utf8 or Binary, plain or as an Int32 dictionary: see [`BytesColumn`] |
//! | date | Date32 |
//! | both timestamps | [`TimestampArray`] |
//! | array, map, struct | List, Map, Struct |
//! | uniontype | sparse Union, whose extra last child is Null: a NULL union differs from a tagged NULL |
//!
//! A reader may give text as Binary, unchecked, padded and of any length: the adapter checks it once, so writers get
//! valid UTF-8, char without padding, and no value over its length. Batches of one schema may therefore differ in
//! their Arrow types, and the Hive [`Schema`] travels beside them.
//!
//! A NULL array or map is empty. Under a NULL struct, and in a union's other branches, the children are NULL.
//! The slot of a NULL holds any value. Any array may be a slice.

mod builder;
mod bytes;

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Decimal64Array, Decimal128Array, IntervalMonthDayNanoArray, ListArray, MapArray, RecordBatch,
    RecordBatchOptions, StructArray, UnionArray, cast::AsArray, types::Decimal64Type, types::Decimal128Type,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField, Fields, UnionFields};
pub use builder::{BytesBuilder, ColumnBuilder, ListBuilder, StructBuilder, UnionBuilder, Values};
pub use bytes::{BytesColumn, expand, pick_bytes, trim_padding};

use crate::{Error, Field, Gate, HiveType, Result, Schema};

/// Timestamps, each a [`crate::time::Timestamp`] held as its day and nanoseconds. Arrow's kernels order them rightly.
pub type TimestampArray = IntervalMonthDayNanoArray;

/// The most digits of a decimal that is held in 64 bits.
pub const MAX_DECIMAL64_PRECISION: u8 = 18;

fn field_of(name: &str, array: &dyn Array) -> ArrowField {
    ArrowField::new(name, array.data_type().clone(), true)
}

fn fields_of(fields: &[Field], columns: &[ArrayRef]) -> Fields {
    fields.iter().zip(columns).map(|(field, column)| field_of(&field.name, column)).collect()
}

/// A batch of `rows` rows, named after `schema`.
pub fn batch(schema: &Schema, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let schema = Arc::new(arrow_schema::Schema::new(fields_of(schema, &columns)));
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// A column of `len` NULLs.
pub fn nulls(ty: &HiveType, len: usize) -> Result<ArrayRef> {
    let mut builder = ColumnBuilder::new(ty, len);
    (0..len).for_each(|_| builder.push_null());
    builder.finish(ty)
}

/// A decimal column of up to 18 digits, from unscaled values that fit its precision.
pub fn decimal64(values: ScalarBuffer<i64>, nulls: Option<NullBuffer>, precision: u8, scale: u8) -> ArrayRef {
    Arc::new(Decimal64Array::new(values, nulls).with_data_type(DataType::Decimal64(precision, scale as i8)))
}

/// A decimal column of any precision, from unscaled values that fit it.
pub fn decimal(values: ScalarBuffer<i128>, nulls: Option<NullBuffer>, precision: u8, scale: u8) -> ArrayRef {
    if precision <= MAX_DECIMAL64_PRECISION {
        return decimal64(values.iter().map(|&value| value as i64).collect(), nulls, precision, scale);
    }
    Arc::new(Decimal128Array::new(values, nulls).with_data_type(DataType::Decimal128(precision, scale as i8)))
}

/// The unscaled values of a decimal column of either width.
pub fn unscaled(array: &dyn Array) -> ScalarBuffer<i128> {
    match array.as_primitive_opt::<Decimal64Type>() {
        Some(narrow) => narrow.values().iter().map(|&value| i128::from(value)).collect(),
        None => array.as_primitive::<Decimal128Type>().values().clone(),
    }
}

/// Some `rows` of a 64-bit decimal column with no NULL, as Decimal128. It saves a filter's pass on the way to plain Arrow.
pub fn widen_rows(array: &dyn Array, rows: &BooleanBuffer) -> Option<ArrayRef> {
    let narrow = array.as_primitive_opt::<Decimal64Type>().filter(|narrow| narrow.null_count() == 0)?;
    let mut values = Vec::with_capacity(rows.count_set_bits());
    for (start, end) in rows.set_slices() {
        values.extend(narrow.values()[start..end].iter().map(|&value| i128::from(value)));
    }
    let ty = DataType::Decimal128(narrow.precision(), narrow.scale());
    Some(Arc::new(Decimal128Array::new(values.into(), None).with_data_type(ty)))
}

/// An array column.
pub fn list(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(ListArray::try_new(field_of("element", &elements).into(), offsets, elements, nulls)?))
}

/// A map column, from keys that are not NULL.
pub fn map(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let fields = vec![field_of("key", &keys).with_nullable(false), field_of("value", &values)];
    let entries = StructArray::try_new(fields.into(), vec![keys, values], None)?;
    let field = field_of("entries", &entries).with_nullable(false);
    Ok(Arc::new(MapArray::try_new(field.into(), offsets, entries, nulls, false)?))
}

/// A map column from a file that may hold NULL keys, which are bad values: Hive drops their entries.
pub fn map_dropping_null_keys(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
    gate: &mut Gate<'_>,
) -> Result<ArrayRef> {
    let Some(present) = keys.logical_nulls().filter(|present| present.null_count() > 0) else {
        return map(offsets, keys, values, nulls);
    };
    for index in (!present.inner()).set_indices() {
        let problem = || ("a map has a NULL key".to_owned(), "correct the data".to_owned());
        gate.admit(index, "were NULL map keys, whose entries were dropped", problem)
            .map_err(|e| e.in_list(&offsets))?;
    }
    let kept =
        |range: &[i32]| present.inner().slice(range[0] as usize, (range[1] - range[0]) as usize).count_set_bits();
    let keep = arrow_array::BooleanArray::new(present.inner().clone(), None);
    let [keys, values] = [keys, values].map(|child| arrow_select::filter::filter(&child, &keep));
    map(OffsetBuffer::from_lengths(offsets.windows(2).map(kept)), keys?, values?, nulls)
}

/// A struct column of `len` values, whose children are NULL wherever it is.
pub fn structure(fields: &[Field], children: Vec<ArrayRef>, nulls: Option<NullBuffer>, len: usize) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new_with_length(fields_of(fields, &children), children, nulls, len)?))
}

/// A union column. Each branch is as long as `tags`; the tag `branches.len()` means NULL.
pub fn union(tags: ScalarBuffer<i8>, mut branches: Vec<ArrayRef>) -> Result<ArrayRef> {
    let last =
        i8::try_from(branches.len()).map_err(|_| Error::limit("a union's branch count", branches.len(), i8::MAX))?;
    branches.push(Arc::new(arrow_array::NullArray::new(tags.len())));
    let name = |tag: i8| if tag == last { "null".to_owned() } else { format!("_{tag}") };
    let fields: UnionFields =
        (0..=last).zip(&branches).map(|(tag, it)| (tag, field_of(&name(tag), it).into())).collect();
    Ok(Arc::new(UnionArray::try_new(fields, tags, None, branches)?))
}

/// Which values are not NULL, or `None` if all. Unlike Arrow's own, it covers void and counts a tagged NULL as a value.
pub fn presence(array: &dyn Array) -> Option<NullBuffer> {
    let present = match array.data_type() {
        DataType::Null => Some(NullBuffer::new_null(array.len())),
        DataType::Union(fields, _) => {
            let (tags, null) = (array.as_union().type_ids(), (fields.len() - 1) as i8);
            Some(BooleanBuffer::collect_bool(tags.len(), |index| tags[index] != null).into())
        }
        _ => array.nulls().cloned(),
    };
    present.filter(|present| present.null_count() > 0)
}

/// The offsets of an array or map column, counted from 0, and its children cut to the part that they cover.
pub fn entries(array: &dyn Array) -> (OffsetBuffer<i32>, Vec<ArrayRef>) {
    let (offsets, children) = match array.as_map_opt() {
        Some(map) => (map.offsets(), map.entries().columns()),
        None => (array.as_list::<i32>().offsets(), std::slice::from_ref(array.as_list::<i32>().values())),
    };
    let (start, end) = (offsets[0], offsets[offsets.len() - 1]);
    let children = children.iter().map(|child| child.slice(start as usize, (end - start) as usize)).collect();
    (offsets.clone().subtract(start), children)
}

/// About how many bytes the values of this slice take when written out. It does not depend on spare capacity, so the
/// same rows always weigh the same.
pub fn weight(array: &dyn Array) -> usize {
    let len = array.len();
    match array.data_type() {
        DataType::Utf8 | DataType::Binary | DataType::Dictionary(..) => 4 * len + BytesColumn::of(array).value_bytes(),
        DataType::List(_) | DataType::Map(..) => 4 * len + entries(array).1.iter().map(|it| weight(it)).sum::<usize>(),
        DataType::Struct(_) => len / 8 + array.as_struct().columns().iter().map(|it| weight(it)).sum::<usize>(),
        DataType::Union(fields, _) => {
            len + fields.iter().map(|(tag, _)| weight(array.as_union().child(tag))).sum::<usize>()
        }
        other => len * other.primitive_width().unwrap_or(1),
    }
}
