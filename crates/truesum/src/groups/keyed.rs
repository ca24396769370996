//! Groups that grow in number as rows stream in: one column of a table.

use truesum_exact::superaccumulator::{COUNT, GREATEST_KEY};
use truesum_exact::{Decimal, DecimalTotals, Number, Options, Rule, Superaccumulator, Terms, Totals, refuse};
use truesum_plan::{Index, MAX_ELEMENTS, PerAxis};
use truesum_simd::{Threads, with_default_float_mode};

use super::Accumulator;
use super::accumulator::State;
use super::inputs::{Inputs, rule_of};
use crate::{Array, Cpu, DType, Error, Result, Statistic, View};

/// The state of each group of a column whose cells are i64, f64 or decimals. All are added exactly.
#[derive(Clone)]
pub struct Keyed {
    statistic: Statistic,
    options: Options,
    /// For the whole cells, and for the others.
    states: [State; 2],
    /// The greatest scale, if any cell was a decimal. Each group then has its totals.
    scale: Option<u8>,
    decimals: Vec<DecimalTotals>,
}

const TYPES: [DType; 2] = [DType::I64, DType::F64];

impl Keyed {
    /// A column with no groups yet.
    pub fn new(statistic: Statistic, skip_nan: bool) -> Keyed {
        let state = |input| State {
            input,
            weights: None,
            shape: PerAxis::from_slice(&[0]),
            axes: Some(PerAxis::from_slice(&[0])),
            seen: 0,
            sums: Superaccumulator::new(0),
        };
        let options = Options { skip_nan, ..Options::default() };
        Keyed { statistic, options, states: TYPES.map(state), scale: None, decimals: Vec::new() }
    }

    fn groups(&self) -> usize {
        self.states[0].shape[0]
    }

    fn terms(&self) -> Terms {
        Some(self.statistic.definition().terms).filter(|terms| !terms.is_paired()).unwrap_or(Terms::Values)
    }

    fn rule(&self, input: DType, dtype: Option<DType>, ddof: Option<u64>) -> Result<Rule> {
        Ok(rule_of(self.statistic, Options { dtype, ddof, ..self.options }, input, None)?.0)
    }

    fn has_floats(&self) -> bool {
        self.states[1].seen > 0
    }

    /// Makes room for at least so many groups.
    pub fn grow(&mut self, groups: usize) -> Result<()> {
        let groups = groups.max(self.groups());
        if self.scale.is_some() {
            self.decimals.try_reserve(groups - self.decimals.len()).map_err(|_| {
                Error::Resources(format!("could not allocate the decimals of {groups} groups"))
            })?;
            self.decimals.resize(groups, DecimalTotals::default());
        }
        self.states
            .iter_mut()
            .try_for_each(|state| state.sums.resize(groups).map(|()| state.shape[0] = groups))
    }

