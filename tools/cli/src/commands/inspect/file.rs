//! One file, for a person at an 80-column terminal.

use std::{collections::BTreeMap, fmt::Write};

use hformat::{
    Inspection,
    core::describe::{ColumnDescription, StripeDescription},
};

use super::{Totals, ranges};
use crate::terminal::{WIDTH, bar, count, counted, cut, escaped, size, write_table};

const MOST_COLUMNS: usize = 24;
const MOST_METADATA: usize = 8;
const MOST_STRIPE_LINES: usize = 20;
/// The lines that all columns' statistics share, unless some are chosen.
const STATISTICS_LINES: usize = 48;
const BAR_WIDTH: usize = 10;

pub struct View {
    /// The columns to look at closely, by name.
    pub chosen: Vec<String>,
    pub filtered: bool,
    pub all: bool,
}

fn is_within(name: &str, outer: &str) -> bool {
    name.split_at_checked(outer.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(outer) && (rest.is_empty() || rest.starts_with('.')))
}

fn write_line(out: &mut String, text: &str) {
    _ = writeln!(out, "{}", cut(&escaped(text), WIDTH));
}

fn write_omitted(out: &mut String, omitted: usize, noun: &str) {
    if omitted > 0 {
        write_line(
            out,
            &format!("and {}: see --columns, --all or --json", counted(omitted as u64, &format!("more {noun}"))),
        );
    }
}

impl View {
    fn limit(&self, most: usize) -> usize {
        if self.all { usize::MAX } else { most }
    }

    pub fn render(&self, file: &Inspection) -> String {
        let (mut out, description) = (String::new(), &file.description);
        let unit = match file.format {
            "orc" => "stripe",
            "parquet" | "rcfile" => "row group",
            _ => "block",
        };
        let stripes = if description.stripes.is_empty() {
            String::new()
        } else {
            format!(" in {}", counted(description.stripes.len() as u64, unit))
        };
        _ = writeln!(out, "{}", escaped(&file.name));
        write_line(&mut out, &format!("{}, {}, {}{stripes}", file.format, size(file.bytes), counted(file.rows, "row")));
        out.push('\n');
        description.facts.iter().for_each(|(label, text)| write_line(&mut out, &format!("{label:<11} {text}")));
        for (key, value) in description.metadata.iter().take(self.limit(MOST_METADATA)) {
            write_line(&mut out, &format!("{:<11} {key} = {}", "metadata", String::from_utf8_lossy(value)));
        }
        write_omitted(&mut out, description.metadata.len().saturating_sub(self.limit(MOST_METADATA)), "key");
        self.write_columns(&mut out, file);
        self.write_stripes(&mut out, &description.stripes, unit);
        self.write_statistics(&mut out, file, unit);
        write_distrust(&mut out, &description.columns);
        if self.filtered {
            write_skipping(&mut out, file, unit);
        }
        out
    }

