//! A warehouse's folder, opened for one statement.
//!
//! ```text
//! .hformat-sql/catalog.db     the catalog and the journal
//! .hformat-sql/writer.lock    held by the one statement that may change things, from its start to its end
//! .hformat-sql/readers.lock   shared by queries, and held alone while files move and the catalog changes
//! .hformat-sql/scratch/       files being written
//! .Trash/                     what was dropped or overwritten
//! ```

mod change;
mod claims;
mod journal;
mod locations;

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

pub(crate) use change::{Change, Removal};
pub(crate) use claims::Claims;
use hformat::{Error, Result, core::did_you_mean};
pub(crate) use locations::{entries, local_path, resolve};

use crate::catalog::{Catalog, Database, Name, SqliteCatalog, Table};

const OWN_FOLDER: &str = ".hformat-sql";
const TRASH: &str = ".Trash";

/// Adds the path to a failure of the file system.
pub(crate) fn at<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error::from(error).in_file(path.display()))
}

/// The system drops a lock when its process ends, however that happens.
fn lock(path: &Path, shared: bool) -> Result<File> {
    let take = || {
        let file = File::options()
            .append(true)
            .read(true)
            .create(true)
            .open(path)
            .or_else(|why| File::open(path).or(Err(why)))?;
        if if shared { file.try_lock_shared() } else { file.try_lock() }.is_err() {
            if io::stderr().is_terminal() {
                eprintln!("waiting for another statement on this warehouse to end");
            }
            if shared { file.lock_shared() } else { file.lock() }?;
        }
        Ok(file)
    };
    at(path, take())
}

pub(crate) struct Warehouse {
    /// With links resolved.
    pub root: PathBuf,
    pub catalog: Box<dyn Catalog>,
    _lock: Option<File>,
}

impl Warehouse {
    /// Opens it for a statement that changes nothing. One that does not exist is empty, and is not made.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let root = resolve(folder)?;
        let own = root.join(OWN_FOLDER);
        loop {
            let _lock = at(&own, own.try_exists())?.then(|| lock(&own.join("readers.lock"), true)).transpose()?;
            let catalog = Box::new(SqliteCatalog::open(&own.join("catalog.db"), false)?);
            let warehouse = Self { root: root.clone(), catalog, _lock };
            // A writer that is alive would have kept this reader out.
            if !warehouse.catalog.journal()?.iter().any(journal::is_visible) {
                return Ok(warehouse);
            }
            drop(warehouse);
            Self::write(&root)?;
        }
    }

    /// Opens it for a statement that may change it, and undoes what a statement that died left behind.
    pub(crate) fn write(folder: &Path) -> Result<Self> {
        let root = resolve(folder)?;
        let own = root.join(OWN_FOLDER);
        at(&own, fs::create_dir_all(&own))?;
        let _lock = Some(lock(&own.join("writer.lock"), false)?);
        let mut warehouse =
            Self { root, catalog: Box::new(SqliteCatalog::open(&own.join("catalog.db"), true)?), _lock };
        warehouse.recover().map(|()| warehouse)
    }

    /// Waits for the queries that are running, and keeps others out until the result is dropped.
    pub(crate) fn exclude_readers(&self) -> Result<File> {
        lock(&self.root.join(OWN_FOLDER).join("readers.lock"), false)
    }

    pub(crate) fn find_database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.catalog.databases()?.into_iter().find(|database| database.name == name))
    }

    pub(crate) fn database(&self, name: &str) -> Result<Database> {
        let known = self.catalog.databases()?;
        known.iter().find(|database| database.name == name).cloned().ok_or_else(|| {
            let remedy = did_you_mean(name, known.iter().map(|database| database.name.as_str()));
            Error::usage(format!("there is no database `{name}`"), remedy)
        })
    }

    /// A table or a view.
    pub(crate) fn relation(&self, name: &Name) -> Result<Table> {
        if let Some(table) = self.catalog.table(name)? {
            return Ok(table);
        }
        let known = self.catalog.names(&self.database(&name.database)?.name)?;
        let remedy = match known.is_empty() {
            true => "create it, or check --warehouse and USE".to_owned(),
            false => did_you_mean(&name.table, known.iter().map(|(name, _)| name.as_str())),
        };
        Err(Error::usage(format!("there is no table or view `{name}`"), remedy))
    }

    pub(crate) fn table(&self, name: &Name) -> Result<Table> {
        let is_view = || Error::usage(format!("`{name}` is a view"), "name a table, or use ALTER VIEW or DROP VIEW");
        Some(self.relation(name)?).filter(|table| table.view.is_none()).ok_or_else(is_view)
    }

    pub(crate) fn view(&self, name: &Name) -> Result<Table> {
        let is_table = || Error::usage(format!("`{name}` is a table"), "name a view, or use ALTER TABLE or DROP TABLE");
        Some(self.relation(name)?).filter(|table| table.view.is_some()).ok_or_else(is_table)
    }

    /// Whether a name is free. One that is taken is an error, unless the statement says `IF NOT EXISTS`.
    pub(crate) fn is_free(&self, name: &Name, if_not_exists: bool) -> Result<bool> {
        self.database(&name.database)?;
        match self.catalog.table(name)? {
            Some(_) if !if_not_exists => {
                Err(Error::usage(format!("`{name}` already exists"), "drop it, or choose another name"))
            }
            found => Ok(found.is_none()),
        }
    }
}
