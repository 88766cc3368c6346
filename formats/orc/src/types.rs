//! ORC's flat list of types, in which a column's id is its place in a pre-order walk.

use std::ops::{Index, Range};

use hformat_core::{Error, Field, HiveType, MAX_NESTING, Result, Schema, predicate::Column};

use crate::proto::{Type, TypeKind};

/// What Java reads a decimal of format 0.11 as. It has no precision, and a scale for each value.
const UNBOUNDED_DECIMAL: HiveType = HiveType::Decimal { precision: 38, scale: 10 };

const PRIMITIVES: [(TypeKind, HiveType); 12] = [
    (TypeKind::Boolean, HiveType::Boolean),
    (TypeKind::Byte, HiveType::TinyInt),
    (TypeKind::Short, HiveType::SmallInt),
    (TypeKind::Int, HiveType::Int),
    (TypeKind::Long, HiveType::BigInt),
    (TypeKind::Float, HiveType::Float),
    (TypeKind::Double, HiveType::Double),
    (TypeKind::String, HiveType::String),
    (TypeKind::Binary, HiveType::Binary),
    (TypeKind::Date, HiveType::Date),
    (TypeKind::Timestamp, HiveType::Timestamp(None)),
    (TypeKind::TimestampInstant, HiveType::TimestampLocalTz(None)),
];

/// One column, at any depth.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its dotted path; empty for the root.
    pub name: String,
    pub ty: HiveType,
    pub children: Vec<usize>,
    /// Its own id and those of everything inside it.
    pub ids: Range<usize>,
    /// Whether only structs lie above it, so that each row gives it one value or NULL.
    pub one_per_row: bool,
}

/// The columns by id.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    pub schema: Schema,
    /// The id of each column of `schema`. A root that is not a struct is its one column, `value`.
    pub top: Vec<usize>,
}

impl Index<usize> for Tree {
    type Output = Node;

    fn index(&self, id: usize) -> &Node {
        &self.nodes[id]
    }
}

pub fn is_unbounded_decimal(stored: &Type) -> bool {
    stored.kind == Some(TypeKind::Decimal.into()) && stored.precision() == 0
}

/// The type that starts at `*next`.
fn hive_type(types: &[Type], next: &mut usize, depth: usize) -> Result<HiveType> {
    if depth > MAX_NESTING {
        return Err(Error::limit("the nesting of its types", format_args!("over {MAX_NESTING}"), MAX_NESTING));
    }
    let malformed = || Error::corrupt("the footer's types do not form a tree");
    let stored = types.get(*next).ok_or_else(malformed)?;
    *next += 1;
    let child = |&id: &u32| if id as usize == *next { hive_type(types, next, depth + 1) } else { Err(malformed()) };
    let mut children = stored.subtypes.iter().map(child).collect::<Result<Vec<_>>>()?.into_iter();
    let count = children.len();
    let mut boxed = || children.next().map(Box::new).ok_or_else(malformed);
    let unknown =
        |_| Error::unsupported(format!("it has a column of ORC type {}", stored.kind()), "use a newer hformat");
    Ok(match (TypeKind::try_from(stored.kind()).map_err(unknown)?, count) {
        (TypeKind::List, 1) => HiveType::Array(boxed()?),
        (TypeKind::Map, 2) => HiveType::Map(boxed()?, boxed()?),
        (TypeKind::Union, 1..) => HiveType::Union(children.collect()),
        (TypeKind::Struct, _) if count == stored.field_names.len() => {
            let names = stored.field_names.iter().map(|name| String::from_utf8_lossy(name));
            HiveType::Struct(names.zip(children).map(|(name, ty)| Field::new(name, ty)).collect())
        }
        (TypeKind::Decimal, 0) if is_unbounded_decimal(stored) => UNBOUNDED_DECIMAL,
        (TypeKind::Decimal, 0) => HiveType::decimal(stored.precision().into(), stored.scale().into())?,
        (TypeKind::Varchar | TypeKind::Char, 0) if stored.maximum_length() == 0 => HiveType::String,
        (TypeKind::Varchar, 0) => HiveType::Varchar(stored.maximum_length()),
        (TypeKind::Char, 0) => HiveType::Char(stored.maximum_length()),
        (kind, 0) => PRIMITIVES.into_iter().find(|(known, _)| *known == kind).ok_or_else(malformed)?.1,
        _ => return Err(malformed()),
    })
}

