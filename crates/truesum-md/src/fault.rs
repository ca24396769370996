//! Why a run cannot go on, in the same words on every device.

use crate::arithmetic::{Arithmetic, Double, Mixed, force};
use crate::atom::Atom;
use crate::cells::Cells;
use crate::model::Model;
use crate::{Precision, System};

pub type Checked = Result<(), Fault>;

/// Of several, the least is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    step: u64,
    cause: Cause,
}

/// In the order in which a step meets them. Each number is an atom's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Runaway(usize),
    Overlap(Option<[usize; 2]>),
    Crushed(usize),
}

fn overlaps(a: &Atom, b: &Atom, model: &Model) -> bool {
    fn at<A: Arithmetic>(a: &Atom, b: &Atom, model: &Model) -> bool {
        force::<A>(a.separation::<A>(b, model), model.pair(a.tag.kind(), b.tag.kind())).is_none()
    }
    match model.precision {
        Precision::Double => at::<Double>(a, b, model),
        Precision::Mixed => at::<Mixed>(a, b, model),
    }
}

fn distance(a: &Atom, b: &Atom, model: &Model) -> f64 {
    a.separation::<Double>(b, model).map(|along| along * along).iter().sum::<f64>().sqrt() * model.grid
}

impl Fault {
    /// An atom went too far in one step.
    pub fn runaway(step: u64, index: usize) -> Fault {
        Fault { step, cause: Cause::Runaway(index) }
    }

    /// Some pair's force is out of range.
    pub fn overlap(step: u64) -> Fault {
        Fault { step, cause: Cause::Overlap(None) }
    }

    /// An atom's total force is out of range.
    pub fn crushed(step: u64, index: usize) -> Fault {
        Fault { step, cause: Cause::Crushed(index) }
    }

    /// Finds atoms that are piled up, whose lists would grow as the square of their number.
    pub fn pile_in(step: u64, atoms: &[Atom], model: &Model) -> Option<Fault> {
        let pair = Cells::new(atoms, model, model.sigmas[0] / 4.0)
            .cellmates()
            .find(|[a, b]| overlaps(a, b, model))?;
        Some(Fault { step, cause: Cause::Overlap(Some(pair.map(|atom| atom.tag.index()))) })
    }

    /// The atoms are in the order of their indices, as the fault left them.
    pub fn describe(self, atoms: &[Atom], model: &Model, system: &System, is_at_start: bool) -> String {
        let (id, step) = (|index: usize| system.particles[index].id, self.step);
        let advice = match (is_at_start, model.precision) {
            (true, Precision::Double) => "check the positions and sigma",
            (true, Precision::Mixed) => {
                "check the positions and sigma, or try double precision's wider range"
            }
            (false, Precision::Double) => "shorten the timestep",
            (false, Precision::Mixed) => "shorten the timestep, or try double precision's wider range",
        };
        match self.cause {
            Cause::Runaway(index) => format!(
                "step {step}: atom {} moves more than {:.3e} in one step; shorten the timestep",
                id(index),
                model.motion.longest * model.grid
            ),
            Cause::Crushed(index) => {
                format!("step {step}: the force on atom {} is out of range; {advice}", id(index))
            }
            Cause::Overlap(known) => {
                let [a, b] = known.unwrap_or_else(|| first_overlap(atoms, model));
                let apart = distance(&atoms[a], &atoms[b], model);
                format!("step {step}: atoms {} and {} overlap, {apart:.3e} apart; {advice}", id(a), id(b))
            }
        }
    }
}

fn first_overlap(atoms: &[Atom], model: &Model) -> [usize; 2] {
    let mut first = [atoms.len() - 1; 2];
    Cells::new(atoms, model, model.sigmas[1]).visit(0, 1, |a, b| {
        if overlaps(a, b, model) {
            let [a, b] = [a, b].map(|atom| atom.tag.index());
            first = first.min([a.min(b), a.max(b)]);
        }
    });
    first
}
