//! Hive's CREATE TABLE, folder layout, partitions and buckets.

pub mod bucket;
mod ddl;
pub mod managed;
pub mod names;
pub mod partition;

pub use ddl::{Bucketing, Definition, Scanner, SortKey, TableDef, is_serde_property, quote_string, unescape};
