//! Runs an ensemble's worlds, a batch at a time.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use truesum::{Cpu, Device, Progress, Result};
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
        let (mut first, whole) = (worlds.start, worlds.end.saturating_sub(worlds.start));
        let agents_at = |number| {
            self.scatters(&self.parameters_of(number, vary))
                .map(|(scatters, _)| (scatters[0].count + scatters[1].count) as usize + 64)
        };
        let by_work = || {
            Ok(if whole > 64 && whole as f64 * agents_at(first)? as f64 >= WORTH_A_GPU {
                Device::fastest()
            } else {
                Device::CPU
            })
        };
        let device = self.device.clone().map_or_else(by_work, truesum::Result::Ok)?;
        check_device(&device)?;
        let cpu = device.host();
        let threads = cpu.threads_in_use()?;
        while first < worlds.end {
            let agents = if device.is_hardware_gpu() { GPU_BATCH_AGENTS } else { CPU_BATCH_AGENTS * threads };
            let batch = first
                ..worlds.end.min(
                    first.saturating_add((agents / agents_at(first)?).clamp(threads, MOST_IN_A_BATCH) as u64),
                );
            let mut waiting = || progress.report(first - worlds.start, whole);
            let outcomes = match device.gpu() {
                Some(gpu) => {
                    let alone =
                        |number, progress: &mut dyn Progress| self.outcome(number, vary, &device, progress);
                    gpu::outcomes(gpu, self, batch.clone(), vary, &alone, &mut waiting)?
                }
                None => self.on_cpu(&cpu, batch.clone(), vary, &mut waiting)?,
            };
            take(first, &outcomes)?;
            first = batch.end;
            progress.report(first - worlds.start, whole)?;
        }
        Ok(())
    }

    fn outcome(
        &self,
        number: u64,
        vary: Vary<'_>,
        device: &Device,
        progress: &mut dyn Progress,
    ) -> Result<Outcome> {
        let world = self.varied_world(number, vary, &device.host())?;
        Ok(world.follow(self.max_steps, device, &mut drop, progress)?.0)
    }

    /// One world may last for hours, so the caller's thread only waits, and can stop the others.
    fn on_cpu(
        &self,
        cpu: &Cpu,
        worlds: Range<u64>,
        vary: Vary<'_>,
        waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let (threads, stopped, (send, results)) =
            (Threads::for_work(cpu, usize::MAX)?, AtomicBool::new(false), mpsc::channel());
        let run = |number| {
            let mut goes_on = |_, _| {
                if stopped.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            self.outcome(number, vary, &Device::Cpu(*cpu), &mut goes_on)
        };
        let task = ((worlds.end - worlds.start) as usize / (16 * threads.count())).clamp(1, 32);
        let tasks = worlds
            .clone()
            .step_by(task)
            .map(|first| first..worlds.end.min(first.saturating_add(task as u64)));
        std::thread::scope(|scope| {
            let (threads, run) = (&threads, &run);
            scope.spawn(move || {
                send.send(threads.map(tasks, |worlds| worlds.map(run).collect::<Result<Vec<_>>>()))
            });
            loop {
                match results.recv_timeout(Duration::from_millis(100)) {
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        waiting().inspect_err(|_| stopped.store(true, Ordering::Relaxed))?
                    }
                    done => {
                        return Ok(done
                            .unwrap_or_default()
                            .into_iter()
                            .collect::<Result<Vec<_>>>()?
                            .concat());
                    }
                }
            }
        })
    }
}