    /// Adds cells of one kind, on this thread, each to the group of its key.
    pub fn add<'a>(&mut self, cells: impl Into<View<'a>>, keys: &[u32]) -> Result<()> {
        let (cells, keys, groups) = (cells.into(), View::from(keys), self.groups());
        let (rule, state) =
            (self.rule(cells.dtype, None, None)?, &mut self.states[usize::from(cells.dtype == DType::F64)]);
        assert!(cells.dtype == state.input && cells.shape() == keys.shape());
        state.seen += keys.len() as u64;
        if keys.is_empty() {
            return Ok(());
        }
        let (cpu, job) = (Cpu::new(), Inputs::of(cells).group_job(rule, Index::Keys(groups), Some(&keys)));
        let (level, alone) = (cpu.level()?, Threads::for_work(&cpu, 0)?);
        with_default_float_mode(|| {
            truesum_cpu::add_rows(level, &alone, &job, &(0..groups), 0..keys.len(), &mut state.sums)
        })
    }

    /// Makes it a column of decimals, of at least this scale.
    pub fn expect_decimals(&mut self, scale: u8) {
        self.scale = self.scale.max(Some(scale));
    }

    /// Adds a decimal to a group, and makes room for that.
    pub fn add_decimal(&mut self, cell: &Decimal, group: usize) -> Result<()> {
        let terms = self.terms();
        self.expect_decimals(cell.scale());
        if group >= self.decimals.len() {
            self.grow(group + 1)?;
        }
        self.decimals[group].merge(terms, &DecimalTotals::of(terms, cell));
        Ok(())
    }

    /// Adds another column, whose group `k` is this one's `places[k]`. No two places are the same.
    pub fn merge(&mut self, other: &Keyed, places: &[u32]) -> Result<()> {
        for (ours, theirs) in self.states.iter_mut().zip(&other.states) {
            if ours.seen + theirs.seen > MAX_ELEMENTS as u64 {
                refuse!(Invalid, "a table has at most 2^53 rows");
            }
            ours.sums.merge_at(&theirs.sums, |group| places[group] as usize)?;
            ours.seen += theirs.seen;
        }
        self.scale = self.scale.max(other.scale);
        self.grow(0)?;
        let terms = self.terms();
        for (theirs, &place) in other.decimals.iter().zip(places) {
            self.decimals[place as usize].merge(terms, theirs);
        }
        Ok(())
    }

    /// Whether a group has no cell. Only `min` and `max` of whole cells need to ask.
    pub fn is_empty(&self, group: usize) -> bool {
        self.states[0].sums.get(COUNT, group) == 0
            && self.states[1].sums.get(GREATEST_KEY, group) == 0
            && self.decimals.get(group).is_none_or(|totals| totals.count == 0)
    }

    /// A group's cells in a column with decimals, less the floats of an extreme; unless one is not finite.
    fn totals(&self, group: usize) -> Result<Option<DecimalTotals>> {
        let mut all = self.decimals[group].clone();
        for State { input, sums, .. } in self.states.iter().filter(|state| state.seen > 0) {
            let rule = self.rule(*input, None, None)?;
            let more = match self.terms().is_extremum() {
                true => {
                    let whole = rule.number_of_stored(sums.get(GREATEST_KEY, group) as u64).cast(DType::I64);
                    Some(DecimalTotals::of_extreme(sums.get(COUNT, group) as u64, whole.unwrap_or(0) as i64))
                }
                false => DecimalTotals::of_sums(&Totals::new(&rule, sums), group),
            };
            let Some(more) = more else { return Ok(None) };
            all.merge(self.terms(), &more);
        }
        Ok(Some(all))
    }

    /// Whether each result is a decimal: the `sum`, `min` or `max` of decimals, with no float among them.
    pub fn gives_decimals(&self) -> bool {
        self.scale.is_some()
            && !self.has_floats()
            && (self.statistic == Statistic::Sum || self.terms().is_extremum())
    }

    /// A group's exact result, if the column [gives decimals](Self::gives_decimals).
    pub fn decimal(&self, group: usize) -> Option<Decimal> {
        let scale = self.scale.filter(|_| self.gives_decimals())?;
        Some(self.totals(group).ok()??.value.with_scale(scale))
    }

    fn rounded_bits(&self, rule: &Rule, group: usize) -> Result<u64> {
        let floats = &self.states[1].sums;
        match self.totals(group)? {
            Some(totals) if self.terms().is_extremum() && self.has_floats() => {
                // Rounding keeps the order, so the rest is rounded before it meets the floats.
                let rest = rule
                    .stored_key_of(Number::decode(rule.output, totals.finish(rule)?))
                    .filter(|_| totals.count > 0);
                let best = rest.unwrap_or(0).max(floats.get(GREATEST_KEY, group) as u64);
                rule.number_of_stored(best).cast(rule.output).ok_or(Error::Overflow(rule.output))
            }
            Some(totals) => totals.finish(rule),
            // An infinity or a NaN decides the result alone.
            None => Totals::new(rule, floats).finish(group),
        }
    }

    /// Each group's result, as that of i64 if every cell was whole and otherwise as that of f64.
    pub fn result(&self, dtype: Option<DType>, ddof: u64) -> Result<Array> {
        let is_whole = !self.has_floats() && self.scale.is_none_or(|scale| scale == 0);
        let rule = self.rule(TYPES[usize::from(!is_whole)], dtype, Some(ddof))?;
        let mut result = Array::zeros(rule.output, &[self.groups()])?;
        if self.scale.is_some() {
            for (group, out) in result.elements_mut::<u8>().chunks_exact_mut(rule.output.size()).enumerate() {
                out.copy_from_slice(&self.rounded_bits(&rule, group)?.to_le_bytes()[..out.len()]);
            }
            return Ok(result);
        }
        let mut joined = self.states[0].sums.clone();
        if rule.terms().is_extremum() {
            self.rekey(&mut joined, &rule)?;
        }
        joined.merge_at(&self.states[1].sums, |group| group)?;
        let threads = Threads::for_work(&Cpu::new(), 32 * self.groups())?;
        truesum_cpu::finish(
            &threads,
            &rule,
            &joined,
            &|group| truesum_exact::empty_group(rule.name, group),
            result.elements_mut(),
        )
        .map(|()| result)
    }

    /// Gives the extremes of whole cells the keys of `rule`. Among floats they are rounded straight to the result's type,
    /// which keeps their order. An empty group of whole cells is for the caller to leave out, so it is given a zero.
    fn rekey(&self, wholes: &mut Superaccumulator, rule: &Rule) -> Result<()> {
        let own = self.rule(DType::I64, None, None)?;
        for (group, key) in wholes.plane(GREATEST_KEY)?.iter_mut().enumerate() {
            let extreme = match (self.states[0].sums.get(COUNT, group), own.number_of_stored(*key as u64)) {
                (0, _) => (rule.input == DType::I64).then_some(Number::whole(false, 0)),
                (_, whole) if rule.input == DType::I64 => Some(whole),
                (_, whole) => whole.cast(rule.output).map(|bits| Number::decode(rule.output, bits)),
            };
            *key = extreme.and_then(|extreme| rule.stored_key_of(extreme)).unwrap_or(0) as i64;
        }
        wholes.plane(COUNT).map(|counts| counts.fill(1))
    }

    /// As two accumulators along the first axis, in the format of [`Accumulator::to_bytes`], and then the decimals,
    /// which take no bytes if there are none.
    pub fn to_bytes(&self) -> Result<[Vec<u8>; 3]> {
        let bytes = |state: &State| {
            Accumulator {
                statistic: self.statistic,
                state: Some(state.clone()),
                options: self.options,
                axes: None,
                device: None,
            }
            .to_bytes()
        };
        let mut decimals = Vec::from_iter(self.scale);
        self.decimals.iter().for_each(|totals| totals.write(&mut decimals));
        Ok([bytes(&self.states[0])?, bytes(&self.states[1])?, decimals])
    }

    /// Reads the state of a column like this one, of so many groups.
    pub fn read_alike(&self, [wholes, reals, mut rest]: [&[u8]; 3], groups: usize) -> Result<Keyed> {
        let read = |bytes, input| match Accumulator::from_bytes(bytes)? {
            Accumulator { statistic, options, state: Some(state), .. }
                if (statistic, options.skip_nan, state.input, state.weights, &state.shape[..])
                    == (self.statistic, self.options.skip_nan, input, None, &[groups]) =>
            {
                Ok(state)
            }
            _ => refuse!(Invalid, "a column's state does not match its table's"),
        };
        let scale = rest.split_off_first().copied();
        let totals = |scale| (0..groups).map(|_| DecimalTotals::read(&mut rest, scale)).collect();
        let Some(decimals) = scale.map_or(Some(Vec::new()), totals).filter(|_| rest.is_empty()) else {
            refuse!(Invalid, "a column's decimals do not match its table");
        };
        let states = [read(wholes, TYPES[0])?, read(reals, TYPES[1])?];
        Ok(Keyed { statistic: self.statistic, options: self.options, states, scale, decimals })
    }
}
