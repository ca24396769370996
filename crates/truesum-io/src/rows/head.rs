//! What the start of a text table shows: its separator, its header and its decimal mark.

use super::fields::Separator;
use super::record::{Record, records};
use super::{Selection, headed};
use crate::table::numbers::resembles_one;
use crate::table::{BLANKS, separator};
use crate::{Cause, reject};

/// A header is looked for among this many records.
const SEARCHED: usize = 1000;

pub struct Head {
    pub separator: Separator,
    pub headings: Vec<String>,
    pub has_header: bool,
    /// The first byte after the header.
    pub body: usize,
}

impl Head {
    /// The head whose header has every name. Of several rows above the data, that with the most cells is taken,
    /// so that a title is not.
    fn named(text: &[u8], names: &[&String], likeliest: Option<u8>) -> Option<Head> {
        let with = |separator: Separator| {
            let (records, mut best) = (records(text, separator, SEARCHED), None::<(usize, Vec<usize>)>);
            for (at, record) in records.iter().enumerate() {
                let is_number =
                    |&place: &usize| record.cells.get(place).is_some_and(|cell| resembles_one(cell));
                if record.filled() > 1
                    && best.as_ref().is_some_and(|(_, places)| places.iter().any(is_number))
                {
                    break;
                }
                let headings = record.headings(separator);
                let places = names.iter().map(|name| headed(&headings, name).first().copied()).collect();
                if let Some(places) = places
                    && best.as_ref().is_none_or(|(best, _)| record.filled() > records[*best].filled())
                {
                    best = Some((at, places));
                }
            }
            let at = best?.0;
            Some((records[at].filled(), Head::under(&records[at..], separator, text.len())))
        };
        let marks = likeliest.into_iter().chain(*b"\t;|,").map(Separator::Mark).chain([Separator::NONE]);
        let delimited = marks.filter_map(with).rev().max_by_key(|(filled, _)| *filled);
        // The commas that most lines have may be decimal marks.
        let is_unmarked = |(_, head): &(usize, Head)| {
            likeliest.is_none_or(|mark| mark == b',' && !head.headings.concat().contains(','))
        };
        delimited.or_else(|| with(Separator::Spaces).filter(is_unmarked)).map(|(_, head)| head)
    }

    /// The first record is the header.
    fn under(records: &[Record], separator: Separator, len: usize) -> Head {
        let (headings, body) =
            (records[0].headings(separator), records.get(1).map_or(len, |row| row.first_byte));
        // Under one heading, a comma can only be part of a number.
        let separator = if headings.len() == 1 { Separator::NONE } else { separator };
        Head { separator, headings, has_header: true, body }
    }

    fn from_row(first: Option<&Record>, separator: Separator, len: usize) -> Head {
        let (width, body) = first.map_or((1, len), |first| (first.cells.len(), first.first_byte));
        Head {
            separator,
            headings: (1..=width).map(|number| number.to_string()).collect(),
            has_header: false,
            body,
        }
    }

    /// With no name to look for, the header is the fullest row of words before the first number.
    fn guessed(text: &[u8], likeliest: Option<u8>, selection: &Selection) -> Result<Head, Cause> {
        let is_spaced = || {
            records(text, Separator::Spaces, SEARCHED)
                .last()
                .is_some_and(|last| last.cells.len() > 1 && last.has_number())
        };
        let separator = likeliest
            .map_or_else(|| if is_spaced() { Separator::Spaces } else { Separator::NONE }, Separator::Mark);
        let records = records(text, separator, SEARCHED);
        // A title with a year in it is not data, if a row of words as full as the data follows.
        let width = records.last().map_or(0, |last| last.cells.len());
        let is_data = |record: &Record| {
            !record.is_comment()
                && record.has_number()
                && (separator != Separator::Spaces || record.cells.len() == width)
        };
        let (opening, data) =
            records.split_at(records.iter().position(is_data).unwrap_or(records.len().min(1)));
        let is_title =
            |record: &Record| record.width() == 1 && data.first().is_some_and(|first| first.width() > 1);
        if selection.has_no_header {
            let is_passed =
                |record: &&Record| record.is_comment() || (is_title(record) && record.cells.len() == 1);
            let first = opening.iter().find(|record| !is_passed(record)).or(data.first());
            return Ok(Head::from_row(first, separator, text.len()));
        }

        let blanks = || BLANKS.iter().copied().chain(selection.missing.iter().map(String::as_str));
        let is_word = |cell: &&String| !blanks().any(|blank| blank.eq_ignore_ascii_case(cell));
        let fullness = |record: &Record| {
            let (len, words) =
                (record.headings(separator).len(), record.cells.iter().filter(is_word).count());
            let is_over_decimals = len == 1 && !record.is_comment() && separator == Separator::Mark(b',');
            let fits = is_over_decimals || (len >= width && !is_title(record));
            (fits && words > 0 && !record.has_number()).then_some((words, !record.is_comment()))
        };
        let fullest = opening.iter().filter_map(fullness).max();
        let rivals = Vec::from_iter(
            (0..opening.len()).filter(|&at| fullest.is_some() && fullness(&opening[at]) == fullest),
        );
        match rivals[..] {
            [] if data.first().is_some_and(Record::may_be_a_header) => {
                reject!(
                    "its first row could be a header or data; name its columns with --column, or add --no-header"
                )
            }
            [] => Ok(Head::from_row(data.first().or(opening.first()), separator, text.len())),
            // Over a single column, only an empty line tells a title from the header.
            [.., earlier, last]
                if !(opening[last].is_comment()
                    || opening[last].width() == 1 && opening[last].follows_a_gap) =>
            {
                let [earlier, last] = [earlier, last].map(|at| opening[at].cells.join(" "));
                reject!(
                    "{earlier:.60?} and {last:.60?} could each be the header; name its columns with --column"
                )
            }
            [.., last] => Ok(Head::under(&records[last..], separator, text.len())),
        }
    }

    pub fn of(text: &[u8], selection: &Selection) -> Result<Head, Cause> {
        if text.contains(&0) {
            reject!("it is not text, or not in UTF-8; save it as CSV");
        } else if text.trim_ascii().is_empty() {
            reject!("it is empty");
        }
        let likeliest = separator(&String::from_utf8_lossy(text).replace('\r', "\n"));
        let names: Vec<_> =
            selection.columns.iter().chain(&selection.keys).filter(|_| !selection.has_no_header).collect();
        let (numbers, words): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.parse::<usize>().is_ok());
        let named = |names: &[&String]| Head::named(text, names, likeliest).filter(|_| !names.is_empty());
        if let Some(head) = named(&words) {
            return Ok(head);
        }
        // A number is a column's place if the table has so many, and otherwise its name.
        let guessed = Head::guessed(text, likeliest, selection);
        let width = guessed.as_ref().map_or(3, |head| head.headings.len());
        let is_name = numbers
            .iter()
            .any(|number| number.parse::<usize>().is_ok_and(|number| number == 0 || number > width));
        named(&names).filter(|_| is_name).map_or(guessed, Ok)
    }

    /// The records under the header.
    pub fn sample(&self, text: &[u8]) -> Vec<Record> {
        records(&text[self.body..], self.separator, usize::MAX)
            .into_iter()
            .filter(|record| !record.is_comment())
            .collect()
    }
}
