use std::{io, path::PathBuf, process::ExitCode};

use clap::Args;
use hformat::{Context, Result};

use crate::{
    options::{Purpose, ReadingArgs, WritingArgs},
    signals,
    status::Status,
    terminal::{counted, size},
};

/// Write the rows of files or tables in another format
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat convert sales.orc sales.parquet
  hformat convert warehouse/sales sales_orc --ddl sales.sql --to orc
  hformat convert export.csv export.orc --profile hive3 --compression zlib")]
pub struct Convert {
    /// Files, tables' folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A file, a folder, or - for standard output
    output: PathBuf,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    writing: WritingArgs,
}

impl Convert {
    pub fn run(self, context: &Context, status: &Status) -> Result<ExitCode> {
        let writing = self.writing.build()?;
        let scan = context.scan(&self.inputs, &self.reading.build(Purpose::Keep)?)?;
        let summary = if self.output.as_os_str() == "-" {
            scan.write_to(Box::new(io::stdout()), &writing)?
        } else {
            signals::protect_staged_output();
            status.with_progress(|| scan.convert(&self.output, &writing))?
        };
        status.summary(&format!(
            "converted {} from {} ({}) to {} ({})",
            counted(summary.rows, "row"),
            counted(summary.input_files, "file"),
            size(summary.input_bytes),
            counted(summary.output_files, "file"),
            size(summary.output_bytes),
        ));
        Ok(ExitCode::SUCCESS)
    }
}
