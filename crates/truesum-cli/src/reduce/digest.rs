//! All that is kept of some tables: their groups' exact state, and what their columns held.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use truesum::Error;
use truesum_frames::{Decimal, Failure, Finishing, Kind, Measure, Order, Outcome, Summary};

use super::heading::Heading;
use super::question::Question;

/// Summaries of one question, each with the kinds of its keys. Usually there is just one.
pub type Summaries = Vec<(Vec<Kind>, Arc<Summary>)>;

pub struct Digest {
    pub question: Question,
    pub rows: u64,
    /// The columns of values, and last any weights.
    pub headings: Vec<Heading>,
    pub summaries: Summaries,
    /// For each column of keys, whether a file has it as text by its type. In CSV and in paths, text may be numbers.
    pub are_texts: Vec<bool>,
}

impl Digest {
    /// Those of the values alone.
    pub fn columns(&self) -> &[Heading] {
        &self.headings[..self.headings.len() - usize::from(self.question.has_weights)]
    }

    /// Takes in the headings of so many more rows.
    pub fn join(&mut self, rows: u64, headings: Vec<Heading>) -> Result<()> {
        if self.headings.is_empty() {
            self.headings = headings;
        } else {
            self.headings
                .iter_mut()
                .zip(headings)
                .try_for_each(|(ours, theirs)| ours.join(theirs, [self.rows, rows]))?;
        }
        self.rows = self.rows.saturating_add(rows);
        Ok(())
    }

    /// Both, or the second alone.
    pub fn merged(first: Option<Digest>, second: Digest) -> Result<Digest> {
        let Some(mut whole) = first else { return Ok(second) };
        let (ours, theirs) = (&whole.question, &second.question);
        let names = |digest: &Digest| {
            let lower = |name: &String| name.to_lowercase();
            let mut columns = Vec::from_iter(digest.headings.iter().map(|heading| lower(&heading.name)));
            let weights = columns
                .pop_if(|_| digest.question.has_weights)
                .map(|name| format!(" with the weights {name:?}"));
            format!(
                "{columns:?} by {:?}{}",
                Vec::from_iter(digest.question.by.iter().map(lower)),
                weights.unwrap_or_default()
            )
        };
        if ours.operations != theirs.operations {
            bail!("a state of {} cannot be merged into one of {}", theirs.name(), ours.name());
        } else if ours.skip_nan != theirs.skip_nan {
            bail!("a state that skips NaNs cannot be merged with one that does not");
        } else if names(&whole) != names(&second) {
            bail!("it is of {}, and those before it of {}", names(&second), names(&whole));
        }
        whole.join(second.rows, second.headings)?;
        second
            .summaries
            .iter()
            .try_for_each(|(kinds, summary)| whole.summaries[0].1.merge(summary, kinds))?;
        Ok(whole)
    }

    /// Its one summary, with the kinds of its keys. They are spelt as text if that is wanted, or if they could not otherwise
    /// be told apart just as their text is.
    pub fn summary(&mut self, wants_text: bool) -> Result<(Vec<Kind>, Arc<Summary>)> {
        let (texts, (kinds, first)) = (vec![Kind::Text; self.question.by.len()], &self.summaries[0]);
        let stays =
            (*kinds == texts || (self.summaries.len() == 1 && !wants_text)) && first.is_as_spelt(kinds)?;
        if !stays {
            self.summaries.insert(0, (texts, Summary::new(first.question().clone())?));
        }
        for (kinds, summary) in self.summaries.split_off(1) {
            self.summaries[0].1.merge(&summary, &kinds)?;
        }
        Ok(self.summaries[0].clone())
    }

    /// The results, in the order of their keys. It is left with no groups.
    pub fn finish(&mut self) -> Result<Outcome> {
        let (mut kinds, summary) = self.summary(false)?;
        let measures = &summary.question().measures;
        let in_column = |at: usize, error: &dyn std::fmt::Display| {
            anyhow!("column {}: {error}", self.headings[measures[at].column].name)
        };
        for (at, measure @ &Measure { operation, column, weights }) in measures.iter().enumerate() {
            let ([values, factors], dtype) = (summary.has_floats(at), self.question.dtype_of(operation));
            let weights = weights.map(|weights| self.headings[weights].kind(operation, factors));
            kinds.push(match measure.kind(self.headings[column].kind(operation, values), weights, dtype) {
                // Text has room for any sum.
                Ok(Kind::Decimal { scale, .. }) => Kind::Decimal { digits: Decimal::HELD_DIGITS, scale },
                kind => kind.map_err(|error| in_column(at, &error))?,
            });
        }
        let how = Finishing { kinds: kinds.clone(), ddof: self.question.ddof, order: Order::AsPrinted };
        summary.finish(how).map_err(|failure| match failure {
            Failure::TooLarge { measure } => match kinds[self.question.by.len() + measure] {
                Kind::Number(dtype) => in_column(measure, &Error::Overflow(dtype)),
                kind => in_column(measure, &format_args!("the result does not fit in {kind}")),
            },
            Failure::Other(error) => error.into(),
        })
    }
}
