//! The lock and the journal of a table in a store: one small file that lists the files which are not the table's.
//!
//! ```text
//! hformat-ledger 1 <seconds since 1970> <owner>
//! dt=1/000000_0_copy_1                             percent-encoded, from the table's folder
//! ```
//!
//! It lists a commit's new files while they appear, then the old ones while they are removed. Readers pass over what it
//! lists, and whoever finds it abandoned deletes that. docs/stores.md says what other engines see.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use hformat_core::{Error, Result, store::Store};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::uploads::{AT_ONCE, url};
use crate::{
    Context,
    storage::{Remote, each, remote},
};

const NAME: &str = ".hformat-ledger";
const START: &str = "hformat-ledger 1 ";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// In seconds. The lease is well above a request with all its retries, and above any usual error of a clock.
const RENEWAL: u64 = 30;
const LEASE: u64 = 15 * 60;
/// How long a job waits for another's commit, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(250);

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub(crate) fn unique_name() -> String {
    format!("{:016x}", RandomState::new().hash_one((std::process::id(), SystemTime::now())))
}

struct Contents {
    renewed: u64,
    owner: String,
    files: Vec<PathBuf>,
}

fn read(store: &dyn Store, root: &Path) -> Result<Option<Contents>> {
    let path = root.join(NAME);
    let Some(bytes) = store.get(url(&path))? else { return Ok(None) };
    let parse = || {
        let mut lines = str::from_utf8(&bytes).ok()?.strip_prefix(START)?.lines();
        let (renewed, owner) = lines.next()?.split_once(' ')?;
        let file = |line| Some(root.join(&*percent_decode_str(line).decode_utf8().ok()?));
        let files = lines.map(|line| file(line).filter(|it| it.starts_with(root))).collect::<Option<_>>()?;
        Some(Contents { renewed: renewed.parse().ok()?, owner: owner.to_owned(), files })
    };
    let unknown = || Error::unsupported("it is damaged, or from a later hformat", "use the version that wrote it");
    parse().map(Some).ok_or_else(|| unknown().in_file(path.display()))
}

/// The files below a table's folder that are not the table's, because a commit is under way or was cut short.
pub(crate) fn disowned_files(context: &Context, root: &Path) -> Result<Vec<PathBuf>> {
    let Some(Remote { store, .. }) = remote(root)? else { return Ok(Vec::new()) };
    let Some(contents) = read(&*store, root)? else { return Ok(Vec::new()) };
    let remedy = "if it has died, other engines may read wrong rows until the next load clears up";
    context.report.note(format!("a job is changing {}: {remedy}", root.display()));
    Ok(contents.files)
}

/// Waits for a commit that is under way, and clears up after one that was cut short.
pub(crate) fn settle_table(context: &Context, root: &Path) -> Result<()> {
    match remote(root)? {
        Some(Remote { store, .. }) if read(&*store, root)?.is_some() => Ledger::take(context, store, root)?.settle(),
        _ => Ok(()),
    }
}

pub(super) struct Ledger {
    store: Arc<dyn Store>,
    root: PathBuf,
    contents: Contents,
}

impl Ledger {
    pub(super) fn take(context: &Context, store: Arc<dyn Store>, root: &Path) -> Result<Self> {
        let contents = Contents { renewed: now(), owner: unique_name(), files: Vec::new() };
        let mut ledger = Self { store, root: root.to_owned(), contents };
        for _ in 0..PATIENCE.div_duration_f32(POLL) as u32 {
            if ledger.write(now(), false)? {
                return Ok(ledger);
            }
            match read(&*ledger.store, root)? {
                // The answer to a request that did arrive was lost, and the request was repeated.
                Some(found) if found.owner == ledger.contents.owner => return Ok(ledger),
                Some(found) if now().saturating_sub(found.renewed) > LEASE => {
                    ledger.contents.files = found.files;
                    ledger.write(now(), true)?;
                    // Of two that take it over together, the one that wrote first gives up.
                    std::thread::sleep(POLL);
                    ledger.remove_files()?;
                    context.report.note("an interrupted job's changes were cleared up");
                    return ledger.disown(Vec::new()).map(|()| ledger);
                }
                _ => context.progress.check().map(|()| std::thread::sleep(POLL))?,
            }
        }
        let error = io::Error::new(io::ErrorKind::ResourceBusy, "another hformat job holds the lock on this table");
        let remedy = format!("try again when it has finished, or if it has died, in {} minutes", LEASE / 60);
        Err(Error::from(error).with_remedy(remedy).in_file(root.join(NAME).display()))
    }

    fn write(&mut self, renewed: u64, replace: bool) -> Result<bool> {
        self.contents.renewed = renewed;
        let line = |file: &PathBuf| {
            format!("{}\n", utf8_percent_encode(url(file.strip_prefix(&self.root).unwrap_or(file)), ESCAPED))
        };
        let text = format!("{START}{renewed} {}\n", self.contents.owner);
        let text = text + &self.contents.files.iter().map(line).collect::<String>();
        self.store.put(url(&self.root.join(NAME)), text.into(), replace)
    }

    fn check_owned(&self) -> Result<()> {
        if read(&*self.store, &self.root)?.is_some_and(|found| found.owner == self.contents.owner) {
            return Ok(());
        }
        Err(Error::from(io::Error::other("another job has taken over the lock on this table")).with_remedy("try again"))
    }

    /// Makes these the files that are not the table's.
    pub(super) fn disown(&mut self, files: Vec<PathBuf>) -> Result<()> {
        self.check_owned()?;
        self.contents.files = files;
        self.write(now(), true).map(drop)
    }

    pub(super) fn renew(&mut self) -> Result<()> {
        if now().saturating_sub(self.contents.renewed) < RENEWAL {
            return Ok(());
        }
        self.check_owned().and_then(|()| self.write(now(), true)).map(drop)
    }

    fn remove_files(&mut self) -> Result<()> {
        self.check_owned()?;
        for files in self.contents.files.clone().chunks(AT_ONCE) {
            self.renew()?;
            each(true, files, |file| self.store.delete(url(file)))?;
        }
        Ok(())
    }

    /// Removes the files that it lists, and then itself. If that fails, the next job need not wait for the lease.
    pub(super) fn settle(mut self) -> Result<()> {
        let settled = self.remove_files().and_then(|()| self.store.delete(url(&self.root.join(NAME))));
        settled.inspect_err(|_| _ = self.check_owned().and_then(|()| self.write(0, true)))
    }
}
