//! What truesum's own workload crates build on. It is no part of the public interface, and may change in
//! any release.

pub mod testing;

pub use fearless_simd;
use truesum_device::{Buffer, File, kernel_file};

use crate::array::Memory;
pub use crate::cpu::{Level, Team, with_default_float_mode};
pub use crate::exact::{Decimal, ExactSum};
pub use crate::tally::Keyed;
use crate::{Array, Cpu, DType, Device, Error, Op, Reduction, Result, View};

/// The twins of `truesum_math`, for a kernel's list of files.
pub const MATH_H: File = File { name: "truesum-math/kernels/math.h", text: truesum_math::C_SOURCE };
pub const RANDOM_H: File =
    File { name: "truesum-math/kernels/random.h", text: truesum_math::random::C_SOURCE };
pub const MATH_WGSL: File = File { name: "truesum-math/kernels/math.wgsl", text: truesum_math::WGSL_SOURCE };

/// Exact sums that a kernel makes as it goes, in [`SUM_WORDS`] each, for [`rounded_sums`].
pub const GROUP_SUMS_H: File = kernel_file!("group_sums.h");
pub const GROUP_SUMS_WGSL: File = kernel_file!("wgsl/group_sums.wgsl");

/// Compiles `$body`, and all that is inlined into it, for a [`Level`]'s instruction set.
#[doc(hidden)]
#[macro_export]
macro_rules! vectorized {
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::with_token!($level, $simd => {
            $crate::workload::fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
        })
    };
    ($level:expr, $body:expr) => {
        $crate::vectorized!($level, simd => $body)
    };
}

pub const SUM_WORDS: usize = 19;

/// Rounds each sum in a kernel's totals once, on their device. One with a term that was not finite is NaN.
pub fn rounded_sums(totals: &Buffer) -> Result<Vec<f64>> {
    // The last word counts those terms, and is weighted far beyond any sum of f32.
    let (two_to, beyond) = (|exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52), 400);
    let places: [f64; SUM_WORDS] = std::array::from_fn(|word| {
        two_to(if word + 1 < SUM_WORDS { 16 * word as i64 - 149 } else { beyond })
    });
    let words = View::from_buffer(totals, DType::I64)?.reshape(&[totals.len() / 8 / SUM_WORDS, SUM_WORDS])?;
    let sums = Reduction::new(Op::Dot).with(&places).axes(&[-1]).run(words)?.to_vec::<f64>()?;
    Ok(sums.into_iter().map(|sum| if sum < two_to(beyond - 1) { sum } else { f64::NAN }).collect())
}

pub fn level(cpu: &Cpu) -> Result<Level> {
    cpu.level()
}

/// An array of zeros on the host, or with unspecified contents on a GPU.
pub fn allocate(dtype: DType, shape: &[usize], device: &Device) -> Result<Array> {
    Array::allocate(dtype, shape, device.gpu())
}

/// A dense copy on `device` in another real type, each element rounded once.
pub fn converted(view: &View<'_>, dtype: DType, device: &Device) -> Result<Array> {
    if view.dtype == dtype && view.memory.gpu().is_none() {
        return view.to_device(device);
    }
    // The product of one element is that element, and keeps a zero's sign.
    Reduction::new(Op::Prod).axes(&[]).dtype(dtype).run(view)?.into_device(device)
}

/// The elements of a host array of the caller's own making.
pub fn elements_mut<T: bytemuck::Pod>(array: &mut Array) -> &mut [T] {
    bytemuck::cast_slice_mut(array.as_bytes_mut().expect("the array is on the host"))
}

/// The buffer of a little-endian view on a GPU, and the offset of its first element.
pub fn buffer_of<'a>(view: &View<'a>) -> Option<(&'a Buffer, usize)> {
    match view.memory {
        Memory::Device(buffer) if !view.swapped => Some((buffer, view.offset as usize)),
        _ => None,
    }
}

/// Whether a view is in C order with no gaps.
pub fn is_dense(view: &View<'_>) -> bool {
    view.is_dense()
}

/// The same memory as another type of the same size.
pub fn reinterpret<'a>(view: &View<'a>, dtype: DType) -> View<'a> {
    assert_eq!(view.dtype.size(), dtype.size());
    View { dtype, ..view.clone() }
}

/// The same elements with axes of one element added in front, up to `rank`.
pub fn with_rank<'a>(view: &View<'a>, rank: usize) -> View<'a> {
    let mut view = view.clone();
    while view.shape.len() < rank {
        view.shape.insert(0, 1);
        view.strides.insert(0, 0);
    }
    view
}

/// A vector of copies of `value`, or an error where the host has no room for it.
pub fn try_filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut filled = Vec::new();
    let bytes = len as u128 * size_of::<T>() as u128;
    filled
        .try_reserve_exact(len)
        .map_err(|_| Error::Resources(format!("could not allocate {bytes} bytes")))?;
    filled.resize(len, value);
    Ok(filled)
}
