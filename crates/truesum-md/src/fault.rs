//! What stopped a run, in the same words on every device.

use crate::arithmetic::{Arithmetic, Double, Mixed, force};
use crate::atom::Atom;
use crate::cells::Cells;
use crate::model::Model;
use crate::{Precision, System};

pub type Checked = Result<(), Fault>;

/// Of several, the least is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub step: u64,
    event: Event,
}

/// In the order in which a step meets them. Each number is an atom's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Runaway(usize),
    Dense(usize),
    Overlap(Option<[usize; 2]>),
    Crushed(usize),
}

/// Whether a Lennard-Jones force is out of range.
fn overlaps(a: &Atom, b: &Atom, model: &Model) -> bool {
    fn at<A: Arithmetic>(a: &Atom, b: &Atom, model: &Model) -> bool {
        force::<A>(a.separation::<A>(b, model), model.pair_of(a, b)).is_none()
    }
    match model.precision {
        Precision::Double => at::<Double>(a, b, model),
        Precision::Mixed => at::<Mixed>(a, b, model),
    }
}

pub fn distance(a: &Atom, b: &Atom, model: &Model) -> f64 {
    a.separation::<Double>(b, model).map(|along| along * along).iter().sum::<f64>().sqrt() * model.grid
}

/// The indices of the pair with the least rank, of those that are within `reach` grid units and have one.
pub fn least_pair(
    atoms: &[Atom],
    model: &Model,
    reach: f64,
    rank: impl Fn(&Atom, &Atom) -> Option<f64>,
) -> Option<[usize; 2]> {
    let mut least = None;
    Cells::new(atoms, model, reach).visit(0, 1, |a, b| {
        let [first, second] = [a, b].map(|atom| atom.tag.index());
        let ranked = rank(a, b).map(|rank| (rank, [first.min(second), first.max(second)]));
        if ranked.is_some() && (least.is_none() || ranked < least) {
            least = ranked;
        }
    });
    least.map(|(_, pair)| pair)
}

impl Fault {
    /// An atom went too far in one step.
    pub fn runaway(step: u64, index: usize) -> Fault {
        Fault { step, event: Event::Runaway(index) }
    }

    /// An atom's density is past the table of its embedding energy.
    pub fn dense(step: u64, index: usize) -> Fault {
        Fault { step, event: Event::Dense(index) }
    }

    /// Some pair's force is out of range.
    pub fn overlap(step: u64) -> Fault {
        Fault { step, event: Event::Overlap(None) }
    }

    /// An atom's total force is out of range.
    pub fn crushed(step: u64, index: usize) -> Fault {
        Fault { step, event: Event::Crushed(index) }
    }

    /// Finds atoms that are piled up, whose lists would grow as the square of their number. Under EAM two atoms may come very
    /// near, but not four.
    pub fn pile_in(step: u64, atoms: &[Atom], model: &Model) -> Option<Fault> {
        let cells = Cells::new(atoms, model, model.sigmas[0] / 4.0);
        let pair = match model.embedded {
            None => cells.cellmates(2).find(|[a, b]| overlaps(a, b, model)),
            Some(_) => cells.cellmates(4).next(),
        };
        Some(Fault { step, event: Event::Overlap(Some(pair?.map(|atom| atom.tag.index()))) })
    }

    pub fn is_overlap(self) -> bool {
        matches!(self.event, Event::Overlap(_))
    }

    /// Whether double precision has more room for it.
    pub fn is_of_force(self) -> bool {
        matches!(self.event, Event::Overlap(_) | Event::Crushed(_))
    }

    /// The atoms are in the order of their indices, as the fault left them.
    pub fn describe(self, atoms: &[Atom], model: &Model, system: &System) -> String {
        let id = |index: usize| system.particles[index].id;
        match (self.event, &model.embedded) {
            (Event::Runaway(index), _) => {
                format!(
                    "atom {} moves more than {:.3e} in one step",
                    id(index),
                    model.motion.longest * model.grid
                )
            }
            (Event::Dense(index), embedded) => format!(
                "the density at atom {} is past the end of the potential's table, {:.4}",
                id(index),
                embedded.as_ref().map_or(0.0, |embedded| embedded.splines.most_density)
            ),
            (Event::Crushed(index), _) => format!("the force on atom {} is out of range", id(index)),
            (Event::Overlap(known), embedded) => {
                let rank = |a: &Atom, b: &Atom| match embedded {
                    None => overlaps(a, b, model).then_some(0.0),
                    Some(_) => Some(distance(a, b, model)),
                };
                match known.or_else(|| least_pair(atoms, model, model.sigmas[1], rank)) {
                    Some([a, b]) => {
                        format!(
                            "atoms {} and {} overlap, {:.3e} apart",
                            id(a),
                            id(b),
                            distance(&atoms[a], &atoms[b], model)
                        )
                    }
                    None => "the force of a pair is out of range".into(),
                }
            }
        }
    }
}