    /// The chosen columns and those inside them, or else all.
    fn shown<'a>(&self, columns: &'a [ColumnDescription]) -> Vec<(usize, &'a ColumnDescription)> {
        let chosen = |column: &ColumnDescription| self.chosen.iter().any(|name| is_within(&column.name, name));
        let any = columns.iter().any(chosen);
        columns.iter().enumerate().filter(|(_, column)| !any || chosen(column)).collect()
    }

    fn write_columns(&self, out: &mut String, file: &Inspection) {
        let columns = &file.description.columns;
        if columns.is_empty() {
            let fields = file.schema.iter().take(self.limit(MOST_COLUMNS));
            write_table(
                out,
                &["column", "type"],
                fields.map(|field| vec![escaped(&field.name), escaped(&field.ty.to_string())]).collect(),
            );
            return write_omitted(out, file.schema.len().saturating_sub(self.limit(MOST_COLUMNS)), "column");
        }
        let (mut shown, largest) =
            (self.shown(columns), columns.iter().map(|column| column.stored_bytes).max().unwrap_or(0));
        let omitted = shown.len().saturating_sub(self.limit(MOST_COLUMNS));
        if omitted > 0 {
            shown.sort_by_key(|(_, column)| std::cmp::Reverse(column.stored_bytes));
            shown.truncate(MOST_COLUMNS);
            shown.sort_by_key(|(index, _)| *index);
        }
        let row = |(_, column): (usize, &ColumnDescription)| {
            let encodings =
                column.encodings.iter().map(String::as_str).chain(column.has_bloom_filter.then_some("bloom"));
            let share = format!(
                "{:>3.0}% {}",
                100.0 * column.stored_bytes as f64 / file.bytes as f64,
                bar(column.stored_bytes, largest, BAR_WIDTH)
            );
            vec![
                escaped(&column.name),
                escaped(&column.ty.to_string()),
                encodings.collect::<Vec<_>>().join(","),
                size(column.stored_bytes),
                share,
            ]
        };
        write_table(out, &["column", "type", "encoding", ">size", "=share"], shown.into_iter().map(row).collect());
        write_omitted(out, omitted, "smaller column");
    }

    fn write_stripes(&self, out: &mut String, stripes: &[StripeDescription], unit: &str) {
        let step = stripes.len().div_ceil(self.limit(MOST_STRIPE_LINES)).max(1);
        let row = |(index, part): (usize, &[StripeDescription])| {
            let rows = part.iter().map(|stripe| stripe.rows).sum::<Option<u64>>().map_or("?".to_owned(), count);
            let skipping = || part.iter().filter_map(|stripe| stripe.skipping.as_ref());
            let (read, groups) = skipping().fold((0, 0), |sum, it| (sum.0 + it.row_groups_read, sum.1 + it.row_groups));
            let reason = skipping().find_map(|it| it.ruled_out_by.as_deref()).map(escaped).unwrap_or_default();
            let bytes = size(part.iter().map(|stripe| stripe.bytes.end - stripe.bytes.start).sum());
            vec![ranges::numbers(index * step, part.len()), rows, bytes, format!("{read}/{groups}"), reason]
        };
        let header = [&format!(">{unit}"), ">rows", ">size", ">read", "first ruled out by"];
        let columns = if stripes.iter().any(|stripe| stripe.skipping.is_some()) { header.len() } else { 3 };
        write_table(out, &header[..columns], stripes.chunks(step).enumerate().map(row).collect());
    }

    fn write_statistics(&self, out: &mut String, file: &Inspection, unit: &str) {
        let stripes = &file.description.stripes;
        let is_known = |index: usize| {
            stripes.iter().filter_map(|it| it.columns.get(index)).any(|it| it.min.is_some() || it.nulls.is_some())
        };
        let mut shown = self.shown(&file.description.columns);
        shown.retain(|(index, _)| is_known(*index));
        let omitted = shown.len().saturating_sub(self.limit(MOST_COLUMNS));
        shown.truncate(shown.len() - omitted);
        let (most, mut rows) =
            (self.limit((STATISTICS_LINES / shown.len().max(1)).min(2 * MOST_STRIPE_LINES)), Vec::new());
        for (index, column) in shown {
            let names = std::iter::once(escaped(&column.name)).chain(std::iter::repeat(String::new()));
            rows.extend(
                names
                    .zip(ranges::lines(stripes, index, &column.ty, most))
                    .map(|(name, line)| [vec![name], line].concat()),
            );
        }
        let header = ["column", &format!(">{}", unit.trim_start_matches("row ")), "min", "max", ">nulls", "=range"];
        write_table(out, &header[..header.len() - usize::from(stripes.len() == 1)], rows);
        write_omitted(out, omitted, "column");
    }
}

fn write_distrust(out: &mut String, columns: &[ColumnDescription]) {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for column in columns {
        column.distrust.iter().for_each(|reason| by_reason.entry(reason).or_default().push(&column.name));
    }
    for (reason, names) in by_reason {
        out.push('\n');
        write_line(out, &format!("not used for skipping: {}", names.join(", ")));
        write_line(out, &format!("  {reason}"));
    }
}

fn write_skipping(out: &mut String, file: &Inspection, unit: &str) {
    out.push('\n');
    if file.description.stripes.iter().all(|stripe| stripe.skipping.is_none()) {
        return write_line(out, "the filter reads every row: there are no statistics to skip by");
    }
    let Totals { stripes, stripes_read, row_groups, row_groups_read } = Totals::of(file);
    let parts = counted(row_groups, if file.format == "orc" { "row group" } else { "page range" });
    write_line(
        out,
        &format!(
            "the filter reads {} of {}, and {} of {parts}",
            count(stripes_read),
            counted(stripes, unit),
            count(row_groups_read)
        ),
    );
    if row_groups_read == row_groups && row_groups > 1 {
        write_line(out, "to skip more, convert the file with --sort-by or --bloom-filter");
    }
}
