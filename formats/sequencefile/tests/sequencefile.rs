//! SequenceFile, with text and binary values.

#[path = "../../text/tests/support/mod.rs"]
mod support;

use std::sync::Arc;

use hformat_conformance::Suite;
use hformat_core::{Codec, ErrorKind, ReadOptions, Registry};
use hformat_lazy_binary::LazyBinary;
use hformat_lazy_simple::Delimited;
use hformat_sequencefile::SequenceFile;
use support::{options, properties, read, testdata};

fn binary_suite(codecs: &[Codec], mode: &str) -> Suite {
    let mut suite = Suite { codecs: codecs.into(), ..Suite::new(SequenceFile, SequenceFile) };
    suite.write.serde = Some(Arc::new(LazyBinary::Rows));
    suite.write.properties = properties(&[("io.seqfile.compression.type", mode)]);
    suite
}

#[test]
fn binary_values_conform_in_every_mode_and_codec() {
    use Codec::*;
    let blocks = binary_suite(&[Snappy, None, Deflate, Gzip, Bzip2, Lz4, Zstd, Lzo], "BLOCK");
    for suite in [blocks, binary_suite(&[Lz4, Zstd], "RECORD")] {
        suite.check_round_trips();
        suite.check_damage();
        suite.check_merging();
    }
}

#[test]
fn text_values_conform() {
    support::delimited(Suite::new(SequenceFile, SequenceFile), &[("escape.delim", "\\")]).check_round_trips();
}

#[test]
fn hives_files_read_as_in_hive() {
    let mut serdes = Registry::default();
    hformat_lazy_simple::register(&mut serdes);
    hformat_lazy_binary::register(&mut serdes);
    support::check_hives_files(SequenceFile, &serdes, 12);
}

/// An uncompressed file of one record.
fn one_record(key_class: &str, key: &[u8], value_class: &str, value: &[u8]) -> Vec<u8> {
    let mut file = b"SEQ\x06".to_vec();
    for class in [key_class, value_class] {
        hformat_hadoop::vint::write_prefixed(&mut file, format!("org.apache.hadoop.io.{class}").as_bytes());
    }
    file.extend([0; 22]);
    file.extend([key.len() + value.len(), key.len()].map(|size| (size as u32).to_be_bytes()).as_flattened());
    [&file, key, value].concat()
}

#[test]
fn with_no_schema_a_plain_file_has_keys_and_values_and_a_hive_file_has_fields() {
    let cases = [
        (one_record("IntWritable", &[0xFF; 4], "Text", b"\x01a"), r#"{"key":-1,"value":"a"}"#),
        (one_record("NullWritable", b"", "VLongWritable", b"\x8F\x80"), r#"{"key":null,"value":128}"#),
        (one_record("MapWritable", b"abc", "FloatWritable", b"\x3F\xC0\0\0"), r#"{"key":"YWJj","value":1.5}"#),
        (one_record("BytesWritable", &[0; 4], "Text", b"\x03a\x01b"), r#"{"_c0":"a","_c1":"b"}"#),
    ];
    for (file, row) in cases {
        assert_eq!(read(SequenceFile, &file, &options("", &[])).unwrap(), [row]);
    }
}

#[test]
fn the_wrong_serde_is_named_and_an_unnamed_one_is_found() {
    let file = one_record("BytesWritable", &[0; 4], "BytesWritable", b"\0\0\0\x02\x01\x07");
    assert_eq!(read(SequenceFile, &file, &options("a int", &[])).unwrap(), [r#"{"a":7}"#]);
    let as_text = ReadOptions { serde: Some(Arc::new(Delimited::LazySimple)), ..options("a int", &[]) };
    assert!(read(SequenceFile, &file, &as_text).unwrap_err().to_string().contains("LazyBinarySerDe"));
}

#[test]
fn a_cut_or_a_bad_sync_is_an_error_with_its_offset() {
    let file = std::fs::read(testdata().join("sequencefile-block-gzip/data/000000_0")).unwrap();
    let mut bad_sync = file.clone();
    bad_sync[file.windows(4).rposition(|bytes| bytes == [0xFF; 4]).unwrap() + 9] ^= 1;
    for damaged in [&file[..file.len() - 1], &bad_sync] {
        let error = read(SequenceFile, damaged, &options("", &[])).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && error.byte().is_some(), "{error}");
    }
}
