//! Framing of one row group.
//!
//! ```text
//! ┌─────────────────┬────────────┬───────────────┬────────────────┬─────┬─────────────┐
//! │ sync (optional) │ record len │ plain key len │ stored key len │ key │ columns ... │
//! │ -1i32, [u8; 16] │ i32 BE     │ i32 BE        │ i32 BE         │     │             │
//! └─────────────────┴────────────┴───────────────┴────────────────┴─────┴─────────────┘
//! ```
//!
//! The record length counts the *plain* key and the *stored* columns. The key is vints: the number of rows, then for
//! each column its stored size, its plain size, and its cells' lengths after their own size. Among the lengths, a
//! negative `v` repeats the one before `!v` more times. The key and each column are compressed on their own.

use std::hint::select_unpredictable;

use hformat_core::{Bytes, Codec, Error, Result, serde::Cell};
use hformat_hadoop::{
    Cursor, Input,
    container::{Header, MAX_PLAIN_SIZE},
    stream, vint,
};

const LENGTHS_SIZE: usize = 12;

/// A row group as it is stored, without its sync marker.
pub(crate) struct StoredGroup {
    pub offset: u64,
    pub data: Bytes,
    plain_key_size: usize,
    stored_key_size: usize,
}

/// A row group whose key has been read.
pub(crate) struct Group {
    pub rows: usize,
    pub columns: Vec<StoredColumn>,
}

/// One column of a row group.
pub(crate) struct StoredColumn {
    pub stored: Bytes,
    pub plain_size: usize,
    lengths: Bytes,
}

/// The cells of one column, given out in order.
pub(crate) struct Cells {
    pub data: Bytes,
    lengths: Bytes,
    offset: u32,
    length: u32,
    repeats: usize,
}

fn inflate(codec: Codec, stored: &Bytes, size: usize) -> Result<Bytes> {
    if size > MAX_PLAIN_SIZE {
        return Err(Error::limit("the size of a row group's key or column", size, MAX_PLAIN_SIZE));
    }
    let mut plain = Vec::new();
    if codec != Codec::None {
        plain.reserve(size.min(stored.len().saturating_mul(32)) + 1);
        stream::decompress(codec, stored, &mut plain, size)?;
    }
    let plain = if codec == Codec::None { stored.clone() } else { plain.into() };
    if plain.len() != size {
        return Err(Error::corrupt(format!("a key or column holds {} bytes, not {size}", plain.len())));
    }
    Ok(plain)
}

impl StoredGroup {
    pub(crate) fn read(input: &mut Cursor, header: &Header) -> Result<Option<Self>> {
        while header.sync.skip(input).map_err(|error| error.at_byte(input.position()))? {}
        let offset = input.position();
        let read = |input: &mut Cursor| {
            let mut lengths = input.require(LENGTHS_SIZE)?;
            let (record_size, plain_key_size, stored_key_size) =
                (lengths.length()?, lengths.length()?, lengths.length()?);
            if stored_key_size == 0 {
                return Err(Error::corrupt("a row group has no key"));
            }
            let columns_size = record_size.checked_sub(plain_key_size);
            let columns_size = columns_size.ok_or_else(|| Error::corrupt("a key is longer than its row group"))?;
            let data = input.take(LENGTHS_SIZE + stored_key_size + columns_size)?;
            Ok(Self { offset, data, plain_key_size, stored_key_size })
        };
        (input.remaining() > 0).then(|| read(input).map_err(|error: Error| error.at_byte(offset))).transpose()
    }

    pub(crate) fn open(&self, codec: Codec, width: usize) -> Result<Group> {
        let open = || {
            let mut rest = self.data.slice(LENGTHS_SIZE..);
            let key = inflate(codec, &rest.split_to(self.stored_key_size), self.plain_key_size)?;
            let (mut input, mut columns) = (&key[..], Vec::new());
            let rows = input.vint_length()?;
            for _ in 0..width {
                let (stored_size, plain_size, size) =
                    (input.vint_length()?, input.vint_length()?, input.vint_length()?);
                let lengths = key.slice_ref(input.require(size)?);
                input.advance(size);
                (&rest[..]).require(stored_size)?;
                columns.push(StoredColumn { stored: rest.split_to(stored_size), plain_size, lengths });
            }
            if !input.is_empty() || !rest.is_empty() {
                return Err(Error::corrupt("a row group's key does not match its columns"));
            }
            // Every column must agree with the number of rows, so that a damaged one is not believed.
            let shortest = columns.iter().min_by_key(|column| column.lengths.len());
            shortest.map_or(Ok(()), |column| column.cells(Bytes::new()).check_count(rows))?;
            Ok(Group { rows, columns })
        };
        open().map_err(|error| error.at_byte(self.offset))
    }
}

