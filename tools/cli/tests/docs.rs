//! The `console` examples in the README and the docs print what they show.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The lines of a transcript, without the sizes and times in summaries.
fn steady(transcript: &str) -> Vec<&str> {
    let steady_part = |line| match str::split_once(line, " rows ") {
        Some((start, _)) if start.starts_with("converted ") || start.starts_with("verified ") => start,
        _ => line.trim_end(),
    };
    transcript.lines().map(steady_part).collect()
}

/// Runs a transcript's commands in one shell, in an empty folder that has the test data.
fn replay(transcript: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(root().join("testdata"), folder.path().join("testdata")).unwrap();
    let commands = transcript.lines().filter_map(|line| line.strip_prefix("$ "));
    let script: String = commands.map(|command| format!("cat <<'END'\n$ {command}\nEND\n{command}\n")).collect();
    let binaries = Path::new(env!("CARGO_BIN_EXE_hformat")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1\n{script}")]).current_dir(&folder);
    shell.env("COLUMNS", "100").env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    String::from_utf8(shell.output().unwrap().stdout).unwrap()
}

#[test]
fn the_format_pages_commands_succeed() {
    let pages =
        [("rcfile", "rcfile-binary-deflate"), ("sequencefile", "sequencefile-block-snappy"), ("text", "text-gzip")];
    for (page, case) in pages {
        let text = fs::read_to_string(root().join(format!("docs/formats/{page}.md"))).unwrap();
        let commands = text.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
        let files = format!(
            "cp testdata/hive/{case}/table.sql testdata/hive/{case}/data/* .; hformat convert 0* in.orc --ddl table.sql
             [ -e 000000_0 ] || gunzip -k 000000_0.gz; cp 000000_0 part-00000"
        );
        let lines = files.lines().chain(commands.lines());
        let printed = replay(&lines.map(|line| format!("$ {line}\n$ echo status $?\n")).collect::<String>());
        assert_eq!(printed.matches("\nstatus 0\n").count(), 5, "{page}:\n{printed}");
    }
}

#[test]
fn the_ddl_pages_statement_parses() {
    let text = fs::read_to_string(root().join("docs/ddl.md")).unwrap();
    let statement = text.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(statement.parse::<hformat::TableDef>().unwrap().bucketing.unwrap().count, 8);
}

#[test]
fn the_examples_print_what_they_show() {
    let pages = ["commands", "concatenate", "damage", "filters", "migrating", "tables", "values"]
        .map(|name| format!("docs/{name}.md"));
    for page in pages.iter().map(String::as_str).chain(["README.md"]) {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let shown: String = text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        let printed = replay(&shown);
        assert!(!shown.is_empty() && steady(&printed) == steady(&shown), "{page} should show:\n{printed}");
    }
}
