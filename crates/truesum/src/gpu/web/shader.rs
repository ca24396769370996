//! Which files and constants make the kernel for a pass, and what its partials cost.

use truesum_device::{GROUP_SIZE, Source, kernel_file};

use super::launch::{Pass, axes_in_use};
use crate::Op;
use crate::gpu::Variant;
use crate::op::Family;

/// The counters of `faults`, in order.
pub(super) const FAULTS: [&str; 5] =
    ["FAULT_CUT_SHORT", "FAULT_EMPTY", "FAULT_OVERFLOW", "FAULT_ZERO_WEIGHTS", "FAULT_UNDECIDED"];

/// The words of workgroup memory that every WebGPU device has.
const SHARED_WORDS: usize = 4096;
/// The fewest threads that are worth a group.
const LEAST_THREADS: usize = 32;

/// How a pass reads elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Walk {
    None,
    Singles,
    Packs,
    /// Plain sums of f32, in batches of this many sets of four.
    Batches {
        packed: bool,
        quads: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Shader<'a> {
    pub variant: Variant<'a>,
    pub software: bool,
    pub product_words: usize,
}

impl Shader<'_> {
    /// The digits of the linear and the quadratic sum. A sum of 2^53 terms has its top bit in digit
    /// (bits + 52) / 16. Carrying may use the next, and taking the total reads one more. A variance
    /// multiplies the squares by the count, which takes four more.
    fn digits(&self) -> [usize; 2] {
        let rule = self.variant.rule;
        let linear =
            Some(rule.linear().1).filter(|_| !matches!(rule.op, Op::Dot | Op::SumSquares | Op::Norm2));
        let spare = if matches!(rule.op, Op::Var | Op::Std) { 7 } else { 3 };
        [(linear, 3), (rule.quadratic(), spare)]
            .map(|(span, spare)| span.map_or(0, |span| (span.bits as usize + 52) / 16 + spare))
    }

    /// The words in a partial. Each family's file asserts this.
    fn cells(&self) -> usize {
        match self.variant.rule.op.family() {
            Family::Extremum => 4,
            Family::Position => 6,
            Family::Product => 5 + self.product_words,
            _ => 5 + self.digits().iter().sum::<usize>(),
        }
    }

    pub fn partial_bytes(&self) -> usize {
        4 * self.cells()
    }

    fn shares_cells(&self) -> bool {
        self.cells() * LEAST_THREADS <= SHARED_WORDS && self.product_words <= 8
    }

    /// The threads in a group that joins this many lanes.
    pub fn threads(&self, joined: usize) -> usize {
        if joined > 1 { self.most_joined() } else { GROUP_SIZE / 2 }
    }

    /// The most lanes that a group can join.
    pub fn most_joined(&self) -> usize {
        if self.shares_cells() { GROUP_SIZE.min(1 << (SHARED_WORDS / self.cells()).ilog2()) } else { 1 }
    }

    /// The most elements for one thread. A desktop resets a GPU whose launch takes seconds, and a software
    /// driver allows a thread 65,535 turns of its loops. Of those, finishing takes up to 20,000, and an
    /// element up to 30 for its axes and 20 for its digits, or three for each word of a product.
    pub fn longest_walk(&self) -> usize {
        (if self.software { 1 << 11 } else { 1 << 16 }) / self.product_words
    }

    /// The most partials for one thread. Each of a product's takes words^2 turns.
    pub fn fan_in(&self) -> usize {
        if self.product_words > 16 { 4 } else { 16 }
    }

    pub fn source(&self, pass: &Pass<'_>) -> Source {
        let rule = self.variant.rule;
        let (positions, threads) = (pass.piece.plan.positions(), self.threads(pass.mapping.joined));
        let is_one_batch = matches!(pass.mapping.walk, Walk::Batches { quads, .. } if positions <= 4 * quads);
        let is_scaling = rule.op != Op::Mean || positions.is_power_of_two();
        let is_brief = pass.finishes && pass.mapping.lanes == 1 && is_one_batch && is_scaling;
        let mut files = vec![
            kernel_file!("wgsl/wide.wgsl"),
            kernel_file!("wgsl/job.wgsl"),
            kernel_file!("wgsl/element.wgsl"),
            kernel_file!("wgsl/round.wgsl"),
            kernel_file!("wgsl/reduce.wgsl"),
            if pass.mapping.joined > 1 || is_brief {
                kernel_file!("wgsl/cells/shared.wgsl")
            } else {
                kernel_file!("wgsl/cells/private.wgsl")
            },
        ];
        let mut defines = Vec::with_capacity(48);
        match pass.mapping.walk {
            Walk::None => files.push(kernel_file!("wgsl/walks/none.wgsl")),
            Walk::Singles => {
                files.extend([kernel_file!("wgsl/walks/loop.wgsl"), kernel_file!("wgsl/walks/singles.wgsl")])
            }
            Walk::Packs => {
                files.extend([kernel_file!("wgsl/walks/loop.wgsl"), kernel_file!("wgsl/walks/packs.wgsl")])
            }
            Walk::Batches { packed, quads } => {
                let loads = if packed {
                    kernel_file!("wgsl/walks/packed_quads.wgsl")
                } else {
                    kernel_file!("wgsl/walks/strided_quads.wgsl")
                };
                files.extend([kernel_file!("wgsl/walks/batches.wgsl"), loads]);
                defines.extend([("PACKED", packed.into()), ("QUADS", quads as i64)]);
            }
        }
        match rule.op.family() {
            Family::Extremum | Family::Position => files.push(kernel_file!("wgsl/families/extremum.wgsl")),
            Family::Product => {
                files.push(kernel_file!("wgsl/families/product.wgsl"));
                defines.push(("PRODUCT_WORDS", self.product_words as i64));
            }
            _ => {
                files.extend([
                    kernel_file!("wgsl/digits.wgsl"),
                    kernel_file!("wgsl/quotient.wgsl"),
                    kernel_file!("wgsl/families/sums.wgsl"),
                ]);
                defines.extend(self.sums_defines());
            }
        }
        defines.extend(self.variant.element_defines());
        defines.extend(Op::ALL.iter().map(|&op| (op.flag(), i64::from(op == rule.op))));
        defines.extend(FAULTS.into_iter().zip(0..));
        defines.extend([
            ("CELLS", self.cells() as i64),
            ("THREADS", threads as i64),
            ("SEATS", if is_brief { LEAST_THREADS } else { threads } as i64),
            ("SOFTWARE", self.software.into()),
            ("REDUCED_RANK", axes_in_use(&pass.piece.plan.reduced).count().min(3) as i64),
            ("ABSORBS", pass.earlier.is_some().into()),
            ("JOINS", (pass.mapping.joined > 1).into()),
            ("FINISHES", pass.finishes.into()),
        ]);
        files.extend(is_brief.then_some(kernel_file!("wgsl/brief.wgsl")));
        Source { entry: if is_brief { "reduce_briefly" } else { "reduce" }, files, defines }
    }

    fn sums_defines(&self) -> [(&'static str, i64); 5] {
        let (rule, [linear, quadratic]) = (self.variant.rule, self.digits());
        // The divisor is the weights' sum, a product of two counts, or a count.
        let divisor_words = match rule.op {
            Op::Average => linear / 2 + 1,
            Op::Var | Op::Std => 4,
            _ => 2,
        };
        [
            ("LINEAR_DIGITS", linear as i64),
            ("LINEAR_LEAST", rule.linear().1.least.into()),
            ("QUADRATIC_DIGITS", quadratic as i64),
            ("QUADRATIC_LEAST", rule.quadratic().map_or(0, |span| span.least.into())),
            ("DIVISOR_WORDS", divisor_words as i64),
        ]
    }
}
