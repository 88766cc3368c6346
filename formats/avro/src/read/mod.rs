//! Reads container files: a split is a run of blocks.

mod decode;
mod merge;
mod resolve;

use std::{collections::VecDeque, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    Codec, Error, Field, FileReader, HiveType, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits,
    TimeUnit,
    column::{self, ColumnBuilder},
    describe::{Description, StripeDescription},
    merge::Mergeable,
    plain::{Clock, spark_calendar},
    predicate::Predicate,
    salvage::{Unit, Units},
    time::{Calendar, ZoneRules},
};

use self::{
    decode::{Decoder, Member},
    resolve::Resolver,
};
use crate::{
    container::{Block, Header, LEGACY_ZONE_RULES_KEY, PROLEPTIC_KEY, SCHEMA_KEY, ZONE_KEY},
    schema::{Instants, Type},
};

/// How many items that take no bytes, such as nulls, one block may hold.
const MAX_EMPTY_ITEMS: u64 = 1 << 24;
/// Rows may take no bytes either.
const MAX_BATCH_ROWS: usize = 1 << 18;

pub struct Reader {
    source: Arc<dyn Source>,
    options: ReadOptions,
    header: Header,
    writer: Type,
    /// The table's Avro schema, or else the writer's.
    reader: Type,
    schema: Schema,
}

/// Gives each timestamp the kind that the table has in the same place, where it could be either.
fn follow(ty: &mut HiveType, instant: &HiveType, table: &HiveType) {
    match (ty, instant, table) {
        (ty, HiveType::TimestampLocalTz(_), HiveType::TimestampLocalTz(_)) => *ty = instant.clone(),
        (HiveType::Array(ty), HiveType::Array(instant), HiveType::Array(table))
        | (HiveType::Map(_, ty), HiveType::Map(_, instant), HiveType::Map(_, table)) => follow(ty, instant, table),
        (HiveType::Struct(fields), HiveType::Struct(instants), HiveType::Struct(table)) => {
            follow_fields(fields, instants, table)
        }
        (HiveType::Union(types), HiveType::Union(instants), HiveType::Union(table)) => {
            types.iter_mut().zip(instants).zip(table).for_each(|((ty, instant), table)| follow(ty, instant, table));
        }
        _ => (),
    }
}

fn follow_fields(fields: &mut [Field], instants: &[Field], table: &[Field]) {
    for (field, instant) in fields.iter_mut().zip(instants).filter(|(field, instant)| field != instant) {
        if let Some(at) = Field::position(table, &field.name) {
            follow(&mut field.ty, &instant.ty, &table[at].ty);
        }
    }
}

/// Whether a schema is one that Hive 2 could have made from a table's columns.
fn looks_like_hive(root: &Type) -> bool {
    let is_nullable = |ty: &Type| matches!(ty, Type::Union(branches) if matches!(branches.first(), Some(Type::Null)));
    let is_newer = |ty: &HiveType| {
        matches!(
            ty,
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(Some(TimeUnit::Microsecond | TimeUnit::Nanosecond))
        )
    };
    root.as_row().fields.iter().all(|field| is_nullable(&field.ty) && field.default.is_some())
        && root
            .columns(Instants::AsInstants)
            .is_ok_and(|columns| !columns.iter().any(|column| column.ty.any(&is_newer)))
}

impl Reader {
    pub fn open(source: Arc<dyn Source>, options: &ReadOptions) -> Result<Self> {
        let header = Header::read(&*source)?;
        let writer = Type::parse(header.get(SCHEMA_KEY).ok_or_else(|| Error::corrupt("the header has no schema"))?)?;
        let reader =
            crate::declared_schema(&options.properties)?.map_or(Ok(writer.clone()), |text| Type::parse(&text))?;
        let (mut columns, instants) = (reader.columns(Instants::AsWallClocks)?, reader.columns(Instants::AsInstants)?);
        match &options.schema {
            Some(table) => follow_fields(&mut columns, &instants, table),
            None if header.get(ZONE_KEY).is_some() || (options.timezone.is_some() && looks_like_hive(&writer)) => (),
            None => columns = instants,
        }
        Ok(Self { source, options: options.clone(), header, writer, reader, schema: columns.into() })
    }

    fn scan(self: Arc<Self>, request: &ReadRequest) -> Result<Arc<Scan>> {
        let schema = self.schema.project(&request.columns);
        let resolver = Resolver { calendar: self.calendar(), zoned: &|| self.zoned_clock() };
        let members = resolver.members(&self.writer.as_row(), &self.reader.as_row(), &request.columns, &schema, "")?;
        Ok(Arc::new(Scan { file: self, schema, members, batch_size: request.split_size }))
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.header.get(key).map(|flag| flag.eq_ignore_ascii_case("true"))
    }

    fn calendar(&self) -> Calendar {
        let of = |proleptic| if proleptic { Calendar::Proleptic } else { Calendar::Hybrid };
        let spark = spark_calendar(|key| self.header.get(key), "org.apache.spark.legacyDateTime", (3, 0));
        // Hive 3.1 records its zone, and is proleptic without saying so.
        let is_hive_2 =
            || self.header.get(ZONE_KEY).is_none() && (self.options.schema.is_some() || looks_like_hive(&self.writer));
        self.flag(PROLEPTIC_KEY).map(of).or(spark).or(self.options.calendar).unwrap_or_else(|| of(!is_hive_2()))
    }

