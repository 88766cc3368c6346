//! Hive's types in Arrow form, and the traits that every format and SerDe implements.
//!
//! ```text
//! Source ─ InputFormat ─ FileReader ─ Split ─▶ RecordBatch ─▶ ChunkEncoder ─ Chunk ─▶ FileWriter ─ Sink
//! ```
//!
//! [`column`] describes the Arrow form that rows take between a reader and a writer.

pub mod adapt;
mod codec;
pub mod column;
pub mod describe;
pub mod dictionary;
mod error;
mod format;
pub mod literal;
pub mod merge;
mod options;
pub mod plain;
pub mod predicate;
mod registry;
mod report;
pub mod salvage;
pub mod serde;
mod source;
pub mod store;
pub mod time;
mod types;

pub use bytes::Bytes;
pub use codec::{Codec, Compression};
pub use error::{Error, ErrorKind, Result, did_you_mean};
pub use format::{
    AppendWriter, Batches, Chunk, ChunkEncoder, ColumnMatching, FileReader, FileWriter, InputFormat, Output,
    OutputFormat, ReadRequest, Sink, Split, Splits, flattened,
};
pub use options::{BadValues, Profile, Properties, ReadOptions, TimestampStorage, WriteOptions};
pub use registry::Registry;
pub use report::{Finding, Gate, Report};
pub use source::{FileSource, MemorySource, Source};
pub use types::{Field, HiveType, MAX_NESTING, Schema, TimeUnit, after_blanks, quote_name, unquote_name};
