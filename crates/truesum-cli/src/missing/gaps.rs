//! An accumulator takes no mask. So each missing value is added as one that changes nothing but the count, and at
//! the end the counts are corrected in its state, whose format `docs/groups.md` gives.

use anyhow::{Context, Result, anyhow};
use truesum::{Accumulator, DType, Error, Op, Reduction, Statistic};
use truesum_io::Values;

const COUNT_SLOT: u64 = 0;
const EXTREME_SLOT: u64 = 4;

/// How many values each of an accumulator's outputs has been given that are missing.
pub struct Gaps {
    counting: Reduction<'static>,
    counts: Vec<u64>,
    /// What a missing value is added as.
    pub filler: f64,
}

impl Gaps {
    pub fn new(statistic: Statistic, axes: Option<&[isize]>, dtype: DType, skip_nan: bool) -> Gaps {
        let filler = match statistic {
            _ if skip_nan && dtype.is_float() => f64::NAN,
            Statistic::Min => f64::INFINITY,
            Statistic::Max => f64::NEG_INFINITY,
            _ => 0.0,
        };
        let counting = axes.into_iter().fold(Reduction::new(Op::CountNonzero), Reduction::axes);
        Gaps { counting, counts: Vec::new(), filler }
    }

    /// Takes note of a chunk that the accumulator has taken. A NaN is one that it skips by itself.
    pub fn count(&mut self, chunk: &Values) -> truesum::Result<()> {
        let Some(present) = chunk.present().filter(|_| !self.filler.is_nan()) else { return Ok(()) };
        let found = self.counting.run(&present)?;
        self.counts.resize(found.len(), 0);
        let each = (present.len() / found.len()) as u64;
        self.counts
            .iter_mut()
            .zip(found.as_slice::<i64>()?)
            .for_each(|(count, &found)| *count += each - found as u64);
        Ok(())
    }

    /// The accumulator as it would be had it never been given the missing values.
    pub fn taken_from(&self, accumulator: Accumulator) -> Result<Accumulator> {
        if self.counts.is_empty() {
            return Ok(accumulator);
        }
        let mut state = accumulator.to_bytes()?;
        state.truncate(state.len() - 4);
        self.correct(&mut state).context("the accumulator's state is of an unknown format")?;
        state.extend(crc32fast::hash(&state).to_le_bytes());
        Ok(Accumulator::from_bytes(&state)?)
    }

    /// An accumulator's error for an integer `min` or `max` of nothing speaks of groups.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref() {
            Some(Error::Invalid(_)) if self.filler.is_infinite() && !self.counts.is_empty() => {
                anyhow!("integers have no min or max where every value is missing")
            }
            _ => error,
        }
    }

    fn correct(&self, state: &mut [u8]) -> Option<()> {
        let rest = &mut state.get_mut(8..)?;
        number(rest).filter(|&version| version == 1)?;
        for _name in 0..3 {
            let len = number(rest)?;
            rest.split_off_mut(..len as usize)?;
        }
        let (_skip_nan, _ddof) = (number(rest)?, number(rest)?);
        (1..number(rest)?).try_for_each(|_axis| number(rest).map(drop))?;
        let seen = number(rest)?;
        (0..number(rest)?).try_for_each(|_len| number(rest).map(drop))?;
        for _plane in 0..number(rest)? {
            let (slot, width) = (number(rest)?, number(rest)? as usize);
            for (word, &missing) in
                rest.split_off_mut(..width * self.counts.len())?.chunks_mut(width).zip(&self.counts)
            {
                if slot == COUNT_SLOT {
                    word.copy_from_slice(&(seen - missing).to_le_bytes()[..width]);
                } else if slot == EXTREME_SLOT && missing == seen {
                    word.fill(0);
                }
            }
        }
        Some(())
    }
}

/// Takes a number in LEB128.
fn number(rest: &mut &mut [u8]) -> Option<u64> {
    let len = rest.iter().position(|byte| byte & 0x80 == 0)? + 1;
    Some(rest.split_off_mut(..len)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}
