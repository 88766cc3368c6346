//! The `TableProvider`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use datafusion::{
    arrow::datatypes::SchemaRef,
    catalog::{Session, TableProvider},
    common::not_impl_err,
    datasource::sink::DataSinkExec,
    error::Result,
    logical_expr::{Expr, TableProviderFilterPushDown, TableType, dml::InsertOp},
    physical_plan::ExecutionPlan,
};
use hformat::{
    Context, Existing, Reading, Schema, TableDef, TablePartition, Writing,
    core::{WriteOptions, plain::Exporter, predicate::Predicate},
};

use crate::{HiveScanExec, external, filter, insert::HiveSink, partitions};

/// Where a table's partitions come from.
#[derive(Clone, Debug)]
enum Place {
    /// A file, or a folder that is listed for each query. The definition is the one that was given, if any.
    Path(PathBuf, Option<Box<TableDef>>),
    Catalog(Vec<TablePartition>),
}

/// A file or a table's folder, in any format that hformat reads.
#[derive(Clone, Debug)]
pub struct HiveTable {
    context: Context,
    reading: Reading,
    table: TableDef,
    /// The table's columns followed by its partition columns.
    columns: Schema,
    options: WriteOptions,
    schema: SchemaRef,
    place: Place,
}

impl HiveTable {
    fn new(context: &Context, reading: &Reading, table: TableDef, place: Place) -> hformat::Result<Self> {
        let columns: Schema = table.columns.iter().chain(table.partition_columns.iter()).cloned().collect();
        let options = WriteOptions { wrap_unions: true, string_views: true, ..WriteOptions::default() };
        let schema = Exporter::new(&columns, &options)?.schema().clone();
        Ok(Self { context: context.clone(), reading: reading.clone(), table, columns, options, schema, place })
    }

    /// Opens a file or a folder. Queries choose the columns and the limit, so those of `reading` are not used.
    pub fn open(context: &Context, path: impl AsRef<Path>, reading: &Reading) -> hformat::Result<Self> {
        let table = context.scan(&[&path], &Reading { columns: None, ..reading.clone() })?.table()?;
        Self::new(context, reading, table, Place::Path(path.as_ref().to_owned(), reading.table.clone().map(Box::new)))
    }

    /// A table whose partitions a catalog lists. One with no partition columns has one partition, with no values.
    pub fn from_catalog(
        context: &Context,
        table: TableDef,
        partitions: Vec<TablePartition>,
        reading: &Reading,
    ) -> hformat::Result<Self> {
        Self::new(context, reading, table, Place::Catalog(partitions))
    }

    /// Sets how INSERT writes. `timestamps` and `allow_loss` also decide the Arrow form of the timestamps that are read.
    pub fn with_options(self, options: WriteOptions) -> hformat::Result<Self> {
        let options = WriteOptions { wrap_unions: true, string_views: self.options.string_views, ..options };
        Ok(Self { schema: Exporter::new(&self.columns, &options)?.schema().clone(), options, ..self })
    }

    /// Sets whether columns of strings and binaries are views, as they are by default here and in DataFusion's own readers.
    pub fn with_string_views(mut self, string_views: bool) -> hformat::Result<Self> {
        self.options.string_views = string_views;
        let options = self.options.clone();
        self.with_options(options)
    }

    /// Its definition, as given or as its files describe it.
    pub fn definition(&self) -> &TableDef {
        &self.table
    }

    /// Whether a filter can be decided from a partition's values alone.
    pub fn prunes_partitions(&self, filter: &Expr) -> bool {
        partitions::decides(filter, &self.table.partition_columns)
    }

    /// What [`TableProvider::scan`] gives, under its own type.
    pub async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<HiveScanExec> {
        let (of_partitions, of_rows): (Vec<&Expr>, Vec<&Expr>) =
            filters.iter().partition(|it| self.prunes_partitions(it));
        let predicates = of_rows.iter().map(|it| filter::predicate(it, &self.columns)).collect::<Option<Vec<_>>>();
        let Some(predicates) = predicates else { return not_impl_err!("a filter was pushed down that was declined") };
        let mut reading = Reading { table: Some(self.table.clone()), columns: None, ..self.reading.clone() };
        let listed = match &self.place {
            Place::Catalog(partitions) => partitions,
            Place::Path(path, _) => {
                let found = self.context.partitions(path, &reading).map_err(external)?;
                &found.into_iter().map(|partition| TablePartition { partition, table: None }).collect()
            }
        };
        let kept = partitions::matching(state, &of_partitions, &self.table.partition_columns, listed, &self.options)?;
        let counts = (!self.table.partition_columns.is_empty()).then_some((kept.len(), listed.len()));

        reading.columns = projection.map(|places| places.iter().map(|&it| self.columns[it].name.clone()).collect());
        reading.limit = limit.map(|rows| rows as u64);
        let predicates: Vec<_> = predicates.into_iter().chain(reading.predicate.take()).collect();
        reading.predicate = (!predicates.is_empty()).then_some(Predicate::And(predicates));
        let (context, options) = (self.context.clone(), self.options.clone());
        let schema = datafusion::common::project_schema(&self.schema, projection)?;
        let shown = of_rows.iter().map(ToString::to_string).collect();
        let open = move || {
            let scan = context.scan_partitions(&kept, &reading).map_err(external)?;
            Ok(HiveScanExec::new(scan, reading, options, schema, counts, shown))
        };
        tokio::task::spawn_blocking(open).await.map_err(std::io::Error::from)?
    }
}

#[async_trait]
impl TableProvider for HiveTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |it: &&Expr| match self.prunes_partitions(it) || filter::predicate(it, &self.columns).is_some() {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.plan_scan(state, projection, filters, limit).await?))
    }

    async fn insert_into(
        &self,
        _state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (path, declared, existing) = match (&self.place, operation) {
            (Place::Path(path, declared), InsertOp::Append) => (path, declared, Existing::Append),
            (Place::Path(path, declared), InsertOp::Overwrite) => (path, declared, Existing::Overwrite),
            (Place::Catalog(_), _) => return not_impl_err!("INSERT into a catalog's table: its owner must write it"),
            (_, InsertOp::Replace) => return not_impl_err!("REPLACE INTO: Hive's tables have no keys"),
        };
        let writing = Writing {
            format: self.table.format.clone(),
            table: declared.as_deref().cloned(),
            serde: self.reading.serde.clone(),
            options: WriteOptions {
                properties: self.reading.properties.iter().chain(self.options.properties.iter()).collect(),
                wrap_unions: false,
                string_views: false,
                ..self.options.clone()
            },
            partition_by: self.table.partition_columns.iter().map(|key| key.name.clone()).collect(),
            existing,
            ..Writing::default()
        };
        let sink = HiveSink { context: self.context.clone(), path: path.clone(), schema: self.schema(), writing };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), None)))
    }
}
