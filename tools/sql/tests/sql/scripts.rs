//! Runs the sqllogictest scripts. With `UPDATE_SCRIPTS` set, it rewrites their results instead.
//!
//! `${dir}` is an empty folder, and the warehouse is `wh` in it. A record that starts with `!` is a shell command there.

use std::{path::Path, process::Command};

use hformat::{Context, Error, Result, Scan, core::literal::Printer};
use hformat_sql::{Options, Output, Session, statements};
use sqllogictest::{
    DBOutput, DefaultColumnType, Runner, default_column_validator, default_normalizer, default_validator,
};

#[derive(Default)]
struct Lines(Vec<String>);

impl Output for Lines {
    fn rows(&mut self, rows: &Scan) -> Result<()> {
        for batch in rows.batches() {
            let batch = batch?;
            let printers: Vec<_> =
                rows.schema().iter().zip(batch.columns()).map(|(it, array)| Printer::new(&it.ty, array)).collect();
            let line = |row| printers.iter().map(|printer| printer.show(row)).collect::<Vec<_>>().join(" | ");
            self.0.extend((0..batch.num_rows()).map(line));
        }
        Ok(())
    }
}

struct Warehouse {
    session: Session,
    folder: String,
}

impl Warehouse {
    fn lines(&mut self, text: &str) -> Result<Vec<String>> {
        if let Some(command) = text.strip_prefix('!') {
            let testdata = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive");
            let mut shell = Command::new("sh");
            let output = shell
                .args(["-ec", command])
                .current_dir(&self.folder)
                .env("HIVE", testdata)
                .env("LC_ALL", "C")
                .output()?;
            assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
            return Ok(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect());
        }
        let mut lines = Lines::default();
        for (_, statement) in statements(text) {
            self.session.run(statement, &mut lines)?;
            lines.0.extend(hformat_cli::warnings(&self.session.context));
        }
        Ok(lines.0)
    }
}

impl sqllogictest::DB for Warehouse {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, text: &str) -> Result<DBOutput<DefaultColumnType>> {
        let folder = self.folder.clone();
        let lines =
            self.lines(text).map_err(|error| Error::new(error.kind(), error.to_string().replace(&folder, "${dir}")))?;
        let shown = |line: &String| line.replace(&folder, "${dir}").trim_end_matches([' ', '|']).to_owned();
        let rows = lines.iter().map(shown).filter(|line| !line.is_empty()).map(|line| vec![line]).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any], rows })
    }
}

fn run(name: &str) {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().canonicalize().unwrap().to_str().unwrap().to_owned();
    let connect = || async {
        let options = Options { warehouse: Some(Path::new(&folder).join("wh")), ..Options::default() };
        let mut session = Session::new(Context { threads: 2.try_into().unwrap(), ..Context::default() }, options);
        session.set("hivevar:dir", &folder).map(|()| Warehouse { session, folder: folder.clone() })
    };
    let (mut runner, script) =
        (Runner::new(connect), format!("{}/tests/sql/scripts/{name}.slt", env!("CARGO_MANIFEST_DIR")));
    if std::env::var_os("UPDATE_SCRIPTS").is_some() {
        let update =
            runner.update_test_file(script, " ", default_validator, default_normalizer, default_column_validator);
        futures::executor::block_on(update).unwrap();
    } else if let Err(error) = runner.run_file(script) {
        panic!("{error}");
    }
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            std::thread::Builder::new().stack_size(64 << 20).spawn(|| run(stringify!($name))).unwrap().join().unwrap();
        }
    )*};
}

scripts!(databases, tables, alter, partitions, load, insert, buckets, queries, unions, views, refusals, sharing);
