//! Scans and windows of a table's column, whose rows come a batch at a time, each in one of many groups.

mod group;

pub use group::Question;
use group::{Group, is_nan};
use truesum_exact::{Adder, BATCH, DType, Dyadic, Error, Number, Result, Rule, Scalar};
use truesum_exact::{Sums, Superaccumulator, Terms, Totals, refuse};

use crate::exact::{counting, finish, negated, run_totals};
use crate::select::halves::MOST_SLOTS;

/// Its memory is that of the windows, however many rows pass.
pub struct RunningColumn {
    question: Question,
    /// For decimals: the power of ten that each cell is to be divided by.
    unit: Option<Dyadic>,
    groups: Vec<Group>,
    sums: Superaccumulator,
    adder: Box<Adder>,
}

/// Which cells enter and leave at a row, and whether its result is a whole number.
struct Change {
    cells: [Option<Scalar>; 2],
    whole_output: Option<DType>,
}

fn scalar_of(bits: u64, dtype: DType) -> Scalar {
    match Number::decode(dtype, bits) {
        number if dtype.is_float() => Scalar::Float(number.to_f64()),
        number => number.cast(DType::I64).map_or(Scalar::UInt(bits), |whole| Scalar::Int(whole as i64)),
    }
}

impl RunningColumn {
    pub fn new(question: Question) -> Result<RunningColumn> {
        if question.is_median && question.window.is_some_and(|[rows, _]| rows > MOST_SLOTS) {
            refuse!(Invalid, "the window of a median may have at most 2^31 - 1 elements");
        }
        Ok(RunningColumn {
            question,
            unit: None,
            groups: Vec::new(),
            sums: Superaccumulator::new(0),
            adder: Box::default(),
        })
    }

    /// Takes each cell, and each whole result, as a decimal with so many places.
    pub fn with_scale(self, scale: u8) -> Result<RunningColumn> {
        if scale > 0 && self.question.rule.terms() == Terms::Factors {
            refuse!(Unsupported, "decimals have no running product; store them as floats");
        }
        let unit = (0..scale).map(|_| Dyadic::whole(10)).reduce(|unit, ten| unit.times(&ten));
        Ok(RunningColumn { unit, ..self })
    }

    /// The type of the results that are not whole numbers.
    pub fn dtype(&self) -> DType {
        self.question.rule.output
    }

    /// Takes the next rows, each with its group, and adds their results to a list. A cell is an `Int`, a `Float` or empty. An empty
    /// one takes up a row of a window.
    pub fn push(
        &mut self,
        cells: &[Option<Scalar>],
        groups: &[u32],
        results: &mut Vec<Scalar>,
    ) -> Result<()> {
        let count = groups.iter().max().map_or(0, |&last| last as usize + 1).max(self.groups.len());
        self.groups
            .try_reserve(count - self.groups.len())
            .map_err(|_| Error::Resources(format!("could not allocate {count} groups")))?;
        self.groups.resize_with(count, Group::default);
        if matches!(self.question.rule.terms(), Terms::Nothing | Terms::Values | Terms::Moments) {
            self.sums.resize(count)?;
            return cells
                .chunks(BATCH)
                .zip(groups.chunks(BATCH))
                .try_for_each(|(cells, groups)| self.push_sums(cells, groups, results));
        }
        for (&cell, &group) in cells.iter().zip(groups) {
            let Change { cells: [cell, _], whole_output } = self.change(cell, group)?;
            let (question, group) = (&self.question, &mut self.groups[group as usize]);
            let output = whole_output.unwrap_or(question.rule.output);
            let bits = match question.rule.terms() {
                Terms::Factors => group.product(Rule { output, ..question.rule }, cell)?,
                _ if question.is_median => group.median(question, self.unit.as_ref(), cell)?,
                _ => group
                    .extremum(question, self.unit.as_ref(), cell)
                    .cast(output)
                    .ok_or(Error::Overflow(output))?,
            };
            let is_nan = group.nans > 0 || group.count < question.window.map_or(0, |[_, least]| least);
            results.push(if is_nan { Scalar::Float(f64::NAN) } else { scalar_of(bits, output) });
        }
        Ok(())
    }

