//! Merges one partition's files into a staged folder, and reports on it.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use hformat_core::{Error, ErrorKind, Result};
use hformat_table::names::{bucket_of, copy_number, extension, file_name, is_union_folder};
use rayon::prelude::*;

use super::{
    Concatenated, LeftFile, Merged, Run, Selected, Tally,
    candidate::check_at_rest,
    merge::Merge,
    plan::{Candidate, Method, bins, difference, groups, share_a_header},
};
use crate::{
    commit::{Stage, Stamp, Workspace, disk, is_in_flight, name_of, parent, under},
    pipeline::Workers,
    scan::InputFile,
    storage::{each, is_url},
};

/// New names start this far past the highest `_copy_N`, clear of those that a running INSERT is about to take.
const COPY_GAP: u64 = 100;

/// Makes one file of several, at the given path from the partition.
type Make<'a> = &'a dyn Fn(&[&Candidate], Method, &Path) -> Result<Candidate>;

pub(super) struct PartitionJob<'a> {
    run: &'a Run<'a>,
    workers: &'a Workers,
    folder: PathBuf,
    files: Vec<(PathBuf, Stamp)>,
    /// The files that may still be merged.
    small: Vec<Candidate>,
    /// The indexes of the old files that the new ones replace.
    replaced: Vec<usize>,
    report: Concatenated,
}

impl<'a> PartitionJob<'a> {
    pub(super) fn new(run: &'a Run<'a>, workers: &'a Workers, top: &Path, selected: Selected) -> Result<Self> {
        let Selected { path, files } = selected;
        let (folder, before) = (under(top, &path), files.iter().map(|(_, stamp)| Tally::one(stamp.size)).sum());
        let report = Concatenated { partition: path, before, after: before, ..Concatenated::default() };
        let mut job = Self { run, workers, folder, files, small: Vec::new(), replaced: Vec::new(), report };
        if job.files.len() > 1 {
            job.examine()?;
        }
        Ok(job)
    }

    fn leave(&mut self, index: usize, reason: impl Into<String>) {
        self.report.left.push(LeftFile { name: self.files[index].0.clone(), reason: reason.into() });
    }

