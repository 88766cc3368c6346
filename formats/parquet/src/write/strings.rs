//! Encodes a page of strings or binaries: through a dictionary where that pays, else end to end.

use arrow_array::{Array, ArrayRef};
use hformat_core::{column::BytesColumn, dictionary::Dictionary};
use parquet::basic::Encoding;

use super::{
    column::{Column, Encoded, SAMPLE, may_have_at_most},
    statistics::Bound,
};
use crate::encoding::delta;

/// The distinct values and each value's key, unless they repeat too little.
fn intern(arrays: &[ArrayRef], count: usize) -> Option<(Dictionary, Vec<u32>)> {
    let (mut dictionary, mut keys) = (Dictionary::default(), Vec::with_capacity(count));
    for array in arrays {
        let sample = if keys.len() < SAMPLE { array.len().min(SAMPLE) } else { 0 };
        for part in [array.slice(0, sample), array.slice(sample, array.len() - sample)] {
            dictionary.intern_column(&BytesColumn::of(&part), &mut keys);
            if !may_have_at_most(dictionary.len(), keys.len(), count / 2) {
                return None;
            }
        }
    }
    Some((dictionary, keys))
}

/// Appends the values that are not NULL to `data`, and their lengths to `lengths`.
fn gather(column: BytesColumn<'_>, lengths: &mut Vec<i64>, data: &mut Vec<u8>) {
    if column.keys.is_none() && column.nulls.is_none() {
        lengths.extend(column.offsets.windows(2).map(|pair| i64::from(pair[1] - pair[0])));
        return data.extend_from_slice(column.entry_bytes());
    }
    for value in (0..column.rows()).filter_map(|row| column.get(row)) {
        lengths.push(value.len() as i64);
        data.extend_from_slice(value);
    }
}

/// The least and the greatest of values that lie end to end. Their first eight bytes decide for nearly all.
fn bounds(data: &[u8], lengths: impl Iterator<Item = usize>) -> Option<(Bound, Bound)> {
    let (mut least, mut greatest, mut rest) = (None::<(u64, &[u8])>, (0, &data[..0]), data);
    for len in lengths {
        let word =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        let value = (u64::from_be_bytes(word) & !u64::MAX.unbounded_shr(8 * len.min(8) as u32), &rest[..len]);
        if least.is_none_or(|least| value.0 <= least.0 && value < least) {
            least = Some(value);
        }
        if value.0 >= greatest.0 && value > greatest {
            greatest = value;
        }
        rest = &rest[len..];
    }
    least.map(|least| (Bound::prefix_of(least.1), Bound::prefix_of(greatest.1)))
}

/// Appends a PLAIN value.
#[inline]
pub fn write_plain(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

impl Column {
    pub fn encode_strings(
        &self,
        arrays: &[ArrayRef],
        count: usize,
        body: &mut Vec<u8>,
    ) -> (Encoded, Option<(Bound, Bound)>) {
        if let Some((dictionary, keys)) = self.dictionary.then(|| intern(arrays, count)).flatten() {
            let (lengths, data) = (|| dictionary.entries().map(<[u8]>::len), dictionary.data().to_vec());
            let mut offsets = vec![0];
            lengths().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
            return (Encoded::Keyed { offsets, data, keys }, bounds(dictionary.data(), lengths()));
        }
        let size = arrays.iter().map(|array| BytesColumn::of(array).value_bytes()).sum();
        let (mut lengths, mut data) = (Vec::with_capacity(count), Vec::with_capacity(size));
        arrays.iter().for_each(|array| gather(BytesColumn::of(array), &mut lengths, &mut data));
        let bounds = bounds(&data, lengths.iter().map(|&len| len as usize));
        body.reserve(data.len() + 4 * count);
        if self.deltas {
            delta::encode(&lengths, true, body);
            body.extend_from_slice(&data);
            return (Encoded::Direct(Encoding::DELTA_LENGTH_BYTE_ARRAY), bounds);
        }
        let mut rest = &data[..];
        lengths.iter().filter_map(|&len| rest.split_off(..len as usize)).for_each(|value| write_plain(value, body));
        (Encoded::Direct(Encoding::PLAIN), bounds)
    }
}
