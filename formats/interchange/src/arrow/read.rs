//! Finds an IPC file's or stream's messages, and checks their sizes before the library allocates by them.
//!
//! ```text
//! message:  [FF FF FF FF] │ i32 size │ metadata │ body
//! stream:   schema │ dictionaries and batches │ [a size of 0]
//! file:     "ARROW1" 0 0 │ stream │ footer: the schema, and where each message is │ i32 size │ "ARROW1"
//! ```

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::{convert::fb_to_schema, reader};
use arrow_schema::SchemaRef;
use hformat_core::{Error, FileReader, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits, plain};

use super::MAGIC;

/// Zstandard's best is a block of 128 KiB from 4 bytes.
const MAX_RATIO: i64 = 1 << 15;
/// The most values of one column in a batch, and the most bytes that one buffer may inflate to.
const MAX_LENGTH: i64 = i32::MAX as i64;

type Dictionaries = HashMap<i64, ArrayRef>;

/// The library panics on some damage instead of failing.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(malformed()))
}

fn malformed() -> Error {
    Error::corrupt("an Arrow message is malformed or cut off")
}

struct Message {
    metadata: Buffer,
    body: Buffer,
    end: usize,
}

impl Message {
    /// The message at `start`, or `None` at the end of a stream.
    fn at(data: &Buffer, start: usize) -> Result<Option<Self>> {
        let rest = data.get(start..).ok_or_else(malformed)?;
        let (size, rest) = match rest.strip_prefix(&[0xFF; 4]).unwrap_or(rest).split_first_chunk() {
            Some((size, rest)) => (u32::from_le_bytes(*size) as usize, rest),
            None if rest.is_empty() => (0, rest),
            None => return Err(malformed()),
        };
        if size == 0 {
            return Ok(None);
        }
        let parsed = rest.get(..size).and_then(|metadata| arrow_ipc::root_as_message(metadata).ok());
        let body =
            parsed.and_then(|it| usize::try_from(it.bodyLength()).ok()).filter(|&body| body <= rest.len() - size);
        let (start, body) = (data.len() - rest.len(), body.ok_or_else(malformed)?);
        Ok(Some(Self {
            metadata: data.slice_with_length(start, size),
            body: data.slice_with_length(start + size, body),
            end: start + size + body,
        }))
    }

    fn parsed(&self) -> Result<arrow_ipc::Message<'_>> {
        arrow_ipc::root_as_message(&self.metadata).map_err(|_| malformed())
    }

    fn check(&self, batch: &arrow_ipc::RecordBatch<'_>) -> Result<()> {
        let lengths = batch.nodes().into_iter().flatten().map(|node| node.length()).chain([batch.length()]);
        let mut largest = lengths.map(|length| if length < 0 { i64::MAX } else { length }).max().unwrap_or(0);
        for buffer in batch.buffers().into_iter().flatten() {
            let bytes = self.body.get(buffer.offset() as usize..).and_then(|rest| rest.get(..buffer.length() as usize));
            if let Some(size) = bytes.ok_or_else(malformed)?.first_chunk().filter(|_| batch.compression().is_some()) {
                let size = Some(i64::from_le_bytes(*size)).filter(|size| size / MAX_RATIO <= buffer.length());
                largest = largest.max(size.ok_or_else(malformed)?);
            }
        }
        if largest > MAX_LENGTH { Err(Error::limit("a length in an Arrow batch", largest, MAX_LENGTH)) } else { Ok(()) }
    }
}

pub struct Reader {
    data: Buffer,
    arrow: SchemaRef,
    schema: Schema,
    /// Where a file's messages start, dictionaries first. A stream has no such list.
    listed: Option<Vec<usize>>,
    options: ReadOptions,
}

