//! A timestamp is an `i32` with the low 31 bits of its seconds. If the top bit is set, a vint follows: the nine digits
//! of the nanoseconds, reversed. If that is stored as its complement, another follows: the rest of the seconds.

use hformat_core::time::Timestamp;
use hformat_hadoop::vint;

const MORE: u32 = 1 << 31;

fn reversed(mut nanos: i64) -> i64 {
    if nanos == 0 {
        return 0;
    }
    (0..9).fold(0, |digits, _| {
        let next = digits * 10 + nanos % 10;
        nanos /= 10;
        next
    })
}

/// The seconds and reversed nanoseconds at the start of `bytes`, and their size.
#[inline]
pub(crate) fn parts(bytes: &[u8]) -> Option<(i64, i64, usize)> {
    let (low, mut rest) = bytes.split_first_chunk()?;
    let low = u32::from_be_bytes(*low);
    let digits = if low & MORE == 0 { 0 } else { vint::take(&mut rest)? };
    let (high, digits) = if digits < 0 { (vint::take(&mut rest)?, !digits) } else { (0, digits) };
    Some((high.checked_mul(MORE.into())? | i64::from(low & !MORE), digits, bytes.len() - rest.len()))
}

/// The timestamp that is all of `bytes`.
#[inline]
pub(crate) fn read(bytes: &[u8]) -> Option<Timestamp> {
    let (seconds, digits, _) =
        parts(bytes).filter(|&(_, digits, size)| size == bytes.len() && digits < 1_000_000_000)?;
    Timestamp::from_seconds(seconds, reversed(digits))
}

pub(crate) fn write(out: &mut Vec<u8>, value: Timestamp) {
    let (seconds, digits) = (value.seconds(), reversed(value.subsecond().into()));
    let (low, high) = (seconds as u32 & !MORE, seconds >> 31);
    out.extend(if high == 0 && digits == 0 { low } else { low | MORE }.to_be_bytes());
    if high != 0 {
        vint::write(out, !digits);
        vint::write(out, high);
    } else if digits != 0 {
        vint::write(out, digits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_have_hives_bytes() {
        let cases: [(i64, i64, &[u8]); 3] =
            [(1, 0, &[0, 0, 0, 1]), (1, 500_000_000, &[0x80, 0, 0, 1, 5]), (-1, 0, &[0xFF; 6])];
        for (seconds, nanos, bytes) in cases {
            let (value, mut out) = (Timestamp::from_seconds(seconds, nanos).unwrap(), Vec::new());
            write(&mut out, value);
            assert_eq!((&out[..], read(bytes)), (bytes, Some(value)));
        }
    }
}
