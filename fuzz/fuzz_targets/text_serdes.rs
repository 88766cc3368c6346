//! The delimited, OpenCSV, JSON and regex SerDes.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::records(input, Some(b'\n')));
