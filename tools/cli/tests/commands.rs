//! The command's own behaviour: statuses, pipes, signals and what reaches a terminal.

use std::{
    fs,
    io::{Read, Write},
    path::Path,
    process::{Command, Output, Stdio},
};

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

fn command(folder: &Path, words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hformat"));
    command.args(words).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(folder: &Path, line: &str) -> Output {
    command(folder, &line.split(' ').collect::<Vec<_>>()).output().unwrap()
}

fn printed(folder: &Path, line: &str) -> String {
    let output = run(folder, line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn numbers(folder: &Path, columns: usize, rows: usize) {
    let line = |cell: &dyn Fn(usize) -> String| (0..columns).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let body: String = (0..rows).map(|row| line(&|column| (row * (column + 1)).to_string())).collect();
    fs::write(folder.join("n.csv"), line(&|column| format!("a_rather_long_name_for_column_{column}")) + &body).unwrap();
}

#[test]
fn each_kind_of_outcome_has_its_status() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), "id,name\n1,x\n").unwrap();
    fs::write(folder.path().join("b.csv"), "id,name\n2,x\n").unwrap();
    fs::write(folder.path().join("cut.orc"), b"ORC\x0a\0\0\x05").unwrap();
    let cases = [
        ("convert a.csv a.orc", 0, "converted 1 row"),
        ("convert a.csv a.orc", 1, "a.orc: it already exists"),
        ("convert a.csv x.orc --compression zsdt", 2, "did you mean `zstd`?"),
        ("convert a.csv x.orc --compression bzip2", 2, "ORC cannot be written with bzip2"),
        ("convert a.csv x", 2, "pass --to"),
        ("convert cut.orc x.parquet", 1, "cut.orc, byte"),
        ("convert a.orc x.parquet --schema other:int", 1, "none of the table's columns"),
        ("cat missing.orc", 1, "missing.orc"),
        ("verify a.orc --statistics", 0, "verified 1 row"),
        ("diff a.csv a.orc", 0, ""),
        ("diff b.csv a.orc", 1, ""),
        ("diff a.csv cut.orc", 2, "cut.orc"),
    ];
    for (line, status, message) in cases {
        let output = run(folder.path(), line);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(message), "{line}: {}: {said}", output.status);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4, "a failed job left something behind");
}

#[test]
fn pipes_carry_files_and_a_closed_one_ends_quietly() {
    let folder = tempfile::tempdir().unwrap();
    numbers(folder.path(), 2, 50_000);
    let orc = run(folder.path(), "convert n.csv - --to orc").stdout;
    let mut child = command(folder.path(), &["cat", "-", "--format", "csv"]).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&orc).unwrap();
    let mut start = [0; 100];
    child.stdout.take().unwrap().read_exact(&mut start).unwrap();
    assert!(fs::read(folder.path().join("n.csv")).unwrap().starts_with(&start));
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn an_input_that_shrinks_while_mapped_ends_in_a_message() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.txt"), "a line of text\n".repeat(2_000_000)).unwrap();
    let mut child =
        command(folder.path(), &["cat", "t.txt", "--schema", "s string", "--threads", "1"]).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    fs::File::create(folder.path().join("t.txt")).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("t.txt: the file changed"));
    assert!(!String::from_utf8_lossy(&output.stdout).contains("\\u{0}"));
}

#[test]
fn names_and_values_cannot_steer_a_terminal() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.jsonl"), "{\"a\\u001b[2J\":\"b\\u001b[31m\\u202e\\u009b\"}\n").unwrap();
    printed(folder.path(), "convert t.jsonl t.orc");
    for line in ["cat t.orc", "inspect t.orc", "cat t.orc --columns nothing"] {
        let output = run(folder.path(), line);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains("\\u{1b}") && !text.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{line}: {text}");
    }
}

#[test]
fn inspect_stays_within_a_screen_and_its_json_has_everything() {
    let folder = tempfile::tempdir().unwrap();
    numbers(folder.path(), 1000, 30);
    let filter = "a_rather_long_name_for_column_0<10";
    for name in ["n.orc", "n.parquet", "n.avro", "n.rc", "n.seq", "n.txt", "n.arrow"] {
        printed(folder.path(), &format!("convert n.csv {name} --out-property orc.row.index.stride=10"));
        let text = printed(folder.path(), &format!("inspect {name}"));
        assert!(text.lines().count() < 90 && text.lines().all(|line| line.width() <= 80), "{text}");
        assert_eq!(
            serde_json::from_str::<Value>(&printed(folder.path(), &format!("inspect {name} --json"))).unwrap()["rows"],
            30
        );
    }
    let described: Value =
        serde_json::from_str(&printed(folder.path(), &format!("inspect n.orc --json --where {filter}"))).unwrap();
    let last = json!({"name": "a_rather_long_name_for_column_999", "min": 0, "max": 29_000, "nulls": 0});
    assert_eq!((&described["format"], &described["stripes"][0]["columns"][999]), (&json!("orc"), &last));
    assert_eq!(described["skipping"], json!({"stripes": 1, "stripes_read": 1, "row_groups": 3, "row_groups_read": 1}));
}

#[test]
fn verify_names_every_damaged_file_of_a_table() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), "id,k\n1,a\n2,b\n3,c\n").unwrap();
    printed(folder.path(), "convert a.csv t --to orc --partition-by k");
    for partition in ["a", "c"] {
        fs::File::options()
            .write(true)
            .open(folder.path().join(format!("t/k={partition}/000000_0")))
            .unwrap()
            .set_len(40)
            .unwrap();
    }
    let output = run(folder.path(), "verify t");
    let said = String::from_utf8(output.stderr).unwrap();
    let named: Vec<_> = said.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!((output.status.code(), &named[..]), (Some(1), &["error: t/k=a/000000_0", "error: t/k=c/000000_0"][..]));
}
