//! Turns a run of elements into the type that a kernel reads.

use truesum_exact::{DType, Error, Number, Result, bf16, f16};
use truesum_simd::{Cpu, Level, vectorized, with_default_float_mode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// The same bits.
    Bits,
    /// The same number. An integer too long for f64 becomes infinity, which leaves its output undecided.
    Value,
    /// The nearest float.
    Nearest,
    Magnitude,
    /// A byte: one unless the element is zero.
    Nonzero,
    /// A byte: one unless the element is NaN.
    IsNumber,
}

impl Conversion {
    /// Whether it leaves elements of type `from` as they are.
    pub fn is_identity(self, from: DType, to: DType) -> bool {
        self == Conversion::Bits || (from == to && matches!(self, Conversion::Value | Conversion::Nearest))
    }
}

/// A bool as other libraries store it: any byte but zero is true.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Truth(u8);

trait Source: Copy {
    const IS_FLOAT: bool = false;

    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    fn to_i64(self) -> i64;
    fn is_nonzero(self) -> bool;

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.to_i64().unsigned_abs()
    }

    #[inline(always)]
    fn to_exact_f64(self) -> f64 {
        self.to_f64()
    }
}

macro_rules! sources {
    ($($type:ty: $x:ident => $plain:expr, $nonzero:expr $(, $extra:item)*;)*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Source for $type {
            #[inline(always)]
            fn to_f32(self) -> f32 { let $x = self; $plain as f32 }
            #[inline(always)]
            fn to_f64(self) -> f64 { let $x = self; $plain as f64 }
            #[inline(always)]
            fn to_i64(self) -> i64 { let $x = self; $plain as i64 }
            #[inline(always)]
            fn is_nonzero(self) -> bool { let $x = self; $nonzero }
            $($extra)*
        }
    )*};
}

sources! {
    Truth: x => u8::from(x.0 != 0), x.0 != 0;
    u8: x => x, x != 0;
    i8: x => x, x != 0;
    u16: x => x, x != 0;
    i16: x => x, x != 0;
    u32: x => x, x != 0;
    i32: x => x, x != 0;
    u64: x => x, x != 0,
        #[inline(always)] fn magnitude(self) -> u64 { self },
        #[inline(always)] fn to_exact_f64(self) -> f64 { if self <= 1 << 53 { self as f64 } else { f64::INFINITY } };
    i64: x => x, x != 0,
        #[inline(always)] fn to_exact_f64(self) -> f64 { if self.unsigned_abs() <= 1 << 53 { self as f64 } else { f64::INFINITY } };
    f16: x => half_to_f32(x), x.to_bits() << 1 != 0, const IS_FLOAT: bool = true;;
    bf16: x => f32::from_bits(u32::from(x.to_bits()) << 16), x.to_bits() << 1 != 0, const IS_FLOAT: bool = true;;
    f32: x => x, x != 0.0, const IS_FLOAT: bool = true;;
    f64: x => x, x != 0.0, const IS_FLOAT: bool = true;;
}

/// Without branches, so that loops over it use vectors.
#[inline(always)]
fn half_to_f32(x: f16) -> f32 {
    let (sign, rest) = (u32::from(x.to_bits() & 0x8000) << 16, u32::from(x.to_bits() & 0x7fff));
    let rebiased = (rest << 13) + if rest >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let subnormal = (rest as i32 as f32 * (1.0 / (1 << 24) as f32)).to_bits();
    f32::from_bits(sign | if rest < 0x400 { subnormal } else { rebiased })
}

