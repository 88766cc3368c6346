//! Decodes Snappy.
//!
//! Columns and rows of text make elements of a few bytes, in no pattern that a processor can predict, and the `snap`
//! crate branches on each. The fast loop here chooses with arithmetic instead, and leaves rare elements and the buffers'
//! ends to a careful step. The tests hold it against that crate.

use std::{hint::select_unpredictable, mem::MaybeUninit};

use hformat_core::{Codec, Result};

use crate::decoder::{cut_off, damaged, too_large};

/// Snappy's best is 64 bytes from 3.
const MAX_RATIO: usize = 22;
/// The fast loop moves whole blocks, one or two an element, whose excess the next element overwrites.
const BLOCK: usize = 32;
/// More than an element of the fast loop reads or writes.
const MARGIN: usize = 2 * BLOCK + 8;

/// What a tag means to the fast loop.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Element {
    /// More than any distance, if the careful step must take it.
    least_distance: u16,
    /// The part of the distance that is in the tag. A literal has 0.
    distance: u16,
    /// Which bits of the next two bytes belong to the distance.
    mask: u16,
    len: u16,
}

static ELEMENTS: [Element; 256] = {
    let mut elements = [Element { least_distance: u16::MAX, distance: 0, mask: 0, len: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let (len, short) = ((tag >> 2) + 1, ((tag >> 2) & 7) + 4);
        elements[tag as usize] = match tag & 3 {
            0 if len <= 60 => Element { least_distance: 0, distance: 0, mask: 0, len },
            1 => Element { least_distance: short, distance: (tag >> 5) << 8, mask: 0xFF, len: short },
            2 => Element { least_distance: len, distance: 0, mask: 0xFFFF, len },
            _ => elements[tag as usize],
        };
        tag += 1;
    }
    elements
};

/// The plain size that a block declares, and its elements.
pub(crate) fn plain_size(input: &[u8]) -> Result<(usize, &[u8])> {
    let last = input.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or_else(|| cut_off(Codec::Snappy))?;
    let (digits, elements) = input.split_at(last + 1);
    match u32::try_from(digits.iter().rfold(0, |size, digit| size << 7 | u64::from(digit & 0x7F))) {
        Ok(size) if size as usize / MAX_RATIO <= elements.len() => Ok((size as usize, elements)),
        _ => Err(damaged(Codec::Snappy, "it claims an impossible size")),
    }
}

/// Appends the plain bytes.
pub(crate) fn decompress(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let (size, elements) = plain_size(input)?;
    out.reserve(size);
    fill(elements, &mut out.spare_capacity_mut()[..size])?;
    // SAFETY: `fill` wrote all of those bytes.
    unsafe { out.set_len(out.len() + size) };
    Ok(())
}

/// Writes the plain bytes to the start of `out`, and gives their number.
pub(crate) fn decompress_into(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let (size, elements) = plain_size(input)?;
    let limit = out.len();
    let out = out.get_mut(..size).ok_or_else(|| too_large(Codec::Snappy, limit))?;
    // SAFETY: the layouts are the same, and `fill` only writes bytes of `input` or of `out`, which are initialised.
    fill(elements, unsafe { &mut *(std::ptr::from_mut(out) as *mut [MaybeUninit<u8>]) })?;
    Ok(size)
}

/// Writes every byte of `out`, or fails.
fn fill(input: &[u8], out: &mut [MaybeUninit<u8>]) -> Result<()> {
    match advance(input, out, 0, 0) {
        (read, _) if read < input.len() => {
            Err(damaged(Codec::Snappy, format!("the element at byte {read} does not fit")))
        }
        (_, written) if written < out.len() => Err(cut_off(Codec::Snappy)),
        _ => Ok(()),
    }
}

/// Goes on from `read` and `written` until the input ends or an element does not fit, and gives where it stopped.
///
/// The bytes of `out` up to `written` must be written already.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub(super) fn advance(
    input: &[u8],
    out: &mut [MaybeUninit<u8>],
    mut read: usize,
    mut written: usize,
) -> (usize, usize) {
    while read < input.len() {
        (read, written) = fast_loop(input, out, read, written);
        let Some(next) = careful_step(input, out, read, written) else { break };
        (read, written) = next;
    }
    (read, written)
}

