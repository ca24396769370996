//! The host's side of `kernels/job.h`, and the kernels' sources.

use bytemuck::{Pod, Zeroable};
use truesum::driver::{Source, kernel_file};

use crate::Precision;
use crate::arithmetic::Pair;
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
    embedded: Pair,
    per_energy: f64,
    per_quantum: f64,
    most_density: i64,
    coarse_edges: [i32; 3],
    pub cells: [u32; 3],
    cell_edges: [u32; 3],
    reach: f32,
    pub squared_leash: f32,
    pair_limit: f32,
    pub atoms: u32,
    kinds: u32,
    has_bath: u32,
    pub room: u32,
    pub step: u64,
    pub phase: u32,
    pub kicks: u32,
    pub drifts: u32,
    density_knots: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Status {
    pub halted_in: u32,
    pub overlap: u32,
    pub crushed: u32,
    pub runaway: u32,
    pub dense: u32,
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
        let base = model.embedded.as_ref().map_or(Job::zeroed(), |embedded| Job {
            embedded: embedded.scales,
            per_energy: embedded.per_energy,
            per_quantum: embedded.splines.per_quantum,
            most_density: embedded.splines.most,
            density_knots: embedded.splines.density_knots as u32,
            ..Job::zeroed()
        });
        Job {
            motion: model.motion,
            only_pair: model.pairs[0],
            edges: model.edges,
            lever: model.lever,
            total_limit: model.precision.total_limit(),
            coarse_edges,
            cells,
            cell_edges: [0, 1, 2].map(|axis| coarse_edges[axis] as u32 / cells[axis] + 1),
            reach: model.reach,
            pair_limit: model.precision.pair_limit(),
            atoms: atoms as u32,
            kinds: model.kinds.len() as u32,
            has_bath: model.has_bath.into(),
            room: with_margin((neighbours / 4.0) as u32),
            ..base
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

/// What a kernel is compiled for.
#[derive(Clone, Copy)]
pub struct Variant {
    pub precision: Precision,
    pub is_eam: bool,
    pub is_typed: bool,
    pub has_crossings: bool,
}

impl Variant {
    pub fn of(model: &Model) -> Variant {
        let (is_eam, is_typed) = (model.embedded.is_some(), model.kinds.len() > 1);
        Variant { precision: model.precision, is_eam, is_typed, has_crossings: false }
    }

    pub fn source(self, entry: &'static str) -> Source {
        let mut files = vec![truesum_math::C_HEADER, truesum_math::random::C_HEADER, kernel_file!("job.h")];
        let mut defines = vec![("IS_MIXED", (self.precision == Precision::Mixed).into())];
        if matches!(entry, "find_densities" | "find_forces" | "measure") {
            files.extend([
                kernel_file!("pairs.h"),
                if self.is_eam { kernel_file!("eam.h") } else { kernel_file!("lennard_jones.h") },
            ]);
            let choices =
                [("IS_EAM", self.is_eam), ("IS_TYPED", self.is_typed), ("HAS_CROSSINGS", self.has_crossings)];
            defines.extend(choices.map(|(name, is_set)| (name, i64::from(is_set))));
        }
        files.push(match entry {
            "advance" => kernel_file!("advance.cl"),
            "find_densities" => kernel_file!("densities.cl"),
            "find_forces" | "measure" => kernel_file!("forces.cl"),
            "find_motion" | "find_levers" | "steer" | "stretch_box" => kernel_file!("adjust.cl"),
            _ => kernel_file!("lists.cl"),
        });
        Source { entry, files, defines }
    }
}

/// Variants that between them use every kernel, for checking that they compile.
pub fn kernel_sources() -> Vec<Source> {
    let mut sources = Vec::new();
    for (precision, is_typed) in [(Precision::Double, true), (Precision::Mixed, false)] {
        let plain = Variant { precision, is_eam: false, is_typed, has_crossings: false };
        sources
            .extend(["advance", "find_forces", "list_neighbours", "steer"].map(|entry| plain.source(entry)));
        let metal = Variant { is_eam: true, has_crossings: true, ..plain };
        sources.extend(["find_densities", "find_forces"].map(|entry| metal.source(entry)));
    }
    sources
}
