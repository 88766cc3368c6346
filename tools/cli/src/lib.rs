//! The `hformat` command: arguments and presentation. The work is in the `hformat` crate.
//!
//! It is a library only so that the Python package and `hformat-sql` can share its options and reports.

mod commands;
mod options;
mod rows;
pub mod signals;
mod status;
mod terminal;

use std::{ffi::OsString, io, path::PathBuf};

use arrow_array::RecordBatchReader;
use clap::{CommandFactory, Parser, Subcommand};
use hformat::{Attempt, Cluster, Context, Error, ErrorKind, Reading, Result, Task, Writing};
use serde_json::Value as Json;

pub use crate::{
    options::{ProfileArg, Purpose, ResourceArgs, TimestampsArg, ValueArgs, key_value},
    rows::RowFormat,
    status::{Status, warnings},
    terminal::{counted, escaped},
};

/// The exit statuses.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    /// The output was published without the input's damaged parts.
    Incomplete = 3,
}

/// Convert, inspect and compact Apache Hive's storage formats, with no JVM or cluster
#[derive(Parser)]
#[command(
    name = "hformat",
    version,
    max_term_width = 100,
    after_help = "\
Formats: text, sequencefile, rcfile, orc, avro, parquet, csv, tsv, jsonl, arrow

Examples:
  hformat cat sales.orc --limit 10
  hformat convert warehouse/sales sales.parquet --ddl sales.sql"
)]
pub struct Invocation {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Subcommand)]
enum Command {
    Convert(Box<commands::Convert>),
    Cat(commands::Cat),
    Inspect(commands::Inspect),
    Schema(commands::Schema),
    Verify(commands::Verify),
    Diff(commands::Diff),
    Concatenate(commands::Concatenate),
    Sql(commands::Sql),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  hformat completions bash > ~/.local/share/bash-completion/completions/hformat")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, context: &Context, status: &Status) -> Result<Exit> {
        match self {
            Self::Convert(command) => command.run(context, status),
            Self::Concatenate(command) => command.run(context, status),
            Self::Cat(command) => command.run(context),
            Self::Inspect(command) => command.run(context),
            Self::Diff(command) => command.run(context, status),
            Self::Schema(command) => command.run(context),
            Self::Verify(command) => command.run(context, status),
            Self::Sql(command) => Err(command.run()),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Invocation::command(), "hformat", &mut script);
                terminal::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

fn not_callable() -> Error {
    Error::usage("this command gives no result to a program", "run it as a command")
}

impl Invocation {
    /// Reads a command line, whose first word is the program's name.
    pub fn read(words: Vec<OsString>) -> Result<Self> {
        let first_paragraph =
            |error: clap::Error| error.to_string().split("\n\n").next().unwrap_or_default().replace("error: ", "");
        Self::try_parse_from(words).map_err(|error| Error::usage(first_paragraph(error), "see `hformat --help`"))
    }

    /// A new context with its threads and memory.
    pub fn context(&self) -> Context {
        self.resources.context()
    }

    /// The inputs and options of `convert`.
    pub fn into_conversion(self) -> Result<(Vec<PathBuf>, Reading, Writing)> {
        let Command::Convert(command) = self.command else { return Err(not_callable()) };
        let (inputs, _, reading, writing) = command.into_parts()?;
        if reading.salvage {
            return Err(Error::usage("only convert can salvage", "convert the input, then read the copy"));
        }
        Ok((inputs, reading, writing))
    }

    /// Runs `convert`, `inspect` or `concatenate` and prints nothing. `convert` reads `rows`, if given, as its input.
    pub fn call(
        self,
        context: &Context,
        rows: Option<Box<dyn RecordBatchReader + Send>>,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Json> {
        match self.command {
            Command::Convert(command) => command.call(context, rows, cluster),
            Command::Inspect(command) => command.report(context).map(|report| report.json()),
            Command::Concatenate(command) => command.call(context, cluster),
            _ => Err(not_callable()),
        }
    }

    /// Makes one attempt at a task that [`Self::call`] gave its cluster for the same command line.
    pub fn attempt(self, context: &Context, task: &Task) -> Result<Attempt> {
        if let Command::Concatenate(command) = self.command {
            return context.run_concatenation(task, &command.options()?);
        }
        let (_, reading, writing) = self.into_conversion()?;
        context.run_conversion(task, &reading, &writing)
    }
}

/// Runs a command line as a whole process, and gives its exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = Vec::from_iter(words);
    let mut invocation = Invocation::parse_from(&words);
    if let Command::Sql(command) = &mut invocation.command {
        command.take_all(words);
    }
    let context = invocation.context();
    signals::install(&context.progress);
    let status = Status::new(&context, invocation.resources.quiet);
    // For `diff`, the usual status of a failure means that the inputs differ.
    let failed = if matches!(invocation.command, Command::Diff(_)) { Exit::WrongUsage } else { Exit::Failed };
    let exit = match hformat::guarded(|| invocation.command.run(&context, &status)) {
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => Exit::Done,
        Err(error) => {
            status.fail(&error);
            if error.kind() == ErrorKind::Usage { Exit::WrongUsage } else { failed }
        }
        Ok(exit) => {
            status.warn();
            exit
        }
    };
    exit as u8
}
