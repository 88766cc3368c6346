use std::{path::PathBuf, process::ExitCode};

use clap::{Args, ValueEnum};
use hformat::{Context, Result};
use serde_json::json;

use crate::{
    options::{Purpose, ReadingArgs},
    terminal::print,
};

#[derive(Clone, Copy, ValueEnum)]
enum Notation {
    Hive,
    Avro,
    Json,
}

/// Print the columns of a file or table
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat schema sales.orc > sales.sql
  hformat schema sales.parquet --as avro")]
pub struct Schema {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    /// A CREATE TABLE statement, an Avro schema, or a JSON list of names and Hive types
    #[arg(long = "as", default_value = "hive", ignore_case = true)]
    notation: Notation,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Schema {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let scan = context.scan(&[&self.input], &self.reading.build(Purpose::Show)?)?;
        let text = match self.notation {
            Notation::Hive => scan.table()?.to_string(),
            Notation::Avro => hformat_avro::schema_json(scan.schema(), &Default::default())?,
            Notation::Json => {
                let columns =
                    scan.schema().iter().map(|field| json!({"name": field.name, "type": field.ty.to_string()}));
                format!("{:#}", json!({"columns": columns.collect::<Vec<_>>()}))
            }
        };
        print(&(text + "\n"))
    }
}
