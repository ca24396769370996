//! The back end for WebGPU, whose kernels add, compare, divide and round in 32-bit integers.
//!
//! Nothing but a product is estimated: each thread holds an exact partial, passes merge those, and the last
//! one rounds on the device. A feed is cut into boxes of outputs, and each box into pieces of positions,
//! until every launch is within the device's limits.

mod launch;
mod mapping;
mod shader;
mod variants;

use launch::{Partials, Pass};
use mapping::Mapping;
use shader::{FAULTS, Shader};
use truesum_device::{Buffer, Gpu, Window};
pub use variants::wgsl_sources;

use crate::feed::{Feed, Piece, Reducer};
use crate::variant::Variant;
use truesum_exact::{Error, Result, Terms, refuse};
use truesum_plan::{Dims, Grid, OUT, Offsets, Plan, reach};

/// The partials of one pass take at most this much.
const PARTIALS_BYTES: usize = 32 << 20;
/// With these, thread numbers and positions stay inside 31 bits.
const MOST_OUTPUTS: usize = 1 << 25;
const MOST_POSITIONS: usize = 1 << 30;
/// The words in which a product is first tried.
const FIRST_PRODUCT_WORDS: usize = 4;
/// A product that this many words leave undecided is within 2^-1990 of a tie.
const MOST_PRODUCT_WORDS: usize = 64;

#[derive(Clone, Copy)]
pub struct Passes<'a> {
    gpu: &'a Gpu,
    shader: Shader<'a>,
}

impl Reducer for Passes<'_> {
    fn room(&self) -> (usize, usize) {
        // A product's partial may grow, and streamed outputs cannot be cut up afterwards.
        let widest = Shader { product_words: MOST_PRODUCT_WORDS, ..self.shader };
        (widest.partial_bytes(), MOST_OUTPUTS.min(self.binding_bytes() / 16))
    }

    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize> {
        let (mut passes, mut recomputed) = (*self, 0);
        loop {
            let undecided = passes.attempt(feed, out)?;
            recomputed = recomputed.max(undecided);
            passes.shader.product_words *= 2;
            if undecided == 0 {
                return Ok(recomputed);
            } else if passes.shader.product_words > MOST_PRODUCT_WORDS {
                refuse!(Unsupported, "this product is too near a tie for {}; use cpu", self.gpu);
            }
        }
    }
}

