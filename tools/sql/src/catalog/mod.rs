//! What a warehouse knows of its databases, tables and partitions, and the trait that stores it.
//!
//! A location inside the warehouse is stored as a path from its folder, so that the folder can be moved.

mod sqlite;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use hformat::{Result, TableDef};
use hformat_table::partition::parse_folder;
use serde::{Deserialize, Serialize};
pub(crate) use sqlite::SqliteCatalog;

pub(crate) const DEFAULT_DATABASE: &str = "default";

/// A table's or view's full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub database: String,
    pub table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.database, self.table)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Database {
    pub name: String,
    pub comment: Option<String>,
    pub location: PathBuf,
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Protection {
    pub no_drop: bool,
    /// Whether a table's `NO_DROP` covers its partitions.
    pub cascade: bool,
    pub offline: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    pub query: String,
    /// The database that was current, where the query's bare names are found.
    pub database: String,
    /// The columns that each table it reads had then, by full name. It goes on seeing only those.
    pub columns_seen: BTreeMap<String, Vec<String>>,
}

/// A table or a view.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub name: Name,
    /// Without its name and location.
    pub definition: TableDef,
    /// Empty for a view.
    pub location: PathBuf,
    pub protection: Protection,
    pub view: Option<View>,
}

#[derive(Clone, Debug)]
pub(crate) struct Partition {
    /// Its values in their one spelling, as Hive's folders hold them: `year=2024/month=1`.
    pub name: String,
    /// Unless it is its name, inside the table's folder.
    pub location: Option<PathBuf>,
    /// Its own columns, format, SerDe and SerDe properties.
    pub storage: Arc<TableDef>,
    pub protection: Protection,
}

impl Partition {
    pub(crate) fn values(&self) -> Vec<Option<String>> {
        self.name.split('/').filter_map(parse_folder).map(|(_, value)| value).collect()
    }

    pub(crate) fn location(&self, table: &Path) -> PathBuf {
        self.location.clone().unwrap_or_else(|| table.join(&self.name))
    }
}

/// A place that a table, or one of its partitions, reads files from.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub table: Name,
    pub partition: Option<String>,
    pub external: bool,
    pub location: PathBuf,
}

/// What a statement does on disk before the catalog changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Uses a folder for files that are not wanted once the statement has ended, however it ends.
    Scratch(PathBuf),
    MakeFolder(PathBuf),
    Move {
        from: PathBuf,
        to: PathBuf,
        inode: u64,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Edit {
    PutDatabase(Database),
    DropDatabase(String),
    PutTable(Box<Table>),
    /// With its partitions.
    RenameTable(Name, Name),
    DropTable(Name),
    PutPartition(Name, Partition),
    DropPartition(Name, String),
    /// Replaces the steps that must be undone if the process dies.
    Journal(Vec<Step>),
}

/// Stores a warehouse's metadata. Lists are in name order.
pub(crate) trait Catalog {
    fn databases(&self) -> Result<Vec<Database>>;

    /// The names of a database's tables and views, each with whether it is a view.
    fn names(&self, database: &str) -> Result<Vec<(String, bool)>>;

    fn table(&self, name: &Name) -> Result<Option<Table>>;

    fn partitions(&self, table: &Name) -> Result<Vec<Partition>>;

    /// Every table's location, and those of partitions that have their own.
    fn claims(&self) -> Result<Vec<Claim>>;

    fn journal(&self) -> Result<Vec<Step>>;

    /// Makes all the edits durable, or none.
    fn apply(&mut self, edits: &[Edit]) -> Result<()>;
}
