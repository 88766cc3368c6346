//! Gathers pages into row groups.

use std::sync::Arc;

use hformat_core::{Chunk, FileWriter, Result};
use parquet::{
    basic::{Encoding, PageType},
    bloom_filter::Sbbf,
    file::metadata::{ColumnChunkMetaData, PageEncodingStats},
};
use rayon::prelude::*;

use super::{
    Encoder, Pages, bloom,
    column::{Column, DataPage, OpenChunk},
    footer::{File, Group, Indexed},
};
use crate::{from_library, page::StoredPage, read::Location};

/// Rows that compress to nearly nothing still end a row group here, so that readers can share the file out.
const MAX_ROWS: usize = 1 << 24;

pub struct Writer {
    file: File,
    encoder: Arc<Encoder>,
    row_group_size: usize,
    chunks: Vec<OpenChunk>,
    rows: usize,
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
    pub fn new(file: File, encoder: Arc<Encoder>, row_group_size: usize) -> Self {
        let chunks = encoder.columns.iter().map(|_| OpenChunk::default()).collect();
        Self { file, encoder, row_group_size, chunks, rows: 0 }
    }

    fn write_chunk(
        &mut self,
        column: &Column,
        dictionary: Option<StoredPage>,
        pages: &[DataPage],
        bloom: Option<Sbbf>,
    ) -> Result<Indexed> {
        let start = self.file.position() as i64;
        dictionary.iter().try_for_each(|page| self.file.write(&page.bytes))?;
        let (data_start, mut locations, mut row) = (self.file.position() as i64, Vec::new(), 0);
        for page in pages {
            let offset = self.file.position();
            self.file.write(&page.stored.bytes)?;
            locations.push(Location { bytes: offset..self.file.position(), rows: row..row + page.summary.rows });
            row += page.summary.rows;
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
            .set_total_compressed_size(self.file.position() as i64 - start)
            .set_total_uncompressed_size(stored.map(|page| page.plain_size as i64).sum())
            .set_statistics(column.statistics(pages));
        let metadata = metadata.build().map_err(from_library)?;
        Ok(Indexed {
            metadata,
            column_index: column.column_index(pages).map(Into::into),
            locations: Some(locations),
            bloom,
        })
    }

    fn flush_row_group(&mut self) -> Result<()> {
        let (encoder, start, rows) = (self.encoder.clone(), self.file.position(), std::mem::take(&mut self.rows));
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
        let chunks = written.collect::<Result<_>>()?;
        self.file.end_group(start, Group { rows, chunks, sorting: None })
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
        Box::new(self.file).finish()
    }
}
