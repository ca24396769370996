//! Which files and constants make the kernel for a rule. Variants compile on first use.

use std::sync::OnceLock;

use truesum_device::{Gpu, Source, kernel_file};
use truesum_exact::{DType, Error, Op, Options, Pivot, Result, Terms};

use super::params::{Params, SettlingParams};
use super::tuning::{FOLD, Mapping};
use crate::variant::{Variant, operation_constants};
use crate::{exact, mailbox, schedule};

/// The most that any family's partial takes: two balls and a count.
pub const PARTIAL_BYTES: usize = 56;

/// How a rule's elements are estimated.
#[derive(Clone, Copy)]
pub struct Family<'a> {
    pub variant: Variant<'a>,
    /// Products and squares are added in single f64s, and not in pairs.
    is_narrow: bool,
    /// The second array is the first.
    is_self: bool,
    /// A tile of floats no wider than f32 is added in f32.
    spares_f64: bool,
}

fn spares_f64_by_setting() -> Result<Option<bool>> {
    static SETTING: OnceLock<Result<Option<bool>>> = OnceLock::new();
    let read = || match std::env::var_os("TRUESUM_SPARE_F64").unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(None),
        text @ ("0" | "1") => Ok(Some(text == "1")),
        text => Err(Error::Invalid(format!("TRUESUM_SPARE_F64: {text:?} is not 0 or 1"))),
    };
    SETTING.get_or_init(read).clone()
}

