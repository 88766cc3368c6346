//! Gathers pages into row groups, and writes them and the footer.

use std::{io::Write, sync::Arc};

use hformat_core::{Chunk, FileWriter, Result, Sink};
use parquet::{
    basic::{Encoding, PageType},
    bloom_filter::Sbbf,
    file::{
        metadata::{
            ColumnChunkMetaData, FileMetaData, OffsetIndexBuilder, PageEncodingStats, ParquetMetaDataBuilder,
            ParquetMetaDataWriter, RowGroupMetaData,
        },
        page_index::{column_index::ColumnIndexMetaData, offset_index::OffsetIndexMetaData},
        writer::TrackedWrite,
    },
};
use rayon::prelude::*;

use super::{
    Encoder, Pages, bloom,
    column::{Column, DataPage, OpenChunk},
};
use crate::{MAGIC, from_library, page::StoredPage};

/// Rows that compress to nearly nothing still end a row group here, so that readers can share the file out.
const MAX_ROWS: usize = 1 << 24;

/// A column chunk that is written, but for what goes after its row group.
struct Written {
    metadata: ColumnChunkMetaData,
    column_index: ColumnIndexMetaData,
    offset_index: OffsetIndexMetaData,
    bloom: Option<Sbbf>,
}

pub struct Writer {
    sink: TrackedWrite<Sink>,
    encoder: Arc<Encoder>,
    /// The footer, but for its row count.
    file: FileMetaData,
    row_group_size: usize,
    chunks: Vec<OpenChunk>,
    rows: usize,
    row_groups: Vec<RowGroupMetaData>,
    column_indexes: Vec<Vec<ColumnIndexMetaData>>,
    offset_indexes: Vec<Vec<OffsetIndexMetaData>>,
}

/// How many pages have each type and encoding. Readers use it to tell whether the dictionary has every value.
fn encoding_counts(pages: impl Iterator<Item = (PageType, Encoding)>) -> Vec<PageEncodingStats> {
    let mut counts: Vec<PageEncodingStats> = Vec::new();
    for (page_type, encoding) in pages {
        match counts.iter_mut().find(|known| (known.page_type, known.encoding) == (page_type, encoding)) {
            Some(known) => known.count += 1,
            None => counts.push(PageEncodingStats { page_type, encoding, count: 1 }),
        }
    }
    counts
}

impl Writer {
    pub fn start(sink: Sink, encoder: Arc<Encoder>, file: FileMetaData, row_group_size: usize) -> Result<Self> {
        let (mut sink, chunks) =
            (TrackedWrite::new(sink), encoder.columns.iter().map(|_| OpenChunk::default()).collect());
        sink.write_all(MAGIC)?;
        let (row_groups, column_indexes, offset_indexes) = Default::default();
        Ok(Self { sink, encoder, file, row_group_size, chunks, rows: 0, row_groups, column_indexes, offset_indexes })
    }

    fn position(&self) -> i64 {
        self.sink.bytes_written() as i64
    }

    fn write_chunk(
        &mut self,
        column: &Column,
        dictionary: Option<StoredPage>,
        pages: &[DataPage],
        bloom: Option<Sbbf>,
    ) -> Result<Written> {
        let start = self.position();
        dictionary.iter().try_for_each(|page| self.sink.write_all(&page.bytes))?;
        let (data_start, mut offset_index) = (self.position(), OffsetIndexBuilder::new());
        for page in pages {
            offset_index.append_row_count(page.summary.rows as i64);
            offset_index.append_offset_and_size(self.position(), page.stored.bytes.len() as i32);
            self.sink.write_all(&page.stored.bytes)?;
        }
        let kinds = dictionary.iter().map(|_| (PageType::DICTIONARY_PAGE, column.dictionary_encodings().0));
        let counts = encoding_counts(kinds.chain(pages.iter().map(|page| (PageType::DATA_PAGE, page.encoding))));
        let stored = dictionary.iter().chain(pages.iter().map(|page| &page.stored));
        let metadata = ColumnChunkMetaData::builder(column.descriptor.clone())
            .set_compression_codec(column.codec.id)
            .set_encodings(counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts)
            .set_num_values(pages.iter().map(|page| page.summary.entries as i64).sum())
            .set_dictionary_page_offset(dictionary.is_some().then_some(start))
            .set_data_page_offset(data_start)
            .set_total_compressed_size(self.position() - start)
            .set_total_uncompressed_size(stored.map(|page| page.plain_size as i64).sum())
            .set_statistics(column.statistics(pages));
        let metadata = metadata.build().map_err(from_library)?;
        Ok(Written { metadata, column_index: column.column_index(pages)?, offset_index: offset_index.build(), bloom })
    }

