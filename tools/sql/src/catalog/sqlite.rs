//! The catalog as one SQLite file.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hformat::{Error, ErrorKind, Result, TableDef};
use rusqlite::{Connection, Params, Row, params};

use super::{Catalog, Claim, Database, Edit, Name, Partition, Protection, Step, Table};

const FORMAT_VERSION: u32 = 1;
const TABLE_ID: &str = "(SELECT id FROM tables WHERE database = ?1 AND name = ?2)";

type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(crate) struct SqliteCatalog {
    connection: Connection,
    path: PathBuf,
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    let remedy = "check its disk and permissions; if it is damaged, restore it from a copy";
    Error::new(ErrorKind::Corrupt, cause).within("the catalog").with_remedy(remedy).in_file(path.display())
}

fn protection(bits: u8) -> Protection {
    Protection { no_drop: bits & 1 != 0, cascade: bits & 2 != 0, offline: bits & 4 != 0 }
}

fn bits(protection: Protection) -> u8 {
    u8::from(protection.no_drop) | u8::from(protection.cascade) << 1 | u8::from(protection.offline) << 2
}

fn text(path: &Path) -> Outcome<&str> {
    Ok(path.to_str().ok_or("a location is not UTF-8")?)
}

fn definition(row: &Row<'_>, index: usize) -> Outcome<TableDef> {
    Ok(TableDef { name: String::new(), ..row.get::<_, String>(index)?.parse()? })
}

impl SqliteCatalog {
    /// Opens the file. One that is missing or empty is set up if `create`, and otherwise reads as a new catalog.
    pub(crate) fn open(path: &Path, create: bool) -> Result<Self> {
        let open = || -> Outcome<_> {
            let mut connection =
                if create || path.exists() { Connection::open(path) } else { Connection::open_in_memory() }?;
            connection.busy_timeout(Duration::from_secs(60))?;
            let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?;
            if version == 0 && !create {
                connection = Connection::open_in_memory()?;
            }
            // Not WAL, which needs shared memory, and so a local and writable folder.
            connection.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA foreign_keys = ON")?;
            if version == 0 {
                connection.execute_batch(concat!("BEGIN;", include_str!("schema.sql"), "COMMIT"))?;
            }
            Ok((connection, version))
        };
        match open().map_err(|cause| failure(path, cause))? {
            (connection, 0..=FORMAT_VERSION) => Ok(Self { connection, path: path.to_owned() }),
            (_, version) => {
                let cause =
                    format!("the catalog has format version {version}, and this program reads up to {FORMAT_VERSION}");
                Err(Error::unsupported(cause, "install a newer hformat-sql").in_file(path.display()))
            }
        }
    }

    fn rows<T>(&self, sql: &str, values: impl Params, read: impl FnMut(&Row<'_>) -> Outcome<T>) -> Result<Vec<T>> {
        let query = || self.connection.prepare_cached(sql)?.query_and_then(values, read)?.collect::<Outcome<_>>();
        query().map_err(|cause| failure(&self.path, cause))
    }
}

/// Remembers the storage that it last looked up, as many partitions in a row have the same.
struct Editor<'a> {
    connection: &'a Connection,
    storage: Option<(&'a Name, &'a Arc<TableDef>, i64)>,
}

