//! Reads an RCFile.

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    Chunk, Codec, ColumnMatching, Error, Field, FileReader, FileWriter, HiveType, ReadOptions, ReadRequest, Result,
    Schema, Sink, Source, Split, Splits, column,
    describe::{ColumnDescription, Description, StripeDescription},
    merge::{Mergeable, RawChunk, RawChunks},
    predicate::Predicate,
    salvage::{Unit, Units},
    serde::{Deserializer, Layout, Records, SerDe},
};
use hformat_hadoop::{
    Cursor, Input,
    container::{Copier, Header, SERDE_KEY},
};
use hformat_lazy_binary::recorded_options;
use hformat_lazy_simple::unnamed_columns;

use crate::{
    COLUMNS_KEY, MAGIC, OLD_MAGIC,
    cells::Kind,
    group::{Cells, Group, StoredGroup},
};

/// `false` makes the reader believe the SerDe that it is given, whatever the cells look like.
const CHECK_PROPERTY: &str = "hformat.rcfile.check.serde";
/// The most values in a batch. NULLs take no room in a file, so its sizes alone set no bound.
const MOST_VALUES: usize = 4 << 20;

pub(crate) struct Reader {
    header: Header,
    has_old_magic: bool,
    /// The place after the header.
    start: Cursor,
    width: usize,
    schema: Schema,
    /// What the cells are, if the metadata says or there is no schema to contradict it.
    kind: Option<Kind>,
    options: ReadOptions,
}

fn read_header(input: &mut Cursor) -> Result<(Header, bool)> {
    let head = input.peek(OLD_MAGIC.len())?;
    let Some(magic) = [MAGIC, OLD_MAGIC].into_iter().find(|magic| head.starts_with(magic)) else {
        return Err(Error::corrupt("this is not an RCFile").with_remedy("check --from and the table's format"));
    };
    input.advance(magic.len());
    let [compressed] = input.array()?;
    input.skip(usize::from(magic == OLD_MAGIC))?;
    Ok((Header::read(input, compressed != 0)?, magic == OLD_MAGIC))
}

