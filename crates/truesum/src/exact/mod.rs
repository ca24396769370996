//! The definition of every result, in plain scalar integer arithmetic.
//!
//! Back ends first estimate each output with a rigorous error bound. Whatever the estimate cannot
//! decide is recomputed with the states here.

mod decimal;
mod dyadic;
mod natural;
mod number;
mod product;
mod sums;
mod total;
mod wide;

pub use decimal::Decimal;
pub(crate) use decimal::DecimalTotals;
pub(crate) use number::{Format, Number};
use product::Product;
pub(crate) use sums::{Linear, Sums, Totals};
pub use total::ExactSum;

use crate::job::Rule;
use crate::op::Family;
use crate::{Error, Result};

/// What has been seen of one output.
#[derive(Clone)]
pub(crate) enum State {
    Sums(Sums),
    Product(Product),
}

impl State {
    /// `limbs` is the precision of a product; sums are always exact.
    fn new(rule: &Rule, limbs: usize) -> State {
        match rule.op.family() {
            Family::Product => State::Product(Product::new(limbs)),
            _ => State::Sums(Sums::new(rule)),
        }
    }

    /// Takes in an element `x` that is not left out. `y` is the second array's, if there is one.
    #[inline]
    pub fn add(&mut self, x: Number, y: Number) {
        match self {
            State::Sums(sums) => sums.add(x, y),
            State::Product(product) => product.multiply(x),
        }
    }

    pub fn merge(&mut self, other: &State) {
        match (self, other) {
            (State::Sums(sums), State::Sums(other)) => sums.merge(other),
            (State::Product(product), State::Product(other)) => product.merge(other),
            _ => unreachable!("states of one output have one kind"),
        }
    }

    /// The result's bits, or `None` if it needs more precision.
    fn finish(self, rule: &Rule) -> Result<Option<u64>> {
        match self {
            State::Sums(sums) => sums.finish(rule).map(Some),
            State::Product(product) => product.finish(rule),
        }
    }
}

/// The bits of the outputs that an estimate left undecided, each beside its output.
///
/// `scan` is given some outputs and an empty state, and returns each output's full state.
pub(crate) fn decide<T: Copy>(
    rule: &Rule,
    outputs: &[T],
    mut scan: impl FnMut(&[T], &State) -> Result<Vec<State>>,
) -> Result<Vec<(T, u64)>> {
    rule.check_redo()?;
    let (mut open, mut decided, mut limbs) = (outputs.to_vec(), Vec::new(), 3);
    while !open.is_empty() {
        let states = scan(&open, &State::new(rule, limbs))?;
        for (output, state) in std::mem::take(&mut open).into_iter().zip(states) {
            match state.finish(rule)? {
                Some(bits) => decided.push((output, bits)),
                None => open.push(output),
            }
        }
        limbs *= 2;
    }
    Ok(decided)
}

impl Rule {
    /// An extremum is never estimated, so an undecided one had no elements.
    pub fn check_redo(&self) -> Result<()> {
        match self.op.family() {
            Family::Extremum | Family::Position => Err(Error::Empty(self.op)),
            _ => Ok(()),
        }
    }
}
