//! Gives each row its lane: the number of the file, one for each partition and bucket, that it goes to.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use arrow_array::{Array, Int64Array, RecordBatch};
use hformat_core::{
    Error, Field, HiveType, Result, Schema,
    column::{self, BytesColumn},
    dictionary::Dictionary,
    literal::Printer,
    predicate::{Value, ValueReader},
};
use hformat_table::partition::{NULL_VALUE, text_of};

use super::{
    folders::Folders,
    shape::{Level, Shape},
};
use crate::{
    pipeline::{Rows, Stream, Workers},
    scan::Plan,
};

const MOST_PARTITIONS: usize = 1_000_000;
/// The name of the last column of tagged rows. No table has it.
pub(super) const LANE: &str = "\0lane";

/// Rows numbered by their distinct values, in the order that those first appear.
struct Groups {
    of_row: Vec<u32>,
    first_rows: Vec<usize>,
}

impl Groups {
    /// Splits each group by one more value.
    fn refine(&mut self, code: impl Fn(usize) -> Option<i128>) {
        let (mut numbers, mut last) = (foldhash::HashMap::default(), None);
        self.first_rows.clear();
        for (row, group) in self.of_row.iter_mut().enumerate() {
            let key = (*group, code(row));
            *group = match last {
                Some((same, number)) if same == key => number,
                _ => *numbers.entry(key).or_insert_with(|| {
                    self.first_rows.push(row);
                    self.first_rows.len() as u32 - 1
                }),
            };
            last = Some((key, *group));
        }
    }

    /// The same without hashing, for codes that are all below `bound`.
    fn refine_densely(&mut self, bound: usize, code: impl Fn(usize) -> usize) {
        let size = self.first_rows.len().max(1) * bound;
        if size > 4 * self.of_row.len() {
            return self.refine(|row| Some(code(row) as i128));
        }
        let mut numbers = vec![u32::MAX; size];
        self.first_rows.clear();
        for (row, group) in self.of_row.iter_mut().enumerate() {
            let number = &mut numbers[*group as usize * bound + code(row)];
            if *number == u32::MAX {
                *number = self.first_rows.len() as u32;
                self.first_rows.push(row);
            }
            *group = *number;
        }
    }

    fn refine_by(&mut self, array: &dyn Array, ty: &HiveType) {
        let nulls = array.nulls();
        let is_valid = |row| nulls.is_none_or(|nulls| nulls.is_valid(row));
        if ty.is_text() {
            let (column, mut dictionary) = (BytesColumn::of(array), Dictionary::default());
            if let Some(keys) = column.keys {
                let code = |row| if is_valid(row) { keys[row] as usize + 1 } else { 0 };
                return self.refine_densely(column.entry_count() + 1, code);
            }
            let keys: Vec<_> = (0..array.len()).map(|row| column.get(row).map(|it| dictionary.intern(it))).collect();
            self.refine_densely(dictionary.len() + 1, |row| keys[row].map_or(0, |key| key as usize + 1));
        } else if let Some(values) = ValueReader::new(ty, array) {
            self.refine(|row| match is_valid(row).then(|| values.get(row))? {
                Value::Integer(number) => Some(number),
                Value::Float(float) => Some(float.to_bits().into()),
                Value::Bytes(_) => None,
            });
        }
    }
}

#[derive(Default)]
struct Known {
    numbers: HashMap<Vec<Option<String>>, u32>,
    folders: Vec<PathBuf>,
}

pub(super) struct Router {
    shape: Arc<Shape>,
    folders: Arc<Folders>,
    /// Whether every row goes to the first partition.
    fixed: bool,
    known: Mutex<Known>,
    /// The table's columns, then the lane.
    pub tagged_schema: Schema,
}

