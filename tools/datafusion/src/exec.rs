//! The plan node that reads a table.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use datafusion::{
    arrow::datatypes::SchemaRef,
    common::{Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    config::ConfigOptions,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::{EquivalenceProperties, PhysicalExpr},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
        execution_plan::{Boundedness, EmissionType},
        metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, SplitMetrics},
        stream::{BatchSplitStream, RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter},
    },
};
use futures::TryStreamExt;
use hformat::{
    Pruning, Reading, Scan,
    core::{Batches, WriteOptions},
};

use crate::external;

/// Below this size, a scan stays in one partition, and so in order.
const SHARED_FROM: u64 = 1 << 20;

/// How the rows are divided among DataFusion's partitions.
#[derive(Clone, Debug)]
enum Division {
    /// One partition in the files' order, decoded on hformat's threads.
    Ordered,
    /// Partitions that take splits from one queue, and decode them on DataFusion's threads.
    Shares(usize),
    /// One partition with the rows of these buckets.
    Buckets(Vec<u32>),
}

/// Reads a [`crate::HiveTable`], with its filters, projection and limit applied.
#[derive(Clone)]
pub struct HiveScanExec {
    scan: Scan,
    reading: Arc<Reading>,
    options: WriteOptions,
    partitions: Option<(usize, usize)>,
    filters: Vec<String>,
    rows: Precision<usize>,
    pruning: Arc<OnceLock<hformat::Result<Pruning>>>,
    division: Division,
    /// The shares that no partition has taken yet.
    shares: Arc<Mutex<Vec<Option<Batches>>>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

pub(crate) fn unordered(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (equivalence, partitions) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(equivalence, partitions, EmissionType::Incremental, Boundedness::Bounded))
}

impl HiveScanExec {
    pub(crate) fn new(
        scan: Scan,
        reading: Reading,
        options: WriteOptions,
        schema: SchemaRef,
        partitions: Option<(usize, usize)>,
        filters: Vec<String>,
    ) -> Self {
        let is_whole = reading.predicate.is_none() && reading.filter.is_none() && reading.sample.is_none();
        let rows = scan.stored_rows().map(|rows| rows.min(reading.limit.unwrap_or(u64::MAX)) as usize);
        let rows = rows.map_or(Precision::Absent, if is_whole { Precision::Exact } else { Precision::Inexact });
        let (reading, division, properties) = (Arc::new(reading), Division::Ordered, unordered(schema, 1));
        let (pruning, shares, metrics) = Default::default();
        Self { scan, reading, options, partitions, filters, rows, pruning, division, shares, properties, metrics }
    }

    fn divided(&self, division: Division) -> Arc<dyn ExecutionPlan> {
        let count = if let Division::Shares(count) = division { count } else { 1 };
        let rows = if let Division::Buckets(_) = division { self.rows.to_inexact() } else { self.rows };
        let properties = unordered(self.schema(), count);
        Arc::new(Self { division, rows, properties, shares: Arc::default(), ..self.clone() })
    }

    /// The same scan of some of its buckets.
    pub(crate) fn only(&self, buckets: Vec<u32>) -> Arc<dyn ExecutionPlan> {
        self.divided(Division::Buckets(buckets))
    }

    /// The files and rows that it reads.
    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// The table's name, with its database if it has one.
    pub fn table_name(&self) -> String {
        let parts = self.reading.table.iter().flat_map(|table| table.database.iter().chain([&table.name]));
        parts.map(String::as_str).collect::<Vec<_>>().join(".")
    }

    /// How much its filters leave to read, as `partitions=1 of 7` and the like. It reads footers and indexes.
    pub fn pruning(&self) -> hformat::Result<Vec<String>> {
        let Pruning { buckets, files, stripes, row_groups } =
            self.pruning.get_or_init(|| self.scan.pruning()).clone()?;
        let partitions = self.partitions.map(|(read, all)| (read as u64, all as u64));
        let [stripes, row_groups] = [stripes, row_groups].map(|it| Some(it).filter(|(_, all)| *all > 0));
        let names = ["partitions", "buckets", "files", "stripes", "row_groups"];
        let counts = names.into_iter().zip([partitions, buckets, Some(files), stripes, row_groups]);
        Ok(counts.filter_map(|(name, it)| it.map(|(read, all)| format!("{name}={read} of {all}"))).collect())
    }

