//! How threads are laid over a plan. The figures beside the constants are GB/s on an H100, unless they name
//! another card, for sums of the shapes in `benchmarks/gpu.py`.

use bytemuck::{Pod, Zeroable};
use truesum_device::{BLOCK_SIZE, Gpu};

use super::source::PARTIAL_BYTES;
use crate::feed::is_aligned;
use truesum_exact::Rule;
use truesum_plan::{Dim, Layout, Plan, SECOND, VALUES};

/// Blocks that fill one multiprocessor. More only add partials. Flat: 2,960 with 4; 2,890 with 12.
const BLOCKS_PER_UNIT: usize = 4;

/// Bytes that a thread has in flight along a row. Rows of 64: 2,620 with 64; 1,930 with 32.
const ROW_TILE_BYTES: usize = 64;

/// Joining lanes costs about a tile for each doubling, so each lane takes this many if there are enough.
const TILES_PER_LANE: usize = 8;

/// Fewer lanes than this would not read whole cache lines. Rows of 64: 2,620 with 4 or more; 2,300 with 1.
const FEWEST_ROW_LANES: usize = 8;

/// Sets of lanes side by side across tall columns. Square: 2,670 with 32; 2,170 with 64.
const COLUMN_ITEMS: usize = 32;

/// Narrow columns have a block to themselves if each lane then has this many tiles. Stacks of 70 by 3: 1,940 together; 130 apart.
const NARROW_TILES: usize = 4;

/// Elements that a thread takes when it has whole outputs. Rows of 4: 2,340 with 16; 2,180 with 32.
const SHORT_ELEMENTS: usize = 16;

/// Rows of narrow columns that are taken as one, so that any width fills whole loads.
pub const FOLD: usize = 4;

/// One block merges an output's partials, and more than this would take it over ten microseconds.
const MOST_SPLITS: usize = 8192;

/// Device memory for the partials of split reductions.
const PARTIALS_BYTES: usize = 24 << 20;

/// The constants that shape `estimate.cl` and `load.h`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mapping {
    /// Outputs for each thread, and elements of each that it takes at a time.
    pub outs: usize,
    pub tile: usize,
    /// Adjacent elements of one output in each load.
    pub run_width: usize,
    /// Each load has one element of each of the thread's outputs.
    pub across: bool,
    /// The bytes between a thread's loads of values, or zero if the kernel must work that out.
    pub load_stride: isize,
    /// Adjacent threads share an output.
    pub rows: bool,
    /// There is one kept axis and one reduced.
    pub flat: bool,
    /// The plan takes [`FOLD`] rows of narrow columns as one.
    pub folded: bool,
    pub one_lane: bool,
    pub one_tile: bool,
    /// Some tiles at the ends of a run are not full.
    pub ragged: bool,
    /// Runs start anywhere between the loads' boundaries.
    pub skewed: bool,
    /// Blocks leave partials, not results.
    pub split: bool,
    /// The outputs are too few for a block, so it takes them for several splits.
    pub repeated: bool,
}

/// How the work is shared among threads and blocks. It is a part of `Job` in `kernels/job.h`, which explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shares {
    pub lanes: u32,
    pub items: u32,
    pub item_blocks: usize,
    pub repeats: usize,
    pub chunks_per_run: usize,
    pub chunks_per_split: usize,
    pub chunks: usize,
    pub full_chunks: usize,
}

/// A mapping, and the numbers that are passed to it at launch.
pub struct Geometry {
    pub mapping: Mapping,
    pub shares: Shares,
    pub splits: usize,
    /// Whether the blocks may start while the kernel before is ending.
    pub overlaps: bool,
}

/// What the data allows.
pub struct Loads<'a> {
    pub rule: &'a Rule,
    pub plan: &'a Plan,
}

