//! Settles what a scan reads: its files, the table's columns, the filter and the projection.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use hformat_core::{Error, Result, Schema, adapt::unify, predicate::Predicate};
use hformat_table::TableDef;
use rayon::prelude::*;

use super::{
    Reading,
    listing::{InputFile, list},
    open::{OpenFile, Opener},
};
use crate::{Context, Summary, pipeline::Workers};

/// How many files stay open after their schemas have been read. Opening a CSV file reads all of it.
const KEPT_OPEN: usize = 64;

pub(crate) struct Plan {
    pub context: Context,
    pub workers: Workers,
    pub inputs: Vec<PathBuf>,
    /// The files that are not empty.
    pub files: Vec<Arc<InputFile>>,
    pub opener: Opener,
    opened: Vec<Mutex<Option<OpenFile>>>,
    pub table: TableDef,
    /// The table's columns that are decoded: those of `schema`, then those that only the filter needs.
    pub decoded: Vec<usize>,
    pub schema: Schema,
    /// Over the `decoded` columns.
    pub filter: Option<Predicate>,
    pub skipping: bool,
    pub limit: Option<u64>,
}

/// The table as given, with the other options laid over it.
fn described_table(reading: &Reading) -> Result<TableDef> {
    let mut table = reading.table.clone().unwrap_or_default();
    table.properties.extend(reading.properties.iter());
    if reading.serde.is_some() {
        table.serde.clone_from(&reading.serde);
    }
    // An Avro schema overrides the declared columns, as in Hive.
    if let Some(columns) = hformat_avro::table_schema(&table.properties)? {
        table.columns = columns;
    }
    Ok(table)
}

fn projection(columns: &Schema, names: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(names) = names else { return Ok((0..columns.len()).collect()) };
    let indexes: Vec<usize> = names.iter().map(|name| columns.index_of(name.trim())).collect::<Result<_>>()?;
    match (1..indexes.len()).find(|&at| indexes[..at].contains(&indexes[at])) {
        Some(at) => Err(Error::usage(format!("the column `{}` is asked for twice", names[at]), "name it once")),
        None => Ok(indexes),
    }
}

impl Plan {
    pub(super) fn new(context: &Context, inputs: &[&Path], reading: &Reading) -> Result<Self> {
        let mut files = Vec::new();
        for input in inputs {
            let listed = list(input).map_err(|error| error.in_file(input.display()))?;
            files.extend(listed.into_iter().filter(|file| file.size > 0).map(Arc::new));
        }
        let table = described_table(reading)?;
        let mut plan = Self {
            context: context.clone(),
            workers: Workers::start(context)?,
            inputs: inputs.iter().map(PathBuf::from).collect(),
            files,
            opener: Opener::new(context, &table, reading)?,
            opened: Vec::new(),
            table,
            decoded: Vec::new(),
            schema: Schema::default(),
            filter: None,
            skipping: !reading.no_skipping,
            limit: reading.limit,
        };
        if plan.table.columns.is_empty() {
            plan.take_columns_from_files()?;
        }
        plan.select(reading)?;
        Ok(plan)
    }

    fn take_columns_from_files(&mut self) -> Result<()> {
        let mut columns: Option<Schema> = None;
        for files in self.files.chunks(16 * KEPT_OPEN) {
            self.context.progress.check()?;
            let open_all = || Ok(files.par_iter().map(|file| self.opener.open(file)).collect::<Vec<_>>());
            for (file, open) in files.iter().zip(self.workers.run(open_all)?) {
                let open = open?;
                let (found, first) = (open.reader.schema(), &self.files[0].name);
                columns = Some(match columns {
                    Some(so_far) => unify(&so_far, found).map_err(|error| {
                        let remedy = format!(
                            "pass --ddl to say how to read both\n  from {first} on: {so_far}\n  this file: {found}"
                        );
                        error.with_remedy(remedy).in_file(&file.name)
                    })?,
                    None => found.clone(),
                });
                self.table.format.get_or_insert_with(|| open.format.to_owned());
                if self.opened.len() < KEPT_OPEN {
                    self.opened.push(Mutex::new(Some(open)));
                }
            }
        }
        self.table.columns = columns.unwrap_or_default();
        Ok(())
    }

    fn select(&mut self, reading: &Reading) -> Result<()> {
        let columns = &self.table.columns;
        self.decoded = projection(columns, reading.columns.as_deref())?;
        self.schema = columns.project(&self.decoded);
        let Some(text) = &reading.filter else { return Ok(()) };
        let filter = Predicate::parse(text, columns)?;
        let extra: Vec<usize> = filter.top_columns().into_iter().filter(|it| !self.decoded.contains(it)).collect();
        self.decoded.extend(extra);
        self.filter = Some(filter.translated(&|column| {
            let mut column = column.clone();
            column.path[0] = self.decoded.iter().position(|&index| index == column.path[0])?;
            Some(column)
        }));
        Ok(())
    }

    /// Opens one of the files.
    pub(crate) fn open(&self, index: usize) -> Result<OpenFile> {
        let kept = self.opened.get(index).and_then(|kept| kept.lock().unwrap_or_else(PoisonError::into_inner).take());
        kept.map_or_else(|| self.opener.open(&self.files[index]), Ok)
    }

    pub(crate) fn input_summary(&self) -> Summary {
        let input_bytes = self.files.iter().map(|file| file.size).sum();
        Summary { input_files: self.files.len() as u64, input_bytes, ..Summary::default() }
    }
}
