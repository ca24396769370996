//! Conversions to and from the `ndarray` crate.

use ndarray::{ArrayBase, ArrayD, ArrayView, Data, Dimension};

use crate::{Array, Element, Error, Result, View};
use truesum_plan::Memory;

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    fn from(array: ArrayView<'a, T, D>) -> View<'a> {
        View {
            memory: Memory::Host(array.as_ptr().cast_mut().cast()),
            offset: 0,
            dtype: T::DTYPE,
            swapped: false,
            shape: array.shape().into(),
            // Only an axis of one element can have a stride that overflows, and that is never used.
            strides: array
                .strides()
                .iter()
                .map(|stride| stride.wrapping_mul(size_of::<T>() as isize))
                .collect(),
        }
    }
}

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for View<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> View<'a> {
        array.view().into()
    }
}

impl Array {
    /// A copy as an `ndarray` array.
    ///
    /// ```
    /// use truesum::{Op, Reduction};
    ///
    /// let table = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    /// let sums = Reduction::new(Op::Sum).axes(&[1]).run(table.t())?;
    /// assert_eq!(sums.to_ndarray::<f64>()?, ndarray::array![4.0, 6.0].into_dyn());
    /// # Ok::<(), truesum::Error>(())
    /// ```
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()?)
            .map_err(|error| Error::Invalid(error.to_string()))
    }
}
