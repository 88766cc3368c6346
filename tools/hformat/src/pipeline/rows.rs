//! Batches that remember where they came from, so that a later stage's error can name the input's row.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hformat_core::{Error, column::weight};

/// What an array costs beyond its values.
const ARRAY_OVERHEAD: usize = 256;

pub(crate) fn batch_weight(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| weight(column) + ARRAY_OVERHEAD).sum::<usize>() + ARRAY_OVERHEAD
}

/// Where a batch's first row is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// `None` once rows have been reordered.
    pub file: Option<Arc<str>>,
    /// `None` once rows have been filtered.
    pub row: Option<u64>,
}

impl Origin {
    /// Turns an error's index into the batch into a place in the input.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let error = match self.row {
            Some(first) => error.map_row(|row| first + row),
            None => error.without_row(),
        };
        self.file.iter().fold(error, Error::in_file)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub batch: RecordBatch,
    pub origin: Origin,
}

impl Rows {
    pub(crate) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// Keeps the first `at` rows, and gives the others.
    pub(crate) fn split_off(&mut self, at: usize) -> Self {
        let origin = Origin { row: self.origin.row.map(|row| row + at as u64), ..self.origin.clone() };
        let rest = Self { batch: self.batch.slice(at, self.len() - at), origin };
        self.batch = self.batch.slice(0, at);
        rest
    }
}
