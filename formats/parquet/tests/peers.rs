//! Files that Hive and the `parquet` crate wrote, and ours as that crate reads them.

use std::{path::Path, sync::Arc};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use hformat_conformance::{
    CountingSource, Generator, Palette, Shape, Suite, every_type, json_rows, read_batches, read_rows, write_file,
};
use hformat_core::{
    FileReader, FileSource, HiveType, InputFormat, MemorySource, ReadOptions, ReadRequest, Schema, TimeUnit,
    WriteOptions, plain, predicate::Predicate,
};
use hformat_parquet::Parquet;
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    file::{
        metadata::PageIndexPolicy,
        properties::{WriterProperties, WriterVersion},
    },
};
use rayon::prelude::*;

fn open(file: Vec<u8>) -> Arc<dyn FileReader> {
    Parquet.open(Arc::new(MemorySource::new("file", file)), &ReadOptions::default()).unwrap()
}

fn all_rows(reader: &Arc<dyn FileReader>, split_size: usize) -> hformat_core::Result<Vec<String>> {
    read_rows(reader.clone(), reader.schema(), &Vec::from_iter(0..reader.schema().len()), split_size)
}

fn sample(shape: Shape) -> (Schema, Vec<RecordBatch>) {
    let schema =
        every_type(|ty| !matches!(ty, HiveType::Union(_) | HiveType::Void) && *ty != HiveType::Struct(Vec::new()));
    let mut generator = Generator::new(3, Palette { unit: TimeUnit::Microsecond, ..Palette::default() }, shape, 0.1);
    (schema.clone(), [400, 30, 300].map(|rows| generator.batch(&schema, rows)).to_vec())
}

#[test]
fn the_parquet_crate_reads_our_values_and_indexes() {
    for (shape, version) in Shape::ALL.into_iter().flat_map(|shape| [(shape, None), (shape, Some("v2"))]) {
        let ((schema, chunks), mut options) = (sample(shape), WriteOptions::default());
        version.inspect(|version| options.properties.set("parquet.writer.version", *version));
        let file = Bytes::from(write_file(&Parquet, &schema, &options, &chunks).unwrap());
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        let theirs = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
        assert_eq!(theirs.metadata().column_index().unwrap()[0][1].num_pages(), 3);
        let encodings = theirs.metadata().row_group(0).columns().iter().flat_map(|chunk| chunk.encodings());
        let deltas = encodings.filter(|it| it.to_string().starts_with("DELTA")).count();
        assert!(version.is_some() || deltas == 0, "{shape:?}");
        let import = |batch: Result<_, _>| plain::import(&schema, &batch.unwrap(), &ReadOptions::default()).unwrap();
        let found: Vec<_> = theirs.build().unwrap().map(import).collect();
        assert_eq!(json_rows(&schema, &found), json_rows(&schema, &chunks), "{shape:?}");
    }
}

#[test]
fn pages_that_straddle_splits_and_outgrow_their_dictionary_are_read() {
    for (version, has_index) in [(WriterVersion::PARQUET_1_0, false), (WriterVersion::PARQUET_2_0, true)] {
        let (schema, chunks) = sample(Shape::Wild);
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_offset_index_disabled(!has_index)
            .set_write_batch_size(17)
            .set_data_page_size_limit(700)
            .set_dictionary_page_size_limit(900);
        let properties = if has_index {
            properties
        } else {
            properties.set_statistics_enabled(parquet::file::properties::EnabledStatistics::Chunk)
        };
        let exporter = plain::Exporter::new(&schema, &WriteOptions::default()).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), exporter.schema().clone(), Some(properties.build())).unwrap();
        chunks.iter().for_each(|chunk| writer.write(&exporter.export(chunk).unwrap()).unwrap());
        let reader = open(writer.into_inner().unwrap());
        for split_size in [30_000, 1 << 30] {
            assert_eq!(all_rows(&reader, split_size).unwrap(), json_rows(&schema, &chunks), "{version:?}");
        }
        Suite::check_filters(reader, 0..200);
    }
}

#[test]
fn a_narrow_filter_reads_few_bytes() {
    let schema: Schema = "sorted bigint, scattered bigint".parse().unwrap();
    let chunk = |at: i64| {
        let rows = at * 1000..(at + 1) * 1000;
        let columns = [
            rows.clone().collect::<Vec<_>>(),
            rows.map(|row| twox_hash::XxHash64::oneshot(1, &row.to_le_bytes()) as i64).collect(),
        ];
        hformat_core::column::batch(
            &schema,
            columns.map(|it| Arc::new(Int64Array::from(it)) as ArrayRef).to_vec(),
            1000,
        )
        .unwrap()
    };
    let options =
        WriteOptions { stripe_size: Some(150_000), bloom_filter: vec!["scattered".into()], ..Default::default() };
    let file = write_file(&Parquet, &schema, &options, &(0..100).map(chunk).collect::<Vec<_>>()).unwrap();
    for (filter, rows_read, share) in [("sorted = 54321", 1, 40), ("scattered = 12345", 0, 4)] {
        let source = CountingSource::new(MemorySource::new("file", file.clone()));
        let mut request = ReadRequest::new([0, 1]);
        request.predicate = Some(Predicate::parse(filter, &schema).unwrap().into());
        let batches = read_batches(Parquet.open(source.clone(), &ReadOptions::default()).unwrap(), &request).unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), rows_read, "{filter}");
        assert!(source.bytes_read() < file.len() as u64 / share, "{filter}: {}", source.bytes_read());
    }
}

