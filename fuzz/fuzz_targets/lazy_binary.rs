//! One LazyBinarySerDe record.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::records(input, None));
