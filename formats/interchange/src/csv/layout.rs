//! Finds a file's delimiter and header from its first lines.

use hformat_core::{Error, Field, HiveType, ReadOptions, Result, literal::quoted};

use super::{
    DELIMITERS, given_delimiter, has_header,
    records::{Records, Separator},
};
use crate::infer::Guess;

/// How many records are looked at.
const SAMPLE: usize = 50;

pub struct Layout {
    pub separator: Separator,
    /// The columns' names, unless the file has no header.
    pub names: Option<Vec<String>>,
    /// How many cells the first row has.
    pub width: usize,
    /// The size of all that is above the rows.
    pub preamble: usize,
}

/// A record that is not blank.
struct Line {
    cells: Vec<Vec<u8>>,
    end: usize,
    /// Whether every delimiter has a space after it.
    is_spaced: bool,
}

/// The first records from `start` on, as far as they parse with this delimiter.
fn sample(text: &[u8], start: usize, separator: Separator) -> (Vec<Line>, Option<Error>) {
    let (text, mut lines) = (&text[start..], Vec::new());
    let mut records = Records::new(text, separator);
    while lines.len() < SAMPLE {
        let mut record = Vec::new();
        match records.read(&mut record) {
            Ok(true) if records.is_blank(&record) => (),
            Ok(true) => {
                let cells = record.iter().map(|cell| cell.unescaped(text).trim_ascii().to_vec()).collect();
                let is_spaced =
                    record.len() > 1 && record[1..].iter().all(|it| !it.is_quoted() && it.raw(text).starts_with(b" "));
                lines.push(Line { cells, end: start + records.position, is_spaced });
            }
            done => return (lines, done.err()),
        }
    }
    (lines, None)
}

fn is_value(cell: &[u8]) -> bool {
    let mut guess = Guess::default();
    guess.add_any(cell, false);
    guess.hive_type() != HiveType::String
}

/// The header's index: the first line, unless that is a title or a comment above one that can only be a header.
fn header_index(lines: &[Line]) -> usize {
    let filled = |line: &Line| line.cells.iter().filter(|cell| !cell.is_empty()).count();
    let width = lines.get(lines.len() / 2).map_or(0, |line| line.cells.len());
    let is_title = |line: &&Line| {
        let is_comment = line.cells[0].starts_with(b"#") && line.cells.len() != width;
        is_comment || line.cells[1..].iter().all(Vec::is_empty)
    };
    let index = lines.iter().take_while(is_title).count();
    let is_header = |line: &Line| {
        filled(line) > 1 && filled(line) + 1 >= line.cells.len() && !line.cells.iter().any(|cell| is_value(cell))
    };
    if lines.get(index).is_some_and(is_header) { index } else { 0 }
}

/// How well a delimiter suits the text: whether it splits the header, how many rows then agree, and into how much.
fn fitness(text: &[u8], start: usize, delimiter: u8) -> (bool, usize, bool, usize) {
    let (lines, error) = sample(text, start, delimiter.into());
    let index = header_index(&lines);
    let Some(width) = lines.get(index).map(|header| header.cells.len()).filter(|&width| width > 1) else {
        return Default::default();
    };
    let agreeing = lines[index..].iter().filter(|line| line.cells.len() == width).count();
    // A file of one column is not a title above a table just because some of its values hold a delimiter.
    if index > 0 && 2 * agreeing <= lines.len() - index {
        return Default::default();
    }
    (true, agreeing, error.is_none(), width)
}

/// Names for every column: a missing one is `_c` and its position, and a repeated one gets a number.
fn unique_names(cells: &[Vec<u8>]) -> Result<Vec<String>> {
    let mut taken = std::collections::HashMap::new();
    let name = |(index, cell): (usize, &Vec<u8>)| {
        let Some(given) = str::from_utf8(cell).ok().filter(|name| !name.contains('\0')) else {
            return Err(Error::usage(
                format!("the header {} is not UTF-8", quoted(cell)),
                "pass --encoding with the one that the file was saved in",
            ));
        };
        let mut name = if given.is_empty() { format!("_c{index}") } else { given.to_owned() };
        while let count @ 2.. = *taken.entry(name.to_lowercase()).and_modify(|count| *count += 1).or_insert(1) {
            name = format!("{name}_{count}");
        }
        Ok(name)
    };
    cells.iter().enumerate().map(name).collect()
}

