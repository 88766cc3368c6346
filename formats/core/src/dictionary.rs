//! Dictionaries of byte strings, as ORC and Parquet writers build them.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::column::BytesColumn;

/// Distinct byte strings, numbered in the order they were first seen.
#[derive(Clone, Debug)]
pub struct Dictionary {
    table: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
    offsets: Vec<usize>,
    data: Vec<u8>,
}

/// Values of up to 7 bytes are compared by `summary` alone, without a visit to their bytes.
#[derive(Clone, Copy, Debug)]
struct Slot {
    summary: u64,
    key: u32,
}

const SHORT: usize = 7;
const LONG_MARK: u64 = 1 << 63;

impl Default for Dictionary {
    fn default() -> Self {
        Self { table: HashTable::new(), hasher: Default::default(), offsets: vec![0], data: Vec::new() }
    }
}

#[inline]
fn spread(summary: u64) -> u64 {
    let product = u128::from(summary) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

const FEW_ENTRIES: usize = 255;

/// The first `len` bytes of `text`, then zeros, and `len` in the last of 32 bytes.
#[inline(always)]
fn padded(text: &[u8], len: usize) -> Option<[u64; 4]> {
    static MASKS: [[u8; 32]; 2] = [[0xFF; 32], [0; 32]];
    let (text, mask) =
        (text.first_chunk::<32>()?, MASKS.as_flattened()[31_usize.checked_sub(len)? + 1..].first_chunk::<32>()?);
    let word = |bytes: &[u8; 32], at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
    let [a, b, c, d] = [0, 1, 2, 3].map(|at| word(text, at) & word(mask, at));
    Some([a, b, c, d | (len as u64) << 56])
}

impl Dictionary {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All entries, end to end.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The entry with this key.
    #[inline]
    pub fn entry(&self, key: u32) -> &[u8] {
        &self.data[self.offsets[key as usize]..self.offsets[key as usize + 1]]
    }

    /// The entries in key order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.offsets.windows(2).map(|range| &self.data[range[0]..range[1]])
    }

    /// The key of a value, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        self.intern_within(value, 0, value.len())
    }

    /// Like [`Self::intern`] for `data[start..start + len]`, but a short value is loaded as one word.
    #[inline]
    fn intern_within(&mut self, data: &[u8], start: usize, len: usize) -> u32 {
        let value = &data[start..start + len];
        let summary = match data[start..].first_chunk() {
            _ if len > SHORT => self.hasher.hash_one(value) | LONG_MARK,
            Some(word) => u64::from_le_bytes(*word) & ((1 << (8 * len)) - 1) | (len as u64) << 56,
            None => value.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)) | (len as u64) << 56,
        };
        let same = |slot: &Slot| slot.summary == summary && (len <= SHORT || self.entry(slot.key) == value);
        match self.table.find(spread(summary), same) {
            Some(slot) => slot.key,
            None => self.add(value, summary),
        }
    }

    fn add(&mut self, value: &[u8], summary: u64) -> u32 {
        let key = self.len() as u32;
        self.data.extend_from_slice(value);
        self.offsets.push(self.data.len());
        self.table.insert_unique(spread(summary), Slot { summary, key }, |slot| spread(slot.summary));
        key
    }

    /// Appends the key of each row that is not NULL. Of a column that is a dictionary, each entry is hashed once.
    pub fn intern_column(&mut self, column: &BytesColumn<'_>, keys: &mut Vec<u32>) {
        const UNSEEN: u32 = u32::MAX;
        let mut intern_entry = |index: usize| {
            let (start, end) = (column.offsets[index] as usize, column.offsets[index + 1] as usize);
            self.intern_within(column.data, start, end - start)
        };
        match column.keys {
            // Past this size, clearing a table of the entries costs more than hashing the rows.
            Some(theirs) if column.entry_count() > 16 * theirs.len() => {
                extend_present(column, keys, |row| intern_entry(theirs[row] as usize));
            }
            Some(theirs) => {
                let mut known = vec![UNSEEN; column.entry_count()];
                extend_present(column, keys, |row| {
                    let entry = theirs[row] as usize;
                    if known[entry] == UNSEEN {
                        known[entry] = intern_entry(entry);
                    }
                    known[entry]
                });
            }
            None => self.intern_rows(column, keys),
        }
    }

    /// While there are few entries, short values are recognised without a branch on their length or a call.
    fn intern_rows(&mut self, column: &BytesColumn<'_>, keys: &mut Vec<u32>) {
        let (mut places, mut known) = ([0_u8; 1 << 12], vec![([u64::MAX; 4], 0)]);
        keys.reserve(column.rows());
        extend_present(
            column,
            keys,
            #[inline(always)]
            |row| {
                let (start, len) =
                    (column.offsets[row] as usize, (column.offsets[row + 1] - column.offsets[row]) as usize);
                let Some(words) = (self.len() < FEW_ENTRIES).then(|| padded(&column.data[start..], len)).flatten()
                else {
                    return self.intern_within(column.data, start, len);
                };
                let mixed = words[0] ^ words[1].rotate_left(19) ^ words[2].rotate_left(38) ^ words[3].rotate_left(27);
                let place = &mut places[(spread(mixed) >> 52) as usize];
                let (theirs, key) = known[usize::from(*place)];
                if (0..4).fold(0, |differing, at| differing | theirs[at] ^ words[at]) == 0 {
                    return key;
                }
                let key = self.intern_within(column.data, start, len);
                if let (0, Ok(next)) = (*place, u8::try_from(known.len())) {
                    *place = next;
                    known.push((words, key));
                }
                key
            },
        );
    }

    /// Adds another dictionary's entries, and gives their keys here.
    pub fn absorb(&mut self, other: &Dictionary) -> Vec<u32> {
        other.offsets.windows(2).map(|range| self.intern_within(&other.data, range[0], range[1] - range[0])).collect()
    }
}

