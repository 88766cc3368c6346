//! Merging files: stripes are copied under their writer's identity, or rows are rewritten with their meaning kept.

use std::{collections::BTreeSet, sync::Arc};

use hformat_core::{
    Bytes, Chunk, Error, FileReader, FileWriter, HiveType, Output, Result, Sink, WriteOptions,
    merge::{Mergeable, RawChunk, RawChunks},
    time::{Calendar, Zone},
};
use prost::Message;

use crate::{
    bloom::hash_bytes,
    identity::{Identity, version},
    proto::{self, ColumnStatistics, StreamKind, StripeInformation},
    read::{OrcFile, Stripe},
    types::is_unbounded_decimal,
    write::{self, DEFAULT_FALSE_POSITIVES, DEFAULT_STRIDE, DEFAULT_STRIPE_SIZE, FileSink, Settings},
};

pub struct MergeableFile {
    file: Arc<OrcFile>,
    /// The zones that its stripes record; an empty name stands for none.
    zones: BTreeSet<String>,
    /// The ids of the columns that have bloom filters.
    filtered: BTreeSet<usize>,
    /// Whether every stripe has statistics that cover its rows, from which a merged file's can be added up.
    has_statistics: bool,
    has_null_rows: bool,
}

struct RawStripe {
    bytes: Bytes,
    information: StripeInformation,
    statistics: Vec<ColumnStatistics>,
}

struct Copier(FileSink);

