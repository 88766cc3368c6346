//! Raw Snappy blocks: the plain size as a varint, then elements that each start with a tag byte.
//!
//! ```text
//! llllll00                literal of l + 1 bytes; l of 60 to 63 means that 1 to 4 bytes hold the length less one
//! dddlll01 dddddddd       copy l + 4 bytes from d bytes back
//! llllll10 d: u16 LE      copy l + 1 bytes
//! llllll11 d: u32 LE      the same
//! ```

mod decode;
mod encode;
mod integers;
mod window;

pub(crate) use decode::{decompress, decompress_into, plain_size};
pub(crate) use encode::compress;
use hformat_core::{Error, Result};
pub use integers::compress_integers;
pub use window::SnappyWindow;

/// Starts a block of this plain size.
fn write_size(size: usize, out: &mut Vec<u8>) -> Result<()> {
    let mut size = u32::try_from(size).map_err(|_| Error::limit("the size of a snappy block", size, u32::MAX))?;
    while size >= 0x80 {
        out.push(size as u8 | 0x80);
        size >>= 7;
    }
    out.push(size as u8);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    /// Noise, runs and repeats from near and far, of lengths on both sides of every limit in the format.
    pub fn plain() -> impl Strategy<Value = Vec<u8>> {
        let len = prop_oneof![20 => 0..20_usize, 6 => 0..300_usize, 1 => 0..70_000_usize];
        let distance = prop_oneof![Just(0), 1..70_usize, 2040..2056_usize, 65_530..65_540_usize, 1..70_000_usize];
        prop::collection::vec((len, distance, any::<u64>()), 0..150).prop_map(|parts| {
            let mut plain = Vec::new();
            for (len, distance, mut noise) in parts {
                for _ in 0..len {
                    noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                    let earlier = plain.len().checked_sub(distance).and_then(|at| plain.get(at).copied());
                    plain.push(earlier.unwrap_or((noise >> 56) as u8));
                }
            }
            plain
        })
    }
}
