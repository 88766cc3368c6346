//! Parquet's schema as Hive types, with every list layout that writers have used.

use std::ops::Range;

use hformat_core::{Error, Field, HiveType, Result, TimeUnit};
use parquet::{
    basic::{ConvertedType, LogicalType, Repetition, TimeUnit as StoredUnit, Type as Physical},
    schema::types::Type,
};

/// A repetition level and a definition level.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    pub repetition: u16,
    pub definition: u16,
}

/// A column, or a part of one.
#[derive(Debug)]
pub struct Node {
    pub ty: HiveType,
    pub path: String,
    /// The level of the nearest repeated field at or above it. An entry starts a value here, NULL or not, if its
    /// repetition is at most this and its definition at least this.
    pub slot: Level,
    /// The definition level from which that value is not NULL.
    pub defined: u16,
    /// The leaves below it. Any of them has its shape.
    pub leaves: Range<usize>,
    pub children: Vec<Node>,
}

/// Where in the schema a field stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    slot: Level,
    defined: u16,
    /// What else is known of its type: from the table, or from a file that hformat wrote.
    hint: Option<&'a HiveType>,
}

impl Place<'_> {
    fn repeated(self) -> Self {
        let defined = self.defined + 1;
        Self { slot: Level { repetition: self.slot.repetition + 1, definition: defined }, defined, ..self }
    }
}

struct Mapper {
    leaves: usize,
    /// Whether hints are the file's own, and so may name char and varchar.
    exact_hints: bool,
}

/// The top-level columns. `hints` gives the types of columns with the same names.
pub fn columns(root: &Type, hints: &[Field], exact_hints: bool) -> Result<(Vec<Field>, Vec<Node>)> {
    let place = Place { path: "", slot: Level::default(), defined: 0, hint: None };
    Mapper { leaves: 0, exact_hints }.members(root, hints, place)
}

fn is_repeated(field: &Type) -> bool {
    let info = field.get_basic_info();
    info.has_repetition() && info.repetition() == Repetition::REPEATED
}

fn is_list(field: &Type) -> bool {
    field.get_basic_info().converted_type() == ConvertedType::LIST
}

impl Mapper {
    fn members(&mut self, group: &Type, hints: &[Field], place: Place<'_>) -> Result<(Vec<Field>, Vec<Node>)> {
        let member = |(index, field): (usize, &std::sync::Arc<Type>)| {
            let name = field.name();
            let path = if place.path.is_empty() { name.to_owned() } else { format!("{}.{name}", place.path) };
            let same_place = hints.get(index).filter(|hint| hint.name.eq_ignore_ascii_case(name));
            let hint = same_place.or_else(|| hints.iter().find(|hint| hint.name.eq_ignore_ascii_case(name)));
            let node = self.field(field, Place { path: &path, hint: hint.map(|hint| &hint.ty), ..place })?;
            Ok((Field::new(name, node.ty.clone()), node))
        };
        group.get_fields().iter().enumerate().map(member).collect()
    }

    fn field(&mut self, field: &Type, place: Place<'_>) -> Result<Node> {
        if is_repeated(field) {
            return self.collection(&[field], Self::value, place);
        }
        self.value(field, Place { defined: place.defined + u16::from(field.is_optional()), ..place })
    }

