//! The stages on a GPU. Each has a kernel for CUDA and OpenCL, and a twin in WGSL with the same arguments.

mod pieces;

use pieces::{Params, Piece, TILE};
use truesum::driver::{Api, Arg, Buffer, File, Gpu, Source, kernel_file};
use truesum::{Array, DType, Result, View, refuse};

use crate::curve::Curve;
use crate::stages::{Stages, Target};
use crate::{Mode, Tally};

/// A percentile is found this many bits at a time.
const DIGIT_BITS: usize = 8;

#[derive(Clone, Copy)]
enum Stage {
    Magnitudes { input: DType, has_gains: bool },
    CountDigits,
    PickDigits,
    Levels { mode: Mode, output: DType },
}

impl Stage {
    fn source(self, api: Api, working: DType) -> Source {
        let either = |c: File, wgsl: File| if api == Api::WebGpu { wgsl } else { c };
        let percentile = either(kernel_file!("percentile.cl"), kernel_file!("percentile.wgsl"));
        let (entry, file, mut defines) = match self {
            Stage::Magnitudes { input, has_gains } => {
                let defines = [echo_defines(input), vec![("HAS_GAINS", has_gains.into())]].concat();
                (
                    "magnitudes",
                    either(kernel_file!("magnitudes.cl"), kernel_file!("magnitudes.wgsl")),
                    defines,
                )
            }
            Stage::CountDigits => ("count_digits", percentile, Vec::new()),
            Stage::PickDigits => ("pick_digits", percentile, Vec::new()),
            Stage::Levels { mode, output } => {
                let defines =
                    vec![("IS_LOG", (mode != Mode::Linear).into()), ("OUTPUT_SIZE", output.size() as i64)];
                ("levels", either(kernel_file!("levels.cl"), kernel_file!("levels.wgsl")), defines)
            }
        };
        defines.extend([
            ("REAL_SIZE", working.size() as i64),
            ("TILE", TILE as i64),
            ("PIECE_BYTES", size_of::<Params>() as i64),
        ]);
        let mut files = match api {
            Api::WebGpu => vec![truesum_math::WGSL_HEADER, kernel_file!("piece.wgsl")],
            _ => vec![truesum_math::C_HEADER, kernel_file!("real.h"), kernel_file!("piece.h")],
        };
        if api != Api::WebGpu && matches!(self, Stage::Magnitudes { .. }) {
            files.push(kernel_file!("echo.h"));
        }
        files.push(file);
        Source { entry, files, defines }
    }
}

/// What `kernels/echo.h` needs to know of a type.
pub fn echo_defines(input: DType) -> Vec<(&'static str, i64)> {
    let part = input.part();
    vec![
        ("PART_SIZE", part.size() as i64),
        ("IS_COMPLEX", input.is_complex().into()),
        ("IS_FLOAT", part.is_float().into()),
        ("IS_BFLOAT", (part == DType::BF16).into()),
        ("IS_SIGNED", part.is_signed_integer().into()),
    ]
}

/// Whether it is on a GPU, with each part where `kernels/echo.h` can load it.
pub fn is_aligned(echoes: &View<'_>) -> bool {
    echoes.as_buffer().is_some_and(|(buffer, offset)| {
        let start = [(buffer.misalignment() + offset) as isize];
        echoes.strides().iter().chain(&start).all(|bytes| bytes % echoes.dtype().part().size() as isize == 0)
    })
}

/// Variants that between them use every CUDA kernel, for checking that they compile.
pub fn sources() -> Vec<Source> {
    let stages = [
        (Stage::Magnitudes { input: DType::C64, has_gains: true }, DType::F32),
        (Stage::Magnitudes { input: DType::I16, has_gains: false }, DType::F64),
        (Stage::CountDigits, DType::F64),
        (Stage::Levels { mode: Mode::Log, output: DType::U8 }, DType::F32),
        (Stage::Levels { mode: Mode::Linear, output: DType::F64 }, DType::F64),
    ];
    stages.map(|(stage, working)| stage.source(Api::Cuda, working)).into()
}

