//! Rows of totals, which would count everything twice.

/// What becomes of a row that is labelled as a total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Totals {
    Skip,
    Keep,
}

const WORDS: [&str; 7] = ["total", "totals", "subtotal", "sum", "summe", "gesamt", "totaal"];
/// What pandas calls the margin of a pivot table.
pub const PIVOTS: &[u8] = b"All";

/// Whether a cell has the first letters of one of those.
#[inline]
pub fn starts_as_one(cell: &[u8]) -> bool {
    cell.get(..3)
        .is_some_and(|start| WORDS.iter().any(|word| word.as_bytes()[..3].eq_ignore_ascii_case(start)))
}

/// Whether a row's first cell calls it a total.
pub fn is_a_label(cell: &[u8]) -> bool {
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    is_a_word(cell) || cell.last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b" total"))
}

fn is_a_word(cell: &[u8]) -> bool {
    WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
}

/// Whether any cell may do so. It may as well be a name or a note, so among other words the total has a capital.
pub fn may_be_a_label(cell: &[u8]) -> bool {
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    is_a_word(cell)
        || cell.eq_ignore_ascii_case(b"grand total")
        || [b" Total", b" TOTAL"].iter().any(|end| cell.ends_with(*end))
        || cell.iter().position(|&byte| byte == b' ').is_some_and(|end| {
            cell[0].is_ascii_uppercase()
                && WORDS[..3].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(&cell[..end]))
        })
}

/// A warning if, in at least half of the columns that it fills, the last of so many rows is the sum of the others.
/// Each column comes with its name, the rough sum of all its cells, and its last.
pub fn doubt_of_last_row<'a>(
    rows: usize,
    columns: impl Iterator<Item = (&'a str, f64, f64)>,
) -> Option<String> {
    let filled = Vec::from_iter(columns.filter(|&(.., last)| last != 0.0 && last.is_finite()));
    let sums = Vec::from_iter(filled.iter().filter(|(_, all, last)| (all / last - 2.0).abs() < 1e-9));
    let (name, ..) = sums.first().filter(|_| rows > 2 && 2 * sums.len() >= filled.len())?;
    Some(format!(
        "its last row may be a total, for in column {name:?} it is the sum of the others; it was taken as data"
    ))
}
