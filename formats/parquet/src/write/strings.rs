//! Encodes a page of strings or binaries: through a dictionary where that pays, else end to end.

use arrow_array::{Array, ArrayRef};
use hformat_core::{
    column::BytesColumn,
    dictionary::Dictionary,
    serde::{Cells, append_cell},
};
use parquet::basic::Encoding;

use super::{
    column::{Column, Encoded, SAMPLE, may_have_at_most},
    statistics::Bound,
};
use crate::encoding::delta;

/// Pages of this many values are those of a narrow table, whose column chunks have many.
const LARGE_PAGE: usize = 8192;
/// So a dictionary of up to this many entries pays there, even if they repeat little within one page.
const SHARED_ENTRIES: usize = 32 << 10;

/// The distinct values and each value's key, unless they repeat too little.
fn intern(arrays: &[ArrayRef], count: usize) -> Option<(Dictionary, Vec<u32>)> {
    let (mut dictionary, mut keys) = (Dictionary::default(), Vec::with_capacity(count));
    for array in arrays {
        let sample = if keys.len() < SAMPLE { array.len().min(SAMPLE) } else { 0 };
        for part in [array.slice(0, sample), array.slice(sample, array.len() - sample)] {
            dictionary.intern_column(&BytesColumn::of(&part), &mut keys);
            let (distinct, seen) = (dictionary.len(), keys.len());
            let may_be_shared = count >= LARGE_PAGE
                && distinct <= SHARED_ENTRIES
                && (seen - distinct + 4) * 2 * SHARED_ENTRIES >= seen * distinct;
            if !(may_be_shared || may_have_at_most(distinct, seen, count / 2)) {
                return None;
            }
        }
    }
    Some((dictionary, keys))
}

/// Appends the values that are not NULL to `data`, each after its length if `prefixed`, and their lengths to `lengths`.
fn gather(column: BytesColumn<'_>, prefixed: bool, lengths: &mut Vec<i64>, data: &mut Vec<u8>) {
    for cell in Cells::borrowed(&column).cells.iter().filter(|cell| cell.start <= cell.end) {
        lengths.push((cell.end - cell.start).into());
        if prefixed {
            data.extend_from_slice(&(cell.end - cell.start).to_le_bytes());
        }
        append_cell(data, column.data, cell);
    }
}

/// The least and the greatest of values that each follow a `gap`. Their first eight bytes decide for nearly all.
fn bounds(data: &[u8], gap: usize, lengths: impl Iterator<Item = usize>) -> Option<(Bound, Bound)> {
    let (mut least, mut greatest, mut rest) = (None::<(u64, &[u8])>, (0, &data[..0]), data);
    for len in lengths {
        rest = &rest[gap..];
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
            let values = Encoded::Keyed { offsets, data, entry_keys: (0..dictionary.len() as u32).collect(), keys };
            return (values, bounds(dictionary.data(), 0, lengths()));
        }
        let size: usize = arrays.iter().map(|array| BytesColumn::of(array).value_bytes()).sum();
        let (mut lengths, start, gap) = (Vec::with_capacity(count), body.len(), if self.deltas { 0 } else { 4 });
        body.reserve(size + 4 * count + 64);
        arrays.iter().for_each(|array| gather(BytesColumn::of(array), !self.deltas, &mut lengths, body));
        let bounds = bounds(&body[start..], gap, lengths.iter().map(|&len| len as usize));
        if !self.deltas {
            return (Encoded::Direct(Encoding::PLAIN), bounds);
        }
        let mut front = Vec::new();
        delta::encode(&lengths, true, &mut front);
        body.splice(start..start, front);
        (Encoded::Direct(Encoding::DELTA_LENGTH_BYTE_ARRAY), bounds)
    }
}
