//! What filters match, that skipping changes nothing, and that false statistics are found.

mod common;

use std::{fs, path::Path, sync::Arc};

use common::{Folder, open, rows, text_reading};
use hformat::{
    Context, Reading, Writing,
    core::{BadValues, Codec, FileSource, ReadOptions, Source},
};
use hformat_conformance::{Shape, Suite, every_type};

const SCHEMA: &str = "id int, n tinyint, d decimal(4,2), f float, s string, c char(4), day date, at timestamp, ok boolean, p struct<x:int>";
const LINES: &str = "\
1|-128|-1.25|0.1|a%b|ab|2020-02-29|2020-02-29 00:00:00|true|1
2|127|1.25|NaN|it's|abc|2020-03-01|2020-02-29 23:59:59.999999999|false|\\N
3|0|0.00|-0.0|É|\\N|\\N|1969-12-31 23:59:58.5|\\N|3
4|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N
";

#[test]
fn filters_match_exactly_the_rows_that_sql_says_in_every_format() {
    let cases = [
        ("ID = 1 or Id = 3", "13"),
        ("n < 1000", "123"),
        ("n = 383", ""),
        ("n <> 0.5", "123"),
        ("n > -127.5", "23"),
        ("n <= -0.5", "1"),
        ("0 >= n", "13"),
        ("n < 1e40 AND n > -1e40", "123"),
        ("d = 1.250", "2"),
        ("d = 1.251", ""),
        ("d >= -1.249", "23"),
        ("d < id", "123"),
        ("f = 0.1", "1"),
        ("f = 0", "3"),
        ("f > 1e30", "2"),
        ("NOT f < 1", "2"),
        ("s = 'it''s' OR s = \"É\"", "23"),
        ("s LIKE 'a\\%_'", "1"),
        ("s NOT LIKE '_'", "12"),
        ("c = 'ab  '", "1"),
        ("c IN ('abc', NULL)", "2"),
        ("c NOT IN ('abc', NULL)", ""),
        ("day > '2020-02-29 00:00:01'", "2"),
        ("day BETWEEN DATE '2020-01-01' AND '2020-02-29'", "1"),
        ("at < '2020-03-01' AND at > '2020-02-29T00:00'", "2"),
        ("at = day", "1"),
        ("ok", "1"),
        ("NOT ok", "2"),
        ("ok IS NOT TRUE", "234"),
        ("NOT (n = 0 AND ok)", "12"),
        ("n <=> NULL", "4"),
        ("NOT n = NULL", ""),
        ("p.x IS NULL", "24"),
        ("`p`.X <> 1", "3"),
    ];
    let folder = Folder::new();
    let text = folder.text("text", SCHEMA, LINES);
    for name in ["text", "t.orc", "t.parquet"] {
        let mut writing = Writing::default();
        writing.options.timestamps = Some(hformat::core::TimestampStorage::Int96);
        writing.options.bloom_filter = ["n", "d", "f", "s", "c", "day"].map(String::from).to_vec();
        if name != "text" {
            text.convert(folder.path(name), &writing).unwrap();
        }
        for (filter, expected) in cases {
            let reading =
                Reading { filter: Some(filter.into()), columns: Some(vec!["id".into()]), ..text_reading(SCHEMA) };
            let found = rows(&Context::default().scan(&[folder.path(name)], &reading).unwrap()).concat();
            assert_eq!(found.replace(|c: char| !c.is_ascii_digit(), ""), expected, "{filter} on {name}");
        }
    }
}

