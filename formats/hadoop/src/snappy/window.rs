//! Decodes a large block a part at a time, so that the whole is never in memory and each part is used from the cache.

use bytes::Bytes;
use hformat_core::Result;

use super::decode::{advance, decompress, plain_size};

/// How far back compressors copy from, and so about their longest literal. The format allows more of both.
const REACH: usize = 64 << 10;
/// The least and the most that is decoded ahead of need. A wide table has a window open for each column.
const STEPS: [usize; 2] = [REACH, 512 << 10];

/// A Snappy block that is being decoded.
pub struct SnappyWindow {
    stored: Bytes,
    /// How many bytes of elements, and of what they decode to, are still to come.
    unread: usize,
    left: usize,
    step: usize,
    latest: Bytes,
}

impl SnappyWindow {
    /// Starts on a block.
    pub fn new(stored: Bytes) -> Result<Self> {
        let (left, elements) = plain_size(&stored)?;
        Ok(Self {
            unread: elements.len(),
            left,
            step: (left / 16).clamp(STEPS[0], STEPS[1]),
            stored,
            latest: Bytes::new(),
        })
    }

    /// How many plain bytes have not been given yet.
    pub fn left(&self) -> usize {
        self.left
    }

    /// The last `unused` bytes of those given before, and then at least `more`, or all that are left.
    pub fn slide(&mut self, unused: usize, more: usize) -> Result<Bytes> {
        let kept = unused.max(REACH).min(self.latest.len());
        let room = self.left.min(more.max(self.step) + REACH);
        let mut plain = Vec::with_capacity(kept + room);
        let (input, out) =
            (&self.stored[self.stored.len() - self.unread..], &mut plain.spare_capacity_mut()[..kept + room]);
        out[..kept].write_copy_of_slice(&self.latest[self.latest.len() - kept..]);
        let (read, written) = advance(input, out, 0, kept);
        let (unread, left) = (self.unread - read, self.left - (written - kept));
        if (unread == 0) == (left == 0) && written - kept >= more.min(self.left) {
            // SAFETY: the kept bytes were copied in, and `advance` wrote the rest.
            unsafe { plain.set_len(written) };
            (self.unread, self.left, self.latest) = (unread, left, plain.into());
            return Ok(self.latest.slice(kept - unused..));
        }
        // The block reaches further, or is damaged.
        decompress(&self.stored, &mut plain)?;
        let start = plain.len() - self.left - unused;
        (self.unread, self.left, self.latest) = (0, 0, plain.into());
        Ok(self.latest.slice(start..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snappy::write_size;

    fn in_parts(stored: &[u8], unused: usize) -> Result<(Vec<u8>, usize)> {
        let (mut window, mut plain, mut largest) = (SnappyWindow::new(stored.to_vec().into())?, Vec::new(), 0);
        while window.left() > 0 {
            let unused = unused.min(plain.len());
            let part = window.slide(unused, 1)?;
            assert!(plain.ends_with(&part[..unused]));
            plain.extend_from_slice(&part[unused..]);
            largest = largest.max(part.len());
        }
        Ok((plain, largest))
    }

    #[test]
    fn the_parts_are_small_and_make_the_whole_or_fail_as_it_does() {
        let plain = String::from_iter((0..500_000_u64).map(|n| format!("{} ", n * n % 70_001))).into_bytes();
        let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
        for unused in [0, 5, 100_000] {
            let (found, largest) = in_parts(&stored, unused).unwrap();
            assert!(found == plain && largest < STEPS[1], "{unused} unused");
        }
        assert!(in_parts(&stored[..stored.len() - 1], 0).is_err());
        assert!(in_parts(&[&stored[..], &[0, 0]].concat(), 0).is_err());
    }

    #[test]
    fn a_copy_from_beyond_the_window_is_read() {
        let (mut stored, size) = (Vec::new(), 60 * 20_000_u32);
        write_size(size as usize + 4, &mut stored).unwrap();
        (0..20_000_u32).for_each(|n| stored.extend([59 << 2].into_iter().chain([n as u8; 60])));
        stored.extend([3 << 2 | 3].into_iter().chain((size - 60).to_le_bytes()));
        assert!(in_parts(&stored, 7).unwrap().0 == snap::raw::Decoder::new().decompress_vec(&stored).unwrap());
    }
}
