//! Divides stripes into splits of whole row groups, and decodes those.

use std::{iter, ops::Range, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch};
use hformat_core::{
    Error, ErrorKind, HiveType, ReadRequest, Result, Schema, Split, Splits, column, flattened,
    predicate::Predicate,
    salvage::{Unit, Units},
};

use super::{
    OrcFile, Stripe,
    column::ColumnReader,
    input::Chunk,
    skipping::{GroupIndex, Known, statistics_of, tested_ids},
    stripe::StripeData,
    tail::extent,
    values::Rows,
};
use crate::map_each;

/// Reads every stripe from its start, for files whose row index is wrong.
const IGNORE_INDEX: &str = "hformat.orc.ignore.index";
const MAX_BATCH_ROWS: u64 = 1 << 17;
/// A batch whose strings or lists are longer than this in one column is read again in smaller ones.
const MAX_SHARED_LENGTH: i32 = 64 << 20;
/// Past this many columns, batches grow with them, so that each column's share is worth a call.
const NARROW_COLUMNS: usize = 128;

/// What all the splits of a file read.
struct Selection {
    schema: Schema,
    /// The id of each column of `schema`.
    top: Vec<usize>,
    /// Those, all inside them, and the root.
    ids: Vec<usize>,
    predicate: Option<Arc<Predicate>>,
    /// The file's index of each column of `schema`.
    columns: Vec<usize>,
    batch_bytes: u64,
    most_rows: u64,
    /// About how many bytes a row decodes to.
    row_bytes: u64,
}

fn decoded_size(file: &OrcFile, id: usize) -> Result<u64> {
    let statistics = statistics_of(&file.tail.footer.statistics, id)?;
    let width = match file.tree[id].ty {
        HiveType::Boolean | HiveType::TinyInt | HiveType::Struct(_) | HiveType::Union(_) => 1,
        HiveType::BigInt
        | HiveType::Double
        | HiveType::Decimal { precision: ..=column::MAX_DECIMAL64_PRECISION, .. } => 8,
        HiveType::Decimal { .. } | HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => 16,
        _ => 4,
    };
    let bytes = statistics
        .string_statistics
        .as_ref()
        .and_then(|it| it.sum)
        .or(statistics.binary_statistics.as_ref().and_then(|it| it.sum));
    Ok(statistics
        .number_of_values()
        .max(file.tail.rows)
        .saturating_mul(width)
        .saturating_add(bytes.unwrap_or(0).max(0) as u64))
}

impl Selection {
    fn new(file: &OrcFile, request: &ReadRequest) -> Result<Self> {
        let top: Vec<usize> = request.columns.iter().map(|&index| file.tree.top[index]).collect();
        let mut ids: Vec<usize> = iter::once(0).chain(top.iter().flat_map(|&id| file.tree[id].ids.clone())).collect();
        ids.dedup();
        let bytes =
            ids.iter().try_fold(0_u64, |sum, &id| Ok::<_, Error>(sum.saturating_add(decoded_size(file, id)?)))?;
        Ok(Self {
            schema: file.tree.schema.project(&request.columns),
            batch_bytes: (request.split_size as u64).saturating_mul(ids.len().div_ceil(NARROW_COLUMNS).min(8) as u64),
            most_rows: request.batch_rows.map_or(u64::MAX, |rows| rows.max(1) as u64),
            top,
            ids,
            predicate: request.predicate.clone(),
            columns: request.columns.clone(),
            row_bytes: bytes / file.tail.rows.max(1),
        })
    }

    /// The runs of row groups that may hold a match.
    fn runs(&self, file: &OrcFile, stripe: &Stripe) -> Result<Vec<Range<usize>>> {
        let everything = iter::once(0..stripe.group_count()).collect();
        let Some(predicate) = self.predicate.as_ref().filter(|_| !file.options.properties.flag(IGNORE_INDEX)) else {
            return Ok(everything);
        };
        let index = GroupIndex::for_predicate(file, stripe, predicate)?;
        if index.is_empty() {
            return Ok(everything);
        }
        let mut runs: Vec<Range<usize>> = Vec::new();
        for group in 0..stripe.group_count() {
            if predicate.may_match(&index.group(file, stripe, group)?) {
                match runs.last_mut().filter(|run| run.end == group) {
                    Some(run) => run.end += 1,
                    None => runs.push(group..group + 1),
                }
            }
        }
        Ok(runs)
    }

