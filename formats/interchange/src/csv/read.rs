//! Reads a CSV file's rows, a block of whole records at a time.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Buf;
use hformat_core::{
    Field, FileReader, HiveType, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits,
    column::{self, ColumnBuilder},
    literal::quoted,
};
use hformat_hadoop::lines::{Block, Blocks};
use hformat_json::CellReader;

use super::{
    NULL_KEY,
    layout::Layout,
    records::{Cell, Records, Separator, last_record_end},
};
use crate::{infer::Guess, text};

/// How much of a file is looked at to find its layout.
const HEAD: usize = 1 << 20;

/// A column with this many cells that are only text is text without remark.
const MANY_WORDS: usize = 3;

/// A column's cells: the first few that can only be text, and the type of the rest.
#[derive(Clone, Default)]
struct Survey {
    values: Guess,
    words: Vec<String>,
}

impl Survey {
    #[inline]
    fn add(&mut self, cell: &[u8]) {
        if self.words.len() < MANY_WORDS {
            let before = self.values;
            self.values.add_any(cell, false);
            if self.values.is_text() {
                self.values = before;
                self.words.push(quoted(cell));
            }
        }
    }

    /// A row of units or totals makes text of a column of numbers, which is worth saying.
    fn hive_type(&self, name: &str, options: &ReadOptions) -> HiveType {
        let ty = self.values.hive_type();
        let is_word = |word: &&String| !word.contains(|it: char| it.is_ascii_digit());
        if let Some(word) = self.words.iter().find(is_word).filter(|_| self.words.len() < MANY_WORDS && !ty.is_text()) {
            options.report.note(format!("column `{name}` is read as string, not {ty}, because it holds {word}"));
        }
        if self.words.is_empty() { ty } else { HiveType::String }
    }
}

pub struct Reader {
    source: Arc<dyn Source>,
    layout: Layout,
    schema: Schema,
    null: Vec<u8>,
    options: ReadOptions,
}

fn blocks(
    source: &Arc<dyn Source>,
    size: usize,
    separator: Separator,
) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
    let mut blocks = Blocks::open(source.clone(), size)?;
    Ok(std::iter::from_fn(move || blocks.next_block(|text| last_record_end(text, separator)).transpose()))
}

impl Reader {
    pub fn open(source: Arc<dyn Source>, usual: u8, options: &ReadOptions) -> Result<Self> {
        let head = blocks(&source, HEAD, usual.into())?.next().transpose()?.map(|block| block.data).unwrap_or_default();
        let (layout, null) =
            (Layout::find(&head, usual, options)?, options.properties.get(NULL_KEY).unwrap_or_default().into());
        let mut reader = Self { source, layout, schema: Schema::default(), null, options: options.clone() };
        let named = |index: usize, survey: &Survey| {
            let name = reader.layout.names.as_ref().map_or(format!("_c{index}"), |names| names[index].clone());
            Field { ty: survey.hive_type(&name, options), name }
        };
        reader.schema = match (&options.schema, &reader.layout.names) {
            (Some(table), None) => table.clone(),
            (Some(table), Some(names)) => {
                let declared = |name| Field::position(table, name).map_or(HiveType::String, |at| table[at].ty.clone());
                names.iter().map(|name| Field::new(name, declared(name))).collect()
            }
            (None, _) => reader.infer()?.iter().enumerate().map(|(index, guess)| named(index, guess)).collect(),
        };
        Ok(reader)
    }

