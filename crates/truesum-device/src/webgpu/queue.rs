//! A device and its queue, with wgpu's ways of reporting trouble turned into errors.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use pollster::block_on;
use wgpu::wgt::PollType;
use wgpu::{BufferUsages, ErrorFilter};

use crate::{Error, Result, lock};

/// The most bytes in a kernel's value argument.
const VALUE_BYTES: usize = 4096;
/// Writing a value takes longer than the rest of a launch, and repeated work repeats its values.
const VALUES_KEPT: usize = 16;

/// Launches wait to be submitted together, since a submission costs more than a small one. They must be fewer
/// than the values that are kept, each of which is written before the whole submission runs.
const LAUNCHES_TOGETHER: usize = 4;
/// A wait polls for this long before it sleeps, since waking can take as long as a large reduction.
const SPIN: Duration = Duration::from_millis(2);

/// Commands that are not yet submitted. Launches in a row share a pass, which costs more to begin than they do.
pub(super) struct Commands {
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: wgpu::CommandEncoder,
}

impl Commands {
    pub fn pass(&mut self) -> &mut wgpu::ComputePass<'static> {
        self.pass
            .get_or_insert_with(|| self.encoder.begin_compute_pass(&Default::default()).forget_lifetime())
    }

    /// Ends the pass, if one is open.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        &mut self.encoder
    }
}

struct Pending {
    /// Recent value arguments, the latest last.
    values: Vec<(Vec<u8>, wgpu::Buffer)>,
    commands: Option<Commands>,
    launches: usize,
}

pub(super) struct Queue {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pending: Mutex<Pending>,
    /// Why the device was lost, once it is.
    lost: Arc<OnceLock<String>>,
    spin: Duration,
}

impl Queue {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, software: bool) -> Result<Queue> {
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |reason, why| _ = on_loss.set(format!("{reason:?} {why}")));
        // wgpu's own handler panics. No call waits on such an error, so nothing after it can be trusted.
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        let value =
            |_| (Vec::new(), create(&device, VALUE_BYTES, BufferUsages::UNIFORM | BufferUsages::COPY_DST));
        let pending = Mutex::new(Pending {
            values: (0..VALUES_KEPT).map(value).collect(),
            commands: None,
            launches: 0,
        });
        let queue =
            Queue { device, queue, pending, lost, spin: if software { Duration::ZERO } else { SPIN } };
        queue.check_alive("opening a device")?;
        Ok(queue)
    }

    fn check_alive(&self, action: &'static str) -> Result<()> {
        let lost = |why: &String| Err(Error::failed(action, format!("the device was lost ({})", why.trim())));
        self.lost.get().map_or(Ok(()), lost)
    }

    /// Makes wgpu calls, which return at once and report their errors apart. `complaint` words such an error.
    pub fn checked<T>(
        &self,
        action: &'static str,
        calls: impl FnOnce() -> T,
        complaint: impl FnOnce(String) -> Error,
    ) -> Result<T> {
        self.check_alive(action)?;
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let made = calls();
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())).collect();
        if !errors.is_empty() {
            // A loss shows first as failed calls, and is announced when the device is polled.
            self.wait()?;
        }
        self.check_alive(action)?;
        errors.first().map_or(Ok(made), |error| Err(complaint(error.to_string())))
    }

    pub fn allocate(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let full = |_| Error::OutOfMemory { bytes: bytes as u64 };
        self.checked("allocating", || create(&self.device, bytes, usage), full)
    }

    /// Queues a launch, which `record` encodes given the buffer that holds its value.
    pub fn launch(&self, value: &[u8], record: impl FnOnce(&mut Commands, &wgpu::Buffer)) -> Result<()> {
        const ACTION: &str = "launching a kernel";
        let mut pending = lock(&self.pending);
        let Pending { values, commands, launches } = &mut *pending;
        let known = values.iter().position(|(held, _)| held == value);
        values[known.unwrap_or(0)..].rotate_left(1);
        let (held, buffer) = values.last_mut().expect("there are some");
        let calls = || {
            if known.is_none() {
                self.queue.write_buffer(buffer, 0, value);
                value.clone_into(held);
            }
            let begin =
                || Commands { pass: None, encoder: self.device.create_command_encoder(&Default::default()) };
            record(commands.get_or_insert_with(begin), buffer);
        };
        self.checked(ACTION, calls, |reason| Error::failed(ACTION, reason))?;
        *launches += 1;
        if *launches == LAUNCHES_TOGETHER {
            self.flush(&mut pending);
        }
        self.check_alive(ACTION)
    }

    /// The launches may be other threads', so an error here is left uncaptured, and ends the device for all.
    fn flush(&self, pending: &mut Pending) {
        pending.launches = 0;
        if let Some(Commands { pass, encoder }) = pending.commands.take() {
            drop(pass);
            self.queue.submit([encoder.finish()]);
        }
    }

    /// Queues the commands that `record` encodes, after any writes that it makes.
    pub fn submit(&self, action: &'static str, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.flush(&mut lock(&self.pending));
        let calls = || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue.submit([encoder.finish()]);
        };
        self.checked(action, calls, |reason| Error::failed(action, reason))
    }

    pub fn finish(&self) -> Result<()> {
        self.flush(&mut lock(&self.pending));
        self.wait()
    }

    fn wait(&self) -> Result<()> {
        const ACTION: &str = "running a kernel";
        // `wgpu::Device::poll` panics where this returns an error.
        let core = self.device.as_core().ok_or_else(|| Error::failed(ACTION, "the device is not native"))?;
        let start = Instant::now();
        let polled = loop {
            if start.elapsed() >= self.spin {
                break core.poll(PollType::wait_indefinitely());
            }
            match core.poll(PollType::Poll) {
                Ok(status) if !status.is_queue_empty() => {}
                settled => break settled,
            }
        };
        self.check_alive(ACTION)?;
        polled.map(drop).map_err(|error| Error::failed(ACTION, error))
    }
}

fn create(device: &wgpu::Device, bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: bytes as u64,
        usage,
        mapped_at_creation: false,
    })
}
