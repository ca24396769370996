//! Shields float arithmetic from the caller's flush-to-zero and rounding modes.

/// Runs `work` with IEEE 754's default modes, then puts the thread's own back.
#[inline]
pub fn with_default_float_mode<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(u64);
    impl Drop for Restore {
        fn drop(&mut self) {
            register::write(self.0);
        }
    }

    /// Not inlined, so that no float instruction moves across a change of mode.
    #[inline(never)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    let mode = register::read();
    let _restore = (mode & register::MODE_BITS != register::DEFAULT).then(|| {
        register::write(mode & !register::MODE_BITS | register::DEFAULT);
        Restore(mode)
    });
    apart(work)
}

#[cfg(target_arch = "x86_64")]
mod register {
    /// MXCSR's flush-to-zero, rounding, exception masks and denormals-are-zero.
    pub const MODE_BITS: u64 = 0xffc0;
    pub const DEFAULT: u64 = 0x1f80;

    pub fn read() -> u64 {
        let mut mode = 0u32;
        // SAFETY: this writes four bytes to a local.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
        mode.into()
    }

    pub fn write(mode: u64) {
        // SAFETY: the value is the default mode that Rust assumes, or the one the thread came with.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &(mode as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    /// FPCR's other format of f16, default NaN, flush-to-zero, rounding, flush-to-zero of f16, traps, and the three bits that
    /// imitate x86.
    pub const MODE_BITS: u64 = 0x7c8_9f07;
    pub const DEFAULT: u64 = 0;

    pub fn read() -> u64 {
        let mode;
        // SAFETY: this only reads a register.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn write(mode: u64) {
        // SAFETY: the value is the default mode that Rust assumes, or the one the thread came with.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const MODE_BITS: u64 = 0;
    pub const DEFAULT: u64 = 0;

    pub fn read() -> u64 {
        0
    }

    pub fn write(_: u64) {}
}
