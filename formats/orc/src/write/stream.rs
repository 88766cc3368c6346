//! Encodes and compresses part of a stream, noting where each row group starts.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use hformat_core::Result;

use crate::{
    compression::Framing,
    layout::Position,
    rle::{Packing, Sign, encode_bytes, encode_integers},
};

/// Which of a column's values belong to each row group.
pub type Groups = [Range<usize>];

/// Consecutive ranges of these lengths.
pub fn consecutive(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end)).collect()
}

/// Stored bytes that can follow any others of their stream.
#[derive(Default)]
pub struct Piece {
    pub stored: Vec<u8>,
    pub starts: Vec<Position>,
}

impl Piece {
    /// What `encode` appends for each row group in turn.
    pub fn new(framing: &Framing, groups: &Groups, mut encode: impl FnMut(Range<usize>, &mut Vec<u8>)) -> Result<Self> {
        let (mut plain, mut offsets) = (Vec::new(), Vec::new());
        for group in groups {
            offsets.push(plain.len());
            encode(group.clone(), &mut plain);
            if offsets.len() == 1 {
                plain.reserve(plain.len() * groups.len().min(16));
            }
        }
        Self::from_plain(framing, plain, offsets)
    }

    pub fn from_plain(framing: &Framing, plain: Vec<u8>, offsets: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (length, chunk_size) = (plain.len(), framing.chunk_size(plain.len()));
        let (mut stored, chunks) = framing.compress(plain)?;
        stored.shrink_to_fit();
        let position = |offset: usize| match offset {
            _ if !framing.is_compressed() => Position { stored: offset as u64, ..Position::default() },
            _ if offset == length => Position { stored: stored.len() as u64, ..Position::default() },
            _ => Position {
                stored: chunks[offset / chunk_size],
                bytes: (offset % chunk_size) as u64,
                ..Position::default()
            },
        };
        Ok(Self { starts: offsets.into_iter().map(position).collect(), stored })
    }

    pub fn integers(framing: &Framing, groups: &Groups, values: &[i64], sign: Sign) -> Result<Self> {
        let packing = if framing.is_compressed() { Packing::before_codec(values) } else { Packing::Tight };
        Self::new(framing, groups, |group, out| encode_integers(&values[group], sign, packing, out))
    }

    pub fn bytes(framing: &Framing, groups: &Groups, values: &[u8]) -> Result<Self> {
        Self::new(framing, groups, |group, out| encode_bytes(&values[group], out))
    }
}

/// A whole stripe's bits. Until one is false, they are only counted.
#[derive(Default)]
pub struct Bits {
    bits: Option<BooleanBufferBuilder>,
    starts: Vec<usize>,
    len: usize,
}

impl Bits {
    /// Adds some row groups' bits, or with `None`, as many that are true.
    pub fn append(&mut self, bits: Option<&BooleanBuffer>, groups: &Groups) {
        let count = groups.last().map_or(0, |group| group.end);
        self.starts.extend(groups.iter().map(|group| self.len + group.start));
        if let Some(bits) = bits {
            let builder = self.bits.get_or_insert_with(|| BooleanBufferBuilder::new(0));
            builder.append_n(self.len - builder.len(), true);
            builder.append_buffer(bits);
        }
        self.len += count;
    }

    pub fn memory(&self) -> usize {
        self.bits.as_ref().map_or(0, |_| self.len / 8)
    }

    /// The stream, unless no bits were ever given. A run starts at the byte that holds each row group's first bit.
    pub fn finish(self, framing: &Framing) -> Result<Option<Piece>> {
        let Some(mut bits) = self.bits else { return Ok(None) };
        bits.append_n(self.len - bits.len(), true);
        let bytes: Vec<u8> = bits.as_slice().iter().map(|byte| byte.reverse_bits()).collect();
        let ends = self.starts[1..].iter().map(|start| start / 8).chain([bytes.len()]);
        let groups: Vec<_> = self.starts.iter().zip(ends).map(|(start, end)| start / 8..end).collect();
        let mut piece = Piece::bytes(framing, &groups, &bytes)?;
        piece.starts.iter_mut().zip(&self.starts).for_each(|(position, start)| position.bits = *start as u64 % 8);
        Ok(Some(piece))
    }
}
