//! Each SerDe's reading, as its documentation and source describe it.

use hformat_core::{
    BadValues, ReadOptions, Result, Schema, WriteOptions,
    serde::{Records, SerDe},
};
use hformat_json::Dialect::{self, Hive, OpenX};

/// Reads a line, and prints it back in the same dialect or in canonical form.
fn read(
    dialect: Dialect,
    schema: &str,
    line: &str,
    properties: &[(&str, &str)],
    bad_values: BadValues,
) -> Result<[String; 2]> {
    let schema: Schema = schema.parse()?;
    let options = ReadOptions { properties: properties.iter().copied().collect(), bad_values, ..Default::default() };
    let reader = dialect.deserializer(&schema, &Vec::from_iter(0..schema.len()), &options)?;
    let batch =
        reader.deserialize(Records { data: line.as_bytes(), spans: std::slice::from_ref(&(0..line.len() as u32)) })?;
    let (mut canonical, mut written) = (Vec::new(), Vec::new());
    hformat_core::literal::json_lines(&mut canonical, &schema, &batch);
    if let Ok(writer) =
        dialect.serializer(&schema, &WriteOptions { properties: options.properties, ..Default::default() })
    {
        writer.serialize(&batch, &mut written, &mut Vec::new())?;
    }
    Ok([canonical, written].map(|text| String::from_utf8_lossy(text.trim_ascii()).into_owned()))
}

#[test]
fn each_dialect_has_its_own_leniencies() {
    let cases: [(_, _, _, &[_], _); 9] = [
        (Hive, "a int, b string", r#"{"B":[1, 2],"_col0":"7","x":0}"#, &[], r#"{"a":7,"b":"[1, 2]"}"#),
        (Hive, "m map<int,binary>", r#"{"m":{"1":"AAE="}}"#, &[], r#"{"m":{"1":"AAE="}}"#),
        (Hive, "b binary", r#"{"b":"a"}"#, &[("json.binary.format", "rawstring")], r#"{"b":"YQ=="}"#),
        (OpenX, "a string, b array<int>", r#"["x", 5]"#, &[], r#"{"a":"x","b":[5]}"#),
        (
            OpenX,
            "ts int, a_b int",
            r#"{"Timestamp":1,"a.b":2}"#,
            &[("mapping.ts", "timestamp"), ("dots.in.keys", "true")],
            r#"{"ts":1,"a_b":2}"#,
        ),
        (OpenX, "t int", r#"{"T":1}"#, &[("case.insensitive", "false")], r#"{"t":null}"#),
        (OpenX, "t int", r#"{"t":1,"#, &[("ignore.malformed.json", "true")], r#"{"t":null}"#),
        (
            OpenX,
            "t array<timestamp>",
            r#"{"t":[1.5,1000000000123]}"#,
            &[],
            r#"{"t":["1970-01-01 00:00:01.5","2001-09-09 01:46:40.123"]}"#,
        ),
        (
            OpenX,
            "u array<uniontype<int,string>>",
            r#"{"u":["12","x"]}"#,
            &[],
            r#"{"u":[{"tag":0,"value":12},{"tag":1,"value":"x"}]}"#,
        ),
    ];
    for (dialect, schema, line, properties, expected) in cases {
        assert_eq!(read(dialect, schema, line, properties, BadValues::Stop).unwrap()[0], expected, "{line}");
    }
}

#[test]
fn bad_values_stop_a_job_or_give_way() {
    for (schema, line, lenient) in [
        ("a int", r#"{"a":1,"A":2}"#, r#"{"a":2}"#),
        ("m map<int,int>", r#"{"m":{"1":1,"x":2,"1":3}}"#, r#"{"m":{"1":3}}"#),
        ("a tinyint", r#"{"a":300}"#, r#"{"a":null}"#),
        ("a array<int>", r#"{"a":5}"#, r#"{"a":null}"#),
        ("d decimal(3,1)", r#"{"d":1.25}"#, r#"{"d":"1.3"}"#),
    ] {
        assert_eq!(
            read(Hive, schema, line, &[], BadValues::Stop).unwrap_err().kind(),
            hformat_core::ErrorKind::BadValue,
            "{line}"
        );
        assert_eq!(read(Hive, schema, line, &[], BadValues::Hive).unwrap()[0], lenient);
    }
}

#[test]
fn rows_are_written_under_their_mapped_keys() {
    let line = r#"{"timestamp":"a\nb","b":"raw"}"#;
    assert_eq!(
        read(OpenX, "ts string, b binary", line, &[("mapping.ts", "timestamp")], BadValues::Stop).unwrap()[1],
        line
    );
}
