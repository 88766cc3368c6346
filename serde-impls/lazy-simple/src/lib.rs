//! Hive's LazySimpleSerDe, its columnar form, and MultiDelimitSerDe.
//!
//! ```text
//! 7 ^A a ^B b ^A k ^C 1 ^B j ^C \N ^A \N        7, ["a","b"], {"k":1,"j":null}, NULL
//! ```
//!
//! Each level of nesting has its own separator, and the row is level 0. An array, a struct and a union (tag,
//! separator, value) use one level, and a map two. Nothing is escaped unless the table names an escape character.

mod charset;
mod read;
mod syntax;
mod write;

pub use charset::Charset;
use hformat_core::{
    ReadOptions, Registry, Result, Schema, WriteOptions,
    serde::{Deserializer, Layout, Records, SerDe, Serializer},
};
pub use read::{ColumnReader, unnamed_columns};
use syntax::Syntax;

/// The SerDes that store values as delimited text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimited {
    /// LazySimpleSerDe: rows whose fields are separated by one byte.
    LazySimple,
    /// MultiDelimitSerDe: rows whose fields are separated by any text.
    MultiDelimit,
    /// ColumnarSerDe: the same fields as cells of an RCFile.
    Columnar,
}

impl SerDe for Delimited {
    fn name(&self) -> &'static str {
        match self {
            Self::LazySimple => "lazysimple",
            Self::MultiDelimit => "multidelimit",
            Self::Columnar => "columnar",
        }
    }

    fn class_names(&self) -> &'static [&'static str] {
        match self {
            Self::LazySimple => &["org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"],
            Self::MultiDelimit => &[
                "org.apache.hadoop.hive.serde2.MultiDelimitSerDe",
                "org.apache.hadoop.hive.contrib.serde2.MultiDelimitSerDe",
            ],
            Self::Columnar => &["org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe"],
        }
    }

    fn layout(&self) -> Layout {
        if *self == Self::Columnar { Layout::Columnar } else { Layout::Text }
    }

    fn guess_schema(&self, sample: Records<'_>, options: &ReadOptions) -> Result<Schema> {
        read::guess_schema(&Syntax::new(*self, &options.properties)?, sample, options)
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        Ok(Box::new(read::RowReader::new(Syntax::new(*self, &options.properties)?, schema, columns, options)?))
    }

    fn serializer(&self, schema: &Schema, options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        Ok(Box::new(write::RowWriter::new(Syntax::new(*self, &options.properties)?, schema, options)?))
    }
}

/// Adds these SerDes to a registry.
pub fn register(registry: &mut Registry) {
    for serde in [Delimited::LazySimple, Delimited::MultiDelimit, Delimited::Columnar] {
        registry.add_serde(serde);
    }
}
