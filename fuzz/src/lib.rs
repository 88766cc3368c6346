//! What the fuzz targets share. They call the formats directly, because `hformat` turns a panic into an error.
//!
//! An input for a format that stores no schema has three parts: `CREATE TABLE ...` NUL `file name` NUL `bytes`.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::{Arc, LazyLock},
};

use arrow_array::RecordBatch;
use hformat_core::{
    BadValues, FileReader, MemorySource, ReadOptions, ReadRequest, Registry, Result, Schema, WriteOptions,
    adapt::{Adapter, check_utf8},
    literal::json_lines,
    plain::Exporter,
    predicate::{Column, Predicate, Test},
    serde::Records,
};
use hformat_table::TableDef;

/// A few bytes can rightly hold billions of equal values, so reading stops after this many.
const MOST_VALUES: usize = 50_000;

/// Without a sanitizer, libFuzzer sees only the memory that is touched.
struct Capped;

const LARGEST_ALLOCATION: usize = 1 << 30;

// SAFETY: each call is passed to `System`, or fails in the way that the trait allows.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION { std::ptr::null_mut() } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    hformat_text::register(&mut registry);
    hformat_sequencefile::register(&mut registry);
    hformat_rcfile::register(&mut registry);
    hformat_orc::register(&mut registry);
    hformat_parquet::register(&mut registry);
    hformat_avro::register(&mut registry);
    hformat_interchange::register(&mut registry);
    hformat_lazy_simple::register(&mut registry);
    hformat_lazy_binary::register(&mut registry);
    hformat_open_csv::register(&mut registry);
    hformat_json::register(&mut registry);
    hformat_regex::register(&mut registry);
    registry
});

/// Options that go on past bad values, and so reach further.
fn lenient() -> ReadOptions {
    ReadOptions { assume_utc: true, bad_values: BadValues::Hive, ..ReadOptions::default() }
}

/// The options, file name and bytes of a three-part input. An empty statement leaves the schema to be guessed.
fn parts(input: &[u8]) -> Option<(ReadOptions, &str, &[u8])> {
    let [ddl, name, bytes] = input.splitn(3, |&byte| byte == 0).collect::<Vec<_>>()[..] else { return None };
    let mut options = lenient();
    if !ddl.is_empty() {
        let table: TableDef = str::from_utf8(ddl).ok()?.parse().ok()?;
        options.serde = table.serde.and_then(|name| REGISTRY.serde(&name).ok());
        (options.schema, options.properties) = (Some(table.columns), table.properties);
    }
    Some((options, str::from_utf8(name).ok()?, bytes))
}

/// Uses every value, as the commands do: a malformed array fails only then.
fn consume(schema: &Schema, batch: &RecordBatch) -> Result<()> {
    let batch = check_utf8(&batch.slice(0, batch.num_rows().min(MOST_VALUES)), schema, &lenient())?;
    batch.columns().iter().for_each(|column| column.to_data().validate_full().expect("a valid array"));
    json_lines(&mut Vec::new(), schema, &batch);
    Exporter::new(schema, &WriteOptions { allow_loss: true, ..WriteOptions::default() })?.export(&batch).map(drop)
}

fn read_rows(reader: Arc<dyn FileReader>, predicate: Option<Predicate>) -> Result<()> {
    let schema = reader.schema().clone();
    let all = Vec::from_iter(0..schema.len());
    let adapter = Adapter::new(&schema, reader.column_matching(), &schema, &all)?;
    let mut request = ReadRequest::new(adapter.source_columns().iter().copied());
    request.predicate = predicate.map(Arc::new);
    let mut values = 0;
    for split in reader.splits(&request)? {
        for batch in split?.batches {
            let batch = adapter.apply(&batch?, &lenient())?;
            consume(&schema, &batch)?;
            values += batch.num_rows().saturating_mul(schema.len().max(1));
            if values > MOST_VALUES {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Does what `cat`, `cat --where`, `inspect`, `verify --statistics` and `concatenate` do with a file.
fn exercise(format: &str, name: &str, bytes: &[u8], options: &ReadOptions) -> Result<()> {
    let reader = REGISTRY.input(format)?.open(Arc::new(MemorySource::new(name, bytes.to_vec())), options)?;
    let filter = Column::leaves(reader.schema()).pop().map(|column| Predicate::test(column, Test::IsNull));
    _ = read_rows(reader.clone(), None);
    _ = reader.describe(filter.as_ref());
    if reader.rows().is_some() {
        _ = read_rows(reader.clone(), filter);
    }
    _ = reader.clone().claims().map(|claims| claims.map_while(Result::ok).count());
    let mergeable = reader.mergeable()?;
    _ = mergeable.rewrite_key();
    if mergeable.copy_key().is_some() {
        let mut copier = mergeable.copier(Box::new(std::io::sink()))?;
        mergeable.raw_chunks()?.try_for_each(|raw| copier.append(raw?.chunk))?;
        copier.finish()?;
    }
    Ok(())
}

/// Reads a file that describes itself.
pub fn file(format: &str, bytes: &[u8]) {
    _ = exercise(format, "input", bytes, &lenient());
}

/// Reads a three-part input in a format, or else in the one that its name stands for.
pub fn table_file(format: Option<&str>, input: &[u8]) {
    let Some((options, name, bytes)) = parts(input) else { return };
    if let Some(format) = format.or_else(|| Some(REGISTRY.input_by_extension(name)?.name())) {
        _ = exercise(format, name, bytes, &options);
    }
}

/// Gives the bytes of a three-part input to its SerDe, as records that end at `separator`, or else as one.
pub fn records(input: &[u8], separator: Option<u8>) {
    let Some((options, _, data)) = parts(input) else { return };
    let (Some(serde), Some(schema)) = (&options.serde, &options.schema) else { return };
    if serde.layout() == hformat_core::serde::Layout::Columnar && schema.len() != 1 {
        return;
    }
    let mut start = 0;
    let span = |record: &[u8]| {
        let span = start..start + record.len() as u32;
        start = span.end + 1;
        span
    };
    let spans: Vec<_> = data.split(|&byte| Some(byte) == separator).map(span).collect();
    let (records, all) = (Records { data, spans: &spans }, Vec::from_iter(0..schema.len()));
    _ = serde.guess_schema(records, &options);
    _ = serde.deserializer(schema, &all, &options).and_then(|it| consume(schema, &it.deserialize(records)?));
}
