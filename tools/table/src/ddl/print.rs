//! Prints `CREATE TABLE`.

use std::fmt;

use hformat_core::{Field, HiveType, quote_name};

use super::{
    TableDef, quote_string,
    storage::{self, STORAGES},
};
use crate::partition::NULL_VALUE;

/// How the keys of a SerDe's own properties start. Hive merges both sets, but Spark does not.
const SERDE_KEYS: [&str; 13] = [
    "field.",
    "collection.",
    "colelction.",
    "mapkey.",
    "line.",
    "escape",
    "serialization.",
    "hive.serialization.",
    "timestamp.formats",
    "input.regex",
    "separatorChar",
    "quoteChar",
    "mapping.",
];

/// Whether a property is one that a SerDe takes, and not one of the table's.
pub fn is_serde_property(key: &str) -> bool {
    SERDE_KEYS.iter().any(|start| key.starts_with(start))
}

fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

/// A type with every field's name quoted, since it may be a reserved word.
fn type_name(ty: &HiveType) -> String {
    let member = |field: &Field| format!("{}:{}", quote_name(&field.name), type_name(&field.ty));
    match ty {
        HiveType::Array(element) => format!("array<{}>", type_name(element)),
        HiveType::Map(key, value) => format!("map<{},{}>", type_name(key), type_name(value)),
        HiveType::Struct(fields) => format!("struct<{}>", joined(fields.iter().map(member), ",")),
        HiveType::Union(branches) => format!("uniontype<{}>", joined(branches.iter().map(type_name), ",")),
        _ => ty.to_string(),
    }
}

/// Writes `start` and one item a line in parentheses, unless there are none.
fn write_list(out: &mut fmt::Formatter<'_>, start: &str, items: impl IntoIterator<Item = String>) -> fmt::Result {
    let items = joined(items, ",\n  ");
    if items.is_empty() { Ok(()) } else { write!(out, "{start} (\n  {items})") }
}

impl fmt::Display for TableDef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = |field: &Field| {
            let comment = self.column_comments.get(&field.name).map(|text| format!(" COMMENT {}", quote_string(text)));
            format!("{} {}{}", quote_name(&field.name), type_name(&field.ty), comment.unwrap_or_default())
        };
        let name = self.quoted_name();
        write!(out, "CREATE {}TABLE {name}", if self.external { "EXTERNAL " } else { "" })?;
        write_list(out, "", self.columns.iter().map(column))?;
        self.comment.iter().try_for_each(|text| write!(out, "\nCOMMENT {}", quote_string(text)))?;
        write_list(out, "\nPARTITIONED BY", self.partition_columns.iter().map(column))?;

        let mut properties = self.properties.clone();
        if let Some(bucketing) = &self.bucketing {
            write!(out, "\nCLUSTERED BY ({})", joined(bucketing.columns.iter().map(|name| quote_name(name)), ", "))?;
            let keys = bucketing.sorted_by.iter();
            let keys = keys.map(|key| quote_name(&key.column) + if key.descending { " DESC" } else { " ASC" });
            if !bucketing.sorted_by.is_empty() {
                write!(out, " SORTED BY ({})", joined(keys, ", "))?;
            }
            write!(out, " INTO {} BUCKETS", bucketing.count)?;
            // Without the property, Hive 2 means version 1 and Hive 3 gives a new table version 2.
            properties.set("bucketing_version", bucketing.version.to_string());
        }
        // Hive 1 and 2 know only the misspelt key, and later versions only the other.
        if let Some(delimiter) = self.properties.get("collection.delim").or(self.properties.get("colelction.delim")) {
            properties.extend([("collection.delim", delimiter), ("colelction.delim", delimiter)]);
        }

        let needs_serde = self.serde.is_some() || properties.iter().any(|(key, _)| is_serde_property(key));
        let serde = self.row_serde().filter(|_| needs_serde);
        let (serdes, tables): (Vec<_>, _) =
            properties.iter().partition(|(key, _)| serde.is_some() && is_serde_property(key));
        let pair = |(key, value): (&str, &str)| format!("{} = {}", quote_string(key), quote_string(value));
        serde.iter().try_for_each(|class| write!(out, "\nROW FORMAT SERDE {}", quote_string(class)))?;
        write_list(out, "\nWITH SERDEPROPERTIES", serdes.into_iter().map(pair))?;
        let storage = STORAGES.iter().find(|storage| Some(storage.format) == self.format.as_deref());
        storage.iter().try_for_each(|storage| write!(out, "\nSTORED AS {}", storage.keywords[0]))?;
        self.location.iter().try_for_each(|path| write!(out, "\nLOCATION {}", quote_string(path)))?;
        write_list(out, "\nTBLPROPERTIES", tables.into_iter().map(pair))
    }
}

impl TableDef {
    fn quoted_name(&self) -> String {
        let name = if self.name.is_empty() { "unnamed" } else { &self.name };
        joined(self.database.as_deref().into_iter().chain([name]).map(quote_name), ".")
    }

    /// The class of its row SerDe, named or not. ORC, Avro and Parquet have none.
    pub fn row_serde(&self) -> Option<&str> {
        let is_text = matches!(self.format.as_deref(), None | Some("text" | "sequencefile"));
        self.serde.as_deref().or(is_text.then_some(storage::LAZY_SIMPLE))
    }

    /// The Java classes of its SerDe, InputFormat and OutputFormat.
    pub fn classes(&self) -> [&str; 3] {
        let storage = STORAGES.iter().find(|storage| Some(storage.format) == self.format.as_deref());
        let [serde, input, output] = storage.unwrap_or(&STORAGES[0]).classes;
        [self.serde.as_deref().unwrap_or(serde), input, output]
    }

    /// The statement that registers a partition, given a value for each partition column.
    pub fn add_partition(&self, values: &[Option<String>], location: &str) -> String {
        let pair = |(field, value): (&Field, &Option<String>)| {
            format!("{} = {}", quote_name(&field.name), quote_string(value.as_deref().unwrap_or(NULL_VALUE)))
        };
        let (name, values) = (self.quoted_name(), joined(self.partition_columns.iter().zip(values).map(pair), ", "));
        format!("ALTER TABLE {name} ADD IF NOT EXISTS PARTITION ({values}) LOCATION {}", quote_string(location))
    }
}
