//! Sort keys as bytes that compare in the wanted order.

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_row::{RowConverter, SortField};
use arrow_schema::SortOptions;
use hformat_core::{Error, ReadOptions, Result, Schema, adapt, column};
use hformat_table::SortKey;

use super::gather::{Form, Picks};

/// About what a row's key and place take while its run is sorted.
pub(super) const OVERHEAD: usize = 32;

pub(super) struct Keys {
    columns: Vec<usize>,
    schema: Schema,
    converter: RowConverter,
}

impl Keys {
    pub(super) fn new(schema: &Schema, keys: &[SortKey]) -> Result<Self> {
        let columns: Vec<usize> = keys.iter().map(|key| schema.index_of(&key.column)).collect::<Result<_>>()?;
        let schema = schema.project(&columns);
        if let Some(field) = schema.iter().find(|field| field.ty.is_nested()) {
            return Err(Error::usage(
                format!("`{}` is {}, which has no order", field.name, field.ty),
                "sort by another column",
            ));
        }
        let empty = schema.iter().map(|field| column::nulls(&field.ty, 0)).collect::<Result<_>>()?;
        let empty = adapt::check_utf8(&column::batch(&schema, empty, 0)?, &schema, &ReadOptions::default())?;
        let field = |(array, key): (&ArrayRef, &SortKey)| {
            SortField::new_with_options(array.data_type().clone(), SortOptions::new(key.descending, !key.descending))
        };
        let converter = RowConverter::new(empty.columns().iter().zip(keys).map(field).collect())?;
        Ok(Self { columns, schema, converter })
    }

    /// The key of each row of the `parts`.
    pub(super) fn of(&self, parts: &[RecordBatch]) -> Result<BinaryArray> {
        let all = (0..parts.iter().map(|part| part.num_rows() as u32).sum()).collect();
        let keys = Picks::new(parts, all).batch(&self.schema, self.columns.iter().copied(), Form::Usual)?;
        let plain = keys.columns().iter().zip(self.schema.iter());
        let plain = plain.map(|(array, field)| adapt::without_dictionaries(array, &field.ty));
        Ok(self.converter.convert_columns(&plain.collect::<Result<Vec<_>>>()?)?.try_into_binary()?)
    }
}
