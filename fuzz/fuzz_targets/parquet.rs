//! Parquet's footer, pages and indexes.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::file("parquet", input));
