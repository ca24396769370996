//! Dense copies of a view: on another device, or in another type.

use std::slice;

use truesum_device::{Api, Buffer};
use truesum_exact::{Options, refuse};
use truesum_gpu::Schedule;
use truesum_plan::copy::strided;
use truesum_plan::{Dim, Dims, HostBytes, Memory, OUT, Offsets, Place, VALUES, dense_strides, simplify};

use super::{Array, View};
use crate::{DType, Device, Op, Result};

const SLAB_BYTES: usize = 16 << 20;

impl View<'_> {
    /// A copy in C order on `device`, bit for bit.
    pub fn to_device(&self, device: &Device) -> Result<Array> {
        let mut array = Array::allocate(self.dtype, &self.shape, device)?;
        self.copy_to(array.target()).map(|()| array)
    }

    /// A copy in C order on `device`, in another real type. Each element is rounded once to a float; an integer type
    /// takes only the integers that it holds.
    pub fn cast(&self, dtype: DType, device: &Device) -> Result<Array> {
        if dtype == self.dtype {
            return self.to_device(device);
        }
        let mut array = Array::allocate(dtype, &self.shape, &self.device())?;
        self.cast_to(dtype, array.target())?;
        array.into_device(device)
    }

    /// Fills `to`, which is where this view is and has room for its elements as `dtype`.
    pub(crate) fn cast_to(&self, dtype: DType, to: Memory<'_>) -> Result<()> {
        if self.dtype.is_complex() || !(dtype.is_float() || (dtype.is_integer() && !self.dtype.is_float())) {
            refuse!(Type, "{} cannot be cast to {dtype}", self.dtype);
        }
        match to {
            Memory::Device(to) if self.is_beside(to) => {
                self.check_readable().and_then(|()| self.cast_on_gpu(dtype, to))
            }
            Memory::Device(_) => {
                self.to_device(&Device::CPU)?.view().cast(dtype, &Device::CPU)?.view().copy_to(to)
            }
            Memory::Host(to) => {
                // SAFETY: the caller's promise, and nothing else borrows it.
                let mut room = unsafe { slice::from_raw_parts_mut(to, self.len() * dtype.size()) };
                self.try_for_each_slab(|slab| {
                    let to = room.split_off_mut(..slab.len() * dtype.size()).unwrap_or_default();
                    truesum_cpu::cast((slab.as_bytes().unwrap_or_default(), self.dtype), (to, dtype))
                })
            }
        }
    }

    /// Whether a kernel can write `to` from this view.
    fn is_beside(&self, to: &Buffer) -> bool {
        self.memory.gpu() == Some(to.gpu()) && to.gpu().info().api != Api::WebGpu && !self.swapped
    }

    fn cast_on_gpu(&self, dtype: DType, to: &Buffer) -> Result<()> {
        let (mut schedule, from) =
            (Schedule::new(to.gpu())?, self.as_buffer().map(|(buffer, _)| (buffer, 0)));
        self.schedule_cast(&mut schedule, [Place::Array(VALUES), Place::Array(OUT)], dtype)?;
        // SAFETY: the launches were made for this view, and the caller promises room for it.
        unsafe { schedule.run_alone([from, None, None, Some((to, 0))]) }.map(drop)
    }

    /// Adds the launches that copy it from one place to another, in C order and in another type.
    pub(crate) fn schedule_cast(
        &self,
        schedule: &mut Schedule,
        places: [Place; 2],
        dtype: DType,
    ) -> Result<()> {
        let (mut rule, _) = Options::default().rule("a cast", Op::Max.definition(), self.dtype, None)?;
        let mut dims = self.axes_beside(&dense_strides(&self.shape, 1));
        rule.output = dtype;
        simplify(&mut dims);
        truesum_gpu::schedule_cast(schedule, &rule, places, Offsets::of(VALUES, self.offset), &dims)
    }

    /// Its axes, each with a step through another array.
    pub(crate) fn axes_beside(&self, strides: &[isize]) -> Dims {
        let dim = |((&len, &from), &to)| Dim { len, step: Offsets::of(VALUES, from) + Offsets::of(OUT, to) };
        self.shape.iter().zip(&self.strides).zip(strides).map(dim).collect()
    }

    /// Visits every element in C order, as host copies of at most 16 MiB each.
    #[doc(hidden)]
    pub fn try_for_each_slab(&self, mut visit: impl FnMut(Array) -> Result<()>) -> Result<()> {
        let mut waiting = vec![self.clone()];
        while let Some(mut head) = waiting.pop() {
            match head.shape.iter().position(|&len| len > 1) {
                Some(axis) if head.len() * head.dtype.size() > SLAB_BYTES => {
                    let (mut tail, half) = (head.clone(), head.shape[axis] / 2);
                    (head.shape[axis], tail.shape[axis]) = (half, tail.shape[axis] - half);
                    tail.offset += half as isize * tail.strides[axis];
                    waiting.extend([tail, head]);
                }
                _ => visit(head.to_device(&Device::CPU)?)?,
            }
        }
        Ok(())
    }

    /// Fills `to`, which has room for them, with its elements in C order.
    pub(crate) fn copy_to(&self, to: Memory<'_>) -> Result<()> {
        let bytes = self.len() * self.dtype.size();
        match (self.memory, to) {
            _ if bytes == 0 => {}
            // SAFETY: the view's elements are readable, and `to` is another allocation with room for them.
            (Memory::Host(_), Memory::Host(to)) => unsafe {
                let (size, mut dims) = (
                    self.dtype.part().size(),
                    self.axes_beside(&dense_strides(&self.shape, self.dtype.size())),
                );
                dims.push(Dim {
                    len: self.dtype.size() / size,
                    step: (Offsets::of(VALUES, 1) + Offsets::of(OUT, 1)) * size,
                });
                strided(size, self.swapped, self.memory.host(self.offset), to, &dims);
            },
            (Memory::Host(_), Memory::Device(to)) => self.upload(to)?,
            (Memory::Device(from), Memory::Host(to)) if self.is_dense() && !self.swapped => {
                // SAFETY: `to` has room for the bytes, and nothing else borrows it.
                from.read(self.offset as usize, unsafe { slice::from_raw_parts_mut(to, bytes) })?;
            }
            (_, Memory::Device(to))
                if self.is_beside(to) && !self.dtype.is_complex() && self.check_readable().is_ok() =>
            {
                self.cast_on_gpu(self.dtype, to)?
            }
            (Memory::Device(from), _) => {
                let extent = View::extent(self.dtype, &self.shape, &self.strides)?;
                let mut staged = HostBytes::zeroed(extent.len())?;
                from.read((self.offset + extent.start) as usize, &mut staged)?;
                View { memory: Memory::Host(staged.as_mut_ptr()), offset: -extent.start, ..self.clone() }
                    .copy_to(to)?;
            }
        }
        Ok(())
    }

    /// Sends a host view, packing it a slab at a time if it has gaps.
    fn upload(&self, to: &Buffer) -> Result<()> {
        if let Some(bytes) = self.as_bytes() {
            return Ok(to.write(0, bytes)?);
        }
        let mut sent = 0;
        self.try_for_each_slab(|slab| {
            let bytes = slab.as_bytes().unwrap_or_default();
            sent += bytes.len();
            Ok(to.write(sent - bytes.len(), bytes)?)
        })
    }
}
