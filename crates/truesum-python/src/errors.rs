use pyo3::PyErr;
use pyo3::exceptions::*;
use truesum::{Error, driver};

pyo3::import_exception!(numpy.exceptions, AxisError);

/// The exception that NumPy would raise.
pub fn translate(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Axis { axis, rank } => AxisError::new_err((axis, rank)),
        Error::Invalid(_) | Error::Empty(_) => PyValueError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::Overflow(_) => PyOverflowError::new_err(message),
        Error::ZeroWeights => PyZeroDivisionError::new_err(message),
        Error::Resources(_) | Error::Device(driver::Error::OutOfMemory { .. }) => {
            PyMemoryError::new_err(message)
        }
        Error::Unsupported(_) => PyNotImplementedError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// The `OSError` that Python's own `open` would raise.
pub fn translate_file(error: truesum_io::Error) -> PyErr {
    match &error.cause {
        truesum_io::Cause::Io(cause) => match cause.raw_os_error() {
            Some(number) => {
                PyOSError::new_err((number, cause.kind().to_string(), error.path.into_os_string()))
            }
            None => std::io::Error::new(cause.kind(), error.to_string()).into(),
        },
        _ => PyValueError::new_err(error.to_string()),
    }
}
