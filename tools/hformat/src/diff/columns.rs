//! Pairs the columns of two inputs, and finds the type to compare each pair in.

use hformat_core::{
    ColumnMatching, Field, HiveType, Schema,
    adapt::{Unmatched, can_cast, unify_types},
};

/// The columns to compare, or how the two sets of columns differ.
pub(super) fn shared_schema(left: &Schema, right: &Schema) -> Result<(Schema, ColumnMatching), Vec<String>> {
    let made_up = left.has_made_up_names() || right.has_made_up_names();
    let matching = if made_up { ColumnMatching::ByPosition } else { ColumnMatching::ByName };
    let Unmatched { added, dropped } = Unmatched::between(right, left, matching);
    let only = |names: Vec<String>, side| {
        names.into_iter().map(move |name| format!("only the {side} has the column `{name}`"))
    };
    let mut problems: Vec<String> = only(added, "left").chain(only(dropped, "right")).collect();
    if !problems.is_empty() {
        return Err(problems);
    }
    let mut fields = Vec::new();
    for (index, field) in left.iter().enumerate() {
        let other = &right[Field::position(right, &field.name).filter(|_| !made_up).unwrap_or(index)];
        match shared_type(&field.ty, &other.ty) {
            Some(ty) => fields.push(Field::new(&field.name, ty)),
            None => {
                problems.push(format!("`{}` is {} on the left and {} on the right", field.name, field.ty, other.ty))
            }
        }
    }
    if problems.is_empty() { Ok((fields.into(), matching)) } else { Err(problems) }
}

/// A type in which equal values of the two meet. A value that it cannot hold has no equal on the other side.
fn shared_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    use HiveType::*;
    let inner = |left, right| shared_type(left, right).map(Box::new);
    Some(match (left, right) {
        (Array(left), Array(right)) => Array(inner(left, right)?),
        (Map(left_key, left), Map(right_key, right)) => Map(inner(left_key, right_key)?, inner(left, right)?),
        (Union(left), Union(right)) if left.len() == right.len() => {
            Union(left.iter().zip(right).map(|(left, right)| shared_type(left, right)).collect::<Option<_>>()?)
        }
        (Struct(left), Struct(right)) => {
            let field = |field: &Field| {
                Some(Field::new(&field.name, shared_type(&field.ty, &right[Field::position(right, &field.name)?].ty)?))
            };
            Struct(left.iter().map(field).collect::<Option<_>>()?)
        }
        // A float may have been widened by its bits or by its digits, and either comes back.
        (Float, Double | Decimal { .. }) | (Double | Decimal { .. }, Float) => Float,
        _ => match unify_types(left, right) {
            Some(ty) => ty,
            None if !can_cast(left, right) => return None,
            None if *left == Binary || *right == Binary => Binary,
            None if left.is_text() || right.is_text() => String,
            None if can_cast(left, &Date) => Timestamp(None),
            None if matches!((left, right), (Float | Double, _) | (_, Float | Double)) => Double,
            None => left.clone(),
        },
    })
}
