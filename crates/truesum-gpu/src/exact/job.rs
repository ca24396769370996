//! The host's side of `kernels/exact/job.h`, and the launches that take it.

use bytemuck::{Pod, Zeroable};
use truesum_device::{BLOCK_SIZE, File, Source, kernel_file};
use truesum_exact::superaccumulator::{COUNT, DIGIT, GREATEST_KEY, LINEAR, MOST_ADDS, QUADRATIC, SLOTS};
use truesum_exact::{DType, Op, Result, Rule};
use truesum_plan::{Dim, Grid, KEYS, Offsets};

use super::planes::Layout;
use super::settle::{REGION, TALLY_BYTES};
use crate::mailbox;
use crate::schedule::{Header, Loop, Places, Schedule};
use crate::variant::{OPERATION_CONSTANTS, Variant, kind_of, operation_constants};

/// The words that a block keeps in local memory.
const CACHE: usize = 2560;
/// The finisher's longest number is a count times a sum of squares, which spans 4,400 bits.
const LIMBS: usize = 144;

/// How an element's output is found, besides from its offsets.
pub const BY_KEYS: u32 = 1;
pub const BY_SEGMENTS: u32 = 2;
pub const BY_BINS: u32 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub header: Header,
    pub loops: [Loop; 2],
    pub elements: usize,
    pub chunk: usize,
    pub outputs: usize,
    pub width: usize,
    pub size: usize,
    first_key: isize,
    pub key_stride: isize,
    pub bins: usize,
    pub greatest_key: i64,
    pub layout: usize,
    pub words: usize,
    pub room: usize,
    pub pass: usize,
    pub marks: usize,
    pub tallies: usize,
    pub positions: usize,
    pub splits: u32,
    pub abreast: u32,
    flip: u64,
    initial: u64,
    ddof: u64,
    /// The kind and size of the input, the second array, the mask or the keys, and the output.
    types: [[u32; 2]; 4],
    pub bias: [u32; 2],
    pub digits: [u32; 2],
    pub is_surveyed: u32,
    pub index: u32,
    limbs: u32,
    flags: [u32; 5],
    operation: [u32; OPERATION_CONSTANTS],
}

/// Some elements on a device.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    /// The third is the mask, the keys or the segments' offsets.
    pub places: Places,
    pub start: Offsets,
    pub dims: &'a [Dim],
}

impl Job {
    /// `third` is the type of the mask or of the keys.
    pub fn new(rule: &Rule, third: Option<DType>) -> Job {
        let types = [Some(rule.input), rule.second, third, Some(rule.output)];
        let mut job = Job {
            flip: rule.stored_flip(),
            initial: rule.stored_initial_key().unwrap_or(0),
            ddof: rule.ddof,
            types: types
                .map(|dtype| dtype.map_or([0; 2], |dtype| [kind_of(dtype) as u32, dtype.size() as u32])),
            flags: [rule.skip_nan, rule.has_count(), rule.initial.is_some(), rule.is_grouped, false]
                .map(u32::from),
            operation: operation_constants(rule.definition).map(|(_, value)| value as u32),
            ..Job::zeroed()
        };
        job.header.subject = mailbox::subject(rule);
        job
    }

    pub fn is_plain(&self) -> bool {
        self.types[1] == [0; 2]
    }

    /// Each block takes a chunk of `len` things, and at least `least`.
    fn in_chunks(
        mut self,
        schedule: &mut Schedule,
        source: &Source,
        [len, least]: [usize; 2],
        places: Places,
    ) -> Result<()> {
        self.chunk = schedule.chunk(len, least);
        schedule.push(source, len.div_ceil(self.chunk), false, &self, places)
    }

    pub fn in_one_block(self, schedule: &mut Schedule, entry: &'static str, places: Places) -> Result<()> {
        self.in_chunks(schedule, &source(entry, true, None), [1, 1], places)
    }

    pub fn over_outputs(self, schedule: &mut Schedule, entry: &'static str, places: Places) -> Result<()> {
        self.in_chunks(schedule, &source(entry, true, None), [self.outputs, BLOCK_SIZE], places)
    }

