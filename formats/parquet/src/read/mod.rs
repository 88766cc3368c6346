//! Reads Parquet: footer, row groups, column chunks, pages, values, and then the nested columns that they make.

mod assemble;
mod chunk;
mod cursor;
mod footer;
mod leaf;
mod row_group;
mod schema;
mod values;

use std::sync::Arc;

use hformat_core::{Error, FileReader, ReadOptions, ReadRequest, Result, Schema, Source, Splits};
use parquet::file::metadata::ParquetMetaData;

use self::{leaf::Leaf, row_group::RowGroup, schema::Node};
use crate::provenance::{HIVE_TYPE, Provenance};

pub struct Reader {
    source: Arc<dyn Source>,
    options: ReadOptions,
    metadata: ParquetMetaData,
    schema: Schema,
    /// One a column.
    nodes: Vec<Node>,
    rows: u64,
}

/// What one request reads.
pub struct Scan {
    file: Arc<Reader>,
    columns: Vec<usize>,
    schema: Schema,
    leaves: Vec<Arc<Leaf>>,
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
        Ok(Self { source, options: options.clone(), metadata, schema: fields.into(), nodes, rows })
    }

    fn leaf(&self, node: &Node) -> Result<Leaf> {
        let file = self.metadata.file_metadata();
        let provenance = Provenance { file, options: &self.options };
        Leaf::new(node, &file.schema_descr().column(node.leaves.start), &provenance)
            .map_err(|error| error.in_column(&node.path))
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
        let leaves = request.columns.iter().flat_map(|&column| self.nodes[column].leaf_nodes());
        let scan = Arc::new(Scan {
            leaves: leaves.map(|node| self.leaf(node).map(Arc::new)).collect::<Result<_>>()?,
            columns: request.columns.clone(),
            schema: self.schema.project(&request.columns),
            split_size: request.split_size,
            file: self.clone(),
        });
        Ok(Box::new((0..self.metadata.num_row_groups()).flat_map(move |index| -> Splits {
            let group = self.metadata.row_group(index);
            let all = 0..group.num_rows() as usize;
            if all.is_empty() {
                return Box::new(std::iter::empty());
            }
            match RowGroup::open(scan.clone(), group, &[all]) {
                Ok(group) => Box::new(group.into_splits()),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        })))
    }
}
