//! What a query engine needs: partitions from its catalog, rows on its own threads, and facts for its planner.

use std::{collections::HashMap, path::Path, sync::Arc};

use hformat_core::{Batches, Error, Result, WriteOptions};
use hformat_table::{Bucketing, TableDef, bucket::Bucketer};

use super::{Opener, Plan, Reading, Scan, plan::described_table};
use crate::{
    Context, Partition,
    pipeline::{Rows, Stream},
    storage::{accepted, check_places, is_url},
};

/// Small enough that a batch in plain types is still in cache when the engine works on it.
pub(super) const BATCH_ROWS: usize = 8192;
/// Past this many files, opening them all to count rows would hold up planning.
const COUNTED_FILES: usize = 64;

/// A partition as a catalog knows it.
#[derive(Clone, Debug, Default)]
pub struct TablePartition {
    /// Its folder, which need not exist, and its values.
    pub partition: Partition,
    /// Its own format, SerDe, properties and columns, if they are not the table's.
    pub table: Option<Arc<TableDef>>,
}

/// What a scan's filter leaves of the partitions that it reads. Each pair is those read, and all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Pruning {
    pub buckets: Option<(u64, u64)>,
    pub files: (u64, u64),
    /// ORC's stripes and Parquet's row groups, in the files that are read.
    pub stripes: (u64, u64),
    /// The parts of those that can be skipped one by one.
    pub row_groups: (u64, u64),
}

impl Context {
    /// Opens exactly these partitions of `reading`'s table, wherever they are.
    pub fn scan_partitions(&self, partitions: &[TablePartition], reading: &Reading) -> Result<Scan> {
        let (mut plan, mut openers) = (Plan::blank(self, &[], reading)?, HashMap::new());
        for TablePartition { partition, table } in partitions {
            let name = partition.path.display();
            if partition.values.len() != plan.table.partition_columns.len() {
                return Err(Error::usage(
                    "it lacks a value, or has one to spare",
                    "give one for each partition column",
                )
                .in_file(name));
            }
            let partition = Partition { path: accepted(&partition.path)?, values: partition.values.clone() };
            if let Ok(real) = partition.path.canonicalize() {
                check_places([&*real]).map_err(|error| error.in_file(&name))?;
            }
            if let Some(table) = table.as_ref().filter(|table| !openers.contains_key(&Arc::as_ptr(table))) {
                let own = described_table(&Reading { table: Some(TableDef::clone(table)), ..reading.clone() })?;
                openers.insert(Arc::as_ptr(table), Arc::new(Opener::new(self, &own, reading)?));
            }
            plan.own_openers.push(table.as_ref().map(|table| openers[&Arc::as_ptr(table)].clone()));
            plan.partitions.push(partition);
        }
        check_places(plan.partitions.iter().map(|it| &*it.path).filter(|path| is_url(path)))?;
        plan.reads_folders = true;
        plan.list_files()?;
        Ok(Scan(Arc::new(plan.settled(None)?)))
    }

    /// The partitions below a table's folder, found without listing their files.
    pub fn partitions(&self, table: impl AsRef<Path>, reading: &Reading) -> Result<Vec<Partition>> {
        let mut plan = Plan::blank(self, &[table.as_ref()], reading)?;
        plan.list_partitions().map(|_| plan.partitions)
    }
}

impl Scan {
    fn exported(&self, rows: Stream<Rows>, options: &WriteOptions) -> Result<Batches> {
        let (exporter, mut rows, mut rest) = (self.exporter(options)?, rows, None::<Rows>);
        Ok(Box::new(std::iter::from_fn(move || {
            let next = rest.take().map(Ok).or_else(|| rows.find(|it| !it.as_ref().is_ok_and(|it| it.len() == 0)))?;
            Some(next.and_then(|mut next| {
                rest = (next.len() > BATCH_ROWS).then(|| next.split_off(BATCH_ROWS));
                exporter.export(&next.batch).map_err(|error| next.origin.locate(error))
            }))
        })))
    }

