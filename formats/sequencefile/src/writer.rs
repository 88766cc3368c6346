//! Writes a SequenceFile as Hive does: an empty key, and the row as the value.

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    AppendWriter, Chunk, ChunkEncoder, Codec, Compression, Error, Output, Result, Schema, Sink, WriteOptions,
    serde::{Layout, Serializer, each_batch},
};
use hformat_hadoop::{
    block::MAX_RECORD,
    container::{self, Header, SyncMarker, write_length},
    stream, vint,
};
use hformat_lazy_simple::Delimited;

use crate::{frame::Framing, writable};

const CODECS: [Codec; 8] = {
    use Codec::*;
    [Snappy, None, Deflate, Gzip, Bzip2, Lz4, Zstd, Lzo]
};
const TYPE_PROPERTIES: [&str; 3] = [
    "io.seqfile.compression.type",
    "mapreduce.output.fileoutputformat.compress.type",
    "mapred.output.compression.type",
];

/// Hadoop's defaults for the plain size of a block, and for the distance between sync markers among records.
const BLOCK_SIZE: usize = 1_000_000;
const SYNC_INTERVAL: usize = 100 << 10;
/// An empty BytesWritable.
const KEY: [u8; 4] = [0; 4];

pub(crate) fn create(sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
    let serde = options.serde.clone().unwrap_or_else(|| Arc::new(Delimited::LazySimple));
    let value_class = match serde.layout() {
        Layout::Text => writable::TEXT,
        Layout::Binary => writable::BYTES,
        Layout::Columnar => {
            let cause = format!("the SerDe {} is only for RCFile", serde.name());
            return Err(Error::usage(cause, "use lazysimple or lazybinary"));
        }
    };
    let mut compression = options.choose_compression("sequencefile", stream::CODEC_PROPERTY, &CODECS)?;
    let mode = TYPE_PROPERTIES.iter().find_map(|key| options.properties.get(key)).unwrap_or("BLOCK").to_uppercase();
    match &*mode {
        "BLOCK" | "RECORD" => (),
        "NONE" => compression = Codec::None.into(),
        _ => return Err(Error::usage(format!("unknown compression type `{mode}`"), "use BLOCK, RECORD or NONE")),
    }
    let in_blocks = mode == "BLOCK" && compression.codec != Codec::None;
    let serializer = serde.serializer(schema, options)?;
    let header = Header::for_records(compression.codec, &*serde, &*serializer, options);
    let framing = Framing { key_class: writable::BYTES.into(), value_class: value_class.into(), in_blocks, header };
    let mut start = framing.front();
    framing.header.write(&mut start);
    let block_size = options.stripe_size.map_or(BLOCK_SIZE, |size| size as usize);
    let (sync, is_text) = (framing.header.sync, serde.layout() == Layout::Text);
    let encoder = Encoder { serializer, compression, sync, is_text, block_size: in_blocks.then_some(block_size) };
    Ok(Output { encoder: Arc::new(encoder), writer: AppendWriter::start(sink, &start, Vec::new())? })
}

struct Encoder {
    serializer: Box<dyn Serializer>,
    compression: Compression,
    sync: SyncMarker,
    is_text: bool,
    block_size: Option<usize>,
}

/// Rows, end to end.
struct Rows {
    data: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Encoder {
    /// Appends a row as its Writable.
    #[inline]
    fn put_value(&self, out: &mut Vec<u8>, rows: &Rows, row: usize) -> Result<()> {
        let value = &rows.data[rows.bounds[row]..rows.bounds[row + 1]];
        // Readers would refuse it. `out` holds the records before it in its block.
        if self.compression.codec != Codec::None && out.len() + value.len() + 5 > MAX_RECORD {
            return Err(Error::limit("the size of a compressed block", out.len() + value.len(), MAX_RECORD).at_row(row));
        } else if self.is_text && value.len() <= container::MAX_PLAIN_SIZE {
            vint::write(out, value.len() as i64);
        } else {
            write_length(out, value.len()).map_err(|error| error.at_row(row))?;
        }
        out.extend_from_slice(value);
        Ok(())
    }

    fn put_block(&self, out: &mut Vec<u8>, rows: &Rows, block: Range<usize>) -> Result<()> {
        let size = rows.bounds[block.end] - rows.bounds[block.start] + 5 * block.len();
        let (mut lengths, mut values, mut stored) = (Vec::new(), Vec::with_capacity(size), Vec::new());
        for row in block.clone() {
            let start = values.len();
            self.put_value(&mut values, rows, row)?;
            vint::write(&mut lengths, (values.len() - start) as i64);
        }
        vint::write(out, block.len() as i64);
        for buffer in [vec![KEY.len() as u8; block.len()], KEY.repeat(block.len()), lengths, values] {
            stored.clear();
            stream::compress(self.compression, &buffer, &mut stored)?;
            vint::write_prefixed(out, &stored);
        }
        Ok(())
    }

    fn put_records(&self, out: &mut Vec<u8>, rows: &Rows, records: Range<usize>) -> Result<()> {
        let (mut value, mut stored) = (Vec::new(), Vec::new());
        for row in records {
            value.clear();
            stored.clear();
            self.put_value(&mut value, rows, row)?;
            stream::compress(self.compression, &value, &mut stored)?;
            write_length(out, KEY.len() + stored.len())?;
            write_length(out, KEY.len())?;
            out.extend(KEY);
            out.extend_from_slice(&stored);
        }
        Ok(())
    }
}

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let (mut rows, mut out) = (Rows { data: Vec::new(), bounds: vec![0] }, Vec::new());
        each_batch(batches, |batch| self.serializer.serialize(batch, &mut rows.data, &mut rows.bounds))?;
        let size = self.block_size.unwrap_or(SYNC_INTERVAL);
        for block in container::blocks(rows.bounds.len() - 1, size, |row| rows.bounds[row + 1]) {
            self.sync.write(&mut out);
            match self.block_size {
                Some(_) => self.put_block(&mut out, &rows, block)?,
                None => self.put_records(&mut out, &rows, block)?,
            }
        }
        Ok(Chunk::new(out))
    }
}
