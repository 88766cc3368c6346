//! Finds a table's partitions, and the files in them.

mod constant;
mod folder;

use std::path::{Path, PathBuf};

pub(crate) use constant::{prune, repeated};
pub(crate) use folder::{Entry, data_files, stamped_files, visible_entries};
use hformat_core::{Error, Field, Result, Schema};
use hformat_table::partition::{infer_type, parse_folder};

use crate::storage::{each, is_url, real};

/// A folder whose files share their partition values. In a table with no partitions it is the table's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// Where it is.
    pub path: PathBuf,
    /// The value of each partition column, unescaped. `None` is NULL.
    pub values: Vec<Option<String>>,
}

/// Decides from its first values whether a partition is wanted.
pub(crate) type Wanted<'a> = &'a dyn Fn(&[Option<String>]) -> bool;

/// How a folder is partitioned.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// The partition columns' names.
    pub keys: Vec<String>,
    /// The folder itself, with the values that its own path gives.
    top: Partition,
}

pub(crate) fn same_names<'a>(left: &[String], right: impl IntoIterator<Item = &'a String>) -> bool {
    left.iter().map(|name| name.to_lowercase()).eq(right.into_iter().map(|name| name.to_lowercase()))
}

/// The table's folder: the nearest one at or above a canonical path that is not a partition's.
pub(crate) fn table_root(path: &Path) -> &Path {
    path.ancestors().find(|it| key_and_value(it).is_none()).unwrap_or(path)
}

fn key_and_value(folder: &Path) -> Option<(String, Option<String>)> {
    parse_folder(&folder.file_name()?.to_string_lossy())
}

/// The keys on the way to the first data file. If there is none, those on the way to the deepest folder.
fn keys_below(folder: &Path, depth: usize) -> Result<(Vec<String>, bool)> {
    let (entries, mut deepest) = (visible_entries(folder, depth)?, Vec::new());
    let mut has_data = false;
    for entry in &entries {
        let Some((key, _)) = parse_folder(&entry.name).filter(|_| entry.is_folder) else {
            has_data = true;
            continue;
        };
        let (mut keys, found) = keys_below(&folder.join(&entry.name), depth + 1)?;
        keys.insert(0, key);
        if found {
            return Ok((keys, true));
        }
        deepest = std::cmp::max_by_key(keys, deepest, Vec::len);
    }
    Ok(if has_data { (Vec::new(), true) } else { (deepest, false) })
}

impl Layout {
    /// The layout of a folder, or of a single file, which has no keys below it.
    ///
    /// A `declared` column that is not below the path is looked for in the path itself.
    pub(crate) fn of(path: &Path, is_folder: bool, declared: &Schema) -> Result<Self> {
        let real = real(path)?;
        let (mut keys, has_data) = if is_folder { keys_below(path, 0)? } else { (Vec::new(), true) };
        let mut top = Partition { path: path.to_owned(), values: Vec::new() };
        let is_declared = |(key, _): &(String, _)| Field::position(declared, key).is_some();
        for (key, value) in
            real.ancestors().skip(usize::from(!is_folder)).map_while(|it| key_and_value(it).filter(is_declared))
        {
            keys.insert(0, key);
            top.values.insert(0, value);
        }
        let names: Vec<String> = declared.iter().map(|field| field.name.clone()).collect();
        if !has_data && !names.is_empty() && same_names(&keys, names.iter().take(keys.len())) {
            keys.clone_from(&names);
        }
        if !names.is_empty() && !same_names(&keys, &names[names.len().saturating_sub(keys.len())..]) {
            let cause = format!(
                "its folders are named by ({}), but the DDL is partitioned by ({})",
                keys.join(", "),
                names.join(", ")
            );
            return Err(Error::schema(cause, "correct PARTITIONED BY, or the path"));
        }
        Ok(Self { keys, top })
    }

    /// The wanted partitions in name order, whose own folders are not listed. `stray` is given whatever lies among
    /// the partitions without being one.
    pub(crate) fn partitions(&self, wanted: Wanted<'_>, stray: &dyn Fn(&Path) -> Result<()>) -> Result<Vec<Partition>> {
        let mut level: Vec<Partition> = [self.top.clone()].into_iter().filter(|it| wanted(&it.values)).collect();
        for key in &self.keys[self.top.values.len()..] {
            let listings = each(is_url(&self.top.path), &level, |it| visible_entries(&it.path, 0))?;
            for (Partition { path, values }, entries) in std::mem::take(&mut level).into_iter().zip(listings) {
                for Entry { name, is_folder, .. } in entries {
                    let path = path.join(&name);
                    match parse_folder(&name).filter(|_| is_folder) {
                        Some((found, value)) if found.to_lowercase() == key.to_lowercase() => {
                            let values = [&values[..], &[value]].concat();
                            level.extend(wanted(&values).then_some(Partition { path, values }));
                        }
                        Some((found, _)) => {
                            let cause = format!("this folder is named by `{found}`, where others are named by `{key}`");
                            return Err(Error::schema(cause, "move it out of the table").in_file(path.display()));
                        }
                        None => stray(&path)?,
                    }
                }
            }
        }
        Ok(level)
    }
}

/// The partition columns: as `declared`, or else with types that fit the partitions' values.
pub(crate) fn partition_columns(keys: &[String], declared: &[Field], partitions: &[Partition]) -> Schema {
    let column = |(level, key): (usize, &String)| match Field::position(declared, key) {
        Some(index) => declared[index].clone(),
        None => Field::new(key, infer_type(partitions.iter().filter_map(|it| it.values[level].as_deref()))),
    };
    keys.iter().enumerate().map(column).collect()
}

/// Refuses a table of which any partition shows that it is managed. An ACID table's others may show no sign.
pub(crate) fn check_whole_table(root: &Path) -> Result<()> {
    let (mut level, mut depth) = (vec![root.to_owned()], 0);
    while !level.is_empty() {
        let partitions_in = |folder: PathBuf| {
            let is_partition = |entry: &Entry| entry.is_folder && parse_folder(&entry.name).is_some();
            let inner = visible_entries(&folder, depth)?.into_iter().filter(is_partition);
            Ok(Vec::from_iter(inner.map(|entry| folder.join(entry.name))))
        };
        (level, depth) = (each(is_url(root), level, partitions_in)?.concat(), depth + 1);
    }
    Ok(())
}
