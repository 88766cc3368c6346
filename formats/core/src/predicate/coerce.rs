//! Gives literals their column's type, without rounding a match in or out.

use std::ops::Bound::{Excluded, Included, Unbounded};

use super::{Column, Operator, Pattern, Predicate, Test, Value};
use crate::{
    Error, HiveType, Result,
    column::trim_padding,
    literal::{parse_date, parse_float, parse_integer, parse_timestamp, quoted},
    time::Timestamp,
};

/// A constant as it was typed, before it takes a column's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    /// `NULL`.
    Null,
    /// `TRUE` or `FALSE`.
    Boolean(bool),
    /// Digits, perhaps with a sign, a point and an exponent.
    Number(String),
    /// A quoted string. It also serves for dates, timestamps and numbers.
    Text(String),
    /// `X'00ff'`.
    Binary(Vec<u8>),
}

/// The greatest value of a type that is not above a literal.
struct Floor {
    value: Value<'static>,
    exact: bool,
}

/// The floor of a decimal number × 10^`scale`. It saturates beyond every value that a column can hold.
fn floor_of_number(text: &str, scale: u8) -> Option<Floor> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole.as_bytes(), fraction.as_bytes()].concat();
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let point = parse_integer(exponent.as_bytes())?.saturating_add(whole.len() as i64 + i64::from(scale));
    let point = point.clamp(0, digits.len() as i64 + 40) as usize;
    let kept = digits.iter().chain(std::iter::repeat(&b'0')).take(point);
    let magnitude = kept.fold(0_i128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    let exact = digits.iter().skip(point).all(|&digit| digit == b'0');
    let value = if mantissa.starts_with('-') { -magnitude - i128::from(!exact) } else { magnitude };
    Some(Floor { value: Value::Integer(value), exact })
}

/// A date, with or without minutes or seconds after a space or `T`.
fn moment(text: &str) -> Option<Timestamp> {
    let text = text.trim().trim_end_matches('Z').replacen('T', " ", 1);
    let day = || parse_date(text.as_bytes()).map(|day| Timestamp { day, nanos: 0 });
    parse_timestamp(text.as_bytes()).or_else(|| parse_timestamp(format!("{text}:00").as_bytes())).or_else(day)
}

impl Literal {
    fn floor(&self, ty: &HiveType) -> Option<Floor> {
        let exactly = |value| Some(Floor { value, exact: true });
        let bytes = |bytes: &[u8]| exactly(Value::Bytes(bytes.to_vec().into()));
        match (ty, self) {
            (HiveType::Void, _) => exactly(Value::Integer(0)),
            (HiveType::Boolean, &Self::Boolean(value)) => exactly(Value::Integer(value.into())),
            (HiveType::Boolean, Self::Text(text)) => Self::Boolean(text.to_lowercase().parse().ok()?).floor(ty),
            (HiveType::Float, Self::Number(text) | Self::Text(text)) => {
                let (narrow, wide): (f32, f64) = (parse_float(text.as_bytes())?, parse_float(text.as_bytes())?);
                // A number beyond a float's range must not come to equal infinity or zero.
                exactly(Value::Float(if narrow.is_infinite() || narrow == 0.0 { wide } else { narrow.into() }))
            }
            (HiveType::Double, Self::Number(text) | Self::Text(text)) => {
                exactly(Value::Float(parse_float(text.as_bytes())?))
            }
            (&HiveType::Decimal { scale, .. }, Self::Number(text) | Self::Text(text)) => floor_of_number(text, scale),
            (_, Self::Number(text) | Self::Text(text)) if ty.is_integer() => floor_of_number(text, 0),
            (HiveType::Char(_), Self::Text(text)) => bytes(trim_padding(text.as_bytes())),
            (HiveType::String | HiveType::Varchar(_) | HiveType::Binary, Self::Text(text)) => bytes(text.as_bytes()),
            (HiveType::String | HiveType::Varchar(_) | HiveType::Binary, Self::Binary(value)) => bytes(value),
            (HiveType::Date, Self::Text(text)) => {
                moment(text).map(|moment| Floor { value: Value::Integer(moment.day.into()), exact: moment.nanos == 0 })
            }
            (HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_), Self::Text(text)) => exactly(moment(text)?.into()),
            _ => None,
        }
    }

    /// Its floor in the column's type, or `None` for NULL.
    fn typed(&self, column: &Column) -> Result<Option<Floor>> {
        let shown = match self {
            Self::Null => return Ok(None),
            Self::Boolean(value) => value.to_string(),
            Self::Number(text) => text.clone(),
            Self::Text(text) => quoted(text.as_bytes()),
            Self::Binary(bytes) => quoted(bytes),
        };
        let remedy = match &column.ty {
            HiveType::Boolean => "write TRUE or FALSE".to_owned(),
            HiveType::Date => "write a date that exists, in quotes, like '2024-01-31'".to_owned(),
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => "write it like '2024-01-31 23:59:59'".to_owned(),
            ty if ty.is_text() || *ty == HiveType::Binary => format!("put it in quotes: '{shown}'"),
            ty if ty.is_nested() => "test it with IS NULL, or compare a struct's field, as in s.x = 1".to_owned(),
            _ => "write a number, like 12 or -0.5".to_owned(),
        };
        let wrong = || Error::usage(format!("`{column}` is {} and cannot be compared with {shown}", column.ty), remedy);
        self.floor(&column.ty).map(Some).ok_or_else(wrong)
    }
}

