//! Covariances and correlations: from estimates of the centred products, and else exactly. The twin of the former is
//! `kernels/matrix/covariance.cl` in `truesum-gpu`.

use truesum_cpu::ball::Ball;
use truesum_cpu::queue::Queue;
use truesum_cpu::round::to_float;
use truesum_exact::{BATCH, Comoment, Format, Result, Rule, Superaccumulator, Terms, Totals};
use truesum_plan::{Dim, MatrixJob, OUT, Offsets};
use truesum_simd::fearless_simd::Fallback;
use truesum_simd::lanes::*;
use truesum_simd::{Level, Threads, vectorized, with_default_float_mode};

/// The high part, the low part and the error of a ball.
type Parts = [f64; 3];

/// What is known of each variable, less its pivot.
pub struct Moments<'a> {
    pub level: Level,
    pub count: usize,
    /// `None` for correlations.
    pub ddof: Option<u64>,
    pub format: Format,
    pub is_finite: &'a [bool],
    pub sums: Vec<Parts>,
    /// The root of each one's comoment with itself.
    pub spreads: Vec<Parts>,
}

/// Up to eight of them.
#[inline(always)]
fn balls<S: Simd>(simd: S, parts: &[Parts]) -> Ball<S> {
    let mut lanes = [[0.0; LANES]; 3];
    for (lane, parts) in parts.iter().enumerate().take(LANES) {
        (lanes[0][lane], lanes[1][lane], lanes[2][lane]) = (parts[0], parts[1], parts[2]);
    }
    Ball { high: Word(lanes[0]).load(simd), low: Word(lanes[1]).load(simd), error: Word(lanes[2]).load(simd) }
}

impl Moments<'_> {
    /// n sum(x y) - sum(x) sum(y), for the sum of one variable and up to eight others from `first` on.
    #[inline(always)]
    fn comoments<S: Simd>(&self, own_sum: Ball<S>, first: usize, products: &[Parts]) -> Ball<S> {
        let simd = own_sum.high.simd;
        let shift = own_sum.times(balls(simd, &self.sums[first..]));
        balls(simd, products).times(Ball::exact(splat(simd, self.count as f64))).plus(shift.negated())
    }

    /// Must come before any result that a variable has a part in. `squares` is the sum of its products with itself.
    pub fn take_spread(&mut self, variable: usize, squares: Parts) {
        self.spreads[variable] = with_default_float_mode(|| {
            let own_sum = balls(Fallback::new(), &self.sums[variable..]);
            let Ball { high, low, error } = self.comoments(own_sum, variable, &[squares]).sqrt();
            [high[0], low[0], error[0]]
        });
    }

    /// The bits for one variable and each from `first` on, given the sums of their products. An entry that those do not decide is
    /// [`Format::undecided`]. The float mode must be the default.
    pub fn results(&self, variable: usize, first: usize, products: &[Parts]) -> Vec<u64> {
        let mut results = vectorized!(self.level, simd => self.results_in(simd, variable, first, products));
        for (result, &is_finite) in results.iter_mut().zip(&self.is_finite[first..]) {
            *result = if is_finite && self.is_finite[variable] { *result } else { self.format.nan() };
        }
        results
    }

    #[inline(always)]
    fn results_in<S: Simd>(&self, simd: S, variable: usize, first: usize, products: &[Parts]) -> Vec<u64> {
        let (own_sum, own_spread) =
            (balls(simd, &[self.sums[variable]; LANES]), balls(simd, &[self.spreads[variable]; LANES]));
        let (count, freedom) = (self.count as f64, (self.count as u64 - self.ddof.unwrap_or(0)) as f64);
        let counts = Ball::exact(splat(simd, count)).times(Ball::exact(splat(simd, freedom)));
        let (undecided, mut results) =
            (u64x8::splat(simd, self.format.undecided()), Vec::with_capacity(products.len() + LANES));
        for (first, products) in (first..).step_by(LANES).zip(products.chunks(LANES)) {
            let divisor = if self.ddof.is_some() {
                counts
            } else {
                own_spread.times(balls(simd, &self.spreads[first..]))
            };
            let is_constant = divisor.high.simd_eq(0.0) & divisor.error.simd_eq(0.0);
            let rounded = to_float(self.comoments(own_sum, first, products).divided_by(divisor), self.format);
            let outcome = rounded.unless(is_constant, splat(simd, f64::NAN)).encode(self.format);
            results.extend(outcome.decided.select(outcome.bits, undecided).to_array());
        }
        results.truncate(products.len());
        results
    }
}

/// The exact comoment of a job's one row and one column, whose elements are finite.
pub fn comoment(level: Level, threads: &Threads, job: &MatrixJob<'_>) -> Result<Comoment> {
    const STRETCH: usize = 256 * BATCH;
    let (mut sums, [x, y], depth) = (Superaccumulator::new(2), job.factors, job.plan.depth);
    let of_first = Rule { second: None, ..job.rule.with_terms(Terms::Values) };
    for (output, rule, second) in [(0, job.rule.with_terms(Terms::Weighted), Some(y)), (1, of_first, None)] {
        let mut queue = Queue::new(level, rule, [Some(x), second, None], &mut sums);
        for first in (0..depth.len).step_by(STRETCH) {
            threads.check_interrupt()?;
            let at = job.plan.start + depth.step * first + Offsets::of(OUT, output);
            // SAFETY: these are the plan's elements.
            unsafe { queue.add_run(at, Dim { len: STRETCH.min(depth.len - first), ..depth }) }?;
        }
        queue.flush()?;
    }
    Ok(Comoment::of(&Totals::new(&job.rule, &sums), depth.len).expect("the elements are finite"))
}