impl Loads<'_> {
    /// The slot and element size of each array that is read in tiles.
    fn arrays(&self) -> impl Iterator<Item = (usize, usize)> {
        let types = [(VALUES, Some(self.rule.input)), (SECOND, self.rule.second_of_each_element())];
        types.into_iter().filter_map(|(slot, dtype)| Some((slot, dtype?.size())))
    }

    fn widest(&self) -> usize {
        self.arrays().fold(1, |widest, (_, size)| widest.max(size))
    }

    /// Whether this many elements can be loaded at once along the innermost of the plan's kept or reduced axes.
    fn allow(&self, width: usize, axes: &[Dim]) -> bool {
        let axis = &axes[axes.len() - 1];
        self.arrays().all(|(slot, size)| {
            width * size >= 4
                && axis.step[slot] == size as isize
                && is_aligned(self.plan, slot, width * size, axis)
        })
    }

    fn allow_along(&self, width: usize) -> bool {
        self.allow(width, &self.plan.reduced)
    }

    /// Whether whole loads can be made along rows that start anywhere. A second array must lie just as the first does.
    fn allow_skewed(&self) -> bool {
        let (plan, size) = (self.plan, self.rule.input.size());
        let is_alike = |(slot, own): (usize, usize)| {
            own == size
                && (plan.start[slot] - plan.start[VALUES]) % 16 == 0
                && plan
                    .kept
                    .iter()
                    .chain(&plan.reduced)
                    .all(|dim| dim.step[slot] == dim.step[VALUES] && dim.step[slot] >= 0)
        };
        plan.inner_reduced().step[VALUES] == size as isize && self.arrays().all(is_alike)
    }

    fn allow_across(&self, width: usize) -> bool {
        self.plan.inner_kept().len.is_multiple_of(width) && self.allow(width, &self.plan.kept)
    }
}

impl Mapping {
    /// A set of threads runs along each output.
    fn rows(size: usize, vector: bool) -> Mapping {
        let (run_width, longest) = if vector { (16 / size, 32) } else { (1, 16) };
        let tile = (ROW_TILE_BYTES / size).min(longest);
        Mapping { outs: 1, tile, run_width, rows: true, ragged: true, ..Mapping::default() }
    }

    /// Adjacent threads take adjacent outputs. Square bf16: 2,550 with tiles of 16; 2,250 with 8.
    fn columns(size: usize, vector: bool) -> Mapping {
        let (outs, tile) = match vector {
            true => ((16 / size).min(4), if size <= 2 { 16 } else { 8 }),
            false => (1, (ROW_TILE_BYTES / size).min(16)),
        };
        Mapping { outs, tile, run_width: 1, across: vector, ragged: true, ..Mapping::default() }
    }

    /// Each thread takes whole outputs of at most `tile` elements.
    fn short(tile: usize, run_width: usize) -> Mapping {
        let outs = SHORT_ELEMENTS / tile;
        Mapping { outs, tile, run_width, one_lane: true, one_tile: true, ragged: true, ..Mapping::default() }
    }

    /// Several totals to a thread leave registers for half as many blocks, and a second wave of them has a
    /// start and an end of its own. Image channels in bf16: 2,170 in one wave; 2,070 in two.
    fn resident(&self, wanted_blocks: usize) -> usize {
        if self.across { wanted_blocks / 2 } else { wanted_blocks }
    }

    /// The most positions that are walked for a run of `len`.
    fn walked(&self, len: usize) -> usize {
        if self.skewed { len + self.run_width - 1 } else { len }
    }

    pub fn examples(size: usize) -> [Mapping; 6] {
        [
            Mapping { flat: true, load_stride: 512, ..Mapping::rows(size, true) },
            Mapping { split: true, repeated: true, ..Mapping::rows(size, false) },
            Mapping { folded: true, split: true, ..Mapping::columns(size, true) },
            Mapping::columns(size, false),
            Mapping::short(4, 1),
            Mapping { skewed: true, ..Mapping::rows(size, true) },
        ]
    }
}

