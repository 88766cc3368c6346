//! CSV, JSON Lines and Arrow IPC as everyday tools write them.

/// Adds what this crate implements to a registry.
pub fn register(_registry: &mut hformat_core::Registry) {}