impl FileWriter for Copier {
    fn append(&mut self, chunk: Chunk) -> Result<()> {
        let stripe: RawStripe = chunk.into_payload()?;
        self.0.write(&stripe.bytes)?;
        self.0.end_stripe(stripe.information, stripe.statistics);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

/// A key's short form of some messages.
fn digest(messages: &[impl Message]) -> String {
    format!(
        "{:016x}",
        hash_bytes(&messages.iter().flat_map(Message::encode_length_delimited_to_vec).collect::<Vec<_>>())
    )
}

impl MergeableFile {
    pub fn new(file: Arc<OrcFile>) -> Result<Self> {
        if file.tail.footer.types.is_empty() {
            return Err(Error::unsupported("it has no schema", "leave it as it is"));
        }
        let (mut zones, mut filtered, mut has_statistics, mut has_null_rows) =
            (BTreeSet::new(), BTreeSet::new(), true, false);
        for number in 0..file.stripe_count() {
            let (stripe, statistics) = (Stripe::read(&file, number)?, file.stripe_statistics(number)?.col_stats);
            zones.insert(stripe.footer.writer_timezone().to_owned());
            let is_filtered = |&id: &usize| {
                stripe.stream(id, StreamKind::BloomFilter).or(stripe.stream(id, StreamKind::BloomFilterUtf8)).is_some()
            };
            filtered.extend(
                (0..file.tree.nodes().len())
                    .filter(is_filtered)
                    .filter(|&id| !file.tree[id].ty.is_nested() && file.tree[id].ty != HiveType::Boolean),
            );
            let root: ColumnStatistics =
                proto::decode(statistics.first().cloned().unwrap_or_default(), "the statistics")?;
            has_statistics &= statistics.len() == file.tree.nodes().len()
                && (root.has_null() || root.number_of_values() == stripe.rows);
            has_null_rows |= root.has_null.unwrap_or(stripe.stream(0, StreamKind::Present).is_some());
        }
        Ok(Self { file, zones, filtered, has_statistics, has_null_rows })
    }

    fn key(&self, identity: &Identity, rest: &str) -> String {
        let (footer, codec) = (&self.file.tail.footer, self.file.tail.framing.compression.codec);
        format!(
            "codec={codec}; schema={} ({}); writer={}; version={}; calendar={}; metadata={}; {rest}",
            self.file.tree[0].ty,
            digest(&footer.types),
            identity.writer(),
            identity.version_name(),
            identity.calendar.unwrap_or(0),
            digest(&footer.metadata),
        )
    }

    /// Readers guess an unrecorded calendar from the writer, and old ones fail on a version they do not know.
    fn rewritten_identity(&self) -> Identity {
        let old = &self.file.trust.identity;
        let keeps_java = |&version: &u32| version < version::ORC_135 || old.recorded_calendar().is_none();
        Identity::ours(
            old.java_version().filter(keeps_java).map(|version| version.max(version::HIVE_8732)),
            old.calendar,
        )
    }

    fn has_wall_clocks(&self) -> bool {
        self.file.tree[0].ty.any(&|ty| matches!(ty, HiveType::Timestamp(_)))
    }

    /// The zone to record, which may be none, unless the stripes leave it open.
    fn zone(&self) -> Option<Option<Zone>> {
        match self.zones.first().filter(|_| self.has_wall_clocks()) {
            None => Some(Some(Zone::utc())),
            Some(_) if self.zones.len() > 1 => None,
            Some(name) if name.is_empty() => Some(None),
            // The two sets of rules differ before 1900, and only UTC is the same in both.
            Some(name) => name
                .parse()
                .ok()
                .filter(|zone: &Zone| {
                    zone.is_utc() || self.file.trust.identity.zone_rules() == self.rewritten_identity().zone_rules()
                })
                .map(Some),
        }
    }

    fn settings(&self, identity: Identity, stride: usize) -> Settings {
        let file = &self.file;
        Settings {
            tree: file.tree.clone(),
            types: file.tail.footer.types.clone(),
            identity,
            metadata: file.tail.footer.metadata.clone(),
            framing: file.tail.framing,
            stride,
            stripe_size: DEFAULT_STRIPE_SIZE,
            bloom_filters: (0..file.tree.nodes().len())
                .map(|id| self.filtered.contains(&id).then_some(DEFAULT_FALSE_POSITIVES))
                .collect(),
            calendar: Calendar::Proleptic,
            zone: self.zone().flatten(),
            options: WriteOptions::default(),
        }
    }
}

impl Mergeable for MergeableFile {
    fn copy_key(&self) -> Option<String> {
        let (identity, tail) = (&self.file.trust.identity, &self.file.tail);
        let (software, stride) =
            (identity.software_version.as_deref().unwrap_or_default(), tail.footer.row_index_stride());
        let rest = format!("software={software}; stride={stride}; block size={}", tail.framing.block_size);
        self.has_statistics.then(|| self.key(identity, &rest))
    }

    fn raw_chunks(self: Arc<Self>) -> Result<RawChunks> {
        Ok(Box::new((0..self.file.stripe_count()).map(move |number| {
            let (file, information) = (&self.file, self.file.tail.footer.stripes[number].clone());
            let statistics =
                file.stripe_statistics(number)?.col_stats.into_iter().map(|it| proto::decode(it, "the statistics"));
            let (statistics, bytes) =
                (statistics.collect::<Result<_>>()?, file.source.read(Stripe::read(file, number)?.extent)?);
            Ok(RawChunk {
                rows: information.number_of_rows(),
                chunk: Chunk::new(RawStripe { bytes, information, statistics }),
            })
        })))
    }

    fn copier(&self, sink: Sink) -> Result<Box<dyn FileWriter>> {
        let settings =
            self.settings(self.file.trust.identity.clone(), self.file.tail.footer.row_index_stride() as usize);
        Ok(Box::new(Copier(FileSink::start(sink, Arc::new(settings))?)))
    }

    fn rewrite_key(&self) -> Option<String> {
        let (file, zone) = (&self.file, self.zone()?);
        let exact =
            file.tree.top != [0] && !self.has_null_rows && !file.tail.footer.types.iter().any(is_unbounded_decimal);
        let rest = format!("zone={}; bloom filters={:?}", zone.as_ref().map_or("none", Zone::name), self.filtered);
        exact.then(|| self.key(&self.rewritten_identity(), &rest))
    }

    fn stripe_size(&self) -> u64 {
        self.file.tail.metadata.start / self.file.stripe_count().max(1) as u64
    }

    /// Day counts pass through unconverted, and so do the seconds of stripes that record no zone.
    fn reader_for_rewriting(&self) -> Option<Arc<dyn FileReader>> {
        let mut file = OrcFile::clone(&self.file);
        (file.trust.calendar, file.options.timezone) = (Calendar::Proleptic, Some(Zone::utc()));
        Some(Arc::new(file))
    }

    fn rewriter(&self, sink: Sink) -> Result<Output> {
        write::create(sink, self.settings(self.rewritten_identity(), DEFAULT_STRIDE))
    }
}
