//! Column statistics: computing them, adding them up, and deciding which to believe.

pub mod compute;
mod merge;
mod trust;

pub use merge::Total;
pub use trust::{Trust, stored_range};
