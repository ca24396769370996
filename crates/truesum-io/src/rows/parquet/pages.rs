//! One column of one row group, a page at a time.
//!
//! The library finds, checks and unpacks the pages. The two usual encodings are decoded here, since the library would make
//! a counted reference of each text and each decimal. It decodes the others, which are then read as plain.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use truesum_frames::{Cells, Kind, Values};

use super::column::{cut_short, plain};
use super::runs::Runs;
use crate::{Cause, reject};

enum Dictionary {
    Numbers(Values<'static>),
    /// The page, and each entry's place in it.
    Strings(Bytes, Vec<Range<usize>>),
}

/// What is left of a page's values.
enum Encoded {
    /// With the place of the next.
    Plain(Bytes, usize),
    Codes(Runs),
    Truths(Runs),
    /// With room for the plain form of some.
    Other(Box<ColumnReader>, Vec<u8>),
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = parquet::errors::Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.get_next_page().map(drop)
    }
}

fn front(bytes: &mut Bytes, len: usize) -> Result<Bytes, Cause> {
    if len <= bytes.len() { Ok(bytes.split_to(len)) } else { Err(cut_short()) }
}

/// Runs of single bits, after their length in bytes.
fn counted_runs(bytes: &mut Bytes) -> Result<Runs, Cause> {
    let len = front(bytes, 4)?.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
    Runs::new(front(bytes, len)?, 1).ok_or_else(cut_short)
}

fn to_plain<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    count: usize,
    room: &mut Vec<u8>,
) -> Result<(), Cause> {
    let mut values = Vec::new();
    reader.read_records(count, None, None, &mut values)?;
    room.clear();
    for bytes in values.iter().map(AsBytes::as_bytes) {
        if T::get_physical_type() == Physical::BYTE_ARRAY {
            room.extend((bytes.len() as u32).to_le_bytes());
        }
        room.extend_from_slice(bytes);
    }
    Ok(())
}

/// For each row, the place of its value among those that are present, or if it has none, of any.
fn places_of(present: &[bool], count: usize) -> Vec<u32> {
    let place =
        |next: &mut u32, &is_present: &bool| Some(std::mem::replace(next, *next + u32::from(is_present)));
    present.iter().scan(0, place).map(|place| place.min(count as u32 - 1)).collect()
}

pub struct Pages {
    pages: Box<dyn PageReader>,
    column: ColumnDescPtr,
    kind: Kind,
    dictionary: Option<Dictionary>,
    /// What the present page still has. A column that cannot be null has no levels.
    rows: usize,
    levels: Option<Runs>,
    values: Encoded,
}

impl Pages {
    pub fn new(pages: Box<dyn PageReader>, column: ColumnDescPtr, kind: Kind) -> Pages {
        Pages {
            pages,
            column,
            kind,
            dictionary: None,
            rows: 0,
            levels: None,
            values: Encoded::Plain(Bytes::new(), 0),
        }
    }

    fn dictionary_of(&self, page: Bytes, count: usize) -> Result<Dictionary, Cause> {
        Ok(match plain(&mut &page[..], count, &self.column, self.kind)? {
            Values::Bytes(entries) => {
                let start = |entry: &[u8]| entry.as_ptr().addr() - page.as_ptr().addr();
                Dictionary::Strings(
                    page.clone(),
                    entries.iter().map(|x| start(x)..start(x) + x.len()).collect(),
                )
            }
            numbers => Dictionary::Numbers(numbers.into_numbers()),
        })
    }

