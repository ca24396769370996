//! Which kernel serves which rule. The commonest types are read straight from memory; the others are
//! converted to one of those a tile at a time, which keeps the number of kernels small.

use super::convert::Conversion;
use super::digits::Digits;
use super::families::*;
use super::kernel::Kernel;
use super::simd::*;
use super::tuned::Tuned;
use crate::job::Rule;
use crate::op::{Family, Term};
use crate::{DType, Op, bf16, f16};

pub(super) struct Choice {
    pub kernel: Box<dyn Kernel>,
    /// How elements become the kernel's stored type.
    pub conversion: Conversion,
}

pub(super) fn usual(level: Level, rule: &Rule) -> Choice {
    with_token!(level, simd => choose(simd, rule, rule.is_narrow()))
}

/// A kernel with twice the precision of the usual one, if there is one.
pub(super) fn wider(level: Level, rule: &Rule) -> Option<Choice> {
    let has_two = rule.is_float_sum() || matches!(rule.op.family(), Family::Moments | Family::Dot);
    (has_two && rule.is_narrow()).then(|| with_token!(level, simd => choose(simd, rule, false)))
}

/// A kernel that loses nothing, if there is one.
pub(super) fn lossless(level: Level, rule: &Rule) -> Option<Choice> {
    rule.is_float_sum().then(|| {
        let kernel = with_token!(level, simd => match rule.input {
            DType::F64 => Digits::<_, f64>::boxed(simd),
            _ => Digits::<_, f32>::boxed(simd),
        });
        Choice { kernel, conversion: conversion(rule) }
    })
}

fn choose<S: Simd>(simd: S, rule: &Rule, narrow: bool) -> Choice {
    use DType::*;
    macro_rules! kernel {
        ($stored:ty, $family:ty) => {
            Tuned::<S, $stored, $family>::boxed(simd)
        };
    }
    let (family, input, weighted) = (rule.op.family(), rule.input, rule.op == Op::Average);
    let kernel = match (family, input) {
        (Family::Sum(Term::Nonzero), _) | (Family::Sum(_), Bool | U8) => kernel!(u8, ShortSum<S>),
        (Family::Sum(Term::Value), I8 | I16) => kernel!(i16, ShortSum<S>),
        (Family::Sum(_), I8 | I16 | U16) => kernel!(u16, ShortSum<S>),
        (Family::Sum(Term::Value), I32) => kernel!(i32, LongSum<S, true>),
        (Family::Sum(Term::Value), I64) => kernel!(i64, LongSum<S, true>),
        (Family::Sum(_), I32 | U32 | I64 | U64) => kernel!(u64, LongSum<S, false>),
        // A tile of f16 is always exact in f64, whatever the output.
        (Family::Sum(Term::Value), F16) => kernel!(f16, NarrowSum<S>),
        (Family::Sum(Term::Value), BF16) if narrow => kernel!(bf16, NarrowSum<S>),
        (Family::Sum(_), _) if narrow => kernel!(f32, NarrowSum<S>),
        (Family::Sum(_), F16 | BF16 | F32) => kernel!(f32, WideSum<S>),
        (Family::Sum(_), _) => kernel!(f64, WideSum<S>),

        (Family::Moments, _) if narrow => kernel!(f32, NarrowMoments<S>),
        (Family::Moments, _) => kernel!(f64, WideMoments<S>),
        (Family::Dot, _) if narrow && weighted => kernel!(f32, NarrowDot<S, true>),
        (Family::Dot, _) if narrow => kernel!(f32, NarrowDot<S, false>),
        (Family::Dot, _) if weighted => kernel!(f64, WideDot<S, true>),
        (Family::Dot, _) => kernel!(f64, WideDot<S, false>),
        (Family::Product, _) => kernel!(f64, Product<S>),
        (Family::Exponentials, _) => kernel!(f64, Exponentials<S>),

        (Family::Extremum, _) => match input.size() {
            1 => kernel!(i8, Extremum<i32x8<S>, false>),
            2 => kernel!(i16, Extremum<i32x8<S>>),
            4 => kernel!(i32, Extremum<i32x8<S>>),
            _ => kernel!(i64, Extremum<i64x8<S>>),
        },
        (Family::Position, _) => match input.size() {
            1 => kernel!(i8, Position<i32x8<S>>),
            2 => kernel!(i16, Position<i32x8<S>>),
            4 => kernel!(i32, Position<i32x8<S>>),
            _ => kernel!(i64, Position<i64x8<S>>),
        },
    };
    Choice { kernel, conversion: conversion(rule) }
}

fn conversion(rule: &Rule) -> Conversion {
    match rule.op.family() {
        Family::Sum(Term::Nonzero) => Conversion::Nonzero,
        Family::Sum(_) | Family::Extremum | Family::Position if rule.input == DType::Bool => {
            Conversion::Nonzero
        }
        Family::Sum(Term::Magnitude) => Conversion::Magnitude,
        Family::Extremum | Family::Position => Conversion::Bits,
        Family::Exponentials => Conversion::Nearest,
        _ => Conversion::Value,
    }
}
