//! Raw Snappy blocks: the plain size as a varint, then elements that each start with a tag byte.
//!
//! ```text
//! llllll00                literal of l + 1 bytes; l of 60 to 63 means that 1 to 4 bytes hold the length less one
//! dddlll01 dddddddd       copy l + 4 bytes from d bytes back
//! llllll10 d: u16 LE      copy l + 1 bytes
//! llllll11 d: u32 LE      the same
//! ```

mod decode;
mod integers;

pub(crate) use decode::{decompress, decompress_into, plain_size};
pub use integers::compress_integers;
