//! Projected descent, with the count term treated implicitly.
//!
//! That term pulls every cell alike, by mu = 2 w (S - target), and its curvature grows with the cells, so an
//! explicit step that suits it would stall the rest. A step therefore carries mu over from the step before
//! and stores z = x - step * (local gradient + mu). The sum of the projected z then says how far mu must move
//! for it to be right *after* the step, and the new board is z, less the shift that this makes, projected.
//! Loads apply the shift, so a step is one pass. Cells at a bound do not follow the shift, so mu never
//! overshoots in a step, and where nothing moves it is exact.
//!
//! Sums are of cells in units of 2^-19, as integers, so that their order cannot matter.

mod cpu;
mod gpu;
mod step;

use std::ops::Range;
use std::str::FromStr;

use truesum::{Array, Cpu, DType, Device, Error, Op, Progress, Reduction, Result, View, refuse};
use truesum_math::random::{philox, uniform};
use truesum_simd::Threads;

use crate::boards::{Boards, joined};
use crate::kernels::Stepping;
use crate::schedule::{check_records, default_device, record_steps, segments};
use crate::{Energy, Model, Record};

const UNITS: f32 = (1 << 19) as f32;
/// How fast Adam's means of the gradient and of its square forget.
const FORGETTING: [f32; 2] = [0.1, 0.01];
/// The last word of Philox's counter tells its uses apart.
const START_STREAM: u32 = 0;
const NOISE_STREAM: u32 = 1;

/// How a step follows from the gradient.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// In proportion to it.
    #[default]
    Descent,
    /// By its recent mean, over its recent size.
    Adam,
}

/// How to relax.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Relax {
    /// 1,000 by default.
    pub steps: u32,
    /// Descent by default.
    pub method: Method,
    /// By default, for descent one over the greatest curvature of the terms but the count, and for Adam 0.01.
    pub step_size: Option<f64>,
    /// Of Langevin noise, whose deviation is sqrt(2 * step_size * temperature). Zero by default.
    pub temperature: f64,
    /// Fixes the noise, and a random start.
    pub seed: u64,
    /// How many times to record the energy, from the start to the end. Each reads a few numbers back.
    pub records: u32,
    /// By default where a start on a GPU is, and otherwise the fastest for the work.
    pub device: Option<Device>,
}

impl Default for Relax {
    fn default() -> Relax {
        Relax {
            steps: 1000,
            method: Method::Descent,
            step_size: None,
            temperature: 0.0,
            seed: 0,
            records: 0,
            device: None,
        }
    }
}

/// The end of a relaxation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Relaxed {
    /// f32 in the start's shape, and where the start is.
    pub boards: Array,
    /// The energy of each of those boards.
    pub energy: Vec<Energy>,
    /// What was recorded.
    pub history: Vec<Record>,
}

impl Stepping {
    /// Moves mu, given the sums of the last step's cells and of its gains, and returns the shift.
    #[inline(always)]
    fn settle(&self, [cells, gains]: [u64; 2], mu: &mut f32) -> f32 {
        let excess = (cells as i64 - self.target_units) as f32 / UNITS;
        let gain = if self.epsilon > 0.0 { gains as f32 / UNITS / self.epsilon } else { self.free };
        // A negative weight only helps a step, and may stay explicit.
        let change = (self.pull * excess - *mu) / (1.0 + self.pull.max(0.0) * self.size * gain);
        *mu += change;
        self.size * (gain / self.free) * change
    }

    /// Counts a step. Adam's means start from zero, and `weights` is how much of each is data.
    fn advance(&mut self) {
        self.steps[0] += 1;
        self.weights =
            std::array::from_fn(|at| (1.0 - self.weights[at]).mul_add(FORGETTING[at], self.weights[at]));
    }
}

/// Some boards on their way.
trait Descent {
    fn advance(&mut self, steps: Range<u32>) -> Result<()>;

    /// The boards as they are now, on the device.
    fn boards(&mut self) -> Result<View<'_>>;

    fn into_boards(self: Box<Self>) -> Array;
}

impl Model {
    /// Boards of uniform random cells, on the host. Board k depends only on the seed and k.
    pub fn random_boards(&self, count: usize, seed: u64) -> Result<Array> {
        let mut boards = Array::allocate(DType::F32, &[count, self.rows, self.columns], &Device::CPU)?;
        Threads::for_work(&Cpu::new(), 8 * boards.len())?.map(
            boards.elements_mut::<f32>().chunks_mut(self.cells()).zip(0..),
            |(cells, board)| {
                for (cells, quad) in cells.chunks_mut(4).zip(0..) {
                    cells
                        .iter_mut()
                        .zip(philox(seed, [quad, 0, board, START_STREAM]))
                        .for_each(|(cell, word)| *cell = uniform(word));
                }
            },
        );
        Ok(boards)
    }

