//! Which files and constants make the kernels of series.

use truesum_device::{File, Source, kernel_file};
use truesum_exact::superaccumulator::{DIGIT, LINEAR, SLOTS};
use truesum_exact::{DType, Op, Options, Rule, Statistic, Terms};

use super::job::Job;
use crate::exact::{self, FINISHER, PRODUCT, UNDECIDED};
use crate::variant::Variant;

/// The room for a running state.
pub const STATE_BYTES: usize = 72;
/// The nodes of a tree of totals that one node above them joins.
pub const BRANCHES: usize = 16;
/// A thread takes up to this many chunks of this many windows.
pub const CHUNK: usize = 16;
/// The counts that a block keeps of one digit, and what blocks that share a search keep of it: eight digits' counts, and a key for each series.
const BINS: usize = 2048;
pub const SEARCH_BYTES: usize = 8 * 4 * BINS + 64;

const JOB: File = kernel_file!("series/job.h");
const KEYS: File = kernel_file!("series/keys.h");

fn source(
    entry: &'static str,
    files: &[File],
    rule: Option<&Rule>,
    choices: &[(&'static str, usize)],
) -> Source {
    let variant = rule.map(|rule| Variant { rule, masked: false });
    let mut source = exact::source_of(entry, files, rule.is_none_or(|rule| rule.second.is_none()), variant);
    let sizes = [
        ("SERIES_JOB_BYTES", size_of::<Job>()),
        ("STATE_BYTES", STATE_BYTES),
        ("BRANCHES", BRANCHES),
        ("CHUNK", CHUNK),
        ("BINS", BINS),
        ("SEARCH_BYTES", SEARCH_BYTES),
    ];
    source.defines.extend(sizes.iter().chain(choices).map(|&(name, value)| (name, value as i64)));
    source
}

/// A kernel that walks with a rule's running state.
fn running(entry: &'static str, own: &[File], rule: &Rule, choices: &[(&'static str, usize)]) -> Source {
    let mut files = vec![kernel_file!("ball.h"), kernel_file!("round.h"), JOB];
    files.extend_from_slice(match rule.terms() {
        Terms::Nothing => &[kernel_file!("series/states/count.h")],
        Terms::Values if !rule.output.is_float() => &[kernel_file!("series/states/whole_sum.h")],
        Terms::Values => &[kernel_file!("ratio.h"), kernel_file!("series/states/sum.h")],
        Terms::Moments => &[kernel_file!("ratio.h"), kernel_file!("series/states/moments.h")],
        Terms::Factors => &[kernel_file!("scaled.h"), kernel_file!("series/states/product.h")],
        Terms::Least | Terms::Greatest => &[FINISHER, KEYS, kernel_file!("series/states/extremum.h")],
        terms => unreachable!("{terms:?} have no running state"),
    });
    files.push(kernel_file!("series/running.h"));
    files.extend(own);
    source(entry, &files, Some(rule), choices)
}

/// `is_along` says that neighbours in memory are in one series. Segments of a few elements have tiles to match.
pub fn scan(rule: &Rule, is_along: bool, only_totals: bool, segment: usize) -> Source {
    let short = [4, 8].into_iter().find(|&steps| segment <= steps).unwrap_or(0);
    running(
        "scan",
        &[kernel_file!("series/tile.h"), kernel_file!("series/scan.cl")],
        rule,
        &[("ALONG", is_along.into()), ("ONLY_TOTALS", only_totals.into()), ("SHORT_SERIES", short)],
    )
}

pub fn join_level(rule: &Rule) -> Source {
    running("join_level", &[kernel_file!("series/join.cl")], rule, &[])
}

pub fn slide(rule: &Rule, is_along: bool) -> Source {
    running("slide", &[kernel_file!("series/slide.cl")], rule, &[("ALONG", is_along.into())])
}

/// The room for an exact state. A GPU sets that aside for every thread that it could run, so it is no more than the terms need.
pub fn exact_bytes(terms: Terms) -> usize {
    let digits = LINEAR.digits.start..if terms.has_quadratic_sum() { SLOTS } else { LINEAR.digits.end };
    8 * (digits.start + digits.len() / DIGIT)
}

/// These are told the types and the operation at run time.
pub fn settling(entry: &'static str, terms: Terms) -> Source {
    let exact: &[File] = match terms {
        Terms::Factors => &[PRODUCT, kernel_file!("series/exact_products.h")],
        _ => &[kernel_file!("series/exact_sums.h")],
    };
    source(
        entry,
        &[&[FINISHER, UNDECIDED, JOB], exact, &[kernel_file!("series/settle.cl")]].concat(),
        None,
        &[("EXACT_BYTES", exact_bytes(terms))],
    )
}

/// A point between two elements is their weighted mean.
pub fn interpolating(rule: &Rule) -> Rule {
    Rule { definition: Op::Average.definition(), second: Some(DType::F64), ..*rule }
}

fn selecting(entry: &'static str, file: File, rule: &Rule, choices: &[(&'static str, usize)]) -> Source {
    let files = [
        kernel_file!("ball.h"),
        kernel_file!("round.h"),
        FINISHER,
        JOB,
        KEYS,
        kernel_file!("series/rank.h"),
        file,
    ];
    source(entry, &files, Some(&interpolating(rule)), choices)
}

/// `room` is a power of two, and `is_straight` says that a series has one stride.
pub fn select_short(rule: &Rule, room: usize, is_straight: bool) -> Source {
    let choices = [("SHORT_SERIES", room), ("IS_STRAIGHT", is_straight.into())];
    selecting("select_short", kernel_file!("series/select_short.cl"), rule, &choices)
}

pub fn select_by_digits(rule: &Rule, abreast: usize, is_along: bool, is_straight: bool) -> Source {
    selecting(
        "select_by_digits",
        kernel_file!("series/select.cl"),
        rule,
        &[("ABREAST", abreast), ("ALONG", is_along.into()), ("IS_STRAIGHT", is_straight.into())],
    )
}

pub fn rolling_median(rule: &Rule) -> Source {
    selecting("rolling_median", kernel_file!("series/rolling_median.cl"), rule, &[])
}

/// Each kernel with each state, and some of the types.
pub fn kernel_sources() -> Vec<Source> {
    use DType::*;
    let rule =
        |definition, input| Options::default().rule("a scan", definition, input, None).expect("it is real").0;
    let [sum, whole_sum, mean, std, product, least] =
        [(Op::Sum, F32), (Op::Sum, I16), (Op::Mean, F64), (Op::Std, F64), (Op::Prod, BF16), (Op::Min, I64)]
            .map(|(op, input)| rule(op.definition(), input));
    let (count, to_float) =
        (Rule { output: F64, ..rule(Statistic::Count.definition(), F16) }, Rule { output: F32, ..least });
    let mut sources = vec![
        scan(&sum, true, true, 32),
        join_level(&std),
        slide(&std, true),
        slide(&count, false),
        slide(&to_float, true),
    ];
    sources.extend(
        [sum, whole_sum, mean, product, least]
            .iter()
            .zip([true, false].into_iter().cycle())
            .map(|(rule, is_along)| scan(rule, is_along, false, if is_along { 32 } else { 4 })),
    );
    sources.extend(
        [Terms::Values, Terms::Factors]
            .into_iter()
            .flat_map(|terms| ["total_spans", "settle_entries"].map(|entry| settling(entry, terms))),
    );
    sources.extend([
        select_short(&to_float, 8, false),
        select_by_digits(&sum, 1, true, true),
        select_by_digits(&mean, 8, false, false),
        rolling_median(&mean),
    ]);
    sources
}
