//! HiveQL's statements. Each is read to its end, and gives an action that is run only then.

mod alter;
mod alter_columns;
mod columns;
mod create;
mod databases;
mod definition;
mod describe;
mod directory;
mod drop;
mod insert;
mod load;
mod parser;
mod partitions;
mod session;
mod show;
mod spec;
mod target;
mod views;

use hformat::{Error, Result};
use parser::Parser;

use crate::{
    session::{Answer, Session},
    warehouse::{Change, Warehouse},
};

type Alone = dyn FnOnce(&mut Session) -> Result<Answer>;
type Reader = dyn FnOnce(&Session, &Warehouse) -> Result<Answer>;
type Writer = dyn FnOnce(&Session, &mut Change) -> Result<()>;

pub(crate) enum Action {
    Session(Box<Alone>),
    Read(Box<Reader>),
    Write(Box<Writer>),
}

impl Action {
    fn read(read: impl FnOnce(&Session, &Warehouse) -> Result<Answer> + 'static) -> Result<Self> {
        Ok(Self::Read(Box::new(read)))
    }

    fn write(plan: impl FnOnce(&Session, &mut Change) -> Result<()> + 'static) -> Result<Self> {
        Ok(Self::Write(Box::new(plan)))
    }
}

type Grammar = fn(&mut Parser<'_>) -> Result<Action>;

/// The words that start each statement, and what reads the rest.
const STATEMENTS: &[(&str, Grammar)] = &[
    ("SET", session::set),
    ("RESET", session::reset),
    ("USE", session::use_database),
    ("CREATE DATABASE", databases::create),
    ("CREATE SCHEMA", databases::create),
    ("ALTER DATABASE", databases::alter),
    ("ALTER SCHEMA", databases::alter),
    ("DROP DATABASE", drop::database),
    ("DROP SCHEMA", drop::database),
    ("CREATE TABLE", |parser| create::table(parser, false)),
    ("CREATE MANAGED TABLE", |parser| create::table(parser, false)),
    ("CREATE EXTERNAL TABLE", |parser| create::table(parser, true)),
    ("ALTER TABLE", alter::table),
    ("DROP TABLE", drop::table),
    ("TRUNCATE", drop::truncate),
    ("MSCK", partitions::check),
    ("CREATE VIEW", |parser| views::create(parser, false)),
    ("CREATE OR REPLACE VIEW", |parser| views::create(parser, true)),
    ("ALTER VIEW", views::alter),
    ("DROP VIEW", views::drop),
    ("SHOW DATABASES", show::databases),
    ("SHOW SCHEMAS", show::databases),
    ("SHOW TABLES", |parser| show::relations(parser, false)),
    ("SHOW VIEWS", |parser| show::relations(parser, true)),
    ("SHOW COLUMNS", show::columns),
    ("SHOW PARTITIONS", show::partitions),
    ("SHOW TBLPROPERTIES", show::properties),
    ("SHOW CREATE TABLE", show::create_table),
    ("SHOW FUNCTIONS", show::functions),
    ("DESCRIBE", describe::describe),
    ("DESC", describe::describe),
    ("LOAD DATA", load::data),
    ("EXPLAIN", |parser| insert::query_or_insert(parser, true)),
];

/// The first words of the other statements that Hive has.
const OTHERS: [&str; 22] = [
    "ABORT", "ADD", "ALTER", "ANALYZE", "COMMIT", "CREATE", "DELETE", "DFS", "DROP", "EXPORT", "GRANT", "IMPORT",
    "KILL", "LIST", "LOCK", "MERGE", "REVOKE", "ROLLBACK", "SHOW", "SOURCE", "UNLOCK", "UPDATE",
];

pub(crate) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} is not supported"), "docs/sql.md lists what is")
}

fn action(parser: &mut Parser<'_>) -> Result<Action> {
    if let Some((_, grammar)) = STATEMENTS.iter().find(|(words, _)| parser.keywords(words)) {
        return grammar(parser);
    }
    if insert::is_next(parser) {
        return insert::query_or_insert(parser, false);
    }
    let first = { **parser }.word().to_uppercase();
    if OTHERS.contains(&first.as_str()) {
        let has_object = ["ADD", "ALTER", "ANALYZE", "CREATE", "DROP", "SHOW"].contains(&first.as_str());
        return Err(unsupported(parser.next_words(1 + usize::from(has_object))));
    }
    let known = STATEMENTS.iter().filter_map(|(words, _)| words.split(' ').next()).chain(["SELECT", "INSERT"]);
    let known: std::collections::BTreeSet<&str> = known.collect();
    Err(parser.expected("a statement").with_remedy(hformat::core::did_you_mean(&first, known)))
}

pub(crate) fn parse(text: &str, database: &str) -> Result<Action> {
    let mut parser = Parser::new(text, database);
    let whole = action(&mut parser).and_then(|action| parser.require_end().map(|()| action));
    whole.map_err(|error| parser.locate(error))
}
