//! A statement that fails or dies at any step leaves the warehouse as it was before, or as it is after.

use std::{cell::Cell, collections::BTreeMap, fs, io, path::Path};

use hformat::{Context, Result, Scan};

use crate::{Options, Output, Session, statements};

thread_local! {
    /// The steps that are left until one fails, and whether the process then dies.
    static FAULT: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
}

/// Called before each step, and before the catalog changes.
pub(crate) fn fault() -> Result<()> {
    match FAULT.take() {
        // Nothing tidies up on the way out of a panic, so it stands for a kill.
        Some((0, true)) => std::panic::resume_unwind(Box::new("killed")),
        Some((0, false)) => Err(io::Error::from(io::ErrorKind::StorageFull).into()),
        left => {
            FAULT.set(left.map(|(steps, dies)| (steps - 1, dies)));
            Ok(())
        }
    }
}

#[derive(Default)]
struct Printed(String);

impl Output for Printed {
    fn rows(&mut self, rows: &Scan) -> Result<()> {
        rows.batches().try_for_each(|batch| batch.map(|batch| self.0 += &format!("{:?}\n", batch.columns())))
    }
}

fn run(folder: &Path, script: &str) -> Result<String> {
    let options = Options { warehouse: Some(folder.join("wh")), ..Options::default() };
    let (mut session, mut printed) = (Session::new(Context::default(), options), Printed::default());
    session.set("hivevar:dir", folder.to_str().unwrap())?;
    session.set("hive.exec.dynamic.partition.mode", "nonstrict")?;
    statements(script).into_iter().try_for_each(|(_, it)| hformat::guarded(|| session.run(it, &mut printed)))?;
    Ok(printed.0)
}

fn walk(folder: &Path, top: &Path, found: &mut BTreeMap<String, Vec<u8>>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if !path.ends_with(".hformat-sql") && !path.ends_with(".Trash") {
            found.insert(path.strip_prefix(top).unwrap().display().to_string(), fs::read(&path).unwrap_or_default());
            path.is_dir().then(|| walk(&path, top, found));
        }
    }
}

/// What a new reader finds in the catalog, and then on disk.
fn state(folder: &Path) -> (Vec<Option<String>>, BTreeMap<String, Vec<u8>>) {
    let questions = ["SHOW DATABASES", "SHOW TABLES", "SHOW TABLES IN d", "SHOW PARTITIONS t", "SHOW PARTITIONS u"];
    let (answers, mut files) = (questions.map(|question| run(folder, question).ok()).into(), BTreeMap::new());
    walk(folder, folder, &mut files);
    (answers, files)
}

fn copy(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

#[test]
fn a_statement_that_fails_or_dies_at_any_step_changes_nothing() {
    let temporary = tempfile::tempdir().unwrap();
    let start = temporary.path().join("start");
    let setup = "CREATE TABLE t (a INT) PARTITIONED BY (p INT); INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO t VALUES (3, 1);
                 CREATE DATABASE d; CREATE TABLE d.x AS SELECT 1 a; CREATE TABLE d.y AS SELECT 2 a";
    run(&start, setup).unwrap();
    fs::write(start.join("000000_0"), "9\n").unwrap();
    let cases = [
        "INSERT OVERWRITE TABLE t VALUES (4, 1), (5, 3)",
        "LOAD DATA INPATH '${dir}/000000_0' OVERWRITE INTO TABLE t PARTITION (p = 1)",
        "CREATE TABLE u PARTITIONED BY (p) AS SELECT * FROM t",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t PARTITION (p = 1) RENAME TO PARTITION (p = 7)",
        "ALTER TABLE t DROP PARTITION (p > 0) PURGE",
        "TRUNCATE TABLE t",
        "DROP DATABASE d CASCADE",
    ];
    let before = state(&start);
    for (statement, dies) in cases.iter().flat_map(|statement| [(statement, false), (statement, true)]) {
        for steps in 0.. {
            let trial = tempfile::tempdir().unwrap();
            let (folder, moved) = (trial.path().join("here"), trial.path().join("moved"));
            copy(&start, &folder);
            FAULT.set(Some((steps, dies)));
            if run(&folder, statement).is_ok() {
                assert!(FAULT.take().is_some() && steps > 1 && state(&folder) != before, "{statement}, step {steps}");
                break;
            }
            assert!(FAULT.get().is_none(), "{statement} failed by itself");
            // The first try to recover dies too, and then the warehouse is moved.
            FAULT.set(Some((steps / 2, true)));
            _ = run(&folder, "SHOW TABLES");
            FAULT.take();
            // A source outside the warehouse is known by its full path.
            let folder = if statement.starts_with("LOAD") {
                folder
            } else {
                fs::rename(folder, &moved).map(|()| moved).unwrap()
            };
            assert_eq!(state(&folder), before, "{statement}, step {steps}, dies: {dies}");
        }
    }
}

#[test]
fn a_load_that_died_is_undone_though_its_source_has_been_written_again() {
    let temporary = tempfile::tempdir().unwrap();
    let (folder, source) = (temporary.path(), temporary.path().join("000000_0"));
    run(folder, "CREATE TABLE t TBLPROPERTIES ('auto.purge' = 'true') AS SELECT 1 a").unwrap();
    fs::write(&source, "2\n").unwrap();
    FAULT.set(Some((2, true)));
    run(folder, "LOAD DATA INPATH '${dir}/000000_0' OVERWRITE INTO TABLE t").unwrap_err();
    assert!(!source.exists());
    fs::write(&source, "3\n").unwrap();
    run(folder, "SHOW TABLES").unwrap();
    assert_eq!([source, folder.join("wh/t/000000_0")].map(|file| fs::read_to_string(file).unwrap()), ["3\n", "1\n"]);
}
