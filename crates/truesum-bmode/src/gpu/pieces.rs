//! Cuts a loop into launches. A block takes one tile of one frame.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use truesum::driver::{Api, Arg, BLOCK_SIZE, Buffer, Gpu, Window};

/// The pixels that a block takes.
pub const TILE: usize = 32 * BLOCK_SIZE;
/// This many frames' histograms take 8 MiB.
const MOST_FRAMES: usize = 4096;
/// Indices that are multiples of this are aligned for a window, whatever the size of an element.
const ALIGNED: usize = Window::ALIGNMENT;

/// Some whole frames, or part of one.
pub struct Piece {
    pub frames: Range<usize>,
    /// Of the whole loop, in C order.
    pixels: Range<usize>,
    shape: [usize; 3],
}

/// The host's side of `Piece` in `kernels/piece.h` and `piece.wgsl`, which explain it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    origins: [u64; 2],
    first_row: u64,
    first_column: u64,
    columns: u64,
    counts: [u32; 4],
    /// Each kernel has its own use for these.
    pub extra: [u64; 5],
}

/// The most frames in a launch.
pub fn most_frames(gpu: &Gpu) -> usize {
    (gpu.limits().binding_bytes as usize / 4096).clamp(1, MOST_FRAMES)
}

/// The pieces of each run of frames that is launched together.
pub fn cut(gpu: &Gpu, shape: [usize; 3]) -> impl Iterator<Item = Vec<Piece>> {
    let (limits, len) = (gpu.limits(), shape[1] * shape[2]);
    // No element is larger than 16 bytes, and the kernels count pixels in 32 bits.
    let fitting = (limits.binding_bytes as usize / 16).saturating_sub(ALIGNED + 1).clamp(1, 1 << 30);
    let part = len.min(fitting).min(limits.groups.saturating_mul(TILE) - 3);
    let together =
        if part < len { 1 } else { (fitting / len).min(limits.groups / tiles(len)).min(most_frames(gpu)) };
    (0..shape[0]).step_by(together).map(move |first| {
        let frames = first..shape[0].min(first + together);
        let (end, step) = (frames.end * len, frames.len() * part);
        let piece =
            |start: usize| Piece { frames: frames.clone(), pixels: start..end.min(start + step), shape };
        (first * len..end).step_by(step).map(piece).collect()
    })
}

/// Tiles start on a multiple of four pixels, up to three before a frame whose length is not one.
fn tiles(len: usize) -> usize {
    (len + if len.is_multiple_of(4) { 0 } else { 3 }).div_ceil(TILE)
}

/// The elements of a buffer from the aligned index at or before a range to its end. CUDA and OpenCL take the
/// whole buffer, and add that index themselves.
fn reach<'a>(buffer: &'a Buffer, size: usize, range: &Range<usize>, written: bool) -> Arg<'a> {
    match buffer.gpu().info().api {
        Api::WebGpu => Arg::Window(Window {
            buffer,
            start: range.start / ALIGNED * ALIGNED * size,
            end: range.end * size,
            written,
        }),
        _ => Arg::Buffer(buffer),
    }
}

impl Piece {
    fn len(&self) -> usize {
        self.pixels.len() / self.frames.len()
    }

    fn tiles(&self) -> usize {
        if self.frames.len() > 1 {
            tiles(self.len())
        } else {
            (self.pixels.start % 4 + self.len()).div_ceil(TILE)
        }
    }

    pub fn blocks(&self) -> usize {
        self.frames.len() * self.tiles()
    }

    pub fn per_pixel<'a>(&self, buffer: &'a Buffer, size: usize, written: bool) -> Arg<'a> {
        reach(buffer, size, &self.pixels, written)
    }

    pub fn per_frame<'a>(&self, buffer: &'a Buffer, size: usize, written: bool) -> Arg<'a> {
        reach(buffer, size, &self.frames, written)
    }

    pub fn params(&self, extra: [u64; 5]) -> Params {
        let ([_, rows, columns], starts) = (self.shape, [self.pixels.start, self.frames.start]);
        Params {
            origins: starts.map(|start| (start / ALIGNED * ALIGNED) as u64),
            first_row: (self.pixels.start / columns % rows) as u64,
            first_column: (self.pixels.start % columns) as u64,
            columns: columns as u64,
            counts: [starts[0] % ALIGNED, starts[1] % ALIGNED, self.len(), self.tiles()]
                .map(|count| count as u32),
            extra,
        }
    }
}
