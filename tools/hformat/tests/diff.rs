//! What counts as the same rows.

mod common;

use common::Folder;
use hformat::Difference;

#[test]
fn values_are_compared_whatever_their_types() {
    let cases = [
        ("a tinyint", "1", "A decimal(20,2)", "1.00", true),
        ("a char(5)", "x", "a string", "x", true),
        ("a char(5)", "x", "a string", "x ", false),
        ("a float", "0.1", "a double", "0.1", true),
        ("a float", "0.1", "a double", "0.10000000149011612", true),
        ("a float", "0.1", "a double", "0.100000001", false),
        ("a bigint", "9007199254740993", "a double", "9007199254740992", false),
        ("a double", "0.0", "a double", "-0.0", false),
        ("a double", "NaN", "a double", "NaN", true),
        ("a date", "2020-01-02", "a timestamp", "2020-01-02 00:00:00", true),
        ("a timestamp", "2020-01-02 00:00:00.000000001", "a timestamp", "2020-01-02 00:00:00", false),
        ("a int", "7", "a string", "007", false),
        ("a string", "", "a string", "\\N", false),
        ("a int", "0", "a int", "\\N", false),
        ("a int, b int", "1|2", "b int, a int", "2|1", true),
        ("a int, b int", "1|2", "a int, b int", "2|1", false),
        ("a int, b int", "1|2", "_col0 int, _col1 int", "1|2", true),
        ("a int, b int", "1|\\N", "a int", "1", false),
        ("a map<string,int>", "x:1,y:2", "a map<string,bigint>", "y:2,x:1", true),
        ("a map<string,int>", "x:1,y:2", "a map<string,int>", "x:2,y:1", false),
        ("a array<int>", "1,2", "a array<int>", "2,1", false),
        ("a array<int>", "", "a array<int>", "\\N", false),
        ("a struct<x:int,y:int>", "\\N,\\N", "a struct<x:int,y:int>", "\\N", false),
        ("a uniontype<int,int>", "0,5", "a uniontype<int,int>", "1,5", false),
        ("a array<int>", "1", "a int", "1", false),
    ];
    for (left_schema, left, right_schema, right, equal) in cases {
        let folder = Folder::new();
        let scans = [
            folder.text("left", left_schema, &format!("{left}\n")),
            folder.text("right", right_schema, &format!("{right}\n")),
        ];
        for (first, ordered) in [(0, true), (1, false)] {
            let outcome = scans[first].diff(&scans[1 - first], ordered).unwrap();
            assert_eq!(outcome.is_equal(), equal, "{left} as {left_schema}, {right} as {right_schema}: {outcome:?}");
        }
    }
}

#[test]
fn differences_are_placed_and_repeats_are_counted() {
    let (folder, schema) = (Folder::new(), "id int, name string");
    let (left, right) = (
        folder.text("left", schema, "1|a\n2|b\n2|b\n3|c\n"),
        folder.text("right", schema, "1|a\n2|x\n2|b\n3|c\n3|c\n"),
    );
    let ordered = left.diff(&right, true).unwrap();
    assert_eq!((ordered.rows, ordered.differing_rows), ([4, 5], 1));
    assert_eq!(
        ordered.differences,
        [Difference::Values { row: 1, columns: vec![("name".into(), ["\"b\"".into(), "\"x\"".into()])] }]
    );
    let unordered = left.diff(&right, false).unwrap().differences;
    for (row, times) in
        [(r#"{"id":2,"name":"b"}"#, [2, 1]), (r#"{"id":2,"name":"x"}"#, [0, 1]), (r#"{"id":3,"name":"c"}"#, [1, 2])]
    {
        assert!(unordered.contains(&Difference::Count { row: row.into(), times }), "{unordered:?}");
    }
    assert_eq!(unordered.len(), 3);
    assert!(!left.diff(&folder.text("short", schema, "1|a\n2|b\n"), true).unwrap().is_equal());
}
