//! Filters, and the one evaluator that decides what a filter lets a reader skip.
//!
//! Negations are pushed down to the leaves when a predicate is built. SQL's unknown can then be treated as false
//! everywhere, and a leaf that cannot be translated for a file can be replaced with true.

mod bounds;
mod coerce;
mod like;
mod parse;
mod rows;
mod token;
mod value;

use std::{cmp::Ordering, fmt, ops::Bound};

pub use bounds::{Bounds, Evidence, Verdict};
pub use coerce::Literal;
pub use like::Pattern;
pub use value::{Value, ValueReader};

use crate::{Error, Field, HiveType, Result, Schema, did_you_mean};

/// A column, or a field reached from one through structs alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The column's index in its schema, then each field's index in its struct.
    pub path: Vec<usize>,
    /// The dotted name, for messages.
    pub name: String,
    /// Its type.
    pub ty: HiveType,
}

impl Column {
    /// Finds a column, then its fields, by name in any letter case.
    pub fn resolve(schema: &Schema, names: &[impl AsRef<str>]) -> Result<Self> {
        let (mut path, mut parts, mut fields, mut ty) = (Vec::new(), Vec::new(), &schema[..], &HiveType::Void);
        for name in names.iter().map(AsRef::as_ref) {
            let index = Field::position(fields, name).ok_or_else(|| {
                let remedy = match fields {
                    [] => format!("`{}` is {ty}, which has no fields", parts.join(".")),
                    _ => did_you_mean(name, fields.iter().map(|field| field.name.as_str())),
                };
                let what = if path.is_empty() { "column" } else { "field" };
                Error::usage(format!("there is no {what} `{name}`"), remedy)
            })?;
            path.push(index);
            parts.push(fields[index].name.as_str());
            ty = &fields[index].ty;
            fields = if let HiveType::Struct(inner) = ty { inner } else { &[] };
        }
        Ok(Self { path, name: parts.join("."), ty: ty.clone() })
    }

    /// Whether its path leads to a value of its type in this schema.
    pub fn is_in(&self, schema: &Schema) -> bool {
        let inner = |ty: &'_ HiveType, &index: &usize| match ty {
            HiveType::Struct(fields) => Some(fields.get(index)?.ty.clone()),
            _ => None,
        };
        let Some((top, rest)) = self.path.split_first().and_then(|(&top, rest)| Some((schema.get(top)?, rest))) else {
            return false;
        };
        rest.iter().try_fold(top.ty.clone(), |ty, index| inner(&ty, index)).is_some_and(|ty| ty == self.ty)
    }

    /// Every column and struct field that is not itself a struct, in schema order.
    pub fn leaves(schema: &Schema) -> Vec<Self> {
        fn visit(fields: &[Field], path: &[usize], prefix: &str, found: &mut Vec<Column>) {
            for (index, field) in fields.iter().enumerate() {
                let (path, name) = ([path, &[index]].concat(), format!("{prefix}{}", field.name));
                match &field.ty {
                    HiveType::Struct(inner) => visit(inner, &path, &format!("{name}."), found),
                    ty => found.push(Column { path, name, ty: ty.clone() }),
                }
            }
        }
        let mut found = Vec::new();
        visit(schema, &[], "", &mut found);
        found
    }
}

/// What a value is tested for.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// Being NULL. It is the only test that a NULL can pass.
    IsNull,
    /// Equalling one of these, which are sorted.
    In(Vec<Value<'static>>),
    /// Lying between two ends.
    Range(Bound<Value<'static>>, Bound<Value<'static>>),
    /// Matching a `LIKE` pattern.
    Like(Pattern),
}

/// A test of one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The column.
    pub column: Column,
    /// The test.
    pub test: Test,
    /// Whether the value must fail the test. A NULL then still does not match.
    pub negated: bool,
}

/// `=`, `<>`, `<`, `<=`, `>` or `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Operator {
    /// Whether a left side that compares so with the right passes.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    /// The operator that says the same with the sides exchanged.
    pub fn flipped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            same => same,
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }
}

/// A condition on rows. [`Predicate::parse`] makes one from SQL, and `!` negates one with SQL's null logic.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    /// True, false, or SQL's unknown.
    Constant(Option<bool>),
    /// A test of one column.
    Leaf(Leaf),
    /// A comparison of two columns.
    Compare(Column, Operator, Column),
    /// All of these.
    And(Vec<Predicate>),
    /// Any of these.
    Or(Vec<Predicate>),
}

impl Predicate {
    /// The predicate that every row matches.
    pub const TRUE: Self = Self::Constant(Some(true));

    /// A test of one column.
    pub fn test(column: Column, test: Test) -> Self {
        Self::Leaf(Leaf { column, test, negated: false })
    }

    /// Every column that is tested, with repeats.
    pub fn columns(&self) -> Vec<&Column> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Leaf(leaf) => vec![&leaf.column],
            Self::Compare(left, _, right) => vec![left, right],
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
        }
    }

    /// The indexes of the top-level columns that are tested, ascending.
    pub fn top_columns(&self) -> Vec<usize> {
        let indexes: std::collections::BTreeSet<usize> = self.columns().iter().map(|column| column.path[0]).collect();
        indexes.into_iter().collect()
    }

    /// A predicate on another schema that matches at least the same rows. Do not negate it.
    ///
    /// `translate` gives the column that holds the same values there, or `None` if there is none.
    pub fn translated(&self, translate: &impl Fn(&Column) -> Option<Column>) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.translated(translate)).collect();
        let translated = match self {
            Self::Constant(_) => Some(self.clone()),
            Self::Leaf(leaf) => translate(&leaf.column).map(|column| Self::Leaf(Leaf { column, ..leaf.clone() })),
            Self::Compare(left, operator, right) => {
                translate(left).zip(translate(right)).map(|(left, right)| Self::Compare(left, *operator, right))
            }
            Self::And(parts) => Some(Self::And(each(parts))),
            Self::Or(parts) => Some(Self::Or(each(parts))),
        };
        translated.unwrap_or(Self::TRUE)
    }

    /// This predicate without the parts that `evidence` settles, such as tests of a partition's own values. On the
    /// rows that the evidence describes, it matches the same ones. Do not negate it.
    pub fn given(&self, evidence: &dyn Evidence) -> Self {
        let open = |parts: &[Self]| {
            parts.iter().map(|part| part.given(evidence)).filter(|part| !matches!(part, Self::Constant(_))).collect()
        };
        match (self.verdict(evidence), self) {
            (Verdict::NoRow, _) => Self::Constant(Some(false)),
            (Verdict::EveryRow, _) => Self::TRUE,
            (Verdict::SomeRows, Self::And(parts)) => Self::And(open(parts)),
            (Verdict::SomeRows, Self::Or(parts)) => Self::Or(open(parts)),
            (Verdict::SomeRows, _) => self.clone(),
        }
    }
}

impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        let each = |parts: Vec<Self>| parts.into_iter().map(Self::not).collect();
        match self {
            Self::Constant(value) => Self::Constant(value.map(|value| !value)),
            Self::Leaf(leaf) => Self::Leaf(Leaf { negated: !leaf.negated, ..leaf }),
            Self::Compare(left, operator, right) => Self::Compare(left, operator.negated(), right),
            Self::And(parts) => Self::Or(each(parts)),
            Self::Or(parts) => Self::And(each(parts)),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}
