//! Brings a file's columns to a table's schema: found by name or position, converted, or filled with NULL.

mod cast;
mod text;
mod unify;

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray};
pub use cast::{can_cast, cast};
pub use text::{as_utf8, check_utf8, without_dictionaries};
pub use unify::{unify, unify_types};

use crate::{
    ColumnMatching, Error, Field, Gate, HiveType, ReadOptions, Result, Schema, WriteOptions, column, predicate::Column,
};

/// Decides the fate of values that do not fit their new type: bad values on the way in, losses on the way out.
pub trait Gates {
    /// The gate for one column.
    fn gate<'a>(&'a self, column: &'a str) -> Gate<'a>;
}

impl Gates for ReadOptions {
    fn gate<'a>(&'a self, column: &'a str) -> Gate<'a> {
        self.bad_values(column)
    }
}

impl Gates for WriteOptions {
    fn gate<'a>(&'a self, column: &'a str) -> Gate<'a> {
        self.losses(column)
    }
}

/// How one value of the source becomes one of the target.
#[derive(Debug)]
struct Step {
    name: String,
    from: HiveType,
    to: HiveType,
    /// For each child of a nested target, the source's child and its step; `None` if the source lacks it.
    children: Vec<Option<(usize, Step)>>,
    /// Whether the column passes through as it is.
    untouched: bool,
}

/// Converts batches from one schema to another, as Hive does when a table has changed since a file was written.
#[derive(Debug)]
pub struct Adapter {
    target: Schema,
    steps: Vec<Option<(usize, Step)>>,
    source_columns: Vec<usize>,
}

/// The parts of two schemas that have no counterpart, as dotted paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unmatched {
    /// In the target alone: they become NULL.
    pub added: Vec<String>,
    /// In the source alone: they are left out.
    pub dropped: Vec<String>,
}

fn pair_up(from: &[Field], to: &[Field], matching: ColumnMatching) -> Vec<Option<usize>> {
    let place = |(index, field): (usize, &Field)| match (matching, from.get(index)) {
        (ColumnMatching::ByPosition, found) => found.map(|_| index),
        (_, Some(found)) if found.name == field.name => Some(index),
        _ => Field::position(from, &field.name),
    };
    to.iter().enumerate().map(place).collect()
}

impl Unmatched {
    /// Compares two schemas.
    pub fn between(source: &Schema, target: &Schema, matching: ColumnMatching) -> Self {
        let mut unmatched = Self::default();
        unmatched.visit_fields(source, target, matching, "");
        unmatched
    }

    fn visit_fields(&mut self, from: &[Field], to: &[Field], matching: ColumnMatching, prefix: &str) {
        let mut used = vec![false; from.len()];
        for (field, place) in to.iter().zip(pair_up(from, to, matching)) {
            let name = format!("{prefix}{}", field.name);
            match place {
                Some(place) => {
                    used[place] = true;
                    self.visit(&from[place].ty, &field.ty, &name);
                }
                None => self.added.push(name),
            }
        }
        let unused = from.iter().zip(used).filter(|(_, used)| !used);
        self.dropped.extend(unused.map(|(field, _)| format!("{prefix}{}", field.name)));
    }

    fn visit(&mut self, from: &HiveType, to: &HiveType, name: &str) {
        if let (HiveType::Struct(from), HiveType::Struct(to)) = (from, to) {
            return self.visit_fields(from, to, ColumnMatching::ByName, &format!("{name}."));
        }
        for ((_, from), (part, to)) in from.children().into_iter().zip(to.children()) {
            self.visit(from, to, &format!("{name}.{part}"));
        }
    }
}

impl Step {
    /// `None` if the source holds nothing but NULL.
    fn new(name: String, from: &HiveType, to: &HiveType) -> Result<Option<Self>> {
        let (sources, targets) = (from.children(), to.children());
        let places: Vec<Option<usize>> = match (from, to) {
            (HiveType::Void, _) => return Ok(None),
            (HiveType::Struct(from), HiveType::Struct(to)) => pair_up(from, to, ColumnMatching::ByName),
            (HiveType::Array(_), HiveType::Array(_)) | (HiveType::Map(..), HiveType::Map(..)) => {
                (0..targets.len()).map(Some).collect()
            }
            (HiveType::Union(_), HiveType::Union(_)) if sources.len() <= targets.len() => {
                (0..targets.len()).map(|tag| (tag < sources.len()).then_some(tag)).collect()
            }
            _ if can_cast(from, to) => Vec::new(),
            _ => {
                let cause = format!("it holds {from}, which cannot be converted to {to}");
                return Err(Error::schema(cause, format!("declare the column as {from}")).in_column(name));
            }
        };
        let child = |((part, ty), place): (&(_, &HiveType), Option<usize>)| {
            let Some(place) = place else { return Ok(None) };
            Ok(Self::new(format!("{name}.{part}"), sources[place].1, ty)?.map(|step| (place, step)))
        };
        let children: Vec<_> = targets.iter().zip(places).map(child).collect::<Result<_>>()?;
        let untouched = from == to
            && !matches!(to, HiveType::Char(_) | HiveType::Varchar(_))
            && children.iter().flatten().all(|(_, step): &(_, Self)| step.untouched);
        Ok(Some(Self { name, from: from.clone(), to: to.clone(), children, untouched }))
    }

