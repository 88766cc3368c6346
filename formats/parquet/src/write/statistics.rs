//! The bounds of pages, as a column chunk's statistics and its column index.

use std::cmp::Ordering;

use parquet::{
    basic::{BoundaryOrder, ConvertedType, Type as Physical},
    data_type::{ByteArray, FixedLenByteArray},
    file::statistics::{Statistics, ValueStatistics},
};

use super::column::{Column, DataPage};
use crate::{
    encoding::{write_varint, zigzag},
    thrift,
};

/// Longer strings are cut in statistics.
const MAX_BOUND: usize = 64;

/// A value, in a form that sorts as its column does.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Bound {
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Bound {
    /// Enough of a string to sort it among cut ones, and to show that it is cut.
    pub fn prefix_of(value: &[u8]) -> Self {
        Self::Bytes(value[..value.len().min(MAX_BOUND + 1)].to_vec())
    }
}

/// A bound as it is stored, and whether that is the value itself.
type StoredBound = (Vec<u8>, bool);

/// What a page holds.
pub struct Summary {
    pub rows: usize,
    pub entries: usize,
    /// Entries that are not values.
    pub nulls: usize,
    pub bounds: Option<(Bound, Bound)>,
}

/// A short string that is at most `value`, or if `upper` greater than all that start with it, should there be one.
fn shorten(value: &[u8], is_text: bool, upper: bool) -> Option<Vec<u8>> {
    let mut bytes = value[..MAX_BOUND].to_vec();
    if !is_text {
        while upper && bytes.pop_if(|byte| *byte == u8::MAX).is_some() {}
        *bytes.last_mut()? += u8::from(upper);
        return Some(bytes);
    }
    let mut text = bytes.utf8_chunks().next()?.valid().to_owned();
    if upper {
        let next = std::iter::from_fn(|| text.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
        text.push(next);
    }
    Some(text.into_bytes())
}

impl Column {
    fn stored_bound(&self, bound: &Bound, upper: bool) -> Option<StoredBound> {
        let mut bytes = Vec::new();
        match bound {
            Bound::Integer(value) => self.write_plain(&[*value], &mut bytes),
            Bound::Float(value) if self.descriptor.physical_type() == Physical::FLOAT => {
                bytes.extend((*value as f32).to_le_bytes())
            }
            Bound::Float(value) => bytes.extend(value.to_le_bytes()),
            Bound::Bytes(value) if value.len() <= MAX_BOUND => bytes.clone_from(value),
            Bound::Bytes(value) => {
                return Some((shorten(value, self.descriptor.converted_type() == ConvertedType::UTF8, upper)?, false));
            }
        }
        Some((bytes, true))
    }

    pub fn statistics(&self, pages: &[DataPage]) -> Statistics {
        let with_values = pages.iter().map(|page| &page.summary).filter(|page| page.nulls < page.entries);
        let all: Vec<_> = with_values.map(|page| page.bounds.as_ref()).collect::<Option<_>>().unwrap_or_default();
        let order = |a: &&Bound, b: &&Bound| a.partial_cmp(b).unwrap_or(Ordering::Equal);
        let least = all.iter().map(|it| &it.0).min_by(order).and_then(|it| self.stored_bound(it, false));
        let greatest = all.iter().map(|it| &it.1).max_by(order).and_then(|it| self.stored_bound(it, true));
        let chunk =
            Stored { bounds: least.zip(greatest), nulls: pages.iter().map(|page| page.summary.nulls as u64).sum() };
        fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
            std::array::from_fn(|at| bytes[at])
        }
        match self.descriptor.physical_type() {
            Physical::BOOLEAN => Statistics::Boolean(chunk.typed(true, |it| it[0] != 0)),
            Physical::INT32 => Statistics::Int32(chunk.typed(true, |it| i32::from_le_bytes(array(it)))),
            Physical::INT64 => Statistics::Int64(chunk.typed(true, |it| i64::from_le_bytes(array(it)))),
            Physical::INT96 => Statistics::int96(None, None, None, Some(chunk.nulls), false),
            Physical::FLOAT => Statistics::Float(chunk.typed(true, |it| f32::from_le_bytes(array(it)))),
            Physical::DOUBLE => Statistics::Double(chunk.typed(true, |it| f64::from_le_bytes(array(it)))),
            Physical::BYTE_ARRAY => Statistics::ByteArray(chunk.typed(false, |it| ByteArray::from(it.to_vec()))),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                Statistics::FixedLenByteArray(chunk.typed(false, |it| FixedLenByteArray::from(it.to_vec())))
            }
        }
    }

    /// The encoded column index, unless a page with values has no bounds.
    pub fn column_index(&self, pages: &[DataPage]) -> Option<Vec<u8>> {
        let (mut stored, mut sorted) = (Vec::new(), Vec::new());
        for page in pages.iter().map(|page| &page.summary) {
            if page.nulls == page.entries {
                stored.push([Vec::new(), Vec::new()]);
                continue;
            }
            let (least, greatest) = page.bounds.as_ref()?;
            let ends = [self.stored_bound(least, false)?.0, self.stored_bound(greatest, true)?.0];
            // Cutting can change the order of strings, and it is the stored ones that readers search.
            sorted.push(if let Bound::Bytes(_) = least {
                ends.clone().map(Bound::Bytes)
            } else {
                [least.clone(), greatest.clone()]
            });
            stored.push(ends);
        }
        let order = if sorted.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]) {
            BoundaryOrder::ASCENDING
        } else if sorted.is_sorted_by(|a, b| a[0] >= b[0] && a[1] >= b[1]) {
            BoundaryOrder::DESCENDING
        } else {
            BoundaryOrder::UNORDERED
        };
        let (mut out, pages) = (Vec::new(), pages.iter().map(|page| &page.summary));
        thrift::write_list(&mut out, thrift::TRUE, pages.clone(), |out, page| {
            out.push(if page.nulls == page.entries { thrift::TRUE } else { thrift::FALSE });
        });
        for end in 0..2 {
            thrift::write_list(&mut out, thrift::BINARY, stored.iter(), |out, ends| {
                write_varint(out, ends[end].len() as u64);
                out.extend_from_slice(&ends[end]);
            });
        }
        thrift::write_integers(&mut out, &[order as i32]);
        thrift::write_list(&mut out, thrift::I64, pages, |out, page| write_varint(out, zigzag(page.nulls as i64)));
        out.push(thrift::STOP);
        Some(out)
    }
}

