//! A partition's values as columns, and as evidence for a filter.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array};
use hformat_core::{
    BadValues, ReadOptions, Result,
    predicate::{Bounds, Column, Predicate, ValueReader},
};
use hformat_table::partition::typed;

/// A column of one row, `rows` times over.
pub(crate) fn repeated(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    let zeros = Int32Array::from(vec![0; rows]);
    if value.data_type().is_string() && value.is_valid(0) {
        return Ok(Arc::new(DictionaryArray::try_new(zeros, value.clone())?));
    }
    Ok(arrow_select::take::take(value, &zeros, None)?)
}

/// What is left of a filter in partitions that start with these values. Its partition columns start at `first`.
pub(crate) fn prune(filter: &Predicate, first: usize, values: &[Option<String>]) -> Predicate {
    // A value that does not fit its type is NULL here. It is reported if its partition is read.
    let lenient = ReadOptions { bad_values: BadValues::Hive, ..ReadOptions::default() };
    let bounds = |column: &Column| {
        let text = values.get(column.path[0].checked_sub(first)?)?;
        let array = typed(text.as_deref(), &column.ty, &mut lenient.bad_values("")).ok()?;
        let values = ValueReader::new(&column.ty, &array)?;
        Some(Bounds::exactly(array.is_valid(0).then(|| values.get(0).into_owned())))
    };
    filter.given(&|column: &Column| bounds(column).unwrap_or(Bounds::UNKNOWN))
}
