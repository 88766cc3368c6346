//! Hive's files and table folders as DataFusion tables.
//!
//! [`HiveTable`] is the `TableProvider`. [`physical_rules`] adds joins that go bucket by bucket.

mod bucket_join;
mod exec;
mod filter;
mod insert;
mod partitions;
mod stream;
mod table;

pub use bucket_join::{BucketJoinExec, physical_rules};
use datafusion::error::DataFusionError;
pub use exec::HiveScanExec;
pub use stream::with_scan;
pub use table::HiveTable;

/// Carries an error through DataFusion. `find_root` and `downcast_ref` give it back.
pub fn external(error: hformat::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct ManualExamples;
