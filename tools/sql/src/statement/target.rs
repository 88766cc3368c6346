//! The folder that a statement writes to: a table's, or one of its partitions'.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat::{Error, FORMER_SERDE, Reading, Result, Scan, TableDef, TablePartition};
use hformat_cli::Purpose;
use hformat_table::{
    is_serde_property,
    names::{bucket_of, checksum_of, copy_number, extension, file_name, is_hidden},
};

use crate::{
    Session,
    catalog::{Edit, Partition, Protection, Table},
    warehouse::{Change, Claims, Removal, Warehouse, entries},
};

/// Whether each partition has its own value of a property.
pub(super) fn is_storage_property(key: &str) -> bool {
    is_serde_property(key) || key.starts_with(FORMER_SERDE)
}

impl Table {
    /// What a new partition starts with.
    pub(crate) fn storage(&self) -> Arc<TableDef> {
        let TableDef { columns, column_comments, format, serde, .. } = self.definition.clone();
        let properties = self.definition.properties.iter().filter(|(key, _)| is_storage_property(key)).collect();
        Arc::new(TableDef { columns, column_comments, format, serde, properties, ..TableDef::default() })
    }

    /// The definition of a partition's files, as if they were a table with no partitions.
    pub(crate) fn with_storage(&self, storage: &TableDef) -> TableDef {
        let shared = self.definition.properties.iter().filter(|(key, _)| !is_storage_property(key));
        let (properties, bucketing) =
            (shared.chain(storage.properties.iter()).collect(), self.definition.bucketing.clone());
        TableDef { name: self.name.table.clone(), properties, bucketing, ..storage.clone() }
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        !self.definition.partition_columns.is_empty()
    }

    pub(super) fn new_partition(&self, name: String, storage: Arc<TableDef>) -> Partition {
        Partition { name, location: None, storage, protection: Protection::default() }
    }

    /// Its partitions. A table that is not partitioned counts as one, with an empty name.
    pub(crate) fn parts(&self, warehouse: &Warehouse) -> Result<Vec<Partition>> {
        match self.is_partitioned() {
            true => warehouse.catalog.partitions(&self.name),
            false => Ok(vec![Partition {
                storage: self.definition.clone().into(),
                ..self.new_partition(String::new(), Arc::default())
            }]),
        }
    }

    pub(crate) fn folder(&self, warehouse: &Warehouse, part: &Partition) -> PathBuf {
        warehouse.path(&part.location(&self.location))
    }

    /// The table, or one of its partitions, for a message.
    pub(crate) fn label(&self, part: &Partition) -> String {
        if part.name.is_empty() {
            format!("`{}`", self.name)
        } else {
            format!("partition {} of `{}`", part.name, self.name)
        }
    }

    pub(crate) fn check_online(&self, part: Option<&Partition>) -> Result<()> {
        let offline = match part.filter(|part| part.protection.offline) {
            Some(part) => self.label(part),
            None if self.protection.offline => format!("`{}`", self.name),
            None => return Ok(()),
        };
        Err(Error::usage(format!("{offline} is OFFLINE"), "use ALTER TABLE ... DISABLE OFFLINE first"))
    }

    /// What happens to its old files, unless the statement says `PURGE`.
    pub(super) fn removal(&self, asked: Removal) -> Removal {
        if self.definition.properties.flag("auto.purge") { Removal::Purge } else { asked }
    }
}

/// Some files or folders, read as a table with no partitions.
pub(super) fn scan_paths(session: &Session, table: &TableDef, paths: &[PathBuf], reading: Reading) -> Result<Scan> {
    let part = |path: &PathBuf| TablePartition {
        partition: hformat::Partition { path: path.clone(), values: Vec::new() },
        table: None,
    };
    let table = TableDef { partition_columns: Default::default(), ..table.clone() };
    session
        .context
        .scan_partitions(&paths.iter().map(part).collect::<Vec<_>>(), &Reading { table: Some(table), ..reading })
}

