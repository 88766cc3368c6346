//! What formats offer so that a damaged file's intact rows can be read.

use std::{fmt, iter, ops::Range};

use crate::{Error, MemorySource, Result, Split, Splits};

/// A stripe or block: the least that is kept or left out as a whole. It needs nothing of its neighbours.
pub struct Unit {
    /// Its place in the stored file.
    pub bytes: Range<u64>,
    /// How many rows it claims, if that can be read.
    pub rows: Option<u64>,
    /// Its rows. Where the framing is broken, this is only the error.
    pub splits: Splits,
}

/// A file's units in order. An error ends them, so damage belongs inside a unit.
pub type Units = Box<dyn Iterator<Item = Result<Unit>> + Send>;

impl Unit {
    /// A unit whose splits `open` makes when the first is asked for.
    pub fn new<I>(bytes: Range<u64>, rows: Option<u64>, open: impl FnOnce() -> Result<I> + Send + 'static) -> Self
    where
        I: IntoIterator<Item = Split, IntoIter: Send + 'static> + 'static,
    {
        Self { bytes, rows, splits: Box::new(crate::flattened(iter::once_with(open))) }
    }

    /// Bytes in which no unit could be made out.
    pub fn broken(bytes: Range<u64>, cause: Error) -> Self {
        Self { bytes, rows: None, splits: Box::new(iter::once(Err(cause))) }
    }
}

/// What comes before the damage in a file that can only be read from its start.
pub struct IntactStart {
    /// A file of the same format that holds just those rows.
    pub source: MemorySource,
    /// Where in the stored file the rest begins.
    pub end: u64,
    /// The damage.
    pub cause: Error,
}

/// A part of a file, or all of it, whose rows were not read because it is damaged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// The file.
    pub file: String,
    /// The part's place in the stored file.
    pub bytes: Range<u64>,
    /// The file's size.
    pub file_size: u64,
    /// How many of the file's rows come before it, if known.
    pub first_row: Option<u64>,
    /// How many rows it held, if known.
    pub rows: Option<u64>,
    /// What is wrong with it.
    pub cause: String,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, bytes: Range { start, end }, file_size, first_row, rows, cause } = self;
        match (start, end == file_size) {
            (0, true) => write!(out, "{file}, all {end} bytes")?,
            (_, true) => write!(out, "{file}, from byte {start} to its end at {end}")?,
            _ => write!(out, "{file}, from byte {start} to {end}")?,
        }
        match (first_row, rows) {
            (Some(first), Some(rows @ 1..)) => write!(out, ", rows {} to {}", first + 1, first.saturating_add(*rows))?,
            (_, Some(rows)) => write!(out, ", {rows} rows")?,
            (Some(first @ 1..), None) => write!(out, ", after row {first}")?,
            _ => (),
        }
        write!(out, ": {cause}")
    }
}
