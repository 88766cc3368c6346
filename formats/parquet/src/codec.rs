//! Page compression. Parquet's LZ4 and LZO have Hadoop's block framing; its other codecs have none.

use bytes::Bytes;
use hformat_core::{Codec, Compression, Error, Profile, Result, WriteOptions};
use hformat_hadoop::block::{self, SnappyWindow};
use parquet::basic::CompressionCodec;

/// Hadoop's decompressors take no larger block under their default settings.
const HADOOP_BLOCK: usize = 60 << 10;

/// Larger pages are decompressed a part at a time, where the codec allows. DuckDB writes them up to 100 MB.
const LARGEST_WHOLE_PAGE: usize = 384 << 10;

const CODECS: [(CompressionCodec, Codec); 8] = [
    (CompressionCodec::SNAPPY, Codec::Snappy),
    (CompressionCodec::UNCOMPRESSED, Codec::None),
    (CompressionCodec::GZIP, Codec::Gzip),
    (CompressionCodec::ZSTD, Codec::Zstd),
    (CompressionCodec::LZ4_RAW, Codec::Lz4),
    (CompressionCodec::LZO, Codec::Lzo),
    (CompressionCodec::BROTLI, Codec::Brotli),
    (CompressionCodec::LZ4, Codec::Lz4),
];

#[derive(Clone, Copy, Debug)]
pub struct PageCodec {
    pub id: CompressionCodec,
    pub compression: Compression,
}

/// What is left of a page's plain bytes.
#[derive(Default)]
pub struct Plain {
    /// Those that are decompressed.
    pub ready: Bytes,
    rest: Option<SnappyWindow>,
}

impl From<Bytes> for Plain {
    fn from(ready: Bytes) -> Self {
        Self { ready, rest: None }
    }
}

impl Plain {
    pub fn size(&self) -> usize {
        self.ready.len() + self.rest.as_ref().map_or(0, SnappyWindow::left)
    }

    /// Makes `size` bytes ready, or all if there are fewer.
    pub fn prepare(&mut self, size: usize) -> Result<&mut Bytes> {
        if let Some(rest) = self.rest.as_mut().filter(|rest| self.ready.len() < size && rest.left() > 0) {
            self.ready = rest.slide(self.ready.len(), (size - self.ready.len()).min(rest.left()))?;
        }
        Ok(&mut self.ready)
    }

    pub fn whole(mut self) -> Result<Bytes> {
        self.prepare(usize::MAX).cloned()
    }
}

impl PageCodec {
    pub fn of(id: CompressionCodec) -> Self {
        let codec = CODECS.iter().find(|(known, _)| *known == id).map_or(Codec::None, |(_, codec)| *codec);
        Self { id, compression: codec.into() }
    }

    pub fn choose(options: &WriteOptions) -> Result<Self> {
        let codecs: Vec<Codec> = CODECS[..7].iter().map(|(_, codec)| *codec).collect();
        let compression = match options.properties.get("parquet.compression") {
            Some(name) if options.compression.is_none() && name.eq_ignore_ascii_case("lz4_raw") => Codec::Lz4.into(),
            _ => options.choose_compression("Parquet", "parquet.compression", &codecs)?,
        };
        let mut ids = CODECS.iter().filter(|(_, codec)| *codec == compression.codec).map(|(id, _)| *id);
        // Hive knows only the older of the two LZ4 codecs.
        let id = if matches!(options.profile, Profile::Hive2 | Profile::Hive3) { ids.next_back() } else { ids.next() };
        Ok(Self { id: id.unwrap_or(CompressionCodec::UNCOMPRESSED), compression })
    }

    fn is_framed(self) -> bool {
        matches!(self.id, CompressionCodec::LZ4 | CompressionCodec::LZO)
    }

    /// `plain` ends with this many PLAIN `integers` of 64 bits.
    pub fn compress(self, plain: &[u8], integers: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.id == CompressionCodec::SNAPPY && integers > 0 {
            return block::compress_integers(plain, integers, out);
        }
        if !self.is_framed() {
            return block::compress(self.compression, plain, out);
        }
        for plain in plain.chunks(HADOOP_BLOCK) {
            out.extend_from_slice(&(plain.len() as u32).to_be_bytes());
            let start = out.len() + 4;
            out.resize(start, 0);
            block::compress(self.compression, plain, out)?;
            let size = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&size.to_be_bytes());
        }
        Ok(())
    }

    pub fn open(self, stored: Bytes, size: usize) -> Result<Plain> {
        if self.id == CompressionCodec::SNAPPY && size > LARGEST_WHOLE_PAGE {
            let rest = SnappyWindow::new(stored.clone())?;
            if rest.left() == size {
                return Ok(Plain { ready: Bytes::new(), rest: Some(rest) });
            }
        }
        self.decompress(stored, size).map(Plain::from)
    }

    fn decompress(self, stored: Bytes, size: usize) -> Result<Bytes> {
        // A version 2 page of NULLs may store nothing at all.
        if self.id == CompressionCodec::UNCOMPRESSED || size == 0 {
            return Ok(if size == 0 { Bytes::new() } else { stored });
        }
        let (codec, mut plain) = (self.compression.codec, Vec::with_capacity(size.min(stored.len() * 32)));
        if !self.is_framed() || unframe(codec, &stored, &mut plain, size).is_none() {
            // Older C++ writers put bare blocks under the framed codecs' names.
            plain.clear();
            block::decompress(codec, &stored, &mut plain, size)?;
        }
        if plain.len() != size {
            return Err(Error::corrupt(format!("a page holds {} bytes, but its header says {size}", plain.len())));
        }
        Ok(plain.into())
    }
}

fn unframe(codec: Codec, mut stored: &[u8], plain: &mut Vec<u8>, size: usize) -> Option<()> {
    let length = |stored: &mut &[u8]| Some(u32::from_be_bytes(*stored.split_off(..4)?.first_chunk()?) as usize);
    while plain.len() < size {
        let end = Some(plain.len() + length(&mut stored)?).filter(|&end| end <= size)?;
        while plain.len() < end {
            let (len, room) = (length(&mut stored)?, end - plain.len());
            block::decompress(codec, stored.split_off(..len)?, plain, room).ok()?;
        }
    }
    Some(())
}
