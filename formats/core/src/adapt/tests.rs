use std::sync::Arc;

use arrow_array::{BinaryArray, StringArray};

use super::*;
use crate::{BadValues, ErrorKind, literal::Printer};

fn typed(text: &str, ty: &HiveType) -> ArrayRef {
    let array: ArrayRef = Arc::new(StringArray::from(vec![text]));
    cast(&array, &HiveType::String, ty, &mut ReadOptions::default().gate("")).unwrap()
}

#[test]
fn a_cast_keeps_a_value_or_goes_through_the_gate() {
    let cases = [
        ("127", "int", "tinyint", "127", true),
        ("128", "int", "tinyint", "NULL", false),
        ("-1.9", "double", "int", "-1", false),
        ("1.0E10", "double", "bigint", "10000000000", true),
        ("9007199254740993", "bigint", "double", "9.007199254740992E15", false),
        ("0.1", "double", "float", "0.1", true),
        ("0.123456789012", "double", "float", "0.12345679", false),
        ("0.1", "float", "double", "0.10000000149011612", true),
        ("NaN", "double", "float", "NaN", true),
        ("1.25", "decimal(5,2)", "decimal(20,3)", "1.250", true),
        ("1.25", "decimal(5,2)", "decimal(5,1)", "1.3", false),
        ("0.12345678901234567891", "decimal(21,20)", "double", "0.12345678901234568", false),
        ("2020-02-29 00:00:01", "timestamp", "date", "2020-02-29", false),
        ("2020-02-29", "date", "timestamp", "2020-02-29 00:00:00", true),
        ("añb  ", "string", "char(3)", "añb", true),
        ("añ b", "string", "char(3)", "añ", false),
        ("12345", "int", "varchar(3)", "123", false),
    ];
    for (text, from, to, expected, exact) in cases {
        let (from, to) = (from.parse().unwrap(), to.parse().unwrap());
        let lenient = ReadOptions { bad_values: BadValues::Hive, ..Default::default() };
        let result = cast(&typed(text, &from), &from, &to, &mut lenient.gate("c")).unwrap();
        assert_eq!(Printer::new(&to, &result).show(0), expected, "{text} from {from} to {to}");
        let strict = cast(&typed(text, &from), &from, &to, &mut ReadOptions::default().gate("c"));
        assert_eq!(strict.is_ok(), exact, "{text} from {from} to {to}");
    }
}

#[test]
fn a_character_split_between_two_values_is_not_utf8() {
    let schema: Schema = "s string".parse().unwrap();
    let halves: ArrayRef = Arc::new(BinaryArray::from(vec![&b"ok"[..], b"\xC3", b"\xA9"]));
    let error =
        check_utf8(&column::batch(&schema, vec![halves], 3).unwrap(), &schema, &ReadOptions::default()).unwrap_err();
    assert_eq!((error.kind(), error.row(), error.column()), (ErrorKind::BadValue, Some(1), Some("s")));
}

#[test]
fn the_fast_utf8_check_agrees_with_arrows() {
    let pieces: [&[u8]; 6] = [b"", b"a", b"\xC3", b"\xA9", "é".as_bytes(), b"\xED\xA0\x80"];
    for code in 0..pieces.len().pow(3) {
        let values = BinaryArray::from_iter_values([1, 6, 36].map(|place| pieces[code / place % 6]));
        let expected = StringArray::try_from_binary(values.clone()).is_ok();
        assert_eq!(as_utf8(&(Arc::new(values.clone()) as ArrayRef)).is_some(), expected, "{values:?}");
    }
}

#[test]
fn only_columns_whose_values_survive_are_offered_for_skipping() {
    let file: Schema = "A int, b float, s struct<x:string,gone:int>".parse().unwrap();
    let table: Schema = "s struct<new:int,x:string>, b double, a bigint, c int".parse().unwrap();
    let adapter = Adapter::new(&file, ColumnMatching::ByName, &table, &[0, 1, 2, 3]).unwrap();
    let source = |names: &[&str]| adapter.source_of(&Column::resolve(&table, names).unwrap()).map(|column| column.path);
    assert_eq!([source(&["a"]), source(&["s", "x"])], [Some(vec![0]), Some(vec![2, 0])]);
    assert_eq!([source(&["b"]), source(&["c"]), source(&["s", "new"])], [None, None, None]);
    let unmatched = Unmatched::between(&file, &table, ColumnMatching::ByName);
    assert_eq!((unmatched.added.join(" "), unmatched.dropped.join(" ")), ("s.new c".into(), "s.gone".into()));
}
