//! Reads one file as the table's rows.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use hformat_core::{
    ColumnMatching, Error, FileReader, ReadRequest, Result, Splits,
    adapt::{Adapter, Unmatched, check_utf8},
    predicate::Predicate,
};

use super::Plan;

/// An open file, and how its batches become the scan's.
pub(crate) struct FileScan {
    pub reader: Arc<dyn FileReader>,
    pub format: &'static str,
    adapter: Adapter,
    /// The filter over the file's own columns, if statistics may be used.
    pub pushed_filter: Option<Arc<Predicate>>,
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.len() > SHOWN { ", ..." } else { "" }
}

impl Plan {
    /// Says which columns a file lacks or has to spare. One that shares none with the table belongs to another.
    fn note_differences(&self, reader: &dyn FileReader, matching: ColumnMatching) -> Result<()> {
        let (stored, columns) = (reader.schema(), &self.table.columns);
        if stored == columns {
            return Ok(());
        }
        let shared = columns.iter().any(|column| stored.index_of(&column.name).is_ok());
        if matching == ColumnMatching::ByName && !shared && !stored.is_empty() {
            let cause = format!("it has none of the table's columns, but holds {stored}");
            return Err(Error::schema(cause, "check that the file belongs to this table"));
        }
        let Unmatched { added, dropped } = Unmatched::between(stored, columns, matching);
        if !added.is_empty() {
            self.context.report.note(format!("some files lack {}: read as NULL", listed(&added)));
        }
        if !dropped.is_empty() {
            self.context.report.note(format!("some files hold {}, which the table lacks: not read", listed(&dropped)));
        }
        Ok(())
    }

    pub(crate) fn scan_file(&self, index: usize) -> Result<FileScan> {
        let open = self.open(index)?;
        let reader = open.reader;
        // Columns that were gathered from the files were matched by name.
        let matching =
            if self.opener.options.schema.is_some() { reader.column_matching() } else { ColumnMatching::ByName };
        self.note_differences(&*reader, matching)?;
        let adapter = Adapter::new(reader.schema(), matching, &self.table.columns, &self.decoded)?
            .widening_floats_as_text(reader.widens_floats_as_text() && self.opener.options.schema.is_some());
        let usable = self.filter.as_ref().filter(|_| self.skipping);
        let pushed_filter = usable.map(|filter| Arc::new(filter.translated(&|column| adapter.source_of(column))));
        Ok(FileScan { reader, format: open.format, adapter, pushed_filter })
    }
}

impl FileScan {
    pub(super) fn splits(&self) -> Result<Splits> {
        let mut request = ReadRequest::new(self.adapter.source_columns().iter().copied());
        request.predicate.clone_from(&self.pushed_filter);
        self.reader.clone().splits(&request)
    }

    /// Whether its batches may leave rows out, so that counting them gives no row number.
    pub(super) fn may_skip(&self) -> bool {
        self.pushed_filter.is_some() && self.reader.rows().is_some()
    }

    /// Converts, filters and checks one of the file's batches. The filter sees strings as they are stored.
    pub(super) fn finish(&self, plan: &Plan, batch: &RecordBatch) -> Result<RecordBatch> {
        let options = &plan.opener.options;
        let batch = self.adapter.apply(batch, options)?;
        let Some(filter) = &plan.filter else { return check_utf8(&batch, &plan.schema, options) };
        let matches = filter.matching_rows(batch.num_rows(), &|index| batch.column(index));
        let wanted = batch.project(&(0..plan.schema.len()).collect::<Vec<_>>())?;
        let kept = filter_record_batch(&wanted, &BooleanArray::new(matches.clone(), None))?;
        let before_filter = |row| matches.set_indices().nth(row as usize).unwrap_or_default() as u64;
        check_utf8(&kept, &plan.schema, options).map_err(|error| error.map_row(before_filter))
    }
}
