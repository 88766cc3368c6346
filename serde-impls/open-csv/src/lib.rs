//! Hive's OpenCSVSerde, with the quirks of opencsv 2.3. It is not RFC 4180: a backslash escapes, a record is one line,
//! and only a missing field is NULL.
//!
//! In Hive every column is a string. A column declared with another type is parsed as LazySimpleSerDe would.

mod read;
mod write;

use hformat_core::{
    Error, Properties, ReadOptions, Registry, Result, Schema, WriteOptions,
    serde::{Deserializer, Records, SerDe, Serializer},
};
use hformat_lazy_simple::Charset;

/// OpenCSVSerde.
#[derive(Clone, Copy, Debug)]
pub struct OpenCsv;

/// The characters of a table's text.
#[derive(Clone, Copy, Debug)]
struct Dialect {
    separator: u8,
    quote: u8,
    escape: u8,
    charset: Charset,
}

impl Dialect {
    fn of(properties: &Properties) -> Result<Self> {
        let character = |key: &str, value: Option<&str>, default| match value.and_then(|value| value.bytes().next()) {
            Some(128..) => Err(Error::unsupported(format!("{key} is not an ASCII character"), "use --from csv")),
            first => Ok(first.unwrap_or(default)),
        };
        // `--delimiter` arrives as field.delim, which Hive itself ignores here.
        let separator =
            character("separatorChar", properties.get("separatorChar").or(properties.get("field.delim")), b',')?;
        let quote = character("quoteChar", properties.get("quoteChar"), b'"')?;
        // Hive takes a double quote to mean "the default", and the reader's default is a backslash.
        let escape = Some(character("escapeChar", properties.get("escapeChar"), b'"')?).filter(|&it| it != b'"');
        let escape = escape.unwrap_or(b'\\');
        if separator == quote || separator == escape || quote == escape {
            return Err(Error::usage("separatorChar, quoteChar and escapeChar are not all different", "change one"));
        }
        Ok(Self { separator, quote, escape, charset: Charset::of(properties)? })
    }
}

fn check_flat(schema: &Schema) -> Result<()> {
    let Some(field) = schema.iter().find(|field| field.ty.is_nested()) else { return Ok(()) };
    Err(Error::schema(format!("OpenCSVSerde has no {}", field.ty), "use another SerDe").in_column(&field.name))
}

impl SerDe for OpenCsv {
    fn name(&self) -> &'static str {
        "opencsv"
    }

    fn class_names(&self) -> &'static [&'static str] {
        &["org.apache.hadoop.hive.serde2.OpenCSVSerde", "com.bizo.hive.serde.csv.CSVSerde"]
    }

    fn guess_schema(&self, sample: Records<'_>, options: &ReadOptions) -> Result<Schema> {
        read::guess_schema(Dialect::of(&options.properties)?, sample)
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        check_flat(schema)?;
        Ok(Box::new(read::Reader::new(Dialect::of(&options.properties)?, schema, columns, options)?))
    }

    fn serializer(&self, schema: &Schema, options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        check_flat(schema)?;
        let dialect = Dialect::of(&options.properties)?;
        Ok(Box::new(write::Writer { dialect, schema: schema.clone(), options: options.clone() }))
    }
}

/// Adds the SerDe to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_serde(OpenCsv);
}
