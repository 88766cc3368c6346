//! The names of codecs. `hformat-hadoop` implements them.

use std::{fmt, str::FromStr};

use crate::{Error, Result, did_you_mean};

/// A compression algorithm. Each format frames it in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Codec {
    None,
    /// Hadoop's DefaultCodec, ORC's ZLIB and Avro's deflate.
    Deflate,
    Gzip,
    Bzip2,
    Snappy,
    Lz4,
    Zstd,
    Lzo,
    Lzop,
    Xz,
    Brotli,
}

const NAMES: [(&str, Codec); 15] = [
    ("none", Codec::None),
    ("deflate", Codec::Deflate),
    ("gzip", Codec::Gzip),
    ("bzip2", Codec::Bzip2),
    ("snappy", Codec::Snappy),
    ("lz4", Codec::Lz4),
    ("zstd", Codec::Zstd),
    ("lzo", Codec::Lzo),
    ("lzop", Codec::Lzop),
    ("xz", Codec::Xz),
    ("brotli", Codec::Brotli),
    // The spellings of ORC, Parquet and Avro table properties.
    ("zlib", Codec::Deflate),
    ("uncompressed", Codec::None),
    ("null", Codec::None),
    ("zstandard", Codec::Zstd),
];

/// The extensions by which Hadoop finds a text file's codec.
const EXTENSIONS: [(&str, Codec); 9] = [
    (".deflate", Codec::Deflate),
    (".gz", Codec::Gzip),
    (".bz2", Codec::Bzip2),
    (".snappy", Codec::Snappy),
    (".lz4", Codec::Lz4),
    (".zst", Codec::Zstd),
    (".lzo_deflate", Codec::Lzo),
    (".lzo", Codec::Lzop),
    (".xz", Codec::Xz),
];

impl Codec {
    /// The extension of a text file in this codec, with its dot; empty if there is none.
    pub fn extension(self) -> &'static str {
        EXTENSIONS.iter().find(|(_, codec)| *codec == self).map_or("", |(extension, _)| extension)
    }

    /// A file's name without its codec's extension, and that codec.
    pub fn split_extension(name: &str) -> (&str, Codec) {
        let split = |&(extension, codec): &(&str, Codec)| {
            let (stem, end) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
            end.eq_ignore_ascii_case(extension).then_some((stem, codec))
        };
        EXTENSIONS.iter().find_map(split).unwrap_or((name, Codec::None))
    }

    /// The name that `--compression` takes.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, codec)| *codec == self).map_or("", |(name, _)| name)
    }

    fn levels(self) -> Option<(i32, i32)> {
        match self {
            Self::Deflate | Self::Gzip | Self::Xz => Some((0, 9)),
            Self::Bzip2 => Some((1, 9)),
            Self::Zstd => Some((1, 22)),
            Self::Brotli => Some((0, 11)),
            _ => None,
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, codec)| *codec).ok_or_else(|| {
            Error::usage(format!("unknown codec `{text}`"), did_you_mean(text, NAMES.map(|(name, _)| name)))
        })
    }
}

/// A codec and its level, parsed from `CODEC[:LEVEL]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    /// The algorithm.
    pub codec: Codec,
    /// `None` leaves the level to the codec.
    pub level: Option<i32>,
}

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        Self { codec, level: None }
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, level)) = text.split_once(':') else {
            return Ok(text.parse::<Codec>()?.into());
        };
        let codec: Codec = name.parse()?;
        let Some((low, high)) = codec.levels() else {
            return Err(Error::usage(format!("{codec} has no levels"), format!("leave out `:{level}`")));
        };
        match level.parse() {
            Ok(level) if (low..=high).contains(&level) => Ok(Self { codec, level: Some(level) }),
            _ => Err(Error::usage(format!("`{level}` is not a {codec} level"), format!("use {low} to {high}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_levels_are_checked() {
        assert_eq!("ZLIB:9".parse::<Compression>().unwrap(), Compression { codec: Codec::Deflate, level: Some(9) });
        for (text, message) in [("zstd:23", "1 to 22"), ("snappy:1", "no levels"), ("snapy", "`snappy`?")] {
            assert!(text.parse::<Compression>().unwrap_err().to_string().contains(message), "{text}");
        }
    }
}
