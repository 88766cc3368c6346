//! Decodes a page's values, which lie end to end with no room for NULLs.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, DictionaryArray, Int32Array};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use bytes::{Buf, Bytes};
use hformat_core::{Error, Result, column::BytesColumn, plain::big_endian_decimal};
use parquet::basic::Encoding;

use super::leaf::spread;
use crate::{
    codec::Plain,
    encoding::{delta, hybrid},
    page::{MAX_PAGE_SIZE, cut_off, split_sized, unsupported_encoding},
};

/// How one value is stored in the PLAIN encoding. Floats are held as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Boolean,
    Int32,
    Int64,
    Int96,
    /// A decimal of this many bytes.
    BigEndian(usize),
    FixedBytes(usize),
    Bytes,
}

impl Layout {
    /// The size of a value, if all have one.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Boolean | Self::Bytes => None,
            Self::Int32 => Some(4),
            Self::Int64 => Some(8),
            Self::Int96 => Some(12),
            Self::BigEndian(width) | Self::FixedBytes(width) => Some(width),
        }
    }
}

pub enum Values {
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Int128(Vec<i128>),
    Bytes(ByteValues),
}

/// Byte strings: keys into a dictionary for as long as every page has used it.
#[derive(Default)]
pub struct ByteValues {
    dictionary: Option<ArrayRef>,
    keys: Vec<u32>,
    ends: Vec<i32>,
    data: Vec<u8>,
}

/// A column chunk's dictionary page, decoded.
pub enum Dictionary {
    Numbers(Values),
    Bytes(ArrayRef),
}

fn too_large(size: usize) -> Error {
    Error::limit("the size of one column in a batch", size, i32::MAX)
}

impl ByteValues {
    #[inline]
    fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.ends.push(self.data.len() as i32);
    }

    fn push_entries(&mut self, dictionary: &ArrayRef, keys: &[u32]) -> Result<()> {
        let entries = BytesColumn::of(dictionary);
        match self.data.len() + keys.iter().map(|&key| entries.entry(key as usize).len()).sum::<usize>() {
            size if size > i32::MAX as usize => return Err(too_large(size)),
            _ => keys.iter().for_each(|&key| self.push(entries.entry(key as usize))),
        }
        Ok(())
    }

    fn push_plain(&mut self, page: &mut Plain, width: Option<usize>, mut count: usize) -> Result<()> {
        loop {
            count -= self.push_whole(&mut page.ready, width, count)?;
            match page.ready.len() {
                _ if count == 0 => return Ok(()),
                ready if ready == page.size() => return Err(cut_off()),
                ready => page.prepare(2 * ready + 1)?,
            };
        }
    }

    /// Appends up to `count` PLAIN values that lie wholly in `page`, and gives their number.
    fn push_whole(&mut self, page: &mut Bytes, width: Option<usize>, count: usize) -> Result<usize> {
        /// A short value is copied as one block of this size, and the excess is overwritten by the next.
        const BLOCK: usize = 64;
        if let Some(dictionary) = self.dictionary.take() {
            let keys = std::mem::take(&mut self.keys);
            self.push_entries(&dictionary, &keys)?;
        }
        let (mut rest, before) = (&page[..], self.ends.len());
        self.ends.reserve(count.min(rest.len()));
        for _ in 0..count {
            let prefixed = || rest.split_first_chunk().map(|(len, after)| (u32::from_le_bytes(*len) as usize, after));
            let value = width.map(|len| (len, rest)).or_else(prefixed);
            let Some((len, after)) = value.filter(|(len, after)| *len <= after.len()) else { break };
            rest = after;
            let end = self.data.len() + len;
            match rest.first_chunk::<BLOCK>() {
                Some(block) if len <= BLOCK => self.data.extend_from_slice(block),
                _ => self.data.extend_from_slice(&rest[..len]),
            }
            self.data.truncate(end);
            self.ends.push(end as i32);
            rest = &rest[len..];
        }
        page.advance(page.len() - rest.len());
        if self.data.len() > i32::MAX as usize { Err(too_large(self.data.len())) } else { Ok(self.ends.len() - before) }
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        if let Some(dictionary) = self.dictionary {
            let keys = Int32Array::new(Buffer::from_vec(spread(self.keys, nulls.as_ref())).into(), nulls);
            // SAFETY: `Decoder::read` checked each key against this dictionary, which is therefore not empty, and
            // the slots of NULLs hold 0.
            return Ok(Arc::new(unsafe { DictionaryArray::new_unchecked(keys, dictionary) }));
        }
        let mut offsets = [&[0], &spread(self.ends, nulls.as_ref())[..]].concat();
        if nulls.is_some() {
            (1..offsets.len()).for_each(|at| offsets[at] = offsets[at].max(offsets[at - 1]));
        }
        Ok(Arc::new(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), self.data.into(), nulls)?))
    }
}

