//! What the user asked of readers and writers.

use std::{collections::BTreeMap, str::FromStr, sync::Arc};

use crate::{
    Codec, Compression, Error, ErrorKind, Gate, Report, Result, Schema, TimeUnit,
    serde::SerDe,
    time::{Calendar, Zone},
};

/// Table and SerDe properties, under Hive's own keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    /// Sets a property, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// Removes a property, and gives its text.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// A property's text.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Whether a property is `true`, in any letter case, as Java reads it.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// A property parsed as `T`.
    pub fn parsed<T: FromStr<Err: std::fmt::Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            let wrong = |why| Error::usage(format!("the property `{key}` is `{value}`: {why}"), "correct its value");
            value.trim().parse().map_err(wrong)
        };
        self.get(key).map(parse).transpose()
    }

    /// Every key and value, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Properties {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| self.set(key, value));
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut properties = Self::default();
        properties.extend(pairs);
        properties
    }
}

/// What to do with a value that Hive would change or turn into NULL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadValues {
    /// Fail at the first one.
    #[default]
    Stop,
    /// Do as Hive does, and count them.
    Hive,
}

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The table's columns. Formats that store no schema read with it; the others may take hints from it.
    pub schema: Option<Schema>,
    /// The SerDe of a container's records, if not its default.
    pub serde: Option<Arc<dyn SerDe>>,
    /// Table and SerDe properties.
    pub properties: Properties,
    /// The writer's zone, for files that record none.
    pub timezone: Option<Zone>,
    /// Whether a wall clock that depends on an unrecorded zone may be read as UTC, with a note, instead of failing.
    pub assume_utc: bool,
    /// The writer's calendar, for files that record none. By default, the one that writer used.
    pub calendar: Option<Calendar>,
    /// What to do with bad values.
    pub bad_values: BadValues,
    /// Where counts and assumptions go.
    pub report: Arc<Report>,
}

impl ReadOptions {
    /// The gate for a column's bad values. An empty `column` stands for the whole row.
    pub fn bad_values<'a>(&'a self, column: &'a str) -> Gate<'a> {
        Gate::new(&self.report, column, (self.bad_values == BadValues::Stop).then_some(ErrorKind::BadValue))
    }

    /// The zone for timestamps whose wall clock depends on one that the file does not record.
    ///
    /// Ask only when such a column is read. `what` names them: "INT96 timestamps from Hive 2".
    pub fn unrecorded_zone(&self, what: &str) -> Result<Zone> {
        if let Some(zone) = &self.timezone {
            return Ok(zone.clone());
        }
        let cause = format!("{what} depend on the writer's time zone, which the file does not record");
        if !self.assume_utc {
            return Err(Error::usage(cause, "pass --timezone with the zone of the cluster that wrote it, such as UTC"));
        }
        self.report.note(format!("{cause}: assumed UTC; pass --timezone if it was another"));
        Ok(Zone::utc())
    }
}

/// Who will read the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    /// Spark, Trino, DuckDB and Arrow.
    #[default]
    Modern,
    /// Hive 2.
    Hive2,
    /// Hive 3 and later.
    Hive3,
    /// A spreadsheet: no CSV cell can run as a formula.
    Spreadsheet,
}

/// How formats that have a choice store timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampStorage {
    /// A 64-bit count of this unit.
    Unit(TimeUnit),
    /// Parquet's day and nanoseconds, which hold every Hive timestamp.
    Int96,
    /// For query engines: [`crate::plain::EXACT_TIMESTAMP`], which holds them all too. No file does.
    Exact,
}

/// How to write a file. Where an option is unset, the table's properties decide, and then the format's default.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The SerDe of a container's records, if not its default.
    pub serde: Option<Arc<dyn SerDe>>,
    /// Table and SerDe properties.
    pub properties: Properties,
    /// The codec and its level.
    pub compression: Option<Compression>,
    /// Who will read the output.
    pub profile: Profile,
    /// How to store timestamps. By default, in the source's unit, or else microseconds.
    pub timestamps: Option<TimestampStorage>,
    /// Whether Arrow output has each union as the one field of a struct, which is NULL where the union is. An engine
    /// needs that to tell a NULL union from a tagged NULL, and to make one, as an outer join does.
    pub wrap_unions: bool,
    /// Whether Arrow output has its columns of strings and binaries as views, which engines group and compare faster.
    pub string_views: bool,
    /// The zone of the cluster that will read the output. By default, UTC.
    pub timezone: Option<Zone>,
    /// Whether values that the format cannot hold are changed and counted, instead of failing.
    pub allow_loss: bool,
    /// The stored size of a stripe, row group or block.
    pub stripe_size: Option<u64>,
    /// The columns that get bloom filters.
    pub bloom_filter: Vec<String>,
    /// Where counts and assumptions go.
    pub report: Arc<Report>,
}

impl WriteOptions {
    /// The gate for a column's values that the output cannot hold.
    pub fn losses<'a>(&'a self, column: &'a str) -> Gate<'a> {
        Gate::new(&self.report, column, (!self.allow_loss).then_some(ErrorKind::Loss))
    }

    /// The compression to use: the option, else the table `property`, else the first of the format's `codecs`.
    pub fn choose_compression(&self, format: &str, property: &str, codecs: &[Codec]) -> Result<Compression> {
        let chosen = match self.compression {
            Some(chosen) => chosen,
            None => self.properties.parsed(property)?.unwrap_or(codecs[0].into()),
        };
        if !codecs.contains(&chosen.codec) {
            let names: Vec<&str> = codecs.iter().map(|codec| codec.name()).collect();
            let cause = format!("{format} cannot be written with {}", chosen.codec);
            return Err(Error::usage(cause, format!("use --compression with one of {}", names.join(", "))));
        }
        Ok(chosen)
    }
}
