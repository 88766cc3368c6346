//! Where a table's new files wait, on a disk or in a store.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat_core::{Result, Sink};

use super::{Stamp, Transaction, Uploads, disk, parent, under};
use crate::Context;

#[derive(Clone)]
pub(crate) struct Stage {
    /// On a disk, a hidden folder. In a store, the one that the files will appear in.
    pub folder: PathBuf,
    pub uploads: Option<Arc<Uploads>>,
    /// A local folder for temporary files.
    pub scratch: PathBuf,
}

impl Stage {
    /// For the folder at `base` in a transaction's table.
    pub(crate) fn of(transaction: &Transaction<'_>, base: &Path) -> Self {
        Self { folder: transaction.staged(base), uploads: None, scratch: transaction.scratch().to_owned() }
    }

    /// For files that go below `folder`. In a store they are committed to the table at `root`.
    pub(crate) fn at(folder: &Path, root: &Path) -> Result<Self> {
        let uploads = Uploads::below(root)?.map(Arc::new);
        Ok(Self { folder: folder.to_owned(), uploads, scratch: std::env::temp_dir() })
    }

    pub(crate) fn create(&self, file: &Path) -> Result<Sink> {
        let path = under(&self.folder, file);
        self.uploads.as_ref().map_or_else(|| Transaction::create(&path), |uploads| uploads.create(&path))
    }

    /// Takes over a finished file on the same file system, or in the same store.
    pub(crate) fn adopt(&self, from: &Path, stamp: Stamp, file: &Path) -> Result<()> {
        let path = under(&self.folder, file);
        match &self.uploads {
            Some(uploads) => uploads.adopt(from, stamp, &path),
            None => disk::make_folders(parent(&path)).and_then(|()| disk::rename(from, &path)),
        }
    }

    /// Puts a store's new files in place of the `old` ones. It gives their number and size.
    pub(crate) fn commit(&self, context: &Context, old: &[(PathBuf, Stamp)]) -> Result<(u64, u64)> {
        let commit =
            |uploads: &Arc<Uploads>| uploads.finish().and_then(|size| uploads.commit(context, old).map(|()| size));
        self.uploads.as_ref().map_or(Ok((0, 0)), commit)
    }
}
