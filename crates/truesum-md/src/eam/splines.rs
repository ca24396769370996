//! A potential's tables as LAMMPS's cubics, in a simulation's own units.
//!
//! A distance is counted in knots, the steps of its table. A density is a whole number of quanta, so densities add in any order.

use super::{Eam, pair_index};
use crate::arithmetic::{Arithmetic, power_below};

/// The coefficients of the powers 0 to 3 of the part of a step.
pub type Cubic<Real> = [Real; 4];

/// No coefficient is greater, so that f32 holds it. A pair that needs such a one is out of range anyway.
const GREATEST: f64 = 1e30;
/// In eV. A greater embedding energy would not fit a sum of quanta, so its table is taken to end before that.
const MOST_EMBEDDING: f64 = 1e5;

#[derive(Debug)]
pub struct Splines {
    /// The densities in quanta, and then the pair terms: each an energy times a distance.
    pub fine: Vec<Cubic<f64>>,
    pub mixed: Vec<Cubic<f32>>,
    /// The cubics of each function of distance.
    pub knots: usize,
    /// For each type with each: the first cubic of the density that it gets, of the one that it gives, and of their pair term.
    pub firsts: Vec<[usize; 3]>,
    /// Each type's embedding energy.
    pub embedding: Vec<Cubic<f64>>,
    pub density_knots: usize,
    /// Knots of the embedding energy to a quantum of density.
    pub per_quantum: f64,
    /// Where its table ends, in quanta and in the file's own terms.
    pub most: i64,
    pub most_density: f64,
    /// In Å.
    pub step: f64,
    pub cutoff: f64,
}

/// Hermite's cubics. A slope comes from five values, or from fewer near the ends.
fn cubics(values: &[f64], scale: f64) -> impl Iterator<Item = Cubic<f64>> {
    let last = values.len() - 1;
    let slope = move |at: usize| match at {
        0 => values[1] - values[0],
        _ if at == last => values[at] - values[at - 1],
        _ if at == 1 || at == last - 1 => 0.5 * (values[at + 1] - values[at - 1]),
        _ => ((values[at - 2] - values[at + 2]) + 8.0 * (values[at + 1] - values[at - 1])) / 12.0,
    };
    (0..last).map(move |at| {
        let (rise, before, after) = (values[at + 1] - values[at], slope(at), slope(at + 1));
        let cubic = [values[at], before, 3.0 * rise - 2.0 * before - after, before + after - 2.0 * rise];
        cubic.map(|term| if (term * scale).abs() < GREATEST { term * scale } else { GREATEST })
    })
}

impl Splines {
    #[inline(always)]
    pub fn cubics<A: Arithmetic>(&self) -> &[Cubic<A::Real>] {
        A::cubics(&self.fine, &self.mixed)
    }

    /// For a potential that knows its types. The end of its embedding table gets at most `most_quanta`.
    pub fn new(Eam { tables, types, .. }: &Eam, electronvolt: f64, most_quanta: f64) -> Splines {
        let (elements, step) = (&tables.elements, tables.distance_step);
        let ends =
            elements.iter().filter_map(|one| one.embedding.iter().position(|x| x.abs() > MOST_EMBEDDING));
        let most_density =
            ends.map(|end| (end.max(2) - 1) as f64 * tables.density_step).fold(tables.most_density, f64::min);
        let quantum = 2.0 * power_below(most_density) / most_quanta;

        let densities =
            elements.iter().flat_map(|one| &one.densities).flat_map(|table| cubics(table, 1.0 / quantum));
        let fine = Vec::from_iter(
            densities.chain(tables.pairs.iter().flat_map(|table| cubics(table, electronvolt / step))),
        );
        let (knots, given) = (tables.pairs[0].len() - 1, elements[0].densities.len());
        let density = |from: usize, to: usize| from * given + to % given;
        let firsts = |a, b| [density(b, a), density(a, b), elements.len() * given + pair_index(a, b)];
        Splines {
            mixed: fine.iter().map(|cubic| cubic.map(|term| term as f32)).collect(),
            fine,
            knots,
            firsts: types
                .iter()
                .flat_map(|&a| types.iter().map(move |&b| firsts(a, b).map(|at| at * knots)))
                .collect(),
            embedding: types.iter().flat_map(|&at| cubics(&elements[at].embedding, electronvolt)).collect(),
            density_knots: elements[0].embedding.len() - 1,
            per_quantum: quantum / tables.density_step,
            most: (most_density / quantum) as i64,
            most_density,
            step,
            cutoff: tables.cutoff,
        }
    }
}
