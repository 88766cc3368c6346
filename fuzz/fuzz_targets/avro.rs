//! Avro's header, schema and blocks.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::file("avro", input));
