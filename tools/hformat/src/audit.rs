//! Checks statistics and bloom filters against the rows that they describe.

use std::{fmt, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    FileReader, ReadRequest, Result,
    column::presence,
    describe::Claim,
    predicate::{Value, ValueReader},
};

use crate::{
    Scan,
    pipeline::{Job, Workers, batch_weight},
};

/// A statistic or bloom filter that could make a reader skip rows it should find.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FalseClaim {
    /// The file.
    pub file: String,
    /// The stripe, row group or page.
    pub place: String,
    /// The column's dotted path.
    pub column: String,
    /// What is claimed, and what was found.
    pub problem: String,
}

impl fmt::Display for FalseClaim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, {}, column `{}`: {}", self.file, self.place, self.column, self.problem)
    }
}

/// A claim whose rows are going by.
struct Open {
    claim: Claim,
    nulls: u64,
    problem: Option<String>,
}

impl Open {
    fn contradiction(&self, value: &Value<'_>) -> Option<String> {
        let Claim { bounds, column, bloom_filter, .. } = &self.claim;
        let show = |value: Option<&Value<'_>>| value.map_or("?".to_owned(), |value| value.show(&column.ty));
        let is_nan = matches!(value, Value::Float(float) if float.is_nan());
        if !bounds.may_have_values {
            Some(format!("{}, but the statistics count no values", show(Some(value))))
        } else if !bounds.admit(value) {
            Some(format!(
                "{}, outside the bounds [{}, {}]",
                show(Some(value)),
                show(bounds.min.as_ref()),
                show(bounds.max.as_ref())
            ))
        } else if !is_nan && bloom_filter.as_ref().is_some_and(|may_hold| !may_hold(value)) {
            Some(format!("{}, which the bloom filter lacks", show(Some(value))))
        } else {
            None
        }
    }

    fn check(&mut self, batch: &RecordBatch, first_row: u64) {
        let (start, end) =
            (self.claim.rows.start.max(first_row), self.claim.rows.end.min(first_row + batch.num_rows() as u64));
        let array = self.claim.column.within(batch.column(self.claim.column.path[0]));
        let array = array.slice((start - first_row) as usize, end.saturating_sub(start) as usize);
        self.nulls += presence(&array).map_or(0, |present| present.null_count() as u64);
        if let Some(values) = ValueReader::new(&self.claim.column.ty, &array).filter(|_| self.problem.is_none()) {
            let found = |row: usize| {
                Some(format!("row {} holds {}", start + row as u64 + 1, self.contradiction(&values.get(row))?))
            };
            self.problem = (0..array.len()).filter(|&row| array.is_valid(row)).find_map(found);
        }
    }

    fn close(self, file: &str) -> Option<FalseClaim> {
        let claimed = if self.claim.bounds.may_have_nulls { self.claim.nulls } else { Some(0) };
        let miscounted = claimed.filter(|&claimed| claimed != self.nulls);
        let problem =
            self.problem
                .or(miscounted
                    .map(|claimed| format!("the statistics count {claimed} NULLs, but there are {}", self.nulls)))?;
        Some(FalseClaim { file: file.to_owned(), place: self.claim.place, column: self.claim.column.name, problem })
    }
}

fn audit(workers: &Workers, file: &str, reader: Arc<dyn FileReader>, found: &mut Vec<FalseClaim>) -> Result<()> {
    let (mut claims, mut open, mut first_row) = (reader.clone().claims()?.peekable(), Vec::<Open>::new(), 0);
    if claims.peek().is_none() {
        return Ok(());
    }
    let weighed = |batch: Result<RecordBatch>| batch.map(|batch| (batch.clone(), batch_weight(&batch)));
    let splits = reader.clone().splits(&ReadRequest::new(0..reader.schema().len()))?;
    let jobs = splits.map(move |split| Ok(Job { weight: 0, items: Box::new(split?.batches.map(weighed)) }));
    for batch in workers.ordered(8, Box::new(jobs)) {
        let batch = batch.map_err(|error| error.map_row(|row| first_row + row))?;
        let end = first_row + batch.num_rows() as u64;
        while let Some(claim) = claims.next_if(|claim| claim.as_ref().map_or(true, |claim| claim.rows.start < end)) {
            open.push(Open { claim: claim?, nulls: 0, problem: None });
        }
        workers.run(|| {
            use rayon::prelude::*;
            open.par_iter_mut().for_each(|open| open.check(&batch, first_row));
            Ok(())
        })?;
        found.extend(open.extract_if(.., |open| open.claim.rows.end <= end).filter_map(|open| open.close(file)));
        first_row = end;
    }
    Ok(())
}

impl Scan {
    /// Reads every row of every file, and gives the statistics and bloom filters that the rows contradict.
    ///
    /// Those that skipping already distrusts are not checked; [`Self::inspect`] lists them.
    pub fn verify_statistics(&self) -> Result<Vec<FalseClaim>> {
        let mut found = Vec::new();
        for (index, file) in self.0.files.iter().enumerate() {
            audit(&self.0.workers, &file.name, self.0.open(index)?.reader, &mut found)
                .map_err(|error| error.in_file(&file.name))?;
        }
        Ok(found)
    }
}
