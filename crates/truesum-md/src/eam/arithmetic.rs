//! What a pair and an atom contribute: the definition that `cpu/embedded.rs` and `kernels/eam.h` follow, operation for
//! operation.

use std::sync::Arc;

use super::splines::{Cubic, Splines};
use crate::arithmetic::{Arithmetic, Double, Pair, TERMS, squared, terms_of};

/// A potential on a model's grid.
///
/// Each pair of types has the cutoff squared and its three [`firsts`](Splines::firsts) as coefficients.
#[derive(Debug, Clone)]
pub struct Embedded {
    pub splines: Arc<Splines>,
    /// Knots to a unit of separation; the last knot; what turns a slope over a distance, both in knots, into quanta of
    /// force to a unit of separation; and the greatest such force that is in range.
    pub scales: Pair,
    /// Quanta of energy to a unit of it.
    pub per_energy: f64,
}

/// A pair's distance in knots, and the value and slope of each of its three functions.
type Found<Real> = (Real, [[Real; 2]; 3]);

/// A cubic's value and slope.
#[inline(always)]
fn evaluate<A: Arithmetic>([constant, linear, square, cube]: Cubic<A::Real>, part: A::Real) -> [A::Real; 2] {
    let inner = A::mul_add(cube, part, square);
    let outer = A::mul_add(inner, part, linear);
    [A::mul_add(outer, part, constant), A::mul_add(A::mul_add(cube, part, inner), part, outer)]
}

impl Embedded {
    /// Nothing, if the pair is beyond the cutoff.
    #[inline(always)]
    fn look_up<A: Arithmetic>(&self, along: [A::Real; 3], pair: &Pair) -> Option<Found<A::Real>> {
        let ([cutoff_squared, firsts @ ..], [per_unit, last, ..]) =
            (A::coefficients(pair), A::coefficients(&self.scales));
        let distance_squared = squared::<A>(along);
        (distance_squared < cutoff_squared).then(|| {
            let distance = A::sqrt(distance_squared) * per_unit;
            let knot = A::min(A::floor(distance), last);
            let (part, cubics) = (A::min(distance - knot, 1.0.into()), self.splines.cubics::<A>());
            (distance, firsts.map(|first| evaluate::<A>(cubics[A::index(first + knot)], part)))
        })
    }

    /// The density that an atom gets from one at this separation. One that is cut to the limit is past the table anyway.
    pub fn density<A: Arithmetic>(&self, separation: [A::Place; 3], pair: &Pair) -> A::Count {
        let density =
            self.look_up::<A>(separation.map(A::real), pair).map_or(0.0.into(), |(_, [got, ..])| got[0]);
        A::rounded(-A::min(-A::min(density, A::PAIR_LIMIT.into()), A::PAIR_LIMIT.into()), 1.0.into())
    }

    pub fn is_too_dense(&self, density: i64) -> bool {
        !(-self.splines.most..=self.splines.most).contains(&density)
    }

    /// An atom's embedding energy, and its slope by the quantum of density.
    #[inline(always)]
    pub fn embed(&self, kind: usize, density: i64) -> [f64; 2] {
        let Splines { ref embedding, density_knots, per_quantum, .. } = *self.splines;
        let place = density as f64 * per_quantum;
        let knot = place.floor().min((density_knots - 1) as f64).max(0.0);
        let [energy, slope] =
            evaluate::<Double>(embedding[kind * density_knots + knot as usize], (place - knot).min(1.0));
        [energy, slope * per_quantum]
    }

    /// The pair term, and the force over the distance. It is the same with the two atoms swapped.
    #[inline(always)]
    fn meet<A: Arithmetic>(
        &self,
        along: [A::Real; 3],
        pair: &Pair,
        slopes: [A::Real; 2],
    ) -> Option<[A::Real; 2]> {
        let (distance, [got, given, term]) = self.look_up::<A>(along, pair)?;
        let inverse = A::Real::from(1.0) / distance;
        let (energy, weight) = (term[0] * inverse, inverse * A::coefficients(&self.scales)[2]);
        let embedded = slopes[0] * (got[1] * weight) + slopes[1] * (given[1] * weight);
        Some([energy, embedded + (term[1] - energy) * inverse * weight])
    }

    /// The force on the first of two atoms with these embedding slopes, or `None` if it is out of range.
    pub fn force<A: Arithmetic>(
        &self,
        separation: [A::Place; 3],
        pair: &Pair,
        slopes: [f64; 2],
    ) -> Option<[A::Count; 3]> {
        let (along, bound) = (separation.map(A::real), A::coefficients(&self.scales)[3]);
        let scale =
            self.meet::<A>(along, pair, slopes.map(A::narrowed)).map_or(0.0.into(), |[_, scale]| scale);
        (-bound <= scale && scale <= bound).then(|| along.map(|along| A::rounded(scale, along)))
    }

    /// What a pair adds to the energy and the virial, in quanta.
    #[inline(always)]
    pub fn terms(
        &self,
        separation: [f64; 3],
        pair: &Pair,
        slopes: [f64; 2],
        lever: f64,
    ) -> Option<[i64; TERMS]> {
        let [energy, scale] = self.meet::<Double>(separation, pair, slopes)?;
        Some(terms_of(energy * self.per_energy, scale * lever, separation))
    }

    /// An embedding energy in quanta.
    pub fn quanta(&self, energy: f64) -> i64 {
        Double::rounded(energy, self.per_energy)
    }
}