impl Values {
    pub fn new(layout: Layout) -> Self {
        match layout {
            Layout::Boolean | Layout::Int32 => Self::Int32(Vec::new()),
            Layout::Int64 | Layout::BigEndian(..=8) => Self::Int64(Vec::new()),
            Layout::Int96 | Layout::BigEndian(_) => Self::Int128(Vec::new()),
            Layout::FixedBytes(_) | Layout::Bytes => Self::Bytes(ByteValues::default()),
        }
    }

    /// Appends `count` PLAIN values from the front of `page`.
    pub fn push_plain(&mut self, page: &mut Plain, layout: Layout, count: usize) -> Result<()> {
        if let Self::Bytes(values) = self {
            return values.push_plain(page, layout.width(), count);
        }
        let width = layout.width().unwrap_or(4);
        let page = page.prepare(count * width)?;
        let data = page.get(..count * width).ok_or_else(cut_off)?;
        match (self, layout) {
            (Self::Int32(values), _) => values.extend(data.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it))),
            (Self::Int64(values), Layout::Int64) => {
                values.extend(data.as_chunks().0.iter().map(|it| i64::from_le_bytes(*it)));
            }
            (Self::Int64(values), _) => values.extend((0..count).map(|at| match data[at * width..].first_chunk() {
                Some(word) => i64::from_be_bytes(*word) >> (64 - 8 * width),
                None => big_endian_decimal(&data[at * width..][..width]) as i64,
            })),
            (Self::Int128(values), Layout::Int96) => {
                let widen =
                    |it: &[u8; 12]| i128::from_le_bytes(std::array::from_fn(|at| it.get(at).copied().unwrap_or(0)));
                values.extend(data.as_chunks().0.iter().map(widen));
            }
            (Self::Int128(values), _) => values.extend(data.chunks_exact(width).map(big_endian_decimal)),
            (Self::Bytes(_), _) => (),
        }
        page.advance(count * width);
        Ok(())
    }
}

impl Dictionary {
    pub fn decode(page: Bytes, layout: Layout, entries: usize) -> Result<Self> {
        let mut values = Values::new(layout);
        if entries > page.len() * 8 {
            return Err(cut_off());
        }
        Decoder::new(page.into(), Encoding::PLAIN, layout, entries)?.read(entries, layout, None, &mut values)?;
        Ok(match values {
            Values::Bytes(values) => Self::Bytes(values.finish(None)?),
            numbers => Self::Numbers(numbers),
        })
    }
}

