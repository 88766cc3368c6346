//! Hive's LazyBinarySerDe and its columnar form.

/// Adds what this crate implements to a registry.
pub fn register(_registry: &mut hformat_core::Registry) {}
