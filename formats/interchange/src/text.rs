//! What CSV and JSON Lines files share: their encoding, their codec, and passes over their blocks.

use std::{
    io::{Seek, Write},
    sync::Arc,
};

use arrow_array::RecordBatch;
use encoding_rs::{Encoding, UTF_8};
use hformat_core::{
    Chunk, ChunkEncoder, Codec, Compression, Error, ErrorKind, FileSource, Output, ReadOptions, ReadRequest, Result,
    Sink, Source, WriteOptions, column,
};
use hformat_hadoop::lines::{self, Block, Blocks};
use rayon::prelude::*;

/// The file as UTF-8: itself, or a temporary copy if its byte order mark or `serialization.encoding` names another.
pub fn as_utf8(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let mut blocks = Blocks::open(source.clone(), 64 << 10)?;
    let mut next = || blocks.next_block(|text| Some(text.len()));
    let mut block = next()?;
    let unknown = |name| {
        Error::usage(format!("unknown encoding `{name}`"), "use a name such as UTF-8, UTF-16LE, windows-1252 or GBK")
    };
    let named = options
        .properties
        .get("serialization.encoding")
        .map(|name| Encoding::for_label(name.as_bytes()).ok_or_else(|| unknown(name)));
    let marked = block.as_ref().and_then(|first| Encoding::for_bom(&first.data)).map(|(encoding, _)| encoding);
    let encoding = marked.or(named.transpose()?).unwrap_or(UTF_8);
    if encoding == UTF_8 {
        return Ok(source);
    }
    let (mut decoder, mut copy, mut last) = (encoding.new_decoder(), tempfile::tempfile()?, false);
    while !last {
        last = block.is_none();
        let bytes = block.map(|block| block.data).unwrap_or_default();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        if decoder.decode_to_string(&bytes, &mut text, last).2 {
            let error = Error::new(ErrorKind::BadValue, format!("the file is not valid {}", encoding.name()));
            return Err(error.with_remedy("pass --encoding with the one that it was saved in"));
        }
        copy.write_all(text.as_bytes())?;
        block = next()?;
    }
    copy.rewind()?;
    Ok(Arc::new(FileSource::from_file(Codec::split_extension(source.name()).0.to_owned(), copy)?))
}

/// Runs `map` on every block, several at once, and gives the results to `merge` in order.
pub fn survey<T: Send>(
    mut blocks: impl Iterator<Item = Result<Block>>,
    map: impl Fn(&[u8]) -> T + Sync,
    mut merge: impl FnMut(T),
) -> Result<()> {
    loop {
        let some = blocks.by_ref().take(4 * rayon::current_num_threads()).collect::<Result<Vec<_>>>()?;
        if some.is_empty() {
            return Ok(());
        }
        some.par_iter().map(|block| map(&block.data)).collect::<Vec<_>>().into_iter().for_each(&mut merge);
    }
}

/// The size of the blocks of a [`survey`].
pub const SURVEY_BLOCK: usize = ReadRequest::DEFAULT_SPLIT_SIZE;

pub fn name_suffix(extension: &str, options: &WriteOptions) -> String {
    format!(".{extension}{}", options.compression.map_or("", |compression| compression.codec.extension()))
}

/// Starts a text file whose rows `print` appends.
pub fn create(
    sink: Sink,
    header: &[u8],
    options: &WriteOptions,
    print: impl Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Output> {
    if let Some(name) = options
        .properties
        .get("serialization.encoding")
        .filter(|name| Encoding::for_label(name.as_bytes()) != Some(UTF_8))
    {
        return Err(Error::usage(
            format!("CSV and JSON Lines are written in UTF-8, not {name}"),
            "leave out serialization.encoding",
        ));
    }
    let compression = options.choose_compression("text", "compression", &lines::CODECS)?;
    Ok(Output {
        writer: lines::writer(sink, compression, header, b"")?,
        encoder: Arc::new(Encoder { compression, print }),
    })
}

struct Encoder<F> {
    compression: Compression,
    print: F,
}

impl<F: Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Send + Sync> ChunkEncoder for Encoder<F> {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let weight: usize = batches.iter().flat_map(RecordBatch::columns).map(|it| column::weight(it)).sum();
        let mut text = Vec::with_capacity(2 * weight);
        batches.iter().try_for_each(|batch| (self.print)(batch, &mut text))?;
        lines::chunk(self.compression, text)
    }
}
