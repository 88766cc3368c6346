//! Avro schemas, and the Hive types that they mean.

use std::{collections::HashMap, sync::Arc};

use hformat_core::{Error, HiveType, MAX_NESTING, Result, TimeUnit};
use serde_json::{Map, Value};

/// A nullable record in a field of another takes four levels of JSON.
const MAX_JSON_DEPTH: usize = 4 * MAX_NESTING + 8;
/// Named types can make a short schema stand for an enormous one.
const MAX_TYPES: usize = 1 << 18;

/// A type, with its logical type if that is valid and Hive has a use for it.
#[derive(Clone, Debug)]
pub enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    /// Bytes, or a fixed of this size.
    Bytes(Option<usize>),
    /// With the Hive type that it stands for: string, char or varchar.
    String(HiveType),
    Decimal {
        precision: u8,
        scale: u8,
        size: Option<usize>,
    },
    Date,
    Timestamp(TimeUnit, TimestampKind),
    Enum(Arc<Enum>),
    Array(Arc<Type>),
    Map(Arc<Type>),
    Record(Arc<Record>),
    Union(Arc<[Type]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampKind {
    /// `local-timestamp-*`.
    Local,
    /// `timestamp-*`: an instant, which Hive uses for a wall clock in the writer's zone.
    Zoned,
    /// `timestamp-*` with Iceberg's `adjust-to-utc`: an instant for every reader.
    Instant,
}

/// What [`TimestampKind::Zoned`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instants {
    AsWallClocks,
    AsInstants,
}

#[derive(Debug)]
pub struct Enum {
    pub symbols: Vec<String>,
    pub default: Option<String>,
}

#[derive(Debug)]
pub struct Record {
    /// Its name and then its aliases, without namespaces.
    pub names: Vec<String>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub ty: Type,
    pub default: Option<Value>,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::schema(format!("the Avro schema is not valid: {cause}"), "correct the schema")
}

/// An upper bound of how deeply JSON text nests.
fn json_depth(text: &str) -> usize {
    let (mut depth, mut deepest, mut in_string, mut bytes) = (0_usize, 0, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => (),
        }
    }
    deepest
}

/// A type, how many types it expands to, and how deeply they nest.
#[derive(Clone)]
struct Parsed(Type, usize, usize);

#[derive(Default)]
struct Parser {
    /// By full name. `None` while a record's own fields are being read.
    named: HashMap<String, Option<Parsed>>,
}

