//! A formula, and the loops that run it over columns of f64 on the CPU.

use truesum::driver::File;
use truesum_simd::{Level, vectorized};

use crate::primitives::{MOST_FOLDS, RowState};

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
    pub totals: [f64; MOST_FOLDS],
    /// The length of every column.
    pub len: usize,
    pub inputs: &'a [f64],
    pub results: &'a mut [f64],
}

pub trait Evaluate<const INPUTS: usize> {
    const IS_FUSED: bool;

    fn evaluate(row: &mut RowState, inputs: [f64; INPUTS]);

    fn trial() -> RowState {
        let mut row = RowState::default();
        Self::evaluate(&mut row, [0.0; INPUTS]);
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

    #[inline(always)]
    fn columns<const PASS: usize>(Pass { totals, len, inputs, results, .. }: Pass<'_>) {
        let count = if Self::IS_FUSED { crate::primitives::MOST_OUTPUTS } else { 1 };
        assert!(inputs.len() >= INPUTS * len && results.len() >= count * len);
        for at in 0..len {
            let (mut row, mut values) = (RowState { totals, ..RowState::default() }, [0.0; INPUTS]);
            for (slot, value) in values.iter_mut().enumerate() {
                // SAFETY: the length was checked above. A check here would keep the loop from being vectorised.
                *value = unsafe { *inputs.get_unchecked(slot * len + at) };
            }
            Self::evaluate(&mut row, values);
            let given = if PASS == LAST_PASS { &row.outputs[..row.written] } else { &row.terms[PASS..=PASS] };
            for (slot, &value) in given.iter().enumerate() {
                // SAFETY: as above.
                unsafe { *results.get_unchecked_mut(slot * len + at) = value };
            }
        }
    }
}
