//! Compression codecs, their Hadoop framings, vints, Writables and sync markers.
//!
//! [`block`] has the bare codecs, and [`stream`] the same codecs as Hadoop frames them. [`lines`] reads and writes
//! text files in any of them. [`container`] has what SequenceFile and RCFile share.

pub mod block;
pub mod container;
mod cursor;
mod decoder;
mod encoder;
pub mod lines;
mod lzo;
mod lzop;
pub mod salvage;
mod snappy;
pub mod stream;
pub mod vint;

pub use cursor::{Cursor, Input};
