use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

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

/// Which memory a step of a call reads or writes, before it is known where that is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// One of the caller's arrays, by its slot.
    Array(usize),
    /// What an earlier step wrote, by a number of the back end's choosing.
    Temporary(usize),
}

/// From this size on, faulting in 4 KiB pages would cost more than the reduction that fills them.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// The last large result to be freed is kept for the next of its size, up to this size. A loop then spares the system clearing
/// new pages, which for short rows takes as long as the reduction.
const MOST_SPARE_BYTES: usize = 256 << 20;
static SPARE: Mutex<Option<MmapMut>> = Mutex::new(None);

/// A result's memory, which becomes the spare when it is dropped.
#[derive(Debug)]
pub struct Reusable(Option<MmapMut>);

impl Drop for Reusable {
    fn drop(&mut self) {
        let (Some(map), Ok(mut spare)) = (self.0.take(), SPARE.try_lock()) else { return };
        // SAFETY: nothing reads the bytes before writing them again. Until then, the system may take the pages back.
        #[cfg(target_os = "linux")]
        let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::Free) };
        *spare = Some(map);
    }
}

/// Host memory, aligned for every element type.
#[derive(Debug)]
pub enum HostBytes {
    Small { words: SmallVec<[u64; 2]>, len: usize },
    Mapped(MmapMut),
    Reusable(Reusable),
}

impl HostBytes {
    pub fn zeroed(len: usize) -> Result<HostBytes> {
        if len < HUGE_PAGES_FROM {
            return Ok(HostBytes::Small { words: SmallVec::from_elem(0, len.div_ceil(8)), len });
        }
        mapped(len).map(HostBytes::Mapped)
    }

    /// For bytes that are all written before any is read.
    pub fn for_result(len: usize) -> Result<HostBytes> {
        if !(HUGE_PAGES_FROM..=MOST_SPARE_BYTES).contains(&len) {
            return HostBytes::zeroed(len);
        }
        let spare =
            SPARE.try_lock().ok().and_then(|mut spare| spare.take()).filter(|spare| spare.len() == len);
        Ok(HostBytes::Reusable(Reusable(Some(spare.map_or_else(|| mapped(len), Ok)?))))
    }
}

fn mapped(len: usize) -> Result<MmapMut> {
    let map = MmapMut::map_anon(len)
        .map_err(|error| Error::Resources(format!("could not allocate {len} bytes: {error}")))?;
    // Advice only: a kernel without huge pages refuses it.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            HostBytes::Small { words, len } => &bytemuck::cast_slice(words)[..*len],
            HostBytes::Mapped(map) => map,
            HostBytes::Reusable(Reusable(map)) => map.as_deref().unwrap_or_default(),
        }
    }
}

impl DerefMut for HostBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            HostBytes::Small { words, len } => &mut bytemuck::cast_slice_mut(words)[..*len],
            HostBytes::Mapped(map) => map,
            HostBytes::Reusable(Reusable(map)) => map.as_deref_mut().unwrap_or_default(),
        }
    }
}
