//! Primitive values from text, in each spelling that has only one meaning.

use base64::Engine;
use hformat_core::{
    HiveType,
    column::{ColumnBuilder as Column, Values},
    literal::{self, JavaFloat, Rescaled, parse_decimal, parse_float, parse_integer},
    serde::{Cell, NULL_CELL},
    time::{NANOS_PER_SECOND, Timestamp, days_from_civil, days_in_month},
};
use hformat_fast_text::parse;

use crate::plan::Node;

/// What became of a bad value. See [`hformat_core::Finding::fate`].
pub type Fate = &'static str;

pub(crate) const BECAME_NULL: Fate = "did not fit their type and became NULL";

/// Takes between `least` and `most` digits from the front of `text`.
fn digits(text: &mut &[u8], least: usize, most: usize) -> Option<u32> {
    let len = text.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let digits = text.split_off(..len).filter(|_| len >= least)?;
    Some(digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
}

fn eat(text: &mut &[u8], any_of: &[u8]) -> Option<u8> {
    text.first().filter(|byte| any_of.contains(byte))?;
    text.split_off_first().copied()
}

/// A date with its year first, then perhaps a time, then perhaps seconds east of UTC.
pub fn parse_moment(mut text: &[u8]) -> Option<(Timestamp, Option<i32>)> {
    if let Some(exact) = literal::parse_timestamp(text) {
        return Some((exact, None));
    }
    let text = &mut text;
    let sign = eat(text, b"+-");
    let year = digits(text, 4, if sign.is_some() { 6 } else { 4 })? as i32 * if sign == Some(b'-') { -1 } else { 1 };
    let separator = eat(text, b"-/")?;
    let (month, _, day) = (digits(text, 1, 2)?, eat(text, &[separator])?, digits(text, 1, 2)?);
    if !(1..=12).contains(&month) || !(1..=days_in_month(year, month)).contains(&day) {
        return None;
    }
    let mut moment = Timestamp { day: days_from_civil(year, month, day), nanos: 0 };
    if eat(text, b" T").is_none() {
        return text.is_empty().then_some((moment, None));
    }
    let (hour, _, minute) = (digits(text, 1, 2)?, eat(text, b":")?, digits(text, 2, 2)?);
    let second = if eat(text, b":").is_some() { digits(text, 2, 2)? } else { 0 };
    moment.nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND;
    if eat(text, b".").is_some() {
        let before = text.len();
        moment.nanos += i64::from(digits(text, 1, 9)?) * 10_i64.pow((9 + text.len() - before) as u32);
    }
    eat(text, b" ");
    let offset = match eat(text, b"+-") {
        Some(sign) => {
            let (hours, _, minutes) = (digits(text, 2, 2)?, eat(text, b":"), digits(text, 0, 2)?);
            Some((hours * 3600 + minutes * 60) as i32 * if sign == b'-' { -1 } else { 1 })
        }
        None => matches!(*text, b"Z" | b"UTC").then(|| *text = b"").map(|()| 0),
    };
    (text.is_empty() && hour < 24 && minute < 60 && second < 60).then_some((moment, offset))
}

fn boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    is_any(["true", "t", "yes", "y", "1"])
        .then_some(true)
        .or_else(|| is_any(["false", "f", "no", "n", "0"]).then_some(false))
}

/// `12`, and also `12.0` and `1.2e1`.
#[inline]
fn integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    let whole = || if let Rescaled::Exact(value) = parse_decimal(text, 19, 0)? { value.try_into().ok() } else { None };
    parse_integer(text).or_else(whole)?.try_into().ok()
}

/// Digits that overflow to infinity are no number of this type.
fn float<F: JavaFloat>(text: &[u8]) -> Option<F> {
    parse_float::<F>(text).filter(|&value| value.into().is_finite() || !text.iter().any(u8::is_ascii_digit))
}

fn date(text: &[u8]) -> Option<i32> {
    literal::parse_date(text).or_else(|| {
        parse_moment(text).filter(|(it, offset)| it.nanos == 0 && offset.unwrap_or(0) == 0).map(|(it, _)| it.day)
    })
}

#[inline(always)]
fn push_while<T: Default>(
    out: &mut Values<T>,
    cells: impl Iterator<Item = Cell>,
    parse: impl Fn(&Cell) -> Option<T>,
) -> bool {
    for cell in cells {
        match parse(&cell) {
            Some(value) => out.push(value),
            None if cell == NULL_CELL => out.push_null(),
            None => return false,
        }
    }
    true
}

