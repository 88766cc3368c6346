//! What a file's footer says about its writer, and so about the zone and calendars of its dates and timestamps.

use hformat_core::{
    ReadOptions, Result,
    plain::{Clock, spark_calendar},
    time::{Calendar, ZoneRules},
};
use parquet::file::metadata::FileMetaData;

/// Hive's keys, from 3.1.2 and 4.0 on.
pub const ZONE: &str = "writer.time.zone";
pub const PROLEPTIC_DATES: &str = "writer.date.proleptic";
pub const LEGACY_ZONE_RULES: &str = "writer.zone.conversion.legacy";
/// Ours: `true` or `false`. Hive counts INT96 days in the hybrid calendar whatever [`PROLEPTIC_DATES`] says.
pub const PROLEPTIC_INT96: &str = "hformat.int96.proleptic";
/// Ours: the Hive type of a row, where Parquet's own types lose part of it.
pub const HIVE_TYPE: &str = "hformat.type";

pub const HIVE_ROOT: &str = "hive_schema";
/// Hive shifts INT96 timestamps to its own zone only if `created_by` starts with this.
pub const JAVA_WRITER: &str = "parquet-mr";

pub struct Provenance<'a> {
    pub file: &'a FileMetaData,
    pub options: &'a ReadOptions,
}

impl<'a> Provenance<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        let pair = self.file.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
        Some(pair.value.as_deref().unwrap_or_default())
    }

    fn recorded_calendar(&self, key: &str) -> Option<Calendar> {
        self.get(key).map(|flag| if flag.eq_ignore_ascii_case("true") { Calendar::Proleptic } else { Calendar::Hybrid })
    }

    pub fn is_java(&self) -> bool {
        self.file.created_by().is_some_and(|writer| writer.starts_with(JAVA_WRITER))
    }

    /// Hive, or a Spark too old to give its version.
    fn is_hive_like(&self) -> bool {
        let is_hive = self.is_java() && self.file.schema().name() == HIVE_ROOT;
        is_hive || self.get("org.apache.spark.sql.parquet.row.metadata").is_some()
    }

    fn calendar(&self, recorded: Option<Calendar>, usually_hybrid: bool) -> Calendar {
        recorded.or(self.options.calendar).unwrap_or(if usually_hybrid {
            Calendar::Hybrid
        } else {
            Calendar::Proleptic
        })
    }

    /// For dates and INT64 timestamps.
    pub fn clock(&self) -> Clock {
        let spark = spark_calendar(|key| self.get(key), "org.apache.spark.legacyDateTime", (3, 0));
        // Hive 3.1 records its zone, and is proleptic without saying so.
        let usually_hybrid = self.is_hive_like() && self.get(ZONE).is_none();
        Clock::new(self.calendar(self.recorded_calendar(PROLEPTIC_DATES).or(spark), usually_hybrid))
    }

    /// For INT96 timestamps, read as wall clocks or as instants.
    pub fn int96_clock(&self, wall_clock: bool) -> Result<Clock> {
        let spark = spark_calendar(|key| self.get(key), "org.apache.spark.legacyINT96", (3, 1));
        let calendar = self.calendar(self.recorded_calendar(PROLEPTIC_INT96).or(spark), self.is_hive_like());
        let zone = match self.get(ZONE).or(self.get("org.apache.spark.timeZone")) {
            Some(name) if wall_clock => name.parse()?,
            None if wall_clock && self.is_java() => {
                self.options.unrecorded_zone("INT96 timestamps from Hive or Spark")?
            }
            _ => return Ok(Clock::new(calendar)),
        };
        let legacy = match self.get(LEGACY_ZONE_RULES) {
            Some(flag) => flag.eq_ignore_ascii_case("true"),
            None => calendar == Calendar::Hybrid && self.get(ZONE).is_none(),
        };
        Ok(Clock::new(calendar).in_zone(zone, if legacy { ZoneRules::JavaLegacy } else { ZoneRules::Iana }))
    }
}
