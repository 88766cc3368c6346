//! Finds the rows of a row group that a filter may match: by its statistics, then its bloom filters, then its pages'.

use std::{cell::OnceCell, ops::Range, sync::Arc};

use hformat_core::{
    Result,
    describe::{Claim, Skipping},
    predicate::{Bounds, Column, Evidence, Predicate, Value},
};
use parquet::{bloom_filter::Sbbf, file::metadata::RowGroupMetaData};

use super::{Reader, leaf::Leaf, statistics::bloom_filter};

/// A filter, and the leaves that it tests.
pub struct Filter {
    predicate: Arc<Predicate>,
    leaves: Vec<(Vec<usize>, Leaf)>,
}

/// What is known of each of a filter's leaves in some rows.
struct Known<'a, F> {
    filter: &'a Filter,
    bounds: Vec<&'a Bounds>,
    may_hold: F,
}

impl<F: Fn(usize, &Value<'_>) -> bool> Evidence for Known<'_, F> {
    fn bounds(&self, column: &Column) -> Bounds {
        self.filter.position(column).map_or(Bounds::UNKNOWN, |at| self.bounds[at].clone())
    }

    fn may_hold(&self, column: &Column, value: &Value<'_>) -> bool {
        self.filter.position(column).is_none_or(|at| (self.may_hold)(at, value))
    }
}

impl Reader {
    /// The leaf that holds a column, if one alone does.
    fn leaf_of(&self, column: &Column) -> Option<Leaf> {
        let node =
            column.path[1..].iter().try_fold(self.nodes.get(column.path[0])?, |node, &at| node.children.get(at))?;
        node.children.is_empty().then(|| self.leaf(node, false).ok())?
    }

    /// Everything in one row group that skipping would rely on. The group's rows start at `first`.
    pub fn claims_of(&self, index: usize, first: u64) -> Result<Vec<Claim>> {
        let (file, group, mut claims) = (self.metadata.file_metadata(), self.metadata.row_group(index), Vec::new());
        let rows = group.num_rows() as usize;
        for column in Column::leaves(&self.schema) {
            let Some(leaf) = self.leaf_of(&column) else { continue };
            let chunk = group.column(leaf.index);
            let claim = |place, rows: Range<usize>, (bounds, nulls), bloom_filter| {
                let rows = first + rows.start as u64..first + rows.end as u64;
                Claim { rows, place, column: column.clone(), bounds, nulls, bloom_filter }
            };
            for (at, page) in leaf.page_bounds(&*self.source, file, chunk, rows)?.into_iter().enumerate() {
                claims.push(claim(format!("row group {index}, page {at}"), page.rows, (page.bounds, page.nulls), None));
            }
            let whole = leaf.chunk_bounds(file, chunk, rows);
            let probe = bloom_filter(&*self.source, chunk)?
                .map(|it| Box::new(move |value: &Value<'_>| leaf.may_hold(&it, value)) as _);
            claims.push(claim(format!("row group {index}"), 0..rows, whole, probe));
        }
        claims.sort_by_key(|claim| claim.rows.start);
        Ok(claims)
    }
}

impl Filter {
    pub fn new(file: &Reader, predicate: Arc<Predicate>) -> Self {
        let mut columns = predicate.columns();
        columns.sort_by_key(|column| &column.path);
        columns.dedup_by_key(|column| &column.path);
        let leaves =
            columns.into_iter().filter_map(|column| Some((column.path.clone(), file.leaf_of(column)?))).collect();
        Self { predicate, leaves }
    }

    fn position(&self, column: &Column) -> Option<usize> {
        self.leaves.binary_search_by_key(&&column.path, |(path, _)| path).ok()
    }

    /// The ranges of a group's rows to read, and an account of that for `inspect`.
    pub fn select(&self, file: &Reader, group: &RowGroupMetaData) -> Result<(Vec<Range<usize>>, Skipping)> {
        let (source, footer, rows) = (&*file.source, file.metadata.file_metadata(), group.num_rows() as usize);
        let leaves = || self.leaves.iter().map(|(_, leaf)| (leaf, group.column(leaf.index)));
        let whole: Vec<Bounds> = leaves().map(|(leaf, chunk)| leaf.chunk_bounds(footer, chunk, rows).0).collect();
        // A bloom filter is fetched only once the bounds have let a value through.
        let filters: Vec<OnceCell<Result<Option<Sbbf>>>> = leaves().map(|_| OnceCell::new()).collect();
        let may_hold = |at: usize, value: &Value<'_>| {
            let leaf = &self.leaves[at].1;
            let filter = filters[at].get_or_init(|| bloom_filter(source, group.column(leaf.index)));
            !matches!(filter, Ok(Some(filter)) if !leaf.may_hold(filter, value))
        };
        let ruled_out_by =
            self.predicate.ruled_out_by(&Known { filter: self, bounds: whole.iter().collect(), may_hold });
        if let Some(error) = filters.iter().find_map(|filter| filter.get()?.as_ref().err()) {
            return Err(error.clone());
        }
        if ruled_out_by.is_some() {
            return Ok((Vec::new(), Skipping { row_groups: 1, row_groups_read: 0, ruled_out_by }));
        }

        let pages =
            leaves().map(|(leaf, chunk)| leaf.page_bounds(source, footer, chunk, rows)).collect::<Result<Vec<_>>>()?;
        let mut cuts: Vec<usize> = pages.iter().flatten().map(|page| page.rows.start).chain([0, rows]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let (mut wanted, mut account) = (Vec::<Range<usize>>::new(), Skipping::default());
        for run in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
            let bounds = pages.iter().zip(&whole).map(|(pages, whole)| {
                pages.get(pages.partition_point(|page| page.rows.end <= run.start)).map_or(whole, |page| &page.bounds)
            });
            let known = Known { filter: self, bounds: bounds.collect(), may_hold: |_, _: &Value<'_>| true };
            account.row_groups += 1;
            if !self.predicate.may_match(&known) {
                account.ruled_out_by = account.ruled_out_by.or_else(|| self.predicate.ruled_out_by(&known));
                continue;
            }
            account.row_groups_read += 1;
            let start = wanted.pop_if(|last| last.end == run.start).map_or(run.start, |last| last.start);
            wanted.push(start..run.end);
        }
        Ok((wanted, account))
    }
}
