//! Decides from what is known about some rows whether any of them can match.

use std::ops::{Bound, RangeBounds};

use super::{Column, Leaf, Predicate, Test, Value};

/// How many of some rows match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// None: they can be skipped.
    NoRow,
    /// Any number, none and all included.
    SomeRows,
    /// All: they need no test.
    EveryRow,
}

/// What a file vouches for about one column of some rows. The ends need not be values that occur.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    /// No value is below this.
    pub min: Option<Value<'static>>,
    /// No value but NaN is above this.
    pub max: Option<Value<'static>>,
    /// Whether a row may be NULL, or under a NULL struct.
    pub may_have_nulls: bool,
    /// Whether a row may be other than NULL.
    pub may_have_values: bool,
    /// Whether a float or double may be NaN.
    pub may_have_nan: bool,
}

impl Bounds {
    /// Nothing is known.
    pub const UNKNOWN: Self =
        Self { min: None, max: None, may_have_nulls: true, may_have_values: true, may_have_nan: true };

    /// Every row holds this value, or NULL.
    pub fn exactly(value: Option<Value<'static>>) -> Self {
        let (may_have_nulls, may_have_values) = (value.is_none(), value.is_some());
        Self { min: value.clone(), max: value, may_have_nulls, may_have_values, may_have_nan: false }
    }

    /// Whether a value may be among the rows.
    pub fn admit(&self, value: &Value<'_>) -> bool {
        let within =
            self.min.as_ref().is_none_or(|min| min <= value) && self.max.as_ref().is_none_or(|max| value <= max);
        self.may_have_values && (within || self.may_have_nan && matches!(value, Value::Float(it) if it.is_nan()))
    }

    /// Whether a value other than NaN may lie inside a range, and whether one may lie outside it.
    fn meet(&self, low: Bound<&Value<'static>>, high: Bound<&Value<'static>>) -> (bool, bool) {
        let above_low = |value| (low, Bound::Unbounded).contains(value);
        let below_high = |value| (Bound::Unbounded, high).contains(value);
        let (min, max) = (self.min.as_ref(), self.max.as_ref());
        let inside = max.is_none_or(above_low) && min.is_none_or(below_high);
        let all_inside =
            min.map_or(low == Bound::Unbounded, above_low) && max.map_or(high == Bound::Unbounded, below_high);
        (inside, !all_inside)
    }
}

/// What is known about some rows: a partition, a file, a stripe, a row group or a page.
pub trait Evidence {
    /// The bounds of a column. Statistics that cannot be trusted give [`Bounds::UNKNOWN`].
    fn bounds(&self, column: &Column) -> Bounds;

    /// `false` if a bloom filter proves that no row holds this value. It is never asked about NaN, and is asked about
    /// each of the two zeros.
    fn may_hold(&self, _column: &Column, _value: &Value<'_>) -> bool {
        true
    }
}

impl<F: Fn(&Column) -> Bounds> Evidence for F {
    fn bounds(&self, column: &Column) -> Bounds {
        self(column)
    }
}

impl Leaf {
    fn bloom_admits(&self, evidence: &dyn Evidence, value: &Value<'_>) -> bool {
        match *value {
            Value::Float(float) if float.is_nan() => true,
            Value::Float(0.0) => [0.0, -0.0].iter().any(|&zero| evidence.may_hold(&self.column, &Value::Float(zero))),
            _ => evidence.may_hold(&self.column, value),
        }
    }

