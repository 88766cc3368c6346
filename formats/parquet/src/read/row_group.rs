//! Lets many threads read one row group, without decoding any page twice.
//!
//! The group's rows are cut into *pieces*, one a split. Each leaf's pieces are grouped into *lanes*: a new lane starts
//! wherever a piece and a page start together, and has its own cursor. Where pages straddle pieces, whoever holds a
//! lane decodes its pieces in order and leaves the earlier ones for their owners. A thread first takes the lanes that
//! are free, so threads on neighbouring pieces work on different columns.
//!
//! A filter's columns are decoded first, and the others only from a piece's first match to its last.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use arrow_array::{ArrayRef, RecordBatch};
use hformat_core::{Error, Result, Split, column, predicate::Predicate};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::{
    Scan,
    assemble::assemble,
    chunk::Chunk,
    cursor::{Cursor, Entries},
    leaf::Leaf,
};

/// A false size in the footer can make pieces small, but not this many.
const MAX_PIECES: usize = 1 << 20;
const MAX_ROWS: usize = 1 << 36;

struct Lane {
    cursor: Cursor,
    next_piece: usize,
    decoded: BTreeMap<usize, Result<Entries>>,
    failure: Option<Error>,
}

struct Column {
    chunk: Chunk,
    /// Each lane with its first piece.
    lanes: Vec<(usize, Mutex<Lane>)>,
}

/// What a filter leaves of a piece.
struct Survivors {
    rows: Range<usize>,
    /// The filter's columns in those rows, until the piece's owner takes them.
    tested: Mutex<Vec<ArrayRef>>,
}

/// The rows to decode of each piece.
type RowsOf<'a> = &'a dyn Fn(usize) -> Range<usize>;

pub struct RowGroup {
    scan: Arc<Scan>,
    rows: usize,
    pieces: Vec<Range<usize>>,
    /// One a piece.
    survivors: Vec<OnceLock<Result<Survivors>>>,
    /// The leaves of the filter's columns, then the others.
    columns: Vec<Column>,
    stored_bytes: u64,
}

/// About how many bytes a column chunk decodes to.
fn decoded_size(column: &ColumnChunkMetaData, leaf: &Leaf) -> usize {
    let slots = (column.num_values().max(0) as usize).saturating_mul(leaf.layout.width().unwrap_or(4));
    slots.max(column.uncompressed_size().max(0) as usize)
}

/// Cuts ranges into pieces of about `target` rows, where possible at the starts of `guide`'s pages.
fn cut(wanted: &[Range<usize>], target: usize, guide: Option<&Chunk>) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    for range in wanted {
        let mut start = range.start;
        while start < range.end {
            let (ideal, furthest) = (start + target, start + target + target / 2);
            let nearest_page = guide.and_then(|guide| {
                let after = guide.pages_up_to(ideal);
                let around = guide.pages.iter().take(after + 1).skip(after.saturating_sub(1));
                let starts = around
                    .filter_map(|page| page.first_row)
                    .filter(|row| (start + target / 4 + 1..=furthest).contains(row));
                starts.min_by_key(|row| row.abs_diff(ideal))
            });
            let end = nearest_page.unwrap_or(if furthest >= range.end { range.end } else { ideal }).min(range.end);
            pieces.push(start..end);
            start = end;
        }
    }
    pieces
}

