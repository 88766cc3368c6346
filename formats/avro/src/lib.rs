//! Avro container files, decoded straight into columns, with Hive's mapping of types in both directions.

mod binary;
mod container;
mod read;
mod schema;
mod write;

use std::{path::Path, sync::Arc};

use hformat_core::{
    Error, FileReader, FileSource, InputFormat, Output, OutputFormat, Properties, ReadOptions, Registry, Result,
    Schema, Sink, Source, WriteOptions,
};

/// The Avro object container format.
#[derive(Clone, Copy, Debug)]
pub struct Avro;

/// Adds what this crate implements to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(Avro);
    registry.add_output(Avro);
}

impl InputFormat for Avro {
    fn name(&self) -> &'static str {
        "avro"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // Hive text whose first field is `Obj` starts with the same four bytes.
        let first_key_is_text = || head.get(6..8).is_none_or(|key| key.iter().all(u8::is_ascii_graphic));
        head.starts_with(container::MAGIC)
            && (head.windows(5).any(|it| it == b"avro.")
                || head.get(4).is_none_or(|&count| count < b' ') && first_key_is_text())
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["avro"]
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(read::Reader::open(source, options)?))
    }
}

impl OutputFormat for Avro {
    fn name(&self) -> &'static str {
        "avro"
    }

    fn extensions(&self) -> &'static [&'static str] {
        InputFormat::extensions(self)
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        write::create(sink, schema, options)
    }
}

/// The Avro schema, as JSON, of a file written with these columns and options.
pub fn schema_json(schema: &Schema, options: &WriteOptions) -> Result<String> {
    match declared_schema(&options.properties)? {
        Some(declared) => Ok(declared),
        None => write::schema_json(schema, options),
    }
}

/// A table's columns, if its `avro.schema.literal` or `avro.schema.url` gives them.
pub fn table_schema(properties: &Properties) -> Result<Option<Schema>> {
    let columns = |text: String| Ok(schema::Type::parse(&text)?.columns(schema::Instants::AsWallClocks)?.into());
    declared_schema(properties)?.map(columns).transpose()
}

/// The text of the schema that a table's properties give. Hive takes `none` for an unset one.
fn declared_schema(properties: &Properties) -> Result<Option<String>> {
    let get = |key| properties.get(key).map(str::trim).filter(|value| !matches!(*value, "" | "none"));
    let Some(url) = get("avro.schema.url").filter(|_| get("avro.schema.literal").is_none()) else {
        return Ok(get("avro.schema.literal").map(str::to_owned));
    };
    let remedy = "copy the schema to this machine, and pass --property avro.schema.url=FILE";
    let path = url.strip_prefix("file://").or(url.strip_prefix("file:")).unwrap_or(url);
    if path.contains(":/") {
        return Err(Error::unsupported(format!("`avro.schema.url` is {url}, which is not a local file"), remedy));
    }
    let file =
        FileSource::open(Path::new(path)).map_err(|error| error.within("avro.schema.url").with_remedy(remedy))?;
    Ok(Some(String::from_utf8_lossy(&file.read(0..file.size())?).trim_start_matches('\u{FEFF}').to_owned()))
}
