//! An accumulator as bytes. `docs/groups.md` gives the format.

use super::accumulator::State;
use super::planes::{BEST, COUNT, DIGIT, Planes, SLOTS, SPECIALS, SQUARES, SUMS};
use super::statistic::{Options, Recipe};
use super::{Accumulator, Statistic};
use crate::array::{MAX_ELEMENTS, PerAxis, checked_len};
use crate::error::refuse;
use crate::{DType, Error, MAX_RANK, Result};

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

    fn planes(&mut self, recipe: &Recipe, outputs: usize, seen: u64) -> Result<Planes> {
        let (mut planes, mut next) = (Planes::new(outputs), 0);
        planes.prepare(1)?;
        for _ in 0..self.number(SLOTS as u64)? {
            let (slot, width) = (self.number(SLOTS as u64 - 1)? as usize, self.number(8)? as usize);
            let (is_wanted, range) = match slot {
                COUNT => (recipe.has_count(), 0..=seen as i64),
                BEST => (recipe.statistic.is_extreme(), i64::MIN..=i64::MAX),
                _ if SPECIALS.contains(&slot) => {
                    (recipe.statistic.has_sum() && recipe.rule.input.is_float(), 0..=seen as i64)
                }
                _ => {
                    let is_kept = if SQUARES.contains(&slot) {
                        recipe.statistic.has_squares()
                    } else {
                        recipe.statistic.has_sum()
                    };
                    (
                        is_kept && slot >= SUMS.start && slot.is_multiple_of(DIGIT),
                        i32::MIN.into()..=i32::MAX.into(),
                    )
                }
            };
            if !is_wanted || slot < next || width == 0 {
                return Err(damaged());
            }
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

fn put_planes(bytes: &mut Vec<u8>, planes: &Planes) {
    put(bytes, planes.among(0..SLOTS).count() as u64);
    for (slot, words) in planes.among(0..SLOTS) {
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
    /// Its state and options, which depend on neither the machine, the chunks nor their order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (Options { statistic, dtype, skip_nan, ddof }, mut bytes) = (self.options, MAGIC.to_vec());
        put(&mut bytes, VERSION);
        [Some(statistic.name()), dtype.map(DType::name), self.state.as_ref().map(|state| state.input.name())]
            .into_iter()
            .for_each(|name| put_name(&mut bytes, name.unwrap_or_default()));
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
        if let Some(State { shape, seen, planes, .. }) = &self.state {
            [*seen as usize, shape.len()]
                .iter()
                .chain(shape)
                .for_each(|&number| put(&mut bytes, number as u64));
            put_planes(&mut bytes, &planes.carried()?);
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
        let options =
            Options { statistic, dtype, skip_nan: reader.number(1)? == 1, ddof: reader.number(u64::MAX)? };
        let count = reader.number(MAX_RANK as u64 + 1)?.checked_sub(1);
        let axes = count
            .map(|count| (0..count).map(|_| Ok(reader.number(127)? as isize - 64)).collect::<Result<_>>())
            .transpose()?;
        let mut accumulator = Accumulator { options, axes, device: None, state: None };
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
            let planes =
                reader.planes(&Options { dtype: None, ddof: 0, ..options }.recipe(input)?, outputs, seen)?;
            accumulator.state = Some(State { input, shape, axes, seen, planes });
        }
        if reader.0.is_empty() { Ok(accumulator) } else { Err(damaged()) }
    }
}
