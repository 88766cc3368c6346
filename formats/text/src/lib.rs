//! Hive's TextFile format: one record a line, in any Hadoop codec. What a line means is the SerDe's business.
//!
//! LF, CR and CRLF all end a line, and the last line needs no end. A table's header and footer lines are dropped from
//! each of its files.

mod body;
mod merge;
mod reader;
mod writer;

use std::sync::Arc;

use hformat_core::{
    Codec, Error, FileReader, InputFormat, Output, OutputFormat, Properties, ReadOptions, Registry, Result, Schema,
    Sink, Source, WriteOptions, salvage::IntactStart,
};
use hformat_hadoop::salvage::intact_lines;

/// The TextFile format. Its default SerDe is LazySimpleSerDe.
#[derive(Clone, Copy, Debug)]
pub struct TextFile;

const EXTENSIONS: &[&str] = &["txt", "text"];

/// How many lines at each end of a file are not rows.
#[derive(Clone, Copy, Debug)]
struct Margins {
    header: usize,
    footer: usize,
}

impl Margins {
    const MOST: usize = 1_000_000;

    /// Reads them from a table's properties, and checks that its lines end in the usual way.
    fn of(properties: &Properties) -> Result<Self> {
        for key in ["line.delim", "textinputformat.record.delimiter"] {
            if let Some(end) = properties.get(key).filter(|end| !["\n", "10", "\r\n"].contains(end)) {
                return Err(Error::unsupported(format!("{key} is {end:?}"), "end the lines with a newline"));
            }
        }
        let count = |key| match properties.parsed(key)?.unwrap_or(0) {
            count @ ..=Self::MOST => Ok(count),
            count => Err(Error::limit(key, count, Self::MOST).with_remedy("correct the property")),
        };
        Ok(Self { header: count("skip.header.line.count")?, footer: count("skip.footer.line.count")? })
    }
}

impl InputFormat for TextFile {
    fn name(&self) -> &'static str {
        "text"
    }

    fn recognises(&self, _head: &[u8]) -> bool {
        false
    }

    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(reader::Reader::open(source, options)?))
    }

    fn intact_start(&self, source: Arc<dyn Source>, _options: &ReadOptions) -> Result<Option<IntactStart>> {
        intact_lines(source)
    }
}

impl OutputFormat for TextFile {
    fn name(&self) -> &'static str {
        "text"
    }

    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn name_suffix(&self, options: &WriteOptions) -> String {
        writer::compression(options).map_or(Codec::None, |it| it.codec).extension().to_owned()
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        writer::create(sink, schema, options)
    }
}

/// Adds the format to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_input(TextFile);
    registry.add_output(TextFile);
}