impl<'a> Editor<'a> {
    fn run(&self, sql: &str, values: impl Params) -> Outcome<()> {
        Ok(self.connection.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    fn storage_id(&mut self, table: &'a Name, storage: &'a Arc<TableDef>) -> Outcome<i64> {
        if let Some((.., id)) = self.storage.filter(|(name, known, _)| *name == table && *known == storage) {
            return Ok(id);
        }
        let sql = format!(
            "INSERT INTO storages (owner, definition) VALUES ({TABLE_ID}, ?3)
             ON CONFLICT DO UPDATE SET definition = ?3 RETURNING id"
        );
        let id = self
            .connection
            .query_row(&sql, params![table.database, table.table, storage.to_string()], |row| row.get(0))?;
        self.storage = Some((table, storage, id));
        Ok(id)
    }

    fn apply(&mut self, edit: &'a Edit) -> Outcome<()> {
        match edit {
            Edit::PutDatabase(Database { name, comment, location, properties }) => self.run(
                "INSERT INTO databases VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE SET comment = ?2, location = ?3, properties = ?4",
                params![name, comment, text(location)?, serde_json::to_string(properties)?],
            ),
            Edit::DropDatabase(name) => self.run("DELETE FROM databases WHERE name = ?1", [name]),
            Edit::PutTable(table) => {
                let Table { name, definition, location, protection, view } = &**table;
                let (view, external) = (view.as_ref().map(serde_json::to_string).transpose()?, definition.external);
                self.run(
                    "INSERT INTO tables VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7)
                     ON CONFLICT DO UPDATE SET definition = ?3, external = ?4, location = ?5, protection = ?6, view = ?7",
                    params![name.database, name.table, definition.to_string(), external, text(location)?, bits(*protection), view],
                )
            }
            Edit::RenameTable(old, new) => self.run(
                "UPDATE tables SET database = ?3, name = ?4 WHERE database = ?1 AND name = ?2",
                [&old.database, &old.table, &new.database, &new.table],
            ),
            Edit::DropTable(name) => {
                self.run("DELETE FROM tables WHERE database = ?1 AND name = ?2", [&name.database, &name.table])
            }
            Edit::PutPartition(table, Partition { name, location, storage, protection }) => {
                let (storage, location) =
                    (self.storage_id(table, storage)?, location.as_deref().map(text).transpose()?);
                self.run(
                    &format!("INSERT OR REPLACE INTO partitions VALUES ({TABLE_ID}, ?3, ?4, ?5, ?6)"),
                    params![table.database, table.table, name, location, storage, bits(*protection)],
                )
            }
            Edit::DropPartition(table, name) => self.run(
                &format!("DELETE FROM partitions WHERE owner = {TABLE_ID} AND name = ?3"),
                [&table.database, &table.table, name],
            ),
            Edit::Journal(steps) => self.run("UPDATE journal SET steps = ?1", [serde_json::to_string(steps)?]),
        }
    }
}

impl Catalog for SqliteCatalog {
    fn databases(&self) -> Result<Vec<Database>> {
        self.rows("SELECT name, comment, location, properties FROM databases ORDER BY name", [], |row| {
            let (location, properties): (String, String) = (row.get(2)?, row.get(3)?);
            let properties = serde_json::from_str(&properties)?;
            Ok(Database { name: row.get(0)?, comment: row.get(1)?, location: location.into(), properties })
        })
    }

    fn names(&self, database: &str) -> Result<Vec<(String, bool)>> {
        let sql = "SELECT name, view IS NOT NULL FROM tables WHERE database = ?1 ORDER BY name";
        self.rows(sql, [database], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    fn table(&self, name: &Name) -> Result<Option<Table>> {
        let sql = "SELECT definition, location, protection, view FROM tables WHERE database = ?1 AND name = ?2";
        let mut found = self.rows(sql, [&name.database, &name.table], |row| {
            Ok(Table {
                name: name.clone(),
                definition: definition(row, 0)?,
                location: row.get::<_, String>(1)?.into(),
                protection: protection(row.get(2)?),
                view: row.get::<_, Option<String>>(3)?.as_deref().map(serde_json::from_str).transpose()?,
            })
        })?;
        Ok(found.pop())
    }

    fn partitions(&self, table: &Name) -> Result<Vec<Partition>> {
        let owner = [&table.database, &table.table];
        let sql = format!("SELECT id, definition FROM storages WHERE owner = {TABLE_ID}");
        let storages = self.rows(&sql, owner, |row| Ok((row.get(0)?, Arc::new(definition(row, 1)?))))?;
        let storages: HashMap<i64, _> = storages.into_iter().collect();
        let sql = format!(
            "SELECT name, location, storage, protection FROM partitions WHERE owner = {TABLE_ID} ORDER BY name"
        );
        self.rows(&sql, owner, |row| {
            Ok(Partition {
                name: row.get(0)?,
                location: row.get::<_, Option<String>>(1)?.map(PathBuf::from),
                storage: storages.get(&row.get(2)?).ok_or("a partition's definition is missing")?.clone(),
                protection: protection(row.get(3)?),
            })
        })
    }

    fn claims(&self) -> Result<Vec<Claim>> {
        let sql = "SELECT database, name, NULL, external, location FROM tables WHERE view IS NULL
                   UNION ALL SELECT database, t.name, p.name, external, p.location
                   FROM partitions p JOIN tables t ON owner = id WHERE p.location IS NOT NULL";
        self.rows(sql, [], |row| {
            let (table, location) = (Name { database: row.get(0)?, table: row.get(1)? }, row.get::<_, String>(4)?);
            Ok(Claim { table, partition: row.get(2)?, external: row.get(3)?, location: location.into() })
        })
    }

    fn journal(&self) -> Result<Vec<Step>> {
        let read = |row: &Row<'_>| Ok(serde_json::from_str::<Vec<Step>>(&row.get::<_, String>(0)?)?);
        Ok(self.rows("SELECT steps FROM journal", [], read)?.concat())
    }

    fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        let mut apply = || -> Outcome<()> {
            let transaction = self.connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let mut editor = Editor { connection: &transaction, storage: None };
            edits.iter().try_for_each(|edit| editor.apply(edit))?;
            Ok(transaction.commit()?)
        };
        apply().map_err(|cause| failure(&self.path, cause))
    }
}