/// Stops before the end of `input`, at an element that it cannot take.
#[inline(always)]
fn fast_loop(input: &[u8], out: &mut [MaybeUninit<u8>], mut read: usize, mut written: usize) -> (usize, usize) {
    let (read_limit, write_limit) = (input.len().saturating_sub(MARGIN), out.len().saturating_sub(MARGIN));
    let mut tag = usize::from(input[read]);
    let (input, out) = (input.as_ptr().cast::<MaybeUninit<u8>>(), out.as_mut_ptr());
    while read < read_limit && written < write_limit {
        // SAFETY: MARGIN bytes follow `read` and `written`, and no access goes further than 65 bytes past either. A
        // copy starts `distance <= written` bytes back, and its `len <= distance` bytes that count are all written.
        unsafe {
            let (element, at) = (&ELEMENTS[tag], input.add(read + 1));
            let next_two = u16::from_le_bytes(at.cast::<[u8; 2]>().read());
            let distance = usize::from(element.distance | next_two & element.mask);
            if distance < element.least_distance.into() || distance > written {
                break;
            }
            let (kind, to) = (tag & 3, out.add(written));
            let from = select_unpredictable(kind == 0, at, to.sub(distance).cast_const());
            to.copy_from(from, BLOCK);
            if usize::from(element.len) > BLOCK {
                to.add(BLOCK).copy_from(from.add(BLOCK), BLOCK);
            }
            written += usize::from(element.len);
            // Both possible next tags are loaded before it is known which is wanted, as all else waits for that.
            let [after_literal, after_copy] = [(tag >> 2) + 1, kind];
            let [literal, copy] = [at.add(after_literal), at.add(after_copy)].map(|it| it.cast::<u8>().read_volatile());
            read += 1 + select_unpredictable(kind == 0, after_literal, after_copy);
            tag = select_unpredictable(kind == 0, usize::from(literal), usize::from(copy));
        }
    }
    (read, written)
}

/// Takes one element of any kind, with every bound checked.
#[inline(always)]
fn careful_step(input: &[u8], out: &mut [MaybeUninit<u8>], read: usize, written: usize) -> Option<(usize, usize)> {
    let (&tag, mut rest) = input[read..].split_first()?;
    let mut number = |size: usize| Some(rest.split_off(..size)?.iter().rfold(0, |sum, &it| sum << 8 | usize::from(it)));
    let upper = usize::from(tag >> 2);
    let (len, distance) = match tag & 3 {
        0 if upper < 60 => (upper + 1, None),
        0 => (number(upper - 59)?.checked_add(1)?, None),
        1 => ((upper & 7) + 4, Some(upper >> 3 << 8 | number(1)?)),
        2 => (upper + 1, Some(number(2)?)),
        _ => (upper + 1, Some(number(4)?)),
    };
    let end = written.checked_add(len).filter(|&end| end <= out.len())?;
    if let Some(distance) = distance {
        let (start, mut at) = (written.checked_sub(distance).filter(|_| distance > 0)?, written);
        // A copy that overlaps itself repeats a pattern, of which each pass doubles what is there.
        while at < end {
            let count = (at - start).min(end - at);
            out.copy_within(start..start + count, at);
            at += count;
        }
    } else {
        out[written..end].write_copy_of_slice(rest.split_off(..len)?);
    }
    Some((input.len() - rest.len(), end))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::snappy::tests::plain;

    fn ours(stored: &[u8]) -> Option<Vec<u8>> {
        let mut out = vec![9];
        decompress(stored, &mut out).ok().map(|()| out.split_off(1))
    }

    fn theirs(stored: &[u8]) -> Option<Vec<u8>> {
        snap::raw::Decoder::new().decompress_vec(stored).ok()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_snap_writes_is_read(plain in plain()) {
            prop_assert!(ours(&snap::raw::Encoder::new().compress_vec(&plain).unwrap()) == Some(plain));
        }

        #[test]
        fn both_make_the_same_of_damage(plain in plain(), changes in any::<[(prop::sample::Index, u8); 8]>()) {
            let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            for (at, byte) in changes {
                let (at, mut damaged) = (at.index(stored.len()), stored.clone());
                damaged[at] = byte;
                prop_assert!(ours(&damaged) == theirs(&damaged), "byte {at} set to {byte}");
                prop_assert!(ours(&stored[..at]).is_none(), "cut at {at}");
            }
        }
    }

    #[test]
    fn four_byte_distances_and_lengths_are_read() {
        let stored = [&[7, 63 << 2, 2, 0, 0, 0][..], b"abc", &[3 << 2 | 3, 2, 0, 0, 0]].concat();
        assert_eq!(ours(&stored).unwrap(), b"abcbcbc");
    }
}
