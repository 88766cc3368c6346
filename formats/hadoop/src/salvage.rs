//! Finds how much of a damaged compressed text file can be trusted.
//!
//! Gzip, zlib and xz turn a changed byte into wrong text, and notice only later, at worst in the checksum at the
//! stream's end. So a stream that fails is dropped whole, unless it is merely cut off. The other codecs fail in the
//! block that is damaged.

use std::{
    io::{self, Seek, Write},
    sync::Arc,
};

use hformat_core::{Codec, Error, FileSource, MemorySource, Result, Source, salvage::IntactStart};

use crate::{
    Cursor, Input,
    decoder::{Decoder, cut_off},
    lines::{codec_of, last_line_end},
    stream::{Inflater, restore_magic, stream_kind},
};

const STEP: usize = 128 << 10;

/// One pass over a file's text.
struct Pass<'a> {
    codec: Codec,
    input: Cursor,
    out: &'a mut dyn Write,
    written: u64,
    /// How much of the text, and of the stored file, is known to be good.
    trusted: (u64, u64),
}

impl<'a> Pass<'a> {
    fn new(codec: Codec, input: Cursor, out: &'a mut dyn Write) -> Self {
        Self { codec, input, out, written: 0, trusted: (0, 0) }
    }

    fn write(&mut self, text: &mut Vec<u8>) -> Result<usize> {
        self.out.write_all(text)?;
        self.written += text.len() as u64;
        Ok(text.drain(..).len())
    }

    fn trust(&mut self) {
        self.trusted = (self.written, self.input.position());
    }

    fn blocks(&mut self) -> Result<()> {
        let (mut inflater, mut text) = (Inflater::new(self.codec)?, Vec::new());
        while inflater.fill(&mut self.input, &mut text, 1)? {
            self.write(&mut text)?;
            self.trust();
        }
        Ok(())
    }

    fn stream(&mut self, text: &mut Vec<u8>) -> Result<()> {
        let (mut decoder, head) = (Decoder::new(stream_kind(self.codec)?)?, self.input.peek(5)?);
        let has_zstd_checksum = head.get(4).is_some_and(|descriptor| descriptor & 0b100 != 0);
        let by_block = self.codec == Codec::Bzip2 || self.codec == Codec::Zstd && !has_zstd_checksum;
        restore_magic(self.codec, &mut decoder, head)?;
        loop {
            // With no room for text these two take in one block, and with no input they then give out just that one.
            let mut no_room = Vec::new();
            let mut step = decoder.step(self.input.peek(1)?, if by_block { &mut no_room } else { &mut *text })?;
            self.input.advance(step.consumed);
            let (consumed, mut made) = (step.consumed, self.write(text)?);
            while by_block && !step.ended {
                step = decoder.step(&[], text)?;
                match self.write(text)? {
                    0 => break,
                    more => made += more,
                }
            }
            if step.ended || by_block && made > 0 {
                self.trust();
            }
            if step.ended {
                return Ok(());
            } else if consumed + made == 0 {
                self.trust();
                return Err(cut_off(self.codec));
            }
        }
    }

    /// The damage, if there is any.
    fn run(&mut self) -> Result<Option<Error>> {
        let mut inflate = || {
            if matches!(self.codec, Codec::Snappy | Codec::Lz4 | Codec::Lzo | Codec::Lzop) {
                return self.blocks();
            }
            let mut text = Vec::with_capacity(STEP);
            while let Some(&first) = self.input.peek(1)?.first() {
                // Gzip may be padded with zeros.
                if first == 0 && self.codec == Codec::Gzip { self.input.advance(1) } else { self.stream(&mut text)? }
            }
            Ok(())
        };
        match inflate() {
            Err(error) if error.is_damage() => Ok(Some(error)),
            other => other.map(|()| None),
        }
    }
}

/// Where the zeros at the end start. A crash leaves such, and they may inflate to text that was never written.
fn end_of_data(source: &dyn Source) -> Result<u64> {
    let mut end = source.size();
    while end > 0 {
        let start = end.saturating_sub(STEP as u64);
        match source.read(start..end)?.iter().rposition(|&byte| byte != 0) {
            Some(last) => return Ok(start + last as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

/// The whole lines before the damage in a compressed text file, inflated into a temporary file.
pub fn intact_lines(source: Arc<dyn Source>) -> Result<Option<IntactStart>> {
    const LEAST_ZEROS: u64 = 16;
    let mut start = Cursor::new(source.clone());
    let codec = codec_of(source.name(), start.peek(16)?)?;
    if codec == Codec::None || Pass::new(codec, start.clone(), &mut io::sink()).run()?.is_none() {
        return Ok(None);
    }
    let (mut copy, end) = (tempfile::tempfile()?, end_of_data(&*source)?);
    let mut pass =
        Pass::new(codec, if source.size() - end < LEAST_ZEROS { start } else { start.until(end) }, &mut copy);
    let (cause, (size, end)) = (pass.run()?.unwrap_or_else(|| cut_off(codec)), pass.trusted);
    copy.set_len(size)?;
    copy.rewind()?;
    let name = Codec::split_extension(source.name()).0;
    let text = FileSource::from_file(name.to_owned(), copy)?.read(0..size)?;
    let lines = text.slice(..last_line_end(&text).unwrap_or(0));
    Ok(Some(IntactStart { source: MemorySource::new(name, lines), end, cause }))
}
