//! Elements of any type, into lanes of 64 bits.

use crate::job::Operand;
use crate::{DType, View, bf16, f16};

/// # Safety
/// There must be an element at `offset`, and at each `stride` from it, for every lane.
#[inline(always)]
unsafe fn gather<const SIZE: usize>(
    from: Operand<'_>,
    offset: isize,
    stride: isize,
    lanes: &mut [u64],
    convert: impl Fn([u8; SIZE]) -> u64,
) {
    let first = from.memory.host(offset);
    // SAFETY: the caller's promise.
    let read = |bytes: isize| unsafe { first.offset(bytes).cast::<[u8; SIZE]>().read() };
    if stride == SIZE as isize && !from.swapped {
        return lanes
            .iter_mut()
            .enumerate()
            .for_each(|(at, lane)| *lane = convert(read((at * SIZE) as isize)));
    }
    for (at, lane) in lanes.iter_mut().enumerate() {
        let mut bytes = read(at as isize * stride);
        if from.swapped {
            bytes.reverse();
        }
        *lane = convert(bytes);
    }
}

/// Floats become f64, and so do integers of up to 32 bits unless `WHOLE`. Other integers are extended.
///
/// # Safety
/// As [`gather`].
#[inline(always)]
pub unsafe fn load<const WHOLE: bool>(from: Operand<'_>, offset: isize, stride: isize, lanes: &mut [u64]) {
    macro_rules! each {
        ($type:ty, $convert:expr) => {
            // SAFETY: the caller's promise.
            unsafe { gather(from, offset, stride, lanes, |bytes| $convert(<$type>::from_le_bytes(bytes))) }
        };
        ($type:ty) => {
            each!($type, |x: $type| if WHOLE { x as u64 } else { f64::from(x).to_bits() })
        };
    }
    match from.dtype {
        DType::Bool => {
            each!(u8, |x| if WHOLE { u64::from(x != 0) } else { f64::from(u8::from(x != 0)).to_bits() })
        }
        DType::U8 => each!(u8),
        DType::I8 => each!(i8),
        DType::U16 => each!(u16),
        DType::I16 => each!(i16),
        DType::U32 => each!(u32),
        DType::I32 => each!(i32),
        DType::F16 => each!(f16, |x: f16| f64::from(x.to_f32_const()).to_bits()),
        DType::BF16 => each!(bf16, |x: bf16| f64::from(x.to_f32()).to_bits()),
        DType::F32 => each!(f32, |x| f64::from(x).to_bits()),
        _ => each!(u64, |x| x),
    }
}

/// A vector of integers on the host, extended to 64 bits.
pub fn whole_lanes(vector: &View<'_>) -> Vec<u64> {
    let mut lanes = vec![0; vector.shape[0]];
    // SAFETY: these are the view's elements.
    unsafe { load::<true>(vector.operand(), vector.offset, vector.strides[0], &mut lanes) };
    lanes
}
