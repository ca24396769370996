//! The host's side of `kernels/exact/job.h`, and the launches that take it.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use truesum_device::{Arg, BLOCK_SIZE, Buffer, Gpu, Source, kernel_file};
use truesum_exact::superaccumulator::{COUNT, DIGIT, GREATEST_KEY, LINEAR, MOST_ADDS, QUADRATIC, SLOTS};
use truesum_exact::{DType, Op, Result, Rule};
use truesum_plan::{Dim, Grid, Offsets};
use truesum_simd::check_interrupt;

use crate::variant::{OPERATION_CONSTANTS, kind_of, operation_constants};

/// The words that a block keeps in local memory.
pub const CACHE: usize = 2560;
/// The finisher is compiled for numbers of ordinary length, and for the longest there are.
const LIMBS: [u32; 2] = [16, 144];

/// How an element's output is found, besides from its offsets.
pub const BY_KEYS: u32 = 1;
pub const BY_SEGMENTS: u32 = 2;
pub const BY_LIST: u32 = 3;

/// The words of a status, each the complement of the first that was met; and the kinds of fault.
pub const BAD_KEY: usize = 0;
pub const FIRST_FAULT: usize = 1;
pub const FAULT_EMPTY: u64 = 1;
pub const FAULT_OVERFLOW: u64 = 2;
pub const FAULT_ZERO_WEIGHTS: u64 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    start: Offsets,
    elements: usize,
    chunk: usize,
    pub outputs: usize,
    pub width: usize,
    pub first_group: usize,
    pub groups: usize,
    pub size: usize,
    pub first_key: isize,
    pub key_stride: isize,
    flip: u64,
    initial: u64,
    ddof: u64,
    /// The kind and size of the input, the second array, the mask or the keys, and the output.
    types: [[u32; 2]; 4],
    rank: u32,
    pub index: u32,
    pub planes: u32,
    pub copies: u32,
    pub limbs: u32,
    pub least: [i32; 2],
    flags: [u32; 5],
    operation: [u32; OPERATION_CONSTANTS],
}

/// Some elements on a device.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    /// The values, the second array, and the mask or the keys.
    pub inputs: [Option<&'a Buffer>; 3],
    /// The offsets of segments, or of listed outputs.
    pub index: Option<&'a Buffer>,
    pub start: Offsets,
    pub dims: &'a [Dim],
}

impl Job {
    /// `third` is the type of the mask or of the keys.
    pub fn new(rule: &Rule, third: Option<DType>) -> Job {
        let types = [Some(rule.input), rule.second, third, Some(rule.output)];
        Job {
            flip: rule.stored_flip(),
            initial: rule.stored_initial_key().unwrap_or(0),
            ddof: rule.ddof,
            types: types
                .map(|dtype| dtype.map_or([0; 2], |dtype| [kind_of(dtype) as u32, dtype.size() as u32])),
            flags: [rule.skip_nan, rule.has_count(), rule.initial.is_some(), rule.is_grouped, false]
                .map(u32::from),
            operation: operation_constants(rule.definition).map(|(_, value)| value as u32),
            ..Job::zeroed()
        }
    }

    /// Each block takes a chunk of `len` things, and at least `least`.
    fn launch(
        mut self,
        gpu: &Gpu,
        entry: &'static str,
        [len, least]: [usize; 2],
        buffers: &[&Buffer],
    ) -> Result<()> {
        let blocks = (16 * gpu.info().compute_units).min(gpu.limits().groups);
        self.chunk = len.div_ceil(blocks).next_multiple_of(4 * BLOCK_SIZE).max(least);
        let args: Vec<_> = [Arg::Value(bytes_of(&self))]
            .into_iter()
            .chain(buffers.iter().copied().map(Arg::Buffer))
            .collect();
        let source = source(entry, self.types[1] == [0; 2] && self.index != BY_LIST, self.limbs);
        // SAFETY: each caller lists its kernel's parameters. Offsets are those of checked views; the kernels drop keys
        // that are out of range, and digits for which the survey made no plane.
        Ok(unsafe { gpu.kernel(&source)?.launch(len.div_ceil(self.chunk), &args) }?)
    }

