//! The shared suite, under each profile.

use hformat_conformance::{Palette, Suite};
use hformat_core::{Codec, HiveType, Profile, TimeUnit, WriteOptions};
use hformat_parquet::Parquet;

fn suite(profile: Profile) -> Suite {
    let unit = if profile == Profile::Modern { TimeUnit::Microsecond } else { TimeUnit::Nanosecond };
    Suite {
        codecs: vec![Codec::Snappy, Codec::None, Codec::Gzip, Codec::Zstd, Codec::Lz4, Codec::Lzo, Codec::Brotli],
        holds: |ty| !matches!(ty, HiveType::Union(_)) && *ty != HiveType::Struct(Vec::new()),
        palette: Palette { unit, ..Palette::default() },
        write: WriteOptions { profile, ..WriteOptions::default() },
        ..Suite::new(Parquet, Parquet)
    }
}

fn with_bloom_filters(mut suite: Suite) -> Suite {
    let schema = hformat_conformance::every_type(suite.holds);
    suite.write.bloom_filter = schema.iter().map(|field| field.name.clone()).collect();
    suite
}

#[test]
fn rows_survive_the_modern_profile() {
    suite(Profile::Modern).check_round_trips();
}

#[test]
fn rows_survive_the_delta_encodings() {
    let mut suite = Suite { codecs: vec![Codec::Snappy], ..suite(Profile::Modern) };
    suite.write.properties.set("parquet.writer.version", "v2");
    suite.check_round_trips();
    suite.check_damage();
}

#[test]
fn rows_survive_the_hive_2_profile() {
    suite(Profile::Hive2).check_round_trips();
}

#[test]
fn damage_is_an_error() {
    Suite { codecs: vec![Codec::None, Codec::Lz4], ..suite(Profile::Modern) }.check_damage();
}

#[test]
fn skipping_loses_no_row() {
    for profile in [Profile::Modern, Profile::Hive2] {
        with_bloom_filters(suite(profile)).check_skipping(&[90, 200, 1, 300, 150, 60], 100);
    }
}

#[test]
fn merged_files_keep_their_rows() {
    for profile in [Profile::Modern, Profile::Hive2] {
        with_bloom_filters(Suite { codecs: vec![Codec::Snappy], ..suite(profile) }).check_merging();
    }
}
