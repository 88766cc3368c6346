//! Encodes the row groups of one chunk, a column at a time.

use std::ops::Range;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, RecordBatch,
    cast::AsArray,
    types::{Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_select::filter::filter;
use hformat_core::{
    Bytes, Error, Gate, HiveType, Result,
    column::{MAX_DECIMAL64_PRECISION, entries, presence},
    plain::Clock,
    time::{Timestamp, Zone},
};

use super::{
    Settings,
    stream::{Groups, Piece, consecutive},
    strings::{self, Keys},
};
use crate::{
    bloom::{BloomFilter, decimal_text, hash_bytes, hash_double, hash_integer},
    map_each,
    proto::{self, ColumnStatistics},
    rle::{Sign, encode_repeats, varint},
    statistics::compute,
    timestamp,
};

/// Past this many values, a chunk's columns are spread over the threads: few such chunks fit in memory.
const LARGE_CHUNK: usize = 4 << 20;

/// A column's values, as far as one chunk can encode them.
pub enum Body {
    /// The streams of [`crate::layout::value_streams`].
    Pieces(Vec<Piece>),
    Bits(BooleanBuffer),
    Keys(Keys),
}

pub struct Values {
    pub body: Body,
    /// For each row group.
    pub statistics: Vec<ColumnStatistics>,
    pub bloom_filters: Vec<Bytes>,
}

pub struct ColumnChunk {
    /// Which of the slots that its parent gives it hold a value; `None` if all.
    pub present: Option<BooleanBuffer>,
    pub slots: Vec<Range<usize>>,
    pub groups: Vec<Range<usize>>,
    pub values: Values,
}

/// One column of a chunk, in as many parts as the chunk has batches.
pub struct Column<'a> {
    pub settings: &'a Settings,
    pub id: usize,
    pub parts: &'a [ArrayRef],
    /// Each row group's values, not counting NULLs.
    pub groups: &'a Groups,
}

/// Every column, by id.
pub fn encode_rows(settings: &Settings, batches: &[RecordBatch], rows: usize) -> Result<Vec<ColumnChunk>> {
    let slots: Vec<_> =
        (0..rows).step_by(settings.stride).map(|start| start..rows.min(start + settings.stride)).collect();
    let encode_top = |(index, &id): (usize, &usize)| {
        let (parts, mut chunks): (Vec<_>, _) =
            (batches.iter().map(|batch| batch.column(index).clone()).collect(), Vec::new());
        encode(settings, id, &parts, slots.clone(), &mut chunks).map(|()| chunks)
    };
    let columns = map_each(
        settings.tree.top.iter().enumerate().collect(),
        rows * settings.tree.nodes().len() > LARGE_CHUNK,
        encode_top,
    )?;
    let root = Column { settings, id: 0, parts: &[], groups: &slots }.without_values(Vec::new());
    Ok(std::iter::once(ColumnChunk::new(None, slots.clone(), slots, root))
        .chain(columns.into_iter().flatten())
        .collect())
}

impl ColumnChunk {
    fn new(
        present: Option<BooleanBuffer>,
        slots: Vec<Range<usize>>,
        groups: Vec<Range<usize>>,
        mut values: Values,
    ) -> Self {
        for ((statistics, slots), group) in values.statistics.iter_mut().zip(&slots).zip(&groups) {
            (statistics.number_of_values, statistics.has_null) =
                (Some(group.len() as u64), Some(group.len() < slots.len()));
        }
        Self { present, slots, groups, values }
    }
}

fn join_bits(parts: impl Iterator<Item = (usize, Option<BooleanBuffer>)>) -> BooleanBuffer {
    let mut joined = BooleanBufferBuilder::new(0);
    for (len, bits) in parts {
        match bits {
            Some(bits) => joined.append_buffer(&bits),
            None => joined.append_n(len, true),
        }
    }
    joined.finish()
}

/// Each row group's set bits, as ranges among all the set bits.
fn ranks(bits: &BooleanBuffer, groups: &Groups) -> Vec<Range<usize>> {
    consecutive(groups.iter().map(|group| bits.slice(group.start, group.len()).count_set_bits()))
}

/// Turns the index of a failing value into that of its slot.
fn among(bits: &BooleanBuffer, error: Error) -> Error {
    error.map_row(|index| bits.set_indices().nth(index as usize).unwrap_or_default() as u64)
}

