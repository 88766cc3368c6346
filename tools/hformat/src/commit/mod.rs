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
//! docs/concatenate.md gives the order of the steps, and the journal's format. A store has no renames, and takes
//! [`Uploads`] instead.

pub(crate) mod disk;
mod durable;
#[cfg(test)]
pub(crate) mod faults;
mod file;
mod journal;
mod ledger;
mod settle;
mod stage;
mod stamp;
#[cfg(test)]
mod tests;
mod transaction;
mod uploads;
mod workspace;

use std::{
    io,
    path::{Path, PathBuf},
};

pub(crate) use file::StagedFile;
use hformat_core::{Error, Result, store::split_url};
pub(crate) use ledger::{disowned_files, settle_table, unique_name};
pub(crate) use stage::Stage;
pub(crate) use stamp::Stamp;
pub(crate) use transaction::{Transaction, is_in_flight};
pub(crate) use uploads::Uploads;
pub(crate) use workspace::{Workspace, has_unfinished_job};

use crate::storage::{accepted, is_url, real};

pub(crate) fn already_exists(remedy: &str) -> Error {
    Error::from(io::Error::new(io::ErrorKind::AlreadyExists, "it already exists")).with_remedy(remedy)
}

/// `base.join(path)`, without the slash that an empty `path` would add.
pub(crate) fn under(base: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { base.to_owned() } else { base.join(path) }
}

pub(crate) fn parent(path: &Path) -> &Path {
    match path.to_str().and_then(split_url) {
        Some((scheme, rest)) => {
            let above = rest.rfind('/').unwrap_or(rest.len());
            Path::new(&path.to_str().unwrap_or_default()[..scheme.len() + "://".len() + above])
        }
        None => path.parent().unwrap_or(path),
    }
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
    let output = accepted(output)?;
    let output = if is_url(&output) { output } else { resolve(&output)? };
    // One store has several schemes, such as s3 and s3a, which start alike.
    let place = |path: &Path| match path.to_str().and_then(split_url) {
        Some((scheme, rest)) => Path::new(&scheme[..1]).join(rest.trim_start_matches('/')),
        None => path.to_owned(),
    };
    let overlaps =
        |input: PathBuf| place(&input).starts_with(place(&output)) || place(&output).starts_with(place(&input));
    match inputs.iter().find(|input| real(input).is_ok_and(overlaps)) {
        Some(input) => {
            Err(Error::usage(format!("the output overlaps the input {}", input.display()), "write somewhere else"))
        }
        None => Ok(output),
    }
}
