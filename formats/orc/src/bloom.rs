//! Bloom filters, with the hashes of the Java writer.

use std::f64::consts::LN_2;

use hformat_core::{Bytes, literal::write_decimal};

use crate::proto;

/// No useful filter has more, and each costs a probe.
const MAX_HASH_FUNCTIONS: u32 = 64;

/// ORC's own 64-bit Murmur3, which has one lane.
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    const SEED: u64 = 104_729;
    let mix = |word: u64| word.wrapping_mul(0x87C3_7B91_1142_53D5).rotate_left(31).wrapping_mul(0x4CF5_AD43_2745_937F);
    let (words, tail) = bytes.as_chunks();
    let hash = words.iter().fold(SEED, |hash, &word| {
        (hash ^ mix(u64::from_le_bytes(word))).rotate_left(27).wrapping_mul(5).wrapping_add(0x52DC_E729)
    });
    let hash = hash ^ mix(tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))) ^ bytes.len() as u64;
    let hash = [0xFF51_AFD7_ED55_8CCD, 0xC4CE_B9FE_1A85_EC53]
        .iter()
        .fold(hash, |hash, &odd| (hash ^ hash >> 33).wrapping_mul(odd));
    hash ^ hash >> 33
}

/// Thomas Wang's hash, with Java's signed shifts.
pub fn hash_integer(value: i64) -> u64 {
    let key = (!value).wrapping_add(value << 21);
    let key = (key ^ key >> 24).wrapping_mul(265);
    let key = (key ^ key >> 14).wrapping_mul(21);
    (key ^ key >> 28).wrapping_mul((1 << 31) + 1) as u64
}

pub fn hash_double(value: f64) -> u64 {
    hash_integer(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
}

/// A decimal as Hive prints it, with no trailing zeros. Statistics hold this text, and bloom filters hash it.
pub fn decimal_text(unscaled: i128, scale: u8) -> Vec<u8> {
    let mut text = Vec::new();
    write_decimal(&mut text, unscaled, scale);
    if scale > 0 {
        while text.pop_if(|digit| *digit == b'0').is_some() {}
        text.pop_if(|last| *last == b'.');
    }
    text
}

fn probes(hash: u64, count: u32, bytes: usize) -> impl Iterator<Item = (usize, u8)> {
    (1..=count as i32).map(move |round| {
        let combined = (hash as i32).wrapping_add(round.wrapping_mul((hash >> 32) as i32));
        let bit = (combined ^ combined >> 31) as u32 % (8 * bytes) as u32;
        (bit as usize / 8, 1 << (bit % 8))
    })
}

/// One row group's filter.
#[derive(Clone, Debug)]
pub struct BloomFilter {
    bits: Bytes,
    hash_functions: u32,
}

impl BloomFilter {
    /// A filter sized for `expected` values, of which the share `false_positives` of absent ones passes.
    pub fn of(hashes: impl Iterator<Item = u64>, expected: usize, false_positives: f64) -> Self {
        let expected = expected.max(1) as f64;
        let mut bits = vec![0; ((-expected * false_positives.ln() / (LN_2 * LN_2)) as usize / 64 + 1) * 8];
        let hash_functions = ((8.0 * bits.len() as f64 / expected * LN_2).round() as u32).clamp(1, MAX_HASH_FUNCTIONS);
        let size = bits.len();
        hashes.for_each(|hash| probes(hash, hash_functions, size).for_each(|(byte, mask)| bits[byte] |= mask));
        Self { bits: bits.into(), hash_functions }
    }

    /// `None` if the message describes no filter.
    pub fn from_message(message: proto::BloomFilter) -> Option<Self> {
        let words = || message.bitset.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (bits, hash_functions) = (message.utf8bitset.clone().unwrap_or_else(words), message.num_hash_functions?);
        let sound = (8..1 << 28).contains(&bits.len()) && bits.len() % 8 == 0 && hash_functions <= MAX_HASH_FUNCTIONS;
        sound.then_some(Self { bits, hash_functions })
    }

    /// The message for a BLOOM_FILTER_UTF8 stream, or else for the older BLOOM_FILTER.
    pub fn into_message(self, utf8: bool) -> proto::BloomFilter {
        let words = || self.bits.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let bitset = if utf8 { Vec::new() } else { words() };
        proto::BloomFilter {
            num_hash_functions: Some(self.hash_functions),
            bitset,
            utf8bitset: utf8.then_some(self.bits),
        }
    }

    pub fn may_hold(&self, hash: u64) -> bool {
        probes(hash, self.hash_functions, self.bits.len()).all(|(byte, mask)| self.bits[byte] & mask != 0)
    }
}