    /// An array of one part, or a map of two.
    fn collection(
        &mut self,
        parts: &[&Type],
        part: fn(&mut Self, &Type, Place<'_>) -> Result<Node>,
        place: Place<'_>,
    ) -> Result<Node> {
        let names: &[&str] = if parts.len() == 1 { &["element"] } else { &["key", "value"] };
        let (first, hints) = (self.leaves, place.hint.map(HiveType::children).unwrap_or_default());
        let children = parts.iter().zip(names).map(|(field, name)| {
            let hint = hints.iter().find(|(known, _)| known == name).map(|(_, ty)| *ty);
            part(self, field, Place { path: &format!("{}.{name}", place.path), hint, ..place.repeated() })
        });
        let children = children.collect::<Result<Vec<_>>>()?;
        let ty = match &children[..] {
            [key, value] => HiveType::Map(key.ty.clone().into(), value.ty.clone().into()),
            _ => HiveType::Array(children[0].ty.clone().into()),
        };
        Ok(self.node(ty, first, children, place))
    }

    fn node(&self, ty: HiveType, first_leaf: usize, children: Vec<Node>, place: Place<'_>) -> Node {
        let Place { path, slot, defined, .. } = place;
        Node { ty, path: path.to_owned(), slot, defined, leaves: first_leaf..self.leaves, children }
    }

    /// A field whose own repetition has been dealt with.
    fn value(&mut self, field: &Type, place: Place<'_>) -> Result<Node> {
        let first = self.leaves;
        if field.is_primitive() {
            self.leaves += 1;
            let ty = match (primitive(field), place.hint) {
                (HiveType::String, Some(hint)) if hint.is_text() && self.exact_hints => hint.clone(),
                // INT96 does not say whether it is an instant.
                (HiveType::Timestamp(None), Some(HiveType::TimestampLocalTz(_))) => HiveType::TimestampLocalTz(None),
                (ty, _) => ty,
            };
            return Ok(self.node(ty, first, Vec::new(), place));
        }
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (_, []) => {
                let error = Error::unsupported("a group has no fields", "rewrite the file without this column");
                Err(error.in_column(place.path))
            }
            (ConvertedType::LIST, [inner]) if is_repeated(inner) => {
                match inner.is_group().then(|| inner.get_fields()) {
                    Some([element]) if !is_element(inner, field) => self.collection(&[element], Self::field, place),
                    _ => self.collection(&[inner], Self::value, place),
                }
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [inner])
                if is_repeated(inner) && inner.is_group() && matches!(inner.get_fields().len(), 1 | 2) =>
            {
                let parts: Vec<&Type> = inner.get_fields().iter().map(AsRef::as_ref).collect();
                self.collection(&parts, Self::field, place)
            }
            _ => {
                let hints = if let Some(HiveType::Struct(fields)) = place.hint { &fields[..] } else { &[] };
                let (fields, children) = self.members(field, hints, place)?;
                Ok(self.node(HiveType::Struct(fields), first, children, place))
            }
        }
    }
}

/// Whether the repeated group of one field inside `list` is the element itself, as in the old two-level layouts.
fn is_element(repeated: &Type, list: &Type) -> bool {
    let old_name = repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(list.name());
    old_name || is_list(repeated) || is_repeated(&repeated.get_fields()[0])
}

/// Whether an INT32 or INT64 field holds unsigned numbers.
pub fn is_unsigned(field: &Type) -> bool {
    use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
    matches!(field.get_basic_info().converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64)
}

fn primitive(field: &Type) -> HiveType {
    let info = field.get_basic_info();
    match (info.logical_type_ref(), info.converted_type(), field.get_physical_type()) {
        (Some(LogicalType::Unknown), ..) => HiveType::Void,
        (Some(LogicalType::Float16), ..) => HiveType::Float,
        (Some(LogicalType::Timestamp(timestamp)), ..) => {
            let unit = Some(match timestamp.unit {
                StoredUnit::MILLIS => TimeUnit::Millisecond,
                StoredUnit::MICROS => TimeUnit::Microsecond,
                StoredUnit::NANOS => TimeUnit::Nanosecond,
            });
            if timestamp.is_adjusted_to_u_t_c { HiveType::TimestampLocalTz(unit) } else { HiveType::Timestamp(unit) }
        }
        (_, ConvertedType::TIMESTAMP_MILLIS, _) => HiveType::TimestampLocalTz(Some(TimeUnit::Millisecond)),
        (_, ConvertedType::TIMESTAMP_MICROS, _) => HiveType::TimestampLocalTz(Some(TimeUnit::Microsecond)),
        // Past 38 digits, the bytes are all that Hive has a type for.
        (_, ConvertedType::DECIMAL, _) => {
            HiveType::decimal(field.get_precision().into(), field.get_scale().into()).unwrap_or(HiveType::Binary)
        }
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => HiveType::String,
        (_, ConvertedType::DATE, _) => HiveType::Date,
        (_, ConvertedType::INT_8, _) => HiveType::TinyInt,
        (_, ConvertedType::INT_16 | ConvertedType::UINT_8, _) => HiveType::SmallInt,
        (_, ConvertedType::UINT_64, _) => HiveType::Decimal { precision: 20, scale: 0 },
        (_, ConvertedType::UINT_32, _) | (.., Physical::INT64) => HiveType::BigInt,
        (.., Physical::INT32) => HiveType::Int,
        (.., Physical::BOOLEAN) => HiveType::Boolean,
        (.., Physical::FLOAT) => HiveType::Float,
        (.., Physical::DOUBLE) => HiveType::Double,
        (.., Physical::INT96) => HiveType::Timestamp(None),
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => HiveType::Binary,
    }
}

impl Node {
    /// The leaves below this node, in the file's order.
    pub fn leaf_nodes(&self) -> Vec<&Node> {
        if self.children.is_empty() { vec![self] } else { self.children.iter().flat_map(Self::leaf_nodes).collect() }
    }
}
