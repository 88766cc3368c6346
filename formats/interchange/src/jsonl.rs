//! JSON Lines: one object a line.

use std::{ops::Range, sync::Arc};

use hformat_core::{
    Error, Field, FileReader, HiveType, InputFormat, MAX_NESTING, Output, OutputFormat, ReadOptions, ReadRequest,
    Result, Schema, Sink, Source, Split, Splits, WriteOptions,
    salvage::IntactStart,
    serde::{Deserializer, Records},
};
use hformat_hadoop::{lines::Blocks, salvage::intact_lines};
use hformat_json::{Dialect, JsonReader, print_rows};
use indexmap::IndexMap;
use jiter::{Jiter, Peek};

use crate::{infer::Guess, text};

/// Objects with more different keys than this are data, not records, and are kept as their JSON text.
const MAX_FIELDS: usize = 20_000;

/// The JSON Lines format.
#[derive(Clone, Copy, Debug)]
pub struct JsonLines;

impl InputFormat for JsonLines {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn recognises(&self, _head: &[u8]) -> bool {
        false
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["jsonl", "ndjson", "json"]
    }

    fn open(&self, source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        let source = text::as_utf8(source, options)?;
        let schema = options.schema.clone().map_or_else(|| infer(&source), Ok)?;
        Ok(Arc::new(Reader { source, schema, options: options.clone() }))
    }

    fn intact_start(&self, source: Arc<dyn Source>, _options: &ReadOptions) -> Result<Option<IntactStart>> {
        intact_lines(source)
    }
}

impl OutputFormat for JsonLines {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn extensions(&self) -> &'static [&'static str] {
        InputFormat::extensions(self)
    }

    fn name_suffix(&self, options: &WriteOptions) -> String {
        text::name_suffix("jsonl", options)
    }

    fn create(&self, sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
        let schema = schema.clone();
        text::create(sink, b"", options, move |batch, out| print_rows(&schema, batch, b"\n", out, &mut Vec::new()))
    }
}

/// The lines that are not blank.
fn lines(text: &[u8]) -> impl Iterator<Item = Range<u32>> {
    let mut start = 0;
    let lines = memchr::memchr2_iter(b'\n', b'\r', text)
        .chain([text.len()])
        .map(move |end| std::mem::replace(&mut start, end + 1)..end);
    lines.filter(|line| !text[line.clone()].trim_ascii().is_empty()).map(|line| line.start as u32..line.end as u32)
}

struct Reader {
    source: Arc<dyn Source>,
    schema: Schema,
    options: ReadOptions,
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let reader = Arc::new(JsonReader::new(Dialect::Canonical, &self.schema, &request.columns, &self.options)?);
        let columns = request.columns.len().max(1);
        // Short lines of a wide schema decode to far more than their text.
        let most_rows = (request.split_size / columns).max(1024);
        Ok(Box::new(Blocks::open(self.source.clone(), request.split_size)?.map(move |block| {
            let (block, reader) = (block?, reader.clone());
            Ok(Split::new(block.stored_bytes, move || {
                let spans: Vec<_> = lines(&block.data).collect();
                Ok((0..spans.len()).step_by(most_rows).map(move |start| {
                    reader.deserialize(Records {
                        data: &block.data,
                        spans: &spans[start..spans.len().min(start + most_rows)],
                    })
                }))
            }))
        })))
    }
}

/// What the values in one place have been so far. A place that has had two of the three kinds is a string of JSON.
#[derive(Default)]
struct Shape {
    scalar: Guess,
    element: Option<Box<Shape>>,
    fields: Option<IndexMap<Vec<u8>, Shape>>,
}

impl Shape {
    /// `None` if the JSON is malformed, which reading then reports with its row.
    fn add(&mut self, json: &mut Jiter<'_>, depth: usize) -> Option<()> {
        match json.peek().ok()? {
            Peek::Null => json.known_null().ok()?,
            _ if self.scalar.is_text() || depth >= MAX_NESTING => {
                json.next_skip().ok().map(|()| self.scalar.add_text())?
            }
            Peek::String => self.scalar.add_string(json.known_bytes().ok()?),
            Peek::Array => {
                let (element, mut next) = (self.element.get_or_insert_default(), json.known_array().ok()?);
                while next.is_some() {
                    element.add(json, depth + 1)?;
                    next = json.array_step().ok()?;
                }
            }
            Peek::Object => {
                let (fields, mut likely) = (self.fields.get_or_insert_default(), None);
                while let Some(key) = if likely.is_none() {
                    json.next_object().map(|key| key.map(str::as_bytes))
                } else {
                    json.next_key().map(|key| key.map(str::as_bytes))
                }
                .ok()?
                {
                    let at = Some(likely.unwrap_or(0))
                        .filter(|&at| fields.get_index(at).is_some_and(|(known, _)| known == key));
                    let at = at
                        .or_else(|| fields.get_index_of(key))
                        .unwrap_or_else(|| fields.insert_full(key.to_vec(), Self::default()).0);
                    fields[at].add(json, depth + 1)?;
                    likely = Some(at + 1);
                }
                self.give_up_if_wide();
            }
            other => {
                let start = json.current_index();
                json.known_skip(other).ok()?;
                self.scalar.add_any(json.slice_to_current(start), true);
            }
        }
        Some(())
    }

    fn give_up_if_wide(&mut self) {
        if self.fields.take_if(|fields| fields.len() > MAX_FIELDS).is_some() {
            self.scalar.add_text();
        }
    }

    fn merge(&mut self, other: Self) {
        self.scalar.merge(&other.scalar);
        if let Some(element) = other.element {
            self.element.get_or_insert_default().merge(*element);
        }
        if let Some(fields) = other.fields {
            let ours = self.fields.get_or_insert_default();
            fields.into_iter().for_each(|(key, shape)| ours.entry(key).or_default().merge(shape));
        }
        self.give_up_if_wide();
    }

    fn members(&self) -> Vec<Field> {
        self.fields
            .iter()
            .flatten()
            .map(|(key, shape)| Field::new(String::from_utf8_lossy(key), shape.hive_type()))
            .collect()
    }

    fn hive_type(&self) -> HiveType {
        match (self.scalar.is_empty(), &self.element, &self.fields) {
            (_, None, None) => self.scalar.hive_type(),
            (true, Some(element), None) => HiveType::Array(element.hive_type().into()),
            (true, None, Some(fields)) if !fields.is_empty() => HiveType::Struct(self.members()),
            _ => HiveType::String,
        }
    }
}

/// Reads the whole file, so that its last row can still widen a column.
fn infer(source: &Arc<dyn Source>) -> Result<Schema> {
    let shape_of = |text: &[u8]| {
        let mut shape = Shape::default();
        let objects = lines(text)
            .map(|line| text[line.start as usize..line.end as usize].trim_ascii())
            .filter(|line| line.starts_with(b"{"));
        objects.for_each(|line| _ = shape.add(&mut Jiter::new(line).with_allow_inf_nan(), 0));
        shape
    };
    let mut all = Shape::default();
    text::survey(Blocks::open(source.clone(), text::SURVEY_BLOCK)?, shape_of, |shape| all.merge(shape))?;
    if all.scalar.is_text() {
        let error = Error::limit("the number of different keys in the rows", format!("over {MAX_FIELDS}"), MAX_FIELDS);
        return Err(error.with_remedy("name the columns that you want with --schema"));
    }
    Ok(all.members().into())
}
