//! Who wrote a file, which says what bugs it may have and how it counts time.

use hformat_core::time::{Calendar, ZoneRules};

use crate::proto::{CalendarKind, Footer, PostScript};

pub const JAVA: u32 = 0;
pub const CPP: u32 = 1;
/// Well clear of the registered ids. Java takes an unknown writer to have every fix.
pub const HFORMAT: u32 = 72;

const WRITER_NAMES: [&str; 6] = ["ORC Java", "ORC C++", "Presto", "Scritchley Go", "Trino", "cuDF"];

/// The Java writer's versions, named after the change that each marks. Other writers start at `ORC_135`.
pub mod version {
    /// Bounds are right.
    pub const HIVE_8732: u32 = 1;
    /// The last that Hive 2.0 to 2.2 can read.
    pub const HIVE_13083: u32 = 4;
    /// Bloom filters hash UTF-8.
    pub const ORC_101: u32 = 5;
    /// Timestamp statistics are in UTC. Decimal bounds of up to 18 digits are wrong in this version alone.
    pub const ORC_135: u32 = 6;
}

const JAVA_VERSION_NAMES: [&str; 10] = [
    "ORIGINAL",
    "HIVE-8732",
    "HIVE-4243",
    "HIVE-12055",
    "HIVE-13083",
    "ORC-101",
    "ORC-135",
    "ORC-517",
    "ORC-203",
    "ORC-14",
];

/// The fields of the footer and postscript that describe the writer, as stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub writer: Option<u32>,
    pub writer_version: Option<u32>,
    pub software_version: Option<String>,
    pub format_version: Vec<u32>,
    pub calendar: Option<i32>,
}

impl Identity {
    pub fn of(postscript: &PostScript, footer: &Footer) -> Self {
        Self {
            writer: footer.writer,
            writer_version: postscript.writer_version,
            software_version: footer.software_version.clone(),
            format_version: postscript.version.clone(),
            calendar: footer.calendar,
        }
    }

    /// This program, under its own id or as a version of the Java writer.
    pub fn ours(as_java_version: Option<u32>, calendar: Option<i32>) -> Self {
        Self {
            writer: as_java_version.is_none().then_some(HFORMAT),
            writer_version: as_java_version.or(Some(version::ORC_135)),
            software_version: Some(concat!("hformat ", env!("CARGO_PKG_VERSION")).to_owned()),
            format_version: vec![0, 12],
            calendar,
        }
    }

    pub fn writer(&self) -> u32 {
        self.writer.unwrap_or(JAVA)
    }

    /// The version, if the writer is Java.
    pub fn java_version(&self) -> Option<u32> {
        (self.writer() == JAVA).then(|| self.writer_version.unwrap_or(0))
    }

    pub fn is_java_before(&self, version: u32) -> bool {
        self.java_version().is_some_and(|found| found < version)
    }

    pub fn recorded_calendar(&self) -> Option<Calendar> {
        match CalendarKind::try_from(self.calendar?).ok()? {
            CalendarKind::UnknownCalendar => None,
            CalendarKind::JulianGregorian => Some(Calendar::Hybrid),
            CalendarKind::ProlepticGregorian => Some(Calendar::Proleptic),
        }
    }

    /// The calendar that this writer used when it recorded none.
    pub fn usual_calendar(&self) -> Calendar {
        if self.writer() == JAVA { Calendar::Hybrid } else { Calendar::Proleptic }
    }

    /// hformat shifts timestamps as Java does, because Java is what will read them.
    pub fn zone_rules(&self) -> ZoneRules {
        if matches!(self.writer(), JAVA | HFORMAT) { ZoneRules::JavaLegacy } else { ZoneRules::Iana }
    }

    /// ORC-1024: C++ hashed numbers with unsigned shifts until 1.6.12 and 1.7.1.
    pub fn has_bad_bloom_filters(&self) -> bool {
        let numbers =
            self.software_version.iter().flat_map(|text| text.split(['.', '-'])).map_while(|part| part.parse().ok());
        self.writer() == CPP
            && matches!(numbers.collect::<Vec<u32>>()[..], [] | [1, ..6, ..] | [1, 6, ..12, ..] | [1, 7, 0, ..])
    }

    /// `ORC Java 1.9.1`.
    pub fn writer_name(&self) -> String {
        let unknown = format!("writer {}", self.writer());
        match (WRITER_NAMES.get(self.writer() as usize), &self.software_version) {
            (_, Some(software)) if software.starts_with("hformat") => software.clone(),
            (name, Some(software)) => format!("{} {software}", name.unwrap_or(&&*unknown)),
            (name, None) => name.map_or(unknown, |name| (*name).to_owned()),
        }
    }

    /// `0.12, writer version 9 (ORC-14)`.
    pub fn version_name(&self) -> String {
        let numbers = if self.format_version.is_empty() { &[0, 11] } else { &self.format_version[..] };
        let format = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
        let name = self.java_version().and_then(|version| JAVA_VERSION_NAMES.get(version as usize));
        let name = name.map_or(String::new(), |name| format!(" ({name})"));
        format!("{format}, writer version {}{name}", self.writer_version.unwrap_or(0))
    }
}
