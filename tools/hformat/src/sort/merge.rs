//! Merges sorted runs. Of equal keys, the earlier run's come first.

use std::{cmp::Ordering, collections::BinaryHeap, collections::binary_heap::PeekMut, sync::Arc};

use arrow_array::RecordBatch;
use arrow_select::interleave::interleave_record_batch;
use hformat_core::Result;

use super::{
    keys::{Keys, prefix},
    run::{BATCH_WEIGHT, Run},
};
use crate::pipeline::{Job, Stream, Workers, batch_weight};

/// A run's current batch.
struct Cursor {
    run: Run,
    batch: RecordBatch,
    keys: arrow_row::Rows,
    row_weight: usize,
    row: usize,
    /// The batch's place among those of the job being made, once a row of it is picked.
    slot: Option<usize>,
}

/// Small, so that the heap moves little.
struct Head {
    prefix: u128,
    number: usize,
    cursor: Box<Cursor>,
}

impl Cursor {
    fn start(mut run: Run, keys: &Keys) -> Result<Option<Box<Self>>> {
        let Some(batch) = run.0.next().transpose()? else { return Ok(None) };
        let row_weight = batch_weight(&batch).div_ceil(batch.num_rows());
        Ok(Some(Box::new(Self { run, keys: keys.of(&batch)?, batch, row_weight, row: 0, slot: None })))
    }

    fn key(&self) -> &[u8] {
        self.keys.row(self.row).data()
    }
}

impl Head {
    fn new(number: usize, cursor: Box<Cursor>) -> Self {
        Self { prefix: prefix(cursor.key()), number, cursor }
    }
}

/// Reversed, because the heap gives its greatest.
impl Ord for Head {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = other.prefix.cmp(&self.prefix).then_with(|| other.cursor.key().cmp(self.cursor.key()));
        by_key.then(other.number.cmp(&self.number))
    }
}

impl PartialOrd for Head {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Head {}

struct Merger {
    keys: Arc<Keys>,
    unstarted: Vec<Run>,
    heads: BinaryHeap<Head>,
}

impl Merger {
    /// Picks the next rows, and gives the job that gathers them.
    fn next_job(&mut self) -> Result<Option<Job<RecordBatch>>> {
        for (number, run) in std::mem::take(&mut self.unstarted).into_iter().enumerate() {
            self.heads.extend(Cursor::start(run, &self.keys)?.map(|cursor| Head::new(number, cursor)));
        }
        let (mut batches, mut picks, mut weight) = (Vec::new(), Vec::new(), 0);
        while weight < BATCH_WEIGHT {
            let Some(mut head) = self.heads.peek_mut() else { break };
            let cursor = &mut head.cursor;
            let slot = *cursor.slot.get_or_insert_with(|| {
                batches.push(cursor.batch.clone());
                batches.len() - 1
            });
            picks.push((slot, cursor.row));
            (weight, cursor.row) = (weight + cursor.row_weight, cursor.row + 1);
            if cursor.row < cursor.batch.num_rows() {
                head.prefix = prefix(head.cursor.key());
            } else if let Some(cursor) = Cursor::start(std::mem::take(&mut cursor.run), &self.keys)? {
                *head = Head::new(head.number, cursor);
            } else {
                PeekMut::pop(head);
            }
        }
        let mut heads = std::mem::take(&mut self.heads).into_vec();
        heads.iter_mut().for_each(|head| head.cursor.slot = None);
        self.heads = heads.into();
        let gather = move || Ok(interleave_record_batch(&batches.iter().collect::<Vec<_>>(), &picks)?);
        Ok((weight > 0).then(|| Job::single(weight, gather)))
    }
}

pub(super) fn merge(workers: &Workers, keys: Arc<Keys>, mut runs: Vec<Run>) -> Stream<RecordBatch> {
    if runs.len() == 1 {
        return runs.remove(0).0;
    }
    let mut merger = Merger { keys, unstarted: runs, heads: BinaryHeap::new() };
    workers.ordered(8, Box::new(std::iter::from_fn(move || merger.next_job().transpose())))
}
