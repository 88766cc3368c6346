//! Writes what surrounds the pages: bloom filters after each row group, then the page indexes and the footer.

use std::io::{BufWriter, Write};

use bytes::Bytes;
use hformat_core::{Chunk, FileWriter, Result, Sink};
use parquet::{
    bloom_filter::Sbbf,
    file::metadata::{
        ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData, SortingColumn,
    },
};

use crate::{MAGIC, from_library, read::Location, thrift};

/// What is known of a column chunk's pages.
pub struct Indexed {
    pub metadata: ColumnChunkMetaData,
    /// Already encoded.
    pub column_index: Option<Bytes>,
    pub locations: Option<Vec<Location>>,
    pub bloom: Option<Sbbf>,
}

pub struct Group {
    pub rows: usize,
    pub chunks: Vec<Indexed>,
    pub sorting: Option<Vec<SortingColumn>>,
}

/// A row group of another file, with each chunk's pages and where they were.
pub struct RawGroup(pub Group, pub Vec<(u64, Bytes)>);

/// A file being written. As a [`FileWriter`] it takes [`RawGroup`]s.
pub struct File {
    sink: BufWriter<Sink>,
    position: u64,
    /// The footer, but for its row groups.
    footer: FileMetaData,
    groups: Vec<(u64, Group)>,
}

fn offset_index(locations: &[Location]) -> Vec<u8> {
    let mut out = Vec::new();
    thrift::write_list(&mut out, thrift::STRUCT, locations.iter(), |out, page| {
        thrift::write_long(out, page.bytes.start as i64);
        thrift::write_integers(out, &[(page.bytes.end - page.bytes.start) as i32]);
        thrift::write_long(out, page.rows.start as i64);
        out.push(thrift::STOP);
    });
    out.push(thrift::STOP);
    out
}

impl File {
    pub fn start(sink: Sink, footer: FileMetaData) -> Result<Self> {
        let mut file = Self { sink: BufWriter::with_capacity(64 << 10, sink), position: 0, footer, groups: Vec::new() };
        file.write(MAGIC)?;
        Ok(file)
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        Ok(self.sink.write_all(bytes)?)
    }

    /// Writes an index, if there is one, and gives its offset and length as the footer has them.
    fn write_index(&mut self, index: Option<impl AsRef<[u8]>>) -> Result<(Option<i64>, Option<i32>)> {
        let start = self.position as i64;
        let write = |index: &[u8]| self.write(index).map(|()| (start, index.len() as i32));
        Ok(index.as_ref().map(AsRef::as_ref).map(write).transpose()?.unzip())
    }

    /// Ends a row group whose pages were written from `start` on.
    pub fn end_group(&mut self, start: u64, mut group: Group) -> Result<()> {
        for chunk in &mut group.chunks {
            let mut filter = Vec::new();
            let filter = chunk.bloom.take().map(|bloom| bloom.write(&mut filter).map(|()| filter));
            let (offset, length) = self.write_index(filter.transpose().map_err(from_library)?)?;
            let builder =
                chunk.metadata.clone().into_builder().set_bloom_filter_offset(offset).set_bloom_filter_length(length);
            chunk.metadata = builder.build().map_err(from_library)?;
        }
        self.groups.push((start, group));
        Ok(())
    }
}

impl FileWriter for File {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let (RawGroup(mut group, pages), start) = (chunk.into_payload()?, self.position);
        for (chunk, (origin, pages)) in group.chunks.iter_mut().zip(pages) {
            let moved = |offset: u64| offset - origin + self.position;
            for page in chunk.locations.iter_mut().flatten() {
                page.bytes = moved(page.bytes.start)..moved(page.bytes.end);
            }
            // Writers give 0 for a page that is absent.
            let moved = |offset: i64| (offset > 0).then(|| moved(offset as u64) as i64);
            let (dictionary, data) =
                (chunk.metadata.dictionary_page_offset().and_then(moved), moved(chunk.metadata.data_page_offset()));
            let builder = chunk
                .metadata
                .clone()
                .into_builder()
                .set_index_page_offset(None)
                .set_dictionary_page_offset(dictionary);
            chunk.metadata = builder.set_data_page_offset(data.unwrap_or(0)).build().map_err(from_library)?;
            self.write(&pages)?;
        }
        self.end_group(start, group)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let (groups, mut row_groups) = (std::mem::take(&mut self.groups), Vec::new());
        // Each kind of index lies together, so that a reader can fetch it at once.
        let chunks = || groups.iter().flat_map(|(_, group)| &group.chunks);
        let column_indexes =
            chunks().map(|chunk| self.write_index(chunk.column_index.as_ref())).collect::<Result<Vec<_>>>()?;
        let mut column_indexes = column_indexes.into_iter();
        for (start, Group { rows, chunks, sorting }) in groups {
            let mut columns = Vec::new();
            for (chunk, bounds) in chunks.into_iter().zip(&mut column_indexes) {
                let (offset, length) = self.write_index(chunk.locations.as_deref().map(offset_index))?;
                let builder =
                    chunk.metadata.into_builder().set_offset_index_offset(offset).set_offset_index_length(length);
                columns.push(
                    builder
                        .set_column_index_offset(bounds.0)
                        .set_column_index_length(bounds.1)
                        .build()
                        .map_err(from_library)?,
                );
            }
            let group = RowGroupMetaData::builder(self.footer.schema_descr_ptr())
                .set_num_rows(rows as i64)
                .set_file_offset(start as i64)
                .set_sorting_columns(sorting)
                .set_total_byte_size(
                    columns.iter().map(ColumnChunkMetaData::uncompressed_size).fold(0, i64::saturating_add),
                )
                .set_column_metadata(columns);
            row_groups.push(group.build().map_err(from_library)?);
        }
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(self.footer.clone(), row_groups))
            .finish()
            .map_err(from_library)?;
        self.write(&footer)?;
        Ok(self.sink.flush()?)
    }
}