/// The values that a page has left.
pub enum Decoder {
    Plain(Plain),
    Keys(hybrid::Decoder),
    Booleans(hybrid::Decoder),
    Integers(std::vec::IntoIter<u64>),
    /// The lengths, and the values end to end.
    Lengths(std::vec::IntoIter<u64>, Bytes),
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn greatest(keys: &[u32]) -> usize {
    keys.iter().fold(0, |max, &key| max.max(key)) as usize
}

fn check_keys(keys: &[u32], entries: usize) -> Result<()> {
    if greatest(keys) < entries { Ok(()) } else { Err(Error::corrupt("a key is past the end of its dictionary")) }
}

fn gather<T: Copy>(entries: &[T], keys: &[u32], out: &mut Vec<T>) -> Result<()> {
    check_keys(keys, entries.len())?;
    out.extend(keys.iter().map(|&key| entries[key as usize]));
    Ok(())
}

/// DELTA_BYTE_ARRAY as lengths and values: each value starts with a prefix of the one before.
fn restore_prefixes(mut data: &[u8], entries: usize) -> Result<Decoder> {
    let (prefixes, mut lengths) = (delta::decode(&mut data, entries)?, delta::decode(&mut data, entries)?);
    let size = prefixes.iter().chain(&lengths).map(|&len| len as u32 as usize).sum::<usize>();
    if size > MAX_PAGE_SIZE {
        return Err(Error::limit("a page's size", size, MAX_PAGE_SIZE));
    }
    let (mut values, mut previous) = (Vec::new(), 0);
    lengths.truncate(prefixes.len());
    for (prefix, len) in prefixes.into_iter().zip(&mut lengths) {
        let (start, prefix) = (values.len(), prefix as u32 as usize);
        if previous + prefix > start {
            return Err(Error::corrupt("a value shares more bytes with the one before than that has"));
        }
        values.extend_from_within(previous..previous + prefix);
        values.extend_from_slice(data.split_off(..*len as u32 as usize).ok_or_else(cut_off)?);
        (*len, previous) = ((values.len() - start) as u64, start);
    }
    Ok(Decoder::Lengths(lengths.into_iter(), values.into()))
}

impl Decoder {
    pub fn new(page: Plain, encoding: Encoding, layout: Layout, entries: usize) -> Result<Self> {
        if page.size() == 0 || encoding == Encoding::PLAIN && layout != Layout::Boolean {
            return Ok(Self::Plain(page));
        }
        let mut data = page.whole()?;
        Ok(match (encoding, layout) {
            (Encoding::PLAIN, Layout::Boolean) => Self::Booleans(hybrid::Decoder::bits(data)),
            (Encoding::RLE, Layout::Boolean) => Self::Booleans(hybrid::Decoder::new(split_sized(&mut data)?, 1)?),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
                Self::Keys(hybrid::Decoder::new(data.slice(1..), data[0].into())?)
            }
            (Encoding::DELTA_BINARY_PACKED, Layout::Int32 | Layout::Int64) => {
                Self::Integers(delta::decode(&mut &data[..], entries)?.into_iter())
            }
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, Layout::Bytes) => {
                let mut rest = &data[..];
                Self::Lengths(delta::decode(&mut rest, entries)?.into_iter(), data.slice_ref(rest))
            }
            (Encoding::DELTA_BYTE_ARRAY, Layout::Bytes | Layout::FixedBytes(_) | Layout::BigEndian(_)) => {
                match restore_prefixes(&data, entries)? {
                    Self::Lengths(_, values) if layout != Layout::Bytes => Self::Plain(values.into()),
                    lengths => lengths,
                }
            }
            (Encoding::BYTE_STREAM_SPLIT, _) if let Some(width) = layout.width() => {
                let count = data.len() / width;
                let mut plain = vec![0; count * width];
                for (byte, stream) in data.chunks_exact(count.max(1)).take(width.min(plain.len())).enumerate() {
                    plain[byte..].iter_mut().step_by(width).zip(stream).for_each(|(to, from)| *to = *from);
                }
                Self::Plain(Bytes::from(plain).into())
            }
            _ => return Err(unsupported_encoding(encoding)),
        })
    }

    /// Makes room in `out` for the strings of about `count` of the `left` entries, so that they are not moved as it grows.
    pub fn make_room(&self, count: usize, left: usize, out: &mut Values) {
        if let (Self::Plain(page), Values::Bytes(out)) = (self, out) {
            let share = page.size().div_ceil(left) * count;
            out.data.reserve((share + share / 16).min(page.size()) + 64);
        }
    }

    /// Appends the next `count` values to `out`, which was made for the same `layout`.
    pub fn read(
        &mut self,
        count: usize,
        layout: Layout,
        dictionary: Option<&Dictionary>,
        out: &mut Values,
    ) -> Result<()> {
        match (self, out) {
            _ if count == 0 => (),
            (Self::Plain(page), out) => out.push_plain(page, layout, count)?,
            (Self::Keys(page), out) => read_keys(page, count, dictionary, out)?,
            (Self::Booleans(page), Values::Int32(out)) => {
                let mut bits = Vec::<u16>::new();
                page.read(count, &mut bits)?;
                out.extend(bits.into_iter().map(i32::from));
            }
            (Self::Integers(page) | Self::Lengths(page, _), _) if page.len() < count => return Err(cut_off()),
            (Self::Integers(page), Values::Int32(out)) => out.extend(page.take(count).map(|it| it as i32)),
            (Self::Integers(page), Values::Int64(out)) => out.extend(page.take(count).map(|it| it as i64)),
            (Self::Lengths(lengths, data), Values::Bytes(out)) => {
                out.push_whole(data, None, 0)?;
                let (start, mut end) = (out.data.len(), out.data.len());
                out.ends.extend(lengths.take(count).map(|len| {
                    end += len as u32 as usize;
                    end as i32
                }));
                if end > i32::MAX as usize {
                    return Err(too_large(end));
                }
                out.data.extend_from_slice(data.get(..end - start).ok_or_else(cut_off)?);
                data.advance(end - start);
            }
            _ => unreachable!("the decoder and the values have one layout"),
        }
        Ok(())
    }
}

fn read_keys(
    page: &mut hybrid::Decoder,
    count: usize,
    dictionary: Option<&Dictionary>,
    out: &mut Values,
) -> Result<()> {
    let Some(dictionary) = dictionary else {
        return Err(Error::corrupt("a page has dictionary keys, but its column chunk has no dictionary"));
    };
    if let (Dictionary::Bytes(entries), Values::Bytes(out)) = (dictionary, &mut *out)
        && out.ends.is_empty()
    {
        let start = out.keys.len();
        page.read(count, &mut out.keys)?;
        out.dictionary = Some(entries.clone());
        return check_keys(&out.keys[start..], entries.len());
    }
    let mut keys = Vec::with_capacity(count + 8);
    page.read(count, &mut keys)?;
    match (dictionary, out) {
        (Dictionary::Numbers(Values::Int32(entries)), Values::Int32(out)) => gather(entries, &keys, out),
        (Dictionary::Numbers(Values::Int64(entries)), Values::Int64(out)) => gather(entries, &keys, out),
        (Dictionary::Numbers(Values::Int128(entries)), Values::Int128(out)) => gather(entries, &keys, out),
        (Dictionary::Bytes(entries), Values::Bytes(out)) => {
            check_keys(&keys, entries.len()).and_then(|()| out.push_entries(entries, &keys))
        }
        _ => unreachable!("the dictionary and the values have one layout"),
    }
}
