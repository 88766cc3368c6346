//! One leaf column: how its values are stored, and how they become a column of its Hive type.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, NullArray, PrimitiveArray, types::*};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use hformat_core::{
    Error, HiveType, ReadOptions, Result, TimeUnit,
    column::{self, BytesColumn, TimestampArray},
    plain::{Clock, big_endian_decimal, keep_valid, within_precision},
    time::Timestamp,
};
use parquet::{basic::Type as Physical, schema::types::ColumnDescriptor};

use super::values::{ByteValues, Layout, Values};
use crate::{
    JULIAN_EPOCH,
    schema::{Node, is_unsigned},
};

pub struct Leaf {
    /// Its place among the file's leaves.
    pub index: usize,
    pub path: String,
    pub ty: HiveType,
    pub layout: Layout,
    pub max_repetition: u16,
    pub max_definition: u16,
    pub unsigned: bool,
    pub clock: Clock,
}

fn primitive<T: ArrowPrimitiveType>(values: Vec<impl ArrowNativeType>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(Buffer::from_vec(values).into(), nulls))
}

fn mapped<F: Copy, T>(values: &[F], convert: impl Fn(F) -> T) -> Vec<T> {
    values.iter().map(|&value| convert(value)).collect()
}

/// Moves values that lie end to end to the slots that are not NULL.
pub fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut slots = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(slot, value)| slots[slot] = value);
    slots
}

impl Leaf {
    pub fn new(node: &Node, column: &ColumnDescriptor, clock: Clock) -> Result<Self> {
        let width = column.type_length().max(0) as usize;
        let layout = match (column.physical_type(), &node.ty) {
            (Physical::BOOLEAN, _) => Layout::Boolean,
            (Physical::INT32 | Physical::FLOAT, _) => Layout::Int32,
            (Physical::INT64 | Physical::DOUBLE, _) => Layout::Int64,
            (Physical::INT96, _) => Layout::Int96,
            (Physical::BYTE_ARRAY, _) => Layout::Bytes,
            _ if width == 0 => return Err(Error::corrupt("a fixed-length column has no length")),
            (_, HiveType::Decimal { .. }) => Layout::BigEndian(width),
            _ => Layout::FixedBytes(width),
        };
        Ok(Self {
            index: node.leaves.start,
            path: node.path.clone(),
            ty: node.ty.clone(),
            layout,
            max_repetition: node.slot.repetition,
            max_definition: node.defined,
            unsigned: is_unsigned(column.self_type()),
            clock,
        })
    }

    /// The column that has `values` in those of its `len` slots that are not NULL.
    pub fn finish(
        &self,
        values: Values,
        nulls: Option<NullBuffer>,
        len: usize,
        options: &ReadOptions,
    ) -> Result<ArrayRef> {
        match values {
            _ if self.ty == HiveType::Void => Ok(Arc::new(NullArray::new(len))),
            Values::Int32(values) => self.finish_32(spread(values, nulls.as_ref()), nulls, options),
            Values::Int64(values) => self.finish_64(spread(values, nulls.as_ref()), nulls, options),
            Values::Int128(values) => self.finish_128(spread(values, nulls.as_ref()), nulls, options),
            Values::Bytes(values) => self.finish_bytes(values, nulls, options),
        }
    }

    fn finish_32(&self, values: Vec<i32>, nulls: Option<NullBuffer>, options: &ReadOptions) -> Result<ArrayRef> {
        let gate = &mut options.bad_values(&self.path);
        Ok(match self.ty {
            HiveType::Boolean => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |at| values[at] != 0), nulls))
            }
            HiveType::TinyInt => {
                let nulls = keep_valid(&values, nulls, &self.ty, gate, |it| i8::try_from(it).is_ok())?;
                primitive::<Int8Type>(mapped(&values, |it| it as i8), nulls)
            }
            HiveType::SmallInt => {
                let nulls = keep_valid(&values, nulls, &self.ty, gate, |it| i16::try_from(it).is_ok())?;
                primitive::<Int16Type>(mapped(&values, |it| it as i16), nulls)
            }
            HiveType::Int => primitive::<Int32Type>(values, nulls),
            HiveType::Float => primitive::<Float32Type>(values, nulls),
            HiveType::Date => {
                primitive::<Date32Type>(values.into_iter().map(|it| self.clock.read_date(it)).collect(), nulls)
            }
            _ if self.unsigned => self.finish_64(mapped(&values, |it| (it as u32).into()), nulls, options)?,
            _ => self.finish_64(mapped(&values, i64::from), nulls, options)?,
        })
    }

    fn finish_64(&self, values: Vec<i64>, nulls: Option<NullBuffer>, options: &ReadOptions) -> Result<ArrayRef> {
        let gate = &mut options.bad_values(&self.path);
        Ok(match self.ty {
            HiveType::BigInt => primitive::<Int64Type>(values, nulls),
            HiveType::Double => primitive::<Float64Type>(values, nulls),
            HiveType::Timestamp(unit) | HiveType::TimestampLocalTz(unit) => {
                self.clock.read_counts(&values, nulls, unit.unwrap_or(TimeUnit::Microsecond), gate)?
            }
            HiveType::Decimal { precision: precision @ ..=column::MAX_DECIMAL64_PRECISION, scale } => {
                let nulls = within_precision(&values, nulls, precision, gate)?;
                column::decimal64(values.into(), nulls, precision, scale)
            }
            _ if self.unsigned => self.finish_128(mapped(&values, |it| (it as u64).into()), nulls, options)?,
            _ => self.finish_128(mapped(&values, i128::from), nulls, options)?,
        })
    }

    fn finish_128(&self, values: Vec<i128>, nulls: Option<NullBuffer>, options: &ReadOptions) -> Result<ArrayRef> {
        let gate = &mut options.bad_values(&self.path);
        if let HiveType::Decimal { precision, scale } = self.ty {
            let nulls = within_precision(&values, nulls, precision, gate)?;
            return Ok(column::decimal(values.into(), nulls, precision, scale));
        }
        if self.layout != Layout::Int96 {
            return Err(Error::corrupt(format!("{} is stored as a type that cannot hold it", self.ty)));
        }
        // The nanoseconds may be negative, or more than a day's.
        let stored = |int96: i128| Timestamp::new(i64::from((int96 >> 64) as i32) - JULIAN_EPOCH, int96 as i64);
        let nulls = keep_valid(&values, nulls, &self.ty, gate, |it| stored(it).is_some())?;
        let values = mapped(&values, |it| self.clock.read(stored(it).unwrap_or_default()).into());
        Ok(Arc::new(TimestampArray::new(values.into(), nulls)))
    }

    fn finish_bytes(&self, values: ByteValues, nulls: Option<NullBuffer>, options: &ReadOptions) -> Result<ArrayRef> {
        let array = values.finish(nulls)?;
        let (column, nulls) = (BytesColumn::of(&array), array.nulls().cloned());
        let rows = (0..array.len()).map(|row| column.get(row).unwrap_or_default());
        match self.ty {
            HiveType::Decimal { .. } => self.finish_128(rows.map(big_endian_decimal).collect(), nulls, options),
            HiveType::Float => {
                let widen = |bytes: &[u8]| bytes.first_chunk().map_or(0.0, |it| half::f16::from_le_bytes(*it).to_f32());
                Ok(primitive::<Float32Type>(rows.map(widen).collect(), nulls))
            }
            _ => Ok(array),
        }
    }
}
