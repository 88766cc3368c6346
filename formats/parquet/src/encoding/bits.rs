//! Bit packing, lowest bit first. Eight values of `W` bits fill `W` bytes, and each width has its own kernel.

use seq_macro::seq;

/// An unsigned integer that packed values are held in.
pub trait Lane: Copy + Default + Ord + Into<u64> {
    const BITS: usize;
    fn truncate(value: u64) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),+) => {$(
        impl Lane for $lane {
            const BITS: usize = <$lane>::BITS as usize;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )+};
}
lanes!(u16, u32, u64);

/// The bits needed for every value up to `max`.
#[inline]
pub fn width_of(max: u64) -> usize {
    (u64::BITS - max.leading_zeros()) as usize
}

/// A kernel loads and stores whole words, and so reaches this far past its group.
const SLACK: usize = 16;

/// The word in which a value of a group starts, and its first bit there.
#[inline(always)]
fn place(index: usize, width: usize, word_bits: usize) -> (usize, usize) {
    (index * width / word_bits, index * width % word_bits)
}

#[inline(always)]
fn unpack_group<T: Lane, const W: usize>(bytes: &[u8], out: &mut [T; 8]) {
    seq!(I in 0..8 {
        let (at, shift) = place(I, W, 8);
        let mut word = u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index])) >> shift;
        if shift + W > 64 {
            word |= u64::from(bytes[at + 8]) << (64 - shift);
        }
        out[I] = T::truncate(word & (u64::MAX >> (64 - W)));
    });
}

fn unpack_groups<T: Lane, const W: usize>(mut data: &[u8], out: &mut [[T; 8]]) {
    for group in out {
        if let Some(bytes) = data.get(..W + SLACK) {
            unpack_group::<T, W>(bytes, group);
        } else {
            let mut padded = [0; 64 + SLACK];
            padded[..data.len()].copy_from_slice(data);
            unpack_group::<T, W>(&padded, group);
        }
        data = &data[W.min(data.len())..];
    }
}

/// Fills `out` from the start of `data`. Bits past its end are 0. `width` is at most the lane's.
pub fn unpack<T: Lane>(data: &[u8], width: usize, out: &mut [[T; 8]]) {
    seq!(W in 1..=64 {
        match width {
            #(W if const { W <= T::BITS } => unpack_groups::<T, W>(data, out),)*
            _ => out.fill([T::default(); 8]),
        }
    });
}

fn pack_groups<T: Lane, const W: usize>(groups: &[[T; 8]], out: &mut [u8]) {
    for (index, group) in groups.iter().enumerate() {
        let mut words = [0_u64; 9];
        seq!(I in 0..8 {
            let (value, (at, shift)): (u64, _) = (group[I].into(), place(I, W, 64));
            words[at] |= value << shift;
            if shift + W > 64 {
                words[at + 1] |= value >> (64 - shift);
            }
        });
        let room = &mut out[index * W..][..W.next_multiple_of(8)];
        room.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    }
}

/// Appends values that fit `width` bits, padded with zeros to a multiple of eight values.
pub fn pack<T: Lane>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    let (start, size) = (out.len(), groups.len() * width);
    out.resize(start + size + SLACK, 0);
    seq!(W in 1..=64 {
        match width {
            #(W if const { W <= T::BITS } => pack_groups::<T, W>(groups, &mut out[start..]),)*
            _ => (),
        }
    });
    out.truncate(start + size);
    if !rest.is_empty() {
        pack(&std::array::from_fn::<T, 8, _>(|at| rest.get(at).copied().unwrap_or_default()), width, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_agrees_with_packing_a_bit_at_a_time() {
        for width in 0..=64 {
            let mask = u64::MAX.checked_shr(64 - width as u32).unwrap_or(0);
            let values: Vec<u64> = (1..=45_u64).map(|it| it.wrapping_mul(0x9E37_79B9_7F4A_7C15) & mask).collect();
            let mut expected = vec![0; 6 * width];
            for bit in 0..values.len() * width {
                expected[bit / 8] |= ((values[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
            }
            let (mut packed, mut unpacked) = (Vec::new(), [[1_u64; 8]; 6]);
            pack(&values, width, &mut packed);
            unpack(&expected, width, &mut unpacked);
            assert_eq!((&packed, &unpacked.as_flattened()[..45]), (&expected, &values[..]), "width {width}");
        }
    }
}
