//! The warehouse's tables and views, as DataFusion's planner asks for them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use datafusion::{
    arrow::datatypes::{DataType, SchemaRef},
    catalog::{Session, TableProvider},
    common::TableReference,
    config::ConfigOptions,
    datasource::{ViewTable, provider_as_source},
    error::Result,
    logical_expr::{
        AggregateUDF, ColumnarValue, Expr, HigherOrderUDF, LogicalPlan, LogicalPlanBuilder, ScalarUDF,
        TableProviderFilterPushDown, TableSource, TableType, Volatility, WindowUDF, create_udf, ident, lit,
        planner::{ContextProvider, ExprPlanner, RelationPlanner},
    },
    physical_plan::ExecutionPlan,
};
use hformat::{Error, Reading, Sample, TableDef, TablePartition};
use hformat_datafusion::{HiveTable, external};
use hformat_table::Scanner;

use super::{Engine, Tokens, engine::failure, rewrite::AT_RANDOM, syntax::ARGUMENTS, typing::Scope};
use crate::{
    catalog::{Name, Table, View},
    settings::MAPRED_MODE,
    warehouse::Warehouse,
};

const MOST_VIEWS: usize = 100;

pub(super) fn in_strict_mode(rule: impl std::fmt::Display) -> Error {
    Error::usage(format!("in strict mode, {rule}"), format!("change the query, or SET {MAPRED_MODE}=nonstrict"))
}

/// A table, and the reasons to refuse a scan that depend on the partitions it reads.
#[derive(Debug)]
struct Guarded {
    table: HiveTable,
    offline: HashMap<PathBuf, Error>,
    /// The error for a scan with no filter on the partition columns.
    unfiltered: Option<Error>,
}

#[async_trait]
impl TableProvider for Guarded {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        columns: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(error) =
            self.unfiltered.as_ref().filter(|_| !filters.iter().any(|it| self.table.prunes_partitions(it)))
        {
            return Err(external(error.clone()));
        }
        let plan = self.table.plan_scan(state, columns, filters, limit).await?;
        match plan.scan().partitions().iter().find_map(|partition| self.offline.get(&partition.path)) {
            Some(error) => Err(external(error.clone())),
            None => Ok(Arc::new(plan)),
        }
    }
}

/// What one query, or the query of one view, can name.
pub(super) struct Tables<'a> {
    pub engine: &'a Engine,
    pub warehouse: &'a Warehouse,
    pub database: &'a str,
    /// The views that this query is inside.
    pub within: Vec<Name>,
    /// The columns that each table is seen to have: all of them, unless this says otherwise from the start.
    pub columns_seen: RefCell<BTreeMap<String, Vec<String>>>,
}

fn as_source(plan: LogicalPlan) -> Arc<dyn TableSource> {
    provider_as_source(Arc::new(ViewTable::new(plan, None)))
}