impl Reader {
    pub(crate) fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        let mut start = Cursor::new(source);
        let (header, has_old_magic) = read_header(&mut start).map_err(|error| error.at_byte(start.position()))?;
        let width = header.metadata.get(COLUMNS_KEY).and_then(|count| count.parse().ok()).filter(|&count| count > 0);
        let width = width.ok_or_else(|| Error::corrupt("the header does not give the number of columns"))?;
        let kind = header.metadata.get(SERDE_KEY).and_then(Kind::of_class);
        let (options, schema) =
            (recorded_options(&header.metadata, options)?, options.schema.clone().unwrap_or_default());
        let mut reader = Self { header, has_old_magic, start, width, schema, kind, options };
        if reader.options.schema.is_none() {
            let known = kind.or(reader.named_serde().and_then(|serde| Kind::of_class(serde.class_names().first()?)));
            let guess = |group: Group| Kind::of_untyped(&group, reader.header.codec);
            let kind = known.map_or_else(|| reader.judged(guess).map(|it| it.unwrap_or(Kind::Text)), Ok)?;
            reader.schema =
                unnamed_columns(width, if kind == Kind::Text { &HiveType::String } else { &HiveType::Binary })?;
            reader.kind = Some(kind);
        }
        Ok(reader)
    }

    /// A table of rows may still have partitions in RCFile, so a row SerDe says nothing here.
    fn named_serde(&self) -> Option<&dyn SerDe> {
        self.options.serde.as_deref().filter(|serde| serde.layout() == Layout::Columnar)
    }

    fn groups(&self) -> impl Iterator<Item = Result<StoredGroup>> + Send + use<> {
        let (mut input, header) = (self.start.clone(), self.header.clone());
        std::iter::from_fn(move || StoredGroup::read(&mut input, &header).transpose())
    }

    /// Every row group, and every stretch between them in which none can be made out.
    fn frames(&self) -> impl Iterator<Item = Result<(Range<u64>, Result<Option<StoredGroup>>)>> + Send + use<> {
        let header = self.header.clone();
        header.sync.frames(self.start.clone(), move |input| StoredGroup::read(input, &header))
    }

    /// What `judge` makes of the first row group that is not damaged. Reading reports those that are.
    fn judged<T>(&self, judge: impl Fn(Group) -> Result<T>) -> Result<Option<T>> {
        let mut verdicts = self.frames().filter_map(|frame| {
            let stored = frame.and_then(|(_, stored)| stored).transpose()?;
            Some(stored.and_then(|stored| judge(stored.open(self.header.codec, self.width)?)))
        });
        verdicts.find(|verdict| !verdict.as_ref().is_err_and(Error::is_damage)).transpose()
    }

    fn plan(self: Arc<Self>, request: &ReadRequest) -> Result<Arc<Plan>> {
        let (serde, declared) = (self.serde(&request.columns)?, self.schema.len());
        if self.width > declared {
            self.options.bad_values("").admit(0, "began a file with extra columns, which were dropped", || {
                (format!("the file has {} columns, and the table {declared}", self.width), "check the schema".into())
            })?;
        }
        let deserializer =
            |&index: &usize| Ok((index, serde.deserializer(&self.schema.project(&[index]), &[0], &self.options)?));
        let columns =
            request.columns.iter().filter(|&&index| index < self.width).map(deserializer).collect::<Result<_>>()?;
        let schema = self.schema.project(&request.columns);
        Ok(Arc::new(Plan { reader: self, columns, schema, split_size: request.split_size }))
    }

    /// The SerDe that was named, unless the cells contradict it; else the one that they point to.
    fn serde(&self, columns: &[usize]) -> Result<&dyn SerDe> {
        let named = self.named_serde();
        let claimed = named.and_then(|serde| Kind::of_class(serde.class_names().first()?));
        if let Some(serde) = named
            && (claimed.is_none() || self.options.properties.parsed(CHECK_PROPERTY)? == Some(false))
        {
            return Ok(serde);
        }
        let vote = |group: Group| {
            let voted = Kind::of_typed(&group, self.header.codec, &self.schema, columns, &self.options);
            voted.map_err(|error| error.at_byte(self.start.position()))
        };
        let found = if self.kind.is_some() { self.kind } else { self.judged(vote)?.flatten() };
        match (claimed, found) {
            (Some(claimed), Some(found)) if claimed != found => {
                let [wrong, right] =
                    [claimed, found].map(|it| it.serde().class_names()[0].rsplit('.').next().unwrap_or_default());
                let name = found.serde().name();
                let remedy = format!("pass --serde {name}, or if you are sure, --property {CHECK_PROPERTY}=false");
                Err(Error::schema(format!("the cells were written by {right}, not by {wrong}"), remedy))
            }
            _ => Ok(claimed.or(found).unwrap_or(Kind::Binary).serde()),
        }
    }
}

/// What every split of one request needs.
struct Plan {
    reader: Arc<Reader>,
    /// The columns to read, and their deserializers. Those that the file lacks are not among them.
    columns: Vec<(usize, Box<dyn Deserializer>)>,
    schema: Schema,
    split_size: usize,
}

impl Plan {
    fn split(self: Arc<Self>, group: StoredGroup) -> Split {
        Split::new(group.data.len() as u64, move || self.batches(&group))
    }

    fn batch(&self, cells: &mut [Cells], rows: usize, is_last: bool) -> Result<RecordBatch> {
        let (mut spans, mut arrays) = (Vec::new(), Vec::with_capacity(self.schema.len()));
        for (cells, (_, deserializer)) in cells.iter_mut().zip(&self.columns) {
            cells.next(rows, &mut spans)?;
            if is_last {
                cells.finish()?;
            }
            arrays.push(deserializer.deserialize(Records { data: &cells.data, spans: &spans })?.column(0).clone());
        }
        for field in &self.schema[self.columns.len()..] {
            self.reader.options.report.count(&field.name, "were missing and became NULL", rows as u64);
            arrays.push(column::nulls(&field.ty, rows)?);
        }
        column::batch(&self.schema, arrays, rows)
    }