/// WGSL has no f64.
pub fn wgsl_sources() -> Vec<Source> {
    let inputs = DType::ALL.iter().copied().filter(|input| input.part() != DType::F64);
    let magnitudes =
        inputs.flat_map(|input| [false, true].map(|has_gains| Stage::Magnitudes { input, has_gains }));
    let levels = [Mode::Log, Mode::Linear]
        .into_iter()
        .flat_map(|mode| [DType::U8, DType::F32].map(|output| Stage::Levels { mode, output }));
    let stages = magnitudes.chain(levels).chain([Stage::CountDigits, Stage::PickDigits]);
    stages.map(|stage| stage.source(Api::WebGpu, DType::F32)).collect()
}

pub struct Kernels<'a> {
    gpu: &'a Gpu,
    working: DType,
    curve: Curve,
}

fn shape_of(view: &View<'_>) -> [usize; 3] {
    std::array::from_fn(|axis| view.shape()[axis])
}

pub fn buffer_of(array: &Array) -> &Buffer {
    array.as_buffer().expect("the stages' arrays are on their device")
}

impl<'a> Kernels<'a> {
    pub fn new(gpu: &'a Gpu, working: DType, curve: Curve) -> Result<Kernels<'a>> {
        if gpu.info().api == Api::WebGpu && working == DType::F64 {
            refuse!(
                Unsupported,
                "B-mode in f64 needs f64 arithmetic, which {gpu} lacks; use cpu, cuda or opencl"
            );
        }
        Ok(Kernels { gpu, working, curve })
    }

    fn is_webgpu(&self) -> bool {
        self.gpu.info().api == Api::WebGpu
    }

    fn allocate(&self, shape: &[usize]) -> Result<Array> {
        Array::allocate(self.working, shape, &self.gpu.clone().into())
    }

    fn launch(&self, stage: Stage, blocks: usize, params: Params, buffers: &[Arg<'_>]) -> Result<()> {
        let kernel = self.gpu.kernel(&stage.source(self.gpu.info().api, self.working))?;
        // SAFETY: each caller gives its kernel's buffers in order, sized for the loop that the piece is cut
        // from.
        Ok(unsafe { kernel.launch(blocks, bytemuck::bytes_of(&params), buffers) }?)
    }

    /// The buffer of magnitudes that are read in place, and their offset in it.
    fn place<'v>(&self, magnitudes: &View<'v>) -> (&'v Buffer, u64) {
        let (buffer, offset) = magnitudes.as_buffer().expect("they are read in place");
        (buffer, offset as u64)
    }
}

impl Stages for Kernels<'_> {
    fn reads_in_place(&self, magnitudes: &View<'_>) -> bool {
        let is_on_a_boundary = |(buffer, offset): (&Buffer, usize)| {
            if self.is_webgpu() { offset == 0 } else { (buffer.misalignment() + offset).is_multiple_of(16) }
        };
        magnitudes.as_buffer().is_some_and(is_on_a_boundary)
    }

