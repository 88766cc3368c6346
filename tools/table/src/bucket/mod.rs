//! Which bucket a row belongs in, and which buckets a filter or a sample needs.

mod hash;
mod murmur;
mod sample;

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use hformat_core::{
    HiveType, Result, Schema,
    predicate::{Leaf, Predicate, Test, Value},
};
pub use sample::Sample;

use crate::Bucketing;

/// Past this many keys, a filter is taken to need every bucket.
const MOST_KEYS: usize = 1 << 16;

/// A [`Bucketing`] whose columns have been found in a schema.
#[derive(Clone, Debug)]
pub struct Bucketer {
    columns: Vec<(usize, HiveType)>,
    count: u32,
    version: u8,
}

/// The only values that a column can have in a matching row, if they are few.
fn possible_values(filter: &Predicate, index: usize) -> Option<Vec<Option<&Value<'static>>>> {
    match filter {
        Predicate::Leaf(Leaf { column, test, negated: false }) if column.path == [index] => match test {
            Test::In(values) => Some(values.iter().map(Some).collect()),
            Test::IsNull => Some(vec![None]),
            _ => None,
        },
        Predicate::And(parts) => parts.iter().filter_map(|part| possible_values(part, index)).min_by_key(Vec::len),
        Predicate::Or(parts) => {
            parts.iter().map(|part| possible_values(part, index)).collect::<Option<Vec<_>>>().map(|it| it.concat())
        }
        _ => None,
    }
}

impl Bucketing {
    /// Whether equal values of a type always share a bucket. Floats, and timestamps from two versions of Hive, may not.
    pub fn hashes_alike(ty: &HiveType) -> bool {
        ty.is_integer() || ty.is_text() || matches!(ty, HiveType::Boolean | HiveType::Date | HiveType::Decimal { .. })
    }
}

impl Bucketer {
    /// Finds the bucketing's columns.
    pub fn new(bucketing: &Bucketing, schema: &Schema) -> Result<Self> {
        let column = |name: &String| schema.index_of(name).map(|index| (index, schema[index].ty.clone()));
        let columns = bucketing.columns.iter().map(column).collect::<Result<_>>()?;
        Ok(Self { columns, count: bucketing.count.max(1), version: bucketing.version })
    }

    /// Hive's hash code of each row's key.
    pub fn hashes(&self, batch: &RecordBatch) -> Vec<i32> {
        let columns = self.columns.iter().map(|(index, ty)| hash::column(batch.column(*index), ty, self.version));
        hash::fold_columns(columns, batch.num_rows())
    }

    fn bucket(&self, hash: i32) -> u32 {
        (hash & i32::MAX) as u32 % self.count
    }

    /// Each row's bucket, counted from 0.
    pub fn buckets(&self, batch: &RecordBatch) -> Vec<u32> {
        self.hashes(batch).into_iter().map(|hash| self.bucket(hash)).collect()
    }

    /// The buckets that can hold rows that match a filter on the same schema, or `None` if all can.
    pub fn matching(&self, filter: &Predicate) -> Option<BTreeSet<u32>> {
        let mut hashes = vec![0];
        for (index, ty) in &self.columns {
            let exact = Bucketing::hashes_alike(ty);
            let values = possible_values(filter, *index).filter(|it| exact && it.len() * hashes.len() <= MOST_KEYS)?;
            let own: Vec<i32> = values.iter().map(|it| it.map_or(0, |it| hash::value(it, ty, self.version))).collect();
            hashes = hashes.iter().flat_map(|&sum| own.iter().map(move |&own| hash::fold(sum, own))).collect();
        }
        Some(hashes.into_iter().map(|hash| self.bucket(hash)).collect())
    }
}
