//! A stripe's footer and indexes, and the streams that a read needs.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use arrow_array::ArrayRef;
use hformat_core::{Bytes, Error, Result};

use super::{
    OrcFile,
    input::{Chunk, Input, Stream},
    tail::extent,
};
use crate::{
    compression::HEADER_SIZE,
    layout::{Coding, PRESENT, Position, value_streams},
    proto::{self, ColumnEncoding, EncodingKind, RowIndex, RowIndexEntry, StreamKind, StripeFooter},
};

/// The kinds of stream that hold values come first.
const DATA_KINDS: usize = StreamKind::Secondary as usize + 1;
const KINDS: usize = StreamKind::BloomFilterUtf8 as usize + 1;

/// A stripe whose footer has been read.
pub struct Stripe {
    /// Counted from 0.
    pub number: usize,
    pub rows: u64,
    pub extent: Range<u64>,
    pub footer: StripeFooter,
    /// The rows in each row group but the last.
    pub stride: u64,
    /// Where each column's streams lie, by kind.
    streams: Vec<[Option<Range<u64>>; KINDS]>,
}

impl Stripe {
    pub fn read(file: &OrcFile, number: usize) -> Result<Self> {
        let information = &file.tail.footer.stripes[number];
        let (extent, rows) = (extent(information), information.number_of_rows());
        let (footer_start, what) =
            (extent.end - information.footer_length(), format!("the footer of stripe {}", number + 1));
        let stored = file.source.read(footer_start..extent.end)?;
        let footer: StripeFooter =
            file.tail.framing.read_message(stored, &what).map_err(|it| it.at_byte(footer_start))?;
        let wrong = |cause: &str| Error::corrupt(cause).within(&what).at_byte(footer_start);
        if footer.columns.len() < file.tree.nodes().len() && rows > 0 {
            return Err(wrong("it lacks some columns"));
        }
        let (mut streams, mut at) = (vec![<[Option<_>; KINDS]>::default(); file.tree.nodes().len()], extent.start);
        for stream in &footer.streams {
            let end = at.checked_add(stream.length()).filter(|&end| end <= footer_start);
            let range = at..end.ok_or_else(|| wrong("its streams are longer than the stripe"))?;
            at = range.end;
            let column =
                streams.get_mut(stream.column() as usize).ok_or_else(|| wrong("it has a stream of no column"))?;
            if column.get_mut(stream.kind() as usize).is_some_and(|slot| slot.replace(range).is_some()) {
                return Err(wrong("it lists a stream twice"));
            }
        }
        let stride =
            Some(file.tail.footer.row_index_stride().into()).filter(|&stride| stride > 0).unwrap_or(rows.max(1));
        Ok(Self { number, rows, extent, footer, stride, streams })
    }

    pub fn group_count(&self) -> usize {
        self.rows.div_ceil(self.stride) as usize
    }

    /// The rows of these row groups, counted from the stripe's first.
    pub fn rows_of(&self, groups: Range<usize>) -> Range<u64> {
        let first_row = |group: usize| (group as u64).saturating_mul(self.stride).min(self.rows);
        first_row(groups.start)..first_row(groups.end)
    }

    pub fn stream(&self, id: usize, kind: StreamKind) -> Option<Range<u64>> {
        self.streams[id][kind as usize].clone()
    }

    pub fn stored_bytes(&self, id: usize) -> u64 {
        self.streams[id].iter().flatten().map(|range| range.end - range.start).sum()
    }

    pub fn encoding(&self, id: usize) -> Result<(EncodingKind, &ColumnEncoding)> {
        let unknown = || Error::corrupt(format!("stripe {} gives a column an unknown encoding", self.number + 1));
        let encoding = self.footer.columns.get(id).ok_or_else(unknown)?;
        Ok((encoding.kind().try_into().map_err(|_| unknown())?, encoding))
    }

    /// For each column, one undecoded message a row group from its index stream of this kind, or else none.
    ///
    /// RowIndex and BloomFilterIndex are alike: one repeated field.
    pub fn index(&self, file: &OrcFile, ids: &[usize], kind: StreamKind) -> Result<Vec<Vec<Bytes>>> {
        let ranges: Vec<_> = ids.iter().map(|&id| self.stream(id, kind).unwrap_or_default()).collect();
        let decode = |((stored, range), &id): ((Bytes, &Range<u64>), &usize)| {
            let index: Result<RowIndex> = file.tail.framing.read_message(stored, "the index");
            let entries = index.map_err(|error| error.at_byte(range.start).in_column(&file.tree[id].name))?.entry;
            Ok(if entries.len() == self.group_count() { entries } else { Vec::new() })
        };
        file.source.read_ranges(&ranges)?.into_iter().zip(&ranges).zip(ids).map(decode).collect()
    }

    /// The streams of a column that have positions.
    fn positioned_streams(&self, file: &OrcFile, id: usize) -> Result<Vec<(StreamKind, Coding)>> {
        let dictionary = matches!(self.encoding(id)?.0, EncodingKind::Dictionary | EncodingKind::DictionaryV2);
        let present = self.stream(id, StreamKind::Present).map(|_| PRESENT);
        Ok(present.into_iter().chain(value_streams(&file.tree[id].ty, dictionary).iter().copied()).collect())
    }

