//! The shared suite, under each profile.

use hformat_avro::Avro;
use hformat_conformance::{Palette, Suite};
use hformat_core::{Codec, Field, Profile, TimeUnit, WriteOptions};

fn suite(profile: Profile, unit: TimeUnit) -> Suite {
    Suite {
        codecs: vec![Codec::Snappy, Codec::None, Codec::Deflate, Codec::Zstd, Codec::Bzip2, Codec::Xz],
        holds: |ty| {
            hformat_avro::schema_json(&vec![Field::new("c", ty.clone())].into(), &WriteOptions::default()).is_ok()
        },
        palette: Palette { unit, tagged_nulls: false, ..Palette::default() },
        write: WriteOptions { profile, ..WriteOptions::default() },
        ..Suite::new(Avro, Avro)
    }
}

#[test]
fn rows_survive_each_profile() {
    suite(Profile::Modern, TimeUnit::Microsecond).check_round_trips();
    suite(Profile::Hive2, TimeUnit::Millisecond).check_round_trips();
}

#[test]
fn damage_is_an_error() {
    Suite { codecs: vec![Codec::None, Codec::Snappy], ..suite(Profile::Modern, TimeUnit::Microsecond) }.check_damage();
}

#[test]
fn merged_files_keep_their_rows() {
    suite(Profile::Modern, TimeUnit::Microsecond).check_merging();
}
