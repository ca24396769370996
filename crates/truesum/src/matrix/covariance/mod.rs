//! Covariance and correlation matrices.
//!
//! Each variable is measured from a pivot, which takes a large mean away exactly. The device estimates the products of those deviations,
//! a strip of the upper triangle at a time, and rounds them. The host recomputes any entry that is undecided.

mod entries;
mod variables;

use truesum_exact::{Number, Options, refuse};
use variables::Variables;

use super::room_for;
use crate::stream::has_streams;
use crate::{Array, DType, Device, Op, Reduction, Result, View};

/// A covariance or correlation matrix, and its options. Each entry is the exact value, rounded once.
///
/// As in NumPy, each row of a matrix is a variable, and a vector is one variable. The result has a row and a column for each variable,
/// and the type that [`Op::Var`] gives. An entry is NaN if either variable has a NaN or an infinity.
///
/// ```
/// use truesum::Covariance;
///
/// let (x, y) = ([1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0], [6.0, 4.0, 2.0]);
/// assert_eq!(Covariance::new().with(&y).run(&x)?.to_vec::<f64>()?, [1.0, -2.0, -2.0, 4.0]);
/// assert_eq!(Covariance::correlation().with(&y).run(&x)?.to_vec::<f64>()?, [1.0, -1.0, -1.0, 1.0]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Covariance<'a> {
    /// `None` for a correlation.
    ddof: Option<u64>,
    rowvar: bool,
    more: Option<View<'a>>,
    device: Option<Device>,
}

impl Default for Covariance<'_> {
    fn default() -> Self {
        Covariance { ddof: Some(1), rowvar: true, more: None, device: None }
    }
}

impl<'a> Covariance<'a> {
    /// Covariances, divided by one less than the count.
    pub fn new() -> Covariance<'a> {
        Covariance::default()
    }

    /// Pearson's correlation coefficients. Those of a constant variable are NaN.
    pub fn correlation() -> Covariance<'a> {
        Covariance { ddof: None, ..Covariance::default() }
    }

    /// Divides covariances by the count less this. They are NaN if that is not positive. It cancels out of a correlation.
    pub fn ddof(self, ddof: u64) -> Self {
        Covariance { ddof: self.ddof.and(Some(ddof)), ..self }
    }

    /// Whether the variables are the rows, or else the columns.
    pub fn rowvar(self, rowvar: bool) -> Self {
        Covariance { rowvar, ..self }
    }

    /// More variables, which come after the others.
    pub fn with(self, more: impl Into<View<'a>>) -> Self {
        Covariance { more: Some(more.into()), ..self }
    }

    /// Multiplies on this device, wherever the data is. The result still goes where the data is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Covariance { device: Some(device.into()), ..self }
    }

    /// The matrix for the variables of `values`. It is complete on return, and is where `values` is.
    pub fn run<'v>(&self, values: impl Into<View<'v>>) -> Result<Array> {
        let (values, name) = (values.into(), if self.ddof.is_some() { "cov" } else { "corrcoef" });
        let tables = [&values]
            .into_iter()
            .chain(&self.more)
            .map(|view| self.as_rows(name, view))
            .collect::<Result<Vec<_>>>()?;
        let (last, home) = (&tables[tables.len() - 1], values.device());
        let (count, device) = (tables[0].shape[1], self.device.as_ref().unwrap_or(&home));
        if last.shape[1] != count {
            refuse!(
                Invalid,
                "{name} needs as many observations of every variable, and the arrays have {count} and {}",
                last.shape[1]
            );
        } else if let Some(gpu) = device.gpu().filter(|gpu| !has_streams(gpu)) {
            refuse!(Unsupported, "{name} needs f64 arithmetic, which {gpu} lacks; use cpu, cuda or opencl");
        }
        let complex = tables.iter().map(View::dtype).find(|dtype| dtype.is_complex());
        let promoted = complex.unwrap_or(tables[0].dtype.promote(last.dtype));
        let (_, dtype) = Options::default().rule(name, Op::Var.definition(), promoted, None)?;
        let side = tables.iter().map(|table| table.shape[0]).sum();
        if side == 0 || count as u64 <= self.ddof.unwrap_or(0) {
            let mut result = room_for(dtype, &[side, side], &Device::CPU)?;
            let nan = dtype.format().expect("a variance is a float").nan().to_le_bytes();
            View::from_bytes(&nan, dtype)?.as_strided(&[side * side], &[0], 0)?.copy_to(result.target())?;
            return result.into_device(&home);
        }
        let result = room_for(dtype, &[side, side], device)?;
        let moved = tables.iter().map(|table| copy_for(table, device)).collect::<Result<Vec<_>>>()?;
        let tables =
            tables.iter().zip(&moved).map(|(table, moved)| moved.as_ref().map_or(table.clone(), Array::view));
        entries::fill(&Variables::survey(tables.collect(), device)?, self.ddof, result)?.into_device(&home)
    }

    fn as_rows<'v>(&self, name: &str, view: &View<'v>) -> Result<View<'v>> {
        match view.shape.len() {
            2 if !self.rowvar => Ok(view.transpose()),
            1 | 2 => Ok(view.with_rank(2)),
            rank => refuse!(Invalid, "{name} takes a vector or a matrix, and this has {rank} dimensions"),
        }
    }
}

/// A copy of a table on the device, unless it will do as it is. Integers that are too long for f64, such as times in nanoseconds, are
/// measured from the least of their row, which changes no covariance.
fn copy_for(table: &View<'_>, device: &Device) -> Result<Option<Array>> {
    if table.dtype.lane() != DType::F64 && !table.is_empty() {
        let mut leasts = Reduction::new(Op::Min).axes(&[1]).run(table)?.into_device(&Device::CPU)?;
        let leasts = leasts.elements_mut::<u64>();
        if leasts
            .iter()
            .any(|&least| Number::decode(table.dtype, least).to_f64().abs() >= (1u64 << 52) as f64)
        {
            let mut shifted = Array::zeros(DType::U64, &table.shape)?;
            table.copy_to(shifted.target())?;
            for (row, &least) in shifted.elements_mut::<u64>().chunks_exact_mut(table.shape[1]).zip(&*leasts)
            {
                row.iter_mut().for_each(|x| *x = x.wrapping_sub(least));
            }
            return shifted.into_device(device).map(Some);
        }
    }
    (table.memory.gpu() != device.gpu()).then(|| table.to_device(device)).transpose()
}