#[test]
fn pieces_that_share_pages_are_filtered_in_any_order_and_on_many_threads() {
    let schema: Schema = "square bigint, id bigint".parse().unwrap();
    let columns = [2, 1].map(|power| Arc::new(Int64Array::from_iter_values((0..9000_i64).map(|id| id.pow(power)))));
    let batch = hformat_core::column::batch(&schema, columns.map(|it| it as ArrayRef).to_vec(), 9000).unwrap();
    let reader = open(write_file(&Parquet, &schema, &WriteOptions::default(), &[batch]).unwrap());
    let mut request = ReadRequest::new([0, 1]);
    request.split_size = 2000;
    request.predicate = Some(Predicate::parse("id IN (0, 700, 4001, 8999)", &schema).unwrap().into());
    let splits: Vec<_> = reader.splits(&request).unwrap().map(Result::unwrap).collect();
    assert!(splits.len() > 50);
    let batches: Vec<_> = splits.into_par_iter().rev().flat_map_iter(|it| it.batches.map(Result::unwrap)).collect();
    let expected = [8999, 4001, 700, 0].map(|id| format!(r#"{{"square":{},"id":{id}}}"#, id * id));
    assert_eq!(json_rows(&schema, &batches), expected);
}

#[test]
fn hive_2_timestamps_need_their_zone() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/hive/zone-parquet/data/000000_0");
    let read = |timezone| {
        let options = ReadOptions { timezone, ..ReadOptions::default() };
        all_rows(&Parquet.open(Arc::new(FileSource::open(&path).unwrap()), &options).unwrap(), 1 << 20)
    };
    assert!(read(None).unwrap_err().to_string().contains("--timezone"));
    let summer =
        r#"{"id":6,"t":"2021-07-01 12:00:00.123456789","d":"2021-07-01","ts":["2021-07-01 12:00:00.123456789"]}"#;
    assert_eq!(read("America/Los_Angeles".parse().ok()).unwrap()[6], summer);
}

#[test]
fn a_union_is_refused_or_becomes_a_struct() {
    let schema: Schema = "u uniontype<int,string>".parse().unwrap();
    let branches = vec![
        Arc::new(arrow_array::Int32Array::from(vec![Some(7), None])) as ArrayRef,
        hformat_core::column::nulls(&HiveType::String, 2).unwrap(),
    ];
    let batch = hformat_core::column::batch(
        &schema,
        vec![hformat_core::column::union(vec![0, 2].into(), branches).unwrap()],
        2,
    )
    .unwrap();
    let write = |allow_loss| {
        write_file(&Parquet, &schema, &WriteOptions { allow_loss, ..Default::default() }, std::slice::from_ref(&batch))
    };
    assert_eq!(write(false).unwrap_err().column(), Some("u"));
    let rows = all_rows(&open(write(true).unwrap()), 100).unwrap();
    assert_eq!(rows, [r#"{"u":{"tag":0,"field0":7,"field1":null}}"#, r#"{"u":null}"#]);
}

#[test]
fn pages_too_large_to_decompress_at_once_are_read() {
    let rows = 70_000;
    let text = |row: i64| (row % 9 > 0).then(|| format!("{row} ").repeat(if row == 4001 { 90_000 } else { 2 }));
    let numbers = Int64Array::from_iter((0..rows).map(|row| (row % 7 > 0).then_some(row * row)));
    let texts = arrow_array::StringArray::from_iter((0..rows).map(text));
    let batch = RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef), ("s", Arc::new(texts))]).unwrap();
    let expected = json_rows(&"n bigint, s string".parse().unwrap(), std::slice::from_ref(&batch));
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(parquet::basic::Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_encoding(parquet::basic::Encoding::PLAIN)
            .set_data_page_size_limit(1 << 30)
            .set_data_page_row_count_limit(1 << 30);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        let file = writer.into_inner().unwrap();
        for split_size in [50_000, 1 << 30] {
            assert!(all_rows(&open(file.clone()), split_size).unwrap() == expected, "splits of {split_size}");
        }
    }
}