    /// Readers that decode on the threads that call them, and together give every row once, in plain Arrow types.
    ///
    /// Each takes the next split when it has finished one. They ignore a limit. The `options` are [`Self::to_arrow`]'s.
    pub fn shares(&self, count: usize, options: &WriteOptions) -> Result<Vec<Batches>> {
        let shares = self.0.shares((0..self.0.files.len()).collect(), count);
        shares.into_iter().map(|rows| self.exported(rows, options)).collect()
    }

    /// The table's bucketing, if its files' names and the first rows of each partition bear it out.
    pub fn bucketing(&self) -> Option<&Bucketing> {
        self.0.trusted_bucketing()
    }

    /// A share that holds one bucket. The scan must give the hashed columns, for a row in the wrong file is an error.
    pub fn bucket(&self, bucket: u32, options: &WriteOptions) -> Result<Batches> {
        let unbucketed = || Error::usage("the table is not bucketed", "give its DDL, with CLUSTERED BY");
        let bucketer = Bucketer::new(self.0.table.bucketing.as_ref().ok_or_else(unbucketed)?, self.schema())?;
        let checked = move |rows: Rows| {
            let Some(other) = bucketer.buckets(&rows.batch).into_iter().find(|&it| it != bucket) else {
                return Ok(rows);
            };
            let cause = format!("a row belongs in bucket {other}, but the file is bucket {bucket}");
            Err(rows.origin.locate(Error::schema(cause, "find it with verify, and rewrite the table")))
        };
        let files = (0..self.0.files.len()).filter(|&file| self.0.files[file].bucket == Some(bucket));
        let rows = self.0.shares(files.collect(), 1).into_iter().flatten();
        self.exported(Box::new(rows.map(move |rows| rows.and_then(&checked))), options)
    }

    /// The size of its files.
    pub fn stored_bytes(&self) -> u64 {
        self.0.input_summary().input_bytes
    }

    /// The rows that its files hold before any filter, if they are few and all record that.
    pub fn stored_rows(&self) -> Option<u64> {
        // Opening a file with no footer may mean reading all of it.
        let most = if matches!(self.0.table.format.as_deref(), Some("orc" | "parquet")) { COUNTED_FILES } else { 0 };
        let files = Some(&self.0.files).filter(|files| files.len() <= most)?;
        self.0.map_opened(files, |open| open.ok()?.reader.rows()).ok()?.into_iter().sum()
    }

    /// The name and format of each file that is not empty.
    pub fn formats(&self) -> Result<Vec<(&str, &'static str)>> {
        self.0.files.iter().enumerate().map(|(index, file)| Ok((&*file.name, self.0.open(index)?.format))).collect()
    }

    /// What the filter leaves, worked out from names, footers and indexes.
    pub fn pruning(&self) -> Result<Pruning> {
        let (plan, read) = (&self.0, self.0.files.len() as u64);
        let buckets: std::collections::BTreeSet<_> = plan.files.iter().map(|file| file.bucket).collect();
        let buckets = plan
            .table
            .bucketing
            .as_ref()
            .map(|it| u64::from(it.count))
            .map(|all| (if plan.spare_files == 0 { all } else { all.min(buckets.len() as u64) }, all));
        let mut pruning = Pruning { buckets, files: (read, read + plan.spare_files as u64), ..Pruning::default() };
        for (index, file) in plan.files.iter().enumerate() {
            let stripes = plan.workers.run(|| {
                let scan = plan.scan_file(index)?;
                let filter = scan.pushed_filter.unwrap_or(Arc::new(hformat_core::predicate::Predicate::TRUE));
                let has_footer = scan.reader.rows().is_some();
                Ok(if has_footer { scan.reader.describe(Some(&filter))?.stripes } else { Vec::new() })
            });
            for it in stripes.map_err(|error| error.in_file(&file.name))?.into_iter().filter_map(|it| it.skipping) {
                let Pruning { stripes, row_groups, .. } = &mut pruning;
                *stripes = (stripes.0 + u64::from(it.row_groups_read > 0), stripes.1 + 1);
                *row_groups = (row_groups.0 + it.row_groups_read, row_groups.1 + it.row_groups);
            }
        }
        Ok(pruning)
    }
}
