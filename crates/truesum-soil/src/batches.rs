//! Runs an ensemble's worlds, a batch at a time.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use truesum::{Device, Progress, Result};
use truesum_simd::Threads;

use crate::ensemble::Vary;
use crate::world::check_device;
use crate::{Ensemble, Outcome, gpu};

/// Below this many agents in all its worlds, the host is done with an ensemble before a GPU has started.
const WORTH_A_GPU: f64 = 2e7;
/// The agents of a batch of worlds, for each thread or on a GPU.
const CPU_BATCH_AGENTS: usize = 1 << 20;
const GPU_BATCH_AGENTS: usize = 1 << 27;
const MOST_IN_A_BATCH: usize = 1 << 16;

impl Ensemble {
    /// How each of some worlds ends.
    pub fn outcomes(&self, worlds: Range<u64>, progress: &mut dyn Progress) -> Result<Vec<Outcome>> {
        let mut all = Vec::new();
        self.stream(worlds, &|_, _| {}, progress, |_, outcomes| {
            all.extend(outcomes);
            truesum::Result::Ok(())
        })?;
        Ok(all)
    }

    /// Runs worlds in batches, in memory that does not grow with their number. `vary` may change the
    /// parameters of each, given its number. `take` is given each batch's first number and its outcomes, in
    /// order.
    pub fn stream<E: From<truesum::Error>>(
        &self,
        worlds: Range<u64>,
        vary: Vary<'_>,
        progress: &mut dyn Progress,
        mut take: impl FnMut(u64, &[Outcome]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let whole = worlds.end.saturating_sub(worlds.start);
        let agents_at = |number| {
            self.scatters(&self.parameters_of(number, vary))
                .map(|(scatters, _)| (scatters[0].count + scatters[1].count) as usize + 64)
        };
        let by_work = || {
            Ok(if whole > 64 && whole as f64 * agents_at(worlds.start)? as f64 >= WORTH_A_GPU {
                Device::fastest()
            } else {
                Device::CPU
            })
        };
        let device = self.device.clone().map_or_else(by_work, truesum::Result::Ok)?;
        check_device(&device)?;
        let threads = device.host().threads_in_use()?;
        let agents = if device.is_hardware_gpu() { GPU_BATCH_AGENTS } else { CPU_BATCH_AGENTS * threads };
        let stopped = AtomicBool::new(false);
        let batch_from = |first: u64| {
            let len = (agents / agents_at(first)?).clamp(threads, MOST_IN_A_BATCH) as u64;
            self.batch(first..worlds.end.min(first.saturating_add(len)), vary, &device, &stopped)
        };
        // Another thread runs the batches. The device is then busy while one is taken, and a world that lasts for hours can be stopped.
        std::thread::scope(|scope| {
            let (send, batches) = mpsc::sync_channel(0);
            scope.spawn(move || {
                let mut first = worlds.start;
                while first < worlds.end {
                    let outcomes = batch_from(first);
                    first = outcomes.as_ref().map_or(worlds.end, |outcomes| first + outcomes.len() as u64);
                    if send.send(outcomes).is_err() {
                        break;
                    }
                }
            });
            let mut done = 0;
            let mut take_all = || loop {
                match batches.recv_timeout(Duration::from_millis(100)) {
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(outcomes) => {
                        let outcomes = outcomes?;
                        take(worlds.start + done, &outcomes)?;
                        done += outcomes.len() as u64;
                    }
                }
                progress.report(done, whole)?;
            };
            take_all().inspect_err(|_| stopped.store(true, Ordering::Relaxed))
        })
    }

    fn batch(
        &self,
        worlds: Range<u64>,
        vary: Vary<'_>,
        device: &Device,
        stopped: &AtomicBool,
    ) -> Result<Vec<Outcome>> {
        let goes_on = || {
            if stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let alone = |number| {
            let world = self.varied_world(number, vary, &device.host())?;
            Ok(world.follow(self.max_steps, device, &mut drop, &mut |_, _| goes_on())?.0)
        };
        if let Some(gpu) = device.gpu() {
            return gpu::outcomes(gpu, self, worlds, vary, &alone, &mut || (|_, _| goes_on()).report(0, 0));
        }
        let threads = Threads::for_work(&device.host(), usize::MAX)?;
        let task = ((worlds.end - worlds.start) as usize / (16 * threads.count())).clamp(1, 32);
        let tasks = worlds
            .clone()
            .step_by(task)
            .map(|first| first..worlds.end.min(first.saturating_add(task as u64)));
        let outcomes = threads.map(tasks, |worlds| worlds.map(alone).collect::<Result<Vec<_>>>());
        Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}