    /// Descends from a board or a batch, which is first brought within [0, 1] and to its pins.
    pub fn relax<'v>(
        &self,
        start: impl Into<View<'v>>,
        settings: &Relax,
        progress: &mut dyn Progress,
    ) -> Result<Relaxed> {
        check_records(settings.steps, settings.records)?;
        let given = start.into();
        let (all, home, stepping, steps) =
            (self.batch(&given)?, given.device(), self.stepping(settings)?, settings.steps);
        let by_work = || {
            if home.gpu().is_some() {
                home.clone()
            } else {
                default_device(all.len() as f64 * f64::from(steps) / 4.0)
            }
        };
        let (device, count) = (settings.device.clone().unwrap_or_else(by_work), all.shape()[0]);
        let updates = if device.is_hardware_gpu() { 1 << 34 } else { 1 << 28 };
        let (mut parts, mut energy) = (Vec::new(), Vec::new());
        let mut recorded: Vec<_> =
            record_steps(steps, settings.records).into_iter().map(|step| (step, Vec::new())).collect();
        for run in self.runs(&device, count)? {
            let start = Boards::on(&device, &all.slice(0, run.clone())?)?;
            // Projection would hide a NaN.
            let sum = Reduction::new(Op::Sum).dtype(DType::F64).device(device.clone()).run(start.view())?;
            if !sum.item::<f64>()?.is_finite() {
                return Err(self.not_finite(&start.view(), run.start));
            }
            let stepping = Stepping { first_board: run.start as u32, boards: run.len() as u32, ..stepping };
            let mut descent = match &device {
                Device::Cpu(cpu) => cpu::start(self, cpu, stepping, &start.view())?,
                _ => gpu::start(self, &device, stepping, start)?,
            };
            let mut records = recorded.iter_mut();
            for (segment, is_recorded) in segments(steps, settings.records, run.len() * self.cells(), updates)
            {
                descent.advance(segment.clone())?;
                if let Some((_, energies)) = is_recorded.then(|| records.next()).flatten() {
                    energies.extend(self.energy_of_run(&descent.boards()?, &device, run.start)?);
                }
                let done = run.start as u64 * u64::from(steps) + run.len() as u64 * u64::from(segment.end);
                progress.report(done / count as u64, steps.into())?;
            }
            energy.extend(self.energy_of_run(&descent.boards()?, &device, run.start)?);
            parts.push(descent.into_boards());
        }
        let history = recorded
            .into_iter()
            .map(|(step, energies)| Record { step, energy: Energy::mean(&energies) })
            .collect();
        Ok(Relaxed { boards: joined(parts, given.shape(), &home)?, energy, history })
    }

    fn stepping(&self, settings: &Relax) -> Result<Stepping> {
        let (terms, is_adam) = (&self.terms, settings.method == Method::Adam);
        // The greatest eigenvalue of each term's second derivative.
        let curvatures = [
            4.0 * self.images(0).count() as f64 * terms.symmetry_weight,
            16.0 * terms.coupling,
            2.0 * terms.center_weight,
            -2.0 * terms.binarize_weight,
        ];
        let field = self.field.iter().fold(0f32, |most, field| most.max(field.abs()));
        let scale = [
            curvatures.iter().map(|curvature| curvature.abs()).sum(),
            field.into(),
            terms.count_weight.abs(),
            1.0,
        ]
        .into_iter()
        .find(|&scale| scale > 1e-12)
        .unwrap_or(1.0);
        let unstable_from = 2.0 / curvatures.iter().map(|curvature| curvature.max(0.0)).sum::<f64>();
        let size = settings.step_size.unwrap_or(if is_adam { 0.01 } else { 1.0 / scale });
        if !(size > 0.0 && size <= 1e12) {
            refuse!(Invalid, "the step size must be above 0 and at most 1e12, not {size:?}");
        } else if !is_adam && size >= unstable_from {
            refuse!(
                Invalid,
                "a step size of {size:?} would oscillate; with these weights it must be below {unstable_from:?}"
            );
        } else if !(0.0..=1e12).contains(&settings.temperature) {
            refuse!(Invalid, "the temperature must be from 0 to 1e12, not {:?}", settings.temperature);
        }
        Ok(Stepping {
            seed: settings.seed,
            target_units: (terms.count_target * f64::from(UNITS)).round() as i64,
            size: size as f32,
            noise: (2.0 * size * settings.temperature).sqrt() as f32,
            pull: 2.0 * terms.count_weight as f32,
            free: (0..self.cells()).filter(|&cell| self.pin(cell).is_none()).count().max(1) as f32,
            epsilon: if is_adam { (1e-4 * scale) as f32 } else { 0.0 },
            ..Stepping::default()
        })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Method> {
        match text.trim().to_ascii_lowercase().as_str() {
            "descent" => Ok(Method::Descent),
            "adam" => Ok(Method::Adam),
            _ => refuse!(Invalid, "unknown method {text:?}; the methods are descent and adam"),
        }
    }
}
