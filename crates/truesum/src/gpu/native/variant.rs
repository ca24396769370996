//! Which files and constants make the kernel for a rule. Variants compile on first use.

use truesum_device::{Source, kernel_file};

use super::params::Params;
use super::tuning::{FOLD, Mapping};
use crate::exact::{Linear, Number};
use crate::gpu::Variant;
use crate::job::Rule;
use crate::op::{Family, Term};
use crate::workload::MATH_H;
use crate::{DType, Op};

/// The most that any family's partial takes: a deep sum's seven levels, its error and a count.
pub(super) const PARTIAL_BYTES: usize = 72;

/// How finely a pass over the data estimates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    /// Moments and dot products of narrow types, in single f64s.
    Single,
    Pair,
    /// Float sums, in as many f64s as sixty decades need.
    Deep,
}

impl Precision {
    /// That of the first pass, and of the one that may follow it.
    pub fn of(rule: &Rule) -> (Precision, Option<Precision>) {
        match rule.op.family() {
            Family::Moments | Family::Dot if rule.is_narrow() => (Precision::Single, Some(Precision::Pair)),
            _ => (Precision::Pair, rule.is_float_sum().then_some(Precision::Deep)),
        }
    }
}

impl Variant<'_> {
    fn base(self, entry: &'static str) -> Source {
        let mut files = Vec::with_capacity(12);
        files.extend([MATH_H, kernel_file!("job.h"), kernel_file!("element.h")]);
        let mut defines = Vec::with_capacity(32);
        defines.extend(self.element_defines());
        defines.extend([
            ("JOB_BYTES", size_of::<Params>() as i64),
            ("IS_LOGSUMEXP", (self.rule.op == Op::LogSumExp).into()),
        ]);
        Source { entry, files, defines }
    }

    fn with_family(self, entry: &'static str, precision: Precision, tile: usize, run_width: usize) -> Source {
        let mut source = self.base(entry);
        source.files.extend([kernel_file!("ball.h"), kernel_file!("round.h"), kernel_file!("tile.h")]);
        let (pair, narrow) = (kernel_file!("families/pair.h"), precision == Precision::Single);
        let sum = match precision {
            Precision::Deep => kernel_file!("families/deep_sum.h"),
            _ => kernel_file!("families/sum.h"),
        };
        match self.rule.op.family() {
            Family::Sum(_) => source.files.extend([kernel_file!("families/total.h"), sum]),
            Family::Moments if narrow => source.files.push(kernel_file!("families/narrow_moments.h")),
            Family::Moments => source.files.extend([pair, kernel_file!("families/wide_moments.h")]),
            Family::Dot => source.files.extend([pair, kernel_file!("families/dot.h")]),
            Family::Exponentials => source.files.extend([pair, kernel_file!("families/exponentials.h")]),
            Family::Product => source.files.push(kernel_file!("families/product.h")),
            Family::Extremum | Family::Position => {
                source.files.push(kernel_file!("families/extremum.h"));
                source.defines.push(("KEY_FLIP", self.rule.keying().flip));
            }
        }
        source.files.push(kernel_file!("partial.h"));
        source.defines.extend([
            (self.rule.op.flag(), 1),
            ("NARROW", narrow.into()),
            ("PARTIAL_BYTES", PARTIAL_BYTES as i64),
            ("TILE", tile as i64),
            ("RUN_WIDTH", run_width as i64),
        ]);
        source
    }

    pub(super) fn estimate(self, precision: Precision, mapping: &Mapping) -> Source {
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

    pub(super) fn merge(self, precision: Precision) -> Source {
        let mut source = self.with_family("merge_splits", precision, 2, 1);
        source.files.push(kernel_file!("merge.cl"));
        source
    }

    pub(super) fn exact(self, rows: bool) -> Source {
        let (mut source, (term, linear), quadratic) =
            (self.base("exact"), self.rule.linear(), self.rule.quadratic());
        let term = match term {
            Linear::Of(Term::Value) => "LINEAR_VALUE",
            Linear::Of(Term::Magnitude) => "LINEAR_MAGNITUDE",
            Linear::Of(Term::Nonzero) => "LINEAR_NONZERO",
            Linear::Weight => "LINEAR_WEIGHT",
            Linear::Exponential => "LINEAR_EXPONENTIAL",
        };
        source.files.push(kernel_file!("exact.cl"));
        source.defines.extend([
            (term, 1),
            ("ROWS", rows.into()),
            ("LINEAR_WORDS", linear.words() as i64),
            ("LINEAR_LEAST", linear.least.into()),
            ("QUADRATIC_WORDS", quadratic.map_or(0, |span| span.words() as i64)),
            ("QUADRATIC_LEAST", quadratic.map_or(0, |span| span.least.into())),
        ]);
        source
    }

    pub(super) fn gather(self) -> Source {
        let mut source = self.base("gather");
        source.files.push(kernel_file!("gather.cl"));
        source.defines.push(("ONE_BITS", Number::ONE.cast(self.rule.input).unwrap_or(1) as i64));
        source
    }

    /// It depends on the output's size alone.
    pub(super) fn scatter(self) -> Source {
        let output =
            [DType::U8, DType::U16, DType::U32, DType::U64][self.rule.output.size().ilog2() as usize];
        let rule = Rule { op: Op::Sum, input: output, second: None, output, skip_nan: false, ..*self.rule };
        let mut source = Variant { rule: &rule, masked: false }.base("scatter");
        source.files.push(kernel_file!("scatter.cl"));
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
    let mut sources = ["add", "finish"].map(crate::tally::kernel_source).to_vec();
    for (at, (op, input)) in each_op.chain(each_type).enumerate() {
        let second = matches!(op.family(), Family::Dot | Family::Exponentials).then_some(input);
        let (output, skip_nan) = (op.output(input, None).unwrap_or(input), at % 3 == 1 && input.is_float());
        let rule = Rule { op, input, second, output, skip_nan, ddof: 0, initial: None };
        let (variant, mappings) =
            (Variant { rule: &rule, masked: at % 4 == 1 }, Mapping::examples(input.size()));
        let mapping = &mappings[at % mappings.len()];
        let (first, finer) = Precision::of(&rule);
        sources.push(variant.estimate(first, mapping));
        if at < Op::ALL.len() && !Op::ALL[..at].iter().any(|earlier| earlier.family() == op.family()) {
            sources.extend(finer.map(|finer| variant.estimate(finer, mapping)));
            sources.push(variant.merge(first));
            match op.family() {
                Family::Extremum | Family::Position => sources.push(variant.scatter()),
                Family::Product => sources.push(variant.gather()),
                _ => sources.push(variant.exact(mapping.rows)),
            }
        }
    }
    sources
}
