//! Copies chosen rows of many batches into one, and packs or unpacks their columns on the way.
//!
//! A packed column takes less to spill and to reorder. Its integers have the least width that holds them all, and its
//! strings, if few are distinct, are a dictionary with 16-bit keys.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, DictionaryArray, PrimitiveArray, RecordBatch, UInt32Array,
    cast::AsArray,
    types::{ArrowDictionaryKeyType, Date32Type, Decimal64Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, NullBufferBuilder};
use arrow_schema::DataType;
use arrow_select::{concat::concat, take::take};
use hformat_core::{
    HiveType, Result, Schema, adapt,
    column::{self, BytesColumn, MAX_DECIMAL64_PRECISION},
    dictionary::Dictionary,
};

/// A dictionary is kept if it has this many rows for each entry, and entries no longer than this on average.
const ROWS_PER_ENTRY: usize = 32;
const ENTRY_BYTES: usize = 128;
const MOST_ENTRIES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Packed,
    /// As the rest of the pipeline has columns.
    Usual,
}

/// Chosen rows of some batches, which may be packed or not.
pub(super) struct Picks<'a> {
    parts: &'a [RecordBatch],
    /// The rows, counted through all the parts.
    rows: UInt32Array,
    /// The part of each row, and where each part starts.
    part_of: Vec<u32>,
    starts: Vec<u32>,
}

/// Runs `$work` on the slots of a column of integers, dates or 64-bit decimals.
macro_rules! with_integers {
    ($array:expr, $values:ident => $work:expr) => {
        with_integers!($array, $values => $work; Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type, Date32 Date32Type)
    };
    ($array:expr, $values:ident => $work:expr; $($name:ident $arrow:ty),*) => {
        match $array.data_type() {
            $(DataType::$name => {
                let $values = widened($array.as_primitive::<$arrow>().values());
                $work
            })*
            _ => {
                let $values = widened($array.as_primitive::<Decimal64Type>().values());
                $work
            }
        }
    };
}

fn widened<T: Copy + Into<i64>>(values: &[T]) -> impl Iterator<Item = i64> {
    values.iter().map(|&value| value.into())
}

/// A packed dictionary as a usual one.
fn with_usual_keys(array: &ArrayRef) -> ArrayRef {
    let Some(packed) = array.as_dictionary_opt::<Int16Type>() else { return array.clone() };
    // SAFETY: the keys are those of a valid dictionary of the same entries.
    Arc::new(unsafe {
        DictionaryArray::<Int32Type>::new_unchecked(packed.keys().unary(i32::from), packed.values().clone())
    })
}

/// The distinct values and each row's key, unless they are too many.
fn intern(parts: &[ArrayRef], rows: usize) -> Option<(Dictionary, Vec<u32>)> {
    let most = (rows / ROWS_PER_ENTRY).clamp(4, MOST_ENTRIES);
    let (mut dictionary, mut keys, mut present) = (Dictionary::default(), Vec::with_capacity(rows), Vec::new());
    for part in parts {
        let step = if part.as_any_dictionary_opt().is_some() { part.len() } else { MOST_ENTRIES };
        for start in (0..part.len()).step_by(step.max(1)) {
            let (some, before) = (part.slice(start, step.min(part.len() - start)), keys.len());
            let column = BytesColumn::of(&some);
            if column.keys.is_none() && column.value_bytes() > ENTRY_BYTES * some.len() {
                return None;
            }
            if let Some(nulls) = column.nulls {
                dictionary.intern_column(&column, &mut present);
                keys.resize(before + some.len(), 0);
                nulls.valid_indices().zip(present.drain(..)).for_each(|(row, key)| keys[before + row] = key);
            } else {
                dictionary.intern_column(&column, &mut keys);
            }
            if dictionary.len() > most || dictionary.data().len() > ENTRY_BYTES * dictionary.len() {
                return None;
            }
        }
    }
    (!dictionary.is_empty()).then_some((dictionary, keys))
}

impl<'a> Picks<'a> {
    pub(super) fn new(parts: &'a [RecordBatch], rows: Vec<u32>) -> Self {
        let (mut part_of, mut starts) = (Vec::new(), Vec::new());
        for (number, part) in (0..).zip(parts) {
            starts.push(part_of.len() as u32);
            part_of.resize(part_of.len() + part.num_rows(), number);
        }
        Self { parts, rows: rows.into(), part_of, starts }
    }

    fn of<T: Copy, U>(&self, all: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
        self.rows.values().iter().map(|&row| convert(all[row as usize])).collect()
    }

    fn nulls(&self, parts: &[ArrayRef]) -> Option<NullBuffer> {
        let mut all = NullBufferBuilder::new(self.part_of.len());
        for part in parts {
            match part.nulls() {
                Some(nulls) => all.append_buffer(nulls),
                None => all.append_n_non_nulls(part.len()),
            }
        }
        let (all, rows) = (all.finish()?, self.rows.values());
        Some(BooleanBuffer::collect_bool(rows.len(), |at| all.is_valid(rows[at] as usize)).into())
    }

