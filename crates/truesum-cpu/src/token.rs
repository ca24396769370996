use truesum_simd::fearless_simd::{self, Simd};

/// An instruction set's token, with what is worth compiling for it.
pub trait Token: Simd {
    /// Scalar code gets only the one loop that can do everything. Unlike [`truesum_simd::is_scalar`], this is known on Arm too.
    const IS_SCALAR: bool = false;
    /// The token for small integers, whose octets gain nothing from wider vectors.
    type Narrow: Token;

    fn narrow(self) -> Self::Narrow;
}

macro_rules! own_token {
    ($type:ident $(, $extra:item)?) => {
        impl Token for fearless_simd::$type {
            $($extra)?
            type Narrow = Self;

            fn narrow(self) -> Self {
                self
            }
        }
    };
}

own_token!(Fallback, const IS_SCALAR: bool = true;);
#[cfg(target_arch = "aarch64")]
own_token!(Neon);
#[cfg(target_arch = "x86_64")]
own_token!(Avx2);

#[cfg(target_arch = "x86_64")]
impl Token for fearless_simd::Avx512 {
    type Narrow = fearless_simd::Avx2;

    fn narrow(self) -> Self::Narrow {
        self.level().as_avx2().expect("AVX-512 includes AVX2")
    }
}
