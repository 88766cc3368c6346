//! What is particular to ORC: other implementations' files and readers, indexes, and merging.

#[allow(dead_code)]
#[path = "../../text/tests/support/mod.rs"]
mod support;

use std::{fs, sync::Arc};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use hformat_conformance::{
    Buffer, CountingSource, Generator, Palette, Shape, every_type, json_rows, read_batches, read_rows, write_file,
};
use hformat_core::{
    Bytes, Codec, ErrorKind, FileReader, HiveType, InputFormat, MemorySource, ReadOptions, ReadRequest, Registry,
    Schema, WriteOptions, adapt::cast, column, plain, predicate::Predicate,
};
use hformat_orc::OrcFormat;
use support::{check_hives_files, properties, testdata};

fn open(file: Vec<u8>, options: &ReadOptions) -> Arc<dyn FileReader> {
    OrcFormat.open(Arc::new(MemorySource::new("file", file)), options).unwrap()
}

fn all_rows(reader: Arc<dyn FileReader>) -> Vec<String> {
    let schema = reader.schema().clone();
    read_rows(reader, &schema, &Vec::from_iter(0..schema.len()), 1 << 20).unwrap()
}

fn writing(codec: Codec, pairs: &[(&str, &str)]) -> WriteOptions {
    WriteOptions { compression: Some(codec.into()), properties: properties(pairs), ..Default::default() }
}

/// A rising id, and a key that takes each value once in no order.
fn keyed_rows(rows: i64) -> (Schema, RecordBatch) {
    let schema: Schema = "id bigint, key bigint".parse().unwrap();
    let columns = [|row| row, |row: i64| row * 7_919 % 1_000_003]
        .map(|of| Arc::new(Int64Array::from_iter_values((0..rows).map(of))) as ArrayRef);
    let batch = column::batch(&schema, columns.to_vec(), rows as usize).unwrap();
    (schema, batch)
}

#[test]
fn hives_files_read_as_they_do_in_hive() {
    check_hives_files(OrcFormat, &Registry::default(), 9);
}

#[test]
fn orc_rust_reads_every_encoding_that_is_written() {
    // It has no timestamps beyond 64-bit nanoseconds, and spells unions and zones in its own way.
    let schema = every_type(|ty| !matches!(ty, HiveType::Union(_) | HiveType::Char(_) | HiveType::TimestampLocalTz(_)));
    let palette = Palette { distant_days: false, ..Palette::default() };
    for (seed, shape) in (0..).zip(Shape::ALL) {
        for codec in [Codec::None, Codec::Zstd] {
            let mut generator = Generator::new(seed, palette, shape, 0.1);
            let chunks = [1000, 1700].map(|rows| generator.batch(&schema, rows));
            let file =
                write_file(&OrcFormat, &schema, &writing(codec, &[("orc.row.index.stride", "1000")]), &chunks).unwrap();
            let import = |batch: Result<RecordBatch, _>| {
                let batch = batch.unwrap();
                plain::import(&plain::hive_schema(batch.schema_ref()).unwrap(), &batch, &ReadOptions::default())
                    .unwrap()
            };
            let theirs: Vec<_> =
                orc_rust::ArrowReaderBuilder::try_new(Bytes::from(file)).unwrap().build().map(import).collect();
            let (found, expected) = (json_rows(&schema, &theirs), json_rows(&schema, &chunks));
            found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "{shape:?}, {codec}"));
            assert_eq!(found.len(), expected.len());
        }
    }
}

#[test]
fn skipped_bytes_are_never_read() {
    let (schema, batch) = keyed_rows(300_000);
    let options = writing(
        Codec::Lz4,
        &[("orc.row.index.stride", "1000"), ("orc.compress.size", "4096"), ("orc.bloom.filter.columns", "key")],
    );
    let file = write_file(&OrcFormat, &schema, &options, &[batch]).unwrap();
    let read = |filter: &str| {
        let source = CountingSource::new(MemorySource::new("file", file.clone()));
        let mut request = ReadRequest::new([0, 1]);
        request.predicate = Some(Arc::new(Predicate::parse(filter, &schema).unwrap()));
        let reader = OrcFormat.open(source.clone(), &ReadOptions::default()).unwrap();
        let groups: u64 = reader
            .describe(request.predicate.as_deref())
            .unwrap()
            .stripes
            .iter()
            .flat_map(|it| &it.skipping)
            .map(|it| it.row_groups_read)
            .sum();
        let before = source.bytes_read();
        let rows: usize = read_batches(reader, &request).unwrap().iter().map(RecordBatch::num_rows).sum();
        (rows, groups, source.bytes_read() - before)
    };
    let (rows, groups, bytes) = read("id BETWEEN 150000 AND 150299");
    assert_eq!((rows, groups), (300, 1));
    assert!(bytes < file.len() as u64 / 20, "{bytes} of {} bytes", file.len());
    let (rows, groups, _) = read("key = 791900");
    assert!(rows == 1 && groups <= 15, "{rows} rows from {groups} of 300 row groups");
}