#[test]
fn a_mistake_in_a_filter_is_pointed_at() {
    let cases = [
        ("id = 1 AND dai > '2020-01-01'", "did you mean `day`?\n  id = 1 AND dai > '2020-01-01'\n             ^^^"),
        ("day = '2021-02-29'", "like '2024-01-31'\n  day = '2021-02-29'\n        ^^^^^^^^^^^^"),
        ("s = 7", "put it in quotes: '7'"),
        ("p.y = 1", "there is no field `y`"),
        ("s = 'open", "never closed"),
        ("'id' = 1", "quotes make a string"),
        ("upper(s) = 'A'", "cannot call functions"),
        ("id = 1 id = 2", "expected AND, OR or the end, found `id`"),
        ("", "found the end"),
        (&"(".repeat(100_000), "nested more than 256"),
    ];
    let path = Folder::new();
    for (filter, expected) in cases {
        let reading = Reading { filter: Some(filter.into()), ..text_reading(SCHEMA) };
        let message = Context::default().scan(&[path.write("text", LINES)], &reading).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn statistics_that_lie_are_reported_and_can_be_ignored() {
    let outside = "row 3 holds zebra, outside the bounds [apple, mango]";
    let cases = [
        ("t.orc", "zebra", "mango", "zebra", outside),
        ("t.parquet", "zebra", "mango", "zebra", outside),
        ("t.orc", "lemon", "kiwis", "kiwis", "row 2 holds kiwis, which the bloom filter lacks"),
    ];
    for (name, old, new, hidden, problem) in cases {
        let (folder, mut writing) = (Folder::new(), Writing::default());
        writing.options.compression = Some(Codec::None.into());
        writing.options.bloom_filter = vec!["name".into()];
        folder.text("text", "name string", "apple\nlemon\nzebra\n").convert(folder.path(name), &writing).unwrap();
        assert_eq!(open(folder.path(name)).verify_statistics().unwrap(), [], "{name}");
        // The stored value `zebra` stays: it is the one that follows `lemon`.
        let mut file = fs::read(folder.path(name)).unwrap();
        let data = file.windows(5).position(|bytes| bytes == b"lemon").unwrap();
        for at in (0..file.len()).filter(|at| !(data + 1..data + 10).contains(at)) {
            if file[at..].starts_with(old.as_bytes()) {
                file[at..at + 5].copy_from_slice(new.as_bytes());
            }
        }
        let path = folder.write(name, file);
        let found = open(path.clone()).verify_statistics().unwrap();
        assert!(!found.is_empty() && found.iter().all(|it| it.column == "name" && it.problem == problem), "{found:?}");
        for no_skipping in [false, true] {
            let reading = Reading { filter: Some(format!("name = '{hidden}'")), no_skipping, ..Default::default() };
            assert_eq!(
                rows(&Context::default().scan(&[&path], &reading).unwrap()).len(),
                usize::from(no_skipping),
                "{name}"
            );
        }
    }
}

#[test]
fn the_statistics_that_are_written_are_true() {
    let (folder, schema) = (Folder::new(), every_type(|ty| !matches!(ty, hformat::core::HiveType::Union(_))));
    for shape in Shape::ALL {
        let source = open(folder.random_orc("source", &schema, shape, &[900, 500]));
        for name in ["t.orc", "t.parquet"] {
            let mut writing = Writing { existing: hformat::Existing::Overwrite, ..Default::default() };
            writing.options.allow_loss = true;
            writing.options.properties.set("orc.row.index.stride", "100");
            writing.options.bloom_filter = (1..17).map(|index| format!("c{index}")).collect();
            source.convert(folder.path(name), &writing).unwrap();
            assert_eq!(open(folder.path(name)).verify_statistics().unwrap(), [], "{name}, {shape:?}");
        }
    }
}

/// Checks random filters on each ORC and Parquet file below a folder, and gives the files and the rows skipped.
fn check_skipping_below(folder: &Path, filters: u64) -> (usize, usize) {
    let check = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        if path.is_dir() {
            return check_skipping_below(&path, filters);
        }
        let source = Arc::new(FileSource::open(&path).unwrap());
        let format = Context::default().registry.input_by_magic(&source.read(0..source.size().min(256)).unwrap());
        let options = ReadOptions { assume_utc: true, bad_values: BadValues::Hive, ..Default::default() };
        let Some(Ok(reader)) =
            format.filter(|it| matches!(it.name(), "orc" | "parquet")).map(|it| it.open(source, &options))
        else {
            return (0, 0);
        };
        println!("{}", path.display());
        (1, Suite::check_filters(reader, 0..filters))
    };
    fs::read_dir(folder).unwrap().map(check).fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
}

#[test]
fn skipping_equals_a_full_scan_on_hives_files() {
    let (files, skipped) = check_skipping_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive"), 25);
    assert!(files > 20 && skipped > 0, "{files} files, {skipped} rows skipped");
}

#[test]
#[ignore = "needs HFORMAT_CORPUS, a folder of other writers' files"]
fn skipping_equals_a_full_scan_on_a_corpus() {
    let (files, skipped) = check_skipping_below(Path::new(&std::env::var("HFORMAT_CORPUS").unwrap()), 100);
    println!("{files} files, {skipped} rows skipped");
    assert!(files > 0 && skipped > 0);
}