/// Whether any file of these partitions finds its columns by name.
pub(super) fn any_by_name(
    session: &Session,
    warehouse: &Warehouse,
    table: &Table,
    parts: &[Partition],
) -> Result<bool> {
    for part in parts {
        let (definition, folder) = (table.with_storage(&part.storage), table.folder(warehouse, part));
        let is_named = |format: &str| matches!(format, "orc" | "avro" | "parquet");
        // After SET FILEFORMAT, a folder may hold files of other formats.
        let scan = || scan_paths(session, &definition, &[folder], session.reading(Purpose::Show));
        if definition.format.as_deref().is_some_and(is_named)
            || scan()?.formats()?.iter().any(|(_, format)| is_named(format))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Names for new files that none in the folder has, or has had.
pub(super) struct Names {
    taken: HashSet<String>,
    copy: u64,
}

impl Names {
    fn beside(existing: Vec<String>) -> Self {
        let copy = existing.iter().filter(|it| !is_hidden(it)).map(|it| copy_number(it) + 1).max().unwrap_or(0);
        Self { taken: existing.into_iter().collect(), copy }
    }

    /// For a file that was written with a bucket's name.
    pub(super) fn written(&self, name: &str) -> String {
        file_name(bucket_of(name).unwrap_or(0), self.copy, extension(name))
    }

    /// For a file that keeps its name if it can. Hadoop would test it against a stale checksum of that name.
    pub(super) fn loaded(&mut self, name: &str) -> String {
        let (stem, end) = name.split_at(name.len() - extension(name).len());
        let copies = (self.copy.max(1)..)
            .map(|copy| format!("{}_copy_{copy}{end}", stem.split("_copy_").next().unwrap_or(stem)));
        let mut names = [name.to_owned()].into_iter().chain(copies);
        names.find(|it| !self.taken.contains(&checksum_of(it)) && self.taken.insert(it.clone())).unwrap_or_default()
    }
}

/// A table that a statement adds files to.
pub(super) struct Target {
    pub table: Table,
    pub overwrite: bool,
    parts: Vec<Partition>,
    storage: Arc<TableDef>,
    claims: Claims,
}

impl Target {
    pub(super) fn new(warehouse: &Warehouse, table: Table, overwrite: bool) -> Result<Self> {
        table.check_online(None)?;
        let parts = table.parts(warehouse)?;
        let claims = warehouse.claims(Some((&table, if overwrite { &parts } else { &[] })))?;
        Ok(Self { storage: table.storage(), table, overwrite, parts, claims })
    }

    pub(super) fn existing(&self, name: &str) -> Option<&Partition> {
        self.parts.binary_search_by(|part| part.name.as_str().cmp(name)).ok().map(|index| &self.parts[index])
    }

    /// The partition as it will be, with the table's columns. Its old files, if they stay, decide its format.
    pub(super) fn part(&self, name: &str) -> Result<Partition> {
        let Some(old) = self.existing(name) else {
            return Ok(self.table.new_partition(name.to_owned(), self.storage.clone()));
        };
        self.table.check_online(Some(old))?;
        let storage = if self.overwrite && self.table.is_partitioned() || old.storage == self.storage {
            self.storage.clone()
        } else {
            let TableDef { columns, column_comments, .. } = self.table.definition.clone();
            let new = TableDef { columns, column_comments, ..TableDef::clone(&old.storage) };
            super::columns::check_readable(&old.storage, &new).map_err(|error| error.within(self.table.label(old)))?;
            new.into()
        };
        Ok(Partition { storage, ..old.clone() })
    }

    /// Registers a partition and readies its folder. It gives that, and how to name files in it.
    pub(super) fn open(&self, session: &Session, change: &mut Change, part: Partition) -> Result<(PathBuf, Names)> {
        let (table, folder) = (&self.table, self.table.folder(change, &part));
        change.reserve(&folder)?;
        let mut existing = entries(&folder)?;
        if self.overwrite && !existing.is_empty() {
            self.claims.check_overwrite(&folder, Some((&table.name, Some(&part.name))))?;
            change.empty(&folder, table.removal(Removal::Trash))?;
            existing.clear();
        } else if existing.iter().any(|name| !is_hidden(name)) {
            self.check_append(session, &part, &folder)?;
        }
        change.make_folder(&folder)?;
        if table.is_partitioned() {
            change.edit(Edit::PutPartition(table.name.clone(), part));
        }
        Ok((folder, Names::beside(existing)))
    }

    fn check_append(&self, session: &Session, part: &Partition, folder: &Path) -> Result<()> {
        let definition = self.table.with_storage(&part.storage);
        let cause = if definition.properties.flag("immutable") {
            "is immutable, and holds files"
        } else if definition.bucketing.is_some()
            && scan_paths(session, &definition, &[folder.to_owned()], session.reading(Purpose::Show))?
                .bucketing()
                .is_none()
        {
            "holds files that are not bucketed as its definition says"
        } else {
            return Ok(());
        };
        Err(Error::usage(format!("{} {cause}", self.table.label(part)), "rewrite it with INSERT OVERWRITE"))
    }
}
