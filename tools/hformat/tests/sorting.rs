//! Sorting in memory and through spilled runs.

mod common;

use common::{Folder, open, rows};
use hformat::{Context, Reading, SortKey, Writing};
use hformat_conformance::{Shape, every_type};

fn by(keys: &[(&str, bool)]) -> Writing {
    let sort_by = keys.iter().map(|&(column, descending)| SortKey { column: column.into(), descending }).collect();
    Writing { sort_by, existing: hformat::Existing::Overwrite, ..Default::default() }
}

#[test]
fn nulls_are_least_and_equal_keys_keep_their_order() {
    let folder = Folder::new();
    let long = "a key of well over sixteen bytes ";
    let scan = folder.text(
        "text",
        "id int, n int, s string",
        &format!("1|2|{long}b\n2|\\N|{long}a\n3|-1|\\N\n4|2|{long}a\n5|2|{long}b\n"),
    );
    for (keys, expected) in
        [(&[("n", false)][..], "23145"), (&[("N", true)], "14532"), (&[("s", false), ("n", true)], "34215")]
    {
        scan.convert(folder.path("t.orc"), &by(keys)).unwrap();
        assert_eq!(
            rows(&open(folder.path("t.orc"))).iter().map(|row| &row[6..7]).collect::<String>(),
            expected,
            "{keys:?}"
        );
    }
}

#[test]
fn spilling_and_merging_in_levels_give_the_order_of_one_sort() {
    let folder = Folder::new();
    let source = folder.random_orc("source", &every_type(|_| true), Shape::Wild, &[7; 210]);
    for keys in [&[("c0", false)][..], &[("c10", true), ("c15", false), ("c6", false)]] {
        let sorted = [(None, 2), (Some(1), 3), (Some(1 << 20), 1)].map(|(memory, threads)| {
            let context = Context { memory, threads: threads.try_into().unwrap(), ..Context::default() };
            context.scan(&[&source], &Reading::default()).unwrap().convert(folder.path("t.orc"), &by(keys)).unwrap();
            rows(&open(folder.path("t.orc")))
        });
        assert!(sorted[0] == sorted[1] && sorted[0] == sorted[2], "{keys:?}");
        assert!(open(source.clone()).diff(&open(folder.path("t.orc")), false).unwrap().is_equal());
        assert_ne!(sorted[0], rows(&open(source.clone())));
    }
    assert_eq!(folder.names(), ["source", "t.orc"]);
}
