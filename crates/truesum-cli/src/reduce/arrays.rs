//! `reduce` on array files.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use truesum::{Accumulator, Array, Device, Op, Reduction};
use truesum_io::StoredArray;

use super::{Reduce, first_given};
use crate::options::open;

impl Reduce {
    pub(super) fn reduce_arrays(&self, first: StoredArray, out: &mut dyn Write) -> Result<()> {
        let for_tables = [
            ("--column", !self.column.is_empty()),
            ("--by", !self.by.is_empty()),
            ("--missing", !self.missing.is_empty()),
            ("--no-header", self.no_header),
            ("--totals", self.totals.is_some()),
        ];
        if let Some(flag) = first_given(for_tables) {
            bail!("{} holds an array, and {flag} is for tables", self.files[0].display());
        }
        let device = self.common.device(&self.device)?;
        let (name, result) = match self.op.parse::<Op>() {
            Ok(op) if self.files.len() == 1 && self.delivery.save_state.is_none() => {
                (op.name(), self.plainly(op, &first, &device)?)
            }
            _ => {
                let (rank, accumulator) = (first.view().shape().len(), self.accumulated(first, &device)?);
                let Some(result) = self.delivery.result_of(&accumulator)? else { return Ok(()) };
                (
                    accumulator.statistic().name(),
                    if self.keepdims { self.with_rank(result, rank)? } else { result },
                )
            }
        };
        self.delivery.deliver_array(name, &device, &result, self.common.json, out)
    }

    fn plainly(&self, op: Op, values: &StoredArray, device: &Device) -> Result<Array> {
        let companion = |file: &Option<PathBuf>, name: &Option<String>, flag| {
            (file.is_some() || name.is_some())
                .then(|| open(file.as_ref().unwrap_or(&self.files[0]), name.as_deref(), flag))
                .transpose()
        };
        let second = companion(&self.with, &self.with_array, "--with-array")?;
        let mask = companion(&self.mask, &self.mask_array, "--where-array")?;
        if op == Op::Dot && second.is_none() {
            bail!("dot needs a second array; give it with --with FILE or --with-array NAME");
        }
        let mut reduction = Reduction::new(op).device(device.clone());
        reduction = reduction.keepdims(self.keepdims).skip_nan(self.skip_nan).ddof(self.ddof);
        reduction = self.axis.iter().fold(reduction, |reduction, axes| reduction.axes(&axes.0));
        reduction = self.coarsen.iter().fold(reduction, |reduction, shape| reduction.coarsen(&shape.0));
        reduction = self.dtype.into_iter().fold(reduction, Reduction::dtype);
        reduction = self.initial.into_iter().fold(reduction, Reduction::initial);
        reduction = second.iter().map(|array| array.view()).fold(reduction, Reduction::with);
        reduction = mask.iter().map(|array| array.view()).fold(reduction, Reduction::mask);
        Ok(reduction.run(values.view())?)
    }

    fn reduces(&self, axis: usize, rank: usize) -> bool {
        self.axis.as_ref().is_none_or(|axes| {
            axes.0.contains(&(axis as isize)) || axes.0.contains(&(axis as isize - rank as isize))
        })
    }

    fn accumulated(&self, first: StoredArray, device: &Device) -> Result<Accumulator> {
        if let Some(flag) = self
            .plain_flag()
            .or(first_given([("--keepdims", self.keepdims && self.delivery.save_state.is_some())]))
        {
            bail!("{flag} does not go with count, several files or --save-state");
        } else if self.files.len() > 1 && !self.reduces(0, first.view().shape().len()) {
            bail!("several files are joined along axis 0, so --axis must include it");
        }
        let mut accumulator =
            Accumulator::new(self.op.parse()?).skip_nan(self.skip_nan).ddof(self.ddof).device(device.clone());
        accumulator = self.axis.iter().fold(accumulator, |accumulator, axes| accumulator.axes(&axes.0));
        accumulator = self.dtype.into_iter().fold(accumulator, Accumulator::dtype);
        let arrays = [Ok(first)].into_iter().chain(self.files[1..].iter().map(|path| self.source.open(path)));
        for (path, array) in self.files.iter().zip(arrays) {
            accumulator.add(array?.view()).map_err(|error| anyhow!("{}: {error}", path.display()))?;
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
