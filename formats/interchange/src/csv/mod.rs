//! CSV and TSV, as RFC 4180 has them, with a header. An empty cell is NULL, and `""` is the empty string.

mod layout;
mod read;
mod records;
mod write;

use std::sync::Arc;

use hformat_core::{
    Error, FileReader, InputFormat, Output, OutputFormat, Properties, ReadOptions, Result, Schema, Sink, Source,
    WriteOptions, salvage::IntactStart,
};
use hformat_hadoop::salvage::intact_lines;

use crate::text;

/// The delimiters that a reader looks for.
const DELIMITERS: &[u8] = b",\t;|";
/// The text of an unquoted cell that is NULL, besides none at all.
const NULL_KEY: &str = "serialization.null.format";

/// Delimited text with quotes. The two differ only in the delimiter that they write, and prefer when reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Csv {
    /// `csv`.
    Commas,
    /// `tsv`.
    Tabs,
}

impl Csv {
    fn delimiter(self) -> u8 {
        if self == Self::Commas { b',' } else { b'\t' }
    }
}

fn given_delimiter(properties: &Properties) -> Result<Option<u8>> {
    let parse = |text: &str| match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Error::usage(
            format!("`{text}` cannot separate CSV cells"),
            "use one ASCII character other than a quote",
        )),
    };
    properties.get("field.delim").map(parse).transpose()
}

fn has_header(properties: &Properties) -> Result<Option<bool>> {
    properties.parsed("header")
}

impl InputFormat for Csv {
    fn name(&self) -> &'static str {
        InputFormat::extensions(self)[0]
    }

    fn recognises(&self, _head: &[u8]) -> bool {
        false
    }

    fn extensions(&self) -> &'static [&'static str] {
        if *self == Self::Commas { &["csv"] } else { &["tsv", "tab"] }
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(read::Reader::open(text::as_utf8(source, options)?, self.delimiter(), options)?))
    }

    fn intact_start(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Option<IntactStart>> {
        let whole = |start: IntactStart| {
            Ok(IntactStart { source: read::whole_records(start.source, self.delimiter(), options)?, ..start })
        };
        intact_lines(source)?.map(whole).transpose()
    }
}

impl OutputFormat for Csv {
    fn name(&self) -> &'static str {
        InputFormat::name(self)
    }

    fn extensions(&self) -> &'static [&'static str] {
        InputFormat::extensions(self)
    }

    fn name_suffix(&self, options: &WriteOptions) -> String {
        text::name_suffix(InputFormat::name(self), options)
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        write::create(sink, schema, given_delimiter(&options.properties)?.unwrap_or(self.delimiter()), options)
    }
}
