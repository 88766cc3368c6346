//! The checks.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use hformat_core::{
    Codec, FileReader, HiveType, InputFormat, MemorySource, OutputFormat, ReadOptions, ReadRequest, Result, Schema,
    WriteOptions, predicate::Predicate,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    Buffer, Generator, Palette, Shape, every_type, json_rows, random_filter, read_batches, read_rows, write_file,
};

/// A format, and what it can hold.
pub struct Suite {
    /// Its reader.
    pub input: Box<dyn InputFormat>,
    /// Its writer.
    pub output: Box<dyn OutputFormat>,
    /// The options for reading. The suite sets the schema.
    pub read: ReadOptions,
    /// The options for writing. The suite sets the codec and the stripe size.
    pub write: WriteOptions,
    /// Its codecs. Most checks use the first.
    pub codecs: Vec<Codec>,
    /// Whether it can store a type. It is asked about each part of a nested one.
    pub holds: fn(&HiveType) -> bool,
    /// The values it can store.
    pub palette: Palette,
}

fn assert_same_rows(found: &[String], expected: &[String], case: &str) {
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "{case}, row {row}");
    }
    assert_eq!(found.len(), expected.len(), "{case}: the number of rows");
}

fn all_columns(schema: &Schema) -> Vec<usize> {
    (0..schema.len()).collect()
}

impl Suite {
    /// A suite for a format that holds everything, uncompressed.
    pub fn new(input: impl InputFormat + 'static, output: impl OutputFormat + 'static) -> Self {
        Self {
            input: Box::new(input),
            output: Box::new(output),
            read: ReadOptions::default(),
            write: WriteOptions::default(),
            codecs: vec![Codec::None],
            holds: |_| true,
            palette: Palette::default(),
        }
    }

    fn options(&self, codec: Codec) -> WriteOptions {
        WriteOptions { compression: Some(codec.into()), stripe_size: Some(200 << 10), ..self.write.clone() }
    }

    fn open(&self, file: Vec<u8>, schema: &Schema, codec: Codec) -> Result<Arc<dyn FileReader>> {
        let name = format!("000000_0{}", self.output.name_suffix(&self.options(codec)));
        let options = ReadOptions { schema: Some(schema.clone()), ..self.read.clone() };
        self.input.open(Arc::new(MemorySource::new(name, file)), &options)
    }

    fn sample(
        &self,
        schema: &Schema,
        codec: Codec,
        mut generator: Generator,
        sizes: &[usize],
    ) -> (Vec<u8>, Vec<RecordBatch>) {
        let chunks: Vec<_> = sizes.iter().map(|&rows| generator.batch(schema, rows)).collect();
        (write_file(&*self.output, schema, &self.options(codec), &chunks).unwrap(), chunks)
    }

    fn generator(&self, seed: u64, shape: Shape, null_share: f64) -> Generator {
        Generator::new(seed, self.palette, shape, null_share)
    }

    /// Every type, shape, share of NULLs, codec and split size reads back equal, whole and projected.
    pub fn check_round_trips(&self) {
        let schema = every_type(self.holds);
        let first = self.codecs[0];
        let mut cases = vec![(first, Shape::Wild, 0.0, &[][..]), (first, Shape::Wild, 1.0, &[1, 70])];
        cases.extend(
            Shape::ALL.iter().flat_map(|&shape| [0.0, 0.3].map(|nulls| (first, shape, nulls, &[1, 600, 1100][..]))),
        );
        cases.extend(self.codecs[1..].iter().map(|&codec| (codec, Shape::Wild, 0.1, &[300, 200][..])));
        for (seed, (codec, shape, nulls, sizes)) in (0..).zip(cases) {
            let (file, chunks) = self.sample(&schema, codec, self.generator(seed, shape, nulls), sizes);
            let reader = self.open(file, &schema, codec).unwrap();
            let some: Vec<usize> = (seed as usize % 3..schema.len()).step_by(3).collect();
            for (wanted, split_size) in [(all_columns(&schema), 1 << 30), (some, 777), (Vec::new(), 20_000)] {
                let case = format!("{codec}, {shape:?}, {nulls} NULL, splits of {split_size}");
                let projected: Vec<_> = chunks.iter().map(|batch| batch.project(&wanted).unwrap()).collect();
                let found =
                    read_rows(reader.clone(), &schema, &wanted, split_size).unwrap_or_else(|it| panic!("{case}: {it}"));
                assert_same_rows(&found, &json_rows(&schema.project(&wanted), &projected), &case);
            }
        }
    }

    /// A file that is cut off or has bytes changed gives rows or an error, never a panic.
    pub fn check_damage(&self) {
        let (schema, mut rng) = (every_type(self.holds), StdRng::seed_from_u64(7));
        for &codec in &self.codecs {
            let (file, chunks) = self.sample(&schema, codec, self.generator(1, Shape::Wild, 0.1), &[20, 20]);
            let read = |file| read_rows(self.open(file, &schema, codec)?, &schema, &all_columns(&schema), 1 << 20);
            let mut noticed = 0;
            for trial in 0..600 / self.codecs.len() {
                let (mut damaged, at) = (file.clone(), rng.random_range(0..file.len()));
                match trial % 4 {
                    0 => damaged.truncate(at),
                    1 => damaged[at] ^= 1 << rng.random_range(0..8),
                    2 => damaged[at] = rng.random(),
                    _ => damaged[at..].iter_mut().take(6).for_each(|byte| *byte = 0xFF),
                }
                noticed += usize::from(read(damaged).is_err());
            }
            assert!(noticed > 0, "{codec}: no damage was noticed");
            assert_same_rows(&read(file).unwrap(), &json_rows(&schema, &chunks), codec.name());
        }
    }

