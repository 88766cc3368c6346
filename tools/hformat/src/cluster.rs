//! Spreads a conversion or a concatenation over other processes, by partition.
//!
//! The driver locks the table and plans [`Task`]s. Each attempt at a task writes to a hidden folder of its own, so a task
//! may run twice, even at once, or die. The driver takes the files of one [`Attempt`] for each, and commits them together.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use hformat_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Context, Portion,
    commit::{Stage, Stamp, disk, parent, under, unique_name},
    concatenate::{Merged, Selected},
    storage::{Remote, each, is_url, remote},
};

/// Other processes that see the same files, as the same user.
pub trait Cluster {
    /// The most tasks to make. A few for each core evens out their sizes.
    fn most_tasks(&self) -> usize;

    /// Has each task run by [`Context::run_conversion`] or [`Context::run_concatenation`], with the driver's options.
    /// It gives one successful attempt for each, in order.
    fn run(&self, tasks: Vec<Task>) -> Result<Vec<Attempt>>;
}

/// Some partitions of a job. Only the same version of hformat can take it in serialised form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// The folder that holds each attempt's own.
    attempts: PathBuf,
    pub(crate) work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    Convert { rows: Portion, target: PathBuf },
    Concatenate { table: PathBuf, partitions: Vec<Selected> },
}

/// What one run of a task staged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    folder: PathBuf,
    /// As paths from the folder.
    files: Files,
    pub(crate) rows: u64,
    pub(crate) merged: Vec<Merged>,
    notes: Vec<String>,
    /// Each one's column, fate and count.
    findings: Vec<(String, String, u64)>,
}

/// Divides items into at most `most` groups of about equal size. Each group keeps their order.
pub(crate) fn balanced<T>(items: Vec<T>, most: usize, size: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let count = most.max(1).min(items.len());
    let mut largest_first: Vec<_> = items.iter().enumerate().map(|(index, it)| (Reverse(size(it)), index)).collect();
    largest_first.sort_unstable();
    let mut lightest: BinaryHeap<_> = (0..count).map(|group| Reverse((0, group))).collect();
    let mut group_of = vec![0; items.len()];
    for (Reverse(size), index) in largest_first {
        let Some(mut group) = lightest.peek_mut() else { break };
        (group.0.0, group_of[index]) = (group.0.0 + size + 1, group.0.1);
    }
    let mut groups = Vec::from_iter((0..count).map(|_| Vec::new()));
    items.into_iter().zip(group_of).for_each(|(item, group)| groups[group].push(item));
    groups
}

type Files = Vec<(PathBuf, Stamp)>;

/// The files below a folder, hidden or not, and its folders, each after the one that holds it.
fn tree(top: &Path) -> Result<(Files, Vec<PathBuf>)> {
    let list = |folder: &PathBuf| -> Result<Vec<(PathBuf, Option<Stamp>)>> {
        if let Some(Remote { store, url }) = remote(folder)? {
            return Ok(store
                .list(url)?
                .into_iter()
                .map(|(name, it)| (folder.join(name), it.map(Into::into)))
                .collect());
        }
        let entry = |entry: io::Result<fs::DirEntry>| {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            Ok((path, metadata.is_file().then(|| Stamp::from(&metadata))))
        };
        fs::read_dir(folder)?.map(entry).collect()
    };
    let (mut files, mut folders, mut done) = (Vec::new(), vec![top.to_owned()], 0);
    while done < folders.len() {
        let level = each(is_url(top), &folders[done..], list)?;
        done = folders.len();
        for (path, stamp) in level.into_iter().flatten() {
            match stamp {
                Some(stamp) => files.push((path, stamp)),
                None => folders.push(path),
            }
        }
    }
    Ok((files, folders))
}

pub(crate) fn of_another_kind() -> Error {
    Error::usage("the task is of another kind of job", "run it with the driver's command")
}

