//! As much of Thrift's compact protocol as page headers and page indexes need: `parquet` keeps its own private.

use hformat_core::{Error, Result};

use crate::encoding::{read_varint, unzigzag, write_varint, zigzag};

pub const STOP: u8 = 0;
pub const TRUE: u8 = 1;
pub const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
pub const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
pub const STRUCT: u8 = 12;

const MAX_DEPTH: usize = 32;

fn malformed() -> Error {
    Error::corrupt("its Thrift encoding is malformed or cut off")
}

/// Reads values from the front of a slice. Each `kind` is the type code that came with the value.
pub struct Reader<'a> {
    pub rest: &'a [u8],
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { rest: data, depth: 0 }
    }

    fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        self.rest.split_off(..len as usize).ok_or_else(malformed)
    }

    pub fn integer(&mut self) -> Result<i64> {
        Ok(unzigzag(read_varint(&mut self.rest)?))
    }

    /// A size, count or offset.
    pub fn size(&mut self) -> Result<usize> {
        self.integer()?.try_into().map_err(|_| Error::corrupt("a size is negative"))
    }

    pub fn binary(&mut self) -> Result<&'a [u8]> {
        let len = read_varint(&mut self.rest)?;
        self.take(len)
    }

    /// A boolean field, whose value is its type code.
    pub fn flag(kind: u8) -> bool {
        kind == TRUE
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        let value = if self.depth > MAX_DEPTH { Err(malformed()) } else { read(self) };
        self.depth -= 1;
        value
    }

    /// Reads a struct. `field` gets each field's id and kind, and must read or skip its value.
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, i64, u8) -> Result<()>) -> Result<()> {
        self.nested(|reader| {
            let mut id = 0_i64;
            while let header @ 1.. = reader.take(1)?[0] {
                id = if header >> 4 == 0 { reader.integer()? } else { id.wrapping_add((header >> 4).into()) };
                field(reader, id, header & 15)?;
            }
            Ok(())
        })
    }

    /// Reads a list.
    pub fn list<T>(&mut self, mut element: impl FnMut(&mut Self, u8) -> Result<T>) -> Result<Vec<T>> {
        let header = self.take(1)?[0];
        let len = if header >> 4 == 15 { read_varint(&mut self.rest)? } else { (header >> 4).into() };
        // Every element takes a byte or more, though `element` may read none if the list is of another kind.
        if len > self.rest.len() as u64 {
            return Err(malformed());
        }
        self.nested(|reader| (0..len).map(|_| reader.element(header & 15, &mut element)).collect())
    }

    fn element<T>(&mut self, kind: u8, read: impl FnOnce(&mut Self, u8) -> Result<T>) -> Result<T> {
        let kind = match kind {
            TRUE | FALSE if self.take(1)?[0] == TRUE => TRUE,
            TRUE | FALSE => FALSE,
            other => other,
        };
        read(self, kind)
    }

    pub fn skip(&mut self, kind: u8) -> Result<()> {
        match kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.take(1).map(drop),
            I16 | I32 | I64 => self.integer().map(drop),
            DOUBLE => self.take(8).map(drop),
            BINARY => self.binary().map(drop),
            LIST | SET => self.list(Self::skip).map(drop),
            MAP => {
                let len = read_varint(&mut self.rest)?;
                let kinds = if len == 0 { 0 } else { self.take(1)?[0] };
                let entry = |reader: &mut Self| {
                    [kinds >> 4, kinds & 15].into_iter().try_for_each(|kind| reader.element(kind, Self::skip))
                };
                self.nested(|reader| (0..len).try_for_each(|_| entry(reader)))
            }
            STRUCT => self.fields(|reader, _, kind| reader.skip(kind)),
            _ => Err(malformed()),
        }
    }
}

/// Appends a struct's next field, which is a list of this `kind`.
pub fn write_list<T>(
    out: &mut Vec<u8>,
    kind: u8,
    items: impl ExactSizeIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    out.extend_from_slice(&[1 << 4 | LIST, (items.len().min(15) as u8) << 4 | kind]);
    if items.len() >= 15 {
        write_varint(out, items.len() as u64);
    }
    items.for_each(|item| write(out, item));
}

/// Appends a struct's next field, which is an i64.
pub fn write_long(out: &mut Vec<u8>, value: i64) {
    out.push(1 << 4 | I64);
    write_varint(out, zigzag(value));
}

/// Appends a struct's next fields, which are all i32.
pub fn write_integers(out: &mut Vec<u8>, values: &[i32]) {
    for &value in values {
        out.push(1 << 4 | I32);
        write_varint(out, zigzag(value.into()));
    }
}

/// Appends a struct's last field, a struct of i32 whose id is `step` more than the field before it, and ends both.
pub fn write_last_struct(out: &mut Vec<u8>, step: u8, values: &[i32]) {
    out.push(step << 4 | STRUCT);
    write_integers(out, values);
    out.extend_from_slice(&[STOP, STOP]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_cannot_be_longer_than_its_bytes() {
        let flags = |bytes: &[u8]| Reader::new(bytes).list(|_, kind| Ok(Reader::flag(kind)));
        assert_eq!(flags(&[2 << 4 | TRUE, TRUE, FALSE]).unwrap(), [true, false]);
        assert!(flags(&[15 << 4 | I32, 0xFF, 0xFF, 0x7F]).is_err());
    }
}
