//! The command line.

mod prompt;
mod script;

use std::{
    io::{self, IsTerminal, Write},
    ops::ControlFlow,
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use hformat::{
    Error, ErrorKind, Result, Scan,
    core::{WriteOptions, time::Zone},
};
use hformat_cli::{ProfileArg, ResourceArgs, RowFormat, Status, TimestampsArg, ValueArgs, escaped, key_value, signals};
pub use script::statements;

use crate::{Options, Output, Session, query::STACK_SIZE};

/// Run HiveQL on a warehouse in a local folder, with no server
#[derive(Parser)]
#[command(
    name = "hformat-sql",
    bin_name = "hformat sql",
    version,
    max_term_width = 100,
    after_help = "\
With neither -e nor -f, statements are read from standard input, or at a prompt.

Examples:
  hformat sql --warehouse wh -e 'SHOW TABLES'
  hformat sql --warehouse wh -f load.sql --hivevar day=2024-01-31"
)]
struct Arguments {
    /// The warehouse's folder [default: hive.metastore.warehouse.dir, else ./warehouse]
    #[arg(long, value_name = "DIR")]
    warehouse: Option<PathBuf>,
    /// Run these statements
    #[arg(short, long, value_name = "TEXT", conflicts_with = "file", allow_hyphen_values = true)]
    execute: Option<String>,
    /// Run the statements in this file
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Give ${NAME} a value; may be repeated
    #[arg(long, short_alias = 'd', alias = "define", value_name = "NAME=VALUE", value_parser = key_value)]
    hivevar: Vec<(String, String)>,
    /// Start with this setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    hiveconf: Vec<(String, String)>,
    /// Start in this database
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// How to print rows
    #[arg(long, default_value = "table", ignore_case = true)]
    format: RowFormat,
    #[command(flatten, next_help_heading = "Values")]
    values: ValueArgs,
    /// The time zone of the cluster that will read the tables [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    out_timezone: Option<Zone>,
    /// Who will read the tables [default: hive3]
    #[arg(long, ignore_case = true)]
    profile: Option<ProfileArg>,
    /// How Parquet and Avro store timestamps [default: the profile's way]
    #[arg(long, ignore_case = true)]
    timestamps: Option<TimestampsArg>,
    /// Change and count the values that a table cannot hold, instead of stopping
    #[arg(long)]
    allow_loss: bool,
    #[command(flatten)]
    resources: ResourceArgs,
}

impl Output for RowFormat {
    fn rows(&mut self, rows: &Scan) -> Result<()> {
        self.print(rows)
    }

    fn text(&mut self, lines: &[String], rows: &Scan) -> Result<()> {
        if *self != Self::Table {
            return self.print(rows);
        }
        Ok(lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", escaped(line)))?)
    }
}

struct Shell {
    session: Session,
    format: RowFormat,
    quiet: bool,
}

impl Shell {
    fn status(&self) -> Status {
        Status::new(&self.session.context, self.quiet)
    }

    /// Stops at the first statement that fails, or at `quit`.
    fn run_script(&mut self, script: &str, file: Option<&str>) -> Result<ControlFlow<()>> {
        let statements = statements(script);
        for &(line, statement) in &statements {
            if ["quit", "exit"].iter().any(|word| statement.eq_ignore_ascii_case(word)) {
                return Ok(ControlFlow::Break(()));
            }
            signals::protect_staged_output();
            let outcome = hformat::guarded(|| self.session.run(statement, &mut self.format));
            match outcome {
                // The reader of the rows has gone, but the statements that follow are still meant.
                Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => {}
                Err(error) if file.is_none() && statements.len() == 1 => return Err(error),
                Err(error) => {
                    let (start, of_file) =
                        (statement.split_whitespace().take(3), file.map(|file| format!(" of {file}")));
                    let place = format!(
                        "`{}` at line {line}{}",
                        start.collect::<Vec<_>>().join(" "),
                        of_file.unwrap_or_default()
                    );
                    return Err(Error::new(error.kind(), format!("{place}: {error}")));
                }
                Ok(()) => self.status().warn(),
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn run(&mut self, arguments: Arguments) -> Result<()> {
        let variables = arguments.hivevar.into_iter().map(|(name, value)| (format!("hivevar:{name}"), value));
        variables.chain(arguments.hiveconf).try_for_each(|(key, value)| self.session.set(&key, &value))?;
        if let Some(name) = arguments.database {
            self.session.run(&format!("USE {}", hformat::core::quote_name(&name)), &mut self.format)?;
        }
        let (script, file) = match (arguments.execute, arguments.file) {
            (Some(text), _) => (text, None),
            (_, Some(file)) => {
                (crate::warehouse::at(&file, std::fs::read_to_string(&file))?, Some(file.display().to_string()))
            }
            _ if io::stdin().is_terminal() => return self.converse(),
            _ => (io::read_to_string(io::stdin())?, None),
        };
        self.run_script(&script, file.as_deref()).map(drop)
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let writing = WriteOptions {
        timestamps: arguments.timestamps.map(Into::into),
        timezone: arguments.out_timezone.clone(),
        allow_loss: arguments.allow_loss,
        ..WriteOptions::default()
    };
    let (warehouse, values) = (arguments.warehouse.clone(), arguments.values.clone());
    let options = Options { warehouse, values, writing, profile: arguments.profile.map(Into::into) };
    let session = Session::new(arguments.resources.context(), options);
    signals::install(&session.context.progress);
    let mut shell = Shell { session, format: arguments.format, quiet: arguments.resources.quiet };
    let run = move || shell.run(arguments).map_err(|error| shell.status().fail(&error));
    match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run).map(|thread| thread.join()) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
