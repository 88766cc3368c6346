//! Gathers chunks into a stripe.

use hformat_core::{Bytes, HiveType, Result, dictionary::Dictionary};

use super::{
    EncodedRows, FileSink, Settings,
    column::{Body, ColumnChunk},
    stream::{Bits, Piece},
};
use crate::{
    layout::{PRESENT, Position, value_streams},
    map_each,
    proto::{
        self, BloomFilterIndex, ColumnEncoding, ColumnStatistics, EncodingKind, RowIndex, RowIndexEntry, StreamKind,
        StripeFooter, StripeInformation,
    },
    rle::Sign,
    statistics::Total,
};

/// Bits, dictionaries and indexes wait uncompressed for the end of the stripe, which comes early if they grow past this.
const MAX_HELD: usize = 96 << 20;
/// About what a dictionary entry and a row index entry take in memory.
const ENTRY_MEMORY: usize = 40;
const GROUP_MEMORY: usize = 256;

/// One stream of the stripe so far.
#[derive(Default)]
struct Pieces {
    stored: Vec<Vec<u8>>,
    length: u64,
    starts: Vec<Position>,
}

impl Pieces {
    fn push(&mut self, piece: Piece) {
        self.starts.extend(piece.starts.iter().map(|&start| Position { stored: self.length + start.stored, ..start }));
        self.length += piece.stored.len() as u64;
        self.stored.push(piece.stored);
    }

    fn of(piece: Piece) -> Self {
        let mut pieces = Self::default();
        pieces.push(piece);
        pieces
    }

    fn whole(stored: Vec<u8>) -> Self {
        Self::of(Piece { stored, starts: Vec::new() })
    }
}

#[derive(Default)]
struct ColumnBuilder {
    present: Bits,
    booleans: Bits,
    /// The first chunk decides whether the stripe has one.
    dictionary: Option<Dictionary>,
    streams: Vec<Pieces>,
    statistics: Vec<Bytes>,
    total: Total,
    bloom_filters: Vec<Bytes>,
}

struct FinishedColumn {
    encoding: ColumnEncoding,
    statistics: ColumnStatistics,
    index: Vec<(StreamKind, Pieces)>,
    data: Vec<(StreamKind, Pieces)>,
}

impl ColumnBuilder {
    fn append(&mut self, chunk: ColumnChunk, ty: &HiveType, settings: &Settings) -> Result<()> {
        self.present.append(chunk.present.as_ref(), &chunk.slots);
        let pieces = match (chunk.values.body, &mut self.dictionary) {
            (Body::Pieces(pieces), _) => pieces,
            (Body::Bits(bits), _) => {
                self.booleans.append(Some(&bits), &chunk.groups);
                Vec::new()
            }
            (Body::Keys(keys), None) => keys.expanded(&settings.framing, &chunk.groups)?,
            (Body::Keys(keys), Some(dictionary)) => {
                let renumbered = dictionary.absorb(&keys.dictionary);
                let keys: Vec<i64> = keys.keys.iter().map(|&key| renumbered[key as usize].into()).collect();
                vec![Piece::integers(&settings.framing, &chunk.groups, &keys, Sign::Unsigned)?]
            }
        };
        self.streams.resize_with(pieces.len(), Pieces::default);
        self.streams.iter_mut().zip(pieces).for_each(|(stream, piece)| stream.push(piece));
        for statistics in chunk.values.statistics {
            self.statistics.push(proto::encode(&statistics));
            self.total.add(statistics, ty);
        }
        self.bloom_filters.extend(chunk.values.bloom_filters);
        Ok(())
    }

    /// The bytes that are ready to be stored, and those that are not yet compressed.
    fn size(&self) -> (u64, usize) {
        let filters = self.bloom_filters.len() * self.bloom_filters.first().map_or(0, Bytes::len);
        let dictionary = self.dictionary.as_ref().map_or(0, |it| it.data().len() + it.len() * ENTRY_MEMORY);
        let held = self.present.memory() + self.booleans.memory() + dictionary + self.statistics.len() * GROUP_MEMORY;
        (self.streams.iter().map(|stream| stream.length).sum::<u64>() + filters as u64, held)
    }

