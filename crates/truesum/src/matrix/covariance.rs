//! Covariance and correlation matrices.
//!
//! Each variable is measured from a pivot, which takes a large mean away exactly. The device estimates the products of those deviations,
//! a strip of the upper triangle at a time. The host rounds them, and recomputes any entry that is undecided.

use std::collections::HashMap;
use std::ops::Range;

use truesum_exact::{Comoment, Format, Number, Options, refuse};
use truesum_gpu::Schedule;
use truesum_matrix::Moments;
use truesum_simd::{Threads, check_interrupt, with_default_float_mode};

use super::operands::Operands;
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
        let (side, format) =
            (tables.iter().map(|table| table.shape[0]).sum(), dtype.format().expect("a variance is a float"));
        let mut result = room_for(dtype, &[side, side], &Device::CPU)?;
        if side > 0 && count as u64 > self.ddof.unwrap_or(0) {
            let moved = tables.iter().map(|table| copy_for(table, device)).collect::<Result<Vec<_>>>()?;
            let tables = tables
                .iter()
                .zip(&moved)
                .map(|(table, moved)| moved.as_ref().map_or(table.clone(), Array::view));
            Variables::survey(tables.collect(), device)?.fill(self.ddof, format, &mut result)?;
        } else {
            let nan = format.nan().to_le_bytes();
            View::from_bytes(&nan, dtype)?.as_strided(&[side * side], &[0], 0)?.copy_to(result.target())?;
        }
        result.into_device(&home)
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

/// The rows of one or two tables, which are on the device.
struct Variables<'a> {
    tables: Vec<View<'a>>,
    device: &'a Device,
    pivots: Vec<f64>,
    is_finite: Vec<bool>,
}

/// An end of the range that is within a factor of two of every value, so that each difference is exact (Sterbenz). If there is none,
/// the spread is at least |mean| / sqrt(8 n), and the products have precision to spare for that.
fn pivot_for(least: f64, greatest: f64) -> f64 {
    let (near, far) = if least > 0.0 { (least, greatest) } else { (greatest, least) };
    if (1.0..2.0).contains(&(far / near)) { near } else { 0.0 }
}

