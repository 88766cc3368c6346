//! Hive's type system.

mod parse;

pub use self::parse::after_blanks;
use std::{borrow::Cow, fmt, ops::Deref, sync::Arc};

pub use arrow_schema::TimeUnit;

use crate::{Error, Result, did_you_mean};

/// The deepest nesting of arrays, maps, structs and unions that any reader or parser accepts.
pub const MAX_NESTING: usize = 256;

/// A Hive type. It prints and parses as Hive spells it: `map<string,array<decimal(9,2)>>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum HiveType {
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Date,
    /// A wall clock. The unit is the one its source declared, if any: it only guides writers that must choose one.
    Timestamp(Option<TimeUnit>),
    /// `timestamp with local time zone`: an instant, held in UTC.
    TimestampLocalTz(Option<TimeUnit>),
    Array(Box<HiveType>),
    Map(Box<HiveType>, Box<HiveType>),
    Struct(Vec<Field>),
    Union(Vec<HiveType>),
}

impl HiveType {
    /// `decimal(precision,scale)`, if Hive has such a type.
    pub fn decimal(precision: i64, scale: i64) -> Result<Self> {
        if !(1..=38).contains(&precision) || !(0..=precision).contains(&scale) {
            let remedy = "Hive's precision is 1 to 38, and its scale 0 to the precision";
            return Err(Error::schema(format!("there is no decimal({precision},{scale})"), remedy));
        }
        Ok(Self::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    /// Whether this is string, varchar or char.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }

    /// Whether this is tinyint, smallint, int or bigint.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// The precision and scale of a decimal that holds every value of this integer or decimal type.
    pub fn digits(&self) -> Option<(u8, u8)> {
        Some(match *self {
            Self::TinyInt => (3, 0),
            Self::SmallInt => (5, 0),
            Self::Int => (10, 0),
            Self::BigInt => (19, 0),
            Self::Decimal { precision, scale } => (precision, scale),
            _ => return None,
        })
    }

    /// Whether this is an array, map, struct or union.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_) | Self::Union(_))
    }

    /// The types directly inside this one, each with the name it adds to a column's dotted path.
    pub fn children(&self) -> Vec<(Cow<'_, str>, &HiveType)> {
        match self {
            Self::Array(element) => vec![("element".into(), element)],
            Self::Map(key, value) => vec![("key".into(), key), ("value".into(), value)],
            Self::Struct(fields) => fields.iter().map(|field| (field.name.as_str().into(), &field.ty)).collect(),
            Self::Union(branches) => {
                branches.iter().enumerate().map(|(tag, ty)| (tag.to_string().into(), ty)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether this type, or any inside it, passes the test.
    pub fn any(&self, test: &impl Fn(&HiveType) -> bool) -> bool {
        test(self) || self.children().iter().any(|(_, child)| child.any(test))
    }
}

impl fmt::Display for HiveType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Void => "void",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp(_) => "timestamp",
            Self::TimestampLocalTz(_) => "timestamp with local time zone",
            Self::Decimal { precision, scale } => return write!(out, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(out, "varchar({length})"),
            Self::Char(length) => return write!(out, "char({length})"),
            Self::Array(element) => return write!(out, "array<{element}>"),
            Self::Map(key, value) => return write!(out, "map<{key},{value}>"),
            Self::Struct(fields) => return write_members(out, "struct", fields),
            Self::Union(branches) => return write_members(out, "uniontype", branches),
        })
    }
}

fn write_members(out: &mut fmt::Formatter<'_>, kind: &str, members: &[impl fmt::Display]) -> fmt::Result {
    write!(out, "{kind}<")?;
    for (index, member) in members.iter().enumerate() {
        write!(out, "{}{member}", if index == 0 { "" } else { "," })?;
    }
    out.write_str(">")
}

/// A name in backticks, which HiveQL reads back as that name whatever it holds.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The name that `text` holds up to its closing backtick, and what follows that. It undoes [`quote_name`].
pub fn unquote_name(mut text: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (part, rest) = text.split_once('`')?;
        name.push_str(part);
        let Some(rest) = rest.strip_prefix('`') else { return Some((name, rest)) };
        name.push('`');
        text = rest;
    }
}

/// A column, or a member of a struct. Any of them may be NULL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// In the letter case it was given. Hive compares names without case.
    pub name: String,
    /// Its type.
    pub ty: HiveType,
}

impl Field {
    /// A field with this name and type.
    pub fn new(name: impl Into<String>, ty: HiveType) -> Self {
        Self { name: name.into(), ty }
    }

    /// The index of the field with this name: an exact match, else one that differs only in case.
    pub fn position(fields: &[Field], name: &str) -> Option<usize> {
        let folded = |text: &str| text.to_lowercase();
        let exact = fields.iter().position(|field| field.name == name);
        exact.or_else(|| {
            let name = folded(name);
            fields.iter().position(|field| folded(&field.name) == name)
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = !self.name.is_empty() && self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if plain {
            write!(out, "{}:{}", self.name, self.ty)
        } else {
            write!(out, "{}:{}", quote_name(&self.name), self.ty)
        }
    }
}

/// The columns of a table or file. Cloning is cheap. It parses from `id INT, tags ARRAY<STRING>` or `struct<...>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema(Arc<[Field]>);

impl Schema {
    /// The columns at these indexes, in that order.
    pub fn project(&self, columns: &[usize]) -> Schema {
        columns.iter().map(|&index| self[index].clone()).collect()
    }

    /// Whether every name only stands for a position, as `_c0` and `_col0` do.
    pub fn has_made_up_names(&self) -> bool {
        let is_made_up = |name: &str| {
            name.strip_prefix("_c").is_some_and(|rest| rest.trim_start_matches("ol").parse::<u32>().is_ok())
        };
        self.iter().all(|field| is_made_up(&field.name))
    }

    /// The index of the column with this name, or an error that suggests the nearest.
    pub fn index_of(&self, name: &str) -> Result<usize> {
        Field::position(self, name).ok_or_else(|| {
            let known = self.iter().map(|field| field.name.as_str());
            Error::usage(format!("there is no column `{name}`"), did_you_mean(name, known))
        })
    }
}

impl Deref for Schema {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}

impl From<Vec<Field>> for Schema {
    fn from(fields: Vec<Field>) -> Self {
        Self(fields.into())
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_members(out, "struct", self)
    }
}
