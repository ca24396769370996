//! What the cells of each column are like, and so how its numbers are read.

use super::fields::{Fields, Separator};
use super::is_among;
use super::numbers::{Marks, Notation, is_meant_as_one, readings};

#[derive(Clone, Default)]
pub struct Survey {
    pub has_number: bool,
    /// Any cell that is neither empty nor a word for that.
    pub has_value: bool,
    /// Any that could be the label of a total.
    pub has_word: bool,
    marks: Marks,
    /// Whether any cell is not a date such as `24.12`, which shows no decimal mark.
    has_other_than_dates: bool,
    /// The first cell that depends on the decimal mark.
    ambiguous: Option<String>,
}

fn is_a_day_and_month(cell: &str) -> bool {
    let is_within =
        |part: &str, last: u8| part.len() == 2 && part.parse().is_ok_and(|n| (1..=last).contains(&n));
    cell.split_once('.').is_some_and(|(day, month)| is_within(day, 31) && is_within(month, 12))
}

impl Survey {
    /// Takes in a row, which may be longer than those before it.
    pub fn add_row(columns: &mut Vec<Survey>, record: Fields<'_>, missing: &[String]) {
        columns.resize(columns.len().max(record.len()), Survey::default());
        for (column, cell) in columns.iter_mut().zip(record.iter()) {
            // Once a column has shown all this, a plain number can show no more.
            if column.has_number
                && column.marks.point
                && column.has_other_than_dates
                && cell.iter().all(|byte| b"-.0123456789".contains(byte))
            {
                continue;
            }
            let cell = std::str::from_utf8(cell).map_or_else(|_| String::from_utf8_lossy(cell), Into::into);
            if !cell.is_empty() && !is_among(missing, &cell) {
                column.add(&cell);
            }
        }
    }

    fn add(&mut self, cell: &str) {
        self.has_value = true;
        self.has_number = self.has_number || is_meant_as_one(cell);
        self.has_word = self.has_word || cell.starts_with(char::is_alphabetic);
        self.has_other_than_dates = self.has_other_than_dates || !is_a_day_and_month(cell);
        if cell.contains(',') || (!self.marks.point && cell.contains('.')) {
            match readings(cell) {
                [Some(_), None] => self.marks.point = true,
                [None, Some(_)] => self.marks.comma = true,
                [Some(_), Some(_)] if self.ambiguous.is_none() => self.ambiguous = Some(cell.into()),
                _ => {}
            }
        }
    }
}

/// The decimal marks of a whole table.
#[derive(Clone, Copy)]
pub struct Convention {
    stated: Option<char>,
    separator: Separator,
    shown: Marks,
    columns_with_commas: usize,
}

impl Convention {
    pub fn of(columns: &[Survey], separator: Separator, stated: Option<char>) -> Convention {
        let columns_with_commas = columns.iter().filter(|column| column.marks.comma).count();
        let point = columns.iter().any(|column| column.marks.point && column.has_other_than_dates);
        Convention {
            stated,
            separator,
            shown: Marks { point, comma: columns_with_commas > 0 },
            columns_with_commas,
        }
    }

    fn has_semicolons(self) -> bool {
        self.separator == Separator::Mark(b';')
    }

    /// For all the cells of a grid.
    pub fn of_all(self, columns: &[Survey]) -> Notation {
        let marks = Marks { point: columns.iter().any(|column| column.marks.point), ..self.shown };
        self.stated.map_or(Notation::new(marks, self.has_semicolons()), Notation::stated)
    }

    /// A column's own cells decide, and otherwise the other columns. Where they disagree with each other or with
    /// the separator, it comes with a warning.
    pub fn of_column(self, column: &Survey) -> (Notation, Option<String>) {
        let notation = |marks| Notation::new(marks, self.has_semicolons());
        if let Some(mark) = self.stated {
            return (Notation::stated(mark), None);
        } else if column.marks.point || column.marks.comma {
            return (notation(column.marks), None);
        }
        let has_point = column.ambiguous.as_ref().is_some_and(|cell| cell.contains('.'));
        let mark = match (self.separator, self.shown.point, self.shown.comma) {
            // Quoted commas among commas may be lists.
            (Separator::Mark(b','), _, true) if has_point || self.shown.point => '.',
            (Separator::Mark(b';'), true, true) => ',',
            (_, true, true) => return (Notation::new(Marks::default(), true), None),
            // Nothing is known of its later cells, so the usual mark is not given up for them.
            (Separator::Mark(b','), _, true) if column.ambiguous.is_none() => {
                return (notation(Marks::default()), None);
            }
            _ => return (notation(self.shown), None),
        };
        let doubt = column.ambiguous.as_ref().map(|cell| {
            format!(
                "{cell:?} was read with {mark:?} as its decimal mark, though another column has the other mark; settle it with --decimal-mark"
            )
        });
        (Notation::stated(mark), doubt)
    }

    /// Whether a key such as `1,5` in this column is the number that other files write as `1.5`.
    pub fn has_commas_in_keys(self, column: &Survey) -> bool {
        let is_shown = self.has_semicolons() || self.columns_with_commas > usize::from(column.marks.comma);
        self.stated.map_or(self.shown.comma && !self.shown.point && is_shown, |mark| mark == ',')
    }
}
