//! Any Arrow batch in the pipeline's form.

use std::{ops::Range, sync::Arc};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, DictionaryArray, GenericListViewArray, Int32Array, OffsetSizeTrait,
    PrimitiveArray, RecordBatch, UInt64Array, cast::AsArray, downcast_run_array, make_array, types::*,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use arrow_select::take::take;

use super::{Clock, EXACT_TIMESTAMP, keep_valid, schema::tagged_branches, within_precision};
use crate::{
    Error, HiveType, ReadOptions, Result, Schema,
    column::{self, BytesBuilder},
    literal::{Rescaled, rescale},
    time::{NANOS_PER_DAY, SECONDS_PER_DAY},
};

/// A batch in the form that [`crate::column`] describes. `schema` is what [`super::hive_schema`] gave for its columns.
///
/// Values that break their own type, such as a decimal with too many digits or a NULL map key, are bad values.
pub fn import(schema: &Schema, batch: &RecordBatch, options: &ReadOptions) -> Result<RecordBatch> {
    let columns = schema.iter().zip(batch.columns()).map(|(field, array)| {
        let target = Target { ty: &field.ty, path: &field.name, options };
        target.import(array, None).map_err(|error| error.in_column(&field.name))
    });
    column::batch(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

struct Target<'a> {
    ty: &'a HiveType,
    path: &'a str,
    options: &'a ReadOptions,
}

fn widen<F: ArrowPrimitiveType, T: ArrowPrimitiveType<Native: From<F::Native>>>(
    array: &dyn Array,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(array.as_primitive::<F>().values().iter().map(|&it| it.into()).collect(), nulls))
}

/// The slots of any primitive array whose values are `T`.
fn slots<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn gather<'a>(len: usize, nulls: Option<&NullBuffer>, value: impl Fn(usize) -> &'a [u8]) -> Result<ArrayRef> {
    let mut builder = BytesBuilder::with_capacity(len);
    for row in 0..len {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) { builder.push_null() } else { builder.push(value(row)) }
    }
    builder.finish()
}

fn offset_ranges<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize()).collect()
}

fn view_ranges<O: OffsetSizeTrait>(list: &GenericListViewArray<O>) -> Vec<Range<usize>> {
    let spans = list.value_offsets().iter().zip(list.value_sizes());
    spans.map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize()).collect()
}

/// Each row's range in the children of any kind of list or map, and those children.
fn entries(array: &dyn Array) -> (Vec<Range<usize>>, &[ArrayRef]) {
    let one = std::slice::from_ref;
    match array.data_type() {
        DataType::List(_) => (offset_ranges(array.as_list::<i32>().offsets()), one(array.as_list::<i32>().values())),
        DataType::LargeList(_) => {
            (offset_ranges(array.as_list::<i64>().offsets()), one(array.as_list::<i64>().values()))
        }
        DataType::ListView(_) => (view_ranges::<i32>(array.as_list_view()), one(array.as_list_view::<i32>().values())),
        DataType::LargeListView(_) => {
            (view_ranges::<i64>(array.as_list_view()), one(array.as_list_view::<i64>().values()))
        }
        &DataType::FixedSizeList(_, size) => {
            let ranges = (0..array.len()).map(|row| row * size as usize..(row + 1) * size as usize);
            (ranges.collect(), one(array.as_fixed_size_list().values()))
        }
        _ => (offset_ranges(array.as_map().offsets()), array.as_map().entries().columns()),
    }
}

