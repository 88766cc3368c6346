//! The journal of a change to a table. Its module is private, so it is compiled in.
#![no_main]

use hformat_fuzz as _;

#[allow(dead_code)]
#[path = "../../tools/hformat/src/commit/journal.rs"]
mod journal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: i128,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(changes) = journal::parse(text) {
        assert_eq!(journal::parse(&journal::print(&changes)).unwrap(), changes);
    }
});
