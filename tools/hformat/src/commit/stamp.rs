//! Tells whether a file is still the one that was seen.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use hformat_core::{Error, Result, store::Object};
use serde::{Deserialize, Serialize};

use super::under;

/// What changes when a file is replaced or written to, but not when it is moved. Symbolic links are not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Or in a store, its version.
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i128,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let modified = i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
        Self { inode: metadata.ino(), size: metadata.len(), modified }
    }
}

impl From<Object> for Stamp {
    fn from(Object { size, modified, version }: Object) -> Self {
        Self {
            inode: version,
            size,
            modified: modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128,
        }
    }
}

impl From<Stamp> for Object {
    fn from(Stamp { inode, size, modified }: Stamp) -> Self {
        Self { size, modified: UNIX_EPOCH + Duration::from_nanos(modified as u64), version: inode }
    }
}

impl Stamp {
    /// `None` only if there is no such file: a failure to look is an error.
    pub(crate) fn of(path: &Path) -> Result<Option<Self>> {
        match fs::symlink_metadata(path) {
            Ok(metadata) => Ok(Some(Self::from(&metadata))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::from(error).in_file(path.display())),
        }
    }
}

pub(super) fn inode(path: &Path) -> Result<Option<u64>> {
    Ok(Stamp::of(path)?.map(|stamp| stamp.inode))
}

/// Every entry of the folder `base/inner` as a path from `base`, and whether it is a folder and not a link to one.
pub(super) fn entries(base: &Path, inner: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let folder = under(base, inner);
    let entry = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((inner.join(entry.file_name()), entry.file_type()?.is_dir()))
    };
    let listed: io::Result<Vec<_>> = fs::read_dir(&folder).and_then(|entries| entries.map(entry).collect());
    listed.map_err(|error| Error::from(error).in_file(folder.display()))
}

/// What lies below a folder, as paths from it.
#[derive(Default)]
pub(super) struct Tree {
    pub files: Vec<PathBuf>,
    /// Each comes before those inside it. The first is empty: the folder itself.
    pub folders: Vec<PathBuf>,
}

impl Tree {
    /// Looks only inside the folders that pass the test.
    pub(super) fn of(base: &Path, enter: impl Fn(&Path) -> bool) -> Result<Self> {
        let (mut tree, mut next) = (Self { files: Vec::new(), folders: vec![PathBuf::new()] }, 0);
        while let Some(folder) = tree.folders.get(next) {
            for (path, is_folder) in entries(base, folder)? {
                if !is_folder {
                    tree.files.push(path);
                } else if enter(&path) {
                    tree.folders.push(path);
                }
            }
            next += 1;
        }
        Ok(tree)
    }
}
