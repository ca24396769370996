//! The loops that pass a state over a run of elements.

use std::marker::PhantomData;

use truesum_cpu::round::Outcome;
use truesum_exact::{DType, Rule, Terms};
use truesum_simd::lanes::*;
use truesum_simd::{Level, is_scalar, vectorize, with_token};

use super::extremum::Extremum;
use super::moments::Moments;
use super::sum::{Count, Sum, WholeSum};
use super::{Form, Results, Run, Setting, State, Sweeps};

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
    fn add(&mut self, run: Run<'_>, step: usize, form: Form) {
        let simd = self.count.simd;
        let (x, mut keep) = (run.words[step * run.stride].load(simd), mask64x8::splat(simd, true));
        if run.present[step] != u8::MAX {
            keep = mask64x8::from_bitmask(simd, run.present[step].into());
        }
        if form.skip_nan {
            keep &= x.simd_eq(x);
        }
        self.count += only(keep, splat(simd, 1.0));
        self.state.add(x, keep, form);
    }

    /// Adds the elements from the last, and records the state after each if there is room.
    #[inline(always)]
    fn backward(mut self, run: Run<'_>, form: Form, suffixes: &mut [Word]) -> Self {
        for step in (0..run.present.len()).rev() {
            self.add(run, step, form);
            if !suffixes.is_empty() {
                self.store(&mut suffixes[step * Self::WORDS..]);
            }
        }
        self
    }

    /// Adds a step's element, and returns the state of that step's entry.
    #[inline(always)]
    fn advance(&mut self, run: Run<'_>, step: usize, form: Form, suffixes: Option<&[Word]>) -> Self {
        let before = *self;
        self.add(run, step, form);
        let Some(suffixes) = suffixes else { return *self };
        let Counted { count, state } = Self::load(&suffixes[step * Self::WORDS..]);
        Counted { count: count + before.count, state: state.with_sequel(before.state, before.count) }
    }

    /// Writes an entry's bits, or NaN if it has too few elements. Returns the lanes that are decided.
    #[inline(always)]
    fn write(self, outcome: Outcome<S>, (form, nan): (Form, u64), to: &mut Word) -> mask64x8<S> {
        let are_few = self.count.simd_lt(form.min_count);
        *to = Word(
            f64x8::from_bits(are_few.select(u64x8::splat(self.count.simd, nan), outcome.bits)).to_array(),
        );
        outcome.decided | are_few
    }

    #[inline(always)]
    fn sequel(self) -> Self {
        Counted { count: splat(self.count.simd, 0.0), state: self.state.sequel(self.count.simd) }
    }

    #[inline(always)]
    fn tidied(self) -> Self {
        Counted { state: self.state.tidied(), ..self }
    }
}

struct Loops<S, R> {
    simd: S,
    setting: Setting,
    state: PhantomData<fn() -> R>,
}

impl<S: Simd, R: State<S>> Loops<S, R> {
    #[inline(always)]
    fn empty(&self) -> Counted<S, R> {
        Counted { count: splat(self.simd, 0.0), state: R::empty(self.simd) }
    }

    /// The form, and the bits of NaN.
    #[inline(always)]
    fn form(&self) -> (Form, u64) {
        (self.setting.form, self.setting.form.output.format().map_or(0, |format| format.nan()))
    }

    /// Writes the entries of a run, by glances if those decide them all.
    #[inline(always)]
    fn forward(
        &self,
        start: Counted<S, R>,
        run: Run<'_>,
        suffixes: Option<&[Word]>,
        results: Results<'_>,
    ) -> Counted<S, R> {
        let ((form, nan), mut own, mut decided) = (self.form(), start, mask64x8::splat(self.simd, true));
        // Scalar code has only the loop that can do everything, since eight lanes of it take long to compile.
        if const { !is_scalar::<S>() } && R::glances_at(form) {
            for step in 0..run.present.len() {
                let entry = own.advance(run, step, form, suffixes);
                decided &= entry.write(
                    entry.state.glance(entry.count, form),
                    (form, nan),
                    &mut results.bits[step * run.stride],
                );
            }
            if decided.all_true() {
                return own;
            }
        }
        let mut own = start;
        self.forward_in_full(&mut own, run, suffixes, results);
        own
    }

    /// One loop serves scans and windows, since a finisher is long.
    #[inline(never)]
    fn forward_in_full(
        &self,
        state: &mut Counted<S, R>,
        run: Run<'_>,
        suffixes: Option<&[Word]>,
        results: Results<'_>,
    ) {
        vectorize!(self.simd, {
            let ((form, nan), mut own) = (self.form(), *state);
            for step in 0..run.present.len() {
                let entry = own.advance(run, step, form, suffixes);
                let decided = entry.write(
                    entry.state.finish(entry.count, &self.setting),
                    (form, nan),
                    &mut results.bits[step * run.stride],
                );
                results.undecided[step * run.stride] = !decided.to_bitmask() as u8;
            }
            *state = own;
        })
    }
}

impl<S: Simd, R: State<S>> Sweeps for Loops<S, R> {
    fn lane(&self) -> DType {
        self.setting.form.lane
    }

    fn words(&self) -> usize {
        Counted::<S, R>::WORDS
    }

    fn clear(&self, states: &mut [Word]) {
        vectorize!(
            self.simd,
            for state in states.chunks_exact_mut(self.words()) {
                self.empty().store(state);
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
        vectorize!(
            self.simd,
            Counted::<S, R>::load(state).backward(run, self.setting.form, &mut []).tidied().store(state)
        )
    }

    fn scan(&self, state: &mut [Word], run: Run<'_>, results: Results<'_>) {
        vectorize!(self.simd, self.forward(Counted::load(state), run, None, results).tidied().store(state))
    }

    fn slide(
        &self,
        (middle, entered, is_first): (&[Word], &mut [Word], bool),
        [leaving, entering]: [Run<'_>; 2],
        suffixes: &mut [Word],
        results: Results<'_>,
    ) {
        vectorize!(self.simd, {
            let whole = Counted::<S, R>::load(middle).backward(leaving, self.setting.form, suffixes);
            let start = if is_first { whole.sequel() } else { Counted::load(entered) };
            self.forward(start, entering, Some(suffixes), results).tidied().store(entered)
        })
    }

    fn slide_blocks(&self, width: usize, run: Run<'_>, suffixes: &mut [Word], results: Results<'_>) {
        vectorize!(
            self.simd,
            for first in (0..run.present.len() - width).step_by(width) {
                let whole = self.empty().backward(run.part(first, width), self.setting.form, suffixes);
                let results = Results {
                    bits: &mut results.bits[first * run.stride..],
                    undecided: &mut results.undecided[first * run.stride..],
                };
                self.forward(whole.sequel(), run.part(first + width, width), Some(suffixes), results);
            }
        )
    }
}
