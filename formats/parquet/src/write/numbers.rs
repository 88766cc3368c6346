//! Encodes a page of fixed-width values: through a dictionary where that pays, else as deltas or plain.

use std::hash::Hash;

use hashbrown::HashMap;
use hformat_core::Codec;
use parquet::basic::{Encoding, Type as Physical};

use super::{
    column::{Column, Encoded, SAMPLE, may_have_at_most},
    statistics::Bound,
};
use crate::encoding::{delta, pack};

/// Values this close together find their keys in a table, without hashing.
const MAX_TABLE: u64 = 1 << 16;

#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn extremes(values: &[i64]) -> (i64, i64) {
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for &value in values {
        (least, greatest) = (least.min(value), greatest.max(value));
    }
    (least, greatest)
}

/// Readers disagree on where NaN sorts, so a page that has one has no bounds. Zero bounds cover both zeros.
fn float_bounds(values: &[i64], float: impl Fn(i64) -> f64) -> Option<(Bound, Bound)> {
    // Flipping the other bits of a negative number makes the bits sort as the numbers do, with NaNs at the ends.
    let sortable = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let (least, greatest) =
        extremes(&values.iter().map(|&it| sortable(float(it).to_bits() as i64)).collect::<Vec<_>>());
    let [least, greatest] = [least, greatest].map(|bits| f64::from_bits(sortable(bits) as u64));
    (least <= greatest).then(|| (Bound::Float(if least == 0.0 { -0.0 } else { least }), Bound::Float(greatest + 0.0)))
}

/// The distinct values, the key of each of those, and the key of each value.
struct Interned<T> {
    entries: Vec<T>,
    entry_keys: Vec<u32>,
    keys: Vec<u32>,
}

/// `None` if there are more than `most` distinct values.
fn intern_by_hash<T: Copy + Hash + Eq>(values: &[T], most: usize) -> Option<Interned<T>> {
    let mut known = HashMap::with_capacity_and_hasher(SAMPLE.min(values.len()), foldhash::fast::RandomState::default());
    let (mut entries, mut keys) = (Vec::new(), Vec::with_capacity(values.len()));
    for step in values.chunks(SAMPLE) {
        keys.extend(step.iter().map(|&value| {
            *known.entry(value).or_insert_with(|| {
                entries.push(value);
                entries.len() as u32 - 1
            })
        }));
        if !may_have_at_most(entries.len(), keys.len(), most) {
            return None;
        }
    }
    Some(Interned { entry_keys: (0..entries.len() as u32).collect(), entries, keys })
}

/// A value's key is its distance from the least.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn intern_by_table(values: &[i64], most: usize, least: i64, span: usize) -> Option<Interned<i64>> {
    let (mut keys, mut seen) = (vec![0; values.len()], vec![false; span + 1]);
    for (key, value) in keys.iter_mut().zip(values) {
        *key = (value - least) as u32;
    }
    keys.iter().for_each(|&key| seen[key as usize] = true);
    let (mut entry_keys, mut count) = (vec![0; span + 1], 0);
    for (key, seen) in (0..).zip(seen) {
        entry_keys[count] = key;
        count += usize::from(seen);
    }
    entry_keys.truncate(count);
    (count <= most).then(|| Interned {
        entries: entry_keys.iter().map(|&key| least + i64::from(key)).collect(),
        entry_keys,
        keys,
    })
}

/// Whether values ascend in short runs, as sorted keys do. None recurs later, so a dictionary would only add keys.
fn ascend_quickly(values: &[i64]) -> bool {
    values.len() >= SAMPLE
        && values.is_sorted()
        && 32 * values.windows(2).filter(|pair| pair[0] != pair[1]).count() > values.len()
}

fn write_words<T: Copy, const N: usize>(values: &[T], out: &mut Vec<u8>, bytes: impl Fn(T) -> [u8; N]) {
    out.extend(values.iter().flat_map(|&value| bytes(value)));
}

