//! The public way to ask for a reduction, and its translation into jobs for a back end.

mod backend;
mod lower;
mod partition;
mod plain;
mod prepare;
mod run;
mod sums;

use truesum_exact::{Options, refuse};
use truesum_plan::{Memory, PerAxis};

pub(crate) use self::run::placed;
pub use self::sums::ExactSums;
use crate::{Array, DType, Device, Element, Op, Result, Scalar, View};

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
    options: Options,
    device: Option<Device>,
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

/// Where a result goes.
enum Target<'a> {
    New(&'a mut Option<Array>),
    /// The caller's, on the host.
    Slice(&'a mut [u8]),
}

impl Target<'_> {
    fn memory(&mut self, dtype: DType, shape: &[usize], place: &Device) -> Result<Memory<'_>> {
        let len: usize = shape.iter().product();
        match self {
            Target::New(array) => Ok(array.insert(Array::for_result(dtype, shape, place)?).target()),
            Target::Slice(bytes) if bytes.len() == len * dtype.size() => Ok(Memory::Host(bytes.as_mut_ptr())),
            Target::Slice(bytes) => refuse!(
                Invalid,
                "the result has {len} elements, and the slice {}",
                bytes.len() / dtype.size()
            ),
        }
    }
}

impl<'a> Reduction<'a> {
    /// `op` over every axis, where the data is.
    #[inline]
    pub fn new(op: Op) -> Reduction<'a> {
        Reduction {
            op,
            axes: None,
            grid: None,
            keepdims: false,
            options: Options::default(),
            device: None,
            second: None,
            mask: None,
        }
    }

    /// Reduces only these axes. Negative ones count from the end.
    #[inline]
    pub fn axes(self, axes: &[isize]) -> Self {
        Reduction { axes: Some(PerAxis::from_slice(axes)), ..self }
    }

    /// Reduces tiles, to a coarser grid of this shape. Along each axis a tile is `in / out` long, and the
    /// last takes the remainder. `argmin` and `argmax` give the index within the tile.
    pub fn coarsen(self, shape: &[usize]) -> Self {
        Reduction { grid: Some(PerAxis::from_slice(shape)), ..self }
    }

    /// Keeps each reduced axis, with a length of one.
    #[inline]
    pub fn keepdims(self, keepdims: bool) -> Self {
        Reduction { keepdims, ..self }
    }

    /// The type of the result. The input is never cast first.
    pub fn dtype(self, dtype: DType) -> Self {
        Reduction { options: Options { dtype: Some(dtype), ..self.options }, ..self }
    }

    /// Runs on this device, wherever the data is. The result still goes where the data is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Reduction { device: Some(device.into()), ..self }
    }

    /// Leaves NaNs out, of the count too. With two arrays, a NaN in either leaves out the pair.
    #[inline]
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        Reduction { options: Options { skip_nan, ..self.options }, ..self }
    }

    /// For `var`, `std` and `sem`: divides by the count less this. By default it is 0, or 1 for `sem`.
    pub fn ddof(self, ddof: u64) -> Self {
        Reduction { options: Options { ddof: Some(ddof), ..self.options }, ..self }
    }

    /// For `min` and `max`: one more element of every output, in the input's type.
    pub fn initial(self, initial: impl Into<Scalar>) -> Self {
        Reduction { options: Options { initial: Some(initial.into()), ..self.options }, ..self }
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
        self.run_with_report(values).map(|(result, _)| result)
    }

    /// As [`run`](Self::run), and says how the result was reached.
    pub fn run_with_report<'v>(&self, values: impl Into<View<'v>>) -> Result<(Array, Report)> {
        let (values, mut result) = (values.into(), None);
        let report = run::run(self, &values, Target::New(&mut result))?;
        let result = result.expect("it was made");
        Ok((
            if values.memory.gpu().is_some() { result.into_device(&values.device())? } else { result },
            report,
        ))
    }

    /// Reduces `values` into a slice, which has an element for each output, in C order, and decides the result's type.
    /// After an error the slice holds zeros.
    ///
    /// On one thread of the CPU this allocates nothing, once the thread has scratch memory from a call like it. The
    /// exceptions are arrays of more than four dimensions, outputs that need a second pass, `logsumexp`, an extremum or
    /// its index in another type than the usual one, and an extremum with both a mask and `skip_nan`.
    ///
    /// ```
    /// use truesum::{Op, Reduction, View};
    ///
    /// let mut sums = [0f32; 2];
    /// Reduction::new(Op::Sum).axes(&[1]).run_into(View::from(&[1u8, 2, 3, 4]).reshape(&[2, 2])?, &mut sums)?;
    /// assert_eq!(sums, [3.0, 7.0]);
    /// # Ok::<(), truesum::Error>(())
    /// ```
    pub fn run_into<'v, T: Element>(&self, values: impl Into<View<'v>>, out: &mut [T]) -> Result<()> {
        // SAFETY: an element has no padding. What is left in the bytes is results of its type or zeros, and both are valid.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast::<u8>(), size_of_val(out)) };
        self.run_into_bytes(&values.into(), T::DTYPE, bytes).inspect_err(|_| bytes.fill(0))
    }

    /// Refuses what no arrays could make right.
    fn check(&self, device: &Device) -> Result<()> {
        self.options.check(self.op.name(), self.op.definition(), self.second.is_some())?;
        device.gpu().map_or(Ok(()), |gpu| truesum_gpu::check_supported(gpu, self.op))
    }

    fn run_into_bytes(&self, values: &View<'_>, dtype: DType, bytes: &mut [u8]) -> Result<()> {
        if let Some(other) = self.options.dtype.filter(|&other| other != dtype) {
            refuse!(Type, "dtype is {other} but the slice holds {dtype}, which would round the result twice");
        }
        let (request, mut target) = (self.clone().dtype(dtype), Target::Slice(bytes));
        match values.memory.gpu() {
            None => run::run(&request, values, target).map(drop),
            Some(_) => {
                let result = request.run(values)?;
                result.view().copy_to(target.memory(dtype, result.shape(), &Device::CPU)?)
            }
        }
    }
}
