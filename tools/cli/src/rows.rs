//! Prints rows to standard output.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use clap::ValueEnum;
use hformat::{
    Result, Scan, Schema, Writing,
    core::{HiveType, literal::Printer},
};
use unicode_width::UnicodeWidthStr;

use crate::terminal::{Grid, escaped, print};

/// The rows that decide the widths of a table's columns, and the widest that they can make one.
const MEASURED_ROWS: usize = 1000;
const WIDEST: usize = 60;

/// What `--format` takes.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs)]
pub enum RowFormat {
    Table,
    Jsonl,
    Csv,
    Tsv,
}

impl RowFormat {
    /// Prints a scan's rows.
    pub fn print(self, scan: &Scan) -> Result<()> {
        let format = match self {
            Self::Table => return print_table(scan),
            Self::Jsonl => "jsonl",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
        };
        scan.write_to(Box::new(io::stdout()), &Writing { format: Some(format.to_owned()), ..Writing::default() })?;
        Ok(())
    }
}

fn printers<'a>(schema: &Schema, batch: &'a RecordBatch) -> Vec<Printer<'a>> {
    schema.iter().zip(batch.columns()).map(|(field, array)| Printer::new(&field.ty, array)).collect()
}

fn cells(schema: &Schema, batch: &RecordBatch) -> Vec<Vec<String>> {
    let printers = printers(schema, batch);
    let row = |row| printers.iter().map(|printer| escaped(&printer.show(row))).collect();
    (0..batch.num_rows().min(MEASURED_ROWS)).map(row).collect()
}

/// Most cells are printable ASCII, whose width is their length. They are laid out in place.
fn write_rows(out: &mut Vec<u8>, grid: &Grid, printers: &[Printer<'_>], rows: usize) {
    for row in 0..rows {
        let mut gap = 0;
        for ((printer, &column_width), &numeric) in printers.iter().zip(&grid.widths).zip(&grid.numeric) {
            out.resize(out.len() + gap, b' ');
            let start = out.len();
            if printer.is_null(row) {
                out.extend_from_slice(b"NULL")
            } else {
                printer.write_text(out, row)
            }
            let mut width = out.len() - start;
            if out[start..].iter().fold(false, |odd, byte| odd | !(b' '..=b'~').contains(byte)) {
                let text = escaped(&String::from_utf8_lossy(&out.split_off(start)));
                out.extend_from_slice(text.as_bytes());
                width = text.width();
            }
            let spare = column_width.saturating_sub(width);
            gap = if numeric { 2 } else { spare + 2 };
            if numeric && spare > 0 {
                let end = out.len();
                out.resize(end + spare, b' ');
                out.copy_within(start..end, start + spare);
                out[start..start + spare].fill(b' ');
            }
        }
        out.push(b'\n');
    }
}

fn print_table(scan: &Scan) -> Result<()> {
    let (schema, mut batches) = (scan.schema(), scan.batches());
    let (mut first, mut measured) = (Vec::new(), vec![schema.iter().map(|field| escaped(&field.name)).collect()]);
    while measured.len() <= MEASURED_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        measured.extend(cells(schema, &batch));
        first.push(batch);
    }
    let is_number =
        |ty: &HiveType| ty.is_integer() || matches!(ty, HiveType::Float | HiveType::Double | HiveType::Decimal { .. });
    let grid = Grid::fitting(&measured, schema.iter().map(|field| is_number(&field.ty)).collect(), WIDEST);
    let (mut header, mut text) = (String::new(), Vec::new());
    grid.write_row(&mut header, &measured[0]);
    grid.write_rule(&mut header);
    print(&header)?;
    for batch in first.into_iter().map(Ok).chain(batches) {
        let batch = batch?;
        text.clear();
        write_rows(&mut text, &grid, &printers(schema, &batch), batch.num_rows());
        io::stdout().write_all(&text)?;
    }
    Ok(())
}
