use std::fmt::{Debug, Display};
use std::hash::Hash;

use truesum::driver::*;

fn _uses() {
    signatures! {
        Gpu::allocate => fn(&Gpu, usize) -> Result<Buffer>;
        Gpu::upload => fn(&Gpu, &[u8]) -> Result<Buffer>;
        Gpu::borrow => unsafe fn(&Gpu, u64, usize) -> Result<Buffer>;
        Gpu::release_spares => fn(&Gpu);
        Buffer::gpu => fn(&Buffer) -> &Gpu;
        Buffer::len => fn(&Buffer) -> usize;
        Buffer::is_empty => fn(&Buffer) -> bool;
        Buffer::write => fn(&Buffer, usize, &[u8]) -> Result<()>;
        Buffer::read => fn(&Buffer, usize, &mut [u8]) -> Result<()>;
        Buffer::zero => fn(&Buffer) -> Result<()>;
        Buffer::lend => fn(&Buffer) -> Option<u64>;
        Api::ALL => &[Api];
        Api::name => fn(Api) -> &'static str;
        Api::devices => fn(Api) -> Result<Vec<Info>>;
        Limits::WEBGPU_DEFAULTS => Limits;
        Gpu::open => fn(Api, usize) -> Result<Gpu>;
        Gpu::info => fn(&Gpu) -> &Info;
        Gpu::limits => fn(&Gpu) -> Limits;
        Gpu::with_limits => fn(&Gpu, fn(&mut Limits)) -> Gpu;
        Gpu::finish => fn(&Gpu) -> Result<()>;
    }
    implements! { Buffer: Send + Sync + Debug }
    implements! { Error: Debug + Clone + std::error::Error + Send + Sync }
    implements! { Api: Debug + Clone + Copy + PartialEq + Eq + Hash + Send + Sync + Display }
    implements! { Info: Debug + Clone + Send + Sync }
    implements! { Limits: Debug + Clone + Copy + PartialEq + Eq + Send + Sync }
    implements! { Gpu: Clone + Send + Sync + PartialEq + Display + Debug }
    let _ = |api: Api, reason: String| Error::Unavailable { api, reason };
    let _ = |bytes: u64| Error::OutOfMemory { bytes };
    let _ = |kernel: &'static str, log: String| Error::Compile { kernel, log };
    let _ = |action: &'static str, reason: String| Error::Failed { action, reason };
    variants! { Api: Cuda OpenCl WebGpu }
    fields! {
        Info { api: Api, index: usize, name: String, driver: String, memory: u64, compute_units: usize,
        software: bool, problem: Option<String>, limits: Limits }
    }
    fields! { Limits { buffer_bytes: u64, binding_bytes: u64, groups: usize } }
}
