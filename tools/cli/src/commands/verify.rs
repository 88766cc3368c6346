use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use hformat::{Context, Reading, Result};

use crate::{
    options::{Purpose, ReadingArgs},
    status::Status,
    terminal::{counted, size},
};

/// Decode every value, and fail if anything is damaged
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat verify sales.orc
  hformat verify warehouse/sales --ddl sales.sql")]
pub struct Verify {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Verify {
    pub fn run(self, context: &Context, status: &Status) -> Result<ExitCode> {
        // No zone can make a file damaged.
        let reading = Reading { assume_utc: true, ..self.reading.build(Purpose::Keep)? };
        let scan = context.scan(&[&self.input], &reading)?;
        let summary = status.with_progress(|| scan.verify())?;
        let (rows, files) = (counted(summary.rows, "row"), counted(summary.input_files, "file"));
        status.summary(&format!("verified {rows} in {files} ({})", size(summary.input_bytes)));
        Ok(ExitCode::SUCCESS)
    }
}
