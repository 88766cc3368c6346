//! Decides how each staged partition enters the table: as a new folder, in place of the old one, or beside its files.

use std::{collections::BTreeSet, fs, path::PathBuf};

use hformat_core::{Error, Result};
use hformat_table::names::is_union_folder;

use super::TableWrite;
use crate::{
    Existing,
    commit::{Transaction, disk, under},
    layout::table_root,
    storage::{each, is_url},
};

impl TableWrite<'_> {
    /// The checks that depend on which partitions got rows.
    pub(super) fn check_written(&self, written: &BTreeSet<PathBuf>) -> Result<()> {
        if self.writing.existing != Existing::Overwrite {
            let (context, declared) = (&self.plan.context, self.writing.table.is_some());
            let check = |folder: &PathBuf| self.existing.check_partition(context, &self.shape, declared, folder);
            return each(is_url(self.target), written, check).map(drop);
        }
        if let Some(misfit) = self.misfit.as_ref().filter(|_| self.existing.filled().any(|it| !written.contains(it))) {
            return Err(misfit.clone());
        }
        for folder in written {
            let subfolders = self.existing.files(folder).iter().filter_map(|(file, _)| file.parent()).flatten();
            let cause = match subfolders.into_iter().find(|name| !is_union_folder(&name.to_string_lossy())) {
                Some(name) => format!("it holds the folder {}, and so may not be a table's", name.display()),
                None if self.folders.has_twin(folder) => "another folder holds the same partition".to_owned(),
                None => continue,
            };
            let remedy = "remove what is not wanted yourself, or write to a new folder";
            return Err(Error::usage(cause, remedy).in_file(under(self.target, folder).display()));
        }
        Ok(())
    }

    pub(super) fn plan_changes(&self, transaction: &mut Transaction<'_>, written: &BTreeSet<PathBuf>) -> Result<()> {
        let (root, mut added) = (table_root(self.target), BTreeSet::new());
        if written.is_empty() && !self.target.exists() {
            disk::make_folders(&transaction.staged(self.base))?;
        }
        for folder in written.iter().chain(written.is_empty().then_some(&PathBuf::new())) {
            let path = under(self.base, folder);
            // A new folder goes in whole, from the first of its path that is missing.
            if let Some(top) = path.ancestors().take_while(|it| !under(root, it).exists()).last() {
                added.insert(top.to_owned());
            } else if written.is_empty() {
                break;
            } else if self.writing.existing == Existing::Overwrite {
                transaction.swap(&path, self.existing.files(folder).to_vec())?;
            } else if self.writing.existing == Existing::Append {
                for entry in fs::read_dir(transaction.staged(&path))? {
                    added.insert(path.join(entry?.file_name()));
                }
            } else {
                return Err(crate::commit::already_exists("another program made it meanwhile: choose another name"));
            }
        }
        added.iter().try_for_each(|path| transaction.add(path))
    }
}
