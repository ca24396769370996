//! What a plain loop gives: one element after another in C order, each step rounded to the input's type.

use anyhow::Result;
use truesum::{Array, DType, Device, Element, Op, View, bf16, f16};

/// `None` for the operations and types in which a plain loop does not round. `present` is in C order.
pub fn reduce(
    op: Op,
    values: &View<'_>,
    present: Option<&View<'_>>,
    axes: Option<&[isize]>,
    exact: &Array,
) -> Result<Option<Array>> {
    let (rank, shape) = (values.shape().len() as isize, exact.shape());
    let reduced: Vec<_> = (0..rank)
        .map(|at| axes.is_none_or(|axes| axes.contains(&at) || axes.contains(&(at - rank))))
        .collect();
    let present = present.and_then(View::as_bytes);
    let result = match values.dtype() {
        _ if !matches!(op, Op::Sum | Op::Mean | Op::Prod) => return Ok(None),
        DType::F16 => typed(op, values, present, &reduced, shape, f16::from_f64),
        DType::BF16 => typed(op, values, present, &reduced, shape, bf16::from_f64),
        DType::F32 => typed(op, values, present, &reduced, shape, |x| x as f32),
        DType::F64 => typed(op, values, present, &reduced, shape, |x| x),
        _ => return Ok(None),
    };
    result.map(Some)
}

fn typed<T: Element + Into<f64>>(
    op: Op,
    values: &View<'_>,
    present: Option<&[u8]>,
    reduced: &[bool],
    shape: &[usize],
    round: fn(f64) -> T,
) -> Result<Array> {
    let mut totals = vec![round(if op == Op::Prod { 1.0 } else { 0.0 }); shape.iter().product()];
    let (mut steps, mut outputs) = (vec![0; reduced.len()], 1);
    for axis in (0..reduced.len()).rev().filter(|&axis| !reduced[axis]) {
        (steps[axis], outputs) = (outputs, outputs * values.shape()[axis]);
    }
    let (mut index, mut output) = (vec![0; reduced.len()], 0);
    let (mut counts, mut present) = (vec![0u64; totals.len()], present.unwrap_or_default().iter());
    values.try_for_each_slab(|slab| {
        for &x in slab.as_slice::<T>()? {
            if present.next() != Some(&0) {
                let (total, x): (f64, f64) = (totals[output].into(), x.into());
                totals[output] = round(if op == Op::Prod { total * x } else { total + x });
                counts[output] += 1;
            }
            for axis in (0..index.len()).rev() {
                (index[axis], output) = (index[axis] + 1, output + steps[axis]);
                if index[axis] < values.shape()[axis] {
                    break;
                }
                (output, index[axis]) = (output - steps[axis] * index[axis], 0);
            }
        }
        Ok(())
    })?;
    for (total, count) in totals.iter_mut().zip(counts) {
        // Any NaN is as good as another.
        let value = (*total).into() / if op == Op::Mean { count as f64 } else { 1.0 };
        *total = round(if value.is_nan() { f64::NAN } else { value });
    }
    Ok(View::from(&totals).reshape(shape)?.to_device(&Device::CPU)?)
}

/// The most steps through the type's values from a result to its exact counterpart.
pub fn worst_ulps(result: &Array, exact: &Array) -> u64 {
    let (dtype, size) = (exact.dtype().part(), exact.dtype().part().size());
    let sign = 1u64 << (8 * size - 1);
    let rank = |bytes: &[u8]| match bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) {
        bits if dtype.is_float() && bits & sign != 0 => -i128::from(bits ^ sign),
        bits => i128::from(bits),
    };
    let [results, exacts] = [result, exact].map(|array| array.as_bytes().unwrap_or_default().chunks(size));
    results.zip(exacts).map(|(a, b)| rank(a).abs_diff(rank(b)) as u64).max().unwrap_or(0)
}
