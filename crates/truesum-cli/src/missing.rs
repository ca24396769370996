//! Reductions that leave out the missing values of NetCDF variables.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use truesum::{Array, DType, Device, Error, Op, Reduction, Scalar, View};
use truesum_io::{Cause, StoredArray, Values};

use crate::present;

/// For a variable whose conventions could not be applied.
pub fn explain(cause: Cause, path: &Path) -> anyhow::Error {
    match cause {
        Cause::Contents(_) => anyhow!("{}; --stored gives the raw numbers", cause.at(path)),
        _ => cause.at(path).into(),
    }
}

/// Says how many of an array's values were left out, if any were.
pub fn note(path: &Path, missing: usize, array: &StoredArray) {
    if missing > 0 {
        let len: usize = array.shape().iter().product();
        present::say(format_args!("note: {}: skipped {missing} missing of {len} values", path.display()));
    }
}

/// All of an array's values, for a reduction that will skip the missing ones.
pub fn values_of(array: &StoredArray, path: &Path) -> Result<Values> {
    let values = array.values().map_err(|cause| explain(cause, path))?;
    note(path, values.missing(), array);
    Ok(values)
}

/// NetCDF has no bool, so a variable of zeros and ones is a mask, which is false where it is missing.
pub fn mask_of(values: &Values) -> Result<Array> {
    let of = |op, axes: Option<&[isize]>| {
        let reduction = axes.into_iter().fold(Reduction::new(op), Reduction::axes);
        values.present().into_iter().fold(reduction, Reduction::mask)
    };
    let total = |op| of(op, None).dtype(DType::F64).run(values.view())?.item::<f64>();
    let ones = of(Op::CountNonzero, None).run(values.view())?.item::<i64>()? as f64;
    // The mean and the mean square of the others are both 1 only if each one is.
    if total(Op::Sum)? != ones || total(Op::SumSquares)? != ones {
        bail!("a NetCDF variable is a mask only if all its values are 0 or 1");
    }
    Ok(of(Op::Any, Some(&[])).run(values.view())?)
}

/// True where both are, once they are broadcast.
pub fn both(a: View<'_>, b: View<'_>) -> Result<Array> {
    if let Some(other) = [a.dtype(), b.dtype()].into_iter().find(|&dtype| dtype != DType::Bool) {
        bail!("a mask must be bool, not {other}");
    }
    let products = Reduction::new(Op::Dot).with(b).axes(&[]).dtype(DType::U8).run(a)?;
    Ok(products.view().reinterpret(DType::Bool).to_device(&Device::CPU)?)
}

/// Runs a reduction on the elements that are `present`. Where none is, `min` and `max` give NaN, as `mean` does.
pub fn reduce(
    reduction: Reduction<'_>,
    skip_nan: bool,
    values: View<'_>,
    present: Option<View<'_>>,
) -> Result<Array> {
    let Some(present) = present else { return Ok(reduction.run(values)?) };
    let reduction = reduction.mask(&present);
    let op = match reduction.run(&values) {
        Err(Error::Empty(op)) if !values.is_empty() => op,
        done => return Ok(done?),
    };
    if !matches!(op, Op::Min | Op::Max) {
        bail!("{op} has no result where every value is missing");
    }
    let is_skipping = skip_nan && values.dtype().is_float();
    let initial = if is_skipping { Scalar::Float(f64::NAN) } else { never_chosen(op, values.dtype()) };
    let mut result = reduction.clone().initial(initial).run(&values)?;
    if !result.dtype().is_float() {
        bail!(
            "{op} has no whole result where every value is missing; give --initial, or --dtype f64 for NaN"
        );
    }
    // The same reduction of the mask itself is 1 just where it has an element.
    let ones = present.reinterpret(DType::U8);
    let found = reduction.initial(if op == Op::Min { 2 } else { 0 }).dtype(DType::U8).run(ones)?;
    let nan = View::from(&[f64::NAN]).cast(result.dtype(), &Device::CPU)?;
    let nan = nan.as_bytes().unwrap_or_default();
    let elements = result.as_bytes_mut().unwrap_or_default().chunks_exact_mut(nan.len());
    elements
        .zip(found.as_slice::<u8>()?)
        .filter(|(_, found)| **found != 1)
        .for_each(|(element, _)| element.copy_from_slice(nan));
    Ok(result)
}

/// The greatest of a type for `min`, and the least for `max`.
fn never_chosen(op: Op, dtype: DType) -> Scalar {
    let unused_bits = 64 - 8 * dtype.size();
    match (op == Op::Min, dtype.is_signed_integer()) {
        (is_min, _) if dtype.is_float() => {
            Scalar::Float(if is_min { f64::INFINITY } else { f64::NEG_INFINITY })
        }
        (is_min, true) => Scalar::Int(if is_min { i64::MAX } else { i64::MIN } >> unused_bits),
        (is_min, false) => Scalar::UInt(if is_min { u64::MAX >> unused_bits } else { 0 }),
    }
}
