//! The shared suite, for each format.

use std::io::Cursor;

use arrow_ipc::reader::{FileReader, StreamReader};
use hformat_conformance::{Generator, Palette, Shape, Suite, every_type, json_rows, write_file};
use hformat_core::{Codec, ReadOptions, TimeUnit, WriteOptions, plain};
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

#[test]
fn the_arrow_crate_reads_our_files_and_streams() {
    let schema = every_type(|_| true);
    let palette = Palette { unit: TimeUnit::Microsecond, ..Palette::default() };
    let mut generator = Generator::new(1, palette, Shape::Wild, 0.1);
    let chunks = [30, 1, 70].map(|rows| generator.batch(&schema, rows));
    for (codec, count) in [(Codec::None, 3), (Codec::Lz4, 3), (Codec::Zstd, 3), (Codec::None, 0)] {
        let options = WriteOptions { compression: Some(codec.into()), ..Default::default() };
        let import = |batch: Result<_, _>| plain::import(&schema, &batch.unwrap(), &ReadOptions::default()).unwrap();
        let expected = json_rows(&schema, &chunks[..count]);
        let written = |form| Cursor::new(write_file(&form, &schema, &options, &chunks[..count]).unwrap());
        let file = FileReader::try_new(written(Arrow::File), None).unwrap();
        assert_eq!(json_rows(&schema, &Vec::from_iter(file.map(import))), expected, "{codec}");
        let stream = StreamReader::try_new(written(Arrow::Stream), None).unwrap();
        assert_eq!(json_rows(&schema, &Vec::from_iter(stream.map(import))), expected, "{codec}");
    }
}
