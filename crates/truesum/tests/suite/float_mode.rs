//! A caller whose thread flushes subnormals and rounds towards zero, as audio and game code may.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::asm;
use std::hint::black_box;

use truesum::{Cpu, DType, Op, Reduction, f16};

use crate::hard_inputs::check;

/// On Arm it also picks the format of f16 that has no infinity, and drops the payloads of NaNs.
const UNUSUAL: u64 = if cfg!(target_arch = "x86_64") { 0xffc0 } else { 0x7c8_0000 };

/// Sets the thread's mode, and returns the one that it had.
///
/// # Safety
/// Rust assumes the default mode, so no float arithmetic that matters may be done until that is back.
unsafe fn swap_mode(mode: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: the caller's promise. Both addresses are of locals.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut before, in(reg) &mode);
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) before, in(reg) mode);
    }
    before
}

#[test]
fn the_callers_mode_changes_nothing_and_is_kept() {
    let subnormals = vec![f32::from_bits(3); 1 << 19];
    // Compilers need not work in this mode, so the kernels are built first.
    let run = || {
        check(Reduction::new(Op::Sum), &subnormals[..5], &[f32::from_bits(15)]);
        check(Reduction::new(Op::Mean), &subnormals, &[f32::from_bits(3)]);
        check(Reduction::new(Op::Mean), &[f16::from_bits(3); 64], &[f16::from_bits(3)]);
        check(Reduction::new(Op::Sum).dtype(DType::F32), &[f16::INFINITY; 64], &[f32::INFINITY]);
    };
    run();
    // SAFETY: the mode is put back, and the test's one addition is there to show it.
    let before = unsafe { swap_mode(UNUSUAL) };
    let flushed = black_box(black_box(subnormals[0]) + subnormals[1]).to_bits();
    run();
    // No other test uses five threads, so this pool starts in the caller's mode.
    let fresh_pool = Reduction::new(Op::Mean).device(Cpu::new().threads(5)).run(&subnormals);
    // SAFETY: this is the default mode.
    let after = unsafe { swap_mode(before) };
    assert_eq!(flushed, 0, "the mode had no effect");
    assert_eq!(after & UNUSUAL, UNUSUAL);
    assert_eq!(fresh_pool.unwrap().item::<f32>().unwrap().to_bits(), 3);
}
