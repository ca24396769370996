//! CUDA, on each device's primary context, which other libraries share. Its own queue is the legacy default stream.

mod memory;

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use self::memory::{Allocation, Kind};
use crate::cache::Cache;
use crate::handle::driver::{Driver, Launch, Memory, Program, QueueHandle};
use crate::nvrtc::{self, Nvrtc};
use crate::target::{Platform, Target};
use crate::{Api, Arg, BLOCK_SIZE, Error, Info, Limits, Result, Source, Window};

fn check(action: &'static str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::failed(action, format!("{status:?}"))),
    }
}

/// The value that a driver call writes through its pointer.
fn query<T>(action: &'static str, mut value: T, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    check(action, call(&mut value))?;
    Ok(value)
}

fn attribute(device: sys::CUdevice, attribute: Attribute) -> Result<i32> {
    // SAFETY: the driver writes one integer.
    query("reading a device property", 0, |value| unsafe {
        sys::cuDeviceGetAttribute(value, attribute, device)
    })
}

fn handle(index: usize) -> Result<sys::CUdevice> {
    // SAFETY: the driver writes one handle.
    query("finding a device", 0, |device| unsafe { sys::cuDeviceGet(device, index as i32) })
}

fn platform(device: sys::CUdevice) -> Result<Platform> {
    // SAFETY: the driver writes one integer.
    let version = query("describing the driver", 0, |version| unsafe { sys::cuDriverGetVersion(version) })?;
    let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(Platform { driver: (version / 1000, version % 1000 / 10), architecture: 10 * major + minor })
}

pub(crate) fn devices() -> Result<Vec<Info>> {
    // SAFETY: loading the driver runs only its own initialisers. cudarc would panic were it absent.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::unavailable(
            Api::Cuda,
            "no NVIDIA driver was found; install one to use an NVIDIA GPU",
        ));
    }
    // SAFETY: no pointer is passed.
    let status = unsafe { sys::cuInit(0) };
    // SAFETY: the driver writes one integer.
    let read_count = |count| unsafe { sys::cuDeviceGetCount(count) };
    let count = match status {
        CUresult::CUDA_SUCCESS => query("counting devices", 0, read_count)?,
        CUresult::CUDA_ERROR_NO_DEVICE => 0,
        _ => return Err(Error::unavailable(Api::Cuda, format!("the driver did not start ({status:?})"))),
    };
    if count == 0 {
        return Err(Error::unavailable(Api::Cuda, "the driver sees no GPU; check CUDA_VISIBLE_DEVICES"));
    }
    (0..count as usize).map(describe).collect()
}

fn describe(index: usize) -> Result<Info> {
    const ACTION: &str = "describing a device";
    let device = handle(index)?;
    // SAFETY: each call writes one value of the type given, and the name is cut to the length given.
    let (name, memory) = unsafe {
        (
            query(ACTION, [0u8; 256], |name| sys::cuDeviceGetName(name.cast(), 255, device))?,
            query(ACTION, 0, |bytes| sys::cuDeviceTotalMem_v2(bytes, device))? as u64,
        )
    };
    let platform = platform(device)?;
    let ((major, minor), compiler) = (platform.driver, Nvrtc::suiting(platform));
    Ok(Info {
        api: Api::Cuda,
        index,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        driver: match compiler {
            Ok((_, target @ Target::Ptx(_))) => format!("CUDA {major}.{minor}, through PTX for {target}"),
            _ => format!("CUDA {major}.{minor}"),
        },
        memory,
        compute_units: attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
        software: false,
        has_fast_f64: attribute(
            device,
            Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
        )? <= 4,
        has_f64_tensor_cores: matches!(compiler, Ok((_, Target::Ptx(80..) | Target::Cubin(80..)))),
        problem: compiler.err(),
        limits: Limits { buffer_bytes: memory, binding_bytes: memory, groups: i32::MAX as usize },
    })
}

pub(crate) fn connect(info: &Info) -> Result<Box<dyn Driver>> {
    let device = handle(info.index)?;
    // SAFETY: the driver writes one handle. It is never released: devices stay open.
    let retain = |context| unsafe { sys::cuDevicePrimaryCtxRetain(context, device) };
    let context = Context(query("opening a device", null_mut(), retain)?);
    let (nvrtc, target) =
        Nvrtc::suiting(platform(device)?).map_err(|advice| Error::unavailable(Api::Cuda, advice))?;
    Ok(Box::new(Cuda { context, nvrtc, target, driver: info.driver.clone() }))
}

#[derive(Clone, Copy)]
struct Context(sys::CUcontext);

// SAFETY: the driver lets any thread use a context.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    /// Makes a call in this context, and leaves the thread's own context as it was.
    fn status(self, call: impl FnOnce() -> CUresult) -> CUresult {
        let mut current = null_mut();
        // SAFETY: the driver writes one handle.
        if unsafe { sys::cuCtxGetCurrent(&mut current) } == CUresult::CUDA_SUCCESS && current == self.0 {
            return call();
        }
        // SAFETY: the context is retained for the life of the process.
        let pushed = unsafe { sys::cuCtxPushCurrent_v2(self.0) };
        if pushed != CUresult::CUDA_SUCCESS {
            return pushed;
        }
        let status = call();
        // SAFETY: this pops what was pushed above.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        status
    }

    fn call(self, action: &'static str, call: impl FnOnce() -> CUresult) -> Result<()> {
        check(action, self.status(call))
    }

    fn finish(self, queue: QueueHandle) -> Result<()> {
        // SAFETY: a queue's stream outlives it, and the null stream always exists.
        self.call("running a kernel", || unsafe { sys::cuStreamSynchronize(queue as sys::CUstream) })
    }
}

