//! Tells text cells from binary ones, which a file does not say.
//!
//! Many cells are valid as both: the text `7` is the binary int 55. So the first cells of several columns vote.

use std::cmp::Ordering;

use hformat_core::{
    BadValues, Codec, Field, HiveType, ReadOptions, Result, Schema,
    serde::{Records, SerDe},
};
use hformat_lazy_binary::{EMPTY_STRING, LazyBinary};
use hformat_lazy_simple::Delimited;

use crate::group::{Group, StoredColumn};

const SAMPLED_COLUMNS: usize = 6;
const SAMPLED_CELLS: usize = 32;

/// What a file's cells are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Binary,
}

impl Kind {
    pub(crate) fn serde(self) -> &'static dyn SerDe {
        if self == Self::Text { &Delimited::Columnar } else { &LazyBinary::Columnar }
    }

    pub(crate) fn of_class(class: &str) -> Option<Self> {
        [Self::Text, Self::Binary].into_iter().find(|kind| kind.serde().class_names().contains(&class))
    }

    /// With no types to go by: binary if any early cell is not text.
    pub(crate) fn of_untyped(group: &Group, codec: Codec) -> Result<Self> {
        let is_text = |cell: &[u8]| {
            // A nested text value may be just its separator, 2 or 3.
            let is_small_number = matches!(cell, [1 | 4..=8 | 11..=31] | [0, ..]);
            !is_small_number && str::from_utf8(cell).is_ok()
        };
        for column in group.columns.iter().take(64) {
            let (mut cells, mut spans) = (column.inflate(codec)?, Vec::new());
            cells.next(group.rows.min(1024), &mut spans)?;
            if !(Records { data: &cells.data, spans: &spans }).iter().all(is_text) {
                return Ok(Self::Binary);
            }
        }
        Ok(Self::Text)
    }

    /// The kind that a group's cells point to, if any. Only `wanted` columns are inflated.
    pub(crate) fn of_typed(
        group: &Group,
        codec: Codec,
        schema: &Schema,
        wanted: &[usize],
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let columns = schema.iter().zip(&group.columns);
        let mut votes: Vec<Self> = columns.flat_map(|(field, column)| votes_of_lengths(&field.ty, column)).collect();
        let mut sampled: Vec<usize> = wanted.iter().copied().filter(|&index| index < group.columns.len()).collect();
        sampled.sort_by_key(|&index| schema[index].ty.is_text());
        let strict = ReadOptions {
            properties: options.properties.clone(),
            bad_values: BadValues::Stop,
            assume_utc: true,
            ..Default::default()
        };
        for &index in sampled.iter().take(SAMPLED_COLUMNS) {
            let (mut cells, mut spans) = (group.columns[index].inflate(codec)?, Vec::new());
            cells.next(group.rows.min(SAMPLED_CELLS * 64), &mut spans)?;
            votes.extend(votes_of_cells(&schema[index], Records { data: &cells.data, spans: &spans }, &strict)?);
        }
        let for_text = votes.iter().filter(|&&vote| vote == Self::Text).count();
        Ok(match for_text.cmp(&(votes.len() - for_text)) {
            Ordering::Greater => Some(Self::Text),
            Ordering::Less => Some(Self::Binary),
            Ordering::Equal => None,
        })
    }
}

/// Lengths alone decide for some types. A length that suits both or neither has no vote.
fn votes_of_lengths(ty: &HiveType, column: &StoredColumn) -> Vec<Kind> {
    let vote = |length| match (ty, length) {
        (HiveType::Boolean, 1) | (HiveType::Date, 1 | 3 | 5) | (HiveType::Timestamp(_), 5..=14) => Some(Kind::Binary),
        (HiveType::Boolean, 4 | 5) | (HiveType::Date, 10) | (HiveType::Timestamp(_), 19..) => Some(Kind::Text),
        (HiveType::TinyInt, 2..) | (HiveType::SmallInt, 1 | 3..) => Some(Kind::Text),
        (HiveType::Float, 1..=3 | 5..) | (HiveType::Double, 1..=7 | 9..) => Some(Kind::Text),
        _ => None,
    };
    column.lengths().take(SAMPLED_CELLS).filter_map(vote).collect()
}

fn votes_of_cells(field: &Field, records: Records<'_>, strict: &ReadOptions) -> Result<Vec<Kind>> {
    let null = strict.properties.get("serialization.null.format").unwrap_or("\\N").as_bytes();
    if field.ty.is_text() || field.ty == HiveType::Binary {
        let vote = |cell: &[u8]| match cell {
            EMPTY_STRING => Some(Kind::Binary),
            _ => (cell == null && !cell.is_empty()).then_some(Kind::Text),
        };
        return Ok(records.iter().filter_map(vote).take(SAMPLED_CELLS / 4).collect());
    }
    let schema = Schema::from(vec![field.clone()]);
    let [text, binary] = [Kind::Text, Kind::Binary].map(|kind| kind.serde().deserializer(&schema, &[0], strict));
    // A schema that text cannot hold is binary.
    let (Ok(text), binary) = (text, binary?) else { return Ok(vec![Kind::Binary]) };
    let vote = |spans: &[_]| {
        let cell = Records { data: records.data, spans };
        match (text.deserialize(cell).is_ok(), binary.deserialize(cell).is_ok()) {
            (_, true) if field.ty.is_nested() => Some(Kind::Binary),
            (true, _) => Some(Kind::Text),
            (false, is_binary) => is_binary.then_some(Kind::Binary),
        }
    };
    let filled = records.spans.chunks(1).filter(|one| !one[0].is_empty());
    Ok(filled.take(SAMPLED_CELLS).filter_map(vote).collect())
}