#[test]
fn a_wrong_row_index_gives_an_error_and_not_wrong_rows() {
    let schema: Schema = "x double".parse().unwrap();
    let values = Arc::new(arrow_array::Float64Array::from_iter_values((0..30).map(f64::from)));
    let batch = column::batch(&schema, vec![values], 30).unwrap();
    let mut file =
        write_file(&OrcFormat, &schema, &writing(Codec::None, &[("orc.row.index.stride", "10")]), &[batch]).unwrap();
    let expected = all_rows(open(file.clone(), &ReadOptions::default()));
    // The second entry's positions: field 1, one byte long, 80.
    let at = file.windows(4).position(|bytes| bytes == [0x0A, 1, 80, 0x12]).unwrap();
    file[at + 2] = 72;
    let read = |pairs| {
        read_rows(
            open(file.clone(), &ReadOptions { properties: properties(pairs), ..Default::default() }),
            &schema,
            &[0],
            80,
        )
    };
    assert!(read(&[]).unwrap_err().to_string().contains("hformat.orc.ignore.index=true"));
    assert_eq!(read(&[("hformat.orc.ignore.index", "true")]).unwrap(), expected);
}

#[test]
fn the_last_second_of_1969_is_a_loss_at_its_own_row() {
    let schema: Schema = "times array<timestamp>".parse().unwrap();
    let texts: ArrayRef =
        Arc::new(StringArray::from(vec![Some("1969-12-31 23:59:59.0009"), None, None, Some("1969-12-31 23:59:59.5")]));
    let times = cast(&texts, &HiveType::String, &HiveType::Timestamp(None), &mut ReadOptions::default().bad_values(""))
        .unwrap();
    let lists = column::list(
        arrow_buffer::OffsetBuffer::from_lengths([2, 0, 0, 2]),
        times,
        Some(vec![true, false, true, true].into()),
    );
    let batch = [column::batch(&schema, vec![lists.unwrap()], 4).unwrap()];
    let error = write_file(&OrcFormat, &schema, &WriteOptions::default(), &batch).unwrap_err();
    assert_eq!((error.kind(), error.row(), error.column()), (ErrorKind::Loss, Some(3), Some("times.element")));
    let file =
        write_file(&OrcFormat, &schema, &WriteOptions { allow_loss: true, ..Default::default() }, &batch).unwrap();
    let rows = all_rows(open(file, &ReadOptions::default()));
    assert_eq!(
        [&rows[0], &rows[3]],
        [r#"{"times":["1969-12-31 23:59:59.0009",null]}"#, r#"{"times":[null,"1969-12-31 23:59:59"]}"#]
    );
}

#[test]
fn merging_hives_files_keeps_their_rows_and_what_they_say_of_time() {
    for case in
        ["orc-julian-dates", "zone-orc", "orc-primitives", "orc-union", "orc-snappy-stripes", "orc-version-0-11"]
    {
        let reader = open(fs::read(testdata().join(case).join("data/000000_0")).unwrap(), &ReadOptions::default());
        let (file, once) = (reader.clone().mergeable().unwrap(), all_rows(reader.clone()));
        let facts = |reader: &dyn FileReader, labels: &[&str]| {
            reader
                .describe(None)
                .unwrap()
                .facts
                .into_iter()
                .filter(|(label, _)| labels.contains(label))
                .collect::<Vec<_>>()
        };
        let check = |merged: Buffer, labels: &[&str]| {
            let merged = open(merged.take(), &ReadOptions::default());
            assert_eq!(facts(&*merged, labels), facts(&*reader, labels), "{case}");
            assert!(all_rows(merged) == [&once[..], &once].concat(), "{case}");
        };
        let (copied, rewritten) = (Buffer::default(), Buffer::default());
        let mut copier = file.copier(Box::new(copied.clone())).unwrap();
        let mut output = file.rewriter(Box::new(rewritten.clone())).unwrap();
        for _ in 0..2 {
            file.clone().raw_chunks().unwrap().for_each(|raw| copier.append(raw.unwrap().chunk).unwrap());
            let batches =
                read_batches(file.reader_for_rewriting().unwrap(), &ReadRequest::new(0..reader.schema().len()));
            output.writer.append(output.encoder.encode(&batches.unwrap()).unwrap()).unwrap();
        }
        [copier, output.writer].into_iter().for_each(|writer| writer.finish().unwrap());
        check(copied, &["writer", "version", "codec", "calendar", "time zone", "row index"]);
        check(rewritten, &["codec", "calendar", "time zone"]);
    }
}

#[test]
fn values_far_above_the_mean_come_in_batches_of_their_own() {
    let (schema, large): (Schema, _) = ("s binary".parse().unwrap(), vec![7; 40 << 20]);
    let values =
        arrow_array::BinaryArray::from_iter_values((0..3000).map(|row| if row < 2 { &large[..] } else { b"small" }));
    let batch = column::batch(&schema, vec![Arc::new(values)], 3000).unwrap();
    let file = write_file(&OrcFormat, &schema, &WriteOptions::default(), &[batch]).unwrap();
    let batches = read_batches(open(file, &ReadOptions::default()), &ReadRequest::new([0])).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 3000);
    assert_eq!(batches.iter().map(|batch| column::weight(batch.column(0))).max(), Some(large.len() + 4));
}
