//! The radial distribution function, g(r).

use std::f64::consts::PI;

use truesum::{Cpu, Result, refuse};
use truesum_simd::Threads;
use truesum_simd::with_default_float_mode;

use crate::Simulation;
use crate::arithmetic::Double;
use crate::cells::Cells;
use crate::limits::check_positive;

const MOST_BINS: usize = 1 << 16;

/// Counts of pairs by their distance, over any number of samples.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Rdf {
    /// Where the last bin ends.
    pub range: f64,
    /// The two types that are counted, or else all atoms.
    pub types: Option<[u32; 2]>,
    /// The pairs in each bin.
    pub counts: Vec<u64>,
    /// The pairs that a unit of volume around an atom would have held in an ideal gas, over all the samples.
    pub ideal: f64,
    /// The range, or if that is less, half the shortest edge that a barostat gave any sample. The curve ends there.
    pub reach: f64,
}

fn half_of(edges: [f64; 3]) -> f64 {
    edges.into_iter().fold(f64::INFINITY, f64::min) / 2.0
}

impl Rdf {
    /// Empty bins of equal width, from 0 to `range`.
    pub fn new(bins: usize, range: f64, types: Option<[u32; 2]>) -> Result<Rdf> {
        check_positive("the range of g(r)", range)?;
        if !(1..=MOST_BINS).contains(&bins) {
            refuse!(Invalid, "g(r) must have from 1 to {MOST_BINS} bins, not {bins}");
        }
        Ok(Rdf { range, types, counts: vec![0; bins], ideal: 0.0, reach: range })
    }

    /// Four times the greatest sigma, or half the box if that is less.
    #[doc(hidden)]
    pub fn usual_range(simulation: &Simulation) -> f64 {
        let half_box = half_of(simulation.setup.edges());
        let of_metal = simulation.eam().and(simulation.field.sigmas).map_or(0.0, |[_, sigma]| sigma);
        let sigma = simulation.potential().pairs().map(|(_, pair)| pair.sigma).fold(of_metal, f64::max);
        if sigma > 0.0 { half_box.min(4.0 * sigma) } else { half_box }
    }

    /// Refuses a simulation that it cannot sample, and otherwise counts that simulation's pairs of its types.
    #[doc(hidden)]
    pub fn pairs_in(&self, simulation: &Simulation) -> Result<f64> {
        let (census, half) = (&simulation.census, half_of(simulation.setup.edges()));
        if self.range > half && simulation.settings().barostat.is_none() {
            refuse!(Invalid, "g(r) reaches at most half the shortest edge, {half}, not {}", self.range);
        }
        let count = |kind: u32| census.get((kind as usize).wrapping_sub(1)).copied().unwrap_or(0.0);
        let among = |atoms: f64| atoms * (atoms - 1.0) / 2.0;
        let pairs = match self.types {
            None => among(simulation.atom_count() as f64),
            Some([a, b]) if a == b => among(count(a)),
            Some([a, b]) => count(a) * count(b),
        };
        if pairs == 0.0 {
            refuse!(Invalid, "the system has no such pair of atoms, so it has no g(r)");
        }
        Ok(pairs)
    }

    /// Counts the pairs of a simulation as it stands, on the host.
    pub fn sample(&mut self, simulation: &Simulation) -> Result<()> {
        let (atoms, model, bins) = (simulation.atoms()?, &simulation.model, self.counts.len());
        let pairs = self.pairs_in(simulation)?;
        self.reach = self.reach.min(half_of(simulation.setup.edges()));
        let (threads, range) = (Threads::for_work(&Cpu::new(), atoms.len() * 500)?, self.range / model.grid);
        let (cells, parts) = (Cells::new(&atoms, model, self.reach / model.grid), 4 * threads.count());
        let counted = threads.map(0..parts, |part| {
            // The bin after the last takes what is out of range, with no branch.
            let (mut counts, density) = (vec![0; bins + 1], bins as f64 / range);
            cells.visit(part, parts, |a, b| {
                let [first, second] = [a, b].map(|atom| atom.tag.kind() as u32 + 1);
                if self.types.is_none_or(|types| types == [first, second] || types == [second, first]) {
                    let [x, y, z] = a.separation::<Double>(b, model);
                    counts[(((x * x + y * y + z * z).sqrt() * density) as u32 as usize).min(bins)] += 1;
                }
            });
            counts
        });
        counted
            .iter()
            .for_each(|part| self.counts.iter_mut().zip(part).for_each(|(count, more)| *count += more));
        with_default_float_mode(|| self.ideal += pairs / simulation.setup.volume());
        Ok(())
    }

    /// The middle of each bin, and g there.
    pub fn curve(&self) -> Vec<[f64; 2]> {
        let width = self.range / self.counts.len() as f64;
        let point = |(bin, &count): (usize, &u64)| {
            let shell = 4.0 / 3.0 * PI * width * width * width * (3 * bin * (bin + 1) + 1) as f64;
            [(bin as f64 + 0.5) * width, count as f64 / (self.ideal * shell)]
        };
        let whole = (self.reach / self.range * self.counts.len() as f64) as usize;
        self.counts.iter().enumerate().take(whole).map(point).collect()
    }
}
