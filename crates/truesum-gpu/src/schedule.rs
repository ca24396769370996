//! The launches of a call on CUDA or OpenCL. They are worked out and compiled once, and can then be queued any number of
//! times on arrays that are laid out alike. Nothing about them depends on the elements.

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice};
use truesum_device::{Arg, BLOCK_SIZE, Buffer, Gpu, Kernel, Queue, Source, kernel_file};
use truesum_exact::Result;
use truesum_plan::{Dim, MAX_RANK, OUT, Offsets, Place};

use crate::mailbox::{self, Mailbox};

/// The most bytes in a launch's job, which with the buffers is all that OpenCL promises; and of those the most that `store.cl` copies.
const JOB_BYTES: usize = 976;
const STORED_BYTES: usize = 640;

/// Stands for scratch memory that a job does without.
pub const NOWHERE: usize = usize::MAX;

/// Where a kernel's values, second array, mask and results are. A temporary is known by its offset in scratch memory.
pub type Places = [Option<Place>; 4];

/// The first member of every job. Its twin is in `kernels/step.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub start: Offsets,
    mailbox: usize,
    pub subject: u64,
}

/// Axes, as `kernels/dims.h` has them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Loop {
    inner: Dim,
    next: Dim,
    rank: u32,
    spilled: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Store {
    header: Header,
    len: usize,
    period: usize,
    chunk: usize,
    bytes: [u8; STORED_BYTES],
}

struct Step {
    kernel: Kernel,
    blocks: usize,
    overlaps: bool,
    job: Vec<u8>,
    places: Places,
}

