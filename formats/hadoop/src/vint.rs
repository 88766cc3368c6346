//! Hadoop's variable-length integers, which are neither LEB128 nor zigzag.
//!
//! A first byte of -112 or more is the value. From -113 to -120, it says that 1 to 8 big-endian bytes follow. From
//! -121 to -128 it says the same of a negative value, and the bytes are its complement.

/// The size of a vint that starts with this byte.
#[inline]
pub fn size(first: u8) -> usize {
    if first as i8 >= -112 { 1 } else { 9 - usize::from(first & 7) }
}

/// The vint at the start of `bytes` and its size, unless it is cut off.
#[inline]
pub fn read(bytes: &[u8]) -> Option<(i64, usize)> {
    let (&first, rest) = bytes.split_first()?;
    let size = size(first);
    if size == 1 {
        return Some((i64::from(first as i8), 1));
    }
    let magnitude = match rest.first_chunk() {
        Some(word) => u64::from_be_bytes(*word) >> (8 * (9 - size)),
        None => rest.get(..size - 1)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
    };
    Some((if first & 8 == 0 { !magnitude } else { magnitude } as i64, size))
}

/// Reads the vint at the start of `bytes`, and moves past it.
#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<i64> {
    let (value, size) = read(bytes)?;
    *bytes = &bytes[size..];
    Some(value)
}

/// Appends a vint.
#[inline]
pub fn write(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, base) = if value < 0 { (!value, 0x80) } else { (value, 0x88) };
    let unused = magnitude.leading_zeros() / 8;
    let mut bytes = [base + unused as u8; 9];
    bytes[1..].copy_from_slice(&(magnitude << (8 * unused)).to_be_bytes());
    out.extend_from_slice(&bytes);
    out.truncate(out.len() - unused as usize);
}

/// Appends bytes after their length, as Hadoop's `Text` does.
#[inline]
pub fn write_prefixed(out: &mut Vec<u8>, bytes: &[u8]) {
    write(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vints_have_hadoops_bytes() {
        let cases: [(i64, &[u8]); 8] = [
            (127, &[0x7F]),
            (-112, &[0x90]),
            (128, &[0x8F, 0x80]),
            (-113, &[0x87, 0x70]),
            (256, &[0x8E, 1, 0]),
            (-257, &[0x86, 1, 0]),
            (i64::MAX, &[0x88, 0x7F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]),
            (i64::MIN, &[0x80, 0x7F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]),
        ];
        for (value, bytes) in cases {
            let mut out = Vec::new();
            write(&mut out, value);
            assert_eq!(out, bytes, "{value}");
            assert_eq!(read(bytes), Some((value, bytes.len())));
            assert_eq!(read(&[bytes, &[0xAA; 9]].concat()), Some((value, bytes.len())));
            assert_eq!(read(&bytes[..bytes.len() - 1]), None);
        }
    }
}
