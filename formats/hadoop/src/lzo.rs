//! Compresses LZO1X blocks.
//!
//! lzokay's own compressor uses matches of two and three bytes, and Apache ORC's C++ reader rejects some of its
//! blocks. This one keeps to the instructions that LZO1X-1 writes.

/// The plain size of a block in Hadoop's framing or in lzop. Hadoop's default buffer for LZO is only 64 KiB, and must
/// also hold a block that grew.
pub(crate) const FRAME_SIZE: usize = 56 << 10;

const SHORTEST_MATCH: usize = 4;
const NEAR: usize = 0x800;
const MIDDLE: usize = 0x4000;
const FAR: usize = 0xBFFF;
const END: [u8; 3] = [0x11, 0, 0];

/// Appends an instruction with a count in its low bits, or, past `most`, in the bytes after it.
fn put_count(out: &mut Vec<u8>, instruction: u8, count: usize, most: usize) {
    if count <= most {
        return out.push(instruction | count as u8);
    }
    out.push(instruction);
    out.resize(out.len() + (count - most - 1) / 255, 0);
    out.push(((count - most - 1) % 255 + 1) as u8);
}

fn put_literals(out: &mut Vec<u8>, literals: &[u8], is_first: bool) {
    match literals.len() {
        0 => (),
        count @ ..=3 if is_first => out.push(17 + count as u8),
        count @ ..=3 => {
            // The match before has two bits to spare for them.
            let spare = out.len() - 2;
            out[spare] |= count as u8;
        }
        count => put_count(out, 0, count - 3, 15),
    }
    out.extend_from_slice(literals);
}

fn put_match(out: &mut Vec<u8>, distance: usize, length: usize) {
    if distance <= NEAR && length <= 8 {
        return out.extend([((length - 1) << 5 | ((distance - 1) & 7) << 2) as u8, ((distance - 1) >> 3) as u8]);
    }
    let stored = if distance <= MIDDLE { distance - 1 } else { distance - MIDDLE };
    match distance {
        ..=MIDDLE => put_count(out, 0x20, length - 2, 31),
        _ => put_count(out, 0x10 | ((stored >> 11) & 8) as u8, length - 2, 7),
    }
    out.extend(((stored << 2) as u16).to_le_bytes());
}

/// Appends one block.
pub(crate) fn compress(input: &[u8], out: &mut Vec<u8>) {
    let bits = input.len().max(1).ilog2().clamp(8, 14);
    let mut last_seen = vec![0_u32; 1 << bits];
    let (mut done, mut at) = (0, 1);
    while let Some(word) = input.get(at..).and_then(<[u8]>::first_chunk::<SHORTEST_MATCH>) {
        let slot = &mut last_seen[(u32::from_le_bytes(*word).wrapping_mul(0x9E37_79B1) >> (32 - bits)) as usize];
        let earlier = std::mem::replace(slot, at as u32) as usize;
        if at - earlier > FAR || !input[earlier..].starts_with(word) {
            // The longer nothing matches, the less closely it looks.
            at += 1 + (at - done) / 32;
            continue;
        }
        let length = input[at..].iter().zip(&input[earlier..]).take_while(|(new, old)| new == old).count();
        put_literals(out, &input[done..at], done == 0);
        put_match(out, at - earlier, length);
        at += length;
        done = at;
    }
    put_literals(out, &input[done..], done == 0);
    out.extend(END);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_boundary_of_distance_and_length_decodes() {
        for distance in [1, 3, 4, 18, 19, NEAR, NEAR + 1, MIDDLE, MIDDLE + 1, 2 * MIDDLE, FAR] {
            for length in [4, 8, 9, 10, 33, 34, 264, 265, 288, 289, 600] {
                let (mut plain, mut stored): (Vec<u8>, _) =
                    ((0..distance).map(|n| (n % 251) as u8).collect(), Vec::new());
                put_literals(&mut stored, &plain, true);
                put_match(&mut stored, distance, length);
                put_literals(&mut stored, b"xy", false);
                stored.extend(END);
                (0..length).for_each(|index| plain.push(plain[index]));
                plain.extend(b"xy");
                let mut out = vec![0; plain.len()];
                assert_eq!(lzokay::decompress::decompress(&stored, &mut out), Ok(plain.len()), "{distance}, {length}");
                assert_eq!(out, plain, "{distance}, {length}");
            }
        }
    }
}