impl Column {
    /// Appends PLAIN values.
    pub fn write_plain<T: Copy + Into<i128>>(&self, values: &[T], out: &mut Vec<u8>) {
        let (start, width) = (out.len(), self.width());
        match self.descriptor.physical_type() {
            Physical::INT32 | Physical::FLOAT => write_words(values, out, |it| (it.into() as i32).to_le_bytes()),
            Physical::INT64 | Physical::DOUBLE => write_words(values, out, |it| (it.into() as i64).to_le_bytes()),
            physical => {
                // Each value is written as 16 bytes, whose excess the next one overwrites.
                let end = start + values.len() * width;
                out.resize(end + 16, 0);
                for (at, value) in values.iter().map(|&value| value.into()).enumerate() {
                    let big_endian = physical == Physical::FIXED_LEN_BYTE_ARRAY;
                    let bytes =
                        if big_endian { (value << (128 - 8 * width)).to_be_bytes() } else { value.to_le_bytes() };
                    out[start + at * width..][..16].copy_from_slice(&bytes);
                }
                out.truncate(end);
            }
        }
    }

    /// The size of a PLAIN value. For a boolean it is the size in statistics.
    fn width(&self) -> usize {
        match self.descriptor.physical_type() {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::INT96 => 12,
            _ => self.descriptor.type_length() as usize,
        }
    }

    /// Keys if the values were interned; else plain values, appended to `body`.
    fn keyed_or_plain<T: Copy + Into<i128>>(
        &self,
        values: &[T],
        interned: Option<Interned<T>>,
        body: &mut Vec<u8>,
    ) -> Encoded {
        let Some(Interned { entries, entry_keys, keys }) = interned else {
            self.write_plain(values, body);
            return Encoded::Direct(Encoding::PLAIN);
        };
        let mut data = Vec::new();
        self.write_plain(&entries, &mut data);
        Encoded::Keyed { offsets: (0..=entries.len()).map(|at| at * self.width()).collect(), data, entry_keys, keys }
    }

    pub fn encode_narrow(&self, values: &[i64], body: &mut Vec<u8>) -> (Encoded, Option<(Bound, Bound)>) {
        let (physical, (least, greatest)) = (self.descriptor.physical_type(), extremes(values));
        let bounds = match physical {
            Physical::FLOAT => float_bounds(values, |bits| f32::from_bits(bits as u32).into()),
            Physical::DOUBLE => float_bounds(values, |bits| f64::from_bits(bits as u64)),
            _ => Some((Bound::Integer(least.into()), Bound::Integer(greatest.into()))),
        };
        if physical == Physical::BOOLEAN {
            pack(&values.iter().map(|&it| it as u16).collect::<Vec<_>>(), 1, body);
            return (Encoded::Direct(Encoding::PLAIN), bounds);
        }
        // Deltas are so much smaller than plain values that a dictionary must repeat more to beat them.
        let deltas = self.deltas && matches!(physical, Physical::INT32 | Physical::INT64);
        let most = values.len() / if deltas { 8 } else { 2 };
        let interned = match greatest.abs_diff(least) {
            _ if !self.dictionary => None,
            _ if self.codec.compression.codec != Codec::None && ascend_quickly(values) => None,
            span if span < MAX_TABLE.min(4 * values.len() as u64) => {
                intern_by_table(values, most, least, span as usize)
            }
            _ => intern_by_hash(values, most),
        };
        if interned.is_none() && deltas {
            delta::encode(values, physical == Physical::INT32, body);
            return (Encoded::Direct(Encoding::DELTA_BINARY_PACKED), bounds);
        }
        (self.keyed_or_plain(values, interned, body), bounds)
    }

    pub fn encode_wide(&self, values: &[i128], body: &mut Vec<u8>) -> (Encoded, Option<(Bound, Bound)>) {
        // INT96 has no defined order.
        let ordered = self.descriptor.physical_type() != Physical::INT96;
        let bounds = ordered.then(|| values.iter().min().zip(values.iter().max())).flatten();
        let interned = self.dictionary.then(|| intern_by_hash(values, values.len() / 2)).flatten();
        (
            self.keyed_or_plain(values, interned, body),
            bounds.map(|(least, greatest)| (Bound::Integer(*least), Bound::Integer(*greatest))),
        )
    }

    /// Adds the bloom filter's hash of each value.
    pub fn hash_numbers<T: Copy + Into<i128>>(&self, values: &[T], hashes: &mut Vec<u64>) {
        let mut plain = Vec::new();
        self.write_plain(values, &mut plain);
        hashes.extend(plain.chunks_exact(self.width()).map(super::bloom::hash));
    }
}
