//! `CREATE TABLE`, with columns, `LIKE` or `AS SELECT`.

use hformat::{
    Error, Result, Schema, TableDef,
    core::{Field, HiveType},
};
use hformat_table::{Definition, is_serde_property, names::is_hidden};

use super::{
    Action, Parser,
    databases::default_location,
    definition::{check_constraints, settled},
    insert::Insert,
    target::is_storage_property,
};
use crate::{
    Session,
    catalog::{Edit, Name, Protection, Table},
    query::{Engine, Query},
    settings::DEFAULT_FORMAT,
    warehouse::{Change, entries},
};

enum Source {
    Columns,
    Like(Name),
    Query(Box<Query>),
}

pub(super) fn table(parser: &mut Parser<'_>, external: bool) -> Result<Action> {
    let if_not_exists = parser.keywords("IF NOT EXISTS");
    let (name, mut definition) = (parser.table()?, Definition::default());
    definition.table.external = external;
    let mut source = if parser.keywords("LIKE") { Source::Like(parser.table()?) } else { Source::Columns };
    if matches!(source, Source::Columns) && parser.peek() == Some('(') {
        definition.read_columns(parser)?;
    }
    definition.read_clauses(parser)?;
    if matches!(source, Source::Columns) && parser.keywords("AS") {
        if !definition.table.columns.is_empty() {
            return Err(Error::usage("AS SELECT takes its columns from the query", "name them there, with AS"));
        }
        source = Source::Query(parser.query()?.into());
    }
    Definition::require_end(parser)?;
    Action::write(move |session, change| match change.is_free(&name, if_not_exists)? {
        true => create(session, change, name, definition, source),
        false => Ok(()),
    })
}

/// Fills in what the statement leaves out from another table or view.
fn copy(table: &mut TableDef, model: TableDef) -> Result<()> {
    if !table.partition_columns.is_empty() || table.bucketing.is_some() {
        return Err(Error::usage("LIKE copies the partition columns and buckets", "leave those clauses out"));
    }
    let own = std::mem::take(&mut table.properties);
    if table.format.is_none() && table.serde.is_none() && !own.iter().any(|(key, _)| is_serde_property(key)) {
        let describes_files = |key: &str| {
            !key.starts_with("hformat.")
                && (is_storage_property(key)
                    || key.starts_with("avro.")
                    || key.starts_with("orc.")
                    || key.starts_with("parquet."))
        };
        table.properties = model.properties.iter().filter(|(key, _)| describes_files(key)).collect();
        table.serde = model.serde;
    }
    table.format = table.format.take().or(model.format);
    table.properties.extend(model.bucketing.iter().map(|it| ("bucketing_version", it.version.to_string())));
    table.properties.extend(own.iter());
    (table.columns, table.partition_columns) = (model.columns, model.partition_columns);
    (table.column_comments, table.bucketing) = (model.column_comments, model.bucketing);
    Ok(())
}

/// Takes the columns from a query's. It gives their order in the query.
fn take_columns(table: &mut TableDef, given: &Schema) -> Result<Vec<String>> {
    if let Some(void) = given.iter().find(|column| column.ty.any(&|ty| *ty == HiveType::Void)) {
        return Err(
            Error::usage("it is only ever NULL, and so has no type", "give it one with CAST").in_column(&void.name)
        );
    }
    let key = |key: &Field| {
        if key.ty == HiveType::Void { given.index_of(&key.name).map(|it| given[it].clone()) } else { Ok(key.clone()) }
    };
    table.partition_columns = table.partition_columns.iter().map(key).collect::<Result<_>>()?;
    table.columns =
        given.iter().filter(|it| Field::position(&table.partition_columns, &it.name).is_none()).cloned().collect();
    Ok(given.iter().map(|column| column.name.clone()).collect())
}

fn create(
    session: &Session,
    change: &mut Change,
    name: Name,
    mut definition: Definition,
    source: Source,
) -> Result<()> {
    check_constraints(session, &definition)?;
    let mut rows = None;
    match source {
        Source::Columns => {}
        Source::Like(model) => copy(&mut definition.table, change.relation(&model)?.definition)?,
        Source::Query(query) => {
            let engine = Engine::for_storing(session)?;
            let plan = engine.plan(change, &session.database, *query)?;
            rows = Some((take_columns(&mut definition.table, &Engine::columns(&plan)?)?, engine, plan));
        }
    }
    let table = &mut definition.table;
    let default = session.settings.get(DEFAULT_FORMAT).filter(|it| table.serde.is_none() && *it != "TextFile");
    table.format.get_or_insert(default.unwrap_or("text").to_lowercase());
    if table.bucketing.is_some() && table.properties.get("bucketing_version").is_none() {
        table.properties.set("bucketing_version", "2");
    }
    let location = match &table.location {
        Some(text) => change.location(text)?,
        None => default_location(session, change, &name)?,
    };
    let folder = change.path(&location);
    let has_files = entries(&folder)?.iter().any(|name| !is_hidden(name));
    if table.location.is_none() && folder.exists() || rows.is_some() {
        change.claims(None)?.check_alone(&folder, None)?;
    }
    if has_files && rows.is_some() {
        return Err(Error::usage("the new table's folder holds files", "move them away, or give another LOCATION")
            .in_file(folder.display()));
    } else if has_files && table.location.is_none() {
        session.note(format!("{} holds files already: they are now the table's", folder.display()));
    }
    let definition = settled(session, definition.finish()?)?;
    let table = Table { name, definition, location, protection: Protection::default(), view: None };
    change.make_folder(&folder)?;
    change.edit(Edit::PutTable(table.clone().into()));
    let Some((columns, engine, plan)) = rows else { return Ok(()) };
    Insert::filling(table, columns).write(session, change, &engine, plan.into())
}
