use std::{io, path::PathBuf, process::ExitCode};

use clap::Args;
use hformat::{Context, Destination, Existing, Result, Writing};

use crate::{
    options::{Purpose, ReadingArgs, WritingArgs},
    signals,
    status::Status,
    terminal::{counted, escaped, print, size},
};

/// Write the rows of files or tables in another format
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat convert sales.orc sales.parquet
  hformat convert warehouse/sales sales_orc --ddl sales.sql --to orc
  hformat convert today.csv warehouse/sales --out-ddl sales.sql --partition day=2024-01-31 --append
  hformat convert export.csv export.orc --profile hive3 --compression zlib")]
pub struct Convert {
    /// Files, tables' folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A file, a folder, or - for standard output
    output: PathBuf,
    /// List what would be written and replaced, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep the partitions that an interrupted run finished, where their inputs are unchanged
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    writing: WritingArgs,
}

fn describe(destination: &Destination, existing: Existing) -> String {
    let path = escaped(&destination.path.display().to_string());
    let (files, bytes) = (counted(destination.replaced_files, "file"), size(destination.replaced_bytes));
    match existing {
        _ if !destination.exists => format!("would create {path}\n"),
        Existing::Append => format!("would add to {path}\n"),
        _ => format!("would replace {path} ({files}, {bytes})\n"),
    }
}

impl Convert {
    pub fn run(self, context: &Context, status: &Status) -> Result<ExitCode> {
        let writing = Writing { resume: self.resume, ..self.writing.build()? };
        let scan = context.scan(&self.inputs, &self.reading.build(Purpose::Keep)?)?;
        if self.dry_run {
            let destinations = status.with_progress(|| scan.destinations(&self.output, &writing))?;
            return print(&destinations.iter().map(|it| describe(it, writing.existing)).collect::<String>());
        }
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
