//! The program as users run it.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
    time::Duration,
};

use hformat::{Context, Existing, Reading, TableDef, Writing, core::BadValues};

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hformat-sql"));
    command.current_dir(folder).args(arguments).stdin(Stdio::null());
    command
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn run(folder: &Path, script: &str) -> String {
    printed(command(folder, &["--format", "csv", "-e", script]).output().unwrap())
}

#[test]
fn a_script_comes_from_a_file_or_a_pipe_and_stops_at_its_first_failure() {
    let folder = tempfile::tempdir().unwrap();
    let script = "\u{FEFF}-- load\r\ncreate table t (s string);\r\ninsert into t values ('${s}');\r\n\r\ndrop table missing;\r\ndrop table t;\r\n";
    fs::write(folder.path().join("load.sql"), script).unwrap();
    let failed = command(folder.path(), &["-f", "load.sql", "--hivevar", "s=a;b"]).output().unwrap();
    let message = String::from_utf8(failed.stderr).unwrap();
    assert!(message.starts_with("error: `drop table missing` at line 5 of load.sql: there is no table"), "{message}");
    assert_eq!(failed.status.code(), Some(1));

    let mut piped =
        command(folder.path(), &["--format", "jsonl"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    piped.stdin.take().unwrap().write_all(b"SELECT t.s, u.s, 1 FROM t, t u; quit; DROP TABLE t").unwrap();
    assert_eq!(printed(piped.wait_with_output().unwrap()), "{\"s\":\"a;b\",\"s_1\":\"a;b\",\"_c2\":1}\n");
}

#[test]
fn the_setting_names_the_warehouse_and_a_moved_one_still_works() {
    let folder = tempfile::tempdir().unwrap();
    let script = "SET hive.metastore.warehouse.dir=old; CREATE DATABASE d; USE d;
                  CREATE TABLE t (a INT) PARTITIONED BY (p INT) LOCATION 'old/named';
                  ALTER TABLE t ADD PARTITION (p = 1) LOCATION 'inner'; INSERT INTO t PARTITION (p = 1) VALUES (1);
                  CREATE EXTERNAL TABLE e (a INT) LOCATION 'outside'; INSERT INTO e VALUES (2)";
    run(folder.path(), script);
    fs::rename(folder.path().join("old"), folder.path().join("warehouse")).unwrap();
    let script = "INSERT INTO d.t PARTITION (p = 2) SELECT a FROM d.e; SELECT * FROM d.t";
    assert_eq!(run(folder.path(), script), "a,p\n1,1\n2,2\n");
    assert!(!folder.path().join("old").exists());
}

#[test]
fn processes_that_share_a_warehouse_see_only_whole_statements() {
    let folder = tempfile::tempdir().unwrap();
    let start =
        "SET hive.exec.dynamic.partition.mode=nonstrict; CREATE TABLE IF NOT EXISTS t (a INT) PARTITIONED BY (p INT);";
    let round = "INSERT INTO t VALUES (1, 1), (-1, 2); INSERT OVERWRITE TABLE t SELECT * FROM t;
                 SELECT sum(a) s FROM t; ALTER TABLE t CONCATENATE; SELECT sum(a) s FROM t;";
    let script = start.to_owned() + &round.repeat(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(run(folder.path(), &script), "s\n0\n".repeat(8)));
        }
    });
    assert_eq!(run(folder.path(), "SELECT count(*) n FROM t"), "n\n32\n");
}

#[test]
fn a_process_that_is_killed_leaves_every_partition_old_or_every_one_new() {
    let folder = tempfile::tempdir().unwrap();
    let rows: Vec<String> = (0..40).map(|partition| format!("(0, {partition})")).collect();
    let start = "SET hive.exec.dynamic.partition.mode=nonstrict;";
    run(
        folder.path(),
        &format!("{start} CREATE TABLE t (a INT) PARTITIONED BY (p INT); INSERT INTO t VALUES {}", rows.join(", ")),
    );
    let script = start.to_owned() + &"INSERT OVERWRITE TABLE t SELECT a + 1, p FROM t;".repeat(1000);
    let trashed = || fs::read_dir(folder.path().join("warehouse/.Trash")).map_or(0, Iterator::count);
    for round in 0..6 {
        let (before, mut writer) = (trashed(), command(folder.path(), &["-e", &script]).spawn().unwrap());
        // Its folder in the trash is made as it starts to move files.
        while trashed() == before {
            assert!(writer.try_wait().unwrap().is_none(), "the writer ended by itself");
        }
        std::thread::sleep(Duration::from_millis(round));
        writer.kill().and_then(|()| writer.wait()).unwrap();
        assert_eq!(
            run(folder.path(), "SELECT count(*) n, count(DISTINCT a) kinds FROM t"),
            "n,kinds\n40,1\n",
            "round {round}"
        );
    }
}