    /// Integers as the type `A`, which holds them all.
    fn integers<A: ArrowPrimitiveType>(
        &self,
        parts: &[ArrayRef],
        narrow: impl Fn(i64) -> A::Native,
    ) -> PrimitiveArray<A> {
        let mut all = Vec::with_capacity(self.part_of.len());
        parts.iter().for_each(|part| with_integers!(part, values => all.extend(values.map(&narrow))));
        PrimitiveArray::new(self.of(&all, |value| value).into(), self.nulls(parts))
    }

    fn packed_integers(&self, parts: &[ArrayRef]) -> ArrayRef {
        let magnitudes =
            |bits, part: &ArrayRef| with_integers!(part, values => values.fold(bits, |bits, it| bits | it ^ it >> 63));
        match parts.iter().fold(0, magnitudes) {
            ..0x80 => Arc::new(self.integers::<Int8Type>(parts, |it| it as i8)),
            0x80..0x8000 => Arc::new(self.integers::<Int16Type>(parts, |it| it as i16)),
            0x8000..0x8000_0000 => Arc::new(self.integers::<Int32Type>(parts, |it| it as i32)),
            _ => Arc::new(self.integers::<Int64Type>(parts, |it| it)),
        }
    }

    fn dictionary<K: ArrowDictionaryKeyType>(&self, parts: &[ArrayRef], entries: ArrayRef, keys: &[u32]) -> ArrayRef {
        let keys =
            PrimitiveArray::new(self.of(keys, |key| K::Native::usize_as(key as usize)).into(), self.nulls(parts));
        // SAFETY: `intern` gave each row the key of one of these entries, which are few enough for `K`.
        Arc::new(unsafe { DictionaryArray::<K>::new_unchecked(keys, entries) })
    }

    fn bytes(&self, parts: &[ArrayRef], ty: &HiveType, form: Form) -> Result<ArrayRef> {
        let parts: Vec<_> = parts.iter().map(with_usual_keys).collect();
        let is_worth_trying = form == Form::Packed || parts.iter().all(|part| part.as_any_dictionary_opt().is_some());
        let Some((dictionary, keys)) = is_worth_trying.then(|| intern(&parts, self.part_of.len())).flatten() else {
            let place = |&row: &u32| {
                let part = self.part_of[row as usize] as usize;
                (part, (row - self.starts[part]) as usize)
            };
            return column::pick_bytes(&parts, self.rows.values().iter().map(place));
        };
        let entries: ArrayRef = Arc::new(BinaryArray::from_iter_values(dictionary.entries()));
        let entries = ty.is_text().then(|| adapt::as_utf8(&entries)).flatten().unwrap_or(entries);
        Ok(match form {
            Form::Packed => self.dictionary::<Int16Type>(&parts, entries, &keys),
            Form::Usual => self.dictionary::<Int32Type>(&parts, entries, &keys),
        })
    }

    fn column(&self, index: usize, ty: &HiveType, form: Form) -> Result<ArrayRef> {
        let parts = &Vec::from_iter(self.parts.iter().map(|part| part.column(index).clone()))[..];
        Ok(match *ty {
            HiveType::Int
            | HiveType::BigInt
            | HiveType::Date
            | HiveType::Decimal { precision: ..=MAX_DECIMAL64_PRECISION, .. }
                if form == Form::Packed =>
            {
                self.packed_integers(parts)
            }
            HiveType::Int => Arc::new(self.integers::<Int32Type>(parts, |it| it as i32)),
            HiveType::BigInt => Arc::new(self.integers::<Int64Type>(parts, |it| it)),
            HiveType::Date => Arc::new(self.integers::<Date32Type>(parts, |it| it as i32)),
            HiveType::Decimal { precision: precision @ ..=MAX_DECIMAL64_PRECISION, scale } => {
                let (_, values, nulls) = self.integers::<Int64Type>(parts, |it| it).into_parts();
                column::decimal64(values, nulls, precision, scale)
            }
            _ if ty.is_text() || *ty == HiveType::Binary => self.bytes(parts, ty, form)?,
            _ => {
                let plain =
                    parts.iter().map(|part| adapt::without_dictionaries(part, ty)).collect::<Result<Vec<_>>>()?;
                take(&concat(&Vec::from_iter(plain.iter().map(AsRef::as_ref)))?, &self.rows, None)?
            }
        })
    }

    /// The rows in the columns at `indexes`, whose schema is `schema`.
    pub(super) fn batch(
        &self,
        schema: &Schema,
        indexes: impl Iterator<Item = usize>,
        form: Form,
    ) -> Result<RecordBatch> {
        let columns = indexes.zip(schema.iter()).map(|(index, field)| self.column(index, &field.ty, form));
        column::batch(schema, columns.collect::<Result<_>>()?, self.rows.len())
    }
}
