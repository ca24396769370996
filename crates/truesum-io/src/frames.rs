//! Reads a loop of frames a few at a time, in memory that does not grow with the file.

use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;

use truesum::{Array, DType, Device, View};

use crate::bytes::{Bytes, SLAB_BYTES};
use crate::convert::complex_from;
use crate::{Cause, StoredArray, reject};

/// The complex array whose parts are along the last axis.
fn paired(stored: &StoredArray) -> Result<StoredArray, Cause> {
    let view = stored.view();
    let shape = match view.shape() {
        _ if view.dtype().is_complex() || view.dtype() == DType::Bool => {
            reject!("it holds {}, not pairs of I and Q", view.dtype())
        }
        [shape @ .., 2] => shape,
        shape => reject!("its shape, {shape:?}, does not end in an axis of 2, for I and Q"),
    };
    let parts = [view.slice(shape.len(), 0..1)?, view.slice(shape.len(), 1..2)?];
    complex_from(parts, shape, stored.is_in_fortran_order(), &|| stored.release())
}

/// A stored array of two or three axes, as (frame, row, column).
pub struct Frames {
    stored: StoredArray,
    /// Each axis of the loop, as one of the stored array's.
    order: Order,
    missing: usize,
}

#[derive(Clone, Copy)]
enum Order {
    OneFrame,
    FramesAlong(usize),
    /// Frames first, and each one transposed.
    Transposed,
}

impl Frames {
    /// `axis` counts the frames, and may be negative. By default it is MATLAB's last, and otherwise the
    /// first. With `is_iq`, one more axis at the end holds I and Q. Missing values become NaN.
    pub fn new(stored: &StoredArray, axis: Option<isize>, is_iq: bool) -> Result<Frames, Cause> {
        let (values, from_matlab) = (stored.values_or_nan()?, stored.is_from_matlab());
        let missing = values.missing();
        let stored = if is_iq { paired(&values.array)? } else { values.array };
        let view = stored.view();
        let axis = match (view.shape().len(), axis) {
            (2, None) => return Ok(Frames { stored, order: Order::OneFrame, missing }),
            (2, Some(_)) => {
                reject!("it is one frame, of shape {:?}, so it has no axis of frames", view.shape())
            }
            (3, None) => 2 * usize::from(from_matlab),
            (3, Some(axis @ -3..3)) => axis.rem_euclid(3) as usize,
            (3, Some(axis)) => reject!("it has three axes, so there is no axis {axis}"),
            _ => reject!("its shape, {:?}, is neither a frame of two axes nor a loop of three", view.shape()),
        };
        let frames = Frames { stored, order: Order::FramesAlong(axis), missing };
        let view = frames.view();
        let slowest = (0..3).filter(|&axis| view.shape()[axis] > 1).max_by_key(|&axis| view.strides()[axis]);
        match slowest {
            Some(slowest @ 1..) if view.len() * view.dtype().size() > SLAB_BYTES => frames.gathered(slowest),
            _ => Ok(frames),
        }
    }

    /// Frames that are spread through the file would each take a pass over it, so they are gathered in one.
    fn gathered(&self, slowest: usize) -> Result<Frames, Cause> {
        let (view, dtype) = (self.view().move_axis(slowest, 1)?, self.dtype());
        let (shape, line_bytes) = (view.shape().to_vec(), view.shape()[2] * dtype.size());
        let step = (SLAB_BYTES / line_bytes / shape[0]).max(1);
        let bytes = Bytes::spool(|spool| -> Result<(), Cause> {
            spool.0.roll()?;
            for first in (0..shape[1]).step_by(step) {
                let slab = view.slice(1, first..shape[1].min(first + step))?.to_device(&Device::CPU)?;
                for (frame, lines) in
                    slab.as_bytes().unwrap_or_default().chunks(slab.shape()[1] * line_bytes).enumerate()
                {
                    spool.0.seek(SeekFrom::Start(((frame * shape[1] + first) * line_bytes) as u64))?;
                    spool.write_all(lines)?;
                }
                self.stored.release();
            }
            Ok(())
        })?;
        let order = if slowest == 1 { Order::FramesAlong(0) } else { Order::Transposed };
        Ok(Frames { stored: StoredArray::dense(bytes, dtype, &shape, false)?, order, missing: self.missing })
    }

    fn view(&self) -> View<'_> {
        let view = self.stored.view();
        let moved = match self.order {
            Order::OneFrame => Ok(view.with_rank(3)),
            Order::FramesAlong(axis) => view.move_axis(axis, 0),
            Order::Transposed => view.move_axis(2, 1),
        };
        moved.expect("the axes were checked")
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.view().dtype()
    }

    /// The frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.view().shape()[axis])
    }

    /// Whether it was stored with an axis of frames.
    pub fn is_loop(&self) -> bool {
        !matches!(self.order, Order::OneFrame)
    }

    /// How many values were missing, and are NaN.
    pub fn missing(&self) -> usize {
        self.missing
    }

    /// A copy of some frames.
    pub fn read(&self, frames: Range<usize>) -> truesum::Result<Array> {
        let copy = self.view().slice(0, frames)?.to_device(&Device::CPU);
        self.stored.release();
        copy
    }
}
