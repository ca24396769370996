//! The simulation on SIMD threads. Each thread lists the cluster pairs of some columns, and finds their forces.

#![expect(clippy::needless_range_loop, reason = "an axis, a row or a lane indexes several arrays alike")]

mod advance;
mod block;
mod columns;
mod embedded;
mod engine;
mod lanes;
mod lennard_jones;
mod list;
mod lookup;
mod measure;
mod search;
mod select;
mod sweep;
mod window;

use advance::{Outcome, advance};
use block::{Block, Rows, SLOTS, Triples};
use columns::Columns;
use search::{Boxes, Search};
use select::Forces;
use sweep::Inputs;
use truesum::{Cpu, Result};
use truesum_simd::{Level, Threads, vectorized};
use window::{Part, Windows};

use crate::adjust::squared_leash;
use crate::arithmetic::Arithmetic;
use crate::atom::Atom;
use crate::engine::{Engine, Pass};
use crate::fault::{Checked, Fault};
use crate::model::Model;
use crate::{Kernel, Precision};

/// With fewer atoms than this, a thread costs more to wake than it saves.
const ATOMS_A_THREAD: usize = 160;

pub fn engine(model: &Model, atoms: &[Atom], cpu: &Cpu, kernel: Option<Kernel>) -> Result<Box<dyn Engine>> {
    let level = cpu.level()?;
    Ok(match model.precision {
        Precision::Double => Box::new(Clusters::new(model, atoms, cpu, select::double(level, kernel))),
        Precision::Mixed => Box::new(Clusters::new(model, atoms, cpu, select::mixed(level, kernel))),
    })
}

struct Workers {
    threads: Threads,
    level: Level,
    parts: usize,
}

impl Workers {
    /// They are found again for each run, since a pool does not survive a `fork`.
    fn new(cpu: &Cpu, atoms: usize) -> Result<Workers> {
        let parts = cpu.threads_in_use()?.min(atoms / ATOMS_A_THREAD).max(1);
        Ok(Workers {
            threads: Threads::for_work(&cpu.threads(parts), usize::MAX)?,
            level: cpu.level()?,
            parts,
        })
    }

    /// How many of `len` things each takes.
    fn share(&self, len: usize) -> usize {
        len.div_ceil(self.parts)
    }
}

struct Clusters<A: Arithmetic> {
    model: Model,
    cpu: Cpu,
    kernel: Box<dyn Forces<A>>,
    atoms: usize,
    blocks: Vec<Block>,
    places: Vec<Triples<A::Place>>,
    coefficients: Vec<Rows<A::Real, 4>>,
    slopes: Vec<Rows<A::Real, 1>>,
    /// How far an atom may wander from where it was listed, in the box as it now is.
    leash: f64,
    columns: Columns,
    boxes: Boxes,
    parts: Vec<Part<A>>,
    builds: u64,
}

impl<A: Arithmetic> Clusters<A> {
    fn new(model: &Model, atoms: &[Atom], cpu: &Cpu, kernel: Box<dyn Forces<A>>) -> Self {
        let block_of = |atoms| Block::holding(atoms, |tag| model.kinds[tag.kind()].kick);
        Clusters {
            model: model.clone(),
            cpu: *cpu,
            atoms: atoms.len(),
            blocks: atoms.chunks(SLOTS).map(block_of).collect(),
            places: Vec::new(),
            coefficients: Vec::new(),
            slopes: Vec::new(),
            leash: model.leash,
            columns: Columns::new(atoms.len(), select::cluster_for(kernel.width())),
            boxes: Boxes::default(),
            parts: Vec::new(),
            builds: 0,
            kernel,
        }
    }

    fn build(&mut self, workers: &Workers) {
        let (model, width) = (&self.model, self.kernel.width());
        self.columns.sort(&mut self.blocks, model, workers);
        select::measure_boxes(workers.level, width, &mut self.boxes, &self.columns);
        self.parts.resize_with(workers.parts, Part::default);
        let search = Search { model, columns: &self.columns, boxes: &self.boxes };
        workers
            .threads
            .map(self.parts.iter_mut().zip(self.columns.shares(workers.parts)), |(part, share)| {
                select::search(workers.level, width, &search, share, &mut part.list)
            });
        self.lay_out(workers);
        (self.leash, self.builds) = (self.model.leash, self.builds + 1);
    }

