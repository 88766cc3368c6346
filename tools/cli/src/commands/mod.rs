//! One module for each subcommand.

mod cat;
mod concatenate;
mod convert;
mod diff;
mod inspect;
mod schema;
mod sql;
mod verify;

pub use cat::Cat;
pub use concatenate::Concatenate;
pub use convert::Convert;
pub use diff::Diff;
pub use inspect::Inspect;
pub use schema::Schema;
pub use sql::Sql;
pub use verify::Verify;
