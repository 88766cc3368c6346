//! Rows that another engine hands over as Arrow batches, read as if they were one file.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use arrow_array::{RecordBatch, RecordBatchReader};
use hformat_core::{
    Error, FileReader, InputFormat, ReadOptions, ReadRequest, Result, Schema, Source, Split, Splits, plain,
};

use super::{InputFile, Plan, Reading, Scan};
use crate::{Context, Partition};

const FORMAT: &str = "arrow batches";
/// A table in memory is often one batch, and is converted in slices.
const SLICE_ROWS: usize = 32 << 10;

#[derive(Clone)]
struct Batches {
    schema: Schema,
    unread: Arc<Mutex<Option<Box<dyn RecordBatchReader + Send>>>>,
    options: ReadOptions,
}

impl InputFormat for Batches {
    fn name(&self) -> &'static str {
        FORMAT
    }

    fn recognises(&self, _head: &[u8]) -> bool {
        false
    }

    fn open(&self, _source: Arc<dyn Source>, options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        Ok(Arc::new(Self { options: options.clone(), ..self.clone() }))
    }
}

impl FileReader for Batches {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner).take();
        let batches = unread.ok_or_else(|| Error::usage("they can be read only once", "scan a new reader"))?;
        let (schema, columns) = (self.schema.project(&request.columns), request.columns.clone());
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.and_then(|batch| batch.project(&columns));
            let batch: RecordBatch = batch.map_err(|why| Error::from(why).with_remedy("mend what makes them"))?;
            let (schema, options, rows) = (schema.clone(), self.options.clone(), batch.num_rows());
            let import =
                move |start: usize| plain::import(&schema, &batch.slice(start, SLICE_ROWS.min(rows - start)), &options);
            Ok(Split { stored_bytes: 0, batches: Box::new((0..rows).step_by(SLICE_ROWS).map(import)) })
        })))
    }
}

impl Context {
    /// Takes rows from an Arrow reader, to write them as a file or a table. The scan can be read only once.
    pub fn scan_arrow(&self, batches: impl RecordBatchReader + Send + 'static, reading: &Reading) -> Result<Scan> {
        self.scan_arrow_as("the Arrow batches", batches, reading)
    }

    /// The same, with what messages should call the rows.
    pub fn scan_arrow_as(
        &self,
        name: &str,
        batches: impl RecordBatchReader + Send + 'static,
        reading: &Reading,
    ) -> Result<Scan> {
        let (mut context, schema) = (self.clone(), plain::hive_schema(&batches.schema())?);
        let unread = Arc::new(Mutex::new(Some(Box::new(batches) as Box<_>)));
        context.registry.add_input(Batches { schema, unread, options: ReadOptions::default() });
        let (mut plan, _) = Plan::listed(&context, &[], &Reading { format: Some(FORMAT.into()), ..reading.clone() })?;
        plan.inputs.push(PathBuf::new());
        plan.partitions.push(Partition { path: PathBuf::new(), values: Vec::new() });
        plan.files.push(Arc::new(InputFile::stand_in(name)));
        Ok(Scan(Arc::new(plan.settled(None)?)))
    }
}
