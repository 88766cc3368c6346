//! Hadoop's SequenceFile format: keys and values, of which a Hive table uses only the values.
//!
//! ```text
//! header   "SEQ" 6, key class, value class, compressed?, in blocks?, codec, metadata, sync
//! record   [sync]  key + stored value length (i32), key length (i32), key, value
//! block    sync    records (vint), then, each after its stored size: key lengths, keys, value lengths, values
//! ```
//!
//! In record mode each value is a whole codec stream, and in block mode each of the four buffers is.

mod frame;
mod reader;
mod writable;
mod writer;

use std::sync::Arc;

use hformat_core::{
    FileReader, InputFormat, Output, OutputFormat, ReadOptions, Registry, Result, Schema, Sink, Source, WriteOptions,
};

/// The SequenceFile format. Its default SerDe is LazySimpleSerDe.
#[derive(Clone, Copy, Debug)]
pub struct SequenceFile;

impl InputFormat for SequenceFile {
    fn name(&self) -> &'static str {
        "sequencefile"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // The first RCFiles had this magic too, and a row of text may start with SEQ and one of the first separators.
        matches!(head, [b'S', b'E', b'Q', 4..=6, _, class @ ..] if !class.starts_with(b"org.apache.hadoop.hive.ql.io.RCFile$"))
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(reader::Reader::open(source, options)?))
    }
}

impl OutputFormat for SequenceFile {
    fn name(&self) -> &'static str {
        "sequencefile"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["seq", "sequencefile"]
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        writer::create(sink, schema, options)
    }
}

/// Adds the format to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(SequenceFile);
    registry.add_output(SequenceFile);
}
