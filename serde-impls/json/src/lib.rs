//! Hive's and OpenX's JSON SerDes.

/// Adds what this crate implements to a registry.
pub fn register(_registry: &mut hformat_core::Registry) {}
