//! Cuts an array into parts that follow one another in C order, so that little of it is in memory at a time.

use std::ops::Range;

use truesum::View;

use crate::bytes::SLAB_BYTES;

/// So many f64 fill a slab.
pub(crate) const SLAB_LEN: usize = SLAB_BYTES / 8;

/// Boxes that cover a shape. `step` is given an axis and the elements under each of its indices, and says how many
/// indices to take at a time. After the first axis where that is more than one, the axes are whole.
pub(crate) fn regions(
    shape: &[usize],
    step: &dyn Fn(usize, usize) -> usize,
) -> impl Iterator<Item = Vec<Range<usize>>> + use<> {
    let mut is_whole = shape.contains(&0);
    let cut = |(axis, &len): (usize, &usize)| {
        let step = if is_whole { len } else { step(axis, shape[axis + 1..].iter().product()).min(len) };
        is_whole |= step > 1;
        (len, step.max(1), len.div_ceil(step.max(1)).max(1))
    };
    let cuts: Vec<_> = shape.iter().enumerate().map(cut).collect();
    (0..cuts.iter().map(|(.., count)| count).product()).map(move |mut index: usize| {
        let mut region = vec![0..0; cuts.len()];
        for (range, &(len, step, count)) in region.iter_mut().zip(&cuts).rev() {
            let start = index % count * step;
            (*range, index) = (start..len.min(start + step), index / count);
        }
        region
    })
}

/// Parts of at most `len` elements, as far as cutting only the first `axes` allows.
pub(crate) fn slabs<'a>(view: View<'a>, len: usize, axes: usize) -> impl Iterator<Item = View<'a>> {
    let step = |axis, inner| if axis < axes { len / inner } else { usize::MAX };
    regions(view.shape(), &step).map(move |region| {
        let sliced = region
            .into_iter()
            .enumerate()
            .try_fold(view.clone(), |view, (axis, range)| view.slice(axis, range));
        sliced.expect("the regions are within the shape")
    })
}
