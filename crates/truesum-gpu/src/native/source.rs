//! Which files and constants make the kernel for a rule. Variants compile on first use.

use truesum_device::{Source, kernel_file};
use truesum_exact::{DType, Op, Options, Pivot, Rule, Terms};

use super::params::Params;
use super::tuning::{FOLD, Mapping};
use crate::exact;
use crate::variant::{Variant, operation_constants};

/// The most that any family's partial takes: a deep sum's seven levels, its error and a count.
pub const PARTIAL_BYTES: usize = 72;

/// How finely a pass over the data estimates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Moments and dot products of narrow types, in single f64s.
    Single,
    Pair,
    /// Float sums, in as many f64s as sixty decades need.
    Deep,
}

impl Precision {
    /// That of the first pass, and of the one that may follow it.
    pub fn of(rule: &Rule) -> (Precision, Option<Precision>) {
        match rule.terms().has_quadratic_sum() && rule.is_narrow() {
            true => (Precision::Single, Some(Precision::Pair)),
            false => (Precision::Pair, rule.is_float_sum().then_some(Precision::Deep)),
        }
    }
}

impl Variant<'_> {
    fn with_family(self, entry: &'static str, precision: Precision, tile: usize, run_width: usize) -> Source {
        let (mut files, mut defines, rule) = (Vec::with_capacity(16), Vec::with_capacity(48), self.rule);
        files.extend([
            truesum_math::C_HEADER,
            kernel_file!("dims.h"),
            kernel_file!("job.h"),
            kernel_file!("element.h"),
        ]);
        files.extend([
            kernel_file!("inputs.h"),
            kernel_file!("ball.h"),
            kernel_file!("round.h"),
            kernel_file!("ratio.h"),
        ]);
        files.push(kernel_file!("tile.h"));
        let (pair, narrow) = (kernel_file!("families/pair.h"), precision == Precision::Single);
        let sum = match precision {
            Precision::Deep => kernel_file!("families/deep_sum.h"),
            _ => kernel_file!("families/sum.h"),
        };
        match rule.terms() {
            Terms::Nothing | Terms::Values | Terms::Magnitudes | Terms::Nonzeros => {
                files.extend([kernel_file!("families/total.h"), sum])
            }
            Terms::Squares | Terms::Moments if narrow => {
                files.push(kernel_file!("families/narrow_moments.h"))
            }
            Terms::Squares | Terms::Moments => files.extend([pair, kernel_file!("families/wide_moments.h")]),
            Terms::Products | Terms::Weighted => files.extend([pair, kernel_file!("families/dot.h")]),
            Terms::Exponentials => files.extend([pair, kernel_file!("families/exponentials.h")]),
            Terms::Factors => files.push(kernel_file!("families/product.h")),
            Terms::Least | Terms::Greatest => {
                files.push(kernel_file!("families/extremum.h"));
                defines.push(("KEY_FLIP", rule.keying().flip));
            }
        }
        files.push(kernel_file!("partial.h"));
        defines.extend(self.element_defines());
        defines.extend(operation_constants(rule.definition));
        defines.extend([
            (
                "HAS_LONG_ELEMENTS",
                (rule.input.size() == 8 || rule.second.is_some_and(|second| second.size() == 8)).into(),
            ),
            ("JOB_BYTES", size_of::<Params>() as i64),
            ("NARROW", narrow.into()),
            ("PARTIAL_BYTES", PARTIAL_BYTES as i64),
            ("TILE", tile as i64),
            ("RUN_WIDTH", run_width as i64),
        ]);
        Source { entry, files, defines }
    }

    pub fn estimate(self, precision: Precision, mapping: &Mapping) -> Source {
        let mut source = self.with_family("estimate", precision, mapping.tile, mapping.run_width);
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
            ("SPLIT", mapping.split.into()),
        ]);
        source
    }

    pub fn merge(self, precision: Precision) -> Source {
        let mut source = self.with_family("merge_splits", precision, 2, 1);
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
    let mut sources = vec![
        exact::source("add", true, 0),
        exact::source("add", false, 0),
        exact::source("finish_outputs", false, 99),
    ];
    for (at, (op, input)) in each_op.chain(each_type).enumerate() {
        let (definition, options) =
            (op.definition(), Options { skip_nan: at % 3 == 1, ..Options::default() });
        let second = definition.terms.is_paired().then_some(input);
        let (mut rule, _) =
            options.rule(op.name(), definition, input, second).expect("it takes every real type");
        rule.second = second.or((definition.pivot == Pivot::Maximum).then_some(input));
        let (variant, mappings) =
            (Variant { rule: &rule, masked: at % 4 == 1 }, Mapping::examples(input.size()));
        let (mapping, (first, finer)) = (&mappings[at % mappings.len()], Precision::of(&rule));
        sources.push(variant.estimate(first, mapping));
        if at < Op::ALL.len()
            && !Op::ALL[..at].iter().any(|earlier| earlier.definition().terms == definition.terms)
        {
            sources.extend(finer.map(|finer| variant.estimate(finer, mapping)));
            sources.push(variant.merge(first));
        }
    }
    sources
}
