//! Cuts products into blocks of entries, and takes each through the passes that it needs.

use std::cell::RefCell;
use std::ops::Range;

use truesum_cpu::redo;
use truesum_exact::{DType, Result, try_filled};
use truesum_plan::{BIAS, Dim, Job, MatrixJob, Memory, OUT, Offsets, Pivots, SECOND, VALUES, locate};
use truesum_simd::lanes::*;
use truesum_simd::{Cpu, Level, Threads, vectorized};

use crate::estimate::{Estimate, Fine};
use crate::factor::Factor;
use crate::few_rows::FEW_ROWS;
use crate::finish::Target;
use crate::panels::Panels;
use crate::{fine, rough};

/// The most rows and columns in a block. Each packs its own lines, which costs a few percent at this size.
const SIDE: usize = 480;
const FEW_ROWS_WIDTH: usize = 1056;
/// Blocks are not made smaller than this to give each thread some; the depth is cut instead.
const LEAST_SIDE: usize = 48;
/// Sides are multiples of every kernel's tile.
const GRAIN: usize = 24;
/// A part of the depth has at least so many elements, and at most about so many products, after which it can be interrupted.
const LEAST_DEPTH: usize = 512;
const MOST_PRODUCTS: usize = 1 << 30;
/// Redoing a block in the fine kernel, or in its deep form, costs as much as settling one in so many of its entries exactly.
const FINE_CROWD: usize = 32;
const DEEP_CROWD: usize = 12;

thread_local! {
    static PANELS: RefCell<[Panels; 2]> = RefCell::default();
}

