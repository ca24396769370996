//! `reduce` on array files.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use truesum::{Accumulator, Array, Device, Error, Op, Reduction, Statistic, View};
use truesum_io::{StoredArray, Values};

use super::Reduce;
use super::companions::Mask;
use crate::coordinates::Grid;
use crate::dimensions::{Axes, check_same};
use crate::options::first_given;
use crate::paths::in_file;
use crate::units::Units;
use crate::{missing, present};

/// An accumulator goes through all its results for each slab, so a slab has at least this many values for each.
const VALUES_FOR_EACH_RESULT: usize = 8;

impl Reduce {
    /// An array has only one.
    pub(super) fn op(&self) -> &str {
        &self.ops.0[0]
    }

    pub(super) fn reduce_arrays(&self, first: StoredArray, out: &mut dyn Write) -> Result<()> {
        if let Some(flag) = self.tables.first_given() {
            bail!("{} holds an array, and {flag} is for tables", self.files[0].display());
        } else if self.ops.0.len() > 1 {
            bail!(
                "{} holds an array, and several operations at once are for tables",
                self.files[0].display()
            );
        }
        if self.op().parse().is_ok_and(|op: Op| op == Op::Dot)
            && self.with.is_none()
            && self.with_array.is_none()
        {
            bail!("dot needs a second array; give it with --with FILE or --with-array NAME");
        }
        let device = self.common.device(&self.device)?;
        let is_plain = self.files.len() == 1 && self.delivery.save_state.is_none();
        let (name, result) = match self.op().parse::<Op>() {
            _ if matches!(self.op(), "median" | "quantile") => {
                (self.op(), self.quantiles_of(first, &device)?)
            }
            Ok(op) if is_plain && !self.is_better_accumulated(&first, &device) => {
                (op.name(), self.plainly(op, &first, &device)?)
            }
            _ => {
                let (rank, accumulator) = (first.shape().len(), self.accumulated(first, &device)?);
                let result =
                    self.delivery.result_of(&accumulator).map_err(|error| match error.downcast_ref() {
                        Some(Error::Empty(op)) => {
                            anyhow!("integers have no {op} where every value is missing")
                        }
                        _ => error,
                    });
                let Some(result) = result? else { return Ok(()) };
                (
                    accumulator.statistic().name(),
                    if self.keepdims { self.with_rank(result, rank)? } else { result },
                )
            }
        };
        present::result(out, name, &device, &result, self.delivery.output.as_deref(), self.common.json)
    }

    /// How many axes from the first are all reduced, or all kept. Cutting only those gives slabs that are all for
    /// the same results, or each for its own.
    fn leading_axes(&self, shape: &[usize], are_reduced: bool) -> usize {
        let is_alike = |&axis: &usize| shape[axis] == 1 || self.reduces(axis, shape.len()) == are_reduced;
        let count = (0..shape.len()).take_while(is_alike).count();
        if shape[..count].iter().all(|&len| len == 1) { 0 } else { count }
    }

    fn is_streamed(&self, array: &StoredArray, are_reduced: bool) -> bool {
        array.is_packed_and_large()
            && self.plain_flag().is_none()
            && self.leading_axes(array.shape(), are_reduced) > 0
    }

    /// An accumulator takes a packed variable slab by slab.
    fn is_better_accumulated(&self, array: &StoredArray, device: &Device) -> bool {
        let is_possible = self.op().parse::<Statistic>().is_ok() && matches!(device, Device::Cpu(_));
        is_possible && array.dtype().is_float() && self.is_streamed(array, true)
    }

