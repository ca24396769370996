//! A model of binary boards as pairs of cells, and a board's energy from counts of them. Counts are whole numbers,
//! so every device may add them in its own order.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

use crate::Model;

/// The twin is in `kernels/measure.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pair {
    pub later: u32,
    pub earlier: u32,
    /// 0 for neighbours, and 1 for images.
    pub kind: u32,
}

/// What a board's energy and magnetization follow from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The pairs of each kind whose cells differ.
    unlike: [u64; 2],
    on: u64,
    /// Of the cells that are on.
    bias: i64,
}

pub struct Pairs<'a> {
    pub model: &'a Model,
    /// In the order of their later cells, and filled up to a multiple of four with pairs of the zero spin.
    pub all: Vec<Pair>,
    /// What an unlike pair of each kind costs.
    pub weights: [f64; 2],
    /// What turning each cell on costs, in units, or nothing if that is zero everywhere.
    pub biases: Vec<i64>,
    /// A power of two, by which all the biases together come to less than 2^62.
    pub unit: f64,
}

impl<'a> Pairs<'a> {
    pub fn new(model: &'a Model) -> Pairs<'a> {
        let weights =
            [model.terms.coupling, model.terms.symmetry_weight].map(|weight| f64::from(weight as f32));
        let (mut all, none) = (Vec::new(), model.cells() as u32);
        for cell in 0..model.cells() {
            let neighbours = model.neighbours(cell).into_iter().filter(|_| weights[0] != 0.0);
            let others = neighbours.map(|other| (other, 0)).chain(model.images(cell).map(|other| (other, 1)));
            let pair = |(other, kind)| Pair { later: cell as u32, earlier: other as u32, kind };
            all.extend(others.filter(|&(other, _)| other < cell).map(pair));
        }
        all.resize(all.len().next_multiple_of(4), Pair { later: none, earlier: none, kind: 0 });

        let biases = || (0..model.cells()).map(|cell| f64::from(model.bias(&[cell])));
        let total: f64 = biases().map(f64::abs).sum();
        let unit = f64::from_bits(total.to_bits() & f64::INFINITY.to_bits()) / (1u64 << 61) as f64;
        let biases =
            if total == 0.0 { Vec::new() } else { biases().map(|bias| (bias / unit) as i64).collect() };
        Pairs { model, all, weights, biases, unit }
    }

    #[inline(always)]
    pub fn tally<const LANES: usize>(&self, spins: &[[i8; LANES]]) -> [Tally; LANES] {
        let (mut unlike, mut on, mut biases) = ([[0u32; LANES]; 2], [0u32; LANES], [0i64; LANES]);
        // Bytes count this many with no overflow, and fill a vector with no widening.
        for run in self.all.chunks(255) {
            let mut counts = [[0u8; LANES]; 2];
            for pair in run {
                let (later, earlier) = (spins[pair.later as usize], spins[pair.earlier as usize]);
                let counts = &mut counts[pair.kind as usize & 1];
                *counts = from_fn(|lane| counts[lane].wrapping_add((later[lane] != earlier[lane]).into()));
            }
            for (total, &count) in unlike.as_flattened_mut().iter_mut().zip(counts.as_flattened()) {
                *total += u32::from(count);
            }
        }
        for run in spins.chunks(255) {
            let count = |counts: [u8; LANES], spins: &[i8; LANES]| {
                from_fn(|lane| counts[lane].wrapping_add((spins[lane] < 0).into()))
            };
            on.iter_mut()
                .zip(run.iter().fold([0; LANES], count))
                .for_each(|(total, count)| *total += u32::from(count));
        }
        for (spins, &bias) in spins.iter().zip(&self.biases) {
            biases = from_fn(|lane| biases[lane].wrapping_add(if spins[lane] < 0 { bias } else { 0 }));
        }
        from_fn(|lane| Tally {
            unlike: [unlike[0][lane].into(), unlike[1][lane].into()],
            on: on[lane].into(),
            bias: biases[lane],
        })
    }

    /// The energy and the magnetization, each for one cell.
    pub fn observables(&self, tally: &Tally) -> [f64; 2] {
        let (terms, cells, on) = (&self.model.terms, self.model.cells() as f64, tally.on as f64);
        let pairs = self.weights[0] * tally.unlike[0] as f64 + self.weights[1] * tally.unlike[1] as f64;
        let count = terms.count_weight * ((on - terms.count_target) * (on - terms.count_target));
        let center_off = terms.center_weight * (terms.center_target * terms.center_target);
        [
            (pairs + count + (tally.bias as f64 * self.unit + center_off)) / cells,
            (2.0 * on - cells).abs() / cells,
        ]
    }
}
