//! What was decided of a table and what was left out of it, for the user to be told.

use super::Separator;

/// Lines that are not plainly data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lines {
    /// Skipped: a title, or anything else above the table.
    Above,
    /// Skipped.
    Comments,
    /// Skipped: rulers and the like among the rows.
    Rulers,
    /// Skipped: the header again, as joined files have it.
    Headers,
    /// Skipped, as the user asked.
    Totals,
    /// Skipped, as the user asked.
    Units,
    /// Kept: rows that may be totals.
    LikeTotals,
    /// Kept: rows that are the same as a header of numbers.
    LikeHeaders,
    /// Skipped, where the order of the rows matters: one or more empty rows between two others.
    Gaps,
}

impl Lines {
    /// Those that are skipped, each with its name.
    pub const SKIPPED: [(Lines, &str); 6] = [
        (Lines::Above, "above"),
        (Lines::Comments, "comments"),
        (Lines::Rulers, "rulers"),
        (Lines::Headers, "headers"),
        (Lines::Totals, "totals"),
        (Lines::Units, "units"),
    ];
}

/// For each kind of line, how many there were and which was the first.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LineCounts([Option<(usize, usize)>; 9]);

impl LineCounts {
    pub fn add(&mut self, kind: Lines, line: impl FnOnce() -> usize) {
        self.0[kind as usize].get_or_insert_with(|| (0, line())).0 += 1;
    }

    pub fn merge(&mut self, other: &LineCounts) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours = ours.zip(theirs).map(|(a, b)| (a.0 + b.0, a.1.min(b.1))).or(*ours).or(theirs);
        }
    }

    fn describe(&self, kind: Lines, noun: &str, rest: &str) -> Option<String> {
        self.0[kind as usize].map(|(count, first)| match count {
            1 => format!("1 {noun} {rest} (line {first})"),
            _ => format!("{count} {noun}s {rest} (from line {first})"),
        })
    }
}

/// How a table was read. Only text has a separator, a decimal mark and a header's line.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Findings {
    pub separator: Option<Separator>,
    /// Those of the columns that were read: `.`, `,` or both.
    pub decimal_marks: String,
    pub header: Option<usize>,
    /// The columns that were neither read nor passed over at the user's word: each one's heading, or its number.
    pub left_out: Vec<String>,
    pub(crate) doubts: Vec<String>,
    pub(crate) lines: LineCounts,
}

impl Findings {
    /// How many lines there were of a kind.
    pub fn count(&self, kind: Lines) -> usize {
        self.lines.0[kind as usize].map_or(0, |(count, _)| count)
    }

    /// What was left out.
    pub fn notes(&self) -> Vec<String> {
        let skipped = [
            (Lines::Above, "line", "above the table"),
            (Lines::Comments, "line", "of comment"),
            (Lines::Rulers, "line", "of ruling"),
            (Lines::Headers, "row", "that the header is repeated in"),
            (Lines::Totals, "row", "of totals"),
            (Lines::Units, "row", "of units"),
        ];
        let skipped =
            skipped.into_iter().filter_map(|(kind, noun, rest)| self.lines.describe(kind, noun, rest));
        let names = Vec::from_iter(self.left_out.iter().map(|name| format!("{name:?}")));
        let columns = (!names.is_empty()).then(|| {
            format!("left out the column{} {}", if names.len() > 1 { "s" } else { "" }, names.join(", "))
        });
        skipped.map(|lines| format!("skipped {lines}")).chain(columns).collect()
    }

    /// What may have been misread, and how to settle it.
    pub fn warnings(&self) -> Vec<String> {
        let kept = [
            (Lines::LikeTotals, "that may be of totals", "if so, remove it, or to reduce add --totals skip"),
            (Lines::LikeHeaders, "the same as the header", "if files were joined, give them one by one"),
        ];
        let kept = kept.into_iter().filter_map(|(kind, rest, advice)| {
            Some(format!("took as data {}; {advice}", self.lines.describe(kind, "row", rest)?))
        });
        let gaps = self.lines.describe(Lines::Gaps, "gap", "of empty rows").map(|gaps| {
            format!("passed over {gaps}; if those rows stand for missing values, write NA in them and add --missing NA")
        });
        self.doubts.iter().cloned().chain(kept).chain(gaps).collect()
    }
}
