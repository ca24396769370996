//! Matrix products, and the covariances that are built on them.

mod covariance;
mod operands;
mod run;

use std::sync::Arc;

pub use covariance::Covariance;
use operands::Operands;
use truesum_device::Gpu;

use crate::prepared::{Key, Outline, resident};
use crate::stream::has_streams;
use crate::{Array, DType, Device, Error, ErrorKind, Prepared, Report, Result, View};

/// A matrix product and its options. Each entry is the exact sum of its products and of any bias, rounded once.
///
/// The shapes are those of NumPy's `matmul`: vectors, matrices, and stacks of matrices whose leading axes broadcast. The types are
/// those of [`Op::Dot`](crate::Op::Dot).
///
/// ```
/// use truesum::{Matmul, View};
///
/// let a = View::from(&[1e16, 1.0, -1e16, 1.0, 2.0, 3.0]).reshape(&[2, 3])?;
/// let product = Matmul::new().bias(&[0.5]).run(a, &[1.0, 1.0, 1.0])?;
/// assert_eq!(product.to_vec::<f64>()?, [1.5, 6.5]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Matmul<'a> {
    bias: Option<View<'a>>,
    dtype: Option<DType>,
    device: Option<Device>,
}

/// The matrix product of `a` and `b`, where they are. [`Matmul`] has the options.
pub fn matmul<'a, 'b>(a: impl Into<View<'a>>, b: impl Into<View<'b>>) -> Result<Array> {
    Matmul::new().run(a, b)
}

/// An array for a result, or an error that gives its shape.
fn room_for(dtype: DType, shape: &[usize], place: &Device) -> Result<Array> {
    Array::for_result(dtype, shape, place).map_err(|error| match error.kind() {
        ErrorKind::Resources => Error::Resources(format!(
            "a result of shape {shape:?} is too large for the memory of {place}: {error}"
        )),
        _ => error,
    })
}

impl<'a> Matmul<'a> {
    /// With no bias, where the first factor is.
    pub fn new() -> Matmul<'a> {
        Matmul::default()
    }

    /// Adds this to each entry before it is rounded. It broadcasts to the result, and joins in the promotion of types.
    pub fn bias(self, bias: impl Into<View<'a>>) -> Self {
        Matmul { bias: Some(bias.into()), ..self }
    }

    /// The type of the result. The factors are never cast first.
    pub fn dtype(self, dtype: DType) -> Self {
        Matmul { dtype: Some(dtype), ..self }
    }

    /// Runs on this device, wherever the data is. The result still goes where the first factor is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Matmul { device: Some(device.into()), ..self }
    }

    /// Multiplies `a` by `b`. The result is complete on return, and is where `a` is.
    pub fn run<'x, 'y>(&self, a: impl Into<View<'x>>, b: impl Into<View<'y>>) -> Result<Array> {
        self.run_with_report(a, b).map(|(result, _)| result)
    }

    /// As [`run`](Self::run), and says how the result was reached.
    pub fn run_with_report<'x, 'y>(
        &self,
        a: impl Into<View<'x>>,
        b: impl Into<View<'y>>,
    ) -> Result<(Array, Report)> {
        let (operands, shape) = Operands::align(&a.into(), &b.into(), self.bias.as_ref())?;
        let (rule, home) = (operands.rule(self.dtype)?, operands.first.device());
        let device = self.device.as_ref().unwrap_or(&home);
        let place = if home.gpu() == device.gpu() { device } else { &Device::CPU };
        let mut result = room_for(rule.output, &shape, place)?;
        let recomputed = run::with_operands_on(place, &operands, |operands| {
            operands.views().into_iter().flatten().try_for_each(View::check_readable)?;
            let (Some(gpu), Some(out)) = (place.gpu().filter(|gpu| has_streams(gpu)), result.as_buffer())
            else {
                return run::run(device, operands, rule, &mut result);
            };
            self.cached(gpu, operands.views())?
                .run_alone(&Vec::from_iter(operands.views().into_iter().flatten().cloned()), out)
        })?;
        Ok((result.into_device(&home)?, Report { recomputed }))
    }

    /// Works out and compiles its launches, for arrays on CUDA or OpenCL that are laid out like `a`, `b` and its own bias. Those are
    /// then the inputs, in that order. No element is read.
    pub fn prepare<'x, 'y>(&self, a: impl Into<View<'x>>, b: impl Into<View<'y>>) -> Result<Prepared> {
        let (a, b) = (a.into(), b.into());
        let inputs = [Some(&a), Some(&b), self.bias.as_ref()];
        self.prepare_on(&resident(self.device.as_ref(), &a, inputs)?, inputs)
    }

    /// The same, or what an earlier call like it prepared.
    #[doc(hidden)]
    pub fn prepare_once(&self, a: &View<'_>, b: &View<'_>) -> Result<Arc<Prepared>> {
        let inputs = [Some(a), Some(b), self.bias.as_ref()];
        self.cached(&resident(self.device.as_ref(), a, inputs)?, inputs)
    }

    fn prepare_on(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Result<Prepared> {
        let outlines = inputs.map(|view| view.map(Outline::of));
        let [Some(a), Some(b), bias] = outlines.each_ref().map(|outline| outline.as_ref().map(Outline::view))
        else {
            unreachable!("there are factors")
        };
        let (operands, shape) = Operands::align(&a, &b, bias.as_ref())?;
        let rule = operands.rule(self.dtype)?;
        Ok(Prepared::new(run::schedule(gpu, &operands, rule)?, outlines, rule.output, &shape))
    }

    fn cached(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Result<Arc<Prepared>> {
        let mut key = Key::new(gpu, inputs);
        key.list(&[self.dtype.map_or(u64::MAX, |dtype| dtype as u64)]);
        key.found_or_else(|| self.prepare_on(gpu, inputs))
    }
}