fn strings(value: Option<&Value>) -> Vec<String> {
    value.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Hive's own schemas sometimes give numbers as strings.
fn number(object: &Map<String, Value>, key: &str) -> Option<i64> {
    object.get(key).and_then(|value| value.as_i64().or_else(|| value.as_str()?.parse().ok()))
}

fn qualified(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

fn parent_of(ty: Type, children: &[Parsed]) -> Result<Parsed> {
    let count = 1 + children.iter().map(|child| child.1).sum::<usize>();
    // A nullable type is no deeper in Hive than a plain one.
    let depth = usize::from(!matches!(ty, Type::Union(_))) + children.iter().map(|child| child.2).max().unwrap_or(0);
    match (count, depth) {
        (count, _) if count > MAX_TYPES => Err(Error::limit("the number of types in a schema", count, MAX_TYPES)),
        (_, depth) if depth > MAX_NESTING + 1 => Err(Error::limit("the nesting of types", depth, MAX_NESTING)),
        _ => Ok(Parsed(ty, count, depth)),
    }
}

/// The specification has readers ignore a logical type that they do not know or that is not valid.
fn with_logical_type(ty: Type, object: &Map<String, Value>) -> Type {
    let logical = object.get("logicalType").and_then(Value::as_str).unwrap_or_default();
    let length = number(object, "maxLength").and_then(|length| u32::try_from(length).ok()).filter(|&length| length > 0);
    match (logical.to_ascii_lowercase().as_str(), &ty, length) {
        ("date", Type::Int, _) => Type::Date,
        ("char", Type::String(_), Some(length)) => Type::String(HiveType::Char(length)),
        ("varchar", Type::String(_), Some(length)) => Type::String(HiveType::Varchar(length)),
        ("decimal", &Type::Bytes(size), _) => {
            match HiveType::decimal(number(object, "precision").unwrap_or(0), number(object, "scale").unwrap_or(0)) {
                Ok(HiveType::Decimal { precision, scale }) => Type::Decimal { precision, scale, size },
                _ => ty,
            }
        }
        (logical, Type::Long, _) => {
            let (kind, name) = match logical.strip_prefix("local-") {
                Some(name) => (TimestampKind::Local, name),
                None if object.get("adjust-to-utc") == Some(&Value::Bool(true)) => (TimestampKind::Instant, logical),
                None => (TimestampKind::Zoned, logical),
            };
            TIMESTAMPS.iter().find(|(known, _)| *known == name).map_or(ty, |(_, unit)| Type::Timestamp(*unit, kind))
        }
        _ => ty,
    }
}

pub const TIMESTAMPS: [(&str, TimeUnit); 3] = [
    ("timestamp-millis", TimeUnit::Millisecond),
    ("timestamp-micros", TimeUnit::Microsecond),
    ("timestamp-nanos", TimeUnit::Nanosecond),
];

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str) -> Result<Parsed> {
        match json {
            Value::String(name) => self.by_name(name, namespace),
            Value::Array(branches) => {
                let branches =
                    branches.iter().map(|branch| self.parse(branch, namespace)).collect::<Result<Vec<_>>>()?;
                if branches.iter().any(|branch| matches!(branch.0, Type::Union(_))) {
                    return Err(invalid("a union is directly inside another"));
                }
                parent_of(Type::Union(branches.iter().map(|branch| branch.0.clone()).collect()), &branches)
            }
            Value::Object(object) => self.object(object, namespace),
            other => Err(invalid(format!("{other} is not a type"))),
        }
    }

    fn by_name(&self, name: &str, namespace: &str) -> Result<Parsed> {
        let primitive = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(None),
            "string" => Type::String(HiveType::String),
            _ => {
                let known = self.named.get(&qualified(name, namespace)).or(self.named.get(name));
                return known.ok_or_else(|| invalid(format!("no type is named `{name}`")))?.clone().ok_or_else(|| {
                    let cause = format!("the Avro record `{name}` is recursive, and Hive's types cannot be");
                    Error::unsupported(cause, "read the file with an Avro library")
                });
            }
        };
        Ok(Parsed(primitive, 1, 0))
    }

    fn object(&mut self, object: &Map<String, Value>, namespace: &str) -> Result<Parsed> {
        let get = |key| object.get(key).ok_or_else(|| invalid(format!("a type has no `{key}`")));
        match get("type")?.as_str() {
            Some("array") => {
                self.parse(get("items")?, namespace).and_then(|it| parent_of(Type::Array(it.0.clone().into()), &[it]))
            }
            Some("map") => {
                self.parse(get("values")?, namespace).and_then(|it| parent_of(Type::Map(it.0.clone().into()), &[it]))
            }
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(namespace);
                let name = qualified(get("name")?.as_str().unwrap_or_default(), namespace);
                self.named.insert(name.clone(), None);
                let parsed = match kind {
                    "enum" => {
                        let default = object.get("default").and_then(Value::as_str).map(str::to_owned);
                        Parsed(Type::Enum(Enum { symbols: strings(Some(get("symbols")?)), default }.into()), 1, 0)
                    }
                    "fixed" => {
                        let size = number(object, "size").and_then(|size| size.try_into().ok());
                        let size = size.ok_or_else(|| invalid(format!("`{name}` has no size")))?;
                        Parsed(with_logical_type(Type::Bytes(Some(size)), object), 1, 0)
                    }
                    _ => self.record(object, &name)?,
                };
                self.named.insert(name, Some(parsed.clone()));
                Ok(parsed)
            }
            _ => self.parse(get("type")?, namespace).map(|it| Parsed(with_logical_type(it.0, object), it.1, it.2)),
        }
    }

    fn record(&mut self, object: &Map<String, Value>, name: &str) -> Result<Parsed> {
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let (mut fields, mut children) = (Vec::new(), Vec::new());
        for field in
            object.get("fields").and_then(Value::as_array).ok_or_else(|| invalid(format!("`{name}` has no fields")))?
        {
            let (Some(field_name), Some(ty)) = (field.get("name").and_then(Value::as_str), field.get("type")) else {
                return Err(invalid(format!("a field of `{name}` has no name or no type")));
            };
            let parsed = self.parse(ty, namespace)?;
            let (aliases, default) = (strings(field.get("aliases")), field.get("default").cloned());
            fields.push(Field { name: field_name.to_owned(), aliases, ty: parsed.0.clone(), default });
            children.push(parsed);
        }
        let names = [name.to_owned()].into_iter().chain(strings(object.get("aliases")));
        let names = names.map(|name| name.rsplit('.').next().unwrap_or_default().to_owned()).collect();
        parent_of(Type::Record(Record { names, fields }.into()), &children)
    }
}

