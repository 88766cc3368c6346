//! The `hformat` command: arguments and presentation. The work is in the `hformat` crate.

mod commands;
mod options;
mod signals;
mod status;
mod terminal;

use std::{io, num::NonZero, process::ExitCode};

use bytesize::ByteSize;
use clap::{CommandFactory, Parser, Subcommand};
use hformat::{Context, ErrorKind, Result};

use crate::status::Status;

/// It keeps freed batches for reuse, where the system's allocator would return them and fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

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
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads that decode and encode [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "Always")]
    threads: Option<NonZero<u16>>,
    /// About how much memory to use [default: 128MiB a thread, at least 512MiB]
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Always")]
    memory: Option<ByteSize>,
    /// Print no progress and no summary; warnings and errors are still printed
    #[arg(long, short, global = true, help_heading = "Always")]
    quiet: bool,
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
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  hformat completions bash > ~/.local/share/bash-completion/completions/hformat")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, context: &Context, status: &Status) -> Result<ExitCode> {
        match self {
            Self::Convert(command) => command.run(context, status),
            Self::Concatenate(command) => command.run(context, status),
            Self::Cat(command) => command.run(context),
            Self::Inspect(command) => command.run(context),
            Self::Diff(command) => command.run(context, status),
            Self::Schema(command) => command.run(context),
            Self::Verify(command) => command.run(context, status),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hformat", &mut script);
                terminal::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut context = Context { memory: cli.memory.map(|size| size.as_u64() as usize), ..Context::default() };
    context.threads = cli.threads.map_or(context.threads, Into::into);
    signals::install(&context.progress);
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        // A decoder that panics on damaged data is reported as an error that names the file.
        std::panic::set_hook(Box::new(|_| ()));
    }
    let status = Status::new(&context, cli.quiet);
    // For `diff`, the usual status of a failure means that the inputs differ.
    let failed = if matches!(cli.command, Command::Diff(_)) { WRONG_USAGE } else { FAILED };
    match hformat::guarded(|| cli.command.run(&context, &status)) {
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            status.fail(&error);
            ExitCode::from(if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { failed })
        }
        Ok(code) => {
            status.warn();
            code
        }
    }
}
