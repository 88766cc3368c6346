//! Finds a plan's partitions and files. A partition that the filter rules out is never listed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat_core::{
    Error, Result, Schema,
    predicate::{Bounds, Column, Predicate},
};
use hformat_table::managed;

use super::{InputFile, Plan};
use crate::{
    Partition,
    commit::has_unfinished_job,
    layout::{Layout, data_files, partition_columns, prune, same_names, table_root},
};

/// How many partitions are tried for a file whose columns a filter can be parsed with.
const EXAMPLES_TRIED: usize = 16;

/// A filter, and where the partition columns start among its columns.
type Pruner = Option<(Predicate, usize)>;

fn admits(pruner: &Pruner, values: &[Option<String>]) -> bool {
    pruner.iter().all(|(filter, first)| prune(filter, *first, values).may_match(&|_: &Column| Bounds::UNKNOWN))
}

impl Plan {
    /// The layout of an input, unless it is a pipe.
    fn layout(&self, input: &Path) -> Result<Option<Layout>> {
        if input == Path::new("-") || !input.is_dir() && !input.is_file() {
            return Ok(None);
        }
        if input.is_dir() {
            let real = input.canonicalize()?;
            managed::check_place(&real)?;
            if has_unfinished_job(table_root(&real)) {
                let remedy = "if it has died, the next concatenate or load will finish or undo it";
                self.context.report.note(format!("a job is changing {}: {remedy}", input.display()));
            }
        }
        Layout::of(input, &self.table.partition_columns).map(Some)
    }

    /// A filter that cannot be parsed yet prunes nothing; its error comes once the columns are known.
    fn pruner(&self, stored: &Schema) -> Pruner {
        let columns = self.with_partition_columns(stored);
        let filter = self.filter_over(&columns).ok()??;
        Some((filter, columns.len() - self.table.partition_columns.len()))
    }

    /// The columns of some file, which stand for the table's until the partitions have been pruned.
    fn example_columns(&self, partitions: &[Partition]) -> Option<Schema> {
        let columns = |path: PathBuf| {
            let file = InputFile::on_disk(path, 0).ok().filter(|file| file.size > 0)?;
            Some(self.open_file(&file).ok()?.reader.schema().clone())
        };
        let newest = partitions.iter().rev().take(EXAMPLES_TRIED);
        newest.filter_map(|it| data_files(&it.path).ok()).find_map(|files| files.into_iter().find_map(columns))
    }

    /// Fills in the partition columns and partitions. It gives the example columns, if it needed any.
    pub(super) fn list_partitions(&mut self) -> Result<Option<Schema>> {
        let layout = |input: &PathBuf| self.layout(input).map_err(|error| error.in_file(input.display()));
        let layouts: Vec<_> = self.inputs.iter().map(layout).collect::<Result<_>>()?;
        let keys = layouts.iter().flatten().map(|it| it.keys.clone()).max_by_key(Vec::len).unwrap_or_default();
        let declared = self.table.partition_columns.clone();
        self.table.partition_columns = partition_columns(&keys, &declared, &[]);
        let early = if declared.is_empty() { None } else { self.pruner(&self.stored) };
        let stray = |path: &Path| {
            if declared.is_empty() {
                let remedy = "move it away, or pass a --ddl with PARTITIONED BY to pass over it as Hive does";
                return Err(Error::schema("it lies among partitions, but in none", remedy).in_file(path.display()));
            }
            self.context.report.note(format!("{} is in no partition: not read", path.display()));
            Ok(())
        };
        let mut partitions = Vec::new();
        for (input, layout) in self.inputs.iter().zip(&layouts) {
            let found = match layout {
                Some(layout) => layout.partitions(&|values| admits(&early, values), &stray)?,
                None => vec![Partition { path: input.clone(), values: Vec::new() }],
            };
            if !same_names(&keys, layout.iter().flat_map(|layout| &layout.keys)) {
                let cause = format!("another input is partitioned by ({}), and this one is not", keys.join(", "));
                return Err(Error::schema(cause, "read them one at a time").in_file(input.display()));
            }
            partitions.extend(found);
        }
        // A partition column may be listed among the others, as --schema has no other place for it.
        self.table.partition_columns = partition_columns(&keys, &[&declared[..], &self.stored].concat(), &partitions);
        let needs_example = self.stored.is_empty() && self.reading.filter.is_some() && !keys.is_empty();
        let example = needs_example.then(|| self.example_columns(&partitions)).flatten();
        let pruner = if keys.is_empty() { None } else { self.pruner(example.as_ref().unwrap_or(&self.stored)) };
        partitions.retain(|partition| admits(&pruner, &partition.values));
        self.partitions = partitions;
        Ok(example)
    }

    pub(super) fn list_files(&mut self) -> Result<()> {
        for (index, Partition { path, .. }) in self.partitions.iter().enumerate() {
            self.context.progress.check()?;
            let files: Vec<InputFile> = if path.is_dir() {
                data_files(path)?.into_iter().map(|file| InputFile::on_disk(file, index)).collect::<Result<_>>()?
            } else if self.inputs.is_empty() && !path.try_exists()? {
                // A catalog may list a partition before it has a folder.
                continue;
            } else {
                vec![InputFile::named(path, index).map_err(|error| error.in_file(path.display()))?]
            };
            let (empty, full): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.size == 0);
            self.files.extend(full.into_iter().map(Arc::new));
            self.empty_files.extend(empty);
        }
        Ok(())
    }
}
