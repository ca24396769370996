//! Colonies and deposits from tables.

use std::path::Path;

use anyhow::{Result, anyhow};
use truesum_io::{Stated, Table};
use truesum_soil::Agents;

use crate::paths::in_file;
use crate::present::warn;
use crate::tables::report;

const COLUMNS: [&str; 3] = ["x", "y", "carbon"];

/// Reads a world's files of agents, and keeps each unit that their headings give for places and for carbon.
#[derive(Default)]
pub struct AgentFiles {
    units: [Vec<String>; 2],
}

impl AgentFiles {
    pub fn read(&mut self, path: &Path, stated: Stated) -> Result<Agents> {
        let table = Table::read(path, &COLUMNS, stated).map_err(in_file(path))?;
        let (rows, findings) = table.numbers(COLUMNS).map_err(in_file(path))?;
        report(path, &findings);
        for warning in findings.left_out.iter().filter_map(|heading| Agents::column_warning(heading)) {
            warn(format_args!("{}: {warning}", path.display()));
        }
        for name in COLUMNS {
            let units = &mut self.units[usize::from(name == "carbon")];
            let unit = table.unit(name).map(|unit| match unit {
                "um" | "μm" => "µm".into(),
                "ug" | "μg" => "µg".into(),
                _ => unit.to_string(),
            });
            units.extend(unit.filter(|unit| !units.contains(unit)));
        }
        let mut agents = Agents::default();
        for (line, [x, y, carbon]) in rows {
            agents.push(x, y, carbon).map_err(|error| anyhow!("{}: line {line}: {error}", path.display()))?;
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
