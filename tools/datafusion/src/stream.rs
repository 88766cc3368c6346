//! A query's rows as a scan, which hformat can print or write.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::{
    arrow::{array::RecordBatchIterator, error::ArrowError},
    error::Result,
    execution::SendableRecordBatchStream,
};
use futures::StreamExt;
use hformat::{Context, Reading, Scan};
use tokio::runtime::Handle;

use crate::external;

/// Gives `work` a query's rows as a scan that can be read once. It blocks, so call it outside the runtime's workers.
///
/// If the query fails, the error is the query's own.
pub fn with_scan<T>(
    context: &Context,
    runtime: &Handle,
    mut rows: SendableRecordBatchStream,
    work: impl FnOnce(&Scan) -> hformat::Result<T>,
) -> Result<T> {
    let (failure, schema, runtime) = (Arc::new(Mutex::new(None)), rows.schema(), runtime.clone());
    let slot = failure.clone();
    let keep = move |error| {
        *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        ArrowError::ComputeError("the query failed".into())
    };
    let batches = std::iter::from_fn(move || runtime.block_on(rows.next())).map(move |batch| batch.map_err(&keep));
    let scan =
        context.scan_arrow_as("the query's result", RecordBatchIterator::new(batches, schema), &Reading::default());
    let outcome = scan.and_then(|scan| work(&scan));
    outcome.map_err(|error| failure.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or(external(error)))
}