    fn apply(&self, array: &ArrayRef, gates: &dyn Gates) -> Result<ArrayRef> {
        if self.untouched {
            return Ok(array.clone());
        }
        if self.to.is_nested() {
            let adapt = |sources: &[ArrayRef], len: usize| {
                let child = |(step, (_, ty)): (&Option<(usize, Self)>, (_, &HiveType))| match step {
                    Some((place, step)) => step.apply(&sources[*place], gates),
                    None => column::nulls(ty, len),
                };
                self.children.iter().zip(self.to.children()).map(child).collect()
            };
            return with_children(array, &self.to, &mut gates.gate(&self.name), adapt);
        }
        cast(array, &self.from, &self.to, &mut gates.gate(&self.name))
    }

    /// Whether filters and statistics mean the same on both sides.
    fn keeps_values(&self) -> bool {
        let width = |ty: &HiveType| {
            [HiveType::TinyInt, HiveType::SmallInt, HiveType::Int, HiveType::BigInt].iter().position(|it| it == ty)
        };
        match (&self.from, &self.to) {
            (HiveType::Varchar(_) | HiveType::Binary, HiveType::String) | (HiveType::String, HiveType::Binary) => true,
            (
                HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_),
                HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_),
            ) => true,
            (from, to) if from.is_integer() && to.is_integer() => width(from) <= width(to),
            (from, to) => from == to || from.is_nested(),
        }
    }
}

/// A nested column of type `ty` with the children that `replace` makes from the old ones and their length.
fn with_children(
    array: &ArrayRef,
    ty: &HiveType,
    gate: &mut Gate<'_>,
    replace: impl FnOnce(&[ArrayRef], usize) -> Result<Vec<ArrayRef>>,
) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    match ty {
        HiveType::Struct(fields) => {
            column::structure(fields, replace(array.as_struct().columns(), array.len())?, nulls, array.len())
        }
        HiveType::Union(branches) => {
            let union = array.as_union();
            let null_tag = union.fields().len() as i8 - 1;
            let old: Vec<_> = (0..null_tag).map(|tag| union.child(tag).clone()).collect();
            let tags = union.type_ids().iter().map(|&tag| if tag == null_tag { branches.len() as i8 } else { tag });
            column::union(tags.collect(), replace(&old, array.len())?)
        }
        _ => {
            let (offsets, old) = column::entries(array);
            let mut children = replace(&old, old[0].len()).map_err(|error| error.in_list(&offsets))?;
            let last = children.remove(children.len() - 1);
            match children.pop() {
                Some(keys) => column::map_dropping_null_keys(offsets, keys, last, nulls, gate),
                None => column::list(offsets, last, nulls),
            }
        }
    }
}

impl Adapter {
    /// Prepares to make the `wanted` columns of `target`, in that order, from rows of `source`.
    pub fn new(source: &Schema, matching: ColumnMatching, target: &Schema, wanted: &[usize]) -> Result<Self> {
        let places = pair_up(source, target, matching);
        let step = |&index: &usize| {
            let (Some(place), field) = (places[index], &target[index]) else { return Ok(None) };
            Ok(Step::new(field.name.clone(), &source[place].ty, &field.ty)?.map(|step| (place, step)))
        };
        let steps: Vec<_> = wanted.iter().map(step).collect::<Result<_>>()?;
        let mut source_columns: Vec<usize> = steps.iter().flatten().map(|(place, _)| *place).collect();
        source_columns.sort_unstable();
        source_columns.dedup();
        Ok(Self { target: target.project(wanted), steps, source_columns })
    }

    /// The source's columns that [`Self::apply`] needs, ascending.
    pub fn source_columns(&self) -> &[usize] {
        &self.source_columns
    }

    /// The source's column whose values are those of a column of the result, if there is one.
    pub fn source_of(&self, column: &Column) -> Option<Column> {
        let (mut path, mut steps, mut last) = (Vec::new(), &self.steps, None);
        for &index in &column.path {
            let (place, step) = steps.get(index)?.as_ref()?;
            path.push(*place);
            (steps, last) = (&step.children, Some(step));
        }
        let step = last.filter(|step| step.keeps_values())?;
        Some(Column { path, name: column.name.clone(), ty: step.from.clone() })
    }

    /// Converts a batch of [`Self::source_columns`]. Strings are left for [`check_utf8`].
    pub fn apply(&self, batch: &RecordBatch, gates: &dyn Gates) -> Result<RecordBatch> {
        let column = |(step, field): (&Option<(usize, Step)>, &Field)| match step {
            Some((place, step)) => {
                step.apply(batch.column(self.source_columns.partition_point(|it| it < place)), gates)
            }
            None => column::nulls(&field.ty, batch.num_rows()),
        };
        let columns = self.steps.iter().zip(self.target.iter()).map(column).collect::<Result<_>>()?;
        column::batch(&self.target, columns, batch.num_rows())
    }
}

#[cfg(test)]
mod tests;
