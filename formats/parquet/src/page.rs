//! A page: a Thrift header, then a body that is compressed on its own.
//!
//! ```text
//! version 1:  compressed( [u32 size, repetition levels] [u32 size, definition levels] values )
//! version 2:  [repetition levels] [definition levels] compressed( values )
//! ```

use bytes::Bytes;
use hformat_core::{Error, Result};
use parquet::basic::Encoding;

use crate::{
    codec::{PageCodec, Plain},
    thrift,
};

/// The most bytes that a page may hold, compressed or not.
pub const MAX_PAGE_SIZE: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PageKind {
    Data,
    Dictionary,
    DataV2,
    /// Readers skip kinds that they do not know.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub kind: PageKind,
    /// The size of the header itself.
    size: usize,
    plain_size: usize,
    stored_size: usize,
    crc: Option<u32>,
    /// The number of levels, which counts NULLs and empty lists too.
    pub entries: usize,
    encoding: i64,
    /// Of repetition and definition levels: their encodings in version 1, and their sizes in version 2.
    levels: [usize; 2],
    values_are_plain: bool,
}

/// The parts of a page's body, decompressed.
pub struct Body {
    pub repetition: Bytes,
    pub definition: Bytes,
    pub values: Plain,
    pub encoding: Encoding,
}

pub fn cut_off() -> Error {
    Error::corrupt("a page ends before its values do")
}

/// Takes a run of bytes that has its size in front.
pub fn split_sized(data: &mut Bytes) -> Result<Bytes> {
    let size = u32::from_le_bytes(*data.first_chunk().ok_or_else(cut_off)?) as usize;
    if size > data.len() - 4 {
        return Err(cut_off());
    }
    Ok(data.split_to(4 + size).slice(4..))
}

impl Header {
    /// Parses the header at the start of `data`, which must hold the body too.
    pub fn parse(data: &[u8]) -> Result<Self> {
        let (mut header, mut reader) = (Self::default(), thrift::Reader::new(data));
        let parsed = reader.fields(|reader, id, kind| {
            match id {
                1 => {
                    let kinds = [PageKind::Data, PageKind::Other, PageKind::Dictionary, PageKind::DataV2];
                    header.kind = kinds.get(reader.size()?).copied().unwrap_or_default();
                }
                2 => header.plain_size = reader.size()?,
                3 => header.stored_size = reader.size()?,
                4 => header.crc = Some(reader.integer()? as u32),
                5 | 7 | 8 => reader.fields(|reader, inner, kind| header.parse_detail(reader, (id, inner), kind))?,
                _ => reader.skip(kind)?,
            }
            Ok(())
        });
        parsed.map_err(|error| error.within("a page header"))?;
        header.size = data.len() - reader.rest.len();
        if header.stored_size > reader.rest.len() || header.entries > i32::MAX as usize {
            return Err(Error::corrupt("a page is larger than its column chunk"));
        }
        if header.plain_size > MAX_PAGE_SIZE {
            return Err(Error::limit("a page's size", header.plain_size, MAX_PAGE_SIZE));
        }
        Ok(header)
    }

    fn parse_detail(&mut self, reader: &mut thrift::Reader<'_>, ids: (i64, i64), kind: u8) -> Result<()> {
        match ids {
            (_, 1) => self.entries = reader.size()?,
            (5 | 7, 2) | (8, 4) => self.encoding = reader.integer()?,
            (5, 3) | (8, 5) => self.levels[1] = reader.size()?,
            (5, 4) | (8, 6) => self.levels[0] = reader.size()?,
            (8, 7) => self.values_are_plain = !thrift::Reader::flag(kind),
            _ => reader.skip(kind)?,
        }
        Ok(())
    }

    /// The size of the header and the stored body.
    pub fn page_size(&self) -> usize {
        self.size + self.stored_size
    }

    /// Checks and decompresses the `page` that starts with this header. `has_levels` is for repetition and definition.
    pub fn body(&self, page: &Bytes, codec: PageCodec, has_levels: [bool; 2]) -> Result<Body> {
        let mut stored = page.slice(self.size..self.page_size());
        if self.crc.is_some_and(|crc| crc != crc32fast::hash(&stored)) {
            return Err(Error::corrupt("a page does not match its checksum"));
        }
        let mut levels = [Bytes::new(), Bytes::new()];
        let mut values;
        if self.kind == PageKind::DataV2 {
            let size = self.levels[0].saturating_add(self.levels[1]);
            if size > stored.len().min(self.plain_size) {
                return Err(cut_off());
            }
            levels = self.levels.map(|size| stored.split_to(size));
            values = if self.values_are_plain { stored.into() } else { codec.open(stored, self.plain_size - size)? };
        } else {
            values = codec.open(stored, self.plain_size)?;
            for at in (0..2).filter(|&at| has_levels[at]) {
                if self.levels[at] != Encoding::RLE as usize {
                    return Err(unsupported_encoding("BIT_PACKED levels"));
                }
                let size = values.prepare(4)?.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
                levels[at] = split_sized(values.prepare(4 + size)?)?;
            }
        }
        let known = Encoding::VARIANTS.iter().find(|&&known| known as i64 == self.encoding);
        let encoding = *known.ok_or_else(|| unsupported_encoding(format!("encoding number {}", self.encoding)))?;
        let [repetition, definition] = levels;
        Ok(Body { repetition, definition, values, encoding })
    }
}

pub fn unsupported_encoding(name: impl std::fmt::Display) -> Error {
    Error::unsupported(
        format!("a page uses {name}, which hformat cannot decode here"),
        "rewrite the file with the tool that made it, using its default encodings",
    )
}

/// A finished dictionary page or version 1 data page.
pub struct StoredPage {
    pub bytes: Vec<u8>,
    /// Its size, with the header, were it not compressed.
    pub plain_size: usize,
}

impl StoredPage {
    /// `body` ends with this many PLAIN `integers` of 64 bits.
    pub fn new(
        kind: PageKind,
        entries: usize,
        encoding: Encoding,
        body: &[u8],
        integers: usize,
        codec: PageCodec,
    ) -> Result<Self> {
        if body.len() > MAX_PAGE_SIZE {
            return Err(Error::limit("a page's size", body.len(), MAX_PAGE_SIZE));
        }
        let mut stored = Vec::new();
        codec.compress(body, integers, &mut stored)?;
        let (mut bytes, rle) = (Vec::with_capacity(stored.len() + 48), Encoding::RLE as i32);
        let detail = [entries as i32, encoding as i32, rle, rle];
        let (code, step, detail) =
            if kind == PageKind::Dictionary { (2, 3, &detail[..2]) } else { (0, 1, &detail[..]) };
        thrift::write_integers(
            &mut bytes,
            &[code, body.len() as i32, stored.len() as i32, crc32fast::hash(&stored) as i32],
        );
        thrift::write_last_struct(&mut bytes, step, detail);
        let plain_size = bytes.len() + body.len();
        bytes.extend_from_slice(&stored);
        Ok(Self { bytes, plain_size })
    }
}
