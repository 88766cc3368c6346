//! The RLE and bit-packing hybrid. A run starts with a varint: `count << 1` before one value in whole bytes, or
//! `groups << 1 | 1` before that many bit-packed groups of eight.

use bytes::{Buf, Bytes};
use hformat_core::{Error, Result};

use super::{Lane, bits::unpack, pack, read_varint, write_varint};
use crate::page::cut_off;

pub struct Decoder {
    rest: Bytes,
    width: usize,
    /// How many values the current run has left.
    left: usize,
    run: Run,
}

enum Run {
    Repeated(u64),
    /// `rest` starts at the current group, of which `skip` values are taken. `size` bytes of it are this run's.
    Packed {
        skip: usize,
        size: usize,
    },
}

impl Decoder {
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        if width > 32 {
            return Err(Error::corrupt(format!("dictionary keys are {width} bits wide")));
        }
        Ok(Self { rest: data, width, left: 0, run: Run::Repeated(0) })
    }

    /// Plain booleans, which are one packed run without its header.
    pub fn bits(data: Bytes) -> Self {
        Self { width: 1, left: data.len() * 8, run: Run::Packed { skip: 0, size: data.len() }, rest: data }
    }

    fn next_run(&mut self) -> Result<()> {
        let mut data = &self.rest[if let Run::Packed { size, .. } = self.run { size } else { 0 }..];
        let header = read_varint(&mut data).map_err(|_| cut_off())?;
        let count = (header >> 1).min(u32::MAX.into()) as usize;
        if header & 1 == 0 {
            let bytes = data.split_off(..self.width.div_ceil(8)).ok_or_else(cut_off)?;
            self.run = Run::Repeated(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
            self.left = count;
        } else {
            // Some writers leave out the padding of the last group.
            let size = data.len().min(count * self.width);
            self.run = Run::Packed { skip: 0, size };
            self.left = (size * 8).checked_div(self.width).unwrap_or(count * 8);
        }
        self.rest.advance(self.rest.len() - data.len());
        Ok(())
    }

    /// Passes over the next `count` values if they are one run of `value`.
    pub fn skip_run_of(&mut self, value: u64, count: usize) -> Result<bool> {
        if self.left == 0 {
            self.next_run()?;
        }
        let found = self.left >= count && matches!(self.run, Run::Repeated(repeated) if repeated == value);
        self.left -= if found { count } else { 0 };
        Ok(found)
    }

    /// Appends the next `count` values.
    pub fn read<T: Lane>(&mut self, mut count: usize, out: &mut Vec<T>) -> Result<()> {
        while count > 0 {
            if self.left == 0 {
                self.next_run()?;
            }
            let (start, taken) = (out.len(), count.min(self.left));
            match &mut self.run {
                Run::Repeated(value) => out.resize(start + taken, T::truncate(*value)),
                Run::Packed { skip, size } => {
                    let end = *skip + taken;
                    out.resize(start + end.next_multiple_of(8), T::default());
                    unpack(&self.rest, self.width, out[start..].as_chunks_mut().0);
                    if *skip > 0 {
                        out.copy_within(start + *skip..start + end, start);
                    }
                    out.truncate(start + taken);
                    self.rest.advance(end / 8 * self.width);
                    (*skip, *size) = (end % 8, *size - end / 8 * self.width);
                }
            }
            (count, self.left) = (count - taken, self.left - taken);
        }
        Ok(())
    }
}

fn write_packed<T: Lane>(values: &[T], width: usize, out: &mut Vec<u8>) {
    if !values.is_empty() {
        write_varint(out, (values.len().div_ceil(8) as u64) << 1 | 1);
        pack(values, width, out);
    }
}

/// How many values at the start of `values` equal `value`.
#[inline]
fn run_length<T: Lane>(values: &[T], value: T) -> usize {
    let whole = values.as_chunks::<16>().0.iter().take_while(|block| **block == [value; 16]).count() * 16;
    whole + values[whole..].iter().take_while(|&&it| it == value).count()
}

/// Appends values that fit `width` bits.
pub fn encode<T: Lane>(values: &[T], width: usize, out: &mut Vec<u8>) {
    // A shorter run saves less than its own header and the next packed run's.
    let shortest_run = (40 / width.max(1)).max(8);
    let (mut packed_from, mut at) = (0, 0);
    // A packed run holds whole groups, so a repeated run can start only after one.
    while let Some(group) = values[at..].first_chunk::<8>() {
        let run = if *group == [group[0]; 8] { run_length(&values[at..], group[0]) } else { 0 };
        if run < shortest_run {
            at += 8;
            continue;
        }
        write_packed(&values[packed_from..at], width, out);
        write_varint(out, (run as u64) << 1);
        out.extend_from_slice(&group[0].into().to_le_bytes()[..width.div_ceil(8)]);
        at += run;
        packed_from = at;
    }
    write_packed(&values[packed_from..], width, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_specifications_example_is_packed_as_it_shows() {
        let mut out = Vec::new();
        encode(&[0_u32, 1, 2, 3, 4, 5, 6, 7], 3, &mut out);
        assert_eq!(out, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    #[test]
    fn runs_come_back_in_steps_of_any_size() {
        let values: Vec<u32> = (0..500).map(|at| if at % 150 < 61 { 299 } else { at * 7 % 300 }).collect();
        let mut stored = Vec::new();
        encode(&values, 9, &mut stored);
        assert!(stored.len() < 400);
        for step in [1, 5, 8, 13, 500] {
            let (mut decoder, mut out) = (Decoder::new(stored.clone().into(), 9).unwrap(), Vec::<u32>::new());
            values.chunks(step).for_each(|chunk| decoder.read(chunk.len(), &mut out).unwrap());
            assert_eq!(out, values, "step {step}");
            assert!(decoder.read(8, &mut out).is_err());
        }
    }
}