#[inline]
fn extend_present(column: &BytesColumn<'_>, keys: &mut Vec<u32>, key_of: impl FnMut(usize) -> u32) {
    match column.nulls {
        Some(nulls) => keys.extend(nulls.valid_indices().map(key_of)),
        None => keys.extend((0..column.rows()).map(key_of)),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{DictionaryArray, StringArray, types::Int32Type};

    use super::*;

    #[test]
    fn a_long_column_gets_the_keys_that_its_values_get_alone() {
        let value = |n: usize| "a".repeat(n * 7 % 35) + &"\0".repeat(n % 3) + &"b".repeat(n / 1000);
        let (mut dictionary, mut alone, mut keys) = (Dictionary::default(), Dictionary::default(), Vec::new());
        dictionary.intern_column(&BytesColumn::of(&StringArray::from_iter_values((0..30_000).map(value))), &mut keys);
        assert!(keys.into_iter().eq((0..30_000).map(|n| alone.intern(value(n).as_bytes()))));
    }

    #[test]
    fn equal_values_share_a_key_in_every_form_and_others_never_do() {
        let rows =
            [Some(""), Some("\0"), None, Some("1234567"), Some("12345678"), Some("12345679"), Some("\0"), Some("")];
        let (mut dictionary, mut keys) = (Dictionary::default(), Vec::new());
        dictionary.intern_column(&BytesColumn::of(&StringArray::from_iter(rows)), &mut keys);
        dictionary.intern_column(&BytesColumn::of(&DictionaryArray::<Int32Type>::from_iter(rows)), &mut keys);
        assert_eq!(keys, [0, 1, 2, 3, 4, 1, 0].repeat(2));
        assert_eq!(dictionary.clone().absorb(&dictionary), [0, 1, 2, 3, 4]);
        assert_eq!(dictionary.entry(4), b"12345679");
    }
}