    /// Launches a kernel for each box of at most [`MOST_ADDS`] elements. `then` follows each.
    pub fn over_elements(
        mut self,
        schedule: &mut Schedule,
        source: &Source,
        Elements { places, start, dims }: Elements<'_>,
        then: &dyn Fn(&mut Schedule) -> Result<()>,
    ) -> Result<()> {
        if dims.iter().any(|dim| dim.len == 0) {
            return Ok(());
        }
        Grid::at_most(dims, MOST_ADDS).boxes().try_for_each(|(at, dims)| {
            (self.header.start, self.first_key) = (start + at, -at[KEYS]);
            (self.loops, self.elements) =
                (schedule.loops([&[], &dims])?, dims.iter().map(|dim| dim.len).product());
            self.in_chunks(schedule, source, [self.elements, 4 * CACHE], places)?;
            then(schedule)
        })
    }
}

/// The files that every exact kernel starts with, after `element.h`.
pub const HEADERS: [File; 2] = [kernel_file!("exact/job.h"), kernel_file!("exact/terms.h")];
pub const FINISHER: File = kernel_file!("exact/finisher.h");
pub const PRODUCT: File = kernel_file!("exact/product.h");
pub const UNDECIDED: File = kernel_file!("exact/undecided.h");
/// Those that follow them for `settle_outputs`.
pub const SETTLING: [File; 4] =
    [FINISHER, UNDECIDED, kernel_file!("exact/columns.h"), kernel_file!("exact/settle.h")];

/// A kernel for any types and operation, or else for those of one variant.
pub fn source(entry: &'static str, is_plain: bool, variant: Option<Variant<'_>>) -> Source {
    let planes = kernel_file!("exact/superaccumulator.h");
    let files: &[File] = match entry {
        "survey" | "lay_out" | "clear" | "add" => &[planes, kernel_file!("exact/add.cl")],
        "settle" => &[&SETTLING[..], &[kernel_file!("exact/settle.cl")]].concat(),
        "settle_products" => &[FINISHER, UNDECIDED, PRODUCT, kernel_file!("exact/settle_products.cl")],
        _ => &[planes, FINISHER, kernel_file!("exact/finish.cl")],
    };
    source_of(entry, files, is_plain, variant)
}

/// The same, from any files that follow the [`HEADERS`].
pub fn source_of(entry: &'static str, own: &[File], is_plain: bool, variant: Option<Variant<'_>>) -> Source {
    let first =
        [truesum_math::C_HEADER, kernel_file!("dims.h"), kernel_file!("step.h"), kernel_file!("element.h")];
    let files = [&first[..], &HEADERS, own].concat();
    let mut defines = Vec::from_iter(defines(is_plain, variant.is_some()));
    defines.extend([
        ("HAS_LONG_ELEMENTS", 1),
        ("OVERLAPS", 1),
        ("TALLY_BYTES", TALLY_BYTES as i64),
        ("REGION", REGION as i64),
    ]);
    defines.extend(mailbox::DEFINES);
    match variant {
        Some(variant) => defines.extend(
            operation_constants(variant.rule.definition).into_iter().chain(variant.element_defines()),
        ),
        // Here an operation's constants stand for their places in the job.
        None => defines
            .extend(operation_constants(Op::Sum.definition()).into_iter().map(|(name, _)| name).zip(0..)),
    }
    Source { entry, files, defines }
}

/// The constants that only the exact kernels have.
pub fn defines(is_plain: bool, is_specialised: bool) -> impl Iterator<Item = (&'static str, i64)> {
    let numbers = [
        ("PLAIN", is_plain.into()),
        ("SPECIALISED", is_specialised.into()),
        ("LIMBS", LIMBS),
        ("EXACT_JOB_BYTES", size_of::<Job>()),
        ("LAYOUT_BYTES", size_of::<Layout>()),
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
        ("BY_BINS", BY_BINS as usize),
    ];
    numbers.into_iter().map(|(name, value)| (name, value as i64))
}