impl Task {
    /// Runs `work` on a stage that no other attempt uses, and makes its files durable.
    pub(crate) fn attempt(&self, context: &Context, work: impl FnOnce(&Stage) -> Result<Attempt>) -> Result<Attempt> {
        let folder = self.attempts.join(unique_name());
        if !is_url(&folder) {
            let remedy = "every executor must see the table's file system at the driver's path, as the driver's user";
            fs::create_dir(&folder).map_err(|it| Error::from(it).with_remedy(remedy).in_file(folder.display()))?;
        }
        let stage = Stage::at(&folder, &folder)?;
        let attempt = work(&stage)?;
        stage.uploads.iter().try_for_each(|uploads| uploads.publish())?;
        let (files, _) = tree(&folder)?;
        if !is_url(&folder) {
            // The driver's flush does not reach another machine's cache.
            disk::flush_all(&Vec::from_iter(files.iter().map(|(path, _)| path.clone())))?;
        }
        let inside = |(path, stamp): (PathBuf, _)| (path.strip_prefix(&folder).unwrap_or(&path).to_owned(), stamp);
        let findings = context.report.findings().into_iter().map(|it| (it.column, it.fate.to_owned(), it.count));
        let (files, notes) = (files.into_iter().map(inside).collect(), context.report.notes());
        Ok(Attempt { folder, files, notes, findings: findings.collect(), ..attempt })
    }
}

impl Attempt {
    /// The folders that hold its files, as paths from the output.
    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|(file, _)| parent(file).to_owned())
    }
}

/// The folder of a job's attempts. In a store, dropping it removes what is left there; on a disk the transaction does.
pub(crate) struct Attempts(PathBuf);

impl Attempts {
    pub(crate) fn beside(stage: &Stage) -> Result<Self> {
        let holder = if stage.uploads.is_some() { &stage.folder } else { &stage.scratch };
        let folder = holder.join(format!(".hformat-{}", unique_name()));
        if !is_url(&folder) {
            disk::make_folders(&folder)?;
        }
        Ok(Self(folder))
    }

    /// Has the work done, and moves its files to the stage.
    pub(crate) fn gather(
        &self,
        context: &Context,
        cluster: &dyn Cluster,
        work: impl IntoIterator<Item = Work>,
        stage: &Stage,
    ) -> Result<Vec<Attempt>> {
        let tasks = Vec::from_iter(work.into_iter().map(|work| Task { attempts: self.0.clone(), work }));
        let count = tasks.len();
        let attempts = if count == 0 { Vec::new() } else { cluster.run(tasks)? };
        if attempts.len() != count || attempts.iter().any(|it| parent(&it.folder) != self.0) {
            return Err(Error::usage("the attempts are not those of this job's tasks", "give one for each task"));
        }
        for attempt in &attempts {
            for (file, stamp) in &attempt.files {
                context.progress.check()?;
                stage.adopt(&under(&attempt.folder, file), *stamp, file)?;
            }
            attempt.notes.iter().for_each(|note| context.report.note(note));
            for (column, fate, count) in &attempt.findings {
                context.report.count(column, kept(fate), *count);
            }
        }
        Ok(attempts)
    }
}

/// A report holds its fates for good, so each text that comes from another process is kept once.
fn kept(fate: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let fate = kept.get(fate).copied().unwrap_or_else(|| fate.to_owned().leak());
    kept.insert(fate);
    fate
}

impl Drop for Attempts {
    fn drop(&mut self) {
        let Ok(Some(Remote { store, .. })) = remote(&self.0) else { return };
        let Ok((files, folders)) = tree(&self.0) else { return };
        let delete = |path: &PathBuf| store.delete(&path.to_string_lossy());
        _ = each(true, files.iter().map(|(path, _)| path), delete);
        // HDFS keeps empty folders.
        for level in folders.chunk_by(|a, b| a.iter().count() == b.iter().count()).rev() {
            _ = each(true, level, delete);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_even_and_never_empty() {
        assert_eq!(balanced(vec![10, 90, 40, 30, 20], 2, |&size| size), [vec![10, 90], vec![40, 30, 20]]);
        assert_eq!(balanced(vec![0, 0], 5, |&size| size), [[0], [0]]);
    }
}
