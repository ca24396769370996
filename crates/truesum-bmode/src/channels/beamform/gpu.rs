//! Delay-and-sum on CUDA and OpenCL: two launches for each batch.

use bytemuck::{Pod, Zeroable};
use truesum::driver::{BLOCK_SIZE, Buffer, Gpu};
use truesum::{Array, Result, View};

use super::Summer;
use super::plan::{Batch, Plan};
use super::taps::Receiver;
use crate::channels::kernels::{Kernel, Strided};
use crate::gpu::buffer_of;

pub struct Launches<'a> {
    gpu: &'a Gpu,
    plan: &'a Plan<'a>,
    /// The elements' planes, and then each transmit's starts.
    table: Buffer,
    x: Buffer,
    z: Buffer,
    /// As (pair of frames, element, sample, frame), so that neighbouring pixels read neighbouring words.
    gathered: Buffer,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Gathering {
    iq: Strided,
    frames: usize,
    samples: usize,
    elements: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    receiver: Receiver,
    front: [f64; 3],
    kind: usize,
    starts: usize,
    elements: usize,
    padded: usize,
    samples: usize,
    pixels: usize,
    /// Zero if x and z are those of each pixel.
    columns: usize,
    first_frame: usize,
    frames: usize,
    transmit: usize,
}

impl<'a> Launches<'a> {
    pub fn new(gpu: &'a Gpu, plan: &'a Plan<'a>) -> Result<Launches<'a>> {
        let upload = |numbers: &[f64]| gpu.upload(bytemuck::cast_slice(numbers));
        let mut table = plan.elements.planes.clone();
        table.extend(plan.fronts.iter().flat_map(|front| &front.starts));
        let (table, x, z) = (upload(&table)?, upload(&plan.grid.x)?, upload(&plan.grid.z)?);
        let gathered = gpu.allocate(8 * plan.batch * plan.samples * plan.elements.count)?;
        Ok(Launches { gpu, plan, table, x, z, gathered })
    }
}

impl Summer for Launches<'_> {
    fn add(&mut self, Batch { frames, transmit }: Batch, iq: &View<'_>, images: &mut Array) -> Result<()> {
        let Launches { gpu, plan, ref table, ref x, ref z, ref gathered } = *self;
        let (samples, elements, pixels) = (plan.samples, plan.elements.count, plan.grid.pixels());
        let (groups, (strided, from)) = (frames.len().div_ceil(plan.width), Strided::of(iq));
        let gathering = Gathering { iq: strided, frames: frames.len(), samples, elements };
        let words = groups * plan.width / 2 * elements.next_multiple_of(4) * samples;
        // SAFETY: the view has this shape, and `gathered` has room for the most groups in a batch.
        unsafe { Kernel::Gather(iq.dtype()).launch(gpu, words, &gathering, &[from, gathered]) }?;

        let (front, earlier) = (&plan.fronts[transmit], &plan.fronts[..transmit]);
        let job = Job {
            receiver: plan.receiver,
            front: front.numbers,
            kind: front.kind as usize,
            starts: plan.elements.planes.len()
                + earlier.iter().map(|front| front.starts.len()).sum::<usize>(),
            elements,
            padded: plan.elements.padded(),
            samples,
            pixels,
            columns: if plan.grid.are_axes { plan.grid.x.len() } else { 0 },
            first_frame: frames.start,
            frames: frames.len(),
            transmit,
        };
        let (threads, buffers) =
            (groups * pixels.next_multiple_of(BLOCK_SIZE), [table, x, z, gathered, buffer_of(images)]);
        // SAFETY: the buffers were made from the plan, the frames are among the images', and the kernel reads a sample
        // only once it has found it within the recording.
        unsafe { Kernel::DelayAndSum(plan.width).launch(gpu, threads, &job, &buffers) }
    }
}