struct Stored {
    bounds: Option<(StoredBound, StoredBound)>,
    nulls: u64,
}

impl Stored {
    /// Bounds in `signed` order also go in the older fields, which are all that Hive 2 reads.
    fn typed<T>(&self, signed: bool, parse: impl Fn(&[u8]) -> T) -> ValueStatistics<T> {
        let Some((least, greatest)) = &self.bounds else {
            return ValueStatistics::new(None, None, None, Some(self.nulls), false);
        };
        ValueStatistics::new(Some(parse(&least.0)), Some(parse(&greatest.0)), None, Some(self.nulls), false)
            .with_min_is_exact(least.1)
            .with_max_is_exact(greatest.1)
            .with_backwards_compatible_min_max(signed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_bounds_stay_valid_and_on_their_side() {
        let text = format!("{}\u{D7FF}é and more", "a".repeat(60));
        assert_eq!(shorten(text.as_bytes(), true, false).unwrap(), text.as_bytes()[..63]);
        assert_eq!(shorten(text.as_bytes(), true, true).unwrap(), format!("{}\u{E000}", "a".repeat(60)).as_bytes());
        assert_eq!(shorten(&[&[7], &[0xFF; 70][..]].concat(), false, true).unwrap(), [8]);
        assert_eq!(shorten(&[0xFF; 70], false, true), None);
    }
}
