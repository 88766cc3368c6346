//! The traits that a SerDe implements. A SerDe turns records into columns and back, and knows no files.

use std::{fmt, ops::Range};

use arrow_array::RecordBatch;

use crate::{ReadOptions, Result, Schema, WriteOptions};

/// A way to store a row as bytes.
pub trait SerDe: Send + Sync + fmt::Debug {
    /// The short name that `--serde` takes.
    fn name(&self) -> &'static str;

    /// The Java classes that it stands for, Hive's current one first.
    fn class_names(&self) -> &'static [&'static str];

    /// Prepares to read the `columns` (ascending indexes) of rows of this `schema`.
    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>>;

    /// Prepares to write rows of this `schema`.
    fn serializer(&self, schema: &Schema, options: &WriteOptions) -> Result<Box<dyn Serializer>>;
}

/// Records that lie in one buffer, perhaps with their container's framing between them.
#[derive(Clone, Copy, Debug)]
pub struct Records<'a> {
    /// The buffer.
    pub data: &'a [u8],
    /// Where each record is, in ascending order.
    pub spans: &'a [Range<u32>],
}

/// Turns records into a batch, on any thread.
pub trait Deserializer: Send + Sync {
    /// One row for each record.
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch>;
}

/// Turns a batch into records, on any thread.
pub trait Serializer: Send + Sync {
    /// Appends one record for each row to `data`, and the end of each to `ends`.
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()>;
}
