//! The flags of `reduce quantile`, and medians and quantiles of arrays.

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use truesum::{Array, DType, Device, Method, Op, Quantile, Reduction, View};
use truesum_frames::Operation;
use truesum_io::{StoredArray, Values};

use super::Reduce;
use crate::missing;
use crate::options::{Numbers, first_given};

#[derive(clap::Args)]
#[group(id = "quantiles")]
pub struct Flags {
    /// For quantile: one or several, each from 0 to 1, such as 0.05,0.95
    #[arg(long, value_name = "Q", allow_hyphen_values = true)]
    q: Option<Numbers<f64>>,

    /// For quantile: what becomes of one that lies between two values [default: linear]
    #[arg(long, value_name = "METHOD", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Method::ALL.iter().map(|each| each.name())).try_map(|name| name.parse::<Method>()))]
    method: Option<Method>,
}

impl Flags {
    fn qs(&self) -> &[f64] {
        self.q.as_ref().map_or(&[], |qs| &qs.0)
    }

    pub fn operations(&self) -> Vec<Operation> {
        self.qs().iter().map(|&q| Operation::Quantile(q, self.method.unwrap_or_default())).collect()
    }

    /// Whether they go with the operations of these names.
    pub fn check(&self, names: &[String]) -> Result<()> {
        let given = first_given([("--q", self.q.is_some()), ("--method", self.method.is_some())]);
        match (names.iter().any(|name| name == "quantile"), given) {
            (false, Some(flag)) => bail!("{flag} is for quantile, not {}", names.join(",")),
            (true, _) if self.qs().is_empty() => bail!("quantile needs --q, such as --q 0.05,0.95"),
            _ => {
                Ok(self.operations().into_iter().flat_map(Operation::fraction).try_for_each(|q| q.check())?)
            }
        }
    }
}

fn bytes_of(array: &mut Array) -> &mut [u8] {
    array.as_bytes_mut().unwrap_or_default()
}

/// Makes NaN of the floats in `elements` that are flagged.
fn blank(elements: &mut [u8], dtype: DType, flags: impl Iterator<Item = bool>) -> Result<()> {
    let mut nan = View::from(&[f64::NAN]).cast(dtype, &Device::CPU)?;
    let blanked = elements.chunks_exact_mut(dtype.size()).zip(flags).filter(|(_, is_blank)| *is_blank);
    blanked.for_each(|(element, _)| element.copy_from_slice(bytes_of(&mut nan)));
    Ok(())
}

/// The files' values end to end in one type, with NaN for each that is not taken. `taken` has a mask for each file.
fn joined(files: &[Values], taken: &[Option<Array>], dtype: DType) -> Result<Array> {
    let mut shape = files[0].view().shape().to_vec();
    shape.iter_mut().take(1).for_each(|len| *len = files.iter().map(|file| file.view().shape()[0]).sum());
    let mut all = Array::zeros(dtype, &shape)?;
    let mut rest = bytes_of(&mut all);
    for (file, taken) in files.iter().zip(taken) {
        let mut own = file.view().cast(dtype, &Device::CPU)?;
        let part = rest.split_off_mut(..bytes_of(&mut own).len()).unwrap_or_default();
        part.copy_from_slice(bytes_of(&mut own));
        if let Some(flags) = taken.as_ref().and_then(Array::as_bytes) {
            blank(part, dtype, flags.iter().map(|&flag| flag == 0))?;
        }
    }
    Ok(all)
}

impl Reduce {
    fn quantile(&self, device: &Device) -> Quantile {
        let quantile = match self.quantiles.qs() {
            [] => Quantile::median(),
            &[only] => Quantile::new(only),
            several => Quantile::each(several),
        };
        let quantile = quantile.method(self.quantiles.method.unwrap_or_default()).device(device.clone());
        let quantile = self.axis.iter().fold(quantile, |quantile, axes| quantile.axes(&axes.numbers));
        self.dtype.into_iter().fold(quantile, Quantile::dtype).keepdims(self.keepdims).skip_nan(self.skip_nan)
    }

    /// The values of every file, which can be joined along axis 0.
    fn all_values(&self, first: StoredArray) -> Result<Vec<Values>> {
        let (dtype, shape) = (first.dtype(), first.shape().to_vec());
        if self.files.len() > 1 && (shape.is_empty() || !self.reduces(0, shape.len())) {
            bail!("several files are joined along axis 0, so --axis must include it");
        }
        let read = |(array, path): (Result<StoredArray>, &std::path::PathBuf)| match array? {
            array if (array.dtype(), array.shape().get(1..)) == (dtype, shape.get(1..)) => {
                missing::values_of(&array, path)
            }
            other => {
                let (path, own, lengths) = (path.display(), other.dtype(), other.shape());
                bail!(
                    "{path}: its {own} of shape {lengths:?} cannot be joined to the first file's {dtype} of shape {shape:?}"
                )
            }
        };
        self.each_array(first).zip(&self.files).map(read).collect()
    }

