//! Applies a variable's conventions to a slab of its stored numbers.

use truesum::{Array, DType};

use super::conventions::{Conventions, Step};
use super::numbers::{Number, cast, with_type};
use crate::{Cause, reject};

/// Steps are taken in f64, which has every whole number below this.
const WHOLE_LIMIT: f64 = (1u64 << 53) as f64;

fn clear<T: Copy>(present: &mut [u8], stored: &[T], is_missing: impl Fn(T) -> bool) {
    present.iter_mut().zip(stored).for_each(|(present, &x)| *present &= u8::from(!is_missing(x)));
}

impl Step {
    /// An f32's product or sum is the same whether it is rounded at once or first to f64. Whole numbers that do
    /// not fit their type would wrap in NumPy, and are refused here.
    fn take(self, values: &mut [f64], present: &[u8]) -> Result<(), Cause> {
        let (Step::Times(_, dtype) | Step::Plus(_, dtype)) = self;
        match self {
            Step::Times(factor, _) => values.iter_mut().for_each(|x| *x *= factor),
            Step::Plus(offset, _) => values.iter_mut().for_each(|x| *x += offset),
        }
        let fits = |x: f64| x.abs() < WHOLE_LIMIT && Number::Real(x).exactly(dtype).is_some();
        if dtype == DType::F32 {
            values.iter_mut().for_each(|x| *x = f64::from(*x as f32));
        } else if dtype.is_integer()
            && values.iter().zip(present).any(|(&x, &present)| present == 1 && !fits(x))
        {
            reject!(
                "scale_factor or add_offset is a whole number, and unpacking overflows its type, {dtype}"
            );
        }
        Ok(())
    }
}

// The casts are between each pair of types, which are at times the same.
#[allow(clippy::unnecessary_cast)]
impl Conventions {
    /// For each element, 1 unless it is missing.
    pub fn presence(&self, stored: &Array) -> Result<Vec<u8>, Cause> {
        let mut present = vec![1; stored.len()];
        with_type!(self.stored, T => {
            let stored = stored.as_slice::<T>()?;
            for &mark in &self.missing {
                match cast!(mark, T) {
                    _ if mark.real().is_nan() => clear(&mut present, stored, |x| (x as f64).is_nan()),
                    mark => clear(&mut present, stored, |x| x == mark),
                }
            }
            let [least, greatest] = self.valid.map(|bound| bound.map(|bound| cast!(bound, T)));
            least.into_iter().for_each(|least| clear(&mut present, stored, |x| x < least));
            greatest.into_iter().for_each(|greatest| clear(&mut present, stored, |x| x > greatest));
        }, _ => unreachable!("only NetCDF's types have conventions"));
        Ok(present)
    }

    /// The values, with NaN where floats are missing.
    pub fn values(&self, stored: Array, present: &[u8]) -> Result<Array, Cause> {
        let mut values = if self.is_packed() { self.unpacked(&stored, present)? } else { stored };
        let gap = if self.dtype().is_float() { f64::NAN } else { 0.0 };
        with_type!(self.dtype(), T => {
            let elements = values.as_bytes_mut().unwrap_or_default().as_chunks_mut().0;
            for (element, &present) in elements.iter_mut().zip(present) {
                *element = if present == 1 { *element } else { (gap as T).to_le_bytes() };
            }
        }, _ => unreachable!("only NetCDF's types have conventions"));
        Ok(values)
    }

    fn unpacked(&self, stored: &Array, present: &[u8]) -> Result<Array, Cause> {
        let mut reals: Vec<f64> = with_type!(
            self.stored, T => stored.as_slice::<T>()?.iter().map(|&x| x as f64).collect(), _ => Vec::new()
        );
        self.steps.iter().try_for_each(|step| step.take(&mut reals, present))?;
        let mut values = Array::zeros(self.dtype(), stored.shape())?;
        with_type!(self.dtype(), T => {
            let elements = values.as_bytes_mut().unwrap_or_default().as_chunks_mut().0;
            elements.iter_mut().zip(reals).for_each(|(element, x)| *element = (x as T).to_le_bytes());
        }, _ => unreachable!("only NetCDF's types have conventions"));
        Ok(values)
    }
}
