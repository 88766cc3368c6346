//! The footer, as `inspect` shows it.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use hformat_core::{
    Result,
    describe::{ColumnDescription, ColumnStatistics, Description, StripeDescription},
    predicate::Predicate,
};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::{Reader, chunk::extent, leaf::Leaf, skip::Filter};

fn distinct<T: ToString>(items: impl Iterator<Item = T>) -> Vec<String> {
    items.map(|item| item.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Reader {
    pub fn chunks(&self) -> impl Iterator<Item = &ColumnChunkMetaData> {
        self.metadata.row_groups().iter().flat_map(RowGroupMetaData::columns)
    }

    pub fn codec_names(&self) -> String {
        distinct(self.chunks().map(|chunk| format!("{:?}", chunk.compression_codec()).to_lowercase())).join(", ")
    }

    fn describe_column(&self, leaf: &Leaf) -> ColumnDescription {
        let chunks = || self.metadata.row_groups().iter().map(|group| group.column(leaf.index));
        let bounded = chunks().filter_map(ColumnChunkMetaData::statistics).filter(|it| it.min_bytes_opt().is_some());
        ColumnDescription {
            name: leaf.path.clone(),
            ty: leaf.ty.clone(),
            encodings: distinct(chunks().flat_map(ColumnChunkMetaData::encodings)),
            stored_bytes: chunks().map(|chunk| chunk.compressed_size().max(0) as u64).fold(0, u64::saturating_add),
            has_bloom_filter: chunks().any(|chunk| chunk.bloom_filter_offset().is_some()),
            distrust: distinct(
                bounded.filter_map(|it| leaf.distrust(self.metadata.file_metadata(), it.is_min_max_deprecated())),
            ),
        }
    }

    /// Where a row group lies, going by those of its columns that lie within the file.
    pub fn extent_of(&self, group: &RowGroupMetaData) -> Range<u64> {
        let extents = group.columns().iter().filter_map(|chunk| extent(&*self.source, chunk).ok());
        extents.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default()
    }

    fn describe_group(
        &self,
        group: &RowGroupMetaData,
        leaves: &[Leaf],
        filter: Option<&Filter>,
    ) -> Result<StripeDescription> {
        group.columns().iter().try_for_each(|chunk| extent(&*self.source, chunk).map(drop))?;
        let statistics = |leaf: &Leaf| {
            let stored = group.column(leaf.index).statistics()?;
            let [min, max] = [stored.min_bytes_opt(), stored.max_bytes_opt()].map(|end| leaf.value_of(end?));
            Some(ColumnStatistics { min, max, nulls: stored.null_count_opt() })
        };
        Ok(StripeDescription {
            bytes: self.extent_of(group),
            rows: Some(group.num_rows() as u64),
            columns: leaves.iter().map(|leaf| statistics(leaf).unwrap_or_default()).collect(),
            skipping: filter.map(|filter| filter.select(self, group)).transpose()?.map(|(_, account)| account),
        })
    }

    pub fn description(&self, predicate: Option<&Predicate>) -> Result<Description> {
        let file = self.metadata.file_metadata();
        let leaves = self.nodes.iter().flat_map(|node| node.leaf_nodes()).map(|node| self.leaf(node, false));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;
        let filter = predicate.map(|predicate| Filter::new(self, Arc::new(predicate.clone())));
        let pairs = file.key_value_metadata().into_iter().flatten();
        let has_index = self.chunks().any(|chunk| chunk.column_index_offset().is_some());
        Ok(Description {
            facts: vec![
                ("writer", file.created_by().unwrap_or("unknown").to_owned()),
                ("version", file.version().to_string()),
                ("codec", self.codec_names()),
                ("page index", if has_index { "yes" } else { "no" }.to_owned()),
            ],
            metadata: pairs
                .map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default().into_bytes()))
                .collect(),
            columns: leaves.iter().map(|leaf| self.describe_column(leaf)).collect(),
            stripes: self
                .metadata
                .row_groups()
                .iter()
                .map(|group| self.describe_group(group, &leaves, filter.as_ref()))
                .collect::<Result<_>>()?,
        })
    }
}
