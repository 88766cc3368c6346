//! Prunes partitions by running any filter of DataFusion's on their values.

use std::sync::Arc;

use datafusion::{
    arrow::array::{ArrayRef, StringArray},
    catalog::Session,
    common::{DFSchema, cast::as_boolean_array, tree_node::TreeNode},
    error::Result,
    logical_expr::{Expr, expr_rewriter::unnormalize_col, utils::conjunction},
};
use hformat::{
    Schema, TablePartition,
    core::{BadValues, HiveType, ReadOptions, WriteOptions, adapt::cast, column, plain::Exporter},
};

use crate::external;

pub(crate) fn decides(filter: &Expr, keys: &Schema) -> bool {
    let is_query = |it: &Expr| Ok(matches!(it, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)));
    let columns = filter.column_refs();
    !columns.is_empty()
        && columns.iter().all(|column| keys.iter().any(|key| key.name == column.name))
        && !filter.is_volatile()
        && !filter.exists(is_query).unwrap_or(true)
}

/// The partitions that pass all the filters.
pub(crate) fn matching(
    state: &dyn Session,
    filters: &[&Expr],
    keys: &Schema,
    partitions: &[TablePartition],
    options: &WriteOptions,
) -> Result<Vec<TablePartition>> {
    let Some(filter) = conjunction(filters.iter().map(|&it| unnormalize_col(it.clone()))) else {
        return Ok(partitions.to_vec());
    };
    let values = || {
        // A value that does not fit its type is NULL here. It is reported if its partition is read.
        let lenient = ReadOptions { bad_values: BadValues::Hive, ..ReadOptions::default() };
        let columns = keys.iter().enumerate().map(|(level, key)| {
            let texts = partitions.iter().map(|it| it.partition.values.get(level)?.as_deref());
            let texts: ArrayRef = Arc::new(texts.collect::<StringArray>());
            cast(&texts, &HiveType::String, &key.ty, &mut lenient.bad_values(""))
        });
        let batch = column::batch(keys, columns.collect::<hformat::Result<_>>()?, partitions.len())?;
        Exporter::new(keys, &WriteOptions { report: Arc::default(), ..options.clone() })?.export(&batch)
    };
    let values = values().map_err(external)?;
    let filter = state.create_physical_expr(filter, &DFSchema::try_from(values.schema())?)?;
    let passes = filter.evaluate(&values)?.into_array(partitions.len())?;
    let kept = partitions.iter().zip(as_boolean_array(&passes)?).filter(|(_, passes)| *passes == Some(true));
    Ok(kept.map(|(partition, _)| partition.clone()).collect())
}
