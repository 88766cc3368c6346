use hformat_core::{
    Schema,
    predicate::{Column, Predicate},
    time::Timestamp,
};

use super::*;
use crate::{
    identity::JAVA,
    proto::{DoubleStatistics, StringStatistics},
    statistics::compute,
};

const ROWS: u64 = 2;

fn writer(id: u32, version: u32, software: Option<&str>) -> Trust {
    let identity = Identity {
        writer: Some(id),
        writer_version: Some(version),
        software_version: software.map(Into::into),
        ..Identity::ours(None, None)
    };
    Trust { calendar: identity.usual_calendar(), identity }
}

fn counted(statistics: ColumnStatistics) -> ColumnStatistics {
    ColumnStatistics { number_of_values: Some(ROWS), has_null: Some(false), ..statistics }
}

fn texts(values: [&str; 2]) -> ColumnStatistics {
    counted(compute::strings(values.iter().map(|text| text.as_bytes()), 0))
}

fn doubles(minimum: f64, sum: Option<f64>) -> ColumnStatistics {
    let double_statistics = Some(DoubleStatistics { minimum: Some(minimum), maximum: Some(2.0), sum });
    counted(ColumnStatistics { double_statistics, ..Default::default() })
}

fn moments(day: i32, nanos: i64) -> ColumnStatistics {
    counted(compute::timestamps(&[Timestamp { day, nanos }]))
}

#[test]
fn rows_are_skipped_only_on_statistics_that_can_be_believed() {
    let (java, cpp) = (|version| writer(JAVA, version, None), || writer(CPP, 6, Some("2.0.0")));
    let ints = || counted(compute::integers(&[1, 2]));
    let cents = || counted(compute::narrow_decimals(&[100, 200], 2));
    let mut local = moments(10, 0);
    local
        .timestamp_statistics
        .iter_mut()
        .for_each(|it| (it.minimum, it.maximum) = (it.minimum_utc.take(), it.maximum_utc.take()));
    let mut without_nanos = moments(10, 500);
    without_nanos.timestamp_statistics.iter_mut().for_each(|it| it.maximum_nanos = None);
    let cut = StringStatistics { lower_bound: Some(b"m".into()), upper_bound: Some(b"n".into()), ..Default::default() };
    let cut = || counted(ColumnStatistics { string_statistics: Some(cut.clone()), ..Default::default() });
    let cases = [
        ("sound", java(9), "int", ints(), "c = 5", true),
        ("the original writer", java(0), "int", ints(), "c = 5", false),
        ("absent", java(9), "int", ColumnStatistics::default(), "c = 5", false),
        ("compacted by Hive", java(9), "int", ColumnStatistics { number_of_values: Some(0), ..ints() }, "c = 5", false),
        ("no NULLs", java(9), "int", ints(), "c IS NULL", true),
        ("NULLs not recorded", java(9), "int", ColumnStatistics { has_null: None, ..ints() }, "c IS NULL", false),
        (
            "a NULL struct above",
            java(9),
            "int",
            ColumnStatistics { number_of_values: Some(1), ..ints() },
            "c IS NULL",
            false,
        ),
        ("timestamps in UTC", java(6), "timestamp", moments(10, 0), "c = '1970-01-12'", true),
        ("timestamps before ORC-135", java(5), "timestamp", moments(10, 0), "c = '1970-01-12'", false),
        ("timestamps in a zone", cpp(), "timestamp", local, "c = '1970-01-12'", false),
        ("floored millis", java(9), "timestamp", without_nanos, "c > '1970-01-11 00:00:00.0009'", false),
        (
            "a second late",
            cpp(),
            "timestamp",
            moments(-1, NANOS_PER_DAY - 500_000_000),
            "c = '1970-01-01 00:00:00.5'",
            false,
        ),
        ("decimals of ORC 1.5", java(6), "decimal(9,2)", cents(), "c = 5", false),
        ("wide decimals of ORC 1.5", java(6), "decimal(19,2)", cents(), "c = 5", true),
        ("decimals of another version 6", cpp(), "decimal(9,2)", cents(), "c = 5", true),
        ("doubles", java(9), "double", doubles(1.0, Some(3.0)), "c > 5", true),
        ("NaN first", java(9), "double", doubles(f64::NAN, Some(3.0)), "c = 5", false),
        ("NaN in the sum", java(9), "double", doubles(1.0, Some(f64::NAN)), "c = 5", false),
        ("no sum to show a NaN", writer(4, 6, None), "double", doubles(1.0, None), "c > 5", false),
        ("cut strings, outside", java(9), "string", cut(), "c = 'a'", true),
        ("cut strings, inside", java(9), "string", cut(), "c = 'mmm'", false),
        ("replaced bytes", java(9), "string", texts(["a", "a\u{FFFD}"]), "c > 'b'", false),
        ("padded", java(9), "char(3)", texts(["ab ", "ab "]), "c = 'ab'", false),
        ("padded, outside", java(9), "char(3)", texts(["ab ", "ab "]), "c = 'aa'", true),
        ("a Julian day", java(9), "date", counted(compute::dates(&[-719_164])), "c = '0001-01-01'", false),
        ("a proleptic day", cpp(), "date", counted(compute::dates(&[-719_164])), "c = '0001-01-01'", true),
        ("tinyint from C++", cpp(), "tinyint", ints(), "c = -5", false),
    ];
    for (case, trust, ty, statistics, filter, skips) in cases {
        let schema: Schema = format!("c {ty}").parse().unwrap();
        let evidence = |column: &Column| trust.bounds(&statistics, &column.ty, ROWS);
        assert_eq!(!Predicate::parse(filter, &schema).unwrap().may_match(&evidence), skips, "{case}");
    }
}

#[test]
fn bloom_filters_of_faulty_writers_are_not_used() {
    let cases = [
        (CPP, None, HiveType::Int, 0, false),
        (CPP, Some("1.6.11"), HiveType::Int, 0, false),
        (CPP, Some("1.6.12"), HiveType::Int, 0, true),
        (CPP, Some("1.7.0-SNAPSHOT"), HiveType::Int, 0, false),
        (CPP, Some("1.7.1"), HiveType::Int, 1, true),
        (JAVA, None, HiveType::Int, 2, false),
        (JAVA, None, HiveType::Timestamp(None), 0, false),
        (JAVA, None, HiveType::Timestamp(None), 1, true),
        (JAVA, None, HiveType::Boolean, 1, false),
    ];
    for (id, software, ty, bloom_encoding, used) in cases {
        let encoding = ColumnEncoding { bloom_encoding: Some(bloom_encoding), ..Default::default() };
        assert_eq!(
            writer(id, 6, software).bloom_fault(&encoding, &ty).is_none(),
            used,
            "{id} {software:?} {ty} {bloom_encoding}"
        );
    }
}

#[test]
fn long_strings_are_stored_as_bounds_that_enclose_them() {
    for value in [
        "é".repeat(600),
        format!("a{}", "漢".repeat(400)),
        format!("a{}", "\u{10FFFF}".repeat(300)),
        "\u{D7FF}".repeat(400),
    ] {
        let [Some(Value::Bytes(min)), Some(Value::Bytes(max))] =
            stored_range(&texts([&value, &value]), &HiveType::String)
        else {
            panic!("no bounds for {value}");
        };
        assert!(*min < *value.as_bytes() && *value.as_bytes() < *max && max.len() <= 1027, "{value}");
        assert!(str::from_utf8(&min).is_ok() && str::from_utf8(&max).is_ok(), "{value}");
    }
}
