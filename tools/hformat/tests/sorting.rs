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

#[test]
fn merges_of_many_shares_keep_every_row_in_a_stable_order() {
    let (folder, count) = (Folder::new(), 6000_i64);
    let noise = |id: i64| (id * 7919 + 13) % 6007;
    // The numbers need every width, and the words are few in some runs and many in others.
    let number = |id: i64| (noise(id) % 11 > 0).then(|| (noise(id) % 200 - 100) << (id / 1500 * 9));
    let word =
        |id: i64| (noise(id) % 13 > 0).then(|| format!("w{}", noise(id) % if id % 2000 < 1500 { 3 } else { 900 }));
    let line = |id: i64| {
        let [number, word] = [number(id).map(|it| it.to_string()), word(id)].map(|it| it.unwrap_or("\\N".into()));
        format!("{id}|{number}|{word}\n")
    };
    let columns = "id int, n bigint, s string";
    std::fs::create_dir(folder.path("source")).unwrap();
    for part in 0..24 {
        let scan = folder.text("text", columns, &String::from_iter((250 * part..250 * (part + 1)).map(line)));
        scan.convert(folder.path(&format!("source/{part:02}.orc")), &Writing::default()).unwrap();
    }
    for key in ["n", "s", "id"] {
        let mut ids = Vec::from_iter(0..count);
        ids.sort_by_key(|&id| (number(id).filter(|_| key == "n"), word(id).filter(|_| key == "s")));
        let expected = rows(&folder.text("text", columns, &String::from_iter(ids.into_iter().map(line))));
        for memory in [None, Some(1 << 18), Some(1 << 14)] {
            let scan = Context { memory, ..Context::default() }.scan(&[folder.path("source")], &Reading::default());
            scan.unwrap().convert(folder.path("t.orc"), &by(&[(key, false)])).unwrap();
            assert!(rows(&open(folder.path("t.orc"))) == expected, "by {key} in {memory:?}");
        }
    }
}
