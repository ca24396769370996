//! Scans and windows of a table's column, whose rows come a batch at a time, each in one of many groups.

use std::collections::VecDeque;

use truesum_exact::{Adder, BATCH, DType, Error, Format, Number, Product, Result, Rule, Scalar};
use truesum_exact::{Superaccumulator, Terms, Totals, refuse};
use truesum_plan::Bins;

use crate::exact::{counting, finish, negated, run_totals};
use crate::select::halves::{Halves, MOST_SLOTS};

/// Rows cannot be read again, so a product has enough limbs for all but contrived ones from the start.
const PRODUCT_LIMBS: usize = 6;

/// What is found of the cells.
#[derive(Clone, Copy)]
pub struct Question {
    /// For cells of f64. A median has the maximum's.
    pub rule: Rule,
    /// The type of the result while all of a group's cells are whole, if it is not the same.
    pub whole_output: Option<DType>,
    pub is_median: bool,
    /// The rows in a window, and the fewest cells that give a number.
    pub window: Option<[usize; 2]>,
}

#[derive(Default)]
struct Group {
    rows: usize,
    /// The cells in its window, and how many of those are numbers and NaNs.
    window: VecDeque<Option<Scalar>>,
    count: usize,
    nans: usize,
    has_reals: bool,
    /// The keys that are greater than all later ones, each with its row.
    leaders: VecDeque<(i64, usize)>,
    whole_leader: Option<i64>,
    halves: Halves,
    product: Option<Box<Product>>,
}

/// Its memory is that of the windows, however many rows pass.
pub struct RunningColumn {
    question: Question,
    groups: Vec<Group>,
    sums: Superaccumulator,
    adder: Box<Adder>,
}

/// Which cells enter and leave at a row, and whether its result is a whole number.
struct Change {
    cells: [Option<Scalar>; 2],
    whole_output: Option<DType>,
}

fn is_nan(cell: Option<Scalar>) -> bool {
    matches!(cell, Some(Scalar::Float(x)) if x.is_nan())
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
            groups: Vec::new(),
            sums: Superaccumulator::new(0),
            adder: Box::default(),
        })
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
                _ if question.is_median => group.median(question, cell)?,
                _ => group.extremum(question, cell).cast(output).ok_or(Error::Overflow(output))?,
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
            let bits = finish(&rules[kind], &totals[kind], row, window.map_or(0, |[_, least]| least))?;
            results.push(scalar_of(bits, rules[kind].output));
        }
        Ok(())
    }
}

/// A number's key as an f64, and back.
fn in_order(bits: u64) -> i64 {
    Bins::key(DType::F64, bits)
}

fn number_of(key: i64) -> Number {
    Number::decode(DType::F64, in_order(key as u64) as u64)
}

impl Group {
    fn product(&mut self, rule: Rule, cell: Option<Scalar>) -> Result<u64> {
        let product = self.product.get_or_insert_with(|| Box::new(Product::new(PRODUCT_LIMBS)));
        cell.inspect(|&cell| product.multiply_if_kept(&rule, Number::from_scalar(cell), true));
        let input = if self.has_reals { DType::F64 } else { DType::I64 };
        match product.finish(&Rule { input, ..rule })? {
            Some(bits) => Ok(bits),
            None => refuse!(
                Unsupported,
                "this product is too near a tie to round as its rows pass; scan it as an array"
            ),
        }
    }

    /// Rounding keeps the order, so each cell is first rounded to the result's type.
    fn extremum(
        &mut self,
        &Question { rule, window, whole_output, .. }: &Question,
        cell: Option<Scalar>,
    ) -> Number {
        let (flip, format) =
            (-i64::from(rule.terms() == Terms::Least), rule.output.format().unwrap_or(Format::F64));
        if let Some(cell) = cell.filter(|_| !is_nan(cell)) {
            let rounded = Number::decode(rule.output, Number::from_scalar(cell).round(format));
            let key = in_order(rounded.to_f64().to_bits()) ^ flip;
            while self.leaders.pop_back_if(|leader| leader.0 <= key).is_some() {}
            self.leaders.extend((window.is_some() || self.leaders.is_empty()).then_some((key, self.rows)));
            if let Scalar::Int(whole) = cell {
                self.whole_leader = self.whole_leader.max(Some(whole ^ flip));
            }
        }
        self.leaders.pop_front_if(|leader| window.is_some_and(|[rows, _]| self.rows - leader.1 >= rows));
        match self.whole_leader.filter(|_| whole_output.is_some() && !self.has_reals) {
            Some(whole) => Number::from_scalar(Scalar::Int(whole ^ flip)),
            None => self.leaders.front().map_or(Number::Nan, |leader| number_of(leader.0 ^ flip)),
        }
    }

    fn median(&mut self, &Question { rule, window, .. }: &Question, cell: Option<Scalar>) -> Result<u64> {
        if let Some(Scalar::Int(whole)) = cell
            && whole as f64 as i128 != whole.into()
        {
            refuse!(
                Unsupported,
                "a moving median of a table takes only integers that f64 holds, and not {whole}; scan it as an array"
            );
        }
        let key =
            cell.filter(|_| !is_nan(cell)).map(|cell| in_order(Number::from_scalar(cell).to_f64().to_bits()));
        self.halves.replace((self.rows - 1) % window.map_or(usize::MAX, |[rows, _]| rows), key);
        let format = rule.output.format().unwrap_or(Format::F64);
        Ok(match self.halves.middle() {
            None => format.nan(),
            Some((_, [lower, upper])) if lower == upper => number_of(lower).round(format),
            Some((rank, keys)) => rank.interpolate(keys.map(number_of), format),
        })
    }
}
