//! The traits that a file format implements.
//!
//! All the heavy work is in two places that run on any thread, many at once: iterating a [`Split`], and
//! [`ChunkEncoder::encode`]. What must happen in order, finding splits and appending chunks, is kept light.
//!
//! Batches are in the form that [`crate::column`] describes. An error's row is an index into the batch being built
//! or the batches being encoded; the caller adds the rows before them, and the file's name.

use std::{any::Any, io::Write, sync::Arc};

use arrow_array::RecordBatch;

use crate::{
    Error, ReadOptions, Result, Schema, Source, WriteOptions,
    describe::{Claims, Description},
    merge::Mergeable,
    predicate::Predicate,
    salvage::{IntactStart, Units},
};

/// Recognises and opens the files of one format.
pub trait InputFormat: Send + Sync {
    /// The name that `--from` takes.
    fn name(&self) -> &'static str;

    /// Whether a file that starts with `head` (its first 256 bytes, or all of it) has this format's magic.
    fn recognises(&self, head: &[u8]) -> bool;

    /// The file extensions that mean this format, without their dots. Only a format with no magic needs any.
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reads the file's header or footer.
    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>>;

    /// For a format with no [`FileReader::units`]: the rows before a file's damage, or `None` if it shows none.
    fn intact_start(&self, _source: Arc<dyn Source>, _options: &ReadOptions) -> Result<Option<IntactStart>> {
        Ok(None)
    }
}

/// How a file's columns find their place in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnMatching {
    /// By name, ignoring case.
    ByName,
    /// By position: the file's names, if it has any, mean nothing.
    ByPosition,
}

/// An open file.
pub trait FileReader: Send + Sync {
    /// The columns as this file holds them. A format that stores no schema gives [`ReadOptions::schema`].
    fn schema(&self) -> &Schema;

    /// How those columns are matched to a table's.
    fn column_matching(&self) -> ColumnMatching {
        ColumnMatching::ByName
    }

    /// The number of rows, if the file says.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// Divides the file into splits that together hold every row once, in order.
    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits>;

    /// The same rows in units that can be read whatever is wrong with the others, if the format has such.
    ///
    /// Two readers of one file give the same units. The request has no predicate.
    fn units(self: Arc<Self>, _request: &ReadRequest) -> Result<Option<Units>> {
        Ok(None)
    }

    /// The file's layout and statistics, and what `predicate` would skip.
    fn describe(&self, _predicate: Option<&Predicate>) -> Result<Description> {
        Ok(Description::default())
    }

    /// Every statistic and bloom filter that skipping would rely on.
    fn claims(self: Arc<Self>) -> Result<Claims> {
        Ok(Box::new(std::iter::empty()))
    }

    /// This file as one to merge with others, or the reason why it cannot be.
    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Err(Error::unsupported("files of this format cannot be merged", "convert the table to another format"))
    }
}

/// What to read from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadRequest {
    /// Indexes into [`FileReader::schema`], ascending. With none, batches still have their row counts.
    pub columns: Vec<usize>,
    /// About how many bytes a split, and so a batch, should decode to. Where the format allows nothing smaller, a
    /// split is larger and gives several batches.
    pub split_size: usize,
    /// The most rows in a batch, for a caller that is done with each before it asks for the next, and so can keep it in
    /// cache. A format that would pay for smaller batches ignores it.
    pub batch_rows: Option<usize>,
    /// Rows that do not match may be left out; the caller filters those that remain. Its columns are in the file's own
    /// schema, and are among `columns`.
    pub predicate: Option<Arc<Predicate>>,
}

impl ReadRequest {
    /// Small enough to stay in cache between decoding and encoding, large enough to hide the cost of a task.
    pub const DEFAULT_SPLIT_SIZE: usize = 4 << 20;

    /// Reads these columns.
    pub fn new(columns: impl IntoIterator<Item = usize>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            split_size: Self::DEFAULT_SPLIT_SIZE,
            batch_rows: None,
            predicate: None,
        }
    }
}

/// A file's splits, found lazily. A format that cannot seek, such as gzip text, inflates the next block here.
pub type Splits = Box<dyn Iterator<Item = Result<Split>> + Send>;

