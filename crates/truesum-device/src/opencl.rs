//! OpenCL 1.2, on devices whose arithmetic can keep the promise of equal bits.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use opencl3::command_queue::{self, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{self, Device};
use opencl3::error_codes::{self as codes, ClError};
use opencl3::event::Event;
use opencl3::kernel::{self, Kernel};
use opencl3::memory::{self, ClMem};
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_event, cl_int, cl_mem};
use opencl3::{platform, program};

use crate::cache::Cache;
use crate::handle::driver::{Driver, Launch, Memory, OWN_QUEUE, Program, QueueHandle};
use crate::{Api, Arg, BLOCK_SIZE, Error, Info, Limits, Result, Source, Window, lock};

const OPTIONS: &str = "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -w";
const INSTALL: &str = "install your GPU's OpenCL driver, or PoCL (Debian: pocl-opencl-icd)";

fn failed(action: &'static str) -> impl Fn(ClError) -> Error {
    move |error| match error.0 {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE => Error::failed(action, "the device is out of memory"),
        _ => Error::failed(action, error),
    }
}

/// Checks a queued command, and releases its event.
fn queued(action: &'static str, outcome: std::result::Result<cl_event, cl_int>) -> Result<()> {
    outcome.map(|event| drop(Event::new(event))).map_err(|code| failed(action)(ClError(code)))
}

fn is_software(device: &Device) -> bool {
    device.dev_type().is_ok_and(|kind| kind & device::CL_DEVICE_TYPE_CPU != 0)
}

fn handles() -> Result<Vec<Device>> {
    // Some drivers crash if two threads make the first query at once.
    static FIRST_QUERY: Mutex<()> = Mutex::new(());
    let _alone = lock(&FIRST_QUERY);
    let missing = |what| Error::unavailable(Api::OpenCl, format!("no OpenCL {what} was found; {INSTALL}"));
    let platforms = platform::get_platforms().map_err(|_| missing("driver"))?;
    let ids =
        platforms.iter().flat_map(|platform| platform.get_devices(device::CL_DEVICE_TYPE_ALL)).flatten();
    let mut devices: Vec<_> = ids.map(Device::new).collect();
    devices.sort_by_key(is_software);
    if devices.is_empty() { Err(missing("device")) } else { Ok(devices) }
}

pub(crate) fn devices() -> Result<Vec<Info>> {
    let described = handles()?.into_iter().enumerate().map(|(index, device)| describe(index, &device));
    described.collect::<opencl3::Result<_>>().map_err(failed("describing a device"))
}

fn describe(index: usize, device: &Device) -> opencl3::Result<Info> {
    let extensions = device.extensions()?;
    let needs = [
        (extensions.contains("cl_khr_fp64"), "f64"),
        (extensions.contains("cl_khr_int64_base_atomics"), "64-bit atomics"),
        (device.single_fp_config()? & device::CL_FP_DENORM != 0, "f32 subnormals"),
        (device.single_fp_config()? & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0, "exact f32 division"),
        (device.max_work_group_size()? >= BLOCK_SIZE, "blocks of 256 threads"),
        (device.endian_little()?, "little-endian memory"),
    ];
    let lacks: Vec<_> = needs.iter().filter(|(has, _)| !has).map(|(_, what)| *what).collect();
    let buffer_bytes = device.max_mem_alloc_size()?;
    Ok(Info {
        api: Api::OpenCl,
        index,
        name: device.name()?,
        driver: format!("{}, driver {}", device.version()?, device.driver_version()?),
        memory: device.global_mem_size()?,
        compute_units: device.max_compute_units()? as usize,
        software: is_software(device),
        // OpenCL does not say.
        has_fast_f64: is_software(device),
        has_f64_tensor_cores: false,
        problem: (!lacks.is_empty()).then(|| format!("the device lacks {}; use cpu", lacks.join(" and "))),
        limits: Limits { buffer_bytes, binding_bytes: buffer_bytes, groups: u32::MAX as usize / BLOCK_SIZE },
    })
}

pub(crate) fn connect(info: &Info) -> Result<Box<dyn Driver>> {
    let failed = failed("opening a device");
    let device = handles()?.into_iter().nth(info.index).ok_or(failed(ClError(codes::CL_INVALID_DEVICE)))?;
    let context = Context::from_device(&device).map_err(&failed)?;
    let queue = new_queue(&context)?;
    Ok(Box::new(OpenCl {
        context,
        queue,
        others: Mutex::default(),
        software: info.software,
        identity: format!("{} {}", info.name, info.driver),
    }))
}

fn new_queue(context: &Context) -> Result<Arc<CommandQueue>> {
    // The replacement for this call needs OpenCL 2.0.
    #[allow(deprecated)]
    CommandQueue::create_default(context, 0).map(Arc::new).map_err(failed("making a queue"))
}

fn resolved(queue: QueueHandle, own: &CommandQueue) -> cl_command_queue {
    if queue == OWN_QUEUE { own.get() } else { queue as cl_command_queue }
}

struct OpenCl {
    context: Context,
    queue: Arc<CommandQueue>,
    others: Mutex<Vec<Arc<CommandQueue>>>,
    identity: String,
    software: bool,
}

impl OpenCl {
    fn entry(&self, program: &program::Program, name: &str) -> Result<Box<dyn Program>> {
        let kernel = Kernel::create(program, name).map_err(failed("loading a kernel"))?;
        Ok(Box::new(Entry { kernel: Mutex::new(kernel), queue: self.queue.clone() }))
    }
}

