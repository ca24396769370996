//! The public way to ask for a reduction, and its translation into jobs for a back end.

mod axes;
mod lower;
mod pairing;
mod plain;
mod prepare;

pub(crate) use axes::resolve;
pub(crate) use lower::cast_initial;

use crate::array::PerAxis;
use crate::{Array, DType, Device, Op, Result, Scalar, View};

/// An operation and its options. It can be run on any number of arrays.
///
/// ```
/// use truesum::{Op, Reduction, View};
///
/// let readings = [1.0, f64::NAN, 3.0, 10.0, 20.0, 60.0];
/// let by_sensor = View::from(&readings).reshape(&[2, 3])?;
/// let spread = Reduction::new(Op::Var).axes(&[-1]).ddof(1).skip_nan(true).run(by_sensor)?;
/// assert_eq!(spread.to_vec::<f64>()?, [2.0, 700.0]);
///
/// let dot = Reduction::new(Op::Dot).with(&[1e16, 1.0, -1e16]).run(&[1.0, 1.0, 1.0])?;
/// assert_eq!(dot.item::<f64>()?, 1.0);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Reduction<'a> {
    op: Op,
    axes: Option<PerAxis<isize>>,
    grid: Option<PerAxis<usize>>,
    keepdims: bool,
    dtype: Option<DType>,
    device: Option<Device>,
    skip_nan: bool,
    ddof: u64,
    initial: Option<Scalar>,
    second: Option<View<'a>>,
    mask: Option<View<'a>>,
}

/// How a result was reached. The result itself never depends on this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Outputs that the fast estimate could not decide, and that were recomputed exactly. WebGPU
    /// estimates only products.
    pub recomputed: usize,
}

impl<'a> Reduction<'a> {
    /// `op` over every axis, where the data is.
    pub fn new(op: Op) -> Reduction<'a> {
        Reduction {
            op,
            axes: None,
            grid: None,
            keepdims: false,
            dtype: None,
            device: None,
            skip_nan: false,
            ddof: 0,
            initial: None,
            second: None,
            mask: None,
        }
    }

    /// Reduces only these axes. Negative ones count from the end.
    pub fn axes(self, axes: &[isize]) -> Self {
        Reduction { axes: Some(PerAxis::from_slice(axes)), ..self }
    }

    /// Reduces tiles, to a coarser grid of this shape. Along each axis a tile is `in / out` long, and the
    /// last takes the remainder. `argmin` and `argmax` give the index within the tile.
    pub fn coarsen(self, shape: &[usize]) -> Self {
        Reduction { grid: Some(PerAxis::from_slice(shape)), ..self }
    }

    /// Keeps each reduced axis, with a length of one.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Reduction { keepdims, ..self }
    }

    /// The type of the result. The input is never cast first.
    pub fn dtype(self, dtype: DType) -> Self {
        Reduction { dtype: Some(dtype), ..self }
    }

    /// Runs on this device, wherever the data is. The result still goes where the data is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Reduction { device: Some(device.into()), ..self }
    }

    /// Leaves NaNs out, of the count too. With two arrays, a NaN in either leaves out the pair.
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        Reduction { skip_nan, ..self }
    }

    /// For `var` and `std`: divides by the count less this.
    pub fn ddof(self, ddof: u64) -> Self {
        Reduction { ddof, ..self }
    }

    /// For `min` and `max`: one more element of every output, in the input's type.
    pub fn initial(self, initial: impl Into<Scalar>) -> Self {
        Reduction { initial: Some(initial.into()), ..self }
    }

    /// For `dot`, the other array; for `average`, the weights. The two broadcast as in NumPy.
    pub fn with(self, second: impl Into<View<'a>>) -> Self {
        Reduction { second: Some(second.into()), ..self }
    }

    /// Takes only the elements where this array of bool, broadcast to the input's shape, is true.
    pub fn mask(self, mask: impl Into<View<'a>>) -> Self {
        Reduction { mask: Some(mask.into()), ..self }
    }

    /// Reduces `values`. The result is complete on return, and is where `values` is.
    pub fn run<'v>(&self, values: impl Into<View<'v>>) -> Result<Array> {
        Ok(self.run_with_report(values)?.0)
    }

    /// As [`run`](Self::run), and says how the result was reached.
    pub fn run_with_report<'v>(&self, values: impl Into<View<'v>>) -> Result<(Array, Report)> {
        let mut report = Report::default();
        let result = prepare::run(self, &values.into(), &mut report)?;
        Ok((result, report))
    }
}
