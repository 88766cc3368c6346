//! Decodes one column and everything inside it. A column stores a value only where it and its parent are present.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Int32Array, PrimitiveArray,
    types::{ArrowPrimitiveType, Date32Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use arrow_buffer::{BooleanBuffer, OffsetBuffer};
use hformat_core::{Error, HiveType, Result, adapt::as_utf8, column, time::Calendar};

use super::{
    Input,
    decimal::decimals,
    stripe::StripeData,
    values::{self, Rows, TimestampBase},
};
use crate::{
    proto::{
        EncodingKind,
        StreamKind::{self, Data, DictionaryData, Length, Present, Secondary},
    },
    rle::{BitReader, ByteReader, IntegerReader, Sign, Version},
};

enum Streams {
    None,
    Bits(BitReader),
    Bytes(ByteReader),
    Raw(Input),
    Integers(IntegerReader),
    /// A string's bytes and lengths, or a decimal's digits and scales.
    RawAndIntegers(Input, IntegerReader),
    Timestamps(IntegerReader, IntegerReader, TimestampBase),
}

pub struct ColumnReader {
    id: usize,
    present: Option<BitReader>,
    streams: Streams,
    children: Vec<ColumnReader>,
}

/// Opens one column's streams at a row group.
struct Opener<'a> {
    data: &'a StripeData,
    id: usize,
    group: usize,
}

impl Opener<'_> {
    fn raw(&self, kind: StreamKind) -> Result<Input> {
        Ok(self.data.open(self.id, kind, self.group)?.0)
    }

    fn bits(&self, kind: StreamKind) -> Result<BitReader> {
        self.data.open(self.id, kind, self.group).and_then(|(input, position)| BitReader::new(input, position))
    }

    fn integers(&self, kind: StreamKind, sign: Sign) -> Result<IntegerReader> {
        let old = matches!(self.data.stripe.encoding(self.id)?.0, EncodingKind::Direct | EncodingKind::Dictionary);
        let (input, position) = self.data.open(self.id, kind, self.group)?;
        IntegerReader::new(input, position, if old { Version::V1 } else { Version::V2 }, sign)
    }

    fn streams(&self, ty: &HiveType) -> Result<Streams> {
        let dictionary =
            matches!(self.data.stripe.encoding(self.id)?.0, EncodingKind::Dictionary | EncodingKind::DictionaryV2);
        Ok(match ty {
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => match dictionary {
                true => Streams::Integers(self.integers(Data, Sign::Unsigned)?),
                false => Streams::RawAndIntegers(self.raw(Data)?, self.integers(Length, Sign::Unsigned)?),
            },
            _ if dictionary => return Err(Error::corrupt(format!("a column of {ty} cannot have a dictionary"))),
            HiveType::Void | HiveType::Struct(_) => Streams::None,
            HiveType::Boolean => Streams::Bits(self.bits(Data)?),
            HiveType::TinyInt | HiveType::Union(_) => {
                let (input, position) = self.data.open(self.id, Data, self.group)?;
                Streams::Bytes(ByteReader::new(input, position)?)
            }
            HiveType::Float | HiveType::Double => Streams::Raw(self.raw(Data)?),
            HiveType::Decimal { .. } => {
                Streams::RawAndIntegers(self.raw(Data)?, self.integers(Secondary, Sign::Signed)?)
            }
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => Streams::Timestamps(
                self.integers(Data, Sign::Signed)?,
                self.integers(Secondary, Sign::Unsigned)?,
                TimestampBase::of(self.data, ty)?,
            ),
            HiveType::Array(_) | HiveType::Map(..) => Streams::Integers(self.integers(Length, Sign::Unsigned)?),
            HiveType::SmallInt | HiveType::Int | HiveType::BigInt | HiveType::Date => {
                Streams::Integers(self.integers(Data, Sign::Signed)?)
            }
        })
    }

    fn dictionary(&self) -> Result<ArrayRef> {
        let size = self.data.stripe.encoding(self.id)?.1.dictionary_size() as usize;
        let entries = strings(
            &mut self.raw(DictionaryData)?,
            &mut self.integers(Length, Sign::Unsigned)?,
            Rows::all(size),
            i32::MAX,
        )?;
        // Checked here, it need not be checked in every batch.
        Ok(as_utf8(&entries).filter(|_| self.data.file.tree[self.id].ty.is_text()).unwrap_or(entries))
    }
}

fn primitive<T: ArrowPrimitiveType>(values: Vec<T::Native>, rows: Rows) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(rows.spread(values).into(), rows.present))
}

