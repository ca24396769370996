//! An accumulator as bytes. `docs/groups.md` gives the format.

use std::ops::RangeInclusive;

use truesum_exact::superaccumulator::{COUNT, DIGIT, GREATEST_KEY, LINEAR, QUADRATIC, SLOTS};
use truesum_exact::{Options, Rule, Superaccumulator, Terms, refuse};
use truesum_plan::{MAX_ELEMENTS, PerAxis, checked_len};

use super::Accumulator;
use super::accumulator::State;
use super::inputs::rule_of;
use crate::{DType, Error, MAX_RANK, Result, Statistic};

const MAGIC: &[u8] = b"\x89TRUEAC\n";
const VERSION: u64 = 1;

fn damaged() -> Error {
    Error::Invalid("the state is damaged or cut short".into())
}

/// Seven bits to a byte, the least first, with the top bit set on all but the last.
fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn put_name(bytes: &mut Vec<u8>, name: &str) {
    put(bytes, name.len() as u64);
    bytes.extend(name.as_bytes());
}

/// The words that a rule's state may have in a slot, if it keeps that slot.
fn range_of(rule: &Rule, slot: usize, seen: u64) -> Option<RangeInclusive<i64>> {
    let (terms, counts) = (rule.terms(), 0..=seen as i64);
    let has_specials = rule.input.is_float() || rule.second.is_some_and(DType::is_float);
    let digits = slot.is_multiple_of(DIGIT).then_some(i32::MIN.into()..=i32::MAX.into());
    match slot {
        COUNT => rule.has_count().then_some(counts),
        GREATEST_KEY => terms.is_extremum().then_some(i64::MIN..=i64::MAX),
        _ if LINEAR.specials.contains(&slot) => (has_specials && terms.has_linear_sum()).then_some(counts),
        // A variance's special squares say nothing that its elements do not.
        _ if QUADRATIC.specials.contains(&slot) => {
            (has_specials && terms.has_quadratic_sum() && terms != Terms::Moments).then_some(counts)
        }
        _ if LINEAR.digits.contains(&slot) => digits.filter(|_| terms.has_linear_sum()),
        _ => digits.filter(|_| terms.has_quadratic_sum()),
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(damaged)
    }

    fn number(&mut self, most: u64) -> Result<u64> {
        let len = self.0.iter().take(10).position(|byte| byte & 0x80 == 0).ok_or_else(damaged)? + 1;
        let number =
            self.take(len)?.iter().rev().fold(0, |number, byte| number << 7 | u128::from(byte & 0x7f));
        u64::try_from(number).ok().filter(|&number| number <= most).ok_or_else(damaged)
    }

    fn name<T: std::str::FromStr<Err = Error>>(&mut self) -> Result<Option<T>> {
        let len = self.number(16)?;
        let name = std::str::from_utf8(self.take(len as usize)?).map_err(|_| damaged())?;
        (len > 0).then(|| name.parse()).transpose()
    }

    fn planes(&mut self, rule: &Rule, outputs: usize, seen: u64) -> Result<Superaccumulator> {
        let (mut planes, mut next) = (Superaccumulator::new(outputs), 0);
        planes.prepare(1)?;
        for _ in 0..self.number(SLOTS as u64)? {
            let (slot, width) = (self.number(SLOTS as u64 - 1)? as usize, self.number(8)? as usize);
            let range =
                range_of(rule, slot, seen).filter(|_| slot >= next && width > 0).ok_or_else(damaged)?;
            let (stored, unused) = (self.take(outputs * width)?, 64 - 8 * width);
            for (word, bytes) in planes.plane(slot)?.iter_mut().zip(stored.chunks_exact(width)) {
                *word =
                    bytes.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte)) << unused >> unused;
                if !range.contains(word) {
                    return Err(damaged());
                }
            }
            next = slot + 1;
        }
        Ok(planes)
    }
}

fn put_planes(bytes: &mut Vec<u8>, rule: &Rule, sums: &Superaccumulator) {
    let planes: Vec<_> =
        sums.among(0..SLOTS).filter(|(slot, _)| range_of(rule, *slot, 0).is_some()).collect();
    put(bytes, planes.len() as u64);
    for (slot, words) in planes {
        let width = (words.iter().fold(0, |bits, word| bits | (word ^ word >> 63)) as u64 * 2 + 1).ilog2()
            as usize
            / 8
            + 1;
        [slot, width].into_iter().for_each(|number| put(bytes, number as u64));
        for word in words {
            bytes.extend(word.to_le_bytes());
            bytes.truncate(bytes.len() - (8 - width));
        }
    }
}

impl Accumulator {
    /// The accumulator of a table's column, and of its weights, which has an output for each group. It has had `seen` rows.
    #[doc(hidden)]
    pub fn of_groups(
        self,
        (input, weights): (DType, Option<DType>),
        seen: u64,
        sums: Superaccumulator,
    ) -> Accumulator {
        let (shape, axes) = (PerAxis::from_slice(&[sums.outputs()]), Some(PerAxis::from_slice(&[0])));
        Accumulator { state: Some(State { input, weights, shape, axes, seen, sums }), ..self }
    }

