use std::ops::Range;

use truesum_device::{Buffer, Gpu};
use truesum_exact::refuse;
use truesum_plan::{Memory, Operand, PerAxis, checked_len, dense_strides};

use crate::{DType, Device, Element, Error, Result};

/// A borrowed array with any strides, on the host or on a device. Nothing is copied to make one.
///
/// ```
/// use truesum::View;
///
/// let values = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let rows = View::from(&values).reshape(&[2, 3])?;
/// let columns = rows.transpose();
/// let every_other_reversed = View::from(&values).as_strided(&[3], &[-8], 16)?;
/// assert_eq!(columns.shape(), [3, 2]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct View<'a> {
    pub(crate) memory: Memory<'a>,
    /// Bytes from `memory` to the element whose indices are all zero.
    pub(crate) offset: isize,
    pub(crate) dtype: DType,
    pub(crate) swapped: bool,
    pub(crate) shape: PerAxis<usize>,
    pub(crate) strides: PerAxis<isize>,
}

impl<'a> View<'a> {
    pub(crate) fn dense(memory: Memory<'a>, dtype: DType, shape: &[usize]) -> View<'a> {
        let strides = dense_strides(shape, dtype.size());
        View { memory, offset: 0, dtype, swapped: false, shape: PerAxis::from_slice(shape), strides }
    }

    /// A dense view with no memory behind it, for working out launches.
    pub(crate) fn outline(dtype: DType, shape: &[usize]) -> Result<View<'static>> {
        checked_len(shape).map(|_| View::dense(Memory::Host(std::ptr::null_mut()), dtype, shape))
    }

    /// Little-endian bytes, with any alignment, as a one-dimensional array.
    pub fn from_bytes(bytes: &'a [u8], dtype: DType) -> Result<View<'a>> {
        View::flat(Memory::Host(bytes.as_ptr().cast_mut()), bytes.len(), dtype)
    }

    /// A device's buffer as a one-dimensional array.
    pub fn from_buffer(buffer: &'a Buffer, dtype: DType) -> Result<View<'a>> {
        View::flat(Memory::Device(buffer), buffer.len(), dtype)
    }

    fn flat(memory: Memory<'a>, bytes: usize, dtype: DType) -> Result<View<'a>> {
        if !bytes.is_multiple_of(dtype.size()) {
            refuse!(Invalid, "{bytes} bytes are not a whole number of {dtype}");
        }
        Ok(View::dense(memory, dtype, &[bytes / dtype.size()]))
    }

    /// Host memory that another library owns. `first` points at the element whose indices are all zero,
    /// and `strides` are in bytes.
    ///
    /// # Safety
    /// Every element must stay readable and unchanged for `'a`.
    pub unsafe fn from_raw_parts(
        first: *const u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        View::extent(dtype, shape, strides)?;
        let (shape, strides) = (PerAxis::from_slice(shape), PerAxis::from_slice(strides));
        Ok(View { memory: Memory::Host(first.cast_mut()), offset: 0, dtype, swapped: false, shape, strides })
    }

    /// The bytes that an array touches, as offsets from the element whose indices are all zero.
    pub fn extent(dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Range<isize>> {
        if shape.len() != strides.len() {
            refuse!(Invalid, "the shape {shape:?} does not go with the strides {strides:?}");
        }
        if checked_len(shape)? == 0 {
            return Ok(0..0);
        }
        let (mut low, mut high) = (0, dtype.size() as i128);
        for (&len, &stride) in shape.iter().zip(strides) {
            *(if stride < 0 { &mut low } else { &mut high }) += (len as i128 - 1) * stride as i128;
        }
        if high - low > 1 << 60 {
            refuse!(Invalid, "the strides {strides:?} reach further than any memory");
        }
        Ok(low as isize..high as isize)
    }

    /// The same elements in another shape. This view must be in C order with no gaps.
    pub fn reshape(&self, shape: &[usize]) -> Result<View<'a>> {
        if checked_len(shape)? != self.len() {
            refuse!(Invalid, "{} elements do not make the shape {shape:?}", self.len());
        }
        self.as_strided(shape, &dense_strides(shape, self.dtype.size()), 0)
    }

    /// Any elements of this view, which must be in C order with no gaps. `strides` and `offset` are in
    /// bytes; a stride may be negative or zero.
    pub fn as_strided(&self, shape: &[usize], strides: &[isize], offset: usize) -> Result<View<'a>> {
        if !self.is_dense() {
            refuse!(Invalid, "only a view in C order with no gaps can be given a new shape");
        }
        let (extent, bytes) = (View::extent(self.dtype, shape, strides)?, self.len() * self.dtype.size());
        if offset > bytes || extent.start + (offset as isize) < 0 || extent.end as usize > bytes - offset {
            refuse!(
                Invalid,
                "shape {shape:?} with strides {strides:?} at {offset} leaves the {bytes} bytes given"
            );
        }
        let (shape, strides) = (PerAxis::from_slice(shape), PerAxis::from_slice(strides));
        Ok(View { offset: self.offset + offset as isize, shape, strides, ..*self })
    }

    /// The same elements with the axes in reverse, which turns C order into Fortran order.
    pub fn transpose(&self) -> View<'a> {
        let mut view = self.clone();
        view.shape.reverse();
        view.strides.reverse();
        view
    }

    /// The same elements with one axis taken out and put back in at another place.
    pub fn move_axis(&self, from: usize, to: usize) -> Result<View<'a>> {
        let (mut view, rank) = (self.clone(), self.shape.len());
        if from.max(to) >= rank {
            return Err(Error::Axis { axis: from.max(to) as isize, rank });
        }
        let (len, stride) = (view.shape.remove(from), view.strides.remove(from));
        view.shape.insert(to, len);
        view.strides.insert(to, stride);
        Ok(view)
    }

