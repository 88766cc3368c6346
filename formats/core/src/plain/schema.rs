//! Hive schemas to and from Arrow schemas.

use std::collections::HashMap;

use arrow_schema::{DataType, Field as ArrowField, Fields, UnionFields, UnionMode};

use super::timestamp_unit;
use crate::{Error, Field, HiveType, MAX_NESTING, Result, Schema, TimeUnit, TimestampStorage, WriteOptions};

/// Nanoseconds since 1970, for an engine that must compare, group and sort timestamps of Hive's whole range. No Arrow
/// timestamp holds those, and no number of Hive's has this type.
pub const EXACT_TIMESTAMP: DataType = DataType::Decimal128(24, -24);

/// Marks char, varchar, and a timestamp whose unit is only the default, with the type as Hive spells it.
const TYPE_KEY: &str = "hformat.type";
/// The name of the child that stands for a NULL union.
const NULL_BRANCH: &str = "null";
/// The name of a union in the struct that [`WriteOptions::wrap_unions`] puts round it.
const WRAPPED_UNION: &str = "hformat.union";

/// Whether a struct with these fields stands for the union in it.
pub(super) fn wraps_union(fields: &Fields) -> bool {
    matches!(&fields[..], [only] if only.name() == WRAPPED_UNION && matches!(only.data_type(), DataType::Union(..)))
}

pub(super) fn arrow_fields(fields: &[Field], options: &WriteOptions) -> Result<Fields> {
    fields.iter().map(|field| arrow_field(&field.name, &field.ty, options)).collect()
}

fn arrow_field(name: &str, ty: &HiveType, options: &WriteOptions) -> Result<ArrowField> {
    let is_exact = options.timestamps == Some(TimestampStorage::Exact);
    let data_type = match ty {
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) if is_exact => EXACT_TIMESTAMP,
        HiveType::Void => DataType::Null,
        HiveType::Boolean => DataType::Boolean,
        HiveType::TinyInt => DataType::Int8,
        HiveType::SmallInt => DataType::Int16,
        HiveType::Int => DataType::Int32,
        HiveType::BigInt => DataType::Int64,
        HiveType::Float => DataType::Float32,
        HiveType::Double => DataType::Float64,
        &HiveType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => DataType::Utf8,
        HiveType::Binary => DataType::Binary,
        HiveType::Date => DataType::Date32,
        &HiveType::Timestamp(unit) => DataType::Timestamp(timestamp_unit(unit, options)?, None),
        &HiveType::TimestampLocalTz(unit) => DataType::Timestamp(timestamp_unit(unit, options)?, Some("UTC".into())),
        HiveType::Array(element) => DataType::List(arrow_field("item", element, options)?.into()),
        HiveType::Map(key, value) => {
            let key = arrow_field("key", key, options)?.with_nullable(false);
            let entries = DataType::Struct(vec![key, arrow_field("value", value, options)?].into());
            DataType::Map(ArrowField::new("entries", entries, false).into(), false)
        }
        HiveType::Struct(fields) => DataType::Struct(arrow_fields(fields, options)?),
        HiveType::Union(branches) => {
            let tagged = branches.iter().enumerate().map(|(tag, ty)| arrow_field(&format!("_{tag}"), ty, options));
            let children = tagged.chain([Ok(ArrowField::new(NULL_BRANCH, DataType::Null, true))]);
            let fields = UnionFields::try_from_fields(children.collect::<Result<Vec<_>>>()?)?;
            match DataType::Union(fields, UnionMode::Sparse) {
                union if options.wrap_unions => {
                    DataType::Struct(vec![ArrowField::new(WRAPPED_UNION, union, true)].into())
                }
                union => union,
            }
        }
    };
    let marked = match ty {
        HiveType::TimestampLocalTz(_) if is_exact => true,
        HiveType::Timestamp(None) | HiveType::TimestampLocalTz(None) => options.timestamps.is_none(),
        _ => matches!(ty, HiveType::Varchar(_) | HiveType::Char(_)),
    };
    let metadata = HashMap::from_iter(marked.then(|| (TYPE_KEY.to_owned(), ty.to_string())));
    Ok(ArrowField::new(name, data_type, true).with_metadata(metadata))
}

