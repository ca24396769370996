use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

use crate::Format;

/// A type that arrays can hold.
pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync + sealed::Sealed {
    /// Its name at run time.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident $type:ty, $name:literal, $numpy:literal;)*) => {
        /// The type of an array's elements.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        impl DType {
            /// Every type.
            pub const ALL: &[DType] = &[$(DType::$variant),*];

            /// The short name, such as `f32`.
            pub fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)* }
            }

            /// NumPy's name, such as `float32`.
            pub fn numpy_name(self) -> &'static str {
                match self { $(DType::$variant => $numpy,)* }
            }

            /// Bytes in one element.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(DType::$variant => size_of::<$type>(),)* }
            }
        }

        $(
            impl sealed::Sealed for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        )*
    };
}

dtypes! {
    Bool bool, "bool", "bool";
    U8 u8, "u8", "uint8";
    I8 i8, "i8", "int8";
    U16 u16, "u16", "uint16";
    I16 i16, "i16", "int16";
    U32 u32, "u32", "uint32";
    I32 i32, "i32", "int32";
    U64 u64, "u64", "uint64";
    I64 i64, "i64", "int64";
    F16 f16, "f16", "float16";
    BF16 bf16, "bf16", "bfloat16";
    F32 f32, "f32", "float32";
    F64 f64, "f64", "float64";
    C64 Complex<f32>, "c64", "complex64";
    C128 Complex<f64>, "c128", "complex128";
}

impl DType {
    /// Whether it is f16, bf16, f32 or f64.
    #[inline]
    pub fn is_float(self) -> bool {
        self.format().is_some()
    }

    /// Whether it is a signed or an unsigned integer.
    #[inline]
    pub fn is_integer(self) -> bool {
        self != DType::Bool && self.range().is_some()
    }

    /// Whether it is a signed integer.
    #[inline]
    pub fn is_signed_integer(self) -> bool {
        matches!(self, DType::I8 | DType::I16 | DType::I32 | DType::I64)
    }

    /// Whether it is a pair of floats.
    #[inline]
    pub fn is_complex(self) -> bool {
        self.part() != self
    }

    /// The type of a complex number's parts. Any other type is its own.
    #[inline]
    pub fn part(self) -> DType {
        match self {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            real => real,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn format(self) -> Option<Format> {
        match self {
            DType::F16 => Some(Format::F16),
            DType::BF16 => Some(Format::BF16),
            DType::F32 => Some(Format::F32),
            DType::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The least and the greatest value of an integer or a bool.
    #[doc(hidden)]
    #[inline]
    pub fn range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size();
        match self {
            DType::Bool => Some((0, 1)),
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => Some((0, (1 << bits) - 1)),
            _ => self.is_signed_integer().then(|| (-1 << (bits - 1), (1 << (bits - 1)) - 1)),
        }
    }

    /// Whether f32 holds every value of this type.
    #[doc(hidden)]
    #[inline]
    pub fn fits_f32(self) -> bool {
        self.size() <= 2 || self == DType::F32
    }

    /// How an element travels in 64 bits: as an f64, unless it is an integer that may be too long for one.
    #[doc(hidden)]
    #[inline]
    pub fn lane(self) -> DType {
        if matches!(self, DType::I64 | DType::U64) { self } else { DType::F64 }
    }

    /// NumPy's promotion of two real types: the smallest that holds both, or else f64.
    #[doc(hidden)]
    #[inline]
    pub fn promote(self, other: DType) -> DType {
        let holds = |wide: DType, narrow: DType| match (wide.range(), narrow.range()) {
            (Some(wide), Some(narrow)) => wide.0 <= narrow.0 && narrow.1 <= wide.1,
            (Some(_), None) => false,
            (None, _) => wide == narrow || wide.size() > narrow.size(),
        };
        let floats = [DType::F32, DType::F64];
        let integers = DType::ALL.iter().copied().filter(|dtype| dtype.is_integer());
        let mut candidates = [self, other].into_iter().chain(integers).chain(floats);
        candidates.find(|&wide| holds(wide, self) && holds(wide, other)).unwrap_or(DType::F64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A real number whose type is decided by the array it meets.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A float.
    Float(f64),
}

macro_rules! scalars {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Scalar {
            fn from(value: $type) -> Scalar {
                Scalar::$variant(value.into())
            }
        }
    )*};
}

scalars!(Int: i8, i16, i32, i64);
scalars!(UInt: bool, u8, u16, u32, u64);
scalars!(Float: f16, bf16, f32, f64);
