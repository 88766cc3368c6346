//! Small files for tests, and their rows.
#![allow(dead_code)]

use std::{fs, path::PathBuf};

use hformat::{
    Context, Reading, Scan, Schema, TableDef,
    core::{OutputFormat, WriteOptions},
};
use hformat_conformance::{Generator, Palette, Shape, json_rows, write_file};
use tempfile::TempDir;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// An ORC file of random rows, in stripes of `rows` rows.
    pub fn random_orc(&self, name: &str, schema: &Schema, shape: Shape, rows: &[usize]) -> PathBuf {
        let mut generator = Generator::new(1, Palette::default(), shape, 0.1);
        let chunks: Vec<_> = rows.iter().map(|&rows| generator.batch(schema, rows)).collect();
        let format: &dyn OutputFormat = &hformat_orc::OrcFormat;
        self.write(name, write_file(format, schema, &WriteOptions::default(), &chunks).unwrap())
    }

    /// Hive text with `|` between fields, `,` between elements and `:` after keys.
    pub fn text(&self, name: &str, schema: &str, lines: &str) -> Scan {
        Context::default().scan(&[self.write(name, lines)], &text_reading(schema)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(self.0.path()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn text_reading(schema: &str) -> Reading {
    let properties = [("field.delim", "|"), ("collection.delim", ","), ("mapkey.delim", ":")].into_iter().collect();
    Reading {
        table: Some(TableDef { columns: schema.parse().unwrap(), ..Default::default() }),
        properties,
        ..Default::default()
    }
}

pub fn open(path: PathBuf) -> Scan {
    Context::default().scan(&[path], &Reading::default()).unwrap()
}

pub fn rows(scan: &Scan) -> Vec<String> {
    json_rows(scan.schema(), &scan.batches().map(Result::unwrap).collect::<Vec<_>>())
}
