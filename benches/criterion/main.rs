//! Reads and writes each format, and runs each codec, on one thread and in memory.
//!
//! These show what a change does to one reader or writer. The race beside them times whole commands.

mod data;

use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use hformat::Context;
use hformat_conformance::{read_batches, write_file};
use hformat_core::{Bytes, Codec, MemorySource, ReadOptions, ReadRequest, WriteOptions};
use hformat_hadoop::block;

const FORMATS: [&str; 9] = ["text", "sequencefile", "rcfile", "orc", "avro", "parquet", "csv", "jsonl", "arrow"];

fn formats(criterion: &mut Criterion) {
    let registry = Context::default().registry;
    for table in [data::orders(), data::events()] {
        let mut group = criterion.benchmark_group(table.name);
        group.throughput(Throughput::Elements(data::ROWS as u64));
        let writing = WriteOptions::default();
        let reading =
            ReadOptions { schema: Some(table.schema.clone()), timezone: "UTC".parse().ok(), ..Default::default() };
        for name in FORMATS {
            let (input, output) = (registry.input(name).unwrap(), registry.output(name).unwrap());
            let write = || write_file(&*output, &table.schema, &writing, &table.batches).unwrap();
            let file = Bytes::from(write());
            let read = || {
                let reader = input.open(Arc::new(MemorySource::new("file", file.clone())), &reading).unwrap();
                read_batches(reader, &ReadRequest::new(0..table.schema.len())).unwrap()
            };
            assert_eq!(read().iter().map(|batch| batch.num_rows()).sum::<usize>(), data::ROWS, "{name}");
            group.bench_function(format!("write/{name}"), |bencher| bencher.iter(write));
            group.bench_function(format!("read/{name}"), |bencher| bencher.iter(read));
        }
    }
}

fn codecs(criterion: &mut Criterion) {
    let (plain, mut group) = (data::orders().lines.into_bytes(), criterion.benchmark_group("codecs"));
    let plain = &plain[..1 << 20];
    group.throughput(Throughput::Bytes(plain.len() as u64));
    let mut out = Vec::new();
    for codec in [Codec::Snappy, Codec::Lz4, Codec::Lzo, Codec::Zstd, Codec::Deflate] {
        let mut stored = Vec::new();
        block::compress(codec.into(), plain, &mut stored).unwrap();
        group.bench_function(format!("compress/{codec}"), |bencher| {
            bencher.iter(|| {
                out.clear();
                block::compress(codec.into(), plain, &mut out).unwrap();
            });
        });
        group.bench_function(format!("decompress/{codec}"), |bencher| {
            bencher.iter(|| {
                out.clear();
                block::decompress(codec, &stored, &mut out, plain.len()).unwrap();
            });
        });
    }
    // Our own Snappy is worth keeping only while it beats this.
    let (mut encoder, mut decoder) = (snap::raw::Encoder::new(), snap::raw::Decoder::new());
    let stored = encoder.compress_vec(plain).unwrap();
    out.resize(snap::raw::max_compress_len(plain.len()), 0);
    group.bench_function("compress/snap-crate", |bencher| bencher.iter(|| encoder.compress(plain, &mut out).unwrap()));
    group.bench_function("decompress/snap-crate", |bencher| {
        bencher.iter(|| decoder.decompress(&stored, &mut out).unwrap())
    });
}

criterion_group!(benches, formats, codecs);
criterion_main!(benches);
