//! NetCDF's types of number, and its attributes.

use truesum::{DType, Device, View};

use crate::Cause;

/// Evaluates `$body` with `$number` as the Rust type of one of NetCDF's ten types of number, or else `$other`.
macro_rules! with_type {
    ($dtype:expr, $number:ident => $body:expr, _ => $other:expr) => {
        $crate::netcdf::numbers::with_type!(
            $dtype, $number, $body, $other;
            I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64
        )
    };
    ($dtype:expr, $number:ident, $body:expr, $other:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $(truesum::DType::$variant => {
                type $number = $type;
                $body
            })*
            _ => $other,
        }
    };
}
pub(super) use with_type;

/// An attribute's value. One that is neither text nor numbers is empty text.
#[derive(Clone)]
pub(crate) enum Attribute {
    Text(String),
    Numbers(DType, Vec<Number>),
}

impl Attribute {
    #[allow(clippy::unnecessary_cast)] // The type may be f64 already.
    pub fn of_numbers(bytes: &[u8], dtype: DType, big_endian: bool) -> Result<Attribute, Cause> {
        let view = View::from_bytes(bytes, dtype)?;
        let array = if big_endian { view.swap_bytes() } else { view }.to_device(&Device::CPU)?;
        Ok(with_type!(dtype, T => {
            let number = |&x: &T| if dtype.is_float() { Number::Real(x as f64) } else { Number::Whole(x as i128) };
            Attribute::Numbers(dtype, array.as_slice()?.iter().map(number).collect())
        }, _ => Attribute::Text(String::new())))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub(super) fn real(self) -> f64 {
        match self {
            Number::Whole(whole) => whole as f64,
            Number::Real(real) => real,
        }
    }

    /// The same number in a type, if that has it.
    pub(super) fn exactly(self, dtype: DType) -> Option<Number> {
        let real = self.real();
        let whole = match self {
            _ if dtype.is_float() => {
                let is_kept = dtype == DType::F64 || real.is_nan() || f64::from(real as f32) == real;
                return is_kept.then_some(Number::Real(real));
            }
            Number::Whole(whole) => whole,
            Number::Real(_) => (real.fract() == 0.0).then_some(real as i128)?,
        };
        with_type!(dtype, T => whole as T as i128 == whole, _ => false).then_some(Number::Whole(whole))
    }
}

/// A [`Number`] as a primitive type. A negative one wraps into an unsigned type, as `_Unsigned` wants.
macro_rules! cast {
    ($number:expr, $type:ty) => {
        match $number {
            Number::Whole(whole) => whole as $type,
            Number::Real(real) => real as $type,
        }
    };
}
pub(super) use cast;

/// What the library puts in the cells that are never written.
pub(super) fn default_number(dtype: DType) -> Option<Number> {
    use DType::*;
    Some(match dtype {
        I8 => Number::Whole(-127),
        I16 => Number::Whole(-32767),
        I32 => Number::Whole(-2147483647),
        I64 => Number::Whole(-9223372036854775806),
        U8 => Number::Whole(255),
        U16 => Number::Whole(65535),
        U32 => Number::Whole(4294967295),
        U64 => Number::Whole(18446744073709551614),
        F32 | F64 => Number::Real(9.969209968386869e36),
        _ => return None,
    })
}

/// The same, as the bytes of an element.
pub(crate) fn default_fill(dtype: DType, big_endian: bool) -> Option<Vec<u8>> {
    let fill = default_number(dtype)?;
    with_type!(dtype, T => {
        let fill = cast!(fill, T);
        Some(if big_endian { fill.to_be_bytes() } else { fill.to_le_bytes() }.to_vec())
    }, _ => None)
}
