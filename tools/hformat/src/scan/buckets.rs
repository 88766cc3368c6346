//! Leaves out the buckets that a filter or a sample does not need, and checks that rows are in the right ones.

use std::sync::Arc;

use hformat_core::{Error, ReadRequest, Result};
use hformat_table::{Bucketing, bucket::Bucketer};
use rayon::prelude::*;

use super::Plan;

/// Enough rows to tell whether a table is bucketed as declared.
const PROBED_ROWS: u64 = 64;
const PROBED_FILES: usize = 8;

impl Plan {
    /// Checks that a file's rows hash to the bucket in its name, until `enough` have been. It gives their number.
    fn check_bucket(&self, index: usize, bucketing: &Bucketing, enough: u64) -> Result<u64> {
        let file = &self.files[index];
        let check = || {
            let remedy = "check CLUSTERED BY and bucketing_version in the DDL, or rewrite the table with convert";
            let named = file.bucket.filter(|&bucket| bucket < bucketing.count).ok_or_else(|| {
                Error::schema(format!("its name does not stand for one of {} buckets", bucketing.count), remedy)
            })?;
            let columns: Vec<usize> =
                bucketing.columns.iter().map(|it| self.stored.index_of(it)).collect::<Result<_>>()?;
            let (reader, bucketer) =
                (self.open(index)?.reader, Bucketer::new(bucketing, &self.stored.project(&columns))?);
            let (adapter, mut rows) = (self.adapter(&*reader, &columns)?, 0);
            // Bad values are counted when the rows are read for their own sake.
            let options = hformat_core::ReadOptions { report: Arc::default(), ..self.opener.options.clone() };
            for split in reader.splits(&ReadRequest::new(adapter.source_columns().iter().copied()))? {
                for batch in split?.batches {
                    self.context.progress.check()?;
                    let batch = batch.and_then(|batch| adapter.apply(&batch, &options));
                    let buckets = bucketer.buckets(&batch.map_err(|error| error.map_row(|row| rows + row))?);
                    if let Some(row) = buckets.iter().position(|&bucket| bucket != named) {
                        let Bucketing { version, count, .. } = bucketing;
                        let cause = format!(
                            "the row belongs in bucket {} of {count} under bucketing version {version}, but the file is bucket {named}",
                            buckets[row]
                        );
                        return Err(Error::schema(cause, remedy).at_row(rows as usize + row));
                    }
                    rows += buckets.len() as u64;
                    if rows >= enough {
                        return Ok(rows);
                    }
                }
            }
            Ok(rows)
        };
        crate::guarded(check).map_err(|error| error.in_file(&file.name))
    }

    /// Checks the first rows of the first of some files.
    pub(crate) fn probe_buckets(&self, files: &[usize], bucketing: &Bucketing) -> Result<()> {
        self.workers.run(|| {
            let mut rows = 0;
            for &index in files.iter().take(PROBED_FILES) {
                if rows < PROBED_ROWS {
                    rows += self.check_bucket(index, bucketing, PROBED_ROWS)?;
                }
            }
            Ok(())
        })
    }

    /// The table's bucketing, if its files' names and the first rows of each partition bear it out.
    pub(super) fn trusted_bucketing(&self) -> Option<&Bucketing> {
        let bucketing = self.table.bucketing.as_ref().filter(|_| self.reads_folders && !self.reading.no_skipping)?;
        let all: Vec<usize> = (0..self.files.len()).collect();
        let mut partitions = all.chunk_by(|&a, &b| self.files[a].partition == self.files[b].partition);
        let is_sound = self.files.iter().all(|file| file.bucket.is_some_and(|bucket| bucket < bucketing.count))
            && partitions.all(|files| self.probe_buckets(files, bucketing).is_ok());
        is_sound.then_some(bucketing)
    }

    /// Checks every row of a bucketed table's folder.
    pub(super) fn verify_buckets(&self) -> Result<()> {
        let Some(bucketing) = self.table.bucketing.as_ref().filter(|_| self.reads_folders) else { return Ok(()) };
        let failure = |index| self.check_bucket(index, bucketing, u64::MAX).err();
        self.workers.run(|| (0..self.files.len()).into_par_iter().find_map_first(failure).map_or(Ok(()), Err))
    }

    pub(super) fn prune_buckets(&mut self) -> Result<()> {
        let trusted = self.reads_folders && !self.reading.no_skipping && self.drops_rows();
        let Some(bucketing) = self.table.bucketing.as_ref().filter(|_| trusted) else { return Ok(()) };
        let bucketer = Bucketer::new(bucketing, &self.table.columns)?;
        let matching = self.table_filter.as_ref().and_then(|filter| bucketer.matching(filter));
        let is_needed = |bucket: u32| {
            matching.iter().all(|it| it.contains(&bucket))
                && self.reading.sample.iter().all(|it| it.needs(bucketing, bucket))
        };
        let spare_of = |files: &[usize]| {
            // One name that is no bucket's shows that its partition was not written by these rules.
            let buckets = files.iter().map(|&index| self.files[index].bucket.filter(|&it| it < bucketing.count));
            buckets.collect::<Option<Vec<_>>>()?;
            let (needed, spare): (Vec<_>, Vec<_>) =
                files.iter().partition(|&&it| self.files[it].bucket.is_some_and(is_needed));
            // A DDL with the wrong hash version or number of buckets would otherwise lose rows without a sign.
            let probed = if needed.is_empty() || spare.is_empty() { &spare } else { &needed };
            let note = |error: Error| {
                let (file, cause) = (error.file().unwrap_or_default(), error.cause());
                self.context.report.note(format!("every bucket beside {file} was read: {cause}"));
            };
            self.probe_buckets(probed, bucketing).map_err(note).ok().map(|()| spare)
        };
        let all: Vec<usize> = (0..self.files.len()).collect();
        let partitions = all.par_chunk_by(|&a, &b| self.files[a].partition == self.files[b].partition);
        let spare: Vec<usize> = self.workers.run(|| Ok(partitions.filter_map(spare_of).flatten().collect()))?;
        let files = std::mem::take(&mut self.files).into_iter().enumerate();
        self.files = files.filter(|(index, _)| spare.binary_search(index).is_err()).map(|(_, file)| file).collect();
        self.spare_files = spare.len();
        self.opened.clear();
        Ok(())
    }
}
