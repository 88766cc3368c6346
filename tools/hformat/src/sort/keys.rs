//! Sort keys as bytes that compare in the wanted order.

use arrow_array::RecordBatch;
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::SortOptions;
use hformat_core::{Error, ReadOptions, Result, Schema, adapt, column};
use hformat_table::SortKey;

/// About what a row's key and place take while its run is sorted.
pub(super) const OVERHEAD: usize = 48;

pub(super) struct Keys {
    pub schema: Schema,
    columns: Vec<usize>,
    converter: RowConverter,
}

impl Keys {
    pub(super) fn new(schema: &Schema, keys: &[SortKey]) -> Result<Self> {
        let columns: Vec<usize> = keys.iter().map(|key| schema.index_of(&key.column)).collect::<Result<_>>()?;
        let key_schema = schema.project(&columns);
        if let Some(field) = key_schema.iter().find(|field| field.ty.is_nested()) {
            return Err(Error::usage(
                format!("`{}` is {}, which has no order", field.name, field.ty),
                "sort by another column",
            ));
        }
        let empty = key_schema.iter().map(|field| column::nulls(&field.ty, 0)).collect::<Result<_>>()?;
        let empty = adapt::check_utf8(&column::batch(&key_schema, empty, 0)?, &key_schema, &ReadOptions::default())?;
        let field = |(array, key): (&arrow_array::ArrayRef, &SortKey)| {
            SortField::new_with_options(array.data_type().clone(), SortOptions::new(key.descending, !key.descending))
        };
        let converter = RowConverter::new(empty.columns().iter().zip(keys).map(field).collect())?;
        Ok(Self { schema: schema.clone(), columns, converter })
    }

    /// The keys of a batch that has no dictionaries.
    pub(super) fn of(&self, batch: &RecordBatch) -> Result<Rows> {
        Ok(self.converter.convert_columns(batch.project(&self.columns)?.columns())?)
    }
}

/// The start of a key, which settles most comparisons without a visit to its bytes.
#[inline]
pub(super) fn prefix(key: &[u8]) -> u128 {
    let mut start = [0; 16];
    start[..key.len().min(16)].copy_from_slice(&key[..key.len().min(16)]);
    u128::from_be_bytes(start)
}
