//! One world over the whole device: two launches a step, queued some steps ahead. The host finds the links.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use truesum::Result;
use truesum::driver::{Arg, BLOCK_SIZE, Buffer, Gpu, Source, kernel_file};

use crate::World;
use crate::links::Links;
use crate::world::{Change, Rates, Stepper};

/// Steps past the end do nothing, so this many are queued before the host looks.
const STEPS_AHEAD: usize = 128;
const DORMANT: u64 = 1 << 63;

/// The host's side of `Job` in `kernels/single.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    rates: Rates,
    agents: [u32; 2],
    step: u32,
    first_group: u32,
}

pub fn source(entry: &'static str, has_own_rates: bool) -> Source {
    Source {
        entry,
        files: vec![kernel_file!("rules.h"), kernel_file!("single.cl")],
        defines: vec![("IS_WIDE", 1), ("IS_SHARED", 0), ("HAS_OWN_RATES", has_own_rates.into())],
    }
}

pub struct Stepped {
    gpu: Gpu,
    job: Job,
    has_own_rates: bool,
    /// The kernels' parameters, in order.
    buffers: Vec<Buffer>,
}

impl Stepped {
    pub fn new(gpu: &Gpu, world: &World, links: &Links) -> Result<Stepped> {
        let (colonies, deposits) = (cast_slice(&world.colonies.carbon), cast_slice(&world.deposits.carbon));
        let own_rates = world.colonies.packed_rates();
        let contents = [
            colonies,
            deposits,
            deposits,
            cast_slice(&links.starts),
            cast_slice(&links.deposits),
            cast_slice(&links.sharers),
            &[0; size_of::<Change>() * STEPS_AHEAD],
            cast_slice(&own_rates),
        ];
        let buffers = contents.iter().map(|bytes| Ok(gpu.upload(bytes)?)).collect::<Result<_>>()?;
        let agents = [world.colonies.len() as u32, world.deposits.len() as u32];
        Ok(Stepped {
            gpu: gpu.clone(),
            job: Job { rates: Rates::of(&world.parameters), agents, step: 0, first_group: 0 },
            has_own_rates: !own_rates.is_empty(),
            buffers,
        })
    }
}

impl Stepper for Stepped {
    fn advance(&mut self, most: u64, record: &mut dyn FnMut(Change)) -> Result<()> {
        let (mut changes, most_blocks) =
            (vec![Change::default(); most.min(STEPS_AHEAD as u64) as usize], self.gpu.limits().groups);
        let passes = [
            (self.gpu.kernel(&source("offer", false))?, self.job.agents[1]),
            (self.gpu.kernel(&source("feed", self.has_own_rates))?, self.job.agents[0]),
        ];
        let buffers = Vec::from_iter(self.buffers.iter().map(Arg::Buffer));
        self.buffers[6].zero()?;
        for (step, (kernel, agents)) in
            (0..changes.len() as u32).flat_map(|step| passes.iter().map(move |pass| (step, pass)))
        {
            let blocks = (*agents as usize).div_ceil(BLOCK_SIZE);
            for first in (0..blocks).step_by(most_blocks) {
                let job = Job { step, first_group: first as u32, ..self.job };
                // SAFETY: these are the kernels' parameters, sized for the agents, their links and the steps.
                unsafe {
                    kernel.launch(most_blocks.min(blocks - first), bytemuck::bytes_of(&job), &buffers)
                }?;
            }
        }
        self.buffers[6].read(0, cast_slice_mut(&mut changes))?;
        changes.split_inclusive(|change| change[0] == 0).take(1).flatten().for_each(|&change| record(change));
        Ok(())
    }

    fn agents(&self) -> Result<(Vec<u64>, Vec<bool>, Vec<u64>)> {
        let [mut colonies, mut deposits] = self.job.agents.map(|count| vec![0u64; count as usize]);
        self.buffers[0].read(0, cast_slice_mut(&mut colonies))?;
        self.buffers[1].read(0, cast_slice_mut(&mut deposits))?;
        Ok((
            colonies.iter().map(|carbon| carbon & !DORMANT).collect(),
            colonies.iter().map(|&carbon| carbon >= DORMANT).collect(),
            deposits,
        ))
    }
}
