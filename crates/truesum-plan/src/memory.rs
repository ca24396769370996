use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;
use smallvec::SmallVec;
use truesum_device::{Buffer, Gpu};
use truesum_exact::{Error, Result};

/// Where bytes are. Offsets from it may be negative on the host.
#[derive(Debug, Clone, Copy)]
pub enum Memory<'a> {
    Host(*mut u8),
    Device(&'a Buffer),
}

// SAFETY: the pointer stands for a shared borrow of an input, or for an output whose bytes each have
// one writer.
unsafe impl Send for Memory<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    #[inline]
    pub fn gpu(self) -> Option<&'a Gpu> {
        match self {
            Memory::Host(_) => None,
            Memory::Device(buffer) => Some(buffer.gpu()),
        }
    }

    #[inline]
    pub fn host(self, offset: isize) -> *mut u8 {
        match self {
            Memory::Host(base) => base.wrapping_offset(offset),
            Memory::Device(_) => unreachable!("device memory is moved before the host reads it"),
        }
    }
}

/// From this size on, faulting in 4 KiB pages would cost more than the reduction that fills them.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// Zeroed host memory, aligned for every element type.
#[derive(Debug)]
pub enum HostBytes {
    Small { words: SmallVec<[u64; 2]>, len: usize },
    Mapped(MmapMut),
}

impl HostBytes {
    pub fn zeroed(len: usize) -> Result<HostBytes> {
        if len < HUGE_PAGES_FROM {
            return Ok(HostBytes::Small { words: SmallVec::from_elem(0, len.div_ceil(8)), len });
        }
        let map = MmapMut::map_anon(len)
            .map_err(|error| Error::Resources(format!("could not allocate {len} bytes: {error}")))?;
        // Advice only: a kernel without huge pages refuses it.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(HostBytes::Mapped(map))
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            HostBytes::Small { words, len } => &bytemuck::cast_slice(words)[..*len],
            HostBytes::Mapped(map) => map,
        }
    }
}

impl DerefMut for HostBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            HostBytes::Small { words, len } => &mut bytemuck::cast_slice_mut(words)[..*len],
            HostBytes::Mapped(map) => map,
        }
    }
}
