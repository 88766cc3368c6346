//! What a table's folder holds: its partitions, the sizes of its files, and their formats and columns.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use hformat_core::{Result, Schema};

use crate::{
    Context, Reading, Tally,
    scan::{OpenFile, Plan},
};

/// The upper ends of the classes of file sizes, but for the last class, which has none.
pub const SIZE_CLASSES: [u64; 7] = [1, 64 << 10, 1 << 20, 16 << 20, 64 << 20, 256 << 20, 1 << 30];

/// Some of a table's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Their number and size.
    pub tally: Tally,
    /// Their rows, if each records how many it has.
    pub rows: Option<u64>,
}

impl Contents {
    const NONE: Self = Self { tally: Tally { files: 0, bytes: 0 }, rows: Some(0) };

    fn add(&mut self, bytes: u64, rows: Option<u64>) {
        *self = Self { tally: self.tally + Tally::one(bytes), rows: self.rows.zip(rows).map(|(a, b)| a + b) };
    }
}

/// A table's files, summed in several ways.
#[derive(Clone, Debug)]
pub struct Survey {
    /// Its folder, as the partitions' paths start.
    pub folder: PathBuf,
    /// All of them.
    pub total: Contents,
    /// The columns that its folders' names hold.
    pub partition_columns: Schema,
    /// By partition.
    pub partitions: Vec<(PathBuf, Contents)>,
    /// By size: below each of [`SIZE_CLASSES`], then the rest.
    pub sizes: [Tally; SIZE_CLASSES.len() + 1],
    /// By format and columns, in order of their first files. Empty files have neither.
    pub kinds: Vec<(&'static str, Schema, Contents)>,
}

impl Context {
    /// Sums up a table's files, reading only their headers and footers. They need not fit together.
    pub fn survey(&self, table: impl AsRef<Path>, reading: &Reading) -> Result<Survey> {
        const AT_ONCE: usize = 1024;
        let plan = Plan::listed(self, &[table.as_ref()], reading)?.0;
        let mut survey = Survey {
            folder: plan.inputs[0].clone(),
            total: Contents::NONE,
            partition_columns: plan.table.partition_columns.clone(),
            partitions: plan.partitions.iter().map(|it| (it.path.clone(), Contents::NONE)).collect(),
            sizes: Default::default(),
            kinds: Vec::new(),
        };
        let mut count = |partition: usize, bytes: u64, rows: Option<u64>| {
            survey.total.add(bytes, rows);
            survey.partitions[partition].1.add(bytes, rows);
            let class = &mut survey.sizes[SIZE_CLASSES.partition_point(|&end| end <= bytes)];
            *class = *class + Tally::one(bytes);
        };
        plan.empty_files.iter().for_each(|file| count(file.partition, 0, Some(0)));
        let mut places = HashMap::new();
        for files in plan.files.chunks(AT_ONCE) {
            let look = |it: OpenFile| (it.format, it.reader.schema().clone(), it.reader.rows());
            for (file, found) in files.iter().zip(plan.map_opened(files, |open| open.map(look))?) {
                let (format, schema, rows) = found?;
                count(file.partition, file.size, rows);
                let place = *places.entry((format, schema.to_string())).or_insert_with(|| {
                    survey.kinds.push((format, schema, Contents::NONE));
                    survey.kinds.len() - 1
                });
                survey.kinds[place].2.add(file.size, rows);
            }
        }
        Ok(survey)
    }
}
