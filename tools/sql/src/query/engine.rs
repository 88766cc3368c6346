//! DataFusion, set up for one statement.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use datafusion::{
    arrow::datatypes::{Fields, Schema as ArrowSchema},
    common::{DFSchema, ScalarValue, tree_node::TreeNodeRecursion},
    error::DataFusionError,
    execution::{SessionState, SessionStateBuilder, runtime_env::RuntimeEnvBuilder},
    logical_expr::{
        Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit,
        planner::{ExprPlanner, RelationPlanner},
    },
    physical_plan::{ExecutionPlan, execute_stream, stream::RecordBatchStreamAdapter},
    physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner},
    prelude::SessionConfig,
    sql::{
        planner::{PlannerContext, SqlToRel},
        sqlparser::ast::{SetExpr, Statement},
    },
};
use hformat::{
    Context, Error, Reading, Result, Scan, Schema,
    core::{Field, HiveType, TimestampStorage, WriteOptions, plain::hive_schema},
};
use hformat_cli::Purpose;
use hformat_datafusion::{physical_rules, with_scan};
use tokio::runtime::Runtime;

use super::{
    Query, STACK_SIZE,
    cast::Cast,
    explain,
    operators::Operators,
    rewrite::rewrite,
    sets::Sets,
    tables::{Tables, in_strict_mode},
    typing::Scope,
};
use crate::{Session, catalog::Name, settings::MAPRED_MODE, warehouse::Warehouse};

const SETTINGS: [(&str, &str); 5] = [
    ("datafusion.sql_parser.default_null_ordering", "nulls_min"),
    ("datafusion.sql_parser.map_string_types_to_utf8view", "false"),
    ("datafusion.spark.map_key_dedup_policy", "LAST_WIN"),
    // Large scans divide themselves, and the rows of small ones then stay in order.
    ("datafusion.optimizer.enable_round_robin_repartition", "false"),
    // The marks of char and varchar, which are only in the fields' metadata, can differ between the two plans.
    ("datafusion.execution.skip_physical_aggregate_schema_check", "true"),
];

/// hformat's own error if that is what DataFusion carries, and otherwise its message.
pub(super) fn failure(error: DataFusionError) -> Error {
    let mut chain = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    chain.find_map(|it| it.downcast_ref::<Error>()).cloned().unwrap_or_else(|| {
        let message = error.find_root().message();
        let remedy = match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => "raise --memory",
            _ => "correct the query",
        };
        Error::usage(
            message
                .trim_end()
                .trim_end_matches('.')
                .replace(".\nValid fields", "; valid fields")
                .replace("No field named", "there is no column"),
            remedy,
        )
    })
}

/// What `INSERT` stores.
pub(crate) enum Rows {
    Query(Box<LogicalPlan>),
    /// Each value keeps its own type until it is cast to its column's.
    Values(Vec<Vec<Expr>>),
}

impl From<LogicalPlan> for Rows {
    fn from(plan: LogicalPlan) -> Self {
        Self::Query(plan.into())
    }
}

pub(crate) struct Engine {
    pub(super) context: Context,
    pub(super) reading: Reading,
    /// They decide the Arrow form of timestamps, and whether `INSERT` may lose a value.
    pub(super) options: WriteOptions,
    pub(super) strict: bool,
    pub(super) state: SessionState,
    pub(super) planners: Vec<Arc<dyn ExprPlanner>>,
    pub(super) sets: [Arc<dyn RelationPlanner>; 1],
    runtime: Runtime,
}

impl Engine {
    fn new(session: &Session, purpose: Purpose) -> Result<Self> {
        let (context, given) = (session.context.clone(), &session.options.writing);
        let options = WriteOptions {
            timestamps: Some(TimestampStorage::Exact),
            wrap_unions: true,
            allow_loss: given.allow_loss,
            report: context.report.clone(),
            ..WriteOptions::default()
        };
        let mut config = SessionConfig::new().with_target_partitions(context.threads.get());
        SETTINGS.iter().try_for_each(|(key, value)| config.options_mut().set(key, value)).map_err(failure)?;
        let resources =
            context.memory.iter().fold(RuntimeEnvBuilder::new(), |it, &bytes| it.with_memory_limit(bytes, 1.0));
        let mut state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(resources.build_arc().map_err(failure)?)
            .with_physical_optimizer_rules(physical_rules())
            .build();
        state.mark_start_execution();
        let planners = [&[Arc::new(Operators(options.clone())) as _], state.expr_planners()].concat();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(context.threads.get())
            .thread_stack_size(STACK_SIZE / 8)
            .build()?;
        let (reading, strict) = (session.reading(purpose), session.settings.is(MAPRED_MODE, "strict"));
        let sets = [Arc::new(Sets(options.clone())) as _];
        Ok(Self { context, reading, options, strict, state, planners, sets, runtime })
    }

