//! Writes an RCFile.

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    AppendWriter, Chunk, ChunkEncoder, Codec, Compression, Error, Output, Profile, Result, Schema, Sink, WriteOptions,
    serde::{Layout, Serializer, each_batch},
};
use hformat_hadoop::{
    container::{self, Header, SyncMarker, write_length},
    stream, vint,
};
use hformat_lazy_binary::LazyBinary;

use crate::{COLUMNS_KEY, MAGIC, group::write_lengths};

const CODECS: [Codec; 8] = {
    use Codec::*;
    [Snappy, None, Deflate, Gzip, Lz4, Zstd, Lzo, Bzip2]
};

pub(crate) fn create(sink: Sink, schema: &Schema, options: &WriteOptions) -> Result<Output> {
    let serde = options.serde.clone().unwrap_or_else(|| Arc::new(LazyBinary::Columnar));
    if serde.layout() != Layout::Columnar {
        let cause = format!("RCFile stores cells, and the SerDe {} writes rows", serde.name());
        return Err(Error::usage(cause, "use columnar or lazybinarycolumnar"));
    }
    let compression = options.choose_compression("rcfile", stream::CODEC_PROPERTY, &CODECS)?;
    if compression.codec == Codec::Bzip2 {
        let cause = "Hive reads an RCFile in bzip2 as having no rows";
        if matches!(options.profile, Profile::Hive2 | Profile::Hive3) {
            return Err(Error::usage(cause, "choose another codec"));
        }
        options.report.note(cause);
    }
    let serializers = (0..schema.len()).map(|index| serde.serializer(&schema.project(&[index]), options));
    let serializers = serializers.collect::<Result<Vec<_>>>()?;
    let first = serializers.first().ok_or_else(|| Error::schema("an RCFile needs a column", "select at least one"))?;
    let mut header = Header::for_records(compression.codec, &*serde, &**first, options);
    header.metadata.set(COLUMNS_KEY, schema.len().to_string());
    let mut start = [MAGIC, &[u8::from(compression.codec != Codec::None)]].concat();
    header.write(&mut start);
    let group_size = options.stripe_size.map_or(usize::MAX, |size| size as usize);
    let encoder = Encoder { serializers, compression, sync: header.sync, group_size };
    Ok(Output { encoder: Arc::new(encoder), writer: AppendWriter::start(sink, &start, Vec::new())? })
}

struct Encoder {
    serializers: Vec<Box<dyn Serializer>>,
    compression: Compression,
    sync: SyncMarker,
    /// The plain size past which a chunk becomes several row groups.
    group_size: usize,
}

/// One column's cells, end to end.
struct Column {
    data: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Encoder {
    fn put_group(&self, out: &mut Vec<u8>, columns: &[Column], rows: Range<usize>) -> Result<()> {
        let (mut key, mut stored_key, mut stored, mut lengths) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        vint::write(&mut key, rows.len() as i64);
        for column in columns {
            let (plain, before) = (&column.data[column.bounds[rows.start]..column.bounds[rows.end]], stored.len());
            if plain.len() > container::MAX_PLAIN_SIZE {
                return Err(Error::limit(
                    "the size of a column in a row group",
                    plain.len(),
                    container::MAX_PLAIN_SIZE,
                ));
            }
            stream::compress(self.compression, plain, &mut stored)?;
            vint::write(&mut key, (stored.len() - before) as i64);
            vint::write(&mut key, plain.len() as i64);
            lengths.clear();
            write_lengths(&mut lengths, &column.bounds[rows.start..=rows.end]);
            vint::write_prefixed(&mut key, &lengths);
        }
        stream::compress(self.compression, &key, &mut stored_key)?;
        self.sync.write(out);
        [key.len() + stored.len(), key.len(), stored_key.len()].into_iter().try_for_each(|it| write_length(out, it))?;
        out.extend_from_slice(&stored_key);
        out.extend_from_slice(&stored);
        Ok(())
    }
}

impl ChunkEncoder for Encoder {
    fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let mut columns: Vec<_> =
            self.serializers.iter().map(|_| Column { data: Vec::new(), bounds: vec![0] }).collect();
        each_batch(batches, |batch| {
            columns.iter_mut().zip(&self.serializers).enumerate().try_for_each(|(index, (column, serializer))| {
                serializer.serialize(&batch.project(&[index])?, &mut column.data, &mut column.bounds)
            })
        })?;
        let (mut out, end) = (Vec::new(), |row: usize| columns.iter().map(|column| column.bounds[row + 1]).sum());
        for rows in container::blocks(columns[0].bounds.len() - 1, self.group_size, end) {
            self.put_group(&mut out, &columns, rows)?;
        }
        Ok(Chunk::new(out))
    }
}