    fn stripe_splits(self: &Arc<Self>, file: &Arc<OrcFile>, number: usize) -> Result<Vec<Split>> {
        if let Some(predicate) = &self.predicate
            && !predicate.may_match(&Known::of_stripe(file, number, &tested_ids(file, predicate))?)
        {
            return Ok(Vec::new());
        }
        let stripe = Stripe::read(file, number)?;
        let (mut runs, groups) = (self.runs(file, &stripe)?, stripe.group_count());
        if runs.is_empty() || groups == 0 {
            return Ok(Vec::new());
        }
        let stored: u64 = self.ids.iter().map(|&id| stripe.stored_bytes(id)).sum();
        let batch_rows = (self.batch_bytes / self.row_bytes.max(stored / stripe.rows).max(1)).clamp(1, MAX_BATCH_ROWS);
        let wants_index = groups > 1
            && (self.predicate.is_some() || stripe.rows > batch_rows)
            && self.ids.iter().any(|&id| stripe.stored_bytes(id) > 0);
        let starts = if wants_index && !file.options.properties.flag(IGNORE_INDEX) {
            stripe.positions(file, &self.ids, &runs)?
        } else {
            None
        };
        let groups_per_split = if starts.is_some() { (batch_rows / stripe.stride).max(1) as usize } else { groups };
        if starts.is_none() {
            runs = iter::once(0..groups).collect();
        }
        let data = Arc::new(StripeData::fetch(file.clone(), stripe, &self.ids, starts, &runs)?);
        let parts = runs.iter().flat_map(|run| {
            run.clone().step_by(groups_per_split).map(|start| start..run.end.min(start + groups_per_split))
        });
        let alone = parts.clone().count() == 1;
        let split = |(number, part): (usize, Range<usize>)| {
            let stored_bytes = (data.stripe.extent.end - data.stripe.extent.start) / groups as u64 * part.len() as u64;
            let decoder = Decoder {
                data: data.clone(),
                selection: self.clone(),
                _shared_chunks: if alone {
                    Vec::new()
                } else {
                    [part.start, part.end].map(|group| data.chunks_at(group)).concat()
                },
                rows: data.stripe.rows_of(part.clone()),
                next_group: Some(part.end).filter(|&next| next < groups),
                batch_rows: batch_rows.min(self.most_rows),
                // Few splits leave threads idle, and then columns are worth spreading over them.
                spread: alone && data.stripe.rows * self.ids.len() as u64 > MAX_BATCH_ROWS,
                backwards: number % 2 == 1,
                cursors: self.top.iter().map(|&id| Cursor { id, open: None }).collect(),
            };
            Split { stored_bytes, batches: Box::new(decoder) }
        };
        Ok(parts.enumerate().map(split).collect())
    }
}

pub fn splits(file: Arc<OrcFile>, request: &ReadRequest) -> Result<Splits> {
    let selection = Arc::new(Selection::new(&file, request)?);
    let stripes = match &selection.predicate {
        Some(predicate) if !predicate.may_match(&Known::of_file(&file, &tested_ids(&file, predicate))?) => 0,
        _ => file.stripe_count(),
    };
    Ok(Box::new(flattened((0..stripes).map(move |number| selection.stripe_splits(&file, number)))))
}

pub fn units(file: Arc<OrcFile>, request: &ReadRequest) -> Result<Units> {
    let selection = Arc::new(Selection::new(&file, request)?);
    Ok(Box::new((0..file.stripe_count()).map(move |number| {
        let (stripe, file, selection) = (&file.tail.footer.stripes[number], file.clone(), selection.clone());
        Ok(Unit::new(extent(stripe), Some(stripe.number_of_rows()), move || selection.stripe_splits(&file, number)))
    })))
}

/// One top-level column, opened only when its values are needed.
struct Cursor {
    id: usize,
    open: Option<OpenColumn>,
}

struct OpenColumn {
    /// The root struct, in which a whole row can be NULL. Each column reads it for itself.
    root: Option<ColumnReader>,
    column: ColumnReader,
    row: u64,
}

impl OpenColumn {
    fn at(data: &StripeData, id: usize, group: usize) -> Result<Self> {
        let root = (id > 0).then(|| ColumnReader::open_alone(data, 0, group)).transpose()?;
        Ok(Self { root, column: ColumnReader::open(data, id, group)?, row: data.stripe.rows_of(group..group).start })
    }

    fn read(&mut self, data: &StripeData, count: u64) -> Result<ArrayRef> {
        let all = Rows::all(count as usize);
        let rows = self.root.as_mut().map(|root| root.read_present(&all)).transpose()?.unwrap_or(all);
        self.row += count;
        self.column.read(data, &rows, if count > 1 { MAX_SHARED_LENGTH } else { i32::MAX })
    }

    fn marks(&self) -> Vec<u64> {
        let mut marks = Vec::new();
        self.root.iter().chain([&self.column]).for_each(|reader| reader.mark(&mut marks));
        marks
    }
}

