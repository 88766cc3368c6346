//! One column's bounds in each stripe, drawn along one axis.

use hformat::core::{
    HiveType,
    describe::{ColumnStatistics, StripeDescription},
    predicate::Value,
};

use crate::terminal::{count, escaped};

const AXIS_WIDTH: usize = 16;

/// The statistics of several stripes together. An end is unknown if a stripe with values lacks it.
fn joined(stripes: &[StripeDescription], column: usize) -> ColumnStatistics {
    let parts = || stripes.iter().filter_map(|stripe| Some((stripe.columns.get(column)?, stripe.rows)));
    let with_values =
        || parts().filter(|(part, rows)| part.nulls.is_none() || part.nulls != *rows).map(|(part, _)| part);
    ColumnStatistics {
        min: with_values().map(|part| part.min.clone()).min().flatten(),
        max: with_values()
            .map(|part| part.max.clone())
            .collect::<Option<Vec<_>>>()
            .and_then(|ends| ends.into_iter().max()),
        nulls: parts().map(|(part, _)| part.nulls).sum(),
    }
}

/// Where values lie between the least and the greatest of a column.
struct Axis<'a> {
    ty: &'a HiveType,
    /// The bytes that all strings start with, which tell them apart no more than a common zero would.
    shared: usize,
    low: f64,
    high: f64,
}

impl<'a> Axis<'a> {
    fn spanning(lines: &[ColumnStatistics], ty: &'a HiveType) -> Option<Self> {
        let ends = || {
            lines.iter().flat_map(|line| [&line.min, &line.max]).flatten().filter(|end| end.approximate(ty).is_finite())
        };
        let (low, high) = (ends().min()?, ends().max()?);
        let shared = match (low, high) {
            (Value::Bytes(low), Value::Bytes(high)) => low.iter().zip(high.iter()).take_while(|(a, b)| a == b).count(),
            _ => 0,
        };
        let axis = Self { ty, shared, low: 0.0, high: 0.0 };
        Some(Self { low: axis.number(low), high: axis.number(high), ..axis })
    }

    fn number(&self, value: &Value<'_>) -> f64 {
        match value {
            Value::Bytes(bytes) => Value::Bytes(bytes[self.shared..].into()).approximate(self.ty),
            _ => value.approximate(self.ty),
        }
    }

    fn draw(&self, min: &Value<'_>, max: &Value<'_>) -> String {
        let cell = |value| {
            (((self.number(value) - self.low) / (self.high - self.low) * AXIS_WIDTH as f64) as usize)
                .min(AXIS_WIDTH - 1)
        };
        let covered = if self.high > self.low { cell(min)..=cell(max) } else { 0..=AXIS_WIDTH };
        (0..AXIS_WIDTH).map(|at| if covered.contains(&at) { '█' } else { '·' }).collect()
    }
}

/// `7`, or `7-12`.
pub fn numbers(first: usize, count: usize) -> String {
    if count == 1 { format!("{}", first + 1) } else { format!("{}-{}", first + 1, first + count) }
}

/// At most `most` lines of stripes, min, max, nulls and range.
pub fn lines(stripes: &[StripeDescription], column: usize, ty: &HiveType, most: usize) -> Vec<Vec<String>> {
    let step = stripes.len().div_ceil(most).max(1);
    let statistics: Vec<_> = stripes.chunks(step).map(|part| joined(part, column)).collect();
    let axis = Axis::spanning(&statistics, ty);
    let show = |end: &Option<Value<'_>>| end.as_ref().map_or("-".to_owned(), |end| escaped(&end.show(ty)));
    let line = |(index, (part, line)): (usize, (&[StripeDescription], &ColumnStatistics))| {
        let range =
            axis.as_ref().zip(line.min.as_ref().zip(line.max.as_ref())).map(|(axis, (min, max))| axis.draw(min, max));
        let nulls = line.nulls.map_or("?".to_owned(), count);
        vec![numbers(index * step, part.len()), show(&line.min), show(&line.max), nulls, range.unwrap_or_default()]
    };
    stripes.chunks(step).zip(&statistics).enumerate().map(line).collect()
}
