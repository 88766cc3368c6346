//! Writing.
//!
//! A chunk is some whole row groups, encoded and compressed on any thread. Runs end at each row group and compression
//! chunks at each chunk, so a stripe's streams are its chunks' streams end to end. Two things cannot be joined that
//! way and are finished as chunks are appended: bits, which do not end on a byte, and dictionary keys.

mod column;
mod file;
mod settings;
mod stream;
mod strings;
mod stripe;

use std::sync::Arc;

use arrow_array::RecordBatch;
pub use file::FileSink;
use hformat_core::{Chunk, ChunkEncoder, FileWriter, Output, Result, Sink};
pub use settings::{DEFAULT_FALSE_POSITIVES, DEFAULT_STRIDE, DEFAULT_STRIPE_SIZE, Settings};
pub use strings::pad;

use self::{column::ColumnChunk, stripe::StripeBuilder};

/// Some encoded rows, by column id.
struct EncodedRows {
    rows: usize,
    columns: Vec<ColumnChunk>,
}

impl ChunkEncoder for Settings {
    fn row_multiple(&self) -> usize {
        self.stride
    }

    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        Ok(Chunk::new(EncodedRows { rows, columns: column::encode_rows(self, batches, rows)? }))
    }
}

struct Writer {
    settings: Arc<Settings>,
    file: FileSink,
    stripe: Option<StripeBuilder>,
}

impl Writer {
    fn close_stripe(&mut self) -> Result<()> {
        self.stripe.take().map_or(Ok(()), |stripe| stripe.write(&self.settings, &mut self.file))
    }
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let chunk: EncodedRows = chunk.into_payload()?;
        if self.stripe.as_ref().is_some_and(|stripe| !stripe.accepts(&chunk, &self.settings)) {
            self.close_stripe()?;
        }
        let stripe = self.stripe.get_or_insert_with(|| StripeBuilder::for_chunk(&chunk));
        stripe.append(chunk, &self.settings)?;
        if stripe.is_full(&self.settings) { self.close_stripe() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.close_stripe()?;
        self.file.finish()
    }
}

pub fn create(sink: Sink, settings: Settings) -> Result<Output> {
    let settings = Arc::new(settings);
    let writer = Writer { file: FileSink::start(sink, settings.clone())?, settings: settings.clone(), stripe: None };
    Ok(Output { encoder: settings, writer: Box::new(writer) })
}
