//! Files that Hive and `apache-avro` wrote, ours as that crate reads them, and schema resolution.

use std::{path::Path, sync::Arc};

use apache_avro::types::Value;
use hformat_avro::Avro;
use hformat_conformance::{json_rows, read_batches, write_file};
use hformat_core::{
    ErrorKind, FileSource, InputFormat, MemorySource, Properties, ReadOptions, ReadRequest, Result, Source,
    WriteOptions,
};

const OLD: &str = r#"{"type":"record","name":"r","fields":[
    {"name":"id","type":"int"},
    {"name":"gone","type":{"type":"map","values":["null","string"]}},
    {"name":"state","type":{"type":"enum","name":"s","symbols":["OPEN","LOST"]}},
    {"name":"was","type":["string","null"]},
    {"name":"digest","type":{"type":"fixed","name":"d","size":2}}]}"#;

fn old_rows() -> Vec<Value> {
    let row = |id, state: (u32, &str), was: Option<&str>| {
        let gone = Value::Map([("k".to_owned(), Value::Union(1, Box::new("v".into())))].into());
        let was = was.map_or(Value::Union(1, Value::Null.into()), |was| Value::Union(0, Box::new(was.into())));
        let fields = [
            ("id", Value::Int(id)),
            ("gone", gone),
            ("state", Value::Enum(state.0, state.1.into())),
            ("was", was),
            ("digest", Value::Fixed(2, vec![0, 1])),
        ];
        Value::Record(fields.map(|(name, value)| (name.to_owned(), value)).to_vec())
    };
    vec![row(1, (0, "OPEN"), Some("a")), row(-2, (1, "LOST"), None)]
}

fn old_file() -> MemorySource {
    let schema = apache_avro::Schema::parse_str(OLD).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    writer.extend(old_rows()).unwrap();
    MemorySource::new("old", writer.into_inner().unwrap())
}

fn literal(schema: &str) -> Properties {
    Properties::from_iter([("avro.schema.literal", schema)])
}

fn rows(source: impl Source + 'static, options: &ReadOptions) -> Result<Vec<String>> {
    let reader = Avro.open(Arc::new(source), options)?;
    Ok(json_rows(reader.schema(), &read_batches(reader.clone(), &ReadRequest::new(0..reader.schema().len()))?))
}

#[test]
fn the_tables_schema_promotes_renames_drops_and_fills_in() {
    let new = r#"{"type":"record","name":"r","fields":[
        {"name":"now","aliases":["was"],"type":["null","bytes"]},
        {"name":"id","type":["null","double","string"]},
        {"name":"state","type":{"type":"enum","name":"s","symbols":["OTHER","OPEN"],"default":"OTHER"}},
        {"name":"tags","type":{"type":"array","items":"long"},"default":[3,4]}]}"#;
    let expected = [
        r#"{"now":"YQ==","id":{"tag":0,"value":1.0},"state":"OPEN","tags":[3,4]}"#,
        r#"{"now":null,"id":{"tag":0,"value":-2.0},"state":"OTHER","tags":[3,4]}"#,
    ];
    assert_eq!(rows(old_file(), &ReadOptions { properties: literal(new), ..Default::default() }).unwrap(), expected);
    for (field, message) in [
        (r#"{"name":"id","type":"string"}"#, "cannot read as string"),
        (r#"{"name":"new","type":"int"}"#, "no valid default"),
    ] {
        let properties = literal(&format!(r#"{{"type":"record","name":"r","fields":[{field}]}}"#));
        let error = rows(old_file(), &ReadOptions { properties, ..Default::default() }).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn apache_avro_reads_what_we_write_in_a_tables_own_schema() {
    let reader = Avro.open(Arc::new(old_file()), &ReadOptions::default()).unwrap();
    let batches = read_batches(reader.clone(), &ReadRequest::new(0..5)).unwrap();
    let write = |schema: &str| {
        let options =
            WriteOptions { properties: literal(schema), compression: "deflate".parse().ok(), ..Default::default() };
        write_file(&Avro, reader.schema(), &options, &batches)
    };
    let file = write(OLD).unwrap();
    assert_eq!(apache_avro::Reader::new(&file[..]).unwrap().collect::<Result<Vec<_>, _>>().unwrap(), old_rows());
    for (old, new) in [(r#"["string","null"]"#, r#""string""#), ("LOST", "GONE"), (r#""size":2"#, r#""size":3"#)] {
        assert_eq!(write(&OLD.replace(old, new)).unwrap_err().kind(), ErrorKind::Loss, "{new}");
    }
}

#[test]
fn recursive_and_exploding_schemas_are_refused() {
    let list = r#"{"type":"record","name":"Node","namespace":"a","fields":[{"name":"next","type":["null","Node"]}]}"#;
    assert!(hformat_avro::table_schema(&literal(list)).unwrap_err().to_string().contains("`Node` is recursive"));
    let doubling = (1..60).fold(r#"{"type":"fixed","name":"r0","size":0}"#.to_owned(), |inner, at| {
        format!(r#"{{"type":"record","name":"r{at}","fields":[{{"name":"a","type":{inner}}},{{"name":"b","type":"r{}"}}]}}"#, at - 1)
    });
    assert_eq!(hformat_avro::table_schema(&literal(&doubling)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn hives_timestamps_are_wall_clocks_in_its_zone_and_a_cut_file_is_an_error() {
    let file =
        FileSource::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive/zone-avro/data/000000_0"))
            .unwrap();
    let options = ReadOptions { timezone: "America/Los_Angeles".parse().ok(), ..Default::default() };
    let summer = r#"{"id":6,"t":"2021-07-01 12:00:00.123","d":"2021-07-01","ts":["2021-07-01 12:00:00.123"]}"#;
    assert_eq!(rows(file.clone(), &options).unwrap()[6], summer);
    let error = rows(MemorySource::new("cut", file.read(0..file.size() - 1).unwrap()), &options).unwrap_err();
    assert!(error.kind() == ErrorKind::Corrupt && error.byte().is_some(), "{error}");
}
