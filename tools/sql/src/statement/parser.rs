//! The phrases that many statements share.

use std::ops::{Deref, DerefMut};

use hformat::{Error, Result};
use hformat_table::Scanner;

use crate::{catalog::Name, query::Tokens, warehouse::Removal};

const LONGEST_NAME: usize = 128;

pub(super) struct Parser<'a> {
    scanner: Scanner<'a>,
    text: &'a str,
    /// Where bare names are found.
    pub database: &'a str,
    /// Whether an error says its own place, as one in a query does.
    placed: bool,
}

impl<'a> Deref for Parser<'a> {
    type Target = Scanner<'a>;

    fn deref(&self) -> &Scanner<'a> {
        &self.scanner
    }
}

impl DerefMut for Parser<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.scanner
    }
}

/// Names become folders, so only those that Hive allows will do.
fn checked(name: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_allowed) {
        let remedy = format!("use up to {LONGEST_NAME} ASCII letters, digits and underscores");
        return Err(Error::usage(format!("`{name}` cannot name a table or a database"), remedy));
    }
    Ok(name.to_ascii_lowercase())
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, database: &'a str) -> Self {
        Self { scanner: Scanner::new(text), text, database, placed: false }
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        if self.placed { error } else { self.scanner.locate(error) }
    }

    pub(super) fn require_end(&mut self) -> Result<()> {
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// The words that come next, in capitals, to name what is refused.
    pub(super) fn next_words(&self, count: usize) -> String {
        let mut ahead = self.scanner;
        (0..count).map(|_| ahead.word().to_uppercase()).collect::<Vec<_>>().join(" ").trim_end().to_owned()
    }

    pub(super) fn database_name(&mut self) -> Result<String> {
        checked(&self.name()?)
    }

    pub(super) fn table(&mut self) -> Result<Name> {
        let mut ahead = self.scanner;
        if (0..2).all(|_| ahead.name().is_ok() && ahead.take('.')) {
            return Err(super::unsupported("a name of three parts"));
        }
        let (database, table) = self.table_name()?;
        Ok(Name { database: checked(database.as_deref().unwrap_or(self.database))?, table: checked(&table)? })
    }

    pub(super) fn column(&mut self) -> Result<String> {
        Ok(self.name()?.to_lowercase())
    }

    /// The string after these words, if they are next.
    pub(super) fn string_after(&mut self, words: &str) -> Result<Option<String>> {
        self.keywords(words).then(|| self.string()).transpose()
    }

    pub(super) fn removal(&mut self) -> Removal {
        if self.keywords("PURGE") { Removal::Purge } else { Removal::Trash }
    }

    /// Whether `CASCADE` is next, and not `RESTRICT` or nothing.
    pub(super) fn cascade(&mut self) -> bool {
        !self.keywords("RESTRICT") && self.keywords("CASCADE")
    }

    /// A query's tokens, up to the end or an `INSERT`.
    pub(super) fn tokens(&mut self) -> Result<Tokens> {
        Tokens::read(&mut self.scanner, self.text)
    }

    pub(super) fn parse(&mut self, tokens: Tokens) -> Result<crate::query::Query> {
        tokens.parse().inspect_err(|_| self.placed = true)
    }

    pub(super) fn query(&mut self) -> Result<crate::query::Query> {
        self.tokens().and_then(|tokens| self.parse(tokens))
    }
}