impl Layout {
    /// `text` is the file's first block.
    pub fn find(text: &[u8], usual: u8, options: &ReadOptions) -> Result<Self> {
        // Excel's own way to name the delimiter.
        let (declared, start) = match text {
            [b's', b'e', b'p', b'=', delimiter, b'\r', b'\n', ..] => (Some(*delimiter), 7),
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => (Some(*delimiter), 6),
            _ => (None, 0),
        };
        let score = |&delimiter: &u8| {
            let (splits, agreeing, parses, width) = fitness(text, start, delimiter);
            (splits, agreeing, parses, delimiter == usual, width)
        };
        let found = || DELIMITERS.iter().copied().max_by_key(score).unwrap_or(usual);
        let delimiter = given_delimiter(&options.properties)?.or(declared).unwrap_or_else(found);
        let (lines, _) = sample(text, start, delimiter.into());
        let header = has_header(&options.properties)?;
        let is_spaced = header != Some(false) && lines.get(header_index(&lines)).is_some_and(|line| line.is_spaced);
        let separator = Separator { delimiter, is_spaced };
        let (mut lines, error) = sample(text, start, separator);
        let skipped: Option<usize> = options.properties.parsed("skip.rows")?;
        let index = skipped.unwrap_or_else(|| if header.is_some() { 0 } else { header_index(&lines) }).min(lines.len());
        let above = lines.drain(..index).next_back();
        if let Some(title) = above.as_ref().filter(|_| skipped.is_none()) {
            options.report.note(format!("skipped {index} lines above the CSV header, the last being {}; pass --property skip.rows=0 if the first is the header", quoted(&title.cells[0])));
        }
        let (start, width) = (above.map_or(start, |line| line.end), lines.first().map_or(0, |line| line.cells.len()));
        match lines.first() {
            None => error.map_or(
                Ok(Self {
                    separator,
                    names: None,
                    width,
                    preamble: if header == Some(false) { start } else { text.len() },
                }),
                Err,
            ),
            Some(_) if header == Some(false) => Ok(Self { separator, names: None, width, preamble: start }),
            Some(first) => {
                // A delimiter at the end of every line makes no column.
                let filled =
                    |line: &Line| line.cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1);
                let width = lines.iter().map(filled).max().unwrap_or(width).min(width);
                let names = unique_names(&first.cells[..width])?;
                if header.is_none() && skipped.is_none() && has_two_rows(&lines, width) {
                    let remedy =
                        "pass --property skip.rows=1 to use the second as the header, or header=true to use the first";
                    return Err(Error::schema("the first two lines both look like headers", remedy));
                }
                check_header(&names, options.schema.as_deref(), header.is_some())?;
                Ok(Self { separator, names: Some(names), width, preamble: first.end })
            }
        }
    }
}

/// Whether a header with gaps, as merged cells leave, stands over a full row of names, and that over values.
fn has_two_rows(lines: &[Line], width: usize) -> bool {
    let [first, second, third, ..] = lines else { return false };
    first.cells[1..width].iter().any(Vec::is_empty)
        && second.cells.iter().all(|cell| !cell.is_empty() && !is_value(cell))
        && third.cells.iter().any(|cell| is_value(cell))
}

/// Taking a row for the header would lose it, and a header that matches nothing would give only NULLs.
fn check_header(names: &[String], table: Option<&[Field]>, is_certain: bool) -> Result<()> {
    let remedy = "pass --property header=false if the file has no header";
    match table {
        Some(table) if !names.iter().any(|name| Field::position(table, name).is_some()) => {
            let cause = format!(
                "the first line, which starts {}, names none of the schema's columns",
                quoted(names[0].as_bytes())
            );
            Err(Error::schema(cause, format!("{remedy}, or --delimiter if it has another")))
        }
        None if !is_certain && let Some(value) = names.iter().find(|name| is_value(name.as_bytes())) => {
            let cause = format!("the first line has the value {value} where a header has a name");
            Err(Error::schema(cause, format!("{remedy}, or header=true if that is one")))
        }
        _ => Ok(()),
    }
}
