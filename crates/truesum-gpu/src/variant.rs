//! The constants by which kernels in either language know types and operations.

use truesum_exact::{DType, Definition, Finisher, Pivot, Ratio, Rule, Terms};

pub const OPERATION_CONSTANTS: usize = 20;

/// An operation's parts. No kernel knows it by any other means.
pub fn operation_constants(definition: Definition) -> [(&'static str, i64); OPERATION_CONSTANTS] {
    let Definition { terms, pivot, finisher } = definition;
    let Ratio { counts, ddof, root } = definition.ratio();
    [
        ("HAS_LINEAR", terms.has_linear_sum().into()),
        ("HAS_QUADRATIC", terms.has_quadratic_sum().into()),
        ("IS_PAIRED", terms.is_paired().into()),
        ("IS_EXTREMUM", terms.is_extremum().into()),
        ("IS_LEAST", (terms == Terms::Least).into()),
        ("MAGNITUDES", (terms == Terms::Magnitudes).into()),
        ("NONZEROS", (terms == Terms::Nonzeros).into()),
        ("EXPONENTIALS", (terms == Terms::Exponentials).into()),
        ("MOMENTS", (terms == Terms::Moments).into()),
        ("WEIGHTED", (terms == Terms::Weighted).into()),
        ("CENTRED", (pivot == Pivot::Element).into()),
        ("HAS_MAXIMUM", (pivot == Pivot::Maximum).into()),
        ("COUNT_DIVISORS", counts.into()),
        ("HAS_DDOF", ddof.is_some().into()),
        ("HAS_ROOT", root.into()),
        ("IS_COUNT", (finisher == Finisher::Count).into()),
        ("IS_ANY", (finisher == Finisher::Any).into()),
        ("IS_ALL", (finisher == Finisher::All).into()),
        ("IS_LOG", (finisher == Finisher::Log).into()),
        ("IS_INDEX", (finisher == Finisher::Index).into()),
    ]
}

/// The number by which kernels know a kind of type.
pub fn kind_of(dtype: DType) -> i64 {
    match dtype {
        DType::Bool => 0,
        DType::BF16 => 4,
        _ if dtype.is_float() => 3,
        _ => 1 + i64::from(dtype.is_signed_integer()),
    }
}

/// Every value of a type is a multiple of two to the first of these, and below two to their sum.
pub fn span_of(dtype: DType) -> [i32; 2] {
    match dtype.format() {
        Some(format) => [format.least_exponent(), format.bias() + 1 - format.least_exponent()],
        None => [0, 8 * dtype.size() as i32],
    }
}

/// What a job's kernels are specialised for, apart from the layout.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    pub rule: &'a Rule,
    pub masked: bool,
}

impl Variant<'_> {
    /// The constants that tell a kernel in either language what it reads and writes.
    pub fn element_defines(self) -> [(&'static str, i64); 8] {
        let Rule { input, second, output, skip_nan, .. } = *self.rule;
        [
            ("INPUT_KIND", kind_of(input)),
            ("INPUT_SIZE", input.size() as i64),
            ("SECOND_KIND", second.map_or(0, kind_of)),
            ("SECOND_SIZE", second.map_or(0, DType::size) as i64),
            ("OUTPUT_KIND", kind_of(output)),
            ("OUTPUT_SIZE", output.size() as i64),
            ("HAS_MASK", self.masked.into()),
            ("SKIP_NAN", skip_nan.into()),
        ]
    }
}
