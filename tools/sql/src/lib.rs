//! Hive's table management and queries on a local warehouse, with no server.
//!
//! It is a library only for its tests. Use the `hformat sql` command.

mod catalog;
mod query;
mod session;
mod settings;
mod shell;
mod statement;
#[cfg(test)]
mod tests;
mod warehouse;

pub use session::{Options, Output, Session};
pub use shell::{main, statements};