struct Cuda {
    context: Context,
    nvrtc: &'static Nvrtc,
    target: Target,
    driver: String,
}

impl Cuda {
    /// Whether `AWAIT_EARLIER_KERNEL` is compiled to an instruction.
    fn can_overlap(&self) -> bool {
        let (Target::Ptx(architecture) | Target::Cubin(architecture)) = self.target;
        architecture >= 90
    }

    fn load(&self, image: &[u8], entry: &str) -> Result<Box<dyn Program>> {
        const ACTION: &str = "loading a kernel";
        let entry = CString::new(entry).map_err(|error| Error::failed(ACTION, error))?;
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: the image is NVRTC's whole output. The module stays loaded, as the kernel is kept.
        unsafe {
            self.context.call(ACTION, || sys::cuModuleLoadData(&mut module, image.as_ptr().cast()))?;
            self.context.call(ACTION, || sys::cuModuleGetFunction(&mut function, module, entry.as_ptr()))?;
        }
        Ok(Box::new(Function { context: self.context, function, can_overlap: self.can_overlap() }))
    }
}

impl Driver for Cuda {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let mut address = 0;
        // SAFETY: the driver writes one address.
        match self.context.status(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }) {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(Error::OutOfMemory { bytes: bytes as u64 }),
            status => check("allocating", status)?,
        }
        Ok(Box::new(Allocation { context: self.context, address, kind: Kind::Owned }))
    }

    fn allocate_signal(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let mut host = null_mut();
        // SAFETY: the driver writes one pointer, which under unified addressing kernels can use too.
        let allocate = || unsafe { sys::cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        self.context.call("allocating", allocate)?;
        Ok(Box::new(Allocation { context: self.context, address: host as u64, kind: Kind::Mapped }))
    }

    fn borrow(&self, address: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation { context: self.context, address, kind: Kind::Borrowed }))
    }

    fn build(&self, source: &Source) -> Result<Box<dyn Program>> {
        let compiler = format!("{:?} {} {:?}", self.nvrtc.version, self.target, nvrtc::OPTIONS);
        Cache::for_user().load_or_compile(
            &[&self.driver, &compiler, &source.text(Api::Cuda)],
            |image| self.load(image, source.entry),
            || {
                let image = self.nvrtc.compile_to(source, self.target)?;
                Ok((self.load(&image, source.entry)?, image))
            },
        )
    }

    fn create_queue(&self) -> Result<QueueHandle> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the driver writes one handle.
        self.context.call("making a stream", || unsafe { sys::cuStreamCreate(&mut stream, flags) })?;
        Ok(stream as QueueHandle)
    }

    fn destroy_queue(&self, queue: QueueHandle) {
        // SAFETY: the stream is ours, and is destroyed once.
        let _ = self.context.status(|| unsafe { sys::cuStreamDestroy_v2(queue as sys::CUstream) });
    }

    fn is_capturing(&self, queue: QueueHandle) -> Result<bool> {
        const NONE: sys::CUstreamCaptureStatus = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = NONE;
        // SAFETY: a queue's stream outlives it, and the driver writes one status.
        let ask = || unsafe { sys::cuStreamIsCapturing(queue as sys::CUstream, &mut status) };
        self.context.call("asking about a stream", ask).map(|()| status != NONE)
    }

    fn finish_queue(&self, queue: QueueHandle) -> Result<()> {
        self.context.finish(queue)
    }

    fn finish_all(&self) -> Result<()> {
        // SAFETY: no pointer is passed.
        self.context.call("waiting for other streams", || unsafe { sys::cuCtxSynchronize() })
    }
}

struct Function {
    context: Context,
    function: sys::CUfunction,
    can_overlap: bool,
}

// SAFETY: a function handle is immutable, and any thread may launch it.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

impl Program for Function {
    unsafe fn launch(
        &self,
        Launch { grid: [blocks, _], queue, overlaps }: Launch,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let pointer_to = |arg: &Arg<'_>| match arg {
            Arg::Buffer(buffer) | Arg::Window(Window { buffer, .. }) => {
                Ok(ptr::from_ref(&buffer.memory::<Allocation>()?.address) as *mut c_void)
            }
            Arg::Value(bytes) => Ok(bytes.as_ptr() as *mut c_void),
        };
        let mut pointers = args.iter().map(pointer_to).collect::<Result<Vec<_>>>()?;
        let (blocks, threads, pointers) = (blocks as u32, BLOCK_SIZE as u32, pointers.as_mut_ptr());
        let (function, stream) = (self.function, queue as sys::CUstream);
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns. Zeros are a valid attribute.
        self.context.call("launching a kernel", || unsafe {
            if !(overlaps && self.can_overlap) {
                return sys::cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    0,
                    stream,
                    pointers,
                    null_mut(),
                );
            }
            let mut attribute: sys::CUlaunchAttribute = std::mem::zeroed();
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            attribute.value.programmaticStreamSerializationAllowed = 1;
            let config = sys::CUlaunchConfig {
                gridDimX: blocks,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: 0,
                hStream: stream,
                attrs: &mut attribute,
                numAttrs: 1,
            };
            sys::cuLaunchKernelEx(&config, function, pointers, null_mut())
        })
    }
}
