//! The shaders that passes can ask for, listed without a device.

use std::collections::HashSet;

use truesum_device::Source;
use truesum_exact::{DType, Finisher, Op, Options, Rule, Terms};

use super::shader::{Duties, Shader, Walk};
use super::{FIRST_PRODUCT_WORDS, MOST_PRODUCT_WORDS};
use crate::variant::Variant;

/// Every operation on every type, in every walk that it can take. The other choices multiply into millions, so those take
/// turns, except in the batches of f32, where they select files.
pub fn wgsl_sources() -> Vec<Source> {
    let (mut sources, mut turn) = (Vec::new(), 0);
    for &op in Op::ALL.iter().filter(|op| op.definition().finisher != Finisher::Log) {
        for &input in DType::ALL.iter().filter(|dtype| !dtype.is_complex()) {
            for walk in [Walk::None, Walk::Singles, Walk::Packs] {
                turn += 1;
                // A multiplier with no pattern in its bits keeps the choices from moving in step.
                sources.push(source(op, input, walk, usize::wrapping_mul(turn, 0x9e37_79b9) >> 16));
            }
        }
        let is_batched = matches!(
            op.definition().terms,
            Terms::Values | Terms::Magnitudes | Terms::Squares | Terms::Moments | Terms::Products
        );
        for (packed, quads) in [(false, 1), (false, 4), (true, 1), (true, 4)] {
            if is_batched && (packed || !op.definition().terms.is_paired()) {
                let walk = Walk::Batches { packed, quads };
                sources.extend((0..4).map(|choices| source(op, DType::F32, walk, choices)));
            }
        }
    }
    let mut seen = HashSet::new();
    sources.retain(|source| seen.insert(source.clone()));
    sources
}

fn source(op: Op, input: DType, walk: Walk, choices: usize) -> Source {
    let is_on = |bit: usize| choices >> bit & 1 == 1;
    let rule =
        rule(op, input, is_on(3), is_on(4).then_some([DType::F16, DType::BF16, DType::F64][choices % 3]));
    let product_words = match rule.terms() {
        Terms::Factors => (FIRST_PRODUCT_WORDS << (choices % 5)).min(MOST_PRODUCT_WORDS),
        _ => FIRST_PRODUCT_WORDS,
    };
    let variant = Variant { rule: &rule, masked: is_on(5) && walk != Walk::Packs };
    let shader = Shader { variant, software: is_on(6), product_words };
    let joined = if is_on(0) { shader.most_joined() } else { 1 };
    shader.source(&Duties {
        walk,
        lanes: joined,
        joined,
        positions: 4,
        reduced_rank: 1 + choices % 3,
        absorbs: is_on(2) || walk == Walk::None,
        finishes: is_on(1),
    })
}

/// With the wanted type of result if the operation can give it, and otherwise with the usual one.
fn rule(op: Op, input: DType, skip_nan: bool, wanted: Option<DType>) -> Rule {
    let second = op.definition().terms.is_paired().then_some(input);
    let giving = |dtype| {
        Options { dtype, skip_nan, ..Options::default() }.rule(op.name(), op.definition(), input, second)
    };
    giving(wanted).or_else(|_| giving(None)).expect("it takes every real type").0
}
