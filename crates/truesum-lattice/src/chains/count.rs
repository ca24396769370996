//! Which counts the sites can make, and the fewest and cheapest flips that bring a board to one.

use truesum_math::random::philox;

use super::REPAIR_STREAM;
use super::graph::Graph;

/// How many free sites have each size: one, two, four and eight cells.
pub struct Sizes([usize; 4]);

impl Sizes {
    pub fn of(graph: &Graph) -> Sizes {
        Sizes(std::array::from_fn(|class| graph.sites.iter().filter(|site| site.size == 1 << class).count()))
    }

    /// Whether sites from this class up can make `cells`. Each size divides the next, so taking as many of
    /// the largest as fit never fails where another way succeeds.
    fn can_make(&self, first_class: usize, cells: usize) -> bool {
        (first_class..4).rev().fold(cells, |left, class| left - ((left >> class).min(self.0[class]) << class))
            == 0
    }

    /// The number of free cells, nearest to `wanted`, that can be on.
    pub fn nearest(&self, wanted: f64) -> usize {
        let all: usize = (0..4).map(|class| self.0[class] << class).sum();
        let about = (wanted.max(0.0) as usize).min(all);
        let near = (about.saturating_sub(8)..=all.min(about + 8)).filter(|&cells| self.can_make(0, cells));
        near.min_by(|&a, &b| (a as f64 - wanted).abs().total_cmp(&(b as f64 - wanted).abs())).unwrap_or(0)
    }

    /// Flips sites until `cells` free cells are on, which must be possible. Annealing nearly always leaves
    /// few.
    pub fn repair(&self, graph: &Graph, spins: &mut [[i8; 1]], mut cells: usize, (seed, chain): (u64, u32)) {
        for class in 0..4 {
            let sites = || graph.sites.iter().filter(move |site| site.size == 1 << class);
            let on = sites().filter(|site| spins[site.cell as usize][0] < 0).count();
            let works = |count: &usize| {
                *count <= self.0[class]
                    && cells.checked_sub(count << class).is_some_and(|left| self.can_make(class + 1, left))
            };
            let nearby = (0..=self.0[class]).flat_map(|distance| [on.wrapping_sub(distance), on + distance]);
            let wanted = nearby.into_iter().find(works).expect("the rest can be made");
            cells -= wanted << class;
            if wanted != on {
                let spin = if wanted > on { 1 } else { -1 };
                let candidates = sites().filter(|site| spins[site.cell as usize] == [spin]);
                let mut ranked: Vec<_> = candidates
                    .map(|site| {
                        (
                            f32::from(spin) * graph.cost(site, spins)[0] + 0.0,
                            philox(seed, [site.cell, 0, chain, REPAIR_STREAM])[0],
                            site.cell,
                        )
                    })
                    .collect();
                ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                ranked[..on.abs_diff(wanted)].iter().for_each(|&(.., cell)| spins[cell as usize] = [-spin]);
            }
        }
    }
}
