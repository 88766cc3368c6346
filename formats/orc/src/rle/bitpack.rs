//! Big-endian bit packing. Eight values of any width fill whole bytes, so each width gets a kernel with fixed shifts.

/// The widths that a run's five-bit code can name.
pub const WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

/// How many readable bytes must follow packed values: the rest of their last eight, and a word.
pub const SLACK: usize = 72;

/// The code of the narrowest width of at least `bits`, which is at most 64.
#[inline]
pub fn code_for(bits: u32) -> u8 {
    WIDTHS.partition_point(|&width| u32::from(width) < bits) as u8
}

macro_rules! for_width {
    ($code:expr, $kernel:ident $arguments:tt) => {
        for_width!($code, $kernel $arguments, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30)
    };
    ($code:expr, $kernel:ident $arguments:tt, $($known:literal)*) => {
        match $code {
            $($known => $kernel::<{ WIDTHS[$known] as usize }> $arguments,)*
            _ => $kernel::<64> $arguments,
        }
    };
}

#[inline(always)]
fn unpack_width<const WIDTH: usize>(packed: &[u8], out: &mut [[i64; 8]]) {
    for (index, eight) in out.iter_mut().enumerate() {
        let bytes = &packed[index * WIDTH..][..WIDTH + 8];
        for (place, value) in eight.iter_mut().enumerate() {
            let bit = place * WIDTH;
            let word = bytes[bit / 8..].first_chunk().map_or(0, |&word| u64::from_be_bytes(word));
            *value = (word << (bit % 8) >> (64 - WIDTH)) as i64;
        }
    }
}

/// Fills `out`, whose length is the count of values rounded up to eight. `packed` has [`SLACK`] after them.
#[inline(always)]
pub fn unpack(code: u8, packed: &[u8], out: &mut [i64]) {
    let out = out.as_chunks_mut().0;
    for_width!(code, unpack_width(packed, out))
}

#[inline(always)]
fn pack_width<const WIDTH: usize>(values: &[[u64; 8]], out: &mut [u8]) {
    for (index, eight) in values.iter().enumerate() {
        let mut words = [0_u64; 9];
        for (place, value) in eight.iter().enumerate() {
            let (word, shift) = (place * WIDTH / 64, place * WIDTH % 64);
            words[word] |= value << (64 - WIDTH) >> shift;
            if shift + WIDTH > 64 {
                words[word + 1] |= value << (128 - WIDTH - shift);
            }
        }
        let bytes = &mut out[index * WIDTH..][..WIDTH.next_multiple_of(8)];
        bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_be_bytes());
    }
}

/// Appends the first `count` values, which fit the width. Zeros follow them up to a multiple of eight.
#[inline(always)]
pub fn pack(code: u8, values: &[u64], count: usize, out: &mut Vec<u8>) {
    let end = out.len() + (count * usize::from(WIDTHS[usize::from(code)])).div_ceil(8);
    let start = out.len();
    out.resize(end + SLACK, 0);
    let (values, room) = (values[..count.next_multiple_of(8)].as_chunks().0, &mut out[start..]);
    for_width!(code, pack_width(values, room));
    out.truncate(end);
}
