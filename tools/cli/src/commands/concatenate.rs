use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::Args;
use hformat::{Cluster, Concatenated, Concatenation, Context, Result, Tally};
use serde_json::{Value as Json, json};

use crate::{
    Exit,
    options::{key_value, read_ddl},
    signals,
    status::Status,
    terminal::{count, counted, escaped, print, size, write_table},
};

/// Of the files that stay for one reason, so many are named.
const NAMED_FILES: usize = 10;

/// Merge the small files of each partition of a table
#[derive(Args)]
#[command(after_help = "\
Examples:
  hformat concatenate warehouse/sales --ddl sales.sql --dry-run
  hformat concatenate warehouse/logs --not-bucketed --where \"day < '2024-02-01'\" --older-than 1h")]
pub struct Concatenate {
    /// The folder of a table, or of one of its partitions
    table: PathBuf,
    /// A file with the table's CREATE TABLE statement
    #[arg(long, value_name = "FILE", conflicts_with = "not_bucketed")]
    ddl: Option<PathBuf>,
    /// Merge files whatever the numbers in their names
    #[arg(long)]
    not_bucketed: bool,
    /// A table property, such as skip.header.line.count=1; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    property: Vec<(String, String)>,
    /// Only partitions with this value; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    partition: Vec<(String, String)>,
    /// Only partitions that match this condition on the partition columns
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Only files that have not changed for this long, such as 30m, 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// The most to merge into one file; files of more than half this are left alone
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    target_size: ByteSize,
    /// Write the result to this new folder, and leave the table as it is
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn tallies(before: Tally, after: Tally) -> Json {
    json!({"files_before": before.files, "files_after": after.files, "bytes_before": before.bytes, "bytes_after": after.bytes})
}

fn partition_json(report: &Concatenated) -> Json {
    let left = report.left.iter().map(|file| json!({"file": file.name.to_string_lossy(), "reason": file.reason}));
    let mut described = tallies(report.before, report.after);
    described["partition"] = report.partition.to_string_lossy().into();
    (described["copied"], described["rewritten"]) = (report.copied.into(), report.rewritten.into());
    described["left"] = left.collect();
    described
}

fn render(reports: &[Concatenated]) -> String {
    let row = |it: &Concatenated| {
        let name = Some(escaped(&it.partition.to_string_lossy())).filter(|name| !name.is_empty());
        let numbers = [count(it.before.files), count(it.after.files), size(it.before.bytes), size(it.after.bytes)];
        [name.unwrap_or(".".into())].into_iter().chain(numbers).chain([it.copied, it.rewritten].map(count)).collect()
    };
    let (mut out, changed) = (String::new(), reports.iter().filter(|it| it.before != it.after));
    let headings = ["partition", ">files", ">after", ">size", ">after", ">copied", ">rewritten"];
    write_table(&mut out, &headings, changed.map(row).collect());
    let mut left: BTreeMap<&str, Vec<PathBuf>> = BTreeMap::new();
    for report in reports {
        report
            .left
            .iter()
            .for_each(|file| left.entry(&file.reason).or_default().push(report.partition.join(&file.name)));
    }
    for (reason, files) in left {
        out += &format!("\n{} not merged: {}\n", counted(files.len() as u64, "file"), escaped(reason));
        out.extend(files.iter().take(NAMED_FILES).map(|file| format!("  {}\n", escaped(&file.to_string_lossy()))));
        out += if files.len() > NAMED_FILES { "  ... (--json lists them all)\n" } else { "" };
    }
    if out.is_empty() { out } else { format!("{}\n", out.trim_start()) }
}

fn totals(reports: &[Concatenated]) -> (Tally, Tally) {
    (reports.iter().map(|it| it.before).sum(), reports.iter().map(|it| it.after).sum())
}

fn report_json(reports: &[Concatenated], dry_run: bool) -> Json {
    let (before, after) = totals(reports);
    let mut described = tallies(before, after);
    (described["dry_run"], described["partitions"]) = (dry_run.into(), reports.iter().map(partition_json).collect());
    described
}

impl Concatenate {
    pub fn options(&self) -> Result<Concatenation> {
        Ok(Concatenation {
            table: self.ddl.as_deref().map(read_ddl).transpose()?,
            properties: self.property.iter().cloned().collect(),
            not_bucketed: self.not_bucketed,
            partition: self.partition.clone(),
            filter: self.filter.clone(),
            older_than: self.older_than,
            target_size: self.target_size.as_u64(),
            output: self.output.clone(),
            dry_run: self.dry_run,
        })
    }

    pub fn call(self, context: &Context, cluster: Option<&dyn Cluster>) -> Result<Json> {
        let (table, options) = (&self.table, &self.options()?);
        let reports = cluster
            .map_or_else(|| context.concatenate(table, options), |it| context.concatenate_on(it, table, options));
        Ok(report_json(&reports?, self.dry_run))
    }

    pub fn run(self, context: &Context, status: &Status) -> Result<Exit> {
        signals::protect_staged_output();
        let (json, dry_run) = (self.json, self.dry_run);
        let reports = status.with_progress(|| context.concatenate(&self.table, &self.options()?))?;
        if json {
            return print(&format!("{:#}\n", report_json(&reports, dry_run)));
        }
        let (before, after) = totals(&reports);
        let [old, new] = [before, after].map(|it| format!("{} ({})", counted(it.files, "file"), size(it.bytes)));
        let outcome = match (before == after, dry_run) {
            (true, _) => format!("nothing to merge among {old}"),
            (_, true) => format!("would merge {old} into {new}"),
            _ => format!("merged {old} into {new}"),
        };
        if dry_run {
            return print(&format!("{}{outcome}\n", render(&reports)));
        }
        print(&render(&reports)).inspect(|_| status.summary(&outcome))
    }
}
