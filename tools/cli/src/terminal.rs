//! Text for people: safe to print, and lined up.

use std::io::{self, Write};

use bytesize::ByteSize;
use hformat::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::Exit;

/// The width that reports keep to.
pub const WIDTH: usize = 80;

/// Writes to standard output. Unlike `print!`, it survives a closed pipe.
pub fn print(text: &str) -> Result<Exit> {
    io::stdout().write_all(text.as_bytes())?;
    Ok(Exit::Done)
}

/// Text that cannot move the cursor, change colours or reverse the line.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => safe.extend(c.escape_unicode()),
            _ if c.is_control() => safe.extend(c.escape_default()),
            _ => safe.push(c),
        }
    }
    safe
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 file`, `2,000 files`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `1.2 MB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// Text of at most `width` cells, with an ellipsis if it was cut.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Columns of text, two spaces apart.
#[derive(Debug)]
pub struct Grid {
    pub widths: Vec<usize>,
    /// Which columns hold numbers, and so line up on the right.
    pub numeric: Vec<bool>,
}

impl Grid {
    /// A grid wide enough for these rows, though no column is wider than `widest`.
    pub fn fitting(rows: &[Vec<String>], numeric: Vec<bool>, widest: usize) -> Self {
        let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(widest);
        Self { widths: (0..numeric.len()).map(width).collect(), numeric }
    }

    /// Appends one row. A cell that is too wide pushes the others aside.
    pub fn write_row(&self, out: &mut String, cells: &[String]) {
        let mut gap = 0;
        for ((cell, width), &numeric) in cells.iter().zip(&self.widths).zip(&self.numeric) {
            let spare = width.saturating_sub(cell.width());
            let (before, after) = if numeric { (spare, 0) } else { (0, spare) };
            if !cell.is_empty() {
                out.extend(std::iter::repeat_n(' ', std::mem::take(&mut gap) + before));
                out.push_str(cell);
            } else {
                gap += before;
            }
            gap += after + 2;
        }
        out.push('\n');
    }

    /// Appends the line under a header.
    pub fn write_rule(&self, out: &mut String) {
        self.write_row(out, &self.widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>());
    }
}

/// A bar of up to `width` cells, in eighths, that is full at `most`.
pub fn bar(value: u64, most: u64, width: usize) -> String {
    let eighths = (value as f64 / most.max(1) as f64 * 8.0 * width as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Appends an empty line and a table no wider than [`WIDTH`], unless it has no rows. Its widest text gives way.
///
/// A heading that starts with `>` is over numbers, and one with `=` over drawings. Neither kind is cut.
pub fn write_table(out: &mut String, headings: &[&str], mut rows: Vec<Vec<String>>) {
    const NARROWEST: usize = 6;
    if rows.is_empty() {
        return;
    }
    rows.insert(0, headings.iter().map(|heading| heading.trim_start_matches(['>', '=']).to_owned()).collect());
    let mut grid = Grid::fitting(&rows, headings.iter().map(|heading| heading.starts_with('>')).collect(), WIDTH);
    while grid.widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH + 2 {
        let text = grid
            .widths
            .iter_mut()
            .zip(headings)
            .filter(|(width, it)| **width > NARROWEST && !it.starts_with(['>', '=']));
        let Some(widest) = text.map(|(width, _)| width).max() else { break };
        *widest -= 1;
    }
    out.push('\n');
    for (index, row) in rows.iter().enumerate() {
        grid.write_row(out, &row.iter().zip(&grid.widths).map(|(cell, &width)| cut(cell, width)).collect::<Vec<_>>());
        if index == 0 {
            grid.write_rule(out);
        }
    }
}