impl RowGroup {
    /// Prepares to read the `wanted` ranges of a group's rows.
    pub fn open(scan: Arc<Scan>, group: &RowGroupMetaData, wanted: &[Range<usize>]) -> Result<Self> {
        let rows = group.num_rows() as usize;
        if rows > MAX_ROWS {
            return Err(Error::limit("the number of a row group's rows", rows, MAX_ROWS));
        }
        let open = |leaf: &Arc<Leaf>| {
            let chunk = Chunk::open(&*scan.file.source, group.column(leaf.index), leaf.clone(), rows, wanted);
            chunk.map_err(|error| error.in_column(&leaf.path))
        };
        let chunks = scan.leaves.iter().map(open).collect::<Result<Vec<_>>>()?;
        let size_of = |chunk: &Chunk| decoded_size(group.column(chunk.leaf.index), &chunk.leaf);
        let size = chunks.iter().map(size_of).fold(rows, usize::saturating_add);
        let target = (scan.split_size as f64 / size as f64 * rows as f64) as usize;
        let pieces = cut(
            wanted,
            target.clamp(rows.div_ceil(MAX_PIECES), rows),
            chunks.iter().max_by_key(|chunk| size_of(chunk)),
        );
        let with_lanes = |chunk: Chunk| {
            let starts = (0..pieces.len()).filter(|&piece| piece == 0 || chunk.page_at(pieces[piece].start).is_some());
            let lane =
                |next_piece| Lane { cursor: Cursor::default(), next_piece, decoded: BTreeMap::new(), failure: None };
            Column { lanes: starts.map(|piece| (piece, Mutex::new(lane(piece)))).collect(), chunk }
        };
        let columns = chunks.into_iter().map(with_lanes).collect();
        let stored_bytes = group.columns().iter().map(|it| it.compressed_size() as u64).fold(0, u64::saturating_add);
        let survivors = pieces.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { scan, rows, pieces, survivors, columns, stored_bytes })
    }

    pub fn into_splits(self) -> impl Iterator<Item = Split> {
        let (count, group) = (self.pieces.len(), Arc::new(self));
        (0..count).map(move |piece| {
            let group = group.clone();
            Split::new(group.stored_bytes / count as u64, move || Ok(group.read(piece)?.map(Ok).into_iter()))
        })
    }

    /// A column's entries in a piece, or `None` if another thread has its lane and this one is not to `wait`.
    fn entries(&self, column: &Column, piece: usize, rows_of: RowsOf<'_>, wait: bool) -> Option<Result<Entries>> {
        let lane = &column.lanes[column.lanes.partition_point(|(first, _)| *first <= piece) - 1].1;
        let lane =
            &mut *if wait { lane.lock().unwrap_or_else(PoisonError::into_inner) } else { lane.try_lock().ok()? };
        while lane.next_piece <= piece {
            let rows = rows_of(lane.next_piece);
            if !rows.is_empty() {
                let entries = match &lane.failure {
                    Some(error) => Err(error.clone()),
                    None => lane.cursor.read(&column.chunk, rows, self.rows),
                };
                lane.failure = entries.as_ref().err().cloned();
                lane.decoded.insert(lane.next_piece, entries.map_err(|error| error.in_column(&column.chunk.leaf.path)));
            }
            lane.next_piece += 1;
        }
        lane.decoded.remove(&piece)
    }

    /// Decodes some of the file's `top` columns, whose leaves are `columns`.
    fn arrays(&self, top: &[usize], columns: &[Column], piece: usize, rows_of: RowsOf<'_>) -> Result<Vec<ArrayRef>> {
        let free: Vec<_> = columns.iter().map(|column| self.entries(column, piece, rows_of, false)).collect();
        let leaves = columns.iter().zip(free).filter_map(|(column, entries)| {
            let entries = entries.or_else(|| self.entries(column, piece, rows_of, true))?;
            Some(entries.map(|entries| (&*column.chunk.leaf, entries)))
        });
        let mut leaves = leaves.collect::<Result<Vec<_>>>()?;
        leaves.reverse();
        let file = &self.scan.file;
        top.iter().map(|&column| assemble(&file.nodes[column], &mut leaves, &file.options)).collect()
    }

    fn filter(&self, predicate: &Predicate, piece: usize) -> Result<Survivors> {
        let (tested, rows) = (&self.scan.tested, &self.pieces[piece]);
        let leaves = &self.columns[..self.scan.tested_leaves];
        let arrays = self.arrays(tested, leaves, piece, &|piece| self.pieces[piece].clone())?;
        let span = predicate.matching_span(rows.len(), &|top| &arrays[tested.partition_point(|&it| it < top)]);
        let Range { start: first, end } = span.unwrap_or_default();
        Ok(Survivors {
            rows: rows.start + first..rows.start + end,
            tested: Mutex::new(arrays.iter().filter(|_| end > 0).map(|it| it.slice(first, end - first)).collect()),
        })
    }

    /// Whoever first needs to know filters a piece. The filter's lanes never wait for the others, so none deadlocks.
    fn survivors(&self, piece: usize) -> &Result<Survivors> {
        self.survivors[piece].get_or_init(|| match &self.scan.predicate {
            Some(predicate) => self.filter(predicate, piece),
            None => Ok(Survivors { rows: self.pieces[piece].clone(), tested: Mutex::default() }),
        })
    }

    fn read(&self, piece: usize) -> Result<Option<RecordBatch>> {
        let (scan, survivors) = (&self.scan, self.survivors(piece).as_ref().map_err(Error::clone)?);
        if survivors.rows.is_empty() {
            return Ok(None);
        }
        // An earlier piece's error is left for its owner.
        let rows_of = |piece| self.survivors(piece).as_ref().map_or(0..0, |it| it.rows.clone());
        let others = self.arrays(&scan.others, &self.columns[scan.tested_leaves..], piece, &rows_of)?;
        let tested = std::mem::take(&mut *survivors.tested.lock().unwrap_or_else(PoisonError::into_inner));
        let mut arrays: Vec<_> = scan.tested.iter().zip(tested).chain(scan.others.iter().zip(others)).collect();
        arrays.sort_by_key(|(column, _)| **column);
        column::batch(&scan.schema, arrays.into_iter().map(|(_, array)| array).collect(), survivors.rows.len())
            .map(Some)
    }
}
