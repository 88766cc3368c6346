//! The record of a transaction's changes, from which the next run can finish or undo it.
//!
//! ```text
//! hformat-journal 1
//! swap <old folder's inode> <new folder's inode> <path in the table>
//! add <inode> <path in the table>
//! old|new|link <inode> <size> <modified, ns> <path in that folder>
//! end
//! ```

use std::{
    ffi::OsString,
    fmt::Write,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path, PathBuf},
};

use hformat_core::{Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::Stamp;

const HEADING: &str = "hformat-journal 1";
const END: &str = "end";
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A file that the change replaces.
    Old,
    /// A file that the job wrote.
    New,
    /// A file that stays, and so is in both folders.
    Link,
}

const ROLES: [(&str, Role); 3] = [("old", Role::Old), ("new", Role::New), ("link", Role::Link)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub role: Role,
    pub stamp: Stamp,
    /// From its change's path. Empty if that is the file itself.
    pub path: PathBuf,
}

impl Listed {
    /// Whether a file is this one. A linked file may go on being written to.
    pub(super) fn is(&self, found: Option<Stamp>) -> bool {
        found.is_some_and(|found| found == self.stamp || self.role == Role::Link && found.inode == self.stamp.inode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// A staged file or folder, which has this inode, takes a name that is free.
    Add { new: u64 },
    /// A staged folder and the table's, which have these inodes, change places.
    Swap { old: u64, new: u64 },
}

/// One rename.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Change {
    pub action: Action,
    /// From the table's folder, and from the staged one.
    pub path: PathBuf,
    pub files: Vec<Listed>,
}

pub(super) fn print(changes: &[Change]) -> String {
    let escaped = |path: &Path| percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string();
    let mut text = format!("{HEADING}\n");
    for Change { action, path, files } in changes {
        _ = match action {
            Action::Add { new } => writeln!(text, "add {new} {}", escaped(path)),
            Action::Swap { old, new } => writeln!(text, "swap {old} {new} {}", escaped(path)),
        };
        for Listed { role, stamp: Stamp { inode, size, modified }, path } in files {
            _ = writeln!(text, "{} {inode} {size} {modified} {}", ROLES[*role as usize].0, escaped(path));
        }
    }
    text + END + "\n"
}

fn parse_line(line: &str, changes: &mut Vec<Change>) -> Option<()> {
    let (words, path) = line.rsplit_once(' ')?;
    let path = PathBuf::from(OsString::from_vec(percent_decode_str(path).collect()));
    path.components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
    let action = match words.split(' ').collect::<Vec<_>>()[..] {
        ["add", new] => Action::Add { new: new.parse().ok()? },
        ["swap", old, new] => Action::Swap { old: old.parse().ok()?, new: new.parse().ok()? },
        [role, inode, size, modified] => {
            let role = ROLES.iter().find(|(word, _)| *word == role)?.1;
            let stamp =
                Stamp { inode: inode.parse().ok()?, size: size.parse().ok()?, modified: modified.parse().ok()? };
            changes.last_mut()?.files.push(Listed { role, stamp, path });
            return Some(());
        }
        _ => return None,
    };
    changes.push(Change { action, path, files: Vec::new() });
    Some(())
}

pub(super) fn parse(text: &str) -> Result<Vec<Change>> {
    let mut lines = text.lines();
    if lines.next() != Some(HEADING) {
        let cause = "an interrupted job left this journal, whose version is not known";
        return Err(Error::unsupported(cause, "finish the job with the version of hformat that started it"));
    }
    let mut changes = Vec::new();
    if lines.next_back() != Some(END) || !lines.all(|line| parse_line(line, &mut changes).is_some()) {
        let remedy = "the folder `new` beside it may hold some of the table's files: look before you remove them";
        return Err(Error::corrupt("the journal of an interrupted job is damaged").with_remedy(remedy));
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str =
        "hformat-journal 1\nswap 7 8 k=a%20b%252F\nold 1 2 -3 x%0A%FF\nlink 4 5 6 sub/y\nadd 3 \nnew 9 0 1 z\nend\n";

    #[test]
    fn version_1_is_read_and_written_as_documented() {
        let changes = parse(TEXT).unwrap();
        assert_eq!((changes[0].action, changes[0].path.to_str()), (Action::Swap { old: 7, new: 8 }, Some("k=a b%2F")));
        assert_eq!(changes[0].files[0].path.as_os_str().as_bytes(), b"x\n\xFF");
        assert_eq!(print(&changes), TEXT);
    }

    #[test]
    fn a_journal_that_is_cut_newer_or_leads_outside_is_refused() {
        for (from, to) in
            [("end\n", ""), ("journal 1", "journal 2"), ("sub/y", "../y"), ("sub/y", "/y"), ("link", "drop")]
        {
            assert!(parse(&TEXT.replace(from, to)).is_err(), "{to}");
        }
    }
}
