//! A formula, and the loops that run it over columns of f64 on the CPU.

use truesum::driver::File;
use truesum_simd::{Level, vectorized};

use crate::primitives::{MOST_FOLDS, MOST_OUTPUTS, RowState};

/// One of the functions in `kernels/formulas`.
pub struct Formula {
    pub(crate) name: &'static str,
    pub(crate) inputs: usize,
    /// Whether it takes a row. The others return their one output.
    pub(crate) is_fused: bool,
    /// Names it to the kernel.
    pub(crate) choice: File,
    /// Runs it on zeros, which counts its folds and outputs.
    pub(crate) trial: fn() -> RowState,
    pub(crate) pass: fn(Level, Pass<'_>),
}

impl Formula {
    /// The name of its function.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many inputs it takes.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// How many outputs it gives.
    pub fn outputs(&self) -> usize {
        (self.trial)().written
    }

    /// How many maxima and sums it takes along each row.
    pub fn folds(&self) -> usize {
        (self.trial)().folds
    }
}

/// Stands for the pass that follows the folds.
pub const LAST_PASS: usize = MOST_FOLDS;

/// A pass writes one fold's terms to the first column of results, and the last pass writes a column for each output.
pub struct Pass<'a> {
    pub number: usize,
    pub row_length: f64,
    pub totals: [f64; MOST_FOLDS],
    /// The length of every column.
    pub len: usize,
    pub inputs: &'a [f64],
    pub results: &'a mut [f64],
}

pub trait Evaluate {
    const INPUTS: usize;
    const IS_FUSED: bool;
    /// The columns of results that it needs.
    const RESULTS: usize = if Self::IS_FUSED { MOST_OUTPUTS } else { 1 };

    fn evaluate(row: &mut RowState, next_input: impl FnMut() -> f64);

    fn trial() -> RowState {
        let mut row = RowState::default();
        Self::evaluate(&mut row, || 0.0);
        row
    }

    fn pass(level: Level, pass: Pass<'_>) {
        match pass.number {
            0 if Self::IS_FUSED => vectorized!(level, Self::columns::<0>(pass)),
            1 if Self::IS_FUSED => vectorized!(level, Self::columns::<1>(pass)),
            2 if Self::IS_FUSED => vectorized!(level, Self::columns::<2>(pass)),
            3 if Self::IS_FUSED => vectorized!(level, Self::columns::<3>(pass)),
            _ => vectorized!(level, Self::columns::<LAST_PASS>(pass)),
        }
    }

    /// The compiler vectorises the loop only if it has no check and no other loop inside it, however short.
    #[inline(always)]
    fn columns<const PASS: usize>(Pass { row_length, totals, len, inputs, results, .. }: Pass<'_>) {
        assert!(inputs.len() >= Self::INPUTS * len && results.len() >= Self::RESULTS * len);
        for at in 0..len {
            let (mut row, mut slots) = (RowState { length: row_length, totals, ..RowState::default() }, 0..);
            // SAFETY: the length was checked above, and the formula asks for each input once.
            Self::evaluate(&mut row, || unsafe {
                *inputs.get_unchecked(slots.next().unwrap_or(0) * len + at)
            });
            let mut give = |slot: usize| {
                if slot < if PASS == LAST_PASS { row.written.min(Self::RESULTS) } else { 1 } {
                    let value =
                        if PASS == LAST_PASS { row.outputs[slot] } else { row.terms[PASS % MOST_FOLDS] };
                    // SAFETY: the length was checked above.
                    unsafe { *results.get_unchecked_mut(slot * len + at) = value };
                }
            };
            let _: [(); MOST_OUTPUTS] = [give(0), give(1), give(2), give(3)];
        }
    }
}
