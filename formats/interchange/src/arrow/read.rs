//! Finds an IPC file's or stream's messages, and checks their sizes before the library allocates by them.
//!
//! ```text
//! message:  [FF FF FF FF] │ i32 size │ metadata │ body
//! stream:   schema │ dictionaries and batches │ [a size of 0]
//! file:     "ARROW1" 0 0 │ stream │ footer: the schema, and where each message is │ i32 size │ "ARROW1"
//! ```

use std::{
    collections::HashMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::{convert::fb_to_schema, reader};
use arrow_schema::SchemaRef;
use hformat_core::{
    Error, FileReader, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits, plain,
    salvage::{Unit, Units},
};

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

/// A message as the footer lists it.
#[derive(Clone)]
struct Listed {
    bytes: Range<u64>,
    is_batch: bool,
}

pub struct Reader {
    data: Buffer,
    arrow: SchemaRef,
    schema: Schema,
    /// A file's messages, dictionaries first. A stream has no such list.
    listed: Option<Vec<Listed>>,
    options: ReadOptions,
}

fn convert(schema: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef> {
    let schema = schema.ok_or_else(|| Error::corrupt("there is no Arrow schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(Error::unsupported("the file is big-endian", "rewrite it with pyarrow"));
    }
    guarded(|| Ok(fb_to_schema(schema).into()))
}

fn read_footer(data: &[u8]) -> Result<(SchemaRef, Option<Vec<Listed>>)> {
    let footer = data.strip_suffix(MAGIC).and_then(<[u8]>::split_last_chunk).and_then(|(before, size)| {
        arrow_ipc::root_as_footer(&before[before.len().checked_sub(u32::from_le_bytes(*size) as usize)?..]).ok()
    });
    let footer = footer.ok_or_else(|| Error::corrupt("the file does not end with a whole Arrow footer"))?;
    let listed = |(blocks, is_batch)| {
        Option::into_iter(blocks).flatten().map(move |block: &arrow_ipc::Block| {
            let (start, size) =
                (block.offset() as u64, block.bodyLength().saturating_add(block.metaDataLength().into()));
            Listed { bytes: start..start.saturating_add(size as u64), is_batch }
        })
    };
    let blocks = [(footer.dictionaries(), false), (footer.recordBatches(), true)].into_iter().flat_map(listed);
    Ok((convert(footer.schema())?, Some(blocks.collect())))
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

    /// A unit for each batch. Damage to a dictionary, or to a stream's framing, takes all that follows with it.
    fn batches(self: Arc<Self>, request: &ReadRequest) -> impl Iterator<Item = Unit> + Send + use<> {
        let (request, mut listed) = (request.clone(), self.listed.clone().map(Vec::into_iter));
        let (mut dictionaries, mut position, size) = (Arc::default(), Some(0), self.data.len() as u64);
        std::iter::from_fn(move || {
            loop {
                let unlisted = Listed { bytes: position?..size, is_batch: false };
                let Listed { bytes, is_batch } = listed.as_mut().map_or(Some(unlisted), Iterator::next)?;
                let message = Message::at(&self.data, bytes.start as usize).transpose();
                let visited = message.or_else(|| listed.is_some().then(|| Err(malformed())))?.and_then(|message| {
                    let rows = message.parsed()?.header_as_record_batch().map(|batch| batch.length() as u64);
                    position = Some(message.end as u64);
                    let place = bytes.start..message.end as u64;
                    match self.visit(message, &mut dictionaries, &request)? {
                        None if is_batch => Err(malformed()),
                        split => Ok(split.map(|split| Unit::new(place, rows, || Ok([split])))),
                    }
                });
                match visited.map_err(|error| error.at_byte(bytes.start)) {
                    Ok(None) => (),
                    Ok(unit) => return unit,
                    Err(error) if is_batch => return Some(Unit::broken(bytes, error)),
                    Err(error) => {
                        position = None;
                        return Some(Unit::broken(bytes.start..size, error));
                    }
                }
            }
        })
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
        Ok(Box::new(self.batches(request).flat_map(|unit| unit.splits)))
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        Ok(Some(Box::new(self.batches(request).map(Ok))))
    }
}
