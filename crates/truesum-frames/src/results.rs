//! A column of results, in the least memory that holds them.

use std::borrow::Cow;

use truesum::{DType, Result};

use crate::memory::{collected, reserve};
use crate::{Cells, Decimal, Kind, Value, Values};

fn append<T: Copy>(elements: &mut Cow<'_, [T]>, more: &[T]) -> Result<()> {
    reserve(elements.to_mut(), more.len()).map(|()| elements.to_mut().extend_from_slice(more))
}

impl Values<'_> {
    /// Makes room for decimals that are past an i128.
    fn widen(&mut self) -> Result<()> {
        if let Values::Unscaled(all, scale) = self {
            *self = Values::Decimals(
                collected(all.iter().map(|&unscaled| Decimal::new(unscaled, *scale)))?.into(),
            );
        }
        Ok(())
    }
}

impl Cells<'static> {
    /// Each result is of this kind, or null.
    pub(crate) fn of_results(
        kind: Kind,
        results: impl ExactSizeIterator<Item = Result<Value<'static>>>,
    ) -> Result<Self> {
        let rows = results.len();
        let mut present = collected(std::iter::repeat_n(true, rows))?;
        let mut values = match kind {
            _ if kind.is_float() => Values::Real(collected(std::iter::repeat_n(f64::NAN, rows))?.into()),
            Kind::Number(dtype) if dtype != DType::U64 => {
                Values::Whole(collected(std::iter::repeat_n(0, rows))?.into())
            }
            _ => Values::Unscaled(collected(std::iter::repeat_n(0, rows))?.into(), kind.scale()),
        };
        for (row, result) in results.enumerate() {
            let result = result?;
            if let Value::Wide(_) = result {
                values.widen()?;
            }
            match (result, &mut values) {
                (Value::Null, _) => present[row] = false,
                (Value::Real(real), Values::Real(all)) => all.to_mut()[row] = real,
                (Value::Whole(whole), Values::Whole(all)) => all.to_mut()[row] = whole as i64,
                (Value::Whole(whole), Values::Unscaled(all, _)) => all.to_mut()[row] = whole,
                (Value::Whole(whole), Values::Decimals(all)) => {
                    all.to_mut()[row] = Decimal::new(whole, kind.scale())
                }
                (Value::Wide(decimal), Values::Decimals(all)) => all.to_mut()[row] = decimal,
                _ => unreachable!("a result is of its column's kind"),
            }
        }
        Ok(Cells { values, present: (!kind.is_float()).then(|| present.into()) })
    }

    /// Adds more results of the same kind.
    pub(crate) fn append(&mut self, mut more: Self) -> Result<()> {
        if let Some((ours, theirs)) = self.present.as_mut().zip(more.present.as_ref()) {
            append(ours, theirs)?;
        }
        if [&self.values, &more.values].iter().any(|values| matches!(values, Values::Decimals(_))) {
            self.values.widen().and(more.values.widen())?;
        }
        match (&mut self.values, &more.values) {
            (Values::Whole(ours), Values::Whole(theirs)) => append(ours, theirs),
            (Values::Real(ours), Values::Real(theirs)) => append(ours, theirs),
            (Values::Unscaled(ours, _), Values::Unscaled(theirs, _)) => append(ours, theirs),
            (Values::Decimals(ours), Values::Decimals(theirs)) => append(ours, theirs),
            _ => unreachable!("results of one kind have one form"),
        }
    }
}
