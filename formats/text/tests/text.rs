//! TextFile and its SerDes.

mod support;

use std::sync::Arc;

use hformat_conformance::{Suite, read_batches, write_file};
use hformat_core::{
    BadValues, ErrorKind, HiveType, InputFormat, MemorySource, ReadOptions, ReadRequest, Registry, Result, WriteOptions,
};
use hformat_lazy_simple::Delimited;
use hformat_text::TextFile;
use support::{options, properties, read};

fn suite(pairs: &[(&str, &str)]) -> Suite {
    support::delimited(Suite::new(TextFile, TextFile), pairs)
}

#[test]
fn every_codec_conforms() {
    let suite = Suite { codecs: hformat_hadoop::lines::CODECS.into(), ..suite(&[]) };
    suite.check_round_trips();
    suite.check_damage();
    suite.check_merging();
}

#[test]
fn escapes_margins_and_long_delimiters_conform() {
    let margins = [("skip.header.line.count", "2"), ("skip.footer.line.count", "3")];
    let escaped = suite(&[("escape.delim", "\\"), ("field.delim", ","), margins[0], margins[1]]);
    escaped.check_round_trips();
    escaped.check_merging();
    let mut long = suite(&[("field.delim", "§|"), ("serialization.encoding", "GB18030")]);
    long.read.serde = Some(Arc::new(Delimited::MultiDelimit));
    long.write.serde = long.read.serde.clone();
    long.check_round_trips();
}

#[test]
fn hives_files_read_as_in_hive() {
    let mut serdes = Registry::default();
    [hformat_lazy_simple::register, hformat_open_csv::register, hformat_regex::register]
        .iter()
        .for_each(|add| add(&mut serdes));
    support::check_hives_files(TextFile, &serdes, 20);
}

const COMMAS: [(&str, &str); 3] = [("field.delim", ","), ("collection.delim", "|"), ("mapkey.delim", ":")];

#[test]
fn bad_text_stops_a_strict_read_and_is_counted_in_a_lenient_one() {
    let cases = [
        ("a int", "1\n1.9", "row 2, column `a`: \"1.9\" is not an exact int", r#"{"a":1}"#),
        ("a date", "2021-02-30", "not an exact date", r#"{"a":"2021-03-02"}"#),
        ("a decimal(3,1)", "1.25", "not an exact decimal", r#"{"a":"1.3"}"#),
        ("a array<int>", "1|2\n3|x", "row 2, column `a.element`", r#"{"a":[3,null]}"#),
        ("a map<int,int>", "1:1|01:2", "NULL or repeated", r#"{"a":{"1":1}}"#),
        ("a struct<b:int>", "1|2", "more fields than the struct's 1", r#"{"a":{"b":1}}"#),
        ("a int, b int", "1,2\n1,2,", "row 2: \"1,2,\" has more fields", r#"{"a":1,"b":2}"#),
        ("a string, b int", "x\t2", "try --delimiter '\\t'", r#"{"a":"x\t2","b":null}"#),
    ];
    for (schema, text, message, last_row) in cases {
        let error = read(TextFile, text.as_bytes(), &options(schema, &COMMAS)).unwrap_err();
        assert!(error.kind() == ErrorKind::BadValue && error.to_string().contains(message), "{text}: {error}");
        let lenient = ReadOptions { bad_values: BadValues::Hive, ..options(schema, &COMMAS) };
        assert_eq!(read(TextFile, text.as_bytes(), &lenient).unwrap().last().unwrap(), last_row);
        assert_eq!(lenient.report.findings()[0].count, 1, "{text}");
    }
}

#[test]
fn empty_missing_and_terminated_fields_are_not_bad() {
    let rows = read(TextFile, b"\xEF\xBB\xBF,,\r\n1.0\r2,b,\n", &options("a int, b string", &COMMAS)).unwrap();
    assert_eq!(rows, [r#"{"a":null,"b":""}"#, r#"{"a":1,"b":null}"#, r#"{"a":2,"b":"b"}"#]);
}

#[test]
fn a_file_with_no_schema_has_string_columns() {
    let rows = read(TextFile, b"1\n2\x01\\N\x01c", &options("", &[])).unwrap();
    assert_eq!(rows, [r#"{"_c0":"1","_c1":null,"_c2":null}"#, r#"{"_c0":"2","_c1":null,"_c2":"c"}"#]);
}

/// Reads escaped text whose null marker is `NULL`, and writes it with other options.
fn rewrite(schema: &str, text: &str, write: &WriteOptions) -> Result<Vec<u8>> {
    let options = options(schema, &[("escape.delim", "\\"), ("serialization.null.format", "NULL")]);
    let reader = TextFile.open(Arc::new(MemorySource::new("file", text.to_owned())), &options)?;
    let batches = read_batches(reader.clone(), &ReadRequest::new(0..reader.schema().len()))?;
    write_file(&TextFile, reader.schema(), write, &batches)
}

#[test]
fn what_would_not_read_back_is_refused() {
    let cases = [
        ("a string", "a\nb\nc\nd,e", COMMAS[0], "row 4, column `a`: \"d,e\" holds the delimiter"),
        ("a string", r"a\nb", COMMAS[0], "holds a line break"),
        ("a string", r"\\N", COMMAS[0], "as the null marker"),
        ("a array<int>", "NULL", ("serialization.null.format", "\u{2}"), "two meanings"),
        ("a array<array<int>>", "1\u{2}", ("serialization.null.format", ""), "as the null marker"),
        ("a map<timestamp,int>", "2020-01-02 03:04:05\u{3}1", COMMAS[2], "holds a delimiter"),
        ("a string", "漢", ("serialization.encoding", "ISO-8859-1"), "cannot be written in ISO-8859-1"),
    ];
    for (schema, text, pair, message) in cases {
        let write = WriteOptions { properties: properties(&[pair]), ..Default::default() };
        let error = rewrite(schema, text, &write).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
    let lossy = WriteOptions { allow_loss: true, ..Default::default() };
    assert_eq!(rewrite("a string", r"a\nb", &lossy).unwrap(), b"a b\n");
    assert_eq!(lossy.report.findings()[0].count, 1);
}

#[test]
fn a_first_value_keeps_its_byte_order_mark() {
    let file = rewrite("a string", "\u{FEFF}\u{FEFF}a", &WriteOptions::default()).unwrap();
    assert_eq!(read(TextFile, &file, &options("a string", &[])).unwrap(), ["{\"a\":\"\u{FEFF}a\"}"]);
}

#[test]
fn open_csv_conforms_where_it_has_no_null_strings() {
    let mut suite = suite(&[]);
    suite.holds = |ty| !ty.is_nested() && !ty.is_text() && *ty != HiveType::Binary;
    suite.read.serde = Some(Arc::new(hformat_open_csv::OpenCsv));
    suite.write.serde = suite.read.serde.clone();
    suite.check_round_trips();
    let file = rewrite("a string, b string", "\"\\\\,\u{1}NULL", &suite.write).unwrap();
    assert_eq!(file, b"\"\"\"\\\\,\"\n");
    assert_eq!(rewrite("a string, b string", "NULL\u{1}b", &suite.write).unwrap_err().kind(), ErrorKind::Loss);
}
