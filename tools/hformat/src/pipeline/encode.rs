//! Gathers batches into chunks, encodes those in parallel, and appends them in order.

use std::collections::VecDeque;

use hformat_core::{Chunk, ChunkEncoder, Error, Output, Result};

use super::{Job, Rows, Stream, Workers, batch_weight};

/// Chunks are the same whatever the threads and the memory, and so is the file.
const CHUNK_WEIGHT: usize = 4 << 20;
/// Wide tables get larger chunks, so that each column's part is worth compressing.
const COLUMN_WEIGHT: usize = 32 << 10;
/// A format that takes any number of rows keeps no long runs of a column, and needs only enough to be worth a visit.
const COLUMN_WEIGHT_IN_ROWS: usize = 2 << 10;
/// Past this, a chunk ends even short of the encoder's row multiple.
const MOST_WEIGHT: usize = 96 << 20;

/// A stream that somebody is waiting on starts with chunks of this size, which grow with what has been written.
const PROMPT_WEIGHT: usize = 192 << 10;

/// Batches that wait to make a chunk.
#[derive(Debug)]
pub(crate) struct Gatherer {
    row_multiple: usize,
    /// A size at which chunks are cut even if they could be larger.
    enough: usize,
    waiting: VecDeque<(Rows, usize)>,
    rows: usize,
    weight: usize,
}

/// The rows of one chunk.
pub(crate) struct Gathered {
    parts: Vec<Rows>,
    pub weight: usize,
}

impl Gatherer {
    pub(crate) fn new(row_multiple: usize) -> Self {
        Self { row_multiple, enough: usize::MAX, waiting: VecDeque::new(), rows: 0, weight: 0 }
    }

    pub(crate) fn push(&mut self, rows: Rows) {
        if rows.len() > 0 {
            let weight = batch_weight(&rows.batch);
            (self.rows, self.weight) = (self.rows + rows.len(), self.weight + weight);
            self.waiting.push_back((rows, weight));
        }
    }

    /// A chunk, if enough is waiting. A batch much larger than a chunk gives several.
    pub(crate) fn take_ready(&mut self) -> Option<Gathered> {
        let columns = self.waiting.front()?.0.batch.num_columns();
        let column_weight = if self.row_multiple > 1 { COLUMN_WEIGHT } else { COLUMN_WEIGHT_IN_ROWS };
        let target = CHUNK_WEIGHT.max(columns * column_weight).min(MOST_WEIGHT / 2).min(self.enough);
        if self.weight < target || self.rows < self.row_multiple && self.weight < MOST_WEIGHT {
            return None;
        }
        let wanted = (self.rows / (self.weight / target)).max(self.row_multiple);
        self.take((wanted - wanted % self.row_multiple).min(self.rows))
    }

    /// Whatever is waiting.
    pub(crate) fn take_rest(&mut self) -> Option<Gathered> {
        self.take(self.rows)
    }

    fn take(&mut self, mut rows: usize) -> Option<Gathered> {
        let mut chunk = Gathered { parts: Vec::new(), weight: 0 };
        self.rows -= rows;
        while rows > 0 {
            let (mut part, mut weight) = self.waiting.pop_front()?;
            if part.len() > rows {
                let left = weight - weight * rows / part.len();
                self.waiting.push_front((part.split_off(rows), left));
                weight -= left;
            }
            rows -= part.len();
            chunk.weight += weight;
            chunk.parts.push(part);
        }
        (self.weight, self.enough) = (self.weight - chunk.weight, self.enough.saturating_add(chunk.weight / 8));
        (!chunk.parts.is_empty()).then_some(chunk)
    }
}

impl Gathered {
    pub(crate) fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.len() as u64).sum()
    }

    pub(crate) fn encode(self, encoder: &dyn ChunkEncoder) -> Result<Chunk> {
        let batches: Vec<_> = self.parts.iter().map(|part| part.batch.clone()).collect();
        encoder.encode(&batches).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        let Some(mut row) = error.row() else { return error };
        for part in &self.parts {
            if row < part.len() as u64 {
                return part.origin.locate(error.map_row(|_| row));
            }
            row -= part.len() as u64;
        }
        error.without_row()
    }
}

/// Writes all the rows and finishes the file. It gives their number.
pub(crate) fn encode(workers: &Workers, rows: Stream<Rows>, output: Output) -> Result<u64> {
    encode_from(workers, rows, output, usize::MAX)
}

/// The same, but the first rows come out sooner, and a few thousand are shared among the threads.
pub(crate) fn encode_promptly(workers: &Workers, rows: Stream<Rows>, output: Output) -> Result<u64> {
    encode_from(workers, rows, output, PROMPT_WEIGHT)
}

fn encode_from(workers: &Workers, mut rows: Stream<Rows>, output: Output, first_weight: usize) -> Result<u64> {
    let Output { encoder, mut writer } = output;
    let mut gatherer = Gatherer { enough: first_weight, ..Gatherer::new(encoder.row_multiple()) };
    let chunks = std::iter::from_fn(move || {
        loop {
            if let Some(chunk) = gatherer.take_ready() {
                return Some(Ok(chunk));
            }
            match rows.next() {
                Some(Ok(rows)) => gatherer.push(rows),
                Some(Err(error)) => return Some(Err(error)),
                None => return gatherer.take_rest().map(Ok),
            }
        }
    });
    let jobs = chunks.map(move |chunk| {
        let (chunk, encoder) = (chunk?, encoder.clone());
        Ok(Job::single(chunk.weight, move || Ok((chunk.rows(), chunk.encode(&*encoder)?))))
    });
    let mut written = 0;
    for encoded in workers.ordered(4, Box::new(jobs)) {
        let (rows, chunk) = encoded?;
        workers.run(|| writer.append(chunk))?;
        written += rows;
    }
    workers.run(|| writer.finish())?;
    Ok(written)
}