fn convert(schema: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef> {
    let schema = schema.ok_or_else(|| Error::corrupt("there is no Arrow schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(Error::unsupported("the file is big-endian", "rewrite it with pyarrow"));
    }
    guarded(|| Ok(fb_to_schema(schema).into()))
}

fn read_footer(data: &[u8]) -> Result<(SchemaRef, Option<Vec<usize>>)> {
    let footer = data.strip_suffix(MAGIC).and_then(<[u8]>::split_last_chunk).and_then(|(before, size)| {
        arrow_ipc::root_as_footer(&before[before.len().checked_sub(u32::from_le_bytes(*size) as usize)?..]).ok()
    });
    let footer = footer.ok_or_else(|| Error::corrupt("the file does not end with a whole Arrow footer"))?;
    let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
    Ok((convert(footer.schema())?, Some(blocks.map(|block| block.offset() as usize).collect())))
}

impl Reader {
    pub fn open(source: &dyn Source, options: &ReadOptions) -> Result<Self> {
        let data = Buffer::from(source.read(0..source.size())?);
        let (arrow, listed) = if data.starts_with(MAGIC) {
            read_footer(&data)?
        } else {
            (convert(Message::at(&data, 0)?.ok_or_else(malformed)?.parsed()?.header_as_schema())?, None)
        };
        Ok(Self { schema: plain::hive_schema(&arrow)?, arrow, data, listed, options: options.clone() })
    }

    /// Takes in a dictionary, or makes a split of a batch.
    fn visit(
        self: &Arc<Self>,
        message: Message,
        dictionaries: &mut Arc<Dictionaries>,
        request: &ReadRequest,
    ) -> Result<Option<Split>> {
        let parsed = message.parsed()?;
        if let Some(dictionary) = parsed.header_as_dictionary_batch() {
            message.check(&dictionary.data().ok_or_else(malformed)?)?;
            let known = Arc::make_mut(dictionaries);
            return guarded(|| {
                Ok(reader::read_dictionary(&message.body, dictionary, &self.arrow, known, &parsed.version())
                    .map(|()| None)?)
            });
        }
        if parsed.header_as_schema().is_some() {
            return Ok(None);
        }
        let (file, dictionaries, request) = (self.clone(), dictionaries.clone(), request.clone());
        Ok(Some(Split::new(message.body.len() as u64, move || {
            let batch = guarded(|| file.decode(&message, &dictionaries, &request.columns))?;
            let size: usize = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum();
            let (rows, schema) = (batch.num_rows(), file.schema.project(&request.columns));
            let step = rows.div_ceil(size / request.split_size.max(1) + 1).clamp(1, 1 << 20);
            let part = move |start: usize| {
                guarded(|| plain::import(&schema, &batch.slice(start, step.min(rows - start)), &file.options))
            };
            Ok((0..rows).step_by(step).map(part))
        })))
    }

    fn decode(&self, message: &Message, dictionaries: &Dictionaries, columns: &[usize]) -> Result<RecordBatch> {
        let parsed = message.parsed()?;
        let batch = parsed.header_as_record_batch().ok_or_else(malformed)?;
        message.check(&batch)?;
        Ok(reader::read_record_batch(
            &message.body,
            batch,
            self.arrow.clone(),
            dictionaries,
            Some(columns),
            &parsed.version(),
        )?)
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let (request, mut listed) = (request.clone(), self.listed.clone().map(Vec::into_iter));
        let (mut dictionaries, mut position) = (Arc::default(), 0);
        let mut next = move || loop {
            let Some(start) = listed.as_mut().map_or(Some(position), Iterator::next) else { return Ok(None) };
            let at_start = |error: Error| error.at_byte(start as u64);
            let Some(message) = Message::at(&self.data, start).map_err(at_start)? else {
                return if listed.is_some() { Err(at_start(malformed())) } else { Ok(None) };
            };
            position = message.end;
            if let Some(split) = self.visit(message, &mut dictionaries, &request).map_err(at_start)? {
                return Ok(Some(split));
            }
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}