/// Adds a column and then all inside it to `out`.
fn encode(
    settings: &Settings,
    id: usize,
    parts: &[ArrayRef],
    slots: Vec<Range<usize>>,
    out: &mut Vec<ColumnChunk>,
) -> Result<()> {
    let masks: Vec<_> = parts.iter().map(|part| presence(part).map(NullBuffer::into_inner)).collect();
    let present = masks
        .iter()
        .any(Option::is_some)
        .then(|| join_bits(parts.iter().map(|part| part.len()).zip(masks.iter().cloned())));
    let groups = present.as_ref().map_or_else(|| slots.clone(), |present| ranks(present, &slots));
    let (column, mut inner) = (Column { settings, id, parts, groups: &groups }, Vec::new());
    let values = match &settings.tree[id].ty {
        HiveType::Struct(_) => column.structs(&masks, &mut inner),
        HiveType::Array(_) | HiveType::Map(..) => column.collections(&mut inner),
        HiveType::Union(_) => column.unions(&mut inner),
        ty => column.primitives(ty),
    };
    let values = values.map_err(|error| present.iter().fold(error, |error, present| among(present, error)))?;
    out.push(ColumnChunk::new(present, slots, groups, values));
    out.append(&mut inner);
    Ok(())
}

fn keep(part: &ArrayRef, mask: Option<&BooleanBuffer>) -> Result<ArrayRef> {
    mask.map_or_else(|| Ok(part.clone()), |mask| Ok(filter(part, &BooleanArray::new(mask.clone(), None))?))
}

/// Appends the items of the rows that are not NULL.
fn extend_valid<T: Copy, U>(out: &mut Vec<U>, items: &[T], nulls: Option<&NullBuffer>, convert: impl Fn(T) -> U) {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => out.extend(nulls.valid_indices().map(|row| convert(items[row]))),
        None => out.extend(items.iter().map(|&item| convert(item))),
    }
}

