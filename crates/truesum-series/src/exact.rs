//! Running totals of superaccumulators, from which an element can be taken back out.

use truesum_exact::superaccumulator::SLOTS;
use truesum_exact::{Op, Result, Rule, Superaccumulator, Terms, Totals};

/// The rule that adds the same terms, and always counts them.
pub fn counting(rule: &Rule) -> Rule {
    if rule.terms() == Terms::Values { Rule { definition: Op::Mean.definition(), ..*rule } } else { *rule }
}

fn slots_of(sums: &Superaccumulator) -> Vec<usize> {
    sums.among(0..SLOTS).map(|(slot, _)| slot).collect()
}

pub fn negated(mut sums: Superaccumulator) -> Result<Superaccumulator> {
    for slot in slots_of(&sums) {
        sums.plane(slot)?.iter_mut().for_each(|word| *word = -*word);
    }
    Ok(sums)
}

/// Adds each output of `changes`, in turn, to the output `owner` of `sums`, and leaves what that has then become in its place. A change
/// has at most two elements.
pub fn run_totals(
    sums: &mut Superaccumulator,
    changes: &mut Superaccumulator,
    owner: impl Fn(usize) -> usize,
) -> Result<()> {
    sums.prepare(2 * changes.outputs())?;
    slots_of(changes).into_iter().try_for_each(|slot| sums.plane(slot).map(drop))?;
    for slot in slots_of(sums) {
        let totals = sums.plane(slot)?;
        for (change, word) in changes.plane(slot)?.iter_mut().enumerate() {
            totals[owner(change)] += *word;
            *word = totals[owner(change)];
        }
    }
    Ok(())
}

/// An output's result, or NaN if it has too few elements.
pub fn finish(rule: &Rule, totals: &Totals<'_>, output: usize, min_count: usize) -> Result<u64> {
    match rule.output.format() {
        Some(format) if totals.count(output) < min_count as u64 => Ok(format.nan()),
        _ => totals.finish(output),
    }
}
