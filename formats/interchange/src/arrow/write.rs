//! Writes Arrow IPC. The library encodes and compresses each chunk's messages on any thread, which its own writers
//! would do on one. So the file's magic and footer are written here.

use std::{
    io::{BufWriter, Write},
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{
    Block, Footer, FooterArgs, MetadataVersion,
    convert::IpcSchemaEncoder,
    writer::{IpcWriteOptions, StreamEncoder},
};
use arrow_schema::SchemaRef;
use flatbuffers::FlatBufferBuilder;
use hformat_core::{Chunk, ChunkEncoder, FileWriter, Output, Result, Sink, plain::Exporter};

use super::{Arrow, MAGIC};

/// What the library aligns buffers to, and so pads the magic to.
const ALIGNMENT: usize = 64;
const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

/// One batch's message, in pieces.
type Message = Vec<Buffer>;

pub fn create(form: Arrow, sink: Sink, exporter: Exporter, options: IpcWriteOptions) -> Result<Output> {
    let schema = exporter.schema().clone();
    let mut start = Vec::new();
    if form == Arrow::File {
        start.extend(MAGIC);
        start.resize(ALIGNMENT, 0);
    }
    let empty_stream = StreamEncoder::try_new_with_options(&schema, options.clone())?.finish()?;
    empty_stream.iter().for_each(|piece| start.extend_from_slice(piece));
    start.truncate(start.len() - END_OF_STREAM.len());
    let mut sink = BufWriter::new(sink);
    sink.write_all(&start)?;
    let writer = Writer { form, sink, schema, position: start.len(), blocks: Vec::new() };
    Ok(Output { encoder: Arc::new(Encoder { exporter, options }), writer: Box::new(writer) })
}

struct Encoder {
    exporter: Exporter,
    options: IpcWriteOptions,
}

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let (schema, mut before) = (self.exporter.schema(), 0);
        let mut stream = StreamEncoder::try_new_with_options(schema, self.options.clone())?;
        // The schema comes out with the first batch. Plain types have no dictionaries, so each other is one message.
        stream.encode(&RecordBatch::new_empty(schema.clone()))?;
        let encode = |batch: &RecordBatch| {
            let plain = self.exporter.export(batch).map_err(|error| error.map_row(|row| row + before))?;
            before += batch.num_rows() as u64;
            Ok(stream.encode(&plain)?)
        };
        Ok(Chunk::new(batches.iter().map(encode).collect::<Result<Vec<Message>>>()?))
    }
}

struct Writer {
    form: Arrow,
    sink: BufWriter<Sink>,
    schema: SchemaRef,
    position: usize,
    blocks: Vec<Block>,
}

impl Writer {
    fn footer(&self) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let fields = FooterArgs {
            version: MetadataVersion::V5,
            schema: Some(IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &self.schema)),
            dictionaries: Some(builder.create_vector::<Block>(&[])),
            recordBatches: Some(builder.create_vector(&self.blocks)),
            custom_metadata: None,
        };
        let footer = Footer::create(&mut builder, &fields);
        builder.finish(footer, None);
        let footer = builder.finished_data();
        [footer, &(footer.len() as i32).to_le_bytes(), MAGIC].concat()
    }
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        for message in chunk.into_payload::<Vec<Message>>()? {
            message.iter().try_for_each(|piece| self.sink.write_all(piece))?;
            let size: usize = message.iter().map(Buffer::len).sum();
            // A marker and the metadata's size come before the metadata.
            let mut bytes = message.iter().flat_map(|piece| piece.iter().copied()).skip(4);
            let head = 8 + i32::from_le_bytes([(); 4].map(|()| bytes.next().unwrap_or(0)));
            if self.form == Arrow::File {
                self.blocks.push(Block::new(self.position as i64, head, size as i64 - i64::from(head)));
            }
            self.position += size;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.sink.write_all(&END_OF_STREAM)?;
        if self.form == Arrow::File {
            let footer = self.footer();
            self.sink.write_all(&footer)?;
        }
        Ok(self.sink.flush()?)
    }
}
