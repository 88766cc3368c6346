//! Locations as users write them, as the catalog stores them, and as paths.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use hformat::{Error, Result};
use hformat_table::managed;

use super::{OWN_FOLDER, TRASH, Warehouse, at};

/// An absolute path with no link, `.` or `..` in it. It need not exist.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let mut real = PathBuf::new();
    for part in at(path, std::path::absolute(path))?.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        match real.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => real = at(&real, found)?,
        }
    }
    Ok(real)
}

/// The path in a `LOCATION`, `INPATH` or `DIRECTORY`.
pub(crate) fn local_path(text: &str) -> Result<&Path> {
    let path = text
        .strip_prefix("file://")
        .filter(|path| path.starts_with('/'))
        .or(text.strip_prefix("file:"))
        .unwrap_or(text);
    if path.is_empty() || path.contains("://") || path != text && path.starts_with("//") {
        let remedy = "name a local folder; `hformat convert` can copy a table from a store to one";
        return Err(Error::unsupported(format!("'{text}' is not a local path"), remedy));
    }
    Ok(Path::new(path))
}

/// The names in a folder, in order, but for hformat's own. A folder that does not exist has none.
pub(crate) fn entries(folder: &Path) -> Result<Vec<String>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => at(folder, listed)?,
    };
    let mut names = Vec::new();
    for entry in listed {
        let not_text = |_| Error::unsupported("a name in it is not UTF-8", "rename that").in_file(folder.display());
        let name = at(folder, entry)?.file_name().into_string().map_err(not_text)?;
        managed::check_entry(folder, &name)?;
        names.extend((name != TRASH && !name.starts_with(".hformat")).then_some(name));
    }
    names.sort_unstable();
    Ok(names)
}

impl Warehouse {
    pub(crate) fn path(&self, location: &Path) -> PathBuf {
        self.root.join(location).components().collect()
    }

    /// A path as the catalog stores it.
    pub(crate) fn stored(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root).unwrap_or(path).to_owned()
    }

    /// A location as Hive prints one.
    pub(crate) fn url(&self, location: &Path) -> String {
        format!("file:{}", self.path(location).display())
    }

    /// Whether a resolved path holds the warehouse's own files, or lies among them.
    pub(super) fn is_reserved(&self, path: &Path) -> bool {
        self.root.starts_with(path) || [OWN_FOLDER, TRASH].iter().any(|own| path.starts_with(self.root.join(own)))
    }

    /// A folder that a statement names, as the catalog stores it.
    pub(crate) fn location(&self, text: &str) -> Result<PathBuf> {
        self.checked(resolve(local_path(text)?)?)
    }

    /// The same, where a relative path starts at another location.
    pub(crate) fn location_from(&self, base: &Path, text: &str) -> Result<PathBuf> {
        self.checked(resolve(&self.path(base).join(local_path(text)?))?)
    }

    fn checked(&self, path: PathBuf) -> Result<PathBuf> {
        let cause = if self.is_reserved(&path) {
            "it holds the warehouse's catalog or trash, or lies in one of them"
        } else if path.exists() && !path.is_dir() {
            "it is a file"
        } else {
            return managed::check_place(&path).map(|()| self.stored(&path));
        };
        Err(Error::usage(cause, "name a folder that is for these files alone").in_file(path.display()))
    }
}
