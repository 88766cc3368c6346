use serde_json::{Value, json};

use crate::Warehouse;

#[test]
fn partition_columns_are_typed_only_if_they_print_back() {
    let at = Warehouse::new();
    at.write("t/n=1/d=2024-01-31/m=01/HIVE_UNION_SUBDIR_1/a.csv", "v\nx\n");
    at.write("t/n=__HIVE_DEFAULT_PARTITION__/d=2024-02-01/m=Z%C3%BC%2F/a.csv", "v\ny\n");
    at.write("t/-tmp.-ext-10000/a.csv", "v\nstaged\n");
    assert_eq!(at.rows("t"), ["x,1,2024-01-31,01", "y,,2024-02-01,Zü/"]);
    let columns: Value = serde_json::from_str(&at.ok("schema t --as json")).unwrap();
    let types: Vec<_> = columns["columns"].as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["string", "bigint", "date", "string"]);
    at.write("t.sql", at.ok("schema t"));
    assert_eq!(at.rows("t --ddl t.sql"), at.rows("t"));
}

#[test]
fn a_pruned_partition_is_not_opened() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..6, 3);
    at.ok("convert n.csv t --to orc --partition-by k");
    at.write("t.sql", at.ok("schema t"));
    at.write("t/k=2/000000_0", b"ORC\0\0\0");
    for ddl in ["", "--ddl t.sql"] {
        assert_eq!(
            at.rows(&format!(r#"t {ddl} --where "k < 2 AND (id = 3 OR k = 1)""#)),
            ["1,n1,1", "3,n3,0", "4,n4,1"]
        );
        assert!(at.rows(&format!(r#"t {ddl} --where "k = 7 AND id = 1""#)).is_empty());
        at.refuses(&format!("verify t {ddl}"), "k=2");
    }
}

#[test]
fn filters_and_samples_open_only_the_buckets_they_need() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..16, 1);
    at.ok("convert n.csv t --to orc --bucket-by id --buckets 4 --bucketing-version 1");
    at.write("t.sql", at.ok("schema t --bucket-by id --buckets 4 --bucketing-version 1"));
    at.refuses("schema t --bucket-by id --buckets 4", "belongs in bucket");
    let ids = |options: &str| at.rows(&format!("t --ddl t.sql --columns id {options}"));
    assert_eq!(ids(r#"--sample "BUCKET 2 OUT OF 5""#), ["1", "11", "6"]);
    ["000001_0", "000003_0"].iter().for_each(|name| at.write(&format!("t/{name}"), b"ORC\0\0\0"));
    assert_eq!(ids(r#"--sample "BUCKET 3 OUT OF 8""#), ["10", "2"]);
    assert_eq!(ids(r#"--sample "bucket 1 out of 2""#).len(), 8);
    assert_eq!(ids(r#"--where "id IN (4, 6) OR id = 8""#), ["4", "6", "8"]);
}

#[test]
fn a_ddl_with_the_wrong_hash_loses_no_row_and_fails_verify() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..200, 1);
    at.ok("convert n.csv t --to orc --bucket-by id --buckets 4");
    at.write("t.sql", "create table t (id bigint) clustered by (id) into 4 buckets stored as orc");
    (0..8).for_each(|id| assert_eq!(at.rows(&format!("t --ddl t.sql --where id={id}")), [id.to_string()]));
    at.refuses("verify t --ddl t.sql", "belongs in bucket");
}

#[test]
fn hives_buckets_verify() {
    for case in ["table-bucketed-orc", "table-partitioned-bucketed-rcfile"] {
        let at = Warehouse::new();
        at.hive_table(case);
        at.ok("verify t --ddl t.sql");
    }
}

#[test]
fn files_out_of_place_are_named() {
    for (stray, words) in [("t/a.csv", "in none"), ("t/j=1/a.csv", "named by"), ("t/k=2/j=1/a.csv", "deeper")] {
        let at = Warehouse::new();
        ["t/k=1/a.csv", stray].iter().for_each(|name| at.write(name, "v\nx\n"));
        at.refuses("cat t", words);
    }
}

#[test]
fn managed_tables_are_refused_by_name() {
    let cases = [
        ("k=2/delta_0000001_0000001_0000/bucket_00000", "ACID"),
        ("k=2/base_0000005_v0000012/bucket_00000", "ACID"),
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark streaming"),
    ];
    for (marker, name) in cases {
        let at = Warehouse::new();
        ["n.csv", "t/k=1/a", "t/k=1/b", &format!("t/{marker}")].iter().for_each(|file| at.write(file, "v\nx\n"));
        for line in [
            "cat t",
            "inspect t",
            "concatenate t",
            "concatenate t/k=1",
            "convert n.csv t --partition k=1 --to text --overwrite",
        ] {
            at.refuses(line, name);
        }
    }
    for ddl in
        ["create table t (v string) tblproperties ('transactional'='TRUE')", "create transactional table t (v string)"]
    {
        let at = Warehouse::new();
        at.write("t/a", "x\n");
        at.write("t.sql", ddl);
        ["cat t --ddl t.sql", "concatenate t --ddl t.sql", "convert t u --out-ddl t.sql"]
            .iter()
            .for_each(|it| at.refuses(it, "ACID"));
    }
}

#[test]
fn inspect_sums_up_files_that_do_not_fit_together() {
    let at = Warehouse::new();
    at.write("a.csv", "v\n1\n");
    at.write("b.csv", "v\nx\ny\n");
    ["a.csv t/k=1/a.orc", "a.csv t/k=1/b.orc", "b.csv t/k=2/a.parquet"]
        .iter()
        .for_each(|it| _ = at.ok(&format!("convert {it}")));
    at.refuses("cat t", "no type holds both");
    let report: Value = serde_json::from_str(&at.ok("inspect t --json")).unwrap();
    assert_eq!((&report["rows"], &report["sizes"][1]["files"]), (&json!(4), &json!(3)));
    assert_eq!(report["schemas"][1]["schema"], "struct<v:string>");
    assert_eq!(report["concatenate"], json!({"files_before": 3, "files_after": 2}));
    assert!(at.ok("inspect t").contains("2 partitions by k bigint"));
}

#[test]
fn numbered_columns_join_named_ones_only_under_a_ddl() {
    let at = Warehouse::new();
    at.write("old.csv", "_col0,_col1\n1,x\n");
    at.write("new.csv", "name,id,added\ny,2,z\n");
    ["old.csv t/a.orc", "new.csv t/b.orc"].iter().for_each(|it| _ = at.ok(&format!("convert {it}")));
    at.refuses("cat t", "only number them");
    assert_eq!(at.rows(r#"t --schema "id int, name string, added string""#), ["1,x,", "2,y,z"]);
}

#[test]
fn inspect_counts_the_stripes_that_a_filter_reads_in_a_table() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..6, 3);
    at.ok("convert n.csv t --to orc --partition-by k");
    assert!(at.ok("inspect t --where id>3").contains("the filter reads 2 of 3 stripes"));
}

#[test]
fn a_partitioned_table_equals_its_copy_in_one_file() {
    let at = Warehouse::new();
    at.hive_table("table-partitioned-bucketed-rcfile");
    for name in ["one.parquet", "one.orc"] {
        at.ok(&format!("convert t {name} --ddl t.sql"));
        assert_eq!(at.ok(&format!("diff t {name} --ddl t.sql")), "equal: 41 rows on each side\n");
    }
}