    /// Random filters find the same rows with skipping as without, and skipping leaves some rows unread.
    ///
    /// `sizes` are the rows of each chunk.
    pub fn check_skipping(&self, sizes: &[usize], filters: u64) {
        let (schema, mut skipped) = (every_type(self.holds), 0);
        for (seed, shape) in (0..).zip(Shape::ALL) {
            let (file, _) =
                self.sample(&schema, self.codecs[0], self.generator(seed, shape, 0.02 * seed as f64), sizes);
            let reader = self.open(file, &schema, self.codecs[0]).unwrap();
            skipped += Self::check_filters(reader, seed * filters..(seed + 1) * filters);
        }
        assert!(skipped > 0, "no filter skipped any row");
    }

    /// Checks one random filter for each seed on any file, and gives the number of rows that were skipped.
    pub fn check_filters(reader: Arc<dyn FileReader>, seeds: std::ops::Range<u64>) -> usize {
        let schema = reader.schema().clone();
        let everything = read_batches(reader.clone(), &ReadRequest::new(all_columns(&schema))).unwrap();
        let count = |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let check = |(seed, sample): (u64, &RecordBatch)| {
            let text = random_filter(seed, &schema, sample);
            let predicate = Arc::new(Predicate::parse(&text, &schema).unwrap());
            let mut columns = [predicate.top_columns(), all_columns(&schema).into_iter().take(1).collect()].concat();
            columns.sort_unstable();
            columns.dedup();
            let matches = |batches: &[RecordBatch]| {
                let filter = |batch: &RecordBatch| {
                    let top = |index| batch.column(columns.partition_point(|&it| it < index));
                    let keep = BooleanArray::new(predicate.matching_rows(batch.num_rows(), &top), None);
                    filter_record_batch(batch, &keep).unwrap()
                };
                json_rows(&schema.project(&columns), &batches.iter().map(filter).collect::<Vec<_>>())
            };
            let mut request = ReadRequest::new(columns.iter().copied());
            request.predicate = Some(predicate.clone());
            request.batch_rows = (seed % 2 == 1).then_some(333);
            let survivors = read_batches(reader.clone(), &request).unwrap();
            let projected: Vec<_> = everything.iter().map(|batch| batch.project(&columns).unwrap()).collect();
            assert_same_rows(&matches(&survivors), &matches(&projected), &text);
            count(&everything) - count(&survivors)
        };
        seeds.zip(everything.iter().cycle()).map(check).sum()
    }

    /// Files merged by copying, and by rewriting where the format does that, hold their inputs' rows in order.
    pub fn check_merging(&self) {
        let schema = every_type(self.holds);
        for &codec in &self.codecs {
            let samples =
                [1, 2, 3].map(|seed| self.sample(&schema, codec, self.generator(seed, Shape::Wild, 0.1), &[40, 9]));
            let expected: Vec<String> = samples.iter().flat_map(|(_, chunks)| json_rows(&schema, chunks)).collect();
            let readers = samples.map(|(file, _)| self.open(file, &schema, codec).unwrap());
            let files = readers.clone().map(|reader| reader.mergeable().unwrap());
            let check = |merged: Buffer, how: &str| {
                let found =
                    read_rows(self.open(merged.take(), &schema, codec).unwrap(), &schema, &all_columns(&schema), 999);
                assert_same_rows(&found.unwrap(), &expected, &format!("{codec}, {how}"));
            };
            assert!(
                files.iter().all(|file| file.copy_key().is_some() && file.copy_key() == files[0].copy_key()),
                "{codec}"
            );
            let (merged, mut rows) = (Buffer::default(), 0);
            let mut writer = files[0].copier(Box::new(merged.clone())).unwrap();
            for raw in files.iter().flat_map(|file| file.clone().raw_chunks().unwrap()).map(Result::unwrap) {
                rows += raw.rows as usize;
                writer.append(raw.chunk).unwrap();
            }
            writer.finish().unwrap();
            assert_eq!(rows, expected.len(), "{codec}: the rows of the raw chunks");
            check(merged, "copied");
            if files[0].rewrite_key().is_some() {
                let merged = Buffer::default();
                let mut output = files[0].rewriter(Box::new(merged.clone())).unwrap();
                let read = |index: usize| {
                    let reader = files[index].reader_for_rewriting().unwrap_or(readers[index].clone());
                    read_batches(reader, &ReadRequest::new(all_columns(&schema))).unwrap()
                };
                output.writer.append(output.encoder.encode(&[0, 1, 2].map(read).concat()).unwrap()).unwrap();
                output.writer.finish().unwrap();
                check(merged, "rewritten");
            }
        }
    }
}
