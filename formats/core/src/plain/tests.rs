use std::sync::Arc;

use arrow_array::{types::*, *};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, UnionFields};

use super::*;
use crate::{
    ErrorKind, ReadOptions, Schema, TimeUnit, TimestampStorage, WriteOptions, column,
    literal::{json_lines, parse_timestamp},
};

fn printed(schema: &Schema, batch: &RecordBatch) -> String {
    let mut text = Vec::new();
    json_lines(&mut text, schema, batch);
    let text = String::from_utf8(text).unwrap();
    text.lines().map(|line| &line[5..line.len() - 1]).collect::<Vec<_>>().join(" ")
}

fn imported(array: ArrayRef) -> crate::Result<(Schema, RecordBatch)> {
    let batch = RecordBatch::try_from_iter([("c", array)]).unwrap();
    let schema = hive_schema(&batch.schema())?;
    Ok((schema.clone(), import(&schema, &batch, &ReadOptions::default())?))
}

fn field(array: &ArrayRef) -> Arc<Field> {
    Field::new("x", array.data_type().clone(), true).into()
}

#[test]
fn every_arrow_form_comes_in_and_goes_out_with_its_values() {
    let ints: ArrayRef = Arc::new(Int32Array::from(vec![1, 2, 3, 4]));
    let words: ArrayRef = Arc::new(StringArray::from(vec![Some("a"), None]));
    let second_null = || Some(NullBuffer::from(vec![true, false, true]));
    let branches = UnionFields::try_new([5, 2], [field(&ints), field(&words)]).unwrap();
    let children = vec![ints.clone(), words.clone()];
    let dense = UnionArray::try_new(branches, vec![2, 5, 2].into(), Some(vec![0, 3, 1].into()), children).unwrap();
    let hidden = ListArray::new(field(&ints), OffsetBuffer::from_lengths([1, 2, 1]), ints.clone(), second_null());
    let view = ListViewArray::new(field(&ints), vec![2, 0].into(), vec![2, 3].into(), ints.clone(), None);
    let hundreds = Decimal128Array::from(vec![12]).with_precision_and_scale(2, -2).unwrap();
    let instant = TimestampSecondArray::from(vec![-1]).with_timezone("+02:00");
    let cases: [(ArrayRef, &str, &str); 13] = [
        (Arc::new(UInt8Array::from(vec![255])), "smallint", "255"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "decimal(20,0)", r#""18446744073709551615""#),
        (Arc::new(hundreds), "decimal(4,0)", r#""1200""#),
        (Arc::new(StringViewArray::from(vec![Some("é"), None])), "string", r#""é" null"#),
        (Arc::new(Date64Array::from(vec![-86_400_000])), "date", r#""1969-12-31""#),
        (Arc::new(instant), "timestamp with local time zone", r#""1969-12-31 23:59:59""#),
        (Arc::new(DictionaryArray::<UInt8Type>::from_iter([Some("b"), None])), "string", r#""b" null"#),
        (Arc::new(DictionaryArray::new(Int8Array::from(vec![1, 0]), words.clone())), "string", r#"null "a""#),
        (Arc::new(RunArray::try_new(&Int16Array::from(vec![2, 3]), &words).unwrap()), "string", r#""a" "a" null"#),
        (Arc::new(hidden), "array<int>", "[1] null [4]"),
        (Arc::new(view), "array<int>", "[3,4] [1,2,3]"),
        (Arc::new(FixedSizeListArray::new(field(&ints), 2, ints.clone(), None).slice(1, 1)), "array<int>", "[3,4]"),
        (
            Arc::new(dense),
            "uniontype<int,string>",
            r#"{"tag":1,"value":"a"} {"tag":0,"value":4} {"tag":1,"value":null}"#,
        ),
    ];
    for (array, ty, expected) in cases {
        let (schema, batch) = imported(array).unwrap();
        assert_eq!((schema[0].ty.to_string().as_str(), printed(&schema, &batch).as_str()), (ty, expected));
        for engine in [false, true] {
            let options = WriteOptions { wrap_unions: engine, string_views: engine, ..WriteOptions::default() };
            let plain = Exporter::new(&schema, &options).unwrap().export(&batch).unwrap();
            let (again, batch) = imported(plain.column(0).clone()).unwrap();
            assert_eq!((&again, printed(&again, &batch).as_str()), (&schema, expected));
        }
    }
}

#[test]
fn a_wrapped_union_is_null_only_where_it_has_no_tag() {
    let schema: Schema = "c uniontype<int>".parse().unwrap();
    let unions = column::union(vec![0, 0, 1].into(), vec![Arc::new(Int32Array::from(vec![Some(5), None, None]))]);
    let exporter = Exporter::new(&schema, &WriteOptions { wrap_unions: true, ..WriteOptions::default() }).unwrap();
    let wrapped = exporter.export(&column::batch(&schema, vec![unions.unwrap()], 3).unwrap()).unwrap().remove_column(0);
    assert_eq!(wrapped.logical_nulls(), Some(vec![true, true, false].into()));
    let rows = UInt32Array::from(vec![Some(0), Some(1), Some(2), None]);
    let (found, padded) = imported(arrow_select::take::take(&wrapped, &rows, None).unwrap()).unwrap();
    assert_eq!(found, schema);
    assert_eq!(printed(&schema, &padded), r#"{"tag":0,"value":5} {"tag":0,"value":null} null null"#);
}

#[test]
fn children_of_a_null_struct_become_null() {
    let ints: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let structs = StructArray::new(vec![field(&ints)].into(), vec![ints], Some(vec![true, false].into()));
    let (_, batch) = imported(Arc::new(structs)).unwrap();
    assert!(cast::AsArray::as_struct(batch.column(0)).column(0).is_null(1));
}

#[test]
fn a_decimal_past_its_precision_is_a_bad_value() {
    let decimals = Decimal128Array::from(vec![99, 100]).with_precision_and_scale(2, 0).unwrap();
    let error = imported(Arc::new(decimals)).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::BadValue, Some(1)));
}

#[test]
fn metadata_keeps_what_arrow_lacks() {
    let schema: Schema = "a char(3), b map<varchar(9),array<timestamp>>, c uniontype<void,int>".parse().unwrap();
    assert_eq!(hive_schema(Exporter::new(&schema, &WriteOptions::default()).unwrap().schema()).unwrap(), schema);
}

#[test]
fn a_timestamp_that_its_unit_cannot_hold_is_a_loss() {
    let schema: Schema = "c timestamp".parse().unwrap();
    let export = |text: &str, unit: Option<TimeUnit>, allow_loss| {
        let values = column::TimestampArray::from_value(parse_timestamp(text.as_bytes()).unwrap().into(), 1);
        let options = WriteOptions { timestamps: unit.map(TimestampStorage::Unit), allow_loss, ..Default::default() };
        Exporter::new(&schema, &options)?.export(&column::batch(&schema, vec![Arc::new(values)], 1)?)
    };
    let fine = "1969-12-31 23:59:59.999999999";
    assert!(export(fine, None, false).unwrap_err().to_string().contains("--timestamps nanos"));
    assert_eq!(export(fine, None, true).unwrap().column(0).as_ref(), &TimestampMicrosecondArray::from(vec![-1]));
    let far = export("9999-12-31 00:00:00", Some(TimeUnit::Nanosecond), false).unwrap_err();
    assert!(far.to_string().contains("--timestamps micros"));
    assert_eq!(
        export("9999-12-31 00:00:00", None, false).unwrap().column(0).data_type(),
        &DataType::Timestamp(TimeUnit::Microsecond, None)
    );
}

#[test]
fn twos_complement_has_any_length() {
    assert_eq!([&[][..], &[0x80], &[0, 0x80], &[0xFF; 20]].map(big_endian_decimal), [0, -128, 128, -1]);
    assert_eq!(big_endian_decimal(&[1; 17]), i128::MAX);
    assert_eq!([0, 127, 128, -128, -129, i128::MIN].map(decimal_bytes), [1, 1, 2, 1, 2, 16]);
}
