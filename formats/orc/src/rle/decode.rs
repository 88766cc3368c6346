//! Decodes runs of integers, many runs at a time, into a buffer that stays in the first-level cache.

use hformat_core::{Error, Result};
use multiversion::multiversion;

use super::{
    DIRECT, MAX_RUN, MIN_REPEAT, PATCHED_BASE, SHORT_REPEAT, Sign,
    bitpack::{SLACK, WIDTHS, code_for, unpack},
    small, varint,
};
use crate::{layout::Position, read::Input};

/// Runs are decoded until there are this many values.
const BLOCK: usize = 1024;
/// A run's room: its values, and the rest of its last eight.
const RUN_ROOM: usize = MAX_RUN + 16;

type Run = [i64; RUN_ROOM];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

pub struct IntegerReader {
    input: Input,
    version: Version,
    sign: Sign,
    /// What is left of the last run.
    spare: Vec<i64>,
}

impl IntegerReader {
    pub fn new(input: Input, position: Position, version: Version, sign: Sign) -> Result<Self> {
        let mut reader = Self { input, version, sign, spare: Vec::new() };
        reader.read(position.values as usize, |_| ())?;
        Ok(reader)
    }

    /// Gives the next `count` values to `take`, a block at a time.
    #[inline(always)]
    pub fn read(&mut self, mut count: usize, mut take: impl FnMut(&[i64])) -> Result<()> {
        let from_spare = count.min(self.spare.len());
        take(&self.spare[..from_spare]);
        self.spare.drain(..from_spare);
        count -= from_spare;
        if count == 0 {
            return Ok(());
        }
        let mut block = [0; BLOCK + RUN_ROOM];
        while count > 0 {
            let filled = fill(&mut self.input, self.version, self.sign, &mut block, count.min(BLOCK))?;
            let (values, spare) = block[..filled].split_at(filled.min(count));
            take(values);
            self.spare.extend_from_slice(spare);
            count -= values.len();
        }
        Ok(())
    }

    pub fn mark(&self, marks: &mut Vec<u64>) {
        self.input.mark(marks);
        marks.push(self.spare.len() as u64);
    }
}

/// Decodes whole runs until there are `wanted` values, and no further: the stream may end there.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+movbe+popcnt"))]
fn fill(
    input: &mut Input,
    version: Version,
    sign: Sign,
    block: &mut [i64; BLOCK + RUN_ROOM],
    wanted: usize,
) -> Result<usize> {
    let mut filled = 0;
    while filled < wanted {
        if version == Version::V2 && input.at_hand().first().is_some_and(|&first| small::may_start(first)) {
            let (size, count) = small::decode(input.at_hand(), &mut block[filled..], wanted - filled);
            input.consume(size, |_| ())?;
            undo_zigzag(sign, &mut block[filled..], count);
            filled += count;
        }
        let Some(run) = block[filled..].first_chunk_mut().filter(|_| filled < wanted) else { break };
        filled += if version == Version::V2 { run_v2(input, sign, run)? } else { run_v1(input, sign, run)? };
    }
    Ok(filled)
}

/// It does the first `count` values, and the rest of their last eight.
#[inline(always)]
fn undo_zigzag(sign: Sign, values: &mut [i64], count: usize) {
    if sign == Sign::Signed {
        values[..count.next_multiple_of(8)].iter_mut().for_each(|value| *value = Sign::Signed.decode(*value as u64));
    }
}

#[inline(always)]
fn read_varint(input: &mut Input, sign: Sign) -> Result<i64> {
    match input.byte()? {
        small @ ..0x80 => Ok(sign.decode(small.into())),
        low => Ok(sign.decode(u64::from(low & 0x7F) | (varint::read(input)? as u64) << 7)),
    }
}

#[inline(always)]
fn fill_steps(out: &mut [i64], mut value: i64, step: i64) {
    for slot in out {
        *slot = value;
        value = value.wrapping_add(step);
    }
}

#[inline(always)]
fn run_v1(input: &mut Input, sign: Sign, run: &mut Run) -> Result<usize> {
    let control = input.byte()? as i8;
    let count = usize::from(control.unsigned_abs());
    if control >= 0 {
        let step = input.byte()? as i8;
        fill_steps(&mut run[..count + MIN_REPEAT], read_varint(input, sign)?, step.into());
        return Ok(count + MIN_REPEAT);
    }
    for slot in &mut run[..count] {
        *slot = read_varint(input, sign)?;
    }
    Ok(count)
}

