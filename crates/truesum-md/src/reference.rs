//! Every pair, with no list: the definition of a trajectory.

use bytemuck::Zeroable;
use truesum::{Array, Result};
use truesum_simd::with_default_float_mode;

use crate::adjust::{Steering, Stretch};
use crate::arithmetic::{Arithmetic, Double, TERMS, force, terms};
use crate::atom::{Atom, Stream, Tag, three_normals};
use crate::engine::{Engine, Pass, motion_of};
use crate::fault::{Checked, Fault};
use crate::model::Model;

pub struct AllPairs<A: Arithmetic> {
    model: Model,
    /// In the order of their indices.
    atoms: Vec<Atom>,
    /// With EAM, each one's embedding energy and its slope.
    embeddings: Vec<[f64; 2]>,
    forces: Vec<[A::Count; 3]>,
}

impl<A: Arithmetic> AllPairs<A> {
    pub fn new(model: &Model, atoms: &[Atom]) -> Self {
        AllPairs { model: model.clone(), atoms: atoms.to_vec(), embeddings: Vec::new(), forces: Vec::new() }
    }

    fn others(&self, atom: &Atom) -> impl Iterator<Item = &Atom> {
        self.atoms.iter().filter(|other| other.tag != atom.tag)
    }

    /// Each pair once.
    fn pairs(&self) -> impl Iterator<Item = (&Atom, &Atom)> {
        self.atoms
            .iter()
            .enumerate()
            .flat_map(|(at, atom)| self.atoms[..at].iter().map(move |other| (atom, other)))
    }

    fn slopes(&self, atoms: [&Atom; 2]) -> [f64; 2] {
        atoms.map(|atom| self.embeddings[atom.tag.index()][1])
    }

    fn force(&self, atom: &Atom, other: &Atom) -> Option<[A::Count; 3]> {
        let (separation, pair) = (atom.separation::<A>(other, &self.model), self.model.pair_of(atom, other));
        match &self.model.embedded {
            None => force::<A>(separation, pair),
            Some(embedded) => embedded.force::<A>(separation, pair, self.slopes([atom, other])),
        }
    }

    fn embed(&mut self, step: u64) -> Checked {
        let Some(embedded) = &self.model.embedded else { return Ok(()) };
        let embedding = |atom: &Atom| {
            let from = |other| {
                embedded
                    .density::<A>(atom.separation::<A>(other, &self.model), self.model.pair_of(atom, other))
            };
            let density = self.others(atom).map(from).fold(Zeroable::zeroed(), A::wrapping_add).into();
            match embedded.is_too_dense(density) {
                true => Err(Fault::dense(step, atom.tag.index())),
                false => Ok(embedded.embed(atom.tag.kind(), density)),
            }
        };
        self.embeddings = self.atoms.iter().map(embedding).collect::<std::result::Result<_, _>>()?;
        Ok(())
    }

    fn find_forces(&mut self, step: u64) -> Checked {
        self.embed(step)?;
        let total_on = |atom: &Atom| {
            self.others(atom).try_fold(Zeroable::zeroed(), |total: [_; 3], other| {
                let force = self.force(atom, other)?;
                Some([0, 1, 2].map(|axis| A::wrapping_add(total[axis], force[axis])))
            })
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
        let Model { ref embedded, lever, .. } = self.model;
        for (atom, other) in self.pairs() {
            let (separation, pair) =
                (atom.separation::<Double>(other, &self.model), self.model.pair_of(atom, other));
            let terms = match embedded {
                None => terms(separation, pair, lever, true),
                Some(embedded) => {
                    embedded.terms(separation, pair, self.slopes([atom, other]), lever).unwrap_or_default()
                }
            };
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += i128::from(term));
        }
        if let Some(embedded) = embedded {
            sums[0] +=
                self.embeddings.iter().map(|[energy, _]| i128::from(embedded.quanta(*energy))).sum::<i128>();
        }
        Ok(sums.map(|sum| sum as f64))
    }

    fn virial(&self) -> Result<[f64; 3]> {
        let mut sums = [0i128; 3];
        for (atom, other) in self.pairs() {
            let (force, apart) = (
                self.force(atom, other).expect("it was in range"),
                atom.separation::<Double>(other, &self.model),
            );
            (0..3).for_each(|axis| sums[axis] += i128::from(force[axis].into()) * apart[axis] as i128);
        }
        Ok(sums.map(|sum| sum as f64))
    }

    fn motion(&self) -> Result<Array> {
        let forces = self.forces.iter().map(|force| force.map(Into::into));
        motion_of(self.atoms.iter().copied().zip(forces), self.atoms.len(), &self.model)
    }

    fn steer(&mut self, steering: &Steering) -> Result<()> {
        for (atom, force) in self.atoms.iter_mut().zip(&self.forces) {
            atom.velocity =
                [0, 1, 2].map(|axis| steering.velocity(axis, atom.velocity[axis], force[axis].into() as f64));
        }
        Ok(())
    }

    fn remodel(&mut self, model: &Model) -> Result<()> {
        if let Some(stretch) = Stretch::between(&self.model, model) {
            for atom in &mut self.atoms {
                *atom = Atom { place: [0, 1, 2].map(|axis| stretch.place(axis, atom.place[axis])), ..*atom }
                    .wrapped(model);
            }
        }
        self.model = model.clone();
        Ok(())
    }

    fn builds(&self) -> u64 {
        0
    }
}
