//! Writes and reads files in memory, on one thread.

use std::{
    io::{self, Write},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use arrow_array::RecordBatch;
use hformat_core::{
    Bytes, FileReader, MemorySource, OutputFormat, ReadOptions, ReadRequest, Result, Schema, Source, WriteOptions,
    adapt::{Adapter, check_utf8},
    literal::json_lines,
};

/// A sink whose bytes can be taken back.
#[derive(Clone, Debug, Default)]
pub struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Buffer {
    /// What was written.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A source that counts the bytes asked of it.
#[derive(Debug)]
pub struct CountingSource(MemorySource, AtomicU64);

impl CountingSource {
    /// Wraps a source.
    pub fn new(source: MemorySource) -> Arc<Self> {
        Arc::new(Self(source, AtomicU64::new(0)))
    }

    /// The bytes read so far.
    pub fn bytes_read(&self) -> u64 {
        self.1.load(Ordering::Relaxed)
    }
}

impl Source for CountingSource {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.1.fetch_add(ranges.iter().map(|range| range.end - range.start).sum(), Ordering::Relaxed);
        self.0.read_ranges(ranges)
    }
}

/// A file with one chunk for each batch. Each chunk is given to the encoder in two slices.
pub fn write_file(
    format: &dyn OutputFormat,
    schema: &Schema,
    options: &WriteOptions,
    chunks: &[RecordBatch],
) -> Result<Vec<u8>> {
    let buffer = Buffer::default();
    let mut output = format.create(Box::new(buffer.clone()), schema, options)?;
    for batch in chunks {
        let (rows, cut) = (batch.num_rows(), batch.num_rows() / 3);
        let slices = [batch.slice(0, cut), batch.slice(cut, rows - cut)];
        output.writer.append(output.encoder.encode(&slices[usize::from(cut == 0)..])?)?;
    }
    output.writer.finish()?;
    Ok(buffer.take())
}

/// The batches of every split, as the reader gives them.
pub fn read_batches(reader: Arc<dyn FileReader>, request: &ReadRequest) -> Result<Vec<RecordBatch>> {
    // Splits are decoded last first, to show that none relies on an earlier one.
    let splits = reader.splits(request)?.collect::<Result<Vec<_>>>()?;
    let decoded: Vec<Vec<_>> = splits.into_iter().rev().map(|split| split.batches.collect()).collect::<Result<_>>()?;
    Ok(decoded.into_iter().rev().flatten().collect())
}

/// The `wanted` columns of a file as canonical JSON rows, brought to `schema`.
pub fn read_rows(
    reader: Arc<dyn FileReader>,
    schema: &Schema,
    wanted: &[usize],
    split_size: usize,
) -> Result<Vec<String>> {
    let adapter = Adapter::new(reader.schema(), reader.column_matching(), schema, wanted)?;
    let mut request = ReadRequest::new(adapter.source_columns().iter().copied());
    request.split_size = split_size;
    let (schema, options) = (schema.project(wanted), ReadOptions::default());
    let adapt = |batch: &RecordBatch| check_utf8(&adapter.apply(batch, &options)?, &schema, &options);
    Ok(json_rows(&schema, &read_batches(reader, &request)?.iter().map(adapt).collect::<Result<Vec<_>>>()?))
}

/// Batches as canonical JSON, a string a row.
pub fn json_rows(schema: &Schema, batches: &[RecordBatch]) -> Vec<String> {
    let mut text = Vec::new();
    batches.iter().for_each(|batch| json_lines(&mut text, schema, batch));
    String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()
}
