//! Values that were changed on the way in or out: refused, or let through and counted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Error, ErrorKind, Result, salvage::LeftOut};

/// What a job changed or assumed, gathered from every thread.
#[derive(Debug, Default)]
pub struct Report {
    counts: Mutex<BTreeMap<(String, &'static str), u64>>,
    notes: Mutex<BTreeSet<String>>,
    /// By file and first byte, so that reading twice lists nothing twice.
    left_out: Mutex<BTreeMap<String, BTreeMap<u64, LeftOut>>>,
}

/// How many values of one column met one fate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The column's dotted path; empty if the finding is about whole rows.
    pub column: String,
    /// Completes "N values ...", as in "were not numbers and became NULL".
    pub fate: &'static str,
    /// How many.
    pub count: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Report {
    /// Counts values that never stop a job, such as missing last fields.
    pub fn count(&self, column: &str, fate: &'static str, count: u64) {
        if count > 0 {
            *lock(&self.counts).entry((column.to_owned(), fate)).or_default() += count;
        }
    }

    /// Records an assumption. The same text is kept once.
    pub fn note(&self, text: impl Into<String>) {
        lock(&self.notes).insert(text.into());
    }

    /// Records a damaged part that was not read.
    pub fn leave_out(&self, part: LeftOut) {
        lock(&self.left_out).entry(part.file.clone()).or_default().insert(part.bytes.start, part);
    }

    /// The damaged parts so far, by file and place.
    pub fn left_out(&self) -> Vec<LeftOut> {
        lock(&self.left_out).values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Whether any of them is in this file.
    pub fn has_left_out(&self, file: &str) -> bool {
        lock(&self.left_out).contains_key(&*crate::store::without_secrets(file))
    }

    /// The counts so far, by column.
    pub fn findings(&self) -> Vec<Finding> {
        lock(&self.counts)
            .iter()
            .map(|((column, fate), &count)| Finding { column: column.clone(), fate, count })
            .collect()
    }

    /// The assumptions so far.
    pub fn notes(&self) -> Vec<String> {
        lock(&self.notes).iter().cloned().collect()
    }
}

/// Decides the fate of one column's bad or unstorable values. It is cheap to make, and reports when dropped.
///
/// [`crate::ReadOptions::bad_values`] and [`crate::WriteOptions::losses`] make one.
#[derive(Debug)]
pub struct Gate<'a> {
    report: &'a Report,
    column: &'a str,
    /// The kind of error to stop with, or `None` to let values through.
    refusal: Option<ErrorKind>,
    counts: Vec<(&'static str, u64)>,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(report: &'a Report, column: &'a str, refusal: Option<ErrorKind>) -> Self {
        Self { report, column, refusal, counts: Vec::new() }
    }

    /// Asks whether the value at `index` may meet `fate` (see [`Finding::fate`]).
    ///
    /// If not, the error has the cause and the remedy that `problem` gives, and adds the option that would allow it.
    #[cold]
    pub fn admit(
        &mut self,
        index: usize,
        fate: &'static str,
        problem: impl FnOnce() -> (String, String),
    ) -> Result<()> {
        let Some(kind) = self.refusal else {
            match self.counts.iter_mut().find(|(known, _)| *known == fate) {
                Some((_, count)) => *count += 1,
                None => self.counts.push((fate, 1)),
            }
            return Ok(());
        };
        let (cause, remedy) = problem();
        let option = match kind {
            ErrorKind::Loss => "--allow-loss to accept the change",
            _ => "--bad-values hive to read it as Hive does",
        };
        let error = Error::new(kind, cause).with_remedy(format!("{remedy}, or pass {option}")).at_row(index);
        Err(if self.column.is_empty() { error } else { error.in_column(self.column) })
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        for &(fate, count) in &self.counts {
            self.report.count(self.column, fate, count);
        }
    }
}
