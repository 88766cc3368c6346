//! Finds the footer, and checks what `parquet` would otherwise take on trust.

use hformat_core::{Error, MAX_NESTING, Result, Source};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};

use crate::{ENCRYPTED_MAGIC, MAGIC, from_library, thrift};

const MAX_FOOTER_SIZE: u64 = 256 << 20;
/// A list or a map takes two levels of groups.
const MAX_GROUP_DEPTH: usize = 2 * MAX_NESTING + 1;

pub fn read(source: &dyn Source) -> Result<ParquetMetaData> {
    let end = source.size().saturating_sub(8);
    let tail = source.read(end..source.size())?;
    let size = match tail.split_first_chunk::<4>() {
        Some((size, magic)) if magic == MAGIC && end > 4 => u64::from(u32::from_le_bytes(*size)),
        Some((_, magic)) if magic == ENCRYPTED_MAGIC => return Err(encrypted()),
        _ => return Err(Error::corrupt("the file does not end with PAR1, so it is cut off or is not Parquet")),
    };
    if size > end - 4 {
        return Err(Error::corrupt(format!("the footer claims {size} bytes, more than the file has")).at_byte(end));
    }
    if size > MAX_FOOTER_SIZE {
        return Err(Error::limit("the footer's size", size, MAX_FOOTER_SIZE));
    }
    let footer = source.read(end - size..end)?;
    // Row groups that are copied keep their counts of pages by encoding.
    let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
    let decoded = check(&footer).and_then(|()| {
        ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options)).map_err(from_library)
    });
    decoded.map_err(|error| error.within("the footer").at_byte(end - size))
}

fn encrypted() -> Error {
    Error::unsupported("the file is encrypted", "decrypt it with a tool that has its keys")
}

/// Proves that every list is as long as it claims, and that the schema is a tree of bounded depth.
fn check(footer: &[u8]) -> Result<()> {
    thrift::Reader::new(footer).fields(|reader, id, kind| match id {
        2 => check_tree(&reader.list(child_count)?),
        8 => Err(encrypted()),
        _ => reader.skip(kind),
    })
}

fn child_count(reader: &mut thrift::Reader<'_>, _kind: u8) -> Result<usize> {
    let mut children = 0;
    reader
        .fields(|reader, id, kind| if id == 5 { reader.size().map(|it| children = it) } else { reader.skip(kind) })?;
    Ok(children)
}

fn check_tree(child_counts: &[usize]) -> Result<()> {
    let mut awaited = Vec::new();
    for &children in child_counts {
        if let Some(siblings) = awaited.last_mut() {
            *siblings -= 1;
        }
        awaited.push(children);
        if awaited.len() > MAX_GROUP_DEPTH + 1 {
            return Err(Error::limit("the nesting of types", awaited.len() / 2, MAX_NESTING));
        }
        while awaited.pop_if(|left| *left == 0).is_some() {}
    }
    if awaited.is_empty() { Ok(()) } else { Err(Error::corrupt("the schema has fewer fields than it claims")) }
}
