//! A table is refused, or else each of its rows has a cell for each column.
#![no_main]

use truesum_io::{Cell, Grid, Header, Input, Selection, Separator, Sink, Stated, Table, Totals, read_grid};

struct Width(usize);

impl Sink for Width {
    fn row(&mut self, _: &[u8], cells: &[Cell]) -> truesum::Result<()> {
        assert_eq!(cells.len(), self.0);
        Ok(())
    }
}

// libFuzzer's hook would abort on the Parquet library's panics, which the reader turns into errors.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |bytes: &[u8]| {
    let (file, mut selection) = (truesum_fuzz::file_of(bytes), Selection::default());
    // The length chooses the flags, and leaves most of them to be guessed.
    let (flag, choice) = (|bit: usize| bytes.len() >> bit & 1 == 1, |among: usize| bytes.len() % among);
    let separators = [Separator::Mark(b','), Separator::Mark(b'|'), Separator::Spaces, Separator::NONE];
    let stated = Stated {
        separator: separators.get(choice(17)).copied(),
        decimal_mark: ['.', ','].get(choice(11)).copied(),
        header: [Header::Absent, Header::Line(1), Header::Line(2)].get(choice(13)).copied(),
        has_units_row: choice(19) == 0,
    };
    let _ = [Grid::Numbers, Grid::Shares, Grid::SharesWithGaps].map(|kind| read_grid(file.path(), kind, stated));
    if let Ok(table) = Table::read(file.path(), &["x", "y"], stated) {
        let _ = (table.numbers(["x", "y"]), table.cells(["x"]), table.unit("x"));
    }
    selection.columns.extend(flag(0).then(|| "x".into()));
    selection.keys.extend(flag(1).then(|| "1".into()));
    (selection.stated, selection.takes_text) = (stated, flag(2) && flag(3));
    selection.totals = flag(4).then_some(Totals::Skip);
    let input = Input::open(file.path()).unwrap();
    if input.is_table() {
        let _ = input.into_rows(&selection, 1, &mut (), |chosen| Width(chosen.columns.len()));
    }
});
