//! Arrow IPC: the file format (Feather 2) and the stream format.

mod read;
mod write;

use std::sync::Arc;

use arrow_ipc::{CompressionType, writer::IpcWriteOptions};
use hformat_core::{
    Codec, Error, FileReader, HiveType, InputFormat, Output, OutputFormat, ReadOptions, Result, Schema, Sink, Source,
    WriteOptions, plain::Exporter,
};

const MAGIC: &[u8] = b"ARROW1";
/// Arrow's libraries refuse a schema that is much deeper.
const MAX_DEPTH: usize = 60;

/// Arrow IPC. Either reads both forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrow {
    /// With a footer that lists its batches.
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
        Ok(Arc::new(read::Reader::open(&*source, options)?))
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
        let ipc = IpcWriteOptions::default().try_with_compression(compression)?;
        write::create(*self, sink, Exporter::new(schema, options)?, ipc)
    }
}