/// The memory that a schedule runs on.
#[derive(Clone, Copy, Default)]
pub struct Buffers<'a> {
    /// Each with the bytes to add to the offsets that the schedule was made for.
    pub arrays: [Option<(&'a Buffer, isize)>; 4],
    pub scratch: Option<&'a Buffer>,
}

pub struct Schedule {
    gpu: Gpu,
    steps: Vec<Step>,
    scratch_bytes: usize,
    /// The axes that did not fit the last job, which are at the start of scratch memory.
    spilled: Vec<Dim>,
}

const SPILL_BYTES: usize = 2 * (MAX_RANK + 1) * size_of::<Dim>();

impl Schedule {
    pub fn new(gpu: &Gpu) -> Result<Schedule> {
        mailbox::open(gpu)?;
        Ok(Schedule { gpu: gpu.clone(), steps: Vec::new(), scratch_bytes: 0, spilled: Vec::new() })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// The offset of so much more scratch memory.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let offset = self.scratch_bytes.max(SPILL_BYTES).next_multiple_of(256);
        self.scratch_bytes = offset + bytes;
        offset
    }

    /// Forgets the launches, but not what they left in scratch memory.
    pub(crate) fn clear(&mut self) {
        self.steps.clear();
    }

    /// Two loops for the next launch. Their axes are given outermost first.
    pub(crate) fn loops(&mut self, loops: [&[Dim]; 2]) -> Result<[Loop; 2]> {
        let mut spill = Vec::new();
        let loops = loops.map(|dims| {
            let (mut inner_first, spilled) = (dims.iter().rev().copied(), size_of_val(&spill[..]) as u32);
            let [inner, next] = [inner_first.next(), inner_first.next()].map(|dim| dim.unwrap_or(Dim::ONCE));
            spill.extend(inner_first);
            Loop { inner, next, rank: dims.len().max(1) as u32, spilled }
        });
        if !spill.is_empty() && spill != self.spilled {
            self.reserve(0);
            self.write(Place::Temporary(0), cast_slice(&spill))?;
            self.spilled = spill;
        }
        Ok(loops)
    }

    /// Copies bytes that the launches themselves hold.
    pub fn write(&mut self, place: Place, bytes: &[u8]) -> Result<()> {
        let mut pieces = (0..).step_by(STORED_BYTES).zip(bytes.chunks(STORED_BYTES));
        pieces.try_for_each(|(offset, bytes)| self.fill_from(place, offset, bytes, bytes.len()))
    }

    /// The offset of scratch memory that later launches find these bytes in.
    pub(crate) fn constant(&mut self, bytes: &[u8]) -> Result<usize> {
        let offset = self.reserve(bytes.len());
        self.write(Place::Temporary(offset), bytes).map(|()| offset)
    }

    /// Repeats a few bytes, up to `len`.
    pub fn fill(&mut self, place: Place, pattern: &[u8], len: usize) -> Result<()> {
        self.fill_from(place, 0, pattern, len)
    }

    fn fill_from(&mut self, place: Place, offset: isize, pattern: &[u8], len: usize) -> Result<()> {
        let chunk = self.chunk(len, BLOCK_SIZE);
        let mut job = Store { len, period: pattern.len(), chunk, ..Store::zeroed() };
        job.header.start[OUT] = offset;
        job.bytes[..pattern.len()].copy_from_slice(pattern);
        self.push(&store_source(), len.div_ceil(chunk), false, &job, [None, None, None, Some(place)])
    }

    /// How many of `len` things each block takes, so as to fill the device. It is at least `least`.
    pub(crate) fn chunk(&self, len: usize, least: usize) -> usize {
        let blocks = (16 * self.gpu.info().compute_units).min(self.gpu.limits().groups);
        len.div_ceil(blocks).next_multiple_of(4 * BLOCK_SIZE).max(least)
    }

    /// Adds a launch of a kernel that takes `PARAMETERS`. The job begins with a [`Header`].
    pub(crate) fn push(
        &mut self,
        source: &Source,
        blocks: usize,
        overlaps: bool,
        job: &impl Pod,
        places: Places,
    ) -> Result<()> {
        if blocks > 0 {
            let (kernel, job) = (self.gpu.kernel(source)?, bytes_of(job).to_vec());
            self.steps.push(Step { kernel, blocks, overlaps, job, places });
        }
        Ok(())
    }

    /// # Safety
    /// As [`Schedule::enqueue`].
    unsafe fn launch(&self, queue: &Queue, buffers: Buffers<'_>, mailbox: &Mailbox) -> Result<()> {
        let scratch = buffers.scratch.unwrap_or(&mailbox.buffer);
        for Step { kernel, blocks, overlaps, job, places } in &self.steps {
            let placed = places.map(|place| match place {
                Some(Place::Array(slot)) => buffers.arrays[slot].expect("the caller gives every array"),
                Some(Place::Temporary(offset)) => (scratch, offset as isize),
                None => (scratch, 0),
            });
            let mut header: Header = bytemuck::pod_read_unaligned(&job[..size_of::<Header>()]);
            (header.start, header.mailbox) =
                (header.start + Offsets(placed.map(|(_, offset)| offset)), mailbox.first);
            let bytes = &mut [0; JOB_BYTES][..job.len()];
            bytes.copy_from_slice(job);
            bytes[..size_of::<Header>()].copy_from_slice(bytes_of_mut(&mut header));
            let [values, second, mask, out] = placed.map(|(buffer, _)| Arg::Buffer(buffer));
            let args = [
                Arg::Value(bytes),
                values,
                second,
                mask,
                out,
                Arg::Buffer(scratch),
                Arg::Buffer(&mailbox.buffer),
            ];
            // SAFETY: these are `PARAMETERS`. Each step stays inside the arrays that it was made for, and inside the scratch
            // memory that it reserved.
            unsafe { kernel.launch_on(queue, *blocks, *overlaps, &args) }?;
        }
        Ok(())
    }

    /// Queues the launches. What they find wrong is kept for [`crate::synchronize`], or for the next call that waits.
    ///
    /// # Safety
    /// The arrays must be laid out as those that the schedule was made for, and there must be enough scratch memory.
    pub unsafe fn enqueue(&self, queue: &Queue, buffers: Buffers<'_>) -> Result<()> {
        // Their memory is then not reused while the kernels may still need it.
        for buffer in buffers.arrays.iter().flatten().map(|(buffer, _)| *buffer).chain(buffers.scratch) {
            buffer.lend();
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch(queue, buffers, &mailbox::for_later(queue)?) }
    }

    /// The same, but it waits unless the queue is being captured. Returns how many outputs were recomputed.
    ///
    /// # Safety
    /// As [`Schedule::enqueue`].
    pub unsafe fn run(&self, queue: &Queue, buffers: Buffers<'_>) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            match queue.is_capturing()? {
                true => self.enqueue(queue, buffers).map(|()| 0),
                false => mailbox::waiting(queue, |mailbox| self.launch(queue, buffers, mailbox)),
            }
        }
    }

    /// The same on the device's own queue, with scratch memory of its own.
    ///
    /// # Safety
    /// As [`Schedule::enqueue`].
    pub unsafe fn run_alone(&self, arrays: [Option<(&Buffer, isize)>; 4]) -> Result<usize> {
        let scratch = (self.scratch_bytes > 0).then(|| self.gpu.allocate(self.scratch_bytes)).transpose()?;
        // SAFETY: the caller's promise.
        unsafe { self.run(&Queue::own(&self.gpu), Buffers { arrays, scratch: scratch.as_ref() }) }
    }
}

pub fn store_source() -> Source {
    let files = vec![kernel_file!("dims.h"), kernel_file!("step.h"), kernel_file!("store.cl")];
    Source { entry: "store", files, defines: vec![("STORED_BYTES", STORED_BYTES as i64)] }
}