    /// Where row groups start in the streams of these columns, or `None` if the row index does not say.
    ///
    /// Only the positions within the `runs` and at their ends are filled in.
    pub fn positions(&self, file: &OrcFile, ids: &[usize], runs: &[Range<usize>]) -> Result<Option<Vec<Starts>>> {
        let column = |(&id, entries): (&usize, Vec<Bytes>)| {
            let (streams, mut starts) = (self.positioned_streams(file, id)?, Starts::default());
            if streams.is_empty() {
                return Ok(Some(starts));
            }
            if entries.is_empty() {
                return Ok(None);
            }
            streams.iter().for_each(|&(kind, _)| starts[kind as usize] = vec![Position::default(); entries.len()]);
            // The first entry says nothing new, and some writers left it empty.
            for group in runs.iter().flat_map(|run| run.start.max(1)..entries.len().min(run.end + 1)) {
                let entry: RowIndexEntry = proto::decode(entries[group].clone(), "the index")?;
                let mut numbers = entry.positions.into_iter();
                for &(kind, coding) in &streams {
                    let Some(position) = Position::take(&mut numbers, coding, file.tail.framing.is_compressed()) else {
                        return Ok(None);
                    };
                    starts[kind as usize][group] = position;
                }
                if numbers.next().is_some() {
                    return Ok(None);
                }
            }
            Ok(Some(starts))
        };
        ids.iter().zip(self.index(file, ids, StreamKind::RowIndex)?).map(column).collect()
    }
}

/// For each kind of stream of one column, the position of every row group; empty if it is read from its start.
pub type Starts = [Vec<Position>; DATA_KINDS];

#[derive(Default)]
pub struct ColumnData {
    streams: [Option<Arc<Stream>>; DATA_KINDS],
    starts: Starts,
    /// Decoded by the first split that needs it.
    pub dictionary: OnceLock<Result<ArrayRef>>,
}

/// The fetched streams of a stripe, which all its splits share.
pub struct StripeData {
    pub file: Arc<OrcFile>,
    pub stripe: Stripe,
    /// By id.
    pub columns: Vec<ColumnData>,
    /// Whether reading can start at any row group.
    pub seekable: bool,
}

/// The part of a stream that some row groups start in. Their last runs may go further, and are read when met.
fn span(starts: &[Position], groups: &Range<usize>, length: u64) -> Range<u64> {
    let end = starts.get(groups.end).map_or(length, |next| next.stored.saturating_add(HEADER_SIZE as u64).min(length));
    starts.get(groups.start).map_or(0, |first| first.stored.min(end))..end
}

impl StripeData {
    /// Reads the streams of the columns `ids` in one request, as far as the runs of row groups need them.
    pub fn fetch(
        file: Arc<OrcFile>,
        stripe: Stripe,
        ids: &[usize],
        starts: Option<Vec<Starts>>,
        runs: &[Range<usize>],
    ) -> Result<Self> {
        let mut columns: Vec<ColumnData> = file.tree.nodes().iter().map(|_| ColumnData::default()).collect();
        let seekable = starts.is_some();
        ids.iter().zip(starts.unwrap_or_default()).for_each(|(&id, starts)| columns[id].starts = starts);
        let (mut wanted, mut ranges) = (Vec::new(), Vec::new());
        for (&id, kind) in ids.iter().flat_map(|id| (0..DATA_KINDS).map(move |kind| (id, kind))) {
            let Some(extent) = stripe.streams[id][kind].clone() else { continue };
            let mut spans: Vec<_> =
                runs.iter().map(|run| span(&columns[id].starts[kind], run, extent.end - extent.start)).collect();
            spans.dedup_by(|later, earlier| {
                let touches = later.start <= earlier.end;
                earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
                touches
            });
            ranges.extend(spans.iter().map(|span| extent.start + span.start..extent.start + span.end));
            wanted.push((id, kind, extent, spans));
        }
        let mut fetched = file.source.read_ranges(&ranges)?.into_iter();
        for (id, kind, extent, spans) in wanted {
            let mut stream = Stream::new(file.source.clone(), file.tail.framing, extent);
            stream.fetched = spans.iter().map(|span| span.start).zip(&mut fetched).collect();
            columns[id].streams[kind] = Some(Arc::new(stream));
        }
        Ok(Self { file, stripe, columns, seekable })
    }

    /// Whether a stream holds anything. Writers may leave empty ones out.
    pub fn has(&self, id: usize, kind: StreamKind) -> bool {
        self.columns[id].streams[kind as usize].as_ref().is_some_and(|stream| stream.len() > 0)
    }

    /// A cursor at the start of a row group's run, and where the group starts within that run.
    pub fn open(&self, id: usize, kind: StreamKind, group: usize) -> Result<(Input, Position)> {
        let column = &self.columns[id];
        let empty = || Arc::new(Stream::new(self.file.source.clone(), self.file.tail.framing, 0..0));
        let position = column.starts[kind as usize].get(group).copied().unwrap_or_default();
        Ok((Input::new(column.streams[kind as usize].clone().unwrap_or_else(empty), position)?, position))
    }

    /// The chunks that a row group starts in. The splits on both sides hold them, and so share their decompression.
    pub fn chunks_at(&self, group: usize) -> Vec<Arc<Chunk>> {
        let streams = self.columns.iter().flat_map(|column| column.streams.iter().zip(&column.starts));
        streams.filter_map(|(stream, starts)| Some(stream.as_ref()?.chunk(starts.get(group)?.stored))).collect()
    }
}
