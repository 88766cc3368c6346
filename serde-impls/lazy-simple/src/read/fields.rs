//! Cuts records into fields.

use hformat_core::{
    Gate, Report, Result,
    literal::quoted,
    serde::{Cell, Records},
};
use hformat_fast_text::scan::{self, BLOCK, Marks};

use crate::{Delimited, syntax::Syntax};

/// A group's text, fields and delimiters should stay in the first levels of cache.
const GROUP_FIELDS: usize = 4096;
const FEWEST_ROWS: usize = 32;
/// Past this size, a group's delimiters are not all noted first, since few of them may be needed.
const LARGEST_SCANNED: usize = 4 << 20;

/// The fields of one group of records after another.
pub(super) struct Fields<'a> {
    syntax: &'a Syntax,
    width: usize,
    records: Records<'a>,
    gate: Gate<'a>,
    next_row: usize,
    /// For each row of the group, where each field starts, and where one more would. A missing field starts where
    /// the next does, so it seems to end before its start.
    starts: Vec<u32>,
    scanned: Vec<u32>,
    /// How many rows had each number of fields, short of `width`.
    short_rows: Vec<u64>,
    /// The rows whose one extra field is empty.
    terminated: Vec<usize>,
    any_exact_row: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn new(syntax: &'a Syntax, width: usize, records: Records<'a>, gate: Gate<'a>) -> Self {
        let (starts, scanned, terminated, short_rows) = (Vec::new(), Vec::new(), Vec::new(), vec![0; width]);
        Self {
            syntax,
            width,
            records,
            gate,
            next_row: 0,
            starts,
            scanned,
            short_rows,
            terminated,
            any_exact_row: false,
        }
    }

    /// Cuts the next group, if there is one.
    pub(super) fn next_group(&mut self) -> Result<bool> {
        let rest = &self.records.spans[self.next_row..];
        let spans = &rest[..rest.len().min((GROUP_FIELDS / self.width).max(FEWEST_ROWS))];
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return Ok(false) };
        let text = &self.records.data[first.start as usize..last.end as usize];
        let mut scanned = std::mem::take(&mut self.scanned);
        self.starts.clear();
        if self.syntax.serde == Delimited::LazySimple && text.len() <= LARGEST_SCANNED {
            scanned.resize(scanned.len().max(text.len() + BLOCK), 0);
            let count = scan::offsets(text, first.start, Marks([self.syntax.delimiter[0]]), &mut scanned);
            self.cut_scanned(spans, &scanned[..count])?;
        } else {
            spans.iter().try_for_each(|span| self.cut_slowly(span))?;
        }
        self.scanned = scanned;
        Ok(true)
    }

    /// `after` has the offset after every delimiter byte, even those that are escaped or between records.
    fn cut_scanned(&mut self, spans: &[Cell], mut after: &[u32]) -> Result<()> {
        let (data, delimiters) = (self.records.data, self.width - 1);
        for span in spans {
            while after.first().is_some_and(|&at| at <= span.start) {
                after = &after[1..];
            }
            let unescaped = |found: &[u32]| {
                let before = |&at: &u32| data.get((at as usize).wrapping_sub(2));
                self.syntax.escape.is_none_or(|escape| found.iter().all(|at| before(at) != Some(&escape)))
            };
            match after.split_at_checked(delimiters) {
                Some((found, rest)) if found.last().is_none_or(|&at| at <= span.end) && unescaped(found) => {
                    let extra = rest.first().copied().filter(|&at| at <= span.end);
                    if !unescaped(extra.as_slice()) {
                        self.cut_slowly(span)?;
                        continue;
                    }
                    self.starts.push(span.start);
                    self.starts.extend_from_slice(found);
                    self.end_full_row(span, extra)?;
                    after = rest;
                }
                _ => self.cut_slowly(span)?,
            }
        }
        Ok(())
    }

    fn cut_slowly(&mut self, span: &Cell) -> Result<()> {
        let (syntax, data, step) = (self.syntax, self.records.data, self.syntax.delimiter.len());
        let next = |&start: &u32| {
            Some(start + (syntax.find_delimiter(&data[start as usize..span.end as usize])? + step) as u32)
        };
        let (before, mut starts) = (self.starts.len(), std::iter::successors(Some(span.start), next));
        self.starts.extend(starts.by_ref().take(self.width));
        let found = self.starts.len() - before;
        if found == self.width {
            return self.end_full_row(span, starts.next());
        }
        self.starts.resize(before + self.width + 1, span.end + step as u32);
        self.short_rows[found] += 1;
        self.next_row += 1;
        Ok(())
    }

    /// Ends a row that has all its fields. `extra` is where one more starts.
    #[inline(always)]
    fn end_full_row(&mut self, span: &Cell, extra: Option<u32>) -> Result<()> {
        let extra = extra.filter(|_| !self.syntax.last_takes_rest);
        match extra {
            None => self.any_exact_row = true,
            Some(start) if start == span.end => self.terminated.push(self.next_row),
            Some(_) => self.admit_extra(self.next_row)?,
        }
        self.starts.push(extra.unwrap_or(span.end + self.syntax.delimiter.len() as u32));
        self.next_row += 1;
        Ok(())
    }

    #[cold]
    fn admit_extra(&mut self, row: usize) -> Result<()> {
        self.gate.admit(row, "had extra fields, which were dropped", || {
            let record = quoted(self.records.iter().nth(row).unwrap_or_default());
            let cause = format!("{record} has more fields than the table's {} columns", self.width);
            (cause, "check the schema and the delimiter (for quoted values, use --from csv)".into())
        })
    }

    /// The group's cells in one column.
    #[inline]
    pub(super) fn column(&self, index: usize) -> impl ExactSizeIterator<Item = Cell> + Clone {
        let step = self.syntax.delimiter.len() as u32;
        self.starts.chunks_exact(self.width + 1).map(move |starts| starts[index]..starts[index + 1] - step)
    }

    /// How many rows lacked each column.
    pub(super) fn finish(mut self, report: &Report) -> Result<Vec<u64>> {
        // Where every row ends with the delimiter, as in TPC-H's files, it ends a field and does not start one.
        if self.any_exact_row {
            std::mem::take(&mut self.terminated).into_iter().try_for_each(|row| self.admit_extra(row))?;
        }
        report.count("", "ended with a delimiter, which was dropped", self.terminated.len() as u64);
        let sum = |missing: &mut u64, rows: &u64| {
            *missing += rows;
            Some(*missing)
        };
        Ok(self.short_rows.iter().scan(0, sum).collect())
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::{BadValues, ReadOptions};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_vector_scan_cuts_as_the_plain_one_does(text in r"[a,\\\n]{0,400}", width in 1..5_usize, escaped: bool) {
            let properties = [("field.delim", ","), ("escape.delim", "\\")].into_iter().take(1 + usize::from(escaped));
            let syntax = Syntax::new(Delimited::LazySimple, &properties.collect()).unwrap();
            let mut spans = Vec::new();
            for line in text.split('\n') {
                // The first byte of each line stands for a container's framing.
                let start = (line.as_ptr() as usize - text.as_ptr() as usize) as u32;
                spans.push(start + u32::from(!line.is_empty())..start + line.len() as u32);
            }
            let options = ReadOptions { bad_values: BadValues::Hive, ..Default::default() };
            let records = Records { data: text.as_bytes(), spans: &spans };
            let [mut fast, mut slow] = [(); 2].map(|()| Fields::new(&syntax, width, records, options.bad_values("")));
            fast.next_group().unwrap();
            spans.iter().for_each(|span| slow.cut_slowly(span).unwrap());
            prop_assert_eq!((&fast.starts, &fast.terminated), (&slow.starts, &slow.terminated));
        }
    }
}
