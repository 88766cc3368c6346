//! Makes one file out of several, and checks it.

use std::{iter, path::Path, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    Error, FileReader, ReadOptions, ReadRequest, Result, Split, Splits, adapt::check_utf8, merge::RawChunk,
};
use hformat_table::{SortKey, TableDef};

use super::{candidate::Examiner, plan::Method};
use crate::{
    Progress,
    commit::Transaction,
    guarded,
    pipeline::{Job, Origin, Rows, Stream, Workers, batch_weight, encode},
    scan::InputFile,
    sort::Sorter,
};

/// Of files in a store.
const FETCHED_AHEAD: usize = 32;

pub(super) struct Merge<'a> {
    pub examiner: &'a Arc<Examiner>,
    pub workers: &'a Workers,
    pub progress: &'a Arc<Progress>,
    pub table: &'a TableDef,
    pub scratch: &'a Path,
}

fn all_splits(reader: &Arc<dyn FileReader>) -> Result<Splits> {
    reader.clone().splits(&ReadRequest::new(0..reader.schema().len()))
}

fn batches(split: Result<Split>) -> Stream<RecordBatch> {
    split.map_or_else(|error| Box::new(iter::once(Err(error))) as Stream<_>, |split| split.batches)
}

fn miscounted(found: u64, expected: u64) -> Error {
    Error::corrupt(format!("it gives {found} rows where there should be {expected}"))
}

/// A file's rows as a rewriter takes them, and then an error if they are not as many as it says.
fn decoded(examiner: &Examiner, file: &InputFile, as_text: bool) -> Result<Stream<RecordBatch>> {
    let reader = examiner.open(file)?.rows_as_stored();
    let (mut batches, mut rows) = (all_splits(&reader)?.flat_map(batches), 0);
    Ok(Box::new(iter::from_fn(move || match batches.next() {
        Some(Ok(batch)) => {
            rows += batch.num_rows() as u64;
            Some(if as_text { check_utf8(&batch, reader.schema(), &ReadOptions::default()) } else { Ok(batch) })
        }
        None => reader.rows().filter(|&expected| expected != rows).map(|expected| Err(miscounted(rows, expected))),
        error => error,
    })))
}

impl Merge<'_> {
    /// Writes and checks `output`. An error names the input that is at fault, if one is.
    pub(super) fn run(&self, inputs: &[InputFile], method: Method, output: &Path) -> Result<()> {
        let write =
            || if method == Method::Copy { self.copy(inputs, output) } else { self.rewrite(inputs, method, output) };
        let rows = self.workers.pipeline(write)?;
        let found = self.workers.pipeline(|| self.count(output, method));
        let checked = found.and_then(|found| if found == rows { Ok(()) } else { Err(miscounted(found, rows)) });
        checked.map_err(|error| {
            let error = error.within("the merged file failed its check").in_file(output.display());
            error.with_remedy("the old files are as they were; please report this")
        })
    }

    fn copy(&self, inputs: &[InputFile], output: &Path) -> Result<u64> {
        let open =
            |file: &InputFile| self.examiner.open(file).map(|it| it.mergeable).map_err(|it| it.in_file(&file.name));
        let (mut writer, mut total) = (open(&inputs[0])?.copier(Transaction::create(output)?)?, 0);
        for (index, file) in inputs.iter().enumerate() {
            inputs[index..].iter().take(FETCHED_AHEAD).for_each(InputFile::prefetch);
            let named = |error: Error| error.in_file(&file.name);
            for chunk in open(file)?.raw_chunks().map_err(named)? {
                self.progress.check()?;
                let RawChunk { rows, chunk } = chunk.map_err(named)?;
                writer.append(chunk).map_err(named)?;
                total += rows;
            }
        }
        writer.finish().map(|()| total)
    }

    /// The table's sort keys under the file's own names.
    fn sort_keys(&self, reader: &dyn FileReader) -> Result<Vec<SortKey>> {
        let own = |key: &SortKey| {
            let by_position = reader.column_matching() == hformat_core::ColumnMatching::ByPosition;
            let (index, stored) = (self.table.columns.index_of(&key.column)?, reader.schema());
            let field = stored.get(if by_position { index } else { stored.index_of(&key.column)? });
            let field = field.filter(|field| field.ty.is_text() == self.table.columns[index].ty.is_text());
            let changed =
                || Error::schema(format!("`{}` is not stored as it is declared", key.column), "convert the table");
            Ok(SortKey { column: field.ok_or_else(changed)?.name.clone(), descending: key.descending })
        };
        self.table.bucketing.iter().flat_map(|bucketing| &bucketing.sorted_by).map(own).collect()
    }

    fn rewrite(&self, inputs: &[InputFile], method: Method, output: &Path) -> Result<u64> {
        let (examiner, progress) = (self.examiner.clone(), self.progress.clone());
        let files: Arc<[InputFile]> = inputs.iter().map(|file| file.in_partition(0)).collect();
        let job = move |index: usize| {
            progress.check()?;
            files[index..].iter().take(FETCHED_AHEAD).for_each(InputFile::prefetch);
            let (examiner, files) = (examiner.clone(), files.clone());
            let origin = Origin { file: Some(files[index].name.clone()), row: None };
            let opened = iter::once_with(move || guarded(|| decoded(&examiner, &files[index], method == Method::Sort)));
            let items =
                opened.flat_map(|it| it.unwrap_or_else(|error| Box::new(iter::once(Err(error))))).map(move |batch| {
                    let batch = batch.map_err(|error| origin.locate(error))?;
                    Ok((Rows { batch: batch.clone(), origin: origin.clone() }, batch_weight(&batch)))
                });
            Ok(Job { weight: 0, items: Box::new(items) })
        };
        let mut rows = self.workers.ordered(8, Box::new((0..inputs.len()).map(job)));
        let first = self.examiner.open(&inputs[0]).map_err(|error| error.in_file(&inputs[0].name))?;
        if method == Method::Sort {
            let reader = first.rows_as_stored();
            rows = Sorter::new(self.workers, reader.schema(), &self.sort_keys(&*reader)?, self.scratch.to_owned())?
                .sorted(rows);
        }
        encode(self.workers, rows, first.mergeable.rewriter(Transaction::create(output)?)?)
    }

    /// Reads a new file back: its chunks if they were copied, and else every value.
    fn count(&self, path: &Path, method: Method) -> Result<u64> {
        let opened = self.examiner.open(&InputFile::listed(path.to_owned(), None, 0)?)?;
        if method == Method::Copy {
            return opened.mergeable.raw_chunks()?.map(|chunk| Ok(chunk?.rows)).sum();
        }
        let job =
            |split| Ok(Job { weight: 0, items: Box::new(batches(split).map(|it| Ok((it?.num_rows() as u64, 0)))) });
        self.workers.ordered(8, Box::new(all_splits(&opened.rows_as_stored())?.map(job))).sum()
    }
}