    /// Why a file must stay, as far as its name and time tell.
    fn reason_to_stay(&self, file: &Path, stamp: &Stamp, misnamed: bool) -> Option<&'static str> {
        let now = self.run.started.duration_since(UNIX_EPOCH).unwrap_or_default();
        let latest = self.run.options.older_than.map(|age| now.saturating_sub(age).as_nanos() as i128);
        if misnamed {
            Some("a name in its folder stands for no bucket, so readers tell the buckets by the files' order")
        } else if !parent(file).iter().all(|folder| is_union_folder(&folder.to_string_lossy())) {
            Some("it is in a subfolder, which may be a partition of its own: concatenate that folder")
        } else if is_in_flight(&name_of(file)) {
            Some("its name says that it is still being written")
        } else {
            latest.filter(|&latest| stamp.modified > latest).map(|_| "it is newer than --older-than")
        }
    }

    fn examine(&mut self) -> Result<()> {
        let (run, bucketing) = (self.run, self.run.table.bucketing.as_ref());
        let buckets: Vec<Option<u32>> = self.files.iter().map(|(file, _)| bucket_of(&name_of(file))).collect();
        let misnamed =
            bucketing.is_some_and(|it| buckets.iter().any(|bucket| bucket.is_none_or(|bucket| bucket >= it.count)));
        // With no DDL a folder may have one number, which may be a bucket's.
        let only = buckets.iter().flatten().next().filter(|_| run.options.table.is_none() && !run.options.not_bucketed);
        let (mut wanted, has_rows) = (Vec::new(), self.report.before.bytes > 0);
        for index in 0..self.files.len() {
            let (file, stamp) = &self.files[index];
            match self.reason_to_stay(file, stamp, misnamed) {
                _ if stamp.size > run.options.target_size / 2 => {}
                Some(reason) => self.leave(index, reason),
                None if stamp.size > 0 => wanted.push(index),
                // An empty file holds its bucket's place.
                None if bucketing.is_none() && has_rows && check_at_rest(&self.folder.join(file)).is_ok() => {
                    self.replaced.push(index);
                    self.report.after.files -= 1;
                }
                None => {}
            }
        }
        let examine = |&index: &usize| {
            run.context.progress.check()?;
            run.examiner.examine(&self.folder.join(&self.files[index].0), Some(self.files[index].1))
        };
        let examined: Vec<_> = match is_url(&self.folder) {
            true => each(true, &wanted, examine)?,
            false => self.workers.run(|| wanted.par_iter().map(examine).collect())?,
        };
        for (index, likeness) in wanted.into_iter().zip(examined) {
            let (path, stamp) = (self.folder.join(&self.files[index].0), self.files[index].1);
            let (size, stamp) = (stamp.size, Some(stamp));
            let bucket = if bucketing.is_some() { buckets[index] } else { only.copied() }.unwrap_or(0);
            match likeness {
                Ok(likeness) => self.small.push(Candidate { path, stamp, size, bucket, old: Some(index), likeness }),
                Err(error) => self.leave(index, error.cause()),
            }
        }
        let mut with_header: Vec<usize> = groups(&self.small, Method::Copy)
            .into_iter()
            .filter(|it| share_a_header(&self.small, it))
            .flatten()
            .collect();
        with_header.sort_unstable();
        self.give_up(&with_header, "it starts with the same line as the others, which may be a header: pass --ddl, or --property skip.header.line.count=N");
        Ok(())
    }

    /// Takes candidates, given in order, out of the running.
    fn take(&mut self, indexes: &[usize]) -> Vec<Candidate> {
        let mut position = 0..;
        self.small.extract_if(.., |_| position.next().is_some_and(|at| indexes.binary_search(&at).is_ok())).collect()
    }

    fn give_up(&mut self, indexes: &[usize], reason: &str) {
        self.take(indexes).into_iter().filter_map(|file| file.old).for_each(|old| self.leave(old, reason));
    }

    fn methods(&self) -> &'static [Method] {
        let sorted = self.run.table.bucketing.as_ref().is_some_and(|it| !it.sorted_by.is_empty());
        // A small file that is alone of its kind can still be copied in with larger ones.
        if sorted { &[Method::Sort] } else { &[Method::Rewrite, Method::Copy] }
    }

    fn next_bins(&self) -> Option<(Method, Vec<Vec<usize>>)> {
        let plan = |&method: &Method| (method, bins(&self.small, method, self.run.options.target_size));
        self.methods().iter().map(plan).find(|(_, bins)| !bins.is_empty())
    }

    /// The files of a bin that a failure rules out, or `None` if the failure is the run's.
    fn at_fault(&self, bin: &[usize], error: &Error) -> Option<Vec<usize>> {
        let is_named = |&&it: &&usize| error.file() == self.small[it].path.to_str() && self.small[it].old.is_some();
        match (error.kind(), bin.iter().find(is_named)) {
            (ErrorKind::Io(io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof), Some(&named)) => {
                Some(vec![named])
            }
            (ErrorKind::Io(_), _) | (ErrorKind::Corrupt, None) => None,
            (_, named) => Some(named.map_or_else(|| bin.to_vec(), |&named| vec![named])),
        }
    }

    /// Merges until no two files go together.
    fn merge(&mut self, make: Make<'_>) -> Result<()> {
        let mut copy = self.files.iter().map(|(file, _)| copy_number(&name_of(file))).max().unwrap_or(0) + COPY_GAP;
        while let Some((method, bins)) = self.next_bins() {
            let (mut used, mut made, mut reasons) = (Vec::new(), Vec::new(), BTreeMap::new());
            for bin in bins {
                let inputs: Vec<&Candidate> = bin.iter().map(|&index| &self.small[index]).collect();
                let name = file_name(inputs[0].bucket, copy, extension(&name_of(&inputs[0].path)));
                match make(&inputs, method, Path::new(&name)) {
                    Ok(file) => {
                        copy += 1;
                        made.push(file);
                        used.extend(bin);
                    }
                    Err(error) => {
                        let unfit = self.at_fault(&bin, &error).ok_or_else(|| error.clone())?;
                        reasons.extend(unfit.into_iter().map(|index| (index, error.cause().to_owned())));
                    }
                }
            }
            used.extend(reasons.keys());
            used.sort_unstable();
            for (index, file) in used.iter().zip(self.take(&used)) {
                match (reasons.remove(index), file.old) {
                    (Some(reason), old) => old.into_iter().for_each(|old| self.leave(old, &reason)),
                    (None, old) => self.count_merged(file.size, old, method),
                }
            }
            self.report.after = self.report.after + made.iter().map(|file| Tally::one(file.size)).sum();
            self.small.extend(made.into_iter().filter(|file| file.size <= self.run.options.target_size / 2));
        }
        self.explain_the_rest();
        self.run.context.progress.advance(self.report.before.bytes);
        Ok(())
    }

    fn count_merged(&mut self, size: u64, old: Option<usize>, method: Method) {
        let Concatenated { after, copied, rewritten, .. } = &mut self.report;
        (after.files, after.bytes) = (after.files - 1, after.bytes - size);
        *(if method == Method::Copy { copied } else { rewritten }) += u64::from(old.is_some());
        self.replaced.extend(old);
    }

    fn explain_the_rest(&mut self) {
        let (mut small, method) = (std::mem::take(&mut self.small), self.methods()[self.methods().len() - 1]);
        small.sort_by_key(|file| (file.bucket, file.old));
        for bucket in small.chunk_by(|a, b| a.bucket == b.bucket).filter(|bucket| bucket.len() > 1) {
            for (at, file) in bucket.iter().enumerate() {
                let reason = difference(file, &bucket[usize::from(at == 0)], method);
                file.old.into_iter().for_each(|old| self.leave(old, &reason));
            }
        }
        self.report.left.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// The report that merging would give.
    pub(super) fn estimate(mut self) -> Result<Concatenated> {
        self.merge(&|inputs, method, name| {
            let (mut file, size) = (inputs[0].clone(), inputs.iter().map(|file| file.size).sum());
            file.likeness.stripe_size = if method == Method::Copy { file.likeness.stripe_size } else { size };
            Ok(Candidate { path: name.to_owned(), size, old: None, ..file })
        })?;
        Ok(self.report)
    }

    fn stage(&mut self, scratch: &Path, staged: &Path) -> Result<()> {
        let Run { examiner, context, table, .. } = self.run;
        let merge = Merge { examiner, workers: self.workers, progress: &context.progress, table, scratch };
        self.merge(&|inputs, method, name| {
            let (files, path) =
                (inputs.iter().map(|it| InputFile::listed(it.path.clone(), it.stamp, 0)), staged.join(name));
            if let Err(error) = merge.run(&files.collect::<Result<Vec<_>>>()?, method, &path) {
                return if path.exists() { disk::remove_file(&path).and(Err(error)) } else { Err(error) };
            }
            let finish = || {
                if examiner.keeps_access {
                    disk::copy_access(&inputs[0].path, &path)?;
                }
                inputs.iter().filter(|file| file.old.is_none()).try_for_each(|file| disk::remove_file(&file.path))?;
                let (size, likeness) = (path.metadata()?.len(), examiner.examine(&path, None)??);
                Ok(Candidate { path: path.clone(), stamp: None, size, bucket: inputs[0].bucket, old: None, likeness })
            };
            // The new file holds the rows by now, so its inputs cannot just be left: the failure must end the run.
            finish().map_err(|error: Error| match error.kind() {
                ErrorKind::Io(_) => error.in_file(path.display()),
                _ => Error::from(io::Error::other(error.to_string())),
            })
        })
    }

    /// Stages only the merged files, in the partition's place below a local stage.
    pub(super) fn merge_beside(mut self, stage: &Stage) -> Result<Merged> {
        self.stage(&stage.scratch, &under(&stage.folder, &self.report.partition))?;
        Ok(Merged {
            replaced: self.replaced.iter().map(|&index| self.files[index].clone()).collect(),
            report: self.report,
        })
    }

    pub(super) fn merge_in_place(self, workspace: &Workspace, base: &Path) -> Result<Concatenated> {
        if self.replaced.is_empty() && self.next_bins().is_none() {
            return self.estimate();
        }
        workspace.check_swappable(&self.folder)?;
        let mut transaction = workspace.begin(self.folder == workspace.root())?;
        let report = self.merge_beside(&Stage::of(&transaction, base))?.plan_swap(&mut transaction, base)?;
        transaction.commit().map(|()| report)
    }

    /// Stages the merged files, and copies of the others.
    pub(super) fn merge_into(mut self, stage: &Stage) -> Result<Concatenated> {
        let (run, partition) = (self.run, self.report.partition.clone());
        let send = |from: PathBuf, stamp, name: &Path| {
            let source = InputFile::listed(from, stamp, 0)?.open()?;
            source.copy_to(&mut stage.create(&partition.join(name))?, &|| run.context.progress.check())
        };
        let staged = under(&stage.folder, &partition);
        if stage.uploads.is_some() {
            // A merged file is read back and checked, and so is made on the local disk.
            let made = tempfile::tempdir_in(&stage.scratch)?;
            self.stage(&stage.scratch, made.path())?;
            for entry in made.path().read_dir()? {
                entry.map_err(Error::from).and_then(|it| send(it.path(), None, it.file_name().as_ref()))?;
            }
        } else {
            disk::make_folders(&staged)?;
            self.stage(&stage.scratch, &staged)?;
        }
        self.replaced.sort_unstable();
        for (index, (file, stamp)) in self.files.iter().enumerate() {
            let (from, to) = (self.folder.join(file), staged.join(file));
            match self.replaced.binary_search(&index) {
                Ok(_) => {}
                Err(_) if is_url(&from) || is_url(&to) => send(from.clone(), Some(*stamp), file)?,
                Err(_) => disk::make_folders(parent(&to)).and_then(|()| disk::copy(&from, &to))?,
            }
            // Every read from a store checks this.
            if !is_url(&from) && Stamp::of(&from)? != Some(*stamp) {
                return Err(Error::changed().in_file(from.display()));
            }
        }
        Ok(self.report)
    }
}
