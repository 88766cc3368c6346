//! Recognises tables whose rows are decided by a log or by row ids. As plain files they would give wrong rows.

use std::{fs, path::Path};

use hformat_core::{Error, Result, Schema};

use crate::{TableDef, names::is_number};

const ACID_COLUMNS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// Who manages a table's files.
#[derive(Clone, Copy)]
enum Manager {
    Acid,
    Delta,
    Iceberg,
    Hudi,
    SparkStreaming,
}

impl Manager {
    fn refusal(self, evidence: impl std::fmt::Display) -> Error {
        let (name, compaction) = match self {
            Self::Acid => ("a Hive ACID (transactional) table", "ALTER TABLE ... COMPACT 'major'"),
            Self::Delta => ("a Delta Lake table", "OPTIMIZE"),
            Self::Iceberg => ("an Iceberg table", "rewrite_data_files"),
            Self::Hudi => ("a Hudi table", "Hudi's clustering"),
            Self::SparkStreaming => ("the output of Spark streaming", "a Spark job that writes a new folder"),
        };
        Error::unsupported(
            format!("this belongs to {name} ({evidence}), whose files read as plain data would give wrong rows"),
            format!("export it to a plain table with its own engine, or to merge its files use {compaction}"),
        )
    }
}

/// `base_N`, `delta_A_B[_S]` or `delete_delta_A_B[_S]`, each perhaps with `_vN`.
fn is_acid_folder(name: &str) -> bool {
    let name = name.rsplit_once("_v").filter(|(_, version)| is_number(version)).map_or(name, |(start, _)| start);
    let range = name.strip_prefix("delete_").unwrap_or(name).strip_prefix("delta_");
    name.strip_prefix("base_").is_some_and(is_number)
        || range.is_some_and(|range| range.contains('_') && range.split('_').all(is_number))
}

/// The folders by which a table is known from anywhere inside it.
pub const MARKERS: [&str; 4] = ["_delta_log", "_spark_metadata", ".hoodie", "metadata"];

/// Refuses a local folder that has this entry.
pub fn check_entry(folder: &Path, name: &str) -> Result<()> {
    let names_in = |folder: &Path| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name().to_string_lossy().into()).collect()
    };
    check_listed(folder, name, || folder.join(name).is_dir(), names_in)
}

/// The same anywhere, given ways to ask whether the entry is a folder, and what a folder holds.
pub fn check_listed(
    folder: &Path,
    name: &str,
    is_folder: impl Fn() -> bool,
    names_in: impl Fn(&Path) -> Vec<String>,
) -> Result<()> {
    let is_icebergs = |name: &String| name.contains(".metadata.json") || name == "version-hint.text";
    let manager = match name {
        "_delta_log" => Manager::Delta,
        "_spark_metadata" => Manager::SparkStreaming,
        "_orc_acid_version" | "_metadata_acid" => Manager::Acid,
        ".hoodie" => Manager::Hudi,
        _ if name.starts_with(".hoodie_partition_metadata") => Manager::Hudi,
        "metadata" if names_in(&folder.join(name)).iter().any(is_icebergs) => Manager::Iceberg,
        _ if is_acid_folder(name) && is_folder() => Manager::Acid,
        _ => return Ok(()),
    };
    Err(manager.refusal(format_args!("there is {}", folder.join(name).display())))
}

/// Refuses a folder that is such a table or lies inside one. The path must be canonical, but need not exist.
pub fn check_place(folder: &Path) -> Result<()> {
    for ancestor in folder.ancestors() {
        MARKERS.iter().filter(|it| ancestor.join(it).exists()).try_for_each(|it| check_entry(ancestor, it))?;
        let name = ancestor.file_name().unwrap_or_default().to_string_lossy();
        if is_acid_folder(&name) {
            return Err(Manager::Acid.refusal(format_args!("it is in the folder {name}")));
        }
    }
    Ok(())
}

/// Refuses a table that is declared transactional, or managed by Iceberg, Delta or Hudi.
pub fn check_definition(table: &TableDef) -> Result<()> {
    for (key, value) in table.properties.iter() {
        let manager = match (key.to_lowercase().as_str(), value.trim().to_lowercase().as_str()) {
            ("transactional", "true") => Manager::Acid,
            ("table_type" | "spark.sql.sources.provider", "iceberg") => Manager::Iceberg,
            ("table_type" | "spark.sql.sources.provider", "delta") => Manager::Delta,
            ("table_type" | "spark.sql.sources.provider", "hudi") => Manager::Hudi,
            _ => continue,
        };
        return Err(manager.refusal(format_args!("its DDL has '{key}'='{value}'")));
    }
    Ok(())
}

/// Refuses a file whose rows are ACID's events.
pub fn check_columns(columns: &Schema) -> Result<()> {
    if columns.iter().map(|field| field.name.as_str()).eq(ACID_COLUMNS) {
        return Err(Manager::Acid.refusal("its columns are operation, originalTransaction and so on"));
    }
    Ok(())
}
