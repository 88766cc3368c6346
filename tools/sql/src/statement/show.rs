//! `SHOW`.

use hformat::{
    Error, Result, TableDef,
    core::{predicate::Pattern, quote_name},
};
use hformat_table::{is_serde_property, quote_string};

use super::{Action, Parser, spec::Spec};
use crate::{
    catalog::{Name, Table, View},
    session::Answer,
};

fn list(column: &'static str, names: impl IntoIterator<Item = String>) -> Result<Answer> {
    Ok(Answer::Rows(vec![column], names.into_iter().map(|name| vec![name]).collect()))
}

/// Hive's patterns have `*`, `.` and `|`. Hive 4 also takes those of `LIKE`.
fn pattern(parser: &mut Parser<'_>) -> Result<impl Fn(&String) -> bool + use<>> {
    let text =
        if parser.keywords("LIKE") || parser.at_string() { parser.string()?.to_lowercase() } else { "*".to_owned() };
    let text = if text.contains('%') { text } else { text.replace('_', "\\_") };
    let like = text.replace(".*", "%").replace('*', "%").replace('.', "_");
    let patterns: Vec<Pattern> = like.split('|').map(|text| Pattern::new(text.trim())).collect();
    Ok(move |name: &String| patterns.iter().any(|pattern| pattern.matches(name.as_bytes())))
}

fn source(parser: &mut Parser<'_>) -> bool {
    parser.keywords("IN") || parser.keywords("FROM")
}

pub(super) fn databases(parser: &mut Parser<'_>) -> Result<Action> {
    let matches = pattern(parser)?;
    Action::read(move |_, it| {
        list("database_name", it.catalog.databases()?.into_iter().map(|it| it.name).filter(matches))
    })
}

pub(super) fn relations(parser: &mut Parser<'_>, only_views: bool) -> Result<Action> {
    let database = if source(parser) { parser.database_name()? } else { parser.database.to_owned() };
    let matches = pattern(parser)?;
    Action::read(move |_, warehouse| {
        let names = warehouse.catalog.names(&warehouse.database(&database)?.name)?.into_iter();
        list("tab_name", names.filter(|(_, is_view)| *is_view || !only_views).map(|(name, _)| name).filter(matches))
    })
}

pub(super) fn functions(parser: &mut Parser<'_>) -> Result<Action> {
    let matches = pattern(parser)?;
    Action::read(move |_, _| {
        list("function", crate::query::function_names().into_iter().map(str::to_owned).filter(matches))
    })
}

pub(super) fn columns(parser: &mut Parser<'_>) -> Result<Action> {
    let mut name = if source(parser) { parser.table()? } else { return Err(parser.expected("FROM or IN")) };
    if source(parser) {
        name.database = parser.database_name()?;
    }
    Action::read(move |_, warehouse| {
        let TableDef { columns, partition_columns, .. } = warehouse.relation(&name)?.definition;
        list("field", columns.iter().chain(partition_columns.iter()).map(|column| column.name.clone()))
    })
}

pub(super) fn partitions(parser: &mut Parser<'_>) -> Result<Action> {
    let (name, spec) = (parser.table()?, Spec::read(parser)?);
    Action::read(move |_, warehouse| {
        let table = warehouse.table(&name)?;
        if !table.is_partitioned() {
            return Err(Error::usage(format!("`{name}` is not partitioned"), "see DESCRIBE"));
        }
        list(
            "partition",
            spec.unwrap_or_default().select(&table, &table.parts(warehouse)?)?.into_iter().map(|it| it.name),
        )
    })
}

/// A table's own properties, with those that stand for parts of its definition.
pub(super) fn table_properties(table: &TableDef) -> Vec<[String; 2]> {
    let mut all = table.properties.clone();
    all.extend(
        table
            .external
            .then_some(("EXTERNAL", "TRUE"))
            .into_iter()
            .chain(table.comment.as_deref().map(|it| ("comment", it))),
    );
    all.iter()
        .filter(|(key, _)| !is_serde_property(key))
        .map(|(key, value)| [key.to_owned(), value.to_owned()])
        .collect()
}

pub(super) fn properties(parser: &mut Parser<'_>) -> Result<Action> {
    let name = parser.table()?;
    let keys = if parser.peek() == Some('(') { parser.list(|scanner| scanner.text())? } else { Vec::new() };
    Action::read(move |_, warehouse| {
        let table = warehouse.relation(&name)?.definition;
        let all = table_properties(&table);
        let one = |key: &String| {
            let value = all
                .iter()
                .find(|[known, _]| known == key)
                .map(|[_, value]| value.as_str())
                .or(table.properties.get(key));
            let missing =
                || Error::usage(format!("`{name}` has no property '{key}'"), "leave out the key to list them");
            Ok(vec![key.clone(), value.ok_or_else(missing)?.to_owned()])
        };
        let rows = if keys.is_empty() {
            all.iter().map(Vec::from).collect()
        } else {
            keys.iter().map(one).collect::<Result<_>>()?
        };
        Ok(Answer::Rows(vec!["prpt_name", "prpt_value"], rows))
    })
}

fn create_view(name: &Name, definition: &TableDef, view: &View) -> String {
    let comment = |text: Option<&String>, start| {
        text.map(|text| format!("{start}COMMENT {}", quote_string(text))).unwrap_or_default()
    };
    let columns = definition
        .columns
        .iter()
        .map(|it| quote_name(&it.name) + &comment(definition.column_comments.get(&it.name), " "));
    let pairs =
        definition.properties.iter().map(|(key, value)| format!("{} = {}", quote_string(key), quote_string(value)));
    let (columns, pairs) = (columns.collect::<Vec<_>>().join(",\n  "), pairs.collect::<Vec<_>>().join(",\n  "));
    let properties = if pairs.is_empty() { pairs } else { format!("\nTBLPROPERTIES (\n  {pairs})") };
    let (database, table, comment) =
        (quote_name(&name.database), quote_name(&name.table), comment(definition.comment.as_ref(), "\n"));
    format!("CREATE VIEW {database}.{table} (\n  {columns}){comment}{properties}\nAS {}", view.query)
}

pub(super) fn create_table(parser: &mut Parser<'_>) -> Result<Action> {
    let name = parser.table()?;
    Action::read(move |_, warehouse| {
        let Table { name, definition, location, view, .. } = warehouse.relation(&name)?;
        Ok(Answer::Text(
            "createtab_stmt",
            match view {
                Some(view) => create_view(&name, &definition, &view),
                None => TableDef {
                    name: name.table,
                    database: Some(name.database),
                    location: Some(warehouse.url(&location)),
                    ..definition
                }
                .to_string(),
            },
        ))
    })
}
