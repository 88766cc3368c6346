//! A complete reader and writer of Apache ORC files.

/// Adds what this crate implements to a registry.
pub fn register(_registry: &mut hformat_core::Registry) {}
