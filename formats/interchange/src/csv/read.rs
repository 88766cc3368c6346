//! Reads a CSV file's rows, a block of whole records at a time.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Buf;
use hformat_core::{
    Field, FileReader, HiveType, MemorySource, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits,
    column::{self, ColumnBuilder},
    literal::quoted,
    serde::NULL_CELL,
};
use hformat_fast_text::{blocks::push_short, join::rows_at_once};
use hformat_hadoop::lines::{Block, Blocks};
use hformat_json::CellReader;

use super::{
    NULL_KEY,
    layout::Layout,
    records::{Cell, Quoting, Records, Separator, last_record_end},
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
    /// A quick test of whether a cell would change nothing.
    #[inline(always)]
    fn is_settled_for(&self, text: &[u8], cell: &Cell) -> bool {
        self.words.len() >= MANY_WORDS || self.values.covers(text, &cell.place)
    }

    fn add(&mut self, cell: &[u8]) {
        let before = self.values;
        self.values.add_any(cell, false);
        if self.values.is_text() {
            self.values = before;
            self.words.push(quoted(cell));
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

fn layout(source: &Arc<dyn Source>, usual: u8, options: &ReadOptions) -> Result<Layout> {
    let head = blocks(source, HEAD, usual.into())?.next().transpose()?.map(|block| block.data).unwrap_or_default();
    Layout::find(&head, usual, options)
}

/// Whole lines without those of a last record that ends inside quotes.
pub fn whole_records(lines: MemorySource, usual: u8, options: &ReadOptions) -> Result<MemorySource> {
    let source: Arc<dyn Source> = Arc::new(lines);
    let separator = layout(&source, usual, options)?.separator;
    let last = blocks(&source, HEAD, separator)?.try_fold(bytes::Bytes::new(), |_, block| block.map(|it| it.data))?;
    let spare = last.len() - last_record_end(&last, separator).unwrap_or(0);
    Ok(MemorySource::new(source.name(), source.read(0..source.size() - spare as u64)?))
}

/// Makes room in each string column for about `groups` times what it holds, so that it is not moved as it grows.
fn reserve_strings(columns: &mut [ColumnBuilder], groups: usize) {
    for column in columns {
        if let ColumnBuilder::Bytes(out) = column {
            out.data.reserve(out.data.len() * (groups - 1 + groups / 8));
        }
    }
}

impl Reader {
    pub fn open(source: Arc<dyn Source>, usual: u8, options: &ReadOptions) -> Result<Self> {
        let (layout, null) =
            (layout(&source, usual, options)?, options.properties.get(NULL_KEY).unwrap_or_default().into());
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

    #[inline(always)]
    fn is_null(&self, text: &[u8], cell: &Cell, holds_empty: bool) -> bool {
        let len = (cell.place.end - cell.place.start) as usize;
        let is_marker = (len == 0 || (len == self.null.len() && cell.raw(text) == self.null)) && !cell.is_quoted();
        is_marker || (!holds_empty && cell.raw(text).trim_ascii_start().is_empty())
    }

    /// Reads the whole file, so that its last row can still widen a column. Errors are left for reading to report.
    fn infer(&self) -> Result<Vec<Survey>> {
        let survey = |text: &[u8]| {
            let mut columns = vec![Survey::default(); self.layout.width];
            let (mut records, mut cells) = (Records::new(text, self.layout.separator), Vec::new());
            while records.read(&mut cells).unwrap_or(false) {
                for (column, cell) in columns.iter_mut().zip(&cells) {
                    if !column.is_settled_for(text, cell) && !self.is_null(text, cell, false) {
                        column.add(cell.unescaped(text).trim_ascii());
                    }
                }
                cells.clear();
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

    #[cold]
    fn admit_width(&self, text: &[u8], record: &[Cell]) -> Result<()> {
        let (found, expected) = (record.len(), self.schema.len());
        // A delimiter at the end of each row loses nothing.
        if found > expected && record[expected..].iter().all(|cell| cell.place.is_empty()) {
            return Ok(());
        }
        let fate = if found < expected {
            "were short rows, whose missing cells became NULL"
        } else {
            "were long rows, whose extra cells were dropped"
        };
        let start = quoted(&record[0].unescaped(text));
        let problem = || {
            (
                format!("the row that starts {start} has {found} cells, not {expected}"),
                "correct the row, or quote cells that hold the delimiter".to_owned(),
            )
        };
        self.options.bad_values("").admit(0, fate, problem)
    }

    /// Reads some rows into `cells`, each as wide as the schema, and gives their number. Errors count from the first.
    fn read_group(&self, records: &mut Records<'_>, cells: &mut Vec<Cell>) -> Result<usize> {
        let (width, text, mut rows, mut empty_rows) = (self.schema.len(), records.text, 0, 0);
        cells.clear();
        while rows < rows_at_once(4 * width) && records.read(cells).map_err(|error| error.at_row(rows))? {
            let record = &cells[rows * width..];
            // With one column, a blank line is how NULL is written.
            if width != 1 && records.is_blank(record) {
                cells.pop();
                continue;
            }
            empty_rows += u64::from(record.len() > 1 && record.iter().all(|cell| self.is_null(text, cell, true)));
            if record.len() != width {
                self.admit_width(text, record).map_err(|error| error.at_row(rows))?;
                cells.resize((rows + 1) * width, Cell::EMPTY);
            }
            rows += 1;
        }
        self.options.report.count("", "were rows of empty cells, kept as rows of NULLs", empty_rows);
        Ok(rows)
    }

    /// Pushes the cell at `index` of each row in `cells`.
    #[inline(never)]
    fn push_column(
        &self,
        text: &[u8],
        cells: &[Cell],
        index: usize,
        reader: &CellReader,
        column: &mut ColumnBuilder,
    ) -> Result<()> {
        let (width, first) = (self.schema.len(), column.rows());
        if !self.null.iter().any(u8::is_ascii_digit) {
            let places = cells.chunks_exact(width).map(|row| row[index].place.clone());
            push_short(column, &self.schema[index].ty, text, places);
        }
        while let Some(rest) = cells.get((column.rows() - first) * width + index..).filter(|rest| !rest.is_empty()) {
            let usual = rest.iter().step_by(width).take_while(|cell| cell.quoting != Quoting::Escaped);
            let place = |cell: &Cell| if self.is_null(text, cell, true) { NULL_CELL } else { cell.place.clone() };
            reader.push_usual(text, usual.map(place), column);
            let row = column.rows();
            match cells.get((row - first) * width + index) {
                Some(cell) if self.is_null(text, cell, matches!(column, ColumnBuilder::Bytes(_))) => column.push_null(),
                Some(cell) => reader.push(&cell.unescaped(text), column).map_err(|error| error.at_row(row))?,
                None => (),
            }
        }
        Ok(())
    }

    /// Rows are cut a few hundred at a time, and each column then parses its cells while they are still in cache.
    fn decode(&self, text: &[u8], wanted: &[(usize, CellReader)], schema: &Schema) -> Result<RecordBatch> {
        let capacity = memchr::memchr_iter(b'\n', text).count().min(text.len() / self.schema.len().max(1)) + 1;
        let mut columns: Vec<_> = schema.iter().map(|field| ColumnBuilder::new(&field.ty, capacity)).collect();
        let (mut records, mut cells, mut rows) = (Records::new(text, self.layout.separator), Vec::new(), 0);
        while records.position < text.len() {
            let group = self.read_group(&mut records, &mut cells).map_err(|it| it.map_row(|row| row + rows as u64))?;
            for ((index, reader), column) in wanted.iter().zip(&mut columns) {
                self.push_column(text, &cells, *index, reader, column)?;
            }
            if rows == 0 {
                reserve_strings(&mut columns, text.len().div_ceil(records.position.max(1)));
            }
            rows += group;
        }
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