    pub(super) fn quantiles_of(&self, first: StoredArray, device: &Device) -> Result<Array> {
        let others = [
            ("--coarsen", self.coarsen.is_some()),
            ("--initial", self.initial.is_some()),
            ("--ddof", self.ddof.is_some()),
            ("--with", self.with.is_some() || self.with_array.is_some()),
            ("--save-state", self.delivery.save_state.is_some()),
        ];
        if let Some(flag) = first_given(others) {
            bail!("{flag} does not go with {}", self.op());
        } else if self.files.len() > 1 && (self.mask.is_some() || self.mask_array.is_some()) {
            bail!("--where does not go with several files");
        }
        let (mask, dtype, quantile) = (self.mask_for(&first)?, first.dtype(), self.quantile(device));
        let (mask, files) = (mask.as_ref().map(|mask| mask.view()).transpose()?, self.all_values(first)?);
        let taken_of = |file: &Values| {
            let both = file
                .present()
                .zip(mask.clone())
                .map(|(present, mask)| missing::both(present, mask))
                .transpose()?;
            let Some(own) = both.as_ref().map(Array::view).or(file.present()).or(mask.clone()) else {
                return Ok(None);
            };
            // Ones that are reduced along no axis, under a mask, are that mask in their shape.
            let ones =
                View::from(&[1u8]).as_strided(file.view().shape(), &vec![0; file.view().shape().len()], 0)?;
            anyhow::Ok(Some(Reduction::new(Op::Any).axes(&[]).mask(own).run(ones)?))
        };
        let taken = files.iter().map(taken_of).collect::<Result<Vec<_>>>()?;
        match &files[..] {
            _ if taken.iter().any(Option::is_some) && !dtype.is_complex() => {
                self.of_some(&files, &taken, quantile)
            }
            [only] => Ok(quantile.run(only.view())?),
            _ => Ok(quantile.run(&joined(&files, &taken, dtype)?)?),
        }
    }

    /// Values that are not taken become NaNs, which are skipped. What the file's own NaNs do is put back after that.
    fn of_some(&self, files: &[Values], taken: &[Option<Array>], quantile: Quantile) -> Result<Array> {
        let own = files[0].view().dtype();
        let dtype = if own.is_float() { own } else { DType::F64 };
        let (mut nans, all) = (Vec::new(), joined(files, taken, dtype)?);
        for (file, taken) in files.iter().zip(taken).filter(|(file, _)| !file.view().is_empty()) {
            let extreme =
                |op| taken.iter().fold(Reduction::new(op).initial(0), |extreme, taken| extreme.mask(taken));
            if own.is_float() && !self.skip_nan {
                let along = self.axis.iter().fold(extreme(Op::Max), |along, axes| along.axes(&axes.numbers));
                nans.push(along.dtype(DType::F64).run(file.view())?.to_vec::<f64>()?);
            }
            for op in [Op::Min, Op::Max].into_iter().filter(|_| own.is_integer()) {
                if extreme(op).dtype(DType::F64).run(file.view())?.item::<f64>()?.abs() >= (1u64 << 53) as f64
                {
                    bail!("a quantile can leave out values only among integers below 2^53");
                }
            }
        }
        let mut result = quantile.skip_nan(true).run(&all)?;
        let found = result.dtype();
        nans.iter().try_for_each(|own| {
            blank(bytes_of(&mut result), found, own.iter().cycle().map(|most| most.is_nan()))
        })?;
        if dtype == own || self.dtype.is_some() || !self.quantiles.method.is_some_and(Method::picks) {
            return Ok(result);
        } else if result.as_slice::<f64>()?.iter().any(|each| each.is_nan()) {
            bail!("this quantile has no whole result where every value is missing; give --dtype f64 for NaN");
        }
        if own == DType::Bool {
            let truths = Vec::from_iter(result.as_slice::<f64>()?.iter().map(|&whole| whole != 0.0));
            return Ok(View::from(&truths).reshape(result.shape())?.to_device(&Device::CPU)?);
        }
        let wholes = Vec::from_iter(result.as_slice::<f64>()?.iter().map(|&whole| whole as i64));
        Ok(View::from(&wholes).reshape(result.shape())?.cast(own, &Device::CPU)?)
    }
}
