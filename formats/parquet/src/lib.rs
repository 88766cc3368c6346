//! Parquet files as Hive, Spark and Impala write them.
//!
//! ```text
//! PAR1 │ row group: a column chunk a leaf: [dictionary page] data pages... │ ... │ indexes │ footer │ length │ PAR1
//! ```
//!
//! The `parquet` crate reads and writes the footer. Pages are decoded and encoded here, straight to and from the
//! pipeline's columns, so that INT96 keeps its range, dictionaries stay dictionaries, and one row group can keep
//! every core busy.

mod codec;
mod encoding;
mod page;
mod provenance;
mod read;
mod schema;
mod thrift;
mod write;

use std::sync::Arc;

use hformat_core::{
    Error, FileReader, InputFormat, Output, OutputFormat, ReadOptions, Registry, Result, Schema, Sink, Source,
    WriteOptions,
};
use parquet::errors::ParquetError;

const MAGIC: &[u8; 4] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";
/// The Julian day number of 1970-01-01, from which INT96 timestamps count.
const JULIAN_EPOCH: i64 = 2_440_588;

/// The Parquet format.
#[derive(Clone, Copy, Debug)]
pub struct Parquet;

/// Adds what this crate implements to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(Parquet);
    registry.add_output(Parquet);
}

impl InputFormat for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // A text file may well start with the word PARENT, but not with control characters after it.
        let binary = || head.iter().any(|byte| matches!(byte, 0 | 0x0E..0x1B));
        (head.starts_with(MAGIC) && (head.len() < 8 || binary()))
            || (head.starts_with(ENCRYPTED_MAGIC) && head.contains(&0))
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["parquet", "parq"]
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(read::Reader::open(source, options)?))
    }
}

impl OutputFormat for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn extensions(&self) -> &'static [&'static str] {
        InputFormat::extensions(self)
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        write::create(sink, schema, options)
    }
}

fn from_library(error: ParquetError) -> Error {
    match error {
        ParquetError::External(inner) => match inner.downcast::<std::io::Error>() {
            Ok(io) => Error::from(*io),
            Err(other) => Error::corrupt(other),
        },
        other => Error::corrupt(other),
    }
}