impl<'a> Variables<'a> {
    fn survey(tables: Vec<View<'a>>, device: &'a Device) -> Result<Variables<'a>> {
        let (mut pivots, mut is_finite) = (Vec::new(), Vec::new());
        for table in &tables {
            let ends = |op| {
                Reduction::new(op)
                    .axes(&[1])
                    .dtype(DType::F64)
                    .device(device.clone())
                    .run(table)?
                    .to_vec::<f64>()
            };
            for (least, greatest) in ends(Op::Min)?.into_iter().zip(ends(Op::Max)?) {
                pivots.push(with_default_float_mode(|| pivot_for(least, greatest)));
                is_finite.push(least.is_finite() && greatest.is_finite());
            }
        }
        Ok(Variables { tables, device, pivots, is_finite })
    }

    /// Each table's part of some variables: its rows, and their numbers.
    fn parts(&self, variables: Range<usize>) -> Result<Vec<(View<'a>, Range<usize>)>> {
        let firsts = [0, self.tables[0].shape[0]];
        let part = |(table, first): (&View<'a>, usize)| {
            let own = variables.start.max(first)..variables.end.min(first + table.shape[0]);
            (!own.is_empty()).then(|| Ok((table.slice(0, own.start - first..own.end - first)?, own)))
        };
        self.tables.iter().zip(firsts).filter_map(part).collect()
    }

    /// Estimates of the products of each row of one table with each of another, less their pivots.
    fn products(&self, [first, second]: [&View<'_>; 2], pivots: [&[f64]; 2]) -> Result<Vec<[f64; 3]>> {
        let operands = Operands { first: first.clone(), second: second.transpose(), bias: None };
        let job = operands.job(operands.rule(Some(DType::F64))?);
        let gpu = match self.device {
            Device::Cpu(settings) => return truesum_matrix::centred_products(settings, &job, pivots),
            Device::Gpu(gpu) => gpu,
        };
        let (mut schedule, mut balls) =
            (Schedule::new(gpu)?, truesum_exact::try_filled([0.0; 3], job.plan.entries())?);
        truesum_gpu::schedule_centred_products(&mut schedule, &job.rule, &job.plan)?;
        let (pivots, out) =
            (gpu.upload(bytemuck::cast_slice(&pivots.concat()))?, gpu.allocate(size_of_val(&balls[..]))?);
        let [first, second] = [first, second].map(|view| Some((view.as_buffer()?.0, 0)));
        // SAFETY: the launches were made for these arrays, which `survey` has shown to be readable.
        unsafe { schedule.run_alone([first, second, Some((&pivots, 0)), Some((&out, 0))]) }?;
        Ok(out.read(0, bytemuck::cast_slice_mut(&mut balls)).map(|()| balls)?)
    }

    fn moments(&self, ddof: Option<u64>, format: Format) -> Result<Moments> {
        let (count, side, one) =
            (self.tables[0].shape[1], self.pivots.len(), View::from(&[1f32]).to_device(self.device)?);
        let (ones, mut sums) = (one.view().as_strided(&[1, count], &[0, 0], 0)?, Vec::new());
        for (table, own) in self.parts(0..side)? {
            sums.extend(match self.device {
                Device::Cpu(_) => self.products([&ones, &table], [&[0.0], &self.pivots[own]])?,
                Device::Gpu(_) => self.products([&table, &ones], [&self.pivots[own], &[0.0]])?,
            });
        }
        Ok(Moments {
            level: self.device.host().level()?,
            count,
            ddof,
            format,
            sums,
            spreads: vec![[0.0; 3]; side],
        })
    }

    fn fill(&self, ddof: Option<u64>, format: Format, result: &mut Array) -> Result<()> {
        let (side, size, mut moments) =
            (self.pivots.len(), result.dtype().size(), self.moments(ddof, format)?);
        let bytes = result.elements_mut::<u8>();
        let mut put = |[row, column]: [usize; 2], bits: u64| {
            for at in [row * side + column, column * side + row] {
                bytes[at * size..][..size]
                    .iter_mut()
                    .zip(bits.to_le_bytes())
                    .for_each(|(byte, own)| *byte = own);
            }
        };
        // Thin strips waste little on the lower triangle, and their estimates take less memory than the result. The last comes first,
        // so that the spreads of each one's columns are known.
        let height = (side / 8).next_multiple_of(64).clamp(64, 1024);
        for first in (0..side).step_by(height).rev() {
            for (rows, own) in self.parts(first..side.min(first + height))?.into_iter().rev() {
                let mut undecided = Vec::new();
                for (row, results) in own.clone().zip(self.strip(&mut moments, &rows, own)?) {
                    for (column, bits) in (row..).zip(results) {
                        match bits {
                            _ if !(self.is_finite[row] && self.is_finite[column]) => {
                                put([row, column], format.nan())
                            }
                            Some(bits) => put([row, column], bits),
                            None => undecided.push([row, column]),
                        }
                    }
                }
                self.exactly(&moments, &undecided)?
                    .into_iter()
                    .zip(&undecided)
                    .for_each(|(bits, &entry)| put(entry, bits));
            }
        }
        Ok(())
    }

    /// For each of some variables of one table, the results that can be decided from the diagonal on.
    fn strip(
        &self,
        moments: &mut Moments,
        rows: &View<'_>,
        own: Range<usize>,
    ) -> Result<Vec<Vec<Option<u64>>>> {
        check_interrupt()?;
        let with = |(columns, theirs): (View<'_>, Range<usize>)| {
            Ok((
                theirs.len(),
                self.products([rows, &columns], [&self.pivots[own.clone()], &self.pivots[theirs]])?,
            ))
        };
        let blocks =
            self.parts(own.start..self.pivots.len())?.into_iter().map(with).collect::<Result<Vec<_>>>()?;
        let (width, first_block) = &blocks[0];
        own.clone()
            .zip(first_block.iter().step_by(width + 1))
            .for_each(|(variable, &squares)| moments.take_spread(variable, squares));
        let (moments, threads) =
            (&*moments, Threads::for_work(&self.device.host(), 64 * own.len() * self.pivots.len())?);
        Ok(threads.map(own.clone().enumerate(), |(nth, variable)| {
            let products =
                Vec::from_iter(blocks.iter().map(|(width, block)| &block[width * nth..][..*width])).concat();
            moments.results(variable, &products[nth..])
        }))
    }

    fn exactly(
        &self,
        &Moments { level, count, ddof, format, .. }: &Moments,
        entries: &[[usize; 2]],
    ) -> Result<Vec<u64>> {
        let mut on_host = HashMap::new();
        for &variable in entries.iter().flatten() {
            if let std::collections::hash_map::Entry::Vacant(place) = on_host.entry(variable) {
                place.insert(self.parts(variable..variable + 1)?[0].0.to_device(&Device::CPU)?);
            }
        }
        let threads = Threads::for_work(&self.device.host(), entries.len().saturating_mul(64 * count))?;
        let comoment = |[x, y]: [usize; 2]| {
            let operands =
                Operands { first: on_host[&x].view(), second: on_host[&y].view().transpose(), bias: None };
            truesum_matrix::comoment(level, &threads, &operands.job(operands.rule(Some(DType::F64))?))
        };
        let own = threads.map(on_host.keys().filter(|_| ddof.is_none()), |&x| Ok((x, comoment([x, x])?)));
        let own: HashMap<_, Comoment> = own.into_iter().collect::<Result<_>>()?;
        let entry = |&[x, y]: &[usize; 2]| match ddof {
            Some(ddof) => Ok(comoment([x, y])?.covariance(count, ddof, format)),
            None => Ok(comoment([x, y])?.correlation(&own[&x], &own[&y], format)),
        };
        threads.map(entries, entry).into_iter().collect()
    }
}
