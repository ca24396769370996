//! Which kernel serves which rule. The commonest types are read straight from memory; the others are
//! converted to one of those a tile at a time, which keeps the number of kernels small.

use truesum_exact::{DType, Finisher, Rule, Terms, bf16, f16};
use truesum_simd::lanes::*;
use truesum_simd::{Level, with_token};

use crate::convert::Conversion;
use crate::digits::Digits;
use crate::families::*;
use crate::kernel::Kernel;
use crate::tile_loop::TileLoop;
use crate::token::Token;
use crate::watched::Watched;

pub struct Choice {
    pub kernel: Box<dyn Kernel>,
    /// How elements become the kernel's stored type.
    pub conversion: Conversion,
}

pub fn usual(level: Level, rule: &Rule) -> Choice {
    with_token!(level, simd => choose(simd, rule, rule.is_narrow()))
}

/// A kernel with twice the precision of the usual one, if there is one.
pub fn wider(level: Level, rule: &Rule) -> Option<Choice> {
    let has_two =
        (rule.is_float_sum() || rule.terms().has_quadratic_sum()) && !matches!(level, Level::Scalar(_));
    (has_two && rule.is_narrow()).then(|| with_token!(level, simd => choose(simd, rule, false)))
}

/// Whether f64 holds the factors of a rule's products.
pub fn splits_products(rule: &Rule) -> bool {
    rule.input.lane() == DType::F64 && rule.second.is_none_or(|second| second.lane() == DType::F64)
}

/// A kernel that loses nothing, if there is one.
pub fn lossless(level: Level, rule: &Rule) -> Option<Choice> {
    let is_dot = rule.terms() == Terms::Products && rule.definition.is_total() && rule.output.is_float();
    let kernel = with_token!(level, simd => match rule.input {
        _ if is_dot && rule.has_narrow_inputs() => Digits::<_, f32, true>::boxed(simd),
        _ if is_dot && splits_products(rule) => Digits::<_, f64, true>::boxed(simd),
        _ if !rule.is_float_sum() => return None,
        DType::F64 => Digits::<_, f64, false>::boxed(simd),
        _ => Digits::<_, f32, false>::boxed(simd),
    });
    Some(Choice { kernel, conversion: conversion(rule) })
}

/// The first kernel to try for a sum that must be exact. Products seldom are in any but the lossless one.
pub fn for_superaccumulator(level: Level, rule: &Rule) -> Choice {
    lossless(level, rule).filter(|_| rule.terms() == Terms::Products).unwrap_or_else(|| usual(level, rule))
}

fn choose<S: Token>(simd: S, rule: &Rule, narrow: bool) -> Choice {
    use DType::*;
    use Terms::*;
    macro_rules! kernel {
        ($stored:ty, $family:ty) => {
            TileLoop::<S, $stored, $family>::boxed(simd)
        };
        ($stored:ty, $plain:ty, $family:ty) => {
            Watched::<S, $stored, $plain, _>::boxed(simd, TileLoop::<S, $stored, $family>::new(simd))
        };
        (small $stored:ty, $family:ty) => {
            TileLoop::<S::Narrow, $stored, $family>::boxed(simd.narrow())
        };
    }
    let (input, is_indexed) = (rule.input, rule.definition.finisher == Finisher::Index);
    let kernel = match (rule.terms(), input) {
        (Nothing | Nonzeros, _) | (Values | Magnitudes, Bool | U8) => kernel!(small u8, ShortSum<_>),
        (Values, I8 | I16) => kernel!(small i16, ShortSum<_>),
        (Values | Magnitudes, I8 | I16 | U16) => kernel!(small u16, ShortSum<_>),
        (Values, I32) => kernel!(small i32, LongSum<_, true>),
        (Values, I64) => kernel!(small i64, LongSum<_, true>),
        (Values | Magnitudes, I32 | U32 | I64 | U64) => kernel!(small u64, LongSum<_, false>),
        // A tile of f16 is always exact in f64, whatever the output.
        (Values, F16) if !S::IS_SCALAR => kernel!(f16, PlainNarrowSum<S>, NarrowSum<S>),
        (Values, BF16) if !S::IS_SCALAR && narrow => kernel!(bf16, PlainNarrowSum<S>, NarrowSum<S>),
        (Values | Magnitudes, _) if !S::IS_SCALAR && narrow => kernel!(f32, PlainNarrowSum<S>, NarrowSum<S>),
        (Values | Magnitudes, F16 | BF16 | F32) if !S::IS_SCALAR => kernel!(f32, WideSum<S>),
        (Values | Magnitudes, _) if !S::IS_SCALAR => kernel!(f64, PlainWideSum<S>, WideSum<S>),
        (Values | Magnitudes, _) => kernel!(f64, WideSum<S>),

        (Squares | Moments, _) if !S::IS_SCALAR && narrow => kernel!(f32, NarrowMoments<S>),
        (Squares | Moments, I64) => kernel!(small i64, WideMoments<_, FromWholePivot<_, true>>),
        (Squares | Moments, U64) => kernel!(small u64, WideMoments<_, FromWholePivot<_, false>>),
        (Squares, _) => kernel!(f64, WideMoments<S, Rescaled<S>>),
        (Moments, _) => kernel!(f64, WideMoments<S, FromPivot<S>>),
        (Weighted, _) if !S::IS_SCALAR && narrow => kernel!(f32, NarrowDot<S, true>),
        (Weighted, _) => kernel!(f64, WideDot<S, true>),
        (Products, _) if !S::IS_SCALAR && narrow => kernel!(f32, NarrowDot<S, false>),
        (Products, _) => kernel!(f64, WideDot<S, false>),
        (Factors, _) => kernel!(f64, Product<S>),
        (Exponentials, _) => kernel!(f64, ExponentialSum<S>),

        (Least | Greatest, _) => match (input.size(), is_indexed) {
            (1, false) => kernel!(small i8, Extremum<i32x8<_>, false>),
            (2, false) => kernel!(small i16, Extremum<i32x8<_>>),
            (4, false) => kernel!(i32, Extremum<i32x8<S>>),
            (_, false) => kernel!(i64, Extremum<i64x8<S>>),
            (1, true) => kernel!(small i8, Position<i32x8<_>>),
            (2, true) => kernel!(small i16, Position<i32x8<_>>),
            (4, true) => kernel!(i32, Position<i32x8<S>>),
            (_, true) => kernel!(i64, Position<i64x8<S>>),
        },
    };
    Choice { kernel, conversion: conversion(rule) }
}

fn conversion(rule: &Rule) -> Conversion {
    match rule.terms() {
        Terms::Nothing | Terms::Nonzeros => Conversion::Nonzero,
        Terms::Values | Terms::Magnitudes | Terms::Least | Terms::Greatest if rule.input == DType::Bool => {
            Conversion::Nonzero
        }
        Terms::Magnitudes => Conversion::Magnitude,
        Terms::Least | Terms::Greatest => Conversion::Bits,
        Terms::Exponentials => Conversion::Nearest,
        _ => Conversion::Value,
    }
}
