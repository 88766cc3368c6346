//! Decides which files go together. It is repeated until nothing is left to merge, so that a rerun finds nothing.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::candidate::{Likeness, USEFUL_STRIPE};
use crate::commit::Stamp;

/// A small file: an old one, or one that this run has made.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub path: PathBuf,
    /// If it is in a store.
    pub stamp: Option<Stamp>,
    pub size: u64,
    pub bucket: u32,
    /// Its index among the partition's old files.
    pub old: Option<usize>,
    pub likeness: Likeness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Copy,
    Rewrite,
    /// Rewrite in the order that the buckets are sorted by.
    Sort,
}

impl Candidate {
    fn key(&self, method: Method) -> Option<&Arc<str>> {
        let Likeness { copy_key, rewrite_key, stripe_size, .. } = &self.likeness;
        match method {
            Method::Copy => copy_key.as_ref(),
            Method::Rewrite => rewrite_key.as_ref().filter(|_| *stripe_size < USEFUL_STRIPE || copy_key.is_none()),
            Method::Sort => rewrite_key.as_ref(),
        }
    }
}

/// The indexes of the files that can be merged with each other, in order.
pub(super) fn groups(files: &[Candidate], method: Method) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        file.key(method).into_iter().for_each(|key| groups.entry((file.bucket, key)).or_default().push(index));
    }
    groups.into_values().collect()
}

/// The inputs of each file to make next. No file is larger than half the target, so any two fit together.
pub(super) fn bins(files: &[Candidate], method: Method, target_size: u64) -> Vec<Vec<usize>> {
    let mut bins = Vec::new();
    for group in groups(files, method) {
        let mut size = 0;
        bins.push(Vec::new());
        for index in group {
            size += files[index].size;
            match bins.last_mut().filter(|_| size <= target_size) {
                Some(bin) => bin.push(index),
                None => {
                    size = files[index].size;
                    bins.push(vec![index]);
                }
            }
        }
    }
    bins.retain(|bin| bin.len() > 1);
    bins
}

/// Whether text files seem to have a header: all start with the same line, and go on differently.
pub(super) fn share_a_header(files: &[Candidate], group: &[usize]) -> bool {
    let Some(lines) = group.iter().map(|&it| files[it].likeness.first_lines).collect::<Option<Vec<_>>>() else {
        return false;
    };
    lines.iter().all(|it| it[0] == lines[0][0]) && lines.iter().any(|it| it[1] != lines[0][1])
}

/// Why a file was merged with no `other`.
pub(super) fn difference(file: &Candidate, other: &Candidate, method: Method) -> String {
    let keys = |method| file.key(method).zip(other.key(method));
    match keys(method).or_else(|| keys(Method::Sort)) {
        Some((own, others)) => {
            let (own, others) = own.split("; ").zip(others.split("; ")).find(|(a, b)| a != b).unwrap_or((own, others));
            format!("it has {own}, where another file has {others}")
        }
        None if method == Method::Sort => "its bucket is sorted, and a file in it cannot be merged by key".to_owned(),
        None => "it, or the other small file, can be neither copied nor rewritten exactly".to_owned(),
    }
}