impl Cursor {
    fn read(&mut self, data: &StripeData, rows: Range<u64>, batch_rows: u64) -> Result<ArrayRef> {
        let group = if data.seekable { (rows.start / data.stripe.stride) as usize } else { 0 };
        let usable = data.stripe.rows_of(group..group).start..=rows.start;
        let mut open = match self.open.take() {
            Some(open) if usable.contains(&open.row) => open,
            // While the old reader lives, the new one shares the chunks that it has decompressed.
            _old => OpenColumn::at(data, self.id, group)?,
        };
        while open.row < rows.start {
            open.read(data, batch_rows.min(rows.start - open.row)).map_err(Error::without_row)?;
        }
        let array = open.read(data, rows.end - rows.start)?;
        self.open = Some(open);
        Ok(array)
    }

    /// The next split starts where the index says. That must be where this one ended, or its rows would be wrong.
    fn check_against_index(&self, data: &StripeData, group: usize) -> Result<()> {
        let Some(open) = self.open.as_ref().filter(|open| open.row == data.stripe.rows_of(group..group).start) else {
            return Ok(());
        };
        if OpenColumn::at(data, self.id, group).is_ok_and(|indexed| indexed.marks() == open.marks()) {
            return Ok(());
        }
        let cause = format!(
            "the data of stripe {} disagrees with its index at row group {}",
            data.stripe.number + 1,
            group + 1
        );
        let remedy =
            format!("if the index is what is damaged, --property {IGNORE_INDEX}=true reads the file without it");
        Err(Error::corrupt(cause)
            .with_remedy(remedy)
            .at_byte(data.stripe.extent.start)
            .in_column(&data.file.tree[self.id].name))
    }
}

struct Decoder {
    data: Arc<StripeData>,
    selection: Arc<Selection>,
    _shared_chunks: Vec<Arc<Chunk>>,
    /// The rows still to read, counted from the stripe's first.
    rows: Range<u64>,
    next_group: Option<usize>,
    batch_rows: u64,
    spread: bool,
    /// Neighbouring splits take the columns in opposite orders, so that one seldom waits for a chunk that both need.
    backwards: bool,
    cursors: Vec<Cursor>,
}

impl Decoder {
    /// Decodes those of the columns that are `wanted` and not yet in `arrays`.
    fn read(
        &mut self,
        arrays: &mut [Option<ArrayRef>],
        rows: &Range<u64>,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let is_last = self.rows.end - self.rows.start <= self.batch_rows;
        let columns = self.cursors.iter_mut().zip(arrays).zip(&self.selection.columns);
        let mut missing: Vec<_> = columns
            .filter(|((_, array), index)| array.is_none() && wanted(**index))
            .map(|(column, _)| column)
            .collect();
        if self.spread {
            // The largest start first, so that the threads end together.
            let size = |top: usize| {
                self.data.file.tree[top].ids.clone().map(|id| self.data.stripe.stored_bytes(id)).sum::<u64>()
            };
            missing.sort_by_cached_key(|(cursor, _)| std::cmp::Reverse(size(cursor.id)));
        } else if self.backwards {
            missing.reverse();
        }
        let read = |(cursor, array): (&mut Cursor, &mut Option<ArrayRef>)| {
            *array = Some(cursor.read(&self.data, rows.clone(), self.batch_rows)?);
            self.next_group.map_or(Ok(()), |group| cursor.check_against_index(&self.data, group))?;
            // The next column can then decompress into the same memory.
            cursor.open.take_if(|_| is_last);
            Ok(())
        };
        map_each(missing, self.spread, read).map(drop)
    }

    /// The filter's columns are decoded first, and the others only from its first match to its last.
    fn batch(&mut self, mut rows: Range<u64>) -> Result<Option<RecordBatch>> {
        let (selection, mut arrays) = (self.selection.clone(), vec![None; self.cursors.len()]);
        if let Some(predicate) = &selection.predicate {
            let tested = predicate.top_columns();
            self.read(&mut arrays, &rows, |index| tested.contains(&index))?;
            let decoded: Vec<&ArrayRef> = arrays.iter().flatten().collect();
            let top = |index| decoded[tested.partition_point(|&it| it < index)];
            let Some(span) = predicate.matching_span((rows.end - rows.start) as usize, &top) else { return Ok(None) };
            arrays.iter_mut().flatten().for_each(|array| *array = array.slice(span.start, span.len()));
            rows = rows.start + span.start as u64..rows.start + span.end as u64;
        }
        self.read(&mut arrays, &rows, |_| true)?;
        column::batch(&selection.schema, arrays.into_iter().flatten().collect(), (rows.end - rows.start) as usize)
            .map(Some)
    }
}

impl Iterator for Decoder {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        while !self.rows.is_empty() {
            let end = self.rows.end.min(self.rows.start.saturating_add(self.batch_rows));
            match self.batch(self.rows.start..end) {
                // These rows are far larger than the file's mean.
                Err(error) if error.kind() == ErrorKind::Limit && self.batch_rows > 1 => {
                    self.batch_rows = self.batch_rows.div_ceil(16)
                }
                Ok(None) => self.rows.start = end,
                last => {
                    self.rows.start = end;
                    return last.transpose();
                }
            }
        }
        None
    }
}
