//! `ADD COLUMNS`, `REPLACE COLUMNS` and `CHANGE COLUMN`, none of which touches a file.

use hformat::{
    Error, FORMER_NAME, FORMER_SERDE, Result, TableDef,
    core::{ColumnMatching, Field, HiveType, adapt::Adapter},
};
use hformat_table::Definition;

use super::{Parser, definition::lower};

pub(super) enum Columns {
    Add(Definition),
    Replace(Definition),
    /// `after` is the column that it is to follow, or `None` inside for `FIRST`.
    Change {
        old: String,
        new: Definition,
        after: Option<Option<String>>,
    },
}

/// Whether some files of a definition find their columns by name.
pub(super) fn matches_by_name(table: &TableDef) -> bool {
    matches!(table.format.as_deref(), Some("orc" | "avro" | "parquet"))
}

/// Whether two types have the same bytes in the binary SerDes, which store no types.
fn same_bytes(old: &HiveType, new: &HiveType) -> bool {
    match (old, new) {
        (HiveType::Decimal { .. }, HiveType::Decimal { .. }) => true,
        (HiveType::Struct(_), HiveType::Struct(_))
        | (HiveType::Array(_), HiveType::Array(_))
        | (HiveType::Map(..), HiveType::Map(..)) => {
            old.children().iter().zip(new.children()).all(|((_, old), (_, new))| same_bytes(old, new))
        }
        _ => old == new || old.is_text() && new.is_text(),
    }
}

/// Checks that files written under one definition give the same values under another.
pub(super) fn check_readable(old: &TableDef, new: &TableDef) -> Result<()> {
    const REMEDY: &str = "copy the rows to a new table with CREATE TABLE ... AS SELECT";
    let formers = old.properties.iter().filter(|(key, _)| key.starts_with(FORMER_SERDE)).map(|(_, class)| class);
    if old.serde.as_deref().into_iter().chain(formers).any(|class| class.contains("LazyBinary")) {
        let changed = old.columns.iter().zip(new.columns.iter()).find(|(old, new)| !same_bytes(&old.ty, &new.ty));
        if let Some((old, new)) = changed {
            let cause = format!("its binary files hold {} there, which would be misread as {}", old.ty, new.ty);
            return Err(Error::schema(cause, REMEDY).in_column(&new.name));
        }
    }
    if matches_by_name(old) {
        let all: Vec<usize> = (0..new.columns.len()).collect();
        Adapter::new(&old.columns, ColumnMatching::ByName, &new.columns, &all)
            .map_err(|error| error.with_remedy(REMEDY))?;
    }
    Ok(())
}

impl Columns {
    /// Reads one of the three, if it is next.
    pub(super) fn read(parser: &mut Parser<'_>) -> Result<Option<Self>> {
        let mut definition = Definition::default();
        Ok(Some(if parser.keywords("ADD COLUMNS") {
            definition.read_columns(parser).map(|()| Self::Add(definition))?
        } else if parser.keywords("REPLACE COLUMNS") {
            definition.read_columns(parser).map(|()| Self::Replace(definition))?
        } else if parser.keywords("CHANGE COLUMN") || parser.keywords("CHANGE") {
            let old = parser.column()?;
            definition.table.columns = vec![definition.read_column(parser)?].into();
            if !definition.constraints.is_empty() {
                return Err(super::unsupported("a constraint in CHANGE COLUMN"));
            }
            let after = if parser.keywords("AFTER") {
                Some(Some(parser.column()?))
            } else {
                parser.keywords("FIRST").then_some(None)
            };
            Self::Change { old, new: definition, after }
        } else {
            return Ok(None);
        }))
    }

    pub(super) fn definition(&self) -> &Definition {
        let (Self::Add(definition) | Self::Replace(definition) | Self::Change { new: definition, .. }) = self;
        definition
    }

    /// The old name and the new, if a column is renamed.
    pub(super) fn renaming(&self) -> Option<(&str, String)> {
        let Self::Change { old, new, .. } = self else { return None };
        Some((old.as_str(), new.table.columns[0].name.to_lowercase())).filter(|(old, new)| old != new)
    }

    /// Changes a table's or a partition's columns. It gives the old definition with its column renamed.
    pub(super) fn apply(&self, table: &mut TableDef) -> Result<TableDef> {
        let (mut before, given) = (table.clone(), &self.definition().table);
        let new = given.columns.iter().map(lower);
        let mut columns = table.columns.to_vec();
        match self {
            Self::Add(_) => columns.extend(new),
            Self::Replace(_) => {
                (columns, table.column_comments) = (
                    new.collect(),
                    table
                        .column_comments
                        .clone()
                        .into_iter()
                        .filter(|(name, _)| Field::position(&table.partition_columns, name).is_some())
                        .collect(),
                )
            }
            Self::Change { old, after, .. } => {
                let (place, new) = (table.columns.index_of(old)?, lower(&given.columns[0]));
                columns[place].name.clone_from(&new.name);
                before.columns = columns.clone().into();
                let comment = table.column_comments.remove(old);
                table.column_comments.extend(comment.map(|text| (new.name.clone(), text)));
                columns.remove(place);
                let others: hformat::Schema = columns.clone().into();
                let after = after
                    .as_ref()
                    .map(|after| after.as_ref().map_or(Ok(0), |name| others.index_of(name).map(|it| it + 1)));
                columns.insert(after.transpose()?.unwrap_or(place), new);
            }
        }
        table.columns = columns.into();
        table
            .column_comments
            .extend(given.column_comments.iter().map(|(name, text)| (name.to_lowercase(), text.clone())));
        Ok(before)
    }
}

/// Makes the rest of a table's definition follow a column's new name. `by_name` says that files store the old one.
pub(super) fn follow_renaming(table: &mut TableDef, old: &str, new: &str, by_name: bool) {
    for bucketing in table.bucketing.iter_mut() {
        let names = bucketing.columns.iter_mut().chain(bucketing.sorted_by.iter_mut().map(|key| &mut key.column));
        names.filter(|name| *name == old).for_each(|name| *name = new.to_owned());
    }
    let earlier = table.properties.iter().filter(|(key, name)| key.starts_with(FORMER_NAME) && *name == old);
    let keys: Vec<String> =
        earlier.map(|(key, _)| key.to_owned()).chain(by_name.then(|| format!("{FORMER_NAME}{old}"))).collect();
    table.properties.extend(keys.into_iter().map(|key| (key, new)));
    if table.properties.get(&format!("{FORMER_NAME}{new}")) == Some(new) {
        table.properties.remove(&format!("{FORMER_NAME}{new}"));
    }
}

/// Older files would give one column the values of another.
pub(super) fn check_no_former_name(table: &TableDef) -> Result<()> {
    let former =
        |column: &Field| Some((column.name.clone(), table.properties.get(&format!("{FORMER_NAME}{}", column.name))?));
    let Some((name, now)) = table.columns.iter().find_map(former) else { return Ok(()) };
    let remedy = format!("choose another name; once they are rewritten, UNSET TBLPROPERTIES ('{FORMER_NAME}{name}')");
    Err(Error::usage(format!("older files hold the column `{now}` under the name `{name}`"), remedy))
}