/// The Hive schema that holds every value of an Arrow schema.
pub fn hive_schema(schema: &arrow_schema::Schema) -> Result<Schema> {
    let column = |field: &ArrowField| hive_field(field, 0).map_err(|error| error.in_column(field.name()));
    schema.fields().iter().map(|field| column(field)).collect()
}

fn hive_field(field: &ArrowField, depth: usize) -> Result<Field> {
    let marked = field.metadata().get(TYPE_KEY).and_then(|text| text.parse::<HiveType>().ok());
    // Other libraries copy metadata to columns of other types, so a mark counts only where it fits.
    let ty = match (hive_type(field.data_type(), depth)?, marked) {
        (HiveType::String, Some(marked)) if marked.is_text() => marked,
        (HiveType::Timestamp(Some(TimeUnit::Microsecond)), Some(marked @ HiveType::Timestamp(_)))
        | (HiveType::TimestampLocalTz(Some(TimeUnit::Microsecond)), Some(marked @ HiveType::TimestampLocalTz(_))) => {
            marked
        }
        (HiveType::Timestamp(None), Some(marked @ HiveType::TimestampLocalTz(_))) => marked,
        (ty, _) => ty,
    };
    Ok(Field::new(field.name(), ty))
}

/// The children of a union that take a tag, in the order of their tags.
pub(super) fn tagged_branches(fields: &UnionFields) -> impl Iterator<Item = (i8, &arrow_schema::FieldRef)> {
    fields.iter().filter(|(_, field)| field.name() != NULL_BRANCH || *field.data_type() != DataType::Null)
}

fn hive_type(data_type: &DataType, depth: usize) -> Result<HiveType> {
    if depth > MAX_NESTING {
        return Err(Error::limit("the nesting of types", depth, MAX_NESTING));
    }
    let child = |field: &ArrowField| Ok::<_, Error>(hive_field(field, depth + 1)?.ty);
    Ok(match data_type {
        _ if *data_type == EXACT_TIMESTAMP => HiveType::Timestamp(None),
        DataType::Null => HiveType::Void,
        DataType::Boolean => HiveType::Boolean,
        DataType::Int8 => HiveType::TinyInt,
        DataType::Int16 | DataType::UInt8 => HiveType::SmallInt,
        DataType::Int32 | DataType::UInt16 | DataType::Time32(_) => HiveType::Int,
        DataType::Int64 | DataType::UInt32 | DataType::Time64(_) | DataType::Duration(_) => HiveType::BigInt,
        DataType::UInt64 => HiveType::decimal(20, 0)?,
        DataType::Float16 | DataType::Float32 => HiveType::Float,
        DataType::Float64 => HiveType::Double,
        &(DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale)) => {
            let (whole, scale) = ((i64::from(precision) - i64::from(scale)).max(0), i64::from(scale).max(0));
            HiveType::decimal(whole + scale, scale)?
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => HiveType::String,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            HiveType::Binary
        }
        DataType::Date32 | DataType::Date64 => HiveType::Date,
        DataType::Timestamp(unit, Some(zone)) if !zone.is_empty() => HiveType::TimestampLocalTz(Some(*unit)),
        DataType::Timestamp(unit, _) => HiveType::Timestamp(Some(*unit)),
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => HiveType::Array(child(element)?.into()),
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                HiveType::Map(child(&pair[0])?.into(), child(&pair[1])?.into())
            }
            other => return Err(Error::corrupt(format!("a map's entries are {other}, not keys and values"))),
        },
        DataType::Struct(fields) if wraps_union(fields) => hive_type(fields[0].data_type(), depth)?,
        DataType::Struct(fields) => {
            HiveType::Struct(fields.iter().map(|field| hive_field(field, depth + 1)).collect::<Result<_>>()?)
        }
        DataType::Union(fields, _) => {
            HiveType::Union(tagged_branches(fields).map(|(_, field)| child(field)).collect::<Result<_>>()?)
        }
        DataType::Dictionary(_, values) => hive_type(values, depth + 1)?,
        DataType::RunEndEncoded(_, values) => child(values)?,
        DataType::Interval(_) => {
            let cause = format!("Hive's files have no type for Arrow's {data_type}");
            return Err(Error::unsupported(cause, "cast the column to a number or a string first"));
        }
    })
}
