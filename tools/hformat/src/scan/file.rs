//! Reads one file as the table's rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::FilterBuilder;
use hformat_core::{
    ColumnMatching, Error, Field, FileReader, ReadRequest, Result, Schema, Splits,
    adapt::{Adapter, Unmatched, check_utf8},
    column,
    predicate::{Column, Predicate},
};
use hformat_table::partition::typed;

use super::{OpenFile, Plan, engine::BATCH_ROWS, former};
use crate::layout::{prune, repeated};

enum Source {
    /// A column that the adapter gives.
    File(usize),
    /// One row, which stands for all.
    Partition(ArrayRef),
}

/// Who takes a scan's batches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Taker {
    Pipeline,
    /// It exports each batch at once, on the thread that decoded it. So batches are small, and decimals may be 128 bits.
    Engine,
}

/// An open file, and how its batches become the scan's.
pub(crate) struct FileScan {
    pub reader: Arc<dyn FileReader>,
    pub format: &'static str,
    adapter: Adapter,
    /// One for each of the plan's decoded columns.
    sources: Vec<Source>,
    /// The filter over the file's own columns, if statistics may be used.
    pub pushed_filter: Option<Arc<Predicate>>,
    /// Whether damaged units are passed over.
    salvages: bool,
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.len() > SHOWN { ", ..." } else { "" }
}

impl Plan {
    /// Says which columns a file lacks or has to spare. One that shares none with the table belongs to another.
    fn note_differences(&self, stored: &Schema, matching: ColumnMatching, wanted: &[usize]) -> Result<()> {
        let columns = &self.stored;
        if stored == columns {
            return Ok(());
        }
        let shared = columns.iter().any(|column| stored.index_of(&column.name).is_ok());
        if matching == ColumnMatching::ByName && !shared && !stored.is_empty() {
            let cause = format!("it has none of the table's columns, but holds {stored}");
            return Err(Error::schema(cause, "check that the file belongs to this table"));
        }
        let Unmatched { mut added, dropped } = Unmatched::between(stored, columns, matching);
        added.retain(|path| wanted.iter().any(|&index| path.starts_with(&columns[index].name)));
        if !added.is_empty() {
            self.context.report.note(format!("some files lack {}: read as NULL", listed(&added)));
        }
        if !dropped.is_empty() {
            self.context.report.note(format!("some files hold {}, which the table lacks: not read", listed(&dropped)));
        }
        Ok(())
    }

    /// Converts some of the columns that the table's files store, given by their places among them.
    pub(super) fn adapter(&self, reader: &dyn FileReader, columns: &[usize]) -> Result<Adapter> {
        let declared = self.opener.options.schema.is_some();
        // Columns that were gathered from the files were matched by name.
        let matching = if declared { reader.column_matching() } else { ColumnMatching::ByName };
        let stored = former::renamed(reader.schema(), &self.table.properties);
        self.note_differences(&stored, matching, columns)?;
        Adapter::new(&stored, matching, &self.stored, columns)
    }

    pub(crate) fn scan_file(&self, index: usize) -> Result<FileScan> {
        let OpenFile { format, reader } = self.open(index)?;
        let (partition, first_key) = (&self.partitions[self.files[index].partition], self.table.columns.len());
        let (mut stored, mut sources) = (Vec::new(), Vec::new());
        for &column in &self.decoded {
            sources.push(match column.checked_sub(first_key) {
                Some(level) => {
                    let Field { name, ty } = &self.table.partition_columns[level];
                    let value =
                        typed(partition.values[level].as_deref(), ty, &mut self.opener.options.bad_values(name));
                    Source::Partition(value.map_err(|error| error.in_file(partition.path.display()))?)
                }
                None => {
                    stored.push(self.places[column]);
                    Source::File(stored.len() - 1)
                }
            });
        }
        let adapter = self.adapter(&*reader, &stored)?;
        let in_file = |column: &Column| {
            let Source::File(place) = sources[self.decoded.iter().position(|&it| it == column.path[0])?] else {
                return None;
            };
            adapter.source_of(&Column { path: [&[place], &column.path[1..]].concat(), ..column.clone() })
        };
        let usable = self.table_filter.as_ref().filter(|_| !self.reading.no_skipping && !self.reading.salvage);
        let pushed_filter =
            usable.map(|filter| Arc::new(prune(filter, first_key, &partition.values).translated(&in_file)));
        Ok(FileScan { reader, format, adapter, sources, pushed_filter, salvages: false })
    }
}

impl FileScan {
    pub(super) fn splits(&mut self, plan: &Arc<Plan>, index: usize, taker: Taker) -> Result<Splits> {
        let mut request = ReadRequest::new(self.adapter.source_columns().iter().copied());
        request.predicate.clone_from(&self.pushed_filter);
        request.batch_rows = (taker == Taker::Engine).then_some(BATCH_ROWS);
        if plan.reading.salvage
            && let Some(splits) = plan.salvaged_splits(index, self.reader.clone(), &request)?
        {
            self.salvages = true;
            return Ok(splits);
        }
        self.reader.clone().splits(&request)
    }

    /// Whether its batches may leave rows out, so that counting them gives no row number.
    pub(super) fn may_skip(&self) -> bool {
        self.salvages || self.pushed_filter.is_some() && self.reader.rows().is_some()
    }

    /// Converts, filters and checks one of the file's batches. The filter sees strings as they are stored.
    pub(super) fn finish(&self, plan: &Plan, batch: &RecordBatch, taker: Taker) -> Result<RecordBatch> {
        let options = &plan.opener.options;
        let batch = self.adapter.apply(batch, options)?;
        let column = |source: &Source| match source {
            Source::File(place) => Ok(batch.column(*place).clone()),
            Source::Partition(value) => repeated(value, batch.num_rows()),
        };
        let columns = self.sources.iter().map(column).collect::<Result<_>>()?;
        let batch = column::batch(&plan.decoded_schema, columns, batch.num_rows())?;
        let filtered = plan.filter.as_ref().map(|it| it.matching_rows(batch.num_rows(), &|index| batch.column(index)));
        let sampled = plan
            .sampler
            .as_ref()
            .map(|(bucketer, wanted)| bucketer.buckets(&batch).into_iter().map(|bucket| bucket == *wanted).collect());
        let Some(matches) = filtered.into_iter().chain(sampled).reduce(|left, right| &left & &right) else {
            return check_utf8(&batch, &plan.schema, options);
        };
        let filter = FilterBuilder::new(&BooleanArray::new(matches.clone(), None)).optimize().build();
        let keep = |array: &ArrayRef| match taker {
            Taker::Engine if let Some(widened) = column::widen_rows(array, &matches) => Ok(widened),
            _ => filter.filter(array),
        };
        let kept = batch.columns()[..plan.schema.len()].iter().map(keep).collect::<Result<_, _>>()?;
        let kept = column::batch(&plan.schema, kept, filter.count())?;
        let before_filter = |row| matches.set_indices().nth(row as usize).unwrap_or_default() as u64;
        check_utf8(&kept, &plan.schema, options).map_err(|error| error.map_row(before_filter))
    }
}
