use std::{io, path::PathBuf, process::ExitCode};

use arrow_array::RecordBatch;
use clap::{Args, ValueEnum};
use hformat::{
    Context, Reading, Result, Scan, Schema, Writing,
    core::{HiveType, literal::Printer},
};

use crate::{
    options::{Purpose, ReadingArgs},
    terminal::{Grid, escaped, print},
};

/// The rows that decide the widths of a table's columns, and the widest that they can make one.
const MEASURED_ROWS: usize = 1000;
const WIDEST: usize = 60;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Jsonl,
    Csv,
    Tsv,
}

/// Print rows
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat cat sales.orc --limit 10
  hformat cat warehouse/sales --ddl sales.sql --where \"day = '2024-01-31'\" --format jsonl")]
pub struct Cat {
    /// Files, tables' folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// How to print them
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
    /// Stop after this many rows
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Cat {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let scan = context.scan(&self.inputs, &Reading { limit: self.limit, ..self.reading.build(Purpose::Show)? })?;
        let format = match self.format {
            Format::Table => return print_table(&scan),
            Format::Jsonl => "jsonl",
            Format::Csv => "csv",
            Format::Tsv => "tsv",
        };
        scan.write_to(Box::new(io::stdout()), &Writing { format: Some(format.to_owned()), ..Writing::default() })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn cells<'a>(schema: &Schema, batch: &'a RecordBatch) -> impl Iterator<Item = Vec<String>> + use<'a> {
    let printers: Vec<_> =
        schema.iter().zip(batch.columns()).map(|(field, array)| Printer::new(&field.ty, array)).collect();
    (0..batch.num_rows()).map(move |row| printers.iter().map(|printer| escaped(&printer.show(row))).collect())
}

fn print_table(scan: &Scan) -> Result<ExitCode> {
    let (schema, mut batches) = (scan.schema(), scan.batches());
    let (mut first, mut rows) = (Vec::new(), 0);
    while rows < MEASURED_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        rows += batch.num_rows();
        first.push(batch);
    }
    let header: Vec<String> = schema.iter().map(|field| escaped(&field.name)).collect();
    let measured = first.iter().flat_map(|batch| cells(schema, batch)).take(MEASURED_ROWS).chain([header.clone()]);
    let is_number =
        |ty: &HiveType| ty.is_integer() || matches!(ty, HiveType::Float | HiveType::Double | HiveType::Decimal { .. });
    let grid =
        Grid::fitting(&measured.collect::<Vec<_>>(), schema.iter().map(|it| is_number(&it.ty)).collect(), WIDEST);
    let mut text = String::new();
    grid.write_row(&mut text, &header);
    grid.write_rule(&mut text);
    for batch in first.into_iter().map(Ok).chain(batches) {
        cells(schema, &batch?).for_each(|row| grid.write_row(&mut text, &row));
        print(&std::mem::take(&mut text))?;
    }
    print(&text)
}
