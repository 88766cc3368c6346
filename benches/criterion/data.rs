//! Two tables of seeded rows: a flat one, and a nested one with many NULLs.

use std::sync::Arc;

use arrow_array::RecordBatch;
use hformat::Context;
use hformat_conformance::read_batches;
use hformat_core::{MemorySource, ReadOptions, ReadRequest, Schema};
use rand::{RngExt, SeedableRng, rngs::StdRng};

pub const ROWS: usize = 100_000;
const WORDS: [&str; 12] =
    ["quick", "final", "deposits", "among", "the", "pending", "requests", "sleep", "bold", "even", "accounts", "of"];

pub struct Table {
    pub name: &'static str,
    pub schema: Schema,
    /// The rows as JSON Lines.
    pub lines: String,
    pub batches: Vec<RecordBatch>,
}

fn table(name: &'static str, columns: &str, row: impl Fn(usize, &mut StdRng) -> String) -> Table {
    let (schema, mut rng): (Schema, _) = (columns.parse().unwrap(), StdRng::seed_from_u64(1));
    let lines: String = (0..ROWS).map(|id| row(id, &mut rng) + "\n").collect();
    let source = Arc::new(MemorySource::new(name, lines.clone().into_bytes()));
    let options = ReadOptions { schema: Some(schema.clone()), ..Default::default() };
    let reader = Context::default().registry.input("jsonl").unwrap().open(source, &options).unwrap();
    let batches = read_batches(reader, &ReadRequest::new(0..schema.len())).unwrap();
    Table { name, schema, lines, batches }
}

fn words(rng: &mut StdRng, most: usize, separator: &str) -> String {
    let count = rng.random_range(1..=most);
    Vec::from_iter((0..count).map(|_| WORDS[rng.random_range(0..WORDS.len())])).join(separator)
}

pub fn orders() -> Table {
    table("orders", "id bigint, part bigint, price decimal(15,2), day date, mode string, comment string", |id, rng| {
        let [part, whole, cents, month, day] = [200_000, 100_000, 100, 12, 28].map(|end| rng.random_range(1..end));
        let (mode, comment) = (words(rng, 1, ""), words(rng, 8, " "));
        format!(
            r#"{{"id":{id},"part":{part},"price":{whole}.{cents:02},"day":"2024-{month:02}-{day:02}","mode":"{mode}","comment":"{comment}"}}"#
        )
    })
}

pub fn events() -> Table {
    let columns = "seen timestamp, amount double, tags array<string>, counts map<string,int>, device struct<os:string>";
    table("events", columns, |id, rng| {
        let members = [
            format!(r#""seen":"2024-01-31 10:{:02}:{:02}.{:03}""#, id / 60_000, id / 1000 % 60, id % 1000),
            format!(r#""amount":{}"#, rng.random::<f64>()),
            format!(r#""tags":["{}"]"#, words(rng, 5, r#"",""#)),
            format!(r#""counts":{{"{}":{}}}"#, words(rng, 1, ""), rng.random_range(0..1000)),
            format!(r#""device":{{"os":"{}"}}"#, words(rng, 1, "")),
        ];
        format!("{{{}}}", Vec::from_iter(members.into_iter().filter(|_| rng.random_bool(0.6))).join(","))
    })
}
