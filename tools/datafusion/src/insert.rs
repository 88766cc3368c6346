//! INSERT, through the same staged writer as `convert`.

use std::{fmt, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use datafusion::{
    arrow::datatypes::SchemaRef,
    datasource::sink::DataSink,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_plan::{DisplayAs, DisplayFormatType},
};
use hformat::{Context, Progress, Writing};

use crate::with_scan;

#[derive(Clone, Debug)]
pub(crate) struct HiveSink {
    pub context: Context,
    pub path: PathBuf,
    pub schema: SchemaRef,
    pub writing: Writing,
}

/// A query that is dropped must not publish its rows later.
struct CancelOnDrop(Arc<Progress>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl DisplayAs for HiveSink {
    fn fmt_as(&self, _style: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HiveSink({:?})", self.writing.existing)
    }
}

#[async_trait]
impl DataSink for HiveSink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, rows: SendableRecordBatchStream, _context: &Arc<TaskContext>) -> Result<u64> {
        let (Self { mut context, path, writing, .. }, runtime) = (self.clone(), tokio::runtime::Handle::current());
        context.progress = Arc::default();
        let _cancel = CancelOnDrop(context.progress.clone());
        let write = move || with_scan(&context, &runtime, rows, |scan| Ok(scan.convert(path, &writing)?.rows));
        tokio::task::spawn_blocking(write).await.map_err(std::io::Error::from)?
    }
}
