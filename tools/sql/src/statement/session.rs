//! `SET`, `RESET` and `USE`.

use hformat::Result;

use super::{Action, Parser};
use crate::{
    session::{Answer, Session},
    settings::WAREHOUSE_DIR,
    warehouse::{Warehouse, resolve},
};

fn list(session: &Session, key: &str) -> Result<Answer> {
    let (mut all, folder) = (session.settings.all(), resolve(session.folder()?)?.display().to_string());
    all.entry(WAREHOUSE_DIR).or_insert(&folder);
    let line = |(key, value)| format!("{key}={value}\n");
    Ok(Answer::Text(
        "set",
        match session.settings.get(key).or(all.get(key).copied()) {
            _ if key.is_empty() || key == "-v" => all.into_iter().map(line).collect(),
            Some(value) => line((key, value)),
            None => format!("{key} is undefined"),
        },
    ))
}

pub(super) fn set(parser: &mut Parser<'_>) -> Result<Action> {
    let text = parser.rest().to_owned();
    parser.advance(text.len());
    Ok(Action::Session(Box::new(move |session| match text.split_once('=') {
        Some((key, value)) => session.set(key.trim(), value.trim()).map(|()| Answer::Nothing),
        None if text.trim().contains(' ') => Err(super::unsupported(format!("SET {}", text.trim()))),
        None => list(session, text.trim()),
    })))
}

pub(super) fn reset(_: &mut Parser<'_>) -> Result<Action> {
    Ok(Action::Session(Box::new(|session| {
        session.settings.reset();
        Ok(Answer::Nothing)
    })))
}

pub(super) fn use_database(parser: &mut Parser<'_>) -> Result<Action> {
    let name = parser.database_name()?;
    Ok(Action::Session(Box::new(move |session| {
        session.database = Warehouse::read(session.folder()?)?.database(&name)?.name;
        Ok(Answer::Nothing)
    })))
}
