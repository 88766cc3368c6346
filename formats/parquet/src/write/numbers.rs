//! Encodes a page of fixed-width values: through a dictionary where that pays, else as deltas or plain.

use std::hash::Hash;

use hashbrown::HashMap;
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

/// The distinct values and each value's key, unless there are more than `most`.
#[inline]
fn intern<T: Copy>(
    values: &[T],
    most: usize,
    mut key_of: impl FnMut(T, &mut Vec<T>) -> u32,
) -> Option<(Vec<T>, Vec<u32>)> {
    let (mut entries, mut keys) = (Vec::new(), Vec::with_capacity(values.len()));
    for step in values.chunks(SAMPLE) {
        keys.extend(step.iter().map(|&value| key_of(value, &mut entries)));
        if !may_have_at_most(entries.len(), keys.len(), most) {
            return None;
        }
    }
    Some((entries, keys))
}

fn add<T>(entries: &mut Vec<T>, value: T) -> u32 {
    entries.push(value);
    entries.len() as u32 - 1
}

fn intern_by_hash<T: Copy + Hash + Eq>(values: &[T], most: usize) -> Option<(Vec<T>, Vec<u32>)> {
    let mut known = HashMap::with_capacity_and_hasher(SAMPLE.min(values.len()), foldhash::fast::RandomState::default());
    intern(values, most, |value, entries| *known.entry(value).or_insert_with(|| add(entries, value)))
}

fn intern_by_table(values: &[i64], most: usize, least: i64, span: usize) -> Option<(Vec<i64>, Vec<u32>)> {
    let mut known = vec![u32::MAX; span + 1];
    intern(values, most, |value, entries| {
        let key = &mut known[(value - least) as usize];
        if *key == u32::MAX {
            *key = add(entries, value);
        }
        *key
    })
}

impl Column {
    /// Appends PLAIN values.
    pub fn write_plain<T: Copy + Into<i128>>(&self, values: &[T], out: &mut Vec<u8>) {
        let values = values.iter().map(|&value| value.into());
        let (start, width) = (out.len(), self.width());
        match self.descriptor.physical_type() {
            Physical::INT32 | Physical::FLOAT => out.extend(values.flat_map(|it| (it as i32).to_le_bytes())),
            Physical::INT64 | Physical::DOUBLE => out.extend(values.flat_map(|it| (it as i64).to_le_bytes())),
            physical => {
                // Each value is written as 16 bytes, whose excess the next one overwrites.
                let end = start + values.len() * width;
                out.resize(end + 16, 0);
                for (at, value) in values.enumerate() {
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
        interned: Option<(Vec<T>, Vec<u32>)>,
        body: &mut Vec<u8>,
    ) -> Encoded {
        let Some((entries, keys)) = interned else {
            self.write_plain(values, body);
            return Encoded::Direct(Encoding::PLAIN);
        };
        let mut data = Vec::new();
        self.write_plain(&entries, &mut data);
        Encoded::Keyed { offsets: (0..=entries.len()).map(|at| at * self.width()).collect(), data, keys }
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
