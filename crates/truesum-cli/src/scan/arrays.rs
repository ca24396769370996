//! `scan` on an array file.

use std::io::Write;

use anyhow::{Result, bail};
use truesum::{Array, DType, Device, Op, Reduction};
use truesum_io::{StoredArray, Values};

use super::plot::{MOST_LINES, Plot};
use super::{Request, Scan};
use crate::options::first_given;
use crate::{missing, present};

impl Scan {
    pub(super) fn scan_array(
        &self,
        request: Request,
        array: &StoredArray,
        out: &mut dyn Write,
    ) -> Result<()> {
        let path = &self.files[0];
        if let Some(flag) = self.rows.first_given().or(first_given([("--keep", !self.keep.is_empty())])) {
            bail!("{} holds an array, and {flag} is for tables", path.display());
        } else if self.files.len() > 1 {
            bail!("{} holds an array, and only tables are scanned several at a time", path.display());
        } else if self.plot.is_some() && array.dtype().is_complex() {
            bail!("{} holds complex numbers, which --plot cannot draw", path.display());
        }
        self.output
            .iter()
            .try_for_each(|path| truesum_io::check_name(path, "an array's result", &["npy"]))?;
        let mut axes = self.axis.clone();
        axes.iter_mut().try_for_each(|axes| axes.find_in(array, path))?;
        let axis = match axes.as_ref().map(|axes| &axes.numbers[..]) {
            Some(&[axis]) => Some(axis),
            Some(axes) => bail!("a scan goes along one axis, and --axis has {}", axes.len()),
            None => None,
        };
        let (device, mut values) = (self.common.device(&self.device)?, missing::values_of(array, path)?);
        let has_missing = values.missing() > 0;
        if has_missing {
            self.check_nan_can_mark_missing(&values)?;
            values = array.values_or_nan().map_err(|cause| missing::explain(cause, path))?;
        }
        let result = request.run(values.view(), axis, self.skip_nan || has_missing, device.clone())?;
        self.plot.iter().try_for_each(|path| self.drawn(&result, axis.unwrap_or(-1))?.write(path))?;
        present::result(out, &self.op, &device, &result, self.output.as_deref(), self.common.json)
    }

    /// Missing values are skipped as NaNs, in floats.
    fn check_nan_can_mark_missing(&self, values: &Values) -> Result<()> {
        let magnitude = |op| {
            let reduction = Reduction::new(op).initial(0).dtype(DType::F64);
            values
                .present()
                .into_iter()
                .fold(reduction, Reduction::mask)
                .run(values.view())?
                .item::<f64>()
                .map(f64::abs)
        };
        let (path, extremes) = (self.files[0].display(), [magnitude(Op::Min)?, magnitude(Op::Max)?]);
        if extremes[0].is_nan() && !self.skip_nan {
            bail!(
                "{path} has NaNs as well as missing values, and a scan can leave out only both; give --skip-nan"
            );
        } else if !values.view().dtype().is_float() && extremes[0].max(extremes[1]) >= 2f64.powi(53) {
            bail!(
                "{path} has missing values among integers that are too long for f64; --stored gives the raw numbers"
            );
        }
        Ok(())
    }

    /// The first few series.
    fn drawn(&self, result: &Array, axis: isize) -> Result<Plot> {
        let (rank, mut plot) = (result.shape().len(), Plot::new("position", vec![self.title()]));
        let series = result.view().move_axis(axis.rem_euclid(rank as isize) as usize, rank - 1)?;
        let others = &series.shape()[..rank - 1];
        for line in 0..others.iter().product::<usize>().min(MOST_LINES + 1) {
            let (mut own, mut rest, mut index) = (series.clone(), line, vec![String::new(); others.len()]);
            for (axis, &len) in others.iter().enumerate().rev() {
                (own, index[axis], rest) =
                    (own.slice(axis, rest % len..rest % len + 1)?, (rest % len).to_string(), rest / len);
            }
            own.try_for_each_slab(|slab| {
                let heights = slab.view().cast(DType::F64, &Device::CPU)?;
                heights.as_slice()?.iter().for_each(|&height| plot.add(0, line, || index.join(", "), height));
                Ok(())
            })?;
        }
        Ok(plot)
    }
}
