//! Finds a plan's partitions and files. A partition that the filter rules out is never listed.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat_core::{
    Error, Result, Schema,
    predicate::{Bounds, Column, Predicate},
};

use super::{InputFile, Plan};
use crate::{
    Partition,
    commit::{Stamp, disowned_files, has_unfinished_job},
    layout::{Layout, data_files, partition_columns, prune, same_names, table_root},
    storage::{Found, check_places, each, is_url, look, missing, real},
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
        let is_folder = match self.found[input] {
            Found::Nothing if is_url(input) => return Err(missing(input)),
            Found::Nothing | Found::Special => return Ok(None),
            found => found == Found::Folder,
        };
        if is_folder {
            let real = real(input)?;
            check_places([&*real])?;
            if has_unfinished_job(table_root(&real)) {
                let remedy = "if it has died, the next concatenate or load will finish or undo it";
                self.context.report.note(format!("a job is changing {}: {remedy}", input.display()));
            }
        }
        Layout::of(input, is_folder, &self.table.partition_columns).map(Some)
    }

    /// A filter that cannot be parsed yet prunes nothing; its error comes once the columns are known.
    fn pruner(&self, stored: &Schema) -> Pruner {
        let columns = self.with_partition_columns(stored);
        let filter = self.filter_over(&columns).ok()??;
        Some((filter, columns.len() - self.table.partition_columns.len()))
    }

    /// Whether the filter leaves each partition.
    pub(super) fn wanted(&self, partitions: &[Partition]) -> Vec<bool> {
        let pruner = self.pruner(&self.stored);
        partitions.iter().map(|partition| admits(&pruner, &partition.values)).collect()
    }

    /// The columns of some file, which stand for the table's until the partitions have been pruned.
    fn example_columns(&self, partitions: &[Partition]) -> Option<Schema> {
        let columns = |(path, stamp): (PathBuf, Option<Stamp>)| {
            let file = InputFile::listed(path, stamp, 0).ok().filter(|file| file.size > 0)?;
            Some(self.open_file(&file).ok()?.reader.schema().clone())
        };
        let newest = partitions.iter().rev().take(EXAMPLES_TRIED);
        newest.filter_map(|it| data_files(&it.path).ok()).find_map(|files| files.into_iter().find_map(columns))
    }

    /// Fills in the partition columns and partitions. It gives the example columns, if it needed any.
    pub(super) fn list_partitions(&mut self) -> Result<Option<Schema>> {
        let found = |input: &PathBuf| Ok((input.clone(), if input == "-" { Found::Special } else { look(input)? }));
        self.found = each(self.inputs.iter().any(|it| is_url(it)), &self.inputs, found)?.into_iter().collect();
        self.reads_folders = self.found.values().any(|found| *found == Found::Folder);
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

    fn files_of(&self, index: usize) -> Result<Vec<InputFile>> {
        self.context.progress.check()?;
        let path = &self.partitions[index].path;
        match self
            .found
            .get(path)
            .map_or_else(|| if is_url(path) { Ok(Found::Folder) } else { look(path) }, |it| Ok(*it))?
        {
            Found::Folder => {
                data_files(path)?.into_iter().map(|(file, it)| InputFile::listed(file, it, index)).collect()
            }
            Found::File(stamp) => Ok(vec![InputFile::listed(path.clone(), stamp, index)?]),
            // A catalog may list a partition before it has a folder.
            Found::Nothing if self.inputs.is_empty() => Ok(Vec::new()),
            _ => Ok(vec![InputFile::named(path, index).map_err(|error| error.in_file(path.display()))?]),
        }
    }

    pub(super) fn add_file(&mut self, file: InputFile) {
        if file.size == 0 { self.empty_files.push(file) } else { self.files.push(Arc::new(file)) }
    }

    pub(super) fn list_files(&mut self) -> Result<()> {
        let is_remote_folder =
            |path: &&Path| is_url(path) && self.found.get(*path).is_none_or(|it| *it == Found::Folder);
        let tables: BTreeSet<_> =
            self.partitions.iter().map(|it| &*it.path).filter(is_remote_folder).map(table_root).collect();
        let files = each(!tables.is_empty(), 0..self.partitions.len(), |index| self.files_of(index))?;
        let disowned = each(true, tables, |table| disowned_files(&self.context, table))?;
        let disowned: HashSet<PathBuf> = disowned.into_iter().flatten().collect();
        let is_own = |file: &InputFile| disowned.is_empty() || !disowned.contains(Path::new(&*file.name));
        files.into_iter().flatten().filter(is_own).for_each(|file| self.add_file(file));
        Ok(())
    }
}
