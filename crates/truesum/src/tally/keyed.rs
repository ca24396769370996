//! Groups that grow in number as rows stream in: one column of a table.

use super::accumulator::State;
use super::finish::finish;
use super::planes::{BEST, COUNT, MOST_ADDS, Planes};
use super::source::{Index, Rows};
use super::statistic::{Options, Recipe};
use super::{Accumulator, Statistic, cpu};
use crate::array::{MAX_ELEMENTS, PerAxis};
use crate::error::refuse;
use crate::workload::with_default_float_mode;
use crate::{Array, Cpu, DType, Result, View};

/// The state of each group of a column whose cells are i64 or f64. Both kinds are added exactly.
#[derive(Clone)]
pub struct Keyed {
    options: Options,
    /// For the whole cells, and for the others.
    states: [State; 2],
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
        Keyed { options: Options { skip_nan, ..Options::new(statistic) }, states: TYPES.map(state) }
    }

    fn groups(&self) -> usize {
        self.states[0].shape[0]
    }

    /// Whether every cell so far was whole.
    pub fn is_whole(&self) -> bool {
        self.states[1].seen == 0
    }

    /// Makes room for at least so many groups.
    pub fn grow(&mut self, groups: usize) -> Result<()> {
        let groups = groups.max(self.groups());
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

    /// Adds another column, whose group `k` is this one's `places[k]`. No two places are the same.
    pub fn merge(&mut self, other: &Keyed, places: &[u32]) -> Result<()> {
        for (ours, theirs) in self.states.iter_mut().zip(&other.states) {
            if ours.seen + theirs.seen > MAX_ELEMENTS as u64 {
                refuse!(Invalid, "a table has at most 2^53 rows");
            }
            ours.planes.merge_at(&theirs.planes, |group| places[group] as usize)?;
            ours.seen += theirs.seen;
        }
        Ok(())
    }

    /// Whether a group has no cell. Only `min` and `max` of whole cells need to ask.
    pub fn is_empty(&self, group: usize) -> bool {
        self.states[0].planes.get(COUNT, group) == 0 && self.states[1].planes.get(BEST, group) == 0
    }

    /// Each group's result, as that of i64 if every cell was whole and otherwise as that of f64.
    pub fn result(&self, dtype: Option<DType>, ddof: u64) -> Result<Array> {
        let [wholes, reals] = TYPES.map(|input| Options { dtype, ddof, ..self.options }.recipe(input));
        let [whole_planes, real_planes] = self.states.each_ref().map(|state| &state.planes);
        let mut joined;
        let (recipe, planes) = if self.is_whole() {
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

    /// As two accumulators along the first axis, in the format of [`Accumulator::to_bytes`].
    pub fn to_bytes(&self) -> Result<[Vec<u8>; 2]> {
        let bytes = |state: &State| {
            Accumulator { state: Some(state.clone()), options: self.options, axes: None, device: None }
                .to_bytes()
        };
        Ok([bytes(&self.states[0])?, bytes(&self.states[1])?])
    }

    /// Reads the state of a column like this one, of so many groups.
    pub fn read_alike(&self, [wholes, reals]: [&[u8]; 2], groups: usize) -> Result<Keyed> {
        let read = |bytes, input| match Accumulator::from_bytes(bytes)? {
            Accumulator { options, state: Some(state), .. }
                if (options, state.input, &state.shape[..]) == (self.options, input, &[groups]) =>
            {
                Ok(state)
            }
            _ => refuse!(Invalid, "a column's state does not match its table's"),
        };
        Ok(Keyed { options: self.options, states: [read(wholes, TYPES[0])?, read(reals, TYPES[1])?] })
    }
}

/// The table that whole cells would have made as f64. Sums are the same, and rounding an extreme keeps its order.
fn as_reals(wholes: &Recipe, reals: &Recipe, planes: &Planes) -> Result<Planes> {
    let mut converted = planes.clone();
    if reals.statistic.is_extreme() {
        for (group, key) in converted.plane(BEST)?.iter_mut().enumerate() {
            let real = wholes.lane_of(*key as u64) as i64 as f64;
            *key = if planes.get(COUNT, group) == 0 { 0 } else { reals.key_of(real.to_bits()) as i64 };
        }
    }
    Ok(converted)
}
