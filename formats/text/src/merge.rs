//! Merges text files line by line, so that each keeps its last line and the result has one header and one footer.

use std::sync::Arc;

use hformat_core::{
    Bytes, Chunk, Codec, FileWriter, ReadRequest, Result, Sink,
    merge::{Mergeable, RawChunk, RawChunks},
};
use hformat_hadoop::lines::{self, Block};

use crate::{body, reader::Reader};

/// The lines of small files are gathered up to this size before they are compressed.
const GATHERED: usize = ReadRequest::DEFAULT_SPLIT_SIZE;

pub(crate) struct Lines {
    reader: Arc<Reader>,
    codec: Codec,
}

impl Lines {
    pub(crate) fn new(reader: Arc<Reader>) -> Result<Self> {
        Ok(Self { codec: reader.body(1)?.codec(), reader })
    }
}

/// Ends the last line so that nothing after it can join it, as an LF would join a CR.
fn end_line(text: &mut Vec<u8>) {
    if text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
}

/// A header or footer with all its `count` lines, though its file may have been too short for them.
fn completed(mut text: Vec<u8>, count: usize) -> Vec<u8> {
    end_line(&mut text);
    text.resize(text.len() + count - body::lines(&text).len(), b'\n');
    text
}

impl Mergeable for Lines {
    fn copy_key(&self) -> Option<String> {
        Some(format!("codec={}", self.codec))
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        let raw = |Block { data, .. }| RawChunk { rows: body::lines(&data).len() as u64, chunk: Chunk::new(data) };
        Ok(Box::new(self.reader.body(GATHERED)?.map(move |block| block.map(raw))))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        let (margins, mut body) = (self.reader.margins, self.reader.body(GATHERED)?);
        // The header is whole once the first rows have been read, and the footer once all have.
        let blocks = if margins.footer > 0 { usize::MAX } else { margins.header.min(1) };
        body.by_ref().take(blocks).try_for_each(|block| block.map(drop))?;
        let (header, footer) = (completed(body.header, margins.header), completed(body.footer, margins.footer));
        let writer = lines::writer(sink, self.codec.into(), &header, &footer)?;
        Ok(Box::new(Copier { writer, codec: self.codec, gathered: Vec::new() }))
    }
}

struct Copier {
    writer: Box<dyn FileWriter>,
    codec: Codec,
    gathered: Vec<u8>,
}

impl Copier {
    fn flush(&mut self) -> Result<()> {
        self.writer.append(lines::chunk(self.codec.into(), std::mem::take(&mut self.gathered))?)
    }
}

impl FileWriter for Copier {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        self.gathered.extend_from_slice(&chunk.into_payload::<Bytes>()?);
        end_line(&mut self.gathered);
        if self.gathered.len() >= GATHERED / 2 { self.flush() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if !self.gathered.is_empty() {
            self.flush()?;
        }
        self.writer.finish()
    }
}
