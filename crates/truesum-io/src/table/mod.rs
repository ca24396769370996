//! Tables in text, as programs, spreadsheets and people write them.
//!
//! [`text::Text::open`] finds a table's separator, then its header, then each column's decimal mark. Its records are
//! then streamed by `rows`, or taken in order by [`Table`] and [`read_grid`].

pub(crate) mod blocks;
pub(crate) mod decimals;
pub(crate) mod fields;
pub(crate) mod findings;
mod grid;
mod header;
pub(crate) mod headings;
pub(crate) mod layout;
mod named;
pub(crate) mod numbers;
pub(crate) mod record;
mod separator;
mod survey;
pub(crate) mod text;
mod top;
pub(crate) mod totals;

use std::path::Path;

pub use fields::Separator;
pub use findings::{Findings, Lines};
pub use grid::{Grid, read_grid};
pub use named::Table;
pub use numbers::Cell;
pub use totals::Totals;

use crate::{Cause, Error};

/// What people type for no value.
const BLANKS: [&str; 8] = ["", ".", "-", "?", "_", "na", "n/a", "free"];
/// And what programs write.
const NULLS: [&str; 3] = ["null", "none", "#n/a"];

fn is_among(words: &[impl AsRef<str>], cell: &str) -> bool {
    words.iter().any(|word| word.as_ref().eq_ignore_ascii_case(cell))
}

pub(crate) fn may_mean_no_value(cell: &str) -> bool {
    is_among(&BLANKS, cell) || is_among(&NULLS, cell)
}

/// What the user has said of a table in text. The rest is guessed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Stated {
    pub separator: Option<Separator>,
    /// A point or a comma.
    pub decimal_mark: Option<char>,
    pub header: Option<Header>,
    /// The row under the header has the units, and is skipped.
    pub has_units_row: bool,
}

/// Where a table's header is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Header {
    /// On this line, from 1.
    Line(usize),
    /// It has none.
    Absent,
}

/// The text of a file, or for `-` of standard input, in UTF-8 or as its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    crate::system::open_input(path)
        .and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes))
        .map_err(|error| Cause::from(error).at(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
