//! Hive types as Parquet's, under a profile.

use std::sync::Arc;

use hformat_core::{
    Error, ErrorKind, Field, HiveType, Profile, Result, TimeUnit, TimestampStorage, WriteOptions,
    literal::power_of_ten,
    plain::{decimal_bytes, timestamp_unit},
};
use parquet::{
    basic::{ConvertedType, LogicalType, Repetition, TimeUnit as StoredUnit, Type as Physical},
    schema::types::{Type, TypePtr},
};

use crate::{from_library, provenance::HIVE_ROOT};

pub fn is_for_hive(options: &WriteOptions) -> bool {
    matches!(options.profile, Profile::Hive2 | Profile::Hive3)
}

/// The unit of a timestamp column, or `None` for INT96.
fn stored_unit(declared: Option<TimeUnit>, options: &WriteOptions) -> Result<Option<TimeUnit>> {
    match options.timestamps {
        Some(TimestampStorage::Int96) => Ok(None),
        None if is_for_hive(options) => Ok(None),
        _ => Ok(Some(timestamp_unit(declared, options)?.max(TimeUnit::Millisecond))),
    }
}

/// The members of the struct that stands in for a union, as in Trino and Spark.
fn union_members(branches: &[HiveType]) -> Vec<Field> {
    let branches = branches.iter().enumerate().map(|(tag, ty)| Field::new(format!("field{tag}"), ty.clone()));
    [Field::new("tag", HiveType::TinyInt)].into_iter().chain(branches).collect()
}

pub fn root(columns: &[Field], options: &WriteOptions) -> Result<TypePtr> {
    let name = if is_for_hive(options) { HIVE_ROOT } else { "schema" };
    Type::group_type_builder(name)
        .with_fields(members(columns, "", options)?)
        .build()
        .map(Arc::new)
        .map_err(from_library)
}

fn members(fields: &[Field], path: &str, options: &WriteOptions) -> Result<Vec<TypePtr>> {
    if fields.is_empty() {
        return Err(Error::schema(
            "Parquet cannot hold a struct with no fields",
            "leave the column out with --columns, or write ORC",
        ));
    }
    let member = |Field { name, ty }: &Field| {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        field(name, ty, Repetition::OPTIONAL, &path, options).map_err(|error| error.in_column(&path))
    };
    fields.iter().map(member).collect()
}

fn field(name: &str, ty: &HiveType, repetition: Repetition, path: &str, options: &WriteOptions) -> Result<TypePtr> {
    let hive = is_for_hive(options);
    let group = Type::group_type_builder(name).with_repetition(repetition);
    let repeated = |name, converted, fields| {
        let group = Type::group_type_builder(name).with_repetition(Repetition::REPEATED).with_converted_type(converted);
        group.with_fields(fields).build().map(|group| vec![Arc::new(group)]).map_err(from_library)
    };
    let group = match ty {
        HiveType::Array(element) => {
            let (outer, inner) = if hive { ("bag", "array_element") } else { ("list", "element") };
            let element = field(inner, element, Repetition::OPTIONAL, path, options)?;
            group.with_logical_type(Some(LogicalType::List)).with_fields(repeated(
                outer,
                ConvertedType::NONE,
                vec![element],
            )?)
        }
        HiveType::Map(key, value) => {
            let (name, converted) =
                if hive { ("map", ConvertedType::MAP_KEY_VALUE) } else { ("key_value", ConvertedType::NONE) };
            let key = field("key", key, Repetition::REQUIRED, path, options)?;
            let value = field("value", value, Repetition::OPTIONAL, path, options)?;
            group.with_logical_type(Some(LogicalType::Map)).with_fields(repeated(name, converted, vec![key, value])?)
        }
        HiveType::Struct(fields) => group.with_fields(members(fields, path, options)?),
        HiveType::Union(branches) if options.allow_loss => {
            options.report.note(format!("Parquet has no unions: `{path}` is written as struct<tag,field0,...>"));
            group.with_fields(members(&union_members(branches), path, options)?)
        }
        HiveType::Union(_) => {
            let remedy = "write ORC or Avro, or pass --allow-loss to store it as struct<tag,field0,...>";
            return Err(Error::new(ErrorKind::Loss, "Parquet has no uniontype").with_remedy(remedy));
        }
        _ => return primitive(name, ty, repetition, options),
    };
    group.build().map(Arc::new).map_err(from_library)
}

fn primitive(name: &str, ty: &HiveType, repetition: Repetition, options: &WriteOptions) -> Result<TypePtr> {
    let (physical, logical) = match *ty {
        HiveType::Void => (Physical::INT32, Some(LogicalType::Unknown)),
        HiveType::Boolean => (Physical::BOOLEAN, None),
        HiveType::TinyInt => (Physical::INT32, Some(LogicalType::integer(8, true))),
        HiveType::SmallInt => (Physical::INT32, Some(LogicalType::integer(16, true))),
        HiveType::Int => (Physical::INT32, None),
        HiveType::BigInt => (Physical::INT64, None),
        HiveType::Float => (Physical::FLOAT, None),
        HiveType::Double => (Physical::DOUBLE, None),
        HiveType::Date => (Physical::INT32, Some(LogicalType::Date)),
        HiveType::Decimal { precision, scale } => {
            let physical = match precision {
                ..=9 if !is_for_hive(options) => Physical::INT32,
                ..=18 if !is_for_hive(options) => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal(scale.into(), precision.into())))
        }
        HiveType::Timestamp(unit) | HiveType::TimestampLocalTz(unit) => {
            let unit = stored_unit(unit, options)?.map(|unit| match unit {
                TimeUnit::Nanosecond => StoredUnit::NANOS,
                TimeUnit::Microsecond => StoredUnit::MICROS,
                _ => StoredUnit::MILLIS,
            });
            let logical = unit.map(|unit| LogicalType::timestamp(matches!(ty, HiveType::TimestampLocalTz(_)), unit));
            (if logical.is_some() { Physical::INT64 } else { Physical::INT96 }, logical)
        }
        _ => (Physical::BYTE_ARRAY, ty.is_text().then_some(LogicalType::String)),
    };
    let mut builder =
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical);
    if let HiveType::Decimal { precision, scale } = *ty {
        builder = builder.with_precision(precision.into()).with_scale(scale.into());
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            builder = builder.with_length(decimal_bytes(power_of_ten(precision) - 1) as i32);
        }
    }
    builder.build().map(Arc::new).map_err(from_library)
}
