//! The table of thermodynamic quantities, a row at a time.

use std::io::{self, IsTerminal, Write};

use truesum_md::Thermo;

const COLUMNS: [&str; 13] =
    ["time", "temp", "pe", "ke", "energy", "press", "pxx", "pyy", "pzz", "pxy", "pxz", "pyz", "msd"];
/// A terminal is not shown the pressure tensor.
const SHOWN: [usize; 7] = [0, 1, 2, 3, 4, 5, 12];

pub struct Row {
    step: u64,
    values: Vec<f64>,
}

fn columns(has_msd: bool) -> &'static [&'static str] {
    &COLUMNS[..12 + usize::from(has_msd)]
}

pub fn csv_header(has_msd: bool) -> String {
    format!("step,{}\n", columns(has_msd).join(","))
}

impl Row {
    pub fn new(thermo: &Thermo, msd: Option<f64>) -> Row {
        let Thermo { step, time, temp, pe, ke, energy, press, pressure_tensor, .. } = *thermo;
        Row {
            step,
            values: [time, temp, pe, ke, energy, press]
                .into_iter()
                .chain(pressure_tensor)
                .chain(msd)
                .collect(),
        }
    }

    pub fn csv(&self) -> String {
        format!(
            "{}{}\n",
            self.step,
            self.values.iter().map(|value| format!(",{value:?}")).collect::<String>()
        )
    }
}

/// Standard output: JSON, aligned on a terminal, or else CSV.
pub struct Table<'a> {
    out: &'a mut dyn Write,
    is_json: bool,
    is_started: bool,
}

impl<'a> Table<'a> {
    pub fn new(out: &'a mut dyn Write, is_json: bool) -> Table<'a> {
        Table { out, is_json, is_started: false }
    }

    pub fn print(&mut self, row: &Row) -> io::Result<()> {
        let (is_first, has_msd) = (!std::mem::replace(&mut self.is_started, true), row.values.len() > 12);
        let shown = || SHOWN.into_iter().filter(|&column| column < row.values.len());
        if self.is_json {
            let cells: String = COLUMNS
                .iter()
                .zip(&row.values)
                .map(|(name, value)| format!(",\"{name}\":{value:?}"))
                .collect();
            write!(self.out, "{}{{\"step\":{}{cells}}}", if is_first { "[" } else { ",\n" }, row.step)?;
        } else if io::stdout().is_terminal() {
            if is_first {
                writeln!(
                    self.out,
                    "{:>9}{}",
                    "step",
                    shown().map(|at| format!(" {:>12}", COLUMNS[at])).collect::<String>()
                )?;
            }
            let cells: String = shown().map(|at| format!(" {:>12}", eight_digits(row.values[at]))).collect();
            writeln!(self.out, "{:>9}{cells}", row.step)?;
        } else {
            write!(self.out, "{}{}", if is_first { csv_header(has_msd) } else { String::new() }, row.csv())?;
        }
        self.out.flush()
    }

    /// Leaves JSON whole, however the run ended.
    pub fn close(&mut self) -> io::Result<()> {
        if self.is_json { writeln!(self.out, "{}]", if self.is_started { "" } else { "[" }) } else { Ok(()) }
    }
}

fn eight_digits(value: f64) -> String {
    match if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 } {
        power @ -2..=7 => format!("{value:.*}", (7 - power.max(0)) as usize),
        _ => format!("{value:.5e}"),
    }
}
