//! Takes nested columns apart into their leaves' levels and values.

use std::{slice::IterMut, sync::Arc};

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Int8Array, cast::AsArray, types::*};
use arrow_buffer::NullBuffer;
use hformat_core::{HiveType, Result, WriteOptions, column, plain::Clock};

use crate::{
    JULIAN_EPOCH,
    schema::{Level, Node},
};

/// One leaf's part of a page. Its values go in whichever list suits its type, without the NULLs.
#[derive(Default)]
pub struct Shreds {
    pub levels: Levels,
    /// Integers of up to 64 bits, booleans, and the bits of floats.
    pub narrow: Vec<i64>,
    /// Decimals of over 18 digits, and INT96.
    pub wide: Vec<i128>,
    pub strings: Vec<ArrayRef>,
}

/// One entry for each value, NULL or empty list so far.
#[derive(Clone, Default)]
pub struct Levels {
    /// Empty above the first list.
    pub repetition: Vec<u16>,
    pub definition: Vec<u16>,
}

/// How each kind of column stores dates and times.
#[derive(Default)]
pub struct Clocks {
    pub usual: Clock,
    pub int96_wall: Clock,
    pub int96_instant: Clock,
}

pub struct Shredder<'a> {
    pub options: &'a WriteOptions,
    pub clocks: &'a Clocks,
    /// The leaves that are still to be visited.
    pub leaves: IterMut<'a, Shreds>,
}

impl Levels {
    /// Goes into an optional field. Below a NULL struct everything is NULL, so adding is enough.
    fn define(&mut self, present: Option<&NullBuffer>, slot: Level) {
        match present {
            None if slot.repetition == 0 => self.definition.iter_mut().for_each(|level| *level += 1),
            Some(present) if slot.repetition == 0 => present.valid_indices().for_each(|at| self.definition[at] += 1),
            None => self.definition.iter_mut().for_each(|level| *level += u16::from(*level >= slot.definition)),
            Some(present) => {
                let slots = self.definition.iter_mut().filter(|level| **level >= slot.definition);
                slots.zip(present).for_each(|(level, present)| *level += u16::from(present));
            }
        }
    }

    /// Goes into a repeated field, whose slots have these offsets.
    fn repeat(&self, offsets: &[i32], slot: Level, element: Level) -> Self {
        let most = self.definition.len() + offsets[offsets.len() - 1] as usize;
        let mut inner = Self { repetition: vec![element.repetition; most], definition: vec![element.definition; most] };
        let (mut lengths, mut len) = (offsets.windows(2).map(|pair| (pair[1] - pair[0]) as usize), 0);
        for (at, &defined) in self.definition.iter().enumerate() {
            let elements = if defined >= slot.definition { lengths.next().unwrap_or(0) } else { 0 };
            inner.repetition[len] = self.repetition.get(at).copied().unwrap_or(0);
            inner.definition[len] = if elements == 0 { defined } else { element.definition };
            len += elements.max(1);
        }
        inner.repetition.truncate(len);
        inner.definition.truncate(len);
        inner
    }

    fn append(&mut self, more: Self) {
        if self.definition.is_empty() {
            *self = more;
        } else {
            self.repetition.extend_from_slice(&more.repetition);
            self.definition.extend_from_slice(&more.definition);
        }
    }
}

#[inline]
fn push_present<F: Copy, T>(out: &mut Vec<T>, slots: &[F], array: &dyn Array, convert: impl Fn(F) -> T) {
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => out.extend(nulls.valid_indices().map(|at| convert(slots[at]))),
        None => out.extend(slots.iter().map(|&slot| convert(slot))),
    }
}

fn push_integers<A: ArrowPrimitiveType, T: From<A::Native>>(out: &mut Vec<T>, array: &dyn Array) {
    push_present(out, array.as_primitive::<A>().values(), array, T::from);
}

