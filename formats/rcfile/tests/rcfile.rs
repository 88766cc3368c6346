//! RCFile, with text and binary cells.

#[path = "../../text/tests/support/mod.rs"]
mod support;

use std::{fs, sync::Arc};

use arrow_array::StringArray;
use hformat_conformance::{Generator, Palette, Shape, Suite, read_rows, write_file};
use hformat_core::{
    Codec, ErrorKind, HiveType, InputFormat, MemorySource, ReadOptions, Registry, Schema, WriteOptions, column,
    serde::SerDe,
};
use hformat_lazy_binary::LazyBinary;
use hformat_lazy_simple::Delimited;
use hformat_rcfile::RcFile;
use hformat_table::TableDef;
use support::{options, read, testdata};

#[test]
fn binary_cells_conform_in_every_codec() {
    use Codec::*;
    let codecs = vec![Snappy, None, Deflate, Gzip, Bzip2, Lz4, Zstd, Lzo];
    // An empty binary or varchar has no cell.
    let suite = Suite {
        codecs,
        holds: |ty| !matches!(ty, HiveType::Binary | HiveType::Varchar(_)),
        ..Suite::new(RcFile, RcFile)
    };
    suite.check_round_trips();
    suite.check_damage();
    suite.check_merging();
}

#[test]
fn text_cells_conform() {
    let mut suite = support::delimited(Suite::new(RcFile, RcFile), &[("escape.delim", "\\")]);
    suite.write.serde = Some(Arc::new(Delimited::Columnar));
    suite.check_round_trips();
}

#[test]
fn hives_files_read_as_in_hive() {
    let mut serdes = Registry::default();
    hformat_lazy_simple::register(&mut serdes);
    hformat_lazy_binary::register(&mut serdes);
    support::check_hives_files(RcFile, &serdes, 10);
}

#[test]
fn the_wrong_serde_is_named_and_an_unnamed_one_is_found() {
    let (text, binary): (Arc<dyn SerDe>, Arc<dyn SerDe>) =
        (Arc::new(Delimited::Columnar), Arc::new(LazyBinary::Columnar));
    let kinds =
        [("text", &text, &binary, "by ColumnarSerDe,"), ("binary", &binary, &text, "by LazyBinaryColumnarSerDe,")];
    for ((kind, right, wrong, message), shape) in kinds.iter().flat_map(|kind| [(kind, "primitives"), (kind, "nested")])
    {
        let case = testdata().join(format!("rcfile-{kind}-{shape}"));
        let table: TableDef = fs::read_to_string(case.join("table.sql")).unwrap().parse().unwrap();
        let file = fs::read(case.join("data/000000_0")).unwrap();
        let with = |serde: Option<&Arc<dyn SerDe>>| {
            let options =
                ReadOptions { schema: Some(table.columns.clone()), serde: serde.cloned(), ..options("", &[]) };
            read(RcFile, &file, &options)
        };
        assert!(with(Some(wrong)).unwrap_err().to_string().contains(message), "{case:?}");
        assert_eq!(with(None).unwrap(), with(Some(right)).unwrap());
        let first_look = RcFile.open(Arc::new(MemorySource::new("file", file)), &options("", &[])).unwrap();
        assert_eq!(first_look.schema()[0].ty, if *kind == "text" { HiveType::String } else { HiveType::Binary });
    }
}

#[test]
fn an_unwanted_column_is_never_inflated() {
    let schema: Schema = "a int, b string".parse().unwrap();
    let batch = Generator::new(1, Palette::default(), Shape::Rising, 0.0).batch(&schema, 100);
    let write = WriteOptions { compression: Some(Codec::Gzip.into()), ..Default::default() };
    let mut file = write_file(&RcFile, &schema, &write, &[batch]).unwrap();
    *file.last_mut().unwrap() ^= 1;
    let reader = RcFile.open(Arc::new(MemorySource::new("file", file)), &options("a int, b string", &[])).unwrap();
    assert_eq!(read_rows(reader.clone(), &schema, &[0], 1 << 20).unwrap().len(), 100);
    assert!(read_rows(reader, &schema, &[1], 1 << 20).unwrap_err().byte().is_some());
}

#[test]
fn an_empty_value_with_no_cell_is_refused() {
    for (columns, is_stored) in [("a string", true), ("a char(2)", true), ("a varchar(2)", false), ("a binary", false)]
    {
        let schema: Schema = columns.parse().unwrap();
        let batch = column::batch(&schema, vec![Arc::new(StringArray::from(vec![""]))], 1).unwrap();
        match write_file(&RcFile, &schema, &WriteOptions::default(), &[batch]) {
            Ok(file) => assert!(is_stored && read(RcFile, &file, &options(columns, &[])).unwrap() == [r#"{"a":""}"#]),
            Err(error) => assert!(!is_stored && error.kind() == ErrorKind::Loss, "{columns}: {error}"),
        }
    }
}
