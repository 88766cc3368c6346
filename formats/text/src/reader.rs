//! Reads a text file.

use std::sync::Arc;

use hformat_core::{
    ColumnMatching, Error, FileReader, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits,
    describe::Description,
    merge::Mergeable,
    predicate::Predicate,
    serde::{Deserializer, Layout, Records, SerDe, deserialize_all},
};
use hformat_hadoop::lines::Block;
use hformat_lazy_simple::Delimited;

use crate::{
    Margins,
    body::{Body, lines},
};

/// How much of a file's start is searched for its columns, when nobody gave a schema.
const SAMPLE_SIZE: usize = 1 << 20;
/// Fewer bytes than this say too little about a file, unless they are all of it.
const SMALLEST_SAMPLE: usize = 64 << 10;

pub(crate) struct Reader {
    pub source: Arc<dyn Source>,
    pub margins: Margins,
    serde: Arc<dyn SerDe>,
    schema: Schema,
    options: ReadOptions,
}

impl Reader {
    pub(crate) fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        // A table of RCFiles may still have partitions in text.
        let serde = options.serde.clone().filter(|serde| serde.layout() != Layout::Columnar);
        let serde = serde.unwrap_or_else(|| Arc::new(Delimited::LazySimple));
        let margins = Margins::of(&options.properties)?;
        let schema = match &options.schema {
            Some(schema) => schema.clone(),
            None => {
                let first = Body::open(source.clone(), margins, SAMPLE_SIZE)?.next().transpose()?;
                let data = first.map(|block| block.data).unwrap_or_default();
                refuse_utf16(&data)?;
                serde.guess_schema(Records { data: &data, spans: &lines(&data) }, options)?
            }
        };
        Ok(Self { source, margins, serde, schema, options: options.clone() })
    }

    pub(crate) fn body(&self, block_size: usize) -> Result<Body> {
        Body::open(self.source.clone(), self.margins, block_size)
    }
}

fn refuse_utf16(start: &[u8]) -> Result<()> {
    if matches!(start, [0xFF, 0xFE, _, 0, ..] | [0xFE, 0xFF, 0, ..]) {
        return Err(Error::unsupported("the file is in UTF-16", "convert it with `iconv -f UTF-16 -t UTF-8` first"));
    }
    Ok(())
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn column_matching(&self) -> ColumnMatching {
        ColumnMatching::ByPosition
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let deserializer: Arc<dyn Deserializer> =
            self.serde.deserializer(&self.schema, &request.columns, &self.options)?.into();
        let (columns, mut body) = (request.columns.len(), self.body(request.split_size)?);
        let first = body.next().transpose()?;
        let mut rest = body.peekable();
        let is_sample = first.as_ref().is_some_and(|it| it.data.len() >= SMALLEST_SAMPLE || rest.peek().is_none());
        let split = move |(index, block): (usize, Result<Block>)| {
            let (Block { data, stored_bytes }, deserializer) = (block?, deserializer.clone());
            Ok(Split::new(stored_bytes, move || {
                let spans = lines(&data);
                if index == 0 && is_sample {
                    refuse_utf16(&data)?;
                    deserializer.check_first(Records { data: &data, spans: &spans })?;
                }
                Ok(deserialize_all(deserializer, data, spans, columns))
            }))
        };
        Ok(Box::new(first.map(Ok).into_iter().chain(rest).enumerate().map(split)))
    }

    fn describe(&self, _predicate: Option<&Predicate>) -> Result<Description> {
        let facts = vec![("codec", self.body(1)?.codec().to_string()), ("serde", self.serde.name().to_owned())];
        Ok(Description { facts, ..Default::default() })
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(Arc::new(crate::merge::Lines::new(self)?))
    }
}