impl Tree {
    pub fn new(root: HiveType) -> Self {
        let mut tree = Self { nodes: Vec::new(), schema: Schema::default(), top: vec![0] };
        if let HiveType::Struct(fields) = &root {
            tree.add(String::new(), &root, true);
            (tree.schema, tree.top) = (fields.clone().into(), tree[0].children.clone());
        } else {
            tree.add("value".to_owned(), &root, true);
            tree.schema = vec![Field::new("value", root)].into();
        }
        tree
    }

    /// Reads a footer's types. `declared` may give the type of the decimal column at an index, if the file does not.
    pub fn from_types(types: &[Type], declared: impl Fn(usize, &str) -> Option<HiveType>) -> Result<Self> {
        let mut root = if types.is_empty() { HiveType::Struct(Vec::new()) } else { hive_type(types, &mut 0, 0)? };
        if let (HiveType::Struct(fields), Some(stored)) = (&mut root, types.first()) {
            for (index, (field, &id)) in fields.iter_mut().zip(&stored.subtypes).enumerate() {
                if is_unbounded_decimal(&types[id as usize])
                    && let Some(ty @ HiveType::Decimal { .. }) = declared(index, &field.name)
                {
                    field.ty = ty;
                }
            }
        }
        Ok(Self::new(root))
    }

    fn add(&mut self, name: String, ty: &HiveType, one_per_row: bool) -> usize {
        let id = self.nodes.len();
        let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
        self.nodes.push(Node { name, ty: ty.clone(), children: Vec::new(), ids: id..id, one_per_row });
        let inner = one_per_row && matches!(ty, HiveType::Struct(_));
        self.nodes[id].children =
            ty.children().into_iter().map(|(part, ty)| self.add(format!("{prefix}{part}"), ty, inner)).collect();
        self.nodes[id].ids.end = self.nodes.len();
        id
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn id_of(&self, column: &Column) -> usize {
        column.path[1..].iter().fold(self.top[column.path[0]], |id, &field| self[id].children[field])
    }

    /// The footer's types.
    pub fn to_types(&self) -> Result<Vec<Type>> {
        self.nodes.iter().map(|node| node.to_type().map_err(|error| error.in_column(&node.name))).collect()
    }
}

impl Node {
    fn to_type(&self) -> Result<Type> {
        let mut stored = Type { subtypes: self.children.iter().map(|&id| id as u32).collect(), ..Type::default() };
        let kind = match &self.ty {
            HiveType::Array(_) => TypeKind::List,
            HiveType::Map(..) => TypeKind::Map,
            HiveType::Union(_) => TypeKind::Union,
            HiveType::Timestamp(_) => TypeKind::Timestamp,
            HiveType::TimestampLocalTz(_) => TypeKind::TimestampInstant,
            HiveType::Struct(fields) => {
                stored.field_names = fields.iter().map(|field| field.name.clone().into_bytes()).collect();
                TypeKind::Struct
            }
            &HiveType::Decimal { precision, scale } => {
                (stored.precision, stored.scale) = (Some(precision.into()), Some(scale.into()));
                TypeKind::Decimal
            }
            HiveType::Varchar(length) | HiveType::Char(length) => {
                stored.maximum_length = Some(*length);
                if matches!(self.ty, HiveType::Char(_)) { TypeKind::Char } else { TypeKind::Varchar }
            }
            ty => PRIMITIVES.iter().find(|(_, known)| known == ty).map(|(kind, _)| *kind).ok_or_else(|| {
                Error::schema(
                    "ORC has no void type",
                    "give the column a type with --out-ddl, or leave it out with --columns",
                )
            })?,
        };
        Ok(Type { kind: Some(kind.into()), ..stored })
    }
}
