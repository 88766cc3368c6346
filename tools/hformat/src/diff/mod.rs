//! Whether two inputs hold the same rows, in memory that does not grow with them.

mod columns;
mod hash;

use std::{collections::BTreeMap, sync::Arc};

use arrow_array::{Decimal128Array, RecordBatch, cast::AsArray, types::Decimal128Type};
use hformat_core::{
    ColumnMatching, Error, ErrorKind, ReadOptions, Result, Schema,
    adapt::Adapter,
    literal::{Printer, json_lines},
};

use self::hash::hash_rows;
use crate::{
    Scan,
    pipeline::{Rows, Stream},
};

/// How many differences are described.
const EXAMPLES: usize = 10;
/// Without an order, rows are summed in a bucket for about this many stored bytes, and a few unequal ones are searched.
const BUCKET_BYTES: u64 = 32 << 10;
const MOST_BUCKETS: u64 = 1 << 22;
/// Marks the error of a value that cannot have an equal, among errors that mean a failure to read.
const NO_EQUAL: &str = "the other side's column cannot hold such a value";

/// One way in which two inputs differ. Values and rows are canonical JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// Their columns differ, in these words.
    Columns(String),
    /// The rows at one place differ.
    Values {
        /// The place, counted from 0.
        row: u64,
        /// Each differing column's name, and its value on the left and on the right.
        columns: Vec<(String, [String; 2])>,
    },
    /// A row occurs more often on one side.
    Count {
        /// The row.
        row: String,
        /// How often it occurs on the left and on the right.
        times: [u64; 2],
    },
}

/// The outcome of comparing two inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    /// The rows on the left and on the right.
    pub rows: [u64; 2],
    /// The first few differences, beyond a difference in `rows`.
    pub differences: Vec<Difference>,
    /// The places, among those that both sides have, where the rows differ. Only an ordered comparison counts them.
    pub differing_rows: u64,
}

impl Comparison {
    /// Whether the inputs hold the same rows.
    pub fn is_equal(&self) -> bool {
        self.differences.is_empty() && self.rows[0] == self.rows[1]
    }
}

/// Rows in the shared schema, followed by one more column: their hashes.
struct Hashed(RecordBatch);

impl Hashed {
    fn hashes(&self) -> &[i128] {
        self.0.column(self.0.num_columns() - 1).as_primitive::<Decimal128Type>().values()
    }
}

struct Sides<'a> {
    scans: [&'a Scan; 2],
    schema: Schema,
    matching: ColumnMatching,
}

