//! Reads, writes, converts, inspects and compacts Apache Hive's storage formats.
//!
//! A [`Context`] holds the formats and the threads. It opens a [`Scan`], which gives Arrow batches or feeds a writer.

mod context;
mod convert;
mod pipeline;
mod scan;
mod stage;

pub use context::{Context, Progress};
pub use convert::{Existing, Summary, Writing};
pub use hformat_core as core;
pub use hformat_core::{Error, ErrorKind, Result, Schema};
pub use hformat_table::TableDef;
pub use scan::{Reading, Scan};
