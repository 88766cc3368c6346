//! A complete reader and writer of Apache ORC files.
//!
//! ```text
//! ┌─────┬──────────┬─────┬──────────┬───────────────────┬────────┬────────────┬────────────────┐
//! │ ORC │ stripe 1 │ ... │ stripe n │ stripe statistics │ footer │ postscript │ its length, u8 │
//! └─────┴──────────┴─────┴──────────┴───────────────────┴────────┴────────────┴────────────────┘
//!  stripe: index streams, data streams, stripe footer
//! ```
//!
//! Every column, nested ones too, has an id and a few streams. The row index gives each stream's position at the
//! start of every row group, so a stripe is read in parts on many threads, and written from parts too.

mod bloom;
mod compression;
mod identity;
mod layout;
mod merge;
mod proto;
mod read;
mod rle;
mod statistics;
mod timestamp;
mod types;
mod write;

use std::sync::Arc;

use hformat_core::{
    FileReader, InputFormat, Output, OutputFormat, ReadOptions, Registry, Result, Schema, Sink, Source, WriteOptions,
};
use rayon::prelude::*;

const MAGIC: &[u8] = b"ORC";

/// ORC, as an input and an output format.
#[derive(Clone, Copy, Debug, Default)]
pub struct OrcFormat;

impl InputFormat for OrcFormat {
    fn name(&self) -> &'static str {
        "orc"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC)
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(read::OrcFile::open(source, options)?))
    }
}

impl OutputFormat for OrcFormat {
    fn name(&self) -> &'static str {
        "orc"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["orc"]
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        write::create(sink, write::Settings::new(schema, options)?)
    }
}

/// Adds ORC to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(OrcFormat);
    registry.add_output(OrcFormat);
}

/// Maps items on the caller's rayon pool if it is on one and `worthwhile`. An engine's own threads stay its own.
fn map_each<T: Send, U: Send>(
    items: Vec<T>,
    worthwhile: bool,
    map: impl Fn(T) -> Result<U> + Send + Sync,
) -> Result<Vec<U>> {
    if worthwhile && rayon::current_thread_index().is_some() {
        // Collecting in two steps reports the first failure in order, not in time.
        items.into_par_iter().with_max_len(1).map(map).collect::<Vec<_>>().into_iter().collect()
    } else {
        items.into_iter().map(map).collect()
    }
}
