//! Hive's CREATE TABLE, folder layout, partitions and buckets.

mod ddl;

pub use ddl::{Bucketing, SortKey, TableDef, quote_string, unescape};
