//! Files as people export and type them.

use std::sync::Arc;

use hformat_conformance::{json_rows, read_batches, write_file};
use hformat_core::{InputFormat, MemorySource, Profile, ReadOptions, ReadRequest, Result, WriteOptions};
use hformat_interchange::{Csv, JsonLines};

/// The schema and then the rows, read in splits of a few bytes.
fn read(format: &dyn InputFormat, text: impl Into<Vec<u8>>, schema: Option<&str>) -> Result<String> {
    let options = ReadOptions { schema: schema.map(|it| it.parse().unwrap()), ..Default::default() };
    let reader = format.open(Arc::new(MemorySource::new("file", text.into())), &options)?;
    let mut request = ReadRequest::new(0..reader.schema().len());
    request.split_size = 7;
    Ok(format!(
        "{} {}",
        reader.schema(),
        json_rows(reader.schema(), &read_batches(reader.clone(), &request)?).join(" ")
    ))
}

#[test]
fn a_csv_file_means_the_same_however_it_was_saved() {
    let clean = "id,note\n1,\"a,\"\"b\"\"\"\n2,\n3,\"\"\n4,5\" disk\n";
    let expected = r#"struct<id:bigint,note:string> {"id":1,"note":"a,\"b\""} {"id":2,"note":null} {"id":3,"note":""} {"id":4,"note":"5\" disk"}"#;
    let utf16 = "\u{FEFF}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 10] = [
        clean.into(),
        clean.trim_end().into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r\r").into(),
        clean.replace(',', ";").replace("a;", "a,").into(),
        format!("\u{FEFF}Sales report,\n\n{clean}").into(),
        format!("sep=,\n{clean}").into(),
        clean.replace('\n', ",\n").into(),
        clean.replace(',', ", ").replace("a, ", "a,").into(),
        utf16,
    ];
    for text in variants {
        assert_eq!(read(&Csv::Commas, text.clone(), None).unwrap(), expected, "{}", text.escape_ascii());
    }
}

#[test]
fn a_blank_line_is_null_in_a_file_of_one_column() {
    assert_eq!(read(&Csv::Commas, "n\r\n\r\n1\r\n", None).unwrap(), r#"struct<n:bigint> {"n":null} {"n":1}"#);
}

#[test]
fn delimiters_in_a_lone_column_stay_in_it() {
    let expected = r#"struct<tags:string> {"tags":"a;b"} {"tags":"c"}"#;
    assert_eq!(read(&Csv::Commas, "tags\na;b\nc\n", None).unwrap(), expected);
    let text = "tags\n\"a;b\"\n\"c|d\"\n";
    let reader = Csv::Commas.open(Arc::new(MemorySource::new("file", text)), &ReadOptions::default()).unwrap();
    let batches = read_batches(reader.clone(), &ReadRequest::new([0])).unwrap();
    assert_eq!(write_file(&Csv::Commas, reader.schema(), &WriteOptions::default(), &batches).unwrap(), text.as_bytes());
}

#[test]
fn what_cannot_be_read_exactly_is_named() {
    for (text, schema, message) in [
        ("a,b\n1\n", None, "has 1 cells, not 2"),
        ("a,b\n1,2,3\n", None, "has 3 cells, not 2"),
        ("a,b\n1,\"open\n2,x\n", None, "opens a quote"),
        ("Who,,Sum\nid,name,n\n1,x,2\n", None, "both look like headers"),
        ("1,x\n2,y\n", None, "header=false"),
        ("x,y\n", Some("a int, b int"), "names none of the schema's columns"),
        ("b;A\n01/02/2024;1\n", Some("a int, b date"), "column `b`: \"01/02/2024\" does not fit date"),
    ] {
        let error = read(&Csv::Commas, text, schema).unwrap_err().to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
    assert!(read(&JsonLines, "{\"a\":1}\n{\"a\":", None).unwrap_err().to_string().contains("not valid JSON"));
    assert!(read(&JsonLines, "[{\"a\":1}]", None).unwrap_err().to_string().contains("jq -c"));
}

#[test]
fn json_types_widen_and_mixed_values_keep_their_text() {
    let text = "{\"n\":1,\"m\":[1],\"s\":{\"a\":\"7\"}}\n\n{\"m\":{\"k\":2},\"n\":2.50,\"s\":{\"b\":[]}}";
    let expected = r#"struct<n:decimal(18,2),m:string,s:struct<a:string,b:array<string>>> {"n":"1.00","m":"[1]","s":{"a":"7","b":null}} {"n":"2.50","m":"{\"k\":2}","s":{"a":null,"b":[]}}"#;
    assert_eq!(read(&JsonLines, text, None).unwrap(), expected);
}

#[test]
fn only_the_spreadsheet_profile_guards_formulas() {
    let reader = Csv::Commas
        .open(Arc::new(MemorySource::new("file", "=h,n\n =1+1,-5\nx;@y,\n")), &ReadOptions::default())
        .unwrap();
    let batches = read_batches(reader.clone(), &ReadRequest::new([0, 1])).unwrap();
    let write = |profile| {
        write_file(&Csv::Commas, reader.schema(), &WriteOptions { profile, ..Default::default() }, &batches).unwrap()
    };
    assert_eq!(write(Profile::Modern), b"=h,n\n =1+1,-5\nx;@y,\n");
    assert_eq!(write(Profile::Spreadsheet), "\u{FEFF}\"'=h\",\"n\"\n\"' =1+1\",-5\n\"x;@y\",\n".as_bytes());
}
