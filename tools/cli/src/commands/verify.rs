use std::path::PathBuf;

use clap::Args;
use hformat::{Context, Error, ErrorKind, Reading, Result};

use crate::{
    Exit,
    options::{Purpose, ReadingArgs},
    status::Status,
    terminal::{counted, escaped, print, size},
};

/// Decode every value, and name each file that is damaged
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat verify sales.orc
  hformat verify warehouse/sales --ddl sales.sql")]
pub struct Verify {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    /// Also check statistics and bloom filters against the rows
    #[arg(long)]
    statistics: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Verify {
    pub fn run(self, context: &Context, status: &Status) -> Result<Exit> {
        // No zone can make a file damaged.
        let reading = Reading { assume_utc: true, ..self.reading.build(Purpose::Keep)? };
        let verify = || context.scan(&[&self.input], &reading).and_then(|scan| Ok((scan.verify()?, scan)));
        let (summary, scan) = match status.with_progress(verify) {
            Err(first) if first.kind() != ErrorKind::Usage && hformat::is_folder(&self.input).unwrap_or(false) => {
                let damaged = context.damaged_files(&self.input, &reading)?;
                let mut all = Vec::from_iter(damaged.iter().filter(|it| it.file() != first.file()).chain([&first]));
                all.sort_by_key(|error| error.file());
                all.into_iter().for_each(|error| status.fail(error));
                return Ok(Exit::Failed);
            }
            outcome => outcome?,
        };
        let false_claims = if self.statistics { scan.verify_statistics()? } else { Vec::new() };
        if let Some(first) = false_claims.first() {
            _ = print(&false_claims.iter().map(|claim| escaped(&claim.to_string()) + "\n").collect::<String>());
            let error =
                Error::corrupt(format!("the rows contradict {}", counted(false_claims.len() as u64, "statistic")));
            return Err(error
                .with_remedy("filter with --no-skipping, or convert the file to write new ones")
                .in_file(&first.file));
        }
        let (rows, files) = (counted(summary.rows, "row"), counted(summary.input_files, "file"));
        status.summary(&format!("verified {rows} in {files} ({})", size(summary.input_bytes)));
        Ok(Exit::Done)
    }
}
