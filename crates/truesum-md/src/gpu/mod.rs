//! The simulation on CUDA and OpenCL. The atoms stay on the device, and each has a full list of neighbours.
//!
//! The host queues about as many steps as the last lists lasted, and then looks at why they halted.

mod job;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
pub use job::kernel_sources;
use job::{Job, Status, source, with_margin};
use truesum::driver::{Arg, BLOCK_SIZE, Buffer, Gpu};
use truesum::{Array, DType, Op, Reduction, Result, View};

use crate::Precision;
use crate::arithmetic::TERMS;
use crate::atom::{Atom, Tag};
use crate::engine::{Engine, Pass};
use crate::fault::Fault;
use crate::model::Model;

const MOST_AHEAD: u32 = 256;

pub struct Resident {
    gpu: Gpu,
    precision: Precision,
    kind_count: usize,
    job: Job,
    status: Buffer,
    kinds: Buffer,
    pairs: Buffer,
    atoms: Buffer,
    sorted: Buffer,
    anchors: Buffer,
    points: Buffer,
    forces: Buffer,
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

fn download<T: Pod>(buffer: &Buffer) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); buffer.len() / size_of::<T>()];
    buffer.read(0, cast_slice_mut(&mut values))?;
    Ok(values)
}

impl Resident {
    pub fn new(gpu: &Gpu, model: &Model, atoms: &[Atom]) -> Result<Resident> {
        let (job, each) = (Job::new(model, atoms.len()), |bytes: usize| gpu.allocate(bytes * atoms.len()));
        let real = if model.precision == Precision::Mixed { 4 } else { 8 };
        Ok(Resident {
            gpu: gpu.clone(),
            precision: model.precision,
            kind_count: model.kinds.len(),
            job,
            status: gpu.upload(bytes_of(&Status::zeroed()))?,
            kinds: gpu.upload(cast_slice(&model.kinds))?,
            pairs: gpu.upload(cast_slice(&model.pairs))?,
            atoms: gpu.upload(cast_slice(atoms))?,
            sorted: each(size_of::<Atom>())?,
            anchors: each(16)?,
            points: each(4 * real)?,
            forces: each(3 * real)?,
            starts: gpu.allocate(4 * job.pencils() * (job.cells[0] as usize + 1))?,
            pencil_starts: gpu.allocate(4 * job.pencils())?,
            lengths: each(4)?,
            lists: each(16 * job.room as usize)?,
            built_at: 0,
            lasted: 4,
            builds: 0,
        })
    }

    fn launch_on(&self, threads: usize, entry: &'static str, job: &Job, buffers: &[&Buffer]) -> Result<()> {
        let buffers = Vec::from_iter(buffers.iter().copied().map(Arg::Buffer));
        let kernel = self.gpu.kernel(&source(entry, self.precision, self.kind_count))?;
        // SAFETY: each caller lists its kernel's parameters, which `new` sized for the atoms, the cells and the
        // room. Atoms index cells only when they are within an edge of the box, as a step with no fault leaves them.
        Ok(unsafe { kernel.launch(threads.div_ceil(BLOCK_SIZE), bytes_of(job), &buffers) }?)
    }

    fn launch(&self, entry: &'static str, job: &Job, buffers: &[&Buffer]) -> Result<()> {
        self.launch_on(job.atoms as usize, entry, job, buffers)
    }

    fn queue_sort(&mut self) -> Result<()> {
        let Resident { job, atoms, starts, pencil_starts, lengths: ranks, .. } = &*self;
        starts.zero()?;
        self.launch("count_cells", job, &[atoms, starts, ranks])?;
        self.launch_on(job.pencils(), "scan_cells", job, &[starts, pencil_starts])?;
        self.launch_on(1, "scan_pencils", job, &[pencil_starts])?;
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
        let Resident { status, anchors, points, forces, lengths, lists, .. } = &*self;
        match phase % 3 {
            0 => self.launch("advance", &job, &[status, &self.kinds, forces, anchors, &self.atoms, points]),
            1 => self.launch(
                "list_neighbours",
                &job,
                &[status, anchors, &self.starts, &self.pencil_starts, lengths, lists],
            ),
            _ => self.launch("find_forces", &job, &[status, &self.pairs, points, lengths, lists, forces]),
        }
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

impl Engine for Resident {
    fn start(&mut self, step: u64) -> Result<Option<Fault>> {
        self.built_at = step;
        self.queue_sort()?;
        match self.run_phases(step, 0, 1..3, true)? {
            None => self.run(step, 0),
            fault => Ok(fault),
        }
    }

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>> {
        self.run_phases(first, steps, 0..3 * steps + 1, false)
    }

    fn atoms(&self) -> Result<Vec<Atom>> {
        download(&self.atoms)
    }

    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>> {
        let rows: Vec<i64> = match self.precision {
            Precision::Double => download(&self.forces)?,
            Precision::Mixed => download::<i32>(&self.forces)?.into_iter().map(i64::from).collect(),
        };
        let force_on = |slot: usize| [0, 1, 2].map(|axis| rows[axis * rows.len() / 3 + slot]);
        Ok(self.atoms()?.iter().enumerate().map(|(slot, atom)| (atom.tag, force_on(slot))).collect())
    }

    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        let atoms = self.job.atoms as usize;
        let rows = self.gpu.allocate(8 * TERMS * atoms)?;
        self.launch("measure", &self.job, &[&self.pairs, &self.atoms, &self.lengths, &self.lists, &rows])?;
        let rows = View::from_buffer(&rows, DType::I64)?.reshape(&[TERMS, atoms])?;
        let twice = Reduction::new(Op::Sum).axes(&[1]).dtype(DType::F64).run(rows)?.to_vec::<f64>()?;
        Ok(std::array::from_fn(|term| twice[term] / 2.0))
    }

    fn motion(&self) -> Result<Array> {
        let motion =
            truesum::Array::allocate(DType::F64, &[2, 3, self.job.atoms as usize], &self.gpu.clone().into())?;
        let rows = motion.as_buffer().expect("it was allocated on the GPU");
        self.launch("find_motion", &self.job, &[&self.kinds, &self.atoms, rows])?;
        Ok(motion)
    }

    fn builds(&self) -> u64 {
        self.builds
    }
}
