//! Finds the pages of a column chunk, by walking their headers or from its offset index.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use hformat_core::{Error, Result, Source};
use parquet::file::metadata::ColumnChunkMetaData;

use super::{leaf::Leaf, values::Dictionary};
use crate::{
    codec::PageCodec,
    page::{Header, PageKind},
    thrift,
};

pub struct Page {
    /// Its position in the file.
    pub offset: u64,
    /// Its header and body.
    pub bytes: Bytes,
    /// Unknown in a repeated column with no offset index, where a page may even start inside a row.
    pub first_row: Option<usize>,
}

pub struct Chunk {
    pub leaf: Arc<Leaf>,
    pub codec: PageCodec,
    /// The data pages that hold the wanted rows, in order.
    pub pages: Vec<Page>,
    dictionary_page: Option<Page>,
    dictionary: OnceLock<Result<Dictionary>>,
}

/// A data page as the offset index lists it.
pub struct Location {
    pub bytes: Range<u64>,
    pub rows: Range<usize>,
}

fn range_in(source: &dyn Source, start: i64, len: i64) -> Result<Range<u64>> {
    match (u64::try_from(start), u64::try_from(len)) {
        (Ok(start), Ok(len)) if start + len <= source.size() => Ok(start..start + len),
        _ => Err(Error::corrupt(format!("the footer points to {len} bytes at {start}, outside the file"))),
    }
}

/// Where a column chunk's pages are.
pub fn extent(source: &dyn Source, column: &ColumnChunkMetaData) -> Result<Range<u64>> {
    if let Some(other) = column.file_path() {
        return Err(Error::unsupported(
            format!("this file only describes `{other}`"),
            "read the data files themselves",
        ));
    }
    // Writers give 0 for a page that is absent.
    let starts = column.dictionary_page_offset().into_iter().chain([column.data_page_offset()]);
    range_in(source, starts.filter(|&start| start > 0).min().unwrap_or(0), column.compressed_size())
}

/// The bytes of an index, if the footer points to one.
pub fn index_bytes(source: &dyn Source, start: Option<i64>, len: Option<i32>) -> Result<Option<Bytes>> {
    start.zip(len).map(|(start, len)| source.read(range_in(source, start, len.into())?)).transpose()
}

/// A column chunk's offset index, if it has one.
pub fn locations(source: &dyn Source, column: &ColumnChunkMetaData, rows: usize) -> Result<Option<Vec<Location>>> {
    let Some(index) = index_bytes(source, column.offset_index_offset(), column.offset_index_length())? else {
        return Ok(None);
    };
    let location = |reader: &mut thrift::Reader<'_>, _| {
        let mut fields = [0; 3];
        reader.fields(|reader, id, kind| match id {
            1..=3 => reader.size().map(|value| fields[id as usize - 1] = value),
            _ => reader.skip(kind),
        })?;
        Ok(Location { bytes: fields[0] as u64..fields[0] as u64 + fields[1] as u64, rows: fields[2]..rows })
    };
    let mut pages = Vec::new();
    let list = |reader: &mut thrift::Reader<'_>, id, kind| match id {
        1 => reader.list(location).map(|list| pages = list),
        _ => reader.skip(kind),
    };
    thrift::Reader::new(&index).fields(list).map_err(|error| error.within("an offset index"))?;
    (1..pages.len()).for_each(|at| pages[at - 1].rows.end = pages[at].rows.start);
    let extent = extent(source, column)?;
    let is_sound =
        |page: &Location| !page.rows.is_empty() && extent.start <= page.bytes.start && page.bytes.end <= extent.end;
    // Some writers have let pages start inside rows. Such a chunk is read as if it had no index.
    Ok((pages.first().is_some_and(|first| first.rows.start == 0) && pages.iter().all(is_sound)).then_some(pages))
}

impl Chunk {
    /// Fetches the pages that hold the `wanted` ranges of a row group's `rows`.
    pub fn open(
        source: &dyn Source,
        column: &ColumnChunkMetaData,
        leaf: Arc<Leaf>,
        rows: usize,
        wanted: &[Range<usize>],
    ) -> Result<Self> {
        let (extent, codec) = (extent(source, column)?, PageCodec::of(column.compression_codec()));
        let mut chunk = Self { leaf, codec, pages: Vec::new(), dictionary_page: None, dictionary: OnceLock::new() };
        let needs_index = chunk.leaf.max_repetition > 0 || wanted.first() != Some(&(0..rows));
        let Some(mut locations) = needs_index.then(|| locations(source, column, rows)).transpose()?.flatten() else {
            chunk.walk(source.read(extent.clone())?, extent.start, column.num_values())?;
            return Ok(chunk);
        };
        let front = extent.start..locations[0].bytes.start;
        locations.retain(|page| {
            let next = wanted.partition_point(|range| range.end <= page.rows.start);
            wanted.get(next).is_some_and(|range| range.start < page.rows.end)
        });
        let ranges: Vec<_> = locations.iter().map(|page| page.bytes.clone()).chain([front]).collect();
        let mut fetched = source.read_ranges(&ranges)?;
        chunk.dictionary_page = fetched.pop().filter(|it| !it.is_empty()).map(|bytes| Page {
            offset: extent.start,
            bytes,
            first_row: None,
        });
        let page =
            |(at, bytes): (Location, Bytes)| Page { offset: at.bytes.start, bytes, first_row: Some(at.rows.start) };
        chunk.pages = locations.into_iter().zip(fetched).map(page).collect();
        Ok(chunk)
    }

    fn walk(&mut self, mut rest: Bytes, mut offset: u64, mut entries: i64) -> Result<()> {
        let mut first_row = Some(0);
        while entries > 0 {
            let header = Header::parse(&rest).map_err(|error| error.at_byte(offset))?;
            let page = Page { offset, bytes: rest.split_to(header.page_size()), first_row };
            offset += header.page_size() as u64;
            match header.kind {
                PageKind::Dictionary if self.dictionary_page.is_none() => self.dictionary_page = Some(page),
                PageKind::Dictionary => {
                    return Err(Error::corrupt("a column chunk has two dictionaries").at_byte(page.offset));
                }
                PageKind::Data | PageKind::DataV2 if header.entries > 0 => {
                    self.pages.push(page);
                    entries -= header.entries as i64;
                    first_row = first_row.filter(|_| self.leaf.max_repetition == 0).map(|row| row + header.entries);
                }
                _ => (),
            }
        }
        Ok(())
    }

    /// The dictionary, which the first thread to ask decodes.
    pub fn dictionary(&self) -> Result<Option<&Dictionary>> {
        let Some(page) = &self.dictionary_page else { return Ok(None) };
        let decode = || {
            let header = Header::parse(&page.bytes)?;
            if header.kind != PageKind::Dictionary {
                return Err(Error::corrupt("the offset index leaves out a page"));
            }
            Dictionary::decode(
                header.body(&page.bytes, self.codec, [false; 2])?.values.whole()?,
                self.leaf.layout,
                header.entries,
            )
        };
        self.dictionary.get_or_init(decode).as_ref().map(Some).map_err(|error| error.clone().at_byte(page.offset))
    }

    /// How many of the first pages are known to start at or before `row`.
    pub fn pages_up_to(&self, row: usize) -> usize {
        self.pages.partition_point(|page| page.first_row.is_some_and(|first| first <= row))
    }

    /// The page that is known to start at `row`.
    pub fn page_at(&self, row: usize) -> Option<usize> {
        self.pages_up_to(row).checked_sub(1).filter(|&page| self.pages[page].first_row == Some(row))
    }
}
