//! Output appears whole or not at all: it is written under a hidden name, flushed to disk, then renamed.
//!
//! One file is a [`StagedFile`]. Changes to a table are [`Transaction`]s in its locked [`Workspace`]:
//!
//! ```text
//! table/.hformat/0/new/dt=1/...     the staged folders, laid out as the table is
//!                  journal          exists from before the first change until all are made, or undone
//!                  settled          its name from then on, while what is left in new/ is removed
//! ```
//!
//! docs/concatenate.md gives the order of the steps, and the journal's format.

pub(crate) mod disk;
mod durable;
#[cfg(test)]
pub(crate) mod faults;
mod file;
mod journal;
mod settle;
mod stamp;
#[cfg(test)]
mod tests;
mod transaction;
mod workspace;

use std::{
    io,
    path::{Path, PathBuf},
};

pub(crate) use file::StagedFile;
use hformat_core::{Error, Result};
pub(crate) use stamp::Stamp;
pub(crate) use transaction::{Transaction, is_in_flight};
pub(crate) use workspace::{Workspace, has_unfinished_job};

pub(crate) fn already_exists(remedy: &str) -> Error {
    Error::from(io::Error::new(io::ErrorKind::AlreadyExists, "it already exists")).with_remedy(remedy)
}

/// `base.join(path)`, without the slash that an empty `path` would add.
pub(crate) fn under(base: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { base.to_owned() } else { base.join(path) }
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(crate) fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The real place of a path that need not exist, so that a link is written through.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let path = std::path::absolute(path)?;
        let missing = path.parent().zip(path.file_name()).filter(|_| error.kind() == io::ErrorKind::NotFound);
        let (parent, name) = missing.ok_or(error)?;
        Ok(resolve(parent)?.join(name))
    })
}

/// The real place of an output, which must neither hold an input nor lie inside one.
pub(crate) fn resolve_output(output: &Path, inputs: &[PathBuf]) -> Result<PathBuf> {
    let output = resolve(output)?;
    let overlaps = |input: PathBuf| input.starts_with(&output) || output.starts_with(&input);
    match inputs.iter().find(|input| input.canonicalize().is_ok_and(overlaps)) {
        Some(input) => {
            Err(Error::usage(format!("the output overlaps the input {}", input.display()), "write somewhere else"))
        }
        None => Ok(output),
    }
}
