//! `CREATE TABLE`, column lists, types, samples and the names of partitions.
#![no_main]

use hformat_core::{HiveType, Schema};
use hformat_fuzz as _;
use hformat_table::{TableDef, bucket::Sample, partition};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = (text.parse::<Schema>(), text.parse::<Sample>(), partition::parse_folder(text));
    if let Ok(ty) = text.parse::<HiveType>() {
        assert_eq!(ty.to_string().parse::<HiveType>().unwrap(), ty);
    }
    if let Ok(table) = text.parse::<TableDef>() {
        _ = hformat_avro::table_schema(&table.properties);
        _ = table.to_string().parse::<TableDef>();
    }
});