/// Converts `len` elements.
///
/// # Safety
/// They must be readable at `from`, and there must be room for the results at `to`.
pub unsafe fn convert(
    level: Level,
    how: Conversion,
    types: (DType, DType),
    from: *const u8,
    to: *mut u8,
    len: usize,
) {
    macro_rules! from {
        ($type:ty) => {
            // SAFETY: the caller's promise.
            vectorized!(level, unsafe { typed::<$type>(how, types.1, from, to, len) })
        };
    }
    match types.0.part() {
        DType::Bool => from!(Truth),
        DType::U8 => from!(u8),
        DType::I8 => from!(i8),
        DType::U16 => from!(u16),
        DType::I16 => from!(i16),
        DType::U32 => from!(u32),
        DType::I32 => from!(i32),
        DType::U64 => from!(u64),
        DType::I64 => from!(i64),
        DType::F16 => from!(f16),
        DType::BF16 => from!(bf16),
        DType::F32 => from!(f32),
        _ => from!(f64),
    }
}

/// # Safety
/// As [`convert`].
#[inline(always)]
unsafe fn typed<T: Source>(how: Conversion, target: DType, from: *const u8, to: *mut u8, len: usize) {
    macro_rules! each {
        ($type:ty, $x:ident => $value:expr) => {
            for at in 0..len {
                // SAFETY: the caller's promise.
                unsafe {
                    let $x = from.cast::<T>().add(at).read_unaligned();
                    to.cast::<$type>().add(at).write_unaligned($value);
                }
            }
        };
    }
    // The guards are constants, so that a type has no loop for what is never asked of it.
    match (how, target) {
        (Conversion::Nonzero, _) => each!(u8, x => x.is_nonzero().into()),
        (Conversion::IsNumber, _) => each!(u8, x => (!T::IS_FLOAT || !x.to_f64().is_nan()).into()),
        (Conversion::Magnitude, DType::F32) if const { T::IS_FLOAT && size_of::<T>() < 8 } => {
            each!(f32, x => x.to_f32().abs())
        }
        (Conversion::Magnitude, DType::F64) if const { T::IS_FLOAT } => each!(f64, x => x.to_f64().abs()),
        (Conversion::Magnitude, DType::U8) if const { size_of::<T>() == 1 } => {
            each!(u8, x => x.magnitude() as u8)
        }
        (Conversion::Magnitude, DType::U16) if const { !T::IS_FLOAT && size_of::<T>() <= 2 } => {
            each!(u16, x => x.magnitude() as u16)
        }
        (Conversion::Nearest, DType::F64) if const { !T::IS_FLOAT && size_of::<T>() == 8 } => {
            each!(f64, x => x.to_f64())
        }
        (_, DType::F32) => each!(f32, x => x.to_f32()),
        (_, DType::F64) => each!(f64, x => x.to_exact_f64()),
        (_, DType::I16) if const { size_of::<T>() == 1 } => each!(i16, x => x.to_i64() as i16),
        (_, DType::I64) if const { !T::IS_FLOAT && size_of::<T>() < 8 } => each!(i64, x => x.to_i64()),
        (_, DType::U64) if const { !T::IS_FLOAT } => each!(u64, x => x.magnitude()),
        _ => unreachable!("no kernel asks for {how:?} as {target}"),
    }
}

/// Fills `to` with the elements of `from` in another real type, each rounded once. One that an integer type does not
/// hold is an error.
pub fn cast((from, input): (&[u8], DType), (to, output): (&mut [u8], DType)) -> Result<()> {
    let (level, len) = (Cpu::new().level()?, from.len() / input.size());
    assert_eq!(to.len(), len * output.size());
    if matches!(output, DType::F32 | DType::F64) {
        // SAFETY: both slices have `len` elements.
        with_default_float_mode(|| unsafe {
            convert(level, Conversion::Nearest, (input, output), from.as_ptr(), to.as_mut_ptr(), len)
        });
        return Ok(());
    }
    for (from, to) in from.chunks_exact(input.size()).zip(to.chunks_exact_mut(output.size())) {
        let number =
            Number::decode(input, from.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        to.copy_from_slice(
            &number.cast(output).ok_or(Error::Overflow(output))?.to_le_bytes()[..output.size()],
        );
    }
    Ok(())
}
