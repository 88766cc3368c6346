//! A timestamp is stored as seconds since 2015 began in the writer's zone, and nanoseconds without their trailing zeros.

use hformat_core::time::{Timestamp, Zone, ZoneRules, days_from_civil};

/// The Unix time that stored seconds count from.
pub fn epoch(zone: &Zone) -> i64 {
    zone.to_instant_lenient(Timestamp { day: days_from_civil(2015, 1, 1), nanos: 0 }, ZoneRules::Iana).seconds()
}

/// Whether the stored second is one too high: Java divided its milliseconds by 1000, which rounds towards zero.
#[inline]
pub fn is_shifted(unix_seconds: i64, nanos: i64) -> bool {
    (unix_seconds < 0) & (nanos > 999_999)
}

/// Some C++ programs store negative nanoseconds, so the shift keeps the sign.
#[inline]
pub fn decode_nanos(stored: i64) -> i64 {
    const FACTORS: [i64; 8] = [1, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    (stored >> 3).saturating_mul(FACTORS[(stored & 7) as usize])
}

#[inline]
pub fn encode_nanos(nanos: u32) -> i64 {
    if nanos == 0 || !nanos.is_multiple_of(100) {
        return i64::from(nanos) << 3;
    }
    // At most six more zeros, taken off in steps that need no loop over them.
    let strip = |(digits, zeros): (u32, i64), factor: u32, count: i64| {
        if digits.is_multiple_of(factor) { (digits / factor, zeros + count) } else { (digits, zeros) }
    };
    let (digits, zeros) = strip(strip(strip((nanos / 100, 1), 10_000, 4), 100, 2), 10, 1);
    i64::from(digits) << 3 | zeros
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_zeros_are_counted_in_the_low_bits() {
        for (nanos, stored) in [
            (0, 0),
            (10, 80),
            (1_000, 0x0A),
            (100_000, 0x0C),
            (500_000_000, 5 << 3 | 7),
            (999_999_999, 999_999_999 << 3),
        ] {
            assert_eq!((encode_nanos(nanos), decode_nanos(stored)), (stored, nanos.into()), "{nanos}");
        }
    }
}