/// Pushes cells of `data` for as long as they are NULL or have the usual spelling of a common type. It is true if
/// that was all of them.
#[inline(always)]
pub(crate) fn push_usual(column: &mut Column, node: &Node, data: &[u8], cells: impl Iterator<Item = Cell>) -> bool {
    match (column, &node.decimal) {
        (Column::Int(out), _) => push_while(
            out,
            cells,
            #[inline(always)]
            |cell| parse::integer(data, cell)?.try_into().ok(),
        ),
        (Column::BigInt(out), _) => push_while(
            out,
            cells,
            #[inline(always)]
            |cell| parse::integer(data, cell),
        ),
        (Column::Decimal64(out), Some(decimal)) => push_while(
            out,
            cells,
            #[inline(always)]
            |cell| decimal.parse(data, cell),
        ),
        (Column::Double(out), _) => push_while(
            out,
            cells,
            #[inline(always)]
            |cell| parse::double(data, cell),
        ),
        (Column::Date(out), _) => push_while(
            out,
            cells,
            #[inline(always)]
            |cell| parse::date(data, cell),
        ),
        (Column::Bytes(out), _) if !matches!(node.ty, HiveType::Binary) => {
            out.extend(cells.map(|cell| (data, cell)));
            true
        }
        _ => false,
    }
}

/// Like [`push`] for a cell of `data`.
#[inline(always)]
pub(crate) fn push_cell(column: &mut Column, node: &Node, data: &[u8], cell: &Cell) -> Result<(), Fate> {
    if push_usual(column, node, data, std::iter::once(cell.clone())) {
        return Ok(());
    }
    push(column, &node.ty, &data[cell.start as usize..cell.end as usize])
}

/// Pushes the value that `text` spells to a column of the primitive type `ty`. Binary is base64.
///
/// A bad value is pushed as what its fate says.
pub fn push(column: &mut Column, ty: &HiveType, text: &[u8]) -> Result<(), Fate> {
    let trimmed = text.trim_ascii();
    let pushed = match (&mut *column, ty) {
        (Column::Bytes(out), HiveType::Binary) => {
            base64::prelude::BASE64_STANDARD.decode(trimmed).ok().map(|it| out.push(&it))
        }
        (Column::Bytes(out), _) => {
            out.push(text);
            return Ok(());
        }
        (Column::Boolean(out), _) => boolean(trimmed).map(|it| out.push(it)),
        (Column::TinyInt(out), _) => integer(trimmed).map(|it| out.push(it)),
        (Column::SmallInt(out), _) => integer(trimmed).map(|it| out.push(it)),
        (Column::Int(out), _) => integer(trimmed).map(|it| out.push(it)),
        (Column::BigInt(out), _) => integer(trimmed).map(|it| out.push(it)),
        (Column::Float(out), _) => float(trimmed).map(|it| out.push(it)),
        (Column::Double(out), _) => float(trimmed).map(|it| out.push(it)),
        (Column::Date(out), _) => date(trimmed).map(|it| out.push(it)),
        // A wall clock has no room for an offset.
        (Column::Timestamp(out), _) => parse_moment(trimmed)
            .filter(|(_, offset)| offset.unwrap_or(0) == 0 || matches!(ty, HiveType::TimestampLocalTz(_)))
            .map(|(moment, offset)| out.push(offset.map_or(moment, |offset| moment.shifted(-offset)).into())),
        (column, &HiveType::Decimal { precision, scale }) => {
            let parsed = parse_decimal(trimmed, precision, scale);
            match (column, parsed) {
                (Column::Decimal64(out), Some(Rescaled::Exact(it) | Rescaled::Rounded(it))) => out.push(it as i64),
                (Column::Decimal128(out), Some(Rescaled::Exact(it) | Rescaled::Rounded(it))) => out.push(it),
                (column, _) => column.push_null(),
            }
            return match parsed {
                Some(Rescaled::Exact(_)) => Ok(()),
                Some(Rescaled::Rounded(_)) => Err("had too many decimals and were rounded"),
                _ => Err(BECAME_NULL),
            };
        }
        _ => None,
    };
    pushed.ok_or_else(|| {
        column.push_null();
        BECAME_NULL
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_with_one_meaning_are_moments() {
        let at = |text: &str| literal::parse_timestamp(text.as_bytes()).unwrap();
        for (text, expected, offset) in [
            ("2024/3/5", "2024-03-05 00:00:00", None),
            ("2024-03-05T1:02", "2024-03-05 01:02:00", None),
            ("2024-03-05T01:02:03.50Z", "2024-03-05 01:02:03.5", Some(0)),
            ("2024-03-05 01:02:03 -05:30", "2024-03-05 01:02:03", Some(-19_800)),
        ] {
            assert_eq!(parse_moment(text.as_bytes()), Some((at(expected), offset)), "{text}");
        }
        for text in ["05/03/2024", "2024-02-30", "2024-03-05 24:00", "2024-03-05 01:02:03.1234567891", "2024-03/05"] {
            assert_eq!(parse_moment(text.as_bytes()), None, "{text}");
        }
    }
}
