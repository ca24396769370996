//! Finishes a superaccumulator's outputs, in parallel.

use truesum_exact::{Error, Result, Rule, Superaccumulator, Totals};
use truesum_simd::Threads;

const BATCH: usize = 1 << 12;

/// Writes the results of the first outputs. `empty` is the error for an extremum of no integers.
pub fn finish(
    threads: &Threads,
    rule: &Rule,
    sums: &Superaccumulator,
    empty: &(dyn Fn(usize) -> Error + Sync),
    out: &mut [u8],
) -> Result<()> {
    let (totals, size) = (Totals::new(rule, sums), rule.output.size());
    let batches = threads.map(out.chunks_mut(BATCH * size).enumerate(), |(batch, out)| {
        threads.check_interrupt()?;
        for (output, out) in (batch * BATCH..).zip(out.chunks_exact_mut(size)) {
            match totals.finish(output) {
                Ok(bits) => out.iter_mut().zip(bits.to_le_bytes()).for_each(|(out, byte)| *out = byte),
                Err(Error::Empty(_)) => return Err(empty(output)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    });
    batches.into_iter().collect()
}
