//! The JSON SerDes: Hive's, HCatalog's and OpenX's. JSON Lines and CSV files read their values through it too.

mod decode;
mod encode;
mod plan;
mod print;
mod quick;
mod read;
pub mod scalar;

use hformat_core::{
    Error, Properties, ReadOptions, Registry, Result, Schema, WriteOptions,
    serde::{Deserializer, SerDe, Serializer},
};
pub use print::print_rows;
pub use read::{CellReader, JsonReader};

/// Whose reading of JSON to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Hive's `JsonSerDe`, and HCatalog's older one.
    Hive,
    /// OpenX's, which Athena uses.
    OpenX,
    /// JSON Lines as `hformat cat` prints them.
    Canonical,
}

/// Adds what this crate implements to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_serde(Dialect::Hive);
    registry.add_serde(Dialect::OpenX);
}

impl Dialect {
    /// Whether binary values are their own bytes as text, not base64.
    fn has_raw_binary(self, properties: &Properties) -> Result<bool> {
        match properties.get("json.binary.format").map(str::to_lowercase).as_deref() {
            None => Ok(self == Self::OpenX),
            Some("base64") => Ok(false),
            Some("rawstring") => Ok(true),
            Some(other) => Err(Error::usage(format!("`json.binary.format` is `{other}`"), "use base64 or rawstring")),
        }
    }

    /// The key under which OpenX finds a column or a struct's field, if not its name.
    fn mapped_key<'a>(self, name: &str, properties: &'a Properties) -> Option<&'a str> {
        let is_for_name = |key: &str| key.strip_prefix("mapping.").is_some_and(|it| it.eq_ignore_ascii_case(name));
        properties.iter().find(|(key, _)| self == Self::OpenX && is_for_name(key)).map(|(_, key)| key)
    }
}

impl SerDe for Dialect {
    fn name(&self) -> &'static str {
        if *self == Self::OpenX { "openx-json" } else { "json" }
    }

    fn class_names(&self) -> &'static [&'static str] {
        match self {
            Self::OpenX => &["org.openx.data.jsonserde.JsonSerDe"],
            _ => &["org.apache.hadoop.hive.serde2.JsonSerDe", "org.apache.hive.hcatalog.data.JsonSerDe"],
        }
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        Ok(Box::new(JsonReader::new(*self, schema, columns, options)?))
    }

    fn serializer(&self, schema: &Schema, options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        Ok(Box::new(encode::JsonWriter::new(*self, schema, options)?))
    }
}