    /// For rows that are printed. Bad values are read as Hive reads them, and counted.
    pub(crate) fn for_showing(session: &Session) -> Result<Self> {
        Self::new(session, Purpose::Show)
    }

    /// For rows that are written. Bad values stop the statement.
    pub(crate) fn for_storing(session: &Session) -> Result<Self> {
        Self::new(session, Purpose::Keep)
    }

    fn tables<'a>(&'a self, warehouse: &'a Warehouse, database: &'a str, within: Option<&Name>) -> Tables<'a> {
        Tables {
            engine: self,
            warehouse,
            database,
            within: within.into_iter().cloned().collect(),
            columns_seen: Default::default(),
        }
    }

    pub(super) fn plan_with(&self, tables: &Tables<'_>, mut query: Query) -> Result<LogicalPlan> {
        rewrite(&mut query, self.strict)?;
        SqlToRel::new(tables).sql_statement_to_plan(Statement::Query(query.into())).map_err(failure)
    }

    pub(crate) fn plan(&self, warehouse: &Warehouse, database: &str, query: Query) -> Result<LogicalPlan> {
        self.plan_with(&self.tables(warehouse, database, None), query)
    }

    /// Plans the query of a view, and gives the columns of each table that it reads.
    pub(crate) fn plan_view(
        &self,
        warehouse: &Warehouse,
        database: &str,
        query: Query,
        view: &Name,
    ) -> Result<(LogicalPlan, BTreeMap<String, Vec<String>>)> {
        let tables = self.tables(warehouse, database, Some(view));
        let plan = self.plan_with(&tables, query)?;
        self.state.optimize(&plan).map_err(failure)?;
        Ok((plan, tables.columns_seen.into_inner()))
    }

    /// Plans what follows `INSERT`.
    pub(crate) fn rows(&self, warehouse: &Warehouse, database: &str, query: Query) -> Result<Rows> {
        if !matches!(*query.body, SetExpr::Values(_)) || query.order_by.is_some() || query.limit_clause.is_some() {
            return self.plan(warehouse, database, query).map(Rows::from);
        }
        let (tables, schema) = (self.tables(warehouse, database, None), DFSchema::empty());
        let planner = SqlToRel::new(&tables);
        let cell = |expr| planner.sql_to_expr(expr, &schema, &mut PlannerContext::new()).map_err(failure);
        let mut rows = if let SetExpr::Values(values) = *query.body { values.rows } else { Vec::new() };
        rewrite(&mut rows, false)?;
        rows.into_iter().map(|row| row.content.into_iter().map(cell).collect()).collect::<Result<_>>().map(Rows::Values)
    }

    /// The columns that a plan gives, as a table would hold them.
    pub(crate) fn columns(plan: &LogicalPlan) -> Result<Schema> {
        hive_schema(plan.schema().as_arrow())
    }

    /// Adds a number to a name that an earlier column has.
    pub(crate) fn with_distinct_names(plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut taken = HashSet::new();
        let columns = plan.schema().columns().into_iter().map(|column| {
            let mut names =
                [column.name.clone()].into_iter().chain((1..).map(|copy| format!("{}_{copy}", column.name)));
            let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
            Expr::Column(column).alias(name)
        });
        LogicalPlanBuilder::from(plan).project(columns).and_then(LogicalPlanBuilder::build).map_err(failure)
    }

    /// The library casts what is left: lengths of text, and nested types.
    fn stored(&self, value: Expr, schema: &DFSchema, column: &Field) -> datafusion::error::Result<Expr> {
        let from = Scope { schema, options: &self.options }.type_of(&value)?;
        let to = match &column.ty {
            ty if ty.is_nested() && from.is_nested() => return Ok(value),
            ty if ty.is_text() => &HiveType::String,
            ty => ty,
        };
        if from == *to {
            Ok(value)
        } else {
            Ok(Cast::new(from, to.clone(), &self.options, Some(column.name.clone()))?.call(value))
        }
    }

    /// The rows as a table's `columns`. `places` says which of those each given value is for; the others are NULL.
    pub(crate) fn stored_as(&self, rows: Rows, columns: &Schema, places: &[usize]) -> Result<LogicalPlan> {
        let arrange = |given: Vec<Expr>, schema: &DFSchema| {
            if given.len() != places.len() {
                let names: Vec<&str> = places.iter().map(|&place| columns[place].name.as_str()).collect();
                let cause = format!(
                    "{} given for {}",
                    hformat_cli::counted(given.len() as u64, "value"),
                    hformat_cli::counted(names.len() as u64, "column")
                );
                return Err(Error::usage(cause, format!("give one for each of ({})", names.join(", "))));
            }
            let mut values = vec![None; columns.len()];
            for (value, &place) in given.into_iter().zip(places) {
                if values[place].replace(value).is_some() {
                    return Err(Error::usage(
                        format!("the column `{}` is given twice", columns[place].name),
                        "name it once",
                    ));
                }
            }
            let cast = |(value, column): (Option<Expr>, _)| {
                self.stored(value.unwrap_or(lit(ScalarValue::Null)), schema, column)
            };
            values
                .into_iter()
                .zip(columns.iter())
                .map(cast)
                .collect::<datafusion::error::Result<Vec<_>>>()
                .map_err(failure)
        };
        let (plan, values) = match rows {
            Rows::Query(plan) => {
                let values = arrange(plan.schema().columns().into_iter().map(Expr::Column).collect(), plan.schema())?;
                (LogicalPlanBuilder::from(*plan), values)
            }
            Rows::Values(rows) => {
                let rows = rows.into_iter().map(|row| arrange(row, &DFSchema::empty())).collect::<Result<_>>()?;
                let plan = LogicalPlanBuilder::values(rows).map_err(failure)?;
                let values = plan.schema().columns().into_iter().map(Expr::Column).collect();
                (plan, values)
            }
        };
        let named = values.into_iter().zip(columns.iter()).map(|(value, column)| value.alias(&column.name));
        plan.project(named).and_then(LogicalPlanBuilder::build).map_err(failure)
    }

    fn physical(&self, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = self.state.optimize(&Self::with_distinct_names(plan)?).map_err(failure)?;
        let refuse_product = |node: &LogicalPlan| match node {
            LogicalPlan::Join(join) if self.strict && join.on.is_empty() && join.join_type == JoinType::Inner => Err(
                hformat_datafusion::external(in_strict_mode("a join needs an equality, or it is a Cartesian product")),
            ),
            _ => Ok(TreeNodeRecursion::Continue),
        };
        plan.apply_with_subqueries(refuse_product).map_err(failure)?;
        self.runtime
            .block_on(DefaultPhysicalPlanner::default().create_physical_plan(&plan, &self.state))
            .map_err(failure)
    }

    pub(crate) fn explain(&self, plan: LogicalPlan) -> Result<String> {
        explain::text(&self.physical(plan)?)
    }

    /// Gives `work` the plan's rows, as they come.
    pub(crate) fn run<T>(&self, plan: LogicalPlan, work: impl FnOnce(&Scan) -> Result<T>) -> Result<T> {
        let planned = plan.schema().clone();
        let plan = self.physical(plan)?;
        let rows = self.runtime.block_on(async { execute_stream(plan, self.state.task_ctx()) }).map_err(failure)?;
        // The optimiser removes casts that change only a column's marks, such as a varchar's length.
        let given = rows.schema();
        let fields = given.fields().iter().zip(planned.fields());
        let fields: Fields =
            fields.map(|(given, planned)| (**given).clone().with_metadata(planned.metadata().clone())).collect();
        let rows = Box::pin(RecordBatchStreamAdapter::new(ArrowSchema::new(fields).into(), rows));
        with_scan(&self.context, self.runtime.handle(), rows, work).map_err(failure)
    }
}
