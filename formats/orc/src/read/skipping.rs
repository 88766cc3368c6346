//! Gives the evaluator what a file's statistics and bloom filters prove, at each level.

use hformat_core::{
    Bytes, Result,
    predicate::{Bounds, Column, Evidence, Predicate, Test, Value},
};

use super::{OrcFile, Stripe};
use crate::{
    bloom::BloomFilter,
    proto::{self, ColumnStatistics, RowIndexEntry, StreamKind},
};

/// One column's statistics out of a list by id. They are empty if they are absent.
pub fn statistics_of(all: &[Bytes], id: usize) -> Result<ColumnStatistics> {
    proto::decode(all.get(id).cloned().unwrap_or_default(), "the statistics")
}

/// What is known of some columns in a file, a stripe or a row group.
pub struct Known<'a> {
    file: &'a OrcFile,
    pub rows: u64,
    pub columns: Vec<(usize, ColumnStatistics, Option<BloomFilter>)>,
}

impl<'a> Known<'a> {
    fn from_list(file: &'a OrcFile, all: &[Bytes], ids: &[usize], rows: u64) -> Result<Self> {
        let columns = ids.iter().map(|&id| Ok((id, statistics_of(all, id)?, None))).collect::<Result<_>>()?;
        Ok(Self { file, rows, columns })
    }

    pub fn of_file(file: &'a OrcFile, ids: &[usize]) -> Result<Self> {
        let known = Self::from_list(file, &file.tail.footer.statistics, ids, file.tail.rows)?;
        // Statistics that were added up from stripes with none cover fewer rows than there are.
        let root = statistics_of(&file.tail.footer.statistics, 0)?;
        Ok(if root.has_null() || root.number_of_values() == known.rows {
            known
        } else {
            Self { columns: Vec::new(), ..known }
        })
    }

    pub fn of_stripe(file: &'a OrcFile, number: usize, ids: &[usize]) -> Result<Self> {
        Self::from_list(
            file,
            &file.stripe_statistics(number)?.col_stats,
            ids,
            file.tail.footer.stripes[number].number_of_rows(),
        )
    }

    fn find(&self, column: &Column) -> Option<&(usize, ColumnStatistics, Option<BloomFilter>)> {
        let id = self.file.tree.id_of(column);
        self.columns.iter().find(|(known, ..)| *known == id)
    }
}

impl Evidence for Known<'_> {
    fn bounds(&self, column: &Column) -> Bounds {
        self.find(column)
            .map_or(Bounds::UNKNOWN, |(_, statistics, _)| self.file.trust.bounds(statistics, &column.ty, self.rows))
    }

    fn may_hold(&self, column: &Column, value: &Value<'_>) -> bool {
        let filter = self.find(column).and_then(|(.., filter)| filter.as_ref());
        filter.is_none_or(|filter| self.file.trust.bloom_may_hold(filter, &column.ty, value))
    }
}

/// The row index and bloom filters of some columns of a stripe.
pub struct GroupIndex {
    ids: Vec<usize>,
    entries: Vec<Vec<Bytes>>,
    filters: Vec<Vec<Bytes>>,
}

impl GroupIndex {
    /// Bloom filters are large, so they are read only for the columns that are `probed`.
    pub fn read(file: &OrcFile, stripe: &Stripe, ids: Vec<usize>, probed: impl Fn(usize) -> bool) -> Result<Self> {
        let filters = |&id: &usize| {
            let usable = probed(id) && file.trust.bloom_fault(stripe.encoding(id)?.1, &file.tree[id].ty).is_none();
            Ok(if usable { stripe.index(file, &[id], StreamKind::BloomFilterUtf8)?.remove(0) } else { Vec::new() })
        };
        let filters = ids.iter().map(filters).collect::<Result<_>>()?;
        Ok(Self { entries: stripe.index(file, &ids, StreamKind::RowIndex)?, filters, ids })
    }

    pub fn for_predicate(file: &OrcFile, stripe: &Stripe, predicate: &Predicate) -> Result<Self> {
        Self::read(file, stripe, tested_ids(file, predicate), |id| is_probed(file, predicate, id))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.iter().chain(&self.filters).all(Vec::is_empty)
    }

    pub fn group<'a>(&self, file: &'a OrcFile, stripe: &Stripe, group: usize) -> Result<Known<'a>> {
        let column = |((&id, entries), filters): ((&usize, &Vec<Bytes>), &Vec<Bytes>)| {
            let entry: RowIndexEntry = proto::decode(entries.get(group).cloned().unwrap_or_default(), "the index")?;
            let filter = proto::decode(filters.get(group).cloned().unwrap_or_default(), "a bloom filter")?;
            Ok((id, statistics_of(entry.statistics.as_slice(), 0)?, BloomFilter::from_message(filter)))
        };
        let columns = self.ids.iter().zip(&self.entries).zip(&self.filters).map(column).collect::<Result<_>>()?;
        let rows = stripe.rows_of(group..group + 1);
        Ok(Known { file, rows: rows.end - rows.start, columns })
    }
}

pub fn tested_ids(file: &OrcFile, predicate: &Predicate) -> Vec<usize> {
    let mut ids: Vec<usize> = predicate.columns().iter().map(|column| file.tree.id_of(column)).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// Whether the predicate looks for single values of a column.
fn is_probed(file: &OrcFile, predicate: &Predicate, id: usize) -> bool {
    match predicate {
        Predicate::Leaf(leaf) => {
            matches!(leaf.test, Test::In(_)) && !leaf.negated && file.tree.id_of(&leaf.column) == id
        }
        Predicate::And(parts) | Predicate::Or(parts) => parts.iter().any(|part| is_probed(file, part, id)),
        _ => false,
    }
}