    /// Launches a kernel that takes a job and then `buffers`.
    pub fn over_outputs(self, entry: &'static str, buffers: &[&Buffer]) -> Result<()> {
        self.launch(buffers[0].gpu(), entry, [self.outputs, BLOCK_SIZE], buffers)
    }

    /// Launches a kernel that takes `INPUT_PARAMETERS` and then `buffers`, for each box of at most [`MOST_ADDS`] elements.
    /// `then` follows each.
    pub fn over_elements(
        mut self,
        entry: &'static str,
        Elements { inputs, index, start, dims }: Elements<'_>,
        buffers: &[&Buffer],
        then: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        if dims.iter().any(|dim| dim.len == 0) {
            return Ok(());
        }
        for (at, dims) in Grid::at_most(dims, MOST_ADDS).boxes() {
            check_interrupt()?;
            let (gpu, elements) = (buffers[0].gpu(), dims.iter().map(|dim| dim.len).product());
            (self.start, self.rank, self.elements) = (start + at, dims.len() as u32, elements);
            let dims = gpu.upload(cast_slice(&dims))?;
            // An absent array is never read, so any buffer can stand in.
            let inputs = inputs.into_iter().chain([Some(&dims), index]).map(|buffer| buffer.unwrap_or(&dims));
            self.launch(
                gpu,
                entry,
                [elements, 4 * CACHE],
                &Vec::from_iter(inputs.chain(buffers.iter().copied())),
            )?;
            then()?;
        }
        Ok(())
    }
}

pub fn source(entry: &'static str, is_plain: bool, limbs: u32) -> Source {
    let mut files = vec![
        truesum_math::C_HEADER,
        kernel_file!("dims.h"),
        kernel_file!("element.h"),
        kernel_file!("exact/job.h"),
        kernel_file!("exact/superaccumulator.h"),
    ];
    let adds = matches!(entry, "survey" | "add" | "gather");
    match adds {
        true => files.push(kernel_file!("exact/add.cl")),
        false => files.extend([kernel_file!("exact/finisher.h"), kernel_file!("exact/finish.cl")]),
    }
    let numbers = [
        ("PLAIN", usize::from(is_plain && adds)),
        ("LIMBS", LIMBS[usize::from(limbs > LIMBS[0] && entry == "finish_outputs")] as usize),
        ("HAS_LONG_ELEMENTS", 1),
        ("JOB_BYTES", size_of::<Job>()),
        ("OPERATION_CONSTANTS", OPERATION_CONSTANTS),
        ("CACHE", CACHE),
        ("COUNT", COUNT),
        ("GREATEST_KEY", GREATEST_KEY),
        ("SLOTS", SLOTS),
        ("DIGIT", DIGIT),
        ("LINEAR_SPECIALS", LINEAR.specials.start),
        ("LINEAR_DIGITS", LINEAR.digits.start),
        ("LINEAR_UNITS", LINEAR.units),
        ("QUADRATIC_SPECIALS", QUADRATIC.specials.start),
        ("QUADRATIC_DIGITS", QUADRATIC.digits.start),
        ("QUADRATIC_UNITS", QUADRATIC.units),
        ("BY_KEYS", BY_KEYS as usize),
        ("BY_SEGMENTS", BY_SEGMENTS as usize),
        ("BY_LIST", BY_LIST as usize),
        ("BAD_KEY", BAD_KEY),
        ("FIRST_FAULT", FIRST_FAULT),
        ("FAULT_EMPTY", FAULT_EMPTY as usize),
        ("FAULT_OVERFLOW", FAULT_OVERFLOW as usize),
        ("FAULT_ZERO_WEIGHTS", FAULT_ZERO_WEIGHTS as usize),
    ];
    debug_assert!(limbs <= LIMBS[1]);
    // Here an operation's constants stand for their places in the job.
    let places = operation_constants(Op::Sum.definition()).into_iter().map(|(name, _)| name).zip(0..);
    Source {
        entry,
        files,
        defines: numbers.into_iter().map(|(name, value)| (name, value as i64)).chain(places).collect(),
    }
}