impl Predicate {
    /// `column operator literal`.
    pub fn compare(column: Column, operator: Operator, literal: &Literal) -> Result<Self> {
        let Some(Floor { value, exact }) = literal.typed(&column)? else { return Ok(Self::Constant(None)) };
        let test = match operator {
            Operator::NotEq => return Ok(!Self::compare(column, Operator::Eq, literal)?),
            Operator::Eq => Test::In(exact.then_some(value).into_iter().collect()),
            Operator::Lt if exact => Test::Range(Unbounded, Excluded(value)),
            Operator::Lt | Operator::LtEq => Test::Range(Unbounded, Included(value)),
            Operator::GtEq if exact => Test::Range(Included(value), Unbounded),
            Operator::Gt | Operator::GtEq => Test::Range(Excluded(value), Unbounded),
        };
        Ok(Self::test(column, test))
    }

    /// `column IN (literals)`.
    pub fn one_of(column: Column, literals: &[Literal]) -> Result<Self> {
        let floors: Vec<_> = literals.iter().map(|literal| literal.typed(&column)).collect::<Result<_>>()?;
        let mut values: Vec<_> = floors.into_iter().flatten().filter(|it| it.exact).map(|it| it.value).collect();
        values.sort();
        values.dedup();
        let test = Self::test(column, Test::In(values));
        Ok(if literals.contains(&Literal::Null) { Self::Or(vec![test, Self::Constant(None)]) } else { test })
    }

    /// `column LIKE pattern`.
    pub fn like(column: Column, pattern: &str) -> Result<Self> {
        if !column.ty.is_text() {
            return Err(Error::usage(
                format!("`{column}` is {}, and LIKE tests text", column.ty),
                "use =, <, > or BETWEEN",
            ));
        }
        Ok(Self::test(column, Test::Like(Pattern::new(pattern))))
    }

    /// `left operator right`.
    pub fn compare_columns(left: Column, operator: Operator, right: Column) -> Result<Self> {
        let family = |ty: &HiveType| match ty {
            HiveType::Boolean => Some(0),
            HiveType::Date | HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => Some(1),
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => Some(2),
            _ => (!ty.is_nested()).then_some(3),
        };
        if family(&left.ty).is_none() || family(&left.ty) != family(&right.ty) {
            let cause = format!("`{left}` is {} and cannot be compared with `{right}`, which is {}", left.ty, right.ty);
            return Err(Error::usage(cause, "compare two numbers, two strings, or two dates or timestamps"));
        }
        Ok(Self::Compare(left, operator, right))
    }
}
