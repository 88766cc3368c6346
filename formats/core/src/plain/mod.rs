//! The edge between the Arrow form of [`crate::column`] and plain Arrow.