impl Driver for OpenCl {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        // SAFETY: no host pointer is passed.
        let made =
            unsafe { memory::Buffer::create(&self.context, memory::CL_MEM_READ_WRITE, bytes, null_mut()) };
        let buffer = made.map_err(|_| Error::OutOfMemory { bytes: bytes as u64 })?;
        Ok(Box::new(Allocation { buffer, queue: self.queue.clone() }))
    }

    fn build(&self, source: &Source) -> Result<Box<dyn Program>> {
        let text = format!("#define SOFTWARE {}\n{}", u8::from(self.software), source.text(Api::OpenCl));
        let compile = || {
            program::Program::create_and_build_from_source(&self.context, &text, OPTIONS)
                .map_err(|log| Error::Compile { kernel: source.entry, log })
        };
        // PoCL has a disk cache of its own, and asking it for a binary would compile everything twice.
        if self.identity.contains("PoCL") {
            return self.entry(&compile()?, source.entry);
        }
        let load = |binary: &[u8]| {
            let program = program::Program::create_and_build_from_binary(&self.context, &[binary], OPTIONS);
            self.entry(&program.map_err(failed("loading a kernel"))?, source.entry)
        };
        Cache::for_user().load_or_compile(&[&self.identity, OPTIONS, &text], load, || {
            let program = compile()?;
            let binary = program.get_binaries().map_err(failed("saving a kernel"))?.concat();
            Ok((self.entry(&program, source.entry)?, binary))
        })
    }

    fn create_queue(&self) -> Result<QueueHandle> {
        let queue = new_queue(&self.context)?;
        lock(&self.others).push(queue.clone());
        Ok(queue.get() as QueueHandle)
    }

    /// It waits, since nothing could wait for the queue afterwards.
    fn destroy_queue(&self, queue: QueueHandle) {
        let _ = self.finish_queue(queue);
        lock(&self.others).retain(|other| other.get() as QueueHandle != queue);
    }

    fn finish_queue(&self, queue: QueueHandle) -> Result<()> {
        command_queue::finish(resolved(queue, &self.queue))
            .map_err(|code| failed("running a kernel")(ClError(code)))
    }

    fn finish_all(&self) -> Result<()> {
        let others = lock(&self.others).clone();
        others.iter().chain([&self.queue]).try_for_each(|queue| self.finish_queue(queue.get() as QueueHandle))
    }
}

struct Allocation {
    buffer: memory::Buffer<u8>,
    queue: Arc<CommandQueue>,
}

impl Memory for Allocation {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.poke(OWN_QUEUE, offset, bytes)?;
        // The bytes may still be on their way, and another queue would not wait for them.
        self.queue.finish().map_err(failed("copying in"))
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.peek(OWN_QUEUE, offset, bytes)
    }

    fn poke(&self, queue: QueueHandle, offset: usize, bytes: &[u8]) -> Result<()> {
        let (queue, buffer, from) = (resolved(queue, &self.queue), self.buffer.get(), bytes.as_ptr().cast());
        // SAFETY: the range was checked, and the call blocks until the source has been read.
        queued("copying in", unsafe {
            command_queue::enqueue_write_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                offset,
                bytes.len(),
                from,
                0,
                null_mut(),
            )
        })
    }

    fn peek(&self, queue: QueueHandle, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (queue, buffer, to) =
            (resolved(queue, &self.queue), self.buffer.get(), bytes.as_mut_ptr().cast());
        // SAFETY: the range was checked, and the call blocks until the copy is done.
        queued("copying out", unsafe {
            command_queue::enqueue_read_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                offset,
                bytes.len(),
                to,
                0,
                null_mut(),
            )
        })
    }

    fn zero(&self, bytes: usize) -> Result<()> {
        let (queue, buffer, pattern) = (self.queue.get(), self.buffer.get(), [0u8].as_ptr().cast());
        // SAFETY: the range was checked, and the pattern is a constant.
        queued("zeroing", unsafe {
            command_queue::enqueue_fill_buffer(queue, buffer, pattern, 1, 0, bytes, 0, null_mut())
        })
    }
}

struct Entry {
    /// Arguments are set on the kernel object, so launches take turns.
    kernel: Mutex<Kernel>,
    queue: Arc<CommandQueue>,
}

impl Program for Entry {
    unsafe fn launch(&self, Launch { grid: [blocks, _], queue, .. }: Launch, args: &[Arg<'_>]) -> Result<()> {
        let failed = failed("launching a kernel");
        let kernel = lock(&self.kernel);
        for (index, arg) in (0..).zip(args) {
            // SAFETY: the caller vouches for the arguments, which the driver copies.
            let set = unsafe {
                match arg {
                    Arg::Buffer(buffer) | Arg::Window(Window { buffer, .. }) => {
                        kernel.set_arg::<cl_mem>(index, &buffer.memory::<Allocation>()?.buffer.get())
                    }
                    Arg::Value(bytes) => {
                        kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                }
            };
            set.map_err(&failed)?;
        }
        let (threads, queue, none) = (blocks * BLOCK_SIZE, resolved(queue, &self.queue), null_mut());
        // SAFETY: as above; both sizes are one-dimensional.
        queued("launching a kernel", unsafe {
            command_queue::enqueue_nd_range_kernel(
                queue,
                kernel.get(),
                1,
                none,
                &threads,
                &BLOCK_SIZE,
                0,
                null_mut(),
            )
        })
    }
}
