//! Boards in the terminal and on a contact sheet, their energy over time, and what was measured of them.

use std::io::{self, Write};

use truesum_io::{Panel, Picture, Series};
use truesum_lattice::{Energy, Measured, Record};

/// A terminal is taken to have this many columns, and a cell takes two.
const TERMINAL_COLUMNS: usize = 80;
const LARGEST_DRAWN: usize = 40;
const MOST_DRAWN_LINES: usize = 44;

/// A contact sheet's cells are enlarged until it is about this wide.
const SHEET_WIDTH: usize = 960;
const LARGEST_CELL: usize = 24;

/// The unit of the model's weights, and with Boltzmann's constant as 1, of temperature.
const ENERGY: &str = "energy units";

/// Draws as many small boards as fit a screen, and returns how many that was.
pub fn draw(out: &mut dyn Write, cells: &[f32], [rows, columns]: [usize; 2]) -> io::Result<usize> {
    if rows.max(columns) > LARGEST_DRAWN {
        return Ok(0);
    }
    let across = ((TERMINAL_COLUMNS + 3) / (2 * columns + 3)).max(1);
    let boards: Vec<_> =
        cells.chunks(rows * columns).take(across * (MOST_DRAWN_LINES / (rows + 1))).collect();
    let shade = |x: &f32| ["··", "░░", "▒▒", "▓▓", "██"][(x.clamp(0.0, 1.0) * 4.0).round() as usize];
    for boards in boards.chunks(across) {
        for row in 0..rows {
            let lines: Vec<String> = boards
                .iter()
                .map(|board| board[row * columns..][..columns].iter().map(shade).collect())
                .collect();
            writeln!(out, "{}", lines.join("   "))?;
        }
        writeln!(out)?;
    }
    Ok(boards.len())
}

/// White is on. One board has no border, so that with a `zoom` of one it can be read back.
pub fn contact_sheet(cells: &[f32], [rows, columns]: [usize; 2], zoom: Option<usize>) -> Picture {
    let count = cells.len() / (rows * columns);
    let across =
        ((count * rows) as f64 / columns as f64).sqrt().ceil().clamp(1.0, count.max(1) as f64) as usize;
    let zoom = zoom.unwrap_or((SHEET_WIDTH / (across * columns)).clamp(1, LARGEST_CELL));
    let gap = if count == 1 { 0 } else { zoom.max(4) };
    let [width, height] = [columns, rows].map(|cells| cells * zoom + gap);
    let mut sheet = Picture::new(across * width + gap, count.div_ceil(across) * height + gap, 128);
    for (at, board) in cells.chunks(rows * columns).enumerate() {
        for (cell, x) in board.iter().enumerate() {
            let corner = [
                gap + at % across * width + cell % columns * zoom,
                gap + at / across * height + cell / columns * zoom,
            ];
            sheet.fill(corner, [zoom; 2], (255.0 * x).round() as u8);
        }
    }
    sheet
}

/// The total, and each term that is ever other than zero.
pub fn energy_plot(history: &[Record], unit: &str) -> Panel {
    let series = |at: usize| {
        Series::line(
            Energy::NAMES[at],
            history.iter().map(|record| [record.step.into(), record.energy.values()[at]]),
        )
    };
    let terms = (1..7).map(series).filter(|series| series.points.iter().any(|point| point[1] != 0.0));
    Panel::new(unit, "mean energy of a board", [series(7)].into_iter().chain(terms).collect())
        .with_units("", ENERGY)
}

/// Each observable by temperature, in a band of one standard error.
pub fn measured_plots(rows: &[Measured]) -> Vec<Panel> {
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| a.temperature.total_cmp(&b.temperature));
    let titles = [
        ("energy per cell", ENERGY),
        ("magnetization |m|", ""),
        ("heat capacity per cell", "k_B"),
        ("susceptibility per cell", "1 / energy"),
    ];
    let panel = |(at, (title, unit)): (usize, (&str, &str))| {
        let point = |row: &Measured| [row.temperature, row.estimates()[at].value];
        let errors = rows.iter().map(|row| row.estimates()[at].error);
        let line = Series::line("± one standard error", rows.iter().map(point)).with_errors(errors);
        let doubts =
            Series::line("not converged", rows.iter().filter(|row| !row.converged).map(point)).with_dots(4.0);
        let series = [line, doubts].into_iter().filter(|series| !series.points.is_empty());
        Panel::new("temperature", title, series.collect()).with_units(ENERGY, unit)
    };
    titles.into_iter().enumerate().map(panel).collect()
}
