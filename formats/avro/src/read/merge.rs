//! Merges files with equal headers by copying their blocks under a new sync marker.

use std::sync::Arc;

use hformat_core::{
    Chunk, FileWriter, Result, Sink,
    merge::{Mergeable, RawChunk, RawChunks},
};

use super::Reader;
use crate::container::{CODEC_KEY, Writer};

impl Mergeable for Reader {
    fn copy_key(&self) -> Option<String> {
        let pairs = self.header.metadata.iter().filter(|(key, _)| key != CODEC_KEY);
        let mut pairs: Vec<String> = pairs.map(|(key, value)| format!("{key}={}", value.escape_ascii())).collect();
        pairs.sort_unstable();
        Some(format!("codec={}; {}", self.header.codec, pairs.join("; ")))
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        let blocks = self.header.blocks(self.source.clone());
        Ok(Box::new(
            blocks.map(|it| it.map(|(_, block)| RawChunk { rows: block.rows, chunk: Chunk::new(vec![block]) })),
        ))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        Ok(Writer::start(sink, &self.header.metadata))
    }
}
