//! Writes what lies around the stripes, whether they were encoded here or copied.

use std::{
    io::{BufWriter, Write},
    sync::Arc,
};

use hformat_core::{Result, Sink};
use prost::Message;

use super::Settings;
use crate::{
    MAGIC,
    compression::CODECS,
    proto::{self, ColumnStatistics, Footer, Metadata, PostScript, StripeInformation, StripeStatistics},
    statistics::Total,
};

const BUFFER_SIZE: usize = 256 << 10;

pub struct FileSink {
    sink: BufWriter<Sink>,
    settings: Arc<Settings>,
    position: u64,
    stripe_start: u64,
    stripes: Vec<StripeInformation>,
    metadata: Metadata,
    totals: Vec<Total>,
}

impl FileSink {
    pub fn start(sink: Sink, settings: Arc<Settings>) -> Result<Self> {
        let mut file = Self {
            sink: BufWriter::with_capacity(BUFFER_SIZE, sink),
            totals: vec![Total::default(); settings.tree.nodes().len()],
            settings,
            position: 0,
            stripe_start: MAGIC.len() as u64,
            stripes: Vec::new(),
            metadata: Metadata::default(),
        };
        file.write(MAGIC)?;
        Ok(file)
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        Ok(self.sink.write_all(bytes)?)
    }

    /// Records that what was written since the last stripe is this one.
    pub fn end_stripe(&mut self, information: StripeInformation, statistics: Vec<ColumnStatistics>) {
        self.stripes.push(StripeInformation { offset: Some(self.stripe_start), ..information });
        self.stripe_start = self.position;
        self.metadata
            .stripe_stats
            .push(proto::encode(&StripeStatistics { col_stats: statistics.iter().map(proto::encode).collect() }));
        for ((total, part), node) in self.totals.iter_mut().zip(statistics).zip(self.settings.tree.nodes()) {
            total.add(part, &node.ty);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let Settings { identity, framing, .. } = &*self.settings;
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.position),
            number_of_rows: Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum()),
            stripes: self.stripes,
            types: self.settings.types.clone(),
            metadata: self.settings.metadata.clone(),
            statistics: self.totals.into_iter().map(|total| proto::encode(&total.finish())).collect(),
            row_index_stride: Some(self.settings.stride as u32),
            writer: identity.writer,
            encryption: None,
            calendar: identity.calendar,
            software_version: identity.software_version.clone(),
        };
        let (metadata, footer) = (framing.compress_message(&self.metadata)?, framing.compress_message(&footer)?);
        let postscript = PostScript {
            footer_length: Some(footer.len() as u64),
            compression: CODECS
                .iter()
                .position(|&codec| codec == framing.compression.codec)
                .map(|number| number as i32),
            compression_block_size: Some(framing.block_size as u64),
            version: identity.format_version.clone(),
            metadata_length: Some(metadata.len() as u64),
            writer_version: identity.writer_version,
            magic: Some(MAGIC.to_vec()),
        };
        let postscript = postscript.encode_to_vec();
        [&metadata[..], &footer, &postscript, &[postscript.len() as u8]]
            .iter()
            .try_for_each(|part| self.sink.write_all(part))?;
        Ok(self.sink.flush()?)
    }
}
