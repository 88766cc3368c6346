//! Encodes Snappy: first finds matches, then writes them with the literals between.
//!
//! The search does not branch on what it finds, so each look-up waits for the one before. To fill that time, the input
//! is cut into lanes that are searched in turns. It looks at every other byte, and grows matches backwards to make up.

use std::{cell::RefCell, hint::select_unpredictable};

use hformat_core::Result;
use wide::u8x16;

use super::write_size;
use crate::encoder::append;

const LANES: usize = 3;
/// The most bytes that are searched together. It bounds the matches that wait to be written.
const ROUND: usize = LANES * (256 << 10);
/// Each lane starts with no history, so shorter inputs would come out larger than the `snap` crate makes them.
const SHORTEST_INPUT: usize = LANES * (56 << 10);
const TABLE_BITS: u32 = 15;
const HASHED_BYTES: u32 = 5;
const SHORTEST_MATCH: usize = 4;
/// How many bytes are compared, or copied as a literal, without a loop.
const BLOCK: usize = 16;

#[derive(Clone, Copy, Default)]
struct Match {
    start: u32,
    distance: u16,
    len: u16,
}

/// The low 16 bits of where each hash was last seen.
type Table = [u16; 1 << TABLE_BITS];

thread_local! {
    static SCRATCH: RefCell<(Vec<Table>, Vec<Match>)> = const { RefCell::new((Vec::new(), Vec::new())) };
    static SNAP: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new());
}

#[derive(Clone, Copy)]
struct Lane {
    at: usize,
    /// Where the last match ended.
    anchor: usize,
    /// The index of its next match.
    next: usize,
    end: usize,
}

#[inline(always)]
fn hash(word: [u8; 8]) -> usize {
    (u64::from_le_bytes(word).wrapping_mul(0x9E37_79B1_85EB_CA87 << (64 - 8 * HASHED_BYTES)) >> (64 - TABLE_BITS))
        as usize
}

/// How many of their first bytes two blocks share.
#[inline(always)]
fn shared(left: [u8; BLOCK], right: [u8; BLOCK]) -> usize {
    u8x16::from_array(left).simd_eq(u8x16::from_array(right)).to_bitmask().trailing_ones() as usize
}

/// The length of a match whose first block is equal.
#[inline(always)]
fn extend(input: &[u8], at: usize, distance: usize, end: usize) -> usize {
    let new = &input[at..end.min(at + usize::from(u16::MAX))];
    let mut len = BLOCK;
    for (new, old) in new[BLOCK..].as_chunks().0.iter().zip(input[at - distance + BLOCK..].as_chunks().0) {
        let more = shared(*new, *old);
        len += more;
        if more < BLOCK {
            break;
        }
    }
    len
}

impl Lane {
    #[inline(always)]
    fn is_open(&self) -> bool {
        self.at + BLOCK <= self.end
    }

    /// Looks for a match at one place, and moves on.
    ///
    /// # Safety
    /// The lane is open, is past its first byte, and ends within `input`. `table` holds only its own earlier places.
    /// `matches` has room at `next` for one match, and another for every four of its remaining bytes.
    #[inline(always)]
    unsafe fn step(&mut self, input: &[u8], table: &mut Table, matches: &mut [Match]) {
        // SAFETY: the caller's promises put every read inside `input`, and `next` inside `matches`.
        unsafe {
            let (here, place) = (input.as_ptr().add(self.at), self.at as u16);
            let distance = place.wrapping_sub(std::mem::replace(&mut table[hash(*here.cast())], place));
            table[hash(*here.sub(1).cast())] = place.wrapping_sub(1);
            let mut len = shared(*here.cast(), *here.sub(distance.into()).cast());
            if len == BLOCK {
                // A place exactly 65,536 bytes back looks like this one.
                len = if distance == 0 { 0 } else { extend(input, self.at, distance.into(), self.end) };
            }
            *matches.get_unchecked_mut(self.next) = Match { start: self.at as u32, distance, len: len as u16 };
            let found = len >= SHORTEST_MATCH;
            self.next += usize::from(found);
            // The longer nothing matches, the less closely it looks.
            self.at += select_unpredictable(found, len, 2 + (self.at - self.anchor) / 64);
            self.anchor = select_unpredictable(found, self.at, self.anchor);
        }
    }
}

/// Where elements are written, with a block to spare after the most that they can take.
struct Elements<'a> {
    out: &'a mut [u8],
    len: usize,
}

