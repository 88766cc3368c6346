//! Separates tagged rows by lane.
//!
//! While the lanes are few, each batch is dealt out to all of them. Once there are more than can be open together,
//! the remaining rows are sorted by lane, and the lanes end one after another.

use std::{
    iter::{self, Peekable},
    sync::{Arc, Mutex, PoisonError},
};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, cast::AsArray, types::Int64Type};
use arrow_schema::DataType;
use arrow_select::take::take;
use hformat_core::{Result, column};

use crate::{
    pipeline::{Job, Origin, Rows, Stream, Workers, batch_weight},
    sort::Sorter,
};

/// How much of the input is looked at to guess how many lanes it has.
const LOOKAHEAD: usize = 16 << 20;
/// Rows are dealt only to lanes below this, so that a table can be indexed by them.
const DEALT_LANES: usize = 4096;

pub(super) enum Event {
    Rows(i64, Rows),
    /// The lane gets no more rows. The end of the stream says that of all.
    End(i64),
}

fn lanes(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}

fn untagged(batch: &RecordBatch) -> RecordBatch {
    let mut batch = batch.clone();
    batch.remove_column(batch.num_columns() - 1);
    batch
}

/// The lanes that have been seen.
struct Seen {
    flags: Vec<bool>,
    count: usize,
}

impl Seen {
    fn new() -> Self {
        Self { flags: vec![false; DEALT_LANES], count: 0 }
    }

    fn add(&mut self, batch: &RecordBatch) {
        for &lane in lanes(batch) {
            match self.flags.get_mut(lane as usize) {
                Some(true) => {}
                Some(flag) => (*flag, self.count) = (true, self.count + 1),
                None => self.count = DEALT_LANES,
            }
        }
    }
}

/// The number of lanes in the first rows, and the stream as it was.
pub(super) fn count_first_lanes(mut tagged: Stream<Rows>) -> Result<(usize, Stream<Rows>)> {
    let (mut first, mut weight, mut seen) = (Vec::new(), 0, Seen::new());
    while weight < LOOKAHEAD {
        let Some(rows) = tagged.next().transpose()? else { break };
        seen.add(&rows.batch);
        weight += batch_weight(&rows.batch);
        first.push(Ok(rows));
    }
    Ok((seen.count, Box::new(first.into_iter().chain(tagged))))
}

fn pick(batch: &RecordBatch, rows: &UInt32Array) -> Result<RecordBatch> {
    let column = |array: &ArrayRef| match array.data_type() {
        DataType::Utf8 | DataType::Binary => {
            column::pick_bytes(std::slice::from_ref(array), rows.values().iter().map(|&row| (0, row as usize)))
        }
        _ => Ok(take(array, rows, None)?),
    };
    let columns = batch.columns().iter().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

fn deal(Rows { batch, origin }: Rows) -> Result<Vec<Event>> {
    let (lanes, data) = (lanes(&batch), untagged(&batch));
    let mut picks = vec![Vec::new(); lanes.iter().max().map_or(0, |&last| last as usize + 1)];
    lanes.iter().zip(0_u32..).for_each(|(&lane, row)| picks[lane as usize].push(row));
    let piece = |(lane, rows): (i64, Vec<u32>)| {
        if rows.len() == data.num_rows() {
            return Ok(Event::Rows(lane, Rows { batch: data.clone(), origin: origin.clone() }));
        }
        let batch = pick(&data, &rows.into())?;
        Ok(Event::Rows(lane, Rows { batch, origin: Origin { row: None, ..origin.clone() } }))
    };
    (0..).zip(picks).filter(|(_, rows)| !rows.is_empty()).map(piece).collect()
}

/// Cuts a batch that is sorted by lane. `open` is the lane that the batch before it ended with.
fn cut(Rows { batch, origin }: Rows, open: &mut Option<i64>) -> Vec<Event> {
    let (data, mut start, mut events) = (untagged(&batch), 0, Vec::new());
    for run in lanes(&batch).chunk_by(|a, b| a == b) {
        events.extend(open.replace(run[0]).filter(|&lane| lane != run[0]).map(Event::End));
        events.push(Event::Rows(run[0], Rows { batch: data.slice(start, run.len()), origin: origin.clone() }));
        start += run.len();
    }
    events
}

/// Deals rows to at most `most_open` lanes, and sorts from the first batch that would need more.
pub(super) fn spread(workers: &Workers, tagged: Stream<Rows>, most_open: usize, sorter: Sorter) -> Stream<Event> {
    let source: Arc<Mutex<Peekable<Stream<Rows>>>> = Arc::new(Mutex::new(tagged.peekable()));
    let (rest, mut seen, mut open) = (source.clone(), Seen::new(), None);
    let jobs = iter::from_fn(move || {
        let fits = |rows: &Result<Rows>| {
            rows.iter().for_each(|rows| seen.add(&rows.batch));
            seen.count <= most_open
        };
        let rows = source.lock().unwrap_or_else(PoisonError::into_inner).next_if(fits)?;
        Some(rows.map(|rows| Job::single(2 * batch_weight(&rows.batch), move || deal(rows))))
    });
    let sorted =
        sorter.sorted(Box::new(iter::from_fn(move || rest.lock().unwrap_or_else(PoisonError::into_inner).next())));
    let events = workers.ordered(16, Box::new(jobs)).chain(sorted.map(move |rows| Ok(cut(rows?, &mut open))));
    Box::new(events.flat_map(|events| match events {
        Ok(events) => events.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
