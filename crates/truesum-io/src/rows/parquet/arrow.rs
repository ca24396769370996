//! Parquet has no durations. Arrow stores them as integers, and keeps their unit in its own copy of the schema.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;

/// Places and values in Arrow's `Message.fbs` and `Schema.fbs`.
const MESSAGE_HEADER: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_NAME: usize = 0;
const FIELD_TYPE_TAG: usize = 2;
const FIELD_TYPE: usize = 3;
const DURATION_UNIT: usize = 0;
const DURATION_TAG: u8 = 18;
const DEFAULT_UNIT: u8 = 1;

/// A place in a FlatBuffer.
#[derive(Clone, Copy)]
struct Place<'a>(&'a [u8], usize);

impl<'a> Place<'a> {
    fn bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.0.get(self.1..)?.first_chunk().copied()
    }

    fn word(self) -> Option<usize> {
        self.bytes().map(|word| u32::from_le_bytes(word) as usize)
    }

    fn after(self, bytes: usize) -> Place<'a> {
        Place(self.0, self.1.saturating_add(bytes))
    }

    fn target(self) -> Option<Place<'a>> {
        Some(self.after(self.word()?))
    }

    /// A field of the table that is here, unless it has its default.
    fn field(self, number: usize) -> Option<Place<'a>> {
        let offsets =
            Place(self.0, self.1.checked_add_signed(-(i32::from_le_bytes(self.bytes()?) as isize))?);
        let entry = |at: usize| offsets.after(at).bytes().map(|entry| usize::from(u16::from_le_bytes(entry)));
        let at = Some(4 + 2 * number).filter(|&at| Some(at) < entry(0))?;
        entry(at).filter(|&offset| offset > 0).map(|offset| self.after(offset))
    }
}

fn duration(field: Place<'_>) -> Option<(String, u32)> {
    field.field(FIELD_TYPE_TAG)?.bytes().filter(|&[tag]| tag == DURATION_TAG)?;
    let unit = field.field(FIELD_TYPE)?.target()?.field(DURATION_UNIT);
    let [unit] = unit.map_or(Some([DEFAULT_UNIT]), Place::bytes).filter(|&[unit]| unit < 4)?;
    let name = field.field(FIELD_NAME)?.target()?;
    let name = name.0.get(name.1 + 4..)?.get(..name.word()?)?;
    Some((String::from_utf8_lossy(name).into(), 3 * u32::from(unit)))
}

/// The columns that are durations, each with the decimal places of a second that it counts in.
pub fn durations(file: &FileMetaData) -> Option<HashMap<String, u32>> {
    let pair = file.key_value_metadata()?.iter().find(|pair| pair.key == "ARROW:schema")?;
    let message = BASE64_STANDARD.decode(pair.value.as_ref()?).ok()?;
    // Its length comes first, and since Arrow 0.15 a mark before that.
    let message = message.strip_prefix(&[0xff; 4]).unwrap_or(&message).get(4..)?;
    let fields =
        Place(message, 0).target()?.field(MESSAGE_HEADER)?.target()?.field(SCHEMA_FIELDS)?.target()?;
    let fields = (1..=fields.word()?).map_while(|number| fields.after(4 * number).target());
    Some(fields.filter_map(duration).collect())
}
