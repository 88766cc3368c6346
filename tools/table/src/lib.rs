//! Hive's CREATE TABLE, folder layout, partitions and buckets.

pub mod bucket;
mod ddl;
pub mod managed;
pub mod names;
pub mod partition;

pub use ddl::{Bucketing, SortKey, TableDef, quote_string, unescape};
