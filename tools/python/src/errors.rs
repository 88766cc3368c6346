//! Python's exception for each kind of error.

use std::io;

use hformat::ErrorKind;
use pyo3::{create_exception, exceptions::PyException, prelude::*};

create_exception!(hformat, Error, PyException, "Any failure but the operating system's, which is an OSError.");
create_exception!(hformat, CorruptError, Error, "A file is damaged.");
create_exception!(hformat, BadValueError, Error, "A value would be changed on its way in or out.");
create_exception!(hformat, SchemaError, Error, "A schema is malformed, or does not fit the data or the format.");
create_exception!(hformat, UnsupportedError, Error, "The input is valid, but is not implemented or is past a limit.");
create_exception!(hformat, UsageError, Error, "The options are wrong or incomplete.");

pub fn raise(error: hformat::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Io(kind) => io::Error::new(kind, message).into(),
        ErrorKind::Corrupt => CorruptError::new_err(message),
        ErrorKind::BadValue | ErrorKind::Loss => BadValueError::new_err(message),
        ErrorKind::Schema => SchemaError::new_err(message),
        ErrorKind::Unsupported | ErrorKind::Limit => UnsupportedError::new_err(message),
        ErrorKind::Usage => UsageError::new_err(message),
        _ => Error::new_err(message),
    }
}
