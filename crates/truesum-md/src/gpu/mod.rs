//! The simulation on CUDA and OpenCL. The atoms stay on the device, and each has a full list of neighbours.
//!
//! The host queues about as many steps as the last lists lasted, and then looks at why they halted.

mod engine;
mod job;

use bytemuck::{Zeroable, bytes_of, bytes_of_mut, cast_slice};
pub use job::kernel_sources;
use job::{Job, Status, Variant, with_margin};
use truesum::Result;
use truesum::driver::{Arg, BLOCK_SIZE, Buffer, Gpu, Source};

use crate::Precision;
use crate::adjust::squared_leash;
use crate::atom::Atom;
use crate::engine::Pass;
use crate::fault::Fault;
use crate::model::Model;

const MOST_AHEAD: u32 = 256;

pub struct Resident {
    gpu: Gpu,
    model: Model,
    variant: Variant,
    job: Job,
    /// How far an atom may wander from where it was listed, in the box as it now is.
    leash: f64,
    status: Buffer,
    kinds: Buffer,
    pairs: Buffer,
    atoms: Buffer,
    sorted: Buffer,
    anchors: Buffer,
    points: Buffer,
    /// Three rows, or with a barostat three more of crossings.
    forces: Buffer,
    /// For EAM: the cubics at the run's precision and in f64, the embedding energies' cubics, each atom's density, and its point
    /// with its slope.
    cubics: [Buffer; 2],
    embedding: Buffer,
    densities: Buffer,
    embedded: Buffer,
    starts: Buffer,
    pencil_starts: Buffer,
    /// Each atom's fours of neighbours; while sorting, its rank in its cell.
    lengths: Buffer,
    lists: Buffer,
    /// The step of the last lists, and the steps that those before them lasted.
    built_at: u64,
    lasted: u32,
    builds: u64,
}

impl Resident {
    pub fn new(gpu: &Gpu, model: &Model, atoms: &[Atom]) -> Result<Resident> {
        let (job, each) = (Job::new(model, atoms.len()), |bytes: usize| gpu.allocate(bytes * atoms.len()));
        let real = if model.precision == Precision::Mixed { 4 } else { 8 };
        let tables: [&[u8]; 3] = match model.embedded.as_ref().map(|embedded| &*embedded.splines) {
            Some(splines) if real == 4 => {
                [cast_slice(&splines.mixed), cast_slice(&splines.fine), cast_slice(&splines.embedding)]
            }
            Some(splines) => {
                [cast_slice(&splines.fine), cast_slice(&splines.fine), cast_slice(&splines.embedding)]
            }
            None => [&[0; 32]; 3],
        };
        let of_metal =
            |bytes: usize| if model.embedded.is_some() { each(bytes) } else { gpu.allocate(bytes) };
        Ok(Resident {
            gpu: gpu.clone(),
            model: model.clone(),
            variant: Variant::of(model),
            job,
            leash: model.leash,
            status: gpu.upload(bytes_of(&Status::zeroed()))?,
            kinds: gpu.upload(cast_slice(&model.kinds))?,
            pairs: gpu.upload(cast_slice(&model.pairs))?,
            atoms: gpu.upload(cast_slice(atoms))?,
            sorted: each(size_of::<Atom>())?,
            anchors: each(16)?,
            points: each(4 * real)?,
            forces: each(if model.has_barostat { 6 } else { 3 } * real)?,
            cubics: [gpu.upload(tables[0])?, gpu.upload(tables[1])?],
            embedding: gpu.upload(tables[2])?,
            densities: of_metal(real)?,
            embedded: of_metal(4 * real)?,
            starts: gpu.allocate(4)?,
            pencil_starts: gpu.allocate(4)?,
            lengths: each(4)?,
            lists: each(16 * job.room as usize)?,
            built_at: 0,
            lasted: 4,
            builds: 0,
        })
    }

    fn launch_on(&self, threads: usize, source: &Source, job: &[u8], buffers: &[&Buffer]) -> Result<()> {
        let buffers = Vec::from_iter(buffers.iter().copied().map(Arg::Buffer));
        let kernel = self.gpu.kernel(source)?;
        // SAFETY: each caller lists its kernel's parameters, which are sized for the atoms, the cells and the
        // room. Atoms index cells only when they are within an edge of the box, as a step with no fault leaves them.
        Ok(unsafe { kernel.launch(threads.div_ceil(BLOCK_SIZE), job, &buffers) }?)
    }

    fn launch(&self, entry: &'static str, job: &Job, buffers: &[&Buffer]) -> Result<()> {
        self.launch_on(job.atoms as usize, &self.variant.source(entry), bytes_of(job), buffers)
    }

