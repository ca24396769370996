//! What is asked of a table.

use std::fmt;
use std::str::FromStr;

use truesum::{DType, Error, Method, Result, Statistic, refuse};
use truesum_exact::{Definition, Fraction, Op, Options, Rule, Terms};

use crate::{Decimal, Kind};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Statistic(Statistic),
    Median,
    /// From 0 to 1.
    Quantile(f64, Method),
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operation::Statistic(statistic) => write!(f, "{statistic}"),
            Operation::Median => write!(f, "median"),
            Operation::Quantile(q, _) => write!(f, "q{q}"),
        }
    }
}

impl FromStr for Operation {
    type Err = Error;

    /// A statistic or the median.
    fn from_str(text: &str) -> Result<Operation> {
        match text.parse() {
            _ if text.eq_ignore_ascii_case("median") => Ok(Operation::Median),
            Ok(statistic) => Ok(Operation::Statistic(statistic)),
            Err(_) => {
                let all = Vec::from_iter(Statistic::ALL.iter().map(|each| each.name())).join(", ");
                let reason = text.parse::<Op>().map_or("", |_| ", which has no exact state to merge");
                refuse!(Invalid, "tables have {all}, median; not {text:?}{reason}")
            }
        }
    }
}

impl Operation {
    pub const COUNT: Operation = Operation::Statistic(Statistic::Count);

    pub fn statistic(self) -> Option<Statistic> {
        if let Operation::Statistic(statistic) = self { Some(statistic) } else { None }
    }

    /// The quantile that it is, unless it is a statistic.
    pub fn fraction(self) -> Option<Fraction> {
        match self {
            Operation::Statistic(_) => None,
            Operation::Median => Operation::Quantile(0.5, Method::Linear).fraction(),
            Operation::Quantile(q, method) => Some(Fraction { q, whole: 1.0, method }),
        }
    }

    /// The statistic whose results have the same type.
    fn typed_as(self) -> Statistic {
        let picks = self.fraction().is_some_and(|fraction| fraction.method.picks());
        self.statistic().unwrap_or(if picks { Statistic::Max } else { Statistic::Mean })
    }

    pub fn takes_weights(self) -> bool {
        self.statistic().is_some_and(|statistic| statistic.definition().terms.is_paired())
    }

    pub fn takes_ddof(self) -> bool {
        self.statistic().is_some_and(|statistic| statistic.definition().ratio().ddof.is_some())
    }

    /// Whether decimals give decimals.
    pub fn keeps_decimals(self) -> bool {
        matches!(self.typed_as(), Statistic::Sum | Statistic::Min | Statistic::Max)
    }

    /// Whether it has a result for dates and times.
    pub fn takes_times(self) -> bool {
        use Statistic::*;
        matches!(self.typed_as(), Count | Min | Max | Mean)
    }
}

/// One column of the result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Measure {
    pub operation: Operation,
    /// Its place among a batch's columns, and for `dot` or `average` that of the other.
    pub column: usize,
    pub weights: Option<usize>,
}

/// With no weights, an average is a mean.
fn definition_of(statistic: Statistic, has_weights: bool) -> Definition {
    if statistic == Statistic::Average && !has_weights {
        Op::Mean.definition()
    } else {
        statistic.definition()
    }
}

