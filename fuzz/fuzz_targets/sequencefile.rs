//! SequenceFile's header, records and blocks.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::table_file(Some("sequencefile"), input));
