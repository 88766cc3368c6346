//! A table as `CREATE TABLE` describes it.

mod parse;
mod print;
mod scanner;
mod storage;

use std::collections::BTreeMap;

use hformat_core::{Properties, Schema};
pub use parse::Definition;
pub use print::is_serde_property;
pub use scanner::{Scanner, quote_string, unescape};

/// A table's definition. It parses from `CREATE TABLE`, as typed or as `SHOW CREATE TABLE` prints it, and prints
/// as a statement that Hive and Spark accept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableDef {
    /// The table's name, without its database.
    pub name: String,
    /// Its database, if the statement names one.
    pub database: Option<String>,
    /// Whether it is `EXTERNAL`.
    pub external: bool,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// The comments of its columns and partition columns, by name.
    pub column_comments: BTreeMap<String, String>,
    /// Its `LOCATION`.
    pub location: Option<String>,
    /// The columns stored in its files. Empty if the properties describe them, as an Avro schema does.
    pub columns: Schema,
    /// The columns stored in its folders' names.
    pub partition_columns: Schema,
    /// The hformat name of the format that `STORED AS` gives, if the clause is there.
    pub format: Option<String>,
    /// The Java class of the row SerDe, for text, SequenceFile and RCFile, if the statement names or implies one.
    pub serde: Option<String>,
    /// SerDe and table properties, with `ROW FORMAT DELIMITED` under Hive's own keys.
    pub properties: Properties,
    /// `CLUSTERED BY`.
    pub bucketing: Option<Bucketing>,
}

/// How a table's rows are spread over files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucketing {
    /// The columns that are hashed.
    pub columns: Vec<String>,
    /// The order of the rows in each file.
    pub sorted_by: Vec<SortKey>,
    /// The number of buckets.
    pub count: u32,
    /// The hash: 1 or 2.
    pub version: u8,
}

/// A column to order rows by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortKey {
    /// Its name.
    pub column: String,
    /// Whether the largest value comes first.
    pub descending: bool,
}

#[cfg(test)]
mod tests;
