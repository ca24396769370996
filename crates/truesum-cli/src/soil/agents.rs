//! Colonies and deposits from tables.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use truesum_io::{Stated, Table};
use truesum_soil::{Agent, Agents};

use crate::paths::in_file;
use crate::present::warn;
use crate::tables::report;

const NEEDED: [&str; 3] = ["x", "y", "carbon"];

/// Reads a world's files of agents, and keeps each unit that their headings give for places and for carbon.
#[derive(Default)]
pub struct AgentFiles {
    units: [Vec<String>; 2],
}

impl AgentFiles {
    pub fn read(&mut self, path: &Path, stated: Stated, are_colonies: bool) -> Result<Agents> {
        let table = Table::read(path, &NEEDED, stated).map_err(in_file(path))?;
        // A spreadsheet's heading is more often "Growth rate".
        let spaced = Agent::COLUMNS.map(|name| name.replace('_', " "));
        let name = |at: usize| if table.has(Agent::COLUMNS[at]) { Agent::COLUMNS[at] } else { &spaced[at] };
        let has = |at: usize| {
            at < NEEDED.len() || ((are_colonies || at < Agent::DEPOSIT_COLUMNS) && table.has(name(at)))
        };
        let is_there: [bool; 6] = std::array::from_fn(has);
        // The columns are read together, so that one way of writing numbers holds for all. x stands in for any absent.
        let (rows, findings) = if is_there[NEEDED.len()..].contains(&true)
            && NEEDED.iter().all(|name| table.has(name))
        {
            table.numbers::<6>(std::array::from_fn(|at| name(if is_there[at] { at } else { 0 })))
        } else {
            let widened = |(line, [x, y, carbon]): (usize, [f64; 3])| (line, [x, y, carbon, x, x, x]);
            table.numbers(NEEDED).map(|(rows, findings)| (rows.into_iter().map(widened).collect(), findings))
        }
        .map_err(in_file(path))?;
        report(path, &findings);
        for warning in findings.left_out.iter().filter_map(|heading| Agents::column_warning(heading)) {
            warn(format_args!("{}: {warning}", path.display()));
        }
        for &name in &Agent::COLUMNS[..Agent::DEPOSIT_COLUMNS] {
            let units = &mut self.units[usize::from(name == "carbon")];
            let unit = table.unit(name).map(|unit| match unit {
                "um" | "μm" => "µm".into(),
                "ug" | "μg" => "µg".into(),
                _ => unit.to_string(),
            });
            units.extend(unit.filter(|unit| !units.contains(unit)));
        }
        if let Some(rate) = (Agent::DEPOSIT_COLUMNS..6)
            .filter(|&at| is_there[at])
            .map(name)
            .find(|rate| table.unit(rate) == Some("%"))
        {
            bail!("{}: its {rate} is in percent; give it as a fraction", path.display());
        }
        let mut agents = Agents::default();
        for (line, cells @ [x, y, carbon, ..]) in rows {
            let others = [3, 4, 5].map(|at| is_there[at].then_some(cells[at]));
            agents
                .add(Agent::new([x, y, carbon], others))
                .map_err(|error| anyhow!("{}: line {line}: {error}", path.display()))?;
        }
        Ok(agents)
    }

    pub fn warn_of_mixed_units(&self) {
        for (units, what) in self.units.iter().zip(["places", "carbon"]).filter(|(units, _)| units.len() > 1)
        {
            warn(format_args!("the agents' files give {what} in the units {units:?}, and none is converted"));
        }
    }
}
