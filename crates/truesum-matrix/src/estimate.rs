//! What is known of a block's entries, over some of the depth.

use truesum_cpu::ball::{Ball, two_sum};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

pub trait Estimate: Send + Sized {
    /// Whether each of its balls is one f64 and an error.
    const IS_ROUGH: bool;

    /// Joins the estimate of the same block over more of the depth.
    fn merged(self, level: Level, other: Self) -> Self;

    /// Eight neighbours in a row.
    fn ball<S: Simd>(&self, simd: S, row: usize, octet: usize) -> Ball<S>;
}

/// An infinity or a NaN is the IEEE sum of those among the products, if its error is finite.
#[inline(always)]
pub fn joined<S: Simd>(a: Ball<S>, b: Ball<S>) -> Ball<S> {
    let sum = a.plus(b);
    sum.or(sum.high.is_finite(), Ball::around(sum.high, a.error + b.error))
}

/// Sums in plain f64 of products that are exact.
///
/// With u = 2^-53, a product that goes through D additions is off by at most D u / (1 - D u) of itself. The products' magnitudes add
/// up to at most the product of their lines' norms, by Cauchy and Schwarz. Narrow factors can neither overflow nor underflow.
pub struct Rough {
    /// Row by row.
    pub sums: Vec<Word>,
    pub octets: usize,
    /// Of each row and each column: the sum of its squares at first, and its norm once it is closed.
    pub rows: Vec<f64>,
    pub columns: Vec<Word>,
    /// D, or zero if no addition has rounded.
    pub chain: usize,
}

impl Rough {
    pub fn zeros(rows: usize, octets: usize) -> Rough {
        let (sums, columns) = (vec![Word::default(); rows * octets], vec![Word::default(); octets]);
        Rough { sums, octets, rows: vec![0.0; rows], columns, chain: 0 }
    }

    fn norms(&mut self) -> impl Iterator<Item = &mut f64> {
        self.rows.iter_mut().chain(bytemuck::cast_slice_mut(&mut self.columns))
    }

    pub fn close(&mut self) {
        self.rows.iter_mut().for_each(|norm| *norm = norm.sqrt());
        bytemuck::cast_slice_mut(&mut self.columns).iter_mut().for_each(|norm: &mut f64| *norm = norm.sqrt());
    }
}

impl Estimate for Rough {
    const IS_ROUGH: bool = true;

    fn merged(mut self, level: Level, mut other: Rough) -> Rough {
        let mut is_exact = self.chain + other.chain == 0;
        vectorized!(level, simd => for (sum, more) in self.sums.iter_mut().zip(&other.sums) {
            let (high, lost) = two_sum(sum.load(simd), more.load(simd));
            is_exact &= lost.simd_eq(0.0).all_true();
            *sum = Word(high.to_array());
        });
        self.norms()
            .zip(other.norms())
            .for_each(|(norm, more)| *norm = (*norm * *norm + *more * *more).sqrt());
        Rough { chain: if is_exact { 0 } else { self.chain.max(other.chain) + 1 }, ..self }
    }

    /// The norms' own roundings, and the terms in u^2, are below 2^-10 of the bound while the depth is under 2^40.
    #[inline(always)]
    fn ball<S: Simd>(&self, simd: S, row: usize, octet: usize) -> Ball<S> {
        let (sum, scale) =
            (self.sums[row * self.octets + octet].load(simd), self.chain as f64 * (1.001 * two_to(-53)));
        Ball::around(sum, only(sum.is_finite(), self.columns[octet].load(simd) * (self.rows[row] * scale)))
    }
}

/// For each entry: its leading f64, which alone may be an infinity or a NaN, and a ball for the rest. That leaves room to cancel.
pub struct Fine {
    /// Row by row.
    sums: Vec<[Word; 4]>,
    octets: usize,
}

impl Fine {
    pub fn zeros(rows: usize, octets: usize) -> Fine {
        Fine { sums: vec![[Word::default(); 4]; rows * octets], octets }
    }

    #[inline(always)]
    fn parts<S: Simd>(&self, simd: S, row: usize, octet: usize) -> (f64x8<S>, Ball<S>) {
        let [top, high, low, error] = &self.sums[row * self.octets + octet];
        (top.load(simd), Ball { high: high.load(simd), low: low.load(simd), error: error.load(simd) })
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, row: usize, octet: usize, (more_top, more): (f64x8<S>, Ball<S>)) {
        let (top, rest) = self.parts(more_top.simd, row, octet);
        let (top, carry) = two_sum(top, more_top);
        let Ball { high, low, error } = rest.plus_number(only(top.is_finite(), carry)).plus(more);
        self.sums[row * self.octets + octet] =
            [Word(top.to_array()), Word(high.to_array()), Word(low.to_array()), Word(error.to_array())];
    }

    /// The high part, the low part and the error of each ball in a row.
    pub fn copy_row(&self, level: Level, row: usize, to: &mut [[f64; 3]]) {
        vectorized!(level, simd => for (octet, to) in to.chunks_mut(LANES).enumerate() {
            let Ball { high, low, error } = self.ball(simd, row, octet);
            to.iter_mut().enumerate().for_each(|(lane, to)| *to = [high[lane], low[lane], error[lane]]);
        })
    }
}

impl Estimate for Fine {
    const IS_ROUGH: bool = false;

    fn merged(mut self, level: Level, other: Fine) -> Fine {
        vectorized!(level, simd => for octet in 0..self.sums.len() {
            self.add(0, octet, other.parts(simd, 0, octet));
        });
        self
    }

    #[inline(always)]
    fn ball<S: Simd>(&self, simd: S, row: usize, octet: usize) -> Ball<S> {
        let (top, rest) = self.parts(simd, row, octet);
        joined(Ball::exact(top), rest)
    }
}
