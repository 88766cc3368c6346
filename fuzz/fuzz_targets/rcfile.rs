//! RCFile's header and row groups, and both columnar SerDes.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::table_file(Some("rcfile"), input));
