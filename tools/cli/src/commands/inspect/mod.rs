mod file;
mod json;
mod ranges;
mod table;

use std::{collections::HashSet, path::PathBuf};

use clap::Args;
use hformat::{Concatenation, Context, Inspection, Result, Scan};
use serde_json::{Value as Json, json};

use crate::{
    Exit,
    options::{Purpose, ReadingArgs},
    terminal::print,
};

/// Explain a file's columns, stripes and statistics and what a filter would skip, or a table's files
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat inspect sales.orc
  hformat inspect sales.orc --columns day
  hformat inspect warehouse/sales
  hformat inspect sales.orc --where \"day = '2024-01-31'\"")]
pub struct Inspect {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Show every column, stripe and partition, however many
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

/// How much of a file a filter reads.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    stripes: u64,
    stripes_read: u64,
    row_groups: u64,
    row_groups_read: u64,
}

impl Totals {
    /// A stripe of a format that cannot skip is one row group, and is read.
    fn of(file: &Inspection) -> Self {
        Self::default().with(file)
    }

    fn json(self) -> Json {
        let Self { stripes, stripes_read, row_groups, row_groups_read } = self;
        json!({"stripes": stripes, "stripes_read": stripes_read, "row_groups": row_groups, "row_groups_read": row_groups_read})
    }

    fn with(self, file: &Inspection) -> Self {
        file.description.stripes.iter().fold(self, |sum, stripe| {
            let (groups, read) = stripe.skipping.as_ref().map_or((1, 1), |it| (it.row_groups, it.row_groups_read));
            Self {
                stripes: sum.stripes + 1,
                stripes_read: sum.stripes_read + u64::from(read > 0),
                row_groups: sum.row_groups + groups,
                row_groups_read: sum.row_groups_read + read,
            }
        })
    }
}

pub enum Report {
    Table(Box<table::TableView>),
    File(Box<Inspection>, file::View),
    Empty,
}

impl Report {
    pub fn json(&self) -> Json {
        match self {
            Self::Table(view) => view.json(),
            Self::File(file, view) => json::file(file, view.filtered),
            Self::Empty => json!({"format": null, "rows": 0, "stripes": []}),
        }
    }
}

impl Inspect {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (json, all) = (self.json, self.all);
        print(&match self.report(context)? {
            report if json => format!("{:#}\n", report.json()),
            Report::Table(view) => view.render(all),
            Report::File(file, view) => view.render(&file),
            Report::Empty => "empty: no bytes, and so no rows\n".to_owned(),
        })
    }

    pub fn report(self, context: &Context) -> Result<Report> {
        let reading = self.reading.build(Purpose::Show)?;
        if hformat::is_folder(&self.input)? {
            let survey = context.survey(&self.input, &reading)?;
            let of_table =
                |scan: Scan| scan.inspect().try_fold(Totals::default(), |sum, it| it.map(|it| sum.with(&it)));
            // Only the formats that record their number of rows have statistics.
            let can_skip = reading.filter.is_some() && survey.total.rows.is_some_and(|rows| rows > 0);
            let skipping = can_skip.then(|| context.scan(&[&self.input], &reading).and_then(of_table)).transpose()?;
            // A list of columns has no name, and says nothing of buckets.
            let table = reading.table.filter(|table| !table.name.is_empty());
            let (declared, properties) = (table.is_some(), reading.properties);
            let plan =
                Concatenation { table, properties, not_bucketed: true, dry_run: true, ..Concatenation::default() };
            let mut merged = context.concatenate(&self.input, &plan)?;
            let surveyed: HashSet<_> = survey.partitions.iter().map(|(path, _)| path).collect();
            merged.retain(|it| surveyed.contains(&survey.folder.join(&it.partition)));
            return Ok(Report::Table(Box::new(table::TableView { survey, merged, declared, skipping })));
        }
        let scan: Scan = context.scan(&[&self.input], &reading)?;
        let named = reading.columns.is_some().then(|| scan.schema().iter().map(|field| field.name.clone()).collect());
        let view = file::View {
            chosen: named.unwrap_or_else(|| scan.filter_columns()),
            filtered: reading.filter.is_some(),
            all: self.all,
        };
        let file = scan.inspect().next().transpose()?;
        Ok(file.map_or(Report::Empty, |file| Report::File(Box::new(file), view)))
    }
}