    fn encoded(&self, mut buf: Bytes, encoding: Encoding, num_values: u32) -> Result<Encoded, Cause> {
        Ok(match (encoding, self.column.physical_type()) {
            (Encoding::PLAIN, Physical::BOOLEAN) => Encoded::Truths(Runs::of_bits(buf)),
            (Encoding::PLAIN, _) => Encoded::Plain(buf, 0),
            // A page of nulls may have nothing at all.
            _ if buf.is_empty() => Encoded::Plain(buf, 0),
            (Encoding::RLE, Physical::BOOLEAN) => Encoded::Truths(counted_runs(&mut buf)?),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
                Encoded::Codes(Runs::new(buf.slice(1..), buf[0]).ok_or_else(cut_short)?)
            }
            _ => {
                let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
                let page = Page::DataPage {
                    buf,
                    num_values,
                    encoding,
                    def_level_encoding,
                    rep_level_encoding,
                    statistics: None,
                };
                let required =
                    ColumnDescriptor::new(self.column.self_type_ptr(), 0, 0, self.column.path().clone());
                Encoded::Other(
                    get_column_reader(required.into(), Box::new(OnePage(Some(page)))).into(),
                    Vec::new(),
                )
            }
        })
    }

    /// How many rows can be taken at once, which is one at least.
    pub fn ready(&mut self) -> Result<usize, Cause> {
        let has_levels = self.column.max_def_level() > 0;
        while self.rows == 0 {
            let page = self.pages.get_next_page()?.ok_or_else(cut_short)?;
            let (mut bytes, count) = (page.buffer().clone(), page.num_values());
            self.levels = match page {
                Page::DictionaryPage { .. } => {
                    self.dictionary = Some(self.dictionary_of(bytes, count as usize)?);
                    continue;
                }
                Page::DataPage { .. } if !has_levels => None,
                Page::DataPage { def_level_encoding: Encoding::RLE, .. } => Some(counted_runs(&mut bytes)?),
                Page::DataPage { .. } => Some(Runs::of_bits(front(&mut bytes, count.div_ceil(8) as usize)?)),
                Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                    front(&mut bytes, rep_levels_byte_len as usize)?;
                    Runs::new(front(&mut bytes, def_levels_byte_len as usize)?, 1).filter(|_| has_levels)
                }
            };
            (self.values, self.rows) = (self.encoded(bytes, page.encoding(), count)?, count as usize);
        }
        Ok(self.rows)
    }

    /// The next so many rows, which must be [ready](Self::ready).
    pub fn take(&mut self, rows: usize) -> Result<Cells<'_>, Cause> {
        self.rows -= rows;
        let levels =
            self.levels.as_mut().and_then(|levels| (!levels.skip_ones(rows)).then(|| levels.take(rows)));
        let present = levels.map(|levels| levels.ok_or_else(cut_short)).transpose()?;
        let present = present.map(|levels| levels.iter().map(|&level| level > 0).collect());
        let cells = Cells { values: Values::Unread, present };
        let count = cells.count(rows);
        if count == 0 {
            return Ok(cells);
        }
        let places =
            cells.present.as_deref().filter(|_| count < rows).map(|present| places_of(present, count));
        let values = match &mut self.values {
            Encoded::Codes(codes) => {
                let mut codes = codes.take(count).ok_or_else(cut_short)?;
                if let Some(places) = places {
                    codes = places.iter().map(|&place| codes[place as usize]).collect();
                }
                return Ok(Cells { values: looked_up(self.dictionary.as_ref(), codes)?, ..cells });
            }
            Encoded::Plain(bytes, next) => {
                let mut rest = &bytes[*next..];
                plain(&mut rest, count, &self.column, self.kind)
                    .inspect(|_| *next = bytes.len() - rest.len())?
            }
            Encoded::Truths(truths) => Values::Whole(
                truths.take(count).ok_or_else(cut_short)?.into_iter().map(|bit| (bit != 0).into()).collect(),
            ),
            Encoded::Other(reader, room) => {
                match &mut **reader {
                    ColumnReader::Int32ColumnReader(reader) => to_plain(reader, count, room),
                    ColumnReader::Int64ColumnReader(reader) => to_plain(reader, count, room),
                    ColumnReader::FloatColumnReader(reader) => to_plain(reader, count, room),
                    ColumnReader::DoubleColumnReader(reader) => to_plain(reader, count, room),
                    ColumnReader::ByteArrayColumnReader(reader) => to_plain(reader, count, room),
                    ColumnReader::FixedLenByteArrayColumnReader(reader) => to_plain(reader, count, room),
                    _ => reject!("it is damaged: a column has an encoding of other types"),
                }?;
                plain(&mut &room[..], count, &self.column, self.kind)?
            }
        };
        Ok(match places {
            Some(places) => Cells { values: values.taken(&places)?, ..cells },
            None => Cells::all(values),
        })
    }
}

fn looked_up(dictionary: Option<&Dictionary>, codes: Vec<u32>) -> Result<Values<'_>, Cause> {
    let needed = codes.iter().fold(0, |most, &code| most.max(code)) as usize + 1;
    let entries_at = |codes: &[u32]| match dictionary {
        Some(Dictionary::Numbers(numbers)) if needed <= numbers.len() => Ok(numbers.taken(codes)?),
        Some(Dictionary::Strings(page, entries)) if needed <= entries.len() => {
            Ok(Values::Bytes(codes.iter().map(|&code| &page[entries[code as usize].clone()]).collect()))
        }
        _ => reject!("it is damaged: a value is not in its column's dictionary"),
    };
    // Rows whose dictionary is short need not each be looked up.
    match 2 * needed <= codes.len() {
        true => Ok(Values::Coded(codes, entries_at(&Vec::from_iter(0..needed as u32))?.into())),
        false => entries_at(&codes),
    }
}
