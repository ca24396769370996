//! How threads are laid over a plan. The numbers were chosen with `benchmarks/gpu.py` on an H100.

use truesum_device::{GROUP_SIZE, Gpu};

use super::variant::PARTIAL_BYTES;
use crate::plan::{Layout, Plan, VALUES};

fn knob(name: &str, default: usize) -> usize {
    static ON: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    if !*ON.get_or_init(|| std::env::var("K_ON").is_ok()) { return default; }
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// Device memory for the partials of split reductions.
const PARTIALS_BYTES: usize = 24 << 20;

/// The constants that shape `estimate.cl`, where they are explained.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Mapping {
    pub outs: usize,
    pub tile: usize,
    pub run_width: usize,
    /// The bytes between a thread's loads of values, or zero if the kernel must work that out.
    pub load_stride: isize,
    pub across: bool,
    pub rows: bool,
    pub one_lane: bool,
    pub one_tile: bool,
    pub ragged: bool,
    pub split: bool,
}

/// A mapping, and the numbers that are passed to it at launch.
#[derive(Debug)]
pub(super) struct Geometry {
    pub mapping: Mapping,
    pub lanes: usize,
    pub items: usize,
    pub item_groups: usize,
    pub chunks_per_run: usize,
    pub chunks_per_split: usize,
    pub chunks: usize,
    pub splits: usize,
}

/// What the data allows.
pub(super) struct Loads<'a> {
    /// The bytes of the widest element that is read.
    pub size: usize,
    /// Whether this many adjacent elements can be loaded at once: along the kept axis, or the reduced one.
    pub allows: &'a dyn Fn(usize, bool) -> bool,
}

impl Mapping {
    /// A set of threads runs along each output.
    fn rows(size: usize, vector: bool) -> Mapping {
        let (run_width, tile) =
            if vector { (16 / size, (knob("K_RT", 64) / size).min(32)) } else { (1, (64 / size).min(16)) };
        Mapping { outs: 1, tile, run_width, rows: true, ragged: true, ..Mapping::default() }
    }

    /// Adjacent threads take adjacent outputs.
    fn columns(size: usize, vector: bool) -> Mapping {
        let (outs, tile) = if vector {
            ((knob("K_CO", 16) / size).clamp(2, 4), knob("K_CT", 8))
        } else {
            (1, (knob("K_ST", 64) / size).min(32))
        };
        Mapping { outs, tile, run_width: 1, across: vector, ragged: true, ..Mapping::default() }
    }

    /// Each thread takes whole outputs of at most `tile` elements.
    fn short(tile: usize, run_width: usize) -> Mapping {
        let outs = (knob("K_SO", 16) / tile).clamp(1, 8);
        Mapping { outs, tile, run_width, one_lane: true, one_tile: true, ragged: true, ..Mapping::default() }
    }

    pub fn examples(size: usize) -> [Mapping; 5] {
        let split = Mapping { split: true, ..Mapping::rows(size, false) };
        [
            Mapping::rows(size, true),
            split,
            Mapping::columns(size, true),
            Mapping::columns(size, false),
            Mapping::short(4, 1),
        ]
    }
}

impl Geometry {
    /// If `carried`, the plan is one piece of several, and must leave partials.
    pub fn new(gpu: &Gpu, plan: &Plan, loads: &Loads<'_>, carried: bool) -> Geometry {
        let (outputs, kept, run, size) =
            (plan.outputs(), plan.inner_kept().len, plan.inner_reduced().len, loads.size);
        let wanted_groups = gpu.info().compute_units * knob("K_G", 4);
        let (mut mapping, lanes, items) = if plan.reduced.len() == 1 && run <= 16 && outputs >= GROUP_SIZE {
            let tile = run.next_power_of_two().max(4);
            let width = tile.min(16 / size);
            let short = Mapping::short(tile, if run == tile && (loads.allows)(width, false) { width } else { 1 });
            let across = size <= knob("K_SA", 2) && short.outs > 1 && (loads.allows)(short.outs, true);
            (Mapping { across, ..short }, 1, GROUP_SIZE)
        } else if plan.layout() == Layout::Columns || (run < 8 && outputs >= GROUP_SIZE) {
            let vector = Mapping::columns(size, true);
            let mapping =
                if (loads.allows)(vector.outs, true) { vector } else { Mapping::columns(size, false) };
            let across = if plan.layout() == Layout::Columns { kept / mapping.outs } else { outputs };
            let widest =
                (GROUP_SIZE / run.div_ceil(mapping.tile * 4).next_power_of_two()).max(knob("K_CW", 32));
            let items = if across < widest && run >= mapping.tile * 4 { across } else { widest };
            (mapping, GROUP_SIZE / items, items)
        } else {
            let mapping = Mapping::rows(size, (loads.allows)(16 / size, false));
            // Joining lanes costs about a tile for each doubling, so each lane should take several tiles,
            // as long as a warp still reads whole cache lines and there are enough threads.
            let tiles = run.div_ceil(mapping.tile).next_power_of_two();
            let amortized = (plan.positions() / (mapping.tile * knob("K_RL", 8))).next_power_of_two();
            let filling = (wanted_groups * GROUP_SIZE / outputs).next_power_of_two();
            let lanes = amortized.max(filling).max(knob("K_RM", 8)).min(tiles).min(GROUP_SIZE);
            (mapping, lanes, GROUP_SIZE / lanes)
        };

        let item_groups = outputs.div_ceil(items * mapping.outs);
        let chunks_per_run = run.div_ceil(lanes * mapping.tile);
        let chunks = plan.positions() / run * chunks_per_run;
        let room = PARTIALS_BYTES.min(gpu.limits().binding_bytes as usize) / PARTIAL_BYTES / outputs;
        let splits = (wanted_groups / item_groups).min(chunks / 4).min(room.saturating_sub(1)).max(1);
        let chunks_per_split = chunks.div_ceil(splits);
        let splits = chunks.div_ceil(chunks_per_split);
        let load_stride = plan.inner_reduced().step[VALUES] * (lanes * mapping.run_width) as isize;
        mapping.load_stride = if (1..=16 * GROUP_SIZE as isize).contains(&load_stride) && !mapping.across { load_stride } else { 0 };
        mapping.split = carried || splits > 1;
        mapping.ragged = !run.is_multiple_of(lanes * mapping.tile);
        Geometry { mapping, lanes, items, item_groups, chunks_per_run, chunks_per_split, chunks, splits }
    }
}

/// Threads that join the partials of one output.
pub(super) fn merge_lanes(slots: usize, outputs: usize) -> usize {
    slots.div_ceil(knob("K_ML", 4)).min((1 << 16) / outputs).next_power_of_two().min(GROUP_SIZE)
}
