//! Filters, on a column of every type.
#![no_main]

use hformat_core::{
    Schema,
    predicate::{Bounds, Column, Predicate},
};
use hformat_fuzz as _;

const COLUMNS: &str = "b boolean, t tinyint, i int, l bigint, f float, d double, m decimal(10,2), w decimal(38,18), \
    s string, c char(5), v varchar(8), x binary, day date, at timestamp, a array<int>, r struct<n:int,s:string>";

libfuzzer_sys::fuzz_target!(|text: &str| {
    static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| COLUMNS.parse().unwrap());
    if let Ok(filter) = Predicate::parse(text, &SCHEMA) {
        _ = (format!("{filter:?}"), filter.may_match(&|_: &Column| Bounds::UNKNOWN));
    }
});
