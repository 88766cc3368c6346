use std::path::PathBuf;

use clap::Args;
use hformat::{Context, Reading, Result};

use crate::{
    Exit, RowFormat,
    options::{Purpose, ReadingArgs},
};

/// Print rows
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat cat sales.orc --limit 10
  hformat cat warehouse/sales --ddl sales.sql --where \"day = '2024-01-31'\" --format jsonl")]
pub struct Cat {
    /// Files, tables' folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// How to print them
    #[arg(long, default_value = "table", ignore_case = true)]
    format: RowFormat,
    /// Stop after this many rows
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Cat {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let scan = context.scan(&self.inputs, &Reading { limit: self.limit, ..self.reading.build(Purpose::Show)? })?;
        self.format.print(&scan).map(|()| Exit::Done)
    }
}