    /// The same elements from last to first along `axis`.
    pub fn flip(&self, axis: usize) -> Result<View<'a>> {
        let len = *self.shape.get(axis).ok_or(Error::Axis { axis: axis as isize, rank: self.shape.len() })?;
        let mut view = self.clone();
        if !view.is_empty() {
            view.offset += (len - 1) as isize * self.strides[axis];
            view.strides[axis] = -self.strides[axis];
        }
        Ok(view)
    }

    /// The elements whose index along `axis` is in `range`.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<View<'a>> {
        let len = *self.shape.get(axis).ok_or(Error::Axis { axis: axis as isize, rank: self.shape.len() })?;
        if range.start > range.end || range.end > len {
            refuse!(Invalid, "{range:?} is not within the {len} elements of axis {axis}");
        }
        let mut view = self.clone();
        view.shape[axis] = range.len();
        view.offset += if view.is_empty() { 0 } else { range.start as isize * self.strides[axis] };
        Ok(view)
    }

    /// Its bytes, if it is on the host, little-endian, and in C order with no gaps.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        match self.memory {
            Memory::Host(_) if self.is_empty() => Some(&[]),
            // SAFETY: a dense view's elements are exactly these bytes, and are borrowed for `'a`.
            Memory::Host(base) if self.is_dense() && !self.swapped => Some(unsafe {
                std::slice::from_raw_parts(base.offset(self.offset), self.len() * self.dtype.size())
            }),
            _ => None,
        }
    }

    /// The address of its first element, if it is little-endian and on the host.
    #[doc(hidden)]
    pub fn as_ptr(&self) -> Option<*const u8> {
        (self.memory.gpu().is_none() && !self.swapped).then(|| self.memory.host(self.offset).cast_const())
    }

    /// The same bytes, read in the other byte order. Only the host can do that.
    pub fn swap_bytes(&self) -> View<'a> {
        View { swapped: !self.swapped && self.dtype.size() > 1, ..self.clone() }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The bytes between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where its elements are.
    pub fn device(&self) -> Device {
        self.memory.gpu().cloned().map_or(Device::CPU, Device::Gpu)
    }

    /// Its buffer and the byte offset of its first element, if it is little-endian and on a GPU.
    pub fn as_buffer(&self) -> Option<(&'a Buffer, usize)> {
        match self.memory {
            Memory::Device(buffer) if !self.swapped => Some((buffer, self.offset as usize)),
            _ => None,
        }
    }

    /// The same memory as another type of the same size.
    #[doc(hidden)]
    pub fn reinterpret(&self, dtype: DType) -> View<'a> {
        assert_eq!(self.dtype.size(), dtype.size());
        View { dtype, ..self.clone() }
    }

    /// The same elements with axes of one element added in front, up to `rank`.
    #[doc(hidden)]
    pub fn with_rank(&self, rank: usize) -> View<'a> {
        let mut view = self.clone();
        while view.shape.len() < rank {
            view.shape.insert(0, 1);
            view.strides.insert(0, 0);
        }
        view
    }

    /// Whether it is in C order with no gaps.
    pub fn is_dense(&self) -> bool {
        let dense = dense_strides(&self.shape, self.dtype.size());
        self.is_empty()
            || (0..dense.len()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis])
    }

    /// Refuses a view on a device whose kernels could not read it.
    pub(crate) fn check_readable(&self) -> Result<()> {
        let strides =
            self.shape.iter().zip(&self.strides).filter(|(len, _)| **len > 1).map(|(_, &stride)| stride);
        if self.is_empty() {
            Ok(())
        } else {
            truesum_gpu::check_readable(self.operand(), self.offset, strides)
        }
    }

    /// Refuses a view that launches on `gpu` could not read as it is.
    pub(crate) fn check_on(&self, gpu: &Gpu) -> Result<()> {
        if self.memory.gpu() != Some(gpu) {
            refuse!(
                Invalid,
                "a call on {gpu} can be prepared only for arrays there, and one is on {}",
                self.device()
            );
        }
        self.check_readable()
    }

    pub(crate) fn operand(&self) -> Operand<'a> {
        Operand { memory: self.memory, dtype: self.dtype.part(), swapped: self.swapped }
    }
}

impl<'a, T: Element> From<&'a [T]> for View<'a> {
    fn from(values: &'a [T]) -> View<'a> {
        View::dense(Memory::Host(values.as_ptr().cast_mut().cast()), T::DTYPE, &[values.len()])
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for View<'a> {
    fn from(values: &'a [T; N]) -> View<'a> {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for View<'a> {
    fn from(values: &'a Vec<T>) -> View<'a> {
        values.as_slice().into()
    }
}

impl<'a> From<&View<'a>> for View<'a> {
    fn from(view: &View<'a>) -> View<'a> {
        view.clone()
    }
}
