//! What each way of running a simulation provides.

use truesum::{Array, DType, Result};

use crate::arithmetic::TERMS;
use crate::atom::{Atom, Tag};
use crate::fault::Fault;
use crate::model::Model;

/// One pass over the atoms, between two findings of the forces.
///
/// A step is half a kick, a drift, new forces and another half kick. Within a run, one pass ends a step and
/// starts the next. It still kicks twice, so a run has the same bits however it is cut up.
#[derive(Debug, Clone, Copy)]
pub struct Pass {
    /// The step that the atoms are at.
    pub step: u64,
    pub kicks: u32,
    pub drifts: bool,
}

impl Pass {
    /// Pass number `at`, from 0 to `steps`, of a run from step `first`.
    pub fn of_run(first: u64, steps: u32, at: u32) -> Pass {
        Pass {
            step: first + u64::from(at),
            kicks: u32::from(at > 0) + u32::from(at < steps),
            drifts: at < steps,
        }
    }
}

/// After a fault, only [`Engine::atoms`] may be called.
pub trait Engine: Send + Sync {
    /// Finds the forces at the first step.
    fn start(&mut self, step: u64) -> Result<Option<Fault>>;

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>>;

    /// In any order, and perhaps a little outside the box.
    fn atoms(&self) -> Result<Vec<Atom>>;

    /// In quanta, in any order.
    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>>;

    /// Each sum of [`terms`](crate::arithmetic::terms) over the pairs, rounded once.
    fn pair_sums(&self) -> Result<[f64; TERMS]>;

    /// Momenta and velocities in any order, in the shape (2, 3, atoms).
    fn motion(&self) -> Result<Array>;

    /// How many times it has made its lists.
    fn builds(&self) -> u64;
}

/// [`Engine::motion`] on the host.
pub fn motion_of(atoms: impl Iterator<Item = Atom>, count: usize, model: &Model) -> Result<Array> {
    let mut motion = Array::zeros(DType::F64, &[2, 3, count])?;
    let (momenta, velocities) = motion.elements_mut::<f64>().split_at_mut(3 * count);
    for (at, atom) in atoms.enumerate() {
        for (axis, speed) in atom.velocity.into_iter().enumerate() {
            momenta[axis * count + at] = model.kinds[atom.tag.kind()].mass * speed;
            velocities[axis * count + at] = speed;
        }
    }
    Ok(motion)
}
