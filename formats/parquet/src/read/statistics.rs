//! What a column chunk's statistics, column index and bloom filter vouch for.

use std::ops::Range;

use bytes::Bytes;
use hformat_core::{
    Error, HiveType, ReadOptions, Result, Source,
    predicate::{Bounds, Value, ValueReader},
    time::{GREGORIAN_START, NANOS_PER_DAY, nanos_in},
};
use parquet::{
    basic::{ColumnOrder, SortOrder},
    bloom_filter::Sbbf,
    file::metadata::{ColumnChunkMetaData, FileMetaData},
};

use super::{
    chunk::{index_bytes, locations},
    leaf::Leaf,
    values::{Layout, Values},
};
use crate::thrift;

/// One page's entry in a column index.
struct PageStatistics {
    is_null: bool,
    min: Vec<u8>,
    max: Vec<u8>,
    nulls: Option<i64>,
}

/// A column chunk's column index, if it has one.
fn column_index(source: &dyn Source, column: &ColumnChunkMetaData) -> Result<Option<Vec<PageStatistics>>> {
    let Some(index) = index_bytes(source, column.column_index_offset(), column.column_index_length())? else {
        return Ok(None);
    };
    let (mut flags, mut ends, mut counts) = (Vec::new(), [Vec::new(), Vec::new()], Vec::new());
    let parsed = thrift::Reader::new(&index).fields(|reader, id, kind| match id {
        1 => reader.list(|_, kind| Ok(thrift::Reader::flag(kind))).map(|list| flags = list),
        2 | 3 => reader.list(|reader, _| reader.binary()).map(|list| ends[id as usize - 2] = list),
        5 => reader.list(|reader, _| reader.integer()).map(|list| counts = list),
        _ => reader.skip(kind),
    });
    parsed.map_err(|error| error.within("a column index"))?;
    let page = |(at, is_null): (usize, bool)| {
        let (min, max) = (ends[0].get(at)?.to_vec(), ends[1].get(at)?.to_vec());
        Some(PageStatistics { is_null, min, max, nulls: counts.get(at).copied() })
    };
    Ok(flags.into_iter().enumerate().map(page).collect())
}

/// A column chunk's bloom filter, if it has one of the only kind that is specified.
pub fn bloom_filter(source: &dyn Source, column: &ColumnChunkMetaData) -> Result<Option<Sbbf>> {
    let Some(start) = column.bloom_filter_offset().map(|start| start.max(0) as u64) else { return Ok(None) };
    let head = source.read(start..source.size().min(start + 64))?;
    let (mut reader, mut size, mut is_known) = (thrift::Reader::new(&head), 0, true);
    let parsed = reader.fields(|reader, id, kind| match id {
        1 => reader.size().map(|it| size = it as u64),
        2..=4 => reader.fields(|reader, choice, kind| reader.skip(kind).map(|()| is_known &= choice == 1)),
        _ => reader.skip(kind),
    });
    if parsed.is_err() || size == 0 || size % 32 != 0 || size > source.size() {
        return Err(Error::corrupt("a bloom filter's header is malformed").at_byte(start));
    }
    let start = start + (head.len() - reader.rest.len()) as u64;
    is_known.then(|| Ok(Sbbf::new(&source.read(start..start + size)?))).transpose()
}

