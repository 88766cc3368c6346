//! Parquet files as Hive, Spark and Impala write them.

/// Adds what this crate implements to a registry.
pub fn register(_registry: &mut hformat_core::Registry) {}
