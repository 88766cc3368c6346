//! Arrow IPC: the file format (Feather 2) and the stream format.

use std::{
    io::BufWriter,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{
    Block, CompressionType,
    convert::fb_to_schema,
    reader::{FileDecoder, StreamDecoder},
    writer::{self, IpcWriteOptions},
};
use hformat_core::{
    Chunk, ChunkEncoder, Codec, Error, FileReader, FileWriter, HiveType, InputFormat, Output, OutputFormat,
    ReadOptions, ReadRequest, Result, Schema, Sink, Source, Split, Splits, WriteOptions,
    plain::{self, Exporter},
};

const MAGIC: &[u8] = b"ARROW1";
/// Arrow's libraries refuse a schema that is much deeper.
const MAX_DEPTH: usize = 60;

/// Arrow IPC. Either reads both forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrow {
    /// With a footer, so that its batches can be read in parallel.
    File,
    /// Without one, as programs pass it through pipes.
    Stream,
}

impl InputFormat for Arrow {
    fn name(&self) -> &'static str {
        if *self == Self::File { "arrow" } else { "arrows" }
    }

    fn recognises(&self, head: &[u8]) -> bool {
        match self {
            Self::File => head.starts_with(b"ARROW1\0\0"),
            // A continuation marker, and the length of the schema's message.
            Self::Stream => matches!(head, [0xFF, 0xFF, 0xFF, 0xFF, low, _, _, 0, ..] if low % 4 == 0),
        }
    }

    fn extensions(&self) -> &'static [&'static str] {
        if *self == Self::File { &["arrow", "feather", "ipc"] } else { &["arrows"] }
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        let data = Buffer::from(source.read(0..source.size())?);
        let (schema, index) =
            guarded(|| if data.starts_with(MAGIC) { read_footer(&data) } else { read_stream_schema(&data) })?;
        Ok(Arc::new(Reader { schema: plain::hive_schema(&schema)?, data, index, options: options.clone() }))
    }
}

/// The library panics on some damage instead of failing.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(Error::corrupt("an Arrow message is malformed")))
}

type Index = Option<(FileDecoder, Vec<Block>)>;

fn block_of(data: &Buffer, block: &Block) -> Result<Buffer> {
    let [start, head, body] = [block.offset(), block.metaDataLength().into(), block.bodyLength()].map(i128::from);
    if start.min(head).min(body) < 0 || start + head + body > data.len() as i128 {
        return Err(Error::corrupt("the footer points outside the file"));
    }
    Ok(data.slice_with_length(start as usize, (head + body) as usize))
}

