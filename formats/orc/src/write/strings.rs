//! Encodes strings and binaries: as keys into a dictionary where values repeat, or else directly.

use std::{ops::Range, sync::Arc};

use arrow_array::{Array, ArrayRef, cast::AsArray, types::Int32Type};
use hformat_core::{
    HiveType, Result,
    column::{BytesBuilder, BytesColumn},
    dictionary::Dictionary,
};

use super::{
    column::{Body, Column, Values},
    stream::{Groups, Piece},
};
use crate::{bloom::hash_bytes, compression::Framing, rle::Sign, statistics::compute};

/// Values are hashed in slices, so that a column with no repeats is given up early.
const SLICE: usize = 2048;
/// Long values are worth neither the hashing nor a stripe's memory unless most of them repeat.
const MAX_DICTIONARY_BYTES: usize = 2 << 20;

/// Values as keys into a dictionary of their chunk alone.
pub struct Keys {
    pub dictionary: Dictionary,
    pub keys: Vec<u32>,
}

/// Values end to end.
struct Flat {
    data: Vec<u8>,
    /// Where each starts, and where the last ends.
    offsets: Vec<usize>,
}

/// Appends a char value with the spaces that bring it to `length` characters.
pub fn pad(value: &[u8], length: u32, out: &mut Vec<u8>) {
    // No Hive allows a longer char.
    const LONGEST: usize = 255;
    let characters = value.iter().filter(|&byte| byte & 0xC0 != 0x80).count();
    out.extend_from_slice(value);
    out.resize(out.len() + (length as usize).min(LONGEST).saturating_sub(characters), b' ');
}

fn padded(part: &ArrayRef, length: u32) -> Result<ArrayRef> {
    if let Some(dictionary) = part.as_dictionary_opt::<Int32Type>().filter(|it| it.values().len() <= it.len()) {
        return Ok(Arc::new(dictionary.with_values(padded(dictionary.values(), length)?)));
    }
    let (values, mut builder) = (BytesColumn::of(part), BytesBuilder::with_capacity(part.len()));
    for row in 0..part.len() {
        if let Some(value) = values.get(row) {
            pad(value, length, &mut builder.data);
            builder.end_value();
        } else {
            builder.push_null();
        }
    }
    builder.finish()
}

impl Keys {
    /// `None` if too few values repeat.
    fn of(parts: &[ArrayRef], count: usize) -> Option<Self> {
        let (mut dictionary, mut keys) = (Dictionary::default(), Vec::with_capacity(count));
        for part in parts {
            let mut start = 0;
            while start < part.len() {
                let len = keys.len().max(SLICE).min(part.len() - start);
                dictionary.intern_column(&BytesColumn::of(&part.slice(start, len)), &mut keys);
                start += len;
                let large = dictionary.data().len() > MAX_DICTIONARY_BYTES;
                if keys.len() >= SLICE && dictionary.len() * 100 > keys.len() * if large { 50 } else { 97 } {
                    return None;
                }
            }
        }
        (dictionary.len() * 10 <= keys.len() * 8).then_some(Self { dictionary, keys })
    }

    /// The streams of the direct encoding, for a stripe that has no dictionary.
    pub fn expanded(&self, framing: &Framing, groups: &Groups) -> Result<Vec<Piece>> {
        let mut flat = Flat { data: Vec::new(), offsets: vec![0] };
        self.keys.iter().for_each(|&key| flat.push(self.dictionary.entry(key)));
        flat.into_pieces(framing, groups)
    }

    fn into_values(self, column: &Column<'_>) -> Values {
        let Self { dictionary, keys } = &self;
        let mut counts = vec![0_u32; dictionary.len()];
        let statistics = |group: Range<usize>| {
            counts.fill(0);
            keys[group].iter().for_each(|&key| counts[key as usize] += 1);
            let used = || dictionary.entries().zip(&counts).filter(|(_, count)| **count > 0);
            compute::strings(
                used().map(|(entry, _)| entry),
                used().map(|(entry, &count)| entry.len() * count as usize).sum(),
            )
        };
        let hashes = |group: Range<usize>| keys[group].iter().map(|&key| hash_bytes(dictionary.entry(key)));
        let values = column.described(Body::Pieces(Vec::new()), statistics, hashes);
        Values { body: Body::Keys(self), ..values }
    }
}

impl Flat {
    fn of(parts: &[ArrayRef], count: usize) -> Self {
        let columns: Vec<_> = parts.iter().map(|part| BytesColumn::of(part)).collect();
        let data = Vec::with_capacity(columns.iter().map(BytesColumn::value_bytes).sum());
        let mut flat = Self { data, offsets: Vec::with_capacity(count + 1) };
        flat.offsets.push(0);
        for column in columns {
            if column.keys.is_some() || column.nulls.is_some() {
                (0..column.rows()).filter_map(|row| column.get(row)).for_each(|value| flat.push(value));
            } else {
                let (base, first) = (flat.data.len(), column.offsets[0]);
                flat.offsets.extend(column.offsets[1..].iter().map(|&end| base + (end - first) as usize));
                flat.data.extend_from_slice(column.entry_bytes());
            }
        }
        flat
    }

    #[inline]
    fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.offsets.push(self.data.len());
    }

    fn values(&self, group: Range<usize>) -> impl Iterator<Item = &[u8]> {
        self.offsets[group.start..=group.end].windows(2).map(|ends| &self.data[ends[0]..ends[1]])
    }

    fn into_pieces(self, framing: &Framing, groups: &Groups) -> Result<Vec<Piece>> {
        let lengths: Vec<i64> = self.offsets.windows(2).map(|ends| (ends[1] - ends[0]) as i64).collect();
        let data = Piece::from_plain(framing, self.data, groups.iter().map(|group| self.offsets[group.start]))?;
        Ok(vec![data, Piece::integers(framing, groups, &lengths, Sign::Unsigned)?])
    }
}

pub fn encode(column: &Column<'_>, ty: &HiveType) -> Result<Values> {
    let parts = match *ty {
        HiveType::Char(length) => column.parts.iter().map(|part| padded(part, length)).collect::<Result<_>>()?,
        _ => column.parts.to_vec(),
    };
    if let Some(keys) = ty.is_text().then(|| Keys::of(&parts, column.count())).flatten() {
        return Ok(keys.into_values(column));
    }
    let flat = Flat::of(&parts, column.count());
    let statistics = |group: Range<usize>| match flat.offsets[group.end] - flat.offsets[group.start] {
        total if ty.is_text() => compute::strings(flat.values(group), total),
        total => compute::binaries(total),
    };
    let values = column.described(Body::Pieces(Vec::new()), statistics, |group| flat.values(group).map(hash_bytes));
    Ok(Values { body: Body::Pieces(flat.into_pieces(&column.settings.framing, column.groups)?), ..values })
}
