//! What `concatenate` needs of a format: whoever read the old files must read the same values from the new one.

use std::sync::Arc;

use crate::{Chunk, Error, FileReader, FileWriter, Output, Result, Sink};

/// Stored rows, not decoded.
pub struct RawChunk {
    /// How many. The merged file is checked against their sum.
    pub rows: u64,
    /// The stripe, row group, block or lines, for a [`Mergeable::copier`].
    pub chunk: Chunk,
}

/// A file's raw chunks, in order.
pub type RawChunks = Box<dyn Iterator<Item = Result<RawChunk>> + Send>;

/// An open file that can be merged with others of its format. Opening it for this needs no table schema.
///
/// A key is text such as `codec=zstd; schema=struct<a:int>`, so that a report can say how two files differ.
pub trait Mergeable: Send + Sync {
    /// Files with equal keys can have their raw chunks appended to one [`Self::copier`]. `None` if this one cannot.
    fn copy_key(&self) -> Option<String>;

    /// The file's rows as they are stored. A text file's header and footer lines are not among them.
    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks>;

    /// Starts a file like this one, with its writer's identity and its metadata, that takes raw chunks.
    ///
    /// A format whose rows need no types to be regrouped may gather small blocks into larger ones here.
    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>>;

    /// Files with equal keys can have their splits' batches, just as decoded, encoded by one [`Self::rewriter`].
    ///
    /// `None` if rewriting would change what some reader sees, or if the format gains nothing from it.
    fn rewrite_key(&self) -> Option<String> {
        None
    }

    /// The mean stored size of the file's stripes or row groups. Small ones are rewritten, not copied.
    fn stripe_size(&self) -> u64 {
        u64::MAX
    }

    /// The reader whose batches [`Self::rewriter`] takes, if not the usual one: it may leave days and zones as stored.
    fn reader_for_rewriting(&self) -> Option<Arc<dyn FileReader>> {
        None
    }

    /// Starts a file with this one's codec, exact types, zone and calendar, bloom-filter columns and metadata.
    fn rewriter(&self, _sink: Sink) -> Result<Output> {
        Err(Error::unsupported("this format is merged only by copying", "use its copier"))
    }
}
