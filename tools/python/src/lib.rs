//! The native half of the Python package. Options arrive as a command line, so that the two never differ.

mod arrow;
mod cluster;
mod errors;

use std::{ffi::OsString, sync::mpsc, time::Duration};

use hformat::{
    Context,
    core::{WriteOptions, plain::Exporter},
};
use hformat_cli::Invocation;
use pyo3::{prelude::*, types::PyCapsule};

use crate::{
    cluster::{from_json, to_json},
    errors::raise,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// Runs a job without the GIL. On Ctrl-C it is cancelled, and has cleaned up by the time the exception is raised.
fn interruptible<T: Send>(
    py: Python<'_>,
    context: &Context,
    job: impl FnOnce() -> hformat::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, outcome) = mpsc::channel();
            scope.spawn(move || sender.send(hformat::guarded(job)));
            loop {
                match outcome.recv_timeout(SIGNAL_CHECK) {
                    Ok(outcome) => return outcome.map_err(raise),
                    Err(_) => Python::attach(|py| py.check_signals()).inspect_err(|_| context.progress.cancel())?,
                }
            }
        })
    })
}

#[pyclass(frozen)]
struct Scan {
    context: Context,
    scan: hformat::Scan,
    options: WriteOptions,
}

impl Scan {
    fn reader(&self) -> PyResult<arrow::Reader> {
        Ok(Box::new(self.scan.to_arrow(&self.options).map_err(raise)?))
    }
}

#[pymethods]
impl Scan {
    #[new]
    fn new(
        py: Python<'_>,
        words: Vec<OsString>,
        columns: Option<Vec<String>>,
        limit: Option<u64>,
        portion: Option<&str>,
    ) -> PyResult<Self> {
        let invocation = Invocation::read(words).map_err(raise)?;
        let context = invocation.context();
        let (inputs, reading, writing) = invocation.into_conversion().map_err(raise)?;
        let reading = hformat::Reading { columns, limit, ..reading };
        let scan = interruptible(py, &context, || match portion {
            Some(portion) => context.scan_portion(&from_json(portion)?, &reading),
            None => context.scan(&inputs, &reading),
        })?;
        Ok(Self { context, scan, options: writing.options })
    }

    fn narrowed(
        &self,
        py: Python<'_>,
        columns: Option<Vec<String>>,
        filter: Option<&str>,
        limit: Option<u64>,
    ) -> PyResult<Self> {
        let scan = py.detach(|| self.scan.narrowed(columns, filter, limit)).map_err(raise)?;
        Ok(Self { context: self.context.clone(), scan, options: self.options.clone() })
    }

    fn portions(&self, most: usize) -> PyResult<Vec<String>> {
        self.scan.portions(most).and_then(|all| all.iter().map(to_json).collect()).map_err(raise)
    }

    fn types(&self) -> Vec<(String, String)> {
        self.scan.schema().iter().map(|field| (field.name.clone(), field.ty.to_string())).collect()
    }

    fn stored_bytes(&self) -> u64 {
        self.scan.stored_bytes()
    }

    fn arrow_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow::export_schema(py, &Exporter::new(self.scan.schema(), &self.options).map_err(raise)?)
    }

    fn arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow::export_stream(py, self.reader()?)
    }

    fn batches(&self) -> PyResult<arrow::Batches> {
        Ok(arrow::Batches(self.reader()?.into()))
    }

    fn warnings(&self) -> Vec<String> {
        hformat_cli::warnings(&self.context)
    }
}

/// Runs a command, on `stream` instead of its input if there is one. It gives the outcome as JSON, and the warnings.
#[pyfunction]
fn call(py: Python<'_>, words: Vec<OsString>, stream: Option<Bound<'_, PyCapsule>>) -> PyResult<(String, Vec<String>)> {
    let invocation = Invocation::read(words).map_err(raise)?;
    let (context, rows) = (invocation.context(), stream.as_ref().map(arrow::import_stream).transpose()?);
    let outcome = interruptible(py, &context, || invocation.call(&context, rows, None))?;
    Ok((outcome.to_string(), hformat_cli::warnings(&context)))
}

#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| hformat_cli::main(words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Scan, call,
        cluster::{attempt, call_on},
        errors::{BadValueError, CorruptError, Error, SchemaError, UnsupportedError, UsageError},
        main,
    };
}
