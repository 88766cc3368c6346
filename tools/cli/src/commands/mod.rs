//! One module for each subcommand.

mod cat;
mod convert;
mod schema;
mod verify;

pub use cat::Cat;
pub use convert::Convert;
pub use schema::Schema;
pub use verify::Verify;
