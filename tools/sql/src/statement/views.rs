//! `CREATE VIEW`, `ALTER VIEW` and `DROP VIEW`.

use hformat::{Error, Result, TableDef, core::Field};

use super::{Action, Parser, alter, definition::settled, drop::may_be_missing, unsupported};
use crate::{
    Session,
    catalog::{Edit, Name, Protection, Table, View},
    query::{Engine, Query},
    warehouse::Change,
};

/// A query, and its text.
fn query(parser: &mut Parser<'_>) -> Result<(String, Query)> {
    Ok((parser.rest().trim().to_owned(), parser.query()?))
}

/// Stores a view with the columns that its query has now. `names` may rename them.
fn define(
    session: &Session,
    change: &mut Change,
    name: Name,
    (mut definition, names): (TableDef, Vec<String>),
    (text, query): (String, Query),
) -> Result<()> {
    let (plan, columns_seen) = Engine::for_showing(session)?.plan_view(change, &session.database, query, &name)?;
    definition.columns = Engine::columns(&plan)?;
    if !names.is_empty() {
        if names.len() != definition.columns.len() {
            let cause =
                format!("the view names {} columns, and its query gives {}", names.len(), definition.columns.len());
            return Err(Error::usage(cause, "name each of them"));
        }
        definition.columns =
            names.iter().zip(definition.columns.iter()).map(|(name, it)| Field::new(name, it.ty.clone())).collect();
    }
    let view = Some(View { query: text, database: session.database.clone(), columns_seen });
    let (definition, protection) = (settled(session, definition)?, Protection::default());
    change.edit(Edit::PutTable(Table { name, definition, location: Default::default(), protection, view }.into()));
    Ok(())
}

pub(super) fn create(parser: &mut Parser<'_>, replace: bool) -> Result<Action> {
    let (if_not_exists, name) = (parser.keywords("IF NOT EXISTS"), parser.table()?);
    let (mut definition, mut names) = (TableDef::default(), Vec::new());
    if parser.peek() == Some('(') {
        names = parser.list(|scanner| {
            let name = scanner.name()?;
            let comment = scanner.keywords("COMMENT").then(|| scanner.string()).transpose()?;
            definition.column_comments.extend(comment.map(|text| (name.clone(), text)));
            Ok(name)
        })?;
    }
    definition.comment = parser.string_after("COMMENT")?;
    if parser.keywords("TBLPROPERTIES") {
        definition.properties.extend(parser.properties()?);
    } else if parser.keywords("PARTITIONED ON") {
        return Err(unsupported("a view that is PARTITIONED ON columns"));
    }
    parser.require_keywords("AS")?;
    let query = query(parser)?;
    Action::write(move |session, change| {
        if !change.is_free(&name, if_not_exists || replace)? {
            if !replace {
                return Ok(());
            }
            change.view(&name)?;
        }
        define(session, change, name, (definition, names), query)
    })
}

pub(super) fn alter(parser: &mut Parser<'_>) -> Result<Action> {
    let name = parser.table()?;
    if parser.keywords("RENAME TO") {
        let new = parser.table()?;
        Action::write(move |session, change| alter::rename(session, change, change.view(&name)?, new))
    } else if parser.keywords("AS") {
        let query = query(parser)?;
        Action::write(move |session, change| {
            let definition = TableDef { column_comments: Default::default(), ..change.view(&name)?.definition };
            define(session, change, name, (definition, Vec::new()), query)
        })
    } else {
        alter::properties(parser, &name, true)?
            .ok_or_else(|| unsupported(format!("ALTER VIEW ... {}", parser.next_words(2))))
    }
}

pub(super) fn drop(parser: &mut Parser<'_>) -> Result<Action> {
    let (if_exists, name) = (parser.keywords("IF EXISTS"), parser.table()?);
    Action::write(move |session, change| {
        if !may_be_missing(session, if_exists) || change.catalog.table(&name)?.is_some() {
            change.edit(Edit::DropTable(change.view(&name)?.name));
        }
        Ok(())
    })
}
