//! Calls on another library's CUDA arrays, which run on its stream and in its memory.

use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use truesum::driver::Gpu;
use truesum::{Array, DType, Device, Prepared, Stream, View};

use crate::arrays::Input;
use crate::dlpack::{DeviceArray, Exchange};
use crate::errors::translate;

/// The library that a call is queued for.
#[derive(FromPyObject)]
pub struct Caller<'py>(
    /// One of its arrays.
    Bound<'py, PyAny>,
    /// Its current stream, unless DLPack's exchange interface gives that.
    Option<usize>,
    /// Takes that array, a shape and the name of a type, and returns a new array beside it and its address.
    Bound<'py, PyAny>,
    /// Whether to wait.
    bool,
);

/// The GPU that has all these arrays, or `None` if they are all on the host.
pub fn place_of(inputs: &[View<'_>]) -> PyResult<Option<Gpu>> {
    let device = inputs[0].device();
    if inputs[1..].iter().any(|input| input.device() != device) {
        return Err(PyBufferError::new_err("the arrays are on different devices"));
    }
    Ok(device.gpu().cloned())
}

impl<'py> Caller<'py> {
    fn empty(&self, shape: &[usize], dtype: &str) -> PyResult<(Bound<'py, PyAny>, u64)> {
        self.2.call1((&self.0, PyTuple::new(self.0.py(), shape)?, dtype))?.extract()
    }

    /// The same in the type of the caller's array, which for PyTorch takes half the time. Its exchange interface could
    /// allocate too, but `record_stream` does nothing for such a tensor.
    fn empty_alike(&self, shape: &[usize]) -> PyResult<(Bound<'py, PyAny>, u64)> {
        let (like, py) = (&self.0, self.0.py());
        let made = like.call_method1(intern!(py, "new_empty"), (PyTuple::new(py, shape)?,))?;
        Exchange::of(like)?.address(&made).map(|address| (made, address))
    }

    /// The result, as an array of this library's.
    pub fn run(&self, gpu: &Gpu, prepared: &Prepared, inputs: &[View<'_>]) -> PyResult<Bound<'py, PyAny>> {
        let (Caller(like, stream, _, waits), py, index) = (self, self.0.py(), gpu.info().index);
        let (result, out) = match stream {
            None if inputs.first().is_some_and(|first| first.dtype() == prepared.dtype()) => {
                self.empty_alike(prepared.shape())?
            }
            _ => self.empty(prepared.shape(), prepared.dtype().numpy_name())?,
        };
        let bytes = prepared.scratch_bytes();
        // Both allocators give freed memory only to later work on the same stream, so this may go before the kernels run.
        let (mut exchanged, mut own) = (None, None);
        let scratch = match stream {
            _ if bytes == 0 => 0,
            None => exchanged.insert(Exchange::of(like)?.allocate(index, bytes)?).address(),
            Some(_) => own.insert(self.empty(&[bytes], "uint8")?).1,
        };
        let stream = stream.map_or_else(|| Exchange::of(like)?.stream(py, index), Ok)?;
        let queue = || {
            let out_bytes = prepared.shape().iter().product::<usize>() * prepared.dtype().size();
            // SAFETY: the stream is the library's current one on this device, and it allocated both for that stream.
            let (stream, out, scratch) = unsafe {
                (
                    Stream::from_cuda(&Device::Gpu(gpu.clone()), stream)?,
                    gpu.borrow(out, out_bytes)?,
                    gpu.borrow(scratch, bytes)?,
                )
            };
            if *waits {
                prepared.run(&stream, inputs, &out, &scratch)
            } else {
                prepared.enqueue(&stream, inputs, &out, &scratch)
            }
        };
        py.detach(queue).map(|()| result).map_err(translate)
    }
}

/// Waits for every call that did not, on every stream, and raises an error that one of them had.
#[pyfunction]
pub fn synchronize(py: Python<'_>) -> PyResult<()> {
    py.detach(truesum::synchronize).map_err(translate)
}

/// The address of an array's first element on CUDA, for a caller that has made its own result.
#[pyfunction]
pub fn address_of(array: &Bound<'_, PyAny>) -> PyResult<u64> {
    let input = Input::new(array)?;
    let address = input.view()?.as_buffer().and_then(|(buffer, offset)| Some(buffer.lend()? + offset as u64));
    address.ok_or_else(|| PyBufferError::new_err("the array is not on CUDA"))
}

/// Memory on an array's device and its address, for a caller that has no allocator.
#[pyfunction]
pub fn bytes_beside(array: &Bound<'_, PyAny>, bytes: usize) -> PyResult<(DeviceArray, u64)> {
    let made =
        Array::allocate(DType::U8, &[bytes], &Input::new(array)?.view()?.device()).map_err(translate)?;
    let made = DeviceArray::new(made);
    let address = made.data() as u64;
    Ok((made, address))
}