impl StoredColumn {
    fn cells(&self, data: Bytes) -> Cells {
        Cells { data, lengths: self.lengths.clone(), offset: 0, length: 0, repeats: 0 }
    }

    pub(crate) fn inflate(&self, codec: Codec) -> Result<Cells> {
        Ok(self.cells(inflate(codec, &self.stored, self.plain_size)?))
    }

    /// The lengths of its first cells, each once for a run of equal ones.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = i64> {
        let mut lengths = &self.lengths[..];
        std::iter::from_fn(move || vint::take(&mut lengths)).filter(|&length| length >= 0)
    }
}

fn mismatch() -> Error {
    Error::corrupt("a column's cell lengths do not match its rows and its size")
}

impl Cells {
    fn check_count(&self, rows: usize) -> Result<()> {
        let mut lengths = &self.lengths[..];
        let runs = std::iter::from_fn(|| vint::take(&mut lengths)).map(|it| if it < 0 { !it as usize } else { 1 });
        if runs.fold(0, usize::saturating_add) == rows { Ok(()) } else { Err(mismatch()) }
    }

    /// Replaces `spans` with those of the next `count` cells.
    pub(crate) fn next(&mut self, count: usize, spans: &mut Vec<Cell>) -> Result<()> {
        const STEP: usize = 4;
        let (mut lengths, mut offset, mut length) = (&self.lengths[..], u64::from(self.offset), u64::from(self.length));
        let (mut repeats, mut filled) = (self.repeats, 0);
        spans.resize(count + STEP, 0..0);
        while filled < count {
            if repeats == 0 {
                let token = vint::take(&mut lengths).ok_or_else(mismatch)?;
                length = select_unpredictable(token >= 0, (token as u64).min(u32::MAX.into()), length);
                repeats = select_unpredictable(token >= 0, 1, !token as usize);
            }
            // Most runs are short, so writing a few cells too many saves a branch on their length.
            let (run, mut start) = (repeats.min(count - filled), offset as u32);
            for some in spans[filled..][..run.next_multiple_of(STEP)].as_chunks_mut::<STEP>().0 {
                for span in some {
                    *span = start..start.wrapping_add(length as u32);
                    start = span.end;
                }
            }
            (offset, repeats, filled) = (offset + length * run as u64, repeats - run, filled + run);
        }
        spans.truncate(count);
        if offset > self.data.len() as u64 {
            return Err(mismatch());
        }
        (self.offset, self.length, self.repeats) = (offset as u32, length as u32, repeats);
        self.lengths = self.lengths.slice_ref(lengths);
        Ok(())
    }

    /// Checks that no cell is left.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.repeats == 0 && self.offset as usize == self.data.len() { self.check_count(0) } else { Err(mismatch()) }
    }
}

/// Appends the lengths of the cells between `bounds`.
pub(crate) fn write_lengths(out: &mut Vec<u8>, bounds: &[usize]) {
    let mut lengths = bounds.windows(2).map(|pair| pair[1] - pair[0]).peekable();
    while let Some(length) = lengths.next() {
        vint::write(out, length as i64);
        let repeats = std::iter::from_fn(|| lengths.next_if_eq(&length)).count();
        if repeats > 0 {
            vint::write(out, !(repeats as i64));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_runs_that_may_span_batches() {
        let mut lengths = Vec::new();
        write_lengths(&mut lengths, &[0, 1, 2, 3, 4, 6]);
        assert_eq!(lengths, [0x01, 0xFC, 0x02]);
        let column = StoredColumn { stored: b"abcdef"[..].into(), plain_size: 6, lengths: lengths.into() };
        let (mut cells, mut spans) = (column.inflate(Codec::None).unwrap(), Vec::new());
        cells.next(2, &mut spans).unwrap();
        assert!(cells.finish().is_err());
        cells.next(3, &mut spans).unwrap();
        assert_eq!(spans, [2..3, 3..4, 4..6]);
        assert!(cells.finish().is_ok() && cells.next(1, &mut spans).is_err());
    }
}
