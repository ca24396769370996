//! Starts chains at random, sweeps them on a device, and reads their boards.

use truesum::driver::Api;
use truesum::{Array, DType, Device, Progress, Result, refuse};
use truesum_exact::try_filled;
use truesum_math::random::{philox, uniform};
use truesum_simd::Threads;

use super::count::Sizes;
use super::graph::Graph;
use super::{Chains, Rules, START_STREAM, Sampled, cpu, gpu};
use crate::schedule::{check_records, default_device, segments};
use crate::{Energy, Model, Record};

/// With a count each chain has one thread, so a GPU gains only from this many.
const COUNTED_CHAINS_FOR_A_GPU: u32 = 4096;

/// Bundles of `lanes` chains, each by spin and then by lane.
pub struct Spins {
    pub lanes: usize,
    pub values: Vec<i8>,
    /// Each chain's count, less the whole part of the target.
    pub excess: Vec<i32>,
}

impl Spins {
    /// Each site is on with the chance `share`.
    fn random(
        threads: &Threads,
        graph: &Graph,
        (seed, share, target): (u64, f32, f64),
        lanes: usize,
        chains: usize,
    ) -> Result<Spins> {
        let (chains, len) = (chains.next_multiple_of(lanes), graph.held.len());
        let mut spins = Spins {
            lanes,
            values: try_filled(0, chains * len)?,
            excess: try_filled(graph.held_on as i32 - target as i32, chains)?,
        };
        threads.map(
            spins.values.chunks_mut(lanes * len).zip(spins.excess.chunks_mut(lanes)).enumerate(),
            |(bundle, (values, excess))| {
                values.chunks_mut(lanes).zip(&graph.held).for_each(|(spins, &held)| spins.fill(held));
                for (lane, (sites, quad)) in
                    (0..lanes).flat_map(|lane| graph.sites.chunks(4).zip(0..).map(move |quad| (lane, quad)))
                {
                    let words = philox(seed, [quad, 0, (bundle * lanes + lane) as u32, START_STREAM]);
                    for (site, is_on) in sites
                        .iter()
                        .zip(words.map(|word| uniform(word) < share))
                        .filter(|(site, _)| site.size > 0)
                    {
                        values[site.cell as usize * lanes + lane] = if is_on { -1 } else { 1 };
                        excess[lane] += site.size * i32::from(is_on);
                    }
                }
            },
        );
        Ok(spins)
    }
}

/// One run of chains.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub model: &'a Model,
    pub graph: &'a Graph,
    pub chains: &'a Chains,
    pub count_weight: f64,
    pub temperature: &'a dyn Fn(u32) -> f64,
    /// The free cells to turn on in the end, if that is a rule.
    pub repair: Option<(&'a Sizes, usize)>,
}

impl Run<'_> {
    fn boards(&self, threads: &Threads, spins: &Spins, is_last: bool) -> Result<Array> {
        let (Run { model, graph, repair, .. }, seed, len) = (*self, self.chains.seed, self.graph.held.len());
        let mut boards = Array::allocate(
            DType::U8,
            &[self.chains.count as usize, model.rows, model.columns],
            &Device::CPU,
        )?;
        threads.map(
            boards.elements_mut::<u8>().chunks_mut(spins.lanes * model.cells()).enumerate(),
            |(bundle, boards)| {
                for (lane, board) in boards.chunks_mut(model.cells()).enumerate() {
                    let (chain, values) =
                        (bundle * spins.lanes + lane, &spins.values[bundle * spins.lanes * len + lane..]);
                    let mut own: Vec<_> =
                        values.iter().step_by(spins.lanes).take(len).map(|&spin| [spin]).collect();
                    if let Some((sizes, cells)) = repair.filter(|_| is_last) {
                        sizes.repair(graph, &mut own, cells, (seed, chain as u32));
                    }
                    board
                        .iter_mut()
                        .zip(&graph.owners)
                        .for_each(|(cell, &owner)| *cell = u8::from(own[owner as usize][0] < 0));
                }
            },
        );
        Ok(boards)
    }

    fn device(&self) -> Result<Device> {
        let Chains { count, sweeps, ref device, .. } = *self.chains;
        let is_serial = self.count_weight != 0.0 && count < COUNTED_CHAINS_FOR_A_GPU;
        let updates = if is_serial {
            0.0
        } else {
            self.graph.sites.len() as f64 * f64::from(count) * f64::from(sweeps)
        };
        let device = device.clone().unwrap_or_else(|| default_device(updates));
        if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
            refuse!(
                Unsupported,
                "solve and sample need the same floats on every device, which {device} does not promise; use cpu, cuda or opencl"
            );
        } else if count == 0 {
            refuse!(Invalid, "there must be at least one board or chain");
        }
        Ok(device)
    }

    pub fn run(&self, progress: &mut dyn Progress) -> Result<Sampled> {
        let (Run { model, graph, chains, .. }, device, target) =
            (*self, self.device()?, self.model.terms.count_target);
        let (count, host) = (chains.count as usize, device.host());
        let rules = Rules {
            seed: chains.seed,
            count_weight: self.count_weight as f32,
            count_fraction: target.fract() as f32,
        };
        let on_host = if count >= cpu::LANES / 2 * host.threads_in_use()? { cpu::LANES } else { 1 };
        let lanes = device.gpu().map_or(on_host, |gpu| gpu::lanes(gpu, graph, &rules, count));
        let free: i32 = graph.sites.iter().map(|site| site.size).sum();
        let share = if self.count_weight > 0.0 {
            (target - graph.held_on as f64) / f64::from(free.max(1))
        } else {
            0.5
        };
        let threads = Threads::for_work(&host, 16 * count * model.cells())?;
        let mut spins = Spins::random(&threads, graph, (chains.seed, share as f32, target), lanes, count)?;
        let resident = device.gpu().map(|gpu| gpu::Resident::new(gpu, graph, &rules, &spins)).transpose()?;

        // A GPU takes as long over a few chains as over many.
        let (abreast, updates) = if device.is_hardware_gpu() {
            (count.max(if self.count_weight == 0.0 { 32 } else { 1 << 14 }), 1 << 31)
        } else {
            (count, 1 << 26)
        };
        check_records(chains.sweeps, chains.records)?;
        let (mut history, mut last) = (Vec::new(), None);
        for (sweeps, is_recorded) in
            segments(chains.sweeps, chains.records, abreast * graph.sites.len(), updates)
        {
            let temperatures: Vec<_> = sweeps.clone().map(|sweep| (self.temperature)(sweep) as f32).collect();
            match &resident {
                Some(resident) => resident.sweep(sweeps.start, &temperatures)?,
                None => cpu::sweep(&host, graph, &rules, &mut spins, sweeps.start, &temperatures)?,
            }
            if is_recorded || sweeps.end == chains.sweeps {
                resident.iter().try_for_each(|resident| resident.read(&mut spins))?;
                let boards = last.insert(self.boards(&threads, &spins, sweeps.end == chains.sweeps)?);
                if is_recorded {
                    history.push(Record {
                        step: sweeps.end,
                        energy: Energy::mean(&model.energy(&*boards, Some(&host.into()))?),
                    });
                }
            }
            progress.report(sweeps.end.into(), chains.sweeps.into())?;
        }
        Ok(Sampled { boards: last.map_or_else(|| self.boards(&threads, &spins, true), Ok)?, history })
    }
}
