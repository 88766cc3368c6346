//! Reads, writes, converts, inspects and compacts Apache Hive's storage formats.
//!
//! A [`Context`] holds the formats and the threads. It opens a [`Scan`], which gives Arrow batches or feeds a writer.

mod audit;
mod cluster;
mod commit;
mod concatenate;
mod context;
mod convert;
mod diff;
mod inspect;
mod layout;
mod pipeline;
mod scan;
mod sort;
mod storage;
mod survey;
mod write;

pub use audit::FalseClaim;
pub use cluster::{Attempt, Cluster, Task};
pub use concatenate::{Concatenated, Concatenation, LeftFile, Tally};
pub use context::{Context, Progress};
pub use convert::{Existing, Summary, Writing};
pub use diff::{Comparison, Difference};
pub use hformat_core as core;
pub use hformat_core::{Error, ErrorKind, Result, Schema};
#[cfg(feature = "stores")]
pub use hformat_store as store;
pub use hformat_table::{Bucketing, SortKey, TableDef, bucket::Sample};
pub use inspect::Inspection;
pub use layout::Partition;
pub use pipeline::guarded;
pub use scan::{FORMER_NAME, FORMER_SERDE, Portion, Pruning, Reading, Scan, TablePartition};
pub use storage::{is_folder, read_text};
pub use survey::{Contents, SIZE_CLASSES, Survey};
pub use write::Destination;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct ManualExamples;
