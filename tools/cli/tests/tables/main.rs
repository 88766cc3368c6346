//! Whole tables, through the command.

mod concatenating;
mod killing;
mod mishaps;
mod reading;
mod writing;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

/// A scratch folder in which commands run.
struct Warehouse(TempDir);

impl Warehouse {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// A CSV file of `id`, `name` and `k`, which is the id modulo `keys`.
    fn numbers(&self, name: &str, ids: std::ops::Range<u32>, keys: u32) {
        let lines: String = ids.map(|id| format!("{id},n{id},{}\n", id % keys)).collect();
        self.write(name, format!("id,name,k\n{lines}"));
    }

    /// Words are split at spaces, except between double quotes.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hformat"));
        for (index, part) in line.split('"').enumerate() {
            command.args(if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        }
        command.current_dir(&self.0);
        command
    }

    fn ok(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// The command must fail with these words, and change nothing.
    fn refuses(&self, line: &str, words: &str) {
        let (before, output) = (self.files(""), self.command(line).output().unwrap());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(words), "{line}: {message}");
        assert_eq!(self.files(""), before, "{line}");
    }

    /// The sorted rows of `cat`, as CSV without its header.
    fn rows(&self, arguments: &str) -> Vec<String> {
        let mut rows: Vec<_> =
            self.ok(&format!("cat {arguments} --format csv")).lines().skip(1).map(String::from).collect();
        rows.sort();
        rows
    }

    /// Every file below a folder, hidden or not.
    fn files(&self, folder: &str) -> Vec<String> {
        fn below(path: &Path) -> Vec<PathBuf> {
            let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
            entries.flat_map(|entry| below(&entry.unwrap().path())).collect()
        }
        let name = |path: PathBuf| path.strip_prefix(self.path(folder)).unwrap().to_str().unwrap().to_owned();
        let mut files: Vec<_> = below(&self.path(folder)).into_iter().map(name).collect();
        files.sort();
        files
    }

    /// Copies one of the tables that Hive wrote to `t`, and its DDL to `t.sql`.
    fn hive_table(&self, case: &str) {
        let source = format!("{}/../../testdata/hive/{case}", env!("CARGO_MANIFEST_DIR"));
        for file in self.files(&format!("{source}/data")) {
            self.write(&format!("t/{file}"), fs::read(format!("{source}/data/{file}")).unwrap());
        }
        self.write("t.sql", fs::read(format!("{source}/table.sql")).unwrap());
    }
}