#[test]
fn a_catalog_of_version_1_opens_and_a_later_or_damaged_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (own, stored) = (folder.path().join("warehouse/.hformat-sql"), include_str!("catalog-1.sql"));
    fs::create_dir_all(&own).unwrap();
    let catalog = rusqlite::Connection::open(own.join("catalog.db")).unwrap();
    catalog.execute_batch(stored).unwrap();
    fs::create_dir_all(folder.path().join("warehouse/d.db/t/p=1")).unwrap();
    fs::write(folder.path().join("warehouse/d.db/t/p=1/000000_0"), "7,x\n").unwrap();
    assert_eq!(run(folder.path(), "SELECT * FROM d.v; SHOW PARTITIONS d.t"), "a,b,p\n7,x,1\npartition\np=1\np=2\n");

    let refusal = |script| String::from_utf8(command(folder.path(), &["-e", script]).output().unwrap().stderr).unwrap();
    assert!(refusal("DROP TABLE d.t").contains("partition p=2 of `d.t` is protected"));
    catalog.pragma_update(None, "user_version", 2).unwrap();
    assert!(refusal("SHOW TABLES").contains("format version 2, and this program reads up to 1"));
    fs::write(own.join("catalog.db"), "not a database, though long enough to have a header").unwrap();
    assert!(refusal("CREATE TABLE u (a INT)").contains("catalog.db: the catalog: file is not a database"));
}

#[test]
fn queries_past_the_limits_are_refused_and_those_below_them_run() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = |query: String| {
        fs::write(folder.path().join("query.sql"), query).unwrap();
        let output = command(folder.path(), &["--format", "csv", "-f", "query.sql"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let nested = |depth| format!("SELECT {}1{} n", "(".repeat(depth), ")".repeat(depth));
    let chained = |terms| format!("SELECT 0{} n", " + 1".repeat(terms));
    assert_eq!([outcome(nested(100)), outcome(chained(100))], ["n\n1\n", "n\n100\n"]);
    for query in [nested(100_000), chained(100_000)] {
        assert!(outcome(query).contains("past the limit"));
    }
}

#[test]
fn every_table_that_hive_wrote_is_selected_and_copied_with_the_same_values() {
    let (folder, mut compared) = (tempfile::tempdir().unwrap(), 0);
    for case in fs::read_dir("../../testdata/hive").unwrap().map(|entry| entry.unwrap().path().canonicalize().unwrap())
    {
        let Ok(ddl) = fs::read_to_string(case.join("table.sql")) else { continue };
        let (table, data) = (ddl.parse::<TableDef>().unwrap(), case.join("data"));
        let reading = Reading {
            table: Some(table.clone()),
            timezone: "UTC".parse().ok(),
            bad_values: BadValues::Hive,
            ..Reading::default()
        };
        let (Ok(scan), wanted) = (Context::default().scan(&[&data], &reading), folder.path().join("wanted.jsonl"))
        else {
            continue;
        };
        scan.convert(&wanted, &Writing { existing: Existing::Overwrite, ..Writing::default() }).unwrap();
        let location = Some(data.display().to_string());
        let create = TableDef { name: "t".into(), database: None, external: true, location, ..table };
        let script = format!(
            "{create}; MSCK REPAIR TABLE t; SELECT * FROM t; CREATE TABLE u STORED AS ORC AS SELECT * FROM t; SELECT * FROM u; DROP TABLE t; DROP TABLE u PURGE"
        );
        let options = ["--format", "jsonl", "--timezone", "UTC", "--bad-values", "hive", "-e", &script];
        let found = printed(command(folder.path(), &options).output().unwrap());
        assert!(found == fs::read_to_string(wanted).unwrap().repeat(2), "{}", case.display());
        compared += 1;
    }
    assert!(compared > 50, "{compared}");
}
