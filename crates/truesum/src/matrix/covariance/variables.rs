//! The variables of a covariance, their pivots, and the sums of their products.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;

use truesum_device::{Buffer, Gpu};
use truesum_exact::{Comoment, Format};
use truesum_gpu::Schedule;
use truesum_plan::MatrixJob;
use truesum_simd::{Threads, with_default_float_mode};

use crate::matrix::operands::Operands;
use crate::{Cpu, DType, Device, Op, Reduction, Result, View};

/// An estimate is three f64: a high part, a low part and an error.
pub(super) const BALL_BYTES: usize = size_of::<[f64; 3]>();

/// The rows of one or two tables, which are on the device.
pub(super) struct Variables<'a> {
    tables: Vec<View<'a>>,
    pub device: &'a Device,
    pivots: Vec<f64>,
    pub is_finite: Vec<bool>,
}

/// Consecutive variables of one table.
#[derive(Clone)]
pub(super) struct Part<'a> {
    rows: View<'a>,
    pub numbers: Range<usize>,
    pivots: Vec<f64>,
}

/// An end of the range that is within a factor of two of every value, so that each difference is exact (Sterbenz). If there is none,
/// the spread is at least |mean| / sqrt(8 n), and the products have precision to spare for that.
fn pivot_for(least: f64, greatest: f64) -> f64 {
    let (near, far) = if least > 0.0 { (least, greatest) } else { (greatest, least) };
    if (1.0..2.0).contains(&(far / near)) { near } else { 0.0 }
}

/// The product of each row of one table with each of another.
fn products_of<'a>(first: &View<'a>, second: &View<'a>) -> Result<MatrixJob<'a>> {
    let operands = Operands { first: first.clone(), second: second.transpose(), bias: None };
    Ok(operands.job(operands.rule(Some(DType::F64))?))
}

impl<'a> Part<'a> {
    /// One variable with no pivot, whose observations are all the same element.
    pub fn repeating(element: &View<'a>, count: usize) -> Result<Part<'a>> {
        Ok(Part { rows: element.as_strided(&[1, count], &[0, 0], 0)?, numbers: 0..1, pivots: vec![0.0] })
    }

    /// Estimates of the products of each of its variables with each of another's, less their pivots.
    pub fn products_on_cpu(&self, cpu: &Cpu, other: &Part<'_>) -> Result<Vec<[f64; 3]>> {
        truesum_matrix::centred_products(
            cpu,
            &products_of(&self.rows, &other.rows)?,
            [&self.pivots, &other.pivots],
        )
    }

    /// The same, stored as the balls of `out` from `first` on.
    pub fn products_on_gpu(&self, gpu: &Gpu, other: &Part<'_>, out: &Buffer, first: usize) -> Result<()> {
        let (job, mut schedule) = (products_of(&self.rows, &other.rows)?, Schedule::new(gpu)?);
        assert!((first + job.plan.entries()) * BALL_BYTES <= out.len());
        truesum_gpu::schedule_centred_products(&mut schedule, &job.rule, &job.plan)?;
        let pivots = gpu.upload(bytemuck::cast_slice(&[&self.pivots[..], &other.pivots].concat()))?;
        let [ours, theirs] = [&self.rows, &other.rows].map(|view| Some((view.as_buffer()?.0, 0)));
        let out = (out, (first * job.rule.output.size()) as isize);
        // SAFETY: the launches were made for these arrays, which `survey` has shown to be readable, and the balls fit.
        unsafe { schedule.run_alone([ours, theirs, Some((&pivots, 0)), Some(out)]) }.map(drop)
    }
}

impl<'a> Variables<'a> {
    pub fn survey(tables: Vec<View<'a>>, device: &'a Device) -> Result<Variables<'a>> {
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

    pub fn len(&self) -> usize {
        self.pivots.len()
    }

    /// The observations of each.
    pub fn count(&self) -> usize {
        self.tables[0].shape[1]
    }

    /// Each table's part of some variables.
    pub fn parts(&self, variables: Range<usize>) -> Result<Vec<Part<'a>>> {
        let mut parts = Vec::new();
        for (table, first) in self.tables.iter().zip([0, self.tables[0].shape[0]]) {
            let numbers = variables.start.max(first)..variables.end.min(first + table.shape[0]);
            if !numbers.is_empty() {
                let rows = table.slice(0, numbers.start - first..numbers.end - first)?;
                parts.push(Part { rows, pivots: self.pivots[numbers.clone()].to_vec(), numbers });
            }
        }
        Ok(parts)
    }

    /// The bits of some entries, from exact sums on the host. Their variables must be finite.
    pub fn exactly(&self, entries: &[[usize; 2]], ddof: Option<u64>, format: Format) -> Result<Vec<u64>> {
        let (level, count) = (self.device.host().level()?, self.count());
        let mut on_host = HashMap::new();
        for &variable in entries.iter().flatten() {
            if let Entry::Vacant(place) = on_host.entry(variable) {
                place.insert(self.parts(variable..variable + 1)?[0].rows.to_device(&Device::CPU)?);
            }
        }
        let threads = Threads::for_work(&self.device.host(), entries.len().saturating_mul(64 * count))?;
        let comoment = |[x, y]: [usize; 2]| {
            truesum_matrix::comoment(level, &threads, &products_of(&on_host[&x].view(), &on_host[&y].view())?)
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
