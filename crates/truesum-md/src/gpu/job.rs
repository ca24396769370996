//! The host's side of `kernels/job.h`, and the kernels' sources.

use bytemuck::{Pod, Zeroable};
use truesum::driver::{Source, kernel_file};

use crate::Precision;
use crate::arithmetic::{Arithmetic, Double, Mixed, Pair};
use crate::model::{COARSE, Model, Motion};

/// Cells to the lists' reach, along each axis. A pencil is trimmed to a chord, so cells along x can be finer.
/// On an H200, 6 or 10 along x, or 2 across, were 2% to 7% slower.
const CELLS_IN_REACH: [f32; 3] = [3.0, 1.0, 1.0];
/// A sparse system has no more cells than this for each atom.
const MOST_CELLS: f64 = 4.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    motion: Motion,
    only_pair: Pair,
    edges: [f64; 3],
    lever: f64,
    total_limit: i64,
    coarse_edges: [i32; 3],
    pub cells: [u32; 3],
    cell_edges: [u32; 3],
    reach: f32,
    leash: f32,
    pair_limit: f32,
    pub atoms: u32,
    kinds: u32,
    has_bath: u32,
    pub room: u32,
    pub step: u64,
    pub phase: u32,
    pub kicks: u32,
    pub drifts: u32,
    unused: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Status {
    pub halted_in: u32,
    pub overlap: u32,
    pub crushed: u32,
    pub runaway: u32,
    pub wanted_room: u32,
}

impl Job {
    pub fn new(model: &Model, atoms: usize) -> Job {
        let coarse_edges = model.coarse_edges();
        let mut cells = [0, 1, 2]
            .map(|axis| ((coarse_edges[axis] as f32 / model.reach * CELLS_IN_REACH[axis]) as u32).max(1));
        while cells.map(f64::from).iter().product::<f64>() > MOST_CELLS * atoms as f64 {
            cells = cells.map(|cells| (cells * 4 / 5).max(1));
        }
        let reaches = model.edges.map(|edge| f64::from(model.reach) * COARSE / edge);
        let neighbours = atoms as f64 * 4.0 / 3.0 * std::f64::consts::PI * reaches.iter().product::<f64>();
        let (pair_limit, total_limit) = match model.precision {
            Precision::Double => (Double::PAIR_LIMIT, Double::TOTAL_LIMIT),
            Precision::Mixed => (Mixed::PAIR_LIMIT, Mixed::TOTAL_LIMIT),
        };
        Job {
            motion: model.motion,
            only_pair: model.pairs[0],
            edges: model.edges,
            lever: model.lever,
            total_limit,
            coarse_edges,
            cells,
            cell_edges: [0, 1, 2].map(|axis| coarse_edges[axis] as u32 / cells[axis] + 1),
            reach: model.reach,
            leash: model.leash,
            pair_limit,
            atoms: atoms as u32,
            kinds: model.kinds.len() as u32,
            has_bath: model.has_bath.into(),
            room: with_margin((neighbours / 4.0) as u32),
            ..Job::zeroed()
        }
    }

    pub fn pencils(&self) -> usize {
        self.cells[1] as usize * self.cells[2] as usize
    }
}

/// Room for so many fours of neighbours, and for the crowding that a fluid's motion brings.
pub fn with_margin(fours: u32) -> u32 {
    fours + fours / 5 + 2
}

pub fn source(entry: &'static str, precision: Precision, kinds: usize) -> Source {
    let (own, is_typed) = match entry {
        "advance" => (kernel_file!("advance.cl"), false),
        "find_forces" | "measure" | "find_motion" => (kernel_file!("forces.cl"), kinds > 1),
        _ => (kernel_file!("lists.cl"), false),
    };
    Source {
        entry,
        files: vec![truesum_math::C_HEADER, truesum_math::random::C_HEADER, kernel_file!("job.h"), own],
        defines: vec![("IS_MIXED", (precision == Precision::Mixed).into()), ("IS_TYPED", is_typed.into())],
    }
}

/// Variants that between them use every kernel, for checking that they compile.
pub fn kernel_sources() -> Vec<Source> {
    let variants = [(Precision::Double, 2), (Precision::Mixed, 1)];
    let entries = ["advance", "find_forces", "list_neighbours"];
    variants
        .iter()
        .flat_map(|&(precision, kinds)| entries.map(|entry| source(entry, precision, kinds)))
        .collect()
}
