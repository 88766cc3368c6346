//! Merges files: by copying row groups with their indexes and bloom filters, or by rewriting under the same schema.

use std::sync::Arc;

use hformat_core::{
    Chunk, FileReader, FileWriter, HiveType, Output, Result, Sink,
    merge::{Mergeable, RawChunk, RawChunks},
};
use parquet::{
    basic::{CompressionCodec, Encoding},
    file::metadata::{ColumnChunkMetaData, RowGroupMetaData},
    schema::printer::print_schema,
};

use super::{
    Reader,
    chunk::{extent, index_bytes, locations},
    leaf::Leaf,
    statistics::bloom_filter,
    values::Layout,
};
use crate::{
    codec::PageCodec,
    from_library,
    provenance::Provenance,
    write::{self, Group, Indexed, RawGroup, Style},
};

impl Reader {
    /// All that a reader's view of the values depends on, but for the writer's name.
    fn meaning(&self) -> String {
        let (file, mut schema) = (self.metadata.file_metadata(), Vec::new());
        print_schema(&mut schema, file.schema());
        let schema =
            String::from_utf8_lossy(&schema).split_whitespace().collect::<Vec<_>>().join(" ").replace(';', ",");
        let pairs = file.key_value_metadata().into_iter().flatten();
        let mut pairs: Vec<_> =
            pairs.map(|pair| format!("; {}={:?}", pair.key, pair.value.as_deref().unwrap_or_default())).collect();
        pairs.sort_unstable();
        format!("schema={schema}{}", pairs.concat())
    }

    fn indexed(&self, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Indexed> {
        let (source, mut metadata) = (&*self.source, chunk.clone());
        // The new footer will declare sort orders. Bounds that had none must not gain their authority.
        let has_order = self.metadata.file_metadata().column_orders().is_some();
        if !has_order && chunk.statistics().is_some_and(|it| !it.is_min_max_deprecated()) {
            metadata = metadata.into_builder().clear_statistics().build().map_err(from_library)?;
        }
        let locations = locations(source, chunk, rows)?;
        let column_index = index_bytes(source, chunk.column_index_offset(), chunk.column_index_length())?;
        let column_index = column_index.filter(|_| has_order && locations.is_some()).map(|it| it.to_vec().into());
        Ok(Indexed { metadata, column_index, locations, bloom: bloom_filter(source, chunk)? })
    }

    fn raw_group(&self, group: &RowGroupMetaData) -> Result<RawChunk> {
        let rows = group.num_rows() as usize;
        let chunks = group.columns().iter().map(|chunk| self.indexed(chunk, rows)).collect::<Result<_>>()?;
        let extents = group.columns().iter().map(|chunk| extent(&*self.source, chunk)).collect::<Result<Vec<_>>>()?;
        let pages = extents.iter().map(|extent| extent.start).zip(self.source.read_ranges(&extents)?).collect();
        let raw = RawGroup(Group { rows, chunks, sorting: group.sorting_columns().cloned() }, pages);
        Ok(RawChunk { rows: rows as u64, chunk: Chunk::new(raw) })
    }

    /// How to write files like this one, if every leaf is of a kind that the writer has.
    fn style(&self) -> Option<Style> {
        let is_writable = |leaf: Leaf| match (leaf.layout, &leaf.ty) {
            (Layout::Bytes, ty) => !matches!(ty, HiveType::Decimal { .. }),
            (Layout::BigEndian(width), _) => width <= 16,
            (layout, _) => !matches!(layout, Layout::FixedBytes(_)) && !leaf.unsigned,
        };
        let mut leaves = self.nodes.iter().flat_map(|node| node.leaf_nodes());
        let is_newer = |encoding| {
            !matches!(encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE)
                && encoding.to_string() != "BIT_PACKED"
        };
        let filtered = |leaf: &usize| {
            self.metadata.row_groups().iter().any(|group| group.column(*leaf).bloom_filter_offset().is_some())
        };
        leaves.all(|node| self.leaf(node, false).is_ok_and(is_writable)).then(|| Style {
            codec: PageCodec::of(
                self.chunks().next().map_or(CompressionCodec::SNAPPY, ColumnChunkMetaData::compression_codec),
            ),
            deltas: self.chunks().flat_map(ColumnChunkMetaData::encodings).any(is_newer),
            filtered_leaves: (0..self.metadata.file_metadata().schema_descr().num_columns()).filter(filtered).collect(),
        })
    }

    fn is_java(&self) -> bool {
        Provenance { file: self.metadata.file_metadata(), options: &self.options }.is_java()
    }
}

impl Mergeable for Reader {
    fn copy_key(&self) -> Option<String> {
        let file = self.metadata.file_metadata();
        Some(format!(
            "writer={}; version={}; {}",
            file.created_by().unwrap_or_default(),
            file.version(),
            self.meaning()
        ))
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        let groups = (0..self.metadata.num_row_groups()).filter_map(move |index| {
            Some(self.metadata.row_group(index)).filter(|group| group.num_rows() > 0).map(|group| self.raw_group(group))
        });
        Ok(Box::new(groups))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(write::File::start(sink, self.metadata.file_metadata().clone())?))
    }

    fn rewrite_key(&self) -> Option<String> {
        let style = self.style()?;
        let family = if self.is_java() { "parquet-mr" } else { "other" };
        Some(format!(
            "codec={:?}; writer={family}; bloom filters={:?}; {}",
            style.codec.id,
            style.filtered_leaves,
            self.meaning()
        ))
    }

    fn stripe_size(&self) -> u64 {
        self.source.size() / self.metadata.num_row_groups().max(1) as u64
    }

    fn reader_for_rewriting(&self) -> Option<Arc<dyn FileReader>> {
        Some(Arc::new(Self { as_stored: true, ..self.clone() }))
    }

    fn rewriter(&self, sink: Sink) -> Result<Output> {
        let refusal = || {
            hformat_core::Error::unsupported("a column is of a kind that is merged only by copying", "use the copier")
        };
        write::create_like(sink, self.metadata.file_metadata(), self.is_java(), &self.style().ok_or_else(refusal)?)
    }
}
