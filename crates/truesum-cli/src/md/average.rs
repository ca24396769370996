//! The means of a run's table, with errors that allow for the correlation between its rows.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use truesum_io::Table;
use truesum_md::{Average, block_average};

use crate::options::{Common, Steps};
use crate::paths::in_file;
use crate::present::{self, warn};
use crate::tables::{TextFlags, report};

const USUAL: [&str; 6] = ["temp", "pe", "ke", "energy", "press", "volume"];

#[derive(clap::Args)]
pub struct Averages {
    /// A run's table, as -o writes it
    table: PathBuf,

    /// The columns to average [default: temp, pe, ke, energy, press and any volume]
    #[arg(long, visible_alias = "columns", value_name = "NAME", value_delimiter = ',')]
    column: Vec<String>,

    /// Leave out the rows before this step, while the run settles
    #[arg(long, value_name = "STEP")]
    from: Option<Steps>,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    text: TextFlags,
}

impl Averages {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let (path, given) = (&self.table, Vec::from_iter(self.column.iter().map(|name| name.trim())));
        let wanted = if given.is_empty() { &USUAL[..] } else { &given };
        let table =
            Table::read(path, &[&["step"], wanted].concat(), self.text.stated()).map_err(in_file(path))?;
        let names =
            Vec::from_iter(wanted.iter().copied().filter(|name| !given.is_empty() || table.has(name)));
        if names.is_empty() {
            bail!(
                "{}: it has none of the columns {}; name one with --column",
                path.display(),
                USUAL.join(", ")
            );
        }
        let (from, mut records) = (self.from.map_or(0.0, |from| from.0 as f64), Vec::new());
        let has_steps = self.from.is_some() || table.has("step");
        for name in names {
            let (rows, mut findings) =
                table.numbers([if has_steps { "step" } else { name }, name]).map_err(in_file(path))?;
            findings.left_out.clear();
            records.is_empty().then(|| report(path, &findings));
            if let Some(pair) = rows.windows(2).find(|pair| has_steps && pair[1].1[0] <= pair[0].1[0]) {
                bail!(
                    "{}: line {}: the steps must rise, as in the table of one run",
                    path.display(),
                    pair[1].0
                );
            }
            let values = Vec::from_iter(
                rows.iter()
                    .filter(|(_, [step, _])| !has_steps || *step >= from)
                    .map(|(_, [_, value])| *value),
            );
            if values.is_empty() && self.from.is_some() {
                bail!("{}: --from is past its last step", path.display());
            }
            let Average { mean, error, block, is_converged, .. } =
                block_average(&values).map_err(in_file(path))?;
            if !is_converged {
                warn(format_args!(
                    "the error of {name} is probably too small: the run is too short, or it drifts"
                ));
            }
            records.push(json!({
                "column": name, "mean": mean, "error": error, "rows": values.len(), "block": block, "converged": is_converged
            }));
        }
        Ok(present::records(out, records, self.common.json)?)
    }
}
