//! CSV, TSV, JSON Lines and Arrow IPC, as everyday tools write them.

mod arrow;
mod csv;
mod infer;
mod jsonl;
mod text;

pub use arrow::Arrow;
pub use csv::Csv;
use hformat_core::Registry;
pub use jsonl::JsonLines;

/// Adds what this crate implements to a registry.
pub fn register(registry: &mut Registry) {
    for csv in [Csv::Commas, Csv::Tabs] {
        registry.add_input(csv);
        registry.add_output(csv);
    }
    for arrow in [Arrow::File, Arrow::Stream] {
        registry.add_input(arrow);
        registry.add_output(arrow);
    }
    registry.add_input(JsonLines);
    registry.add_output(JsonLines);
}