impl Elements<'_> {
    #[inline(always)]
    fn literal(&mut self, input: &[u8], start: usize, end: usize) {
        let len = end - start;
        match (input[start..].first_chunk::<BLOCK>(), self.out[self.len..].first_chunk_mut::<{ BLOCK + 1 }>()) {
            (Some(block), Some([tag, room @ ..])) if len <= BLOCK => {
                (*tag, *room) = ((len.wrapping_sub(1) << 2) as u8, *block);
                self.len += len + usize::from(len > 0);
            }
            _ if len == 0 => (),
            _ => {
                let size = if len <= 60 { 0 } else { (len - 1).ilog2() as usize / 8 + 1 };
                self.out[self.len] = (if size == 0 { len - 1 } else { 59 + size } << 2) as u8;
                self.out[self.len + 1..][..4].copy_from_slice(&(len as u32 - 1).to_le_bytes());
                self.out[self.len + 1 + size..][..len].copy_from_slice(&input[start..end]);
                self.len += 1 + size + len;
            }
        }
    }

    /// A copy of 4 to 64 bytes.
    #[inline(always)]
    fn copy(&mut self, distance: u32, len: u32) {
        let is_short = (len < 12) & (distance < 2048);
        let tag = select_unpredictable(is_short, 1 | (len - 4) << 2 | (distance >> 8) << 5, 2 | (len - 1) << 2);
        self.out[self.len..][..4].copy_from_slice(&(tag | distance << 8).to_le_bytes());
        self.len += 3 - usize::from(is_short);
    }

    /// Writes all from `done` to the end of a match, and gives that end.
    #[inline(always)]
    fn up_to(&mut self, input: &[u8], done: usize, found: Match) -> usize {
        let (start, distance) = (found.start as usize, usize::from(found.distance));
        let before = |end: usize| input[..end].last_chunk().map(|word| u64::from_le_bytes(*word));
        let equal_before =
            before(start).zip(before(start - distance)).map_or(0, |(new, old)| (new ^ old).leading_zeros() / 8);
        let grown = (equal_before as usize).min(start - done);
        self.literal(input, done, start - grown);
        let mut len = u32::from(found.len) + grown as u32;
        while len > 64 {
            let part = if len < 68 { 60 } else { 64 };
            self.copy(distance as u32, part);
            len -= part;
        }
        self.copy(distance as u32, len);
        start + usize::from(found.len)
    }
}

/// Writes the elements of at most a [`ROUND`], and gives their size.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn round(input: &[u8], tables: &mut [Table], matches: &mut [Match], out: &mut [u8]) -> usize {
    let size = input.len().div_ceil(LANES);
    let room = size / SHORTEST_MATCH + 1;
    let (tables, matches) = (&mut tables[..LANES], &mut matches[..LANES * room]);
    let mut lanes: [Lane; LANES] = std::array::from_fn(|lane| {
        let start = lane * size;
        tables[lane].fill(start as u16);
        Lane { at: start + 1, anchor: start, next: lane * room, end: input.len().min(start + size) }
    });
    while lanes.iter().all(Lane::is_open) {
        for (lane, table) in lanes.iter_mut().zip(&mut *tables) {
            // SAFETY: it is open, and was given its start, end, table and room above.
            unsafe { lane.step(input, table, matches) };
        }
    }
    let (mut out, mut done) = (Elements { out, len: 0 }, 0);
    for (index, mut lane) in lanes.into_iter().enumerate() {
        while lane.is_open() {
            // SAFETY: as above.
            unsafe { lane.step(input, &mut tables[index], matches) };
        }
        for &found in &matches[index * room..lane.next] {
            done = out.up_to(input, done, found);
        }
    }
    out.literal(input, done, input.len());
    out.len
}

/// Appends one block as the `snap` crate makes it.
pub(super) fn compress_with_snap(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let room = snap::raw::max_compress_len(input.len());
    SNAP.with_borrow_mut(|snap| append(out, room, |end| snap.compress(input, end))).map_err(crate::encoder::failed)
}

/// Appends one block.
pub(crate) fn compress(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if input.len() < SHORTEST_INPUT {
        return compress_with_snap(input, out);
    }
    write_size(input.len(), out)?;
    // Only a literal of over 60 bytes can cost more than the copy after it saves.
    let room = |len: usize| len + len / 32 + 2 * BLOCK;
    out.reserve(room(input.len()));
    SCRATCH.with_borrow_mut(|(tables, matches)| {
        tables.resize(LANES, [0; _]);
        matches.resize(ROUND / SHORTEST_MATCH + LANES, Match::default());
        let mut rounds = input.chunks(input.len().div_ceil(input.len().div_ceil(ROUND)));
        rounds.try_for_each(|part| append(out, room(part.len()), |end| Ok(round(part, tables, matches, end))))
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::snappy::tests::plain;

    fn size_after_checking(plain: &[u8]) -> usize {
        let mut stored = Vec::new();
        compress(plain, &mut stored).unwrap();
        assert!(snap::raw::Decoder::new().decompress_vec(&stored).unwrap() == plain);
        stored.len()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_snap_crate_reads_it(plain in plain(), len in SHORTEST_INPUT..2 * SHORTEST_INPUT) {
            size_after_checking(&plain.repeat(len.div_ceil(plain.len().max(1))));
        }
    }

    #[test]
    fn runs_and_words_shrink_as_with_the_snap_crate() {
        let word = |n: u64| format!("{:x} ", (n.wrapping_mul(n).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56).pow(3));
        let words: String = (0..150_000).map(word).collect();
        for plain in [&words.as_bytes()[..SHORTEST_INPUT], words.as_bytes(), &vec![7; ROUND], &vec![0; 2 * ROUND + 1]] {
            let theirs = snap::raw::Encoder::new().compress_vec(plain).unwrap().len();
            assert!(size_after_checking(plain) * 100 <= theirs * 102, "{} bytes", plain.len());
        }
    }
}
