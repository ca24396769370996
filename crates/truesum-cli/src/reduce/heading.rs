//! What is known of a column of values, from all the files that it was in.

use anyhow::{Result, bail};
use truesum::DType;
use truesum_frames::{Decimal, Kind, Operation};
use truesum_io::Column;

#[derive(Clone)]
pub struct Heading {
    pub name: String,
    /// Whether its results are f32 by default.
    pub is_narrow: bool,
    /// What its durations count, if it is known to hold those. They are otherwise whole numbers.
    pub unit: Option<String>,
    /// Its kind, if it holds dates or times.
    pub time: Option<Kind>,
    /// The greatest, if it has any decimals.
    pub scale: Option<u8>,
    /// The most that those may have, if a file says.
    pub digits: Option<u8>,
    pub empty: u64,
}

impl Heading {
    /// A column that is only counted has no kind that matters.
    pub fn of(column: &Column, is_only_counted: bool) -> Heading {
        let kind = column.kind.filter(|_| !is_only_counted);
        let is_duration = matches!(kind, Some(Kind::Duration { .. }));
        let (digits, scale) = match kind {
            Some(Kind::Decimal { digits, scale }) => Some((digits, scale.min(Decimal::MOST_DIGITS))),
            // It is summed as a decimal is, for it may be past any i64.
            Some(Kind::Number(DType::U64)) => Some((20, 0)),
            _ => None,
        }
        .unzip();
        Heading {
            name: column.name.clone(),
            is_narrow: column.is_narrow(),
            unit: kind.and_then(Kind::unit).filter(|_| is_duration).map(String::from),
            time: kind.filter(|kind| kind.is_temporal() && !is_duration),
            scale,
            digits,
            empty: 0,
        }
    }

    /// Takes in the same column of more rows. `rows` are ours and theirs.
    pub fn join(&mut self, other: Heading, rows: [u64; 2]) -> Result<()> {
        let holds = |heading: &Heading| heading.time.map_or("numbers".into(), |kind| kind.to_string());
        let is_void = |heading: &Heading, rows| heading.time.is_none() && heading.empty == rows;
        if let Some((ours, unit)) = self.unit.as_ref().zip(other.unit.as_ref()).filter(|(a, b)| a != b) {
            bail!("its column {:?} counts {unit}, and those before it {ours}", other.name);
        } else if self.time != other.time && !is_void(self, rows[0]) && !is_void(&other, rows[1]) {
            bail!("its column {:?} holds {}, and those before it {}", other.name, holds(&other), holds(self));
        }
        (self.unit, self.time) = (self.unit.take().or(other.unit), self.time.or(other.time));
        (self.scale, self.digits) = (self.scale.max(other.scale), self.digits.max(other.digits));
        (self.empty, self.is_narrow) =
            (self.empty.saturating_add(other.empty), self.is_narrow && other.is_narrow);
        Ok(())
    }

    /// What it is to an operation: whole numbers if every cell was one, and floats if any was.
    pub fn kind(&self, operation: Operation, has_floats: bool) -> Kind {
        match (self.time, self.scale) {
            (Some(time), _) => time,
            _ if self.is_narrow => Kind::Number(DType::F32),
            _ if has_floats => Kind::Number(DType::F64),
            (_, Some(scale)) if scale > 0 || operation.keeps_decimals() => {
                Kind::Decimal { digits: Decimal::MOST_DIGITS, scale }
            }
            _ => Kind::Number(DType::I64),
        }
    }
}
