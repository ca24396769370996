//! Memory of any size, as a row of WebGPU buffers. WebGPU copies only whole 4-byte words.

use std::ops::Range;
use std::sync::{Arc, mpsc};

use wgpu::BufferUsages;

use super::queue::Queue;
use crate::handle::driver::Memory;
use crate::{Error, Result};

/// Copies to and from the host go through a staging buffer of at most this size.
const STAGING_BYTES: usize = 16 << 20;
/// WebGPU does not say how much memory there is, and a driver may promise any amount. More than this
/// is refused without asking.
const MOST_BYTES: usize = 1 << 40;

pub(super) struct Segments {
    queue: Arc<Queue>,
    buffers: Vec<wgpu::Buffer>,
    segment_bytes: usize,
}

/// The part of a range that lies in one segment.
pub(super) struct Stretch<'a> {
    pub buffer: &'a wgpu::Buffer,
    /// Where it starts in that segment, and in the range.
    pub in_buffer: u64,
    pub in_range: u64,
    pub len: u64,
}

/// The whole words that hold `len` bytes at `offset`.
fn words_around(offset: usize, len: usize) -> Range<usize> {
    offset / 4 * 4..(offset + len).next_multiple_of(4)
}

impl Segments {
    /// Both sizes are whole words.
    pub fn allocate(queue: &Arc<Queue>, bytes: usize, segment_bytes: usize) -> Result<Segments> {
        let full = Error::OutOfMemory { bytes: bytes as u64 };
        if bytes > MOST_BYTES {
            return Err(full);
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let sizes = (0..bytes).step_by(segment_bytes).map(|first| segment_bytes.min(bytes - first));
        match sizes.map(|size| queue.allocate(size, usage)).collect() {
            Ok(buffers) => Ok(Segments { queue: queue.clone(), buffers, segment_bytes }),
            Err(Error::OutOfMemory { .. }) => Err(full),
            Err(error) => Err(error),
        }
    }

    pub fn stretches(&self, range: Range<usize>) -> impl Iterator<Item = Stretch<'_>> {
        (range.start / self.segment_bytes..range.end.div_ceil(self.segment_bytes)).map(move |segment| {
            let first = segment * self.segment_bytes;
            let (start, end) = (range.start.max(first), range.end.min(first + self.segment_bytes));
            let [in_buffer, in_range, len] =
                [start - first, start - range.start, end - start].map(|n| n as u64);
            Stretch { buffer: &self.buffers[segment], in_buffer, in_range, len }
        })
    }

    /// Encodes the copy of a range to the start of another buffer.
    pub fn gather(&self, encoder: &mut wgpu::CommandEncoder, range: Range<usize>, to: &wgpu::Buffer) {
        for Stretch { buffer, in_buffer, in_range, len } in self.stretches(range) {
            encoder.copy_buffer_to_buffer(buffer, in_buffer, to, in_range, len);
        }
    }

    /// The reverse of [`gather`](Self::gather).
    pub fn scatter(&self, encoder: &mut wgpu::CommandEncoder, range: Range<usize>, from: &wgpu::Buffer) {
        for Stretch { buffer, in_buffer, in_range, len } in self.stretches(range) {
            encoder.copy_buffer_to_buffer(from, in_range, buffer, in_buffer, len);
        }
    }

    fn write_words(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.queue.submit("copying in", |_| {
            for Stretch { buffer, in_buffer, in_range, len } in self.stretches(offset..offset + bytes.len()) {
                self.queue.queue.write_buffer(buffer, in_buffer, &bytes[in_range as usize..][..len as usize]);
            }
        })
    }

    /// Writes bytes that lie within one word.
    fn patch(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (first, mut word) = (offset / 4 * 4, [0; 4]);
        self.read(first, &mut word)?;
        word[offset - first..][..bytes.len()].copy_from_slice(bytes);
        self.write_words(first, &word)
    }
}

impl Memory for Segments {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let (head, rest) = bytes.split_at((offset.next_multiple_of(4) - offset).min(bytes.len()));
        let (words, tail) = rest.split_at(rest.len() / 4 * 4);
        self.patch(offset, head)?;
        for (index, chunk) in words.chunks(STAGING_BYTES).enumerate() {
            // Staging memory is freed only once its copy is known to be done.
            if chunk.len() >= STAGING_BYTES / 16 {
                self.queue.finish()?;
            }
            self.write_words(offset + head.len() + index * STAGING_BYTES, chunk)?;
        }
        self.patch(offset + bytes.len() - tail.len(), tail)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        const ACTION: &str = "copying out";
        let most = words_around(offset, bytes.len().min(STAGING_BYTES)).len();
        let staging = self.queue.allocate(most, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        for (chunk, offset) in bytes.chunks_mut(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)) {
            self.queue.submit(ACTION, |encoder| {
                self.gather(encoder, words_around(offset, chunk.len()), &staging)
            })?;
            let (announce, mapped) = mpsc::channel();
            let map =
                || staging.map_async(wgpu::MapMode::Read, .., move |outcome| _ = announce.send(outcome));
            self.queue.checked(ACTION, map, |reason| Error::failed(ACTION, reason))?;
            self.queue.finish()?;
            // The work is done, but another thread's poll may be the one that announces it.
            let failed = |error: &dyn std::error::Error| Error::failed(ACTION, error);
            mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
            let view = staging.get_mapped_range(..).map_err(|error| failed(&error))?;
            chunk.copy_from_slice(&view[offset % 4..][..chunk.len()]);
            drop(view);
            staging.unmap();
        }
        Ok(())
    }

    fn zero(&self, bytes: usize) -> Result<()> {
        self.queue.submit("zeroing", |encoder| {
            for stretch in self.stretches(words_around(0, bytes)) {
                encoder.clear_buffer(stretch.buffer, stretch.in_buffer, Some(stretch.len));
            }
        })
    }
}
