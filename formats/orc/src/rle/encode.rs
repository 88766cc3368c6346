//! Encodes integers in version 2. Each block of 512 is measured in one vector pass and becomes one run, unless it is
//! mostly repeats. Short repeats among noise are left to the codec, which finds them more cheaply.

use multiversion::multiversion;

use super::{
    DELTA, DIRECT, MAX_RUN, MIN_REPEAT, PATCHED_BASE, Sign,
    bitpack::{WIDTHS, code_for, pack},
    varint,
};

const MAX_SHORT_REPEAT: usize = 10;

/// How widths are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// As few bits as the values need.
    Tight,
    /// Whole bytes or parts that divide one, so that a codec sees equal values as equal bytes.
    Aligned,
}

impl Packing {
    /// Tight if a sample looks like noise over its range, which no codec could shrink.
    pub fn before_codec(values: &[i64]) -> Self {
        let sample = &values[..values.len().min(MAX_RUN)];
        let (min, max) =
            sample.iter().fold((i64::MAX, i64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
        let mut seen = [0_u64; 128];
        for &value in sample {
            let hash = (value as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 51;
            seen[hash as usize / 64] |= 1 << (hash % 64);
        }
        let distinct = seen.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let upper_half = sample.iter().filter(|&&value| value > min.midpoint(max)).count();
        let even = (sample.len() / 4..sample.len() * 3 / 4).contains(&upper_half);
        if even && distinct > sample.len() * 3 / 4 { Self::Tight } else { Self::Aligned }
    }

    /// The code of the width for values up to `largest`.
    #[inline(always)]
    fn code(self, largest: u64) -> u8 {
        let bits = (largest | 1).ilog2() + 1;
        code_for(match self {
            Self::Tight => bits,
            Self::Aligned if bits < 8 => bits.next_power_of_two(),
            Self::Aligned => bits.next_multiple_of(8),
        })
    }
}

struct Encoder<'a> {
    sign: Sign,
    packing: Packing,
    out: &'a mut Vec<u8>,
    scratch: [u64; MAX_RUN],
}

/// What one pass learns about a block.
struct Survey {
    min: i64,
    max: i64,
    min_step: i64,
    max_step: i64,
    changes: usize,
}

impl Survey {
    #[inline(always)]
    fn of(values: &[i64]) -> Self {
        let mut survey = Self { min: values[0], max: values[0], min_step: i64::MAX, max_step: i64::MIN, changes: 0 };
        for (&before, &value) in values.iter().zip(&values[1..]) {
            let step = value.wrapping_sub(before);
            (survey.min, survey.max) = (survey.min.min(value), survey.max.max(value));
            (survey.min_step, survey.max_step) = (survey.min_step.min(step), survey.max_step.max(step));
            survey.changes += usize::from(step != 0);
        }
        survey
    }
}

fn repeats_at_start(values: &[i64]) -> usize {
    values.iter().take_while(|&&value| value == values[0]).count()
}

fn width(code: u8) -> usize {
    WIDTHS[usize::from(code)].into()
}

impl Encoder<'_> {
    fn header(&mut self, kind: u8, code: u8, count: usize) {
        self.out.extend([kind << 6 | code << 1 | ((count - 1) >> 8) as u8, (count - 1) as u8]);
    }

    fn delta_header(&mut self, code: u8, count: usize, first: i64, step: i64) {
        self.header(DELTA, code, count);
        varint::write(self.sign.encode(first).into(), self.out);
        varint::write_signed(step.into(), self.out);
    }

    fn big_endian(&mut self, value: u64, bytes: usize) {
        self.out.extend_from_slice(&value.to_be_bytes()[8 - bytes..]);
    }

    #[inline(always)]
    fn packed(&mut self, code: u8, values: impl ExactSizeIterator<Item = u64>) {
        let count = values.len();
        self.scratch.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        self.scratch[count..count.next_multiple_of(8)].fill(0);
        pack_scratch(code, &self.scratch, count, self.out);
    }

    fn repeat(&mut self, value: i64, count: usize) {
        if (MIN_REPEAT..=MAX_SHORT_REPEAT).contains(&count) {
            let stored = self.sign.encode(value);
            let bytes = (stored | 1).ilog2() as usize / 8 + 1;
            self.out.push(((bytes - 1) << 3 | (count - MIN_REPEAT)) as u8);
            self.big_endian(stored, bytes);
        } else if count > MAX_SHORT_REPEAT {
            self.delta_header(0, count, value, 0);
        } else {
            self.direct(&[value; MIN_REPEAT][..count], self.packing.code(self.sign.encode(value)));
        }
    }

    #[inline(always)]
    fn direct(&mut self, values: &[i64], code: u8) {
        if !values.is_empty() {
            let sign = self.sign;
            self.header(DIRECT, code, values.len());
            self.packed(code, values.iter().map(|&value| sign.encode(value)));
        }
    }

    /// Readers insist on at least one patch, so a patch of nothing follows the values.
    #[inline(always)]
    fn above_base(&mut self, values: &[i64], base: i64, code: u8) {
        let bytes = ((base.unsigned_abs() | 1).ilog2() as usize + 1) / 8 + 1;
        self.header(PATCHED_BASE, code, values.len());
        self.out.extend([((bytes - 1) << 5) as u8, 1]);
        self.big_endian(base.unsigned_abs() | u64::from(base < 0) << (8 * bytes - 1), bytes);
        self.packed(code, values.iter().map(|value| value.wrapping_sub(base) as u64));
        self.out.push(0);
    }

    fn repeats_and_literals(&mut self, values: &[i64], code: u8) {
        let (mut literals, mut at) = (0, 0);
        while at < values.len() {
            let count = repeats_at_start(&values[at..]);
            if count >= MIN_REPEAT {
                self.direct(&values[literals..at], code);
                self.repeat(values[at], count);
                literals = at + count;
            }
            at += count;
        }
        self.direct(&values[literals..], code);
    }

    /// The first step gives a DELTA run its direction, so it cannot be zero.
    #[inline(always)]
    fn monotonic(&mut self, values: &[i64], code: u8) {
        let (level, rest) = values.split_at(repeats_at_start(values) - 1);
        self.repeat(values[0], level.len());
        self.delta_header(if rest.len() > 2 { code } else { 0 }, rest.len(), rest[0], rest[1] - rest[0]);
        self.packed(code, rest[1..].iter().zip(&rest[2..]).map(|(before, value)| value.abs_diff(*before)));
    }

    #[inline(always)]
    fn block(&mut self, values: &[i64]) {
        const HEADER_BITS: usize = 64;
        let (count, Survey { min, max, min_step, max_step, changes }) = (values.len(), Survey::of(values));
        if changes == 0 {
            return self.repeat(min, count);
        }
        // Steps and offsets must not overflow in any reader's arithmetic.
        let range = max
            .checked_sub(min)
            .filter(|_| count > MIN_REPEAT && min > i64::MIN && (min >= 0 || self.sign == Sign::Signed));
        if range.is_some() && min_step == max_step {
            return self.delta_header(0, count, values[0], min_step);
        }
        let direct = self.packing.code(if min < 0 && self.sign == Sign::Unsigned {
            u64::MAX
        } else {
            self.sign.encode(min).max(self.sign.encode(max))
        });
        // The code 0 means a fixed step, so steps take at least two bits.
        let steps = range
            .filter(|_| min_step >= 0 || max_step <= 0)
            .map(|_| self.packing.code(max_step.max(-min_step) as u64).max(1));
        let offsets = range.map(|range| self.packing.code(range as u64));
        let cost = |code: Option<u8>| code.map_or(usize::MAX, |code| count * width(code) + HEADER_BITS);
        let least = cost(steps).min(cost(offsets)).min(count * width(direct));
        match (steps, offsets) {
            _ if (changes + 1) * (width(direct) + 24) < least => self.repeats_and_literals(values, direct),
            (Some(code), _) if cost(steps) == least => self.monotonic(values, code),
            (_, Some(code)) if cost(offsets) == least => self.above_base(values, self.base_for(min, max, code), code),
            _ => self.direct(values, direct),
        }
    }

    /// The roundest base that fits, so that equal values in different blocks become equal bytes.
    fn base_for(&self, min: i64, max: i64, code: u8) -> i64 {
        let fits = |base: &i64| *base > i64::MIN && max.abs_diff(*base) >> width(code) == 0;
        let mut rounded = (1..width(code)).rev().map(|bits| min >> bits << bits);
        rounded.find(fits).filter(|_| self.packing == Packing::Aligned).unwrap_or(min)
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+movbe+popcnt"))]
fn pack_scratch(code: u8, values: &[u64], count: usize, out: &mut Vec<u8>) {
    pack(code, values, count, out);
}

/// Appends whole runs that hold exactly these values.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+movbe+popcnt"))]
pub fn encode_integers(values: &[i64], sign: Sign, packing: Packing, out: &mut Vec<u8>) {
    let mut encoder = Encoder { sign, packing, out, scratch: [0; MAX_RUN] };
    for block in values.chunks(MAX_RUN) {
        encoder.block(block);
    }
}

/// Appends runs that hold one signed value `count` times.
pub fn encode_repeats(value: i64, count: usize, out: &mut Vec<u8>) {
    let mut encoder = Encoder { sign: Sign::Signed, packing: Packing::Aligned, out, scratch: [0; MAX_RUN] };
    (0..count).step_by(MAX_RUN).for_each(|start| encoder.repeat(value, MAX_RUN.min(count - start)));
}
