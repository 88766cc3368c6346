//! Reads what is intact in damaged files, and reports the rest.
//!
//! Each unit is decoded twice, so that none has to be held in memory: once to test it, and again for its rows. The test
//! lets bad values pass, because damage often makes one before it shows as damage.

use std::{iter, mem, ops::Range, sync::Arc};

use hformat_core::{
    Error, ErrorKind, FileReader, ReadRequest, Result, Source, Split, Splits, flattened,
    salvage::{LeftOut, Unit, Units},
    store::without_secrets,
};
use rayon::prelude::*;

use super::{InputFile, Plan};
use crate::pipeline::guarded;

/// Units are given to a worker in runs of about this many stored bytes.
const RUN_SIZE: u64 = 1 << 20;

/// Damage to a header can also name a codec or a type that does not exist.
fn is_unreadable(error: &Error) -> bool {
    error.is_damage() || error.kind() == ErrorKind::Unsupported
}

fn left_out(file: &InputFile, bytes: Range<u64>, error: &Error) -> LeftOut {
    let cause = error.column().map_or_else(String::new, |column| format!("column `{column}`: ")) + error.cause();
    let name = without_secrets(&file.name).into_owned();
    LeftOut { file: name, bytes, file_size: file.size, first_row: None, rows: None, cause }
}

/// A unit as two readers give it.
struct Trial {
    test: Splits,
    unit: Unit,
    first_row: Option<u64>,
}

impl Trial {
    /// The unit's splits, or none if it is damaged.
    fn run(self, file: &InputFile, plan: &Plan) -> Result<Option<Splits>> {
        let Self { test, unit: Unit { bytes, rows, splits }, first_row } = self;
        let decode = || {
            let mut batches = flattened(test.map(|split| split.map(|it| it.batches)));
            batches.try_for_each(|batch| batch.flatten().and(plan.context.progress.check()))
        };
        match guarded(decode) {
            Err(error) if is_unreadable(&error) => {
                plan.context.report.leave_out(LeftOut { first_row, rows, ..left_out(file, bytes, &error) });
                Ok(None)
            }
            outcome => outcome.map(|()| Some(splits)),
        }
    }
}

fn trials(tests: Units, units: Units) -> impl Iterator<Item = Result<Trial>> + Send {
    let mut next_row = Some(0_u64);
    tests.zip(units).map(move |(test, unit)| {
        let (test, unit, first_row) = (test?.splits, unit?, next_row);
        next_row = first_row.zip(unit.rows).and_then(|(first, rows)| first.checked_add(rows));
        Ok(Trial { test, unit, first_row })
    })
}

impl Plan {
    /// A file as far as it can be opened, and the error if that is not at all.
    fn triage(&self, file: &Arc<InputFile>) -> Result<Result<Arc<InputFile>>> {
        self.context.progress.check()?;
        let (opener, report) = (self.opener_of(file).lenient(), &self.context.report);
        let open = || {
            let Some(start) = opener.intact_start(file)? else { return opener.open(file).map(|_| file.clone()) };
            if start.source.size() == 0 {
                return Err(start.cause);
            }
            report.leave_out(left_out(file, start.end..file.size, &start.cause));
            Ok(Arc::new(file.replaced_by(start.source)))
        };
        let opened = guarded(open).map_err(|error| error.in_file(&file.name));
        file.check_unchanged()?;
        match opened {
            Err(error) if is_unreadable(&error) || error.kind() == ErrorKind::Schema => {
                report.leave_out(left_out(file, 0..file.size, &error));
                Ok(Err(error))
            }
            opened => opened.map(Ok),
        }
    }

    /// Sets aside the files that cannot be opened, and cuts those that can be read only up to their damage.
    pub(super) fn set_damaged_files_aside(&mut self) -> Result<()> {
        let (files, mut failure) = (mem::take(&mut self.files), None);
        let opened: Vec<_> = self.workers.run(|| files.par_iter().map(|file| self.triage(file)).collect())?;
        for (file, opened) in files.iter().zip(opened) {
            match opened {
                Ok(file) => self.files.push(file),
                Err(error) => {
                    failure.get_or_insert(error);
                    // It may still stand for a bucket.
                    self.empty_files.push(file.in_partition(file.partition));
                }
            }
        }
        let remedy = "nothing can be salvaged: check the input's format, or restore it from another copy";
        failure.filter(|_| self.files.is_empty()).map_or(Ok(()), |error| Err(error.with_remedy(remedy)))
    }

    /// The splits of a file's intact units, unless its format has no units.
    pub(super) fn salvaged_splits(
        self: &Arc<Self>,
        index: usize,
        reader: Arc<dyn FileReader>,
        request: &ReadRequest,
    ) -> Result<Option<Splits>> {
        let (plan, file) = (self.clone(), self.files[index].clone());
        let units = match guarded(|| reader.units(request)) {
            Err(error) if error.is_damage() => {
                self.context.report.leave_out(left_out(&file, 0..file.size, &error));
                return Ok(Some(Box::new(iter::empty())));
            }
            units => units?,
        };
        let Some(units) = units else { return Ok(None) };
        let Some(tests) = self.opener_of(&file).lenient().open(&file)?.reader.units(request)? else { return Ok(None) };
        let mut trials = trials(tests, units);
        let mut next = move || {
            let (mut run, mut stored_bytes) = (Vec::new(), 0_u64);
            while stored_bytes < RUN_SIZE
                && let Some(trial) = trials.next().transpose()?
            {
                stored_bytes += trial.unit.bytes.end.saturating_sub(trial.unit.bytes.start).min(file.size);
                run.push(trial);
            }
            let (plan, file, is_last) = (plan.clone(), file.clone(), run.is_empty());
            let intact = run.into_iter().filter_map(move |trial| trial.run(&file, &plan).transpose());
            let batches = flattened(flattened(intact).map(|split| Ok(split??.batches))).map(Result::flatten);
            Ok((!is_last).then(|| Split { stored_bytes, batches: Box::new(batches) }))
        };
        Ok(Some(Box::new(iter::from_fn(move || next().transpose()))))
    }
}
