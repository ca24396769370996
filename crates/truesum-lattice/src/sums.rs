//! Exact sums of f32 terms that are made as a board is read.

use truesum::driver::Buffer;
use truesum::{DType, Op, Reduction, Result, View};
use truesum_exact::superaccumulator::LINEAR;
use truesum_exact::{Adder, BATCH, Options, Superaccumulator, Totals};
use truesum_simd::lanes::*;
use truesum_simd::splitter::{self, TURN};

/// The sums that a pass makes: of the cells, symmetry, binarize, coupling, field and center.
pub const SUMS: usize = 6;

/// Sums on the host. The splitter makes a few f64s of many terms, and those wait for the superaccumulator.
#[derive(Default)]
pub struct Sums {
    numbers: Vec<u64>,
    outputs: Vec<u64>,
}

impl Sums {
    #[inline(always)]
    pub fn add_all<S: Simd>(&mut self, simd: S, output: usize, terms: &[f32]) {
        let mut vectors = [splat(simd, 0.0); TURN];
        for turn in terms.chunks(TURN * LANES) {
            let ((whole, rest), mut last) = (turn.as_chunks(), [0.0; LANES]);
            last[..rest.len()].copy_from_slice(rest);
            let vectors = &mut vectors[..turn.len().div_ceil(LANES)];
            for (vector, terms) in vectors.iter_mut().zip(whole.iter().chain([&last])) {
                *vector = to_f64(f32x8::load_array(simd, *terms));
            }
            match splitter::places(simd, vectors, f32::MANTISSA_DIGITS as i32) {
                // Eight digits' sums are at most 2^53 units together.
                Some(places) => {
                    for place in places.rev() {
                        self.numbers.push(
                            splitter::split_off(simd, vectors, place)
                                .to_array()
                                .iter()
                                .sum::<f64>()
                                .to_bits(),
                        );
                    }
                }
                None => self.numbers.push(f64::NAN.to_bits()),
            }
        }
        self.outputs.resize(self.numbers.len(), output as u64);
    }

    pub fn finished(self, outputs: usize) -> Result<Superaccumulator> {
        let (mut adder, mut sums) = (Adder::default(), Superaccumulator::new(outputs));
        for (numbers, outputs) in self.numbers.chunks(BATCH).zip(self.outputs.chunks(BATCH)) {
            adder.add_numbers(&mut sums, LINEAR, (numbers, DType::F64), outputs)?;
        }
        Ok(sums)
    }
}

/// Rounds each sum once. One with a term that was not finite is NaN.
pub fn rounded(sums: &Superaccumulator) -> Result<Vec<f64>> {
    let (rule, _) = Options::default().rule(Op::Sum.name(), Op::Sum.definition(), DType::F64, None)?;
    let totals = Totals::new(&rule, sums);
    (0..sums.outputs()).map(|output| totals.finish(output).map(f64::from_bits)).collect()
}

/// The words of each sum of `kernels/block_sums.h`.
pub const SUM_WORDS: usize = 19;

/// The same for a kernel's totals, on their device.
pub fn rounded_block_sums(totals: &Buffer) -> Result<Vec<f64>> {
    // The last word counts those terms, and is weighted far beyond any sum of f32.
    let beyond = 400;
    let places: [f64; SUM_WORDS] = std::array::from_fn(|word| {
        two_to(if word + 1 < SUM_WORDS { 16 * word as i32 - 149 } else { beyond })
    });
    let words = View::from_buffer(totals, DType::I64)?.reshape(&[totals.len() / 8 / SUM_WORDS, SUM_WORDS])?;
    let sums = Reduction::new(Op::Dot).with(&places).axes(&[-1]).run(words)?.to_vec::<f64>()?;
    Ok(sums.into_iter().map(|sum| if sum < two_to(beyond - 1) { sum } else { f64::NAN }).collect())
}