impl Tables<'_> {
    fn table(&self, table: &Table, sample: Option<Sample>) -> hformat::Result<Arc<dyn TableSource>> {
        table.check_online(None)?;
        let (mut offline, mut own, mut partitions) = (HashMap::new(), HashMap::new(), Vec::new());
        for part in table.parts(self.warehouse)? {
            let partition = hformat::Partition { path: table.folder(self.warehouse, &part), values: part.values() };
            offline.extend(table.check_online(Some(&part)).err().map(|error| (partition.path.clone(), error)));
            let storage = own
                .entry(Arc::as_ptr(&part.storage))
                .or_insert_with(|| (Arc::new(table.with_storage(&part.storage)), part.storage.clone()));
            partitions.push(TablePartition { partition, table: Some(storage.0.clone()) });
        }
        let Name { database, table: name } = table.name.clone();
        let definition = TableDef { name, database: Some(database), ..table.definition.clone() };
        if let Some(sample) = &sample {
            let remedy = "name a column: TABLESAMPLE (BUCKET 1 OUT OF 8 ON id)";
            sample.bucketing(definition.bucketing.as_ref()).map_err(|error| error.with_remedy(remedy))?;
        }
        let reading = Reading { sample, ..self.engine.reading.clone() };
        let source = HiveTable::from_catalog(&self.engine.context, definition, partitions, &reading)?;
        let rule = format!("a query of `{}` needs a filter on its partition columns", table.name);
        let unfiltered = (self.engine.strict && table.is_partitioned()).then(|| in_strict_mode(rule));
        Ok(provider_as_source(Arc::new(Guarded {
            table: source.with_options(self.engine.options.clone())?.with_string_views(false)?,
            offline,
            unfiltered,
        })))
    }

    fn view(&self, table: &Table, view: &View) -> hformat::Result<Arc<dyn TableSource>> {
        let within = [&self.within[..], std::slice::from_ref(&table.name)].concat();
        let inner =
            Tables { database: &view.database, within, columns_seen: view.columns_seen.clone().into(), ..*self };
        let plan =
            self.engine.plan_with(&inner, Tokens::read(&mut Scanner::new(&view.query), &view.query)?.parse()?)?;
        let (frozen, scope) =
            (&table.definition.columns, Scope { schema: plan.schema(), options: &self.engine.options });
        if frozen.len() != scope.schema.fields().len() {
            return Err(Error::schema(
                "a column that it had has been dropped or renamed",
                "define it again with ALTER VIEW",
            ));
        }
        let column = |(given, wanted): (_, &hformat::core::Field)| {
            let given = Expr::Column(given);
            Ok(if wanted.ty.is_nested() { given } else { scope.cast(given, &wanted.ty)? }.alias(&wanted.name))
        };
        let columns = scope.schema.columns().into_iter().zip(frozen.iter()).map(column).collect::<Result<Vec<_>>>();
        columns
            .and_then(|columns| LogicalPlanBuilder::from(plan.clone()).project(columns)?.build())
            .map(as_source)
            .map_err(failure)
    }

    fn source(&self, reference: &TableReference) -> hformat::Result<Arc<dyn TableSource>> {
        let database = reference.schema().filter(|name| !name.is_empty()).unwrap_or(self.database);
        let name = Name { database: database.to_owned(), table: reference.table().to_owned() };
        if self.within.contains(&name) {
            return Err(Error::usage(format!("the view `{name}` would read itself"), "give it another query"));
        } else if self.within.len() > MOST_VIEWS {
            return Err(Error::limit("the nesting of views", self.within.len(), MOST_VIEWS)
                .with_remedy("store one of them as a table"));
        }
        let (table, mut sample) =
            (self.warehouse.relation(&name)?, reference.catalog().map(str::parse::<Sample>).transpose()?);
        let at_random = sample.take_if(|_| reference.catalog().is_some_and(|text| text.ends_with(AT_RANDOM)));
        let source = match &table.view {
            Some(_) if sample.is_some() => return Err(crate::statement::unsupported("TABLESAMPLE on a view")),
            Some(view) => self.view(&table, view).map_err(|error| error.within(format!("in the view `{name}`")))?,
            None => self.table(&table, sample)?,
        };
        let now: Vec<String> = source.schema().fields().iter().map(|field| field.name().clone()).collect();
        let seen = self.columns_seen.borrow_mut().entry(name.to_string()).or_insert(now.clone()).clone();
        if seen == now && at_random.is_none() {
            return Ok(source);
        }
        let narrowed = || {
            let chance = at_random
                .map(|sample| datafusion::functions::expr_fn::random().lt(lit(1.0 / f64::from(sample.out_of))));
            let scan =
                LogicalPlanBuilder::scan(name.table.as_str(), source, None)?.filter(chance.unwrap_or(lit(true)))?;
            scan.project(seen.iter().filter(|name| now.contains(name)).map(ident))?.build()
        };
        narrowed().map(as_source).map_err(failure)
    }
}

impl ContextProvider for Tables<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        self.source(&name).map_err(external)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.engine.planners
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.engine.sets
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let never_called = |_: &[ColumnarValue]| datafusion::common::internal_err!("a marked operator was not planned");
        (name == ARGUMENTS)
            .then(|| create_udf(name, Vec::new(), DataType::Null, Volatility::Volatile, Arc::new(never_called)).into())
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        match name {
            "collect_list" => Some(datafusion_spark::function::aggregate::collect_list()),
            "collect_set" => Some(datafusion_spark::function::aggregate::collect_set()),
            // Hive has these only as window functions.
            "first_value" | "last_value" => None,
            _ => self.engine.state.aggregate_functions().get(name).cloned(),
        }
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.engine.state.window_functions().get(name).cloned()
    }

    fn options(&self) -> &ConfigOptions {
        self.engine.state.config_options()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
