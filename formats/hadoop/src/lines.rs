//! Text files in any codec: read as blocks of whole lines, and written as chunks that are compressed on their own.

use std::sync::Arc;

use bytes::Bytes;
use hformat_core::{Chunk, Codec, Compression, Error, FileWriter, Result, Sink, Source};

use crate::{
    Cursor, Input, lzop,
    stream::{self, Inflater},
};

/// The longest line that is read.
pub const MAX_LINE: usize = crate::block::MAX_RECORD;

/// The codecs of text files, with no compression first.
pub const CODECS: [Codec; 10] = {
    use Codec::*;
    [None, Deflate, Gzip, Bzip2, Snappy, Lz4, Zstd, Lzo, Lzop, Xz]
};

const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// A text file's codec: from its first bytes if they say, else from its extension, as in Hadoop.
pub(crate) fn codec_of(name: &str, head: &[u8]) -> Result<Codec> {
    let foreign = |tool: &str| {
        let cause = format!("the file is in the frame format of `{tool}`, which is not Hadoop's");
        Error::unsupported(cause, format!("unpack it with `{tool} -d` first"))
    };
    Ok(match head {
        [0x1F, 0x8B, 8, ..] => Codec::Gzip,
        [0x28, 0xB5, 0x2F, 0xFD, ..] => Codec::Zstd,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => Codec::Bzip2,
        [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Codec::Xz,
        [0x04, 0x22, 0x4D, 0x18, ..] => return Err(foreign("lz4")),
        _ if head.starts_with(b"\xFF\x06\0\0sNaPpY") => return Err(foreign("snzip")),
        _ if head.starts_with(lzop::MAGIC) => Codec::Lzop,
        _ => Codec::split_extension(name).1,
    })
}

/// Where the last line that surely ends in `text` ends. A last CR might be half of a CRLF.
pub fn last_line_end(text: &[u8]) -> Option<usize> {
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    memchr::memrchr2(b'\n', b'\r', text).map(|at| at + 1)
}

/// Whole lines of a text file.
#[derive(Clone, Debug)]
pub struct Block {
    /// The lines with their ends; only the file's last may lack one. It is not empty, and not copied from a mapped file.
    pub data: Bytes,
    /// About how much of the stored file they took.
    pub stored_bytes: u64,
}

/// Reads a text file as blocks of whole lines, inflating it if need be. A UTF-8 byte order mark is dropped.
///
/// As an iterator it ends lines at LF, CR and CRLF. [`Self::next_block`] takes any other rule.
pub struct Blocks {
    input: Cursor,
    codec: Codec,
    inflater: Option<Inflater>,
    /// What has been inflated and not yet given out.
    inflated: Vec<u8>,
    block_size: usize,
    /// How much of the stored file the blocks so far have taken.
    given: u64,
}

impl Blocks {
    /// Opens a file, to be read in blocks of about `block_size` bytes.
    pub fn open(source: Arc<dyn Source>, block_size: usize) -> Result<Self> {
        let mut input = Cursor::new(source.clone());
        let codec = codec_of(source.name(), input.peek(16)?)?;
        let inflater = (codec != Codec::None).then(|| Inflater::new(codec)).transpose()?;
        let block_size = block_size.clamp(1, MAX_LINE);
        let mut blocks = Self { input, codec, inflater, inflated: Vec::new(), block_size, given: 0 };
        if blocks.look(BOM.len())?.starts_with(BOM) {
            blocks.split_off(BOM.len())?;
        }
        Ok(blocks)
    }

    /// The file's codec.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// The next `size` bytes of text, or all that are left.
    fn look(&mut self, size: usize) -> Result<&[u8]> {
        let text = match &mut self.inflater {
            Some(inflater) => {
                let filled = inflater.fill(&mut self.input, &mut self.inflated, size);
                filled.map_err(|error| error.at_byte(self.input.position()))?;
                &self.inflated
            }
            None => self.input.peek(size)?,
        };
        Ok(&text[..size.min(text.len())])
    }

    fn split_off(&mut self, size: usize) -> Result<Bytes> {
        if self.inflater.is_none() {
            return self.input.take(size);
        }
        // A codec fills all the room it is given, so more room than a block would only be copied again.
        let mut rest = Vec::with_capacity(self.inflated.capacity().min(self.block_size));
        rest.extend_from_slice(&self.inflated[size..]);
        self.inflated.truncate(size);
        Ok(std::mem::replace(&mut self.inflated, rest).into())
    }

    /// The next block, or `None` at the end.
    ///
    /// `cut` gets text that starts with a record, and says where the last whole record in it ends. If there is none, it
    /// is asked again with twice as much. It is not asked about the end of the file.
    pub fn next_block(&mut self, mut cut: impl FnMut(&[u8]) -> Option<usize>) -> Result<Option<Block>> {
        let mut size = self.block_size;
        let end = loop {
            let text = self.look(size)?;
            match if text.len() < size { Some(text.len()) } else { cut(text).filter(|&end| end > 0) } {
                Some(0) => return Ok(None),
                Some(end) => break end,
                None if size < MAX_LINE => size = (size * 2).min(MAX_LINE),
                None => {
                    let error = Error::limit("the length of a line", format!("over {size} bytes"), MAX_LINE);
                    return Err(error.with_remedy("check that the file is text").at_byte(self.given));
                }
            }
        };
        let data = self.split_off(end)?;
        let stored_bytes = self.input.position() - std::mem::replace(&mut self.given, self.input.position());
        Ok(Some(Block { data, stored_bytes }))
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        self.next_block(last_line_end).transpose()
    }
}

struct Lines {
    stored: Vec<u8>,
    starts_with_bom: bool,
}

/// Compresses whole lines, on any thread, into a chunk for [`writer`].
pub fn chunk(compression: Compression, lines: Vec<u8>) -> Result<Chunk> {
    let starts_with_bom = lines.starts_with(BOM);
    if compression.codec == Codec::None {
        return Ok(Chunk::new(Lines { stored: lines, starts_with_bom }));
    }
    let mut stored = Vec::with_capacity(lines.len() / 2);
    stream::compress_part(compression, &lines, &mut stored)?;
    Ok(Chunk::new(Lines { stored, starts_with_bom }))
}

struct Writer {
    sink: Sink,
    compression: Compression,
    footer: Vec<u8>,
    empty: bool,
}

/// Starts a text file with `header`. It takes what [`chunk`] makes, and ends with `footer`. Both are plain text.
pub fn writer(mut sink: Sink, compression: Compression, header: &[u8], footer: &[u8]) -> Result<Box<dyn FileWriter>> {
    if compression.codec == Codec::Lzop {
        let mut start = Vec::new();
        lzop::write_header(&mut start);
        sink.write_all(&start)?;
    }
    let mut writer = Writer { sink, compression, footer: footer.to_vec(), empty: true };
    if !header.is_empty() {
        writer.write_plain(header)?;
    }
    Ok(Box::new(writer))
}

impl Writer {
    fn write_plain(&mut self, text: &[u8]) -> Result<()> {
        let mut stored = Vec::new();
        stream::compress_part(self.compression, text, &mut stored)?;
        self.empty = false;
        Ok(self.sink.write_all(&stored)?)
    }
}

impl FileWriter for Writer {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let lines: Lines = chunk.into_payload()?;
        // Readers drop one byte order mark, so a value that starts with that character needs another before it.
        if self.empty && lines.starts_with_bom {
            self.write_plain(BOM)?;
        }
        self.empty = false;
        Ok(self.sink.write_all(&lines.stored)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        // A file of no bytes is not a gzip file.
        if self.empty || !self.footer.is_empty() {
            let footer = std::mem::take(&mut self.footer);
            self.write_plain(&footer)?;
        }
        if self.compression.codec == Codec::Lzop {
            self.sink.write_all(lzop::END)?;
        }
        Ok(self.sink.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::MemorySource;

    use super::*;

    #[test]
    fn blocks_hold_whole_lines_in_every_codec_and_size() {
        let text = b"one\r\ntwo\rthree\n\r\na much longer line than the others\r\rlast";
        for codec in CODECS {
            let mut stored = Vec::new();
            stream::compress(codec.into(), &[BOM, &text[..7]].concat(), &mut stored).unwrap();
            stream::compress(codec.into(), &text[7..], &mut stored).unwrap();
            let source = Arc::new(MemorySource::new(format!("file{}", codec.extension()), stored));
            for size in [1, 2, 4, 5, 17, text.len(), 1000] {
                let blocks = Blocks::open(source.clone(), size).unwrap();
                let blocks: Vec<Bytes> = blocks.map(|block| block.unwrap().data).collect();
                assert_eq!(blocks.concat(), text, "{codec}, {size}");
                for pair in blocks.windows(2) {
                    let ends = pair[0].ends_with(b"\n") || (pair[0].ends_with(b"\r") && pair[1][0] != b'\n');
                    assert!(ends, "{codec}, {size}: {pair:?}");
                }
            }
        }
    }
}
