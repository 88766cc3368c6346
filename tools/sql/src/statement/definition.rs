//! Definitions as the catalog holds them.

use hformat::{
    Error, Reading, Result, TableDef,
    core::{Field, HiveType},
};
use hformat_table::{Definition, partition::check_column};

use super::unsupported;
use crate::Session;

fn lower_type(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Array(element) => HiveType::Array(lower_type(element).into()),
        HiveType::Map(key, value) => HiveType::Map(lower_type(key).into(), lower_type(value).into()),
        HiveType::Struct(fields) => HiveType::Struct(fields.iter().map(lower).collect()),
        HiveType::Union(branches) => HiveType::Union(branches.iter().map(lower_type).collect()),
        _ => ty.clone(),
    }
}

/// Hive keeps names in lower case.
pub(super) fn lower(field: &Field) -> Field {
    Field::new(field.name.to_lowercase(), lower_type(&field.ty))
}

/// Checks a definition, and gives it as it will read back from the catalog.
pub(super) fn settled(session: &Session, mut table: TableDef) -> Result<TableDef> {
    // Hive turns these properties into parts of the definition.
    if let Some(text) = table.properties.remove("EXTERNAL") {
        table.external = text.eq_ignore_ascii_case("true");
    }
    table.comment = table.properties.remove("comment").or(table.comment);
    if table.properties.get("external").is_some() {
        return Err(Error::usage("the property `external` has no effect in lower case", "write 'EXTERNAL'"));
    }
    // This checks the SerDe and the properties, and gives the columns of an Avro schema.
    let reading = Reading { table: Some(table.clone()), ..Reading::default() };
    let columns = session.context.scan_partitions(&[], &reading)?.schema().clone();
    if table.properties.iter().any(|(key, _)| key.starts_with("avro.schema.")) {
        table.columns = columns[..columns.len() - table.partition_columns.len()].to_vec().into();
    }
    for columns in [&mut table.columns, &mut table.partition_columns] {
        *columns = columns.iter().map(lower).collect();
    }
    for bucketing in table.bucketing.iter_mut() {
        let names = bucketing.columns.iter_mut().chain(bucketing.sorted_by.iter_mut().map(|key| &mut key.column));
        names.for_each(|name| *name = name.to_lowercase());
        bucketing.version = table.properties.parsed("bucketing_version")?.unwrap_or(bucketing.version);
    }
    table.column_comments = table.column_comments.into_iter().map(|(name, text)| (name.to_lowercase(), text)).collect();
    table.partition_columns.iter().try_for_each(check_column)?;
    Ok(TableDef { name: String::new(), database: None, location: None, ..table.to_string().parse()? })
}

/// A default would change the rows that are written. Other constraints only describe them.
pub(super) fn check_constraints(session: &Session, definition: &Definition) -> Result<()> {
    if definition.constraints.contains(&"DEFAULT") {
        return Err(unsupported("a column's DEFAULT"));
    } else if !definition.constraints.is_empty() {
        session.note("constraints are neither kept nor enforced");
    }
    Ok(())
}
