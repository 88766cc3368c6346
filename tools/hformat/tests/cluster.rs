//! Jobs whose tasks are serialised, and run twice.

mod common;

use std::fs;

use common::{Folder, open, rows};
use hformat::core::{TimeUnit, TimestampStorage, WriteOptions};
use hformat::{Attempt, Cluster, Concatenation, Context, Existing, Reading, Result, Task, Writing};

struct Twice<F>(F);

impl<F: Fn(&Task) -> Result<Attempt>> Cluster for Twice<F> {
    fn most_tasks(&self) -> usize {
        2
    }

    fn run(&self, tasks: Vec<Task>) -> Result<Vec<Attempt>> {
        let tasks: Vec<Task> = serde_json::from_str(&serde_json::to_string(&tasks).unwrap()).unwrap();
        assert_eq!(tasks.len(), 2);
        tasks.iter().map(|task| self.0(task).and_then(|_| self.0(task))).collect()
    }
}

#[test]
fn every_row_is_written_once_with_the_whole_tables_columns() {
    let (folder, context) = (Folder::new(), Context::default());
    let nanos = WriteOptions { timestamps: Some(TimestampStorage::Unit(TimeUnit::Nanosecond)), ..Default::default() };
    let partitions =
        [("n int", "1"), ("n bigint", "2"), ("n int, `a t` array<timestamp>", "3|2024-01-31 00:00:00.000000001")];
    for (key, (columns, line)) in partitions.into_iter().enumerate() {
        let writing = Writing { options: nanos.clone(), ..Writing::default() };
        folder.text("in", columns, line).convert(folder.path(&format!("t/k={key}/0.parquet")), &writing).unwrap();
    }
    let (input, output) = (open(folder.path("t")), folder.path("out"));
    let writing = Writing { format: Some("parquet".into()), existing: Existing::Append, ..Writing::default() };
    let cluster = Twice(|task: &Task| Context::default().run_conversion(task, &Reading::default(), &writing));
    (0..2).for_each(|_| assert_eq!(input.convert_on(&cluster, &output, &writing).unwrap().rows, 3));
    assert_eq!(open(output.join("k=0")).schema()[..], input.schema()[..2]);

    let options = Concatenation::default();
    let cluster = Twice(|task: &Task| Context::default().run_concatenation(task, &options));
    let merged = context.concatenate_on(&cluster, &output, &options).unwrap();
    assert_eq!(Vec::from_iter(merged.iter().map(|it| (it.before.files, it.after.files))), [(2, 1); 3]);
    assert_eq!(rows(&open(output.clone())), Vec::from_iter(rows(&input).into_iter().flat_map(|it| [it.clone(), it])));
    assert_eq!(fs::read_dir(output).unwrap().count(), 3);
}
