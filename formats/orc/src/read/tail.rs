//! The postscript and the footer.

use std::ops::Range;

use hformat_core::{Error, Result, Source};

use crate::{
    MAGIC,
    compression::{CODECS, DEFAULT_BLOCK_SIZE, Framing, MAX_BLOCK_SIZE},
    proto::{self, Footer, PostScript, StripeInformation},
};

/// Most tails fit in this, and so take one request to a remote store.
const FIRST_READ: u64 = 16 << 10;

pub struct Tail {
    pub postscript: PostScript,
    pub footer: Footer,
    pub footer_start: u64,
    pub framing: Framing,
    /// Where the stripe statistics are.
    pub metadata: Range<u64>,
    pub rows: u64,
}

/// Where a stripe lies. [`Tail::read`] has checked that it does not overflow.
pub fn extent(stripe: &StripeInformation) -> Range<u64> {
    let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
    stripe.offset()..lengths.into_iter().fold(stripe.offset(), u64::saturating_add)
}

fn check_version(postscript: &PostScript) -> Result<()> {
    match postscript.version[..] {
        [] | [0, 11 | 12, ..] => Ok(()),
        _ => {
            let version = postscript.version.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
            let remedy = "hformat reads 0.11 and 0.12; rewrite the file with the tool that made it";
            Err(Error::unsupported(format!("its ORC format version {version} is unknown"), remedy))
        }
    }
}

fn framing(postscript: &PostScript) -> Result<Framing> {
    let unknown = || {
        Error::unsupported(format!("its codec, number {}, is unknown", postscript.compression()), "use a newer hformat")
    };
    let codec = *CODECS.get(postscript.compression() as usize).ok_or_else(unknown)?;
    let block_size = postscript.compression_block_size.filter(|&size| size > 0);
    let block_size = block_size.map_or(DEFAULT_BLOCK_SIZE, |size| size.min(MAX_BLOCK_SIZE as u64) as usize);
    Ok(Framing { compression: codec.into(), block_size })
}

/// The number of rows, once the stripes are seen to lie in order before `end`.
fn check_footer(footer: &Footer, end: u64) -> Result<u64> {
    if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
        let remedy = "decrypt it with Hive or Spark and its keys: the rest of the file holds only masked stand-ins";
        return Err(Error::unsupported("some of its columns are encrypted", remedy));
    }
    let (mut at, mut rows) = (0, 0_u64);
    for (number, stripe) in (1..).zip(&footer.stripes) {
        if extent(stripe).start < at || extent(stripe).end > end {
            return Err(Error::corrupt(format!("the footer puts stripe {number} outside the file or over another")));
        }
        (at, rows) = (extent(stripe).end, rows.saturating_add(stripe.number_of_rows()));
    }
    if footer.number_of_rows.is_some_and(|claimed| claimed != rows) || footer.types.is_empty() && rows > 0 {
        return Err(Error::corrupt(format!(
            "the footer counts {} rows, and its stripes {rows}",
            footer.number_of_rows()
        )));
    }
    Ok(rows)
}

impl Tail {
    pub fn read(source: &dyn Source) -> Result<Self> {
        let size = source.size();
        let start = size.saturating_sub(FIRST_READ);
        let last_bytes = source.read(start..size)?;
        let bytes_at = |range: Range<u64>| match range.start.checked_sub(start) {
            Some(offset) => Ok(last_bytes.slice(offset as usize..(range.end - start) as usize)),
            None => source.read(range),
        };
        let no_tail = || {
            let remedy = "it is cut off, still being written, or not ORC: restore it from another copy";
            Error::corrupt("it does not end with an ORC postscript and footer").with_remedy(remedy).at_byte(size)
        };
        // A file of no bytes is a table of no rows.
        let length_at = size.saturating_sub(1);
        let postscript_start =
            length_at.checked_sub(last_bytes.last().map_or(0, |&length| length.into())).ok_or_else(no_tail)?;
        let postscript: PostScript =
            proto::decode(bytes_at(postscript_start..length_at)?, "").map_err(|_| no_tail())?;
        // Hive 0.11 wrote the magic only at the start.
        if size > 0
            && (postscript.footer_length() == 0 || postscript.magic.as_ref().is_some_and(|magic| magic != MAGIC))
        {
            return Err(no_tail());
        }
        check_version(&postscript)?;
        let framing = framing(&postscript)?;
        let footer_start = postscript_start.checked_sub(postscript.footer_length()).ok_or_else(no_tail)?;
        let metadata = footer_start.checked_sub(postscript.metadata_length()).ok_or_else(no_tail)?..footer_start;
        let read_footer = || {
            let footer = framing.read_message(bytes_at(footer_start..postscript_start)?, "the footer")?;
            Ok((check_footer(&footer, metadata.start)?, footer))
        };
        let (rows, footer) = read_footer().map_err(|error: Error| error.at_byte(footer_start))?;
        Ok(Self { postscript, footer, footer_start, framing, metadata, rows })
    }
}