impl Shredder<'_> {
    /// Adds a top-level column's rows to its leaves.
    pub fn column(&mut self, node: &Node, array: &ArrayRef) -> Result<()> {
        self.visit(node, array, Levels { repetition: Vec::new(), definition: vec![0; array.len()] }, 0)
    }

    /// `defined` is the greatest definition level so far.
    fn visit(&mut self, node: &Node, array: &ArrayRef, mut levels: Levels, defined: u16) -> Result<()> {
        if node.defined > defined {
            levels.define(column::presence(array).as_ref(), node.slot);
        }
        let mut visit_children = |arrays: &[ArrayRef], levels: Levels, defined| {
            node.children
                .iter()
                .zip(arrays)
                .try_for_each(|(child, array)| self.visit(child, array, levels.clone(), defined))
        };
        match (&node.ty, array.as_union_opt()) {
            (HiveType::Struct(_), None) => visit_children(array.as_struct().columns(), levels, node.defined),
            (HiveType::Struct(members), Some(union)) => {
                let mut arrays: Vec<ArrayRef> =
                    vec![Arc::new(Int8Array::new(union.type_ids().clone(), column::presence(array)))];
                arrays.extend((0..members.len() - 1).map(|tag| union.child(tag as i8).clone()));
                visit_children(&arrays, levels, node.defined)
            }
            (HiveType::Array(_) | HiveType::Map(..), _) => {
                let ((offsets, arrays), element) = (column::entries(array), node.children[0].slot);
                visit_children(&arrays, levels.repeat(&offsets, node.slot, element), element.definition)
                    .map_err(|error| error.in_list(&offsets))
            }
            (ty, _) => self.leaf(&node.path, ty, array, levels),
        }
    }

    fn leaf(&mut self, path: &str, ty: &HiveType, array: &ArrayRef, levels: Levels) -> Result<()> {
        let Some(Shreds { levels: all, narrow, wide, strings }) = self.leaves.next() else {
            unreachable!("there are shreds for each leaf of the schema")
        };
        all.append(levels);
        let gate = &mut self.options.losses(path);
        match *ty {
            HiveType::Void => (),
            HiveType::Boolean => narrow.extend(array.as_boolean().iter().flatten().map(i64::from)),
            HiveType::TinyInt => push_integers::<Int8Type, _>(narrow, array),
            HiveType::SmallInt => push_integers::<Int16Type, _>(narrow, array),
            HiveType::Int => push_integers::<Int32Type, _>(narrow, array),
            HiveType::BigInt => push_integers::<Int64Type, _>(narrow, array),
            HiveType::Float => {
                push_present(narrow, array.as_primitive::<Float32Type>().values(), array, |it| it.to_bits().into())
            }
            HiveType::Double => {
                push_present(narrow, array.as_primitive::<Float64Type>().values(), array, |it| it.to_bits() as i64)
            }
            HiveType::Decimal { precision: ..=column::MAX_DECIMAL64_PRECISION, .. } => {
                push_integers::<Decimal64Type, _>(narrow, array)
            }
            HiveType::Decimal { .. } => push_integers::<Decimal128Type, _>(wide, array),
            HiveType::Date => push_present(narrow, &self.clocks.usual.store_dates(array, gate)?, array, i64::from),
            HiveType::Timestamp(unit) | HiveType::TimestampLocalTz(unit) => match unit {
                Some(unit) => push_present(narrow, &self.clocks.usual.store_counts(array, unit, gate)?, array, |it| it),
                None => {
                    let clock = if matches!(ty, HiveType::Timestamp(_)) {
                        &self.clocks.int96_wall
                    } else {
                        &self.clocks.int96_instant
                    };
                    let stored = clock.store_timestamps(array, gate, |value, _, _| {
                        Ok(i128::from(i64::from(value.day) + JULIAN_EPOCH) << 64 | i128::from(value.nanos))
                    });
                    push_present(wide, &stored?, array, |it| it);
                }
            },
            _ => strings.push(array.clone()),
        }
        Ok(())
    }
}
