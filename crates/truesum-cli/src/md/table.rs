//! The table of thermodynamic quantities, a row at a time.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use truesum_md::{Simulation, Symbols, Thermo, Units};

use super::plan::Plan;

const FIRST: [&str; 12] =
    ["time", "temp", "pe", "ke", "energy", "press", "pxx", "pyy", "pzz", "pxy", "pxz", "pyz"];
const BOX: [&str; 4] = ["volume", "lx", "ly", "lz"];

/// The columns after `step`.
pub struct Columns {
    pub names: Vec<String>,
    symbols: Symbols,
    /// A table in reduced units at a fixed volume keeps the columns of the first release.
    has_box: bool,
    has_msd: [bool; 2],
}

pub struct Row {
    step: u64,
    pub values: Vec<f64>,
}

impl Columns {
    pub fn of(simulation: &Simulation, plan: &Plan) -> Columns {
        let (units, types) = (simulation.units(), 1..=simulation.species().len());
        let has_box = units != Units::Lj || simulation.settings().barostat.is_some();
        let plain =
            FIRST.into_iter().chain(BOX.into_iter().filter(|_| has_box)).chain(plan.has_msd.then_some("msd"));
        let by_type = types.filter(|_| plan.has_msd_by_type).map(|kind| format!("msd_{kind}"));
        let names = plain.map(String::from).chain(by_type).collect();
        Columns { names, symbols: units.symbols(), has_box, has_msd: [plan.has_msd, plan.has_msd_by_type] }
    }

    /// A column's unit, which is empty in reduced units.
    pub fn unit(&self, name: &str) -> String {
        let Symbols { length, time, temperature, energy, pressure, .. } = self.symbols;
        match name {
            _ if length.is_empty() => String::new(),
            "time" => time.into(),
            "temp" => temperature.into(),
            "pe" | "ke" | "energy" => energy.into(),
            "volume" => format!("{length}³"),
            _ if name.starts_with("msd") => format!("{length}²"),
            _ if name.starts_with('p') => pressure.into(),
            _ => length.into(),
        }
    }

    pub fn csv_header(&self) -> String {
        format!("step,{}\n", self.names.join(","))
    }

    pub fn measure(&self, simulation: &Simulation) -> Result<Row> {
        let Thermo { step, time, temp, pe, ke, energy, press, pressure_tensor, volume, edges, .. } =
            simulation.thermo()?;
        let mut values = [[time, temp, pe, ke, energy, press], pressure_tensor].concat();
        values.extend([volume].into_iter().chain(edges).filter(|_| self.has_box));
        values.extend(self.has_msd[0].then(|| simulation.msd()).transpose()?);
        values.extend(self.has_msd[1].then(|| simulation.msd_by_type()).transpose()?.into_iter().flatten());
        Ok(Row { step, values })
    }

    /// A row's value in a column, or NaN if there is no such column.
    pub fn value(&self, row: &Row, name: &str) -> f64 {
        self.names.iter().position(|other| other == name).map_or(f64::NAN, |at| row.values[at])
    }

    /// A terminal is shown neither the pressure tensor nor the edges.
    fn aligned(&self, first: impl std::fmt::Display, cell: impl Fn(usize, &str) -> String) -> String {
        let is_shown = |name: &str| !FIRST[6..].contains(&name) && !BOX[1..].contains(&name);
        let shown = self.names.iter().enumerate().filter(|(_, name)| is_shown(name));
        format!(
            "{first:>9}{}\n",
            String::from_iter(shown.map(|(at, name)| format!(" {:>12}", cell(at, name))))
        )
    }
}

impl Row {
    pub fn csv(&self) -> String {
        format!("{}{}\n", self.step, String::from_iter(self.values.iter().map(|value| format!(",{value:?}"))))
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

    pub fn print(&mut self, columns: &Columns, row: &Row) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        if self.is_json {
            let cell = |(name, value): (&String, &f64)| {
                if value.is_nan() { format!(",\"{name}\":null") } else { format!(",\"{name}\":{value:?}") }
            };
            let cells = String::from_iter(columns.names.iter().zip(&row.values).map(cell));
            write!(self.out, "{}{{\"step\":{}{cells}}}", if is_first { "[" } else { ",\n" }, row.step)?;
        } else if io::stdout().is_terminal() {
            if is_first {
                write!(self.out, "{}", columns.aligned("step", |_, name| name.into()))?;
            }
            if is_first && !columns.unit("time").is_empty() {
                write!(self.out, "{}", columns.aligned("", |_, name| columns.unit(name)))?;
            }
            write!(self.out, "{}", columns.aligned(row.step, |at, _| eight_digits(row.values[at])))?;
        } else {
            write!(self.out, "{}{}", if is_first { columns.csv_header() } else { String::new() }, row.csv())?;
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
