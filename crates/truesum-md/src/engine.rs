//! What each way of running a simulation provides.

use truesum::{Array, DType, Result};

use crate::adjust::Steering;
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
    /// Makes its lists, and finds the forces.
    fn start(&mut self, step: u64) -> Result<Option<Fault>>;

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>>;

    /// In any order, and perhaps a little outside the box.
    fn atoms(&self) -> Result<Vec<Atom>>;

    /// In quanta, in any order.
    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>>;

    /// Each sum of [`terms`](crate::arithmetic::terms) over the pairs, with any embedding energies, rounded once.
    fn pair_sums(&self) -> Result<[f64; TERMS]>;

    /// For a model with a barostat: along each axis, the sum over the pairs of their quanta of force times their separation,
    /// rounded once. That is the sum over the atoms of force times place, less an edge times the force across the box's wall.
    fn virial(&self) -> Result<[f64; 3]>;

    /// Momenta, velocities and quanta of force in any order, in the shape (3, 3, atoms).
    fn motion(&self) -> Result<Array>;

    fn steer(&mut self, steering: &Steering) -> Result<()>;

    /// Takes a model with another box or temperature. The forces stay as they were, so a step or a start must follow.
    fn remodel(&mut self, model: &Model) -> Result<()>;

    /// How many times it has made its lists.
    fn builds(&self) -> u64;
}

/// [`Engine::motion`] on the host.
pub fn motion_of(
    atoms: impl Iterator<Item = (Atom, [i64; 3])>,
    count: usize,
    model: &Model,
) -> Result<Array> {
    let mut motion = Array::zeros(DType::F64, &[3, 3, count])?;
    let rows = motion.elements_mut::<f64>();
    atoms.enumerate().for_each(|(at, (atom, force))| {
        for (axis, speed) in atom.velocity.into_iter().enumerate() {
            let values = [model.kinds[atom.tag.kind()].mass * speed, speed, force[axis] as f64];
            (0..3).for_each(|which| rows[(3 * which + axis) * count + at] = values[which]);
        }
    });
    Ok(motion)
}
