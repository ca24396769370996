//! Starts chains, sweeps them on a device, and reads their boards.

use truesum::{Array, DType, Device, Progress, Result};
use truesum_simd::Threads;

use super::count::Sizes;
use super::graph::Graph;
use super::spins::{Origin, Spins, Start};
use super::watch::Watch;
use super::{Chains, Rules, Sampled, cpu, device_for, gpu};
use crate::schedule::{check_records, segments};
use crate::{Energy, Model, Record};

/// One run of chains.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub model: &'a Model,
    pub graph: &'a Graph,
    pub chains: &'a Chains,
    pub count_weight: f64,
    pub temperature: &'a dyn Fn(u32) -> f64,
    pub start: Option<&'a Start>,
    /// The free cells to turn on in the end, if that is a rule.
    pub repair: Option<(&'a Sizes, usize)>,
}

impl Run<'_> {
    fn boards(&self, threads: &Threads, spins: &Spins, is_last: bool) -> Result<Array> {
        let (Run { model, graph, repair, .. }, seed) = (*self, self.chains.seed);
        let mut boards = Array::allocate(
            DType::U8,
            &[self.chains.count as usize, model.rows, model.columns],
            &Device::CPU,
        )?;
        threads.map(
            boards.elements_mut::<u8>().chunks_mut(spins.lanes * model.cells()).enumerate(),
            |(bundle, boards)| {
                for (lane, board) in boards.chunks_mut(model.cells()).enumerate() {
                    let chain = bundle * spins.lanes + lane;
                    let mut own = spins.of_chain(chain);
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

    /// With a `watch`, it also finds whether the chains disagree.
    pub fn run(&self, mut watch: Option<Watch<'_>>, progress: &mut dyn Progress) -> Result<Sampled> {
        let Run { model, graph, chains, .. } = *self;
        let count = chains.count as usize;
        let device = device_for(chains.device.as_ref(), graph, self.count_weight, count, chains.sweeps)?;
        let (host, rules) = (device.host(), Rules::new(model, self.count_weight, chains.seed, self.start));
        let on_host = if count >= cpu::LANES / 2 * host.threads_in_use()? { cpu::LANES } else { 1 };
        let lanes = device.gpu().map_or(on_host, |gpu| gpu::lanes(gpu, graph, &rules, count));
        let threads = Threads::for_work(&host, 16 * count * model.cells())?;
        let mut spins = Spins::new(
            &threads,
            (model, graph),
            &rules,
            self.start.map_or(Origin::Random, Origin::Boards),
            lanes,
            count,
        )?;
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
            let mut done = sweeps.start;
            while done < sweeps.end {
                let look = watch.as_ref().and_then(Watch::next_look).filter(|&look| look <= sweeps.end);
                let end = look.unwrap_or(sweeps.end);
                let temperatures = Vec::from_iter((done..end).map(|sweep| (self.temperature)(sweep) as f32));
                match &resident {
                    Some(resident) => resident.sweep(done, &temperatures)?,
                    None => cpu::sweep(&host, graph, &rules, &mut spins, done, &temperatures)?,
                }
                if let Some(watch) = watch.as_mut().filter(|_| look.is_some()) {
                    resident.iter().try_for_each(|resident| resident.read(&mut spins, watch.chains))?;
                    watch.look(&threads, &spins);
                }
                done = end;
            }
            if is_recorded || sweeps.end == chains.sweeps {
                resident.iter().try_for_each(|resident| resident.read(&mut spins, count))?;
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
        let boards = last.map_or_else(|| self.boards(&threads, &spins, true), Ok)?;
        Ok(Sampled { boards, history, disagreement: watch.and_then(Watch::disagreement) })
    }
}
