//! Joins two tables that are bucketed alike one bucket at a time, so that no row is repartitioned.
//!
//! DataFusion takes any two inputs that claim hash partitioning to share its own hash. So the scans claim none, and
//! this node keeps them out of the optimiser's sight.

use std::{fmt, sync::Arc};

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    config::ConfigOptions,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::{PhysicalExpr, expressions::Column},
    physical_optimizer::{PhysicalOptimizerRule, optimizer::PhysicalOptimizer},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
        execution_plan::reset_plan_states,
        filter::FilterExec,
        joins::{HashJoinExec, PartitionMode},
        projection::ProjectionExec,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt};
use hformat::{Bucketing, core::Field};

use crate::{HiveScanExec, exec::unordered};

/// DataFusion's own rules, and the one for bucket joins. Give them to `SessionStateBuilder`.
pub fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    // The smaller side has been chosen by then, and nothing is repartitioned yet.
    let place = rules.iter().position(|rule| rule.name() == "join_selection").map_or(0, |place| place + 1);
    rules.insert(place, Arc::new(BucketJoins));
    rules
}

/// The scan, and the column of it, that a plan's expression passes on unchanged.
fn source<'a>(plan: &'a Arc<dyn ExecutionPlan>, expr: &Arc<dyn PhysicalExpr>) -> Option<(&'a HiveScanExec, &'a Field)> {
    let (mut plan, mut index) = (plan, expr.downcast_ref::<Column>()?.index());
    while plan.fetch().is_none() {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            (plan, index) = (projection.input(), projection.expr()[index].expr.downcast_ref::<Column>()?.index());
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            (plan, index) = (filter.input(), filter.projection().as_ref().map_or(index, |places| places[index]));
        } else {
            return plan.downcast_ref::<HiveScanExec>().map(|scan| (scan, &scan.scan().schema()[index]));
        }
    }
    None
}

/// The two sides' numbers of buckets, if rows that join are in buckets that correspond.
fn bucket_counts(join: &HashJoinExec) -> Option<[u32; 2]> {
    let keys = join.on().iter().filter_map(|(left, right)| source(join.left(), left).zip(source(join.right(), right)));
    let keys: Vec<_> = keys.collect();
    let ((left, _), (right, _)) = keys.first().filter(|_| !join.null_aware && join.fetch().is_none())?;
    let (left, right) = (left.scan().bucketing()?, right.scan().bucketing()?);
    let is_joined = |(left, right): (&String, &String)| {
        keys.iter().any(|((_, a), (_, b))| {
            a.name.eq_ignore_ascii_case(left)
                && b.name.eq_ignore_ascii_case(right)
                && a.ty == b.ty
                && Bucketing::hashes_alike(&a.ty)
        })
    };
    let alike = (left.version, left.columns.len()) == (right.version, right.columns.len())
        && left.count.max(right.count) % left.count.min(right.count) == 0
        && left.columns.iter().zip(&right.columns).all(is_joined);
    alike.then_some([left.count, right.count])
}

#[derive(Debug)]
struct BucketJoins;

impl PhysicalOptimizerRule for BucketJoins {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let replace = |plan: Arc<dyn ExecutionPlan>| {
            let Some((join, counts)) =
                plan.downcast_ref::<HashJoinExec>().and_then(|it| Some((it, bucket_counts(it)?)))
            else {
                return Ok(Transformed::no(plan));
            };
            let join = Arc::new(join.builder().with_partition_mode(PartitionMode::CollectLeft).build()?);
            let properties =
                unordered(plan.schema(), config.execution.target_partitions.min(counts[0].min(counts[1]) as usize));
            Ok(Transformed::yes(Arc::new(BucketJoinExec { join, counts, properties }) as _))
        };
        plan.transform_up(replace).data()
    }

    fn name(&self) -> &str {
        "bucket_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Runs a hash join once for each bucket. Only one bucket of the smaller side is in memory for each partition.
#[derive(Clone, Debug)]
pub struct BucketJoinExec {
    join: Arc<HashJoinExec>,
    counts: [u32; 2],
    properties: Arc<PlanProperties>,
}

impl BucketJoinExec {
    /// Its two sides, which are not its children to DataFusion.
    pub fn sides(&self) -> [&Arc<dyn ExecutionPlan>; 2] {
        [self.join.left(), self.join.right()]
    }

    fn buckets(&self) -> u32 {
        self.counts[0].min(self.counts[1])
    }

    fn join_of(&self, bucket: u32) -> Result<Arc<dyn ExecutionPlan>> {
        let side = |(side, count): (&Arc<dyn ExecutionPlan>, u32)| {
            let narrow = |plan: Arc<dyn ExecutionPlan>| {
                Ok(match plan.downcast_ref::<HiveScanExec>() {
                    Some(scan) => {
                        Transformed::yes(scan.only((bucket..count).step_by(self.buckets() as usize).collect()))
                    }
                    None => Transformed::no(plan),
                })
            };
            reset_plan_states(side.clone().transform_up(narrow).data()?)
        };
        let sides = self.sides().into_iter().zip(self.counts).map(side).collect::<Result<_>>()?;
        self.join.builder().reset_state().with_new_children(sides)?.build_exec()
    }
}

impl DisplayAs for BucketJoinExec {
    fn fmt_as(&self, _style: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<String> = self.join.on().iter().map(|(left, right)| format!("({left}, {right})")).collect();
        write!(
            out,
            "BucketJoinExec: buckets={}, join_type={}, on=[{}]",
            self.buckets(),
            self.join.join_type(),
            keys.join(", ")
        )?;
        self.join.filter().iter().try_for_each(|filter| write!(out, ", filter={}", filter.expression()))
    }
}

impl ExecutionPlan for BucketJoinExec {
    fn name(&self) -> &str {
        "BucketJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.join.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, _children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let buckets = (partition as u32..self.buckets()).step_by(self.properties.partitioning.partition_count());
        let this = self.clone();
        let joins = futures::stream::iter(buckets).map(move |bucket| this.join_of(bucket)?.execute(0, context.clone()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), joins.try_flatten())))
    }
}
