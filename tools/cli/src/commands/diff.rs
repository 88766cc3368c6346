use std::path::PathBuf;

use clap::Args;
use hformat::{Comparison, Context, Difference, Reading, Result, TableDef};

use crate::{
    Exit,
    options::{Purpose, ReadingArgs, read_ddl},
    status::Status,
    terminal::{count, counted, cut, escaped, print},
};

const LONGEST_VALUE: usize = 300;

/// Say whether two inputs, in any formats, hold the same rows
#[derive(Args)]
#[command(after_help = "\
Exit status: 0 if they are equal, 1 if they differ, 2 if they could not be compared.

Examples:
  hformat diff sales.orc sales.parquet
  hformat diff warehouse/sales sales_parquet --ddl sales.sql --unordered")]
pub struct Diff {
    /// A file, a table's folder, or - for standard input
    left: PathBuf,
    /// Another
    right: PathBuf,
    /// The right side's CREATE TABLE statement [default: the left's]
    #[arg(long, value_name = "FILE")]
    right_ddl: Option<PathBuf>,
    /// Ignore the order of the rows
    #[arg(long)]
    unordered: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn describe(difference: &Difference) -> String {
    let safe = |text: &str| cut(&escaped(text), LONGEST_VALUE);
    match difference {
        Difference::Columns(text) => format!("{}\n", escaped(text)),
        Difference::Count { row, times: [left, right] } => {
            format!("{left} on the left, {right} on the right: {}\n", safe(row))
        }
        Difference::Values { row, columns } => {
            let line = |(name, [left, right]): &(String, [String; 2])| {
                format!("  {}: {} != {}\n", safe(name), safe(left), safe(right))
            };
            format!("row {}\n{}", count(row + 1), columns.iter().map(line).collect::<String>())
        }
    }
}

fn conclusion(outcome: &Comparison) -> String {
    let [left, right] = outcome.rows;
    if outcome.is_equal() {
        return format!("equal: {} on each side\n", counted(left, "row"));
    }
    let places = match outcome.differing_rows {
        0 => String::new(),
        rows => format!("; unequal at {} (--unordered ignores their order)", counted(rows, "place")),
    };
    format!("different: {} on the left, {} on the right{places}\n", counted(left, "row"), count(right))
}

impl Diff {
    pub fn run(self, context: &Context, status: &Status) -> Result<Exit> {
        let left = self.reading.build(Purpose::Keep)?;
        let mut right = Reading { format: None, ..left.clone() };
        if let Some(path) = &self.right_ddl {
            right = Reading { table: Some(read_ddl(path)?), serde: None, properties: Default::default(), ..right };
        } else if context.registry.input_by_extension(&self.right.to_string_lossy()).is_some() {
            // An export such as CSV has the table's columns, but a layout of its own.
            right.table = right.table.map(|TableDef { columns, partition_columns, .. }| TableDef {
                columns,
                partition_columns,
                ..TableDef::default()
            });
        }
        let (left, right) = (context.scan(&[&self.left], &left)?, context.scan(&[&self.right], &right)?);
        let outcome = status.with_progress(|| left.diff(&right, !self.unordered))?;
        // The status must tell the truth even if nobody is reading.
        _ = print(&(outcome.differences.iter().map(describe).collect::<String>() + &conclusion(&outcome)));
        Ok(if outcome.is_equal() { Exit::Done } else { Exit::Failed })
    }
}
