use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use serde_json::Value;

use crate::Warehouse;

/// Loads `t` three times, and writes its DDL to `t.sql`.
fn load(at: &Warehouse, clauses: &str) {
    at.write("t.sql", format!("create table t (id int, name string) partitioned by (k int) {clauses}"));
    for start in [100, 0, 200] {
        at.numbers("n.csv", start..start + 100, 2);
        at.ok("convert n.csv t --out-ddl t.sql --append");
    }
}

fn report(at: &Warehouse, options: &str) -> Value {
    serde_json::from_str(&at.ok(&format!("concatenate t --json {options}"))).unwrap()
}

#[test]
fn every_format_keeps_its_rows_and_a_rerun_changes_nothing() {
    for format in ["textfile", "sequencefile", "rcfile", "orc", "avro", "parquet"] {
        let at = Warehouse::new();
        load(&at, &format!("stored as {format}"));
        let (rows, files) = (at.ok("cat t --ddl t.sql"), at.files(""));
        assert_eq!(report(&at, "--dry-run")["files_after"], 2, "{format}");
        assert_eq!(at.files(""), files, "{format}");
        let done = report(&at, "");
        assert_eq!((done["files_before"].as_u64(), done["files_after"].as_u64()), (Some(6), Some(2)), "{format}");
        assert_eq!(at.files("t"), ["k=0/000000_0_copy_102", "k=1/000000_0_copy_102"], "{format}");
        assert_eq!(at.ok("cat t --ddl t.sql"), rows, "{format}");
        let stamps =
            || ["t", "t/k=0"].map(|it| at.path(it).metadata().map(|it| (it.ino(), it.modified().unwrap())).unwrap());
        let before = stamps();
        assert_eq!((report(&at, "")["files_before"].as_u64(), stamps()), (Some(2), before), "{format}");
    }
}

#[test]
fn files_that_shrink_are_merged_again_in_the_same_run() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..2, 1);
    at.ok("convert n.csv one.orc");
    let file = fs::read(at.path("one.orc")).unwrap();
    (0..40).for_each(|number| at.write(&format!("t/{number}.orc"), &file));
    let options = format!("--target-size {}", file.len() * 5);
    assert_eq!(report(&at, &options)["files_after"], 1);
    assert_eq!((at.files("t").len(), at.rows("t").len()), (1, 80));
}

#[test]
fn buckets_merge_apart_and_sorted_ones_stay_sorted() {
    for (format, files) in [("orc", 4), ("parquet", 4), ("textfile", 12)] {
        let at = Warehouse::new();
        load(&at, &format!("clustered by (name) sorted by (id desc) into 2 buckets stored as {format}"));
        let rows = at.rows("t --ddl t.sql");
        at.refuses("concatenate t", "--not-bucketed");
        assert_eq!(report(&at, "--ddl t.sql")["files_after"], files, "{format}");
        at.ok("verify t --ddl t.sql");
        assert_eq!(at.rows("t --ddl t.sql"), rows, "{format}");
        for file in at.files("t") {
            let ids = at.ok(&format!("cat t/{file} --ddl t.sql --columns id --format csv"));
            assert!(ids.lines().skip(1).map(|id| -id.parse::<i32>().unwrap()).is_sorted(), "{format}, {file}");
        }
    }
}

#[test]
fn files_that_cannot_be_merged_stay_with_a_reason() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..9, 1);
    for (name, options) in [("a", ""), ("b", ""), ("codec", "--compression snappy"), ("open", ""), ("torn", "")] {
        at.ok(&format!("convert n.csv t/{name}.orc {options}"));
    }
    let mut torn = fs::read(at.path("t/torn.orc")).unwrap();
    at.write("t/cut.orc", &torn[..torn.len() / 2]);
    let stripe: Value = serde_json::from_str(&at.ok("inspect t/torn.orc --json")).unwrap();
    torn[3..stripe["stripes"][0]["bytes"].as_u64().unwrap() as usize / 2].fill(0xFF);
    at.write("t/torn.orc", torn);
    let _writer = fs::File::options().append(true).open(at.path("t/open.orc")).unwrap();
    let done = report(&at, "");
    let left = done["partitions"][0]["left"].as_array().unwrap();
    assert_eq!(
        left.iter().map(|it| it["file"].as_str().unwrap()).collect::<Vec<_>>(),
        ["codec.orc", "cut.orc", "open.orc", "torn.orc"]
    );
    assert!(left[0]["reason"].as_str().unwrap().contains("codec=snappy"), "{done}");
    assert_eq!((at.files("t").len(), at.rows("t/000000_0_copy_100.orc").len()), (5, 18));
}

#[test]
fn headers_are_never_merged_into_rows() {
    let at = Warehouse::new();
    at.write("t/a", "v\nx");
    at.write("t/b", "v\ny\n");
    assert!(at.ok("concatenate t").contains("may be a header"));
    at.write("t.sql", "create table t (v string) tblproperties ('skip.header.line.count'='1')");
    at.ok("concatenate t --ddl t.sql");
    assert_eq!(fs::read_to_string(at.path("t/000000_0_copy_100")).unwrap(), "v\nx\ny\n");
}

#[test]
fn large_files_permissions_and_markers_stay_and_stale_checksums_go() {
    let at = Warehouse::new();
    for (name, text) in [
        ("a", "a\n"),
        (".a.crc", "1"),
        ("b", "b\n"),
        ("large", "123456789\n"),
        (".large.crc", "2"),
        ("_SUCCESS", ""),
        ("empty", ""),
    ] {
        at.write(&format!("t/{name}"), text);
    }
    let modes = [("t", 0o2750), ("t/a", 0o640), ("t/b", 0o640)];
    modes
        .iter()
        .for_each(|(name, mode)| fs::set_permissions(at.path(name), fs::Permissions::from_mode(*mode)).unwrap());
    let inode = at.path("t/large").metadata().unwrap().ino();
    at.ok("concatenate t --target-size 10");
    assert_eq!(at.files(""), ["t/.large.crc", "t/000000_0_copy_100", "t/_SUCCESS", "t/large"]);
    assert_eq!(["t", "t/000000_0_copy_100"].map(|it| at.path(it).metadata().unwrap().mode() & 0o7777), [0o2750, 0o640]);
    assert_eq!(at.path("t/large").metadata().unwrap().ino(), inode);
}

#[test]
fn options_narrow_the_work() {
    for (options, files) in
        [("--partition k=01", 4), ("--where k<1", 4), ("--older-than 1h", 6), ("--older-than 0s", 2)]
    {
        let at = Warehouse::new();
        load(&at, "stored as orc");
        at.ok(&format!("concatenate t {options}"));
        assert_eq!(at.files("t").len(), files, "{options}");
    }
}

#[test]
fn a_folder_that_cannot_be_swapped_can_be_merged_into_another() {
    let at = Warehouse::new();
    load(&at, "stored as orc");
    fs::rename(at.path("t/k=0"), at.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(at.path("elsewhere"), at.path("t/k=0")).unwrap();
    at.refuses("concatenate t --partition k=0", "--output");
    at.ok("concatenate t --output u");
    assert_eq!((at.files("t").len(), at.files("u").len()), (6, 2));
    assert_eq!(at.rows("u"), at.rows("t"));
}
