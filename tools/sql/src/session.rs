//! Runs statements, one after another.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use datafusion::{
    arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, StringArray},
    logical_expr::LogicalPlan,
};
use hformat::{
    Context, Reading, Result, Scan,
    core::{Profile, WriteOptions},
};
use hformat_cli::{Purpose, ValueArgs};

use crate::{
    catalog::DEFAULT_DATABASE,
    query::Engine,
    settings::{PRINT_CURRENT_DB, Settings, WAREHOUSE_DIR},
    statement::{self, Action},
    warehouse::{Change, Warehouse, local_path},
};

/// What the command line decides.
#[derive(Clone, Default)]
pub struct Options {
    /// The warehouse's folder. By default, `hive.metastore.warehouse.dir`, or else `warehouse`.
    pub warehouse: Option<PathBuf>,
    /// How to take the values that files hold.
    pub values: ValueArgs,
    /// How to write files.
    pub writing: WriteOptions,
    /// Who will read the files. By default, Hive 3.
    pub profile: Option<Profile>,
}

/// Takes what statements give.
pub trait Output {
    /// Rows, which can be read once.
    fn rows(&mut self, rows: &Scan) -> Result<()>;

    /// Lines that make one text, such as a plan. By default they are rows of one column.
    fn text(&mut self, _lines: &[String], rows: &Scan) -> Result<()> {
        self.rows(rows)
    }
}

pub(crate) enum Answer {
    Nothing,
    /// The columns' names, and the rows.
    Rows(Vec<&'static str>, Vec<Vec<String>>),
    /// A column's name, and a text that has a row for each line.
    Text(&'static str, String),
    Query(Box<(Engine, LogicalPlan)>),
}

/// A current database and settings. It holds no lock between statements.
pub struct Session {
    /// The threads and memory. Its report holds what the last statement changed or assumed.
    pub context: Context,
    pub(crate) options: Options,
    pub(crate) settings: Settings,
    pub(crate) database: String,
}

impl Session {
    /// A session in the default database.
    pub fn new(context: Context, options: Options) -> Self {
        Self { context, options, settings: Settings::default(), database: DEFAULT_DATABASE.to_owned() }
    }

    /// Does what `SET key=value` does. A variable's key starts with `hivevar:`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.settings.set(key, value)
    }

    /// What to show before a statement is typed.
    pub fn prompt(&self) -> String {
        match self.settings.is(PRINT_CURRENT_DB, "true") {
            true => format!("hformat ({})> ", self.database),
            false => "hformat> ".to_owned(),
        }
    }

    pub(crate) fn folder(&self) -> Result<&Path> {
        let set = || local_path(self.settings.get(WAREHOUSE_DIR).unwrap_or("warehouse"));
        self.options.warehouse.as_deref().map_or_else(set, Ok)
    }

    pub(crate) fn reading(&self, purpose: Purpose) -> Reading {
        self.options.values.build(purpose)
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.context.report.note(text);
    }

    /// Runs one statement, which has no semicolon at its end.
    pub fn run(&mut self, statement: &str, output: &mut dyn Output) -> Result<()> {
        self.context.report = Arc::default();
        self.context.progress.reset();
        match statement::parse(&self.settings.substitute(statement)?, &self.database)? {
            Action::Session(act) => act(self).and_then(|answer| self.give(answer, output)),
            Action::Read(read) => {
                let warehouse = Warehouse::read(self.folder()?)?;
                let answer = read(self, &warehouse)?;
                // Only a query reads on. Whoever takes other rows may be running statements of their own.
                let _reading = matches!(answer, Answer::Query(_)).then_some(warehouse);
                self.give(answer, output)
            }
            Action::Write(plan) => {
                Change::run(self.folder()?, &self.context, |change| plan(self, change))?;
                if self.database != DEFAULT_DATABASE
                    && Warehouse::read(self.folder()?)?.find_database(&self.database)?.is_none()
                {
                    self.database = DEFAULT_DATABASE.to_owned();
                }
                Ok(())
            }
        }
    }

    fn scan_of(&self, names: &[&str], rows: &[Vec<String>]) -> Result<Scan> {
        let column =
            |index: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[index]))) as ArrayRef;
        let batch = RecordBatch::try_from_iter(names.iter().enumerate().map(|(index, name)| (name, column(index))))?;
        let schema = batch.schema();
        self.context.scan_arrow(RecordBatchIterator::new([Ok(batch)], schema), &Reading::default())
    }

    fn give(&self, answer: Answer, output: &mut dyn Output) -> Result<()> {
        match answer {
            Answer::Nothing => Ok(()),
            Answer::Rows(names, rows) => output.rows(&self.scan_of(&names, &rows)?),
            Answer::Text(name, text) => {
                let rows: Vec<Vec<String>> = text.lines().map(|line| vec![line.to_owned()]).collect();
                output.text(&rows.concat(), &self.scan_of(&[name], &rows)?)
            }
            Answer::Query(query) => query.0.run(query.1, |rows| output.rows(rows)),
        }
    }
}