/// Lengths that add up to more than `most` are past a limit, and nothing is read of what they measure.
fn offsets(lengths: &mut IntegerReader, rows: &Rows, most: i32) -> Result<OffsetBuffer<i32>> {
    let mut ends = values::with_room(rows.len + 1);
    let (mut end, mut all) = (0_i64, 0);
    ends.push(0);
    lengths.read(rows.values, |block| {
        all |= block.iter().fold(0, |all, length| all | length);
        ends.extend(block.iter().map(|&length| {
            end = end.wrapping_add(length);
            end as i32
        }));
    })?;
    if all < 0 {
        return Err(Error::corrupt("a length is negative"));
    } else if i32::try_from(all | end).is_err() || end > most.into() {
        return Err(Error::limit("the length of a value or a dictionary", end as u64, most));
    }
    if let Some(present) = &rows.present {
        let (dense, mut taken) = (std::mem::take(&mut ends), 0);
        ends.extend(std::iter::once(0).chain(present.iter().map(|present| {
            taken += usize::from(present);
            dense[taken]
        })));
    }
    Ok(OffsetBuffer::new(ends.into()))
}

fn strings(bytes: &mut Input, lengths: &mut IntegerReader, rows: Rows, most: i32) -> Result<ArrayRef> {
    let offsets = offsets(lengths, &rows, most)?;
    let total = offsets[rows.len] as usize;
    let mut data = values::with_room(total);
    bytes.append_to(&mut data, total)?;
    Ok(Arc::new(BinaryArray::try_new(offsets, data.into(), rows.present)?))
}

impl ColumnReader {
    /// A reader at the start of a row group.
    pub fn open(data: &StripeData, id: usize, group: usize) -> Result<Self> {
        let children = data.file.tree[id].children.iter().map(|&child| Self::open(data, child, group));
        Ok(Self { children: children.collect::<Result<_>>()?, ..Self::open_alone(data, id, group)? })
    }

    /// Like [`Self::open`], without the columns inside it.
    pub fn open_alone(data: &StripeData, id: usize, group: usize) -> Result<Self> {
        let opener = Opener { data, id, group };
        let open = || {
            let present = data.has(id, Present).then(|| opener.bits(Present)).transpose()?;
            Ok(Self { id, present, streams: opener.streams(&data.file.tree[id].ty)?, children: Vec::new() })
        };
        open().map_err(|error| locate(error, data, id))
    }

    /// Where every stream stands.
    pub fn mark(&self, marks: &mut Vec<u64>) {
        self.present.iter().for_each(|present| present.mark(marks));
        match &self.streams {
            Streams::None => {}
            Streams::Bits(bits) => bits.mark(marks),
            Streams::Bytes(bytes) => bytes.mark(marks),
            Streams::Raw(input) => input.mark(marks),
            Streams::Integers(integers) => integers.mark(marks),
            Streams::RawAndIntegers(input, integers) => {
                input.mark(marks);
                integers.mark(marks);
            }
            Streams::Timestamps(seconds, nanos, _) => [seconds, nanos].iter().for_each(|stream| stream.mark(marks)),
        }
        self.children.iter().for_each(|child| child.mark(marks));
    }

    /// Which of the next rows hold a value, among those where the parent does.
    pub fn read_present(&mut self, parent: &Rows) -> Result<Rows> {
        let Some(stream) = &mut self.present else { return Ok(parent.clone()) };
        Ok(Rows::where_set(parent.spread_bits(stream.read(parent.values)?)))
    }

    /// No column may hold more than `most` bytes or elements.
    pub fn read(&mut self, data: &StripeData, parent: &Rows, most: i32) -> Result<ArrayRef> {
        self.read_present(parent)
            .and_then(|rows| self.read_values(data, rows, most))
            .map_err(|error| locate(error, data, self.id))
    }

