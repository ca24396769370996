//! A table is refused, or else each of its rows has a cell for each column.
#![no_main]

use truesum_io::{Cell, Grid, Input, Selection, Sink, Table};

struct Width(usize);

impl Sink for Width {
    fn row(&mut self, _: &[u8], cells: &[Cell]) -> truesum::Result<()> {
        assert_eq!(cells.len(), self.0);
        Ok(())
    }
}

// libFuzzer's hook would abort on the Parquet library's panics, which the reader turns into errors.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |bytes: &[u8]| {
    if let Ok(table) = Table::parse(&String::from_utf8_lossy(bytes)) {
        let _ = [Grid::Numbers, Grid::Shares, Grid::SharesWithGaps].map(|kind| table.grid(kind));
        let _ = (table.columns(["x", "y"]), table.cells(["x"]));
    }
    let (file, mut selection) = (truesum_fuzz::file_of(bytes), Selection::default());
    let flag = |bit: usize| bytes.len() >> bit & 1 == 1;
    selection.columns.extend(flag(0).then(|| "x".into()));
    selection.keys.extend(flag(1).then(|| "1".into()));
    (selection.has_no_header, selection.takes_text) = (flag(2) && flag(3), flag(4) && flag(3));
    let input = Input::open(file.path()).unwrap();
    if input.is_table() {
        let _ = input.into_rows(&selection, 1, &mut (), |chosen| Width(chosen.columns.len()));
    }
});
