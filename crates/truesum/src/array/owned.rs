use truesum_device::Buffer;
use truesum_exact::refuse;
use truesum_plan::{HostBytes, Memory, PerAxis, checked_len};

use crate::{DType, Device, Element, Error, Result, View};

/// An array in C order that owns its memory, on the host or on a device.
#[derive(Debug)]
pub struct Array {
    storage: Storage,
    dtype: DType,
    shape: PerAxis<usize>,
}

#[derive(Debug)]
enum Storage {
    Host(HostBytes),
    Device(Buffer),
}

impl Array {
    /// An array of zeros on the host.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Array> {
        Array::allocate(dtype, shape, &Device::CPU)
    }

    /// An array of zeros on the host, or with unspecified contents on a GPU.
    pub fn allocate(dtype: DType, shape: &[usize], device: &Device) -> Result<Array> {
        Array::new(dtype, shape, device, HostBytes::zeroed)
    }

    /// An array for a back end to fill. On the host too, its contents are unspecified.
    pub(crate) fn for_result(dtype: DType, shape: &[usize], device: &Device) -> Result<Array> {
        Array::new(dtype, shape, device, HostBytes::for_result)
    }

    fn new(
        dtype: DType,
        shape: &[usize],
        device: &Device,
        on_host: fn(usize) -> Result<HostBytes>,
    ) -> Result<Array> {
        let bytes = checked_len(shape)? * dtype.size();
        let storage = match device.gpu() {
            None => Storage::Host(on_host(bytes)?),
            Some(gpu) => Storage::Device(gpu.allocate(bytes)?),
        };
        Ok(Array { storage, dtype, shape: PerAxis::from_slice(shape) })
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis. A single result has no axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.view().device()
    }

    /// Borrows it, to reduce it or to rearrange its axes.
    pub fn view(&self) -> View<'_> {
        let memory = match &self.storage {
            Storage::Host(bytes) => Memory::Host(bytes.as_ptr().cast_mut()),
            Storage::Device(buffer) => Memory::Device(buffer),
        };
        View::dense(memory, self.dtype, &self.shape)
    }

    /// The same elements on `device`. They are copied only if they are elsewhere.
    pub fn into_device(self, device: &Device) -> Result<Array> {
        if self.view().memory.gpu() == device.gpu() { Ok(self) } else { self.view().to_device(device) }
    }

    /// Its bytes, if it is on the host.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.storage {
            Storage::Host(bytes) => Some(bytes),
            Storage::Device(_) => None,
        }
    }

    /// Its bytes to write, if it is on the host.
    pub fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        match &mut self.storage {
            Storage::Host(bytes) => Some(bytes),
            Storage::Device(_) => None,
        }
    }

    /// The bytes of a host array of the caller's own making, as any plain type.
    #[doc(hidden)]
    pub fn elements_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.as_bytes_mut().expect("the array is on the host"))
    }

    /// Its buffer, if it is on a device.
    pub fn as_buffer(&self) -> Option<&Buffer> {
        match &self.storage {
            Storage::Host(_) => None,
            Storage::Device(buffer) => Some(buffer),
        }
    }

    /// The same elements in another shape.
    pub fn into_shape(self, shape: &[usize]) -> Result<Array> {
        self.view().reshape(shape)?;
        Ok(Array { shape: PerAxis::from_slice(shape), ..self })
    }

    /// Its elements, which must be on the host and of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        if T::DTYPE != self.dtype {
            refuse!(Type, "the array holds {}, not {}", self.dtype, T::DTYPE);
        }
        let Some(bytes) = self.as_bytes() else {
            refuse!(Invalid, "the array is on {}; copy it with to_vec", self.device());
        };
        bytemuck::checked::try_cast_slice(bytes)
            .map_err(|_| Error::Invalid("a bool is neither 0 nor 1".into()))
    }

    /// A copy of its elements, from wherever they are.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        match self.storage {
            Storage::Host(_) => Ok(self.as_slice()?.to_vec()),
            Storage::Device(_) => self.view().to_device(&Device::CPU)?.to_vec(),
        }
    }

    /// Its only element.
    pub fn item<T: Element>(&self) -> Result<T> {
        if self.len() != 1 {
            refuse!(Invalid, "the array has {} elements, not one", self.len());
        }
        Ok(self.to_vec()?[0])
    }

    /// Its memory, for a back end to fill.
    pub(crate) fn target(&mut self) -> Memory<'_> {
        match &mut self.storage {
            Storage::Host(bytes) => Memory::Host(bytes.as_mut_ptr()),
            Storage::Device(buffer) => Memory::Device(buffer),
        }
    }
}

impl<'a> From<&'a Array> for View<'a> {
    fn from(array: &'a Array) -> View<'a> {
        array.view()
    }
}
