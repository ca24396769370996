//! The simple case: a whole slice, on the CPU.

use crate::{Cpu, Element, InstructionSet, Op, Reduction, Result, bf16, f16};

/// A real element, with the types that its reductions give.
pub trait Real: Element {
    /// A sum or a product: the float itself, or a `Result` of a 64-bit integer, which may overflow.
    type Total;
    /// A mean or a variance: the float itself, or `f64`.
    type Mean: Element;

    #[doc(hidden)]
    fn total(op: Op, values: &[Self]) -> Self::Total;
}

macro_rules! real {
    (floats $($type:ty),*) => {$(
        impl Real for $type {
            type Total = $type;
            type Mean = $type;

            fn total(op: Op, values: &[Self]) -> Self {
                infallible(op, values)
            }
        }
    )*};
    ($total:ty: $($type:ty),*) => {$(
        impl Real for $type {
            type Total = Result<$total>;
            type Mean = f64;

            fn total(op: Op, values: &[Self]) -> Result<$total> {
                whole(op, values)
            }
        }
    )*};
}

real!(floats f16, bf16, f32, f64);
real!(i64: bool, i8, i16, i32, i64);
real!(u64: u8, u16, u32, u64);

/// These functions have no way to report a malformed `TRUESUM_THREADS` or threads that will not
/// start. Neither can change a result, so they then run on the calling thread.
fn whole<T: Element, R: Element>(op: Op, values: &[T]) -> Result<R> {
    let reduction = Reduction::new(op);
    let result = match reduction.run(values) {
        Err(crate::Error::Invalid(_) | crate::Error::Resources(_)) => {
            reduction.device(Cpu::new().threads(1).instruction_set(InstructionSet::best())).run(values)
        }
        result => result,
    };
    result?.item()
}

fn infallible<T: Element, R: Element>(op: Op, values: &[T]) -> R {
    whole(op, values).expect("this operation has a result for every slice")
}

/// The exact sum, rounded once. An integer sum that does not fit 64 bits is an error.
///
/// ```
/// assert_eq!(truesum::sum(&[1.0f32, 2f32.powi(-24), 2f32.powi(-60)]), 1.0000001);
/// assert_eq!(truesum::sum(&[200u8, 200])?, 400);
/// # Ok::<(), truesum::Error>(())
/// ```
pub fn sum<T: Real>(values: &[T]) -> T::Total {
    T::total(Op::Sum, values)
}

/// The exact product, rounded once. An integer product that does not fit 64 bits is an error.
pub fn prod<T: Real>(values: &[T]) -> T::Total {
    T::total(Op::Prod, values)
}

/// The exact mean, rounded once; NaN for an empty slice.
pub fn mean<T: Real>(values: &[T]) -> T::Mean {
    infallible(Op::Mean, values)
}

/// The exact population variance, rounded once; NaN for an empty slice.
pub fn var<T: Real>(values: &[T]) -> T::Mean {
    infallible(Op::Var, values)
}

/// The square root of the exact population variance, rounded once; NaN for an empty slice.
pub fn std<T: Real>(values: &[T]) -> T::Mean {
    infallible(Op::Std, values)
}

/// The square root of the exact mean of the squares, rounded once; NaN for an empty slice.
pub fn rms<T: Real>(values: &[T]) -> T::Mean {
    infallible(Op::Rms, values)
}

/// The standard error of the mean, from the exact sample variance, rounded once; NaN for fewer than two elements.
pub fn sem<T: Real>(values: &[T]) -> T::Mean {
    infallible(Op::Sem, values)
}

/// The least element, NaN if any is NaN, and `None` for an empty slice.
pub fn min<T: Real>(values: &[T]) -> Option<T> {
    (!values.is_empty()).then(|| infallible(Op::Min, values))
}

/// The greatest element, NaN if any is NaN, and `None` for an empty slice.
pub fn max<T: Real>(values: &[T]) -> Option<T> {
    (!values.is_empty()).then(|| infallible(Op::Max, values))
}
