//! Writes a text file.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use hformat_core::{
    Chunk, ChunkEncoder, Codec, Compression, Error, Field, HiveType, Output, Profile, Result, Schema, Sink,
    WriteOptions, column,
    serde::{Layout, SerDe, Serializer, each_batch},
};
use hformat_hadoop::{lines, stream::CODEC_PROPERTY};
use hformat_lazy_simple::Delimited;

use crate::Margins;

pub(crate) fn compression(options: &WriteOptions) -> Result<Compression> {
    let for_hive = matches!(options.profile, Profile::Hive2 | Profile::Hive3);
    let codecs: Vec<Codec> = lines::CODECS.into_iter().filter(|&codec| !for_hive || codec != Codec::Xz).collect();
    options.choose_compression("text", CODEC_PROPERTY, &codecs)
}

pub(crate) fn create(sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
    let serde = options.serde.clone().unwrap_or_else(|| Arc::new(Delimited::LazySimple));
    if serde.layout() == Layout::Columnar {
        return Err(Error::usage(format!("the SerDe {} is only for RCFile", serde.name()), "use lazysimple"));
    }
    let (compression, margins) = (compression(options)?, Margins::of(&options.properties)?);
    let serializer = serde.serializer(schema, options)?;
    // Readers skip these lines whatever they hold, so without them rows would be lost.
    let mut header = Vec::new();
    if margins.header > 0 {
        header = column_names(&*serde, schema, options).unwrap_or_else(|_| vec![b'\n']);
        header.resize(header.len() + margins.header - 1, b'\n');
    }
    let writer = lines::writer(sink, compression, &header, &vec![b'\n'; margins.footer])?;
    Ok(Output { encoder: Arc::new(Encoder { serializer, compression }), writer })
}

/// A line of the columns' names, if the SerDe can write them.
fn column_names(serde: &dyn SerDe, schema: &Schema, options: &WriteOptions) -> Result<Vec<u8>> {
    let strings = schema.iter().map(|field| Field::new(&field.name, HiveType::String)).collect();
    let names = schema.iter().map(|field| Arc::new(StringArray::from(vec![&*field.name])) as ArrayRef).collect();
    let (quiet, mut line) = (WriteOptions { report: Default::default(), ..options.clone() }, Vec::new());
    serde.serializer(&strings, &quiet)?.serialize_lines(&column::batch(&strings, names, 1)?, &mut line)?;
    Ok(line)
}

struct Encoder {
    serializer: Box<dyn Serializer>,
    compression: Compression,
}

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let mut text = Vec::new();
        each_batch(batches, |batch| self.serializer.serialize_lines(batch, &mut text))?;
        lines::chunk(self.compression, text)
    }
}