impl<'a> Passes<'a> {
    pub fn new(gpu: &'a Gpu, variant: Variant<'a>) -> Passes<'a> {
        Passes {
            gpu,
            shader: Shader { variant, software: gpu.info().software, product_words: FIRST_PRODUCT_WORDS },
        }
    }

    fn binding_bytes(&self) -> usize {
        self.gpu.limits().binding_bytes as usize
    }

    /// How many partials one pass may leave.
    fn capacity(&self) -> usize {
        PARTIALS_BYTES.min(self.binding_bytes()) / self.shader.partial_bytes()
    }

    /// Fills `out`, and returns how many outputs are undecided.
    fn attempt(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize> {
        if self.capacity() == 0 {
            refuse!(Unsupported, "{} is limited to bindings too small for this reduction; use cpu", self.gpu);
        }
        let (rule, faults) = (self.shader.variant.rule, self.gpu.allocate(4 * FAULTS.len())?);
        // Reading the faults costs as much as a small reduction, so it is left out where none can arise.
        let may_fault = match rule.terms() {
            _ if self.shader.software => true,
            Terms::Least | Terms::Greatest => self.shader.variant.masked || rule.skip_nan,
            terms => matches!(terms, Terms::Factors | Terms::Weighted) || rule.output.is_integer(),
        };
        if may_fault {
            faults.zero()?;
        }
        match feed {
            Feed::Streamed { .. } => self.reduce_box(feed, out, &faults)?,
            Feed::Resident(whole) => {
                for (at, kept) in self.boxes_of_outputs(&whole.plan).boxes() {
                    let plan =
                        Plan { start: whole.plan.start + at, kept, reduced: whole.plan.reduced.clone() };
                    self.reduce_box(&Feed::Resident(Piece { plan, ..*whole }), out, &faults)?;
                }
            }
        }
        let mut counts = [0u32; FAULTS.len()];
        if may_fault { faults.read(0, bytemuck::cast_slice_mut(&mut counts)) } else { self.gpu.finish() }?;
        let [cut_short, empty, overflowed, weightless, undecided] = counts;
        if cut_short > 0 {
            refuse!(Unsupported, "the driver of {} cut a loop short; use cpu", self.gpu);
        }
        match (empty, overflowed, weightless) {
            (1.., ..) => Err(rule.empty()),
            (_, 1.., _) => Err(Error::Overflow(rule.output)),
            (.., 1..) => Err(Error::ZeroWeights),
            _ => Ok(undecided as usize),
        }
    }

    /// How far apart the elements of one launch may start, once its window is aligned at both ends.
    fn room_in_a_window(&self) -> isize {
        self.binding_bytes() as isize - (Window::ALIGNMENT + 32) as isize
    }

    /// Outputs keep their positions together where those take at most half a window.
    fn boxes_of_outputs<'p>(&self, plan: &'p Plan) -> Grid<'p> {
        let (room, mut positions) = (self.room_in_a_window(), reach(&plan.reduced));
        positions[OUT] = 0;
        let is_whole = positions.0.iter().all(|&bytes| bytes <= room / 2);
        let needs_no_partials = is_whole && plan.positions() <= self.shader.longest_walk();
        let left = Offsets(positions.0.map(|bytes| room - bytes.min(room / 2)));
        Grid::at_most(&plan.kept, if needs_no_partials { MOST_OUTPUTS } else { self.capacity() }).within(left)
    }

    fn pieces_of_positions<'p>(&self, plan: &'p Plan) -> Grid<'p> {
        let mut left = Offsets([self.room_in_a_window(); 4]) - reach(&plan.kept);
        // Along reduced axes, that slot holds the weights of an index.
        left[OUT] = isize::MAX;
        let most = self.shader.longest_walk() * (self.capacity() / plan.outputs()).max(1);
        Grid::at_most(&plan.reduced, most.min(MOST_POSITIONS)).within(left)
    }

    /// Each piece's pass takes in the partials of the one before. Passes with no elements then merge them.
    fn reduce_box(&self, feed: &Feed<'_>, out: &Buffer, faults: &Buffer) -> Result<()> {
        let mut partials = None::<Partials>;
        feed.each(&mut |whole| {
            let pieces = self.pieces_of_positions(&whole.plan);
            let is_alone = feed.pieces() == 1 && pieces.count() == 1;
            for (mut at, reduced) in pieces.boxes() {
                let first_index = whole.first_index + std::mem::take(&mut at[OUT]);
                let plan = Plan { start: whole.plan.start + at, kept: whole.plan.kept.clone(), reduced };
                let (piece, earlier) = (Piece { plan, first_index, ..*whole }, partials.take());
                let mapping =
                    Mapping::of_elements(self, &piece, earlier.as_ref().map_or(0, |earlier| earlier.slots));
                let finishes = is_alone && mapping.slots() == 1;
                partials = self.launch(&Pass { piece: &piece, mapping, earlier, finishes }, out, faults)?;
            }
            Ok(())
        })?;
        let outputs = feed.plan();
        let plan = Plan::new(outputs.start, Dims::new(), Dims::new(), false);
        let nothing =
            Piece { inputs: [None; 3], plan: Plan { kept: outputs.kept.clone(), ..plan }, first_index: 0 };
        while let Some(earlier) = partials {
            let mapping = Mapping::of_partials(self, feed.outputs(), earlier.slots);
            let pass =
                Pass { piece: &nothing, mapping, earlier: Some(earlier), finishes: mapping.slots() == 1 };
            partials = self.launch(&pass, out, faults)?;
        }
        Ok(())
    }
}
