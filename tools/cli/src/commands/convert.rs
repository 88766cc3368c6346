use std::{io, path::PathBuf};

use arrow_array::RecordBatchReader;
use clap::Args;
use hformat::{Cluster, Context, Destination, Error, Existing, Reading, Result, Writing, core::salvage::LeftOut};
use serde_json::{Value as Json, json};

use crate::{
    Exit,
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
    /// Copy what is intact in damaged files, list what is left out, and then exit with status 3
    #[arg(long)]
    salvage: bool,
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

fn left_out_json(part: &LeftOut) -> Json {
    let LeftOut { file, bytes, first_row, rows, cause, .. } = part;
    json!({"file": file, "start": bytes.start, "end": bytes.end, "first_row": first_row, "rows": rows, "cause": cause})
}

impl Convert {
    /// Its inputs, output and options.
    pub fn into_parts(self) -> Result<(Vec<PathBuf>, PathBuf, Reading, Writing)> {
        let writing = Writing { resume: self.resume, ..self.writing.build()? };
        let reading = Reading { salvage: self.salvage, ..self.reading.build(Purpose::Keep)? };
        Ok((self.inputs, self.output, reading, writing))
    }

    pub fn call(
        self,
        context: &Context,
        rows: Option<Box<dyn RecordBatchReader + Send>>,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Json> {
        let (dry_run, (inputs, output, reading, writing)) = (self.dry_run, self.into_parts()?);
        let scan = rows.map_or_else(|| context.scan(&inputs, &reading), |rows| context.scan_arrow(rows, &reading))?;
        if dry_run {
            let destination = |it: Destination| json!({"path": it.path.to_string_lossy(), "exists": it.exists, "replaced_files": it.replaced_files});
            return Ok(
                json!({"destinations": Vec::from_iter(scan.destinations(output, &writing)?.into_iter().map(destination))}),
            );
        }
        let summary =
            cluster.map_or_else(|| scan.convert(&output, &writing), |it| scan.convert_on(it, &output, &writing))?;
        let mut outcome = json!({"rows": summary.rows, "files": summary.output_files, "bytes": summary.output_bytes});
        if reading.salvage {
            outcome["left_out"] = context.report.left_out().iter().map(left_out_json).collect();
        }
        Ok(outcome)
    }

    pub fn run(self, context: &Context, status: &Status) -> Result<Exit> {
        let (dry_run, (inputs, output, reading, writing)) = (self.dry_run, self.into_parts()?);
        let scan = context.scan(&inputs, &reading).inspect_err(|_| _ = status.list_left_out())?;
        if dry_run {
            let destinations = status.with_progress(|| scan.destinations(&output, &writing))?;
            return print(&destinations.iter().map(|it| describe(it, writing.existing)).collect::<String>());
        }
        let summary = if output.as_os_str() == "-" {
            let named = |error: Error| if error.is_lack_of_room() { error.in_file("standard output") } else { error };
            scan.write_to(Box::new(io::stdout()), &writing).map_err(named)?
        } else {
            signals::protect_staged_output();
            status.with_progress(|| scan.convert(&output, &writing))?
        };
        status.summary(&format!(
            "converted {} from {} ({}) to {} ({})",
            counted(summary.rows, "row"),
            counted(summary.input_files, "file"),
            size(summary.input_bytes),
            counted(summary.output_files, "file"),
            size(summary.output_bytes),
        ));
        Ok(if status.list_left_out() { Exit::Incomplete } else { Exit::Done })
    }
}
