//! Scans that read part of what another has listed, with its columns, and list nothing themselves.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat_core::{Error, Field, HiveType, Result, Schema, TimeUnit, predicate::Predicate};
use serde::{Deserialize, Serialize};

use super::{InputFile, Plan, Reading, Scan};
use crate::{Context, Partition, cluster::balanced, commit::Stamp, storage::is_url};

/// Opening a file costs about as much as reading this many bytes.
const FILE_COST: u64 = 64 << 10;
const UNITS: [TimeUnit; 4] = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

/// Some files of a scan, for another process. Only the same version of hformat can take it in serialised form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Portion {
    inputs: Vec<PathBuf>,
    reads_folders: bool,
    format: Option<String>,
    stored: Columns,
    keys: Columns,
    partitions: Vec<(PathBuf, Vec<Option<String>>)>,
    /// Each with its stamp if it is in a store, and its index among the partitions.
    files: Vec<(PathBuf, Option<Stamp>, usize)>,
}

/// A schema's text, and what that leaves out: the unit of each timestamp in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Columns(Option<String>, Vec<Option<usize>>);

fn visit_units(ty: &mut HiveType, visit: &mut dyn FnMut(&mut Option<TimeUnit>)) {
    match ty {
        HiveType::Timestamp(unit) | HiveType::TimestampLocalTz(unit) => visit(unit),
        HiveType::Array(element) => visit_units(element, visit),
        HiveType::Map(key, value) => [key, value].into_iter().for_each(|it| visit_units(it, visit)),
        HiveType::Struct(fields) => fields.iter_mut().for_each(|field| visit_units(&mut field.ty, visit)),
        HiveType::Union(branches) => branches.iter_mut().for_each(|it| visit_units(it, visit)),
        _ => (),
    }
}

impl Columns {
    fn of(schema: &Schema) -> Self {
        let mut units = Vec::new();
        let mut note = |unit: &mut Option<TimeUnit>| units.push(UNITS.iter().position(|it| Some(*it) == *unit));
        visit_units(&mut HiveType::Struct(schema.to_vec()), &mut note);
        Self((!schema.is_empty()).then(|| schema.to_string()), units)
    }

    fn schema(&self) -> Result<Schema> {
        let mut fields: Vec<Field> = self.0.as_deref().map_or(Ok(Schema::default()), str::parse)?.to_vec();
        let mut units = self.1.iter().map(|index| UNITS.get((*index)?).copied());
        fields.iter_mut().for_each(|it| visit_units(&mut it.ty, &mut |unit| *unit = units.next().flatten()));
        Ok(fields.into())
    }
}

/// Another process may work in another folder.
fn absolute(path: &Path) -> Result<PathBuf> {
    Ok(if is_url(path) { path.to_owned() } else { std::path::absolute(path)? })
}

impl Plan {
    /// These partitions, given in order, with these of their files.
    pub(crate) fn portion<'a>(
        &self,
        partitions: &[usize],
        files: impl IntoIterator<Item = &'a InputFile>,
    ) -> Result<Portion> {
        let file = |file: &InputFile| {
            let piped = || Error::usage("no other process can read it", "write it to a file").in_file(&file.name);
            let (path, stamp) = file.location().ok_or_else(piped)?;
            Ok((absolute(path)?, stamp, partitions.partition_point(|&it| it < file.partition)))
        };
        let partition = |&it: &usize| Ok((absolute(&self.partitions[it].path)?, self.partitions[it].values.clone()));
        Ok(Portion {
            inputs: self.inputs.iter().map(|it| absolute(it)).collect::<Result<_>>()?,
            reads_folders: self.reads_folders,
            format: self.table.format.clone(),
            stored: Columns::of(&self.stored),
            keys: Columns::of(&self.table.partition_columns),
            partitions: partitions.iter().map(partition).collect::<Result<_>>()?,
            files: files.into_iter().map(file).collect::<Result<_>>()?,
        })
    }
}

impl Context {
    /// Opens a portion, given the reading that its scan had.
    pub fn scan_portion(&self, portion: &Portion, reading: &Reading) -> Result<Scan> {
        let mut plan = Plan::blank(self, &[], reading)?;
        (plan.inputs, plan.reads_folders) = (portion.inputs.clone(), portion.reads_folders);
        (plan.stored, plan.table.partition_columns) = (portion.stored.schema()?, portion.keys.schema()?);
        plan.table.format.clone_from(&portion.format);
        plan.partitions = portion.partitions.iter().cloned().map(|(path, values)| Partition { path, values }).collect();
        for (path, stamp, partition) in &portion.files {
            plan.add_file(InputFile::listed(path.clone(), *stamp, *partition)?);
        }
        plan.select().map(|()| Scan(Arc::new(plan)))
    }
}

impl Scan {
    /// Divides its files into at most so many portions of about equal size. Each would apply a limit on its own.
    pub fn portions(&self, most: usize) -> Result<Vec<Portion>> {
        let portion = |files: Vec<&InputFile>| {
            let mut partitions: Vec<usize> = files.iter().map(|file| file.partition).collect();
            partitions.dedup();
            self.0.portion(&partitions, files)
        };
        let files = self.0.files.iter().map(|file| &**file).collect();
        balanced(files, most, |file| file.size + FILE_COST).into_iter().map(portion).collect()
    }

    /// A scan of the same files with fewer columns, a further filter or a lower limit. The filter comes before the limit.
    ///
    /// Its columns keep their types, whichever partitions the filter leaves.
    pub fn narrowed(&self, columns: Option<Vec<String>>, filter: Option<&str>, limit: Option<u64>) -> Result<Scan> {
        let (old, table) = (&self.0, self.0.with_partition_columns(&self.0.stored));
        let further = filter.map(|text| Predicate::parse(text, &table)).transpose()?;
        let reading = Reading {
            columns: columns.or_else(|| old.reading.columns.clone()),
            predicate: old.reading.predicate.iter().cloned().chain(further).reduce(|a, b| Predicate::And(vec![a, b])),
            limit: limit.into_iter().chain(old.reading.limit).min(),
            ..old.reading.clone()
        };
        let mut plan = Plan::blank(&old.context, &[], &reading)?;
        (plan.inputs, plan.reads_folders) = (old.inputs.clone(), old.reads_folders);
        (plan.stored, plan.table) = (old.stored.clone(), old.table.clone());
        let (wanted, mut places) = (plan.wanted(&old.partitions), vec![None; old.partitions.len()]);
        for (index, partition) in old.partitions.iter().enumerate().filter(|(index, _)| wanted[*index]) {
            places[index] = Some(plan.partitions.len());
            plan.partitions.push(partition.clone());
            plan.own_openers.extend(old.own_openers.get(index).cloned());
        }
        for file in old.files.iter().map(|file| &**file).chain(&old.empty_files) {
            places[file.partition].into_iter().for_each(|partition| plan.add_file(file.in_partition(partition)));
        }
        plan.select().and_then(|()| plan.prune_buckets()).map(|()| Scan(Arc::new(plan)))
    }
}
