use hformat_core::{Field, HiveType};

use super::*;

const TYPED: &str = "\u{FEFF}-- Don't drop\r\nUSE sales; drop table if exists orders;\r
create external table if not exists sales.orders ( /* key */ id bigint not null comment 'it\\'s; the key',
  `a``b` map<string, array<int>> , day_count INT DEFAULT 0, constraint pk primary key (id) disable novalidate)
comment \"nightly\" partitioned by (day date)
clustered by (id) sorted by (id desc) into 8 buckets
row format delimited fields terminated by '\\073' escaped by '\\\\' null defined as ''
stored as sequencefile location '/data' tblproperties ('bucketing_version' = '2');
alter table sales.orders add partition (day = '2020-01-01');";

const SHOWN: &str = "+----------------------------------------------------+
|                   createtab_stmt                   |
+----------------------------------------------------+
| CREATE EXTERNAL TABLE `sales.orders`(              |
|   `id` bigint COMMENT 'it\\'s\\; the key',         |
|   `a``b` map<string,array<int>>,                   |
|   `day_count` int)                                 |
| COMMENT 'nightly'                                  |
| PARTITIONED BY (                                   |
|   `day` date)                                      |
| CLUSTERED BY (id) SORTED BY (id DESC) INTO 8 BUCKETS |
| ROW FORMAT SERDE                                   |
|   'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'  |
| WITH SERDEPROPERTIES (                             |
|   'escape.delim'='\\\\', 'field.delim'='\\u003B', 'serialization.null.format'='') |
| STORED AS INPUTFORMAT                              |
|   'org.apache.hadoop.mapred.SequenceFileInputFormat'  |
| OUTPUTFORMAT                                       |
|   'org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat' |
| LOCATION '/data'                                   |
| TBLPROPERTIES ('bucketing_version'='2')            |
+----------------------------------------------------+
21 rows selected (0.1 seconds)";

fn parse(text: &str) -> TableDef {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn a_typed_a_shown_and_a_printed_statement_give_one_table() {
    let table = parse(TYPED);
    assert_eq!((table.database.as_deref(), &*table.name, table.external), (Some("sales"), "orders", true));
    assert_eq!(table.columns.to_string(), "struct<id:bigint,`a``b`:map<string,array<int>>,day_count:int>");
    assert_eq!(table.partition_columns.to_string(), "struct<day:date>");
    assert_eq!(table.column_comments["id"], "it's; the key");
    assert_eq!((table.format.as_deref(), table.properties.get("field.delim")), (Some("sequencefile"), Some(";")));
    let sorted_by = vec![SortKey { column: "id".into(), descending: true }];
    assert_eq!(table.bucketing, Some(Bucketing { columns: vec!["id".into()], sorted_by, count: 8, version: 2 }));
    assert_eq!(parse(SHOWN), table);
    assert_eq!(parse(&table.to_string()), table);
}

#[test]
fn clauses_imply_formats_serdes_and_types() {
    let cases = [
        ("", None, None, "struct<a:int,b:date>"),
        ("STORED AS JSONFILE", Some("text"), Some(storage::JSON), "struct<a:int,b:date>"),
        ("STORED AS RCFILE", Some("rcfile"), Some(storage::BINARY_COLUMNAR), "struct<a:int,b:date>"),
        ("ROW FORMAT SERDE 'org.apache.hadoop.hive.ql.io.orc.OrcSerde'", Some("orc"), None, "struct<a:int,b:date>"),
        ("USING parquet PARTITIONED BY (b)", Some("parquet"), None, "struct<a:int>"),
        (
            "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'",
            None,
            Some(storage::OPEN_CSV),
            "struct<a:string,b:string>",
        ),
    ];
    for (clauses, format, serde, columns) in cases {
        let table = parse(&format!("CREATE TABLE t (a INT, b DATE) {clauses}"));
        assert_eq!((table.format.as_deref(), table.serde.as_deref()), (format, serde), "{clauses}");
        assert_eq!(table.columns.to_string(), columns);
    }
}

#[test]
fn any_text_stays_text_when_printed() {
    let text = "a`'\"); DROP TABLE t; -- ${x} \\% \\u0041 \0\u{1}1\r\n\u{85}é😀";
    let table = TableDef {
        name: text.into(),
        columns: vec![Field::new(text, HiveType::Struct(vec![Field::new(text, HiveType::Int)]))].into(),
        comment: Some(text.into()),
        properties: [(text, text)].into_iter().collect(),
        ..Default::default()
    };
    assert_eq!(parse(&table.to_string()), table);
    assert!(!quote_string(text).contains(|c: char| c == ';' || c.is_control()));
}

#[test]
fn escapes_are_hives() {
    assert_eq!(unescape(r"\001\t\u0007\uD83D\uDE00\\N\N\%\200\0\é\"), "\u{1}\t\u{7}😀\\NN\\%200\0é\\");
}

#[test]
fn mistakes_are_named_with_their_place() {
    let cases = [
        ("", "line 1, column 1: expected CREATE TABLE, found the end"),
        ("CREATE TABLE t (\r\n  a INT\r\n  b INT)", "line 3, column 3: expected `,` or `)`, found `b INT)`"),
        ("CREATE TABLE t (a strng)", "did you mean `string`?"),
        ("CREATE TABLE t (a INT) STORED AS PARQET", "did you mean `PARQUET`?"),
        ("CREATE TABLE t (a INT) PARTITION BY (b INT)", "did you mean `PARTITIONED BY`?"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (A INT)", "`A` is defined twice"),
        ("CREATE TABLE t (a INT) CLUSTERED BY (b) INTO 2 BUCKETS", "`b`, which is not a column"),
        ("CREATE TABLE t (a INT) ROW FORMAT DELIMITED ESCAPED BY '\\'", "column 56: this string never ends"),
        ("CREATE TABLE t (a INT) COMMENT ‘x’", "curly quotes"),
        ("CREATE TABLE t (a INT); CREATE TABLE u (a INT)", "a second CREATE TABLE"),
        ("CREATE TABLE t (a INT); ALTER TABLE t ADD COLUMNS (b INT)", "expected the end, found `ALTER"),
        ("CREATE TABLE t AS SELECT 1", "from another table"),
        ("CREATE TABLE t", "no columns"),
    ];
    for (text, message) in cases {
        let error = text.parse::<TableDef>().unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}
