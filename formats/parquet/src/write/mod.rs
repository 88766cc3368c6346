//! Writes Parquet. Each chunk of rows becomes a page or a few of every leaf; the writer gathers them into row groups.

mod bloom;
mod column;
mod footer;
mod numbers;
mod row_group;
mod schema;
mod shred;
mod statistics;
mod strings;

use std::sync::Arc;

use arrow_array::RecordBatch;
use hformat_core::{
    Chunk, ChunkEncoder, Error, HiveType, Output, Profile, Result, Schema, Sink, WriteOptions,
    plain::Clock,
    time::{Calendar, Zone, ZoneRules},
};
use parquet::{
    basic::Type as Physical,
    file::metadata::{FileMetaData, KeyValue},
    schema::types::{ColumnDescPtr, SchemaDescriptor},
};

pub use self::footer::{File, Group, Indexed, RawGroup};
use self::{
    column::{Column, Draft},
    schema::is_for_hive,
    shred::{Clocks, Shredder, Shreds},
};
use crate::{
    codec::PageCodec,
    provenance,
    schema::{Node, columns as nodes_of},
};

const DEFAULT_ROW_GROUP_SIZE: u64 = 64 << 20;
const DEFAULT_FALSE_POSITIVES: f64 = 0.01;
/// A page is the least that a reader can skip. Every leaf's pages start at the same rows.
const MAX_PAGE_ROWS: usize = 48 << 10;

struct Encoder {
    /// One a top-level column.
    nodes: Vec<Node>,
    options: WriteOptions,
    clocks: Clocks,
    /// One a leaf.
    columns: Vec<Column>,
}

/// How pages are encoded.
pub struct Style {
    pub codec: PageCodec,
    /// Whether the encodings that Parquet 2.0 added may be used.
    pub deltas: bool,
    /// The leaves that get bloom filters, ascending.
    pub filtered_leaves: Vec<usize>,
}

/// An encoded chunk of rows.
struct Pages {
    rows: usize,
    /// Each leaf's pages.
    drafts: Vec<Vec<Draft>>,
}

pub fn create(sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
    let descriptor = Arc::new(SchemaDescriptor::new(schema::root(schema, options)?));
    let style = choose_style(schema, &descriptor, options)?;
    let (clocks, footer) = describe(schema, descriptor, options);
    start(sink, footer, schema, &style, clocks, options)
}

/// Starts a file with the schema and metadata of another, for its values as they are stored.
pub fn create_like(sink: Sink, other: &FileMetaData, is_java: bool, style: &Style) -> Result<Output> {
    let footer = FileMetaData::new(
        1,
        0,
        Some(created_by(is_java)),
        other.key_value_metadata().cloned(),
        other.schema_descr_ptr(),
        None,
    );
    start(sink, footer, &[], style, Clocks::default(), &WriteOptions::default())
}

fn start(
    sink: Sink,
    footer: FileMetaData,
    hints: &[hformat_core::Field],
    style: &Style,
    clocks: Clocks,
    options: &WriteOptions,
) -> Result<Output> {
    let properties = &options.properties;
    let dictionary =
        properties.get("parquet.enable.dictionary").is_none() || properties.flag("parquet.enable.dictionary");
    let rate = properties.parsed("parquet.bloom.filter.fpp")?.unwrap_or(DEFAULT_FALSE_POSITIVES);
    if !(rate > 0.0 && rate < 1.0) {
        return Err(Error::usage(format!("`parquet.bloom.filter.fpp` is {rate}"), "use a rate between 0 and 1"));
    }
    let size = options.stripe_size.or(properties.parsed("parquet.block.size")?).unwrap_or(DEFAULT_ROW_GROUP_SIZE);
    let column = |(leaf, descriptor): (usize, &ColumnDescPtr)| {
        let bloom = style.filtered_leaves.binary_search(&leaf).is_ok().then_some(rate);
        Column { descriptor: descriptor.clone(), codec: style.codec, dictionary, deltas: style.deltas, bloom }
    };
    let columns = footer.schema_descr().columns().iter().enumerate().map(column).collect();
    let encoder = Arc::new(Encoder {
        nodes: nodes_of(footer.schema(), hints, true)?.1,
        options: options.clone(),
        clocks,
        columns,
    });
    let writer = Box::new(row_group::Writer::new(File::start(sink, footer)?, encoder.clone(), size as usize));
    Ok(Output { encoder, writer })
}

/// Hive shifts INT96 to its own zone only if the writer is of Java's family.
fn created_by(is_java: bool) -> String {
    let family = if is_java { format!("{}-", provenance::JAVA_WRITER) } else { String::new() };
    format!("{family}hformat version {0} (build {0})", env!("CARGO_PKG_VERSION"))
}

