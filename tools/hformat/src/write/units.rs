//! Divides a conversion into units that can be written, and resumed, on their own.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use hformat_core::{Field, Result};
use hformat_table::partition::canonical;

use super::{TableWrite, shape::Level};
use crate::{Existing, Partition};

/// Input files whose rows go to one partition, or else all the input.
#[derive(Default)]
pub(super) struct Unit {
    /// `None` if the rows' values decide.
    pub folder: Option<PathBuf>,
    /// Whether the partition is written even if it gets no rows.
    pub always: bool,
    /// Indexes into the plan's.
    pub(super) partitions: Vec<usize>,
    pub(super) files: Vec<usize>,
    /// If the files' names are to be kept as buckets: each one's bucket, and the file unless it is empty.
    pub named: Option<Vec<(u32, Option<usize>)>>,
}

impl Unit {
    pub(super) fn files(&self) -> Arc<[usize]> {
        self.files.as_slice().into()
    }
}

impl TableWrite<'_> {
    /// The output's folder for an input partition, unless that depends on the rows.
    fn folder_of(&self, partition: &Partition) -> Option<Result<PathBuf>> {
        let (own, options) = (&self.plan.table.partition_columns, &self.plan.opener.options);
        let value = |(key, level): (&Field, &Level)| {
            if let Level::Static(value) = level {
                return Some(Ok(value.clone()));
            }
            let index = Field::position(own, &key.name)?;
            let read =
                canonical(partition.values[index].as_deref(), &own[index].ty, &mut options.bad_values(&key.name));
            Some(read.and_then(|it| canonical(it.as_deref(), &key.ty, &mut self.shape.options.losses(&key.name))))
        };
        let values: Result<Vec<_>> =
            self.shape.keys.iter().zip(&self.shape.levels).map(value).collect::<Option<_>>()?;
        Some(values.and_then(|it| self.folders.of(&it)).map_err(|error| error.in_file(partition.path.display())))
    }

    /// With no DDL, nobody can say whether names such as `000003_0` are buckets. Keeping them is right either way.
    fn keeps_names(&self) -> bool {
        let (plan, writing) = (self.plan, self.writing);
        let unknown = plan.table.name.is_empty() && writing.table.is_none() && self.shape.bucketing.is_none();
        let whole = plan.reads_folders && plan.inputs.len() == 1 && writing.existing != Existing::Append;
        unknown && whole && writing.sort_by.is_empty() && self.shape.keys.len() >= plan.table.partition_columns.len()
    }

    pub(super) fn units(&self) -> Result<Vec<Unit>> {
        let (plan, all) = (self.plan, (0..self.plan.files.len()).collect());
        let partitions = (0..plan.partitions.len()).collect();
        let fixed =
            self.shape.levels.iter().map(|it| if let Level::Static(value) = it { Some(value.clone()) } else { None });
        let fixed = fixed.collect::<Option<Vec<_>>>().map(|values| self.folders.of(&values)).transpose()?;
        let Some(folders) = plan.partitions.iter().map(|it| self.folder_of(it)).collect::<Option<Result<Vec<_>>>>()
        else {
            return Ok(vec![Unit { partitions, files: all, ..Unit::default() }]);
        };
        let (folders, always) = (folders?, fixed.is_some() || !plan.drops_rows() && plan.reading.limit.is_none());
        if plan.reading.limit.is_some() {
            return Ok(vec![Unit { folder: fixed, always, partitions, files: all, named: None }]);
        }
        let start = |folder: &PathBuf| {
            let named = self.keeps_names().then(Vec::new);
            (folder.clone(), Unit { folder: Some(folder.clone()), always, named, ..Unit::default() })
        };
        let mut units: BTreeMap<PathBuf, Unit> = folders.iter().chain(&fixed).map(start).collect();
        for (index, folder) in folders.iter().enumerate() {
            units.get_mut(folder).into_iter().for_each(|unit| unit.partitions.push(index));
        }
        let full = plan.files.iter().enumerate().map(|(index, file)| (Some(index), &**file));
        for (index, file) in full.chain(plan.empty_files.iter().map(|file| (None, file))) {
            let Some(unit) = units.get_mut(&folders[file.partition]) else { continue };
            unit.files.extend(index);
            match unit.named.as_mut().zip(file.bucket) {
                Some((named, bucket)) => named.push((bucket, index)),
                None => unit.named = None,
            }
        }
        for unit in units.values_mut() {
            unit.named.take_if(|named| named.iter().all(|(bucket, _)| *bucket == 0));
        }
        Ok(units.into_values().collect())
    }
}
