//! Which tiles a product is cut into, and into how many splits its depth.

use truesum_device::{Api, Gpu};
use truesum_plan::MatrixPlan;

/// The kernels count a split's elements in 32 bits, and their bounds rest on this too.
const DEEPEST_SPLIT: usize = 1 << 30;
const SHALLOWEST_SPLIT: usize = 64;

/// The estimates of an entry, from the least precise. A sliced one is never split.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Rough,
    Sliced,
    Fine,
    Deep,
}

impl Precision {
    /// What a split leaves for each entry.
    pub fn partial_bytes(self) -> usize {
        if self == Precision::Rough { 16 } else { 32 }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Tile {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// The warps along its rows.
    pub warps_down: usize,
    /// The blocks that a multiprocessor holds.
    pub resident: usize,
    /// What a stage costs a busy multiprocessor of an H100, in clock cycles.
    cycles: usize,
}

const fn tile([rows, columns, depth]: [usize; 3], warps_down: usize, resident: usize, cycles: usize) -> Tile {
    Tile { rows, columns, depth, warps_down, resident, cycles }
}

/// The first two fit in the 32 KiB of local memory that OpenCL promises.
pub const ROUGH: [Tile; 6] = [
    tile([64, 64, 32], 4, 2, 1650),
    tile([64, 16, 32], 4, 2, 1000),
    tile([128, 128, 16], 4, 1, 2900),
    tile([64, 32, 64], 4, 2, 2000),
    tile([64, 16, 64], 4, 2, 1550),
    tile([128, 8, 32], 8, 2, 1400),
];

/// At 4096 x 4096 x 4096 this makes 11.7 TFLOP/s. Tiles of 64 by 64 and 128 by 64 make 11, but a third less at 1024.
pub const SLICED: [Tile; 1] = [tile([32, 64, 32], 2, 2, 2900)];

pub const FINE: [Tile; 3] =
    [tile([64, 64, 16], 0, 2, 6400), tile([64, 16, 16], 0, 2, 2200), tile([16, 16, 16], 0, 2, 900)];

pub const DEEP: [Tile; 2] = [tile([64, 32, 16], 0, 2, 8500), tile([16, 16, 16], 0, 2, 1500)];

/// In clock cycles: a trip to memory, what a block takes to begin and end, and the launch of a merge.
const LATENCY: usize = 2000;
const BLOCK_CYCLES: usize = 6000;
const MERGE_CYCLES: usize = 10_000;
/// The bytes of partial sums that are written and read in a cycle.
const PARTIAL_RATE: usize = 700;
/// The sizes of `Piece` for each element, and of `Line`, in `slices.h`.
pub const SLICES_BYTES: usize = 16;
pub const LINE_BYTES: usize = 24;

#[derive(Debug, Clone, Copy)]
pub struct Tiling {
    pub tile: Tile,
    pub row_tiles: usize,
    pub column_tiles: usize,
    pub splits: usize,
    pub split_depth: usize,
}

impl Tiling {
    fn new(plan: &MatrixPlan, tile: Tile, splits: usize) -> Tiling {
        let split_depth =
            plan.depth.len.div_ceil(splits).clamp(1, DEEPEST_SPLIT).next_multiple_of(tile.depth);
        Tiling {
            tile,
            row_tiles: plan.rows.len.div_ceil(tile.rows),
            column_tiles: plan.columns.len.div_ceil(tile.columns),
            splits: plan.depth.len.div_ceil(split_depth).max(1),
            split_depth,
        }
    }

    /// The one that should end soonest, of those whose partial sums fit in `room`.
    pub fn quickest(gpu: &Gpu, plan: &MatrixPlan, precision: Precision, room: usize) -> Tiling {
        let (info, plane) = (gpu.info(), plan.entries() * precision.partial_bytes());
        let tiles = match precision {
            Precision::Rough if info.api == Api::Cuda || info.software => &ROUGH[..],
            Precision::Rough => &ROUGH[..2],
            Precision::Sliced => &SLICED[..],
            Precision::Fine => &FINE[..],
            Precision::Deep => &DEEP[..],
        };
        let most_splits =
            (plan.depth.len / SHALLOWEST_SPLIT).min(room / plane).clamp(1, 4 * info.compute_units);
        let all = tiles
            .iter()
            .flat_map(|&tile| (1..=most_splits).map(move |splits| Tiling::new(plan, tile, splits)));
        all.min_by_key(|tiling| tiling.cycles(plan, info.compute_units, plane)).expect("there are tiles")
    }

    /// The one for slices, if that should beat the fine estimate and they take at most two and a half times `room`.
    pub fn for_slices(gpu: &Gpu, plan: &MatrixPlan, room: usize) -> Option<Tiling> {
        let (info, plane) = (gpu.info(), plan.entries() * Precision::Fine.partial_bytes());
        let (sliced, fine) = (
            Tiling::quickest(gpu, plan, Precision::Sliced, 0),
            Tiling::quickest(gpu, plan, Precision::Fine, room),
        );
        let bytes = sliced.lines(plan).checked_mul(sliced.split_depth * SLICES_BYTES + LINE_BYTES)?;
        let [with_slices, without] =
            [sliced, fine].map(|tiling| tiling.cycles(plan, info.compute_units, plane));
        let is_quicker = with_slices + ((MERGE_CYCLES + bytes / PARTIAL_RATE) as u128) < without;
        let fits =
            sliced.splits == 1 && bytes / 5 <= room / 2 && bytes as u64 <= gpu.limits().buffer_bytes / 2;
        ((info.has_f64_tensor_cores || info.software) && is_quicker && fits).then_some(sliced)
    }

    /// The rows and columns of all the matrices, in whole tiles.
    pub fn lines(&self, plan: &MatrixPlan) -> usize {
        plan.matrices() * (self.row_tiles * self.tile.rows + self.column_tiles * self.tile.columns)
    }

    pub fn blocks(&self, plan: &MatrixPlan) -> usize {
        plan.matrices() * self.row_tiles * self.column_tiles * self.splits
    }

    fn cycles(&self, plan: &MatrixPlan, units: usize, plane: usize) -> u128 {
        let (tile, each) = (self.tile, self.blocks(plan).div_ceil(units) as u128);
        let rounds = each.div_ceil(tile.resident as u128);
        let stage = (each * tile.cycles as u128).max(rounds * LATENCY as u128);
        let ends = each * (tile.rows * tile.columns) as u128 + rounds * BLOCK_CYCLES as u128;
        let merge = if self.splits > 1 { MERGE_CYCLES + plane / PARTIAL_RATE * self.splits } else { 0 };
        (self.split_depth / tile.depth) as u128 * stage + ends + merge as u128
    }
}