fn read_footer(data: &Buffer) -> Result<(arrow_schema::SchemaRef, Index)> {
    let footer = data
        .strip_suffix(MAGIC)
        .and_then(<[u8]>::split_last_chunk)
        .and_then(|(before, size)| before.get(before.len().checked_sub(u32::from_le_bytes(*size) as usize)?..));
    let footer =
        footer.ok_or_else(|| Error::corrupt("the file does not end with an Arrow footer, so it is cut off"))?;
    let footer = arrow_ipc::root_as_footer(footer)
        .map_err(|why| Error::corrupt(format!("the footer: {}", why.to_string().lines().next().unwrap_or_default())))?;
    let schema = footer.schema().ok_or_else(|| Error::corrupt("the footer has no schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(Error::unsupported("the file is big-endian", "rewrite it with pyarrow"));
    }
    let schema = Arc::new(fb_to_schema(schema));
    let mut decoder = FileDecoder::new(schema.clone(), footer.version());
    for block in footer.dictionaries().into_iter().flatten() {
        decoder.read_dictionary(block, &block_of(data, block)?)?;
    }
    Ok((schema, Some((decoder, footer.recordBatches().into_iter().flatten().copied().collect()))))
}

fn read_stream_schema(data: &Buffer) -> Result<(arrow_schema::SchemaRef, Index)> {
    let message = data
        .get(4..)
        .and_then(<[u8]>::split_first_chunk)
        .and_then(|(size, rest)| rest.get(..u32::from_le_bytes(*size) as usize));
    let schema = message.and_then(|message| arrow_ipc::root_as_message(message).ok()?.header_as_schema());
    Ok((
        fb_to_schema(schema.ok_or_else(|| Error::corrupt("the stream does not start with an Arrow schema"))?).into(),
        None,
    ))
}

struct Reader {
    schema: Schema,
    data: Buffer,
    index: Index,
    options: ReadOptions,
}

impl Reader {
    /// A split of the one Arrow batch that `decode` gives, which is cut to size if it is large.
    fn split(
        self: Arc<Self>,
        request: ReadRequest,
        stored_bytes: usize,
        decode: impl FnOnce(&Self) -> Result<RecordBatch> + Send + 'static,
    ) -> Split {
        Split::new(stored_bytes as u64, move || {
            let (batch, schema) =
                (guarded(|| decode(&self))?.project(&request.columns)?, self.schema.project(&request.columns));
            let size: usize = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum();
            let rows = batch.num_rows();
            let step = rows.div_ceil(size / request.split_size.max(1) + 1).clamp(1, 1 << 20);
            let part = move |start: usize| {
                guarded(|| plain::import(&schema, &batch.slice(start, step.min(rows - start)), &self.options))
            };
            Ok((0..rows).step_by(step).map(part))
        })
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let request = request.clone();
        if let Some((_, blocks)) = &self.index {
            return Ok(Box::new(blocks.clone().into_iter().map(move |block| {
                let bytes = block_of(&self.data, &block)?;
                Ok(self.clone().split(request.clone(), bytes.len(), move |file| {
                    let batch = file.index.as_ref().map(|(decoder, _)| decoder.read_record_batch(&block, &bytes));
                    batch
                        .transpose()?
                        .flatten()
                        .ok_or_else(|| Error::corrupt("the footer points to something other than rows"))
                }))
            })));
        }
        let (mut decoder, mut rest) = (StreamDecoder::new(), self.data.clone());
        Ok(Box::new(std::iter::from_fn(move || {
            let before = rest.len();
            let batch = guarded(|| match decoder.decode(&mut rest)? {
                Some(batch) => Ok(Some(batch)),
                None => Ok(decoder.finish().map(|()| None)?),
            });
            let batch = batch.map_err(|error| error.at_byte((self.data.len() - before) as u64)).transpose()?;
            Some(batch.map(|batch| self.clone().split(request.clone(), before - rest.len(), |_| Ok(batch))))
        })))
    }
}

fn depth(ty: &HiveType) -> usize {
    let inner = ty.children().iter().map(|(_, child)| depth(child)).max().unwrap_or(0);
    inner + 1 + usize::from(matches!(ty, HiveType::Map(..)))
}

impl OutputFormat for Arrow {
    fn name(&self) -> &'static str {
        InputFormat::name(self)
    }

    fn extensions(&self) -> &'static [&'static str] {
        InputFormat::extensions(self)
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        if let Some(field) = schema.iter().find(|field| depth(&field.ty) > MAX_DEPTH) {
            let error = Error::limit("the nesting of an Arrow type", depth(&field.ty), MAX_DEPTH);
            return Err(error.with_remedy("write Parquet, ORC or Avro").in_column(&field.name));
        }
        let compression = match options
            .choose_compression("Arrow", "arrow.compression", &[Codec::None, Codec::Lz4, Codec::Zstd])?
            .codec
        {
            Codec::Lz4 => Some(CompressionType::LZ4_FRAME),
            Codec::Zstd => Some(CompressionType::ZSTD),
            _ => None,
        };
        let (exporter, ipc) =
            (Exporter::new(schema, options)?, IpcWriteOptions::default().try_with_compression(compression)?);
        let (sink, schema) = (BufWriter::new(sink), exporter.schema());
        let writer = match self {
            Self::File => Writer::File(writer::FileWriter::try_new_with_options(sink, schema, ipc)?),
            Self::Stream => Writer::Stream(writer::StreamWriter::try_new_with_options(sink, schema, ipc)?),
        };
        Ok(Output { encoder: Arc::new(Encoder(exporter)), writer: Box::new(writer) })
    }
}

struct Encoder(Exporter);

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let mut before = 0;
        let export = |batch: &RecordBatch| {
            before += batch.num_rows() as u64;
            self.0.export(batch).map_err(|error| error.map_row(|row| row + before - batch.num_rows() as u64))
        };
        Ok(Chunk::new(batches.iter().map(export).collect::<Result<Vec<_>>>()?))
    }
}

enum Writer {
    File(writer::FileWriter<BufWriter<Sink>>),
    Stream(writer::StreamWriter<BufWriter<Sink>>),
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        Ok(chunk.into_payload::<Vec<RecordBatch>>()?.iter().try_for_each(|batch| match self {
            Self::File(writer) => writer.write(batch),
            Self::Stream(writer) => writer.write(batch),
        })?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut sink = match *self {
            Self::File(writer) => writer.into_inner()?,
            Self::Stream(writer) => writer.into_inner()?,
        };
        Ok(std::io::Write::flush(&mut sink)?)
    }
}
