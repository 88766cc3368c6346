//! `CREATE DATABASE` and `ALTER DATABASE`, and where new folders go.

use std::path::PathBuf;

use hformat::{Error, Result};

use super::{Action, Parser, unsupported};
use crate::{
    Session,
    catalog::{DEFAULT_DATABASE, Database, Edit, Name},
    settings::WAREHOUSE_DIR,
    warehouse::{Warehouse, local_path, resolve},
};

/// Where new databases, and the default database's new tables, go.
fn top(session: &Session, warehouse: &Warehouse) -> Result<PathBuf> {
    let Some(text) = session.settings.get(WAREHOUSE_DIR) else { return Ok(PathBuf::new()) };
    if resolve(local_path(text)?)? == warehouse.root { Ok(PathBuf::new()) } else { warehouse.location(text) }
}

/// The location of a table that names none.
pub(super) fn default_location(session: &Session, warehouse: &Warehouse, name: &Name) -> Result<PathBuf> {
    let database = warehouse.database(&name.database)?;
    Ok(if database.name == DEFAULT_DATABASE { top(session, warehouse)? } else { database.location }.join(&name.table))
}

pub(super) fn create(parser: &mut Parser<'_>) -> Result<Action> {
    let if_not_exists = parser.keywords("IF NOT EXISTS");
    let (mut database, mut location) = (Database { name: parser.database_name()?, ..Database::default() }, None);
    while parser.peek().is_some() {
        if parser.keywords("COMMENT") {
            database.comment = Some(parser.string()?);
        } else if parser.keywords("LOCATION") {
            location = Some(parser.string()?);
        } else if parser.keywords("WITH DBPROPERTIES") {
            database.properties.extend(parser.properties()?);
        } else {
            return Err(parser.expected("COMMENT, LOCATION or WITH DBPROPERTIES"));
        }
    }
    Action::write(move |session, change| {
        if change.find_database(&database.name)?.is_some() {
            let exists =
                Error::usage(format!("the database `{}` already exists", database.name), "choose another name");
            return if if_not_exists { Ok(()) } else { Err(exists) };
        }
        database.location = match location {
            Some(text) => change.location(&text)?,
            None => top(session, change)?.join(format!("{}.db", database.name)),
        };
        change.make_folder(&change.path(&database.location))?;
        change.edit(Edit::PutDatabase(database));
        Ok(())
    })
}

pub(super) fn alter(parser: &mut Parser<'_>) -> Result<Action> {
    let name = parser.database_name()?;
    if !parser.keywords("SET DBPROPERTIES") {
        return Err(unsupported(format!("ALTER DATABASE ... {}", parser.next_words(2))));
    }
    let properties = parser.properties()?;
    Action::write(move |_, change| {
        let mut database = change.database(&name)?;
        database.properties.extend(properties);
        change.edit(Edit::PutDatabase(database));
        Ok(())
    })
}
