//! Avro's binary encoding of numbers and byte strings. A long is a zigzag varint.

use hformat_core::{Error, Result};

#[cold]
pub fn cut_off() -> Error {
    Error::corrupt("the data ends in the middle of a value")
}

#[inline(always)]
pub fn read_long(data: &mut &[u8]) -> Result<i64> {
    let value = match data.first_chunk().map(|word| u64::from_le_bytes(*word)) {
        // Up to eight bytes are gathered without a branch on their number.
        Some(word) if !word & 0x8080_8080_8080_8080 != 0 => {
            let ends = !word & 0x8080_8080_8080_8080;
            *data = &data[ends.trailing_zeros() as usize / 8 + 1..];
            let word = word & (ends ^ (ends - 1));
            let word = word & 0x007F_007F_007F_007F | (word & 0x7F00_7F00_7F00_7F00) >> 1;
            let word = word & 0x0000_3FFF_0000_3FFF | (word & 0x3FFF_0000_3FFF_0000) >> 2;
            word & 0x0FFF_FFFF | (word >> 32) << 28
        }
        _ => {
            let value;
            (value, *data) = read_varint_bytewise(data)?;
            value
        }
    };
    Ok((value >> 1) as i64 ^ -((value & 1) as i64))
}

fn read_varint_bytewise(mut data: &[u8]) -> Result<(u64, &[u8])> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *data.split_off_first().ok_or_else(cut_off)?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok((value, data));
        }
    }
    Err(Error::corrupt("a number is longer than ten bytes"))
}

#[inline(always)]
pub fn read_int(data: &mut &[u8]) -> Result<i32> {
    read_long(data)?.try_into().map_err(|_| Error::corrupt("an int does not fit in 32 bits"))
}

/// A length or an index, which is nearly always one byte. A negative one comes out too large for any use.
#[inline(always)]
pub fn read_size(data: &mut &[u8]) -> Result<usize> {
    match **data {
        [byte, ref rest @ ..] if byte & 0x81 == 0 => {
            *data = rest;
            Ok(usize::from(byte >> 1))
        }
        _ => Ok(read_long(data)? as usize),
    }
}

/// The next `size` bytes, or as many as the length in front of them says.
#[inline(always)]
pub fn read_bytes<'a>(data: &mut &'a [u8], size: Option<usize>) -> Result<&'a [u8]> {
    let size = match size {
        Some(size) => size,
        None => read_size(data)?,
    };
    data.split_off(..size).ok_or_else(cut_off)
}

#[inline(always)]
pub fn read_array<const N: usize>(data: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, rest) = data.split_first_chunk().ok_or_else(cut_off)?;
    *data = rest;
    Ok(*bytes)
}

/// The number of items in the next block of an array or map; 0 at its end.
#[inline]
pub fn read_item_count(data: &mut &[u8]) -> Result<u64> {
    let count = read_long(data)?;
    // A negative count is followed by the block's size in bytes.
    if count < 0 {
        read_long(data)?;
    }
    Ok(count.unsigned_abs())
}

#[inline(always)]
pub fn write_long(out: &mut Vec<u8>, value: i64) {
    let mut value = (value << 1 ^ value >> 63) as u64;
    if value >> 56 == 0 {
        let len = (70 - (value | 1).leading_zeros() as usize) / 7;
        let word = value & 0x0FFF_FFFF | (value >> 28) << 32;
        let word = word & 0x0000_3FFF_0000_3FFF | (word & 0x0FFF_C000_0FFF_C000) << 2;
        let word = word & 0x007F_007F_007F_007F | (word & 0x3F80_3F80_3F80_3F80) << 1;
        let end = out.len() + len;
        out.extend_from_slice(&(word | 0x8080_8080_8080_8080 & ((1 << (8 * len - 8)) - 1)).to_le_bytes());
        return out.truncate(end);
    }
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longs_match_the_specification_and_the_bytewise_reader() {
        let mut out = Vec::new();
        [0, -1, 1, -64, 64].into_iter().for_each(|value| write_long(&mut out, value));
        assert_eq!(out, [0, 1, 2, 0x7F, 0x80, 1]);
        for value in (0..64).flat_map(|shift| [i64::MAX >> shift, i64::MIN >> shift, 0x5A5A_1234_5678_9ABC >> shift]) {
            out.clear();
            write_long(&mut out, value);
            assert_eq!(read_varint_bytewise(&out).unwrap(), ((value << 1 ^ value >> 63) as u64, &[][..]));
            out.extend([0xFF; 8]);
            let mut rest = &out[..];
            assert_eq!((read_long(&mut rest).unwrap(), rest.len()), (value, 8));
        }
    }
}