impl<'a> Family<'a> {
    pub fn new(gpu: &Gpu, variant: Variant<'a>, is_self: bool, positions: usize) -> Result<Family<'a>> {
        let rule = variant.rule;
        // The deviation of two elements is often a tie, which only the wide family decides.
        let is_narrow = rule.is_narrow() && !(rule.terms() == Terms::Moments && positions == 2);
        // Squares of halves are quicker in f32 even where f64 is fast: by a tenth to a quarter on an H200.
        let has_half_squares = is_self && rule.input.size() == 2;
        let spares_f64 = gpu
            .spares_f64()
            .or(spares_f64_by_setting()?)
            .unwrap_or(!gpu.info().has_fast_f64 || has_half_squares);
        // The root of a ball takes more f64 arithmetic than a short row saves.
        let spares_f64 = spares_f64 && !(rule.terms() == Terms::Squares && positions < 64);
        Ok(Family { variant, is_narrow, is_self, spares_f64 })
    }

    fn source(self, entry: &'static str, tile: usize, run_width: usize, settles: bool) -> Source {
        let (mut files, mut defines, rule) =
            (Vec::with_capacity(20), Vec::with_capacity(64), self.variant.rule);
        files.extend([
            truesum_math::C_HEADER,
            kernel_file!("dims.h"),
            kernel_file!("step.h"),
            kernel_file!("element.h"),
        ]);
        if settles {
            files.extend(exact::HEADERS.into_iter().chain(exact::SETTLING));
            defines.extend(exact::defines(rule.second.is_none(), true));
        }
        files.extend([
            kernel_file!("job.h"),
            kernel_file!("inputs.h"),
            kernel_file!("ball.h"),
            kernel_file!("round.h"),
            kernel_file!("ratio.h"),
        ]);
        files.push(kernel_file!("tile.h"));
        let (pair, narrow) =
            (kernel_file!("families/pair.h"), self.is_narrow && rule.terms().has_quadratic_sum());
        let (total, exponents) = (kernel_file!("families/total.h"), kernel_file!("families/narrow.h"));
        let spares_f64 = self.spares_f64 && rule.input.is_float() && rule.input.fits_f32();
        let only_squares = (rule.terms() == Terms::Squares && spares_f64)
            || (rule.terms() == Terms::Products && self.is_self);
        let is_sum = matches!(rule.terms(), Terms::Values | Terms::Magnitudes);
        match rule.terms() {
            Terms::Nothing | Terms::Values | Terms::Magnitudes | Terms::Nonzeros => {
                files.extend([total, exponents, kernel_file!("families/sum.h")])
            }
            _ if narrow && only_squares => {
                files.extend([total, exponents, kernel_file!("families/squares.h")])
            }
            Terms::Squares | Terms::Moments if narrow => {
                files.push(kernel_file!("families/narrow_moments.h"))
            }
            Terms::Squares | Terms::Moments => files.extend([pair, kernel_file!("families/wide_moments.h")]),
            Terms::Products | Terms::Weighted => files.extend([pair, kernel_file!("families/dot.h")]),
            Terms::Exponentials => files.extend([pair, kernel_file!("families/exponentials.h")]),
            Terms::Factors => files.extend([kernel_file!("scaled.h"), kernel_file!("families/product.h")]),
            Terms::Least | Terms::Greatest => {
                files.push(kernel_file!("families/extremum.h"));
                defines.push(("KEY_FLIP", rule.keying().flip));
            }
        }
        files.extend([kernel_file!("partial.h"), kernel_file!("marks.h"), kernel_file!("leftovers.h")]);
        defines.extend(self.variant.element_defines());
        defines.extend(mailbox::DEFINES);
        defines.extend(operation_constants(rule.definition));
        defines.extend([
            (
                "HAS_LONG_ELEMENTS",
                (rule.input.size() == 8 || rule.second.is_some_and(|second| second.size() == 8)).into(),
            ),
            ("JOB_BYTES", if settles { size_of::<SettlingParams>() } else { size_of::<Params>() } as i64),
            ("SETTLES", settles.into()),
            ("NARROW", narrow.into()),
            ("SPARES_F64", (spares_f64 && (is_sum || only_squares)).into()),
            ("OVERLAPS", 1),
            ("IS_SELF", self.is_self.into()),
            ("REGION", exact::REGION as i64),
            ("TALLY_BYTES", exact::TALLY_BYTES as i64),
            ("PARTIAL_BYTES", PARTIAL_BYTES as i64),
            ("TILE", tile as i64),
            ("RUN_WIDTH", run_width as i64),
        ]);
        Source { entry, files, defines }
    }

    pub fn estimate(self, mapping: &Mapping, settles: bool) -> Source {
        let mut source = self.source("estimate", mapping.tile, mapping.run_width, settles);
        source.files.extend([kernel_file!("load.h"), kernel_file!("estimate.cl")]);
        source.defines.extend([
            ("LOAD_STRIDE", mapping.load_stride as i64),
            ("FLAT", mapping.flat.into()),
            ("FOLD", if mapping.folded { FOLD as i64 } else { 1 }),
            ("OUTS", mapping.outs as i64),
            ("ACROSS", mapping.across.into()),
            ("ROWS", mapping.rows.into()),
            ("ONE_LANE", mapping.one_lane.into()),
            ("ONE_TILE", mapping.one_tile.into()),
            ("RAGGED", mapping.ragged.into()),
            ("REPEATED", mapping.repeated.into()),
            ("SKEWED", mapping.skewed.into()),
            ("SPLIT", mapping.split.into()),
        ]);
        source
    }

    pub fn merge(self, settles: bool) -> Source {
        let mut source = self.source("merge_splits", 2, 1, settles);
        source.defines.push(("ONE_LANE", 0));
        source.files.push(kernel_file!("merge.cl"));
        source
    }
}

/// Variants that between them use every kernel, operation, type and mapping, for checking that the
/// kernels compile where there is no GPU to run them.
pub fn kernel_sources() -> Vec<Source> {
    let types: Vec<_> = DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex()).collect();
    let each_op =
        Op::ALL.iter().zip([DType::F32, DType::F64].into_iter().cycle()).map(|(&op, input)| (op, input));
    let each_type = types.iter().flat_map(|&input| [(Op::Mean, input), (Op::ArgMax, input)]);
    let exact = [
        ("add", true),
        ("add", false),
        ("finish_outputs", true),
        ("settle", true),
        ("settle", false),
        ("settle_products", true),
    ];
    let mut sources = Vec::from(exact.map(|(entry, is_plain)| exact::source(entry, is_plain, None)));
    sources.push(schedule::store_source());
    let halves =
        [DType::F16, DType::BF16].into_iter().flat_map(|input| [(Op::Norm2, input), (Op::Dot, input)]);
    for (at, (op, input)) in each_op.chain(each_type).chain(halves).enumerate() {
        let (definition, options) =
            (op.definition(), Options { skip_nan: at % 3 == 1, ..Options::default() });
        let second = definition.terms.is_paired().then_some(input);
        let (mut rule, _) =
            options.rule(op.name(), definition, input, second).expect("it takes every real type");
        rule.second = second.or((definition.pivot == Pivot::Maximum).then_some(input));
        let (variant, mappings) =
            (Variant { rule: &rule, masked: at % 4 == 1 }, Mapping::examples(input.size()));
        let (is_self, spares_f64) = (op == Op::Dot && input == DType::BF16, input.size() == 2 || at % 4 == 0);
        let family = Family { variant, is_narrow: rule.is_narrow(), is_self, spares_f64 };
        let settles = at % 5 == 0 && !definition.terms.is_extremum() && definition.terms != Terms::Factors;
        sources.push(family.estimate(&mappings[at % mappings.len()], settles));
        if op == Op::Sem {
            sources.extend(["settle", "add"].map(|entry| exact::source(entry, true, Some(variant))));
        }
        if at < Op::ALL.len()
            && !Op::ALL[..at].iter().any(|earlier| earlier.definition().terms == definition.terms)
        {
            sources.push(family.merge(settles));
        }
    }
    sources
}
