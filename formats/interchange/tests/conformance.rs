//! The shared suite, for each format.

use hformat_conformance::{Palette, Suite};
use hformat_core::{Codec, TimeUnit};
use hformat_interchange::{Arrow, Csv, JsonLines};

#[test]
fn rows_survive_text_formats() {
    for suite in
        [Suite::new(Csv::Commas, Csv::Commas), Suite::new(Csv::Tabs, Csv::Tabs), Suite::new(JsonLines, JsonLines)]
    {
        let suite = Suite { codecs: vec![Codec::None, Codec::Gzip, Codec::Zstd], ..suite };
        suite.check_round_trips();
        suite.check_damage();
    }
}

#[test]
fn rows_survive_arrow() {
    for format in [Arrow::File, Arrow::Stream] {
        let palette = Palette { unit: TimeUnit::Microsecond, ..Palette::default() };
        let suite = Suite { codecs: vec![Codec::None, Codec::Lz4, Codec::Zstd], palette, ..Suite::new(format, format) };
        suite.check_round_trips();
        suite.check_damage();
    }
}
