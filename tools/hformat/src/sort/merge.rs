//! Cuts the merge of sorted runs into shares that any thread can sort. Of equal keys, the earlier run's come first.
//!
//! Only the last keys of segments are merged here. A share ends with the last row of some segment, and the rows before
//! that lie in the segments taken so far or in each run's next. It gets them all, and drops the excess once it is sorted.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::Result;

use super::run::{Block, Run};

/// Past this, a share ends even if most of what it sorts is excess.
const MOST_WEIGHT: usize = 32 << 20;

type Slice = (Arc<RecordBatch>, Range<usize>);

/// Rows to sort, of which those after one row and up to another are kept. Both are counted through all the slices.
pub(super) struct Share {
    pub slices: Vec<Slice>,
    pub after: Option<u32>,
    pub through: Option<u32>,
    pub weight: usize,
}

struct Cursor {
    run: Run,
    block: Option<Block>,
    /// The block's first segment that is not taken.
    segment: usize,
    /// What has been taken for the next share.
    taken: Vec<Slice>,
}

impl Cursor {
    /// Takes a segment, and gives its weight.
    fn take(&mut self) -> Result<usize> {
        let Some(block) = &self.block else { return Ok(0) };
        let (rows, weight) = (block.rows_of(self.segment), block.weight_of(self.segment));
        self.segment += 1;
        let (batch, is_last) = (block.rows.clone(), self.segment == block.segment_count());
        self.add((batch, rows));
        if is_last {
            (self.block, self.segment) = (self.run.0.next().transpose()?, 0);
        }
        Ok(weight)
    }

    fn add(&mut self, (batch, rows): Slice) {
        match self.taken.last_mut() {
            Some((last, range)) if Arc::ptr_eq(last, &batch) => range.end = rows.end,
            _ => self.taken.push((batch, rows)),
        }
    }

    fn next_key(&self) -> Option<Vec<u8>> {
        Some(self.block.as_ref()?.last_key(self.segment))
    }
}

pub(super) struct Merger {
    cursors: Vec<Cursor>,
    /// The last key of each run's next segment, and the run's number.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    share_weight: usize,
    /// The run with which the share before ended. That row is the first that it has taken.
    ended_with: Option<usize>,
}

fn row_count(slices: &[Slice]) -> u32 {
    slices.iter().map(|(_, rows)| rows.len() as u32).sum()
}

impl Merger {
    pub(super) fn new(runs: Vec<Run>, share_weight: usize) -> Result<Self> {
        let start = |mut run: Run| Ok(Cursor { block: run.0.next().transpose()?, run, segment: 0, taken: Vec::new() });
        let cursors: Vec<_> = runs.into_iter().map(start).collect::<Result<_>>()?;
        let heads = cursors.iter().enumerate().filter_map(|(run, it)| Some(Reverse((it.next_key()?, run)))).collect();
        Ok(Self { cursors, heads, share_weight, ended_with: None })
    }

    pub(super) fn next_share(&mut self) -> Result<Option<Share>> {
        let (mut share, mut last) = (Share { slices: Vec::new(), after: None, through: None, weight: 0 }, None);
        // The excess is about a segment a run.
        let (mut segments, fewest) = (0, 2 * self.heads.len());
        while (share.weight < self.share_weight || segments < fewest && share.weight < MOST_WEIGHT)
            && let Some(Reverse((_, run))) = self.heads.pop()
        {
            share.weight += self.cursors[run].take()?;
            self.heads.extend(self.cursors[run].next_key().map(|key| Reverse((key, run))));
            (segments, last) = (segments + 1, Some(run));
        }
        let mut before = 0;
        for (run, cursor) in self.cursors.iter_mut().enumerate() {
            let last_taken = cursor.taken.last().filter(|_| last == Some(run));
            let last_row = last_taken.map(|(batch, rows)| (batch.clone(), rows.end - 1..rows.end));
            if self.ended_with == Some(run) {
                share.after = Some(before);
            }
            if last_row.is_some() {
                share.through = Some(before + row_count(&cursor.taken) - 1);
            } else if let Some(block) = &cursor.block {
                cursor.add((block.rows.clone(), block.rows_of(cursor.segment)));
            }
            before += row_count(&cursor.taken);
            share.slices.append(&mut cursor.taken);
            cursor.taken.extend(last_row);
        }
        self.ended_with = last;
        Ok(last.map(|_| share))
    }
}
