//! Hive's LazyBinarySerDe and its columnar form.
//!
//! | Type | Bytes |
//! |---|---|
//! | boolean, tinyint, smallint, float, double | big-endian |
//! | int, bigint, date | vint |
//! | decimal | vint scale, vint size, big-endian digits |
//! | timestamp | see [`timestamp`] |
//! | strings, binary | vint size, bytes |
//! | array, map | `i32` size, vint count, all presence bits, the values that are present |
//! | struct | `i32` size, then a byte of presence bits before each eight fields |
//! | union | `i32` size, tag, value |
//!
//! A row is a struct without its size. An RCFile cell is a value without its size, and an empty cell is NULL.

mod nested;
mod read;
pub mod timestamp;
mod write;

use hformat_core::{
    HiveType, Properties, ReadOptions, Registry, Result, Schema, WriteOptions,
    serde::{Deserializer, Layout, SerDe, Serializer},
    time::Calendar,
};

/// The cell of an empty string, which is not valid UTF-8.
pub const EMPTY_STRING: &[u8] = &[0xBF];

const ZONE_KEY: &str = "writer.time.zone";
const PROLEPTIC_KEY: &str = "writer.date.proleptic";

/// The SerDes that store values in Hive's binary form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LazyBinary {
    /// LazyBinarySerDe.
    Rows,
    /// LazyBinaryColumnarSerDe.
    Columnar,
}

impl SerDe for LazyBinary {
    fn name(&self) -> &'static str {
        match self {
            Self::Rows => "lazybinary",
            Self::Columnar => "lazybinarycolumnar",
        }
    }

    fn class_names(&self) -> &'static [&'static str] {
        match self {
            Self::Rows => &["org.apache.hadoop.hive.serde2.lazybinary.LazyBinarySerDe"],
            Self::Columnar => &["org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe"],
        }
    }

    fn layout(&self) -> Layout {
        if *self == Self::Rows { Layout::Binary } else { Layout::Columnar }
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        Ok(Box::new(read::Reader::new(*self, schema, columns, options)?))
    }

    fn serializer(&self, schema: &Schema, options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        Ok(Box::new(write::Writer::new(*self, schema, options)))
    }
}

/// The options, with the zone and the calendar that a file's metadata records in place of the user's.
pub fn recorded_options(metadata: &Properties, options: &ReadOptions) -> Result<ReadOptions> {
    let by_trino = metadata.get("presto.writer.version").map(|_| true);
    let calendar = |proleptic| if proleptic { Calendar::Proleptic } else { Calendar::Hybrid };
    Ok(ReadOptions {
        timezone: metadata.parsed(ZONE_KEY)?.or(options.timezone.clone()),
        calendar: metadata.parsed(PROLEPTIC_KEY)?.or(by_trino).map(calendar).or(options.calendar),
        ..options.clone()
    })
}

/// How the end of a value is found inside another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Fixed(usize),
    Vint,
    Decimal,
    Timestamp,
    AfterVint,
    AfterInt,
}

impl Extent {
    fn of(ty: &HiveType) -> Self {
        match ty {
            HiveType::Void => Self::Fixed(0),
            HiveType::Boolean | HiveType::TinyInt => Self::Fixed(1),
            HiveType::SmallInt => Self::Fixed(2),
            HiveType::Float => Self::Fixed(4),
            HiveType::Double => Self::Fixed(8),
            HiveType::Int | HiveType::BigInt | HiveType::Date => Self::Vint,
            HiveType::Decimal { .. } => Self::Decimal,
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => Self::Timestamp,
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => Self::AfterVint,
            HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) | HiveType::Union(_) => Self::AfterInt,
        }
    }
}

/// Adds these SerDes to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_serde(LazyBinary::Rows);
    registry.add_serde(LazyBinary::Columnar);
}