    /// The blocks of rows.
    fn rows(&self, size: usize) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
        let mut preamble = self.layout.preamble;
        Ok(blocks(&self.source, size, self.layout.separator)?.map(move |block| {
            let mut block = block?;
            let skipped = preamble.min(block.data.len());
            block.data.advance(skipped);
            preamble -= skipped;
            Ok(block)
        }))
    }

    #[inline]
    fn is_null(&self, cell: Cell<'_>, holds_empty: bool) -> bool {
        let is_marker = !cell.is_quoted && (cell.text.is_empty() || cell.text == self.null);
        is_marker || (!holds_empty && cell.text.trim_ascii_start().is_empty())
    }

    /// Reads the whole file, so that its last row can still widen a column. Errors are left for reading to report.
    fn infer(&self) -> Result<Vec<Survey>> {
        let survey = |text: &[u8]| {
            let mut columns = vec![Survey::default(); self.layout.width];
            let mut records = Records::new(text, self.layout.separator);
            while records.advance().unwrap_or(false) {
                let cells = columns.iter_mut().zip(records.cells()).filter(|(_, cell)| !self.is_null(*cell, false));
                cells.for_each(|(column, cell)| column.add(cell.text.trim_ascii()));
            }
            columns
        };
        let mut all = vec![Survey::default(); self.layout.width];
        text::survey(self.rows(text::SURVEY_BLOCK)?, survey, |some| {
            for (all, some) in all.iter_mut().zip(some) {
                all.values.merge(&some.values);
                all.words.extend(some.words.into_iter().take(MANY_WORDS - all.words.len()));
            }
        })?;
        Ok(all)
    }

    fn check_width(&self, records: &Records<'_>) -> Result<()> {
        let (found, expected) = (records.width(), self.schema.len());
        // A delimiter at the end of each row loses nothing.
        if found == expected || (found > expected && records.cells().skip(expected).all(|cell| cell.text.is_empty())) {
            return Ok(());
        }
        let fate = if found < expected {
            "were short rows, whose missing cells became NULL"
        } else {
            "were long rows, whose extra cells were dropped"
        };
        let start = quoted(records.cell(0).map_or(&[], |cell| cell.text));
        let problem = || {
            (
                format!("the row that starts {start} has {found} cells, not {expected}"),
                "correct the row, or quote cells that hold the delimiter".to_owned(),
            )
        };
        self.options.bad_values("").admit(0, fate, problem)
    }

    fn decode(&self, text: &[u8], wanted: &[(usize, CellReader)], schema: &Schema) -> Result<RecordBatch> {
        let capacity = memchr::memchr_iter(b'\n', text).count().min(text.len() / self.schema.len().max(1)) + 1;
        let mut columns: Vec<_> = schema.iter().map(|field| ColumnBuilder::new(&field.ty, capacity)).collect();
        let (mut records, mut rows) = (Records::new(text, self.layout.separator), 0);
        let mut empty_rows = 0;
        while records.advance().map_err(|error| error.at_row(rows))? {
            // With one column, a blank line is how NULL is written.
            if self.schema.len() != 1 && records.is_blank() {
                continue;
            }
            self.check_width(&records).map_err(|error| error.at_row(rows))?;
            for ((index, reader), column) in wanted.iter().zip(&mut columns) {
                match records
                    .cell(*index)
                    .filter(|cell| !self.is_null(*cell, matches!(column, ColumnBuilder::Bytes(_))))
                {
                    Some(cell) => reader.push(cell.text, column).map_err(|error| error.at_row(rows))?,
                    None => column.push_null(),
                }
            }
            rows += 1;
            empty_rows += u64::from(records.width() > 1 && records.cells().all(|cell| self.is_null(cell, true)));
        }
        self.options.report.count("", "were rows of empty cells, kept as rows of NULLs", empty_rows);
        let columns = columns.into_iter().zip(schema.iter()).map(|(column, field)| column.finish(&field.ty));
        column::batch(schema, columns.collect::<Result<_>>()?, rows)
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let wanted = request.columns.iter().map(|&index| (index, CellReader::new(&self.schema[index], &self.options)));
        let (wanted, schema) = (Arc::<[_]>::from_iter(wanted), self.schema.project(&request.columns));
        Ok(Box::new(self.rows(request.split_size)?.map(move |block| {
            let (block, reader, wanted, schema) = (block?, self.clone(), wanted.clone(), schema.clone());
            Ok(Split::single(block.stored_bytes, move || reader.decode(&block.data, &wanted, &schema)))
        })))
    }
}
