//! Which files and constants make the kernel for a pass, and what its partials cost.

use truesum_device::{BLOCK_SIZE, Source, kernel_file};

use crate::variant::{Variant, operation_constants, span_of};
use truesum_exact::{DType, Finisher, Ratio, Terms};

/// The counters of `faults`, in order.
pub const FAULTS: [&str; 5] =
    ["FAULT_CUT_SHORT", "FAULT_EMPTY", "FAULT_OVERFLOW", "FAULT_ZERO_WEIGHTS", "FAULT_UNDECIDED"];

/// The words of workgroup memory that every WebGPU device has.
const SHARED_WORDS: usize = 4096;
/// The fewest threads that are worth a workgroup.
const LEAST_THREADS: usize = 32;

/// How a pass reads elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Walk {
    None,
    Singles,
    Packs,
    /// Sums of f32 and of their squares, in batches of this many sets of four.
    Batches {
        packed: bool,
        quads: usize,
    },
}

/// All that a kernel's text depends on of its pass.
pub struct Duties {
    pub walk: Walk,
    pub lanes: usize,
    pub joined: usize,
    pub positions: usize,
    pub reduced_rank: usize,
    /// Whether it takes in an earlier pass's partials.
    pub absorbs: bool,
    pub finishes: bool,
}

#[derive(Clone, Copy)]
pub struct Shader<'a> {
    pub variant: Variant<'a>,
    pub software: bool,
    pub product_words: usize,
}

impl Shader<'_> {
    /// The same for the terms of the linear and of the quadratic sum.
    fn spans(&self) -> [Option<[i32; 2]>; 2] {
        let (rule, terms) = (self.variant.rule, self.variant.rule.terms());
        let [x, y] =
            [rule.input, rule.second.filter(|_| terms.is_paired()).unwrap_or(rule.input)].map(span_of);
        let linear = if terms == Terms::Nonzeros { span_of(DType::Bool) } else { y };
        [
            terms.has_linear_sum().then_some(linear),
            terms.has_quadratic_sum().then_some([x[0] + y[0], x[1] + y[1]]),
        ]
    }

    /// The digits of the linear and the quadratic sum. A sum of 2^53 terms has its top bit in digit
    /// (bits + 52) / 16. Carrying may use the next, and taking the total reads one more. A variance
    /// multiplies the squares by the count, which takes four more.
    fn digits(&self) -> [usize; 2] {
        let ([linear, quadratic], spare) =
            (self.spans(), if self.variant.rule.terms() == Terms::Moments { 7 } else { 3 });
        [(linear, 3), (quadratic, spare)]
            .map(|(span, spare)| span.map_or(0, |[_, bits]| (bits as usize + 52) / 16 + spare))
    }

    /// The words in a partial. Each family's file asserts this.
    fn cells(&self) -> usize {
        match self.variant.rule.terms() {
            _ if self.variant.rule.definition.finisher == Finisher::Index => 6,
            Terms::Least | Terms::Greatest => 4,
            Terms::Factors => 5 + self.product_words,
            _ => 5 + self.digits().iter().sum::<usize>(),
        }
    }

    pub fn partial_bytes(&self) -> usize {
        4 * self.cells()
    }

    fn shares_cells(&self) -> bool {
        self.cells() * LEAST_THREADS <= SHARED_WORDS && self.product_words <= 8
    }

    /// The threads in a workgroup that joins this many lanes.
    pub fn threads(&self, joined: usize) -> usize {
        if joined > 1 { self.most_joined() } else { BLOCK_SIZE / 2 }
    }

    /// The most lanes that a workgroup can join.
    pub fn most_joined(&self) -> usize {
        if self.shares_cells() { BLOCK_SIZE.min(1 << (SHARED_WORDS / self.cells()).ilog2()) } else { 1 }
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

    pub fn source(&self, pass: &Duties) -> Source {
        let rule = self.variant.rule;
        let (positions, threads) = (pass.positions, self.threads(pass.joined));
        let is_one_batch = matches!(pass.walk, Walk::Batches { quads, .. } if positions <= 4 * quads);
        let is_scaling =
            rule.is_float_sum() && (rule.definition.ratio() == Ratio::TOTAL || positions.is_power_of_two());
        let rounds_from_registers = pass.finishes && pass.lanes == 1 && is_one_batch && is_scaling;
        let mut files = vec![
            kernel_file!("wgsl/wide.wgsl"),
            kernel_file!("wgsl/job.wgsl"),
            kernel_file!("wgsl/element.wgsl"),
            kernel_file!("wgsl/round.wgsl"),
            kernel_file!("wgsl/reduce.wgsl"),
            if pass.joined > 1 || rounds_from_registers {
                kernel_file!("wgsl/cells/shared.wgsl")
            } else {
                kernel_file!("wgsl/cells/private.wgsl")
            },
        ];
        let mut defines = Vec::with_capacity(48);
        match pass.walk {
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
        match rule.terms() {
            Terms::Least | Terms::Greatest => files.push(kernel_file!("wgsl/families/extremum.wgsl")),
            Terms::Factors => {
                files.push(kernel_file!("wgsl/families/product.wgsl"));
                defines.push(("PRODUCT_WORDS", self.product_words as i64));
            }
            _ => {
                files.extend([
                    kernel_file!("wgsl/superaccumulator.wgsl"),
                    kernel_file!("wgsl/finisher.wgsl"),
                    kernel_file!("wgsl/families/sums.wgsl"),
                ]);
                defines.extend(self.sums_defines());
            }
        }
        defines.extend(self.variant.element_defines());
        defines.extend(operation_constants(rule.definition));
        defines.extend(FAULTS.into_iter().zip(0..));
        defines.extend([
            ("CELLS", self.cells() as i64),
            ("THREADS", threads as i64),
            ("SEATS", if rounds_from_registers { LEAST_THREADS } else { threads } as i64),
            ("SOFTWARE", self.software.into()),
            ("REDUCED_RANK", pass.reduced_rank.min(3) as i64),
            ("ABSORBS", pass.absorbs.into()),
            ("JOINS", (pass.joined > 1).into()),
            ("FINISHES", pass.finishes.into()),
        ]);
        files.extend(rounds_from_registers.then_some(kernel_file!("wgsl/one_batch.wgsl")));
        Source { entry: if rounds_from_registers { "reduce_one_batch" } else { "reduce" }, files, defines }
    }

    fn sums_defines(&self) -> [(&'static str, i64); 5] {
        let (rule, [linear, quadratic]) = (self.variant.rule, self.digits());
        // The divisor is any weights' sum times some counts of up to 53 bits, with a bit to spare.
        let (ratio, weights) =
            (rule.definition.ratio(), if rule.terms() == Terms::Weighted { linear / 2 } else { 0 });
        let divisor_words =
            weights + (53 * (usize::from(ratio.counts) + usize::from(ratio.ddof.is_some())) + 2).div_ceil(32);
        let least = self.spans().map(|span| span.map_or(0, |[least, _]| least.into()));
        [
            ("LINEAR_DIGITS", linear as i64),
            ("LINEAR_LEAST", least[0]),
            ("QUADRATIC_DIGITS", quadratic as i64),
            ("QUADRATIC_LEAST", least[1]),
            ("DIVISOR_WORDS", divisor_words as i64),
        ]
    }
}