    /// A partition that runs a second time starts a new pass over the table.
    fn share(&self, partition: usize, count: usize) -> hformat::Result<Batches> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        if shares.get(partition).is_none_or(Option::is_none) {
            *shares = self.scan.shares(count, &self.options)?.into_iter().map(Some).collect();
        }
        let missing = || hformat::Error::usage(format!("there is no partition {partition}"), "ask for a lower one");
        shares.get_mut(partition).and_then(Option::take).ok_or_else(missing)
    }

    fn ordered(&self, partition: usize, context: &TaskContext) -> hformat::Result<SendableRecordBatchStream> {
        let (batches, mut builder) =
            (self.scan.to_arrow(&self.options)?, RecordBatchReceiverStreamBuilder::new(self.schema(), 2));
        let sender = builder.tx();
        builder.spawn_blocking(move || {
            // Sending fails once the query has all the rows that it wants.
            _ = batches.map(|batch| batch.map_err(Into::into)).try_for_each(|batch| sender.blocking_send(batch));
            Ok(())
        });
        let (size, metrics) = (context.session_config().batch_size(), SplitMetrics::new(&self.metrics, partition));
        Ok(Box::pin(BatchSplitStream::new(builder.build(), size, metrics)))
    }

    fn stream(&self, partition: usize, context: &TaskContext) -> hformat::Result<SendableRecordBatchStream> {
        let batches: Vec<Batches> = match &self.division {
            Division::Ordered => return self.ordered(partition, context),
            Division::Shares(count) => vec![self.share(partition, *count)?],
            Division::Buckets(buckets) => {
                buckets.iter().map(|&bucket| self.scan.bucket(bucket, &self.options)).collect::<hformat::Result<_>>()?
            }
        };
        let batches = futures::stream::iter(batches.into_iter().flatten()).map_err(external);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for HiveScanExec {
    fn fmt_as(&self, _style: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<&str> = self.scan.schema().iter().map(|column| column.name.as_str()).collect();
        write!(out, "HiveScanExec: table={}, columns=[{}]", self.table_name(), columns.join(", "))?;
        if !self.filters.is_empty() {
            write!(out, ", filters=[{}]", self.filters.join(", "))?;
        }
        self.reading.limit.iter().try_for_each(|rows| write!(out, ", limit={rows}"))?;
        write!(out, ", {}", self.pruning().map_or_else(|error| error.to_string(), |counts| counts.join(", ")))
    }
}

impl fmt::Debug for HiveScanExec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HiveScanExec({}, {:?})", self.table_name(), self.division)
    }
}

impl ExecutionPlan for HiveScanExec {
    fn name(&self) -> &str {
        "HiveScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.divided(self.division.clone()))
    }

    fn repartitioned(&self, partitions: usize, _config: &ConfigOptions) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let gains = partitions > 1 && self.reading.limit.is_none() && self.scan.stored_bytes() >= SHARED_FROM;
        Ok((gains && !matches!(self.division, Division::Buckets(_)))
            .then(|| self.divided(Division::Shares(partitions))))
    }

    fn fetch(&self) -> Option<usize> {
        self.reading.limit.map(|rows| rows as usize)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (batches, metrics) = (self.stream(partition, &context), BaselineMetrics::new(&self.metrics, partition));
        let counted = batches.map_err(external)?.inspect_ok(move |batch| metrics.record_output(batch.num_rows()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), counted)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(&self, _inputs: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let parts = args.partition().map_or(1, |_| self.properties.partitioning.partition_count());
        let rows = if parts == 1 { self.rows } else { self.rows.map(|rows| rows / parts).to_inexact() };
        let bytes = Precision::Inexact(self.scan.stored_bytes() as usize / parts);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows).with_total_byte_size(bytes)))
    }
}
