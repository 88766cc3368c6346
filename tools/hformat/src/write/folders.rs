//! Names each partition's folder. One that exists is found however its values are spelt, as `month=01` for 1.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use hformat_core::{Result, Schema, WriteOptions};
use hformat_table::partition::{canonical, folder_name};

use super::{existing::ExistingTable, shape::Shape};
use crate::commit::under;

pub(super) struct Folders {
    keys: Schema,
    /// The existing folders at every level, by the paths that their values would be given.
    existing: HashMap<PathBuf, PathBuf>,
    /// The partitions that share their values with another.
    twins: HashSet<PathBuf>,
}

impl Folders {
    pub(super) fn new(shape: &Shape, table: &ExistingTable) -> Result<Self> {
        let mut folders = Self { keys: shape.keys.clone(), existing: HashMap::new(), twins: HashSet::new() };
        let strict = WriteOptions::default();
        for (path, partition) in &table.partitions {
            let spelt = |(key, value): (&hformat_core::Field, &Option<String>)| {
                canonical(value.as_deref(), &key.ty, &mut strict.losses("")).unwrap_or_else(|_| value.clone())
            };
            let usual = folders.usual(&shape.keys.iter().zip(&partition.values).map(spelt).collect::<Vec<_>>())?;
            folders.twins.extend(folders.existing.get(&usual).cloned());
            for (usual, actual) in usual.ancestors().zip(path.ancestors()) {
                folders.existing.entry(usual.to_owned()).or_insert_with(|| actual.to_owned());
            }
        }
        Ok(folders)
    }

    fn usual(&self, values: &[Option<String>]) -> Result<PathBuf> {
        self.keys.iter().zip(values).map(|(key, value)| folder_name(&key.name, value.as_deref())).collect()
    }

    /// The folder for values in their one spelling.
    pub(super) fn of(&self, values: &[Option<String>]) -> Result<PathBuf> {
        let usual = self.usual(values)?;
        let found = |start: &Path| Some(under(self.existing.get(start)?, usual.strip_prefix(start).ok()?));
        Ok(usual.ancestors().find_map(found).unwrap_or_else(|| usual.clone()))
    }

    pub(super) fn has_twin(&self, folder: &Path) -> bool {
        self.twins.contains(folder)
    }
}