    fn queue_sort(&mut self) -> Result<()> {
        let (pencils, cells) = (self.job.pencils(), self.job.cells[0] as usize + 1);
        for (buffer, words) in [(&mut self.starts, pencils * cells), (&mut self.pencil_starts, pencils)] {
            if buffer.len() < 4 * words {
                *buffer = self.gpu.allocate(4 * words)?;
            }
        }
        self.leash = self.model.leash;
        let Resident { job, atoms, starts, pencil_starts, lengths: ranks, .. } = &*self;
        starts.zero()?;
        self.launch("count_cells", job, &[atoms, starts, ranks])?;
        self.launch_on(pencils, &self.variant.source("scan_cells"), bytes_of(job), &[starts, pencil_starts])?;
        self.launch_on(1, &self.variant.source("scan_pencils"), bytes_of(job), &[pencil_starts])?;
        self.launch(
            "sort_atoms",
            job,
            &[atoms, starts, pencil_starts, ranks, &self.sorted, &self.anchors, &self.points],
        )?;
        std::mem::swap(&mut self.atoms, &mut self.sorted);
        self.builds += 1;
        Ok(())
    }

    /// A run has three phases for each pass: the pass, new lists if they are stale, and the forces.
    fn queue(&mut self, first: u64, steps: u32, phase: u32) -> Result<()> {
        let Pass { step, kicks, drifts } = Pass::of_run(first, steps, phase / 3);
        let mut job = self.job;
        (job.step, job.kicks, job.drifts, job.phase) = (step, kicks, drifts.into(), phase + 1);
        // Only a pass that drifts is followed by forces.
        job.squared_leash = if drifts { squared_leash(self.leash) } else { f32::INFINITY };
        let Resident { status, anchors, points, forces, lengths, lists, .. } = &*self;
        match phase % 3 {
            0 => self.launch("advance", &job, &[status, &self.kinds, forces, anchors, &self.atoms, points]),
            1 => self.launch(
                "list_neighbours",
                &job,
                &[status, anchors, &self.starts, &self.pencil_starts, lengths, lists],
            ),
            _ => self.queue_forces(&job, phase / 3 + 1 >= steps),
        }
    }

    /// A barostat acts only between runs, so only a run's last forces need their crossings.
    fn queue_forces(&self, job: &Job, is_last: bool) -> Result<()> {
        let Resident {
            status, pairs, cubics: [cubics, _], anchors, points, embedded, lengths, lists, ..
        } = self;
        if self.variant.is_eam {
            let buffers = [
                status,
                pairs,
                cubics,
                &self.embedding,
                &self.atoms,
                points,
                lengths,
                lists,
                &self.densities,
                embedded,
            ];
            self.launch("find_densities", job, &buffers)?;
        }
        let source = Variant { has_crossings: is_last && self.model.has_barostat, ..self.variant }
            .source("find_forces");
        let points = if self.variant.is_eam { embedded } else { points };
        self.launch_on(
            job.atoms as usize,
            &source,
            bytes_of(job),
            &[status, pairs, cubics, anchors, points, lengths, lists, &self.forces],
        )
    }

    /// Runs some phases. At the start, no pass has drifted the atoms to the next step.
    fn run_phases(
        &mut self,
        first: u64,
        steps: u32,
        phases: std::ops::Range<u32>,
        is_start: bool,
    ) -> Result<Option<Fault>> {
        let mut next = phases.start;
        while next < phases.end {
            let age =
                (first + u64::from(next / 3)).saturating_sub(self.built_at).min(MOST_AHEAD.into()) as u32;
            let ahead = if age <= self.lasted { self.lasted + 2 - age } else { age }.min(MOST_AHEAD);
            let end = (next + 3 * ahead).min(phases.end);
            (next..end)
                .filter(|&phase| phase == next || phase % 3 != 1)
                .try_for_each(|phase| self.queue(first, steps, phase))?;

            let mut status = Status::zeroed();
            self.status.read(0, bytes_of_mut(&mut status))?;
            let Some(halted_in) = status.halted_in.checked_sub(1) else {
                next = end + u32::from(end % 3 == 1);
                continue;
            };
            let step = first + u64::from(halted_in / 3);
            let faults = [
                (status.crushed, Fault::crushed(step, !status.crushed as usize)),
                (status.runaway, Fault::runaway(step + 1, !status.runaway as usize)),
                (status.dense, Fault::dense(step + u64::from(!is_start), !status.dense as usize)),
                (status.overlap, Fault::overlap(step + u64::from(!is_start))),
            ];
            if let Some((_, fault)) = faults.into_iter().find(|(word, _)| *word != 0) {
                return Ok(Some(fault));
            }
            self.status.zero()?;
            if status.wanted_room > 0 {
                self.job.room = with_margin(status.wanted_room);
                self.lists = self.gpu.allocate(16 * self.job.room as usize * self.job.atoms as usize)?;
            } else {
                (self.lasted, self.built_at) = ((step - self.built_at).min(MOST_AHEAD.into()) as u32, step);
                self.queue_sort()?;
            }
            next = halted_in / 3 * 3 + 1;
        }
        Ok(None)
    }
}
