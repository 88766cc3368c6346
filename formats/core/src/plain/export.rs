//! The pipeline's batches as plain Arrow.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, Decimal128Array, Int64Array, ListArray, MapArray, RecordBatch,
    RecordBatchOptions, StringArray, StringViewArray, StructArray, UnionArray,
    cast::AsArray,
    make_array,
    types::{IntervalMonthDayNano, IntervalMonthDayNanoType},
};
use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef};
use arrow_select::take::take;

use super::{
    Clock, EXACT_TIMESTAMP,
    schema::{arrow_fields, wraps_union},
};
use crate::{Error, Result, Schema, WriteOptions, column, time::NANOS_PER_DAY};

/// Turns batches of one Hive schema into batches of one plain Arrow schema, on any thread.
#[derive(Clone, Debug)]
pub struct Exporter {
    schema: SchemaRef,
    options: WriteOptions,
}

impl Exporter {
    /// Of the `options`, `timestamps`, `wrap_unions`, `string_views`, `allow_loss` and `report` apply.
    pub fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let form = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 if options.string_views => Field::clone(field).with_data_type(DataType::Utf8View).into(),
            DataType::Binary if options.string_views => Field::clone(field).with_data_type(DataType::BinaryView).into(),
            _ => field.clone(),
        };
        let fields: Fields = arrow_fields(schema, options)?.iter().map(form).collect();
        Ok(Self { schema: Arc::new(arrow_schema::Schema::new(fields)), options: options.clone() })
    }

    /// The schema of every batch that [`Self::export`] gives.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The same rows in plain types. A timestamp that its unit cannot hold is a loss.
    pub fn export(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let fields = self.schema.fields().iter();
        let columns = fields.zip(batch.columns()).map(|(field, array)| self.column(array, field, field.name()));
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_>>()?, &rows)?)
    }

    fn children<'a>(
        &self,
        arrays: impl IntoIterator<Item = &'a ArrayRef>,
        fields: impl IntoIterator<Item = &'a FieldRef>,
        path: &str,
    ) -> Result<Vec<ArrayRef>> {
        let child = |(array, field): (_, &FieldRef)| self.column(array, field, &format!("{path}.{}", field.name()));
        arrays.into_iter().zip(fields).map(child).collect()
    }

    fn column(&self, array: &ArrayRef, field: &FieldRef, path: &str) -> Result<ArrayRef> {
        let (target, nulls) = (field.data_type(), array.nulls().cloned());
        Ok(match target {
            _ if array.data_type() == target => array.clone(),
            DataType::Utf8 | DataType::Binary => bytes(array, target).map_err(|error| error.in_column(path))?,
            DataType::Utf8View | DataType::BinaryView => views(array, target).map_err(|error| error.in_column(path))?,
            _ if *target == EXACT_TIMESTAMP => {
                let nanos = |it: IntervalMonthDayNano| {
                    i128::from(it.days) * i128::from(NANOS_PER_DAY) + i128::from(it.nanoseconds)
                };
                let nanos: Decimal128Array = array.as_primitive::<IntervalMonthDayNanoType>().unary(nanos);
                Arc::new(nanos.with_data_type(EXACT_TIMESTAMP))
            }
            DataType::Decimal128(..) => {
                Arc::new(Decimal128Array::new(column::unscaled(array), nulls).with_data_type(target.clone()))
            }
            &DataType::Timestamp(unit, _) => {
                let counts = Clock::default().store_counts(array, unit, &mut self.options.losses(path))?;
                let counts = Int64Array::new(counts.into(), nulls).into_data();
                make_array(counts.into_builder().data_type(target.clone()).build()?)
            }
            DataType::List(element) => {
                let (offsets, elements) = column::entries(array);
                let elements = self.column(&elements[0], element, &format!("{path}.element"));
                let elements = elements.map_err(|error| error.in_list(&offsets))?;
                Arc::new(ListArray::try_new(element.clone(), offsets, elements, nulls)?)
            }
            DataType::Map(entries, _) => {
                let DataType::Struct(fields) = entries.data_type() else { unreachable!("entries are structs") };
                let (offsets, pair) = column::entries(array);
                let pair = self.children(&pair, fields, path).map_err(|error| error.in_list(&offsets))?;
                let pair = StructArray::try_new(fields.clone(), pair, None)?;
                Arc::new(MapArray::try_new(entries.clone(), offsets, pair, nulls, false)?)
            }
            DataType::Struct(fields) if wraps_union(fields) => {
                let union = self.column(array, &fields[0], path)?;
                Arc::new(StructArray::try_new(fields.clone(), vec![union], column::presence(array))?)
            }
            DataType::Struct(fields) => {
                let children = self.children(array.as_struct().columns(), fields, path)?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len())?)
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let branches = fields.iter().map(|(tag, _)| union.child(tag));
                let branches = self.children(branches, fields.iter().map(|(_, field)| field), path)?;
                Arc::new(UnionArray::try_new(fields.clone(), union.type_ids().clone(), None, branches)?)
            }
            _ => {
                let cause = format!("the column is {}, but its schema says {target}", array.data_type());
                return Err(Error::schema(cause, "give the schema that the batch was read with").in_column(path));
            }
        })
    }
}

fn bytes(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let array = match array.as_any_dictionary_opt() {
        Some(_) => match column::BytesColumn::of(array).value_bytes() {
            size if size > i32::MAX as usize => return Err(Error::limit("a column's size in a batch", size, i32::MAX)),
            _ => column::expand(array)?,
        },
        None => array.clone(),
    };
    Ok(match (array.data_type(), target) {
        (DataType::Binary, DataType::Utf8) => Arc::new(StringArray::try_from_binary(array.as_binary().clone())?),
        (DataType::Utf8, DataType::Binary) => Arc::new(BinaryArray::from(array.as_string::<i32>().clone())),
        _ => array,
    })
}

fn views(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    // An entry that no row uses may not be text, so unchecked entries are expanded first.
    let is_checked = |entries: &ArrayRef| *entries.data_type() == DataType::Utf8 || *target == DataType::BinaryView;
    Ok(match array.as_any_dictionary_opt().filter(|it| it.values().len() <= it.len() && is_checked(it.values())) {
        Some(dictionary) => take(&views(dictionary.values(), target)?, dictionary.keys(), None)?,
        None if *target == DataType::Utf8View => {
            Arc::new(StringViewArray::from(bytes(array, &DataType::Utf8)?.as_string::<i32>()))
        }
        None => Arc::new(BinaryViewArray::from(bytes(array, &DataType::Binary)?.as_binary::<i32>())),
    })
}
