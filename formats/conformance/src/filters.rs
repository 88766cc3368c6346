//! Seeded random filters whose literals come from the data.

use arrow_array::RecordBatch;
use hformat_core::{
    HiveType, Schema,
    predicate::{Column, Value, ValueReader},
    quote_name,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A filter over `schema`, in SQL, with literals at or beside the values in `sample`.
pub fn random_filter(seed: u64, schema: &Schema, sample: &RecordBatch) -> String {
    Filters { rng: StdRng::seed_from_u64(seed), schema, sample, columns: Column::leaves(schema) }.filter(2)
}

struct Filters<'a> {
    rng: StdRng,
    schema: &'a Schema,
    sample: &'a RecordBatch,
    columns: Vec<Column>,
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

impl Filters<'_> {
    fn filter(&mut self, depth: u32) -> String {
        match self.rng.random_range(0..if depth == 0 { 1 } else { 7 }) {
            _ if self.columns.is_empty() => "TRUE".to_owned(),
            4 => format!("({} AND {})", self.filter(depth - 1), self.filter(depth - 1)),
            5 => format!("({} OR {})", self.filter(depth - 1), self.filter(depth - 1)),
            6 => format!("NOT {}", self.filter(depth - 1)),
            _ => self.condition(),
        }
    }

    fn name(&self, column: &Column) -> String {
        let (mut fields, mut parts) = (&self.schema[..], Vec::new());
        for &index in &column.path {
            parts.push(quote_name(&fields[index].name));
            fields = if let HiveType::Struct(inner) = &fields[index].ty { inner } else { &[] };
        }
        parts.join(".")
    }

    fn value(&mut self, column: &Column) -> Option<String> {
        let array = column.within(self.sample.column(column.path[0]));
        let row =
            (!array.is_empty()).then(|| self.rng.random_range(0..array.len())).filter(|&row| array.is_valid(row))?;
        let value = match ValueReader::new(&column.ty, array)?.get(row) {
            Value::Integer(value) => Value::Integer(value + [0, 0, 1, -1][self.rng.random_range(0..4)]),
            other => other,
        };
        let text = value.show(&column.ty);
        // A filter cannot spell a year before 0 or after 9999.
        let is_moment = matches!(column.ty, HiveType::Date | HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_));
        (!(is_moment && text.starts_with(['+', '-']))).then_some(text)
    }

    fn literal(&mut self, column: &Column) -> String {
        self.value(column).map_or("NULL".to_owned(), |text| quote(&text))
    }

    fn condition(&mut self) -> String {
        let column = self.columns[self.rng.random_range(0..self.columns.len())].clone();
        let (name, not) = (self.name(&column), if self.rng.random_ratio(1, 4) { "NOT " } else { "" });
        match self.rng.random_range(0..10) {
            0 => format!("{name} IS {not}NULL"),
            _ if column.ty.is_nested() => format!("{name} IS {not}NULL"),
            1 => format!("{name} {not}IN ({}, {})", self.literal(&column), self.literal(&column)),
            2 => format!("{name} {not}BETWEEN {} AND {}", self.literal(&column), self.literal(&column)),
            3 if column.ty.is_text() => {
                let prefix: String = self.value(&column).unwrap_or_default().chars().take(3).collect();
                format!("{name} {not}LIKE {}", quote(&format!("{prefix}%")))
            }
            choice => {
                format!("{name} {} {}", ["<", "<=", ">", ">=", "<>", "=", "="][choice - 3], self.literal(&column))
            }
        }
    }
}