    fn batches(self: Arc<Self>, stored: &StoredGroup) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let (codec, offset) = (self.reader.header.codec, stored.offset);
        let Group { rows, columns } = stored.open(codec, self.reader.width)?;
        let cells = self.columns.iter().map(|(index, _)| columns[*index].inflate(codec));
        let mut cells = cells.collect::<Result<Vec<_>>>().map_err(|error| error.at_byte(offset))?;
        let size: usize = cells.iter().map(|cells| cells.data.len()).sum();
        let parts = (size / self.split_size.max(1)).max((rows * self.schema.len()).div_ceil(MOST_VALUES)).max(1);
        let step = rows.div_ceil(parts).max(1);
        Ok((0..rows).step_by(step).map(move |first| {
            self.batch(&mut cells, step.min(rows - first), first + step >= rows).map_err(|error| error.at_byte(offset))
        }))
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn column_matching(&self) -> ColumnMatching {
        ColumnMatching::ByPosition
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let (groups, plan) = (self.groups(), self.plan(request)?);
        Ok(Box::new(groups.map(move |group| Ok(plan.clone().split(group?)))))
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        let (frames, plan) = (self.frames(), self.clone().plan(request)?);
        Ok(Some(Box::new(frames.map(move |frame| {
            let ((bytes, stored), plan) = (frame?, plan.clone());
            let rows = |stored: &Option<StoredGroup>| match stored {
                Some(stored) => Some(stored.open(self.header.codec, self.width).ok()?.rows as u64),
                None => Some(0),
            };
            Ok(Unit::new(bytes, stored.as_ref().ok().and_then(rows), move || Ok(stored?.map(|it| plan.split(it)))))
        }))))
    }

    fn describe(&self, _predicate: Option<&Predicate>) -> Result<Description> {
        let mut description =
            self.header.describe(vec![("header", if self.has_old_magic { "SEQ" } else { "RCF" }.into())]);
        description.facts.push(("serde", self.serde(&Vec::from_iter(0..self.schema.len()))?.name().to_owned()));
        let column = |field: &Field| ColumnDescription {
            name: field.name.clone(),
            ty: field.ty.clone(),
            encodings: Vec::new(),
            stored_bytes: 0,
            has_bloom_filter: false,
            distrust: Vec::new(),
        };
        description.columns = self.schema.iter().take(self.width).map(column).collect();
        for stored in self.groups() {
            let stored = stored?;
            let group = stored.open(self.header.codec, self.width)?;
            let sizes = description.columns.iter_mut().zip(&group.columns);
            sizes.for_each(|(total, column)| total.stored_bytes += column.stored.len() as u64);
            description.stripes.push(StripeDescription {
                bytes: stored.offset..stored.offset + stored.data.len() as u64,
                rows: Some(group.rows as u64),
                columns: vec![Default::default(); description.columns.len()],
                skipping: None,
            });
        }
        Ok(description)
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(self)
    }
}

impl Mergeable for Reader {
    fn copy_key(&self) -> Option<String> {
        Some(self.header.copy_key())
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        Ok(Box::new(self.groups().map(move |group| {
            let group = group?;
            let rows = group.open(self.header.codec, self.width)?.rows as u64;
            Ok(RawChunk { rows, chunk: Chunk::new(vec![group.data]) })
        })))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        let compressed = u8::from(self.header.codec != Codec::None);
        let front =
            if self.has_old_magic { [OLD_MAGIC, &[compressed, 0]].concat() } else { [MAGIC, &[compressed]].concat() };
        Copier::start(sink, front, &self.header)
    }
}
