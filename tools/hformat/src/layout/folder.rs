//! Lists folders as Hive sees them, and refuses those that belong to a managed table.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use hformat_core::{Error, Result};
use hformat_table::{managed, names::is_hidden, partition::parse_folder};

use crate::{
    commit::Stamp,
    storage::{Remote, names_in, remote},
};

/// Deeper than any table. It ends a loop of symbolic links.
const MOST_DEPTH: usize = 32;

/// A file or folder, or a link to one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub name: String,
    pub is_folder: bool,
    /// A store's listing gives it for each file.
    pub stamp: Option<Stamp>,
}

fn entries_in_store(folder: &Path, Remote { store, url }: Remote<'_>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (name, object) in store.list(url)? {
        managed::check_listed(folder, &name, || object.is_none(), names_in)?;
        if !is_hidden(&name) {
            entries.push(Entry { name, is_folder: object.is_none(), stamp: object.map(Into::into) });
        }
    }
    entries.sort_unstable();
    // Some tools mark a folder with an empty object of the same name.
    entries.dedup_by(|folder, marker| {
        let is_marker = folder.name == marker.name && marker.stamp.is_some_and(|it| it.size == 0);
        is_marker.then(|| std::mem::swap(folder, marker)).is_some()
    });
    Ok(entries)
}

/// A folder's visible entries in name order. `depth` counts the folders on the way to it.
pub(crate) fn visible_entries(folder: &Path, depth: usize) -> Result<Vec<Entry>> {
    if let Some(remote) = remote(folder)? {
        return entries_in_store(folder, remote).map_err(|error| error.in_file(folder.display()));
    }
    let list = || {
        if depth > MOST_DEPTH {
            return Err(
                Error::limit("the depth of folders", depth, MOST_DEPTH).with_remedy("look for a link that loops")
            );
        }
        let (mut entries, before) = (Vec::new(), fs::metadata(folder)?.ino());
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            managed::check_entry(folder, &name)?;
            if is_hidden(&name) {
                continue;
            }
            if entry.file_name().to_str().is_none() {
                return Err(Error::unsupported(format!("the name {name} is not UTF-8"), "rename it"));
            }
            let kind = entry.file_type()?;
            let is_folder = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            entries.push(Entry { name, is_folder, stamp: None });
        }
        // A folder that was swapped out meanwhile may have been emptied under us.
        if fs::metadata(folder)?.ino() != before {
            return Err(Error::changed());
        }
        entries.sort_unstable();
        Ok(entries)
    };
    list().or_else(|_| list()).map_err(|error| error.in_file(folder.display()))
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<(PathBuf, Option<Stamp>)>) -> Result<()> {
    for Entry { name, is_folder, stamp } in visible_entries(folder, depth)? {
        let path = folder.join(&name);
        if !is_folder {
            files.push((path, stamp));
            continue;
        }
        let before = files.len();
        collect(&path, depth + 1, files)?;
        if files.len() > before && parse_folder(&name).is_some() {
            let cause = "this partition lies deeper than the table's others, or inside a plain folder";
            return Err(Error::schema(cause, "name one table's folder, or move it out").in_file(path.display()));
        }
    }
    Ok(())
}

/// The visible files of one partition in name order, with those in its subfolders, as UNION ALL leaves them.
pub(crate) fn data_files(partition: &Path) -> Result<Vec<(PathBuf, Option<Stamp>)>> {
    let mut files = Vec::new();
    collect(partition, 0, &mut files).map(|()| files)
}

/// The same as paths from the partition, each with what will show whether it has changed.
pub(crate) fn stamped_files(partition: &Path) -> Result<Vec<(PathBuf, Stamp)>> {
    let stamped = |(file, listed): (PathBuf, Option<Stamp>)| {
        let name = file.strip_prefix(partition).unwrap_or(&file).to_owned();
        listed.map_or_else(|| Stamp::of(&file), |it| Ok(Some(it))).map(|stamp| Some((name, stamp?))).transpose()
    };
    data_files(partition)?.into_iter().filter_map(stamped).collect()
}