impl Sides<'_> {
    /// Without `keep_values`, the worker can use their memory again while it is still in cache.
    fn read(&self, side: usize, keep_values: bool) -> Result<Stream<Hashed>> {
        let scan = self.scans[side];
        let adapter =
            Adapter::new(scan.schema(), self.matching, &self.schema, &(0..self.schema.len()).collect::<Vec<_>>())?;
        let hashed = move |batch: RecordBatch| {
            let batch = adapter.apply(&batch.project(adapter.source_columns())?, &ReadOptions::default());
            let batch = batch.map_err(|error| error.with_remedy(NO_EQUAL))?;
            let hashes = Decimal128Array::from_iter_values(
                hash_rows(batch.columns(), batch.num_rows()).into_iter().map(u128::cast_signed),
            );
            Ok(RecordBatch::try_from_iter(
                batch
                    .columns()
                    .iter()
                    .filter(|_| keep_values)
                    .cloned()
                    .chain([Arc::new(hashes) as _])
                    .map(|it| ("", it)),
            )?)
        };
        Ok(Box::new(scan.0.map_rows(hashed).map(|rows| rows.map(|Rows { batch, .. }| Hashed(batch)))))
    }

    fn differing_values(&self, pair: [&Hashed; 2], index: usize) -> Vec<(String, [String; 2])> {
        let column = |(at, field): (usize, &hformat_core::Field)| {
            let values = pair.map(|side| side.0.column(at).slice(index, 1));
            let [left, right] = values.each_ref().map(|value| hash_rows(std::slice::from_ref(value), 1));
            let json = |value: arrow_array::ArrayRef| {
                let mut text = Vec::new();
                Printer::new(&field.ty, &value).write_json(&mut text, 0);
                String::from_utf8_lossy(&text).into_owned()
            };
            (left != right).then(|| (field.name.clone(), values.map(json)))
        };
        self.schema.iter().enumerate().filter_map(column).collect()
    }

    fn in_order(&self) -> Result<Comparison> {
        let (mut streams, mut heads, mut outcome) =
            ([self.read(0, true)?, self.read(1, true)?], [None, None], Comparison::default());
        let mut place = 0;
        loop {
            for side in 0..2 {
                if heads[side].is_none() {
                    heads[side] = streams[side].next().transpose()?;
                    outcome.rows[side] += heads[side].as_ref().map_or(0, |head| head.hashes().len() as u64);
                }
            }
            let [Some(left), Some(right)] = &heads else {
                if heads.iter_mut().filter_map(Option::take).count() == 0 {
                    return Ok(outcome);
                }
                continue;
            };
            let count = left.hashes().len().min(right.hashes().len());
            for (index, _) in
                left.hashes().iter().zip(right.hashes()).enumerate().filter(|(_, (left, right))| left != right)
            {
                outcome.differing_rows += 1;
                if outcome.differences.len() < EXAMPLES {
                    let columns = self.differing_values([left, right], index);
                    outcome.differences.push(Difference::Values { row: place + index as u64, columns });
                }
            }
            place += count as u64;
            let rest = |head: Hashed| {
                (head.hashes().len() > count).then(|| Hashed(head.0.slice(count, head.hashes().len() - count)))
            };
            heads = heads.map(|head| head.and_then(rest));
        }
    }

    fn in_any_order(&self) -> Result<Comparison> {
        let bytes: u64 = self.scans.iter().map(|scan| scan.0.input_summary().input_bytes).sum();
        let buckets = (bytes / BUCKET_BYTES).clamp(1 << 12, MOST_BUCKETS).next_power_of_two() as usize;
        let bucket = |hash: i128| (hash >> 96) as usize & (buckets - 1);
        let (mut sums, mut outcome) = (vec![0_i128; buckets], Comparison::default());
        for (side, sign) in [(0, 1), (1, -1)] {
            for rows in self.read(side, false)? {
                let rows = rows?;
                outcome.rows[side] += rows.hashes().len() as u64;
                rows.hashes()
                    .iter()
                    .for_each(|&hash| sums[bucket(hash)] = sums[bucket(hash)].wrapping_add(hash.wrapping_mul(sign)));
            }
        }
        let unequal: Vec<usize> = (0..buckets).filter(|&index| sums[index] != 0).take(EXAMPLES).collect();
        let mut found: BTreeMap<i128, (Vec<u8>, [u64; 2])> = BTreeMap::new();
        for side in (0..2).filter(|_| !unequal.is_empty()) {
            for rows in self.read(side, true)? {
                let rows = rows?;
                for (index, &hash) in
                    rows.hashes().iter().enumerate().filter(|(_, hash)| unequal.contains(&bucket(**hash)))
                {
                    let (text, times) = found.entry(hash).or_default();
                    times[side] += 1;
                    if text.is_empty() {
                        json_lines(text, &self.schema, &rows.0.slice(index, 1));
                    }
                }
            }
        }
        let uneven = found.into_values().filter(|(_, times)| times[0] != times[1]).take(EXAMPLES);
        outcome.differences = uneven
            .map(|(text, times)| Difference::Count {
                row: String::from_utf8_lossy(text.trim_ascii_end()).into(),
                times,
            })
            .collect();
        if outcome.differences.is_empty() && !unequal.is_empty() {
            return Err(Error::usage("an input changed between two readings", "wait until its writer has finished"));
        }
        Ok(outcome)
    }
}

impl Scan {
    /// Compares this scan's rows with another's, in order or as multisets.
    ///
    /// Columns are paired by name, and their values are compared whatever their types: the int 1 equals the decimal
    /// 1.00. Rows are compared by 128-bit hashes.
    pub fn diff(&self, right: &Scan, ordered: bool) -> Result<Comparison> {
        let problems = match columns::shared_schema(self.schema(), right.schema()) {
            Ok((schema, matching)) => {
                let sides = Sides { scans: [self, right], schema, matching };
                match if ordered { sides.in_order() } else { sides.in_any_order() } {
                    Err(error) if error.kind() == ErrorKind::BadValue && error.remedy() == Some(NO_EQUAL) => {
                        vec![error.to_string()]
                    }
                    outcome => return outcome,
                }
            }
            Err(problems) => problems,
        };
        let rows = [self.verify()?.rows, right.verify()?.rows];
        Ok(Comparison { rows, differences: problems.into_iter().map(Difference::Columns).collect(), differing_rows: 0 })
    }
}
