//! Hive's types for expressions and literals, and its implicit casts.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    common::{DFSchema, ScalarValue, plan_datafusion_err},
    error::Result,
    logical_expr::{Expr, ExprSchemable, lit},
};
use hformat::core::{Field as HiveField, HiveType, WriteOptions, plain::hive_schema};

use super::cast::Cast;

const NUMBERS: [HiveType; 6] =
    [HiveType::TinyInt, HiveType::SmallInt, HiveType::Int, HiveType::BigInt, HiveType::Float, HiveType::Double];

/// The Hive type of an Arrow type's values. An interval has none.
pub(super) fn hive_type(ty: &DataType) -> Option<HiveType> {
    if matches!(ty, DataType::Duration(_)) {
        return None;
    }
    Some(match hive_schema(&Schema::new([Arc::new(Field::new("", ty.clone(), true))])).ok()?[0].ty.clone() {
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => HiveType::Timestamp(None),
        other => other,
    })
}

pub(super) fn is_number(ty: &HiveType) -> bool {
    NUMBERS.contains(ty) || matches!(ty, HiveType::Decimal { .. })
}

/// [`HiveType::digits`], wide enough to calculate with.
pub(super) fn digits(ty: &HiveType) -> Option<(i64, i64)> {
    ty.digits().map(|(precision, scale)| (precision.into(), scale.into()))
}

/// The type that both can be cast to. Text gives way to other types in a comparison, and they to it elsewhere.
fn common(left: &HiveType, right: &HiveType, comparing: bool) -> Option<HiveType> {
    use HiveType::{Array, Date, Decimal, Double, Map, String, Struct, Timestamp, Void};
    // Arrow casts what is nested, and agrees with Hive only on numbers.
    let inner = |left: &HiveType, right: &HiveType| {
        let is_plain =
            |ty: &HiveType| is_number(ty) || ty.is_nested() || [left, right].iter().all(|it| *it == ty || **it == Void);
        common(left, right, false).filter(is_plain).map(Box::new)
    };
    let rank = |ty| NUMBERS.iter().position(|it| it == ty);
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Void, other) | (other, Void) => other.clone(),
        (String, other @ (Date | Timestamp(_))) | (other @ (Date | Timestamp(_)), String) => {
            if comparing {
                other.clone()
            } else {
                String
            }
        }
        (String, other) | (other, String) if is_number(other) => {
            if comparing {
                Double
            } else {
                String
            }
        }
        (Array(left), Array(right)) => Array(inner(left, right)?),
        (Map(k1, v1), Map(k2, v2)) => Map(inner(k1, k2)?, inner(v1, v2)?),
        (Struct(left), Struct(right)) if left.iter().map(|it| &it.name).eq(right.iter().map(|it| &it.name)) => {
            let field = |(left, right): (&HiveField, &HiveField)| {
                Some(HiveField::new(&left.name, *inner(&left.ty, &right.ty)?))
            };
            Struct(left.iter().zip(right).map(field).collect::<Option<_>>()?)
        }
        (Date, Timestamp(_)) | (Timestamp(_), Date) => Timestamp(None),
        (Decimal { .. }, _) | (_, Decimal { .. }) => match digits(left).zip(digits(right)) {
            Some(((p1, s1), (p2, s2))) => {
                let whole = (p1 - s1).max(p2 - s2);
                HiveType::decimal((whole + s1.max(s2)).min(38), s1.max(s2).min(38 - whole)).ok()?
            }
            None => NUMBERS[rank(left).max(rank(right)).filter(|_| is_number(left) && is_number(right))?].clone(),
        },
        _ => NUMBERS[rank(left)?.max(rank(right)?)].clone(),
    })
}

/// A number as a query writes it: an int unless it is too large, and a decimal if it has a point but no exponent.
pub(super) fn number_literal(text: &str) -> Result<Expr> {
    let decimal = |text: &str| {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let precision = (whole.trim_start_matches(['-', '0']).len() + fraction.len()).max(1);
        let unscaled = format!("{whole}{fraction}").parse().ok().filter(|_| precision <= 38)?;
        Some(lit(ScalarValue::Decimal128(Some(unscaled), precision as u8, fraction.len() as i8)))
    };
    let digits = text.trim_end_matches(char::is_alphabetic);
    let literal = match &text[digits.len()..] {
        "y" => digits.parse::<i8>().ok().map(lit),
        "s" => digits.parse::<i16>().ok().map(lit),
        "l" => digits.parse::<i64>().ok().map(lit),
        "d" => digits.parse::<f64>().ok().map(lit),
        "bd" => decimal(digits),
        _ => (text.parse::<i32>().map(lit).or(text.parse::<i64>().map(lit)).ok())
            .or_else(|| decimal(text))
            .or_else(|| text.parse::<f64>().ok().map(lit)),
    };
    literal.ok_or_else(|| plan_datafusion_err!("the number {text} does not fit its type"))
}

/// The columns that an expression can name, and how its casts treat timestamps.
pub(super) struct Scope<'a> {
    pub schema: &'a DFSchema,
    pub options: &'a WriteOptions,
}

impl Scope<'_> {
    pub(super) fn type_of(&self, expr: &Expr) -> Result<HiveType> {
        hive_type(&expr.get_type(self.schema)?)
            .ok_or_else(|| plan_datafusion_err!("an interval can only be added to a date or a timestamp"))
    }

    /// Hive's `CAST`, even to the same type.
    pub(super) fn explicit_cast(&self, expr: Expr, to: &HiveType) -> Result<Expr> {
        Ok(Cast::new(self.type_of(&expr)?, to.clone(), self.options, None)?.call(expr))
    }

    pub(super) fn cast(&self, expr: Expr, to: &HiveType) -> Result<Expr> {
        if self.type_of(&expr)? == *to { Ok(expr) } else { self.explicit_cast(expr, to) }
    }

    /// An operand of arithmetic, where text and NULL count as doubles.
    pub(super) fn number(&self, expr: Expr) -> Result<Expr> {
        match self.type_of(&expr)? {
            HiveType::String | HiveType::Void => self.cast(expr, &HiveType::Double),
            ty if is_number(&ty) => Ok(expr),
            ty => Err(plan_datafusion_err!("a number is needed, and `{}` is {ty}", expr.human_display())),
        }
    }

    pub(super) fn common(types: &[HiveType], comparing: bool) -> Result<HiveType> {
        types.iter().try_fold(HiveType::Void, |sum, ty| {
            common(&sum, ty, comparing)
                .ok_or_else(|| plan_datafusion_err!("{sum} and {ty} have no type in common without a CAST"))
        })
    }

    /// The expressions in one type.
    pub(super) fn unified(&self, mut exprs: Vec<Expr>, comparing: bool) -> Result<Vec<Expr>> {
        // `id = '7'` can skip stripes as an integer, and not as a double.
        if comparing && exprs.first().map(|it| self.type_of(it)).transpose()?.is_some_and(|ty| ty.is_integer()) {
            for expr in &mut exprs {
                let text = expr.as_literal().and_then(|it| it.try_as_str()?).filter(|it| it.parse::<i64>().is_ok());
                *expr = text.map_or_else(|| Ok(expr.clone()), number_literal)?;
            }
        }
        let types = exprs.iter().map(|expr| self.type_of(expr)).collect::<Result<Vec<_>>>()?;
        let to = Self::common(&types, comparing)?;
        exprs
            .into_iter()
            .zip(types)
            .map(|(expr, ty)| if ty == to { Ok(expr) } else { self.explicit_cast(expr, &to) })
            .collect()
    }
}
