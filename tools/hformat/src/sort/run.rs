//! Sorted rows, in memory or in a file that has no name and so cannot be left behind.

use std::{
    fs::File,
    io::{BufWriter, Seek, Write},
    ops::Range,
    path::Path,
    sync::Arc,
};

use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, UInt64Array, cast::AsArray, types::UInt64Type};
use arrow_buffer::Buffer;
use arrow_ipc::{reader::StreamDecoder, writer::StreamEncoder};
use hformat_core::{Error, FileSource, Result, Source, column};

use crate::pipeline::Stream;

/// Sorted rows in packed columns, cut into short segments. A merge plans its jobs from the segments alone.
pub(super) struct Block {
    pub rows: Arc<RecordBatch>,
    /// Of each segment: its last key, where it ends, and its weight.
    segments: RecordBatch,
}

/// About what a row of a column weighs when unpacked, if that is much the same for all.
fn even_weight(array: &dyn Array) -> Option<usize> {
    match array.as_any_dictionary_opt() {
        Some(dictionary) => Some(column::weight(dictionary.values()) / dictionary.values().len().max(1)),
        None => array.data_type().primitive_width().map(|width| width.max(8)),
    }
}

impl Block {
    /// `key` gives a row's key. Segments weigh about `segment_weight`.
    pub(super) fn new<'a>(rows: RecordBatch, key: impl Fn(usize) -> &'a [u8], segment_weight: usize) -> Result<Self> {
        let even: usize = rows.columns().iter().filter_map(|array| even_weight(array)).sum();
        let uneven = Vec::from_iter(rows.columns().iter().filter(|array| even_weight(array).is_none()));
        let weigh = |start: usize, len: usize| {
            len * even + uneven.iter().map(|array| column::weight(&array.slice(start, len))).sum::<usize>()
        };
        let count = rows.num_rows();
        let step = (count * segment_weight / weigh(0, count).max(1)).max(1);
        let segments = || (0..count).step_by(step).map(|start| start..count.min(start + step));
        let columns: [ArrayRef; 3] = [
            Arc::new(BinaryArray::from_iter_values(Vec::from_iter(segments().map(|it| key(it.end - 1))))),
            Arc::new(UInt64Array::from_iter_values(segments().map(|it| it.end as u64))),
            Arc::new(UInt64Array::from_iter_values(segments().map(|it| weigh(it.start, it.len()) as u64))),
        ];
        Ok(Self { segments: RecordBatch::try_from_iter(columns.map(|array| ("", array)))?, rows: Arc::new(rows) })
    }

    pub(super) fn segment_count(&self) -> usize {
        self.segments.num_rows()
    }

    pub(super) fn last_key(&self, segment: usize) -> Vec<u8> {
        self.segments.column(0).as_binary::<i32>().value(segment).to_vec()
    }

    pub(super) fn rows_of(&self, segment: usize) -> Range<usize> {
        let ends = self.segments.column(1).as_primitive::<UInt64Type>();
        segment.checked_sub(1).map_or(0, |before| ends.value(before) as usize)..ends.value(segment) as usize
    }

    pub(super) fn weight_of(&self, segment: usize) -> usize {
        self.segments.column(2).as_primitive::<UInt64Type>().value(segment) as usize
    }

    pub(super) fn memory(&self) -> usize {
        self.rows.get_array_memory_size() + self.segments.get_array_memory_size()
    }
}

pub(super) struct Run(pub Stream<Block>);

/// Appends a batch as an Arrow stream of its own, since no two need have the same types. It keeps the file aligned.
fn write_batch(batch: &RecordBatch, file: &mut BufWriter<&File>) -> Result<()> {
    StreamEncoder::try_new(batch.schema_ref())?.encode(batch)?.iter().try_for_each(|piece| Ok(file.write_all(piece)?))
}

/// The batch points into `bytes`, so it is not copied and takes no private memory.
fn read_batch(bytes: &mut Buffer) -> Result<RecordBatch> {
    // SAFETY: the bytes are valid batches that this process wrote, to a file that has no name.
    let mut decoder = unsafe { StreamDecoder::new().with_skip_validation(true) };
    decoder.decode(bytes)?.ok_or_else(|| Error::corrupt("the spilled rows are cut off"))
}

impl Run {
    pub(super) fn spill(blocks: impl Iterator<Item = Result<Block>>, scratch: &Path) -> Result<Self> {
        let write = || {
            let mut file = tempfile::tempfile_in(scratch)?;
            let mut writer = BufWriter::new(&file);
            for block in blocks {
                let block = block?;
                write_batch(&block.rows, &mut writer)?;
                write_batch(&block.segments, &mut writer)?;
            }
            writer.flush()?;
            drop(writer);
            file.rewind()?;
            let source = FileSource::from_file(String::new(), file)?;
            let mut bytes: Buffer = source.read(0..source.size())?.into();
            let read = |bytes: &mut Buffer| Ok(Block { rows: read_batch(bytes)?.into(), segments: read_batch(bytes)? });
            Ok(Self(Box::new(std::iter::from_fn(move || (!bytes.is_empty()).then(|| read(&mut bytes))))))
        };
        write().map_err(|error: Error| error.within("spilling sorted rows").in_file(scratch.display()))
    }
}