impl Type {
    pub fn parse(text: &str) -> Result<Self> {
        if json_depth(text) > MAX_JSON_DEPTH {
            return Err(Error::limit("the nesting of types", json_depth(text) / 4, MAX_NESTING));
        }
        let mut reader = serde_json::Deserializer::from_str(text);
        reader.disable_recursion_limit();
        let json = reader.into_iter::<Value>().next().ok_or_else(|| invalid("it is empty"))?.map_err(invalid)?;
        Ok(Parser::default().parse(&json, "")?.0)
    }

    /// The branches of a union that are not null, with their indexes. Any other type is its own one branch.
    pub fn branches(&self) -> Vec<(usize, &Type)> {
        let all = if let Self::Union(branches) = self { branches } else { std::slice::from_ref(self) };
        all.iter().enumerate().filter(|(_, branch)| !matches!(branch, Self::Null)).collect()
    }

    /// The type of a row. A root that is not a record is one column, `value`.
    pub fn as_row(&self) -> Arc<Record> {
        match self {
            Self::Record(record) => record.clone(),
            other => {
                let value = Field { name: "value".to_owned(), aliases: Vec::new(), ty: other.clone(), default: None };
                Record { names: Vec::new(), fields: vec![value] }.into()
            }
        }
    }

    pub fn columns(&self, instants: Instants) -> Result<Vec<hformat_core::Field>> {
        self.as_row()
            .fields
            .iter()
            .map(|field| Ok(hformat_core::Field::new(&field.name, field.ty.hive(instants)?)))
            .collect()
    }

    fn hive(&self, instants: Instants) -> Result<HiveType> {
        Ok(match self {
            Self::Null => HiveType::Void,
            Self::Boolean => HiveType::Boolean,
            Self::Int => HiveType::Int,
            Self::Long => HiveType::BigInt,
            Self::Float => HiveType::Float,
            Self::Double => HiveType::Double,
            Self::Bytes(_) => HiveType::Binary,
            Self::String(ty) => ty.clone(),
            Self::Enum(_) => HiveType::String,
            &Self::Decimal { precision, scale, .. } => HiveType::Decimal { precision, scale },
            Self::Date => HiveType::Date,
            &Self::Timestamp(unit, kind) => match (kind, instants) {
                (TimestampKind::Local, _) | (TimestampKind::Zoned, Instants::AsWallClocks) => {
                    HiveType::Timestamp(Some(unit))
                }
                _ => HiveType::TimestampLocalTz(Some(unit)),
            },
            Self::Array(item) => HiveType::Array(item.hive(instants)?.into()),
            Self::Map(value) => HiveType::Map(HiveType::String.into(), value.hive(instants)?.into()),
            Self::Record(_) => HiveType::Struct(self.columns(instants)?),
            Self::Union(_) => match &self.branches()[..] {
                [] => HiveType::Void,
                [(_, only)] => only.hive(instants)?,
                many if many.len() > 127 => return Err(Error::limit("a union's branch count", many.len(), 127)),
                many => HiveType::Union(many.iter().map(|(_, ty)| ty.hive(instants)).collect::<Result<_>>()?),
            },
        })
    }

    /// Its name in messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes(None) => "bytes",
            Self::Bytes(Some(_)) => "fixed",
            Self::String(_) => "string",
            Self::Decimal { .. } => "decimal",
            Self::Date => "date",
            Self::Timestamp(..) => "timestamp",
            Self::Enum(_) => "enum",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Record(_) => "record",
            Self::Union(_) => "union",
        }
    }
}
