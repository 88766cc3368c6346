//! What the tests of the three containers share.

use std::{fs, io::Read, path::Path, sync::Arc};

use hformat_conformance::{Palette, Suite, json_rows, read_batches};
use hformat_core::{
    BadValues, FileReader, FileSource, HiveType, InputFormat, MemorySource, Properties, ReadOptions, ReadRequest,
    Registry, Result,
    adapt::{Adapter, check_utf8},
};
use hformat_table::TableDef;
use serde_json::Value;

pub fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().copied().collect()
}

/// Options with this schema, or with none if it is empty.
pub fn options(schema: &str, pairs: &[(&str, &str)]) -> ReadOptions {
    let schema = (!schema.is_empty()).then(|| schema.parse().unwrap());
    ReadOptions { schema, properties: properties(pairs), assume_utc: true, ..Default::default() }
}

/// Narrows a suite to what delimited text with these properties holds: there `[NULL]` is NULL, and `[[]]` is `[]`.
pub fn delimited(mut suite: Suite, pairs: &[(&str, &str)]) -> Suite {
    let control_text = properties(pairs).get("escape.delim").is_some();
    suite.palette = Palette { control_text, empty_bytes: false, inner_nulls: false, ..Default::default() };
    suite.holds = |ty| !matches!(ty, HiveType::Array(element) if matches!(**element, HiveType::Array(_)));
    (suite.read.properties, suite.write.properties) = (properties(pairs), properties(pairs));
    suite
}

fn rows(reader: Arc<dyn FileReader>, options: &ReadOptions, split_size: usize) -> Result<Vec<String>> {
    let schema = reader.schema().clone();
    let adapter = Adapter::new(&schema, reader.column_matching(), &schema, &Vec::from_iter(0..schema.len()))?;
    let mut request = ReadRequest::new(adapter.source_columns().iter().copied());
    request.split_size = split_size;
    let batches = read_batches(reader, &request)?;
    let adapted = batches.iter().map(|batch| check_utf8(&adapter.apply(batch, options)?, &schema, options));
    Ok(json_rows(&schema, &adapted.collect::<Result<Vec<_>>>()?))
}

/// A file's rows as JSON.
pub fn read(format: impl InputFormat, file: &[u8], options: &ReadOptions) -> Result<Vec<String>> {
    rows(format.open(Arc::new(MemorySource::new("file", file.to_vec())), options)?, options, 1 << 20)
}

/// Java and Rust may print one float with different digits.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() && a != b => {
            let [a, b] = [a, b].map(|number| number.as_f64().unwrap() as f32);
            a.to_bits() == b.to_bits()
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && a.iter().all(|(key, a)| same(a, &b[key])),
        _ => left == right,
    }
}

pub fn testdata() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive")
}

/// Every case in `testdata/hive` that is named after the format reads as it does in Hive, in small and large splits.
pub fn check_hives_files(format: impl InputFormat, serdes: &Registry, at_least: usize) {
    let cases = fs::read_dir(testdata()).unwrap().map(|entry| entry.unwrap());
    let cases: Vec<_> = cases.filter(|it| it.file_name().to_string_lossy().starts_with(format.name())).collect();
    assert!(cases.len() >= at_least, "only {} cases", cases.len());
    for case in cases.iter().map(fs::DirEntry::path) {
        let table: TableDef = fs::read_to_string(case.join("table.sql")).unwrap().parse().unwrap();
        let options = ReadOptions {
            schema: Some(table.columns),
            serde: table.serde.map(|class| serdes.serde(&class).unwrap()),
            properties: table.properties,
            bad_values: BadValues::Hive,
            assume_utc: true,
            ..Default::default()
        };
        let (mut expected, packed) = (String::new(), fs::File::open(case.join("expected.jsonl.gz")).unwrap());
        flate2::read::GzDecoder::new(packed).read_to_string(&mut expected).unwrap();
        let mut files: Vec<_> = fs::read_dir(case.join("data")).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        for split_size in [7, 1 << 20] {
            let read = |file| rows(format.open(Arc::new(FileSource::open(file)?), &options)?, &options, split_size);
            let found = files.iter().flat_map(|file| read(file).unwrap_or_else(|error| panic!("{file:?}: {error}")));
            let found: Vec<String> = found.collect();
            assert_eq!(found.len(), expected.lines().count(), "{case:?}");
            for (found, expected) in found.iter().zip(expected.lines()) {
                let [left, right] = [found, expected].map(|row| serde_json::from_str(row).unwrap());
                assert!(same(&left, &right), "{case:?}:\n{found}\n{expected}");
            }
        }
    }
}
