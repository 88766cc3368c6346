//! Run-length encodings: of integers (versions 1 and 2), of bytes, and of bits as bytes.

mod bitpack;
mod bytes;
mod decode;
mod encode;
mod small;
pub mod varint;

pub use bytes::{BitReader, ByteReader, encode_bytes};
pub use decode::{IntegerReader, Version};
pub use encode::{Packing, encode_integers, encode_repeats};

/// The most values in a run of version 2.
const MAX_RUN: usize = 512;
/// The fewest values in a repeat.
const MIN_REPEAT: usize = 3;

/// The kinds of run in version 2, as the top bits of their first byte.
const SHORT_REPEAT: u8 = 0;
const DIRECT: u8 = 1;
const PATCHED_BASE: u8 = 2;
const DELTA: u8 = 3;

/// Whether a stream's integers may be negative, and so are zigzagged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    #[inline(always)]
    fn encode(self, value: i64) -> u64 {
        (if self == Self::Signed { value << 1 ^ value >> 63 } else { value }) as u64
    }

    #[inline(always)]
    fn decode(self, stored: u64) -> i64 {
        (if self == Self::Signed { stored >> 1 ^ (stored & 1).wrapping_neg() } else { stored }) as i64
    }
}

#[cfg(test)]
mod tests;
