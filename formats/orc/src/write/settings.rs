//! Everything that is decided before the first row is written.

use std::{ops::RangeInclusive, sync::Arc};

use hformat_core::{
    Codec, Error, HiveType, Profile, Result, Schema, WriteOptions, did_you_mean,
    time::{Calendar, Zone},
};

use crate::{
    compression::{DEFAULT_BLOCK_SIZE, Framing, MAX_BLOCK_SIZE},
    identity::{Identity, version},
    proto::{CalendarKind, Type, UserMetadataItem},
    types::Tree,
};

pub const DEFAULT_STRIPE_SIZE: u64 = 64 << 20;
pub const DEFAULT_STRIDE: usize = 10_000;
pub const DEFAULT_FALSE_POSITIVES: f64 = 0.01;

pub struct Settings {
    pub tree: Arc<Tree>,
    pub types: Vec<Type>,
    pub identity: Identity,
    pub metadata: Vec<UserMetadataItem>,
    pub framing: Framing,
    /// The rows in a row group.
    pub stride: usize,
    pub stripe_size: u64,
    /// For each column id, the share of false positives in its bloom filters, if it has them.
    pub bloom_filters: Vec<Option<f64>>,
    /// The calendar that days are converted to.
    pub calendar: Calendar,
    /// The zone that stripes record. With none, wall clocks are stored as they would be in UTC.
    pub zone: Option<Zone>,
    pub options: WriteOptions,
}

fn property<T>(options: &WriteOptions, key: &str, default: T, range: RangeInclusive<T>) -> Result<T>
where
    T: std::str::FromStr<Err: std::fmt::Display> + std::fmt::Display + PartialOrd,
{
    match options.properties.parsed(key)?.unwrap_or(default) {
        value if range.contains(&value) => Ok(value),
        value => Err(Error::usage(
            format!("the property `{key}` is {value}"),
            format!("use {} to {}", range.start(), range.end()),
        )),
    }
}

fn bloom_filters(tree: &Tree, options: &WriteOptions) -> Result<Vec<Option<f64>>> {
    let false_positives = property(options, "orc.bloom.filter.fpp", DEFAULT_FALSE_POSITIVES, 1e-9..=0.99)?;
    let declared = options.properties.get("orc.bloom.filter.columns").unwrap_or_default().split(',');
    let mut filters = vec![None; tree.nodes().len()];
    for name in
        options.bloom_filter.iter().map(String::as_str).chain(declared).map(str::trim).filter(|it| !it.is_empty())
    {
        let found = tree.nodes().iter().find(|node| name == "*" || node.name.to_lowercase() == name.to_lowercase());
        let known = || tree.nodes()[1..].iter().map(|node| node.name.as_str());
        let node = found.ok_or_else(|| {
            Error::usage(format!("there is no column `{name}` to filter"), did_you_mean(name, known()))
        })?;
        for id in node.ids.clone().filter(|&id| !tree[id].ty.is_nested() && tree[id].ty != HiveType::Boolean) {
            filters[id] = Some(false_positives);
        }
    }
    Ok(filters)
}

impl Settings {
    pub fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let tree = Tree::new(HiveType::Struct(schema.to_vec()));
        let mut codecs = [Codec::Zstd, Codec::Deflate, Codec::Snappy, Codec::Lz4, Codec::Lzo, Codec::None];
        if matches!(options.profile, Profile::Hive2 | Profile::Hive3) {
            // Hive reads zstd from version 4.
            codecs.swap(0, 1);
            if let Some(node) = tree.nodes().iter().find(|node| matches!(node.ty, HiveType::TimestampLocalTz(_))) {
                let remedy = "declare it as timestamp with --out-ddl to store UTC wall clocks, or use --profile modern";
                return Err(Error::schema("Hive 2 and 3 cannot read an instant from ORC", remedy).in_column(&node.name));
            }
        }
        let (java_version, calendar, label) = match options.profile {
            Profile::Hive2 => (Some(version::HIVE_13083), Calendar::Hybrid, CalendarKind::JulianGregorian),
            _ => (None, Calendar::Proleptic, CalendarKind::ProlepticGregorian),
        };
        let declared_size = property(options, "orc.stripe.size", DEFAULT_STRIPE_SIZE, 1..=u64::MAX)?;
        Ok(Self {
            types: tree.to_types()?,
            identity: Identity::ours(java_version, Some(label.into())),
            metadata: Vec::new(),
            framing: Framing {
                compression: options.choose_compression("ORC", "orc.compress", &codecs)?,
                block_size: property(options, "orc.compress.size", DEFAULT_BLOCK_SIZE, 64..=MAX_BLOCK_SIZE)?,
            },
            stride: property(options, "orc.row.index.stride", DEFAULT_STRIDE, 1..=1 << 24)?,
            stripe_size: options.stripe_size.unwrap_or(declared_size),
            bloom_filters: bloom_filters(&tree, options)?,
            calendar,
            zone: Some(options.timezone.clone().unwrap_or_else(Zone::utc)),
            options: options.clone(),
            tree: Arc::new(tree),
        })
    }

    /// Older readers fail on the newer kind of stream.
    pub fn has_utf8_bloom_filters(&self) -> bool {
        !self.identity.is_java_before(version::ORC_101)
    }
}