impl Target<'_> {
    fn child(
        &self,
        (name, ty): (impl AsRef<str>, &HiveType),
        array: &ArrayRef,
        outer: Option<&NullBuffer>,
    ) -> Result<ArrayRef> {
        Target { ty, path: &format!("{}.{}", self.path, name.as_ref()), options: self.options }.import(array, outer)
    }

    /// `outer` has the NULLs of the enclosing structs and unions.
    fn import(&self, array: &ArrayRef, outer: Option<&NullBuffer>) -> Result<ArrayRef> {
        let (len, nulls) = (array.len(), NullBuffer::union(outer, array.nulls()));
        let present = nulls.as_ref();
        Ok(match array.data_type() {
            DataType::Null => array.clone(),
            exact if *exact == EXACT_TIMESTAMP => {
                let day = i128::from(NANOS_PER_DAY);
                let split = |nanos: &i128| {
                    IntervalMonthDayNano::new(0, nanos.div_euclid(day) as i32, nanos.rem_euclid(day) as i64)
                };
                Arc::new(column::TimestampArray::new(slots::<i128>(array).iter().map(split).collect(), nulls))
            }
            DataType::UInt8 => widen::<UInt8Type, Int16Type>(array, nulls),
            DataType::UInt16 => widen::<UInt16Type, Int32Type>(array, nulls),
            DataType::UInt32 => widen::<UInt32Type, Int64Type>(array, nulls),
            DataType::Float16 => widen::<Float16Type, Float32Type>(array, nulls),
            DataType::Time32(_) => Arc::new(Int32Array::new(slots(array), nulls)),
            DataType::Time64(_) | DataType::Duration(_) => {
                Arc::new(PrimitiveArray::<Int64Type>::new(slots(array), nulls))
            }
            DataType::UInt64 => self.decimal(slots::<u64>(array).iter().map(|&it| it.into()), 0, nulls)?,
            &DataType::Decimal32(_, scale) => {
                self.decimal(slots::<i32>(array).iter().map(|&it| it.into()), scale, nulls)?
            }
            &DataType::Decimal64(_, scale) => {
                self.decimal(slots::<i64>(array).iter().map(|&it| it.into()), scale, nulls)?
            }
            &DataType::Decimal128(_, scale) => self.decimal(slots::<i128>(array).iter().copied(), scale, nulls)?,
            &DataType::Decimal256(_, scale) => {
                let values = array.as_primitive::<Decimal256Type>().values().iter();
                self.decimal(values.map(|it| it.to_i128().unwrap_or(i128::MAX)), scale, nulls)?
            }
            DataType::Date64 => self.dates(&slots(array), nulls)?,
            &DataType::Timestamp(unit, _) => {
                Clock::default().read_counts(&slots(array), nulls, unit, &mut self.options.bad_values(self.path))?
            }
            DataType::LargeUtf8 => gather(len, present, |row| array.as_string::<i64>().value(row).as_bytes())?,
            DataType::Utf8View => gather(len, present, |row| array.as_string_view().value(row).as_bytes())?,
            DataType::LargeBinary => gather(len, present, |row| array.as_binary::<i64>().value(row))?,
            DataType::BinaryView => gather(len, present, |row| array.as_binary_view().value(row))?,
            DataType::FixedSizeBinary(_) => gather(len, present, |row| array.as_fixed_size_binary().value(row))?,
            DataType::Dictionary(..) => self.dictionary(array, outer)?,
            DataType::RunEndEncoded(..) => downcast_run_array!(
                array => {
                    let runs = (0..len).map(|row| array.get_physical_index(row) as u64);
                    self.import(&take(array.values(), &UInt64Array::from_iter_values(runs), None)?, outer)?
                },
                other => return Err(Error::corrupt(format!("{other} is not an Arrow type"))),
            ),
            _ if self.ty.is_nested() => self.nested(array, nulls)?,
            _ if outer.is_none() => array.clone(),
            _ => make_array(array.to_data().into_builder().nulls(nulls).build()?),
        })
    }

    fn decimal(
        &self,
        values: impl Iterator<Item = i128>,
        from_scale: i8,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let &HiveType::Decimal { precision, scale } = self.ty else { unreachable!("the schema came from the batch") };
        let rescaled = |value| match rescale(value, from_scale.into(), 38, scale) {
            Rescaled::Exact(value) => value,
            _ => i128::MAX,
        };
        let values: Vec<i128> = if from_scale < 0 { values.map(rescaled).collect() } else { values.collect() };
        let nulls = within_precision(&values, nulls, precision, &mut self.options.bad_values(self.path))?;
        Ok(column::decimal(values.into(), nulls, precision, scale))
    }

    fn dates(&self, millis: &[i64], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        const DAY: i64 = SECONDS_PER_DAY * 1000;
        let is_date = |it: i64| it % DAY == 0 && i32::try_from(it / DAY).is_ok();
        let nulls = keep_valid(millis, nulls, "date", &mut self.options.bad_values(self.path), is_date)?;
        Ok(Arc::new(PrimitiveArray::<Date32Type>::new(millis.iter().map(|it| (it / DAY) as i32).collect(), nulls)))
    }

    /// Dictionaries of strings stay; others are expanded.
    fn dictionary(&self, array: &ArrayRef, outer: Option<&NullBuffer>) -> Result<ArrayRef> {
        let dictionary = array.as_any_dictionary();
        let entries = dictionary.values();
        if entries.is_empty() {
            return column::nulls(self.ty, array.len());
        }
        let is_bytes = self.ty.is_text() || *self.ty == HiveType::Binary;
        if !is_bytes
            || entries.is_nullable()
            || entries.data_type().is_nested()
            || entries.as_any_dictionary_opt().is_some()
        {
            return self.import(&take(entries, dictionary.keys(), None)?, outer);
        }
        let keys = match dictionary.keys().data_type() {
            DataType::Int32 => slots(dictionary.keys()),
            _ => dictionary.normalized_keys().into_iter().map(|key| key as i32).collect(),
        };
        let keys = Int32Array::new(keys, NullBuffer::union(outer, array.nulls()));
        Ok(Arc::new(DictionaryArray::try_new(keys, self.import(entries, None)?)?))
    }

    fn nested(&self, array: &ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        match self.ty {
            HiveType::Struct(fields) => {
                let children = self.ty.children().into_iter().zip(array.as_struct().columns());
                let children = children.map(|(child, array)| self.child(child, array, nulls.as_ref()));
                column::structure(fields, children.collect::<Result<_>>()?, nulls, array.len())
            }
            HiveType::Union(_) => self.union(array.as_struct_opt().map_or(array, |wrapper| wrapper.column(0)), nulls),
            _ => self.list(array, nulls),
        }
    }

    fn list(&self, array: &ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (mut ranges, children) = entries(array);
        nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| ranges[row] = 0..0));
        let total: usize = ranges.iter().map(Range::len).sum();
        if total > i32::MAX as usize {
            return Err(Error::limit("the number of a column's elements in a batch", total, i32::MAX));
        }
        let offsets = OffsetBuffer::from_lengths(ranges.iter().map(Range::len));
        ranges.retain(|range| !range.is_empty());
        let scattered = ranges.windows(2).any(|pair| pair[0].end != pair[1].start);
        let wanted =
            scattered.then(|| UInt64Array::from_iter_values(ranges.iter().cloned().flatten().map(|it| it as u64)));
        let children = self.ty.children().into_iter().zip(children).map(|(child, array)| {
            let array = match &wanted {
                Some(wanted) => take(array, wanted, None)?,
                None => array.slice(ranges.first().map_or(0, |range| range.start), total),
            };
            self.child(child, &array, None).map_err(|error| error.in_list(&offsets))
        });
        let mut children = children.collect::<Result<Vec<_>>>()?;
        let last = children.remove(children.len() - 1);
        match children.pop() {
            Some(keys) => {
                column::map_dropping_null_keys(offsets, keys, last, nulls, &mut self.options.bad_values(self.path))
            }
            None => column::list(offsets, last, nulls),
        }
    }

    fn union(&self, array: &ArrayRef, outer: Option<NullBuffer>) -> Result<ArrayRef> {
        let union = array.as_union();
        let ids: Vec<i8> = tagged_branches(union.fields()).map(|(id, _)| id).collect();
        let tag = |row: usize| {
            let present = outer.as_ref().is_none_or(|outer| outer.is_valid(row));
            ids.iter().position(|&id| present && id == union.type_id(row)).unwrap_or(ids.len()) as i8
        };
        let tags: ScalarBuffer<i8> = (0..union.len()).map(tag).collect();
        let branches = self.ty.children().into_iter().zip(&ids).enumerate().map(|(tag, (child, &id))| {
            let chosen = NullBuffer::new(BooleanBuffer::collect_bool(tags.len(), |row| tags[row] as usize == tag));
            let values = match union.offsets() {
                Some(_) if union.child(id).is_empty() => return column::nulls(child.1, tags.len()),
                Some(offsets) => {
                    let offsets = offsets.iter().zip(&chosen).map(|(&offset, chosen)| if chosen { offset } else { 0 });
                    take(union.child(id), &Int32Array::from_iter_values(offsets), None)?
                }
                None => union.child(id).clone(),
            };
            self.child(child, &values, Some(&chosen))
        });
        let branches = branches.collect::<Result<_>>()?;
        column::union(tags, branches)
    }
}