    fn plainly(&self, op: Op, array: &StoredArray, device: &Device) -> Result<Array> {
        let mut reduction = Reduction::new(op).device(device.clone());
        reduction = reduction.keepdims(self.keepdims).skip_nan(self.skip_nan);
        reduction = self.ddof.into_iter().fold(reduction, Reduction::ddof);
        reduction = self.axis.iter().fold(reduction, |reduction, axes| reduction.axes(&axes.numbers));
        reduction = self.coarsen.iter().fold(reduction, |reduction, shape| reduction.coarsen(&shape.0));
        reduction = self.dtype.into_iter().fold(reduction, Reduction::dtype);
        reduction = self.initial.into_iter().fold(reduction, Reduction::initial);
        if self.is_streamed(array, false) {
            self.by_slabs(&reduction, array)
        } else {
            self.whole(op, reduction, array)
        }
    }

    fn whole(&self, op: Op, reduction: Reduction<'_>, array: &StoredArray) -> Result<Array> {
        let second = self.companion(array, (&self.with, &self.with_array), "--with-array")?;
        let mask = self.mask_for(array)?;
        let mask = mask.as_ref().map(Mask::view).transpose()?;
        let values = missing::values_of(array, &self.files[0])?;

        // An array with nothing missing stands in for its own mask, which has its shape.
        let stand_in = |array| Values::present(array).unwrap_or(Values::view(array));
        let axes = self.axis.as_ref().map(|axes| &axes.numbers[..]);
        let (mut ours, mut theirs, mut reduction) = (stand_in(&values), None, reduction);
        if let Some((second, alignment, _)) = &second {
            let [own, other] = truesum::paired(op, [ours, alignment.apply(stand_in(second))?], axes)?;
            (ours, theirs) = (own, (second.missing() > 0).then_some(other));
            reduction = reduction.with(alignment.apply(second.view())?);
        }
        let shape = ours.shape().to_vec();
        let mut masks = (values.missing() > 0).then_some(ours).into_iter().chain(theirs);

        let result = match masks.next() {
            None => mask.into_iter().fold(reduction, Reduction::mask).run(values.view())?,
            Some(first) => {
                let join = |all: Option<Array>, next: View<'_>| {
                    missing::both(all.as_ref().map_or(first.clone(), Array::view), next).map(Some)
                };
                let all = masks.chain(mask).try_fold(None, join)?;
                missing::reduce(
                    reduction,
                    self.skip_nan,
                    values.view(),
                    Some(all.as_ref().map_or(first, Array::view)),
                )?
            }
        };
        if let Some((weights, ..)) = &second
            && op == Op::Average
            && shape.iter().product::<usize>() > values.view().len()
        {
            present::warn(format_args!(
                "the weights, of shape {:?}, enlarge the values from {:?} to {shape:?}, so that each value is taken \
                 with several weights; if it should have one, give both arrays the same shape",
                weights.view().shape(),
                array.shape()
            ));
        }
        Ok(result)
    }

    /// Where each slab has results of its own.
    fn by_slabs(&self, reduction: &Reduction<'_>, array: &StoredArray) -> Result<Array> {
        let (path, shape) = (&self.files[0], array.shape());
        let kept = (0..shape.len()).filter_map(|axis| match self.reduces(axis, shape.len()) {
            true => self.keepdims.then_some(1),
            false => Some(shape[axis]),
        });
        let (kept, mut results, mut done, mut skipped) = (Vec::from_iter(kept), None, 0, 0);
        for slab in
            array.slabs(self.leading_axes(shape, false), 0).map_err(|cause| missing::explain(cause, path))?
        {
            let slab = slab.map_err(|cause| missing::explain(cause, path))?;
            let some = missing::reduce(reduction.clone(), self.skip_nan, slab.view(), slab.present())?;
            let all = results.take().map_or_else(|| Array::zeros(some.dtype(), &kept), Ok)?;
            let bytes = some.as_bytes().unwrap_or_default();
            results.insert(all).as_bytes_mut().unwrap_or_default()[done..][..bytes.len()]
                .copy_from_slice(bytes);
            (done, skipped) = (done + bytes.len(), skipped + slab.missing());
        }
        missing::note(path, skipped, array);
        Ok(results.expect("every array has a slab"))
    }

    pub(super) fn reduces(&self, axis: usize, rank: usize) -> bool {
        self.axis.as_ref().is_none_or(|axes| {
            axes.numbers.contains(&(axis as isize)) || axes.numbers.contains(&(axis as isize - rank as isize))
        })
    }

    /// The array of each file. Where axes are named, all must have the first one's dimensions. A dimension that
    /// either file keeps must not be another axis of the other, and its coordinates must run the same way.
    pub(super) fn each_array(&self, first: StoredArray) -> impl Iterator<Item = Result<StoredArray>> {
        let (theirs, are_named) = (
            first.dimensions().unwrap_or_default().to_vec(),
            self.axis.as_ref().is_some_and(Axes::has_names),
        );
        let (mut grid, mut units) = (Grid::of(&self.files[0], &first), Units::default());
        units.compare_array(&self.files[0], &first);
        let open = move |path: &PathBuf| {
            let array = self.source.open(path)?;
            let (names, shape) = (array.dimensions().unwrap_or_default(), array.shape());
            let kept = names.iter().enumerate().filter(|&(axis, _)| !self.reduces(axis, shape.len()));
            let has_moved = |(axis, name): (usize, &String)| {
                let first = theirs.get(axis);
                first != Some(name)
                    && (theirs.contains(name) || first.is_some_and(|first| names.contains(first)))
            };
            if are_named || kept.clone().any(has_moved) {
                check_same(&theirs, &array).map_err(in_file(path))?;
            }
            for (axis, name) in kept {
                if grid.is_reversed_in(path, &array, axis)? {
                    bail!(
                        "{}: its coordinates along {name:?} are the first file's in reverse",
                        path.display()
                    );
                }
            }
            units.compare_array(path, &array);
            Ok(array)
        };
        [Ok(first)].into_iter().chain(self.files[1..].iter().map(open))
    }

    fn accumulated(&self, first: StoredArray, device: &Device) -> Result<Accumulator> {
        if let Some(flag) = self
            .plain_flag()
            .or(first_given([("--keepdims", self.keepdims && self.delivery.save_state.is_some())]))
        {
            bail!("{flag} does not go with count, several files or --save-state");
        } else if self.files.len() > 1 && !self.reduces(0, first.shape().len()) {
            bail!("several files are joined along axis 0, so --axis must include it");
        }
        let mut accumulator =
            Accumulator::new(self.op().parse()?).skip_nan(self.skip_nan).device(device.clone());
        accumulator = self.ddof.into_iter().fold(accumulator, Accumulator::ddof);
        accumulator = self.axis.iter().fold(accumulator, |accumulator, axes| accumulator.axes(&axes.numbers));
        accumulator = self.dtype.into_iter().fold(accumulator, Accumulator::dtype);
        for (path, array) in self.files.iter().zip(self.each_array(first)) {
            let (array, mut skipped) = (array?, 0);
            let shape = array.shape();
            let kept = (0..shape.len()).filter(|&axis| !self.reduces(axis, shape.len()));
            let len = kept.fold(VALUES_FOR_EACH_RESULT, |len, axis| len.saturating_mul(shape[axis]));
            let slabs = array.slabs(self.leading_axes(shape, true), len);
            for slab in slabs.map_err(|cause| missing::explain(cause, path))? {
                let slab = slab.map_err(|cause| missing::explain(cause, path))?;
                let added = match slab.present() {
                    Some(present) => accumulator.add_masked(slab.view(), present),
                    None => accumulator.add(slab.view()),
                };
                added.map_err(in_file(path))?;
                skipped += slab.missing();
            }
            missing::note(path, skipped, &array);
        }
        Ok(accumulator)
    }

    fn with_rank(&self, result: Array, rank: usize) -> Result<Array> {
        let mut kept = result.shape().iter().copied();
        let shape: Vec<_> =
            (0..rank).flat_map(|axis| if self.reduces(axis, rank) { Some(1) } else { kept.next() }).collect();
        Ok(result.into_shape(&shape)?)
    }
}