    fn magnitudes(&self, echoes: &View<'_>, gains: &[f64]) -> Result<(Array, Tally)> {
        let (input, shape) = (echoes.dtype(), shape_of(echoes));
        let is_readable = |&(_, offset): &(&Buffer, usize)| match self.is_webgpu() {
            true => offset == 0 && echoes.is_dense(),
            false => is_aligned(echoes),
        };
        let Some((buffer, offset)) = echoes.as_buffer().filter(is_readable) else {
            return self.magnitudes(&echoes.to_device(&echoes.device())?.view(), gains);
        };
        let narrow: Vec<f32> = gains.iter().map(|&gain| gain as f32).collect();
        let factors = self.gpu.upload(if self.working == DType::F64 {
            bytemuck::cast_slice(gains)
        } else {
            bytemuck::cast_slice(&narrow)
        })?;
        let (magnitudes, counts) = (self.allocate(&shape)?, self.gpu.upload(&[0; 24])?);
        let [frame, row, column] = std::array::from_fn(|axis| echoes.strides()[axis] as u64);
        for piece in pieces::cut(self.gpu, shape).flatten() {
            let echoes = piece.per_pixel(buffer, input.size(), false);
            let buffers = [
                echoes,
                Arg::Buffer(&factors),
                piece.per_pixel(buffer_of(&magnitudes), self.working.size(), true),
                Arg::Buffer(&counts),
            ];
            let stage = Stage::Magnitudes { input, has_gains: !gains.is_empty() };
            self.launch(
                stage,
                piece.blocks(),
                piece.params([offset as u64, frame, row, column, 0]),
                &buffers,
            )?;
        }
        let mut tally = [0u64; 3];
        counts.read(0, bytemuck::cast_slice_mut(&mut tally))?;
        let [nan, infinite, negative] = tally;
        Ok((magnitudes, Tally { nan, infinite, negative }))
    }

    fn percentiles(&self, magnitudes: &View<'_>, share: u32) -> Result<Array> {
        let (shape, (buffer, offset), size) =
            (shape_of(magnitudes), self.place(magnitudes), self.working.size());
        if self.is_webgpu() && shape[1] * shape[2] > u32::MAX as usize {
            refuse!(Unsupported, "{} takes percentiles of frames under 2^32 pixels; use cpu", self.gpu);
        }
        // For each frame of a launch: a count of each digit, and then the rank that is left.
        let (found, counts) = (
            self.allocate(&shape[..1])?,
            self.gpu.allocate(pieces::most_frames(self.gpu).min(shape[0]) * 8 * ((1 << DIGIT_BITS) + 1))?,
        );
        counts.zero()?;
        for together in pieces::cut(self.gpu, shape) {
            for shift in (0..8 * size).step_by(DIGIT_BITS).rev() {
                let launch = |stage, blocks, piece: &Piece| {
                    let buffers = [
                        piece.per_frame(buffer_of(&found), size, true),
                        Arg::Buffer(&counts),
                        piece.per_pixel(buffer, size, false),
                    ];
                    self.launch(
                        stage,
                        blocks,
                        piece.params([offset, shift as u64, share.into(), 0, 0]),
                        &buffers,
                    )
                };
                together.iter().try_for_each(|piece| launch(Stage::CountDigits, piece.blocks(), piece))?;
                launch(Stage::PickDigits, together[0].frames.len(), &together[0])?;
            }
        }
        Ok(found)
    }

    fn levels(&self, magnitudes: &View<'_>, references: &Array, target: &mut Target<'_>) -> Result<()> {
        let Target::Device(grey) = target else { unreachable!("a GPU writes to itself") };
        let ((buffer, offset), size, Curve { mode, output, .. }) =
            (self.place(magnitudes), self.working.size(), self.curve);
        let bits = |x: f64| if size == 8 { x.to_bits() } else { (x as f32).to_bits().into() };
        let is_per_frame = references.len() > 1;
        let extra = [
            offset,
            is_per_frame.into(),
            bits(self.curve.slope),
            bits(self.curve.offset),
            bits(self.curve.floor),
        ];
        pieces::cut(self.gpu, shape_of(magnitudes)).flatten().try_for_each(|piece| {
            let references = if is_per_frame {
                piece.per_frame(buffer_of(references), size, false)
            } else {
                Arg::Buffer(buffer_of(references))
            };
            let buffers = [
                piece.per_pixel(buffer, size, false),
                references,
                piece.per_pixel(buffer_of(grey), output.size(), true),
            ];
            self.launch(Stage::Levels { mode, output }, piece.blocks(), piece.params(extra), &buffers)
        })
    }
}