impl Column<'_> {
    pub fn count(&self) -> usize {
        self.groups.last().map_or(0, |group| group.end)
    }

    fn gather<T: ArrowPrimitiveType, U>(&self, convert: impl Fn(T::Native) -> U) -> Vec<U> {
        let mut values = Vec::with_capacity(self.count());
        self.parts
            .iter()
            .for_each(|part| extend_valid(&mut values, part.as_primitive::<T>().values(), part.nulls(), &convert));
        values
    }

    /// Like [`Self::gather`], for values that may not be storable. `store` gives one for each slot of a part.
    fn gather_stored<T: Copy>(&self, store: impl Fn(&dyn Array, &mut Gate<'_>) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let (mut values, mut gate) =
            (Vec::with_capacity(self.count()), self.settings.options.losses(&self.settings.tree[self.id].name));
        for part in self.parts {
            let index = |row: u64| values.len() as u64 + row - part.slice(0, row as usize).null_count() as u64;
            let stored = store(part, &mut gate).map_err(|error| error.map_row(index))?;
            extend_valid(&mut values, &stored, part.nulls(), |value| value);
        }
        Ok(values)
    }

    /// Adds each row group's statistics, and its bloom filter if the column has them.
    pub fn described<H: Iterator<Item = u64>>(
        &self,
        body: Body,
        statistics: impl FnMut(Range<usize>) -> ColumnStatistics,
        hashes: impl Fn(Range<usize>) -> H,
    ) -> Values {
        let filter = |group: &Range<usize>| {
            let filter = BloomFilter::of(hashes(group.clone()), group.len(), self.settings.bloom_filters[self.id]?);
            Some(proto::encode(&filter.into_message(self.settings.has_utf8_bloom_filters())))
        };
        let bloom_filters = self.groups.iter().filter_map(filter).collect();
        Values { body, statistics: self.groups.iter().cloned().map(statistics).collect(), bloom_filters }
    }

    fn without_values(&self, pieces: Vec<Piece>) -> Values {
        self.described(Body::Pieces(pieces), |_| ColumnStatistics::default(), |_| std::iter::empty())
    }

    fn runs(&self, values: &[i64], sign: Sign) -> Result<Piece> {
        Piece::integers(&self.settings.framing, self.groups, values, sign)
    }

    fn primitives(&self, ty: &HiveType) -> Result<Values> {
        let framing = &self.settings.framing;
        match *ty {
            HiveType::Boolean => self.booleans(),
            HiveType::TinyInt => {
                let piece = Piece::bytes(framing, self.groups, &self.gather::<Int8Type, _>(i8::cast_unsigned))?;
                Ok(self.with_integers(piece, &self.gather::<Int8Type, _>(i64::from), compute::integers))
            }
            HiveType::SmallInt => self.integers(&self.gather::<Int16Type, _>(i64::from), compute::integers),
            HiveType::Int => self.integers(&self.gather::<Int32Type, _>(i64::from), compute::integers),
            HiveType::BigInt => self.integers(&self.gather::<Int64Type, _>(|value| value), compute::integers),
            HiveType::Date => {
                let days =
                    self.gather_stored(|part, gate| Clock::new(self.settings.calendar).store_dates(part, gate))?;
                self.integers(&days.into_iter().map(i64::from).collect::<Vec<_>>(), compute::dates)
            }
            HiveType::Float => {
                self.floats(&self.gather::<Float32Type, _>(f32::to_le_bytes), &self.gather::<Float32Type, _>(f64::from))
            }
            HiveType::Double => self.floats(
                &self.gather::<Float64Type, _>(f64::to_le_bytes),
                &self.gather::<Float64Type, _>(|value| value),
            ),
            HiveType::Decimal { precision: ..=MAX_DECIMAL64_PRECISION, scale } => {
                let values = self.gather::<Decimal64Type, _>(|value| value);
                self.decimals(&values, scale, varint::write_all, compute::narrow_decimals)
            }
            HiveType::Decimal { scale, .. } => {
                let write = |values: &[i128], out: &mut Vec<u8>| {
                    values.iter().for_each(|&value| varint::write_signed(value, out))
                };
                self.decimals(&self.gather::<Decimal128Type, _>(|value| value), scale, write, compute::wide_decimals)
            }
            HiveType::Timestamp(_) => self.timestamps(self.settings.zone.clone().unwrap_or_else(Zone::utc)),
            HiveType::TimestampLocalTz(_) => self.timestamps(Zone::utc()),
            _ => strings::encode(self, ty),
        }
    }

    fn booleans(&self) -> Result<Values> {
        let valid = self
            .parts
            .iter()
            .map(|part| keep(part, part.nulls().map(NullBuffer::inner)))
            .collect::<Result<Vec<_>>>()?;
        let bits = join_bits(valid.iter().map(|part| (part.len(), Some(part.as_boolean().values().clone()))));
        let statistics = |group: Range<usize>| compute::booleans(bits.slice(group.start, group.len()).count_set_bits());
        Ok(self.described(Body::Bits(bits.clone()), statistics, |_| std::iter::empty()))
    }

    fn with_integers(&self, piece: Piece, values: &[i64], statistics: fn(&[i64]) -> ColumnStatistics) -> Values {
        self.described(
            Body::Pieces(vec![piece]),
            |group| statistics(&values[group]),
            |group| values[group].iter().copied().map(hash_integer),
        )
    }

    fn integers(&self, values: &[i64], statistics: fn(&[i64]) -> ColumnStatistics) -> Result<Values> {
        Ok(self.with_integers(self.runs(values, Sign::Signed)?, values, statistics))
    }

    fn floats<const SIZE: usize>(&self, bytes: &[[u8; SIZE]], values: &[f64]) -> Result<Values> {
        let offsets = self.groups.iter().map(|group| group.start * SIZE);
        let body =
            Body::Pieces(vec![Piece::from_plain(&self.settings.framing, bytes.as_flattened().to_vec(), offsets)?]);
        Ok(self.described(
            body,
            |group| compute::doubles(&values[group]),
            |group| values[group].iter().copied().map(hash_double),
        ))
    }

    fn decimals<T: Copy + Into<i128>>(
        &self,
        values: &[T],
        scale: u8,
        write: impl Fn(&[T], &mut Vec<u8>),
        statistics: fn(&[T], u8) -> ColumnStatistics,
    ) -> Result<Values> {
        let digits = Piece::new(&self.settings.framing, self.groups, |group, out| write(&values[group], out))?;
        let scales = Piece::new(&self.settings.framing, self.groups, |group, out| {
            encode_repeats(scale.into(), group.len(), out)
        })?;
        let hash = move |&value: &T| hash_bytes(&decimal_text(value.into(), scale));
        Ok(self.described(
            Body::Pieces(vec![digits, scales]),
            |group| statistics(&values[group], scale),
            |group| values[group].iter().map(hash),
        ))
    }

    fn timestamps(&self, zone: Zone) -> Result<Values> {
        let (epoch, rules) = (timestamp::epoch(&zone), self.settings.identity.zone_rules());
        let clock = Clock::new(self.settings.calendar).in_zone(zone.clone(), rules);
        let storable = |instant: Timestamp, row: usize, gate: &mut Gate<'_>| {
            if instant.day != -1 || instant.seconds() != -1 || !timestamp::is_shifted(-1, instant.subsecond().into()) {
                return Ok(instant);
            }
            let cause =
                "ORC readers get a timestamp with a fraction in the last second before 1970 back one second late";
            gate.admit(row, "were in the last second before 1970 and lost their fraction", || {
                (cause.into(), "write Parquet".into())
            })?;
            Ok(Timestamp { nanos: instant.nanos - i64::from(instant.subsecond()), ..instant })
        };
        let instants = self.gather_stored(|part, gate| clock.store_timestamps(part, gate, storable))?;
        let second = |it: &Timestamp| {
            it.seconds() + i64::from(timestamp::is_shifted(it.seconds(), it.subsecond().into())) - epoch
        };
        let seconds = self.runs(&instants.iter().map(second).collect::<Vec<_>>(), Sign::Signed)?;
        let nanos = self.runs(
            &instants.iter().map(|it| timestamp::encode_nanos(it.subsecond())).collect::<Vec<_>>(),
            Sign::Unsigned,
        )?;
        // Statistics hold wall clocks, in the file's calendar.
        let zone_only = Clock::default().in_zone(zone, rules);
        let walls: Vec<Timestamp> = instants.into_iter().map(|instant| zone_only.read(instant)).collect();
        let hashes = |group: Range<usize>| walls[group].iter().map(|&wall| hash_integer(compute::millis(wall)));
        Ok(self.described(Body::Pieces(vec![seconds, nanos]), |group| compute::timestamps(&walls[group]), hashes))
    }

    fn children(&self) -> impl Iterator<Item = (usize, usize)> {
        self.settings.tree[self.id].children.iter().copied().enumerate()
    }

    fn structs(&self, masks: &[Option<BooleanBuffer>], inner: &mut Vec<ColumnChunk>) -> Result<Values> {
        for (index, child) in self.children() {
            let fields =
                self.parts.iter().zip(masks).map(|(part, mask)| keep(part.as_struct().column(index), mask.as_ref()));
            encode(self.settings, child, &fields.collect::<Result<Vec<_>>>()?, self.groups.to_vec(), inner)?;
        }
        Ok(self.without_values(Vec::new()))
    }

    fn collections(&self, inner: &mut Vec<ColumnChunk>) -> Result<Values> {
        let (parts, mut lengths): (Vec<_>, _) =
            (self.parts.iter().map(|part| entries(part)).collect(), Vec::with_capacity(self.count()));
        for ((offsets, _), part) in parts.iter().zip(self.parts) {
            extend_valid(&mut lengths, &offsets.lengths().collect::<Vec<_>>(), part.nulls(), |length| length as i64);
        }
        let slots = consecutive(self.groups.iter().map(|group| lengths[group.clone()].iter().sum::<i64>() as usize));
        let holder = |element| {
            consecutive(lengths.iter().map(|&it| it as usize)).partition_point(|it| it.end as u64 <= element) as u64
        };
        for (index, child) in self.children() {
            let elements: Vec<_> = parts.iter().map(|(_, children)| children[index].clone()).collect();
            encode(self.settings, child, &elements, slots.clone(), inner).map_err(|error| error.map_row(holder))?;
        }
        let body = Body::Pieces(vec![self.runs(&lengths, Sign::Unsigned)?]);
        Ok(self.described(body, |group| compute::collections(&lengths[group]), |_| std::iter::empty()))
    }

    fn unions(&self, inner: &mut Vec<ColumnChunk>) -> Result<Values> {
        let mut tags = Vec::with_capacity(self.count());
        self.parts.iter().for_each(|part| {
            extend_valid(&mut tags, part.as_union().type_ids(), presence(part).as_ref(), i8::cast_unsigned)
        });
        for (tag, child) in self.children() {
            let branch = |part: &ArrayRef| {
                let union = part.as_union();
                keep(
                    union.child(tag as i8),
                    Some(&BooleanBuffer::collect_bool(union.len(), |row| union.type_id(row) == tag as i8)),
                )
            };
            let (chosen, parts) = (
                BooleanBuffer::collect_bool(tags.len(), |index| tags[index] == tag as u8),
                self.parts.iter().map(branch),
            );
            encode(self.settings, child, &parts.collect::<Result<Vec<_>>>()?, ranks(&chosen, self.groups), inner)
                .map_err(|it| among(&chosen, it))?;
        }
        Ok(self.without_values(vec![Piece::bytes(&self.settings.framing, self.groups, &tags)?]))
    }
}
