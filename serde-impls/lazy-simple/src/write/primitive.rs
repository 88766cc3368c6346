//! The text of primitive values.

use arrow_array::{
    Array,
    cast::AsArray,
    types::{Date32Type, IntervalMonthDayNanoType},
};
use hformat_core::{
    HiveType, Profile, Result,
    column::BytesColumn,
    literal::quoted,
    serde::{Cells, NULL_CELL},
    time::{Calendar, GREGORIAN_START},
};
use hformat_fast_text::{join::rewrite, print};

use super::{Place, RowWriter};

/// 0000-01-01 to 9999-12-31: Hive reads only years of four digits.
const DAYS: std::ops::RangeInclusive<i32> = -719_528..=2_932_896;

fn holds_any(text: &[u8], bytes: &[u8]) -> bool {
    bytes.chunks(3).any(|some| memchr::memchr3(some[0], some[some.len() / 2], some[some.len() - 1], text).is_some())
}

impl RowWriter {
    pub(super) fn primitives<'a>(&self, ty: &HiveType, array: &'a dyn Array, place: &Place) -> Result<Cells<'a>> {
        if ty.is_text() {
            return self.strings(array, place);
        }
        let mut cells = print::cells(ty, array)?;
        if matches!(ty, HiveType::TimestampLocalTz(_)) {
            let present: Vec<usize> = (0..array.len()).filter(|&row| array.is_valid(row)).collect();
            rewrite(&mut cells, &present, |out, text| out.extend(text.iter().chain(b" UTC")));
        }
        if let Some(days) = array.as_primitive_opt::<Date32Type>() {
            cells = self.within_calendar(cells, days.values().iter().copied(), place)?;
        } else if let Some(times) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
            cells = self.within_calendar(cells, times.values().iter().map(|it| it.days), place)?;
        }
        // Hive unescapes only strings, so nothing can protect a separator in any other value.
        let mut marks = [&place.enders, self.syntax.escape.as_slice()].concat();
        marks.retain(|byte| byte.is_ascii_alphanumeric() || b" +-./:=".contains(byte));
        if holds_any(&cells.data, &marks) {
            let mut gate = self.options.losses(&place.path);
            for row in 0..array.len() {
                let Some(text) = cells.get(row).filter(|text| holds_any(text, &marks)) else { continue };
                gate.admit(row, "held a delimiter and became NULL", || {
                    (format!("the {ty} {} holds a delimiter", quoted(text)), "choose another delimiter".into())
                })?;
                cells.cells[row] = NULL_CELL;
            }
        }
        Ok(cells)
    }

    /// Makes NULL the values whose day Hive would not read back.
    fn within_calendar<'a>(
        &self,
        mut cells: Cells<'a>,
        days: impl Iterator<Item = i32>,
        place: &Place,
    ) -> Result<Cells<'a>> {
        let mut gate = self.options.losses(&place.path);
        let in_hive2 = |day: i32| day > DAYS.start() + 365 && Calendar::Hybrid.count_of(day).is_some();
        for (row, day) in days.enumerate().filter(|(_, day)| !(GREGORIAN_START..=*DAYS.end()).contains(day)) {
            let readable = DAYS.contains(&day) && (self.options.profile != Profile::Hive2 || in_hive2(day));
            let Some(text) = cells.get(row).filter(|_| !readable) else { continue };
            gate.admit(row, "fell on a day that Hive cannot read and became NULL", || {
                (
                    format!("Hive's calendar has no {}", quoted(text)),
                    "write ORC or Parquet with --profile modern".into(),
                )
            })?;
            cells.cells[row] = NULL_CELL;
        }
        Ok(cells)
    }

    fn strings<'a>(&self, array: &'a dyn Array, place: &Place) -> Result<Cells<'a>> {
        let (syntax, column) = (&self.syntax, BytesColumn::of(array));
        let mut special = place.enders.clone();
        if let Some(escape) = syntax.escape {
            special.extend(syntax.separators[..syntax.levels].iter().chain([&escape]));
            special.extend(
                self.options.properties.flag("serialization.escape.crlf").then_some(b"\r\n").into_iter().flatten(),
            );
        }
        let is_plain = |text: &[u8]| !holds_any(text, &special) && (syntax.charset.is_utf8() || text.is_ascii());
        // A dictionary may be much larger than the rows that use it here.
        if column.entry_count() <= 16 * column.rows() && is_plain(column.entry_bytes()) {
            return Ok(Cells::borrowed(&column));
        }
        let is_special: [bool; 256] = std::array::from_fn(|byte| special.contains(&(byte as u8)));
        let stand_in = b" _?".iter().copied().find(|&byte| !is_special[usize::from(byte)]).unwrap_or(b'x');
        let mut gate = self.options.losses(&place.path);
        Cells::build(column.rows(), column.nulls, |out, row| {
            let text = syntax.charset.restrict(column.value(row), row, &mut gate)?;
            let Some(&first) = text.iter().find(|&&byte| is_special[usize::from(byte)]) else {
                out.extend_from_slice(&text);
                return Ok(());
            };
            if syntax.escape.is_none() {
                gate.admit(row, "held delimiters or line breaks, which became spaces", || {
                    let what = if b"\r\n".contains(&first) { "a line break" } else { "the delimiter" };
                    let cause = format!("{} holds {what} {}, and nothing is escaped", quoted(&text), quoted(&[first]));
                    (cause, r"escape it with --out-property 'escape.delim=\' (ESCAPED BY in the table's DDL)".into())
                })?;
            }
            for &byte in text.iter() {
                match (is_special[usize::from(byte)], syntax.escape, byte) {
                    (false, ..) => out.push(byte),
                    (true, None, _) => out.push(stand_in),
                    (true, Some(escape), b'\r') => out.extend([escape, b'r']),
                    (true, Some(escape), b'\n') => out.extend([escape, b'n']),
                    (true, Some(escape), _) => out.extend([escape, byte]),
                }
            }
            Ok(())
        })
    }
}