#[inline(always)]
fn read_big_endian(input: &mut Input, bytes: usize) -> Result<u64> {
    Ok(input.take_padded(bytes, 8)?.first_chunk().map_or(0, |&word| u64::from_be_bytes(word)) >> (64 - 8 * bytes))
}

#[inline(always)]
fn read_packed(input: &mut Input, code: u8, count: usize, out: &mut [i64]) -> Result<()> {
    let bytes = (count * usize::from(WIDTHS[usize::from(code & 31)])).div_ceil(8);
    unpack(code, input.take_padded(bytes, SLACK)?, &mut out[..count.next_multiple_of(8)]);
    Ok(())
}

#[inline(always)]
fn run_v2(input: &mut Input, sign: Sign, run: &mut Run) -> Result<usize> {
    let first = input.byte()?;
    if first >> 6 == SHORT_REPEAT {
        run[..12].fill(sign.decode(read_big_endian(input, usize::from(first >> 3) + 1)?));
        return Ok(usize::from(first & 7) + MIN_REPEAT);
    }
    let (code, count) = (first >> 1 & 31, (usize::from(first & 1) << 8 | usize::from(input.byte()?)) + 1);
    let (mut patches, mut start, mut step) = (None, 0, 0);
    let unpacked = match first >> 6 {
        DIRECT => 0,
        PATCHED_BASE => {
            patches = Some(Patches::read(input)?);
            0
        }
        _ => {
            (start, step) = (read_varint(input, sign)?, read_varint(input, Sign::Signed)?);
            if code == 0 || count <= 2 {
                fill_steps(&mut run[..count.next_multiple_of(8)], start, step);
                return Ok(count);
            }
            2
        }
    };
    // One call serves every kind of run, so that the 32 kernels are inlined once.
    read_packed(input, code, count - unpacked, &mut run[unpacked..])?;
    if let Some(patches) = patches {
        patches.apply(input, WIDTHS[usize::from(code)], &mut run[..count])?;
        run[..count].iter_mut().for_each(|value| *value = value.wrapping_add(patches.base));
    } else if unpacked > 0 {
        let (mut value, direction) = (start.wrapping_add(step), step >> 63);
        (run[0], run[1]) = (start, value);
        for slot in &mut run[2..count] {
            value = value.wrapping_add((*slot ^ direction).wrapping_sub(direction));
            *slot = value;
        }
    } else {
        undo_zigzag(sign, run, count);
    }
    Ok(count)
}

/// The header of a PATCHED_BASE run, whose few large values have their high bits in a list after the others.
#[derive(Clone, Copy)]
struct Patches {
    base: i64,
    patch_width: u32,
    gap_width: u32,
    count: usize,
}

impl Patches {
    fn read(input: &mut Input) -> Result<Self> {
        let (third, fourth) = (input.byte()?, input.byte()?);
        let base_bytes = usize::from(third >> 5) + 1;
        let (stored, sign_bit) = (read_big_endian(input, base_bytes)?, 1 << (8 * base_bytes - 1));
        let magnitude = (stored & !sign_bit) as i64;
        Ok(Self {
            base: if stored & sign_bit == 0 { magnitude } else { -magnitude },
            patch_width: WIDTHS[usize::from(third & 31)].into(),
            gap_width: u32::from(fourth >> 5) + 1,
            count: usize::from(fourth & 31),
        })
    }

    #[inline(never)]
    fn apply(self, input: &mut Input, width: u8, values: &mut [i64]) -> Result<()> {
        if self.patch_width + self.gap_width > 64 {
            return Err(Error::corrupt("an integer run has patches of more than 64 bits"));
        }
        let (mut entries, mut at) = ([0; 32], 0);
        read_packed(input, code_for(self.patch_width + self.gap_width), self.count, &mut entries)?;
        for &entry in &entries[..self.count] {
            at += (entry as u64 >> self.patch_width) as usize;
            let value = values.get_mut(at).ok_or_else(|| Error::corrupt("an integer run has a patch past its end"))?;
            *value |= (entry & !(-1 << self.patch_width)).unbounded_shl(width.into());
        }
        Ok(())
    }
}