    fn finish(mut self, ty: &HiveType, settings: &Settings) -> Result<FinishedColumn> {
        let framing = &settings.framing;
        self.streams.extend(self.booleans.finish(framing)?.map(Pieces::of));
        let present = self.present.finish(framing)?.map(|piece| (PRESENT, Pieces::of(piece)));
        let values = value_streams(ty, self.dictionary.is_some()).iter().copied().zip(self.streams);
        let streams: Vec<_> = present.into_iter().chain(values).collect();
        let entry = |(group, statistics): (usize, Bytes)| {
            let mut positions = Vec::new();
            streams.iter().for_each(|((_, coding), stream)| {
                stream.starts[group].put(&mut positions, *coding, framing.is_compressed())
            });
            proto::encode(&RowIndexEntry { positions, statistics: Some(statistics) })
        };
        let row_index = RowIndex { entry: self.statistics.into_iter().enumerate().map(entry).collect() };
        let mut index = vec![(StreamKind::RowIndex, Pieces::whole(framing.compress_message(&row_index)?))];
        let mut encoding = ColumnEncoding::default();
        if !self.bloom_filters.is_empty() {
            let kind =
                if settings.has_utf8_bloom_filters() { StreamKind::BloomFilterUtf8 } else { StreamKind::BloomFilter };
            index.push((
                kind,
                Pieces::whole(framing.compress_message(&BloomFilterIndex { bloom_filter: self.bloom_filters })?),
            ));
            encoding.bloom_encoding = Some(1);
        }
        let mut data: Vec<_> = streams.into_iter().map(|((kind, _), stream)| (kind, stream)).collect();
        if let Some(dictionary) = &self.dictionary {
            let lengths: Vec<i64> = dictionary.entries().map(|entry| entry.len() as i64).collect();
            let everything = 0..lengths.len();
            data.push((
                StreamKind::Length,
                Pieces::of(Piece::integers(framing, &[everything], &lengths, Sign::Unsigned)?),
            ));
            data.push((StreamKind::DictionaryData, Pieces::whole(framing.compress(dictionary.data().to_vec())?.0)));
            encoding.dictionary_size = Some(dictionary.len() as u32);
        }
        let kind = match ty {
            _ if self.dictionary.is_some() => EncodingKind::DictionaryV2,
            HiveType::Boolean
            | HiveType::TinyInt
            | HiveType::Float
            | HiveType::Double
            | HiveType::Struct(_)
            | HiveType::Union(_) => EncodingKind::Direct,
            _ => EncodingKind::DirectV2,
        };
        let statistics = ColumnStatistics {
            bytes_on_disk: Some(data.iter().map(|(_, stream)| stream.length).sum()),
            ..self.total.finish()
        };
        Ok(FinishedColumn { encoding: ColumnEncoding { kind: Some(kind.into()), ..encoding }, statistics, index, data })
    }
}

pub struct StripeBuilder {
    rows: usize,
    columns: Vec<ColumnBuilder>,
}

impl StripeBuilder {
    pub(super) fn for_chunk(chunk: &EncodedRows) -> Self {
        let column = |chunk: &ColumnChunk| {
            let repeats = matches!(&chunk.values.body, Body::Keys(keys) if !keys.keys.is_empty());
            ColumnBuilder { dictionary: repeats.then(Dictionary::default), ..ColumnBuilder::default() }
        };
        Self { rows: 0, columns: chunk.columns.iter().map(column).collect() }
    }

    /// Only a stripe's last row group may be short, and a dictionary cannot take values that were encoded directly.
    pub(super) fn accepts(&self, chunk: &EncodedRows, settings: &Settings) -> bool {
        let fits = |(column, chunk): (&ColumnBuilder, &ColumnChunk)| {
            column.dictionary.is_none() || matches!(chunk.values.body, Body::Keys(_))
        };
        self.rows.is_multiple_of(settings.stride) && self.columns.iter().zip(&chunk.columns).all(fits)
    }

    pub(super) fn append(&mut self, chunk: EncodedRows, settings: &Settings) -> Result<()> {
        self.rows += chunk.rows;
        let columns = self.columns.iter_mut().zip(chunk.columns).zip(settings.tree.nodes()).collect();
        map_each(columns, true, |((column, chunk), node)| column.append(chunk, &node.ty, settings)).map(drop)
    }

    pub fn is_full(&self, settings: &Settings) -> bool {
        let (stored, held) =
            self.columns.iter().map(ColumnBuilder::size).fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
        stored + held as u64 / 4 >= settings.stripe_size || held >= MAX_HELD
    }

    pub fn write(self, settings: &Settings, file: &mut FileSink) -> Result<()> {
        let builders = self.columns.into_iter().zip(settings.tree.nodes()).collect();
        let mut columns = map_each(builders, true, |(column, node)| column.finish(&node.ty, settings))?;
        let mut footer = StripeFooter {
            writer_timezone: settings.zone.as_ref().map(|zone| zone.name().to_owned()),
            ..Default::default()
        };
        let mut write_area = |area: fn(&mut FinishedColumn) -> &mut Vec<(StreamKind, Pieces)>| {
            let start = file.position();
            for (id, column) in (0..).zip(&mut columns) {
                for (kind, stream) in area(column).drain(..) {
                    footer.streams.push(proto::Stream {
                        kind: Some(kind.into()),
                        column: Some(id),
                        length: Some(stream.length),
                    });
                    stream.stored.into_iter().try_for_each(|stored| file.write(&stored))?;
                }
            }
            Ok::<_, hformat_core::Error>(Some(file.position() - start))
        };
        let (index_length, data_length) =
            (write_area(|column| &mut column.index)?, write_area(|column| &mut column.data)?);
        let statistics: Vec<_>;
        (footer.columns, statistics) = columns.into_iter().map(|column| (column.encoding, column.statistics)).unzip();
        let footer = settings.framing.compress_message(&footer)?;
        file.write(&footer)?;
        let (footer_length, number_of_rows) = (Some(footer.len() as u64), Some(self.rows as u64));
        file.end_stripe(
            StripeInformation { offset: None, index_length, data_length, footer_length, number_of_rows },
            statistics,
        );
        Ok(())
    }
}
