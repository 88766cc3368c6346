//! Split-block bloom filters, built from hashes: a filter's size is known only when its row group ends.

use parquet::bloom_filter::Sbbf;

const SALT: [u32; 8] = [0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31];
const MAX_SIZE: usize = 128 << 20;

/// The hash of a PLAIN value, without its length.
pub fn hash(value: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, value)
}

pub fn filter(hashes: &[u64], false_positives: f64) -> Sbbf {
    let bits = -8.0 * hashes.len() as f64 / (1.0 - false_positives.powf(1.0 / 8.0)).ln();
    let mut blocks = vec![[0_u32; 8]; ((bits / 8.0) as usize).clamp(32, MAX_SIZE).next_power_of_two() / 32];
    for &hash in hashes {
        let index = ((hash >> 32) * blocks.len() as u64) >> 32;
        let words = blocks[index as usize].iter_mut().zip(SALT);
        words.for_each(|(word, salt)| *word |= 1 << ((hash as u32).wrapping_mul(salt) >> 27));
    }
    let mut filter = Sbbf::new(&blocks.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    // It was sized as if no value repeated.
    filter.fold_to_target_fpp(false_positives);
    filter
}
