//! Every pair, with no list: the definition of a trajectory.

use bytemuck::Zeroable;
use truesum::{Array, Result};
use truesum_simd::with_default_float_mode;

use crate::arithmetic::{Arithmetic, Double, TERMS, force, terms};
use crate::atom::{Atom, Stream, Tag, three_normals};
use crate::engine::{Engine, Pass, motion_of};
use crate::fault::{Checked, Fault};
use crate::model::Model;

pub struct AllPairs<A: Arithmetic> {
    model: Model,
    /// In the order of their indices.
    atoms: Vec<Atom>,
    forces: Vec<[A::Count; 3]>,
}

impl<A: Arithmetic> AllPairs<A> {
    pub fn new(model: &Model, atoms: &[Atom]) -> Self {
        AllPairs { model: model.clone(), atoms: atoms.to_vec(), forces: Vec::new() }
    }

    fn find_forces(&mut self, step: u64) -> Checked {
        let total_on = |atom: &Atom| {
            self.atoms.iter().filter(|other| other.tag != atom.tag).try_fold(
                Zeroable::zeroed(),
                |total: [_; 3], other| {
                    let pair = self.model.pair(atom.tag.kind(), other.tag.kind());
                    let force = force::<A>(atom.separation::<A>(other, &self.model), pair)?;
                    Some([0, 1, 2].map(|axis| A::wrapping_add(total[axis], force[axis])))
                },
            )
        };
        self.forces = self.atoms.iter().map(total_on).collect::<Option<_>>().ok_or(Fault::overlap(step))?;
        let is_too_great = |total: &A::Count| !(-A::TOTAL_LIMIT..=A::TOTAL_LIMIT).contains(&(*total).into());
        let crushed = self.forces.iter().position(|total| total.iter().any(is_too_great));
        crushed.map_or(Ok(()), |index| Err(Fault::crushed(step, index)))
    }

    fn advance(&mut self, Pass { step, kicks, drifts }: Pass) -> Checked {
        let Model { motion, has_bath, .. } = self.model;
        for (index, (atom, force)) in self.atoms.iter_mut().zip(&self.forces).enumerate() {
            let (kind, draws) = (
                self.model.kinds[atom.tag.kind()],
                three_normals(motion.seed, Stream::Bath, index as u32, step),
            );
            for axis in 0..3 {
                let kick = |velocity, _| (force[axis].into() as f64).mul_add(kind.kick, velocity);
                let before = (0..kicks).fold(atom.velocity[axis], kick);
                let push = kind.noise * f64::from(draws[axis]);
                atom.velocity[axis] = if drifts && has_bath { motion.bathed(before, push) } else { before };
                let travel = if drifts { motion.travel(before, atom.velocity[axis]) } else { 0.0 };
                if travel.abs() > motion.longest {
                    return Err(Fault::runaway(step + 1, index));
                }
                atom.place[axis] += travel;
            }
            *atom = atom.wrapped(&self.model);
        }
        if drifts { self.find_forces(step + 1) } else { Ok(()) }
    }
}

impl<A: Arithmetic> Engine for AllPairs<A> {
    fn start(&mut self, step: u64) -> Result<Option<Fault>> {
        Ok(with_default_float_mode(|| self.find_forces(step)).err())
    }

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>> {
        let run = || (0..=steps).try_for_each(|at| self.advance(Pass::of_run(first, steps, at)));
        Ok(with_default_float_mode(run).err())
    }

    fn atoms(&self) -> Result<Vec<Atom>> {
        Ok(self.atoms.clone())
    }

    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>> {
        Ok(self
            .atoms
            .iter()
            .zip(&self.forces)
            .map(|(atom, force)| (atom.tag, force.map(Into::into)))
            .collect())
    }

    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        let mut sums = [0i128; TERMS];
        for (at, atom) in self.atoms.iter().enumerate() {
            for other in &self.atoms[..at] {
                let pair = self.model.pair(atom.tag.kind(), other.tag.kind());
                let terms =
                    terms(atom.separation::<Double>(other, &self.model), pair, self.model.lever, true);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += i128::from(term));
            }
        }
        Ok(sums.map(|sum| sum as f64))
    }

    fn motion(&self) -> Result<Array> {
        motion_of(self.atoms.iter().copied(), self.atoms.len(), &self.model)
    }

    fn builds(&self) -> u64 {
        0
    }
}
