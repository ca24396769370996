//! The clusters as an [`Engine`].

use truesum::{Array, Result};
use truesum_simd::vectorized;

use super::block::{SLOTS, atoms_in};
use super::window::Windows;
use super::{Clusters, Workers, select};
use crate::adjust::{Steering, Stretch};
use crate::arithmetic::{Arithmetic, TERMS, total_as_real};
use crate::atom::{Atom, Tag};
use crate::engine::{Engine, Pass, motion_of};
use crate::fault::Fault;
use crate::model::Model;

impl<A: Arithmetic> Clusters<A> {
    fn atoms_with_forces(&self) -> impl Iterator<Item = (Atom, [i64; 3])> {
        let forces = Windows::over(&self.parts, 0..self.blocks.len(), self.blocks.len(), |part| &part.forces);
        let slots = self.blocks.iter().enumerate().flat_map(move |(at, block)| {
            let force = forces.total(at).0;
            (0..SLOTS).map(move |lane| (block.get(lane), [0, 1, 2].map(|axis| force[axis][lane].into())))
        });
        slots.filter(|(atom, _)| atom.tag != Tag::EMPTY)
    }
}

impl<A: Arithmetic> Engine for Clusters<A> {
    fn start(&mut self, step: u64) -> Result<Option<Fault>> {
        let workers = Workers::new(&self.cpu, self.atoms)?;
        Ok(workers.threads.enter(|| {
            self.build(&workers);
            self.find_forces(&workers, step)
                .and_then(|()| self.advance(&workers, Pass::of_run(step, 0, 0)))
                .err()
        }))
    }

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>> {
        let workers = Workers::new(&self.cpu, self.atoms)?;
        let run = || (0..=steps).try_for_each(|at| self.advance(&workers, Pass::of_run(first, steps, at)));
        Ok(workers.threads.enter(run).err())
    }

    fn atoms(&self) -> Result<Vec<Atom>> {
        Ok(atoms_in(&self.blocks).collect())
    }

    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>> {
        Ok(self.atoms_with_forces().map(|(atom, force)| (atom.tag, force)).collect())
    }

    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        let (Workers { threads, level, .. }, width) =
            (Workers::new(&self.cpu, self.atoms)?, self.kernel.width());
        let (mut slopes, mut energy) = (Vec::new(), 0);
        if let Some(embedded) = &self.model.embedded {
            let densities =
                Windows::over(&self.parts, 0..self.blocks.len(), self.blocks.len(), |part| &part.densities);
            for (at, block) in self.blocks.iter().enumerate() {
                for (lane, (kind, density)) in
                    block.kinds().into_iter().zip(densities.total(at).0[0]).enumerate()
                {
                    let [own, slope] = embedded.embed(kind, density.into());
                    energy +=
                        if block.tag[lane] == Tag::EMPTY { 0 } else { i128::from(embedded.quanta(own)) };
                    slopes.push(slope);
                }
            }
        }
        let sums = threads.map(&self.parts, |part| {
            select::measure(level, width, &self.model, (&self.blocks, &slopes), &part.list)
        });
        let total = |term: usize| {
            sums.iter().map(|sums| sums[term]).sum::<i128>() + if term == 0 { energy } else { 0 }
        };
        Ok(std::array::from_fn(|term| total(term) as f64))
    }

    fn virial(&self) -> Result<[f64; 3]> {
        let (workers, len) = (Workers::new(&self.cpu, self.atoms)?, self.blocks.len());
        let share = workers.share(len);
        let moments =
            workers.threads.map((0..).step_by(share).zip(self.blocks.chunks(share)), |(first, blocks)| {
                let (forces, mut moment) =
                    (Windows::over(&self.parts, first..first + share, len, |part| &part.forces), [0i128; 3]);
                for (at, block) in (first..).zip(blocks) {
                    for (axis, forces) in forces.total(at).0.into_iter().enumerate() {
                        let products = forces.into_iter().zip(block.place[axis]);
                        moment[axis] += products
                            .map(|(force, place)| i128::from(force.into()) * i128::from(place as i64))
                            .sum::<i128>();
                    }
                }
                moment
            });
        Ok([0, 1, 2].map(|axis| {
            let crossing: i128 = self.parts.iter().map(|part| part.crossings[axis]).sum();
            (moments.iter().map(|moment| moment[axis]).sum::<i128>()
                - crossing * self.model.edges[axis] as i128) as f64
        }))
    }

    fn motion(&self) -> Result<Array> {
        motion_of(self.atoms_with_forces(), self.atoms, &self.model)
    }

    fn steer(&mut self, steering: &Steering) -> Result<()> {
        let (workers, len) = (Workers::new(&self.cpu, self.atoms)?, self.blocks.len());
        let share = workers.share(len);
        workers.threads.map((0..).step_by(share).zip(self.blocks.chunks_mut(share)), |(first, blocks)| {
            let forces = Windows::over(&self.parts, first..first + share, len, |part| &part.forces);
            vectorized!(workers.level, {
                for (at, block) in (first..).zip(blocks) {
                    for (axis, force) in forces.total(at).0.into_iter().enumerate() {
                        for lane in 0..SLOTS {
                            let steered = steering.velocity(
                                axis,
                                block.velocity[axis][lane],
                                total_as_real(force[lane].into()),
                            );
                            block.velocity[axis][lane] =
                                if block.tag[lane] == Tag::EMPTY { 0.0 } else { steered };
                        }
                    }
                }
            })
        });
        Ok(())
    }

    fn remodel(&mut self, model: &Model) -> Result<()> {
        let workers = Workers::new(&self.cpu, self.atoms)?;
        if let Some(stretch) = Stretch::between(&self.model, model) {
            let share = workers.share(self.blocks.len());
            workers.threads.map(
                self.blocks.chunks_mut(share).zip(self.columns.anchors.chunks_mut(share)),
                |(blocks, anchors)| {
                    vectorized!(workers.level, {
                        for (block, anchors) in blocks.iter_mut().zip(anchors) {
                            for axis in 0..3 {
                                block.place[axis]
                                    .iter_mut()
                                    .for_each(|place| *place = stretch.place(axis, *place));
                                anchors.0[axis]
                                    .iter_mut()
                                    .for_each(|anchor| *anchor = stretch.anchor(axis, *anchor));
                            }
                        }
                    })
                },
            );
            self.leash = stretch.leash(self.leash, &self.model, model);
        }
        // A cutoff of just half the box follows the box.
        if bytemuck::cast_slice::<_, u8>(&self.model.pairs) != bytemuck::cast_slice::<_, u8>(&model.pairs) {
            self.leash = -1.0;
        }
        self.model = model.clone();
        Ok(())
    }

    fn builds(&self) -> u64 {
        self.builds
    }
}
