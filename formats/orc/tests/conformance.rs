//! The suite that every format passes.

use hformat_conformance::Suite;
use hformat_core::{Codec, HiveType, Profile};
use hformat_orc::OrcFormat;

/// Small row groups and compression chunks, so that a few rows cross many boundaries.
fn suite() -> Suite {
    let codecs = vec![Codec::Zstd, Codec::None, Codec::Deflate, Codec::Snappy, Codec::Lz4, Codec::Lzo];
    let mut suite = Suite { codecs, ..Suite::new(OrcFormat, OrcFormat) };
    suite.write.properties.extend([
        ("orc.row.index.stride", "50"),
        ("orc.compress.size", "333"),
        ("orc.bloom.filter.columns", "*"),
    ]);
    suite
}

#[test]
fn rows_survive() {
    suite().check_round_trips();
}

#[test]
fn rows_survive_without_a_codec() {
    Suite { codecs: vec![Codec::None], ..suite() }.check_round_trips();
}

#[test]
fn rows_survive_in_the_calendar_of_hive_2() {
    let mut suite =
        Suite { holds: |ty| !matches!(ty, HiveType::TimestampLocalTz(_)), ..Suite::new(OrcFormat, OrcFormat) };
    suite.write.profile = Profile::Hive2;
    suite.write.timezone = Some("GMT+05:30".parse().unwrap());
    suite.check_round_trips();
}

#[test]
fn damage_gives_no_panic() {
    let mut suite = suite();
    suite.write.properties.set("orc.row.index.stride", "10");
    suite.check_damage();
}

#[test]
fn skipping_loses_no_row() {
    suite().check_skipping(&[400, 250, 30, 130], 400);
}

#[test]
fn merged_files_hold_every_row() {
    suite().check_merging();
}
