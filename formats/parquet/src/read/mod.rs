//! Reads Parquet: footer, row groups, column chunks, pages, values, and then the nested columns that they make.

mod assemble;
mod chunk;
mod cursor;
mod describe;
mod footer;
mod leaf;
mod merge;
mod row_group;
mod skip;
mod statistics;
mod values;

use std::sync::Arc;

use hformat_core::{
    Error, FileReader, HiveType, ReadOptions, ReadRequest, Result, Schema, Source, Splits,
    describe::{Claims, Description},
    flattened,
    merge::Mergeable,
    plain::Clock,
    predicate::Predicate,
    salvage::{Unit, Units},
};
use parquet::{basic::Type as Physical, file::metadata::ParquetMetaData};

pub use self::chunk::Location;
use self::{leaf::Leaf, row_group::RowGroup, skip::Filter};
use crate::{
    provenance::{HIVE_TYPE, Provenance},
    schema::{self, Node},
};

#[derive(Clone)]
pub struct Reader {
    source: Arc<dyn Source>,
    options: ReadOptions,
    metadata: Arc<ParquetMetaData>,
    schema: Schema,
    /// One a column.
    nodes: Arc<[Node]>,
    rows: u64,
    /// Whether days and times are left in the file's own calendar and zone.
    as_stored: bool,
}

/// What one request reads.
pub struct Scan {
    file: Arc<Reader>,
    predicate: Option<Arc<Predicate>>,
    /// The columns that the predicate tests.
    tested: Vec<usize>,
    others: Vec<usize>,
    schema: Schema,
    /// Those of `tested`, then those of `others`.
    leaves: Vec<Arc<Leaf>>,
    tested_leaves: usize,
    split_size: usize,
}

impl Reader {
    pub fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        let metadata = footer::read(&*source)?;
        let file = metadata.file_metadata();
        let own = Provenance { file, options }.get(HIVE_TYPE).and_then(|text| text.parse::<Schema>().ok());
        let hints = own.as_deref().or(options.schema.as_deref()).unwrap_or_default();
        let (fields, nodes) = schema::columns(file.schema(), hints, own.is_some())?;
        // The footer's own total is wrong in some files.
        let add = |sum: u64, rows: i64| sum.checked_add(rows.try_into().ok()?);
        let rows = metadata.row_groups().iter().map(|group| group.num_rows()).try_fold(0, add);
        let rows = rows.ok_or_else(|| Error::corrupt("a row group has an impossible number of rows"))?;
        let (metadata, nodes) = (metadata.into(), nodes.into());
        Ok(Self { source, options: options.clone(), metadata, schema: fields.into(), nodes, rows, as_stored: false })
    }

    fn scan(self: &Arc<Self>, request: &ReadRequest) -> Result<Arc<Scan>> {
        let tested = request.predicate.as_ref().map(|predicate| predicate.top_columns()).unwrap_or_default();
        let others: Vec<usize> = request.columns.iter().copied().filter(|column| !tested.contains(column)).collect();
        let leaves = tested.iter().chain(&others).flat_map(|&column| self.nodes[column].leaf_nodes());
        Ok(Arc::new(Scan {
            leaves: leaves.map(|node| self.leaf(node, true).map(Arc::new)).collect::<Result<_>>()?,
            tested_leaves: tested.iter().map(|&column| self.nodes[column].leaves.len()).sum(),
            predicate: request.predicate.clone(),
            tested,
            others,
            schema: self.schema.project(&request.columns),
            split_size: request.split_size,
            file: self.clone(),
        }))
    }

    /// A leaf whose `values` will be read, or else only its statistics. INT96 has none, and so then needs no zone.
    fn leaf(&self, node: &Node, values: bool) -> Result<Leaf> {
        let file = self.metadata.file_metadata();
        let (column, provenance) =
            (file.schema_descr().column(node.leaves.start), Provenance { file, options: &self.options });
        let clock = match column.physical_type() {
            _ if self.as_stored => Ok(Clock::default()),
            Physical::INT96 if values => provenance.int96_clock(matches!(node.ty, HiveType::Timestamp(_))),
            Physical::INT32 | Physical::INT64 => Ok(provenance.clock()),
            _ => Ok(Clock::default()),
        };
        clock.and_then(|clock| Leaf::new(node, &column, clock)).map_err(|error| error.in_column(&node.path))
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let scan = self.scan(request)?;
        let filter = request.predicate.clone().map(|predicate| Filter::new(&self, predicate));
        Ok(Box::new(flattened((0..self.metadata.num_row_groups()).map(move |index| {
            let group = self.metadata.row_group(index);
            let wanted = match (&filter, group.num_rows() as usize) {
                (_, 0) => Vec::new(),
                (Some(filter), _) => filter.select(&self, group)?.0,
                (None, rows) => std::iter::once(0..rows).collect(),
            };
            let opened = (!wanted.is_empty()).then(|| RowGroup::open(scan.clone(), group, &wanted)).transpose()?;
            Ok(opened.into_iter().flat_map(RowGroup::into_splits))
        }))))
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        let (scan, groups) = (self.scan(request)?, 0..self.metadata.num_row_groups());
        Ok(Some(Box::new(groups.filter_map(move |index| {
            let (scan, group) = (scan.clone(), self.metadata.row_group(index));
            let (bytes, rows) = (self.extent_of(group), group.num_rows() as u64);
            let open = move || {
                let (group, all) = (scan.file.metadata.row_group(index), 0..rows as usize);
                Ok(RowGroup::open(scan.clone(), group, &[all])?.into_splits())
            };
            (rows > 0).then(|| Ok(Unit::new(bytes, Some(rows), open)))
        }))))
    }

    fn describe(&self, predicate: Option<&Predicate>) -> Result<Description> {
        self.description(predicate)
    }

    fn claims(self: Arc<Self>) -> Result<Claims> {
        let mut end = 0;
        Ok(Box::new(flattened((0..self.metadata.num_row_groups()).map(move |index| {
            let first = end;
            end += self.metadata.row_group(index).num_rows() as u64;
            self.claims_of(index, first)
        }))))
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(self)
    }
}
