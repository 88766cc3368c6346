use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hformat::{Context, Result, SortKey};
use serde_json::json;

use crate::{
    Exit,
    options::{BucketArgs, Purpose, ReadingArgs, sort_key},
    terminal::print,
};

#[derive(Clone, Copy, ValueEnum)]
enum Notation {
    Hive,
    Avro,
    Json,
}

/// Print the columns of a file, or the statements that register a table's folder with Hive
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat schema sales.orc > sales.sql
  hformat schema warehouse/sales --bucket-by id --buckets 8
  hformat schema sales.parquet --as avro")]
pub struct Schema {
    /// A file, a table's folder, or - for standard input
    input: PathBuf,
    /// A CREATE TABLE statement, an Avro schema, or a JSON list of names and Hive types
    #[arg(long = "as", default_value = "hive", ignore_case = true)]
    notation: Notation,
    #[command(flatten)]
    buckets: BucketArgs,
    /// The order of the rows in each bucket
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = sort_key, requires = "bucket_by")]
    sort_by: Vec<SortKey>,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Schema {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let scan = context.scan(&[&self.input], &self.reading.build(Purpose::Show)?)?;
        let text = match self.notation {
            Notation::Hive if hformat::is_folder(&self.input)? => {
                scan.registration(self.buckets.build(self.sort_by))?.join(";\n") + ";"
            }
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
