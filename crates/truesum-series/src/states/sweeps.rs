//! The loops of any state, as walks see them: one trait, with states as words.

use truesum_exact::DType;
use truesum_simd::lanes::Word;

/// Consecutive elements of eight lanes.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// Every `stride`th of these.
    pub words: &'a [Word],
    pub stride: usize,
    /// For each step, a bit for each lane that is within its series.
    pub present: &'a [u8],
}

impl Run<'_> {
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        Run { words: &self.words[first * self.stride..], present: &self.present[first..][..len], ..self }
    }
}

/// Where a run's results go, with the run's stride. No lane is undecided beforehand.
pub struct Results<'a> {
    pub bits: &'a mut [Word],
    pub undecided: &'a mut [u8],
}

pub trait Sweeps: Sync {
    /// The type of 64 bits that elements come in.
    fn lane(&self) -> DType;
    /// The words of one state.
    fn words(&self) -> usize;
    /// Empties any number of states.
    fn clear(&self, states: &mut [Word]);
    fn join(&self, state: &mut [Word], other: &[Word]);
    fn restart(&self, state: &mut [Word], lane: usize, sum: [f64; 3]);
    /// Adds the elements, the last first.
    fn gather(&self, state: &mut [Word], run: Run<'_>);
    /// Adds each element, and finishes the state after each.
    fn scan(&self, state: &mut [Word], run: Run<'_>, results: Results<'_>);
    /// Finishes a window at each step. It has the `leaving` elements from that step on, those of `middle`, those of `entered`, and the
    /// `entering` ones before that step, which are added to `entered`. If `is_first`, that starts empty.
    fn slide(
        &self,
        states: (&[Word], &mut [Word], bool),
        runs: [Run<'_>; 2],
        suffixes: &mut [Word],
        results: Results<'_>,
    );
    /// The same for whole blocks of `width`, whose run goes on for one more.
    fn slide_blocks(&self, width: usize, run: Run<'_>, suffixes: &mut [Word], results: Results<'_>);
}