impl Router {
    /// A router to the `fixed` partition, or else to those that the rows' values name.
    pub(super) fn new(shape: &Arc<Shape>, folders: &Arc<Folders>, fixed: Option<PathBuf>) -> Self {
        let tagged_schema = shape.columns.iter().cloned().chain([Field::new(LANE, HiveType::BigInt)]).collect();
        let known = Known { folders: fixed.iter().cloned().collect(), ..Known::default() };
        Self {
            shape: shape.clone(),
            folders: folders.clone(),
            fixed: fixed.is_some(),
            known: known.into(),
            tagged_schema,
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The partitions' folders so far, by number.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        self.known().folders.clone()
    }

    /// A lane's folder and bucket.
    pub(super) fn place_of(&self, lane: i64) -> (PathBuf, u32) {
        let count = i64::from(self.shape.bucket_count());
        (self.known().folders[(lane / count) as usize].clone(), (lane % count) as u32)
    }

    fn number(&self, values: Vec<Option<String>>) -> Result<u32> {
        let mut known = self.known();
        if let Some(&number) = known.numbers.get(&values) {
            return Ok(number);
        }
        let number = known.folders.len();
        if number == MOST_PARTITIONS {
            let error = Error::limit("the number of partitions", number + 1, MOST_PARTITIONS);
            return Err(error.with_remedy("partition by columns with fewer values"));
        }
        known.folders.push(self.folders.of(&values)?);
        known.numbers.insert(values, number as u32);
        Ok(number as u32)
    }

    /// The value that a group's folder holds. Hive's name for NULL has to serve two strings as well.
    fn storable(&self, text: Option<String>, key: &Field, groups: &Groups, group: usize) -> Result<Option<String>> {
        let Some(text) = text.as_ref().filter(|text| text.is_empty() || *text == NULL_VALUE) else { return Ok(text) };
        let mut gate = self.shape.options.losses(&key.name);
        let problem =
            || (format!("a partition named by {text:?} reads back as NULL"), "partition by another column".into());
        let mut rows = (0..groups.of_row.len()).filter(|&row| groups.of_row[row] as usize == group);
        rows.try_for_each(|row| gate.admit(row, "cannot name a partition and became NULL", problem)).map(|()| None)
    }

    fn partitions(&self, batch: &RecordBatch) -> Result<Vec<u32>> {
        let (shape, mut groups) = (&self.shape, Groups { of_row: vec![0; batch.num_rows()], first_rows: Vec::new() });
        if self.fixed {
            return Ok(groups.of_row);
        }
        let mut printers = Vec::new();
        for (key, level) in shape.keys.iter().zip(&shape.levels) {
            if let Level::Dynamic(index) = *level {
                groups.refine_by(batch.column(index), &key.ty);
                printers.push(Printer::new(&key.ty, batch.column(index)));
            }
        }
        let number = |(group, &row): (usize, &usize)| {
            let value = |(key, level): (&Field, &Level)| match level {
                Level::Static(value) => Ok(value.clone()),
                Level::Dynamic(index) => {
                    self.storable(text_of(&printers[index - shape.columns.len()], &key.ty, row), key, &groups, group)
                }
            };
            let values = shape.keys.iter().zip(&shape.levels).map(value).collect::<Result<_>>()?;
            self.number(values).map_err(|error| error.at_row(row))
        };
        let numbers: Vec<u32> = groups.first_rows.iter().enumerate().map(number).collect::<Result<_>>()?;
        Ok(groups.of_row.iter().map(|&group| numbers[group as usize]).collect())
    }

    fn tag(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (batch, count) = (self.shape.adapt(batch)?, i64::from(self.shape.bucket_count()));
        let mut lanes: Vec<i64> = self.partitions(&batch)?.into_iter().map(|it| i64::from(it) * count).collect();
        if let Some((_, bucketer)) = &self.shape.bucketing {
            lanes.iter_mut().zip(bucketer.buckets(&batch)).for_each(|(lane, bucket)| *lane += i64::from(bucket));
        }
        let mut columns = batch.columns()[..self.shape.columns.len()].to_vec();
        columns.push(Arc::new(Int64Array::from(lanes)));
        column::batch(&self.tagged_schema, columns, batch.num_rows())
    }

    /// The rows of some of the plan's files, as the table's columns followed by the lane.
    pub(super) fn tagged(self: &Arc<Self>, workers: &Workers, plan: &Arc<Plan>, files: Arc<[usize]>) -> Stream<Rows> {
        let router = self.clone();
        plan.map_files(workers, files, move |batch| router.tag(&batch))
    }
}
