//! Arrow's PyCapsule protocol, in both directions.

use std::{ffi::CStr, sync::Mutex};

use arrow_array::{
    RecordBatch, RecordBatchIterator, RecordBatchReader,
    ffi::FFI_ArrowSchema,
    ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream},
};
use hformat::core::plain::Exporter;
use pyo3::{prelude::*, types::PyCapsule};

use crate::errors::raise;

const STREAM: &CStr = c"arrow_array_stream";

pub type Reader = Box<dyn RecordBatchReader + Send>;

pub fn export_schema<'py>(py: Python<'py>, exporter: &Exporter) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&**exporter.schema()).map_err(|error| raise(error.into()))?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

pub fn export_stream(py: Python<'_>, reader: Reader) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), STREAM)
}

pub fn import_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Reader> {
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by the protocol, a capsule of this name holds a stream. It is moved out, leaving a released one.
    let reader = unsafe { ArrowArrayStreamReader::from_raw(pointer.as_ptr().cast()) };
    Ok(Box::new(reader.map_err(|error| raise(error.into()))?))
}

/// One batch, for a consumer that cannot read a stream bit by bit.
#[pyclass(frozen)]
pub struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        export_stream(py, Box::new(RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema())))
    }
}

#[pyclass(frozen)]
pub struct Batches(pub Mutex<Reader>);

#[pymethods]
impl Batches {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batch>> {
        let next = py.detach(|| self.0.lock().ok()?.next());
        Ok(next.transpose().map_err(|error| raise(error.into()))?.map(Batch))
    }
}
