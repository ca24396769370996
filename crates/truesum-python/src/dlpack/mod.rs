//! DLPack, through which arrays pass to and from PyTorch, CuPy and JAX with no copy.

mod exchange;
mod export;
mod import;

use std::ffi::{CStr, c_void};

pub use exchange::Exchange;
pub use export::DeviceArray;
pub use import::Tensor;
use truesum::DType;

const NAME: &CStr = c"dltensor";
const VERSIONED_NAME: &CStr = c"dltensor_versioned";

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

/// `DLTensor`.
#[repr(C)]
struct Header {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements; null for C order.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Managed {
    header: Header,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Versioned)>,
    flags: u64,
    header: Header,
}

fn type_code(dtype: DType) -> (u8, u8) {
    let code = match dtype {
        DType::Bool => 6,
        DType::BF16 => 4,
        _ if dtype.is_complex() => 5,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed_integer()),
    };
    (code, 8 * dtype.size() as u8)
}

fn dense_strides(shape: &[usize]) -> Vec<i64> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().fold(1i64, |all, &len| all.saturating_mul(len as i64)))
        .collect()
}