    /// Makes what the kernel reads, for the atoms' new slots.
    fn lay_out(&mut self, workers: &Workers) {
        let (model, share, kinds) = (&self.model, workers.share(self.blocks.len()), self.model.kinds.len());
        self.places.resize(self.blocks.len(), Triples::default());
        workers.threads.map(
            self.blocks.chunks(share).zip(self.places.chunks_mut(share)),
            |(blocks, places)| {
                blocks
                    .iter()
                    .zip(places)
                    .for_each(|(block, places)| places.0 = block.place.map(|row| row.map(A::place)))
            },
        );
        let is_typed = kinds > 1 || !self.kernel.has_plain_loops();
        self.coefficients.resize(if is_typed { self.blocks.len() * kinds } else { 0 }, Rows::default());
        workers.threads.map(
            self.blocks.chunks(share).zip(self.coefficients.chunks_mut(share * kinds)),
            |(blocks, all)| {
                for (block, of_block) in blocks.iter().zip(all.chunks_mut(kinds)) {
                    for (lane, theirs) in block.kinds().into_iter().enumerate() {
                        for (own, rows) in of_block.iter_mut().enumerate() {
                            let values = A::coefficients(model.pair(own, theirs));
                            rows.0.iter_mut().zip(values).for_each(|(row, value)| row[lane] = value);
                        }
                    }
                }
            },
        );
    }

    /// Finds a metal's densities, and from them the slopes of its embedding energies.
    fn embed(&mut self, workers: &Workers, step: u64) -> Checked {
        let Clusters { ref model, ref blocks, ref places, ref coefficients, .. } = *self;
        let Some(embedded) = &model.embedded else { return Ok(()) };
        let (inputs, len, share) = (
            Inputs { model, blocks, places, coefficients, slopes: &[] },
            blocks.len(),
            workers.share(blocks.len()),
        );
        workers.threads.map(&mut self.parts, |Part { list, densities, .. }| {
            densities.clear();
            densities.resize(list.window.len(), Rows::default());
            self.kernel.find_densities(&inputs, embedded, list, densities)
        });
        self.slopes.resize(len, Rows::default());
        let faults = workers.threads.map(
            (0..).step_by(share).zip(self.slopes.chunks_mut(share)),
            |(first, slopes)| {
                let (densities, mut dense) = (
                    Windows::over(&self.parts, first..first + share, len, |part| &part.densities),
                    usize::MAX,
                );
                vectorized!(workers.level, {
                    for (at, slopes) in (first..).zip(slopes) {
                        let (kinds, [totals]) = (blocks[at].kinds(), densities.total(at).0);
                        for lane in 0..SLOTS {
                            slopes.0[0][lane] =
                                A::narrowed(embedded.embed(kinds[lane], totals[lane].into())[1]);
                            if embedded.is_too_dense(totals[lane].into()) {
                                dense = dense.min(blocks[at].tag[lane].index());
                            }
                        }
                    }
                });
                (dense < usize::MAX).then(|| Fault::dense(step, dense))
            },
        );
        faults.into_iter().flatten().min().map_or(Ok(()), Err)
    }

    fn find_forces(&mut self, workers: &Workers, step: u64) -> Checked {
        self.embed(workers, step)?;
        let Clusters { ref model, ref blocks, ref places, ref coefficients, ref slopes, .. } = *self;
        let inputs = Inputs { model, blocks, places, coefficients, slopes };
        let in_range = workers.threads.map(&mut self.parts, |Part { list, forces, crossings, .. }| {
            forces.clear();
            forces.resize(list.window.len(), Triples::default());
            self.kernel.find(&inputs, list, forces).map(|found| *crossings = found).is_some()
        });
        if in_range.contains(&false) { Err(Fault::overlap(step)) } else { Ok(()) }
    }

    fn advance(&mut self, workers: &Workers, pass: Pass) -> Checked {
        let (len, share, leash) =
            (self.blocks.len(), workers.share(self.blocks.len()), squared_leash(self.leash));
        let shares =
            (0..).step_by(share).zip(self.blocks.chunks_mut(share).zip(self.places.chunks_mut(share)));
        let outcomes = workers.threads.map(shares, |(first, (blocks, places))| {
            let (windows, mut outcome) = (
                Windows::over(&self.parts, first..first + share, len, |part| &part.forces),
                Outcome::default(),
            );
            vectorized!(workers.level, {
                for (at, (block, places)) in (first..).zip(blocks.iter_mut().zip(places)) {
                    let (force, anchors) = (windows.total(at), (&self.columns.anchors[at], leash));
                    outcome = outcome.and(advance::<A>(&self.model, pass, &force, anchors, block, places));
                }
                outcome
            })
        });
        let Outcome { is_stale, fault } = outcomes.into_iter().fold(Outcome::default(), Outcome::and);
        fault.map_or(Ok(()), Err)?;
        if is_stale {
            self.build(workers);
        }
        if pass.drifts { self.find_forces(workers, pass.step + 1) } else { Ok(()) }
    }
}
