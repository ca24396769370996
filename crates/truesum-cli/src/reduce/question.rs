//! What the command line asks of a table.

use anyhow::{Result, bail};
use truesum::{DType, Statistic};
use truesum_frames::{Kind, Measure, Operation};

#[derive(Clone)]
pub struct Question {
    pub operations: Vec<Operation>,
    pub skip_nan: bool,
    /// With none, each operation has its own.
    pub ddof: Option<u64>,
    pub dtype: Option<DType>,
    pub by: Vec<String>,
    pub has_weights: bool,
}

impl Question {
    /// The operations, as they are typed.
    pub fn name(&self) -> String {
        let name = |each: &Operation| {
            if let Operation::Quantile(..) = each { "quantile".into() } else { each.to_string() }
        };
        let mut names = Vec::from_iter(self.operations.iter().map(name));
        names.dedup();
        names.join(",")
    }

    /// Among several operations, `--dtype` leaves the counts alone.
    pub fn dtype_of(&self, operation: Operation) -> Option<DType> {
        let counts = operation.statistic().is_some_and(|statistic| statistic.definition().only_counts());
        self.dtype.filter(|_| !counts || self.operations.len() == 1)
    }

    /// Refuses, before any row is read, what no column could answer.
    pub fn check(&self) -> Result<()> {
        let (all, name) = (&self.operations, self.name());
        if let Some(at) = (0..all.len()).find(|&at| all[..at].contains(&all[at])) {
            bail!("{} is asked for twice", all[at]);
        } else if self.ddof.is_some_and(|ddof| ddof != 0) && !all.iter().any(|each| each.takes_ddof()) {
            bail!("ddof is for var, std and sem, not {name}");
        } else if self.has_weights && !all.iter().any(|each| each.takes_weights()) {
            bail!("--weights is for average and dot, not {name}");
        } else if !self.has_weights && all.contains(&Operation::Statistic(Statistic::Dot)) {
            bail!("dot needs a second column; give it with --with NAME");
        }
        let whole = Kind::Number(DType::I64);
        for measure in self.of_columns(1).measures {
            measure.kind(whole, measure.weights.map(|_| whole), self.dtype_of(measure.operation))?;
        }
        Ok(())
    }

    /// Each operation of each of so many columns, after which come any weights.
    pub fn of_columns(&self, columns: usize) -> truesum_frames::Question {
        let measure = |column, operation: Operation| Measure {
            operation,
            column,
            weights: (self.has_weights && operation.takes_weights()).then_some(columns),
        };
        let measures =
            (0..columns).flat_map(|column| self.operations.iter().map(move |&each| measure(column, each)));
        truesum_frames::Question {
            keys: self.by.len(),
            measures: measures.collect(),
            skip_nan: self.skip_nan,
        }
    }
}