    fn read_values(&mut self, data: &StripeData, rows: Rows, most: i32) -> Result<ArrayRef> {
        let (file, node) = (&data.file, &data.file.tree[self.id]);
        let mut gate = file.options.bad_values(&node.name);
        let mut read_children = |rows: &Rows| {
            self.children.iter_mut().map(|child| child.read(data, rows, most)).collect::<Result<Vec<_>>>()
        };
        Ok(match (&mut self.streams, &node.ty) {
            (Streams::None, HiveType::Struct(fields)) => {
                column::structure(fields, read_children(&rows)?, rows.present, rows.len)?
            }
            (Streams::None, ty) => column::nulls(ty, rows.len)?,
            (Streams::Bits(bits), _) => {
                Arc::new(BooleanArray::new(rows.spread_bits(bits.read(rows.values)?), rows.present))
            }
            (Streams::Bytes(tags), HiveType::Union(_)) => {
                read_union(tags.read(rows.values, Vec::new())?, &mut self.children, data, &rows, most)?
            }
            (Streams::Bytes(bytes), _) => primitive::<Int8Type>(
                bytes.read(rows.values, Vec::new())?.into_iter().map(u8::cast_signed).collect(),
                rows,
            ),
            (Streams::Raw(input), HiveType::Float) => {
                primitive::<Float32Type>(values::floats(input, &rows, f32::from_le_bytes)?, rows)
            }
            (Streams::Raw(input), _) => {
                primitive::<Float64Type>(values::floats(input, &rows, f64::from_le_bytes)?, rows)
            }
            (Streams::Integers(stream), HiveType::SmallInt) => primitive::<Int16Type>(
                values::narrowed(stream, &rows, i16::MIN.into()..=i16::MAX.into(), |it| it as i16)?,
                rows,
            ),
            (Streams::Integers(stream), HiveType::Int) => primitive::<Int32Type>(values::ints(stream, &rows)?, rows),
            (Streams::Integers(stream), HiveType::BigInt) => {
                primitive::<Int64Type>(values::longs(stream, &rows)?, rows)
            }
            (Streams::Integers(stream), HiveType::Date) => {
                let mut days = values::ints(stream, &rows)?;
                if file.trust.calendar == Calendar::Hybrid {
                    values::to_proleptic(&mut days);
                }
                primitive::<Date32Type>(days, rows)
            }
            (Streams::Integers(lengths), HiveType::Array(_) | HiveType::Map(..)) => {
                let offsets = offsets(lengths, &rows, most)?;
                let mut children =
                    read_children(&Rows::all(offsets[rows.len] as usize)).map_err(|it| it.in_list(&offsets))?;
                let last = children.remove(children.len() - 1);
                match children.pop() {
                    Some(keys) => column::map_dropping_null_keys(offsets, keys, last, rows.present, &mut gate)?,
                    None => column::list(offsets, last, rows.present)?,
                }
            }
            (Streams::Integers(keys), _) => {
                let load = || Opener { data, id: self.id, group: 0 }.dictionary();
                let entries = data.columns[self.id].dictionary.get_or_init(load).clone()?;
                let keys = values::narrowed(keys, &rows, 0..=entries.len() as i64 - 1, |key| key as i32)?;
                let keys = Int32Array::new(rows.spread(keys).into(), rows.present);
                // SAFETY: every key that is not NULL was just seen to be an index into the entries.
                Arc::new(unsafe { DictionaryArray::new_unchecked(keys, entries) })
            }
            (Streams::RawAndIntegers(digits, scales), &HiveType::Decimal { precision, scale }) => {
                decimals(digits, scales, rows, (precision, scale), &mut gate)?
            }
            (Streams::RawAndIntegers(bytes, lengths), _) => strings(bytes, lengths, rows, most)?,
            (Streams::Timestamps(seconds, nanos, base), _) => base.read(seconds, nanos, rows)?,
        })
    }
}

fn read_union(
    tags: Vec<u8>,
    branches: &mut [ColumnReader],
    data: &StripeData,
    rows: &Rows,
    most: i32,
) -> Result<ArrayRef> {
    let null_tag = branches.len().min(i8::MAX as usize);
    if tags.iter().any(|&tag| usize::from(tag) >= null_tag) {
        return Err(Error::corrupt("a union's tag names no branch"));
    }
    // Counted from the tag for NULL, tags spread as any values do: the gaps are zero.
    let tags = rows.spread(tags.into_iter().map(|tag| tag as i8 - null_tag as i8).collect());
    let tags: Vec<i8> = tags.into_iter().map(|tag| tag + null_tag as i8).collect();
    let branch = |(tag, branch): (usize, &mut ColumnReader)| {
        branch.read(
            data,
            &Rows::where_set(BooleanBuffer::collect_bool(rows.len, |row| tags[row] as usize == tag)),
            most,
        )
    };
    let branches = branches.iter_mut().enumerate().map(branch).collect::<Result<_>>()?;
    column::union(tags.into(), branches)
}

fn locate(error: Error, data: &StripeData, id: usize) -> Error {
    let first_stream = [Present, Data, Length].into_iter().find_map(|kind| data.stripe.stream(id, kind));
    let error = if error.row().is_some() {
        error
    } else {
        error.at_byte(first_stream.unwrap_or(data.stripe.extent.clone()).start)
    };
    error.in_column(&data.file.tree[id].name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rle::{Sign, Version};

    #[test]
    fn a_length_that_reads_as_negative_is_damage() {
        // Three literals: 5, 2^64 - 1 and 1.
        let stream = [&[0xFD, 5][..], &[0xFF; 9], &[1, 1]].concat();
        let mut lengths =
            IntegerReader::new(Input::of(&stream), Default::default(), Version::V1, Sign::Unsigned).unwrap();
        assert_eq!(offsets(&mut lengths, &Rows::all(3), i32::MAX).unwrap_err().cause(), "a length is negative");
    }
}
