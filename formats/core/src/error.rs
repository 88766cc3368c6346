//! One error type that says where, what, and what to do. Each layer adds the part it knows.

use std::{fmt, io};

/// The result of anything in hformat that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system or the store refused.
    Io(io::ErrorKind),
    /// The bytes are not what the format allows.
    Corrupt,
    /// The file or the request is valid, but hformat does not implement it.
    Unsupported,
    /// A value that Hive would change or turn into NULL when reading.
    BadValue,
    /// A value that the output cannot hold.
    Loss,
    /// A schema is malformed, or does not fit the data or the format.
    Schema,
    /// A size or depth is past a documented limit.
    Limit,
    /// The options are wrong or incomplete.
    Usage,
}

/// Prints as: ``sales/000003_0, byte 48213, row 17, column `note`: cause; remedy``.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    offset: Option<u64>,
    row: Option<u64>,
    column: Option<String>,
    cause: String,
    remedy: Option<String>,
}

impl Error {
    /// An error with no place and no remedy yet.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Details { kind, file: None, offset: None, row: None, column: None, cause, remedy: None }))
    }

    /// Damage in a file.
    #[cold]
    pub fn corrupt(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, cause)
            .with_remedy("the file is damaged or incomplete: restore it from another copy, or try convert --salvage")
    }

    /// A file that is no longer as it was when it was listed or opened.
    #[cold]
    pub fn changed() -> Self {
        Self::from(io::Error::other("the file changed while it was being read"))
            .with_remedy("wait until its writer has finished, then try again")
    }

    /// Something valid that hformat does not implement.
    pub fn unsupported(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, cause).with_remedy(remedy)
    }

    /// A schema that is malformed or does not fit.
    pub fn schema(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Schema, cause).with_remedy(remedy)
    }

    /// Options that are wrong or incomplete.
    pub fn usage(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, cause).with_remedy(remedy)
    }

    /// A size or count past its limit.
    #[cold]
    pub fn limit(what: impl fmt::Display, found: impl fmt::Display, limit: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, format!("{what} is {found}, past the limit of {limit}"))
            .with_remedy("unless the input is damaged, rewrite it in smaller parts with the tool that made it")
    }

    /// Sets what the user can do about it.
    pub fn with_remedy(mut self, remedy: impl fmt::Display) -> Self {
        self.0.remedy = Some(remedy.to_string());
        self
    }

    /// Puts what was being read in front of the cause.
    pub fn within(mut self, part: impl fmt::Display) -> Self {
        self.0.cause = format!("{part}: {}", self.0.cause);
        self
    }

    /// Names the file, unless an inner layer did.
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| crate::store::without_secrets(&file.to_string()).into_owned());
        self
    }

    /// Drops the name of a file that the user never sees.
    pub fn without_file(mut self) -> Self {
        self.0.file = None;
        self
    }

    /// Gives the position in the stored file, unless an inner layer did. For compressed data it is the block's start.
    pub fn at_byte(mut self, offset: u64) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Names the column (a dotted path if nested), unless an inner layer did.
    pub fn in_column(mut self, column: impl fmt::Display) -> Self {
        self.0.column.get_or_insert_with(|| column.to_string());
        self
    }

    /// Gives the index of the value in the array at hand. Outer layers turn it into a row with [`Self::map_row`].
    pub fn at_row(mut self, index: usize) -> Self {
        self.0.row = Some(index as u64);
        self
    }

    /// Translates the index, from an element to its list or from a batch to its file.
    pub fn map_row(mut self, outer: impl FnOnce(u64) -> u64) -> Self {
        self.0.row = self.0.row.map(outer);
        self
    }

    /// Drops an index that cannot be translated into a row.
    pub fn without_row(mut self) -> Self {
        self.0.row = None;
        self
    }

    /// Translates an element's index into that of the list or map whose `offsets` hold it.
    pub fn in_list(self, offsets: &[i32]) -> Self {
        self.map_row(|index| offsets.partition_point(|&start| start as u64 <= index).saturating_sub(1) as u64)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether damage explains it. A size past a limit is far more often a damaged length than a real one.
    pub fn is_damage(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Corrupt | ErrorKind::Limit)
    }

    /// Whether a disk, a quota or a limit on the size of files is used up.
    pub fn is_lack_of_room(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self.0.kind, ErrorKind::Io(StorageFull | QuotaExceeded | FileTooLarge))
    }

    /// The file, if known.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The position in the stored file, if known.
    pub fn byte(&self) -> Option<u64> {
        self.0.offset
    }

    /// The row, counted from 0. Messages count from 1.
    pub fn row(&self) -> Option<u64> {
        self.0.row
    }

    /// The column, if known.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// What the user can do about it.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }

    /// The cause alone, without place or remedy.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &self.0;
        let place = [
            details.file.clone(),
            details.offset.map(|offset| format!("byte {offset}")),
            details.row.map(|row| format!("row {}", row + 1)),
            details.column.as_ref().map(|column| format!("column `{column}`")),
        ];
        let place: Vec<String> = place.into_iter().flatten().collect();
        if !place.is_empty() {
            write!(out, "{}: ", place.join(", "))?;
        }
        out.write_str(&details.cause)?;
        details.remedy.iter().try_for_each(|remedy| write!(out, "; {remedy}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // One of ours may have travelled through a `Read` or `Write`.
        let error = match error.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let remedy = match error.kind() {
            io::ErrorKind::NotFound => "check the path",
            io::ErrorKind::PermissionDenied => "check its owner and permissions",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space, or write to another disk",
            io::ErrorKind::FileTooLarge => "raise `ulimit -f`, or write to another file system",
            _ => "check the path and its file system, then try again",
        };
        Self::new(ErrorKind::Io(error.kind()), error).with_remedy(remedy)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::IoError(_, error) => error.into(),
            other => Self::corrupt(other),
        }
    }
}

/// A remedy for a misspelt name: the nearest known one, or the first few if none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 12;
    let known: Vec<&str> = known.into_iter().collect();
    let given = given.to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => format!("did you mean `{nearest}`?"),
        _ if known.len() > LISTED => format!("use one of {}, ...", known[..LISTED].join(", ")),
        _ => format!("use one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layer_adds_its_part_and_the_innermost_wins() {
        let error = Error::usage("cause", "remedy").at_row(4).in_column("a.b").in_list(&[0, 2, 2, 5]).in_column("a");
        let error = error.at_byte(9).map_row(|row| row + 100).in_file("f");
        assert_eq!(error.to_string(), "f, byte 9, row 103, column `a.b`: cause; remedy");
    }

    #[test]
    fn an_error_survives_a_trip_through_io() {
        let error = Error::from(io::Error::from(Error::corrupt("bad block").at_byte(7)));
        assert_eq!((error.kind(), error.byte()), (ErrorKind::Corrupt, Some(7)));
    }

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        assert_eq!(did_you_mean("SNAPY", ["zstd", "snappy"]), "did you mean `snappy`?");
        assert_eq!(did_you_mean("x", ["zstd", "snappy"]), "use one of zstd, snappy");
    }
}
