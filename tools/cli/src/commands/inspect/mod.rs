mod file;
mod json;
mod ranges;

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use hformat::{Context, Inspection, Result, Scan};

use crate::{
    options::{Purpose, ReadingArgs},
    terminal::print,
};

/// Explain a file: its writer, columns, stripes and statistics, and what a filter would skip
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat inspect sales.orc
  hformat inspect sales.orc --columns day
  hformat inspect sales.orc --where \"day = '2024-01-31'\"")]
pub struct Inspect {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Show every column and every stripe, however many
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

/// How much of a file a filter reads.
#[derive(Clone, Copy, Default)]
struct Totals {
    stripes: u64,
    stripes_read: u64,
    row_groups: u64,
    row_groups_read: u64,
}

impl Totals {
    /// A stripe of a format that cannot skip is one row group, and is read.
    fn of(file: &Inspection) -> Self {
        file.description.stripes.iter().fold(Self::default(), |sum, stripe| {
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

impl Inspect {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let reading = self.reading.build(Purpose::Show)?;
        let scan: Scan = context.scan(&[&self.input], &reading)?;
        let named = reading.columns.is_some().then(|| scan.schema().iter().map(|field| field.name.clone()).collect());
        let view = file::View {
            chosen: named.unwrap_or_else(|| scan.filter_columns()),
            filtered: reading.filter.is_some(),
            all: self.all,
        };
        if scan.inspect().len() == 0 {
            return print(if self.json {
                "{\"format\": null, \"rows\": 0, \"stripes\": []}\n"
            } else {
                "empty: no bytes, and so no rows\n"
            });
        }
        for file in scan.inspect() {
            print(&if self.json { format!("{:#}\n", json::file(&file?, view.filtered)) } else { view.render(&file?) })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