/// A mapping, the threads that share each output, and how many such sets a block has.
fn lay_out(loads: &Loads<'_>, wanted_blocks: usize) -> (Mapping, usize, usize) {
    let plan = loads.plan;
    let (outputs, run, size) = (plan.outputs(), plan.inner_reduced().len, loads.widest());
    let (is_columns, many_outputs) = (plan.layout() == Layout::Columns, outputs >= BLOCK_SIZE);
    if many_outputs && plan.reduced.len() == 1 && run <= SHORT_ELEMENTS {
        let tile = run.next_power_of_two().max(4);
        let width = tile.min(16 / size);
        let run_width = if run == tile && loads.allow_along(width) { width } else { 1 };
        return (Mapping::short(tile, run_width), 1, BLOCK_SIZE);
    }
    if is_columns || (many_outputs && run < 8) {
        let mapping = Mapping::columns(size, loads.allow_across(Mapping::columns(size, true).outs));
        let abreast = if is_columns { plan.inner_kept().len / mapping.outs } else { outputs };
        // Blocks grow wider until they are all resident at once.
        let resident = mapping.resident(wanted_blocks);
        let one_wave = (outputs / mapping.outs).div_ceil(resident).next_power_of_two();
        let one_wave = if one_wave > BLOCK_SIZE { BLOCK_SIZE / 2 } else { one_wave };
        let widest =
            (BLOCK_SIZE / run.div_ceil(4 * mapping.tile).next_power_of_two()).max(one_wave).max(COLUMN_ITEMS);
        let fills_a_block = abreast * run >= BLOCK_SIZE * NARROW_TILES * mapping.tile;
        let items = if abreast < widest && fills_a_block { abreast } else { widest };
        return (mapping, BLOCK_SIZE / items, items);
    }
    let is_aligned = loads.allow_along(16 / size);
    let skewed = !is_aligned && loads.allow_skewed();
    let mapping = Mapping { skewed, ..Mapping::rows(size, is_aligned || skewed) };
    let repaid = plan.positions() / (mapping.tile * TILES_PER_LANE);
    let filling = wanted_blocks * BLOCK_SIZE / outputs;
    let lanes = repaid.max(filling).max(FEWEST_ROW_LANES).min(mapping.walked(run).div_ceil(mapping.tile));
    let lanes = lanes.next_power_of_two().min(BLOCK_SIZE);
    (mapping, lanes, BLOCK_SIZE / lanes)
}

impl Geometry {
    /// If `carried`, the plan is not the whole of its outputs, and must leave partials.
    pub fn new(gpu: &Gpu, loads: &Loads<'_>, carried: bool) -> Geometry {
        let plan = loads.plan;
        let (outputs, run) = (plan.outputs(), plan.inner_reduced());
        let wanted_blocks = gpu.info().compute_units * BLOCKS_PER_UNIT;
        let (mut mapping, lanes, items) = lay_out(loads, wanted_blocks);

        let item_blocks = outputs.div_ceil(items * mapping.outs);
        let (chunks_per_run, full_chunks) =
            (mapping.walked(run.len).div_ceil(lanes * mapping.tile), run.len / (lanes * mapping.tile));
        let chunks = plan.positions() / run.len * chunks_per_run;
        let room = PARTIALS_BYTES.min(gpu.limits().binding_bytes as usize) / PARTIAL_BYTES / outputs;
        let resident = mapping.resident(wanted_blocks);
        let most_repeats = if mapping.one_lane { 1 } else { (items * mapping.outs / outputs).max(1) };
        let splits = (resident * most_repeats / item_blocks)
            .min(MOST_SPLITS)
            .min(chunks / 4)
            .min(room.saturating_sub(1))
            .max(1);
        let chunks_per_split = chunks.div_ceil(splits);
        let splits = chunks.div_ceil(chunks_per_split);
        let repeats = splits.div_ceil(resident);
        mapping.repeated = repeats > 1;

        // Only a block that reads one stretch of memory gets its stride as a constant: there are few of
        // those.
        let step = run.step[VALUES];
        let abreast = if mapping.rows || mapping.one_lane { 1 } else { items };
        let is_one_stretch = !mapping.across && step == (loads.widest() * abreast) as isize;
        mapping.load_stride = if is_one_stretch { step * (lanes * mapping.run_width) as isize } else { 0 };
        mapping.flat = plan.kept.len() == 1 && plan.reduced.len() == 1;
        mapping.ragged = chunks_per_run > full_chunks;
        mapping.split = carried || splits > 1;
        // Blocks that start early take the first free places, so a wave with room to spare would leave multiprocessors idle.
        // Batch norm on an H200: 1,840 in its turn; 1,490 early.
        let overlaps =
            !(gpu.info().compute_units..resident * 7 / 8).contains(&(item_blocks * splits.div_ceil(repeats)));
        let (lanes, items) = (lanes as u32, items as u32);
        let shares = Shares {
            lanes,
            items,
            item_blocks,
            repeats,
            chunks_per_run,
            chunks_per_split,
            chunks,
            full_chunks,
        };
        Geometry { mapping, shares, splits, overlaps }
    }

    pub fn blocks(&self) -> usize {
        self.shares.item_blocks * self.splits.div_ceil(self.shares.repeats)
    }
}

/// Threads that join the partials of one output.
pub fn merge_lanes(slots: usize, outputs: usize) -> usize {
    slots.div_ceil(4).min((1 << 16) / outputs).next_power_of_two().min(BLOCK_SIZE)
}
