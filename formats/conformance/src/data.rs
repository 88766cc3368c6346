//! Seeded random columns of any type, rich in edge values.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch};
use hformat_core::{
    Field, HiveType, Schema, TimeUnit,
    column::{self, BytesBuilder, BytesColumn, ColumnBuilder},
    dictionary::Dictionary,
    literal::power_of_ten,
    time::{NANOS_PER_DAY, Timestamp, nanos_in},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// 0001-01-01 and 9999-12-31.
const DAYS: (i128, i128) = (-719_162, 2_932_896);

/// Which awkward values a format can hold. By default, all of them.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    /// Strings with delimiters, line ends, quotes, backslashes, and `\N`.
    pub control_text: bool,
    /// Empty strings and binaries.
    pub empty_bytes: bool,
    /// NULLs inside arrays, maps, structs and unions.
    pub inner_nulls: bool,
    /// A union's tag with a NULL value.
    pub tagged_nulls: bool,
    /// NaN and the infinities.
    pub special_floats: bool,
    /// Dates and timestamps from year 1 to 9999, not only from 1900 to 2200.
    pub distant_days: bool,
    /// The finest part of a timestamp.
    pub unit: TimeUnit,
}

impl Default for Palette {
    fn default() -> Self {
        Self {
            control_text: true,
            empty_bytes: true,
            inner_nulls: true,
            tagged_nulls: true,
            special_floats: true,
            distant_days: true,
            unit: TimeUnit::Nanosecond,
        }
    }
}

/// How values follow each other, which decides the encodings that a writer picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Any value of the type, and often its extremes.
    Wild,
    /// A handful of distinct values, in runs.
    Few,
    /// Small steps upwards, so that bounds can skip.
    Rising,
    /// Small values with rare large ones.
    Outliers,
}

impl Shape {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Wild, Self::Few, Self::Rising, Self::Outliers];
}

/// One column of each primitive type, and of each kind of nesting, leaving out types that a format does not `hold`.
pub fn every_type(holds: impl Fn(&HiveType) -> bool) -> Schema {
    let types = "boolean; tinyint; smallint; int; bigint; float; double; decimal(9,2); decimal(18,0); decimal(38,10); \
        string; varchar(12); char(5); binary; date; timestamp; timestamp with local time zone; array<int>; \
        array<array<string>>; map<string,bigint>; map<int,array<date>>; struct<a:int,b:string,c:struct<d:double>>; \
        array<struct<k:char(3),v:map<string,timestamp>>>; uniontype<int,string,array<boolean>>";
    let types = types.split(';').map(|text| text.parse::<HiveType>().unwrap());
    types
        .filter(|ty| !ty.any(&|part| !holds(part)))
        .enumerate()
        .map(|(index, ty)| Field::new(format!("c{index}"), ty))
        .collect()
}

/// Makes batches.
pub struct Generator {
    rng: StdRng,
    palette: Palette,
    shape: Shape,
    null_share: f64,
    row: i128,
}