fn choose_style(schema: &Schema, descriptor: &SchemaDescriptor, options: &WriteOptions) -> Result<Style> {
    let (codec, properties) = (PageCodec::choose(options)?, &options.properties);
    let deltas = match properties.get("parquet.writer.version").map(str::to_lowercase).as_deref() {
        // Spark's default reader lacks one delta encoding before 3.4, and all of them before 3.3.
        None | Some("v1" | "parquet_1_0") => false,
        Some("v2" | "parquet_2_0") => true,
        Some(other) => return Err(Error::usage(format!("`parquet.writer.version` is `{other}`"), "use v1 or v2")),
    };
    let listed = properties.get("parquet.bloom.filter.columns").into_iter().flat_map(|names| names.split(','));
    let names =
        options.bloom_filter.iter().map(String::as_str).chain(listed.map(str::trim).filter(|name| !name.is_empty()));
    let filtered = names.map(|name| schema.index_of(name)).collect::<Result<Vec<_>>>()?;
    let is_filtered = |&leaf: &usize| {
        descriptor.column(leaf).physical_type() != Physical::BOOLEAN
            && filtered.contains(&descriptor.get_column_root_idx(leaf))
    };
    Ok(Style { codec, deltas, filtered_leaves: (0..descriptor.num_columns()).filter(is_filtered).collect() })
}

/// Chooses the zone and calendars, and makes the footer that records them.
fn describe(schema: &Schema, descriptor: Arc<SchemaDescriptor>, options: &WriteOptions) -> (Clocks, FileMetaData) {
    let (hive2, zone) = (options.profile == Profile::Hive2, options.timezone.clone().unwrap_or_else(Zone::utc));
    let clock = |hybrid| Clock::new(if hybrid { Calendar::Hybrid } else { Calendar::Proleptic });
    let int96_instant = clock(is_for_hive(options));
    let int96_wall =
        int96_instant.clone().in_zone(zone.clone(), if hive2 { ZoneRules::JavaLegacy } else { ZoneRules::Iana });

    let mut pairs = vec![
        (provenance::ZONE, zone.name().to_owned()),
        (provenance::LEGACY_ZONE_RULES, hive2.to_string()),
        (provenance::PROLEPTIC_DATES, (!hive2).to_string()),
        (provenance::PROLEPTIC_INT96, (!is_for_hive(options)).to_string()),
    ];
    let is_blurred =
        |ty: &HiveType| matches!(ty, HiveType::Char(_) | HiveType::Varchar(_) | HiveType::TimestampLocalTz(_));
    if schema.iter().any(|field| field.ty.any(&is_blurred)) {
        pairs.push((provenance::HIVE_TYPE, schema.to_string()));
    }
    let pairs = pairs.into_iter().map(|(key, value)| KeyValue::new(key.to_owned(), value)).collect();
    let created_by = created_by(!zone.is_utc());
    (
        Clocks { usual: clock(hive2), int96_wall, int96_instant },
        FileMetaData::new(1, 0, Some(created_by), Some(pairs), descriptor, None),
    )
}

/// The parts of `batches` that hold a range of their rows, each with the number of rows before it.
fn parts(batches: &[RecordBatch], start: usize, end: usize) -> Vec<(usize, RecordBatch)> {
    let (mut parts, mut before) = (Vec::new(), 0);
    for batch in batches {
        let (from, to) = (start.max(before), end.min(before + batch.num_rows()));
        if from < to {
            parts.push((from, batch.slice(from - before, to - from)));
        }
        before += batch.num_rows();
    }
    parts
}

impl ChunkEncoder for Encoder {
    /// Wide tables would otherwise get pages of a few hundred rows.
    fn row_multiple(&self) -> usize {
        4096
    }

    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let page_rows = rows.div_ceil(rows.div_ceil(MAX_PAGE_ROWS).max(1)).max(1);
        let mut drafts: Vec<Vec<Draft>> = self.columns.iter().map(|_| Vec::new()).collect();
        for start in (0..rows).step_by(page_rows) {
            let end = rows.min(start + page_rows);
            let (parts, mut leaves) = (parts(batches, start, end), self.columns.iter().zip(&mut drafts));
            for (index, node) in self.nodes.iter().enumerate() {
                let mut shreds: Vec<Shreds> = node.leaves.clone().map(|_| Shreds::default()).collect();
                for (before, part) in &parts {
                    let mut shredder =
                        Shredder { options: &self.options, clocks: &self.clocks, leaves: shreds.iter_mut() };
                    let shredded = shredder.column(node, part.column(index));
                    shredded.map_err(|error| error.map_row(|row| row + *before as u64))?;
                }
                for (shreds, (column, drafts)) in shreds.iter().zip(&mut leaves) {
                    drafts.push(column.draft(shreds, end - start).map_err(|error| error.in_column(&node.path))?);
                }
            }
        }
        Ok(Chunk::new(Pages { rows, drafts }))
    }
}