impl Leaf {
    /// Why a chunk's bounds cannot be used. `is_old` if they are in the fields from before sort orders.
    pub fn distrust(&self, file: &FileMetaData, is_old: bool) -> Option<&'static str> {
        let is_bytes = self.ty.is_text() || self.ty == HiveType::Binary;
        let is_number = matches!(self.layout, Layout::Boolean | Layout::Int32 | Layout::Int64);
        let order = match file.column_order(self.index) {
            ColumnOrder::TYPE_DEFINED_ORDER(order) => order,
            _ => SortOrder::UNDEFINED,
        };
        match self.layout {
            Layout::Int96 => Some("INT96 has no defined order"),
            _ if is_old => (!is_number || self.unsigned).then_some("old writers compared every value as signed"),
            _ if order == SortOrder::UNDEFINED || (is_bytes && order != SortOrder::UNSIGNED) => {
                Some("the file declares no usable order for it")
            }
            _ if !is_number
                && !is_bytes
                && file.created_by().is_some_and(|it| it.starts_with("parquet-cpp version")) =>
            {
                Some("parquet-cpp before Arrow 4 compared decimals' bytes wrongly")
            }
            _ => None,
        }
    }

    /// The value of a stored bound.
    pub fn value_of(&self, stored: &[u8]) -> Option<Value<'static>> {
        let mut values = Values::new(self.layout);
        match self.layout {
            _ if self.ty.is_text() || self.ty == HiveType::Binary => return Some(Value::Bytes(stored.to_vec().into())),
            Layout::Boolean => return Some(Value::Integer((stored.first()? & 1).into())),
            Layout::Bytes => values = Values::Int128(vec![hformat_core::plain::big_endian_decimal(stored)]),
            layout if layout.width() != Some(stored.len()) => return None,
            layout => values.push_plain(&mut Bytes::copy_from_slice(stored).into(), layout, 1).ok()?,
        }
        let array = self.finish(values, None, 1, &ReadOptions::default()).ok()?;
        Some(ValueReader::new(&self.ty, &array)?.get(0).into_owned())
    }

    /// Whether a value lies where the file's calendar counts days otherwise, and not always in the same order.
    fn is_julian(&self, value: &Value<'_>) -> bool {
        let day = match (value, &self.ty) {
            (Value::Integer(day), HiveType::Date) => *day,
            (Value::Integer(nanos), HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_)) => {
                nanos.div_euclid(NANOS_PER_DAY.into())
            }
            _ => return false,
        };
        day < GREGORIAN_START.into() && self.clock.read_date(GREGORIAN_START - 1) != GREGORIAN_START - 1
    }

    fn bounds(&self, ends: Option<(&[u8], &[u8])>, nulls: Option<u64>, rows: usize) -> Bounds {
        let may_have_values = nulls != Some(rows as u64);
        let counted = Bounds {
            may_have_nulls: nulls != Some(0) || self.ty == HiveType::Void,
            may_have_values,
            ..Bounds::UNKNOWN
        };
        let Some((min, max)) = ends.filter(|_| may_have_values) else { return counted };
        let is_nan = |value: &Value<'_>| matches!(value, Value::Float(value) if value.is_nan());
        match (self.value_of(min), self.value_of(max)) {
            (Some(min), Some(max)) if min <= max && !is_nan(&max) => {
                let [min, max] =
                    [min, max].map(|end| Some(end).filter(|end| self.ty == HiveType::Date || !self.is_julian(end)));
                Bounds { min, max, ..counted }
            }
            // A bound that is no value of the type means values that may be read as NULL.
            _ => Bounds::UNKNOWN,
        }
    }

    /// The bounds of a whole chunk of a leaf that is not repeated, and its number of NULLs.
    pub fn chunk_bounds(
        &self,
        file: &FileMetaData,
        column: &ColumnChunkMetaData,
        rows: usize,
    ) -> (Bounds, Option<u64>) {
        let Some(stored) = column.statistics() else { return (Bounds::UNKNOWN, None) };
        let is_trusted = self.distrust(file, stored.is_min_max_deprecated()).is_none();
        let ends = stored.min_bytes_opt().zip(stored.max_bytes_opt()).filter(|_| is_trusted);
        (self.bounds(ends, stored.null_count_opt(), rows), stored.null_count_opt())
    }

    /// The same for each page, with its rows. Empty if the chunk has no page index.
    pub fn page_bounds(
        &self,
        source: &dyn Source,
        file: &FileMetaData,
        column: &ColumnChunkMetaData,
        rows: usize,
    ) -> Result<Vec<PageBounds>> {
        let Some(pages) = column_index(source, column)? else { return Ok(Vec::new()) };
        let locations = locations(source, column, rows)?.filter(|it| it.len() == pages.len()).unwrap_or_default();
        let is_trusted = self.distrust(file, false).is_none();
        let page = |(location, page): (super::chunk::Location, PageStatistics)| {
            // With statistics turned off, parquet-mr calls every page null and counts -1 NULLs in it.
            let nulls = page.nulls.and_then(|nulls| u64::try_from(nulls).ok());
            let ends = (is_trusted && !page.is_null).then_some((&page.min[..], &page.max[..]));
            PageBounds { bounds: self.bounds(ends, nulls, location.rows.len()), rows: location.rows, nulls }
        };
        Ok(locations.into_iter().zip(pages).map(page).collect())
    }

    /// Whether a bloom filter of this leaf may hold a value.
    pub fn may_hold(&self, filter: &Sbbf, value: &Value<'_>) -> bool {
        let number = match (value, &self.ty) {
            _ if self.is_julian(value) => return true,
            (Value::Bytes(bytes), _) => return filter.check(&bytes[..]),
            (Value::Float(value), _) if self.layout == Layout::Int32 => (*value as f32).to_bits().into(),
            (Value::Float(value), _) => value.to_bits().into(),
            (Value::Integer(nanos), HiveType::Timestamp(Some(unit)) | HiveType::TimestampLocalTz(Some(unit))) => {
                nanos / i128::from(nanos_in(*unit))
            }
            (Value::Integer(value), _) => *value,
        };
        match self.layout {
            Layout::Int32 => filter.check(&number.to_le_bytes()[..4]),
            Layout::Int64 => filter.check(&number.to_le_bytes()[..8]),
            Layout::BigEndian(width @ ..=16) => filter.check(&number.to_be_bytes()[16 - width..]),
            _ => true,
        }
    }
}

pub struct PageBounds {
    pub rows: Range<usize>,
    pub bounds: Bounds,
    pub nulls: Option<u64>,
}
