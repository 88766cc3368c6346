//! The suite that every format's crate runs: types × nesting × nulls × codecs × split sizes, projections, filters,
//! merges and damage. All its data is seeded.
//!
//! ```ignore
//! let suite = Suite { codecs: vec![Codec::None, Codec::Zstd], ..Suite::new(MyFormat, MyFormat) };
//! suite.check_round_trips();
//! ```

mod data;
mod files;
mod filters;
mod suite;

pub use data::{Generator, Palette, Shape, every_type};
pub use files::{Buffer, CountingSource, json_rows, read_batches, read_rows, write_file};
pub use filters::random_filter;
pub use suite::Suite;
