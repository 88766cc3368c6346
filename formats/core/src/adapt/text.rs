//! Makes bytes into text: valid UTF-8, within its length, and without padding.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, cast::AsArray, types::Int32Type};
use arrow_schema::DataType;

use super::{Gates, with_children};
use crate::{
    Gate, HiveType, Result, Schema,
    column::{self, BytesBuilder, BytesColumn, trim_padding},
    literal::quoted,
};

/// A plain Binary column of what `write` appends for each row that is not NULL.
fn rewritten(array: &dyn Array, mut write: impl FnMut(usize, &[u8], &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
    let (values, mut builder) = (BytesColumn::of(array), BytesBuilder::with_capacity(array.len()));
    builder.data.reserve(values.value_bytes());
    for row in 0..array.len() {
        match values.get(row) {
            Some(value) => write(row, value, &mut builder.data).map(|()| builder.end_value())?,
            None => builder.push_null(),
        }
    }
    builder.finish()
}

/// Whether any value passes the test. It may also be asked of entries that no row uses.
fn any_value(column: &BytesColumn<'_>, test: impl Fn(&[u8]) -> bool) -> bool {
    if column.entry_count() <= column.rows() {
        (0..column.entry_count()).any(|index| test(column.entry(index)))
    } else {
        (0..column.rows()).filter_map(|row| column.get(row)).any(test)
    }
}

/// The first `limit` characters of a value.
#[inline]
fn first_characters(value: &[u8], limit: usize) -> &[u8] {
    if value.len() <= limit {
        return value;
    }
    let mut starts = value.iter().enumerate().filter(|(_, byte)| *byte & 0xC0 != 0x80);
    starts.nth(limit).map_or(value, |(end, _)| &value[..end])
}

pub(super) fn trim(array: &ArrayRef) -> Result<ArrayRef> {
    if !any_value(&BytesColumn::of(array), |value| value.ends_with(b" ")) {
        return Ok(array.clone());
    }
    match array.as_dictionary_opt::<Int32Type>() {
        Some(dictionary) if dictionary.values().len() <= array.len() => {
            Ok(Arc::new(dictionary.with_values(trim(dictionary.values())?)))
        }
        _ => rewritten(array, |_, value, out| {
            out.extend_from_slice(trim_padding(value));
            Ok(())
        }),
    }
}

/// Cuts values to the length of a char or varchar, as Hive does.
pub(super) fn fit(array: &ArrayRef, ty: &HiveType, gate: &mut Gate<'_>) -> Result<ArrayRef> {
    let (array, limit) = match *ty {
        HiveType::Char(limit) => (trim(array)?, limit as usize),
        HiveType::Varchar(limit) => (array.clone(), limit as usize),
        _ => return Ok(array.clone()),
    };
    if !any_value(&BytesColumn::of(&array), |value| first_characters(value, limit).len() < value.len()) {
        return Ok(array);
    }
    let cut = rewritten(&array, |row, value, out| {
        let kept = first_characters(value, limit);
        if kept.len() < value.len() {
            let problem = || (format!("{} is too long for {ty}", quoted(value)), "declare the column as string".into());
            gate.admit(row, "were too long and were cut", problem)?;
        }
        out.extend_from_slice(kept);
        Ok(())
    })?;
    if matches!(ty, HiveType::Char(_)) { trim(&cut) } else { Ok(cut) }
}

/// A Binary array, or a dictionary of one, as Utf8, if every entry is valid.
pub fn as_utf8(array: &ArrayRef) -> Option<ArrayRef> {
    if let Some(dictionary) = array.as_dictionary_opt::<Int32Type>() {
        return Some(Arc::new(dictionary.with_values(as_utf8(dictionary.values())?)));
    }
    let Some(binary) = array.as_binary_opt::<i32>() else { return Some(array.clone()) };
    let column = BytesColumn::of(binary);
    let valid = column.entry_bytes().is_ascii()
        || simdutf8::basic::from_utf8(column.entry_bytes()).is_ok_and(|text| {
            column.offsets.iter().all(|end| text.is_char_boundary((end - column.offsets[0]) as usize))
        });
    let (offsets, data, nulls) = binary.clone().into_parts();
    // SAFETY: the parts come from a valid Binary array, and each of its values was just seen to be UTF-8.
    valid.then(|| Arc::new(unsafe { StringArray::new_unchecked(offsets, data, nulls) }) as ArrayRef)
}

fn check_column(array: &ArrayRef, ty: &HiveType, name: &str, gates: &dyn Gates) -> Result<ArrayRef> {
    if ty.is_nested() && ty.any(&HiveType::is_text) {
        let check = |children: &[ArrayRef], _| {
            let each = children.iter().zip(ty.children());
            each.map(|(child, (part, ty))| check_column(child, ty, &format!("{name}.{part}"), gates)).collect()
        };
        return with_children(array, ty, &mut gates.gate(name), check);
    }
    if !ty.is_text() || *array.data_type() == DataType::Utf8 {
        return Ok(array.clone());
    }
    if let Some(text) = as_utf8(array) {
        return Ok(text);
    }
    let mut gate = gates.gate(name);
    let repaired = rewritten(array, |row, value, out| {
        let text = String::from_utf8_lossy(value);
        if text.as_bytes() != value {
            let remedy = "name the file's encoding with --encoding, declare the column as binary";
            let problem = || (format!("{} is not UTF-8", quoted(value)), remedy.to_owned());
            gate.admit(row, "were not UTF-8, and their bad bytes became U+FFFD", problem)?;
        }
        out.extend_from_slice(text.as_bytes());
        Ok(())
    })?;
    Ok(Arc::new(StringArray::try_from_binary(repaired.as_binary::<i32>().clone())?))
}

/// Gives every string, varchar and char of a batch as Utf8. Bytes that are not UTF-8 are bad values.
pub fn check_utf8(batch: &RecordBatch, schema: &Schema, gates: &dyn Gates) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.iter());
    let columns = columns.map(|(array, field)| check_column(array, &field.ty, &field.name, gates));
    column::batch(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// Gives checked columns of one type the same Arrow type, so that their rows can be mixed.
pub fn without_dictionaries(array: &ArrayRef, ty: &HiveType) -> Result<ArrayRef> {
    if array.as_any_dictionary_opt().is_some() {
        return column::expand(array);
    }
    if !ty.is_nested() {
        return Ok(array.clone());
    }
    let each = |children: &[ArrayRef], _| {
        children.iter().zip(ty.children()).map(|(child, (_, ty))| without_dictionaries(child, ty)).collect()
    };
    with_children(array, ty, &mut crate::ReadOptions::default().gate(""), each)
}