impl Measure {
    /// The kind of its results, for columns of these kinds, unless it has none for them. `dtype` is one that was asked for.
    pub fn kind(&self, values: Kind, weights: Option<Kind>, dtype: Option<DType>) -> Result<Kind> {
        let (operation, statistic) = (self.operation, self.operation.typed_as());
        if let Some(dtype) = dtype.filter(|dtype| operation.statistic().is_none() && !dtype.is_float()) {
            refuse!(Type, "a median or a quantile can be asked for as a float, not as {dtype}");
        }
        let definition = definition_of(statistic, weights.is_some());
        let is_duration_sum = statistic == Statistic::Sum && matches!(values, Kind::Duration { .. });
        let dtype_of = |kind: Kind| match kind {
            Kind::Number(dtype) => Ok(dtype),
            Kind::Decimal { scale: 0, .. } if dtype.is_some() => Ok(DType::I64),
            Kind::Decimal { .. } | Kind::Null => Ok(DType::F64),
            _ if operation == Operation::COUNT => Ok(DType::I64),
            _ => refuse!(Type, "it holds {kind}, and {operation} is not for those"),
        };
        match values {
            Kind::Decimal { digits, scale } if operation.keeps_decimals() && dtype.is_none() => {
                let most =
                    if digits > Decimal::USUAL_DIGITS { Decimal::MOST_DIGITS } else { Decimal::USUAL_DIGITS };
                Ok(Kind::Decimal { digits: if statistic == Statistic::Sum { most } else { digits }, scale })
            }
            _ if values.is_temporal()
                && operation != Operation::COUNT
                && (operation.takes_times() || is_duration_sum) =>
            {
                match dtype {
                    Some(dtype) => refuse!(Type, "{operation} of {values} gives those, not {dtype}"),
                    None => Ok(values),
                }
            }
            _ => {
                let (options, second) =
                    (Options { dtype, ..Options::default() }, weights.map(dtype_of).transpose()?);
                Ok(Kind::Number(options.rule(statistic.name(), definition, dtype_of(values)?, second)?.1))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// How many columns a key has.
    pub keys: usize,
    pub measures: Vec<Measure>,
    pub skip_nan: bool,
}

/// What is accumulated of a column, for one measure or for several.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plan {
    /// One whose state has all that its measures need.
    pub statistic: Statistic,
    /// For quantiles, every value is kept in place of that state.
    pub keeps_values: bool,
    pub column: usize,
    pub weights: Option<usize>,
    pub skip_nan: bool,
}

impl Plan {
    pub fn terms(&self) -> Terms {
        definition_of(self.statistic, self.weights.is_some()).terms
    }

    /// Its second factor's column, which is its own unless it has weights.
    pub fn other(&self) -> usize {
        self.weights.unwrap_or(self.column)
    }

    /// The rule for cells of these two types, with a result of f64.
    pub fn rule(&self, [input, second]: [DType; 2]) -> Rule {
        Rule {
            name: self.statistic.name(),
            definition: definition_of(self.statistic, self.weights.is_some()),
            input,
            second: self.weights.map(|_| second),
            output: DType::F64,
            skip_nan: self.skip_nan,
            ddof: 0,
            initial: None,
            is_grouped: true,
        }
    }

    /// A count, a sum and a sum of squares each add to the one before.
    fn richness(&self) -> Option<usize> {
        [Terms::Nothing, Terms::Values, Terms::Moments].iter().position(|&terms| terms == self.terms())
    }

    /// The one that serves both, if there is one. It is a mean where that adds the count to a sum.
    fn serving(self, other: Plan) -> Option<Plan> {
        match (self.richness(), other.richness()) {
            _ if self == other => Some(self),
            _ if self.column != other.column => None,
            (Some(ours), Some(theirs)) => {
                let statistic = [Statistic::Count, Statistic::Mean, Statistic::Var][ours.max(theirs)];
                Some(Plan { statistic, ..self })
            }
            _ => None,
        }
    }
}

impl Question {
    /// What is accumulated, and for each measure, which of those it is finished from. A saved state depends on both.
    pub(crate) fn plans(&self) -> (Vec<Plan>, Vec<usize>) {
        let (mut plans, mut sources) = (Vec::<Plan>::new(), Vec::new());
        let mut by_column = foldhash::HashMap::<usize, Vec<usize>>::default();
        for &Measure { operation, column, weights } in &self.measures {
            let (statistic, keeps_values) =
                operation.statistic().map_or((Statistic::Max, true), |own| (own, false));
            let plan = Plan { statistic, keeps_values, column, weights, skip_nan: self.skip_nan };
            let earlier = by_column.entry(column).or_default();
            let (at, plan) = earlier
                .iter()
                .find_map(|&at| Some((at, plans[at].serving(plan)?)))
                .unwrap_or((plans.len(), plan));
            if at == plans.len() {
                earlier.push(at);
                plans.push(plan);
            }
            plans[at] = plan;
            sources.push(at);
        }
        (plans, sources)
    }
}
