//! One view over the physical forms of string and binary columns.

use arrow_array::{Array, cast::AsArray, types::Int32Type};
use arrow_buffer::NullBuffer;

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

/// A char value without its padding.
#[inline]
pub fn trim_padding(value: &[u8]) -> &[u8] {
    &value[..value.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}
