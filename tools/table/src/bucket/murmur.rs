//! Hive's 32-bit Murmur3. Unlike the standard one, it sign-extends the bytes of the tail.

const SEED: u32 = 104_729;

#[inline]
fn scramble(word: u32) -> u32 {
    word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593)
}

#[inline]
pub(super) fn murmur(bytes: &[u8]) -> i32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let mix = |hash: u32, word: &[u8; 4]| {
        (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
    };
    let last = tail.iter().enumerate().fold(0, |word, (at, &byte)| word ^ (byte as i8 as u32) << (8 * at));
    let mut hash = words.iter().fold(SEED, mix) ^ scramble(last) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    (hash ^ hash >> 16) as i32
}
