//! The buffers through which kernels report undecided outputs. They outlive a job, so that an ordinary
//! one neither allocates nor clears them.

use std::sync::{Mutex, PoisonError};

use truesum_device::{Buffer, Gpu};

use truesum_exact::Result;

const LONGEST_LIST: usize = 1 << 19;

static IDLE: Mutex<Vec<Undecided>> = Mutex::new(Vec::new());

pub struct Undecided {
    /// A count, then up to `capacity` outputs.
    pub list: Buffer,
    pub capacity: usize,
    /// Nonzero once the count is.
    pub signal: Buffer,
}

impl Undecided {
    pub fn take(gpu: &Gpu) -> Result<Undecided> {
        let capacity = (gpu.limits().binding_bytes as usize / 8).saturating_sub(1).clamp(1, LONGEST_LIST);
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(at) = idle.iter().position(|idle| idle.signal.gpu() == gpu && idle.capacity == capacity) {
            return Ok(idle.swap_remove(at));
        }
        let list = gpu.allocate(8 * (1 + capacity))?;
        list.write(0, &[0; 8])?;
        Ok(Undecided { list, capacity, signal: gpu.allocate_signal(4)? })
    }

    pub fn release(self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(self);
    }

    /// Waits for the kernels, and returns how many outputs they left undecided since the last call.
    pub fn take_count(&self) -> Result<usize> {
        let (mut signal, mut count) = ([0; 4], [0; 8]);
        self.signal.read(0, &mut signal)?;
        if signal != [0; 4] {
            self.list.read(0, &mut count)?;
            self.signal.write(0, &[0; 4])?;
            self.list.write(0, &[0; 8])?;
        }
        Ok(usize::from_le_bytes(count))
    }

    /// The first `count` undecided outputs, in order.
    pub fn listed(&self, count: usize) -> Result<Vec<usize>> {
        let mut outputs = vec![0; count];
        self.list.read(8, bytemuck::cast_slice_mut(&mut outputs))?;
        outputs.sort_unstable();
        Ok(outputs)
    }
}
