//! Hive's RCFile format: groups of rows, stored column by column. What a cell means is the SerDe's business.
//!
//! The header holds the number of columns, but no names, no types and no SerDe.

mod cells;
mod group;
mod reader;
mod writer;

use std::sync::Arc;

use hformat_core::{
    FileReader, InputFormat, Output, OutputFormat, ReadOptions, Registry, Result, Schema, Sink, Source, WriteOptions,
};

/// The RCFile format. Its default SerDe is LazyBinaryColumnarSerDe.
#[derive(Clone, Copy, Debug)]
pub struct RcFile;

const MAGIC: &[u8] = b"RCF\x01";
/// The first RCFiles start as a SequenceFile of these classes would.
const OLD_MAGIC: &[u8] =
    b"SEQ\x06\x2Dorg.apache.hadoop.hive.ql.io.RCFile$KeyBuffer\x2Forg.apache.hadoop.hive.ql.io.RCFile$ValueBuffer";
const COLUMNS_KEY: &str = "hive.io.rcfile.column.number";

impl InputFormat for RcFile {
    fn name(&self) -> &'static str {
        "rcfile"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // A row of text may start with the same four bytes, but not with the flag after them.
        head.strip_prefix(MAGIC).is_some_and(|rest| rest.first().is_none_or(|&flag| flag <= 1))
            || head.starts_with(OLD_MAGIC)
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(reader::Reader::open(source, options)?))
    }
}

impl OutputFormat for RcFile {
    fn name(&self) -> &'static str {
        "rcfile"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["rc", "rcfile"]
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        writer::create(sink, schema, options)
    }
}

/// Adds the format to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(RcFile);
    registry.add_output(RcFile);
}
