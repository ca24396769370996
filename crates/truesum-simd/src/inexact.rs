//! The processor's sticky "inexact" flag, which says for free whether any float operation since it was cleared had to round.
//!
//! The compiler assumes that nobody looks at the flag, so it may move arithmetic wherever the data allows. The two `asm!`
//! blocks here therefore stand in the data's way: every load goes through a pointer that comes out of the first, and every
//! result is stored to memory that the second may read. All that leads from the one to the other then lies between them. Other
//! arithmetic that strays in can only raise the flag.

/// Proof that the flag works. Some emulators never raise it.
#[derive(Clone, Copy)]
pub struct InexactFlag(());

impl InexactFlag {
    pub fn get() -> Option<InexactFlag> {
        static WORKS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            let is_raised_by = |terms: [f64; 2]| {
                let at = InexactFlag(()).clear(terms.as_ptr().cast()).cast::<f64>();
                // SAFETY: the pointer is to the two terms.
                let sum = unsafe { *at + *at.add(1) };
                InexactFlag(()).is_raised(&sum)
            };
            is_raised_by([1.0, 1e-30]) && !is_raised_by([1.0, 0.5])
        });
        WORKS.then_some(InexactFlag(()))
    }

    /// Clears it. The elements must then be read through the pointer that this gives back.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
    pub fn clear(self, mut elements: *const u8) -> *const u8 {
        // SAFETY: this changes only a status bit of MXCSR, which Rust leaves unspecified, and four bytes of a local.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "stmxcsr [{status}]",
                "test dword ptr [{status}], 32",
                "jz 2f",
                "and dword ptr [{status}], -33",
                "ldmxcsr [{status}]",
                "2: /* {elements} */",
                status = in(reg) &mut 0u32,
                elements = inout(reg) elements,
                options(nostack),
            );
        }
        elements
    }

    /// Whether anything was rounded on the way to `results`. Where the flag cannot be read, that is always so.
    #[inline(always)]
    pub fn is_raised<T: ?Sized>(self, _results: &T) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            let (mut status, results) = (0u32, std::ptr::from_ref(_results).cast::<u8>());
            // SAFETY: this writes four bytes to a local.
            unsafe {
                std::arch::asm!("stmxcsr [{}] /* {} */", in(reg) &mut status, in(reg) results, options(nostack, preserves_flags))
            };
            status & 32 != 0
        }
        #[cfg(not(target_arch = "x86_64"))]
        true
    }
}
