//! Replaces MinGW's multiply-adds, which round more than once.
//!
//! `mul_add` calls the C library wherever code is not compiled for FMA instructions. The linker finds these first.

// SAFETY: it has the signature and the meaning of C's function.
#[unsafe(no_mangle)]
extern "C" fn fma(x: f64, y: f64, z: f64) -> f64 {
    libm::fma(x, y, z)
}

// SAFETY: as above.
#[unsafe(no_mangle)]
extern "C" fn fmaf(x: f32, y: f32, z: f32) -> f32 {
    libm::fmaf(x, y, z)
}
