//! Reads a SequenceFile, as a Hive table or as keys and values.

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    BadValues, Batches, Chunk, Codec, ColumnMatching, Error, Field, FileReader, FileWriter, HiveType, ReadOptions,
    ReadRequest, Result, Schema, Sink, Source, Split, Splits, column,
    describe::{Description, StripeDescription},
    merge::{Mergeable, RawChunk, RawChunks},
    predicate::Predicate,
    salvage::{Unit, Units},
    serde::{Deserializer, Layout, SerDe, deserialize_all},
};
use hformat_hadoop::{
    Cursor,
    container::{Copier, SERDE_KEY, SyncMarker},
};
use hformat_lazy_binary::{LazyBinary, recorded_options};
use hformat_lazy_simple::Delimited;

use crate::{
    frame::{Framing, Run, Writables},
    writable::Writable,
};

const SAMPLE_SIZE: usize = 64 << 10;

pub(crate) struct Reader {
    framing: Framing,
    /// The place after the header.
    start: Cursor,
    classes: [Writable; 2],
    /// The SerDe of the values, unless the file is read as keys and values.
    serde: Option<Arc<dyn SerDe>>,
    schema: Schema,
    options: ReadOptions,
}

impl Reader {
    pub(crate) fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        let mut start = Cursor::new(source);
        let framing = Framing::read(&mut start).map_err(|error| error.at_byte(start.position()))?;
        let classes = [&framing.key_class, &framing.value_class].map(|class| Writable::of(class));
        let schema =
            ["key", "value"].into_iter().zip(&classes).map(|(name, it)| Field::new(name, it.hive_type())).collect();
        let options = recorded_options(&framing.header.metadata, options)?;
        let mut reader = Self { framing, start, classes, serde: None, schema, options };
        if matches!(reader.classes[1], Writable::Text | Writable::Bytes) {
            reader.choose_serde()?;
        }
        Ok(reader)
    }

    /// Every block or run of records up to a marker, and every stretch in which none can be made out.
    fn frames(&self, most: usize) -> impl Iterator<Item = Result<(Range<u64>, Result<Option<Run>>)>> + Send + use<> {
        let framing = self.framing.clone();
        let size = if framing.in_blocks { 1 } else { most };
        framing.header.sync.frames(self.start.clone(), move |input| framing.next_run(input, size, true))
    }

    /// The first keys and values, or if those are damaged the first that are not. Reading reports the damage.
    fn sample(&self) -> Result<[Writables; 2]> {
        let unpack = |run: Result<Run>| {
            let mut sample = self.framing.unpack(&mut run?, SAMPLE_SIZE, true)?;
            self.classes.iter().zip(&mut sample).try_for_each(|(class, it)| class.strip_lengths(it))?;
            Ok(sample)
        };
        let first = self.framing.next_run(&mut self.start.clone(), SAMPLE_SIZE, false).transpose();
        let others = self.frames(SAMPLE_SIZE).filter_map(|frame| frame.and_then(|(_, run)| run).transpose());
        let mut samples = first.into_iter().chain(others).map(unpack);
        samples.find(|it: &Result<_>| !it.as_ref().is_err_and(Error::is_damage)).unwrap_or(Ok(Default::default()))
    }

    /// Decides whether the values are a table's rows, and whose.
    fn choose_serde(&mut self) -> Result<()> {
        let (options, is_text) = (&self.options, self.classes[1] == Writable::Text);
        let named = options.serde.clone().filter(|serde| serde.layout() != Layout::Columnar);
        if is_text && named.as_ref().is_some_and(|serde| serde.layout() == Layout::Binary) {
            let cause = "the values are Text, which LazyBinarySerDe never writes";
            return Err(Error::usage(cause, "read them with LazySimpleSerDe (--serde lazysimple)"));
        }
        let text = || named.clone().unwrap_or_else(|| Arc::new(Delimited::LazySimple));
        let Some(schema) = options.schema.clone() else {
            // Hive's own files have empty keys.
            let [keys, values] = self.sample()?;
            let is_hives = is_text && self.classes[0] == Writable::Bytes && keys.spans.iter().all(|it| it.is_empty());
            let is_described = named.is_some() || options.properties.get("field.delim").is_some();
            if is_text && (is_hives || is_described) {
                (self.schema, self.serde) = (text().guess_schema(values.records(), options)?, Some(text()));
            }
            return Ok(());
        };
        if schema == self.schema && named.is_none() && self.sample()?[0].spans.iter().any(|key| !key.is_empty()) {
            return Ok(());
        }
        let serde = match &named {
            Some(serde) if is_text || serde.layout() == Layout::Binary => serde.clone(),
            _ if is_text || !self.holds_lazy_binary(&schema)? => text(),
            None => Arc::new(LazyBinary::Rows),
            Some(serde) => {
                let cause = format!("the values were written by LazyBinarySerDe, not by {}", serde.name());
                return Err(Error::usage(cause, "pass --serde lazybinary"));
            }
        };
        (self.schema, self.serde) = (schema, Some(serde));
        Ok(())
    }

    fn holds_lazy_binary(&self, schema: &Schema) -> Result<bool> {
        if let Some(class) = self.framing.header.metadata.get(SERDE_KEY) {
            return Ok(LazyBinary::Rows.class_names().contains(&class));
        }
        let strict = ReadOptions { bad_values: BadValues::Stop, ..Default::default() };
        Ok(LazyBinary::Rows.deserializer(schema, &[], &strict)?.deserialize(self.sample()?[1].records()).is_ok())
    }

    fn runs(self: Arc<Self>, size: usize, one_sync: bool) -> impl Iterator<Item = Result<Run>> + Send {
        let mut input = self.start.clone();
        std::iter::from_fn(move || self.framing.next_run(&mut input, size, one_sync).transpose())
    }

    fn pairs(&self, run: &mut Run, request: &ReadRequest) -> Result<RecordBatch> {
        let mut both = self.framing.unpack(run, request.split_size, request.columns.contains(&0))?;
        let rows = both[1].spans.len();
        let columns = request.columns.iter().map(|&index| self.classes[index].column(std::mem::take(&mut both[index])));
        column::batch(&self.schema.project(&request.columns), columns.collect::<Result<_>>()?, rows)
    }

    fn next_batches(
        &self,
        run: &mut Run,
        request: &ReadRequest,
        rows: Option<&Arc<dyn Deserializer>>,
    ) -> Result<Batches> {
        let Some(deserializer) = rows else { return Ok(Box::new(std::iter::once(self.pairs(run, request)))) };
        let is_first = run.offset <= self.start.position() + SyncMarker::SIZE as u64;
        let [_, mut values] = self.framing.unpack(run, request.split_size, false)?;
        self.classes[1].strip_lengths(&mut values)?;
        if is_first && request.split_size >= SAMPLE_SIZE {
            deserializer.check_first(values.records())?;
        }
        Ok(Box::new(deserialize_all(deserializer.clone(), values.data, values.spans, request.columns.len())))
    }

    /// What makes a split of a run.
    fn splitter(self: Arc<Self>, request: &ReadRequest) -> Result<impl Fn(Run) -> Split + Send + use<>> {
        let deserializer = self.serde.as_ref().map(|it| it.deserializer(&self.schema, &request.columns, &self.options));
        let deserializer: Option<Arc<dyn Deserializer>> = deserializer.transpose()?.map(Into::into);
        let has_keys = !matches!(self.classes[0], Writable::Bytes | Writable::Fixed(HiveType::Void));
        if deserializer.is_some() && has_keys {
            self.options
                .report
                .note("a SequenceFile's keys were ignored, as in Hive; read it with no schema to get them");
        }
        let request = request.clone();
        Ok(move |mut run: Run| {
            let (reader, request, deserializer) = (self.clone(), request.clone(), deserializer.clone());
            let stored_bytes = run.data.len() as u64;
            let parts = std::iter::from_fn(move || {
                let batches =
                    (!run.data.is_empty()).then(|| reader.next_batches(&mut run, &request, deserializer.as_ref()))?;
                Some(batches.unwrap_or_else(|error| {
                    run.data.clear();
                    Box::new(std::iter::once(Err(error)))
                }))
            });
            Split { stored_bytes, batches: Box::new(parts.flatten()) }
        })
    }

    fn mode(&self) -> &'static str {
        match (self.framing.in_blocks, self.framing.header.codec) {
            (true, _) => "block",
            (_, Codec::None) => "none",
            _ => "record",
        }
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn column_matching(&self) -> ColumnMatching {
        if self.serde.is_some() { ColumnMatching::ByPosition } else { ColumnMatching::ByName }
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let stored_size =
            if self.framing.header.codec == Codec::None { request.split_size } else { request.split_size / 3 };
        let split = self.clone().splitter(request)?;
        Ok(Box::new(self.runs(stored_size, false).map(move |run| run.map(&split))))
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        let (frames, split) = (self.frames(usize::MAX), self.splitter(request)?);
        Ok(Some(Box::new(frames.map(move |frame| {
            let (bytes, run) = frame?;
            let rows = run.as_ref().ok().map(|run| run.as_ref().map_or(0, |run| run.records));
            let split = run.map(|run| run.map(&split));
            Ok(Unit::new(bytes, rows, || split))
        }))))
    }

    fn describe(&self, _predicate: Option<&Predicate>) -> Result<Description> {
        let (framing, mut input) = (&self.framing, self.start.clone());
        let mut description = framing.header.describe(vec![
            ("key class", framing.key_class.clone()),
            ("value class", framing.value_class.clone()),
            ("compression type", self.mode().to_owned()),
        ]);
        description.facts.extend(self.serde.iter().map(|serde| ("serde", serde.name().to_owned())));
        // Records are not grouped, so all of them count as one block.
        while let Some(run) = framing.next_run(&mut input, if framing.in_blocks { 1 } else { 64 << 20 }, false)? {
            let end = run.offset + run.data.len() as u64;
            match description.stripes.last_mut().filter(|_| !framing.in_blocks) {
                Some(all) => (all.bytes.end, all.rows) = (end, all.rows.map(|rows| rows + run.records)),
                None => description.stripes.push(StripeDescription {
                    bytes: run.offset..end,
                    rows: Some(run.records),
                    ..Default::default()
                }),
            }
        }
        Ok(description)
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(self)
    }
}

impl Mergeable for Reader {
    fn copy_key(&self) -> Option<String> {
        let Framing { key_class, value_class, header, .. } = &self.framing;
        Some(format!("key={key_class}; value={value_class}; type={}; {}", self.mode(), header.copy_key()))
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        let raw = |run: Run| RawChunk { rows: run.records, chunk: Chunk::new(vec![run.data]) };
        Ok(Box::new(self.runs(ReadRequest::DEFAULT_SPLIT_SIZE, true).map(move |run| run.map(raw))))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        Copier::start(sink, self.framing.front(), &self.framing.header)
    }
}
