//! One view over the physical forms of string and binary columns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray, cast::AsArray, types::Int32Type};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::BytesBuilder;
use crate::{
    Result,
    serde::{Cell, NULL_CELL},
};

/// A Utf8 or Binary array, or an Int32 dictionary of either. A dictionary's own entries are never NULL.
#[derive(Clone, Copy, Debug)]
pub struct BytesColumn<'a> {
    /// Entry `i` is `data[offsets[i]..offsets[i + 1]]`. The first offset may not be 0.
    pub offsets: &'a [i32],
    /// The entries' bytes.
    pub data: &'a [u8],
    /// For a dictionary, each row's entry; a NULL row's may be out of range. Otherwise row `i` is entry `i`.
    pub keys: Option<&'a [i32]>,
    /// Which rows are not NULL.
    pub nulls: Option<&'a NullBuffer>,
}

impl<'a> BytesColumn<'a> {
    /// Views an array.
    ///
    /// # Panics
    /// If it has none of those forms.
    pub fn of(array: &'a dyn Array) -> Self {
        let (entries, keys) = match array.as_dictionary_opt::<Int32Type>() {
            Some(dictionary) => (dictionary.values().as_ref(), Some(&dictionary.keys().values()[..])),
            None => (array, None),
        };
        let (offsets, data) = match entries.as_string_opt::<i32>() {
            Some(text) => (text.value_offsets(), text.value_data()),
            None => (entries.as_binary::<i32>().value_offsets(), entries.as_binary::<i32>().value_data()),
        };
        Self { offsets, data, keys, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0) }
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.keys.map_or(self.entry_count(), <[i32]>::len)
    }

    /// The number of entries: a dictionary's size, or else the number of rows.
    #[inline]
    pub fn entry_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// An entry's bytes.
    #[inline]
    pub fn entry(&self, index: usize) -> &'a [u8] {
        &self.data[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// The bytes of all entries, end to end.
    #[inline]
    pub fn entry_bytes(&self) -> &'a [u8] {
        &self.data[self.offsets[0] as usize..self.offsets[self.entry_count()] as usize]
    }

    /// The bytes of a row that is not NULL.
    #[inline]
    pub fn value(&self, row: usize) -> &'a [u8] {
        self.entry(self.keys.map_or(row, |keys| keys[row] as usize))
    }

    /// The bytes of a row, or `None` if it is NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a [u8]> {
        self.nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| self.value(row))
    }

    /// Where in `data` a row is.
    #[inline(always)]
    fn cell(&self, row: usize) -> Cell {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return NULL_CELL;
        }
        let entry = self.keys.map_or(row, |keys| keys[row] as usize);
        self.offsets[entry] as u32..self.offsets[entry + 1] as u32
    }

    /// The total length of the rows. For a dictionary of short entries it is an estimate.
    pub fn value_bytes(&self) -> usize {
        const FEW_BYTES: usize = 1024;
        let bytes = self.entry_bytes().len();
        match self.keys {
            None => bytes,
            Some(keys) if bytes <= FEW_BYTES => keys.len() * bytes / self.entry_count().max(1),
            Some(keys) => (0..keys.len()).filter_map(|row| self.get(row)).map(<[u8]>::len).sum(),
        }
    }
}

/// A plain column of chosen `rows`, each the index of one of the `parts` and of a row in it. It is Utf8 if all those are.
pub fn pick_bytes(parts: &[ArrayRef], rows: impl ExactSizeIterator<Item = (usize, usize)>) -> Result<ArrayRef> {
    let columns = Vec::from_iter(parts.iter().map(|part| BytesColumn::of(part)));
    let [bytes, all] =
        [BytesColumn::value_bytes, BytesColumn::rows].map(|size| columns.iter().map(size).sum::<usize>());
    let mut builder = BytesBuilder::with_capacity(rows.len());
    let expected = bytes.div_ceil(all.max(1)) * rows.len();
    builder.data.reserve((expected + expected / 16).min(i32::MAX as usize) + 64);
    match columns[..] {
        [only] if only.data.len() < rows.len() => {
            // With room after them, even the last entries of a small dictionary are copied as blocks.
            let padded = [only.data, &[0; 64]].concat();
            builder.extend(rows.map(|(_, row)| (&padded[..], only.cell(row))));
        }
        [only] => builder.extend(rows.map(|(_, row)| (only.data, only.cell(row)))),
        _ => {
            // With all the places known first, more of the bytes are on their way from memory at once.
            let cells = Vec::from_iter(rows.map(|(part, row)| (part as u32, columns[part].cell(row))));
            builder.extend(cells.into_iter().map(|(part, cell)| (columns[part as usize].data, cell)));
        }
    }
    let (picked, entries) =
        (builder.finish()?, |part: &ArrayRef| part.as_any_dictionary_opt().map_or(part, |it| it.values()).clone());
    if parts.iter().any(|part| *entries(part).data_type() != DataType::Utf8) {
        return Ok(picked);
    }
    let (offsets, data, nulls) = picked.as_binary::<i32>().clone().into_parts();
    // SAFETY: the parts come from a valid Binary array, each of whose values is a whole value of a Utf8 array.
    Ok(Arc::new(unsafe { StringArray::new_unchecked(offsets, data, nulls) }))
}

/// A dictionary's rows as a plain column.
pub fn expand(dictionary: &ArrayRef) -> Result<ArrayRef> {
    pick_bytes(std::slice::from_ref(dictionary), (0..dictionary.len()).map(|row| (0, row)))
}

/// A char value without its padding.
#[inline]
pub fn trim_padding(value: &[u8]) -> &[u8] {
    &value[..value.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}