    /// Writes the bloom filters of a row group that began at `start`, and keeps the rest for the footer.
    fn end_row_group(&mut self, start: i64, rows: usize, chunks: Vec<Written>) -> Result<()> {
        let (mut columns, mut column_indexes, mut offset_indexes) = (Vec::new(), Vec::new(), Vec::new());
        for Written { mut metadata, column_index, offset_index, bloom } in chunks {
            if let Some(bloom) = bloom {
                let offset = self.position();
                bloom.write(&mut self.sink).map_err(from_library)?;
                let builder = metadata.into_builder().set_bloom_filter_offset(Some(offset));
                metadata = builder
                    .set_bloom_filter_length(Some((self.position() - offset) as i32))
                    .build()
                    .map_err(from_library)?;
            }
            columns.push(metadata);
            column_indexes.push(column_index);
            offset_indexes.push(offset_index);
        }
        let group = RowGroupMetaData::builder(self.file.schema_descr_ptr())
            .set_num_rows(rows as i64)
            .set_file_offset(start)
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_column_metadata(columns);
        self.row_groups.push(group.build().map_err(from_library)?);
        self.column_indexes.push(column_indexes);
        self.offset_indexes.push(offset_indexes);
        Ok(())
    }

    fn flush_row_group(&mut self) -> Result<()> {
        let (encoder, start, rows) = (self.encoder.clone(), self.position(), std::mem::take(&mut self.rows));
        if rows == 0 {
            return Ok(());
        }
        let closed = self.chunks.par_iter_mut().zip(&encoder.columns).map(|(chunk, column)| {
            let mut chunk = std::mem::take(chunk);
            let dictionary = chunk.close_dictionary(column)?;
            Ok((dictionary, chunk.pages, column.bloom.map(|rate| bloom::filter(&chunk.hashes, rate))))
        });
        let closed = closed.collect::<Result<Vec<_>>>()?.into_iter().zip(&encoder.columns);
        let written =
            closed.map(|((dictionary, pages, bloom), column)| self.write_chunk(column, dictionary, &pages, bloom));
        let written = written.collect::<Result<_>>()?;
        self.end_row_group(start, rows, written)
    }
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let Pages { rows, drafts } = chunk.into_payload()?;
        let columns = self.chunks.par_iter_mut().zip(drafts).zip(&self.encoder.columns);
        columns.try_for_each(|((chunk, drafts), column)| {
            drafts.into_iter().try_for_each(|draft| chunk.push(draft, column))
        })?;
        self.rows += rows;
        if self.rows >= MAX_ROWS || self.chunks.iter().map(OpenChunk::size).sum::<usize>() >= self.row_group_size {
            self.flush_row_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush_row_group()?;
        let Self { mut sink, file, row_groups, column_indexes, offset_indexes, .. } = *self;
        let rows = row_groups.iter().map(RowGroupMetaData::num_rows).sum();
        let (created_by, pairs) = (file.created_by().map(str::to_owned), file.key_value_metadata().cloned());
        let file = FileMetaData::new(file.version(), rows, created_by, pairs, file.schema_descr_ptr(), None);
        let metadata = ParquetMetaDataBuilder::new(file)
            .set_row_groups(row_groups)
            .set_column_index(Some(column_indexes))
            .set_offset_index(Some(offset_indexes))
            .build();
        // The library drops its writer without reporting a failed flush, so the footer is made in memory. It counts
        // offsets from its own start, and the indexes' must count from the file's.
        let mut footer = Footer { skip: sink.bytes_written(), bytes: Vec::new() };
        let mut counted = TrackedWrite::new(&mut footer);
        let filler = vec![0; 1 << 20];
        while counted.bytes_written() < sink.bytes_written() {
            counted.write_all(&filler[..filler.len().min(sink.bytes_written() - counted.bytes_written())])?;
        }
        ParquetMetaDataWriter::new_with_tracked(counted, &metadata).finish().map_err(from_library)?;
        sink.write_all(&footer.bytes)?;
        Ok(sink.flush()?)
    }
}

/// Keeps what is written after the first `skip` bytes.
struct Footer {
    skip: usize,
    bytes: Vec<u8>,
}

impl Write for Footer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let skipped = self.skip.min(bytes.len());
        self.skip -= skipped;
        self.bytes.extend_from_slice(&bytes[skipped..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
