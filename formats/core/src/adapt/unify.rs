//! Finds a schema that holds the rows of two, with nothing lost.

use crate::{Error, Field, HiveType, Result, Schema, TimeUnit};

/// The columns of both schemas, matched by name, each in a type that holds the values of both.
pub fn unify(left: &Schema, right: &Schema) -> Result<Schema> {
    if left == right { Ok(left.clone()) } else { Ok(unify_fields(left, right, "")?.into()) }
}

/// The type that holds the values of both, if there is one.
pub fn unify_types(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    unify_named(left, right, "").ok()
}

fn unify_fields(left: &[Field], right: &[Field], prefix: &str) -> Result<Vec<Field>> {
    let mut fields = left.to_vec();
    for field in right {
        match Field::position(left, &field.name) {
            Some(index) => {
                fields[index].ty = unify_named(&left[index].ty, &field.ty, &format!("{prefix}{}", field.name))?
            }
            None => fields.push(field.clone()),
        }
    }
    Ok(fields)
}

/// The digits before and after the point that a type of exact numbers needs.
fn digits(ty: &HiveType) -> Option<(u8, u8)> {
    match *ty {
        HiveType::TinyInt => Some((3, 0)),
        HiveType::SmallInt => Some((5, 0)),
        HiveType::Int => Some((10, 0)),
        HiveType::BigInt => Some((19, 0)),
        HiveType::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    }
}

fn finer(left: Option<TimeUnit>, right: Option<TimeUnit>) -> Option<TimeUnit> {
    left.zip(right).map(|(left, right)| left.max(right))
}

fn unify_named(left: &HiveType, right: &HiveType, name: &str) -> Result<HiveType> {
    use HiveType::*;
    let inner = |left, right| unify_named(left, right, name).map(Box::new);
    let unified = match (left, right) {
        _ if left == right => Some(left.clone()),
        (Void, other) | (other, Void) => Some(other.clone()),
        (Array(left), Array(right)) => Some(Array(inner(left, right)?)),
        (Map(left_key, left), Map(right_key, right)) => Some(Map(inner(left_key, right_key)?, inner(left, right)?)),
        (Struct(left), Struct(right)) => Some(Struct(unify_fields(left, right, &format!("{name}."))?)),
        (Timestamp(left), Timestamp(right)) => Some(Timestamp(finer(*left, *right))),
        (TimestampLocalTz(left), TimestampLocalTz(right)) => Some(TimestampLocalTz(finer(*left, *right))),
        (Varchar(left), Varchar(right)) => Some(Varchar(*left.max(right))),
        (Char(left), Char(right)) => Some(Char(*left.max(right))),
        (Float | Double | TinyInt | SmallInt | Int, Float | Double) | (Float | Double, TinyInt | SmallInt | Int) => {
            Some(Double)
        }
        _ if left.is_text() && right.is_text() => Some(String),
        _ if left.is_integer() && right.is_integer() => {
            Some(if digits(left) > digits(right) { left } else { right }.clone())
        }
        _ => digits(left).zip(digits(right)).and_then(|(left, right)| {
            let scale = left.1.max(right.1);
            HiveType::decimal((left.0.max(right.0) + scale).into(), scale.into()).ok()
        }),
    };
    let cause = || format!("it is {right} here and {left} in an earlier file, and no type holds both");
    unified.ok_or_else(|| Error::schema(cause(), "declare the type to read it as").in_column(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_widen_only_where_nothing_is_lost() {
        let cases = [
            ("a int, b char(2)", "B varchar(9), c date, a bigint", Some("struct<a:bigint,b:string,c:date>")),
            ("a array<struct<x:int>>", "a array<struct<y:int>>", Some("struct<a:array<struct<x:int,y:int>>>")),
            ("a int", "a decimal(5,2)", Some("struct<a:decimal(12,2)>")),
            ("a decimal(38,0)", "a decimal(5,2)", None),
            ("a bigint", "a double", None),
            ("a string", "a int", None),
        ];
        for (left, right, expected) in cases {
            let unified = unify(&left.parse().unwrap(), &right.parse().unwrap()).ok().map(|it| it.to_string());
            assert_eq!(unified.as_deref(), expected, "{left} with {right}");
        }
    }
}