    /// What [`of_groups`](Self::of_groups) was given, if it was of these types and was called on one like `empty`.
    #[doc(hidden)]
    pub fn into_groups(
        self,
        empty: &Accumulator,
        types: (DType, Option<DType>),
    ) -> Option<(u64, Superaccumulator)> {
        let State { input, weights, shape, seen, sums, .. } = self.state?;
        ((self.statistic, self.options.skip_nan, (input, weights), shape.len())
            == (empty.statistic, empty.options.skip_nan, types, 1))
            .then_some((seen, sums))
    }

    /// Its state and options, which depend on neither the machine, the chunks nor their order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (statistic, (dtype, ddof), skip_nan, mut bytes) =
            (self.statistic, self.result_options(), self.options.skip_nan, MAGIC.to_vec());
        put(&mut bytes, VERSION);
        [Some(statistic.name()), dtype.map(DType::name), self.state.as_ref().map(|state| state.input.name())]
            .into_iter()
            .for_each(|name| put_name(&mut bytes, name.unwrap_or_default()));
        if statistic.definition().terms.is_paired() {
            put_name(&mut bytes, self.state.as_ref().and_then(|state| state.weights).map_or("", DType::name));
        }
        let axes = self.state.as_ref().map_or(&self.axes, |state| &state.axes);
        if axes
            .as_ref()
            .is_some_and(|axes| axes.len() > MAX_RANK || axes.iter().any(|axis| !(-64..64).contains(axis)))
        {
            refuse!(Invalid, "no array has the axes {:?}", axes.as_deref().unwrap_or_default());
        }
        [skip_nan.into(), ddof, axes.as_ref().map_or(0, |axes| axes.len() as u64 + 1)]
            .into_iter()
            .for_each(|number| put(&mut bytes, number));
        axes.iter().flatten().for_each(|&axis| put(&mut bytes, (axis + 64) as u64));
        if let Some(State { input, weights, shape, seen, sums, .. }) = &self.state {
            [*seen as usize, shape.len()]
                .iter()
                .chain(shape)
                .for_each(|&number| put(&mut bytes, number as u64));
            put_planes(
                &mut bytes,
                &rule_of(statistic, Options::default(), *input, *weights)?.0,
                &sums.carried()?,
            );
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one, and refuses it if it is
    /// damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Accumulator> {
        let Some((body, sum)) = bytes
            .strip_prefix(MAGIC)
            .map(<[u8]>::split_last_chunk::<4>)
            .ok_or_else(|| Error::Invalid("it is not an accumulator's state".into()))?
        else {
            return Err(damaged());
        };
        if crc32fast::hash(&bytes[..bytes.len() - 4]) != u32::from_le_bytes(*sum) {
            return Err(damaged());
        }
        let mut reader = Reader(body);
        let version = reader.number(u64::MAX)?;
        if version != VERSION {
            refuse!(Invalid, "the state is of version {version}, and this truesum reads version {VERSION}");
        }
        let (statistic, dtype, input): (Statistic, _, Option<DType>) =
            (reader.name()?.ok_or_else(damaged)?, reader.name()?, reader.name()?);
        let weights = if statistic.definition().terms.is_paired() { reader.name()? } else { None };
        let options = Options {
            dtype,
            skip_nan: reader.number(1)? == 1,
            ddof: Some(reader.number(u64::MAX)?),
            initial: None,
        };
        let count = reader.number(MAX_RANK as u64 + 1)?.checked_sub(1);
        let axes = count
            .map(|count| (0..count).map(|_| Ok(reader.number(127)? as isize - 64)).collect::<Result<_>>())
            .transpose()?;
        let mut accumulator = Accumulator { statistic, options, axes, device: None, state: None };
        if let Some(input) = input {
            let (seen, rank) = (reader.number(MAX_ELEMENTS as u64)?, reader.number(MAX_RANK as u64)?);
            let shape: PerAxis<usize> =
                (0..rank).map(|_| Ok(reader.number(u64::MAX)? as usize)).collect::<Result<_>>()?;
            let axes = accumulator.axes.clone();
            let are_axes_sound = axes.as_ref().map_or(rank == 0, |axes| {
                axes.is_sorted_by(|a, b| a < b)
                    && axes.iter().all(|axis| (0..(shape.len() + axes.len()) as isize).contains(axis))
            });
            if !are_axes_sound {
                return Err(damaged());
            }
            let outputs = checked_len(&shape)? * (input.size() / input.part().size());
            let (rule, _) =
                rule_of(statistic, Options { dtype: None, ddof: None, ..options }, input, weights)?;
            accumulator.state =
                Some(State { input, weights, shape, axes, seen, sums: reader.planes(&rule, outputs, seen)? });
        }
        if reader.0.is_empty() { Ok(accumulator) } else { Err(damaged()) }
    }
}
