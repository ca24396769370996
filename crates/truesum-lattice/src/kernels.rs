//! Launches the kernels that work on boards of f32. A block takes one tile of one board.

use bytemuck::{Pod, Zeroable};
use truesum::Result;
use truesum::driver::{Api, Arg, BLOCK_SIZE, Buffer, File, Gpu, Kernel, Source, kernel_file};

use crate::sums::{SUM_WORDS, SUMS};
use crate::{Mirror, Model};

/// The cells of a tile. A block's sums have room for no more.
const TILE: usize = 16 * BLOCK_SIZE;
/// A board's sums, which are more than any other buffer but those of cells holds for it.
pub const BYTES_PER_BOARD: usize = 8 * SUMS * SUM_WORDS;

/// If boards this small are many, each is relaxed by a warp, whose threads then spend longer on cells than on
/// the sum.
pub const WARP_CELLS: usize = 640;

pub fn tiles(model: &Model) -> usize {
    model.cells().div_ceil(TILE)
}

#[derive(Clone, Copy)]
pub enum Stage {
    Energy,
    Gradient,
    Relax { is_adam: bool, is_noisy: bool, tile_threads: usize },
}

/// What every step needs. The kernels have it in `Job`, which explains it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Stepping {
    pub seed: u64,
    pub target_units: i64,
    pub steps: [u32; 2],
    pub first_board: u32,
    pub slot: u32,
    pub size: f32,
    pub noise: f32,
    pub pull: f32,
    pub free: f32,
    pub epsilon: f32,
    pub weights: [f32; 2],
    pub boards: u32,
}

/// The host's side of `Job` in `kernels/board.h` and `board.wgsl`, which explain it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    count: [f64; 2],
    sizes: [u32; 8],
    weights: [f32; 8],
    stepping: Stepping,
}

const ALL_TERMS: u32 = 2047;

/// The terms that are on, as the bits that the kernels name.
fn terms_of(model: &Model) -> u32 {
    let mirrors = Mirror::ALL.map(|mirror| model.mirrors().contains(&mirror));
    let others = [
        model.mirrors().contains(&Mirror::QuarterTurn),
        model.terms.coupling != 0.0,
        !model.field.is_empty(),
        !model.pins.is_empty(),
        model.wraps(model.rows),
        model.wraps(model.columns),
    ];
    mirrors.into_iter().chain(others).enumerate().map(|(bit, is_on)| u32::from(is_on) << bit).sum()
}

impl Stage {
    /// The threads that take a tile.
    fn tile_threads(self) -> usize {
        if let Stage::Relax { tile_threads, .. } = self { tile_threads } else { BLOCK_SIZE }
    }

    /// Only the loop that runs many times is worth a compile for each set of terms.
    fn source(self, api: Api, terms: u32) -> Source {
        let either = |c: File, wgsl: File| if api == Api::WebGpu { wgsl } else { c };
        let mut files = if api == Api::WebGpu {
            vec![truesum_math::WGSL_HEADER, kernel_file!("board.wgsl")]
        } else {
            vec![truesum_math::C_HEADER, truesum_math::random::C_HEADER, kernel_file!("board.h")]
        };
        let mut defines = vec![
            ("TILE", TILE as i64),
            ("TILE_THREADS", self.tile_threads() as i64),
            ("JOB_BYTES", size_of::<Job>() as i64),
        ];
        let (entry, known_terms) = match self {
            Stage::Energy => {
                files.extend([
                    either(kernel_file!("block_sums.h"), kernel_file!("block_sums.wgsl")),
                    either(kernel_file!("energy.cl"), kernel_file!("energy.wgsl")),
                ]);
                defines.push(("SUMS", SUMS as i64));
                ("energy", -1)
            }
            Stage::Gradient => {
                files.push(either(kernel_file!("gradient.cl"), kernel_file!("gradient.wgsl")));
                ("gradient", -1)
            }
            Stage::Relax { is_adam, is_noisy, .. } => {
                files.push(either(kernel_file!("relax.cl"), kernel_file!("relax.wgsl")));
                defines.extend([
                    ("IS_ADAM", is_adam.into()),
                    ("IS_NOISY", is_noisy.into()),
                    ("WARP_CELLS", WARP_CELLS as i64),
                ]);
                ("relax", terms.into())
            }
        };
        defines.push(("KNOWN_TERMS", known_terms));
        Source { entry, files, defines }
    }
}

pub fn sources() -> [Source; 3] {
    let stages =
        [Stage::Energy, Stage::Gradient, Stage::Relax { is_adam: true, is_noisy: true, tile_threads: 32 }];
    stages.map(|stage| stage.source(Api::Cuda, ALL_TERMS))
}

/// With no term, with each alone, and with all.
pub fn wgsl_sources() -> Vec<Source> {
    let mut sources =
        Vec::from([Stage::Energy, Stage::Gradient].map(|stage| stage.source(Api::WebGpu, ALL_TERMS)));
    for terms in (0..ALL_TERMS.count_ones()).map(|bit| 1 << bit).chain([0, ALL_TERMS]) {
        for (is_adam, is_noisy) in [(false, false), (false, true), (true, false), (true, true)] {
            sources.push(
                Stage::Relax { is_adam, is_noisy, tile_threads: BLOCK_SIZE }.source(Api::WebGpu, terms),
            );
        }
    }
    sources
}

pub struct Compiled {
    kernel: Kernel,
    tile_threads: usize,
}

pub struct Kernels<'a> {
    model: &'a Model,
    gpu: &'a Gpu,
    boards: usize,
    field: Buffer,
    pins: Buffer,
}

impl<'a> Kernels<'a> {
    pub fn new(model: &'a Model, gpu: &'a Gpu, boards: usize) -> Result<Kernels<'a>> {
        let upload = |cells: &[f32]| gpu.upload(bytemuck::cast_slice(cells));
        Ok(Kernels { model, gpu, boards, field: upload(&model.field)?, pins: upload(&model.pins)? })
    }

    pub fn compile(&self, stage: Stage) -> Result<Compiled> {
        Ok(Compiled {
            kernel: self.gpu.kernel(&stage.source(self.gpu.info().api, terms_of(self.model)))?,
            tile_threads: stage.tile_threads(),
        })
    }

    pub fn launch(
        &self,
        Compiled { kernel, tile_threads }: &Compiled,
        stepping: Stepping,
        buffers: &[Arg<'_>],
    ) -> Result<()> {
        let (model, terms) = (self.model, &self.model.terms);
        let (columns, target) = (model.columns, terms.count_target);
        let job = Job {
            count: [terms.count_weight, target],
            sizes: [
                model.rows,
                columns,
                model.cells(),
                tiles(model),
                model.center(),
                tile_threads / columns,
                tile_threads % columns,
                terms_of(model) as usize,
            ]
            .map(|size| size as u32),
            weights: [
                terms.symmetry_weight,
                terms.binarize_weight,
                terms.coupling,
                terms.center_weight,
                terms.center_target,
                terms.count_weight,
                target,
                target - f64::from(target as f32),
            ]
            .map(|x| x as f32),
            stepping,
        };
        let blocks = (self.boards * tiles(model)).div_ceil(BLOCK_SIZE / tile_threads);
        let buffers = [&[Arg::Buffer(&self.field), Arg::Buffer(&self.pins)], buffers].concat();
        // SAFETY: each caller gives its kernel's own buffers in order, sized for these boards. An absent
        // field or pins are never read.
        Ok(unsafe { kernel.launch(blocks, bytemuck::bytes_of(&job), &buffers) }?)
    }
}
