//! Text files: lines, headers and footers, in every codec.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::table_file(Some("text"), input));
