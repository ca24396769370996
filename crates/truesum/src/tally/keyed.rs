//! Groups that grow in number as rows stream in: one column of a table.

use super::accumulator::State;
use super::finish::finish;
use super::planes::{BEST, COUNT, MOST_ADDS, Planes, SPECIALS, SQUARES, SUMS, exponent_of};
use super::source::{Index, Rows};
use super::statistic::{Options, Recipe};
use super::{Accumulator, Statistic, cpu};
use crate::array::{MAX_ELEMENTS, PerAxis};
use crate::error::refuse;
use crate::exact::{Decimal, DecimalTotals, Format, Number};
use crate::workload::with_default_float_mode;
use crate::{Array, Cpu, DType, Error, Result, View};

/// The state of each group of a column whose cells are i64, f64 or decimals. All are added exactly.
#[derive(Clone)]
pub struct Keyed {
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
            shape: PerAxis::from_slice(&[0]),
            axes: Some(PerAxis::from_slice(&[0])),
            seen: 0,
            planes: Planes::new(0),
        };
        let options = Options { skip_nan, ..Options::new(statistic) };
        Keyed { options, states: TYPES.map(state), scale: None, decimals: Vec::new() }
    }

    fn groups(&self) -> usize {
        self.states[0].shape[0]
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
            .try_for_each(|state| state.planes.resize(groups).map(|()| state.shape[0] = groups))
    }

    /// Adds cells of one kind, on this thread, each to the group of its key.
    pub fn add<'a>(&mut self, cells: impl Into<View<'a>>, keys: &[u32]) -> Result<()> {
        let (cells, keys, groups) = (cells.into(), View::from(keys), self.groups());
        let state = &mut self.states[usize::from(cells.dtype == DType::F64)];
        assert!(cells.dtype == state.input && cells.shape() == keys.shape() && keys.len() <= MOST_ADDS);
        let (recipe, rows, index) =
            (self.options.recipe(state.input)?, Rows::of(&cells)?, Index::Keys(&keys, groups));
        state.seen += keys.len() as u64;
        match keys.len() {
            0 => Ok(()),
            len => with_default_float_mode(|| {
                cpu::add_groups(&Cpu::new(), &recipe, &rows, index, &(0..groups), 0..len, &mut state.planes)
            }),
        }
    }

    /// Makes it a column of decimals, of at least this scale.
    pub fn expect_decimals(&mut self, scale: u8) {
        self.scale = self.scale.max(Some(scale));
    }

    /// Adds a decimal to a group, and makes room for that.
    pub fn add_decimal(&mut self, cell: &Decimal, group: usize) -> Result<()> {
        let op = self.options.statistic.op();
        self.expect_decimals(cell.scale());
        if group >= self.decimals.len() {
            self.grow(group + 1)?;
        }
        self.decimals[group].merge(op, &DecimalTotals::of(op, cell));
        Ok(())
    }

    /// Adds another column, whose group `k` is this one's `places[k]`. No two places are the same.
    pub fn merge(&mut self, other: &Keyed, places: &[u32]) -> Result<()> {
        for (ours, theirs) in self.states.iter_mut().zip(&other.states) {
            if ours.seen + theirs.seen > MAX_ELEMENTS as u64 {
                refuse!(Invalid, "a table has at most 2^53 rows");
            }
            ours.planes.merge_at(&theirs.planes, |group| places[group] as usize)?;
            ours.seen += theirs.seen;
        }
        self.scale = self.scale.max(other.scale);
        self.grow(0)?;
        for (theirs, &place) in other.decimals.iter().zip(places) {
            self.decimals[place as usize].merge(self.options.statistic.op(), theirs);
        }
        Ok(())
    }

    /// Whether a group has no cell. Only `min` and `max` of whole cells need to ask.
    pub fn is_empty(&self, group: usize) -> bool {
        self.states[0].planes.get(COUNT, group) == 0
            && self.states[1].planes.get(BEST, group) == 0
            && self.decimals.get(group).is_none_or(|totals| totals.count == 0)
    }

    /// A group's cells in a column with decimals, less the floats of an extreme; or else the infinity or NaN that
    /// their sum is.
    fn totals(&self, group: usize) -> Result<std::result::Result<DecimalTotals, Number>> {
        let (statistic, mut all) = (self.options.statistic, self.decimals[group].clone());
        for State { input, planes, .. } in self.states.iter().filter(|state| state.seen > 0) {
            let (count, recipe) = (planes.get(COUNT, group) as u64, self.options.recipe(*input)?);
            if let Some(special) =
                Number::of_specials(&[0, 1, 2].map(|at| planes.get(SPECIALS.start + at, group)))
            {
                return Ok(Err(if statistic.has_squares() { Number::Nan } else { special }));
            }
            let more = match statistic.is_extreme() {
                true => {
                    DecimalTotals::of_extreme(count, recipe.lane_of(planes.get(BEST, group) as u64) as i64)
                }
                false => DecimalTotals::of_digits(
                    count,
                    [SUMS, SQUARES].map(|slots| {
                        planes.among(slots).map(|(slot, words)| (exponent_of(slot), words[group]))
                    }),
                ),
            };
            all.merge(statistic.op(), &more);
        }
        Ok(Ok(all))
    }

    /// Whether each result is a decimal: the `sum`, `min` or `max` of decimals, with no float among them.
    pub fn gives_decimals(&self) -> bool {
        let statistic = self.options.statistic;
        self.scale.is_some() && !self.has_floats() && (statistic == Statistic::Sum || statistic.is_extreme())
    }

    /// A group's exact result, if the column [gives decimals](Self::gives_decimals).
    pub fn decimal(&self, group: usize) -> Option<Decimal> {
        let scale = self.scale.filter(|_| self.gives_decimals())?;
        Some(self.totals(group).ok()?.ok()?.value.with_scale(scale))
    }

    fn rounded_bits(&self, recipe: &Recipe, group: usize) -> Result<u64> {
        let cast = |number: Number| number.cast(recipe.output).ok_or(Error::Overflow(recipe.output));
        match self.totals(group)? {
            Ok(totals) if recipe.statistic.is_extreme() && self.has_floats() => {
                // Rounding keeps the order, so the rest is rounded before it meets the floats.
                let rest = Number::decode(recipe.output, totals.finish(&recipe.rule)?).to_f64();
                let rest = if totals.count == 0 { 0 } else { recipe.key_of(rest.to_bits()) };
                let best = rest.max(self.states[1].planes.get(BEST, group) as u64);
                cast(Number::decode(DType::F64, recipe.lane_of(best)))
            }
            Ok(totals) => totals.finish(&recipe.rule),
            Err(special) => cast(special),
        }
    }

    fn round_decimals(&self, recipe: &Recipe) -> Result<Array> {
        let (mut result, size) = (Array::zeros(recipe.output, &[self.groups()])?, recipe.output.size());
        for (group, out) in result.as_bytes_mut().unwrap_or_default().chunks_exact_mut(size).enumerate() {
            out.copy_from_slice(&self.rounded_bits(recipe, group)?.to_le_bytes()[..size]);
        }
        Ok(result)
    }

    /// Each group's result, as that of i64 if every cell was whole and otherwise as that of f64.
    pub fn result(&self, dtype: Option<DType>, ddof: u64) -> Result<Array> {
        let [wholes, reals] = TYPES.map(|input| Options { dtype, ddof, ..self.options }.recipe(input));
        if let Some(scale) = self.scale {
            return self.round_decimals(&if scale > 0 || self.has_floats() { reals } else { wholes }?);
        }
        let [whole_planes, real_planes] = self.states.each_ref().map(|state| &state.planes);
        let mut joined;
        let (recipe, planes) = if !self.has_floats() {
            // An empty group's extreme is for the caller to leave out, so it is given one cell.
            joined = whole_planes.clone();
            let recipe = wholes?;
            if recipe.statistic.is_extreme() {
                for group in (0..self.groups()).filter(|&group| self.is_empty(group)) {
                    (joined.plane(COUNT)?[group], joined.plane(BEST)?[group]) = (1, recipe.key_of(0) as i64);
                }
            }
            (recipe, &joined)
        } else {
            let recipe = reals?;
            joined = as_reals(&self.options.recipe(DType::I64)?, &recipe, whole_planes)?;
            joined.merge_at(real_planes, |group| group)?;
            (recipe, &joined)
        };
        let mut result = Array::zeros(recipe.output, &[self.groups()])?;
        finish(&Cpu::new(), &recipe, planes, [0, 1], result.as_bytes_mut().unwrap_or_default())
            .map(|()| result)
    }

    /// As two accumulators along the first axis, in the format of [`Accumulator::to_bytes`], and then the decimals,
    /// which take no bytes if there are none.
    pub fn to_bytes(&self) -> Result<[Vec<u8>; 3]> {
        let bytes = |state: &State| {
            Accumulator { state: Some(state.clone()), options: self.options, axes: None, device: None }
                .to_bytes()
        };
        let mut decimals = Vec::from_iter(self.scale);
        self.decimals.iter().for_each(|totals| totals.write(&mut decimals));
        Ok([bytes(&self.states[0])?, bytes(&self.states[1])?, decimals])
    }

    /// Reads the state of a column like this one, of so many groups.
    pub fn read_alike(&self, [wholes, reals, mut rest]: [&[u8]; 3], groups: usize) -> Result<Keyed> {
        let read = |bytes, input| match Accumulator::from_bytes(bytes)? {
            Accumulator { options, state: Some(state), .. }
                if (options, state.input, &state.shape[..]) == (self.options, input, &[groups]) =>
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
        Ok(Keyed { options: self.options, states, scale, decimals })
    }
}

/// The table that whole cells would have made as f64. Sums are the same. An extreme is rounded straight to the
/// result's type, which keeps its order.
fn as_reals(wholes: &Recipe, reals: &Recipe, planes: &Planes) -> Result<Planes> {
    let mut converted = planes.clone();
    if reals.statistic.is_extreme() {
        for (group, key) in converted.plane(BEST)?.iter_mut().enumerate() {
            let format = reals.output.format().unwrap_or(Format::F64);
            let rounded = Number::decode(DType::I64, wholes.lane_of(*key as u64)).round(format);
            let real = Number::decode(reals.output, rounded).to_f64();
            *key = if planes.get(COUNT, group) == 0 { 0 } else { reals.key_of(real.to_bits()) as i64 };
        }
    }
    Ok(converted)
}
