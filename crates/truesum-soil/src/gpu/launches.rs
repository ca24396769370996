//! Runs worlds in launches of bounded length, since the driver of a display's GPU kills one that takes seconds.
//! A world that outlasts a launch leaves its carbon in a slot, and the next launch makes it again from that.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};
use truesum::Result;
use truesum::driver::{Arg, BLOCK_SIZE, Gpu};

use super::many::{Planned, Variant};
use crate::{Agents, Ensemble};

/// The slabs in global memory take at most this much, and so do the slots.
const SLABS_BYTES: usize = 512 << 20;
/// A step passes over its slab at most once, so work is measured in bytes of slab times steps. This much takes a
/// multiprocessor of an H200 about 25 ms.
const WORK_PER_UNIT: usize = 1 << 28;
/// The least keeps making a world again cheap beside its steps. Reference worlds end within the most.
const STEPS_PER_LAUNCH: [usize; 2] = [64, 256];
/// A multiprocessor runs this many worlds in little more time than one.
const LEAST_WORLDS_PER_UNIT: usize = 4;

/// The host's side of `Job` in `kernels/ensemble.cl`, which explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    seed: u64,
    max_steps: u64,
    steps_per_launch: u64,
    worlds: u64,
    slab_bytes: u64,
    slot_len: u64,
}

/// The host's side of `Turn`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Turn {
    number: u64,
    layout: u64,
    steps: u64,
    released: u64,
    plan: u32,
    slot: u32,
}

/// The host's side of `End`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct End {
    pub steps: u64,
    pub released: u64,
    pub biomass: u64,
    pub dormant: u32,
    pub links: u32,
    pub has_ended: u32,
    pub did_fit: u32,
}

/// Gives `take` each world's plan, number and end, in any order. `waiting` is called after each launch.
pub fn run(
    gpu: &Gpu,
    ensemble: &Ensemble,
    (variant, slab_bytes): (Variant, usize),
    planned: &[Planned],
    waiting: &mut dyn FnMut() -> Result<()>,
    take: &mut dyn FnMut(&Planned, u64, End) -> Result<()>,
) -> Result<()> {
    let own_rates = ensemble.colonies.as_ref().map(Agents::packed_rates).unwrap_or_default();
    let kernel =
        gpu.kernel(&variant.source(ensemble.given().map(|agents| agents.is_some()), !own_rates.is_empty()))?;
    let plans: Vec<_> = planned.iter().map(|alike| alike.plan).collect();
    let worlds = || {
        (0..).zip(planned).flat_map(|(plan, alike)| alike.worlds.clone().map(move |number| (number, plan)))
    };

    let (worlds_a_block, world_bytes) =
        (BLOCK_SIZE / variant.world_threads(), slab_bytes.max(variant.shared_bytes()));
    let steps =
        (WORK_PER_UNIT / LEAST_WORLDS_PER_UNIT / world_bytes).clamp(STEPS_PER_LAUNCH[0], STEPS_PER_LAUNCH[1]);
    let slots = (gpu.info().compute_units
        * (WORK_PER_UNIT / (steps * world_bytes)).max(LEAST_WORLDS_PER_UNIT))
    .min(SLABS_BYTES.min(gpu.limits().buffer_bytes as usize) / world_bytes)
    .min(gpu.limits().groups.saturating_mul(worlds_a_block))
    .min(worlds().count())
    .max(1);
    let agents = plans.iter().map(|plan| plan.scatters[0].count + plan.scatters[1].count);
    let slot_len = agents.max().unwrap_or(0) as usize;
    let mut buffers = vec![
        gpu.allocate(slots * size_of::<End>())?,
        gpu.upload(cast_slice(&plans))?,
        gpu.allocate(slots * slab_bytes)?,
        gpu.allocate(slots * slot_len * variant.amount_bytes())?,
    ];
    let none = Agents::default();
    for agents in ensemble.given().map(|agents| agents.unwrap_or(&none)) {
        let places = (0..agents.len()).flat_map(|index| agents.place(index).into_iter().take(variant.axes()));
        buffers.extend([
            gpu.upload(cast_slice(&Vec::from_iter(places)))?,
            gpu.upload(cast_slice(&agents.carbon))?,
        ]);
    }
    buffers.push(gpu.upload(cast_slice(&own_rates))?);

    let max_steps = ensemble.max_steps.unwrap_or(u64::MAX);
    let (mut unstarted, mut free, mut turns) = (worlds(), Vec::from_iter(0..slots as u32), Vec::new());
    loop {
        for (slot, (number, plan)) in free.drain(..).zip(&mut unstarted) {
            turns.push(Turn {
                number,
                layout: ensemble.layouts.of(number)?,
                steps: 0,
                released: 0,
                plan,
                slot,
            });
        }
        if turns.is_empty() {
            return Ok(());
        }
        let job = Job {
            seed: ensemble.seed,
            max_steps,
            steps_per_launch: steps as u64,
            worlds: turns.len() as u64,
            slab_bytes: slab_bytes as u64,
            slot_len: slot_len as u64,
        };
        let (uploaded, mut ends) = (gpu.upload(cast_slice(&turns))?, vec![End::zeroed(); turns.len()]);
        let args = Vec::from_iter([&uploaded].into_iter().chain(&buffers).map(Arg::Buffer));
        // SAFETY: these are the kernel's parameters. Each world has a slot of its own and a slab, which hold its
        // agents, and the kernel checks that the links fit before it stores any.
        unsafe { kernel.launch(turns.len().div_ceil(worlds_a_block), bytes_of(&job), &args) }?;
        buffers[0].read(0, cast_slice_mut(&mut ends))?;
        for (turn, end) in std::mem::take(&mut turns).into_iter().zip(ends) {
            if end.has_ended != 0 || end.steps == max_steps {
                free.push(turn.slot);
                take(&planned[turn.plan as usize], turn.number, end)?;
            } else {
                turns.push(Turn { steps: end.steps, released: end.released, ..turn });
            }
        }
        waiting()?;
    }
}
