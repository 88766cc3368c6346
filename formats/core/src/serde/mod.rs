//! The traits that a SerDe implements. A SerDe turns records into columns and back, and knows no files.

mod cells;

use std::{fmt, ops::Range, sync::Arc};

use arrow_array::RecordBatch;
pub use cells::{Cell, Cells, NULL_CELL, append_cell, cell_bytes};

use crate::{Bytes, Error, ErrorKind, Properties, ReadOptions, Result, Schema, WriteOptions, literal::quoted};

/// What a SerDe's records are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Rows, as Hadoop's `Text`.
    Text,
    /// Rows, as Hadoop's `BytesWritable`.
    Binary,
    /// The cells of one column, as RCFile stores them. The SerDe gets a schema of that column alone.
    Columnar,
}

/// A way to store a row as bytes.
pub trait SerDe: Send + Sync + fmt::Debug {
    /// The short name that `--serde` takes.
    fn name(&self) -> &'static str;

    /// The Java classes that it stands for, Hive's current one first.
    fn class_names(&self) -> &'static [&'static str];

    /// What its records are.
    fn layout(&self) -> Layout {
        Layout::Text
    }

    /// Columns to show a file with, from its first records, when nobody gave a schema.
    fn guess_schema(&self, _sample: Records<'_>, _options: &ReadOptions) -> Result<Schema> {
        Err(Error::usage(format!("{} records cannot be read without a schema", self.name()), "pass --ddl or --schema"))
    }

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

impl<'a> Records<'a> {
    /// Each record's bytes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let data = self.data;
        self.spans.iter().map(move |span| &data[span.start as usize..span.end as usize])
    }
}

/// Turns records into a batch, on any thread.
pub trait Deserializer: Send + Sync {
    /// One row for each record.
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch>;

    /// Looks at a file's first records, before they are read, for signs that the table's properties do not fit it.
    fn check_first(&self, _records: Records<'_>) -> Result<()> {
        Ok(())
    }
}

/// The batches of records that have `columns` columns. Short records of a wide table give several.
pub fn deserialize_all(
    deserializer: Arc<dyn Deserializer>,
    data: Bytes,
    spans: Vec<Range<u32>>,
    columns: usize,
) -> impl Iterator<Item = Result<RecordBatch>> + Send {
    const MOST_VALUES: usize = 4 << 20;
    let step = (MOST_VALUES / columns.max(1)).max(1);
    (0..spans.len()).step_by(step).map(move |first| {
        deserializer.deserialize(Records { data: &data, spans: &spans[first..spans.len().min(first + step)] })
    })
}

/// Turns a batch into records, on any thread.
pub trait Serializer: Send + Sync {
    /// Appends one record for each row to `data`, and the end of each to `ends`.
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()>;

    /// Appends one line for each row. A record that holds a line break cannot be one.
    fn serialize_lines(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let (mut data, mut ends, mut start) = (Vec::new(), Vec::new(), 0);
        self.serialize(batch, &mut data, &mut ends)?;
        for (row, end) in ends.into_iter().enumerate() {
            let record = &data[std::mem::replace(&mut start, end)..end];
            if record.contains(&b'\n') || record.contains(&b'\r') {
                let error = Error::new(ErrorKind::Loss, format!("the record {} holds a line break", quoted(record)));
                return Err(error.with_remedy("write a SequenceFile, or use another SerDe").at_row(row));
            }
            out.extend_from_slice(record);
            out.push(b'\n');
        }
        Ok(())
    }

    /// What a reader should know about the records, for a container that has room for it.
    fn metadata(&self) -> Properties {
        Properties::default()
    }
}

/// Gives `serialize` the rows of `batches` in slices that stay in cache, and counts an error's row from the first.
pub fn each_batch(batches: &[RecordBatch], mut serialize: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
    const SLICE_ROWS: usize = 2048;
    let mut before = 0;
    for batch in batches {
        for first in (0..batch.num_rows()).step_by(SLICE_ROWS) {
            let slice = batch.slice(first, SLICE_ROWS.min(batch.num_rows() - first));
            serialize(&slice).map_err(|error| error.map_row(|row| before + row))?;
            before += slice.num_rows() as u64;
        }
    }
    Ok(())
}