/// Batches, decoded as they are asked for. Nothing is asked after an error.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The items of each result that has some, and the errors of the others.
pub fn flattened<I: IntoIterator>(results: impl Iterator<Item = Result<I>>) -> impl Iterator<Item = Result<I::Item>> {
    results.flat_map(|result| {
        let error = result.as_ref().err().cloned();
        result.ok().map(I::into_iter).into_iter().flatten().map(Ok).chain(error.map(Err))
    })
}

/// A run of rows that can be decoded on its own. Nothing is decoded until `batches` is iterated.
pub struct Split {
    /// Its share of the stored file, for progress.
    pub stored_bytes: u64,
    /// Its rows.
    pub batches: Batches,
}

impl Split {
    /// A split whose batches come from an iterator that `open` makes when the first is asked for.
    pub fn new<I>(stored_bytes: u64, open: impl FnOnce() -> Result<I> + Send + 'static) -> Self
    where
        I: Iterator<Item = Result<RecordBatch>> + Send + 'static,
    {
        let batches = flattened(std::iter::once_with(open)).map(Result::flatten);
        Self { stored_bytes, batches: Box::new(batches) }
    }

    /// A split of one batch.
    pub fn single(stored_bytes: u64, decode: impl FnOnce() -> Result<RecordBatch> + Send + 'static) -> Self {
        Self { stored_bytes, batches: Box::new(std::iter::once_with(decode)) }
    }
}

/// Where a file's bytes go. It is not buffered.
pub type Sink = Box<dyn Write + Send>;

/// Creates the files of one format.
pub trait OutputFormat: Send + Sync {
    /// The name that `--to` takes.
    fn name(&self) -> &'static str;

    /// The file extensions that mean this format, without their dots.
    fn extensions(&self) -> &'static [&'static str];

    /// What the name of a file in a table's folder must end with to be read back, such as `.gz` for gzip text.
    fn name_suffix(&self, _options: &WriteOptions) -> String {
        String::new()
    }

    /// Starts a file, or refuses a schema or an option that the format has no way to store.
    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output>;
}

/// The two halves of a file being written.
pub struct Output {
    /// Shared by every thread.
    pub encoder: Arc<dyn ChunkEncoder>,
    /// Takes the encoder's chunks in order.
    pub writer: Box<dyn FileWriter>,
}

/// Encodes and compresses runs of rows, each on its own.
pub trait ChunkEncoder: Send + Sync {
    /// The row count that chunks should be a multiple of, such as ORC's row index stride.
    ///
    /// The last chunk may break this, and so may one whose rows are too large to hold that many in memory.
    fn row_multiple(&self) -> usize {
        1
    }

    /// Encodes consecutive batches, at least one row and usually a few megabytes in all. They may be slices.
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk>;
}

/// Encoded rows, in a form that only their format knows.
pub struct Chunk(Box<dyn Any + Send>);

impl Chunk {
    /// Wraps a format's own form of encoded rows.
    pub fn new(payload: impl Any + Send) -> Self {
        Self(Box::new(payload))
    }

    /// Unwraps them.
    pub fn into_payload<T: Any>(self) -> Result<T> {
        let foreign =
            |_| Error::usage("a chunk of another format was appended", "use the encoder made with this writer");
        self.0.downcast().map(|payload| *payload).map_err(foreign)
    }
}

/// Writes chunks to a sink. ORC and Parquet gather several into a stripe or row group first.
pub trait FileWriter: Send {
    /// Adds the next rows.
    fn append(&mut self, chunk: Chunk) -> Result<()>;

    /// Writes what is left and the footer, and flushes the sink.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The writer of any format whose chunks are finished bytes (`Vec<u8>`) between a header and a trailer.
pub struct AppendWriter {
    sink: Sink,
    trailer: Vec<u8>,
}

impl AppendWriter {
    /// Writes the header now.
    pub fn start(mut sink: Sink, header: &[u8], trailer: Vec<u8>) -> Result<Box<dyn FileWriter>> {
        sink.write_all(header)?;
        Ok(Box::new(Self { sink, trailer }))
    }
}

impl FileWriter for AppendWriter {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        Ok(self.sink.write_all(&chunk.into_payload::<Vec<u8>>()?)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.sink.write_all(&self.trailer)?;
        Ok(self.sink.flush()?)
    }
}