    /// Whether a value may pass the test, and whether one may fail it.
    fn outcomes(&self, bounds: &Bounds, evidence: &dyn Evidence) -> (bool, bool) {
        let only = bounds.min.as_ref().filter(|_| bounds.min == bounds.max);
        let (passes, fails) = match (&self.test, only) {
            (Test::In(values), _) => (
                values.iter().any(|value| bounds.admit(value) && self.bloom_admits(evidence, value)),
                only.is_none_or(|only| !self.test.accepts(only)),
            ),
            (_, Some(only)) => (self.test.accepts(only), !self.test.accepts(only)),
            (Test::Range(low, high), _) => bounds.meet(low.as_ref(), high.as_ref()),
            (Test::Like(pattern), _) => {
                let (low, high) = pattern.prefix_range();
                (bounds.meet(low.as_ref(), high.as_ref()).0, true)
            }
            (Test::IsNull, _) => (false, true),
        };
        let floating = matches!(self.column.ty, crate::HiveType::Float | crate::HiveType::Double);
        let nan = (floating && bounds.may_have_nan).then(|| self.test.accepts(&Value::Float(f64::NAN)));
        (passes || nan == Some(true), fails || nan == Some(false))
    }

    fn verdict(&self, evidence: &dyn Evidence) -> Verdict {
        let bounds = evidence.bounds(&self.column);
        let (passes, fails) = if bounds.may_have_values { self.outcomes(&bounds, evidence) } else { (false, false) };
        let (matches, misses) = if self.negated { (fails, passes) } else { (passes, fails) };
        let null_matches = self.test == Test::IsNull && !self.negated;
        if !(matches || bounds.may_have_nulls && null_matches) {
            Verdict::NoRow
        } else if misses || bounds.may_have_nulls && !null_matches {
            Verdict::SomeRows
        } else {
            Verdict::EveryRow
        }
    }

    fn reason(&self, evidence: &dyn Evidence) -> String {
        let (column, bounds) = (&self.column, evidence.bounds(&self.column));
        let show = |end: &Option<Value<'_>>| end.as_ref().map_or("?".to_owned(), |end| end.show(&column.ty));
        if !bounds.may_have_values {
            format!("{column} is always NULL")
        } else if self.test == Test::IsNull {
            format!("{column} has no NULLs")
        } else if self.verdict(&|_: &Column| bounds.clone()) == Verdict::NoRow {
            format!("{column} is in [{}, {}]", show(&bounds.min), show(&bounds.max))
        } else {
            format!("the bloom filter of {column}")
        }
    }
}

impl Predicate {
    /// How many of the rows that `evidence` describes match.
    pub fn verdict(&self, evidence: &dyn Evidence) -> Verdict {
        let settle = |parts: &[Self], start: Verdict, end: Verdict| {
            let mut verdicts = parts.iter().map(|part| part.verdict(evidence)).filter(|verdict| *verdict != start);
            verdicts.try_fold(start, |_, verdict| (verdict != end).then_some(verdict)).unwrap_or(end)
        };
        match self {
            Self::Constant(Some(true)) => Verdict::EveryRow,
            Self::Constant(_) => Verdict::NoRow,
            Self::Leaf(leaf) => leaf.verdict(evidence),
            Self::Compare(..) => Verdict::SomeRows,
            Self::And(parts) => settle(parts, Verdict::EveryRow, Verdict::NoRow),
            Self::Or(parts) => settle(parts, Verdict::NoRow, Verdict::EveryRow),
        }
    }

    /// Whether any of the rows that `evidence` describes may match.
    pub fn may_match(&self, evidence: &dyn Evidence) -> bool {
        self.verdict(evidence) != Verdict::NoRow
    }

    /// The bounds that rule these rows out, in words, or `None` if some may match.
    pub fn ruled_out_by(&self, evidence: &dyn Evidence) -> Option<String> {
        match self {
            _ if self.may_match(evidence) => None,
            Self::Leaf(leaf) => Some(leaf.reason(evidence)),
            Self::And(parts) => parts.iter().find_map(|part| part.ruled_out_by(evidence)),
            Self::Or(parts) if !parts.is_empty() => {
                let mut reasons: Vec<String> = parts.iter().filter_map(|part| part.ruled_out_by(evidence)).collect();
                reasons.dedup();
                Some(reasons.join(" and "))
            }
            _ => Some("the filter is never true".to_owned()),
        }
    }
}
