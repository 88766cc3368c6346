//! A table's folder, for people and for scripts.

use std::path::Path;

use bytesize::ByteSize;
use hformat::{Concatenated, Contents, SIZE_CLASSES, Survey, Tally};
use serde_json::{Value as Json, json};

use super::Totals;
use crate::terminal::{bar, count, counted, escaped, size, write_table};

/// Without `--all`, only so many partitions are shown: those with the most files.
const SHOWN_PARTITIONS: usize = 20;
const BAR_WIDTH: usize = 30;

pub struct TableView {
    pub survey: Survey,
    /// What a dry run of `concatenate` gives.
    pub merged: Vec<Concatenated>,
    /// Whether a DDL says how the table is bucketed.
    pub declared: bool,
    /// What a filter reads of the partitions and buckets that it leaves.
    pub skipping: Option<Totals>,
}

fn class_name(class: usize) -> String {
    let show = |bytes: u64| ByteSize(bytes).to_string().replace(".0", "");
    match SIZE_CLASSES.get(class) {
        Some(1) => "empty".to_owned(),
        Some(&end) => format!("below {}", show(end)),
        None => format!("from {}", show(SIZE_CLASSES[class - 1])),
    }
}

fn cells(name: String, Contents { tally, rows }: Contents) -> Vec<String> {
    vec![name, count(tally.files), size(tally.bytes), rows.map(count).unwrap_or_default()]
}

impl TableView {
    fn name(&self, partition: &Path) -> String {
        partition.strip_prefix(&self.survey.folder).unwrap_or(partition).to_string_lossy().into_owned()
    }

    /// The number of files that concatenating would leave.
    fn files_after(&self) -> u64 {
        let saved: u64 = self.merged.iter().map(|it| it.before.files - it.after.files).sum();
        self.survey.total.tally.files.saturating_sub(saved)
    }

    pub fn json(&self) -> Json {
        let Survey { total, partition_columns, partitions, sizes, kinds, .. } = &self.survey;
        let with = |mut described: Json, Contents { tally, rows }: Contents| {
            (described["files"], described["bytes"], described["rows"]) =
                (tally.files.into(), tally.bytes.into(), rows.into());
            described
        };
        let class = |(class, it): (usize, &Tally)| json!({"below": SIZE_CLASSES.get(class), "files": it.files, "bytes": it.bytes});
        let format = kinds.first().map(|it| if kinds.iter().all(|other| other.0 == it.0) { it.0 } else { "mixed" });
        let mut described = with(json!({"folder": self.survey.folder.to_string_lossy(), "format": format}), *total);
        described["partition_columns"] =
            partition_columns.iter().map(|it| json!({"name": it.name, "type": it.ty.to_string()})).collect();
        described["partitions"] =
            partitions.iter().map(|(path, it)| with(json!({"partition": self.name(path)}), *it)).collect();
        described["sizes"] = sizes.iter().enumerate().map(class).collect();
        described["schemas"] = kinds
            .iter()
            .map(|(format, schema, it)| with(json!({"format": format, "schema": schema.to_string()}), *it))
            .collect();
        described["concatenate"] = json!({"files_before": total.tally.files, "files_after": self.files_after()});
        if let Some(totals) = self.skipping {
            described["skipping"] = totals.json();
        }
        described
    }

    fn write_partitions(&self, out: &mut String, all: bool) {
        let mut partitions: Vec<_> = self.survey.partitions.iter().collect();
        let hidden = if all { 0 } else { partitions.len().saturating_sub(SHOWN_PARTITIONS) };
        if hidden > 0 {
            partitions.sort_by_key(|(_, it)| std::cmp::Reverse(it.tally.files));
            partitions.truncate(SHOWN_PARTITIONS);
        }
        let rows = partitions.into_iter().map(|(path, it)| cells(escaped(&self.name(path)), *it));
        write_table(out, &["partition", ">files", ">size", ">rows"], rows.collect());
        if hidden > 0 {
            *out += &format!("... and {} with no more files; --all shows them\n", count(hidden as u64));
        }
    }

    pub fn render(&self, all: bool) -> String {
        let Survey { total, partition_columns, partitions, sizes, kinds, .. } = &self.survey;
        let (files, rows) =
            (counted(total.tally.files, "file"), total.rows.map(|rows| format!(", {}", counted(rows, "row"))));
        let mut out = format!(
            "{}: {files}, {}{}\n",
            escaped(&self.survey.folder.to_string_lossy()),
            size(total.tally.bytes),
            rows.unwrap_or_default()
        );
        if !partition_columns.is_empty() {
            let columns: Vec<_> =
                partition_columns.iter().map(|it| format!("{} {}", escaped(&it.name), it.ty)).collect();
            out += &format!("{} by {}\n", counted(partitions.len() as u64, "partition"), columns.join(", "));
            self.write_partitions(&mut out, all);
        }
        let most = sizes.iter().map(|it| it.files).max().unwrap_or(0);
        let class = |(class, it): (usize, &Tally)| {
            vec![class_name(class), count(it.files), size(it.bytes), bar(it.files, most, BAR_WIDTH)]
        };
        let classes = sizes.iter().enumerate().filter(|(_, it)| it.files > 0).map(class);
        write_table(&mut out, &["file size", ">files", ">size", "="], classes.collect());
        for (format, schema, Contents { tally, .. }) in kinds {
            out += &format!("\n{format}, {} ({}):\n", counted(tally.files, "file"), size(tally.bytes));
            let columns: Vec<_> = schema.iter().map(|it| escaped(&format!("{} {}", it.name, it.ty))).collect();
            out.extend(columns.iter().map(|column| format!("  {column}\n")));
        }
        if let Some(Totals { stripes, stripes_read, .. }) = self.skipping {
            out += &format!("\nthe filter reads {} of {}; ", count(stripes_read), counted(stripes, "stripe"));
            out += "inspect one file with it to see why\n";
        }
        out + &match self.files_after() {
            after if after == total.tally.files => "\nconcatenate would find nothing to merge\n".to_owned(),
            after => {
                let condition = if self.declared { "" } else { ", if the table is not bucketed" };
                format!("\nconcatenate would leave {} of {files}{condition}\n", count(after))
            }
        }
    }
}
