//! The loops that pass a state over a run of elements. Walks see them as one trait, with states as words.

use std::marker::PhantomData;

use truesum_exact::{DType, Rule, Terms};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorize, with_token};

use super::extremum::Extremum;
use super::moments::Moments;
use super::sum::{Count, Sum, WholeSum};
use super::{Setting, State};

/// Consecutive elements of eight lanes.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// Every `stride`th of these.
    pub words: &'a [Word],
    pub stride: usize,
    /// For each step, a bit for each lane that is within its series.
    pub present: &'a [u8],
}

/// Where a run's results go, with the run's stride.
pub struct Results<'a> {
    pub bits: &'a mut [Word],
    pub undecided: &'a mut [u8],
}

pub trait Sweeps: Sync {
    fn setting(&self) -> &Setting;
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
}

pub fn sweeps_for(level: Level, rule: &Rule, min_count: usize) -> Box<dyn Sweeps> {
    fn with<S: Simd, R: State<S> + 'static>(simd: S, setting: Setting) -> Box<dyn Sweeps> {
        Box::new(Loops::<S, R> { simd, setting, state: PhantomData })
    }
    let is_whole = !rule.input.is_float()
        && (rule.terms().is_extremum() || (rule.terms() == Terms::Values && !rule.output.is_float()));
    let lane = match rule.input {
        DType::U64 if is_whole => DType::U64,
        _ if is_whole => DType::I64,
        _ => DType::F64,
    };
    let setting = Setting::new(rule, lane, min_count);
    with_token!(level, simd => match rule.terms() {
        Terms::Nothing => with::<_, Count>(simd, setting),
        Terms::Values if is_whole => with::<_, WholeSum<_>>(simd, setting),
        Terms::Values => with::<_, Sum<_>>(simd, setting),
        Terms::Moments => with::<_, Moments<_>>(simd, setting),
        Terms::Factors => with::<_, truesum_cpu::partial::Scaled<_>>(simd, setting),
        Terms::Least | Terms::Greatest => with::<_, Extremum<_>>(simd, setting),
        terms => unreachable!("{terms:?} have no running state"),
    })
}

#[derive(Clone, Copy)]
struct Counted<S: Simd, R> {
    count: f64x8<S>,
    state: R,
}

impl<S: Simd, R: State<S>> Counted<S, R> {
    const WORDS: usize = size_of::<Self>() / size_of::<Word>();

    #[inline(always)]
    fn load(words: &[Word]) -> Self {
        const { assert!(size_of::<Self>().is_multiple_of(size_of::<Word>())) };
        // SAFETY: it is only vectors, which any bits make. Callers hold their token.
        unsafe { words[..Self::WORDS].as_ptr().cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    fn store(self, words: &mut [Word]) {
        // SAFETY: it is only vectors, which fill these words.
        unsafe { words[..Self::WORDS].as_mut_ptr().cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn add(&mut self, run: Run<'_>, step: usize, setting: &Setting) {
        let simd = self.count.simd;
        let (x, mut keep) = (run.words[step * run.stride].load(simd), mask64x8::splat(simd, true));
        if run.present[step] != u8::MAX {
            keep = mask64x8::from_bitmask(simd, run.present[step].into());
        }
        if setting.rule.skip_nan {
            keep &= x.simd_eq(x);
        }
        self.count += only(keep, splat(simd, 1.0));
        self.state.add(x, keep, setting);
    }
}

struct Loops<S, R> {
    simd: S,
    setting: Setting,
    state: PhantomData<fn() -> R>,
}

impl<S: Simd, R: State<S>> Loops<S, R> {
    /// One loop serves scans and windows, since a finisher is long.
    #[inline(never)]
    fn forward(&self, words: &mut [Word], run: Run<'_>, suffixes: Option<&[Word]>, results: Results<'_>) {
        let (simd, setting) = (self.simd, &self.setting);
        let nan = u64x8::splat(simd, setting.rule.output.format().map_or(0, |format| format.nan()));
        vectorize!(simd, {
            let mut own = Counted::<S, R>::load(words);
            for step in 0..run.present.len() {
                let before = own;
                own.add(run, step, setting);
                let mut whole = own;
                if let Some(suffixes) = suffixes {
                    let Counted { count, state } =
                        Counted::<S, R>::load(&suffixes[step * Counted::<S, R>::WORDS..]);
                    whole = Counted {
                        count: count + before.count,
                        state: state.with_sequel(before.state, before.count),
                    };
                }
                let (outcome, are_few) =
                    (whole.state.finish(whole.count, setting), whole.count.simd_lt(setting.min_count));
                results.bits[step * run.stride] =
                    Word(f64x8::from_bits(are_few.select(nan, outcome.bits)).to_array());
                results.undecided[step * run.stride] = !(outcome.decided | are_few).to_bitmask() as u8;
            }
            Counted { state: own.state.tidied(), ..own }.store(words);
        })
    }

    /// Adds the elements from the last, and records the state after each if there is room.
    #[inline(always)]
    fn backward(&self, words: &[Word], run: Run<'_>, suffixes: &mut [Word]) -> Counted<S, R> {
        let mut own = Counted::<S, R>::load(words);
        for step in (0..run.present.len()).rev() {
            own.add(run, step, &self.setting);
            if !suffixes.is_empty() {
                own.store(&mut suffixes[step * Counted::<S, R>::WORDS..]);
            }
        }
        own
    }
}

impl<S: Simd, R: State<S>> Sweeps for Loops<S, R> {
    fn setting(&self) -> &Setting {
        &self.setting
    }

    fn words(&self) -> usize {
        Counted::<S, R>::WORDS
    }

    fn clear(&self, states: &mut [Word]) {
        vectorize!(
            self.simd,
            for state in states.chunks_exact_mut(self.words()) {
                Counted { count: splat(self.simd, 0.0), state: R::empty(self.simd) }.store(state);
            }
        )
    }

    fn join(&self, state: &mut [Word], other: &[Word]) {
        vectorize!(self.simd, {
            let (own, other) = (Counted::<S, R>::load(state), Counted::<S, R>::load(other));
            Counted {
                count: own.count + other.count,
                state: own.state.join(other.state, other.count).tidied(),
            }
            .store(state)
        })
    }

    fn restart(&self, state: &mut [Word], lane: usize, sum: [f64; 3]) {
        vectorize!(self.simd, {
            let own = Counted::<S, R>::load(state);
            Counted { state: own.state.restarted(mask64x8::from_bitmask(self.simd, 1 << lane), sum), ..own }
                .store(state)
        })
    }

    fn gather(&self, state: &mut [Word], run: Run<'_>) {
        vectorize!(self.simd, {
            let own = self.backward(state, run, &mut []);
            Counted { state: own.state.tidied(), ..own }.store(state)
        })
    }

    fn scan(&self, state: &mut [Word], run: Run<'_>, results: Results<'_>) {
        self.forward(state, run, None, results)
    }

    fn slide(
        &self,
        (middle, entered, is_first): (&[Word], &mut [Word], bool),
        [leaving, entering]: [Run<'_>; 2],
        suffixes: &mut [Word],
        results: Results<'_>,
    ) {
        vectorize!(self.simd, {
            let whole = self.backward(middle, leaving, suffixes);
            if is_first {
                Counted { count: splat(self.simd, 0.0), state: whole.state.sequel(self.simd) }.store(entered);
            }
        });
        self.forward(entered, entering, Some(suffixes), results)
    }
}
