//! CSV, TSV, JSON Lines and Arrow IPC.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hformat_fuzz::table_file(None, input));
