//! Runs of bytes: a control byte of 0 to 127 repeats the next byte 3 to 130 times; -1 to -128 counts literals.
//! Booleans are such bytes, highest bit first.

use arrow_buffer::{BooleanBuffer, Buffer};
use hformat_core::{Error, Result};

use super::MIN_REPEAT;
use crate::{layout::Position, read::Input};

const MAX_REPEAT: usize = 127 + MIN_REPEAT;
const MAX_LITERALS: usize = 128;

pub struct ByteReader {
    input: Input,
    /// What is left of the last run.
    spare: Vec<u8>,
}

impl ByteReader {
    pub fn new(input: Input, position: Position) -> Result<Self> {
        let mut reader = Self { input, spare: Vec::new() };
        reader.read(position.values as usize, Vec::new())?;
        Ok(reader)
    }

    /// Adds the next `count` bytes to `out`.
    pub fn read(&mut self, count: usize, mut out: Vec<u8>) -> Result<Vec<u8>> {
        let end = out.len().saturating_add(count);
        out.append(&mut self.spare);
        while out.len() < end {
            match self.input.byte()? as i8 {
                control @ 0.. => out.resize(out.len() + control as usize + MIN_REPEAT, self.input.byte()?),
                control => self.input.append_to(&mut out, control.unsigned_abs().into())?,
            }
        }
        self.spare.extend(out.drain(end..));
        Ok(out)
    }

    pub fn mark(&self, marks: &mut Vec<u64>) {
        self.input.mark(marks);
        marks.push(self.spare.len() as u64);
    }
}

pub struct BitReader {
    bytes: ByteReader,
    /// The last byte read, in Arrow's bit order, and how many of its bits are used up: 0 if all.
    last: u8,
    used: usize,
}

impl BitReader {
    pub fn new(input: Input, position: Position) -> Result<Self> {
        if position.bits > 8 {
            return Err(Error::corrupt("the row index points past the end of a byte"));
        }
        let mut reader = Self { bytes: ByteReader::new(input, position)?, last: 0, used: 0 };
        reader.read(position.bits as usize)?;
        Ok(reader)
    }

    pub fn read(&mut self, count: usize) -> Result<BooleanBuffer> {
        let (offset, kept) = (self.used, usize::from(self.used > 0));
        let mut bytes = self.bytes.read((offset + count).div_ceil(8) - kept, vec![self.last; kept])?;
        bytes[kept..].iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        (self.last, self.used) = (bytes.last().copied().unwrap_or(0), (offset + count) % 8);
        Ok(BooleanBuffer::new(Buffer::from_vec(bytes), offset, count))
    }

    pub fn mark(&self, marks: &mut Vec<u64>) {
        self.bytes.mark(marks);
        marks.push(self.used as u64);
    }
}

pub fn encode_bytes(mut values: &[u8], out: &mut Vec<u8>) {
    while let Some(&first) = values.first() {
        let mut count = values.iter().take(MAX_REPEAT).take_while(|&&value| value == first).count();
        if count >= MIN_REPEAT {
            out.extend([(count - MIN_REPEAT) as u8, first]);
        } else {
            let repeat =
                values.windows(MIN_REPEAT).take(MAX_LITERALS).position(|run| (run[0] == run[1]) & (run[1] == run[2]));
            count = repeat.unwrap_or(values.len().min(MAX_LITERALS));
            out.push((count as u8).wrapping_neg());
            out.extend_from_slice(&values[..count]);
        }
        values = &values[count..];
    }
}
