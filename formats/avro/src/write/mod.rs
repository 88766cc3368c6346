//! Writes container files, in the table's own Avro schema if it has one.

mod encode;
mod schema;

use std::sync::Arc;

use arrow_array::RecordBatch;
use hformat_core::{
    Chunk, ChunkEncoder, Compression, Output, Profile, Result, Schema, Sink, WriteOptions, column,
    plain::Clock,
    time::{Calendar, Zone, ZoneRules},
};

use self::encode::{Binder, Bound, write_record};
pub use self::schema::schema_json;
use crate::{
    container::{Block, CODEC_KEY, CODECS, LEGACY_ZONE_RULES_KEY, PROLEPTIC_KEY, SCHEMA_KEY, Writer, ZONE_KEY},
    schema::{Record, Type},
};

/// The plain size of a block. Larger ones compress no better with snappy, and little better with the rest.
const BLOCK_SIZE: u64 = 512 << 10;

struct Encoder {
    schema: Schema,
    record: Arc<Record>,
    options: WriteOptions,
    compression: Compression,
    plain: Clock,
    zoned: Clock,
}

pub fn create(sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
    let compression = options.choose_compression("Avro", "avro.output.codec", &CODECS.map(|(_, codec)| codec))?;
    let (json, hive2) = (crate::schema_json(schema, options)?, options.profile == Profile::Hive2);
    let zone = options.timezone.clone().unwrap_or_else(Zone::utc);
    let codec = CODECS.iter().find(|(_, codec)| *codec == compression.codec).map_or("null", |(name, _)| name);
    let flag = |on| if on { "true" } else { "false" };
    let metadata = [
        (CODEC_KEY, codec),
        (SCHEMA_KEY, &json),
        (ZONE_KEY, zone.name()),
        (LEGACY_ZONE_RULES_KEY, flag(hive2)),
        (PROLEPTIC_KEY, flag(!hive2)),
    ];
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value.as_bytes().to_vec())).to_vec();
    let plain = Clock::new(if hive2 { Calendar::Hybrid } else { Calendar::Proleptic });
    let zoned = plain.clone().in_zone(zone, if hive2 { ZoneRules::JavaLegacy } else { ZoneRules::Iana });
    let record = Type::parse(&json)?.as_row();
    let encoder = Encoder { schema: schema.clone(), record, options: options.clone(), compression, plain, zoned };
    // Binding no rows shows at once whether the table's Avro schema fits the columns.
    let empty = schema.iter().map(|field| column::nulls(&field.ty, 0)).collect::<Result<_>>()?;
    encoder.bind(&column::batch(schema, empty, 0)?)?;
    Ok(Output { encoder: Arc::new(encoder), writer: Writer::start(sink, &metadata) })
}

impl Encoder {
    fn bind(&self, batch: &RecordBatch) -> Result<Vec<Bound>> {
        let binder = Binder { options: &self.options, plain: &self.plain, zoned: &self.zoned };
        binder.members(&self.record, &self.schema, batch.columns(), None, "")
    }
}

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let block_size = self.options.stripe_size.unwrap_or(BLOCK_SIZE) as usize;
        let (mut blocks, mut plain, mut rows, mut before) = (Vec::new(), Vec::new(), 0, 0);
        for batch in batches {
            let members = self.bind(batch).map_err(|error| error.map_row(|row| row + before))?;
            for row in 0..batch.num_rows() {
                write_record(&members, row, &mut plain);
                rows += 1;
                if plain.len() >= block_size {
                    blocks.push(Block::compress(std::mem::take(&mut rows), &plain, self.compression)?);
                    plain.clear();
                }
            }
            before += batch.num_rows() as u64;
        }
        if rows > 0 {
            blocks.push(Block::compress(rows, &plain, self.compression)?);
        }
        Ok(Chunk::new(blocks))
    }
}