impl Generator {
    /// A generator in which about `null_share` of the values are NULL.
    pub fn new(seed: u64, palette: Palette, shape: Shape, null_share: f64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), palette, shape, null_share, row: 0 }
    }

    /// The next rows. The batch is a slice, and some of its strings are dictionaries.
    pub fn batch(&mut self, schema: &Schema, rows: usize) -> RecordBatch {
        const MARGIN: usize = 3;
        let first = self.row;
        let mut column = |field: &Field| {
            let mut builder = ColumnBuilder::new(&field.ty, rows);
            for row in 0..rows + 2 * MARGIN {
                self.row = first + row as i128;
                self.push(&mut builder, &field.ty, true);
            }
            let array = builder.finish(&field.ty).unwrap();
            if field.ty.is_text() && self.rng.random() { as_dictionary(&array) } else { array }
        };
        let batch = column::batch(schema, schema.iter().map(&mut column).collect(), rows + 2 * MARGIN).unwrap();
        hformat_core::adapt::check_utf8(&batch, schema, &hformat_core::ReadOptions::default())
            .unwrap()
            .slice(MARGIN, rows)
    }

    fn integer(&mut self, low: i128, high: i128) -> i128 {
        let bits = self.rng.random_range(0..127);
        let value = match self.shape {
            Shape::Wild => match self.rng.random_range(0..8) {
                0 => low,
                1 => high,
                2 => self.rng.random::<i128>() >> bits,
                _ => self.rng.random_range(low..=high),
            },
            Shape::Few => (self.row / (1 + self.row / 97 % 13)) % 5 - 1,
            Shape::Rising => 3 * self.row - 50 + self.rng.random_range(0..3) * (self.row / 700 % 2),
            Shape::Outliers if self.rng.random_ratio(1, 40) => self.rng.random_range(low..=high),
            Shape::Outliers => self.rng.random_range(-20..200),
        };
        value.clamp(low, high)
    }

    fn float(&mut self, edges: [f64; 2]) -> f64 {
        let special = [0.0, -0.0, edges[0], edges[1], f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        let rarity = if self.shape == Shape::Wild { 5 } else { 900 };
        if self.rng.random_ratio(1, rarity) {
            return special[self.rng.random_range(0..if self.palette.special_floats { 7 } else { 4 })];
        }
        self.integer(-1 << 40, 1 << 40) as f64 / 10.0
    }

    fn day(&mut self) -> i32 {
        let (low, high) = if self.palette.distant_days { DAYS } else { (-25_000, 84_000) };
        self.integer(low, high) as i32
    }

    fn timestamp(&mut self) -> Timestamp {
        let (day, nanos) = (self.day(), self.rng.random_range(0..NANOS_PER_DAY));
        let step = nanos_in(self.palette.unit).max(10_i64.pow(self.rng.random_range(0..10)));
        // No ORC reader gives the last second of 1969 back.
        Timestamp { day, nanos: if day == -1 { 0 } else { nanos / step * step } }
    }

    fn text(&mut self, limit: usize) -> String {
        const PLAIN: [&str; 8] = ["a", "Z", "7", "é", "漢", "😀", "two words", "null"];
        const CONTROL: [&str; 12] = ["\u{1}", "\u{2}", "\u{3}", "\n", "\r", "\\", "\\N", "\"", ",", "\t", "\0", " "];
        let mut text = String::new();
        if self.shape == Shape::Wild {
            for _ in 0..self.rng.random_range(0..7) {
                let pieces = if self.palette.control_text && self.rng.random() { &CONTROL[..] } else { &PLAIN };
                text += pieces[self.rng.random_range(0..pieces.len())];
            }
        } else {
            text = format!("{:05}", self.integer(0, 99_999));
        }
        let text = text.chars().take(limit).collect::<String>().trim_end_matches(' ').to_owned();
        if text.is_empty() && !self.palette.empty_bytes { "x".to_owned() } else { text }
    }

    fn push_bytes(&mut self, builder: &mut BytesBuilder, ty: &HiveType) {
        match *ty {
            HiveType::Binary if self.shape == Shape::Wild => {
                let len = self.rng.random_range(usize::from(!self.palette.empty_bytes)..9);
                builder.push(&self.rng.random::<[u8; 9]>()[..len]);
            }
            HiveType::Char(limit) | HiveType::Varchar(limit) => builder.push(self.text(limit as usize).as_bytes()),
            _ => builder.push(self.text(usize::MAX).as_bytes()),
        }
    }

    /// Keys must differ, so each holds its place in the map.
    fn push_key(builder: &mut ColumnBuilder, index: i32) {
        match builder {
            ColumnBuilder::Int(keys) => keys.push(index - 1),
            ColumnBuilder::Bytes(keys) => keys.push(format!("k{index}").as_bytes()),
            _ => unimplemented!("map keys other than int and string"),
        }
    }

    fn push(&mut self, builder: &mut ColumnBuilder, ty: &HiveType, nullable: bool) {
        if nullable && self.rng.random_bool(self.null_share) {
            return builder.push_null();
        }
        let (children, inner_nulls) = (ty.children(), self.palette.inner_nulls);
        let largest = if let HiveType::Decimal { precision, .. } = *ty { power_of_ten(precision) - 1 } else { 0 };
        match builder {
            ColumnBuilder::Void(_) => builder.push_null(),
            ColumnBuilder::Boolean(values) => values.push(self.integer(0, 1) == 1),
            ColumnBuilder::TinyInt(values) => values.push(self.integer(i8::MIN.into(), i8::MAX.into()) as i8),
            ColumnBuilder::SmallInt(values) => values.push(self.integer(i16::MIN.into(), i16::MAX.into()) as i16),
            ColumnBuilder::Int(values) => values.push(self.integer(i32::MIN.into(), i32::MAX.into()) as i32),
            ColumnBuilder::BigInt(values) => values.push(self.integer(i64::MIN.into(), i64::MAX.into()) as i64),
            ColumnBuilder::Float(values) => values.push(self.float([f32::MAX.into(), f32::MIN_POSITIVE.into()]) as f32),
            ColumnBuilder::Double(values) => values.push(self.float([f64::MAX, f64::MIN_POSITIVE])),
            ColumnBuilder::Decimal64(values) => values.push(self.integer(-largest, largest) as i64),
            ColumnBuilder::Decimal128(values) => values.push(self.integer(-largest, largest)),
            ColumnBuilder::Bytes(values) => self.push_bytes(values, ty),
            ColumnBuilder::Date(values) => values.push(self.day()),
            ColumnBuilder::Timestamp(values) => values.push(self.timestamp().into()),
            ColumnBuilder::Array(list) | ColumnBuilder::Map(list) => {
                let last = children.len() - 1;
                for index in 0..self.rng.random_range(0..4) {
                    list.children[..last].iter_mut().for_each(|keys| Self::push_key(keys, index));
                    self.push(&mut list.children[last], children[last].1, inner_nulls);
                }
                list.end_value();
            }
            ColumnBuilder::Struct(structure) => {
                structure
                    .children
                    .iter_mut()
                    .zip(children)
                    .for_each(|(child, (_, ty))| self.push(child, ty, inner_nulls));
                structure.end_value();
            }
            ColumnBuilder::Union(union) => {
                let tag = self.rng.random_range(0..children.len());
                self.push(union.select(tag).unwrap(), children[tag].1, inner_nulls && self.palette.tagged_nulls);
            }
        }
    }
}

fn as_dictionary(array: &ArrayRef) -> ArrayRef {
    let (column, mut dictionary, mut entries) =
        (BytesColumn::of(array), Dictionary::default(), BytesBuilder::with_capacity(0));
    // Writers must not count an entry that no row uses.
    dictionary.intern(b"~");
    let keys: Int32Array = (0..array.len()).map(|row| column.get(row).map(|it| dictionary.intern(it) as i32)).collect();
    dictionary.entries().for_each(|entry| entries.push(entry));
    Arc::new(DictionaryArray::new(keys, entries.finish().unwrap()))
}