    fn change(&mut self, cell: Option<Scalar>, group: u32) -> Result<Change> {
        let (Question { rule, window, whole_output, .. }, group) =
            (self.question, &mut self.groups[group as usize]);
        group.has_reals |= matches!(cell, Some(Scalar::Float(_)));
        if let Some(dtype) = whole_output.filter(|_| group.has_reals && self.question.needs_wholes) {
            refuse!(Type, "{} of cells that are not whole gives a float, not {dtype}", rule.name);
        }
        let (cell, mut left) = (cell.filter(|_| !(rule.skip_nan && is_nan(cell))), None);
        if let Some([rows, _]) = window {
            left = group.window.pop_front_if(|_| group.rows >= rows).flatten();
            group
                .window
                .try_reserve(1)
                .map_err(|_| Error::Resources(format!("could not allocate windows of {rows} rows")))?;
            group.window.push_back(cell);
        }
        group.rows += 1;
        group.count = group.count + usize::from(cell.is_some()) - usize::from(left.is_some());
        group.nans = group.nans + usize::from(is_nan(cell)) - usize::from(is_nan(left));
        let has_extremum = group.count > 0 || !rule.terms().is_extremum();
        Ok(Change {
            cells: [cell, left],
            whole_output: whole_output.filter(|_| !group.has_reals && has_extremum),
        })
    }

    /// The cells that enter, or those that leave, each in the output of its row.
    fn spread_out(&mut self, changes: &[Change], side: usize) -> Result<Superaccumulator> {
        let mut sums = Superaccumulator::new(changes.len());
        for input in [DType::I64, DType::F64] {
            let lane = |(row, change): (usize, &Change)| match (change.cells[side]?, input) {
                (Scalar::Int(whole), DType::I64) => Some((whole as u64, row as u64)),
                (Scalar::Float(real), DType::F64) => Some((real.to_bits(), row as u64)),
                _ => None,
            };
            let (mut lanes, rows): (Vec<_>, Vec<_>) = changes.iter().enumerate().filter_map(lane).unzip();
            self.adder.add(
                &Rule { input, ..counting(&self.question.rule) },
                &mut sums,
                &mut lanes,
                &[],
                &rows,
            )?;
        }
        Ok(sums)
    }

    fn push_sums(
        &mut self,
        cells: &[Option<Scalar>],
        groups: &[u32],
        results: &mut Vec<Scalar>,
    ) -> Result<()> {
        let changes = cells
            .iter()
            .zip(groups)
            .map(|(&cell, &group)| self.change(cell, group))
            .collect::<Result<Vec<_>>>()?;
        let mut states = self.spread_out(&changes, 0)?;
        states.absorb(negated(self.spread_out(&changes, 1)?)?)?;
        run_totals(&mut self.sums, &mut states, |row| groups[row] as usize)?;
        let Question { rule, whole_output, window, .. } = self.question;
        let rules = [rule, Rule { output: whole_output.unwrap_or(rule.output), ..rule }];
        let totals = rules.each_ref().map(|rule| Totals::new(rule, &states));
        for (row, change) in changes.iter().enumerate() {
            let kind = usize::from(change.whole_output.is_some());
            let (count, least) = (totals[kind].count(row), window.map_or(0, |[_, least]| least));
            let bits = match &self.unit {
                Some(unit) if kind == 0 && count >= least as u64 => {
                    Sums { count, totals: totals[0].totals(row), unit: Some(unit.clone()), pivot: None }
                        .finish(&rule)?
                }
                _ => finish(&rules[kind], &totals[kind], row, least)?,
            };
            results.push(scalar_of(bits, rules[kind].output));
        }
        Ok(())
    }
}