    fn zoned_clock(&self) -> Result<Clock> {
        let zone = match self.header.get(ZONE_KEY).or(self.header.get("org.apache.spark.timeZone")) {
            Some(name) => name.parse()?,
            None => self.options.unrecorded_zone("Avro's instants, read as Hive's timestamps,")?,
        };
        let legacy = self
            .flag(LEGACY_ZONE_RULES_KEY)
            .unwrap_or(self.calendar() == Calendar::Hybrid && self.header.get(ZONE_KEY).is_none());
        Ok(Clock::new(self.calendar()).in_zone(zone, if legacy { ZoneRules::JavaLegacy } else { ZoneRules::Iana }))
    }
}

impl FileReader for Reader {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        // Columns are about half as large again as Avro's rows, and codecs about halve those.
        let stored_size = request.split_size / if self.header.codec == Codec::None { 2 } else { 3 };
        let mut blocks = self.header.blocks(self.source.clone()).peekable();
        let scan = self.scan(request)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut run, mut stored_bytes) = (VecDeque::new(), 0);
            let mut next = Some(blocks.next()?);
            while let Some(block) = next {
                let (place, block) = match block {
                    Ok(block) => block,
                    Err(error) => return Some(Err(error)),
                };
                stored_bytes += place.end - place.start;
                run.push_back((place.start, block));
                next = blocks.next_if(|next| next.is_ok() && stored_bytes < stored_size as u64);
            }
            Some(Ok(scan.clone().split(run, stored_bytes)))
        })))
    }

    fn units(self: Arc<Self>, request: &ReadRequest) -> Result<Option<Units>> {
        let (blocks, scan) = (self.header.blocks(self.source.clone()), self.scan(request)?);
        Ok(Some(Box::new(blocks.salvaged().map(move |found| {
            let ((place, block), scan) = (found?, scan.clone());
            let rows = block.as_ref().ok().map(|block| block.rows);
            Ok(Unit::new(place.clone(), rows, move || {
                Ok([scan.split([(place.start, block?)].into(), place.end - place.start)])
            }))
        }))))
    }

    fn describe(&self, _predicate: Option<&Predicate>) -> Result<Description> {
        let stripe =
            |(bytes, block): (_, Block)| StripeDescription { bytes, rows: Some(block.rows), ..Default::default() };
        let calendar = format!("{:?}", self.calendar()).to_lowercase();
        Ok(Description {
            facts: vec![("codec", self.header.codec.to_string()), ("calendar", calendar)],
            metadata: self.header.metadata.clone(),
            stripes: self.header.blocks(self.source.clone()).map(|block| block.map(stripe)).collect::<Result<_>>()?,
            ..Default::default()
        })
    }

    fn mergeable(self: Arc<Self>) -> Result<Arc<dyn Mergeable>> {
        Ok(self)
    }
}

struct Scan {
    file: Arc<Reader>,
    schema: Schema,
    members: Vec<Member>,
    batch_size: usize,
}

impl Scan {
    fn split(self: Arc<Self>, blocks: VecDeque<(u64, Block)>, stored_bytes: u64) -> Split {
        let rows = Rows { scan: self, blocks, plain: Vec::new(), taken: 0, offset: 0, left: 0, items_left: 0 };
        Split { stored_bytes, batches: Box::new(rows) }
    }
}

/// The batches of a run of blocks.
struct Rows {
    scan: Arc<Scan>,
    blocks: VecDeque<(u64, Block)>,
    /// The current block: its bytes, how many are taken, its place in the file, and what it has left.
    plain: Vec<u8>,
    taken: usize,
    offset: u64,
    left: u64,
    items_left: u64,
}

impl Rows {
    fn batch(&mut self) -> Result<RecordBatch> {
        let Scan { file, schema, members, batch_size } = &*self.scan;
        let claimed = self.left + self.blocks.iter().map(|(_, block)| block.rows).sum::<u64>();
        let capacity = (claimed as usize).min(batch_size / schema.len().max(1)).min(MAX_BATCH_ROWS);
        let mut columns: Vec<_> = schema.iter().map(|field| ColumnBuilder::new(&field.ty, capacity)).collect();
        let (mut rows, mut size) = (0, 0);
        while size <= *batch_size && rows < MAX_BATCH_ROWS {
            if self.left == 0 {
                let Some((offset, block)) = self.blocks.pop_front() else { break };
                (self.offset, self.left, self.taken) = (offset, block.rows, 0);
                block.decompress(file.header.codec, &mut self.plain)?;
                self.items_left = self.plain.len() as u64 + MAX_EMPTY_ITEMS;
                if block.rows > self.items_left {
                    return Err(Error::corrupt(format!(
                        "a block is too small for the {} rows that it claims",
                        block.rows
                    )));
                }
            }
            let (mut decoder, mut data) =
                (Decoder { options: &file.options, items_left: self.items_left }, &self.plain[self.taken..]);
            while self.left > 0 && size <= *batch_size && rows < MAX_BATCH_ROWS {
                let rest = decoder.record(members, data, &mut columns).map_err(|error| error.at_row(rows))?;
                (size, data, rows, self.left) = (size + data.len() - rest.len(), rest, rows + 1, self.left - 1);
            }
            (self.taken, self.items_left) = (self.plain.len() - data.len(), decoder.items_left);
            if self.left == 0 && !data.is_empty() {
                return Err(Error::corrupt("a block holds more than the rows that it claims"));
            }
        }
        let columns = columns.into_iter().zip(schema.iter()).map(|(column, field)| column.finish(&field.ty));
        column::batch(schema, columns.collect::<Result<_>>()?, rows)
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.left > 0 || !self.blocks.is_empty()).then(|| self.batch().map_err(|error| error.at_byte(self.offset)))
    }
}
