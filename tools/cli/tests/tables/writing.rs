use std::process::Command;

use crate::Warehouse;

#[test]
fn hives_tables_keep_their_files_and_rows_in_another_format() {
    for case in ["bucketed-orc", "partitioned-bucketed-rcfile", "escaped-partitions", "null-string-partition"] {
        let at = Warehouse::new();
        at.hive_table(&format!("table-{case}"));
        at.ok("convert t u --ddl t.sql --to avro");
        assert_eq!(at.files("u"), at.files("t"), "{case}");
        // Without a DDL, the names are kept all the same.
        at.ok("convert u v --to parquet");
        for file in at.files("t").iter().filter(|_| case.contains("bucketed")) {
            let rows = |table: &str| at.ok(&format!("cat {table}/{file} --ddl t.sql"));
            assert_eq!(rows("v"), rows("t"), "{case}, {file}");
        }
        assert_eq!(at.rows("v --ddl t.sql"), at.rows("t --ddl t.sql"), "{case}");
    }
}

#[test]
fn thousands_of_partitions_need_few_open_files() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..6000, 1500);
    let line = "ulimit -n 64; \"$0\" convert n.csv t --to orc --partition-by k --threads 4";
    let mut shell = Command::new("sh");
    assert!(shell.args(["-c", line, env!("CARGO_BIN_EXE_hformat")]).current_dir(&at.0).status().unwrap().success());
    assert_eq!(at.files("t").len(), 1500);
    assert_eq!(at.rows("t"), at.rows("n.csv"));
}

#[test]
fn partitions_that_first_appear_late_get_one_file_each_in_order() {
    let at = Warehouse::new();
    let line = |id: u32| format!("{id},{:0>400},{}\n", 'x', if id < 60_000 { id % 2 } else { id % 50 });
    at.write("n.csv", "id,pad,k\n".to_owned() + &(0..70_000).map(line).collect::<String>());
    at.ok("convert n.csv t --to parquet --partition-by k");
    assert_eq!(at.files("t").len(), 50);
    for (table, expected) in [("t --where k=1", "n.csv --where k=1"), ("t --where k=49", "n.csv --where k=49")] {
        assert_eq!(at.ok(&format!("cat {table} --columns id")), at.ok(&format!("cat {expected} --columns id")));
    }
}

#[test]
fn overwriting_replaces_only_the_partitions_written() {
    let at = Warehouse::new();
    at.numbers("old.csv", 0..3, 3);
    at.write("new.csv", "id,name,k\n7,x,1\n8,y,5\n");
    at.ok("convert old.csv t --to orc --partition-by k");
    at.refuses("convert new.csv t --partition-by k", "--append or --overwrite");
    let (before, plan) = (at.files(""), at.ok("convert new.csv t --partition-by k --overwrite --dry-run"));
    let lines: Vec<_> = plan.lines().collect();
    assert!(
        matches!(lines[..], [a, b] if a.starts_with("would replace") && a.contains("k=1 (1 file") && b.ends_with("k=5")),
        "{plan}"
    );
    assert_eq!(at.files(""), before);
    at.ok("convert new.csv t --partition-by k --overwrite");
    assert_eq!(at.rows("t"), ["0,n0,0", "2,n2,2", "7,x,1", "8,y,5"]);
    at.refuses("convert new.csv t --partition-by k --overwrite --to avro", "existing files are orc");
    at.refuses("convert new.csv t --overwrite --partition-by id", "partitioned by (k)");
}

#[test]
fn appending_checks_the_table_and_finds_a_partition_however_it_is_spelt() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..100, 2);
    at.ok("convert n.csv t --to orc --partition-by k --bucket-by id --buckets 2");
    at.write("one.csv", "name,id\nx,500\n");
    at.write("other.csv", "id,colour\n1,red\n");
    let load = "t --append --partition k=01";
    at.refuses(&format!("convert one.csv {load}"), "could stand for buckets");
    for buckets in ["id --buckets 3", "id --buckets 1", "name --buckets 2", "id --buckets 2 --bucketing-version 1"] {
        at.refuses(&format!("convert one.csv {load} --bucket-by {buckets}"), "bucket");
    }
    at.refuses(&format!("convert other.csv {load} --bucket-by id --buckets 2"), "not those of the existing table");
    at.refuses(&format!("convert one.csv {load} --bucket-by id --buckets 2 --to parquet"), "existing files are orc");
    at.ok(&format!("convert one.csv {load} --bucket-by id --buckets 2"));
    assert_eq!(at.files("t/k=1").iter().filter(|name| name.ends_with("_0_copy_1")).count(), 1);
    assert_eq!((at.files("t").len(), at.rows("t --where id=500")), (5, vec!["500,x,1".to_owned()]));
}

#[test]
fn a_declared_integer_finds_a_padded_folder() {
    let at = Warehouse::new();
    at.write("t/month=01/000000_0", "old\n");
    at.write("t.sql", "create table t (v string) partitioned by (month int)");
    at.write("n.csv", "v,month\nnew,1\n");
    at.ok("convert n.csv t --out-ddl t.sql --overwrite");
    assert_eq!((at.files("t"), at.rows("t --ddl t.sql")), (vec!["month=01/000000_0".into()], vec!["new,1".into()]));
}

#[test]
fn no_value_leads_outside_the_table_or_is_lost() {
    let at = Warehouse::new();
    at.write("n.jsonl", r#"{"v":1,"k":"../../x"}{"v":2,"k":".."}{"v":3,"k":"/a\u0000"}"#.replace("}{", "}\n{"));
    at.ok("convert n.jsonl deep/t --to orc --partition-by k");
    assert_eq!(at.files("deep"), ["t/k=%2Fa%00/000000_0", "t/k=..%2F..%2Fx/000000_0", "t/k=../000000_0"]);
    at.write("empty.jsonl", r#"{"v":1,"k":""}"#);
    at.refuses("convert empty.jsonl u --to orc --partition-by k", "reads back as NULL");
    at.write("long.csv", format!("v,k\n1,{}\n", "x".repeat(300)));
    at.refuses("convert long.csv u --to orc --partition-by k", "past the limit of 255");
    at.refuses("convert long.csv u --to orc --partition _k=1", "hidden");
}

#[test]
fn a_folder_that_is_no_table_is_not_overwritten() {
    let at = Warehouse::new();
    ["in/a.csv", "home/letters/a.csv"].iter().for_each(|name| at.write(name, "v\nx\n"));
    at.refuses("convert in home --to orc --overwrite", "holds the folder letters");
}
