//! The simulation on SIMD threads. Each thread lists the cluster pairs of some columns, and finds their forces in
//! a window of its own. Those are whole numbers, so the windows add up to the same totals however many there are.

#![expect(clippy::needless_range_loop, reason = "an axis, a row or a lane indexes several arrays alike")]

mod advance;
mod block;
mod columns;
mod forces;
mod lanes;
mod list;
mod measure;
mod search;
mod select;

use advance::{Outcome, Window, advance, force_on};
use block::{Block, Rows, SLOTS, Triples, atoms_in};
use columns::Columns;
use forces::Inputs;
use list::List;
use search::{Boxes, Search};
use select::Forces;
use truesum::{Array, Cpu, Result};
use truesum_simd::Level;
use truesum_simd::Threads;
use truesum_simd::vectorized;

use crate::arithmetic::{Arithmetic, TERMS};
use crate::atom::{Atom, Tag};
use crate::engine::{Engine, Pass, motion_of};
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

struct Part<A: Arithmetic> {
    list: List,
    /// For the blocks of the list's window.
    forces: Vec<Triples<A::Count>>,
}

struct Clusters<A: Arithmetic> {
    model: Model,
    cpu: Cpu,
    kernel: Box<dyn Forces<A>>,
    atoms: usize,
    blocks: Vec<Block>,
    places: Vec<Triples<A::Place>>,
    coefficients: Vec<Rows<A::Real, 4>>,
    columns: Columns,
    boxes: Boxes,
    parts: Vec<Part<A>>,
    builds: u64,
}

/// The windows that hold forces on any of these blocks, of `len` in all.
fn windows<A: Arithmetic>(
    parts: &[Part<A>],
    blocks: std::ops::Range<usize>,
    len: usize,
) -> Vec<Window<'_, A>> {
    let laps = parts.iter().flat_map(|part| [(part, 0), (part, len)]);
    laps.filter(|(part, lap)| {
        part.list.window.start < blocks.end + lap && blocks.start + lap < part.list.window.end
    })
    .map(|(part, lap)| Window { first: part.list.window.start.wrapping_sub(lap), forces: &part.forces })
    .collect()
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
            columns: Columns::new(model, atoms.len(), select::cluster_for(kernel.width())),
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
        self.parts.resize_with(workers.parts, || Part { list: List::default(), forces: Vec::new() });
        let search = Search { model, columns: &self.columns, boxes: &self.boxes };
        workers
            .threads
            .map(self.parts.iter_mut().zip(self.columns.shares(workers.parts)), |(part, share)| {
                select::search(workers.level, width, &search, share, &mut part.list)
            });
        self.lay_out(workers);
        self.builds += 1;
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
        self.coefficients.resize(if kinds > 1 { self.blocks.len() * kinds } else { 0 }, Rows::default());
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

    fn find_forces(&mut self, workers: &Workers, step: u64) -> Checked {
        let inputs = Inputs {
            model: &self.model,
            blocks: &self.blocks,
            places: &self.places,
            coefficients: &self.coefficients,
        };
        let in_range = workers.threads.map(&mut self.parts, |Part { list, forces }| {
            forces.clear();
            forces.resize(list.window.len(), Triples::default());
            self.kernel.find(&inputs, list, forces)
        });
        if in_range.contains(&false) { Err(Fault::overlap(step)) } else { Ok(()) }
    }

    fn advance(&mut self, workers: &Workers, pass: Pass) -> Checked {
        let (len, share) = (self.blocks.len(), workers.share(self.blocks.len()));
        let shares =
            (0..).step_by(share).zip(self.blocks.chunks_mut(share).zip(self.places.chunks_mut(share)));
        let outcomes = workers.threads.map(shares, |(first, (blocks, places))| {
            let (windows, mut outcome) =
                (windows(&self.parts, first..first + share, len), Outcome::default());
            vectorized!(workers.level, {
                for (at, (block, places)) in (first..).zip(blocks.iter_mut().zip(places)) {
                    let (force, anchors) = (force_on(at, &windows), &self.columns.anchors[at]);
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
        let windows = windows(&self.parts, 0..self.blocks.len(), self.blocks.len());
        let slots = self.blocks.iter().enumerate().flat_map(|(at, block)| {
            let force = force_on(at, &windows).0;
            (0..SLOTS).map(move |lane| (block.tag[lane], force.map(|along| along[lane].into())))
        });
        Ok(slots.filter(|(tag, _)| *tag != Tag::EMPTY).collect())
    }

    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        let Workers { threads, level, .. } = Workers::new(&self.cpu, self.atoms)?;
        let sums = threads.map(&self.parts, |part| {
            select::measure(level, self.kernel.width(), &self.model, &self.blocks, &part.list)
        });
        Ok(std::array::from_fn(|term| sums.iter().map(|sums| sums[term]).sum::<i128>() as f64))
    }

    fn motion(&self) -> Result<Array> {
        motion_of(atoms_in(&self.blocks), self.atoms, &self.model)
    }

    fn builds(&self) -> u64 {
        self.builds
    }
}