type Kernel<E> = dyn Fn(Level, &[Factor<'_>; 2], &mut [Panels; 2]) -> E + Sync;

struct Block {
    matrix: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    at: Offsets,
}

struct Blocks<'a> {
    job: &'a MatrixJob<'a>,
    pivots: Pivots<'a>,
    level: Level,
    threads: Threads,
    /// A block's rows and columns, and how many there are down and across a matrix.
    sides: [usize; 2],
    counts: [usize; 2],
    parts: usize,
}

impl<'a> Blocks<'a> {
    fn new(settings: &Cpu, job: &'a MatrixJob<'a>, pivots: Pivots<'a>) -> Result<Blocks<'a>> {
        let (plan, depth) = (&job.plan, job.plan.depth.len);
        let lens = [plan.rows.len, plan.columns.len];
        // In the time that a sum takes for an element.
        let work = (plan.matrices() * (lens[0] + LANES) * lens[1]).saturating_mul(depth + 32) / LANES;
        let threads = Threads::helping_caller(settings, work)?;
        let (width, least) =
            if lens[0] <= FEW_ROWS { (FEW_ROWS_WIDTH, 4 * LEAST_SIDE) } else { (SIDE, LEAST_SIDE) };
        let mut counts = [lens[0].div_ceil(SIDE), lens[1].div_ceil(width)];
        let is_even = |blocks: usize| 8 * blocks >= 7 * blocks.next_multiple_of(threads.count());
        while !is_even(plan.matrices() * counts[0] * counts[1]) {
            let longer = usize::from(lens[1] / counts[1] >= lens[0] / counts[0]);
            if lens[longer] / (counts[longer] + 1) < least {
                break;
            }
            counts[longer] += 1;
        }
        let sides = [0, 1].map(|axis| lens[axis].div_ceil(counts[axis]).next_multiple_of(GRAIN));
        let counts = [0, 1].map(|axis| lens[axis].div_ceil(sides[axis]));
        let shared = (threads.count() / (plan.matrices() * counts[0] * counts[1])).min(depth / LEAST_DEPTH);
        let parts = shared.max(depth.div_ceil(MOST_PRODUCTS / (sides[0] * sides[1]))).max(1);
        Ok(Blocks { job, pivots, level: settings.level()?, threads, sides, counts, parts })
    }

    fn fold<R: Send>(
        &self,
        map: &(dyn Fn(Block) -> Result<R> + Sync),
        join: &(dyn Fn(R, R) -> Result<R> + Sync),
    ) -> Result<R> {
        let (plan, [down, across]) = (&self.job.plan, self.counts);
        let block = |index: usize| {
            let (matrix, row, column) = (
                index / across / down,
                index / across % down * self.sides[0],
                index % across * self.sides[1],
            );
            let at = plan.start
                + locate(&plan.batches, matrix)
                + plan.rows.step * row
                + plan.columns.step * column;
            let (rows, columns) = (
                row..plan.rows.len.min(row + self.sides[0]),
                column..plan.columns.len.min(column + self.sides[1]),
            );
            map(Block { matrix, rows, columns, at })
        };
        self.threads.enter(|| self.threads.fold(0..plan.matrices() * down * across, &block, join))
    }

    fn axes(&self, block: &Block) -> [Dim; 2] {
        [
            Dim { len: block.rows.len(), ..self.job.plan.rows },
            Dim { len: block.columns.len(), ..self.job.plan.columns },
        ]
    }

    fn estimate<E: Estimate>(&self, block: &Block, kernel: &Kernel<E>) -> Result<E> {
        let (plan, axes) = (&self.job.plan, self.axes(block));
        let factors = [(VALUES, &block.rows), (SECOND, &block.columns)].map(|(slot, lines)| {
            let (operand, is_along_depth) = (self.job.factors[slot], plan.lies_along_depth(slot));
            // SAFETY: these are some of the plan's lines.
            let mut factor = unsafe {
                Factor::new(operand, slot, block.at[slot], [axes[slot], plan.depth], is_along_depth)
            };
            factor.pivots = self.pivots[slot].get(lines.clone()).unwrap_or_default();
            factor
        });
        let (depth, each) = (plan.depth.len, plan.depth.len.div_ceil(self.parts));
        let part = |part: usize| {
            let factors =
                factors.map(|factor| factor.some_depth(depth.min(part * each)..depth.min((part + 1) * each)));
            Ok(PANELS.with_borrow_mut(|panels| kernel(self.level, &factors, panels)))
        };
        if self.threads.count() == 1 {
            // A fold would keep an estimate at each level of its tree.
            let add = |sum: E, nth| {
                self.threads.check_interrupt().and_then(|()| Ok(sum.merged(self.level, part(nth)?)))
            };
            return (1..self.parts).try_fold(part(0)?, add);
        }
        self.threads.fold(0..self.parts, &part, &|head, tail| Ok(head.merged(self.level, tail)))
    }

    fn finely(&self, block: &Block, is_deep: bool) -> Result<Fine> {
        self.estimate(block, &move |level, factors, panels| fine::estimate(level, factors, panels, is_deep))
    }

    /// Takes a block through finer and finer passes while they repay their cost, and lists the entries that are left undecided.
    fn decide(&self, block: &Block, out: Memory<'_>) -> Result<Vec<[usize; 2]>> {
        let are_few = |left: &[[usize; 2]], crowd: usize| {
            left.len() <= 1 + block.rows.len() * block.columns.len() / crowd
        };
        if self.job.rule.suits_rough_product() {
            let left = self.store(block, &self.estimate(block, &rough::estimate)?, out);
            if are_few(&left, FINE_CROWD) {
                return Ok(left);
            }
        }
        let left = self.store(block, &self.finely(block, false)?, out);
        if are_few(&left, DEEP_CROWD) || !self.job.rule.output.is_float() {
            return Ok(left);
        }
        Ok(self.store(block, &self.finely(block, true)?, out))
    }

    /// Stores a block's entries, and lists those that are undecided.
    fn store<E: Estimate>(&self, block: &Block, estimate: &E, out: Memory<'_>) -> Vec<[usize; 2]> {
        let (job, [rows, columns]) = (self.job, self.axes(block));
        let has_long_integers =
            job.factors.iter().chain(&job.bias).any(|operand| operand.dtype.lane() != DType::F64);
        PANELS.with_borrow_mut(|[panels, _]| {
            if let Some(bias) = job.bias {
                let rows = if rows.step[BIAS] == 0 { Dim::ONCE } else { rows };
                // SAFETY: the bias has an element for each entry.
                let bias = unsafe { Factor::new(bias, BIAS, block.at[BIAS], [columns, rows], false) };
                panels.pack(self.level, &bias, LANES, columns.len.div_ceil(LANES));
            }
            let (first, bias) = (out.host(block.at[OUT]), job.bias.map(|_| &*panels));
            let target = Target { first, rows, columns, dtype: job.rule.output, bias, has_long_integers };
            // SAFETY: each entry is in one block.
            vectorized!(self.level, simd => unsafe { target.store(simd, estimate) })
        })
    }
}

/// Runs products that have at least one entry. Returns how many entries were recomputed exactly.
pub fn multiply(settings: &Cpu, job: &MatrixJob<'_>, out: Memory<'_>) -> Result<usize> {
    let is_tall = job.plan.columns.len <= FEW_ROWS && job.plan.columns.len < job.plan.rows.len;
    let job = &if is_tall { job.transposed() } else { job.clone() };
    let (blocks, plan) = (Blocks::new(settings, job, [&[]; 2])?, &job.plan);
    let dots = Job {
        rule: job.rule,
        inputs: [Some(job.factors[0]), Some(job.factors[1]), None],
        plan: plan.dot_products(),
    };
    let block = |block: Block| {
        let undecided = blocks.decide(&block, out)?;
        let first_row = block.matrix * plan.rows.len + block.rows.start;
        let index =
            |[row, column]: [usize; 2]| (first_row + row) * plan.columns.len + block.columns.start + column;
        let outputs = Vec::from_iter(undecided.into_iter().map(index));
        redo::settle(&dots, job.bias, blocks.level, &blocks.threads, &outputs, out).map(|()| outputs.len())
    };
    blocks.fold(&block, &|a, b| Ok(a + b))
}

/// Estimates one product of centred factors, row by row. Each entry is the high part, the low part and the error of a ball.
pub fn centred_products(settings: &Cpu, job: &MatrixJob<'_>, pivots: Pivots<'_>) -> Result<Vec<[f64; 3]>> {
    let (blocks, width) = (Blocks::new(settings, job, pivots)?, job.plan.columns.len);
    let estimate = |block: Block| Ok(vec![(blocks.finely(&block, false)?, block)]);
    let mut balls = try_filled([0.0; 3], job.plan.entries())?;
    for (fine, block) in blocks.fold(&estimate, &|head, tail| Ok(head.into_iter().chain(tail).collect()))? {
        for (row, balls) in
            balls.chunks_exact_mut(width).skip(block.rows.start).take(block.rows.len()).enumerate()
        {
            fine.copy_row(blocks.level, row, &mut balls[block.columns.clone()]);
        }
    }
    Ok(balls)
}
