//! A table's summary as a file. `docs/groups.md` gives the format.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use truesum::Keyed;
use truesum_io::{EMPTY_TEXT, KEY_SEPARATOR};

use super::keys::{Keys, check_room};
use super::summary::{Column, Question, Summary, cells_of, text_of};

pub const MAGIC: &[u8] = b"\x89TRUETB\n";
/// A state with no decimals, durations or keys of empty text is written in version 1, for older readers.
const VERSION: u32 = 2;
/// About what a cell of a key takes in a [`Header`] beside its text, and a group of a column while it is saved.
const KEY_CELL_BYTES: usize = 160;
const SAVED_BYTES: usize = 48;
const DAMAGED: &str = "the state is damaged or cut short";

/// Whether a file that starts so is a state, of a table or of an array.
pub fn is_a_state(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(b"\x89TRUEAC\n")
}

#[derive(Serialize, Deserialize)]
struct Header {
    op: String,
    skip_nan: bool,
    ddof: u64,
    dtype: Option<String>,
    by: Vec<String>,
    rows: u64,
    columns: Vec<Heading>,
    /// From version 2, null is no value and "" is empty text. Before it, "" is no value.
    keys: Vec<Vec<Option<String>>>,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    name: String,
    narrow: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    empty: u64,
}

impl Summary {
    /// With the groups in order, so that the bytes depend on neither the threads nor the order of the rows.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (&Question { statistic, skip_nan, ddof, dtype, ref by }, order) = (&self.question, self.order()?);
        self.keys.check_room(KEY_CELL_BYTES * by.len() + SAVED_BYTES * self.columns.len(), 4)?;
        let mut places = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &group)| places[group as usize] = place);
        let parts_of = |column: &Column| {
            let mut sorted = Keyed::new(statistic, skip_nan);
            sorted.grow(places.len())?;
            sorted.merge(&column.state, &places)?;
            sorted.to_bytes()
        };
        let parts = self.columns.iter().map(parts_of).collect::<truesum::Result<Vec<_>>>()?;
        let is_first_version = parts.iter().all(|[.., decimals]| decimals.is_empty())
            && self.columns.iter().all(|column| column.unit.is_none())
            && self.keys.iter().flat_map(cells_of).all(|cell| cell != EMPTY_TEXT);
        let version = if is_first_version { 1 } else { VERSION };
        let cells = |&group: &u32| {
            cells_of(&self.keys[group as usize])
                .take(by.len())
                .map(|cell| (is_first_version || !cell.is_empty()).then(|| text_of(cell).into()))
                .collect()
        };
        let heading = |column: &Column| Heading {
            name: column.name.clone(),
            narrow: column.is_narrow,
            unit: column.unit.clone(),
            empty: column.empty,
        };
        let header = Header {
            op: statistic.to_string(),
            skip_nan,
            ddof,
            dtype: dtype.map(|dtype| dtype.to_string()),
            by: by.clone(),
            rows: self.rows,
            columns: self.columns.iter().map(heading).collect(),
            keys: order.iter().map(cells).collect(),
        };
        let mut bytes = [MAGIC, &version.to_le_bytes()].concat();
        let mut put = |part: Vec<u8>| bytes.extend((part.len() as u64).to_le_bytes().into_iter().chain(part));
        put(serde_json::to_vec(&header)?);
        for column in parts {
            column.into_iter().take(if is_first_version { 2 } else { 3 }).for_each(&mut put);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Summary> {
        let checked =
            bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
        let (version, mut rest) =
            checked.and_then(|(body, _)| body.strip_prefix(MAGIC)?.split_first_chunk()).context(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            bail!("the state is of version {version}, and this truesum reads versions up to {VERSION}");
        }
        let mut part = || {
            let (len, after) = rest.split_first_chunk().context(DAMAGED)?;
            rest = after;
            rest.split_off(..u64::from_le_bytes(*len) as usize).context(DAMAGED)
        };
        let json = part()?;
        let count = |mark: u8| json.iter().filter(|&&byte| byte == mark).count();
        check_room(count(b'[').saturating_sub(3), KEY_CELL_BYTES * count(b',') + 2 * json.len())?;
        let Header { op, skip_nan, ddof, dtype, by, rows, columns, keys } =
            serde_json::from_slice(json).context(DAMAGED)?;
        let question = Question {
            statistic: op.parse()?,
            skip_nan,
            ddof,
            dtype: dtype.map(|dtype| dtype.parse()).transpose()?,
            by,
        };
        let column = |Heading { name, narrow, unit, empty }| {
            let parts = [part()?, part()?, if version > 1 { part()? } else { &[] }];
            let state = Keyed::new(question.statistic, skip_nan).read_alike(parts, keys.len())?;
            Ok(Column { name, is_narrow: narrow, unit, empty, state })
        };
        let columns: Vec<_> = columns.into_iter().map(column).collect::<Result<_>>()?;
        let joined = |cells: &Vec<Option<String>>| {
            let cells = cells.iter().map(|cell| match cell.as_deref() {
                Some("") if version > 1 => EMPTY_TEXT,
                cell => cell.unwrap_or_default().as_bytes(),
            });
            Vec::from_iter(cells).join(&KEY_SEPARATOR)
        };
        let mut summary = Summary { rows, keys: Keys::default(), columns, question };
        keys.iter().try_for_each(|cells| summary.keys.group_of(&joined(cells)).map(drop))?;
        let is_sound = summary.keys.len() == keys.len()
            && keys.iter().all(|cells| cells.len() == summary.question.by.len());
        (is_sound && !summary.columns.is_empty() && rest.is_empty()).then_some(summary).context(DAMAGED)
    }
}
