//! A cluster that a Python function stands for. Tasks and attempts travel as JSON.

use std::{cell::Cell, ffi::OsString};

use hformat::{Attempt, Cluster, Error, Result, Task};
use hformat_cli::Invocation;
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

use crate::{errors::raise, interruptible};

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|why| Error::unsupported(why, "give every file a name in UTF-8"))
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|why| Error::usage(why, "install the driver's version of hformat everywhere"))
}

struct Callback<'a> {
    most_tasks: usize,
    run: &'a Py<PyAny>,
    /// What the function raised, kept while the job cleans up.
    raised: Cell<Option<PyErr>>,
}

impl Cluster for Callback<'_> {
    fn most_tasks(&self) -> usize {
        self.most_tasks
    }

    fn run(&self, tasks: Vec<Task>) -> Result<Vec<Attempt>> {
        let tasks: Vec<String> = tasks.iter().map(to_json).collect::<Result<_>>()?;
        let attempts =
            Python::attach(|py| self.run.call1(py, (tasks,))?.extract::<Vec<String>>(py)).map_err(|error| {
                self.raised.set(Some(error));
                std::io::Error::other("a task failed")
            })?;
        attempts.iter().map(|attempt| from_json(attempt)).collect()
    }
}

/// Like `call`, with `run` to turn tasks into attempts. That is called on this thread, whose settings Spark uses.
#[pyfunction]
pub fn call_on(
    py: Python<'_>,
    words: Vec<OsString>,
    most_tasks: usize,
    run: Py<PyAny>,
) -> PyResult<(String, Vec<String>)> {
    py.detach(|| {
        let invocation = Invocation::read(words).map_err(raise)?;
        let (context, cluster) = (invocation.context(), Callback { most_tasks, run: &run, raised: Cell::new(None) });
        let outcome = hformat::guarded(|| invocation.call(&context, None, Some(&cluster)));
        let outcome = outcome.map_err(|error| cluster.raised.take().unwrap_or_else(|| raise(error)))?;
        Ok((outcome.to_string(), hformat_cli::warnings(&context)))
    })
}

#[pyfunction]
pub fn attempt(py: Python<'_>, words: Vec<OsString>, task: &str) -> PyResult<String> {
    let invocation = Invocation::read(words).map_err(raise)?;
    let context = invocation.context();
    interruptible(py, &context, || to_json(&invocation.attempt(&context, &from_json(task)?)?))
}
