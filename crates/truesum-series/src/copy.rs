//! The one copy of strided elements. It is long, and gains little from wider vectors, so it is compiled once.

use truesum_plan::copy::{Side, rectangle};

/// # Safety
/// As [`rectangle`].
#[inline(never)]
pub unsafe fn copy(size: usize, swap: bool, from: *const u8, to: *mut u8, [outer, inner]: [Side; 2]) {
    // SAFETY: the caller's promise.
    unsafe { rectangle(size, swap, from, to, outer, inner) }
}
